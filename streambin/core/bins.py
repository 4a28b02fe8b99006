"""Cut points, stable ids and statistics, for every feature of a model."""

import math

import numpy as np

from streambin.core.arrays import View, filled, flat, grown, room
from streambin.core.categories import CategoryTable
from streambin.core.category_flags import GROUP
from streambin.core.centroids import CentroidTable
from streambin.core.hand_edits import JOINED, TARGET
from streambin.core.ids import Renamer, pool_size
from streambin.core.row import Row

try:
    import cython
except ImportError:
    from streambin.core import uncompiled as cython

if not cython.compiled:
    from streambin.core.uncompiled import prefetch

INF, NAN = float("inf"), float("nan")
# The kinds of feature. Identifiers, and dates, are counted as categories are, but pass through.
NUMBERS, CATEGORIES, IDENTIFIER = 0, 1, 2


class BinTable:
    """The bins that users see: their cut points, their ids, and what fell in each.

    Bins change only at a refresh, when a method has cut the centroids anew. Their counts are then added up
    from the centroids, and from there on each value is counted in its bin. So the counts are always current,
    at the price of being estimates: a centroid goes whole to one side of a cut, though some of its values lay
    on the other. A feature whose `exact` is set has had true counts since its bins last changed.

    An interval is `(low, high]`. A categorical feature has groups in place of intervals, and `categories`
    has the group of each category. Every array's first axis is the feature's slot, `f`:

    - `size`, `kinds` and `exact`, of shape (slots,). `size` is the number of intervals or groups.
    - `cuts`, of shape (slots, capacity): the `size - 1` cut points, then infinities, so that every search
      takes the same steps. `centers`, of the same shape, has each interval's mean at the last refresh.
    - `ids`, of shape (slots, pool): the ids of the intervals in value order, then the free ones.
    - `special`, of shape (slots, n_special): the values that have a bin of their own, then NaN. A
      categorical feature's first is a key that no category has, and its bin takes all that are in no group.
    - `links`, of shape (slots, 1 + n_special, 3) if the model `has_links`: for each bin from `missing` on,
      whether a rule joins it to another, a value of that other, and the events under which it is neutral.
      A joined bin still counts its own values, so its `host` may change at any refresh, and nothing is lost.
    - `counts`, of shape (slots, rows, columns), of which `width` columns are in use, as `Layout` says.

    The rows of `counts`, called `b`, are these:

    - From 0, one for each interval that the feature may have.
    - At `capacity` and after it, -inf and +inf. They are in the outer intervals too, but no centroid would
      bring them through a refresh.
    - From `missing` on, the bins with the ids -1, -2, ...: missing values, then each special value.
    """

    def __init__(
        self, capacity: int, n_special: int, categories: CategoryTable, has_categories: bool, has_links: bool
    ) -> None:
        self.capacity, self.n_special = capacity, n_special
        self.missing = capacity + 2
        self.pool = pool_size(capacity)
        self.width = 1
        self.size = filled((0,), 1)
        self.ids = filled((0, self.pool), 0)
        self.cuts = self.centers = filled((0, capacity), 0.0)
        self.flat_cuts = filled((0,), 0.0)  # the same memory as `cuts`
        self.special = filled((0, n_special), NAN)
        self.kinds = self.exact = filled((0,), 0)
        self.categories, self.has_categories = categories, has_categories
        self.has_links, self.links = has_links, filled((0, 1 + n_special, 3), 0.0)
        self.counts = filled((0, self.missing + 1 + n_special, 1), 0.0)
        self.renamer = Renamer(capacity)

    def arrays(self) -> list[View]:
        """Return the tables by slot, other than `counts`."""
        tables = [self.size, self.ids, self.cuts, self.centers, self.special, self.kinds, self.exact]
        return [*tables, self.links] if self.has_links else tables

    def reserve(self, slots: int, columns: int) -> None:
        """Make room for `slots` features and `columns` counts a row, or fail and change nothing."""
        known = self.counts.shape[0]
        slots, columns = room(known, slots), room(self.counts.shape[2], columns)
        if slots > known or columns > self.counts.shape[2]:
            size, ids = grown(self.size, (slots,), 1), grown(self.ids, (slots, self.pool), 0)
            np.asarray(ids)[known:] = np.arange(self.pool)
            cuts = grown(self.cuts, (slots, self.capacity), INF)
            centers = grown(self.centers, (slots, self.capacity), 0.0)
            special = grown(self.special, (slots, self.n_special), NAN)
            counts = grown(self.counts, (slots, self.counts.shape[1], columns), 0.0)
            kinds, exact = grown(self.kinds, (slots,), 0), grown(self.exact, (slots,), 0)
            links = grown(self.links, (slots, 1 + self.n_special, 3), 0.0) if self.has_links else self.links
            self.flat_cuts = flat(cuts)
            self.size, self.ids, self.cuts, self.centers = size, ids, cuts, centers
            self.special, self.counts = special, counts
            self.kinds, self.exact, self.links = kinds, exact, links

    def row_of(self, f: int, x: float) -> int:
        """Return the row of counts for a number, or for a category's key."""
        if math.isnan(x):
            return self.missing
        if self.has_categories and self.kinds[f]:
            x = math.floor(x)  # a key that is being learned has its spelling in the fraction
            group = self.categories.group_of(f, x)
            if group >= 0:
                return group
            return self.special_row(f, x) or self.missing + 1
        if self.n_special and self.special_row(f, x):
            return self.special_row(f, x)
        return self.interval(f, x)

    def host(self, f: int, b: int) -> int:
        """Return the row of the bin that a rule joins row `b` to, or else `b`."""
        for _ in range(2):  # a category to join may be a rare one, and their bin may be joined in turn
            if b < self.missing or not self.has_links or not self.links[f, b - self.missing, JOINED]:
                break
            b = self.row_of(f, self.links[f, b - self.missing, TARGET])
        return b

    def pooled(self, f: int, b: int, column: int) -> float:
        """Return a count of row `b` and of those joined to it; 0 if it is joined to another itself."""
        count: float = self.counts[f, b, column] if b < self.missing or not self.has_links else 0.0
        if self.has_links:
            for other in range(self.missing, self.counts.shape[1]):
                if self.host(f, other) == b:
                    count += self.counts[f, other, column]
        return count

    def hosts(self, f: int) -> list[int]:
        """Return for each of `rows` the place of its `host` among them."""
        rows = self.rows(f)
        return [rows.index(self.host(f, b)) if b >= self.missing else b for b in rows]

    def interval(self, f: int, x: float) -> int:
        """Return the place of the interval that holds a number.

        A lone value waits for each step of its search, so the default 16 bins are searched in two steps, by
        quarters. Arithmetic stands in for branches, which the processor could not predict.
        """
        j, n = f * self.capacity, self.capacity
        if n == 16:
            j += 4 * self._of_three(j + 3, 4, x)
            return j + self._of_three(j, 1, x) - f * 16
        while n > 1:
            half = n >> 1
            j += half * (self.flat_cuts[j + half - 1] < x)
            n -= half
        return j - f * self.capacity

    def _of_three(self, j: int, step: int, x: float) -> int:
        """Count the cut points below `x` among three that lie `step` apart."""
        below = 0
        for k in range(3):
            below += not self.flat_cuts[j + k * step] >= x
        return below

    def id_of(self, f: int, x: float) -> int:
        """Return the id of the bin that holds a value."""
        b = self.host(f, self.row_of(f, x)) if self.n_special or math.isnan(x) else self.interval(f, x)
        found: int = self.ids[f, b] if b < self.missing else self.missing - 1 - b
        return found

    def fetch(self, f: int) -> None:
        """Ask early for what `id_of` will read, if there is such a slot."""
        if cython.compiled and f < self.size.shape[0]:
            prefetch(cython.address(self.cuts[f, 0]))
            prefetch(cython.address(self.cuts[f, self.capacity - 1]))
            prefetch(cython.address(self.ids[f, 0]))

    def has_special(self, f: int) -> bool:
        """Tell whether a feature has special values, as every categorical one does."""
        return self.n_special > 0 and not math.isnan(self.special[f, 0])

    def special_row(self, f: int, x: float) -> int:
        """Return the row of a special value, or 0 for any other value."""
        for k in range(self.n_special):
            if self.special[f, k] == x:
                return self.missing + 1 + k
        return 0

    def rows(self, f: int) -> list[int]:
        """Return the row of each of a feature's bins: the intervals, then the others."""
        others = [self.missing + 1 + k for k in range(self.n_special) if not math.isnan(self.special[f, k])]
        return [*range(self.size[f]), self.missing, *others]

    def learn(self, row: Row) -> None:
        """Count each of a described row's values in its bin."""
        row.search(self.flat_cuts, self.capacity)
        weight, column, amount, sums = row.amounts[0], row.columns[1], row.amounts[1], row.columns.shape[0]
        for i in range(row.size):
            f, x = row.slots[i], row.values[i]
            if self.n_special or not math.isfinite(x):
                b = self.row_of(f, x)
                for k in range(sums):
                    self._count(f, b, x, row.columns[k], row.amounts[k])
            else:  # the usual case, with the two sums that every layout has spelt out
                b = row.found[i] - f * self.capacity
                self.counts[f, b, 0] += weight
                self.counts[f, b, column] += amount
                for k in range(2, sums):
                    self.counts[f, b, row.columns[k]] += row.amounts[k]

    def learn_line(self, f: int, values: View, columns: View, amounts: View, all_bins: bool) -> None:
        """Count one feature's values. `columns` and `amounts`, of shape (rows, sums), say what each adds.

        Without `all_bins` the finite values are left out, for a refresh that is about to recount them.
        """
        for r in range(values.shape[0]):
            if all_bins or not math.isfinite(values[r]):
                b = self.row_of(f, values[r])
                for k in range(columns.shape[1]):
                    self._count(f, b, values[r], columns[r, k], amounts[r, k])

    def _count(self, f: int, b: int, x: float, column: int, amount: float) -> None:
        self.counts[f, b, column] += amount
        if math.isinf(x):
            self.counts[f, self.capacity + 1 if x > 0 else self.capacity, column] += amount

    def recut(self, f: int, cuts: View, n: int, centroids: CentroidTable) -> None:
        """Adopt the first `n` of `cuts`, which the caller has checked."""
        # Walk up the old and the new intervals together, and tell the renamer what weight each pair shares.
        old = new = j = 0
        while old < self.size[f]:
            old_cut, new_cut, weight = self.cuts[f, old], cuts[new] if new < n else INF, 0.0
            while j < centroids.size[f] and centroids.means[f, j] <= min(old_cut, new_cut):
                weight += centroids.counts[f, j, 0]
                j += 1
            self.renamer.meet(new, old, weight)
            if old_cut <= new_cut:
                old += 1
            if new_cut <= old_cut:
                new += 1
        self.renamer.rename(self.ids, f, self.size[f], n + 1)
        self.size[f] = n + 1
        same = self.exact[f] > 0
        for b in range(self.capacity):
            new_cut = cuts[b] if b < n else INF
            if self.cuts[f, b] != new_cut:
                same = False
            self.cuts[f, b] = new_cut
        self.exact[f] = same
        self._recount(f, centroids)

    def regroup(self, f: int, groups: View, kind: int, naming: int, limit: int) -> None:
        """Adopt a group for each of the feature's entries in `categories`, with the rest of a refresh."""
        table, n, same = self.categories, 1, self.exact[f] > 0
        first = table.start[f]
        for j in range(groups.shape[0]):
            n = max(n, groups[j] + 1)
        shared = filled((n, self.size[f]), 0.0)
        # Nothing from here on can fail.
        for j in range(groups.shape[0]):
            old, new = table.marks[first + j, GROUP], max(groups[j], -1)
            if old >= 0 and new >= 0:
                shared[new, old] += table.counts[first + j, 0]
            if old != new:
                same = False
        for new in range(n):
            for old in range(self.size[f]):
                if shared[new, old] or new == old == 0:  # with nothing in common, the first id stays
                    self.renamer.meet(new, old, shared[new, old])
        self.renamer.rename(self.ids, f, self.size[f], n)
        self.exact[f] = same and n == self.size[f]
        self.size[f], self.kinds[f] = n, kind
        table.adopt(f, groups, naming, limit)
        if not self.exact[f]:
            self._count_groups(f)

    def _count_groups(self, f: int) -> None:
        """Add up the counts of the groups, and of the rare categories, from the categories' own."""
        table = self.categories
        for c in range(self.width):
            self.counts[f, self.missing + 1, c] = 0.0
            for b in range(self.capacity):
                self.counts[f, b, c] = 0.0
        for j in range(table.start[f], table.start[f] + table.size[f]):
            group = table.marks[j, GROUP]
            b = group if group >= 0 else self.missing + 1
            for c in range(self.width):
                self.counts[f, b, c] += table.counts[j, c]

    def _recount(self, f: int, centroids: CentroidTable) -> None:
        """Find each interval's centre from its centroids, and its counts too unless they are exact."""
        last, j = self.size[f] - 1, 0
        for b in range(last + 1):
            first = j
            while j < centroids.size[f] and centroids.means[f, j] <= self.cuts[f, b]:
                j += 1
            if j > first:
                self.centers[f, b] = centroids.mean_of(f, first, j)
            else:  # a bin that holds no centroid is represented by its finite edge
                self.centers[f, b] = self.cuts[f, min(b, last - 1)] if last else 0.0
            if self.exact[f]:
                continue
            for c in range(self.width):
                weight = 0.0
                for k in range(first, j):
                    weight += centroids.counts[f, k, c]
                self.counts[f, b, c] = weight
        if self.exact[f]:
            return
        for c in range(self.width):  # the infinities
            self.counts[f, 0, c] += self.counts[f, self.capacity, c]
            self.counts[f, last, c] += self.counts[f, self.capacity + 1, c]

    def total(self, f: int, column: int) -> float:
        """Return a column's sum over all the feature's bins."""
        total = 0.0
        for b in range(self.missing, self.counts.shape[1]):
            total += self.counts[f, b, column]
        for b in range(self.size[f]):
            total += self.counts[f, b, column]
        return total

    def in_use(self, f: int) -> int:
        """Count the intervals or groups, and those of the other bins that have held something."""
        n: int = self.size[f]
        for b in range(self.missing, self.counts.shape[1]):
            if self.pooled(f, b, 0) > 0:
                n += 1
        return n

    def share(self, f: int, b: int, column: int, smoothing: float) -> float:
        """Return the part of a class that falls in row `b`, after adding `smoothing` to every bin in use."""
        count = self.pooled(f, b, column)
        return (count + smoothing) / (self.total(f, column) + smoothing * self.in_use(f))

    def is_unused(self, f: int, b: int) -> bool:
        """Tell whether a bin that is not an interval has held nothing, and so is evidence of nothing."""
        return b >= self.missing and not self.pooled(f, b, 0)
