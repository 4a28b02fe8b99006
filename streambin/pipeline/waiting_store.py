"""The compiled part of `Waiting`: what is done for each row that waits for its label."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

from streambin.core.limits import MAX_WEIGHT
from streambin.core.values import as_name
from streambin.errors import RecordError
from streambin.pipeline.counts import LabelCounts

ENTRY_BYTES = 24  # what a snapshot spends on an entry besides its key and its data
MAX_SHAPES = 64  # Once there are so many, a row of another shape keeps its own names.
DAMAGED = "a waiting row is damaged"
_HUGE = 2**63
_FRONT = 4096  # keys, which are enough to pay for the search that finds them

if TYPE_CHECKING:
    WaitingRow = tuple[int | None, dict[Any, Any], dict[Any, float] | None, Any, float]
    """A row's shape, features and predicted probabilities, its label if that has come, and its weight."""


def _has_names(x: dict[Any, Any], shape: tuple[Any, ...] | None) -> bool:
    """Tell whether a row has these very objects for names, as most rows of one source do."""
    if shape is None or len(shape) != len(x):
        return False
    n = 0
    for name in x:
        if name is not shape[n]:
            return False
        n += 1  # noqa: SIM113
    return True


def _are_numbers(x: dict[Any, Any]) -> bool:
    """Tell whether a row has only numbers that msgpack has a type for."""
    for value in x.values():  # noqa: SIM110 (a generator is slow even when compiled)
        if not (type(value) is float or (type(value) is int and abs(value) < _HUGE)):
            return False
    return True


class OldestFirst:
    """A dict, `entries`, that can tell its oldest key. A key must leave it through `remove`.

    A dict finds its first key only by passing over all that it has lost, and a large OrderedDict misses the
    processor's cache twice as often. So the oldest few thousand keys, the *front*, are looked up at once.
    """

    def __init__(self) -> None:
        self.entries: dict[str, Any] = {}
        self._front: list[str] = []  # the oldest last
        self._gone: set[str] = set()
        """The keys that have left out of turn since the front was made. They may have come again."""

    def oldest(self) -> str:
        while self._gone and self._front and self._front[len(self._front) - 1] in self._gone:
            self._front.pop()
        if not self._front:
            self._front = list(itertools.islice(self.entries, _FRONT))
            self._front.reverse()
            self._gone.clear()
        return self._front[len(self._front) - 1]

    def remove(self, key: str) -> Any:
        if self._front:
            if self._front[len(self._front) - 1] == key:
                self._front.pop()
            elif len(self._gone) < _FRONT:
                self._gone.add(key)
            else:
                self._front = []
        return self.entries.pop(key)


class KeyedQueue(OldestFirst):
    """Rows or labels that wait, with the `room` that is left for more, in bytes.

    An entry is `(key, number, stamp, data)`. It began to wait when that number of rows had come, and
    `Waiting.now` was that stamp.
    """

    def __init__(self, most_bytes: int, most_entries: int) -> None:
        OldestFirst.__init__(self)
        self.room, self._most, self._entry_bytes = most_bytes, most_entries, ENTRY_BYTES
        self._number, self._stamp = -math.inf, -math.inf  # The oldest entry came no sooner.

    def add(self, key: str, number: int, stamp: float, data: bytes) -> None:
        self.entries[key] = key, number, stamp, data
        self.room -= len(key) + len(data) + self._entry_bytes

    def remove(self, key: str) -> Any:
        entry = OldestFirst.remove(self, key)
        data = entry[3]
        self.room += len(key) + len(data) + self._entry_bytes
        return entry

    def data(self, key: str) -> bytes:
        entry: tuple[str, int, float, bytes] = self.entries[key]
        return entry[3]

    def replace(self, key: str, data: bytes) -> None:
        """Give an entry other data. It keeps its turn."""
        entry = self.entries[key]
        self.entries[key] = key, entry[1], entry[2], data
        self.room += len(entry[3]) - len(data)

    def is_crowded(self) -> bool:
        return self.room < 0 or len(self.entries) > self._most

    def overdue(self, number: float, stamp: float) -> str | None:
        """Return the oldest key, if it came by that `number` or before that `stamp`, or must make room."""
        if not (self.entries and (self._number <= number or self._stamp < stamp or self.is_crowded())):
            return None
        entry = self.entries[self.oldest()]
        self._number, self._stamp = entry[1], entry[2]
        return entry[0] if self._number <= number or self._stamp < stamp or self.is_crowded() else None

    def restamp(self, first: int, stamp: float) -> None:
        """Let the entries from the number `first` on begin their wait again."""
        recent = {}
        for entry in reversed(self.entries.values()):
            if entry[1] < first:
                break
            recent[entry[0]] = entry[0], entry[1], stamp, entry[3]
        self.entries.update(recent)


class WaitingStore:
    """Keeps the `rows` and `labels` that wait, and the last `remembered` keys that are `done`.

    A hundred thousand dicts would be large, and slow to checkpoint, so each row waits as one string of bytes
    from `pack`, at the price of unpacking it when its label comes. Most rows have the same names in the same
    order. Such a list is a *shape*, and is kept once: a row holds only its shape's place and its values.
    """

    def __init__(
        self, rows: KeyedQueue, labels: KeyedQueue, remembered: int, pack: Callable[[Any], bytes]
    ) -> None:
        self.rows, self.labels, self.counts = rows, labels, LabelCounts()
        self.seen, self.now = 0, 0.0
        """How many rows have come, and how many seconds have passed."""
        self.done, self._remembered = OldestFirst(), remembered
        """The latest keys that were learned, and whether each has had a label."""
        self.shapes: list[tuple[Any, ...]] = []
        self._places: dict[tuple[Any, ...], int] = {}
        self._blanks: list[dict[Any, Any]] = []
        self._last_shape: tuple[Any, ...] | None = None
        self._last_place = 0
        # How many rows have each shape, and how many of those with no shape have each feature.
        self._by_shape = [0] * MAX_SHAPES
        self._by_name = collections.Counter[Any]()
        import msgspec  # It is several times as fast with a small message, and only a run needs it.

        self._pack, self._unpack = pack, msgspec.msgpack.Decoder().decode
        self._pack_numbers = msgspec.msgpack.Encoder().encode  # It writes other values in its own way.

    def place_of(self, x: dict[Any, Any]) -> int | None:
        """Return the place that a row's shape has or would get, if there is room for it."""
        if _has_names(x, self._last_shape):
            return self._last_place
        shape = tuple(x)
        place = self._places.get(shape)
        if place is None:
            return len(self.shapes) if len(self.shapes) < MAX_SHAPES else None
        self._last_shape, self._last_place = shape, place
        return place

    def encode(self, place: int | None, x: dict[Any, Any], guess: Any, y: Any, w: float) -> bytes:
        """Return the data that keeps a row, or raise RecordError. It changes nothing."""
        values = x if place is None else list(x.values())
        is_plain = place is not None and guess is None and y is None and w == 1 and _are_numbers(x)
        pack = self._pack_numbers if is_plain else self._pack
        try:
            data: bytes = pack((place, values, guess, y) if w == 1 else (place, values, guess, y, w))
        except (ValueError, TypeError, OverflowError) as error:
            raise RecordError(f"the row cannot be kept until its label comes: {error!s:.100}") from None
        return data

    def add(self, key: str, x: dict[Any, Any], place: int | None, data: bytes) -> None:
        if place == len(self.shapes):
            self.add_shape(tuple(x))
        self._count(place, x, 1)
        self.rows.add(key, self.seen, self.now, data)

    def add_shape(self, shape: tuple[Any, ...]) -> None:
        self._places[shape] = len(self.shapes)
        self.shapes.append(shape)
        self._blanks.append(dict.fromkeys(shape))

    def waited(self, key: str) -> float:
        """Return for how many seconds a row has waited."""
        return float(self.now - self.rows.entries[key][2])

    def read(self, key: str) -> WaitingRow:
        return self.decode(self.rows.data(key))

    def decode(self, data: bytes) -> WaitingRow:
        place, values, guess, y, w = self._items(data)
        if place is None:
            return place, values, guess, y, w
        shape, cells = self.shapes[place], values
        x = self._blanks[place].copy()  # Overwriting a copy is quicker than filling a new dict.
        for n in range(len(shape)):
            x[shape[n]] = cells[n]
        return place, x, guess, y, w

    def _items(self, data: bytes) -> list[Any]:
        """Return what `encode` packed. The values are a list if the row has a shape, and else a dict."""
        try:
            items: list[Any] = self._unpack(data)
            if len(items) == 4:
                items.append(1.0)
            place, values, _, _, _ = items
        except Exception as error:
            raise ValueError(DAMAGED) from error
        if place is None:
            is_sound = type(values) is dict
        else:
            is_sound = 0 <= place < len(self.shapes) and type(values) is list
            is_sound = is_sound and len(self.shapes[place]) == len(values)
        if not is_sound:
            raise ValueError(DAMAGED)
        return items

    def remove(self, key: str, place: int | None, x: dict[Any, Any]) -> None:
        """Let go of a row, given what `read` returned."""
        self.rows.remove(key)
        self._count(place, x, -1)

    def _count(self, place: int | None, x: Any, step: int) -> None:
        self.counts.waiting += step
        if place is not None:
            self._by_shape[place] += step
        elif step > 0:
            self._by_name.update(x.keys())
        else:
            self._by_name.subtract(x.keys())

    def remember(self, key: str, labelled: bool) -> None:
        done = self.done
        done.entries[key] = labelled
        if len(done.entries) > self._remembered:
            done.remove(done.oldest())

    def _take_out(self, key: str, names: Collection[Any]) -> None:
        """Take features out of a row, which goes to the back with the number and the stamp that it had."""
        entry = self.rows.entries[key]
        place, x, guess, y, w = self.read(key)
        self.remove(key, place, x)
        for name in names:
            x.pop(name, None)
        place = self.place_of(x)
        self.add(key, x, place, self.encode(place, x, guess, y, w))
        self.rows.entries[key] = key, entry[1], entry[2], self.rows.data(key)

    def _make_room(self) -> None:
        """Let go of the oldest rows, unlearned, for as long as there are too many."""
        while self.rows.is_crowded():
            key = self.rows.oldest()
            place, x, _, _, _ = self.read(key)
            self.remove(key, place, x)
            self.counts.never += 1

    def _count_restored(self) -> None:
        """Count the rows that an untrusted checkpoint has brought, or raise ValueError or TypeError."""
        for entry in self.rows.entries.values():
            place, values, guess, y, w = self._items(entry[3])
            is_scored = guess is None or (type(guess) is dict and math.isfinite(math.fsum(guess.values())))
            if not (is_scored and type(w) is float and 0 <= w <= MAX_WEIGHT):
                raise ValueError(DAMAGED)
            if y is not None:
                as_name(y, "a waiting label")
            self._count(place, values, 1)
