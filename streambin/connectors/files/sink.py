"""Output to a file, which only ever grows, or to a stream such as standard output."""

import hashlib
import io
import logging
import os
import re
from typing import Any

from streambin.connectors.protocols import Message
from streambin.errors import StreambinError
from streambin.formats.writers import Table, Writer

log = logging.getLogger("streambin")

_TAIL = 4096
_CONTROL = re.compile(rb"[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]")


class StreamSink:
    """Standard output, a named pipe or a device. Each run writes its own header.

    `table` is the source whose columns are written, when the records are its rows.
    """

    def __init__(self, path: str, name: str, format: str | None, table: Table | None) -> None:
        self.name = name
        self._path = path
        self._format = format
        self._table = table
        self._file: io.FileIO | None = None
        self._writer: Writer | None = None

    def open(self, position: Any) -> None:
        self._file = io.FileIO(1, "w", closefd=False) if self._path == "-" else io.FileIO(self._path, "a")

    def write(self, messages: list[Message]) -> None:
        if self._writer is None:
            # Dead letters have columns of their own.
            table = None if messages and messages[0].error is not None else self._table
            format = self._format or (table.format if table else "jsonl")
            self._writer = Writer(format, table, messages[0].record if messages else {})
            self._begin(self._writer)
        if messages:
            self._put(self._writer.encode(messages))

    def flush(self) -> Any:
        table = self._table
        if table and table.ended and table.empty and table.fields.names and not table.resumed:
            self.write([])  # A table with no rows still has its header.

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _begin(self, writer: Writer) -> None:
        self._put(writer.header())

    def _put(self, data: bytes) -> None:
        assert self._file is not None
        if self._file.isatty():
            data = _CONTROL.sub(lambda found: b"\\x%02x" % found[0][-1], data)
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[os.write(self._file.fileno(), rest) :]
        except BrokenPipeError:
            raise
        except OSError as error:
            raise StreambinError(f"cannot write {self.name}: {error.strerror}") from error


class FileSink(StreamSink):
    """A position is a size, a hash of the bytes just before it, and the columns.

    Whatever lies past the position was written after the last commit, or by somebody else. When the source
    repeats itself, those bytes must be the very ones that this run would write, and they are passed over.
    Otherwise the rows go after them.
    """

    def __init__(
        self, path: str, name: str, format: str | None, table: Table | None, *, repeats: bool, durable: bool
    ) -> None:
        super().__init__(path, name, format, table)
        self._repeats = repeats
        self._durable = durable
        self._size = self._existing = 0
        self._columns: list[Any] | None = None

    def open(self, position: Any) -> None:
        self._file = io.FileIO(self._path, "a+")
        self._existing = os.fstat(self._file.fileno()).st_size
        if position is not None and position[0] and not self._existing:
            log.warning("%s is gone or empty, and the rows of earlier runs are not written again", self._path)
        elif position is not None:
            self._size, tail, self._columns = position
            if self._size > self._existing or self._tail() != tail:
                raise self._foreign("no longer holds what an earlier run wrote")
        # With no record of the file, a pipe too has to repeat what is there.
        self._repeats |= position is None and self._table is not None

    def flush(self) -> Any:
        assert self._file is not None
        super().flush()
        if self._table and self._table.ended and self._repeats and self._size < self._existing:
            raise self._foreign("holds more than this run writes")
        if self._durable:
            try:
                os.fsync(self._file.fileno())
            except OSError as error:
                raise StreambinError(f"cannot write {self.name}: {error.strerror}") from error
        return [self._size, self._tail(), self._columns]

    def _begin(self, writer: Writer) -> None:
        if self._columns is None:
            header = writer.header()
            self._columns = writer.columns
            if not self._repeats and not (header or b"{").startswith(self._read(0, len(header) or 1)):
                raise self._foreign("holds something else")
            self._put(header)
        elif set(self._columns) == set(writer.columns):
            writer.columns = self._columns
        else:
            raise self._foreign("has other columns than this source")
        if not self._repeats and self._size < self._existing:
            self._size = self._existing
            if self._read(self._size - 1, 1) != b"\n":
                self._put(b"\n")

    def _put(self, data: bytes) -> None:
        there = self._read(self._size, min(len(data), self._existing - self._size))
        if not data.startswith(there):
            raise self._foreign("holds something other than what this run writes")
        super()._put(data[len(there) :])
        self._size += len(data)

    def _read(self, start: int, size: int) -> bytes:
        assert self._file is not None
        self._file.seek(start)
        return self._file.read(max(size, 0))

    def _tail(self) -> bytes:
        size = min(self._size, _TAIL)
        return hashlib.sha256(self._read(self._size - size, size)).digest()

    def _foreign(self, problem: str) -> StreambinError:
        return StreambinError(
            f"{self._path} {problem}, and streambin never overwrites: remove it, or write to another file"
        )
