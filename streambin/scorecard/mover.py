"""Carrying a feature's counts and points from its old bins to its new ones."""

from typing import Any

from streambin.core.arrays import View, filled
from streambin.core.hand_edits import TARGET
from streambin.core.state import State
from streambin.scorecard.card import Card
from streambin.scorecard.short_memories import HALFLIVES

INF = float("inf")
LIVES = len(HALFLIVES)
TRACE = 1e-9  # of the feature's weight, which stands in where no centroid tells how to share a bin out
ONE_VALUE = 4.0  # a centroid with so many equal shares of the weight stands for one value that repeats
# The columns of `shares`: of the new bin, of the old bin, and from here on of each class in the old bin.
TAKEN, PARTED, BY_CLASS = 0, 1, 2


class Mover:
    """Shares a feature's tables out among its new bins, along *links*: where an old bin meets a new one.

    A refresh moves the cuts, but the card has kept no rows to count again. So it lays the old cuts over the
    new ones, and asks the centroids how much weight lies in each stretch. Counts are parted in that
    proportion, and a new bin's points are the mean of those that it takes over. Nothing learned is thrown
    away, though the two halves of a split bin start with the same points.

    | Array | Shape | Holds |
    |---|---|---|
    | `old`, `new` | (links,) | The two places that each link joins |
    | `tops` | (links,) | The upper end of its stretch of values |
    | `mass` | (links, 1 + classes) | The weight that the discretizer has there, and then each class's |
    | `shares` | (links, 2 + classes) | Its share of the new bin, of the old bin, and of each class in that |
    | `totals` | (places, 2 + classes) | The sums of `mass` by old bin, and last the weight of each new bin |
    | `heirs` | (places,) | The heaviest link of each old bin, and later the new bin that it leads to |
    """

    def __init__(self, card: Card, most: int) -> None:
        places, n = card.points.shape[1], card.n
        self.card, self.size = card, 0
        self.old, self.new, self.heirs = filled((most,), 0), filled((most,), 0), filled((places,), 0)
        self.mass, self.shares = filled((most, n + 1), 0.0), filled((most, n + 2), 0.0)
        self.tops = filled((most,), 0.0)
        self.totals = filled((places, n + 2), 0.0)
        blocks = LIVES * (n + 1), 2 * n * (card.pairs.side if card.pairs.most else 1)
        self.spare = filled((places * max(blocks),), 0.0)

    def meet(self, old: int, new: int) -> None:
        """Add a link that has no weight yet."""
        self.old[self.size], self.new[self.size] = old, new
        for c in range(self.card.n + 1):
            self.mass[self.size, c] = 0.0
        self.size += 1

    def hold(self, state: State, g: int, j: int) -> None:
        """Add a centroid to the last link."""
        k = self.size - 1
        self.mass[k, 0] += state.centroids.counts[g, j, 0]
        for c in range(self.card.n):
            self.mass[k, c + 1] += state.centroids.counts[g, j, state.layout.column(c)]

    def link(self, old: int, new: int, weight: float) -> None:
        """Add a link whose classes are all shared out alike."""
        self.meet(old, new)
        for c in range(self.card.n + 1):
            self.mass[self.size - 1, c] = weight

    def regroup(self, f: int, shape: Any, counts: View, size: int, prior: float) -> None:
        """Move along the links and give the groups these counts, in one step that no interrupt can split."""
        self.move(f, size, shape)
        self.card.priors[f] = prior
        for b in range(size):
            for c in range(self.card.n + 1):
                self.card.counts[f, b, c] = counts[b, c]

    def recut(self, f: int, state: State, g: int) -> None:
        """Follow the cut points that the state has in its slot `g`."""
        card, intervals = self.card, state.bins.size[g]
        same = intervals == card.intervals[f]
        for b in range(intervals - 1):
            if card.cuts[f, b] != state.bins.cuts[g, b]:
                same = False
        if same:
            return
        old = new = j = self.size = 0
        while old < card.intervals[f]:
            old_cut, new_cut = card.cuts[f, old], state.bins.cuts[g, new] if new < intervals - 1 else INF
            self.tops[self.size] = min(old_cut, new_cut)
            self.meet(old, new)
            while j < state.centroids.size[g] and state.centroids.means[g, j] <= min(old_cut, new_cut):
                self.hold(state, g, j)
                j += 1
            if old_cut <= new_cut:
                old += 1
            if new_cut <= old_cut:
                new += 1
        in_long_runs = card.shares.reach > card.shares.seen
        if in_long_runs and state.centroids.size[g] == state.centroids.capacity:
            for c in range(card.n):
                self._spread_class(state, g, c)
        if state.bins.has_links:
            self._hold_joined(state, g)
        self.move(f, intervals, card.shapes[f])
        for b in range(card.cuts.shape[1]):
            card.cuts[f, b] = state.bins.cuts[g, b] if b < intervals - 1 else INF

    def _hold_joined(self, state: State, g: int) -> None:
        """Add each bin that a rule joins to an interval to the link that has the value it goes with."""
        for b in range(state.bins.missing, state.bins.counts.shape[1]):
            if state.bins.host(g, b) < state.bins.missing:
                k, target = 0, state.bins.links[g, b - state.bins.missing, TARGET]
                while self.tops[k] < target:  # the last is infinite
                    k += 1
                self.mass[k, 0] += state.bins.counts[g, b, 0]
                for c in range(self.card.n):
                    self.mass[k, c + 1] += state.bins.counts[g, b, state.layout.column(c)]

    def _spread_class(self, state: State, g: int, c: int) -> None:
        """Find a class's mass again, with each centroid spread half-way to the next that holds the class.

        Where the classes come one after another, a centroid that a later class began holds none of the
        earlier ones, though their rows lay there too.
        """
        table, column = state.centroids, state.layout.column(c)
        for k in range(self.size):
            self.mass[k, c + 1] = 0.0
        before = -1
        for j in range(table.size[g]):
            count = table.counts[g, j, column]
            if not count > 0:
                continue
            after = j + 1
            while after < table.size[g] and not table.counts[g, after, column] > 0:
                after += 1
            low = mean = high = table.means[g, j]
            if table.counts[g, j, 0] <= ONE_VALUE * table.total[g] / table.capacity:
                low = mean / 2 + table.means[g, before] / 2 if before >= 0 else mean
                high = mean / 2 + table.means[g, after] / 2 if after < table.size[g] else mean
            self._spread(c, low, mean, count / 2)
            self._spread(c, mean, high, count / 2)
            before = j

    def _spread(self, c: int, low: float, high: float, count: float) -> None:
        """Add a count to the links from `low` to `high`, evenly by length."""
        given = 0.0
        for k in range(self.size):
            if self.tops[k] >= high:
                self.mass[k, c + 1] += count - given
                return
            if self.tops[k] > low and high / 2 > low / 2:
                so_far = count * min((self.tops[k] / 2 - low / 2) / (high / 2 - low / 2), 1.0)
                self.mass[k, c + 1] += so_far - given
                given = so_far

    def move(self, f: int, intervals: int, shape: Any) -> None:
        """Share the counts out among the new bins, and give each the mean of the points that it meets."""
        card, n = self.card, self.card.n
        still, before = intervals == card.intervals[f], card.widths[f]
        for k in range(self.size):
            if self.old[k] != self.new[k] and self.mass[k, 0]:
                still = False
        card.shapes[f] = shape
        if still:
            return
        for k in range(before - card.intervals[f]):  # the bins of missing and special values only shift
            self.meet(card.intervals[f] + k, intervals + k)
        card.widths[f], card.intervals[f] = before + intervals - card.intervals[f], intervals
        self._share()
        places = card.points.shape[1]
        self._carry(card.flat_counts, f * places * (n + 1), n + 1, before, n, BY_CLASS)
        for b in range(places):
            card.counts[f, b, n] = 0.0
            for c in range(n):
                card.counts[f, b, n] += card.counts[f, b, c]
        self._carry(card.flat_points, f * places * 2 * n, 2 * n, before, 2 * n, TAKEN)
        self._carry_pairs(f, before)
        for b in range(before):
            if self.heirs[b] >= 0:
                self.heirs[b] = self.new[self.heirs[b]]
        self._pass_on(card.pairs.rows, f, before)
        if card.short is not None:
            # A class's centroids say where its rows were over the long run, but not where they were lately.
            step = LIVES * (n + 1)
            self._carry(card.short.fresh.flat, f * places * step, step, before, step, PARTED)
            if card.short.lag:
                self._carry(card.short.stale.flat, f * places * step, step, before, step, PARTED)
            self._pass_on(card.short.rows, f, before)

    def _pass_on(self, rows: View, f: int, before: int) -> None:
        """Put each of these rows in the new bin that takes most of its old one."""
        still = True
        for b in range(before):
            if self.heirs[b] != b:
                still = False
        if still:
            return
        for r in range(rows.shape[0]):
            if rows[r, f] >= 0:
                rows[r, f] = self.heirs[rows[r, f]]

    def _carry_pairs(self, f: int, before: int) -> None:
        """Carry the lines or the columns of each pair that has this feature, which had `before` bins."""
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
        """Share out `length` numbers of each of the `before` old bins, by that `column` of `shares`.

        `table` is flat. The first bin is at `start`, and the others follow `step` apart.
        """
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
    if card.may_pair(f):
        return
    for k in range(card.pairs.size - 1, -1, -1):
        if f == card.pairs.slots[k, 0] or f == card.pairs.slots[k, 1]:
            card.pairs.remove(k)
