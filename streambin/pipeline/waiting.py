"""The rows that wait for their labels, and the labels that wait for their rows, as packed bytes."""

import collections
import dataclasses
import datetime
import math
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, Self

import msgpack

from streambin.core import times
from streambin.core.limits import MAX_ROWS, MAX_WEIGHT
from streambin.core.present import Present
from streambin.core.settings import whole
from streambin.core.values import as_label, as_name, as_number
from streambin.errors import RecordError, option
from streambin.pipeline.counts import LabelCounts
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
_ENTRY_BYTES = 24  # what a snapshot spends on an entry besides its key and its data
_SHAPES = 64  # Once there are so many, a row of another shape keeps its own names.

Wait = int | datetime.timedelta
Entry = tuple[int, float, bytes]
"""How many rows had come and what `Waiting.now` was when it began to wait, and its data."""
WaitingRow = tuple[int | None, dict[Any, Any], dict[Any, float] | None, Any, float]
"""A row's shape, features and predicted probabilities, its label if that has come, and its weight."""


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


class KeyedQueue:
    """Entries by key, the oldest first, with the `room` that is left for more, in bytes."""

    def __init__(self, most_bytes: int) -> None:
        self.entries = collections.OrderedDict[str, Entry]()
        self.room = most_bytes
        self._number, self._stamp = -math.inf, -math.inf  # The oldest entry came no sooner.

    def add(self, key: str, entry: Entry) -> None:
        self.entries[key] = entry
        self.room -= len(key) + len(entry[2]) + _ENTRY_BYTES

    def remove(self, key: str) -> bytes:
        data = self.entries.pop(key)[2]
        self.room += len(key) + len(data) + _ENTRY_BYTES
        return data

    def replace(self, key: str, data: bytes) -> None:
        """Give an entry other data. It keeps its turn."""
        number, stamp, old = self.entries[key]
        self.entries[key] = number, stamp, data
        self.room += len(old) - len(data)

    def is_crowded(self) -> bool:
        return self.room < 0 or len(self.entries) > MAX_WAITING

    def overdue(self, number: float, stamp: float) -> str | None:
        """Return the oldest key, if it came by that `number` or before that `stamp`, or must make room."""
        if not (self.entries and (self._number <= number or self._stamp < stamp or self.is_crowded())):
            return None
        key = next(iter(self.entries))
        self._number, self._stamp, _ = self.entries[key]
        return key if self._number <= number or self._stamp < stamp or self.is_crowded() else None

    def restamp(self, first: int, stamp: float) -> None:
        """Let the entries from the number `first` on begin their wait again."""
        recent = {}
        for key, (number, _, data) in reversed(self.entries.items()):
            if number < first:
                break
            recent[key] = number, stamp, data
        self.entries.update(recent)

    def pack(self) -> bytes:
        # One flat binary, since a snapshot may hold only so many lists.
        flat = [item for key, entry in self.entries.items() for item in (key, *entry)]
        packed: bytes = msgpack.packb(flat)
        return packed

    def unpack(self, packed: bytes) -> None:
        items = iter(_flat(packed, 4 * MAX_WAITING))
        for key, number, stamp, data in zip(items, items, items, items, strict=True):
            kinds = type(key), type(number), type(stamp), type(data)
            require(kinds == (str, int, float, bytes) and key not in self.entries, "a waiting row is damaged")
            require(math.isfinite(stamp), "a waiting row is damaged")
            self.add(key, (number, stamp, data))
        require(not self.is_crowded(), "too many rows wait")


class Waiting:
    """All that a job keeps to bring rows and their labels together. `Pipeline` does that.

    A hundred thousand dicts would be large, and slow to checkpoint, so each row waits as one packed string
    of bytes, at the price of unpacking it when its label comes. Most rows have the same names in the same
    order. Such a list is a *shape*, and is kept once: a row holds only its shape's place and its values.
    """

    def __init__(self, wait: Wait = DEFAULT_WAIT) -> None:
        self.wait = wait
        self.counts = LabelCounts()
        self.unlabelled: DefaultLabel | None = None
        """The label of a row whose wait ends. With one, even a row that has its label waits to the end."""
        self.present = Present()
        """What a wait in time goes by, unless the model has a present of its own."""
        self.seen, self.now = 0, 0.0
        """How many rows have come, and how many seconds have passed."""
        self.asked = 0
        """How many of those rows had a key, and no label of their own."""
        self.rows, self.labels = KeyedQueue(MAX_ROW_BYTES), KeyedQueue(MAX_LABEL_BYTES)
        self.done = collections.OrderedDict[str, bool]()
        """The latest keys that were learned, and whether each has had a label."""
        self.edits = 0
        """How often the rows were changed in a way that no journal holds."""
        self.shapes: list[tuple[Any, ...]] = []
        self._places: dict[tuple[Any, ...], int] = {}
        # How many rows have each shape, and how many of those with no shape have each feature.
        self._by_shape = [0] * _SHAPES
        self._by_name = collections.Counter[Any]()
        import msgspec  # It reads a small message several times as fast, and only a run needs it.

        self._packer, self._unpacker = msgpack.Packer(default=plain), msgspec.msgpack.Decoder()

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
        return self.done.get(key)

    def place_of(self, x: dict[Any, Any]) -> int | None:
        """Return the place that a row's shape has or would get, if there is room for it."""
        return self._places.get(tuple(x), len(self.shapes) if len(self.shapes) < _SHAPES else None)

    def encode(self, place: int | None, x: dict[Any, Any], guess: Any, y: Any, w: float = 1.0) -> bytes:
        """Return the data that keeps a row, or raise RecordError. It changes nothing."""
        values = x if place is None else list(x.values())
        try:
            data: bytes = self._packer.pack(
                (place, values, guess, y) if w == 1 else (place, values, guess, y, w)
            )
        except (ValueError, TypeError, OverflowError) as error:
            raise RecordError(f"the row cannot be kept until its label comes: {error!s:.100}") from None
        return data

    def add(self, key: str, x: dict[Any, Any], place: int | None, data: bytes) -> None:
        if place == len(self.shapes):
            self.shapes.append(tuple(x))
            self._places[tuple(x)] = place
        self._count(place, x, 1)
        self.rows.add(key, (self.seen, self.now, data))

    def waited(self, key: str) -> float:
        """Return for how many seconds a row has waited."""
        return self.now - self.rows.entries[key][1]

    def read(self, key: str) -> WaitingRow:
        return self.decode(self.rows.entries[key][2])

    def decode(self, data: bytes) -> WaitingRow:
        try:
            items = self._unpacker.decode(data)
            w = items.pop() if len(items) == 5 else 1.0
            place, values, guess, y = items
        except Exception as error:
            raise ValueError("a waiting row is damaged") from error
        if place is None:
            return place, values, guess, y, w
        if not (0 <= place < len(self.shapes) and len(self.shapes[place]) == len(values)):
            raise ValueError("a waiting row is damaged")
        shape = self.shapes[place]
        return place, {shape[n]: values[n] for n in range(len(shape))}, guess, y, w

    def remove(self, key: str, place: int | None, x: dict[Any, Any]) -> None:
        """Let go of a row, given what `read` returned."""
        self.rows.remove(key)
        self._count(place, x, -1)

    def _count(self, place: int | None, x: dict[Any, Any], step: int) -> None:
        self.counts.waiting += step
        if place is not None:
            self._by_shape[place] += step
        elif step > 0:
            self._by_name.update(x.keys())
        else:
            self._by_name.subtract(x.keys())

    def remember(self, key: str, labelled: bool) -> None:
        self.done[key] = labelled
        if len(self.done) > REMEMBERED:
            self.done.popitem(False)  # the oldest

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
        for key, (number, stamp, _) in list(self.rows.entries.items()):
            place, x, guess, y, w = self.read(key)
            self.remove(key, place, x)
            x = {name: value for name, value in x.items() if name not in names}
            place = self.place_of(x)
            self.add(key, x, place, self.encode(place, x, guess, y, w))
            self.rows.entries[key] = number, stamp, self.rows.entries[key][2]
        while self.rows.is_crowded():  # A row that has lost its usual shape takes more room.
            key = next(iter(self.rows.entries))
            place, x, _, _, _ = self.read(key)
            self.remove(key, place, x)
            self.counts.never += 1
        return True

    def pack(self) -> dict[str, Any]:
        wait = self.wait if isinstance(self.wait, int) else self.wait.total_seconds()
        return {
            "wait": wait,
            "counts": dataclasses.asdict(self.counts),
            "unlabelled": None if self.unlabelled is None else self.unlabelled.pack(),
            "present": pack_present(self.present),
            "now": self.now,
            "seen": self.seen,
            "asked": self.asked,
            "shapes": [list(shape) for shape in self.shapes],
            "rows": self.rows.pack(),
            "labels": self.labels.pack(),
            "done": msgpack.packb([item for pair in self.done.items() for item in pair]),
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
        self.shapes = [tuple(as_name(name, "a feature") for name in shape) for shape in content["shapes"]]
        self._places = {shape: place for place, shape in enumerate(self.shapes)}
        require(len(self._places) == len(self.shapes) <= _SHAPES, "a waiting row is damaged")
        self.rows.unpack(content["rows"])
        self.labels.unpack(content["labels"])
        for key in self.rows.entries:
            self._check(key)
        for _, _, data in self.labels.entries.values():
            as_name(unpacked(data), "a waiting label")
        self.counts.held = len(self.labels.entries)
        items = iter(_flat(content["done"], 2 * REMEMBERED))
        self.done.update(zip(items, items, strict=True))
        return self

    def _check(self, key: str) -> None:
        place, x, guess, y, w = self.read(key)
        require(type(w) is float and 0 <= w <= MAX_WEIGHT, "a waiting row is damaged")
        if y is not None:
            as_name(y, "a waiting label")
        scored = guess is None or (type(guess) is dict and math.isfinite(math.fsum(guess.values())))
        require(scored and type(x) is dict, "a waiting row is damaged")
        self._count(place, x, 1)


def _flat(packed: bytes, most: int) -> list[Any]:
    items = msgpack.unpackb(packed, max_array_len=most, max_map_len=0, list_hook=_Once())
    require(type(items) is list, "the waiting rows are damaged")
    return list(items)


class _Once:
    """Refuses a second list, since a byte of msgpack can ask for an object of many."""

    used = False

    def __call__(self, items: list[Any]) -> list[Any]:
        require(not self.used, "the waiting rows are damaged")
        self.used = True
        return items
