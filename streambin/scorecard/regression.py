"""Fitting a card's points to a fixed set of rows, whatever their order, by a logistic regression."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from scipy import optimize, sparse, special

from streambin.core.method import Floats
from streambin.scorecard.builder import set_totals
from streambin.scorecard.card import Card
from streambin.scorecard.pace import VALUE

Blocks = Callable[[], Iterable[tuple[Any, Any, Floats]]]
"""Gives the rows once more, in blocks: their places by slot, their classes' numbers and their weights."""

# A bin or a pair of bins needs many rows to earn points beyond its evidence, and the base needs none.
# The first ridge is divided by the number of classes, as a bin's rows are.
POINTS_RIDGE, TRUST_RIDGE, BASE_RIDGE = 32.0, 1.0, 1e-3
LEAST_RIDGE = 2.0
FEW_ROWS = 5.0  # of a class in a bin, on average: a row is then much of its own evidence
MOST_STEPS, CLOSE = 300, 1e-2  # and the scaled slope at which to stop
KEPT_NUMBERS = 1 << 20


def fit(card: Card, blocks: Blocks, unit: float, neutral: Floats, *, plainly: bool) -> list[Floats]:
    """Give a blank card its counts and points. `unit` is the weight that is as much evidence as one row.

    Each bin and each pair of bins is a *cell*, which adds a part to each class's score. The fit finds the
    multiples of some columns, a *basis*, that make up all those parts: a feature's evidence is one column,
    and a correction for one cell and class is another. Fitted `plainly`, no cell has a correction.

    `neutral`, of shape (slots, classes), has the weight in each feature's neutral bins, which have no place.
    Return each slot's evidence, by place and class.
    """
    cells = _Cells(card, blocks, unit)
    counts: Any = sum(design.T @ wanted for design, wanted in cells)
    _set_counts(card, cells, counts * unit, unit)
    slots, signs = cells.slots, np.array(card.signs)
    evidence = _evidence(slots, cells.counted() / unit, neutral / unit)

    # A feature with a trend gets only a multiple of its evidence, which is never negative. Thin categories
    # may have been grouped by these very rows, so they get no more than their shrunk evidence.
    thin = np.asarray(card.priors)[: card.size] > 0
    plain = np.append(thin | (signs[: card.size] != 0) | plainly, False)  # the last is for the cells of pairs
    trusted = np.flatnonzero(np.repeat(slots > 0, card.n))
    trusts = (evidence.ravel()[trusted], (trusted, slots[trusted // card.n]))
    # A cell with fewer rows than there are classes could only learn them by heart, at a great cost in memory.
    enough = counts.sum(axis=1) >= card.n
    cells.use_only(enough | (slots >= 0))
    free = np.flatnonzero((enough & ~plain[slots])[:, None] & (counts > 0) | (slots[:, None] == 0))
    basis = sparse.hstack(
        [sparse.csc_matrix(trusts, shape=(evidence.size, card.size)), _units(free, evidence.size)]
    )
    sizes = [card.size, card.n, len(free) - card.n]
    ridges = np.repeat([TRUST_RIDGE, BASE_RIDGE, max(POINTS_RIDGE / card.n, LEAST_RIDGE)], sizes)
    least = np.append(np.where(plain[:-1], 0.0, -np.inf), np.full(len(free), -np.inf))
    few = counts[0].sum() < FEW_ROWS * card.n * np.asarray(card.intervals)[: card.size]
    most = np.append(np.where(thin | few, 1.0, np.inf), np.full(len(free), np.inf))
    found = _minimize(cells, counts, np.zeros_like(evidence), basis, ridges, (least, most))
    np.asarray(card.trust)[1 : card.size, VALUE] = found[1 : card.size]
    # The card's own evidence is a cheaper curve, so its points make up the difference, before any trend.
    np.asarray(card.signs)[:] = 0
    cells.put((basis @ found).reshape(evidence.shape) - cells.parts())
    np.asarray(card.signs)[:] = signs

    # A trend may have pooled some bins, so the base is fitted again to keep the mean prediction right.
    base = _units(np.arange(card.n), evidence.size)
    moved = _minimize(cells, counts, cells.parts(), base, np.full(card.n, BASE_RIDGE), (-np.inf, np.inf))
    np.asarray(card.points)[0, 0, VALUE] += moved
    return [evidence[slots == f] for f in range(card.size)]


def _units(chosen: Any, size: int) -> Any:
    """Return the chosen columns of the identity matrix."""
    return sparse.csc_matrix((np.ones(len(chosen)), chosen, np.arange(len(chosen) + 1)), (size, len(chosen)))


class _Cells:
    """Numbers every bin, then every pair of bins. Yields each block's cells, and its weights by class."""

    def __init__(self, card: Card, blocks: Blocks, unit: float) -> None:
        self._card, self.blocks, self._unit = card, blocks, unit
        self._widths = np.asarray(card.widths)[: card.size]
        self._pairs = np.asarray(card.pairs.slots)[: card.pairs.size]
        sizes = np.append(self._widths, self._widths[self._pairs].prod(axis=1))
        self._starts = np.append(0, sizes.cumsum())
        self.slots = np.repeat(np.append(np.arange(card.size), np.full(len(self._pairs), -1)), sizes)
        """Each cell's slot, or -1 in a pair."""
        self._in_use = np.ones(len(self.slots), bool)
        self._kept: list[tuple[Any, Floats]] | None = None

    def use_only(self, in_use: Any) -> None:
        """Leave the other cells out of the rows from now on."""
        if not in_use.all():
            self._in_use, self._kept = in_use, None

    def __iter__(self) -> Iterator[tuple[Any, Floats]]:
        """Making the blocks takes longer than a step of the fit, so they are kept unless they are many."""
        if self._kept is not None:
            yield from self._kept
            return
        kept, size = [], 0
        for design, wanted in self._made():
            size += design.nnz + wanted.size
            if size <= KEPT_NUMBERS:
                kept.append((design, wanted))
            yield design, wanted
        if size <= KEPT_NUMBERS:
            self._kept = kept

    def _made(self) -> Iterator[tuple[Any, Floats]]:
        for places, classes, weights in self.blocks():
            first, second = (places[:, slots] for slots in self._pairs.T)
            held = np.hstack([places >= 0, (first >= 0) & (second >= 0)])
            cells = np.hstack([places, first * self._widths[self._pairs[:, 1]] + second]) + self._starts[:-1]
            held[held] = self._in_use[cells[held]]
            lines = (np.ones(held.sum()), cells[held], np.append(0, held.sum(axis=1).cumsum()))
            wanted = ((np.arange(self._card.n)[:, None] == classes) * (weights / self._unit)).T
            yield sparse.csr_matrix(lines, shape=(len(places), len(self.slots))), wanted

    def _points(self) -> list[Floats]:
        """Return views of the card's own points, in the order of the cells."""
        own, paired = np.asarray(self._card.points), np.asarray(self._card.pairs.table)
        pairs = [paired[k, :a, :b, VALUE] for k, (a, b) in enumerate(self._widths[self._pairs])]
        return [own[f, :width, VALUE] for f, width in enumerate(self._widths)] + pairs

    def put(self, points: Floats) -> None:
        for table, part in zip(self._points(), np.split(points, self._starts[1:-1]), strict=True):
            table[:] = part.reshape(table.shape)

    def counted(self) -> Floats:
        """Return the card's class counts for each cell. It has none for pairs."""
        own = [np.asarray(self._card.counts)[f, :width, :-1] for f, width in enumerate(self._widths)]
        return np.vstack([*own, np.zeros((np.count_nonzero(self.slots < 0), self._card.n))])

    def parts(self) -> Floats:
        """Return each cell's part of each class's score, as the card predicts."""
        card = self._card
        pairs = [table.reshape(-1, card.n) for table in self._points()[card.size :]]
        return np.vstack([*map(card.parts, range(card.size)), *pairs])


def _evidence(slots: Any, counts: Floats, neutral: Floats) -> Floats:
    """Return each bin's weight of evidence for each class.

    Each bin gets half a row for each class, split as the classes are. Two classes so have the smoothing of
    `measures.shares`, and with many a bin that happens to lack one does not rule it out.
    """
    extra = counts.shape[1] / 2
    evidence = np.zeros_like(counts)
    for f in range(1, slots.max() + 1):
        totals = (own := counts[slots == f]).sum(axis=0) + neutral[f]
        logs = np.log(own / np.where(totals, totals, 1.0) + extra / (totals.sum() or 1.0))
        evidence[slots == f] = logs - logs.mean(axis=1, keepdims=True)
    return evidence


def _set_counts(card: Card, cells: _Cells, counts: Floats, unit: float) -> None:
    for f in range(1, card.size):
        if not card.priors[f]:
            own = counts[cells.slots == f]
            np.asarray(card.counts)[f, : len(own)] = np.column_stack([own, own.sum(axis=1)])
    rows: Any = sum(np.bincount(classes[classes >= 0], minlength=card.n) for _, classes, _ in cells.blocks())
    set_totals(card, counts[0], rows, unit)


def _loss(design: Any, parts: Floats, wanted: Floats) -> tuple[float, Floats]:
    """Return a block's log loss, and its slope for each cell's part of each class's score."""
    weights = wanted.sum(axis=1)
    if parts.shape[1] == 2:  # only the difference matters, which is quicker
        odds = design @ (parts[:, 1] - parts[:, 0])
        against = np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))
        slopes = design.T @ (np.exp(-against) * weights - wanted[:, 0])
        return weights @ against - wanted[:, 1] @ odds, np.column_stack([slopes, -slopes])
    logs = special.log_softmax(np.asfortranarray(design @ parts), axis=1)
    return -(wanted * logs).sum(), design.T @ (np.exp(logs) * weights[:, None] - wanted)


def _minimize(
    cells: _Cells, counts: Floats, fixed: Floats, basis: Any, ridges: Floats, limits: Any
) -> Floats:
    """Return the multiples of the columns of `basis` to add to `fixed`, for the least penalised log loss."""
    # Scaling each by about its standard error saves L-BFGS most of its steps.
    scales = 1 / np.sqrt(basis.power(2).T @ counts.ravel() + ridges)

    def loss(scaled: Floats) -> tuple[float, Floats]:
        found = scaled * scales
        parts = fixed + (basis @ found).reshape(fixed.shape)
        total, slopes = ridges @ found**2 / 2, np.zeros_like(counts)
        for design, wanted in cells:
            losses, own = _loss(design, parts, wanted)
            total, slopes = total + losses, slopes + own
        return total, (basis.T @ slopes.ravel() + ridges * found) * scales

    options = {"maxiter": MOST_STEPS, "gtol": CLOSE, "ftol": 1e-8, "maxcor": 20}
    bounds = optimize.Bounds(limits[0] / scales, limits[1] / scales)
    best = optimize.minimize(loss, 0 * scales, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    found: Floats = best.x * scales
    return found
