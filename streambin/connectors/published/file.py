"""A published model in a file."""

import functools
import os

from streambin.errors import SnapshotError, StreambinError
from streambin.snapshots import published, storage
from streambin.snapshots.state_file import FileStore


class ModelFile:
    """Each model replaces the file in one step. A publisher holds its lock, so a second is refused."""

    def __init__(self, path: storage.StrPath) -> None:
        self.name = self._path = os.fspath(path)
        self._is_locked = False
        self._written: object = None

    @functools.cached_property
    def _store(self) -> FileStore:
        return FileStore(self._path)

    def mark(self) -> object:
        try:
            status = os.stat(self._path)
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def read(self) -> bytes | None:
        try:
            return storage.read(self._path) or None
        except FileNotFoundError:
            return None

    def prepare(self) -> None:
        if os.path.exists(self._path) and not os.path.isfile(self._path):
            raise StreambinError(f"cannot publish to {self.name}: it is not a regular file")
        self._require_replaceable()
        self._store.lock()
        self._is_locked = True

    def claim(self) -> bool:
        if self._written is not None and self._written == self.mark():
            return False
        self._require_replaceable()
        return True

    def _require_replaceable(self) -> None:
        try:
            if (data := self.read()) is None or published.stamp_of(data) is not None:
                return
            problem = "it is a state or a saved model, and not a published one"
        except SnapshotError as error:
            problem = str(error)
        raise StreambinError(f"will not overwrite {self.name}: {problem}; remove it, or publish elsewhere")

    def write(self, data: bytes, version: int) -> None:
        self._store.commit(data)
        self._written = self.mark()

    def close(self) -> None:
        if self._is_locked:
            self._store.close()
        self._is_locked = False
