"""Carrying a feature's counts and points from its old bins to its new ones."""

from typing import Any

import numpy as np

from streambin.core.arrays import View, filled
from streambin.core.card.counts import Counts
from streambin.core.card.weights import Card

INF = float("inf")
TRACE = 1e-9  # of the feature's weight, which stands in where no centroid tells how to share a bin out


class Links:
    """Where an old bin meets a new one, and the `mass` there: the weight, then that of each class."""

    def __init__(self, most: int, classes: int) -> None:
        self.size = 0
        self.old, self.new = filled((most,), 0), filled((most,), 0)
        self.mass = filled((most, classes + 1), 0.0)

    def meet(self, old: int, new: int) -> None:
        self.old[self.size], self.new[self.size] = old, new
        self.size += 1

    def hold(self, counts: View, j: int) -> None:
        """Add a centroid to the last link. Without its class counts, all classes are shared out alike."""
        for c in range(self.mass.shape[1]):
            self.mass[self.size - 1, c] += counts[j, c if c < counts.shape[1] else 0]

    def walk(self, old_cuts: list[float], new_cuts: list[float], means: View, counts: View) -> None:
        old = new = j = 0
        while old <= len(old_cuts):
            old_cut = old_cuts[old] if old < len(old_cuts) else INF
            new_cut = new_cuts[new] if new < len(new_cuts) else INF
            self.meet(old, new)
            while j < means.shape[0] and means[j] <= min(old_cut, new_cut):
                self.hold(counts, j)
                j += 1
            old += old_cut <= new_cut
            new += new_cut <= old_cut

    def is_still(self) -> bool:
        """Tell whether every centroid stays at its place."""
        still = True
        for k in range(self.size):
            still = still and (self.old[k] == self.new[k] or not self.mass[k, 0])
        return still


def move(card: Card, f: int, links: Links, shape: Any) -> None:
    """Counts are shared out among the new bins, and each new bin takes the mean of the points it meets."""
    places, n, width = card.points.shape[1], card.n, shape.width
    if width == card.widths[f] and links.is_still():
        card.shapes[f] = shape
        return
    parted, taken = filled((links.size, n + 1), 0.0), filled((links.size, 1), 0.0)
    totals, heirs = filled((places, n + 2), 0.0), filled((places,), -1)
    counts, stale, points = (
        np.asarray(card.fresh.table),
        np.asarray(card.stale.table),
        np.asarray(card.points),
    )
    pairs = np.asarray(card.pairs.table)
    spare = filled((max(counts[f].size, pairs[:1].size),), 0.0)
    by_weight, by_class = np.asarray(parted)[:, :1], np.asarray(parted)[:, 1:]
    # No Python code runs from here on, so no interrupt can come between these steps.
    _share(links, totals, parted, taken, heirs)
    _age(card.fresh, f)
    _age(card.stale, f)
    # A class's own centroids say where its rows were over the long run, but not where they were lately.
    _carry(counts[f, :, None, :1], links, by_class, spare)
    _carry(counts[f, :, None, 1:], links, by_weight, spare)
    _carry(stale[f, :, None], links, by_weight, spare)
    _carry(points[f, :, None], links, taken, spare)
    card.widths[f], card.intervals[f], card.shapes[f] = width, shape.intervals, shape
    unpair(card, f)
    for k in range(card.pairs.size):
        if f == card.pairs.slots[k, 0]:
            _carry(pairs[k], links, taken, spare)
        elif f == card.pairs.slots[k, 1]:
            _carry(pairs[k].swapaxes(0, 1), links, taken, spare)
    for r in range(card.recent.length):
        b = card.recent.rows[r, f]
        card.recent.rows[r, f] = -1 if b < 0 or heirs[b] < 0 else links.new[heirs[b]]


def unpair(card: Card, f: int) -> None:
    """Take a feature out of its pairs, if it may no longer be in any."""
    k = 0 if card.may_pair(f) else card.pairs.size
    while k:
        k -= 1
        if f == card.pairs.slots[k, 0] or f == card.pairs.slots[k, 1]:
            card.pairs.remove(k)


def _share(links: Links, totals: View, parted: View, taken: View, heirs: View) -> None:
    """Find each link's share of its old bin and of its new one, and each old bin's heaviest link."""
    n, whole = links.mass.shape[1], 1e-200
    for k in range(links.size):
        whole += links.mass[k, 0]
    for k in range(links.size):
        links.mass[k, 0] += TRACE * whole
        for c in range(n):
            links.mass[k, c] += TRACE * links.mass[k, 0]
            totals[links.old[k], c] += links.mass[k, c]
        totals[links.new[k], n] += links.mass[k, 0]
    for k in range(links.size):
        for c in range(n):
            parted[k, c] = links.mass[k, c] / totals[links.old[k], c]
        taken[k, 0] = links.mass[k, 0] / totals[links.new[k], n]
        heir = heirs[links.old[k]]
        if heir < 0 or links.mass[k, 0] > links.mass[heir, 0]:
            heirs[links.old[k]] = k


def _age(counts: Counts, f: int) -> None:
    for b in range(counts.table.shape[1]):
        counts.age(f, b)


def _carry(table: View, links: Links, shares: View, spare: View) -> None:
    """Move a table along its first axis. `shares` has one column, or one for each entry of the last axis."""
    each, at = shares.shape[1] > 1, 0
    block = table.shape[1] * table.shape[2] * table.shape[3]
    for b in range(table.shape[0]):
        for i in range(table.shape[1]):
            for j in range(table.shape[2]):
                for c in range(table.shape[3]):
                    spare[at], table[b, i, j, c] = table[b, i, j, c], 0.0
                    at += 1
    for k in range(links.size):
        b, at = links.new[k], links.old[k] * block
        for i in range(table.shape[1]):
            for j in range(table.shape[2]):
                for c in range(table.shape[3]):
                    table[b, i, j, c] += spare[at] * shares[k, c * each]
                    at += 1
