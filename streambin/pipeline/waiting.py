"""The rows that wait for their labels, and the labels that wait for their rows."""

import dataclasses
import datetime
import itertools
import math
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any, Self

import msgpack

from streambin.core import times
from streambin.core.limits import MAX_ROWS
from streambin.core.present import Present
from streambin.core.settings import whole
from streambin.core.values import as_label, as_name, as_number
from streambin.errors import option
from streambin.pipeline.counts import LabelCounts
from streambin.pipeline.waiting_store import DAMAGED, ENTRY_BYTES, MAX_SHAPES, KeyedQueue, WaitingStore
from streambin.snapshots.packing import pack_present, require, unpack_present

if TYPE_CHECKING:  # It reads labels as `schema` does, which loading a model should not have to import.
    from streambin.pipeline.default_label import DefaultLabel

DEFAULT_WAIT = 100_000
# With these, a snapshot and a journal of its own size stay under the limit of a checkpoint.
MAX_WAITING = 1_000_000
MAX_ROW_BYTES = 96 << 20
MAX_LABEL_BYTES = 16 << 20
REMEMBERED = 100_000
"""How many keys are still known after their rows were learned."""

Wait = int | datetime.timedelta


def checked_wait(wait: Any) -> Wait:
    """Return a number of rows or a length of time, from either or from text."""
    if isinstance(wait, str):
        digits = wait.strip().replace("_", "")
        wait = int(digits) if digits.isdecimal() and len(digits) < 19 else times.duration(wait) or wait
    if isinstance(wait, datetime.timedelta) and wait > datetime.timedelta():
        return wait
    number = as_number(wait)
    if number is None or not (1 <= number <= MAX_ROWS and number.is_integer()):
        kinds = "a number of rows, from 1, or a length of time such as 90s, 30m, 12h or 7d"
        raise ValueError(f"{option('wait')} must be {kinds}, not {wait!r:.50}")
    return int(wait)


def plain(value: Any) -> Any:
    """Return, for a value that msgpack has no type for, one that a model reads alike."""
    return as_label(value) if (number := as_number(value)) is None else number


def unpacked(data: bytes) -> Any:
    return msgpack.unpackb(data, strict_map_key=False)


class Waiting(WaitingStore):
    """All that a job keeps to bring rows and their labels together. `Pipeline` does that."""

    def __init__(self, wait: Wait = DEFAULT_WAIT) -> None:
        rows, labels = KeyedQueue(MAX_ROW_BYTES, MAX_WAITING), KeyedQueue(MAX_LABEL_BYTES, MAX_WAITING)
        super().__init__(rows, labels, REMEMBERED, msgpack.Packer(default=plain).pack)
        self.wait = wait
        self.unlabelled: DefaultLabel | None = None
        """The label of a row whose wait ends. With one, even a row that has its label waits to the end."""
        self.present = Present()
        """What a wait in time goes by, unless the model has a present of its own."""
        self.asked = 0
        """How many of the rows that were `seen` had a key, and no label of their own."""
        self.edits = 0
        """How often the rows were changed in a way that no journal holds."""

    @property
    def is_timed(self) -> bool:
        return not isinstance(self.wait, int)

    @property
    def seconds(self) -> float:
        """The length of the wait, which is infinite if it goes by rows."""
        return math.inf if isinstance(self.wait, int) else self.wait.total_seconds()

    def has_row(self, key: str) -> bool:
        return key in self.rows.entries

    @property
    def n_rows(self) -> int:
        return len(self.rows.entries)

    def had_label(self, key: str) -> bool | None:
        """Tell whether a row that waits no more has had a label. Return None if no such row is remembered."""
        return self.done.entries.get(key)

    def share_names(self, names: list[Any]) -> None:
        """Give the rows a model's own objects for their names, which it then need not look up."""
        own = dict(zip(names, names, strict=True))
        for place, shape in enumerate(self.shapes):
            self.shapes[place] = tuple(map(own.get, shape, shape))
            self._blanks[place] = dict.fromkeys(self.shapes[place])

    def holding(self, name: Any) -> int:
        """Return how many of the rows have a feature."""
        usual = zip(self.shapes, self._by_shape, strict=False)
        return self._by_name[name] + sum(count for shape, count in usual if count and name in shape)

    def names(self) -> list[Any]:
        """Return the features that the rows have."""
        usual = zip(self.shapes, self._by_shape, strict=False)
        in_shapes = [name for shape, count in usual if count for name in shape]
        others = [name for name, count in self._by_name.items() if count > 0]
        return list(dict.fromkeys(in_shapes + others))

    def forget(self, names: Collection[Any]) -> bool:
        """Take features out of every row, and return whether any had one."""
        if not any(map(self.holding, names)):
            return False
        self.edits += 1
        for key in list(self.rows.entries):
            self._take_out(key, names)
        self._make_room()  # A row that has lost its usual shape takes more.
        return True

    def pack(self) -> dict[str, Any]:
        return {
            "wait": self.wait if isinstance(self.wait, int) else self.wait.total_seconds(),
            "counts": dataclasses.asdict(self.counts),
            "unlabelled": None if self.unlabelled is None else self.unlabelled.pack(),
            "present": pack_present(self.present),
            "now": self.now,
            "seen": self.seen,
            "asked": self.asked,
            "shapes": [list(shape) for shape in self.shapes],
            "rows": _flat(self.rows.entries.values()),
            "labels": _flat(self.labels.entries.values()),
            "done": _flat(self.done.entries.items()),
        }

    @classmethod
    def unpack(cls, content: dict[str, Any]) -> Self:
        """Rebuild from untrusted plain data, or raise ValueError, TypeError or KeyError."""
        wait = content["wait"]
        require(type(wait) is int or 0 < wait < 1e13, "its wait is damaged")
        self = cls(checked_wait(wait if type(wait) is int else datetime.timedelta(seconds=wait)))
        counts = {name: whole(name, count, 0, MAX_ROWS) for name, count in dict(content["counts"]).items()}
        self.counts, self.now = LabelCounts(**counts | {"waiting": 0}), content["now"]
        require(type(self.now) is float and 0 <= self.now < math.inf, "the time that has passed is damaged")
        unpack_present(self.present, content)
        if content["unlabelled"] is not None:
            from streambin.pipeline.default_label import DefaultLabel

            self.unlabelled = DefaultLabel.unpack(content["unlabelled"])
        self.seen = whole("seen", content["seen"], 0, MAX_ROWS)
        self.asked = whole("asked", content["asked"], 0, self.seen)
        shapes = [tuple(as_name(name, "a feature") for name in shape) for shape in content["shapes"]]
        require(len(set(shapes)) == len(shapes) <= MAX_SHAPES, DAMAGED)
        for shape in shapes:
            self.add_shape(shape)

        _fill(self.rows, content["rows"])
        self._count_restored()
        for data in _fill(self.labels, content["labels"]):
            as_name(unpacked(data), "a waiting label")
        self.counts.held = len(self.labels.entries)
        keys, had_labels = _columns(content["done"], (str, bool), REMEMBERED)
        self.done.entries.update(zip(keys, had_labels, strict=True))
        return self


def _flat(entries: Iterable[tuple[Any, ...]]) -> bytes:
    """Pack the items of all the entries as one list, since a snapshot may hold only so many lists."""
    import msgspec  # It writes what msgpack does, several times as fast, and only a run needs it.

    return msgspec.msgpack.encode(list(itertools.chain.from_iterable(entries)))


def _fill(queue: KeyedQueue, packed: bytes) -> list[bytes]:
    """Give an empty queue the entries that `_flat` packed, and return the data of each."""
    keys, _, stamps, data = columns = _columns(packed, (str, int, float, bytes), MAX_WAITING)
    queue.entries.update(zip(keys, zip(*columns, strict=True), strict=True))
    require(len(queue.entries) == len(keys) and all(map(math.isfinite, stamps)), DAMAGED)
    queue.room -= sum(map(len, keys)) + sum(map(len, data)) + len(keys) * ENTRY_BYTES
    require(queue.room >= 0, "too many rows wait")
    return data


def _columns(packed: bytes, kinds: tuple[type, ...], most: int) -> list[list[Any]]:
    """Return a list for each item of the at `most` so many entries, whose items must be of these `kinds`."""
    items = msgpack.unpackb(packed, max_array_len=len(kinds) * most, max_map_len=0, list_hook=_Once())
    require(type(items) is list and len(items) % len(kinds) == 0, DAMAGED)
    columns = [items[first :: len(kinds)] for first in range(len(kinds))]
    for kind, column in zip(kinds, columns, strict=True):
        require({kind}.issuperset(map(type, column)), DAMAGED)
    return columns


class _Once:
    """Refuses a second list, since a byte of msgpack can ask for an object of many."""

    used = False

    def __call__(self, items: list[Any]) -> list[Any]:
        require(not self.used, DAMAGED)
        self.used = True
        return items
