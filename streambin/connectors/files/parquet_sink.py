"""Output to Parquet, which cannot be read until it is closed, nor added to after that."""

import contextlib
import itertools
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from typing import Any

from streambin.connectors.files.pending import Pending
from streambin.connectors.files.sink import FileSink
from streambin.connectors.protocols import Message
from streambin.errors import log
from streambin.formats import arrow, arrow_tables, parquet_reader
from streambin.formats.arrow import pa, pq
from streambin.formats.arrow_batch import ArrowBatch
from streambin.formats.arrow_digest import Digest
from streambin.schema.batch import BinnedColumns, ColumnBatch
from streambin.schema.preview import Heading
from streambin.snapshots.storage import sync_folder

_KEY = b"streambin"
_GROUP_BYTES = 16 << 20
_HELD_TABLES = 64
_HELD_BYTES = 4 << 20


class ParquetSink(FileSink):
    """New rows wait in `FILE.pending`. Closing replaces FILE, in one step, by its rows and those.

    A position is a token, a number of rows, and the columns. The token is in the footer too, and tells our
    file from any other. Rows that FILE has past the position are treated as a `FileSink` treats them.
    """

    _pending: Pending | None = None
    _ahead: parquet_reader.Rows | None = None

    def open(self, position: Any) -> None:
        self._target = os.path.realpath(self.path)
        self._stamp = _stamp(self._target)
        token, self._existing, self._columns = self._footer()
        ours, self._size, columns = position if position and position[1] else (token, 0, self._columns)
        self._repeats |= position is None and self._whole
        # A run that is killed before its first commit knows its pending rows by this token alone.
        self._token: bytes = ours or (position[0] if position else secrets.token_bytes(16))
        if token not in (None, self._token):
            raise self._foreign("no longer holds what an earlier run wrote")
        with contextlib.ExitStack() as undo:
            pending = self._find_pending(position)
            if pending is not None:
                undo.callback(pending.close)
            if token is None and (pending.base if pending else self._size):
                log.warning(
                    "%s is gone or empty, and the rows of earlier runs are not written again", self.path
                )
                self._size, self._token, pending, columns = 0, secrets.token_bytes(16), None, None
                with contextlib.suppress(FileNotFoundError):
                    os.remove(f"{self._target}.pending")
            elif (pending.base if pending else self._size) > self._existing or (
                pending and not pending.cut(self._size)
            ):
                raise self._foreign(f"lacks rows that an earlier run wrote to it or to {self.path}.pending")
            else:
                undo.pop_all()
        if pending is not None:
            self._existing = pending.base
        elif not self._repeats:
            self._size = self._existing
        self._pending, self._columns, self._flushed = pending, columns, self._size
        self._heading: Heading | None = None
        self._held: list[Any] = []
        self._held_bytes = 0
        self._ahead = None

    def take_back(self, position: Any, earlier: Any) -> None:
        """`open` cuts pending rows. Those in the file are void once a pending file starts before them."""
        self._target = os.path.realpath(self.path)
        token, rows, _ = self._footer()
        if token and position and earlier and token == position[0] and earlier[1] < rows == position[1]:
            with self._writing():
                Pending.create(
                    f"{self._target}.pending", os.path.dirname(self._target), token, earlier[1]
                ).close()

    def write(self, messages: list[Message]) -> None:
        self._add(arrow_tables.of_messages(messages, *self._layout(messages)))

    def write_columns(self, rows: BinnedColumns) -> None:
        if self._follows or self._describe is None:  # The columns are then worked out from the records.
            self.write(rows.messages())
        elif len(rows):
            self._add(arrow_tables.of_columns(rows, *self._layout([])))

    def keeps_unread(self, batch: ColumnBatch) -> bool:
        return isinstance(batch, ArrowBatch)

    def _layout(self, messages: list[Message]) -> tuple[Heading, list[Any]]:
        """Return the output's heading, and its names in the order of the file's columns."""
        if heading := self._new_heading(messages, begun=self._heading is not None):
            self._heading = heading
            names = {str(name): name for name in self._heading.blank}
            self._columns = self._columns or list(names)
            if set(self._columns) != set(names):
                raise self._foreign("has other columns than this source")
            self._names = [names[name] for name in self._columns]
        assert self._heading is not None
        return self._heading, self._names

    def _add(self, table: Any) -> None:
        repeated = min(len(table), max(0, self._existing - self._size))
        if repeated:
            self._compare(table.slice(0, repeated))
        if len(table) > repeated or not self._stamp:
            self._held.append(table.slice(repeated))
            self._held_bytes += table.nbytes
        self._size += len(table)
        if len(self._held) >= _HELD_TABLES or self._held_bytes >= _HELD_BYTES:
            self._spill()

    def flush(self) -> Any:
        self._spill()
        if self._pending is not None and self._durable:
            with self._writing():
                self._pending.sync()
        self._flushed = self._size
        return [self._token, self._size, self._columns]

    def close(self) -> None:
        if self._ahead is not None:
            self._ahead.close()
        pending, self._pending = self._pending, None
        if pending is None:
            return
        with self._writing(), contextlib.closing(pending):
            # A table with no rows still has its columns.
            if self._flushed < self._size or self._flushed:
                pending.cut(self._flushed)
            if self._flushed > pending.base or (not self._size and any(True for _ in pending.tables())):
                self._publish(pending)
            elif pending.base < self._footer()[1]:
                return  # It still says which rows were taken back.
        if self._durable:
            os.remove(f"{self._target}.pending")

    def _footer(self) -> tuple[bytes | None, int, list[Any] | None]:
        """Return the file's token, its number of rows and its columns, or refuse a file that is not ours."""
        if not _stamp(self._target):
            return None, 0, None
        with (
            contextlib.suppress(pa.ArrowException, KeyError, ValueError),
            pq.ParquetFile(self._target) as file,
        ):
            token = bytes.fromhex((file.metadata.metadata or {})[_KEY].decode())
            return token, file.metadata.num_rows, file.schema_arrow.names
        raise self._foreign("holds something else")

    def _find_pending(self, position: Any) -> Pending | None:
        path = f"{self._target}.pending"
        if not _stamp(path):
            return None
        pending = Pending(open(path, "r+b"))  # noqa: SIM115
        if position and pending.token == self._token:
            return pending
        pending.close()
        raise self._foreign(f"has the rows of another job waiting in {self.path}.pending")

    def _compare(self, ours: Any) -> None:
        """Refuse to go on unless the file's next rows are these."""
        if self._ahead is None:
            self._ahead = parquet_reader.Rows(parquet_reader.batches(self._target))
            for _ in self._ahead.take(self._size):
                pass
        both = [ours, pa.Table.from_batches(self._ahead.take(len(ours)))]
        schema = arrow_tables.common_schema([table.schema for table in both], lambda: both)
        if len({_hash(arrow_tables.conformed(table, schema)) for table in both}) > 1:
            raise self._foreign("holds something other than what this run writes")

    def _spill(self) -> None:
        held, self._held, self._held_bytes = self._held, [], 0
        if not held:
            return
        schema = arrow_tables.common_schema([table.schema for table in held], lambda: held)
        with self._writing():
            if self._pending is None:
                path, folder = f"{self._target}.pending", os.path.dirname(self._target)
                self._pending = Pending.create(
                    path if self._durable else None, folder, self._token, self._existing
                )
            self._pending.add(pa.concat_tables(arrow_tables.conformed(table, schema) for table in held))

    def _publish(self, pending: Pending) -> None:
        def tables() -> Iterator[Any]:
            with contextlib.closing(parquet_reader.Rows(parquet_reader.batches(self._target))) as earlier:
                for batch in earlier.take(pending.base):
                    yield pa.Table.from_batches([batch])
            yield from pending.tables()

        schemas = [pq.read_schema(self._target)] if pending.base else []
        schema = arrow_tables.common_schema([*schemas, *pending.schemas()], tables)
        schema = schema.with_metadata({_KEY: self._token.hex()})
        folder, name = os.path.split(self._target)
        draft = os.path.join(folder, f".{name[:100]}.streambin.tmp")  # One name, so that kills leave no heap.
        try:
            with open(draft, "wb") as file:
                if os.path.exists(self._target):
                    shutil.copymode(self._target, draft)
                with pq.ParquetWriter(file, schema) as writer:
                    for group in _groups(arrow_tables.conformed(table, schema) for table in tables()):
                        writer.write_table(group)
                file.flush()
                os.fsync(file.fileno())
            if _stamp(self._target) != self._stamp:
                raise self._foreign("was changed while this run was writing it")
            os.replace(draft, self._target)
            sync_folder(folder)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.remove(draft)


def _stamp(path: str) -> tuple[int, int] | None:
    """Return what changes when a file does, or None if there is nothing in it to lose."""
    status = os.stat(path) if os.path.exists(path) else None
    return (status.st_size, status.st_mtime_ns) if status and status.st_size else None


def _hash(table: Any) -> bytes:
    digest = Digest()
    for batch in table.to_batches():
        digest.update(batch)
    return digest.value()


def _groups(tables: Iterable[Any]) -> Iterator[Any]:
    """Gather tables into row groups.

    Arrow reads a group's dictionaries back as one, so two that differ could outgrow narrow indices.
    """
    group: list[Any] = []
    dictionaries: list[Any] = []
    size = 0
    for batch in itertools.chain.from_iterable(table.to_batches() for table in tables):
        before, dictionaries = dictionaries, [one for column in batch.columns for one in _narrow(column)]
        if group and (size >= _GROUP_BYTES or dictionaries != before):
            yield pa.Table.from_batches(group)
            group, size = [], 0
        group.append(batch)
        size += batch.nbytes
    if group:
        yield pa.Table.from_batches(group)


def _narrow(array: Any) -> Iterator[Any]:
    """Yield the dictionaries in an array whose indices have fewer than 32 bits."""
    if pa.types.is_dictionary(array.type) and array.type.bit_width < 32:
        yield array.dictionary
    elif pa.types.is_struct(array.type):
        for n in range(array.type.num_fields):
            yield from _narrow(array.field(n))
    elif arrow.is_list(array.type):
        yield from _narrow(array.values)
