"""Rows that are all at hand, put in an order that depends only on what they hold.

Centroids, and even sums of floats, depend on the order of the rows. Sorting the rows by a hash of their
values takes that dependence away, and mixes a file that was sorted by its label or by a feature.
"""

import dataclasses
import itertools
import zlib
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streambin.core.method import Floats
from streambin.core.values import Name, as_label, name_order
from streambin.core.views import View
from streambin.estimators import frames
from streambin.estimators.column_learning import RUN_ROWS, Coded, Features

# The multiplier of SplitMix64, after which every bit of a value has moved the upper half of the hash.
_MIX, _HALF = np.uint64(0xBF58476D1CE4E5B9), np.uint64(32)


@dataclasses.dataclass
class WholeRows:
    """Labelled rows as columns, each of shape (rows,). Row `r` has the label `classes[places[r]]`."""

    columns: dict[Name, Floats | Coded]
    """A feature's numbers, with NaN for a missing one, or its categories."""
    classes: list[Name]
    places: NDArray[np.intp]
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def mix(self) -> None:
        """Put the columns in the order of their names, and the rows in that of their hashes."""
        self.columns = {name: self.columns[name] for name in sorted(self.columns, key=name_order)}
        order = mixed_order(itertools.chain(map(self.line, self.columns), [self.places, self.weights]))
        for name, column in self.columns.items():  # one by one, so that the memory does not double
            self.columns[name] = _rows_of(column, order)
        self.places, self.weights = self.places[order], self.weights[order]

    def line(self, name: Name) -> Floats:
        """Return the numbers by which a feature is binned: its own, or the keys of its categories."""
        column = self.columns[name]
        return np.floor(column.keys)[column.places] if isinstance(column, Coded) else column

    def are_totals(self) -> bool:
        """Tell whether the weights count the rows of each label that share their values, as in a pivot table.

        Whole weights may also be those of a sample. There, few rows have a twin with the other label, or else
        they have twins with their own too.
        """
        if (self.weights % 1).any() or not (self.weights > 1).any():
            return False
        hashes = _row_hashes(map(self.line, self.columns))
        rarer, commoner = sorted((hashes[self.places == 0], hashes[self.places == 1]), key=len)
        if any(len(np.unique(own)) < len(own) for own in (rarer, commoner)):
            return False
        return bool(np.isin(rarer, commoner).mean() > 0.5)

    def batches(self, names: Collection[Name]) -> Iterator[tuple[Features, NDArray[Any], Floats]]:
        """Yield some of the features with their labels and weights, a bounded number of rows at a time."""
        is_plain = all(type(label) is int and abs(label) < 2**31 for label in self.classes)
        classes = np.array(self.classes, dtype=np.intp if is_plain else object)
        for start in range(0, len(self), RUN_ROWS):
            rows, features = slice(start, start + RUN_ROWS), Features()
            for name in names:
                column = _rows_of(self.columns[name], rows)
                if isinstance(column, Coded):
                    features.add_categories(name, column)
                else:
                    features.lines[name] = column
            yield features, classes[self.places[rows]], self.weights[rows]


def _rows_of(column: Floats | Coded, rows: Any) -> Floats | Coded:
    return column._replace(places=column.places[rows]) if isinstance(column, Coded) else column[rows]


def mixed_order(lines: Iterable[NDArray[Any]]) -> NDArray[np.intp]:
    """Return the rows of these columns of numbers in the order of their hashes."""
    order: NDArray[np.intp] = _row_hashes(lines).argsort()
    return order


def _row_hashes(lines: Iterable[NDArray[Any]]) -> Any:
    hashes: Any = np.uint64(1)
    for line in lines:
        hashes = _hashed(line, hashes)
    return hashes


def _hashed(line: NDArray[Any], before: Any) -> Any:
    # Each NaN and each zero must have the same bits.
    hashes = before + np.where(np.isnan(line), np.nan, line + 0.0).view(np.uint64)
    for _ in range(2):
        hashes ^= hashes >> _HALF
        hashes *= _MIX
    return hashes


def mixed(
    view: View, frame: frames.Frame, labels: NDArray[Any] | None, weights: Floats
) -> tuple[frames.Frame, NDArray[Any] | None, Floats]:
    """Return the rows in the order of their hashes, or of their times if the model forgets by those."""
    numeric, _ = frames.numeric_columns(view, frame)
    lines = [numeric[name] for name in sorted(numeric, key=name_order)]
    lines.sort(key=lambda line: _hashed(line, np.uint64(1)).sum())  # so that the names do not matter either
    if view.settings.by is not None:
        lines.append(np.array(list(map(_checksum, frames.keys(view, frame)))))
    if labels is not None:
        lines.append(_label_numbers(labels))
    order = mixed_order([*lines, weights])
    if view.settings.timed:
        order = order[frames.stamps(view, frame)[order].argsort(kind="stable")]
    return frame[order], None if labels is None else labels[order], weights[order]


def _label_numbers(labels: NDArray[Any]) -> Floats:
    if type(labels) is np.ndarray and labels.dtype.kind in "fiub":
        return labels.astype(np.float64)
    given = map(as_label, labels.tolist())
    return np.array([_checksum(one) if isinstance(one, str) else one for one in given], dtype=np.float64)


def _checksum(value: Any) -> float:
    return float(zlib.crc32(ascii(value).encode()))
