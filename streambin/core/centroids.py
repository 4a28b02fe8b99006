"""Running 1-D k-means centroids with their statistics, for every feature of a model."""

import math
import sys

import numpy as np

from streambin.core.arrays import View, apart, filled, flat, grown, room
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
MOST_BOOST = 1e12  # however light a class is
RARE_CLUSTER = 4.0  # a centroid belongs to rare classes if they make its load this many times its weight
CALM = 0.99  # of the weight that could come before a class turns rare, to allow for rounding
# Of the centroids of a feature that is cut at quantiles, the share FOCUS gathers around those. They are
# finest within NEAR standard errors of one row, which is the sampling error of 100,000 rows.
FOCUS, NEAR = 0.6, 0.003
MOST_FOCI = 16  # of more quantiles the outer ones count, and the others lie close together anyway
_NO_FOCI = filled((0, 0, 3), 0.0)


def blend(a: float, b: float, share: float) -> float:
    """Return the point `share` of the way from `a` up to `b`, even if their distance overflows."""
    if b - a == INF:
        return a * (1.0 - share) + b * share
    return min(a + (b - a) * share, b)


class CentroidTable:
    """A summary of each numeric feature in fixed memory: centroids, with counts of the labels they have met.

    A value joins its nearest centroid and moves it a little, as in MacQueen's running k-means. A method later
    cuts between centroids and never sees a value, so learning costs one binary search however long the
    stream is, and any method can share the same summary.

    The price is resolution: no cut can part the values of one centroid. Up to `capacity` distinct values each
    has its own, and nothing is lost. Beyond that, plain k-means would spend its centroids on outliers and
    leave the bulk in a few heavy ones. So a centroid may hold only the share `cap` of its feature's weight.
    A value that would overfill one, or that lies far outside them all, starts a new centroid, and two light,
    close neighbours join to make room. Rare classes count extra against the cap, so that the centroids are
    finer where those classes are.

    A feature that is cut at given quantiles needs its resolution there: a tail of 1% would be lost in one
    centroid. So its cap depends on a centroid's rank, as in a t-digest, and falls towards each quantile.

    Every array's first axis is the feature's slot, `f`, and a centroid's place is `j`:

    - `size`, `total`, `low` and `high`, of shape (slots,): the number of centroids, their weight, and the
      least and the greatest finite value.
    - `means`, of shape (slots, capacity), strictly increasing and then padded with infinities.
    - `counts`, of shape (slots, capacity, columns), of which `width` columns are in use, as `Layout` says.
      Column 0 is the weight.
    - `flat_means` and `flat_counts` are the same memory as one line, which a loop indexes in fewer steps.
    - `foci`, of shape (slots, n_foci, 3): for each of the feature's quantiles, its share, the distance in
      rank within which centroids are finest, and its pull on them. Zeros follow.

    The first `n_rare` of `rare` are the columns of the rare classes, and `boosts` has the extra weight of a
    unit of each.
    """

    def __init__(self, capacity: int, n_foci: int = 0) -> None:
        self.capacity, self.n_foci = capacity, min(n_foci, MOST_FOCI)
        self.foci = filled((0, self.n_foci, 3), 0.0) if n_foci else _NO_FOCI
        self.width = 1
        self.cap = HEAVY / capacity
        self.rare, self.boosts, self.n_rare = filled((MOST_CLASSES,), 0), filled((MOST_CLASSES,), 0.0), 0
        self.calm_until = 0.0  # the model's weight up to which no known class can turn rare
        self.size = filled((0,), 0)
        self.total = self.low = self.high = filled((0,), 0.0)
        self.means = filled((0, capacity), INF)
        self.flat_means = filled((0,), INF)
        self.counts = filled((0, capacity, 1), 0.0)
        self.flat_counts = filled((0,), 0.0)

    def arrays(self) -> list[View]:
        """Return the tables by slot, other than `counts`."""
        tables = [self.size, self.total, self.low, self.high, self.means]
        return [*tables, self.foci] if self.n_foci else tables

    def reserve(self, slots: int, columns: int) -> None:
        """Make room for `slots` features and `columns` counts a row, or fail and change nothing."""
        shape = room(self.counts.shape[0], slots), self.capacity, room(self.counts.shape[2], columns)
        if shape[0] > self.counts.shape[0] or shape[2] > self.counts.shape[2]:
            size, total = grown(self.size, shape[:1], 0), grown(self.total, shape[:1], 0.0)
            low, high = grown(self.low, shape[:1], INF), grown(self.high, shape[:1], -INF)
            means, counts = grown(self.means, shape[:2], INF), grown(self.counts, shape, 0.0)
            foci = grown(self.foci, (shape[0], self.n_foci, 3), 0.0) if self.n_foci else self.foci
            self.flat_means, self.flat_counts = flat(means), flat(counts)
            self.size, self.total, self.low, self.high = size, total, low, high
            self.means, self.counts, self.foci = means, counts, foci

    def focus(self, f: int, quantiles: tuple[float, ...]) -> None:
        """Make a feature's centroids finer around these shares of its weight."""
        n, area = min(len(quantiles), self.n_foci), 0.0
        for k in range(n):
            share: float = quantiles[k if 2 * k < n else len(quantiles) - n + k]
            near = NEAR * math.sqrt(share * (1 - share))
            self.foci[f, k, 0], self.foci[f, k, 1] = share, near
            area += math.log1p(share / near) + math.log1p((1 - share) / near)
        for k in range(n):
            self.foci[f, k, 2] = FOCUS / area  # so that `_density` has a mean of 1 over all ranks

    def _is_focused(self, f: int) -> bool:
        return self.n_foci > 0 and self.foci[f, 0, 2] > 0

    def _density(self, f: int, below: float, weight: float) -> float:
        """Return how many times finer than usual a centroid of `weight` must be, with so much `below` it."""
        density, start, stop = 1 - FOCUS, below / self.total[f], (below + weight) / self.total[f]
        for k in range(self.n_foci):
            if self.foci[f, k, 2]:
                distance = max(start - self.foci[f, k, 0], self.foci[f, k, 0] - stop, 0.0)
                density += self.foci[f, k, 2] / (distance + self.foci[f, k, 1])
        return density

    def _weight_below(self, f: int, j: int) -> float:
        below = 0.0
        for k in range(j):
            below += self.counts[f, k, 0]
        return below

    def most_share(self, f: int) -> float:
        """Return the share of a feature's weight that a centroid passes only by repeats of one value."""
        return self.cap / (1 - FOCUS) if self._is_focused(f) else self.cap

    def learn(self, row: Row) -> None:
        """Count a described row. Values that are not finite are passed over.

        This is the hottest loop of all. Most values only move their nearest centroid, so the first loop does
        just that, with a short cut of `_learn_value`, and leaves the others to that.
        """
        row.search(self.flat_means, self.capacity)
        row.fetch(self.flat_counts, self.counts.shape[2])
        # Every layout has two sums or more, and holding these in registers saves a tenth of the time.
        weight, column, amount = row.amounts[0], row.columns[1], row.amounts[1]
        capacity, cap, sums, width = self.capacity, self.cap, row.columns.shape[0], self.counts.shape[2]
        if self.n_rare or self.n_foci:
            for i in range(row.size):
                self._learn_value(row, i)
            return
        left = 0
        for i in range(row.size):
            f, x, j = row.slots[i], row.values[i], row.found[i]
            # Does the value lie between two centroids, in a table that is full?
            if j != f * capacity and x <= self.flat_means[f * capacity + capacity - 1] < INF:
                # Take the nearer, by arithmetic: a branch would be mispredicted half the time.
                j -= x - self.flat_means[j - 1] <= self.flat_means[j] - x
                held, total = self.flat_counts[j * width] + weight, self.total[f] + weight
                if held <= cap * total:
                    self.flat_means[j] += (x - self.flat_means[j]) * (weight / held)
                    self.total[f], self.flat_counts[j * width] = total, held
                    self.flat_counts[j * width + column] += amount
                    for k in range(2, sums):
                        self.flat_counts[j * width + row.columns[k]] += row.amounts[k]
                    continue
            row.left[left] = i
            left += 1
        for i in range(left):
            self._learn_value(row, row.left[i])

    def _learn_value(self, row: Row, i: int) -> None:
        """Add a row's value `i` to its nearest centroid, or to a new one if it must stay `apart`."""
        f, x, last, weight = row.slots[i], row.values[i], self.capacity - 1, row.amounts[0]
        j, apart = row.found[i] - f * self.capacity, False
        if j == 0 or not x <= self.means[f, last] < INF:  # beyond the outer centroids, or there is room
            if not math.isfinite(x):
                return
            self.low[f] = min(self.low[f], x)
            self.high[f] = max(self.high[f], x)
            apart = self.size[f] < self.capacity or self._is_outlier(f, x)
        if j:
            j -= x - self.means[f, j - 1] <= self.means[f, j] - x
        step = x - self.means[f, j]
        held = self.counts[f, j, 0] + weight
        self.total[f] += weight
        load = held
        if self.n_rare:
            load += self._bonus(f, j)
            # The edge of a rare class's cluster must not be dragged out into the gap beside it.
            behind = j - 1 if step > 0 else j + 1
            if load > RARE_CLUSTER * held and 0 <= behind <= last:
                apart |= abs(step) > abs(self.means[f, j] - self.means[f, behind])
        if self._is_focused(f):
            load *= self._density(f, self._weight_below(f, j), held)
        if (apart or load > self.cap * self.total[f]) and step != 0:
            j = self._insert(f, x)
        else:
            self.means[f, j] += step * (weight / held)
        for k in range(row.columns.shape[0]):
            self.counts[f, j, row.columns[k]] += row.amounts[k]

    def find_rare(self, totals: View, layout: Layout) -> None:
        """Say from the model's totals which classes are rare, and what that adds to their weight."""
        n = (self.width - layout.fixed) // layout.stride
        labelled, present, added, least = 0.0, 0, 0.0, INF
        if n <= MOST_CLASSES:
            for c in range(n):
                column = layout.fixed + c * layout.stride  # `layout.column`, without the call
                if totals[column] > 0:
                    labelled += totals[column]
                    present += 1
        self.n_rare = 0
        if present > 1:
            for c in range(n):
                column = layout.fixed + c * layout.stride
                if not totals[column] > 0:
                    continue
                least = min(least, totals[column])
                rarity = 1 - totals[column] * present / (RARE * labelled)
                if rarity > 0:
                    boost = min(LIFT * rarity * labelled / (present * totals[column]), MOST_BOOST)
                    self.rare[self.n_rare], self.boosts[self.n_rare] = column, boost
                    self.n_rare += 1
                    added += boost * totals[column] / totals[0]
        self.cap = HEAVY / self.capacity * (1 + added)
        self.calm_until = totals[0] + CALM * least * max(present, 1) / RARE - labelled

    def note_rare(self, notes: View, r: int) -> None:
        """Put what `find_rare` found in a line of `notes`: the cap, `n_rare`, then columns and boosts."""
        notes[r, 0], notes[r, 1] = self.cap, self.n_rare
        for k in range(self.n_rare):
            notes[r, 2 + 2 * k], notes[r, 3 + 2 * k] = self.rare[k], self.boosts[k]

    def recall_rare(self, notes: View, r: int) -> None:
        """Take back what `note_rare` wrote."""
        self.cap, self.n_rare = notes[r, 0], int(notes[r, 1])
        for k in range(self.n_rare):
            self.rare[k], self.boosts[k] = int(notes[r, 2 + 2 * k]), notes[r, 3 + 2 * k]

    def twin(self) -> "CentroidTable":
        """Return a table through which another thread can learn some of this one's features.

        It has the same centroids, but its own rare classes and its own `total`, which the caller must carry
        over. Neighbouring totals lie in one line of the cache, and threads that shared it would take turns.
        """
        twin = CentroidTable(self.capacity, self.n_foci)
        twin.width, twin.foci, twin.total = self.width, self.foci, apart(self.total.shape[0], 0.0)
        twin.size, twin.low, twin.high = self.size, self.low, self.high
        twin.means, twin.flat_means = self.means, self.flat_means
        twin.counts, twin.flat_counts = self.counts, self.flat_counts
        return twin

    def _bonus(self, f: int, j: int) -> float:
        """Return what rare classes add to a centroid's weight against the cap."""
        bonus = 0.0
        for k in range(self.n_rare):
            bonus += self.boosts[k] * self.counts[f, j, self.rare[k]]
        return bonus

    def _is_outlier(self, f: int, x: float) -> bool:
        """Tell whether `x` would drag an outer centroid away from the values it stands for."""
        last = self.capacity - 1
        low_gap = min(self.means[f, 1] - self.means[f, 0], LARGEST)
        high_gap = min(self.means[f, last] - self.means[f, last - 1], LARGEST)
        outlier: bool = self.means[f, 0] - x > low_gap or x - self.means[f, last] > high_gap
        return outlier

    def _insert(self, f: int, x: float) -> int:
        """Return the place of a centroid at exactly `x`, making an empty one if need be."""
        j = search(self.means, f, x)
        if self.means[f, j] == x:
            return j
        if self.size[f] < self.capacity:
            free = self.size[f]
            self.size[f] += 1
        else:
            if self.means[f, j] < x:  # it is beyond the last
                j += 1
            free = self._cheapest_pair(f) + 1
            self._blend(f, free - 1)
            if self.means[f, free - 1] == x:
                self._fold(f, free, free - 1)
                return free - 1
            self._add(f, free, free - 1)
            # Only the centroids between the place that is freed and the one that is wanted have to move.
            if j > free or (j == free and self.means[f, free - 1] > x):
                j -= 1
        self._shift(f, free, j)
        self.means[f, j] = x + 0.0  # turns -0.0 into 0.0
        for c in range(self.width):
            self.counts[f, j, c] = 0.0
        return j

    def _cheapest_pair(self, f: int) -> int:
        """Pick light, close neighbours whose join stays under the cap; failing that, the lightest."""
        best, least, limit = 0, INF, self.cap * self.total[f]
        if self._is_focused(f):
            return self._coarsest_pair(f)
        for j in range(self.size[f] - 1):
            weight = self._pair_weight(f, j)
            cost = weight * (self.means[f, j + 1] - self.means[f, j])
            if cost < least and weight <= limit:
                best, least = j, cost
        if least < INF:
            return best
        for j in range(self.size[f] - 1):
            if self._pair_weight(f, j) < least:
                best, least = j, self._pair_weight(f, j)
        return best

    def _coarsest_pair(self, f: int) -> int:
        """Pick the neighbours whose join is furthest under the cap at their rank."""
        best, least, below = 0, INF, 0.0
        for j in range(self.size[f] - 1):
            weight = self.counts[f, j, 0] + self.counts[f, j + 1, 0]
            load = self._pair_weight(f, j) * self._density(f, below, weight)
            if load < least:
                best, least = j, load
            below += self.counts[f, j, 0]
        return best

    def _pair_weight(self, f: int, j: int) -> float:
        weight: float = self.counts[f, j, 0] + self.counts[f, j + 1, 0]
        return weight + (self._bonus(f, j) + self._bonus(f, j + 1)) if self.n_rare else weight

    def _blend(self, f: int, j: int) -> None:
        """Move the centroid at `j` to the mean of itself and the next."""
        share = self.counts[f, j + 1, 0] / (self.counts[f, j, 0] + self.counts[f, j + 1, 0])
        self.means[f, j] = blend(self.means[f, j], self.means[f, j + 1], share)

    def _add(self, f: int, source: int, target: int) -> None:
        """Add one centroid's counts to another's."""
        for c in range(self.width):
            self.counts[f, target, c] += self.counts[f, source, c]

    def _fold(self, f: int, source: int, target: int) -> None:
        """Remove the centroid at `source`, adding its counts to `target`."""
        self._add(f, source, target)
        self.size[f] -= 1
        self._shift(f, source, self.size[f])
        self.means[f, self.size[f]] = INF

    def _shift(self, f: int, free: int, wanted: int) -> None:
        """Move centroids by one towards the place that is `free`, so that the `wanted` one is."""
        width, start, stop = self.counts.shape[2], f * self.capacity + free, f * self.capacity + wanted
        # Of each pair of loops, only that for the right direction runs.
        for j in range(start, stop):
            self.flat_means[j] = self.flat_means[j + 1]
        for j in range(start, stop, -1):
            self.flat_means[j] = self.flat_means[j - 1]
        for j in range(start * width, stop * width):
            self.flat_counts[j] = self.flat_counts[j + width]
        for j in range(start * width - 1, stop * width - 1, -1):
            self.flat_counts[j + width] = self.flat_counts[j]

    def absorb(self, f: int, means: View, counts: View) -> None:
        """Replace a feature's centroids by sorted ones of any number, joining them until they fit."""
        pooled = CentroidTable(max(len(means), self.capacity), self.n_foci)
        pooled.reserve(1, self.width)
        if self.n_foci:
            np.asarray(pooled.foci)[0] = np.asarray(self.foci)[f]
        pooled.width, pooled.cap = self.width, self.cap
        pooled.rare, pooled.boosts, pooled.n_rare = self.rare, self.boosts, self.n_rare
        pooled.size[0] = len(means)
        pooled.total[0] = self.total[f]
        np.asarray(pooled.means)[0, : len(means)] = means
        np.asarray(pooled.counts)[0, : len(means)] = counts
        while pooled.size[0] > self.capacity:
            j = pooled._cheapest_pair(0)
            pooled._blend(0, j)
            pooled._fold(0, j + 1, j)
        self.size[f] = pooled.size[0]
        np.asarray(self.means)[f] = np.asarray(pooled.means)[0, : self.capacity]
        np.asarray(self.counts)[f, :, : self.width] = np.asarray(pooled.counts)[0, : self.capacity]

    def drop_faded(self, f: int) -> None:
        """Free the centroids that forgetting has emptied, and forget the extremes beyond the others."""
        for j in range(self.size[f] - 1, -1, -1):
            if self.counts[f, j, 0] <= FADED * self.total[f]:
                neighbour = j - 1 if j else min(1, self.size[f] - 1)
                self._fold(f, j, neighbour)
        self.low[f] = self.means[f, 0]
        self.high[f] = self.means[f, self.size[f] - 1] if self.size[f] else -INF

    def mean(self, f: int) -> float:
        """Return the mean of the finite values, or 0 if there is none."""
        return self.mean_of(f, 0, self.size[f])

    def mean_of(self, f: int, start: int, stop: int) -> float:
        """Return the mean of a run of centroids."""
        mean = weight = 0.0
        for j in range(start, stop):
            held = self.counts[f, j, 0]
            mean = blend(mean, self.means[f, j], held / (weight + held)) if weight else self.means[f, j]
            weight += held
        return mean

    def classes_of(self, f: int, layout: Layout, columns: View) -> int:
        """List and count the columns of a feature's classes, without those that a batch announces early."""
        n, c = 0, layout.fixed
        while c < self.width:
            for j in range(self.size[f]):
                if self.counts[f, j, c] > 0:
                    columns[n] = c
                    n += 1
                    break
            c += layout.stride
        return n

    def listed(self, slots: list[int]) -> View:
        """Return in one line the means and then the weights of each of these features."""
        line, n = filled((2 * self.capacity * len(slots),), 0.0), 0
        for f in slots:
            for j in range(self.size[f]):
                line[n + j], line[n + self.size[f] + j] = self.means[f, j], self.counts[f, j, 0]
            n += 2 * self.size[f]
        return np.asarray(line)[:n]

    def summary(self, f: int, layout: Layout) -> Centroids:
        """Return what a method sees."""
        n, scale, columns = self.size[f], layout.one_row(0), filled((self.width,), 0)
        # A line for the means, one for the weights, and one for each class.
        block = np.empty((self.classes_of(f, layout, columns) + 2, n))
        cells: View = block.data
        for j in range(n):
            cells[0, j], cells[1, j] = self.means[f, j], self.counts[f, j, 0] / scale
            for c in range(2, cells.shape[0]):
                cells[c, j] = self.counts[f, j, columns[c - 2]] / scale
        return Centroids(block[0], block[1], block[2:].T, self.low[f], self.high[f])


class Cutter:
    """A built-in method's short cut: it reads the table itself, and keeps its working memory.

    A method names its subclass as `_cutter`, and each state makes its own.
    """

    def __init__(self) -> None:
        self.cuts = filled((0,), 0.0)
        self.ready = -1  # the slot whose work the last call has begun

    def cut(self, table: CentroidTable, f: int, following: int, layout: Layout, max_bins: int) -> int:
        """Put in `cuts` what `cut_points` would give, and return how many; or -1, to have that called.

        `following` is the slot that the next call will cut, with nothing changed in between, or -1. A cutter
        may begin on that one too, and so the caller must reset `ready` before any other call.
        """
        return -1
