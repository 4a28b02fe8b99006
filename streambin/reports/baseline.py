"""The population stability index: the one measure behind every report of a shift, and the metrics."""

import abc
import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streambin.core.keys import UNTRACKED, key_of
from streambin.core.method import Floats
from streambin.core.values import Name, as_number
from streambin.core.views import View
from streambin.errors import RecordError
from streambin.reports import population, shift
from streambin.reports.distribution import Distribution
from streambin.reports.population import Population, ScoredText

Places = NDArray[np.intp]

_DECILES = 10
# Chance alone gives an index of about one over the rows for each part, so this keeps it near 0.04.
_ROWS_A_PART = 25
# An estimated share is off by about half a centroid's, and a part should be several times as large as that.
_CENTROID_ERROR, _ERRORS_A_SLIVER, _ERRORS_A_PART = 0.5, 4, 8
# A category or a value with fewer rows may have been met by luck.
_LEAST_ROWS = 5
_COMMON_CATEGORY, _COMMON_VALUE = 0.01, 0.1  # shares
# A value may stray by this share of the way to the next centroid, or by a 32-bit float's rounding.
_LEEWAY, _ROUNDING = 0.02, 1e-6
# A field is expected in a record if most of the learned ones had it. Others are sparse, and come and go.
_EXPECTED = 0.5
_STANDARD_ERRORS = 3.0


class Shift(NamedTuple):
    psi: float
    by_cell: Floats
    """Each cell's part of the index."""
    starts: Places
    """The first cell of each part of the line."""


class Baseline(abc.ABC):
    """What a model has learned of one feature, against which other rows are measured.

    A model's bins are chosen to tell the classes apart, so one of them may hold every value and hide any
    shift. Rows are therefore counted into finer *cells*. The first cells form a *line*: the centroids in
    order, or the categories. The others stand apart, such as that of values unlike any that were learned,
    and the last is that of missing values.

    Only when the number of rows is known is the line joined into *parts*, on which the index is taken. These
    are the model's bins, split at the deciles. A small sample gets fewer, or chance would look like a shift.

    Attributes
    ----------
    members : (cells,)
        A value of each cell.
    weights : (cells,)
        The learned weight in each.
    """

    members: Floats

    def __init__(self, learned: Population, line: int, firm: Places, error: float = 0.0) -> None:
        """`line` is its number of cells, and `firm` has those that begin a part if the rows allow it.

        A part's learned share may be off by about `error`, if it is estimated.
        """
        self.learned, self._line, self._firm, self._error = learned, line, firm, error
        self.weights = self.count(learned.values, learned.weights)

    @abc.abstractmethod
    def read(self, values: Sequence[Any]) -> Floats:
        """Return the fields of records as `count` takes them."""

    @abc.abstractmethod
    def _cells(self, values: Floats) -> Places:
        """Return the cell of each value that is not missing."""

    def count(self, values: Floats, weights: Floats | None = None) -> Floats:
        cells = np.where(np.isnan(values), len(self.members) - 1, self._cells(values))
        return np.bincount(cells, weights, len(self.members)).astype(np.float64)

    @property
    def is_expected(self) -> bool:
        """Whether a record that lacks the field is unusual."""
        return self.learned.presence > _EXPECTED

    def of_records(self, counts: Floats, records: float) -> Shift:
        """Measure the `counts` of so many records. Those that lack an expected field count as missing it."""
        counts = self.in_records(counts, records)
        return self.measure(counts, float(counts.sum()))

    def in_records(self, counts: Floats, records: float) -> Floats:
        """Return the counts that `of_records` measures."""
        counts = counts.copy()
        counts[-1] += self._unusual_absences(float(counts.sum()), records)
        return counts

    def with_absences(self, newer: Population) -> Population:
        """Return another model's population, in which records that lack an expected field are missing it."""
        if not (newer.rows and newer.presence):
            return newer
        records = newer.rows / newer.presence
        absent = self._unusual_absences(newer.rows, records)
        return dataclasses.replace(
            newer,
            values=np.append(newer.values, math.nan),
            weights=np.append(newer.weights, absent * newer.weights.sum() / newer.rows),
            rows=newer.rows + absent,
            presence=(newer.rows + absent) / records,
        )

    def _unusual_absences(self, present: float, records: float) -> float:
        """Return how many more of the `records` lack the field than chance explains."""
        if not self.is_expected:
            return 0.0
        presence = self.learned.presence
        variance = records * presence * (1 - presence) * (1 + records / max(1.0, self.learned.rows))
        usual = records * presence - _STANDARD_ERRORS * math.sqrt(variance)
        return max(0.0, usual - present)

    def measure(self, counts: Floats, rows: float) -> Shift:
        """Measure the `counts` of each cell, which are worth so many rows."""
        then, now = (one / (one.sum() or 1.0) for one in (self.weights, counts))
        sizes = max(1.0, self.learned.rows), max(1.0, rows)
        starts = self._parts(then[: self._line], 1 / (1 / sizes[0] + 1 / sizes[1]))
        every = np.append(starts, np.arange(self._line, len(then)))
        shares = np.add.reduceat([then, now], every, axis=1)
        # A sliver of the line is mostly error, which must not look like a shift.
        slivers = np.flatnonzero(shares[0, : len(starts)] < _ERRORS_A_SLIVER * self._error)
        shares[:, slivers] = shares[:, slivers].clip(min=self._error)
        terms = shift.terms(shares[0], shares[1], min(sizes))
        # A part's term is shared among its cells by how much each has changed.
        part_of = np.searchsorted(every, np.arange(len(then)), side="right") - 1
        change = abs(now - then)
        whole = np.add.reduceat(change, every)[part_of]
        by_cell = terms[part_of] * np.divide(change, whole, out=np.zeros(len(then)), where=whole > 0)
        return Shift(float(terms.sum()), by_cell, starts)

    def by_decile(self, counts: Floats) -> Floats:
        """Return the `counts` in each tenth of the learned line, then those apart from it, then the missing.

        These parts mean the same in every baseline, so the counts of many groups can be added up.
        """
        then, now = (np.append(0.0, one[: self._line].cumsum()) for one in (self.weights, counts))
        inner = np.interp(then[-1] * np.arange(1, _DECILES) / _DECILES, then, now)
        return np.append(np.diff([0.0, *inner, now[-1]]), [counts[self._line : -1].sum(), counts[-1]])

    def _parts(self, shares: Floats, rows: float) -> Places:
        """Return the first cell of each part, for two samples that are as much evidence as `rows`."""
        if len(shares) < 2:
            return np.arange(len(shares))
        most = max(2, int(rows / _ROWS_A_PART))
        parts, below = min(most, _DECILES), shares.cumsum()
        if self._error:
            parts = min(parts, max(2, int(1 / (_ERRORS_A_PART * self._error))))
        quantiles = below[-1] * np.arange(1, parts) / parts
        starts = np.union1d([0], 1 + abs(below[:-1, None] - quantiles).argmin(axis=0))
        finer = np.union1d(starts, self._firm)
        return finer if len(finer) <= most else starts


class Numbers(Baseline):
    """The line is cut between the centroids and at the cut points.

    Apart from it are the values below or above their cell's bounds, and each special value. The outer
    cells are bounded by the learned extremes. The cell of one common value, such as the zero of an amount, is
    bounded by that value, or all those rows could move a long way and stay in it.
    """

    def __init__(self, view: View, name: Name) -> None:
        spread, cuts = Distribution(view, name), np.array(view.cut_points(name))
        learned = population.learned(view, name)
        self._special = np.array([values[0] for _, values in view.places(name) if values], dtype=np.float64)
        self.edges = np.union1d(spread.means[:-1] / 2 + spread.means[1:] / 2, cuts)
        """The upper edge of each cell of the line but the last."""
        self._lows, self._highs = _bounds(spread, self.edges, learned.rows)
        self.members = np.array([*self.edges, math.inf, -math.inf, math.inf, *self._special, math.nan])
        error = 0.0 if spread.points.all() else _CENTROID_ERROR / len(spread.means)
        super().__init__(learned, len(self.edges) + 1, 1 + np.searchsorted(self.edges, cuts), error)

    def read(self, values: Sequence[Any]) -> Floats:
        try:
            return np.array(values, dtype=np.float64)
        except (TypeError, ValueError):  # The field has stopped being a number, so the model misses one.
            return np.array(list(map(as_number, values)), dtype=np.float64)

    def _cells(self, values: Floats) -> Places:
        cells, line = np.searchsorted(self.edges, values), len(self.edges) + 1
        below, above = values < self._lows[cells], values > self._highs[cells]
        cells[below], cells[above] = line, line + 1
        for cell, special in enumerate(self._special, line + 2):
            cells[values == special] = cell
        return cells


def _bounds(spread: Distribution, edges: Floats, rows: float) -> tuple[Floats, Floats]:
    """Return the least and the greatest value that is usual in each cell of the line."""
    lows, highs = np.full(len(edges) + 1, -math.inf), np.full(len(edges) + 1, math.inf)
    means, weights = spread.means, spread.counts[:, 0]
    if not weights.any():
        return lows, highs
    with np.errstate(over="ignore"):
        leeway = _ROUNDING * abs(means)
        if len(means) > 1:
            gaps = np.diff(_LEEWAY * means)
            leeway += np.minimum(np.append(gaps, math.inf), np.append(math.inf, gaps))
        # New extremes are usual, so each end gets a margin as wide as its outer decile.
        low, high = min(spread.range[0], means[0]), max(spread.range[1], means[-1])
        first, last = spread.quantiles(np.array([1, _DECILES - 1]) / _DECILES)
        lows[:], highs[:] = low - (first - low) - leeway[0], high + (high - last) + leeway[-1]
        common = spread.certain & (
            weights / weights.sum() >= max(_COMMON_VALUE, _LEAST_ROWS / max(1.0, rows))
        )
        cells = np.searchsorted(edges, means[common])
        lows[cells], highs[cells] = (means - leeway)[common], (means + leeway)[common]
    return lows, highs


class Categories(Baseline):
    """The line has a cell for each category, the commonest first. Apart from it are the thin and the new."""

    def __init__(self, learned: Population) -> None:
        keys, weights = learned.values, learned.weights
        shares = weights / (weights.sum() or 1.0)
        known = np.flatnonzero((keys >= 0) & (shares * learned.rows >= _LEAST_ROWS))
        known = known[np.lexsort((keys[known], -weights[known]))]
        self.members = np.array([*keys[known], UNTRACKED, math.nan])
        # With a last key above all others, every search lands on an entry.
        order = np.argsort(keys[known])
        self._keys, self._cell_of = np.append(keys[known][order], math.inf), np.append(order, len(known))
        common = int(np.count_nonzero(shares[known] >= _COMMON_CATEGORY))
        super().__init__(learned, len(known), np.arange(min(common + 1, len(known))))

    def read(self, values: Sequence[Any]) -> Floats:
        return np.array([self._key(value) for value in values], dtype=np.float64)

    def _key(self, value: Any) -> float:
        try:
            return key_of(self.learned.name, value)
        except RecordError:  # such as a list, which is no category
            return UNTRACKED

    def _cells(self, values: Floats) -> Places:
        found = np.searchsorted(self._keys[:-1], values)
        return np.where(self._keys[found] == values, self._cell_of[found], self._cell_of[-1])


def of_binned(view: View, name: Name) -> Baseline:
    return Categories(population.learned(view, name)) if view.is_categorical(name) else Numbers(view, name)


class Baselines:
    """The features whose stability a model can tell: those that it bins, and the `text` that it scores."""

    def __init__(self, view: View, text: ScoredText | None = None) -> None:
        self.view, self._text = view.longest(), text  # A shorter memory may hold only a few rows.
        with view.lock:
            binned = self.view.features()
            self.text = [] if text is None else text.names()
        self.names = [*binned, *self.text]

    def of(self, name: Name) -> Baseline:
        if self._text is not None and name not in self.view.numeric:
            return Categories(self._text.population(name))
        return of_binned(self.view, name)
