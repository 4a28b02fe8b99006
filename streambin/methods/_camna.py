"""The default method once it has two classes, on arrays or straight from a model's table."""

import math
import statistics

from streambin.core.arrays import filled
from streambin.core.centroids import CentroidTable, Cutter
from streambin.core.layout import Layout
from streambin.core.method import Centroids
from streambin.methods._intervals import Intervals, critical, intervals_of

# The significance level falls as evidence grows; a fixed one would keep about ten bins of pure noise.
MAX_LEVEL = 0.1
LEVEL_TIMES_WEIGHT = 5.0
SAME_MAJORITY_STRICTER = 4.0
# The squared deviate that a feature must reach to be cut at all: that of the 5% level if it has one gap, and
# for each cut so much more times the log of the gaps, among which the cut was chosen.
ONE_GAP, PER_CUT = 2.7, 1.35
YOUNG = 50.0  # with fewer rows that test would hold back most true cuts too, and a first guess serves better
# Fine bins are also cut into equal parts: n of them from n * n times this weight, up to the most.
PART_WEIGHT, MOST_PARTS = 8.0, 10.0
_QUANTILE = statistics.NormalDist().inv_cdf


def deviates(weight: float) -> tuple[float, float]:
    """Return the normal deviates that are significant between equal majorities, and between others."""
    level = min(MAX_LEVEL, LEVEL_TIMES_WEIGHT / weight)
    return -_QUANTILE(level / SAME_MAJORITY_STRICTER), -_QUANTILE(level)


def _rounded(weight: float) -> float:
    """Drop the last 13 bits (Veltkamp), in which the sums of the same rows differ from feature to feature."""
    spread = weight * 8193.0
    return spread - (spread - weight)


def _is_more_than_noise(intervals: Intervals, n: int) -> bool:
    """Test the feature as a whole. Among its many gaps, some pair of neighbours often differs by chance."""
    if intervals.weight < YOUNG:
        return True
    choice = PER_CUT * math.log(intervals.size - 1)
    return intervals.stands_out(n, math.sqrt(ONE_GAP + choice), math.sqrt(ONE_GAP + 2 * choice))


def _set_level(intervals: Intervals, agreeing: float, differing: float) -> None:
    for k in range(intervals.n_classes - 1):
        intervals.critical[2 * k] = critical(agreeing, k + 1)
        intervals.critical[2 * k + 1] = critical(differing, k + 1)


def _polish(intervals: Intervals, max_bins: int, fine: bool) -> int:
    """Turn joined intervals into bins. Return their number; their bounds are then in `intervals.edges`."""
    n = intervals.left
    # Greedy joins leave a cut near its best place but seldom on it, and wandering cuts blur bin ids.
    for i in range(1, n):
        intervals.edges[i] = intervals.moved_cut(
            intervals.edges[i - 1], intervals.edges[i], intervals.edges[i + 1]
        )
    if not fine:
        return 1 if n > 1 and not _is_more_than_noise(intervals, n) else n
    parts = math.floor(min(MOST_PARTS, math.sqrt(intervals.weight / PART_WEIGHT)))
    return intervals.divide(n, max_bins, parts)


def cut_points(centroids: Centroids, max_bins: int, fine: bool) -> list[float]:
    intervals = intervals_of(centroids)
    agreeing, differing = deviates(intervals.weight)
    _set_level(intervals, agreeing, differing)
    intervals.join(max_bins, False)
    n = _polish(intervals, max_bins, fine)
    return [intervals.cut_before(intervals.edges[i]) for i in range(1, n)]


class TableCutter(Cutter):
    """Gives what `cut_points` gives, but reads a model's centroids in place and reuses its arrays.

    A feature that lacks two classes must go the slow way. The one that is being cut is in `intervals`. If
    another is to follow, it is joined at the same time, and waits in `spare` as the one that is `ready`.
    """

    def __init__(self, fine: bool = False) -> None:
        Cutter.__init__(self)
        self.fine = fine
        self.intervals = self.spare = Intervals(0, 0)
        self.columns = filled((0,), 0)
        self.weight = self.agreeing = self.differing = 0.0  # a row's features mostly hold the same weight

    def cut(self, table: CentroidTable, f: int, following: int, layout: Layout, max_bins: int) -> int:
        is_joined, self.ready = f == self.ready, -1
        intervals = self.spare if is_joined else self._joined(table, f, following, layout, max_bins)
        if intervals is None:
            return -1
        n = _polish(intervals, max_bins, self.fine)
        for j in range(1, n):
            self.cuts[j - 1] = intervals.cut_before(intervals.edges[j])
        return max(n - 1, 0)

    def _joined(
        self, table: CentroidTable, f: int, following: int, layout: Layout, max_bins: int
    ) -> Intervals | None:
        """Return a feature's intervals after their joins, and if possible make the `following` one ready."""
        classes = (table.width - layout.fixed) // layout.stride
        if classes > self.columns.shape[0] or table.capacity > self.cuts.shape[0]:
            self.intervals, self.spare, self.cuts, self.columns = (
                Intervals(table.capacity, classes),
                Intervals(table.capacity, classes),
                filled((table.capacity,), 0.0),
                filled((classes,), 0),
            )
        # Python runs here, and so may a signal's handler that refreshes. So nothing is filled in yet.
        agreeing, differing = self._deviates(table, f, layout)
        next_agreeing, next_differing = self._deviates(table, following, layout)
        if not self._fill(self.intervals, table, f, layout):
            return None
        _set_level(self.intervals, agreeing, differing)
        if following >= 0 and self._fill(self.spare, table, following, layout):
            _set_level(self.spare, next_agreeing, next_differing)
            self.intervals.join_beside(self.spare, max_bins)
            self.ready = following
        else:
            self.intervals.join(max_bins, False)
        return self.intervals

    def _deviates(self, table: CentroidTable, f: int, layout: Layout) -> tuple[float, float]:
        """Return the `deviates` for the labelled weight of a feature, if there is one and it has any."""
        weight, column = 0.0, layout.fixed
        while f >= 0 and column < table.width:
            for j in range(table.size[f]):
                weight += table.counts[f, j, column]
            column += layout.stride
        weight = _rounded(weight / layout.one_row(0))
        if weight > 0 and weight != self.weight:
            agreeing, differing = deviates(weight)
            self.weight, self.agreeing, self.differing = weight, agreeing, differing
        return self.agreeing, self.differing

    def _fill(self, intervals: Intervals, table: CentroidTable, f: int, layout: Layout) -> bool:
        """Copy a feature's centroids, or return False if they lack two classes."""
        n, scale, present = table.size[f], layout.one_row(0), table.classes_of(f, layout, self.columns)
        if present < 2:
            return False
        for c in range(present):
            column = self.columns[c]
            for j in range(n):
                intervals.held[j * present + c] = table.counts[f, j, column] / scale
        for j in range(n):
            intervals.means[j] = table.means[f, j]
        intervals.keep(n, present)
        return intervals.weight > 0


class FineCutter(TableCutter):
    """The same for "camna-fine". A state makes its cutter with no arguments."""

    def __init__(self) -> None:
        TableCutter.__init__(self, True)
