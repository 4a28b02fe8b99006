"""The waiting rows of version 2, without the notes that a scorecard took of them."""

from typing import Any

import msgpack

_FOUR_ITEMS = b"\x94"  # how msgpack starts such a list


def migrate(waiting: dict[str, Any]) -> None:
    # The list is flat: each row's key, its number, its time and its data.
    items = msgpack.unpackb(waiting["rows"], max_map_len=0)
    items[3::4] = map(without_note, items[3::4])
    waiting["rows"], waiting["unlabelled"] = msgpack.packb(items), None
    counts = waiting["counts"]
    waiting["asked"] = min(counts["waiting"] + counts["matched"] + counts["never"], waiting["seen"])


def migrate_entry(entry: bytes) -> bytes:
    """Do the same to the rows in an entry of a journal."""
    lines, change, *frozen = msgpack.unpackb(entry, strict_map_key=False)
    if frozen:  # the run had a key or a classifier, so the lines are steps: a key, a label and a row
        lines[2::3] = [without_note(row) if isinstance(row, bytes) else row for row in lines[2::3]]
    packed: bytes = msgpack.packb([lines, change, *frozen])
    return packed


def without_note(data: bytes) -> bytes:
    """Return a row's shape, values, probabilities and label, as `Waiting.encode` packs them."""
    if not (isinstance(data, bytes) and data.startswith(_FOUR_ITEMS)):
        raise ValueError("a waiting row is damaged")
    place, values, guess, _ = msgpack.unpackb(data, strict_map_key=False)
    if isinstance(guess, dict) and list(guess.values()) == [1.0]:  # only one class was known
        guess = {}
    packed: bytes = msgpack.packb([place, values, guess, None])
    return packed
