"""Fitting a card's points to a fixed set of rows, whatever their order, by a logistic regression."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import optimize, sparse, special

from streambin.core.card.weights import Card
from streambin.core.method import Floats

Blocks = Callable[[], Iterable[tuple[Any, Any, Floats]]]
"""Gives the rows once more, in blocks: their places by slot, their classes' numbers and their weights."""

# A bin or a pair of bins needs many rows to earn points beyond its evidence, and the base needs none.
# The first ridge is divided by the number of classes, as a bin's rows are.
POINTS_RIDGE, TRUST_RIDGE, BASE_RIDGE = 32.0, 1.0, 1e-3
MOST_STEPS, CLOSE = 300, 1e-2  # and the scaled slope at which to stop


def fit(card: Card, blocks: Blocks) -> None:
    """Replace all that the card has learned but its choice of pairs. It can learn on from there."""
    cells = _Cells(card, blocks)
    counts: Any = sum(design.T @ wanted for design, wanted in cells)
    _start_over(card, cells, counts)
    evidence, signs = _evidence(cells.slots, counts), np.array(card.signs)

    # A feature with a trend gets only a multiple of its evidence, which is never negative.
    slots, ruled = cells.slots, np.append(signs != 0, False)
    trusted = np.flatnonzero(np.repeat(slots > 0, card.n))
    trusts = (evidence.ravel()[trusted], (trusted, slots[trusted // card.n]))
    free = np.repeat(~ruled[slots], card.n)
    points = sparse.identity(evidence.size, format="csc")[:, free]
    basis = sparse.hstack([sparse.csc_matrix(trusts, shape=(evidence.size, card.size)), points])
    sizes = [card.size, card.n, free.sum() - card.n]
    ridges = np.repeat([TRUST_RIDGE, BASE_RIDGE, POINTS_RIDGE / card.n], sizes)
    least = np.append(np.where(ruled[: card.size], 0.0, -np.inf), np.full(free.sum(), -np.inf))
    found = _minimize(cells, counts, np.zeros_like(evidence), basis, ridges, least)
    np.asarray(card.trust)[: card.size, 0, 0] = [1.0, *found[1 : card.size]]
    # The card's own evidence is a cheaper curve, so its points make up the difference, before any trend.
    np.asarray(card.signs)[:] = 0
    cells.put((basis @ found).reshape(evidence.shape) - cells.parts())
    np.asarray(card.signs)[:] = signs

    # A trend may have pooled some bins, so the base is fitted again to keep the mean prediction right.
    base = sparse.identity(evidence.size, format="csc")[:, : card.n]
    moved = _minimize(cells, counts, cells.parts(), base, np.full(card.n, BASE_RIDGE), -np.inf)
    np.asarray(card.points)[0, 0, 0] += moved


class _Cells:
    """Numbers every bin, then every pair of bins. Yields each block's cells, and its weights by class."""

    def __init__(self, card: Card, blocks: Blocks) -> None:
        self._card, self._blocks = card, blocks
        self._widths = np.asarray(card.widths)[: card.size]
        self._pairs = np.asarray(card.pairs.slots)[: card.pairs.size]
        sizes = np.append(self._widths, self._widths[self._pairs].prod(axis=1))
        self._starts = np.append(0, sizes.cumsum())
        self.slots = np.repeat(np.append(np.arange(card.size), np.full(len(self._pairs), -1)), sizes)
        """Each cell's slot, or -1 in a pair."""

    def __iter__(self) -> Any:
        for places, classes, weights in self._blocks():
            first, second = (places[:, slots] for slots in self._pairs.T)
            held = np.hstack([places >= 0, (first >= 0) & (second >= 0)])
            cells = np.hstack([places, first * self._widths[self._pairs[:, 1]] + second]) + self._starts[:-1]
            lines = (np.ones(held.sum()), cells[held], np.append(0, held.sum(axis=1).cumsum()))
            wanted = ((np.arange(self._card.n)[:, None] == classes) * weights).T
            yield sparse.csr_matrix(lines, shape=(len(places), len(self.slots))), wanted

    def _points(self) -> list[Floats]:
        """Return views of the card's own points, in the order of the cells."""
        own, paired = np.asarray(self._card.points), np.asarray(self._card.pairs.table)
        pairs = [paired[k, :a, :b, 0] for k, (a, b) in enumerate(self._widths[self._pairs])]
        return [own[f, :width, 0] for f, width in enumerate(self._widths)] + pairs

    def put(self, points: Floats) -> None:
        for table, part in zip(self._points(), np.split(points, self._starts[1:-1]), strict=True):
            table[:] = part.reshape(table.shape)

    def parts(self) -> Floats:
        """Return each cell's part of each class's score, as the card predicts."""
        card = self._card
        pairs = [table.reshape(-1, card.n) for table in self._points()[card.size :]]
        return np.vstack([*map(card.parts, range(card.size)), *pairs])


def _evidence(slots: Any, counts: Floats) -> Floats:
    """Return each bin's weight of evidence for each class, smoothed as in `measures.shares`."""
    evidence = np.zeros_like(counts)
    for f in range(1, slots.max() + 1):
        totals = (own := counts[slots == f]).sum(axis=0)
        logs = np.log(own / np.where(totals, totals, 1.0) + 1 / (totals.sum() or 1.0))
        evidence[slots == f] = logs - logs.mean(axis=1, keepdims=True)
    return evidence


def _start_over(card: Card, cells: _Cells, counts: Floats) -> None:
    """Leave only the rows' counts, in the long memory."""
    for table in (
        card.fresh.table,
        card.stale.table,
        np.asarray(card.trust)[:, 0],
        np.asarray(card.shared)[0],
    ):
        np.asarray(table)[:] = 0.0
    for f in range(card.size):
        own = counts[cells.slots == f]
        np.asarray(card.fresh.table)[f, : len(own), 0] = np.column_stack([own, own.sum(axis=1)])
    cells.put(np.zeros_like(counts))
    card.recent.first = card.stale.clock = card.fresh.clock
    card.known = False


def _minimize(cells: _Cells, counts: Floats, fixed: Floats, basis: Any, ridges: Floats, least: Any) -> Floats:
    """Return the multiples of the columns of `basis` to add to `fixed`, for the least penalised log loss."""
    # Scaling each by about its standard error saves L-BFGS most of its steps.
    scales = 1 / np.sqrt(basis.power(2).T @ counts.ravel() + ridges)

    def loss(scaled: Floats) -> tuple[float, Floats]:
        found = scaled * scales
        parts = fixed + (basis @ found).reshape(fixed.shape)
        total, slopes = ridges @ found**2 / 2, -counts
        for design, wanted in cells:
            logs = special.log_softmax(np.asfortranarray(design @ parts), axis=1)
            total -= (wanted * logs).sum()
            slopes = slopes + design.T @ (np.exp(logs) * wanted.sum(axis=1, keepdims=True))
        return total, (basis.T @ slopes.ravel() + ridges * found) * scales

    options = {"maxiter": MOST_STEPS, "gtol": CLOSE, "ftol": 1e-8, "maxcor": 30}
    bounds = optimize.Bounds(least, np.inf)
    best = optimize.minimize(loss, 0 * scales, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    found: Floats = best.x * scales
    return found
