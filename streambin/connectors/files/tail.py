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
from streambin.formats.lines import LineSplitter
from streambin.schema.message import MAX_RECORD_BYTES

SPAN = 4096
"""How many bytes at the start of a file, and before a place in it, show that it is still the same."""
_PACKED: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_HOLE = bytes(4)  # Text in UTF-32 may start with three zeros.
_READ_BYTES = 1 << 15


class Fingerprint(NamedTuple):
    """The hash of a file's first `size` bytes, by which it is known under any name."""

    size: int
    digest: bytes

    @classmethod
    def of(cls, head: bytes) -> "Fingerprint":
        return cls(len(head), hashlib.blake2b(head, digest_size=16).digest())

    @classmethod
    def from_stored(cls, stored: Any) -> "Fingerprint":
        """Return the one that a position holds. Raise TypeError or ValueError if it is damaged."""
        size, digest = stored
        if not isinstance(digest, bytes):
            raise TypeError("a digest is bytes")
        return cls(min(abs(int(size)), SPAN), digest)


class Content:
    """The bytes of an open file as its writer wrote them.

    A compressed file is unpacked. A writer that goes on at its old offset after a truncation leaves a hole of
    zeros at the start, and offsets here count from the end of that.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self._raw = open(path, "rb", buffering=0)  # noqa: SIM115
        start = self._raw.read(max(map(len, _PACKED)))
        self._raw.seek(0)
        unpack = next((unpack for magic, unpack in _PACKED.items() if start.startswith(magic)), None)
        self._file: IO[bytes] = self._raw if unpack is None else unpack(self._raw)
        self.packed = unpack is not None
        # To go back in a packed file is to unpack it all again, so the last read is kept.
        self._kept_at, self._kept = 0, b""
        self._start = self._size_of_hole()

    def at(self, offset: int, size: int) -> bytes:
        return self._read(self._start + offset, size)

    def has(self, fingerprint: Fingerprint) -> bool:
        return Fingerprint.of(self.at(0, fingerprint.size)) == fingerprint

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

    def _size_of_hole(self) -> int:
        if not self._read(0, _READ_BYTES).startswith(_HOLE):
            return 0
        size = 0
        while (block := self._read(size, _READ_BYTES)).startswith(b"\0"):
            size += len(block) - len(block.lstrip(b"\0"))
        return size

    def _read(self, offset: int, size: int) -> bytes:
        kept = b""
        if self.packed and self._kept_at <= offset:
            kept = self._kept[offset - self._kept_at :]
        try:
            self._file.seek(offset + len(kept))
            data = kept + self._file.read(max(0, size - len(kept)))
        except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
            raise StreambinError(f"{self.path} is a damaged compressed file: {error}") from None
        self._kept_at, self._kept = offset, data
        return data[:size]


class Tail:
    """The lines of a growing file. It holds back a line until its end is there, and ends only on `finish`.

    A file's size and name prove nothing, since it may have been truncated and have grown again between two
    reads. So each read checks that the file's first bytes, and those just before the offset, are still those
    that were read. That costs two short reads more, and when they differ the tail is `lost`.
    """

    is_file = True

    def __init__(self, content: Content, encoding: str | None, *, quiet: bool = False) -> None:
        self.content = content
        self.name = content.path
        self.ended = False
        self.unended = False
        self.lost = False
        self.offset = 0
        self.head = b""
        """The first `SPAN` bytes that were read."""
        self.fragment = b""
        """The bytes after the last line end."""
        self.written = content.status().st_mtime_ns
        """The file's own time of its last change, in nanoseconds."""
        self.heard = time.monotonic()
        """When new bytes were last found."""
        self._splitter = LineSplitter(content.path, encoding, quiet=quiet)
        self._behind = b""  # The last `SPAN` bytes before the offset.
        self._unread = b""  # Those that `ready` has found and `read` has not taken.
        self._finished = False

    def read(self, wait: float) -> list[str]:
        if self.ended or not self.ready(wait):
            return []
        data, self._unread = self._unread, b""
        last_end = max(data.rfind(b"\n"), data.rfind(b"\r"))
        if last_end >= 0:
            self.fragment = data[last_end + 1 :]
        else:
            self.fragment = (self.fragment + data)[: MAX_RECORD_BYTES + 1]
        lines = self._splitter.feed(data)
        self.ended, self.unended = self._splitter.ended, self._splitter.unended
        return lines

    def ready(self, wait: float) -> bool:
        if not (self._unread or self.lost or self._finished):
            self._look_for_bytes()
        return bool(self._unread) or self._finished

    def can_read_ahead(self) -> bool:
        return self.ready(0)

    def continues_in(self, other: Content) -> bool:
        """Tell whether another file holds all that was read."""
        if other.at(0, len(self.head)) != self.head:
            return False
        return other.at(self.offset - len(self._behind), len(self._behind)) == self._behind

    def move_to(self, other: Content) -> None:
        """Go on at the same offset in another file."""
        self.content.close()
        self.content, self.lost, self.written = other, False, other.status().st_mtime_ns

    def finish(self) -> None:
        """Look for no more bytes, so that a last line with no end is handed over."""
        self._finished = True

    def share_read(self) -> float | None:
        if self.content.packed or self.lost or (size := self.content.size()) <= 0:
            return None
        return min(1.0, self.offset / size)

    def close(self) -> None:
        self.content.close()

    def _look_for_bytes(self) -> None:
        status = self.content.status()
        # One read gets the new bytes with those before them, so no truncation can come in between.
        data = self.content.at(self.offset - len(self._behind), len(self._behind) + _READ_BYTES)
        same_head = self.content.packed or self.content.at(0, len(self.head)) == self.head
        self.lost = not (same_head and data.startswith(self._behind))
        if not self.lost and (new := data[len(self._behind) :]):
            self.head += new[: SPAN - len(self.head)]
            self._unread, self._behind = new, data[-SPAN:]
            self.offset += len(new)
            self.written, self.heard = status.st_mtime_ns, time.monotonic()
