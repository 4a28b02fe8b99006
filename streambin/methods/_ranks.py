"""The value at each rank of a feature, from which the rule `quantiles` takes its cut points."""

import itertools
import math
import sys

from streambin.core import method_input
from streambin.core.arrays import filled
from streambin.core.centroids import blend
from streambin.core.method import Evidence
from streambin.core.state import State
from streambin.methods import _grid

INF, LARGEST = float("inf"), sys.float_info.max
# Bins get their names once a feature has had so many values, and while it remembers so many rows.
LEAST_VALUES, LEAST_ROWS = 16, 4.0
TAIL_ROWS = 10.0  # the outer rows that show how fast a tail thins out
# A cut "just below" a value lies within these shares of the gap to a neighbour, and of the value's size.
OF_GAP, OF_SIZE, OF_LONE_VALUE = 1e-3, 1e-4, 1e-9
MEAN, WEIGHT, TIED, FIRST, LAST = range(5)  # the lines of `Ranks.lines`


def of_evidence(evidence: Evidence) -> "Ranks":
    ranks, row = Ranks(len(evidence.means), evidence.seen), evidence.row
    for j in range(ranks.n):
        ranks.put(j, float(evidence.means[j]), float(evidence.weights[j]) / row, bool(evidence.tied[j]))
    ranks.count(evidence.low, evidence.high, evidence.infinite[0] / row, evidence.infinite[1] / row)
    return ranks


def of_table(state: State, f: int) -> "Ranks":
    """Return the ranks that `method_input.of` would lead to."""
    table, bins, scale = state.centroids, state.bins, state.layout.one_row(0)
    row, tied_above = method_input.row_weight(state), method_input.tied_above(state, f)
    ranks = Ranks(table.size[f], state.seen[f])
    for j in range(ranks.n):
        weight = table.counts[f, j, 0]
        ranks.put(j, table.means[f, j], weight / scale / row, weight > tied_above)
    under, over = bins.counts[f, bins.capacity, 0], bins.counts[f, bins.capacity + 1, 0]
    ranks.count(table.low[f], table.high[f], under / scale / row, over / scale / row)
    return ranks


class Ranks:
    """The value at each rank, as a line through `n` centroids. `put` each of them, and then `count`.

    `lines`, of shape (5, n), has each centroid's mean, its weight in rows, whether it is a run of tied
    values, and its first and last rank, which count from 1. A run has those of its first and its last row.
    Any other centroid is a mean, and stands at the middle of its rows.
    """

    def __init__(self, n: int, seen: int) -> None:
        self.n, self.seen = n, seen
        self.lines = filled((5, n), 0.0)

    def put(self, j: int, mean: float, weight: float, tied: bool) -> None:
        self.lines[MEAN, j], self.lines[WEIGHT, j], self.lines[TIED, j] = mean, weight, tied

    def count(self, low: float, high: float, under: float, over: float) -> None:
        """Find the ranks, given the finite extremes and the rows of -inf and of +inf."""
        self.low, self.high = min(low, self.mean(0)), max(high, self.mean(self.n - 1))
        edge = under + 0.5
        for j in range(self.n):
            weight = self.lines[WEIGHT, j]
            margin = min(weight, 1.0) / 2 if self.lines[TIED, j] else weight / 2
            self.lines[FIRST, j], self.lines[LAST, j] = edge + margin, edge + weight - margin
            edge += weight
        self.rows = edge - 0.5 + over
        self.lowest, self.highest = under + 1, self.rows - over  # the ranks of `low` and `high`

    def mean(self, j: int) -> float:
        mean: float = self.lines[MEAN, j]
        return mean

    def up_to(self, line: int, x: float) -> int:
        """Count the centroids whose number in a rising `line` is at most `x`."""
        low, high = 0, self.n
        while low < high:
            middle = (low + high) // 2
            if x < self.lines[line, middle]:
                high = middle
            else:
                low = middle + 1
        return low

    def cut_points(self, shares: tuple[float, ...], named: bool) -> list[float]:
        if named and (self.seen < LEAST_VALUES or self.rows < LEAST_ROWS):
            return []
        cuts = [self._cut(share) for share in shares]
        if not named:
            return _without_empty_bins(cuts, self)
        for k in range(1, len(cuts)):
            if cuts[k] <= cuts[k - 1]:
                return _spread_out(cuts, self)
        return cuts

    def _cut(self, share: float) -> float:
        rank = share * (self.rows + 1)
        j = self.up_to(FIRST, rank) - 1
        if j < 0:
            return self._in_tail(rank, -1)
        mean, first, last = self.mean(j), self.lines[FIRST, j], self.lines[LAST, j]
        if rank <= last:
            return mean if 2 * rank >= first + last else self.just_below(mean)
        if j == self.n - 1:
            return self._in_tail(rank, 1)
        cut = blend(mean, self.mean(j + 1), (rank - last) / (self.lines[FIRST, j + 1] - last))
        return min(cut, math.nextafter(self.mean(j + 1), -INF))

    def _in_tail(self, rank: float, side: int) -> float:
        """Return the cut at a rank beyond the lowest centroid (`side` -1) or the highest (1)."""
        # Here ranks count from that side.
        if side < 0:
            mean, extreme, at_extreme, at_mean = self.mean(0), self.low, self.lowest, self.lines[FIRST, 0]
        else:
            mean, extreme, top = self.mean(self.n - 1), self.high, self.rows + 1
            rank, at_extreme, at_mean = top - rank, top - self.highest, top - self.lines[LAST, self.n - 1]
        if rank > at_extreme and at_mean > at_extreme:
            share = min((rank - at_extreme) / (at_mean - at_extreme), 1.0)
            cut = extreme * (1 - share) + mean * share
        else:
            # The rows are too few to reach this share, so the tail is taken to go on thinning exponentially.
            cut = extreme + side * self._tail_scale(side) * -math.log(min(max(rank, 1e-300), 1.0))
        cut = extreme if math.isnan(cut) else max(-LARGEST, min(cut, LARGEST))
        return max(cut, mean) if side > 0 else min(cut, self.just_below(mean))

    def _tail_scale(self, side: int) -> float:
        """Return the mean distance of the outer rows from the next one, which is an exponential's scale."""
        outermost = 0 if side < 0 else self.n - 1
        innermost = self.n - 1 - outermost
        inner, held, scale = outermost, 0.0, 0.0
        while inner != innermost and held + self.lines[WEIGHT, inner] <= min(TAIL_ROWS, self.rows / 2):
            held += self.lines[WEIGHT, inner]
            inner -= side
        for k in range(abs(inner - outermost)):
            j = outermost - side * k
            scale += abs(self.mean(j) - self.mean(inner)) * (self.lines[WEIGHT, j] / held)
        return scale

    def just_below(self, value: float) -> float:
        """Return a short decimal under `value`, with no room for a real value between the two."""
        j = self.up_to(MEAN, math.nextafter(value, -INF))
        near = [self.mean(k) for k in range(max(j - 1, 0), min(j + 2, self.n))]
        gaps = [abs(value - mean) for mean in near if mean != value]
        if gaps:
            margin = min(OF_GAP * min(gaps), OF_SIZE * (abs(value) or LARGEST))
        else:
            margin = OF_LONE_VALUE * (abs(value) or 1.0)
        low = max(min(value - margin, math.nextafter(value, -INF)), -LARGEST)
        return _grid.shortest(low, value)


def _without_empty_bins(cuts: list[float], ranks: Ranks) -> list[float]:
    """Of the cut points in one gap between runs of equal values, keep the first; and none outside them."""
    kept: dict[tuple[int, float], float] = {}
    for cut in sorted(cuts):
        j = ranks.up_to(MEAN, cut)
        if not (ranks.lines[TIED, max(j - 1, 0)] and ranks.lines[TIED, min(j, ranks.n - 1)]):
            kept[j, cut] = cut
        elif 0 < j < ranks.n:
            kept.setdefault((j, 0.0), cut)
    return list(kept.values())


def _spread_out(cuts: list[float], ranks: Ranks) -> list[float]:
    """Make the cut points strictly increasing, without moving any past a centroid."""
    spread: list[float] = []
    for cut, same in itertools.groupby(itertools.accumulate(cuts, max)):
        n = len(list(same))
        # Cuts at a run of equal values go on above it, and those just below one go on downwards.
        step = cut - ranks.just_below(cut) if n > 1 else 0.0
        is_at_a_run = ranks.mean(max(ranks.up_to(MEAN, cut) - 1, 0)) == cut
        start = cut if is_at_a_run else cut - (n - 1) * step
        spread += [start + k * step for k in range(n)]
    # Only among neighbouring doubles, or at the ends of their range, is there anything left to do.
    floor, ceiling = -INF, INF
    for k, cut in enumerate(spread):
        floor = spread[k] = max(cut, math.nextafter(floor, INF))
    for k in reversed(range(len(spread))):
        ceiling = spread[k] = min(spread[k], math.nextafter(ceiling, -INF))
    return spread
