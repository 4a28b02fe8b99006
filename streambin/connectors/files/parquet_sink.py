"""Output to Parquet, which cannot be read until it is closed, nor added to after that."""

import contextlib
import functools
import itertools
import os
import secrets
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from streambin.connectors.files.pending import Pending
from streambin.connectors.files.sink import FileSink
from streambin.connectors.protocols import Message
from streambin.errors import StreambinError, UnwritableError, log
from streambin.formats import arrow, arrow_tables, parquet_reader
from streambin.formats.arrow import pa, pq
from streambin.formats.arrow_batch import ArrowBatch
from streambin.formats.written_types import WrittenTypes
from streambin.schema.batch import BinnedColumns, ColumnBatch
from streambin.schema.preview import Heading
from streambin.snapshots.migrations import version_2_tables
from streambin.snapshots.storage import copy_access, open_private, sync_folder

_KEY = b"streambin"
_GROUP_BYTES = 16 << 20
_HELD_TABLES = 64
_HELD_BYTES = 4 << 20
_TOKEN_BYTES = 16


class _Position(NamedTuple):
    token: bytes | None
    rows: int
    columns: list[Any] | None


class ParquetSink(FileSink):
    """New rows wait in `FILE.pending`. Closing replaces FILE, in one step, by its rows and those.

    The price is that each run copies FILE's earlier rows. In return FILE is always whole, and a kill loses
    nothing that was committed. The types of a new file's columns are settled only then, from all the rows.
    Later rows must fit its `WrittenTypes`.

    A position is a token, a number of rows, and the columns. The token is in the footer too, and tells our
    file from any other. Rows that FILE has past the position are treated as a `FileSink` treats them. Here
    `_size` and `_existing` count rows: those of the output so far, and those of FILE that still stand.
    """

    _pending: Pending | None = None
    _ahead: parquet_reader.Rows | None = None

    def open(self, position: Any) -> None:
        position = version_2_tables.position(position)
        self._target = os.path.realpath(self.path)
        self._stamp = _stamp(self._target)
        found, recorded = self._footer(), _Position(*position) if position else None
        self._existing = found.rows
        if recorded is None and self._whole:
            self._repeats = True
        if recorded is not None and recorded.rows:
            token, self._size, self._columns = recorded
        else:
            token, self._size, self._columns = found.token, 0, found.columns
        # A run that is killed before its first commit knows its pending rows by the recorded token alone.
        self._token: bytes = token or (recorded and recorded.token) or secrets.token_bytes(_TOKEN_BYTES)
        if found.token not in (None, self._token):
            raise self._foreign("no longer holds what an earlier run wrote")
        self._pending = self._take_up_pending(recorded is not None, file_is_there=found.token is not None)
        if self._pending is not None:
            self._existing = self._pending.base
        elif not self._repeats:
            self._size = self._existing
        self._flushed = self._size
        self._heading: Heading | None = None
        self._held: list[Any] = []
        self._held_bytes = 0
        self._ahead = None
        self._types = self._written_types()

    def _written_types(self) -> WrittenTypes | None:
        if not self._existing:
            return None
        written = pq.read_schema(self._target)
        filled = {field.name for field in written if not pa.types.is_null(field.type)}
        # A killed run may have widened a column.
        pending = self._pending.schemas() if self._pending else ()
        schema = arrow_tables.common_schema([written, *pending], lambda: self._tables(self._pending))
        return WrittenTypes([field for field in schema if field.name in filled], self._column, self.path)

    def _tables(self, pending: Pending | None) -> Iterator[Any]:
        """Yield the rows of the file that still stand, and then the pending ones."""
        with contextlib.closing(parquet_reader.Rows(parquet_reader.batches(self._target))) as earlier:
            for batch in earlier.take(self._existing):
                yield pa.Table.from_batches([batch])
        if pending is not None:
            yield from pending.tables()

    def _column(self, name: str) -> Iterator[Any]:
        for table in itertools.chain(self._tables(self._pending), self._held):
            yield table[name]

    @property
    def has_types(self) -> bool:
        return self._types is not None

    def check_types(self, output: Message) -> None:
        if self._types is not None:
            self._types.check(output.record)

    def _take_up_pending(self, recorded: bool, *, file_is_there: bool) -> Pending | None:
        """Return the rows that an earlier run left waiting, cut back to the position."""
        path, pending = f"{self._target}.pending", None
        with contextlib.ExitStack() as undo:
            if _stamp(path):
                pending = Pending(undo.enter_context(open(path, "r+b")))
                if not recorded or pending.token != self._token:
                    raise self._foreign(f"has the rows of another job waiting in {self.path}.pending")
            expected = self._size if pending is None else pending.base  # in FILE itself
            if expected and not file_is_there:
                undo.close()
                self._start_again()
                return None
            if expected > self._existing or (pending is not None and not pending.cut(self._size)):
                raise self._foreign(f"lacks rows that an earlier run wrote to it or to {self.path}.pending")
            undo.pop_all()
        return pending

    def _start_again(self) -> None:
        log.warning("%s is gone or empty, and the rows of earlier runs are not written again", self.path)
        self._size, self._token, self._columns = 0, secrets.token_bytes(_TOKEN_BYTES), None
        with contextlib.suppress(FileNotFoundError):
            os.remove(f"{self._target}.pending")

    def take_back(self, position: Any, earlier: Any) -> None:
        """`open` cuts pending rows. Those in the file are void once a pending file starts before them."""
        self._target = os.path.realpath(self.path)
        found = self._footer()
        if not (found.token and position and earlier):
            return
        last, first = _Position(*position), _Position(*earlier)
        if found.token == last.token and first.rows < found.rows == last.rows:
            path, folder = f"{self._target}.pending", os.path.dirname(self._target)
            with self._writing():
                Pending.create(path, folder, found.token, first.rows).close()

    def write(self, messages: list[Message]) -> None:
        if self._types is not None:
            self._types.make_whole(message.record for message in messages)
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
            self._held.append(self._fitted(table.slice(repeated)))
            self._held_bytes += table.nbytes
        self._size += len(table)
        if len(self._held) >= _HELD_TABLES or self._held_bytes >= _HELD_BYTES:
            self._spill()

    def _fitted(self, table: Any) -> Any:
        try:
            return table if self._types is None else self._types.fitted(table)
        except UnwritableError as error:
            # A source that declares its types has no single row to blame.
            raise StreambinError(f"cannot add the source's rows: {error}") from None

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
            if self._size:  # A table with no rows still has its columns, which a cut would drop.
                pending.cut(self._flushed)
            only_columns = not self._size and next(pending.schemas(), None) is not None
            if self._flushed > pending.base or only_columns:
                self._publish(pending)
            elif pending.base < self._footer().rows:
                return  # It still says which rows were taken back.
        if self._durable:
            os.remove(f"{self._target}.pending")

    def _footer(self) -> _Position:
        """Return the position at the file's end, or refuse a file that is not ours."""
        if not _stamp(self._target):
            return _Position(None, 0, None)
        with (
            contextlib.suppress(pa.ArrowException, KeyError, ValueError),
            pq.ParquetFile(self._target) as file,
        ):
            token = bytes.fromhex((file.metadata.metadata or {})[_KEY].decode())
            return _Position(token, file.metadata.num_rows, file.schema_arrow.names)
        raise self._foreign("holds something else")

    def _compare(self, ours: Any) -> None:
        """Refuse to go on unless the file's next rows are these."""
        if self._ahead is None:
            self._ahead = parquet_reader.Rows(parquet_reader.batches(self._target))
            for _ in self._ahead.take(self._size):
                pass
        both = [ours, pa.Table.from_batches(self._ahead.take(len(ours)))]
        schema = arrow_tables.common_schema([table.schema for table in both], lambda: both)
        if len({arrow_tables.hash_of(arrow_tables.conformed(table, schema)) for table in both}) > 1:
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
        tables = functools.partial(self._tables, pending)
        schemas = [pq.read_schema(self._target)] if pending.base else []
        schema = arrow_tables.common_schema([*schemas, *pending.schemas()], tables)
        schema = schema.with_metadata({_KEY: self._token.hex()})
        folder, name = os.path.split(self._target)
        draft = os.path.join(folder, f".{name[:100]}.streambin.tmp")  # One name, so that kills leave no heap.
        try:
            exists = os.path.exists(self._target)
            with open(draft, "wb", opener=open_private if exists else None) as file:
                if exists:
                    copy_access(self._target, draft)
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
