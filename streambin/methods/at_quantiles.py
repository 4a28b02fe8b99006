"""Cut points at given shares of the weight, for `Rule(quantiles=...)`."""

import bisect
import dataclasses
import itertools
import math
import sys

from streambin.core.centroids import blend
from streambin.core.method import Centroids, Evidence
from streambin.methods import _grid
from streambin.methods._base import Unsupervised

LARGEST = sys.float_info.max
# Bins get their names once a feature has had so many values, and while it remembers so many rows.
LEAST_VALUES, LEAST_ROWS = 16, 4.0
TAIL_ROWS = 10.0  # the outer rows that show how fast a tail thins out
# A cut "just below" a value lies within these shares of the gap to a neighbour, and of the value's size.
OF_GAP, OF_SIZE, OF_LONE_VALUE = 1e-3, 1e-4, 1e-9


@dataclasses.dataclass(frozen=True)
class AtQuantiles(Unsupervised):
    """Cuts so that the next value falls at or below each cut point with the chance given in `shares`.

    Of n sorted values, the i-th has i / (n + 1) of new ones below it, whatever their distribution. So the
    cut for a share q lies at the rank q (n + 1), as with NumPy's `method="weibull"`. Equal values cannot be
    parted, and go whole to the bin that holds the middle of their ranks: a constant is in the middle bin.

    Ties can leave a bin without a value. It is dropped, unless the bins are `named`. Then there is a cut
    point for every share or none at all, so that a bin's place always tells its name.
    """

    shares: tuple[float, ...]
    named: bool = False

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        if not isinstance(centroids, Evidence):
            raise TypeError("this method runs only inside a Discretizer")
        ranks = _Ranks(centroids)
        if self.named and (centroids.seen < LEAST_VALUES or ranks.rows < LEAST_ROWS):
            return []
        cuts = [ranks.cut(share) for share in self.shares]
        return _spread_out(cuts, ranks) if self.named else _without_empty_bins(cuts, ranks)


class _Ranks:
    """The value at each rank, as a line through the centroids.

    The centroid `j` has the ranks from `first[j]` to `last[j]`, which count from 1. A run of equal values has
    those of its first and its last row. Any other centroid is a mean, and stands at the middle of its rows.
    """

    def __init__(self, evidence: Evidence) -> None:
        self.means: list[float] = evidence.means.tolist()
        self.weights: list[float] = (evidence.weights / evidence.row).tolist()
        self.tied: list[bool] = evidence.tied.tolist()
        self.low, self.high = min(evidence.low, self.means[0]), max(evidence.high, self.means[-1])
        under, over = (weight / evidence.row for weight in evidence.infinite)
        edges = list(itertools.accumulate(self.weights, initial=under + 0.5))
        self.rows = edges[-1] - 0.5 + over
        self.lowest, self.highest = under + 1, self.rows - over  # the ranks of `low` and `high`
        self.first, self.last = [], []
        for edge, weight, tied in zip(edges, self.weights, self.tied, strict=False):
            margin = min(weight, 1.0) / 2 if tied else weight / 2
            self.first.append(edge + margin)
            self.last.append(edge + weight - margin)

    def cut(self, share: float) -> float:
        rank, means = share * (self.rows + 1), self.means
        j = bisect.bisect_right(self.first, rank) - 1
        if j < 0:
            return self._in_tail(rank, -1)
        if rank <= self.last[j]:
            return means[j] if 2 * rank >= self.first[j] + self.last[j] else self.just_below(means[j])
        if j == len(means) - 1:
            return self._in_tail(rank, 1)
        cut = blend(means[j], means[j + 1], (rank - self.last[j]) / (self.first[j + 1] - self.last[j]))
        return min(cut, math.nextafter(means[j + 1], -math.inf))

    def _in_tail(self, rank: float, side: int) -> float:
        """Return the cut at a rank beyond the lowest centroid (`side` -1) or the highest (1)."""
        # Here ranks count from that side.
        if side < 0:
            j, extreme, at_extreme, at_mean = 0, self.low, self.lowest, self.first[0]
        else:
            j, extreme, top = -1, self.high, self.rows + 1
            rank, at_extreme, at_mean = top - rank, top - self.highest, top - self.last[-1]
        if rank > at_extreme and at_mean > at_extreme:
            share = min((rank - at_extreme) / (at_mean - at_extreme), 1.0)
            cut = extreme * (1 - share) + self.means[j] * share
        else:
            # The rows are too few to reach this share, so the tail is taken to go on thinning exponentially.
            cut = extreme + side * self._tail_scale(side) * -math.log(min(max(rank, 1e-300), 1.0))
        cut = max(-LARGEST, min(cut, LARGEST)) if cut == cut else extreme
        return max(cut, self.means[-1]) if side > 0 else min(cut, self.just_below(self.means[0]))

    def _tail_scale(self, side: int) -> float:
        """Return the mean distance of the outer rows from the next one, which is an exponential's scale."""
        outer, held = [], 0.0
        for mean, weight in zip(self.means[::-side], self.weights[::-side], strict=True):
            if held + weight > min(TAIL_ROWS, self.rows / 2):
                break
            outer.append((mean, weight))
            held += weight
        return sum(abs(one - mean) * (weight / held) for one, weight in outer)

    def just_below(self, value: float) -> float:
        """Return a short decimal under `value`, with no room for a real value between the two."""
        j = bisect.bisect_left(self.means, value)
        gaps = [abs(value - mean) for mean in self.means[max(j - 1, 0) : j + 2] if mean != value]
        if gaps:
            margin = min(OF_GAP * min(gaps), OF_SIZE * (abs(value) or LARGEST))
        else:
            margin = OF_LONE_VALUE * (abs(value) or 1.0)
        low = max(min(value - margin, math.nextafter(value, -math.inf)), -LARGEST)
        return _grid.shortest(low, value)


def _without_empty_bins(cuts: list[float], ranks: _Ranks) -> list[float]:
    """Of the cut points in one gap between runs of equal values, keep the first; and none outside them."""
    kept: dict[tuple[int, float], float] = {}
    n = len(ranks.means)
    for cut in sorted(cuts):
        j = bisect.bisect_right(ranks.means, cut)
        if not all(ranks.tied[max(j - 1, 0) : j + 1]):
            kept[j, cut] = cut
        elif 0 < j < n:
            kept.setdefault((j, 0.0), cut)
    return list(kept.values())


def _spread_out(cuts: list[float], ranks: _Ranks) -> list[float]:
    """Make the cut points strictly increasing, without moving any past a centroid."""
    spread: list[float] = []
    for cut, same in itertools.groupby(itertools.accumulate(cuts, max)):
        n = len(list(same))
        # Cuts at a run of equal values go on above it, and those just below one go on downwards.
        step = cut - ranks.just_below(cut) if n > 1 else 0.0
        start = cut if cut in ranks.means else cut - (n - 1) * step
        spread += [start + k * step for k in range(n)]
    # Only among neighbouring doubles, or at the ends of their range, is there anything left to do.
    floor, ceiling = -math.inf, math.inf
    for k, cut in enumerate(spread):
        floor = spread[k] = max(cut, math.nextafter(floor, math.inf))
    for k in reversed(range(len(spread))):
        ceiling = spread[k] = min(spread[k], math.nextafter(ceiling, -math.inf))
    return spread
