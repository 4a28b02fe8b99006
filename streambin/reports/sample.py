"""The first rows of a source, held compactly so that they can be judged by the final bins."""

import array
import collections
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streambin.core.keys import keys_of
from streambin.core.method import Floats
from streambin.core.times import Seconds
from streambin.core.values import Name, as_name, as_number, is_missing

Row = tuple[dict[Name, Any], Name | None]


class Sample:
    """Labels and values, at 12 bytes a value, where a dict for each row would take ten times as much.

    All the rows' values lie in one array, with each one's slot beside it and the end of each row in a third.
    A slot is a feature's name, and whether it holds text. A missing value is NaN, and a text is its place in
    a list of the distinct ones. The number named `time` is in the rows, but is no feature. `grouped`
    tells whether a feature is categorical.
    """

    def __init__(self, time: Name | None = None, grouped: Callable[[Name], bool] = lambda _: False) -> None:
        self._time, self.grouped = time, grouped
        self.labels: list[Name | None] = []
        self._classes: dict[Name, Name] = {}
        self._slots: dict[tuple[Name, bool], int] = {}
        self._texts: dict[tuple[type, Any], int] = {}  # with the type, since True equals 1
        self._forgotten: dict[Name, int] = {}
        self._slot_of = array.array("I")
        self._values = array.array("d")
        self._ends = array.array("q", [0])

    @property
    def classes(self) -> list[Name]:
        return list(self._classes)

    @property
    def n_values(self) -> int:
        return len(self._values)

    def add(self, x: Mapping[Name, Any], y: Any) -> None:
        self.labels.append(None if is_missing(y) else self._classes.setdefault(y, as_name(y, "a label")))
        for name, value in x.items():
            number = as_number(value)
            is_text = not is_missing(value) and (number is None or self.grouped(name))
            if is_text:
                number = self._texts.setdefault((type(value), value), len(self._texts))
            self._slot_of.append(self._slots.setdefault((name, is_text), len(self._slots)))
            self._values.append(math.nan if number is None else number)
        self._ends.append(len(self._values))

    def forget(self, name: Name) -> None:
        """Leave a feature out of all the rows so far."""
        self._forgotten[name] = len(self.labels)

    def chunks(self, size: int) -> Iterator[list[Row]]:
        slots, texts = list(self._slots), [text for _, text in self._texts]
        for start in range(0, len(self.labels), size):
            chunk = []
            for row in range(start, min(start + size, len(self.labels))):
                x, part = {}, slice(self._ends[row], self._ends[row + 1])
                for slot, number in zip(self._slot_of[part], self._values[part], strict=True):
                    name, is_text = slots[slot]
                    if row >= self._forgotten.get(name, 0):
                        x[name] = texts[int(number)] if is_text else number
                if self._time in x:
                    x[self._time] = Seconds(x[self._time])
                chunk.append((x, self.labels[row]))
            yield chunk

    def features(self) -> dict[Name, tuple[Any, Floats]]:
        """Return, for each binned feature, the rows that have a value, and its numbers or keys there."""
        slot_of, values = np.asarray(self._slot_of), np.asarray(self._values)
        by_slot = np.split(np.argsort(slot_of, kind="stable"), np.bincount(slot_of).cumsum())
        texts, found = [text for _, text in self._texts], {}
        for (name, is_text), places in zip(self._slots, by_slot, strict=False):
            rows = np.searchsorted(self._ends, places, side="right") - 1
            is_known = ~np.isnan(values[places]) & (rows >= self._forgotten.get(name, 0))
            if name == self._time or is_text != self.grouped(name) or not is_known.any():
                continue
            numbers = values[places[is_known]]
            if is_text:
                distinct, inverse = np.unique(numbers.astype(np.intp), return_inverse=True)
                keys = keys_of(name, [texts[place] for place in distinct])
                numbers = np.array(keys, dtype=np.float64)[inverse]
            found[name] = rows[is_known], numbers
        return found


def inconsistency(labels: Sequence[Name | None], features: Iterable[tuple[Any, Any]]) -> float:
    """Return the share of labelled rows outside the majority class of the rows that look the same.

    Each feature is the rows that have it and their codes, counted from 0.
    """
    groups, unused = np.zeros(len(labels), dtype=np.int64), 1
    for rows, codes in features:
        # Rows without the feature stay in their group, and the others leave it, by code.
        kinds, parts = np.unique(groups[rows] * (codes.max() + 1) + codes, return_inverse=True)
        groups[rows] = unused + parts
        unused += len(kinds)
    counts = collections.Counter(
        pair for pair in zip(groups.tolist(), labels, strict=True) if pair[1] is not None
    )
    # The commonest class of a group comes last, and so is the one that stays.
    majorities = {group: count for (group, _), count in reversed(counts.most_common())}
    return 1 - sum(majorities.values()) / counts.total()


def information_value(labels: Sequence[Name | None], features: Iterable[tuple[Any, Any]]) -> float:
    """Return the mean over the features, and over the classes, each against the rest.

    The rows that lack a feature are one more bin, and the shares are smoothed as in `measures.shares`.
    """
    places = {label: c for c, label in enumerate(dict.fromkeys([None, *labels]))}
    classes, values = np.array([places[label] for label in labels]), []
    for rows, codes in features:
        bins = np.zeros(len(labels), dtype=np.int64)
        bins[rows] = codes + 1
        counts = np.zeros((bins.max() + 1, len(places)))
        np.add.at(counts, (bins, classes), 1)
        # Column 0 has the unlabelled rows. Drop it, and the bins that have no others: (bins, classes).
        events = counts[counts[:, 1:].any(axis=1), 1:]
        others, extra = events.sum(axis=1, keepdims=True) - events, 1 / events.sum()
        p, q = ((part / part.sum(axis=0) + extra) / (1 + extra * len(events)) for part in (others, events))
        values.append(((p - q) * np.log(p / q)).sum(axis=0).mean())
    return float(np.mean(values))
