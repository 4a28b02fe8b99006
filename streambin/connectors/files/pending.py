"""The rows that wait to go into a Parquet file, in a form that is whole after every commit."""

import io
import os
import struct
import tempfile
from collections.abc import Iterator
from typing import Any

from streambin.formats.arrow import pa
from streambin.snapshots.storage import sync_folder

_HEAD = struct.Struct("<8s16sQ")
_CHUNK = struct.Struct("<QQ")
_SIGNATURE = b"sbinrows"


class Pending:
    """A head, then chunks: a number of rows, a size, and an Arrow stream of that size.

    The head has the output's `token`, and its `base`: how many of its rows come before these.
    """

    def __init__(self, file: io.BufferedRandom) -> None:
        self._file = file
        signature, token, self.base = _HEAD.unpack(file.read(_HEAD.size).ljust(_HEAD.size))
        self.token: bytes | None = token if signature == _SIGNATURE else None

    @classmethod
    def create(cls, path: str | None, folder: str, token: bytes, base: int) -> "Pending":
        """Without a `path` the rows do not outlive the process."""
        file = tempfile.TemporaryFile(dir=folder) if path is None else open(path, "w+b")  # noqa: SIM115
        file.write(_HEAD.pack(_SIGNATURE, token, base))
        file.seek(0)
        pending = cls(file)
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
        if count == end and at <= size:
            self._file.truncate(at)
        return bool(count == end and at <= size)

    def add(self, table: Any) -> None:
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(
            stream, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")
        ) as out:
            out.write_table(table)
        self._file.seek(0, os.SEEK_END)
        self._file.write(_CHUNK.pack(len(table), stream.tell()) + stream.getvalue().to_pybytes())

    def tables(self) -> Iterator[Any]:
        self._file.seek(_HEAD.size)
        while head := self._file.read(_CHUNK.size):
            yield pa.ipc.open_stream(self._file.read(_CHUNK.unpack(head)[1])).read_all()

    def schemas(self) -> Iterator[Any]:
        for table in self.tables():
            yield table.schema

    def sync(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()
