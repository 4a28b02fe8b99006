"""Carrying a feature's counts and points from its old bins to its new ones."""

from typing import Any

from streambin.core.arrays import View, filled
from streambin.core.card.weights import Card
from streambin.core.state import State

INF = float("inf")
TRACE = 1e-9  # of the feature's weight, which stands in where no centroid tells how to share a bin out
# The columns of `shares`: of the new bin, of the old bin, and from here on of each class in the old bin.
TAKEN, PARTED, BY_CLASS = 0, 1, 2


class Mover:
    """Up to `most` links, where an old bin meets a new one. Their `mass` is the weight, then each class's."""

    def __init__(self, card: Card, most: int) -> None:
        places, n = card.points.shape[1], card.n
        self.card, self.size = card, 0
        self.old, self.new, self.heirs = filled((most,), 0), filled((most,), 0), filled((places,), 0)
        self.mass, self.shares = filled((most, n + 1), 0.0), filled((most, n + 2), 0.0)
        self.totals = filled((places, n + 2), 0.0)
        blocks = card.fresh.table.shape[2] * (n + 1), 2 * n * card.pairs.side * (card.pairs.most > 0)
        self.spare = filled((places * max(blocks),), 0.0)

    def meet(self, old: int, new: int) -> None:
        self.old[self.size], self.new[self.size] = old, new
        for c in range(self.card.n + 1):
            self.mass[self.size, c] = 0.0
        self.size += 1

    def hold(self, state: State, g: int, j: int, by_class: bool) -> None:
        """Add a centroid to the last link. Without its class counts, all classes are shared out alike."""
        k, first, step = self.size - 1, by_class * state.layout.column(0), by_class * state.layout.stride
        self.mass[k, 0] += state.centroids.counts[g, j, 0]
        for c in range(self.card.n):
            self.mass[k, c + 1] += state.centroids.counts[g, j, first + c * step]

    def hold_category(self, state: State, j: int, by_class: bool) -> None:
        """Do the same with an entry of the table of categories."""
        k, first, step = self.size - 1, by_class * state.layout.column(0), by_class * state.layout.stride
        self.mass[k, 0] += state.bins.categories.counts[j, 0]
        for c in range(self.card.n):
            self.mass[k, c + 1] += state.bins.categories.counts[j, first + c * step]

    def recut(self, f: int, state: State, g: int) -> None:
        """Follow the cut points that the state has in its slot `g`."""
        card, intervals = self.card, state.bins.size[g]
        same = intervals == card.intervals[f]
        for b in range(intervals - 1):
            same &= card.cuts[f, b] == state.bins.cuts[g, b]
        if same:
            return
        old = new = j = self.size = 0
        while old < card.intervals[f]:
            old_cut, new_cut = card.cuts[f, old], state.bins.cuts[g, new] if new < intervals - 1 else INF
            self.meet(old, new)
            while j < state.centroids.size[g] and state.centroids.means[g, j] <= min(old_cut, new_cut):
                self.hold(state, g, j, True)
                j += 1
            old += old_cut <= new_cut
            new += new_cut <= old_cut
        self.move(f, intervals, card.shapes[f])
        for b in range(card.cuts.shape[1]):
            card.cuts[f, b] = state.bins.cuts[g, b] if b < intervals - 1 else INF

    def move(self, f: int, intervals: int, shape: Any) -> None:
        """Share the counts out among the new bins, and give each the mean of the points that it meets."""
        card, n = self.card, self.card.n
        still, before = intervals == card.intervals[f], card.widths[f]
        for k in range(self.size):
            still &= self.old[k] == self.new[k] or not self.mass[k, 0]
        card.shapes[f] = shape
        if still:
            return
        for k in range(before - card.intervals[f]):
            self.meet(card.intervals[f] + k, intervals + k)
        card.widths[f], card.intervals[f] = before + intervals - card.intervals[f], intervals
        self._share()
        places, step = card.points.shape[1], card.fresh.table.shape[2] * (n + 1)
        # A class's own centroids say where its rows were over the long run, but not where they were lately.
        self._carry(card.fresh.flat, f * places * step, step, before, n, BY_CLASS)
        self._carry(card.fresh.flat, f * places * step + n + 1, step, before, step - n - 1, PARTED)
        self._carry(card.stale.flat, f * places * step, step, before, step, PARTED)
        self._carry(card.flat_points, f * places * 2 * n, 2 * n, before, 2 * n, TAKEN)
        for b in range(places):
            card.fresh.table[f, b, 0, n] = 0.0
            for c in range(n):
                card.fresh.table[f, b, 0, n] += card.fresh.table[f, b, 0, c]
        self._carry_pairs(f, before)
        still = True
        for b in range(before):
            self.heirs[b] = -1 if self.heirs[b] < 0 else self.new[self.heirs[b]]
            still &= self.heirs[b] == b
        for r in range(0 if still else card.recent.length):
            b = card.recent.rows[r, f]
            card.recent.rows[r, f] = -1 if b < 0 else self.heirs[b]

    def _carry_pairs(self, f: int, before: int) -> None:
        card, pairs, cell = self.card, self.card.pairs, 2 * self.card.n
        unpair(card, f)
        line = pairs.side * cell
        for k in range(pairs.size):
            start = k * pairs.side * line
            if f == pairs.slots[k, 0]:
                self._carry(pairs.flat, start, line, before, card.widths[pairs.slots[k, 1]] * cell, TAKEN)
            elif f == pairs.slots[k, 1]:
                for a in range(card.widths[pairs.slots[k, 0]]):
                    self._carry(pairs.flat, start + a * line, cell, before, cell, TAKEN)

    def _share(self) -> None:
        """Find each link's share of its old bin and of its new one, and each old bin's heaviest link."""
        n, whole = self.card.n + 1, 1e-200
        for b in range(self.totals.shape[0]):
            self.heirs[b] = -1
            for c in range(n + 1):
                self.totals[b, c] = 0.0
        for k in range(self.size):
            whole += self.mass[k, 0]
        for k in range(self.size):
            self.mass[k, 0] += TRACE * whole
            for c in range(n):
                self.mass[k, c] += TRACE * self.mass[k, 0]
                self.totals[self.old[k], c] += self.mass[k, c]
            self.totals[self.new[k], n] += self.mass[k, 0]
        for k in range(self.size):
            for c in range(n):
                self.shares[k, PARTED + c] = self.mass[k, c] / self.totals[self.old[k], c]
            self.shares[k, TAKEN] = self.mass[k, 0] / self.totals[self.new[k], n]
            heir = self.heirs[self.old[k]]
            if heir < 0 or self.mass[k, 0] > self.mass[heir, 0]:
                self.heirs[self.old[k]] = k

    def _carry(self, table: View, start: int, step: int, before: int, length: int, column: int) -> None:
        """Move `length` numbers of each bin, which lie `step` apart."""
        for b in range(before):
            for i in range(length):
                self.spare[b * length + i] = table[start + b * step + i]
                table[start + b * step + i] = 0.0
        for k in range(self.size):
            to, at = start + self.new[k] * step, self.old[k] * length
            if column == BY_CLASS:
                for i in range(length):
                    table[to + i] += self.spare[at + i] * self.shares[k, column + i]
            else:
                share = self.shares[k, column]
                for i in range(length):
                    table[to + i] += self.spare[at + i] * share


def unpair(card: Card, f: int) -> None:
    """Take a feature out of its pairs, if it may no longer be in any."""
    k = 0 if card.may_pair(f) else card.pairs.size
    while k:
        k -= 1
        if f == card.pairs.slots[k, 0] or f == card.pairs.slots[k, 1]:
            card.pairs.remove(k)
