"""The entries that may follow a snapshot, as bytes.

While a run on a queue, with a key, or with groups on a stream is under way, or after it was killed, a journal
may follow the snapshot. `load` and the commands replay it. A reader in another language can ignore it, and
gets somewhat older bins.

Each entry is the byte `0xC1`, three big-endian 32-bit numbers and a msgpack body. The numbers are the body's
length, the CRC-32 of the snapshot and all the bodies so far, and the CRC-32 of the nine bytes before it. A
last entry that a crash cut short is ignored.

- Bins alone: `[rows, change]`. A row is `[values, label]`, where `values` maps a feature's place in
  `features` to its value. The time has the place after the last. A weight other than 1 follows the label.
- With a key or a classifier: `[steps, change, frozen]`. `steps` is one flat list of each message's key, label
  and row. A label has no row, and in a `frozen` run a row is only its prediction and its time. With a weight
  other than 1, `[key, weight]` stands for the key.

`change` updates `checkpoint`. It is a map of the items that changed, or `[new value]`, or for a binary
`[bytes to drop, bytes to append]`.
"""

import struct
import zlib
from typing import Any

import msgpack

from streambin.errors import SnapshotError

# No msgpack value starts with this byte.
_MARK = 0xC1
# The mark, the body's length, a CRC of the snapshot and all bodies so far, and a CRC of those three.
_HEAD = struct.Struct(">BIII")
_ANCHOR = 16


def frame(body: bytes, before: int) -> tuple[bytes, int]:
    """Return an entry, and the CRC for the next. `before` is the last one's, or else the snapshot's."""
    crc = zlib.crc32(body, before)
    return _head(len(body), crc) + body, crc


def _head(length: int, crc: int) -> bytes:
    return _HEAD.pack(_MARK, length, crc, zlib.crc32(struct.pack(">BII", _MARK, length, crc)))


def split(data: bytes) -> tuple[bytes, list[bytes]]:
    """Return the snapshot and the bodies of its entries, but for a last one that a crash cut short."""
    reader = msgpack.Unpacker(max_buffer_size=len(data))
    try:
        reader.feed(data)
        reader.skip()
    except (ValueError, msgpack.UnpackException):
        return data, []  # The envelope says what is wrong.
    at = reader.tell()
    if at == len(data) or not (data[at] == _MARK or _unwritten(data, at)):
        return data, []
    snapshot, bodies = data[:at], []
    before = zlib.crc32(snapshot)
    while len(data) - at >= _HEAD.size and not _unwritten(data, at):
        _, length, crc, _ = _HEAD.unpack_from(data, at)
        intact, start = data.startswith(_head(length, crc), at), at + _HEAD.size
        body, at = data[start : start + length], start + length
        if intact and len(body) == length and zlib.crc32(body, before) == crc:
            bodies.append(body)
            before = crc
            continue
        # A crash leaves the last entry short, or at its full length with zeros where it was not yet written.
        is_torn = at > len(data) or (at == len(data) and body.endswith(b"\0"))
        if intact and is_torn:
            break
        raise SnapshotError(f"the snapshot was altered: entry {len(bodies) + 1} of its journal is damaged")
    return snapshot, bodies


def _unwritten(data: bytes, at: int) -> bool:
    """Tell whether the rest is zeros, as a power cut leaves the part of a file that was not written yet."""
    return not data[at] and data.count(0, at) == len(data) - at >= _HEAD.size


class Chain:
    """A snapshot and its entries, not joined, so that one more costs the same however large they are.

    Only the latest may be added to, since all share one list.
    """

    def __init__(self, parts: list[bytes], size: int | None = None) -> None:
        self.parts, self.count = parts, len(parts)
        self._size = sum(map(len, parts)) if size is None else size

    def plus(self, entry: bytes) -> "Chain":
        self.parts.append(entry)
        return Chain(self.parts, self._size + len(entry))

    def __len__(self) -> int:
        return self._size

    def __bytes__(self) -> bytes:
        return b"".join(self.parts[: self.count])

    def __eq__(self, other: object) -> bool:
        if other is self:
            return True
        return isinstance(other, Chain | bytes) and len(other) == len(self) and bytes(other) == bytes(self)


Stored = bytes | Chain


def added(last: Stored | None, checkpoint: Stored) -> bytes | None:
    """Return what `checkpoint` adds to the `last` one that a store wrote, or None if it replaces it."""
    if not isinstance(checkpoint, Chain):
        return None
    if isinstance(last, Chain):
        follows = last.parts is checkpoint.parts and last.count <= checkpoint.count
        return b"".join(last.parts[last.count : checkpoint.count]) if follows else None
    return b"".join(checkpoint.parts[1 : checkpoint.count]) if last == checkpoint.parts[0] else None


def difference(old: Any, new: Any) -> Any:
    """Return what `patched` needs to make one piece of plain data from another.

    That is a map of the items that differ, or `[new]`, or for bytes `[how many to drop, what to append]`.
    """
    kind = type(new) if type(old) is type(new) else None
    if (kind is list and len(old) == len(new)) or (kind is dict and list(old) == list(new)):
        keys = range(len(new)) if kind is list else new
        # Packed, because 1 equals True and NaN equals nothing.
        changed = [key for key in keys if msgpack.packb(old[key]) != msgpack.packb(new[key])]
        return {key: difference(old[key], new[key]) for key in changed}
    if kind is bytes and (drop := old.find(new[:_ANCHOR])) >= 0 and new.startswith(old[drop:]):
        return [drop, new[len(old) - drop :]]
    return [new]


def patched(old: Any, change: Any) -> Any:
    if isinstance(change, list):
        return change[0] if len(change) == 1 else old[change[0] :] + change[1]
    for key, inner in dict(change).items():
        old[key] = patched(old[key], inner)
    return old
