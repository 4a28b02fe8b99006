"""Checkpoints kept in a file."""

import os
import stat

from streambin.errors import StreambinError
from streambin.snapshots import journal, published, storage


class FileStore:
    """A snapshot file that one process at a time may write.

    The lock is on a file beside it, since a commit may replace the snapshot file with a new one.
    """

    interval = 1.0

    def __init__(self, path: str | os.PathLike[str]) -> None:
        import filelock  # slow to import, and a run without a state needs none

        # Through a link, two workers would otherwise take two different locks.
        self.path = os.path.realpath(path)
        self.name = os.fspath(path)
        mode = storage.PRIVATE
        if os.path.isfile(self.path):  # Whoever may use the state may take its lock.
            mode |= stat.S_IMODE(os.stat(self.path).st_mode)
        self._lock = filelock.FileLock(self.path + ".lock", mode=mode, blocking=False, thread_local=False)
        self._last: journal.Stored | None = None
        self._stamp: tuple[int, ...] | None = None

    def open(self) -> bytes | None:
        self.lock()
        # An empty file, as mktemp makes, is a state that has learned nothing.
        if not os.path.exists(self.path) or not (data := storage.read(self.path)):
            return None
        if published.is_one(data):
            raise StreambinError(
                f"{self.name} is a published model, which only its publisher may change: to make a state of"
                f" it, run streambin merge {self.name} --to STATE"
            )
        return data

    def lock(self) -> None:
        if os.path.isdir(self.path):
            raise StreambinError(f"{self.name} is a folder, not a state file")
        if not os.path.isdir(os.path.dirname(self.path)):
            raise StreambinError(f"the folder of {self.name} does not exist")
        try:
            self._lock.acquire()
        except TimeoutError:
            raise StreambinError(f"{self.name} is in use by another streambin process") from None

    def commit(self, checkpoint: journal.Stored) -> None:
        entries, self._last = journal.added(self._last, checkpoint), None
        try:
            # A file that someone has deleted or replaced is not the one that the entries follow.
            is_ours = self._stamp is not None and self._stamp == self._stat()
            if entries is None or not is_ours:
                storage.write(self.path, bytes(checkpoint), is_ours=is_ours)
            else:
                with open(self.path, "ab") as file:
                    file.write(entries)
                    file.flush()
                    os.fsync(file.fileno())
            self._last, self._stamp = checkpoint, self._stat()
        except OSError as error:
            raise StreambinError(f"cannot write {self.name}: {error.strerror or error}") from error

    def was_replaced(self) -> bool:
        """Tell whether someone has put another file in the place of the last commit's."""
        return self._stamp is not None and self._stat() not in (None, self._stamp)

    def _stat(self) -> tuple[int, ...] | None:
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def close(self) -> None:
        self._last = None
        self._lock.release()
