"""The snapshot's envelope and its file. docs/snapshots.md describes every byte."""

import hashlib
import os
import secrets
import shutil
from pathlib import Path
from typing import Any, TypeVar

import msgpack

from streambin.core.limits import MAX_FEATURES, MAX_SNAPSHOT_BYTES
from streambin.errors import SnapshotError

# {"format": "streambin", "version": VERSION, "checksum": SHA-256 of body, "body": msgpack bytes}
VERSION = 1
SIGNATURE = msgpack.packb("format") + msgpack.packb("streambin") + msgpack.packb("version")
# One byte of msgpack can ask for a 64-byte object, so the size limit alone does not bound memory.
MAX_CONTAINERS = 8 * MAX_FEATURES
MAX_ITEMS = 1 << 24

StrPath = str | os.PathLike[str]
Container = TypeVar("Container", list[Any], dict[Any, Any])


def seal(content: dict[str, Any]) -> bytes:
    body = msgpack.packb(content)
    checksum = hashlib.sha256(body).digest()
    data: bytes = msgpack.packb(
        {"format": "streambin", "version": VERSION, "checksum": checksum, "body": body}
    )
    _check_size(len(data))
    return data


def unseal(data: bytes) -> dict[str, Any]:
    containers = items = 0

    def count(container: Container) -> Container:
        nonlocal containers, items
        containers, items = containers + 1, items + len(container)
        if containers > MAX_CONTAINERS or items > MAX_ITEMS:
            raise ValueError("it holds too many items")
        return container

    body = _checked_body(data)
    try:
        limits = {"max_array_len": 2 * MAX_FEATURES, "max_map_len": 2 * MAX_FEATURES, "max_ext_len": 0}
        content = msgpack.unpackb(body, list_hook=count, object_hook=count, strict_map_key=False, **limits)
    except (ValueError, TypeError) as error:
        raise SnapshotError(f"the snapshot is malformed: {str(error) or 'not valid msgpack'}") from error
    if not isinstance(content, dict):
        raise SnapshotError("the snapshot is malformed: its body is not a map")
    return content


def _check_size(size: int) -> None:
    if size > MAX_SNAPSHOT_BYTES:
        raise SnapshotError(f"the snapshot is too large: the limit is {MAX_SNAPSHOT_BYTES >> 20} MiB")


def _checked_body(data: bytes) -> bytes:
    _check_size(len(data))
    if not data:
        raise SnapshotError("the snapshot is empty")
    if not SIGNATURE.startswith(data[1 : 1 + len(SIGNATURE)]):
        raise SnapshotError("this is not a streambin snapshot")
    reader = msgpack.Unpacker(max_buffer_size=MAX_SNAPSHOT_BYTES, max_array_len=0, max_map_len=0)
    reader.feed(data)
    try:
        fields = reader.read_map_header()
        version = [reader.unpack() for _ in range(4)][-1]
        if type(version) is int and version > VERSION:
            raise SnapshotError(
                f"the snapshot has format version {version}, which is newer than this streambin reads"
                f" ({VERSION}): upgrade streambin"
            )
        checksum_key, checksum, body_key, body = (reader.unpack() for _ in range(4))
    except SnapshotError:
        raise
    except msgpack.OutOfData:
        raise SnapshotError("the snapshot is truncated") from None
    except (ValueError, TypeError) as error:
        raise SnapshotError("the snapshot was altered: its envelope is malformed") from error
    envelope = (fields, type(version), version, checksum_key, body_key, type(body), reader.tell())
    if envelope != (4, int, VERSION, "checksum", "body", bytes, len(data)):
        raise SnapshotError("the snapshot was altered: its envelope is malformed")
    if hashlib.sha256(body).digest() != checksum:
        raise SnapshotError("the snapshot was altered: its checksum does not match")
    return bytes(body)


def read(path: StrPath) -> bytes:
    with open(path, "rb") as file:
        _check_size(os.fstat(file.fileno()).st_size)
        data = file.read(1 + len(SIGNATURE))
        # A device or a pipe has no size, so a foreign one is known by its start.
        return data + file.read(MAX_SNAPSHOT_BYTES) if data[1:] == SIGNATURE else data


def write(path: StrPath, data: bytes) -> None:
    """Replace the file in one durable step, unless it holds something other than a snapshot we can read."""
    target = Path(path).resolve()
    exists = target.exists()
    if exists:
        try:
            if not target.is_file():
                raise SnapshotError("it is not a regular file")
            if target.stat().st_size:  # an empty file, as tempfile makes, holds nothing to lose
                _checked_body(read(target))
        except SnapshotError as error:
            raise SnapshotError(f"will not overwrite {os.fspath(path)}: {error}") from None
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with open(draft, "xb") as file:
            if exists:
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(target.parent)


def sync_folder(folder: Path) -> None:
    """Make a new or renamed file's name survive a power cut."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
