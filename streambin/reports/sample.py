"""The first rows of a source, held compactly so that they can be judged by the final bins."""

import array
import collections
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streambin.core.keys import keys_of
from streambin.core.method import Floats
from streambin.core.values import Name, as_name, as_number, is_missing

Row = tuple[dict[Name, Any], Name | None]


class Sample:
    """Labels and numbers, at 12 bytes a number. A missing value is NaN.

    A feature that is `grouped` has each category's key for a number. Other text is left out, and so are the
    features in `omitted`. The number named `time` is in the rows, but is no feature.
    """

    def __init__(self, time: Name | None = None, grouped: Callable[[Name], bool] = lambda _: False) -> None:
        self._time, self.grouped = time, grouped
        self.omitted: set[Name] = set()
        self._categories: dict[float, Any] = {}
        self.labels: list[Name | None] = []
        self._classes: dict[Name, Name] = {}
        self._places: dict[Name, int] = {}
        self._columns = array.array("I")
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
            if self.grouped(name) and not is_missing(value):
                [number] = keys_of(name, [value])
                self._categories.setdefault(number, value)
            if number is not None:
                self._columns.append(self._places.setdefault(name, len(self._places)))
                self._values.append(number)
        self._ends.append(len(self._values))

    def chunks(self, size: int) -> Iterator[list[Row]]:
        names, chunk = list(self._places), []
        grouped = set(filter(self.grouped, names))
        for r, label in enumerate(self.labels):
            part = slice(self._ends[r], self._ends[r + 1])
            keys = [names[column] for column in self._columns[part]]
            x: dict[Name, Any] = dict(zip(keys, self._values[part], strict=True))
            x |= {name: self._categories.get(x[name]) for name in grouped.intersection(keys)}
            for name in self.omitted.intersection(keys):
                del x[name]
            chunk.append((x, label))
            if len(chunk) == size or r == len(self.labels) - 1:
                yield chunk
                chunk = []

    def features(self) -> dict[Name, tuple[Any, Floats]]:
        """Return, for each feature that has a number, the rows in which it has one, and the numbers."""
        columns, values = np.asarray(self._columns), np.asarray(self._values)
        order = np.argsort(columns, kind="stable")
        found = {}
        for name, places in zip(self._places, np.split(order, np.bincount(columns).cumsum()), strict=False):
            known = places[~np.isnan(values[places])]
            if len(known) and name != self._time and name not in self.omitted:
                found[name] = np.searchsorted(self._ends, known, side="right") - 1, values[known]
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
        events = counts[counts[:, 1:].any(axis=1), 1:]
        others, extra = events.sum(axis=1, keepdims=True) - events, 1 / events.sum()
        p, q = ((part / part.sum(axis=0) + extra) / (1 + extra * len(events)) for part in (others, events))
        values.append(((p - q) * np.log(p / q)).sum(axis=0).mean())
    return float(np.mean(values))
