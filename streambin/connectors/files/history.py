"""A history of bins as a JSON Lines file, which only grows, and which tells each run what it holds."""

import contextlib
import hashlib
import io
import json
import os
from collections.abc import Iterator
from typing import Any

from streambin.errors import StreambinError
from streambin.snapshots.storage import sync_folder

_TAIL = 4096
_START = b'{"version":'


class HistoryFile:
    """Reads and writes at a cursor. What lies past it came from a killed run, or from another job.

    A position is the cursor and a hash of the bytes before it. Hold `locked` to move the cursor.
    """

    def __init__(self, path: str) -> None:
        import filelock  # slow to import

        self.name = path
        self._lock = filelock.FileLock(os.path.realpath(path) + ".lock", thread_local=False)
        self._cursor, self._unsynced = 0, False

    def open(self, position: Any) -> bool:
        """Go to `position` if the file still holds it, or else to the start. Return which."""
        self._file = io.FileIO(self.name, "a+")
        sync_folder(os.path.dirname(os.path.realpath(self.name)))
        self._cursor = position[0] if position else 0
        if self._cursor <= self._size() and position == self.flush():
            return True
        self._cursor = 0
        return False

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with self._writing(), self._lock:
            yield

    def was_cut(self) -> bool:
        """Go back to the start if the file has lost its records, and tell whether it had."""
        if self._size() >= self._cursor:
            return False
        self._cursor = 0
        return True

    def repeats(self, lines: bytes) -> bool:
        """Pass over the `lines` of one version, if the very same come next."""
        version = lines[: lines.index(b",") + 1]
        there = self._read(self._cursor, len(lines) + len(version))
        # If the same version goes on in the file, it is not the same.
        if not there.startswith(lines) or there.endswith(lines + version):
            return False
        self._cursor += len(lines)
        self._unsynced = True
        return True

    def rest(self) -> Iterator[dict[str, Any]]:
        """Yield the records up to the end. One that a crash cut short was never used, and is removed."""
        with open(self._file.fileno(), "rb", closefd=False) as reader:
            reader.seek(self._cursor)
            for line in reader:
                ended = line.endswith(b"\n")
                is_ours = _START.startswith(line[: len(_START)].rstrip(b"\0"))
                if is_ours and not (ended or line.endswith(b"]}")):
                    self._file.truncate(self._cursor)
                    return
                if line.strip():
                    yield self._record(line)
                self._cursor, self._unsynced = self._cursor + len(line), True
                if not ended:
                    self.append(b"\n")
                    return

    def _record(self, line: bytes) -> dict[str, Any]:
        with contextlib.suppress(ValueError, RecursionError):
            match json.loads(line):
                case {"version": int(version), "feature": str() | int() | float(), "ids": list()} as record:
                    if 0 <= version < 1 << 62:
                        return dict(record)
        advice = "streambin never overwrites: remove it, or write to another file"
        after = f" after its first {self._cursor:,} bytes" if self._cursor else ""
        raise StreambinError(f"{self.name} holds something other than a history{after}, and {advice}")

    def append(self, lines: bytes) -> None:
        rest = memoryview(lines)
        while rest:
            rest = rest[os.write(self._file.fileno(), rest) :]
        self._cursor, self._unsynced = self._cursor + len(lines), True

    def flush(self) -> Any:
        if self._unsynced:
            with self._writing():
                os.fsync(self._file.fileno())
            self._unsynced = False
        size = min(self._cursor, _TAIL)
        return [self._cursor, hashlib.sha256(self._read(self._cursor - size, size)).digest()[:16]]

    def close(self) -> None:
        with contextlib.suppress(AttributeError):  # It could not be opened.
            self._file.close()

    def _size(self) -> int:
        return os.fstat(self._file.fileno()).st_size

    def _read(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StreambinError(f"cannot write {self.name}: {error.strerror or error}") from error
