"""A snapshot's file."""

import contextlib
import os
import secrets
import stat
from pathlib import Path

from streambin.core.limits import MAX_SNAPSHOT_BYTES
from streambin.errors import SnapshotError
from streambin.snapshots import journal
from streambin.snapshots.envelope import SIGNATURE, check_size, checked_body

StrPath = str | os.PathLike[str]

PRIVATE = 0o600
"""The mode of a new state, and of any other new file of ours that may hold the user's rows."""


def read(path: StrPath) -> bytes:
    with open(path, "rb") as file:
        check_size(os.fstat(file.fileno()).st_size)
        data = file.read(1 + len(SIGNATURE))
        # A device or a pipe has no size, so a foreign one is known by its start.
        return data + file.read(MAX_SNAPSHOT_BYTES) if data[1:] == SIGNATURE else data


def write(path: StrPath, data: bytes, *, is_ours: bool = False) -> None:
    """Replace the file in one durable step, unless it holds something other than a snapshot we can read.

    A file that `is_ours` is still as the caller wrote it, and is not read to see that.
    """
    target = Path(path).resolve()
    exists = target.exists()
    if exists and not is_ours:
        try:
            if not target.is_file():
                raise SnapshotError("it is not a regular file")
            if target.stat().st_size:  # an empty file, as tempfile makes, holds nothing to lose
                checked_body(journal.split(read(target))[0])
        except SnapshotError as error:
            raise SnapshotError(f"will not overwrite {os.fspath(path)}: {error}") from None
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with open(draft, "xb", opener=open_private) as file:
            if exists:
                copy_access(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(target.parent)


def open_private(path: str, flags: int) -> int:
    """An opener for `open`. A mode that is narrowed only later would not stop whoever opened it first."""
    return os.open(path, flags, PRIVATE)


def copy_access(original: StrPath, draft: StrPath) -> None:
    """Let a draft be read by those who can read the file that it will replace, and by no others."""
    status = os.stat(original)
    mode = stat.S_IMODE(status.st_mode)
    if os.name == "posix":
        with contextlib.suppress(OSError):
            os.chown(draft, -1, status.st_gid)
        with contextlib.suppress(OSError):  # Only root may give a file away.
            os.chown(draft, status.st_uid, -1)
        if os.stat(draft).st_gid != status.st_gid:
            # Another group gets no more than everybody has.
            mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    os.chmod(draft, mode)


def sync_folder(folder: str | os.PathLike[str]) -> None:
    """Make a new name survive a power cut."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
