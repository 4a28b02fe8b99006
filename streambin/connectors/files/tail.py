"""The lines of one file while it grows, wherever a rotation takes its bytes."""

import bz2
import gzip
import hashlib
import lzma
import os
import time
import zlib
from collections.abc import Callable
from typing import IO, Any, NamedTuple

from streambin.errors import StreambinError
from streambin.formats import lines
from streambin.schema.message import MAX_RECORD_BYTES

SPAN = 4096
"""How many bytes at the start of a file, and before a place in it, show that it is still the same."""
_PACKED: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_HOLE = bytes(4)
_CHUNK = 1 << 15


class Print(NamedTuple):
    """What a file starts with."""

    size: int
    digest: bytes

    @classmethod
    def of(cls, head: bytes) -> "Print":
        return cls(len(head), hashlib.blake2b(head, digest_size=16).digest())

    @classmethod
    def read(cls, stored: Any) -> "Print":
        size, digest = stored
        return cls(min(abs(int(size)), SPAN), b"" + digest)


class Content:
    """The bytes of an open file, unpacked, and without the hole that a writer leaves after a truncation."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._raw = open(path, "rb", buffering=0)  # noqa: SIM115
        start = self._raw.read(8)
        self._raw.seek(0)
        unpack = next((unpack for magic, unpack in _PACKED.items() if start.startswith(magic)), None)
        self._file: IO[bytes] = self._raw if unpack is None else unpack(self._raw)
        self.packed = unpack is not None
        self._start = 0
        self._kept = -1, b""  # To go back in a packed file is to unpack it all again.
        while (block := self._read(self._start, 1 << 16)).startswith(_HOLE) or (
            self._start and block[:1] == b"\0"
        ):
            self._start += len(block) - len(block.lstrip(b"\0"))

    def at(self, offset: int, size: int) -> bytes:
        return self._read(self._start + offset, size)

    def _read(self, offset: int, size: int) -> bytes:
        start, kept = self._kept
        kept = kept[offset - start :] if self.packed and 0 <= start <= offset else b""
        try:
            self._file.seek(offset + len(kept))
            data = kept + self._file.read(max(0, size - len(kept)))
        except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
            raise StreambinError(f"{self.path} is a damaged compressed file: {error}") from None
        self._kept = offset, data
        return data[:size]

    def has(self, print: Print) -> bool:
        return Print.of(self.at(0, print.size)) == print

    def status(self) -> os.stat_result:
        return os.fstat(self._raw.fileno())

    def size(self) -> int:
        return self.status().st_size - self._start

    def is_at(self, path: str) -> bool:
        try:
            return os.path.samestat(self.status(), os.stat(path))
        except FileNotFoundError:
            return False

    def close(self) -> None:
        self._file.close()
        self._raw.close()


class Tail(lines.Lines):
    """Holds back a line until its end is there, and does not end until it is told to."""

    def __init__(self, content: Content, encoding: str | None, *, quiet: bool = False) -> None:
        super().__init__(os.devnull, encoding, quiet=quiet)
        super().close()
        self.name, self.is_file = content.path, True
        self.content = content
        self.head = b""
        self.fragment = b""
        """The bytes after the last line end."""
        self.lost = False
        """Whether the file no longer holds what was read, as after a truncation."""
        self.written = content.status().st_mtime_ns
        self.heard = time.monotonic()
        self.offset = 0
        self._behind = self._next = b""
        self._last = False

    def ready(self, wait: float) -> bool:
        if not (self._next or self.lost or self._last):
            status = self.content.status()
            # One read gets the new bytes with those before them, so no truncation can come in between.
            data = self.content.at(self.offset - len(self._behind), len(self._behind) + _CHUNK)
            same_head = self.content.packed or self.content.at(0, len(self.head)) == self.head
            self.lost = not (same_head and data.startswith(self._behind))
            if not self.lost and (new := data[len(self._behind) :]):
                self.head += new[: SPAN - len(self.head)]
                self._next, self._behind, self.offset = new, data[-SPAN:], self.offset + len(new)
                self.written, self.heard = status.st_mtime_ns, time.monotonic()
        return bool(self._next) or self._last

    def continues_in(self, other: Content) -> bool:
        """Tell whether another file holds all that was read."""
        behind = self.offset - len(self._behind), len(self._behind)
        return other.at(0, len(self.head)) == self.head and other.at(*behind) == self._behind

    def move_to(self, other: Content) -> None:
        self.content.close()
        self.content, self.lost, self.written = other, False, other.status().st_mtime_ns

    def finish(self) -> None:
        self._last = True

    def share_read(self) -> float | None:
        size = 0 if self.content.packed or self.lost else self.content.size()
        return min(1.0, self.offset / size) if size > 0 else None

    def close(self) -> None:
        self.content.close()

    def _read_bytes(self) -> bytes:
        data, self._next = self._next, b""
        ends = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        self.fragment = (data[ends:] if ends else self.fragment + data)[: MAX_RECORD_BYTES + 1]
        return data
