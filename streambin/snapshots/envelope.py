"""The snapshot's envelope.

A snapshot is one msgpack map, with these keys in this order:

- `format`: `"streambin"`.
- `version`: 3.
- `checksum`: binary, the SHA-256 of `body`.
- `body`: binary, another msgpack map, which `packing` describes.
"""

import contextlib
import hashlib
from collections.abc import Iterator
from typing import Any, TypeVar

import msgpack

from streambin.core.limits import MAX_FEATURES, MAX_SNAPSHOT_BYTES
from streambin.errors import SnapshotError
from streambin.snapshots.migrations import MIGRATIONS

VERSION = len(MIGRATIONS) + 1
SIGNATURE = msgpack.packb("format") + msgpack.packb("streambin") + msgpack.packb("version")
# One byte of msgpack can ask for a 64-byte object, so the size limit alone does not bound memory.
MAX_CONTAINERS = 8 * MAX_FEATURES
MAX_ITEMS = 1 << 24

Container = TypeVar("Container", list[Any], dict[Any, Any])


def seal(content: dict[str, Any], version: int = VERSION) -> bytes:
    """Return a snapshot, or raise SnapshotError if it could not be read again."""
    try:
        body = msgpack.packb(content)
        parse(body)
    except (ValueError, TypeError, OverflowError) as error:
        raise SnapshotError(
            f"the snapshot cannot be written, as it could not be read: {error!s:.200}"
        ) from error
    checksum = hashlib.sha256(body).digest()
    data: bytes = msgpack.packb(
        {"format": "streambin", "version": version, "checksum": checksum, "body": body}
    )
    check_size(len(data))
    return data


def unseal(data: bytes) -> dict[str, Any]:
    """Return the body as the current version has it."""
    version, body = checked_body(data)
    with malformed():
        content = parse(body)
        for migrate in MIGRATIONS[version - 1 :]:
            migrate(content)
    return content


def parse(body: bytes) -> dict[Any, Any]:
    """Return the map that `body` holds, or raise ValueError."""
    containers = items = 0

    def count(container: Container) -> Container:
        nonlocal containers, items
        containers, items = containers + 1, items + len(container)
        if containers > MAX_CONTAINERS or items > MAX_ITEMS:
            raise ValueError("it holds too many items")
        return container

    limits = {"max_array_len": 2 * MAX_FEATURES, "max_map_len": 2 * MAX_FEATURES, "max_ext_len": 0}
    content = msgpack.unpackb(body, list_hook=count, object_hook=count, strict_map_key=False, **limits)
    if not isinstance(content, dict):
        raise ValueError("its body is not a map")
    return content


@contextlib.contextmanager
def malformed() -> Iterator[None]:
    """Blame the snapshot for what goes wrong in reading its body."""
    try:
        yield
    except KeyError as error:
        raise SnapshotError(f"the snapshot is malformed: {error} is missing") from error
    except (ValueError, TypeError) as error:
        raise SnapshotError(f"the snapshot is malformed: {str(error) or 'not valid msgpack':.200}") from error


def check_size(size: int) -> None:
    if size > MAX_SNAPSHOT_BYTES:
        raise SnapshotError(f"the snapshot is too large: the limit is {MAX_SNAPSHOT_BYTES >> 20} MiB")


def checked_body(data: bytes) -> tuple[int, bytes]:
    """Return the version and the body."""
    check_size(len(data))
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
    envelope = (fields, type(version), checksum_key, body_key, type(body), reader.tell())
    if envelope != (4, int, "checksum", "body", bytes, len(data)) or version < 1:
        raise SnapshotError("the snapshot was altered: its envelope is malformed")
    if hashlib.sha256(body).digest() != checksum:
        raise SnapshotError("the snapshot was altered: its checksum does not match")
    return version, body
