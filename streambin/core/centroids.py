"""Running 1-D k-means centroids with their statistics, for every feature of a model."""

import math
import sys

import numpy as np

from streambin.core.arrays import View, filled, grown, room
from streambin.core.keys import UNTRACKED
from streambin.core.layout import Layout
from streambin.core.limits import FADED
from streambin.core.method import Centroids
from streambin.core.row import Row, search

INF = float("inf")
LARGEST = sys.float_info.max
# A centroid takes in no new value once it holds this many times an equal share of the weight.
HEAVY = 2.5
# A class is rare below RARE of an equal share. It then weighs more in that cap, by up to LIFT of an equal
# share, so that it gets centroids of its own. Beyond MOST_CLASSES that would not buy it one.
RARE, LIFT, MOST_CLASSES = 0.25, 0.75, 32
NO_KEY = UNTRACKED  # a copy that the compiled loop can read without the GIL


def blend(a: float, b: float, share: float) -> float:
    """Return the point `share` of the way from `a` up to `b`, even if their distance overflows."""
    if b - a == INF:
        return a * (1.0 - share) + b * share
    return min(a + (b - a) * share, b)


class CentroidTable:
    """Sorted centroids by feature slot. Each has a row of `counts`, which starts with its weight."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.width = 1
        self.cap = HEAVY / capacity
        self.rare, self.boosts, self.n_rare = filled((MOST_CLASSES,), 0), filled((MOST_CLASSES,), 0.0), 0
        self.calm_until = 0.0  # the model's weight up to which no known class can turn rare
        self.size = self.repeats = filled((0,), 0)
        self.total = self.low = self.high = filled((0,), 0.0)
        self.means = filled((0, capacity), INF)  # padded, so that every search takes the same steps
        self.flat_means = filled((0,), INF)  # the same memory
        self.counts = filled((0, capacity, 1), 0.0)

    def arrays(self) -> list[View]:
        return [self.size, self.repeats, self.total, self.low, self.high, self.means]

    def reserve(self, slots: int, columns: int) -> None:
        """Make room for `slots` features and `columns` counts a row, or fail and change nothing."""
        shape = room(self.counts.shape[0], slots), self.capacity, room(self.counts.shape[2], columns)
        if shape[0] > self.counts.shape[0] or shape[2] > self.counts.shape[2]:
            size, total = grown(self.size, shape[:1], 0), grown(self.total, shape[:1], 0.0)
            low, high = grown(self.low, shape[:1], INF), grown(self.high, shape[:1], -INF)
            means, counts = grown(self.means, shape[:2], INF), grown(self.counts, shape, 0.0)
            repeats = grown(self.repeats, shape[:1], 0)
            self.flat_means = np.asarray(means).reshape(-1).data
            self.size, self.total, self.low, self.high = size, total, low, high
            self.means, self.counts, self.repeats = means, counts, repeats

    def learn(self, row: Row) -> None:
        row.search(self.flat_means, self.capacity)
        last = self.capacity - 1
        # Every layout has two sums or more, and holding these in registers saves a tenth of the time.
        weight, column, amount = row.amounts[0], row.columns[1], row.amounts[1]
        capacity, cap, any_rare, sums = self.capacity, self.cap, self.n_rare > 0, row.columns.shape[0]
        for i in range(row.size):
            f = row.slots[i]
            x = row.values[i]
            j = row.found[i] - f * capacity
            apart = False
            if j == 0 or not x <= self.means[f, last] < INF:  # rare, once the centroids are all in use
                if not math.isfinite(x):
                    continue
                self.low[f] = min(self.low[f], x)
                self.high[f] = max(self.high[f], x)
                apart = self.size[f] < self.capacity or self._is_outlier(f, x)
            if j:
                j -= x - self.means[f, j - 1] <= self.means[f, j] - x
            step = x - self.means[f, j]
            held = self.counts[f, j, 0] + weight
            total = self.total[f] + weight
            self.total[f] = total
            # Plain k-means would spend its centroids on outliers and leave the bulk in a few heavy ones.
            load = held
            if any_rare:
                load += self._bonus(f, j)
                # The edge of a rare class's cluster must not be dragged out into the gap beside it.
                behind = j - 1 if step > 0 else j + 1
                if load > 4 * held and 0 <= behind <= last:
                    apart |= abs(step) > abs(self.means[f, j] - self.means[f, behind])
            if (apart or load > cap * total) and step != 0:
                j = self._insert(f, x)
            else:
                self.means[f, j] += step * (weight / held)
            self.counts[f, j, 0] += weight
            self.counts[f, j, column] += amount
            for k in range(2, sums):
                self.counts[f, j, row.columns[k]] += row.amounts[k]

    def find_rare(self, totals: View, layout: Layout) -> None:
        """Say from the model's totals which classes are rare, and what that adds to their weight."""
        n = (self.width - layout.fixed) // layout.stride
        labelled, present, added, least = 0.0, 0, 0.0, INF
        for c in range(n if n <= MOST_CLASSES else 0):
            labelled += totals[layout.fixed + c * layout.stride]
            present += totals[layout.fixed + c * layout.stride] > 0
        self.n_rare = 0
        for c in range(n if present > 1 else 0):
            column = layout.fixed + c * layout.stride
            least = min(least, totals[column]) if totals[column] > 0 else least
            rarity = 1 - totals[column] * present / (RARE * labelled)
            if totals[column] > 0 and rarity > 0:
                boost = min(LIFT * rarity * labelled / (present * totals[column]), 1e12)
                self.rare[self.n_rare], self.boosts[self.n_rare] = column, boost
                self.n_rare += 1
                added += boost * totals[column] / totals[0]
        self.cap = HEAVY / self.capacity * (1 + added)
        self.calm_until = totals[0] + 0.99 * least * max(present, 1) / RARE - labelled

    def _bonus(self, f: int, j: int) -> float:
        bonus = 0.0
        for k in range(self.n_rare):
            bonus += self.boosts[k] * self.counts[f, j, self.rare[k]]
        return bonus

    def track(self, f: int, key: float, row: Row) -> None:
        """Count a category in a centroid of its own if there is room for one, and else with the untracked."""
        known = self.means[f, search(self.means, f, key)] == key
        self.repeats[f] += known and key != NO_KEY
        fits = self.size[f] + (self.means[f, 0] != NO_KEY) < self.capacity
        j = self._insert(f, key if known or fits else NO_KEY)
        self.total[f] += row.amounts[0]
        self.low[f] = self.high[f] = 0.0
        for k in range(row.columns.shape[0]):
            self.counts[f, j, row.columns[k]] += row.amounts[k]

    def untrack(self, f: int, keys: list[float]) -> None:
        """Free these categories' centroids. There is one for the untracked already."""
        for key in keys:
            self._fold(f, search(self.means, f, key), 0)

    def _is_outlier(self, f: int, x: float) -> bool:
        """Tell whether `x` would drag an outer centroid away from the values it stands for."""
        last = self.capacity - 1
        outlier: bool = self.means[f, 0] - x > min(
            self.means[f, 1] - self.means[f, 0], LARGEST
        ) or x - self.means[f, last] > min(self.means[f, last] - self.means[f, last - 1], LARGEST)
        return outlier

    def _insert(self, f: int, x: float) -> int:
        """Return the place of a centroid at exactly `x`, making an empty one if need be."""
        if self.size[f] == self.capacity and self.means[f, search(self.means, f, x)] != x:
            self._join(f, self._cheapest_pair(f))
        j = search(self.means, f, x)
        if self.means[f, j] != x:
            for k in range(self.size[f], j, -1):
                self._move(f, k - 1, k)
            self.size[f] += 1
            self.means[f, j] = x + 0.0  # turns -0.0 into 0.0
            for c in range(self.width):
                self.counts[f, j, c] = 0.0
        return j

    def _cheapest_pair(self, f: int) -> int:
        """Pick light, close neighbours whose join stays under the cap; failing that, the lightest."""
        cheapest = lightest = 0
        least_cost = least_weight = INF
        for j in range(self.size[f] - 1):
            weight = self.counts[f, j, 0] + self.counts[f, j + 1, 0]
            if self.n_rare:
                weight += self._bonus(f, j) + self._bonus(f, j + 1)
            cost = weight * (self.means[f, j + 1] - self.means[f, j])
            if weight < least_weight:
                lightest, least_weight = j, weight
            if cost < least_cost and weight <= self.cap * self.total[f]:
                cheapest, least_cost = j, cost
        return cheapest if least_cost < INF else lightest

    def _join(self, f: int, j: int) -> None:
        """Make one centroid of those at `j` and `j + 1`."""
        share = self.counts[f, j + 1, 0] / (self.counts[f, j, 0] + self.counts[f, j + 1, 0])
        self.means[f, j] = blend(self.means[f, j], self.means[f, j + 1], share)
        self._fold(f, j + 1, j)

    def _fold(self, f: int, source: int, target: int) -> None:
        """Remove the centroid at `source`, adding its counts to `target`."""
        for c in range(self.width):
            self.counts[f, target, c] += self.counts[f, source, c]
        self.size[f] -= 1
        for k in range(source, self.size[f]):
            self._move(f, k + 1, k)
        self.means[f, self.size[f]] = INF

    def _move(self, f: int, source: int, target: int) -> None:
        self.means[f, target] = self.means[f, source]
        for c in range(self.width):
            self.counts[f, target, c] = self.counts[f, source, c]

    def absorb(self, f: int, means: View, counts: View) -> None:
        """Replace a feature's centroids by sorted ones of any number, joining them until they fit."""
        pooled = CentroidTable(max(len(means), self.capacity))
        pooled.reserve(1, self.width)
        pooled.width, pooled.cap = self.width, self.cap
        pooled.rare, pooled.boosts, pooled.n_rare = self.rare, self.boosts, self.n_rare
        pooled.size[0] = len(means)
        pooled.total[0] = self.total[f]
        np.asarray(pooled.means)[0, : len(means)] = means
        np.asarray(pooled.counts)[0, : len(means)] = counts
        while pooled.size[0] > self.capacity:
            pooled._join(0, pooled._cheapest_pair(0))
        self.size[f] = pooled.size[0]
        np.asarray(self.means)[f] = np.asarray(pooled.means)[0, : self.capacity]
        np.asarray(self.counts)[f, :, : self.width] = np.asarray(pooled.counts)[0, : self.capacity]

    def drop_faded(self, f: int) -> None:
        """Free the centroids that forgetting has emptied, and forget the extremes beyond the others."""
        for j in range(self.size[f] - 1, -1, -1):
            if self.counts[f, j, 0] <= FADED * self.total[f]:
                self._fold(f, j, j - 1 if j else min(1, self.size[f] - 1))
        self.low[f] = self.means[f, 0]
        self.high[f] = self.means[f, self.size[f] - 1] if self.size[f] else -INF

    def mean(self, f: int) -> float:
        """Return the mean of the finite values, or 0 if there is none."""
        mean = weight = 0.0
        for j in range(self.size[f]):
            weight += self.counts[f, j, 0]
            mean = blend(mean, self.means[f, j], self.counts[f, j, 0] / weight) if j else self.means[f, j]
        return mean

    def summary(self, f: int, layout: Layout) -> Centroids:
        """Return what a method sees. It leaves out absent classes, which a batch announces early."""
        n, scale = self.size[f], layout.scales[0]
        columns = [0]
        c = layout.fixed
        while c < self.width:
            for j in range(n):
                if self.counts[f, j, c] > 0:
                    columns.append(c)
                    break
            c += layout.stride
        block = np.empty((len(columns) + 1, n))
        cells: View = block.data
        for k, c in enumerate(columns):
            for j in range(n):
                cells[k + 1, j] = self.counts[f, j, c] / scale
        for j in range(n):
            cells[0, j] = self.means[f, j]
        return Centroids(block[0], block[1], block[2:].T, self.low[f], self.high[f])
