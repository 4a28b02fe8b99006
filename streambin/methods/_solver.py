"""The best bins under a trend, a least weight and a most number, by dynamic programming over the last bin."""

import math
from typing import Any

import numpy as np

from streambin.core.arrays import View, filled

INF, NAN = float("inf"), float("nan")
TIE = 1e-12  # rates and scores this close are equal but for rounding
ALMOST = 1 - 1e-6  # so that a count which is the difference of two large sums is not lost to rounding
SCORE, RATE, SMOOTHED = 0, 1, 2  # the last axis of `bins`
STRAIGHT, TURNED, ORIGIN = 0, 1, 2  # the last axis of `best`, where each of the two has an origin
# What the bins should explain: the classes, a numeric target, or nothing but their own weight.
LIKELIHOOD, SQUARES, EVENNESS = 0, 1, 2


class Solver:
    """Joins `n` neighbouring cells into the bins that have the best total score, with their rates in a trend.

    Whether a bin may come next depends only on the bin before it, and on whether the trend has turned yet.
    So it is enough to know the best way to reach each possible last bin. That gives the exact optimum, which
    greedy joins under a trend do not. The price is time by up to the cube of `n`, and memory by its square.

    Call `rate`, and then `solve` as often as wanted. The bin of the cells `i` to `j - 1` is at `[j, i]`.

    | Array | Shape | Holds |
    |---|---|---|
    | `bins` | (n + 1, n, 3) | Each bin's score, or -inf if it is too light; its rate; and that smoothed |
    | `best` | (layers, n + 1, n, 4) | The best total up to each bin, straight and turned; their origins |

    `best` lasts for one `solve`. Under a limit on the bins it has a layer for each number of cuts, and
    otherwise one. An origin is twice the start of the bin before, plus 1 if the trend had turned by then.
    """

    def __init__(self, n: int) -> None:
        self.n = n
        self.bins = filled((n + 1, n, 3), -INF)
        self.ranked, self.scores = filled((n,), 0), filled((n,), 0.0)

    def rate(self, loads: View, outcomes: View, kind: int, least: float, prior: float) -> None:
        """Score every bin that weighs `least` or more, and that of all the cells.

        A bin's rate is the share of the second outcome, or the mean target. Its smoothed rate, which orders
        the weights of evidence, has one more row at the `prior` rate.
        """
        sums = filled((outcomes.shape[1],), 0.0)
        by_classes, by_squares = kind == LIKELIHOOD, kind == SQUARES
        for j in range(1, self.n + 1):
            weight = 0.0
            for c in range(sums.shape[0]):
                sums[c] = 0.0
            for i in range(j - 1, -1, -1):
                weight += loads[i]
                total = score = 0.0
                for c in range(sums.shape[0]):
                    sums[c] += outcomes[i, c]
                    total += sums[c]
                if weight < least and j - i < self.n:
                    continue
                rate = smoothed = NAN
                if by_classes:
                    for c in range(sums.shape[0]):
                        if 0 < sums[c] < total:
                            score += sums[c] * math.log(sums[c] / total)
                    if total > 0:
                        rate = sums[1] / total
                    smoothed = (sums[1] + prior) / (total + 1)
                elif not by_squares:
                    score = -weight * math.log(weight)
                elif sums[0] > 0:  # the weight that has a target, which the sum of the targets follows
                    rate = smoothed = sums[1] / sums[0]
                    score = sums[1] * rate
                self.bins[j, i, SCORE], self.bins[j, i, RATE] = score, rate
                self.bins[j, i, SMOOTHED] = smoothed

    def take_scores(self, other: "Solver") -> None:
        """Score the bins as another solver of the same cells does, and keep these rates."""
        np.asarray(self.bins)[..., SCORE] = np.asarray(other.bins)[..., SCORE]

    def require(self, counts: Any, least: float) -> None:
        """Rule out each bin that has under `least` of some class, but for that of all the cells."""
        sums = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)])
        too_few = (sums[:, None] - sums[None, : self.n]).min(axis=2) < least * ALMOST
        too_few[self.n, 0] = False
        np.asarray(self.bins)[too_few, SCORE] = -INF

    def solve(self, direction: float, may_turn: bool, cost: float, max_bins: int) -> list[Any]:
        """Return the best score and where its bins start, without a turn, and then with one if it `may_turn`.

        The rate rises first if `direction` is 1, falls first if it is -1, and is free if it is 0. Each bin
        costs `cost`. A `max_bins` of 0 is no limit, and is that many times faster.
        """
        n, layers = self.n, max(max_bins, 1)
        step = 1 if max_bins else 0  # from the layer of a bin to that of the next
        best = filled((layers, n + 1, n, 4), -INF)
        for j in range(1, n + 1):
            best[0, j, 0, STRAIGHT] = self.bins[j, 0, SCORE] - cost
        for i in range(1, n):
            for layer in range(step, min(layers, i + 1)):
                self._extend(best, layer - step, layer, i, STRAIGHT, direction, cost)
                if may_turn:
                    self._extend(best, layer - step, layer, i, TURNED, -direction, cost)
        found = [self._trace(best, step, STRAIGHT)]
        if may_turn:
            found.append(self._trace(best, step, TURNED))
        return found

    def _trace(self, best: View, step: int, turned: int) -> tuple[float, list[int]]:
        """Find the best last bin, and follow its origins back. Return its total, and where the bins start."""
        top, layer, i, j = -INF, 0, 0, self.n
        for below in range(best.shape[0]):
            for k in range(self.n):
                score = best[below, j, k, turned]
                if score - TIE * abs(score) > top:
                    top, layer, i = score, below, k
        starts: list[int] = []
        while i:
            starts.insert(0, i)
            k = int(best[layer, j, i, ORIGIN + turned])
            layer, j, i, turned = layer - step, i, k >> 1, k & 1
        return top, starts

    def _extend(
        self, best: View, below: int, layer: int, i: int, turned: int, way: float, cost: float
    ) -> None:
        """Put each bin from `i` on after the best one that ends there and keeps the rate on its `way`."""
        ranked, scores, m, lowest = self.ranked, self.scores, 0, INF
        # First sort the bins that end there by their totals, with the best last.
        for k in range(i):
            was = STRAIGHT
            if turned and best[below, i, k, TURNED] > best[below, i, k, STRAIGHT]:
                was = TURNED
            score = best[below, i, k, was]
            if score > -INF:
                place, m = m, m + 1
                while place and not score - TIE * abs(score) > scores[place - 1]:
                    ranked[place], scores[place] = ranked[place - 1], scores[place - 1]
                    place -= 1
                ranked[place], scores[place] = 2 * k + was, score
                lowest = min(lowest, way * self.bins[i, k, RATE])
        if not m:
            return
        for j in range(i + 1, self.n + 1):
            raw, smooth = way * self.bins[j, i, RATE], way * self.bins[j, i, SMOOTHED]
            if self.bins[j, i, SCORE] == -INF or (way and not raw > lowest):
                continue
            for place in range(m - 1, -1, -1):  # the best or one near it usually fits
                k = ranked[place] >> 1
                if not way or (
                    raw > way * self.bins[i, k, RATE] and smooth > way * self.bins[i, k, SMOOTHED]
                ):
                    best[layer, j, i, turned] = scores[place] + self.bins[j, i, SCORE] - cost
                    best[layer, j, i, ORIGIN + turned] = ranked[place]
                    break
