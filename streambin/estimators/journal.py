"""The rows that a model has learned since its snapshot, which are much cheaper to commit than another one.

They are kept as the model got them, so a replay needs neither the source nor the flags that read it.
"""

import zlib
from typing import Any

import msgpack

from streambin.core.limits import MAX_SNAPSHOT_BYTES
from streambin.core.values import name_order
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.snapshots import journal

Row = tuple[dict[Any, Any], Any]

# At this many times its snapshot, snapshots are a small share of what is written and a replay is still quick.
GROWTH = 16
MAX_BYTES = 16 << 20
_BYTES_A_VALUE = 10


class Journal:
    """Extends a `snapshot`, just taken of `model` with the `notes` of its checkpoint."""

    def __init__(self, snapshot: bytes, model: Discretizer, notes: dict[str, Any]) -> None:
        self._data, self._size, self._crc = snapshot, len(snapshot), zlib.crc32(snapshot)
        self._limit = min(self._size + min(GROWTH * self._size, MAX_BYTES), MAX_SNAPSHOT_BYTES)
        self._view = view_of(model)
        self._places = {name: place for place, name in enumerate(_counted(model))}
        self._first_shape, self._rows = self._shape(), self._view.rows
        self._notes = _unpacked(msgpack.packb(notes))

    def worth(self, rows: int) -> bool:
        """Tell whether so many rows are cheaper than a snapshot."""
        return rows * (len(self._places) + 1) * _BYTES_A_VALUE < self._size

    def extend(self, rows: list[Row], notes: dict[str, Any]) -> bytes | None:
        """Return the whole checkpoint with one more entry, or None if it is time for a snapshot."""
        if self._view.rows != self._rows + len(rows) or self._shape() != self._first_shape:
            return None
        places, notes = self._places, _unpacked(msgpack.packb(notes))
        # What passes through has left its name in the snapshot, and a model takes no more from it.
        lines = [[{places[name]: x[name] for name in x if name in places}, y] for x, y in rows]
        change = journal.difference(self._notes, notes)
        if not (lines or change):
            return self._data
        try:
            entry, crc = journal.frame(msgpack.packb([lines, change], strict_types=True), self._crc)
        except (TypeError, ValueError, OverflowError):  # such as an integer past 64 bits
            return None
        if len(entry) > self._size or len(self._data) + len(entry) > self._limit:
            return None
        self._data, self._crc, self._rows, self._notes = self._data + entry, crc, self._view.rows, notes
        return self._data

    def _shape(self) -> tuple[Any, ...]:
        view = self._view
        return list(view.numeric), set(view.text), list(view.classes), view.settings


def replay(model: Any, notes: Any, entries: list[bytes]) -> Any:
    """Learn the entries' rows, and return the `notes` of the checkpoint as they were after the last."""
    if not (isinstance(model, Discretizer) and notes):
        raise ValueError("only a run's checkpoint can have a journal")
    names = dict(enumerate(_counted(model)))
    for entry in entries:
        try:
            lines, change = _unpacked(entry)
            for x, y in lines:
                model.learn_one({names[place]: value for place, value in dict(x).items()}, y)
            notes = dict(journal.patched(notes, change))
        except (LookupError, RecursionError):
            raise ValueError("its journal does not fit it") from None
    return notes


def _counted(model: Discretizer) -> list[Any]:
    """Return the features in order, with the identifiers, which a model goes on judging."""
    return sorted(view_of(model).numeric, key=name_order)


def _unpacked(data: bytes) -> Any:
    return msgpack.unpackb(data, strict_map_key=False)
