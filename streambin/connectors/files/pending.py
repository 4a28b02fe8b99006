"""The rows that wait to go into a Parquet file, in a form that is whole after every commit."""

import contextlib
import io
import os
import struct
import tempfile
from collections.abc import Iterator
from typing import Any

from streambin.formats.arrow import pa
from streambin.snapshots.storage import open_private, sync_folder

_HEAD = struct.Struct("<8s16sQ")
_CHUNK = struct.Struct("<QQ")
_SIGNATURE = b"sbinrows"
_OWN_TYPE = b"streambin:type"
"""In a field's metadata, the type that the column had before it was packed."""
_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


class Pending:
    """A file that tables are added to, and that can be cut back to the end of any of them.

    It is a head, then chunks: a number of rows, a size, and an Arrow stream of that size. The head has the
    output's `token`, and its `base`: how many of the output's rows come before these.
    """

    def __init__(self, file: io.BufferedRandom) -> None:
        self._file = file
        signature, token, self.base = _HEAD.unpack(file.read(_HEAD.size).ljust(_HEAD.size))
        self.token: bytes | None = token if signature == _SIGNATURE else None

    @classmethod
    def create(cls, path: str | None, folder: str, token: bytes, base: int) -> "Pending":
        """Without a `path` the rows do not outlive the process."""
        file = open(path, "w+b", opener=open_private) if path else tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        file.write(_HEAD.pack(_SIGNATURE, token, base))
        file.seek(0)
        pending = cls(file)
        if path is not None:
            pending.sync()
            sync_folder(folder)
        return pending

    def cut(self, end: int) -> bool:
        """Drop what follows the output's first `end` rows, and return whether there are as many."""
        count, at, size = self.base, _HEAD.size, self._file.seek(0, os.SEEK_END)
        while count < end and at + _CHUNK.size <= size:
            self._file.seek(at)
            rows, length = _CHUNK.unpack(self._file.read(_CHUNK.size))
            count, at = count + rows, at + _CHUNK.size + length
        if count != end or at > size:
            return False
        self._file.truncate(at)
        return True

    def add(self, table: Any) -> None:
        packed, stream = _packed(table), pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_stream(stream, packed.schema, options=options) as out:
            out.write_table(packed)
        self._file.seek(0, os.SEEK_END)
        self._file.write(_CHUNK.pack(len(table), stream.tell()))
        self._file.write(stream.getvalue())

    def tables(self) -> Iterator[Any]:
        for stream in self._streams():
            schema = _own_schema(stream.schema)
            yield pa.Table.from_arrays(stream.read_all().columns, schema=schema)  # This casts them back.

    def schemas(self) -> Iterator[Any]:
        for stream in self._streams():
            yield _own_schema(stream.schema)

    def sync(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _streams(self) -> Iterator[Any]:
        self._file.seek(_HEAD.size)
        while head := self._file.read(_CHUNK.size):
            _, length = _CHUNK.unpack(head)
            yield pa.ipc.open_stream(
                self._file.read(length), options=pa.ipc.IpcReadOptions(use_threads=False)
            )


def _packed(table: Any) -> Any:
    fields, columns = [], []
    for field, column in zip(table.schema, table.columns, strict=True):
        packed = column if field.metadata else _smaller(column)
        if packed.type != field.type:
            field = pa.field(field.name, packed.type, metadata={_OWN_TYPE: str(field.type)})
        fields.append(field)
        columns.append(packed)
    table = pa.Table.from_arrays(columns, schema=pa.schema(fields))
    # Short runs are joined, unless their dictionaries together would outgrow their indices.
    with contextlib.suppress(pa.ArrowException):
        return table.combine_chunks()
    return table


def _smaller(column: Any) -> Any:
    if column.type in _VIEWS:  # A view that was cut still holds the text of all the rows.
        return column.cast(_VIEWS[column.type])
    if column.type == pa.int64():  # Bin ids mostly fit a byte, and this is much quicker than compressing.
        with contextlib.suppress(pa.ArrowInvalid):
            return column.cast(pa.int8())
    return column


def _own_schema(packed: Any) -> Any:
    return pa.schema(map(_own_field, packed))


def _own_field(field: Any) -> Any:
    if _OWN_TYPE not in (field.metadata or {}):
        return field
    return pa.field(field.name, pa.type_for_alias(field.metadata[_OWN_TYPE].decode()))
