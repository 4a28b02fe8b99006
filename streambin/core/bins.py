# cython: annotation_typing=False, infer_types=True, cdivision=True
# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Cut points, stable ids and class counts, for every feature of a model."""

import math

import numpy as np

from streambin.core.arrays import View, filled, grown
from streambin.core.centroids import CentroidTable, blend
from streambin.core.row import Row, search

INF = float("inf")


def pool_size(max_bins: int) -> int:
    """Return how many ids there are: enough that a retired one rests a while before it is used again."""
    return max(64, 4 * max_bins)


class BinTable:
    """Bins by feature slot.

    A feature's `ids` are the whole pool: those of its bins in value order, then the others, longest retired
    first. Its `counts` end with three more rows: missing values, -inf and +inf. The infinities are counted
    in the outer bins too, and are kept apart because no centroid would bring them through a refresh.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.missing = capacity
        self.pool = pool_size(capacity)
        self.width = 1
        self.size = filled((0,), 1)
        self.ids = filled((0, self.pool), 0)
        self.cuts = self.centers = filled((0, capacity), 0.0)
        self.flat_cuts = filled((0,), 0.0)  # the same memory as `cuts`
        self.counts = filled((0, capacity + 3, 1), 0.0)

    def arrays(self) -> list[View]:
        return [self.size, self.ids, self.cuts, self.centers, self.counts]

    def reserve(self, slots: int, columns: int, width: int) -> None:
        """Make room for `slots` features and `columns` counts a row, of which `width` are in use."""
        known = self.counts.shape[0]
        if slots != known or columns != self.counts.shape[2]:
            self.size = grown(self.size, (slots,), 1)
            self.ids = grown(self.ids, (slots, self.pool), 0)
            np.asarray(self.ids)[known:] = np.arange(self.pool)
            self.cuts = grown(self.cuts, (slots, self.capacity), INF)
            self.flat_cuts = np.asarray(self.cuts).reshape(-1).data
            self.centers = grown(self.centers, (slots, self.capacity), 0.0)
            self.counts = grown(self.counts, (slots, self.capacity + 3, columns), 0.0)
        self.width = width

    def row_of(self, f: int, x: float) -> int:
        """Return the row of counts for `x`: its bin's ordinal, or that of the missing values."""
        return self.missing if math.isnan(x) else search(self.cuts, f, x)

    def learn(self, row: Row) -> None:
        row.search(self.flat_cuts, self.capacity)
        for i in range(row.size):
            f = row.slots[i]
            self._count_value(f, row.found[i] - f * self.capacity, row.values[i], row.column, row.weight)

    def learn_line(self, f: int, values: View, columns: View, weights: View, finite_too: bool) -> None:
        """Count one feature's values. A refresh that follows at once recounts the finite ones anyway."""
        for r in range(values.shape[0]):
            if finite_too or not math.isfinite(values[r]):
                self._count_value(f, search(self.cuts, f, values[r]), values[r], columns[r], weights[r])

    def _count_value(self, f: int, b: int, x: float, column: int, weight: float) -> None:
        if not math.isfinite(x):
            if math.isnan(x):
                b = self.missing
            else:
                self._count(f, self.missing + 1 + (x > 0), column, weight)
        self._count(f, b, column, weight)

    def _count(self, f: int, b: int, column: int, weight: float) -> None:
        self.counts[f, b, 0] += weight
        if column:
            self.counts[f, b, column] += weight

    def recut(self, f: int, cuts: list[float], centroids: CentroidTable) -> None:
        """Adopt new cut points, which the caller has checked."""
        ids = self._inherit_ids(f, cuts, centroids)
        n = len(cuts) + 1
        if ids != [self.ids[f, b] for b in range(self.size[f])]:
            pool = [self.ids[f, b] for b in range(self.pool)]
            free = pool[self.size[f] :] + [i for i in pool[: self.size[f]] if i not in ids]
            ids = [free.pop(0) if i is None else i for i in ids] + free
            for b in range(self.pool):
                self.ids[f, b] = ids[b]
        for b in range(self.capacity):
            self.cuts[f, b] = cuts[b] if b < n - 1 else INF
        self.size[f] = n
        self._recount(f, centroids)

    def _inherit_ids(self, f: int, cuts: list[float], centroids: CentroidTable) -> list[int | None]:
        """Give each new bin the id of the old bin it overlaps most, the heaviest overlaps choosing first."""
        overlaps = []
        old = new = j = 0
        while old < self.size[f]:
            old_cut = self.cuts[f, old]
            new_cut = cuts[new] if new < len(cuts) else INF
            weight = 0.0
            while j < centroids.size[f] and centroids.means[f, j] <= min(old_cut, new_cut):
                weight += centroids.counts[f, j, 0]
                j += 1
            overlaps.append((-weight, new, self.ids[f, old]))
            old += old_cut <= new_cut
            new += new_cut <= old_cut
        overlaps.sort()
        ids: list[int | None] = [None] * (len(cuts) + 1)
        for _, new, old_id in overlaps:
            if ids[new] is None and old_id not in ids:
                ids[new] = old_id
        return ids

    def _recount(self, f: int, centroids: CentroidTable) -> None:
        last = self.size[f] - 1
        j = 0
        for b in range(last + 1):
            for c in range(self.width):
                self.counts[f, b, c] = 0.0
            # A bin that holds no centroid is represented by its finite edge.
            center = self.cuts[f, min(b, last - 1)] if last else 0.0
            while j < centroids.size[f] and centroids.means[f, j] <= self.cuts[f, b]:
                mean = centroids.means[f, j]
                empty = self.counts[f, b, 0] == 0
                for c in range(self.width):
                    self.counts[f, b, c] += centroids.counts[f, j, c]
                center = (
                    mean if empty else blend(center, mean, centroids.counts[f, j, 0] / self.counts[f, b, 0])
                )
                j += 1
            self.centers[f, b] = center
        for c in range(self.width):
            self.counts[f, 0, c] += self.counts[f, self.missing + 1, c]
            self.counts[f, last, c] += self.counts[f, self.missing + 2, c]

    def share(self, f: int, b: int, column: int, smoothing: float) -> float:
        """Return the part of a class that falls in row `b`, after adding `smoothing` to every bin in use."""
        total: float = self.counts[f, self.missing, column]
        for k in range(self.size[f]):
            total += self.counts[f, k, column]
        count: float = self.counts[f, b, column]
        in_use: int = self.size[f] + (self.counts[f, self.missing, 0] > 0)
        return (count + smoothing) / (total + smoothing * in_use)
