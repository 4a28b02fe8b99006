"""A method under a trend, a least share or count, and rounding."""

import dataclasses
import math
from typing import Any

import numpy as np

from streambin.core.method import Centroids, Evidence, Floats, Method
from streambin.core.shrinkage import targets_differ
from streambin.methods import _grid, _wild_targets
from streambin.methods._camna import deviates
from streambin.methods._intervals import critical
from streambin.methods._solver import EVENNESS, LIKELIHOOD, SQUARES, Solver
from streambin.methods.kmeans import KMeans

# The directions that each trend may start in, and whether it may turn.
TRENDS = {
    "none": ((0,), False),
    "up": ((1,), False),
    "down": ((-1,), False),
    "monotonic": ((1, -1), False),
    "peak": ((1,), True),
    "valley": ((-1,), True),
    "auto": ((1, -1), True),
}
# In log-likelihood. A trend already keeps noise out, so under one a bin costs little.
BIN_UNDER_A_TREND = 0.5
TURN = 4.0  # what a turn must gain, under the trend "auto"
NEARLY = 1 - 1e-12  # so that a bin of exactly the least share is not lost to rounding
MAX_CELLS = 256  # the search takes the cube of this many steps


@dataclasses.dataclass(frozen=True)
class Ruled:
    """Chooses among the cut points of `base`, or with None, among all the gaps between centroids.

    The candidate cuts part the centroids into *cells*, and a `Solver` joins those into the best bins that
    meet the rules. Among all the gaps, each bin has a cost, which keeps noise out. A base method has already
    judged its cuts, so there a bin is free, and a cut goes only if it breaks a rule. The search is exact, and
    much slower than the greedy joins of `CAMNA`, so a feature under rules is refreshed less often.
    """

    base: Method | None
    trend: str = "none"
    min_share: float = 0.0
    round_to: float | str | None = None
    supervised: bool = True
    min_events: int = 0

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        if not isinstance(centroids, Evidence):
            raise TypeError("this method runs only inside a Discretizer, which gives it the targets")
        means, present = centroids.means, int(np.count_nonzero(np.add.reduce(centroids.outcomes)))
        # Labels say something once there is a numeric target, or a second class.
        informative = self.supervised and present >= (1 if centroids.numeric else 2)
        if self.min_events and not informative:
            return []
        base = self.base
        if base is None and not informative:
            base = KMeans(max(2, math.isqrt(len(means))))
        starts, cuts = self._candidates(centroids, base, max_bins)
        if len(starts) and (base is None or self.trend != "none" or self.min_share or self.min_events):
            cells, versions = [0, *starts.tolist()], [centroids.outcomes]
            # A trend must hold for the means as they are shown, wild targets and all.
            if centroids.numeric and informative and self.trend == "none":
                versions += _wild_targets.tamed(centroids.outcomes)
            # Huge targets that make a pattern are no strays, so they are left out only if that shows more.
            found = [
                self._best(centroids, one, cells, informative, base is None, max_bins) for one in versions
            ]
            chosen = max(found, key=len)
            starts, cuts = starts[chosen], cuts[chosen]
        if self.round_to == "auto":
            return list(map(_grid.shortest, means[starts - 1].tolist(), means[starts].tolist()))
        return list(cuts.tolist())

    def _candidates(self, centroids: Evidence, base: Method | None, max_bins: int) -> tuple[Any, Floats]:
        """Return the first centroid above each of the cuts to choose among, and those cuts."""
        means = centroids.means
        if base is None:
            cuts = self.gaps(means)
            (gaps,) = (~np.isnan(cuts)).nonzero()
            starts, cuts = gaps + 1, cuts[gaps]
        else:
            cuts = np.array(list(base.cut_points(centroids, max_bins)), dtype=np.float64)
            if isinstance(self.round_to, float):
                cuts = _grid.nearest(cuts, self.round_to)
            # One cut for each gap, and none that would leave a bin without a centroid.
            starts, first = np.unique(means.searchsorted(cuts, side="right"), return_index=True)
            inner = (starts > 0) & (starts < len(means))
            starts, cuts = starts[inner], cuts[first[inner]]
        if len(starts) >= MAX_CELLS:  # keep those that share the weight out evenly
            below = centroids.loads.cumsum()[starts - 1]
            kept = np.unique(below.searchsorted(np.linspace(0, below[-1], MAX_CELLS - 1)))
            starts, cuts = starts[kept], cuts[kept]
        return starts, cuts

    def gaps(self, means: Floats) -> Floats:
        """Return the cut point that each pair of neighbours would get, or NaN if the step allows none."""
        low, high = means[:-1], means[1:]
        if isinstance(self.round_to, float):
            return _grid.between(low, high, self.round_to)
        middle = low / 2 + high / 2
        return np.where((low <= middle) & (middle < high), middle, low)

    def _best(
        self,
        evidence: Evidence,
        by_centroid: Floats,
        cells: list[int],
        informative: bool,
        free: bool,
        max_bins: int,
    ) -> list[int]:
        """Return which of the cuts between these cells to keep, given the outcomes `by_centroid`."""
        loads, outcomes = evidence.loads, by_centroid
        if len(cells) < len(loads):
            loads, outcomes = np.add.reduceat(loads, cells), np.add.reduceat(outcomes, cells)
        weight, *whole = evidence.whole.tolist()
        solver, least = Solver(len(cells)), self.min_share * weight * NEARLY
        trend = self.trend if informative else "none"
        if not informative:
            solver.rate((loads / weight).data, np.zeros((len(cells), 2)).data, EVENNESS, least / weight, 0.0)
        elif evidence.numeric:
            solver.rate(loads.data, _standardised(outcomes, by_centroid).data, SQUARES, least, 0.0)
            significant = max(math.log(outcomes[:, 0].sum()), 3.0)
        else:
            solver.rate(loads.data, outcomes.data, LIKELIHOOD, least, whole[1] / sum(whole))
            if self.min_events:
                solver.require(outcomes, self.min_events)
            strict = deviates(sum(whole))[0]
            significant = critical(strict, len(whole) - 1) / 2 if trend == "none" else BIN_UNDER_A_TREND
        if not (free and informative):
            starts = best_starts(solver, trend, 0.0, max_bins)
        elif not evidence.numeric:
            starts = best_starts(solver, trend, significant, max_bins)
        else:
            # A feature that has shown that it is not noise may have finer bins.
            for cost in (significant + 2, significant / 2):
                starts = _robust(best_starts(solver, trend, cost, max_bins), outcomes, cost)
                if not starts:
                    break
        return [start - 1 for start in starts]


def _robust(starts: list[int], cells: Floats, cost: float) -> list[int]:
    """Join neighbours that differ only through a few wild targets, by a test on their own spreads."""
    while starts:
        weight, total, squares = np.add.reduceat(cells, [0, *starts]).T
        sides = np.array([[part[:-1], part[1:]] for part in (weight, total, squares)])
        with np.errstate(all="ignore"):
            pooled, means = sides[1].sum(axis=0) / sides[0].sum(axis=0), sides[1] / sides[0]
            spreads = sides[2] / sides[0] - pooled * (2 * means - pooled)
            scores = np.nan_to_num((means[0] - means[1]) ** 2 / (2 * (spreads / sides[0]).sum(axis=0)))
        if scores.min() >= cost:
            break
        del starts[scores.argmin()]
    return starts


def best_starts(solver: Solver, trend: str, cost: float, max_bins: int) -> list[int]:
    """Return the cell at which each bin but the first starts."""
    directions, may_turn = TRENDS[trend]
    for limit in (0, max_bins):  # the limit seldom binds, and is slow to search under
        found = [solver.solve(direction, may_turn, cost, limit) for direction in directions]
        options = [pair[0] for pair in found]
        if may_turn:
            turn_cost = TURN if trend == "auto" else 0.0
            options += [(score - turn_cost, starts) for _, (score, starts) in found]
        best: list[int] = max(options, key=lambda option: option[0])[1]
        if len(best) < max_bins:
            break
    return best


def target_noise(sums: Floats) -> float:
    """Return the targets' variance within centroids or categories, or infinity if all targets are equal.

    `sums` has a row for each: the weight, and the sums of the target and of its square.
    """
    held = sums[sums[:, 0] > 0]
    weight, total, squares = held.sum(axis=0).tolist()
    spread = max(squares - total * (total / weight), 0.0) / weight
    if not targets_differ(spread, squares, weight):
        return math.inf
    within = max(squares - float((held[:, 1] * (held[:, 1] / held[:, 0])).sum()), 0.0)
    # Two imaginary rows at the whole spread keep a few rows from looking free of noise.
    noise: float = (within + 2 * spread) / (max(weight - len(held), 0.0) + 2)
    return noise


def _standardised(cells: Floats, centroids: Floats) -> Floats:
    """Centre the targets, and scale them so that a bin's squared sum over its weight is a log-likelihood."""
    weight, total, _ = centroids.sum(axis=0).tolist()
    centred = cells[:, 1] - cells[:, 0] * (total / weight)
    return np.column_stack([cells[:, 0], centred / math.sqrt(2 * target_noise(centroids))])
