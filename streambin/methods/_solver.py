"""The best bins under a trend, a least weight and a most number, by dynamic programming over the last bin."""

import math
from typing import Any

from streambin.core.arrays import View, filled

INF, NAN = float("inf"), float("nan")
TIE = 1e-12  # rates and scores this close are equal but for rounding
SCORE, RATE, SMOOTHED = 0, 1, 2
# What the bins should explain: the classes, a numeric target, or nothing but their own weight.
LIKELIHOOD, SQUARES, EVENNESS = 0, 1, 2


class Solver:
    """Joins `n` neighbouring cells into bins. The bin of the cells `i` to `j - 1` is at `[j, i]`."""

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
                if kind == 1:
                    total = sums[0]
                    score = sums[1] * (sums[1] / total) if total > 0 else 0.0
                elif kind == 2:
                    score = -weight * math.log(weight)
                for c in range(sums.shape[0] if kind == 0 else 0):
                    score += sums[c] * math.log(sums[c] / total) if 0 < sums[c] < total else 0.0
                rate = sums[1] / total if total > 0 and kind != 2 else NAN
                self.bins[j, i, SCORE], self.bins[j, i, RATE] = score, rate
                self.bins[j, i, SMOOTHED] = (sums[1] + prior) / (total + 1) if kind == 0 else rate

    def solve(self, direction: float, may_turn: bool, cost: float, max_bins: int) -> list[Any]:
        """Return the best score and where its bins start, without a turn, and then with one if it `may_turn`.

        The rate rises first if `direction` is 1, falls first if it is -1, and is free if it is 0. Each bin
        costs `cost`. A `max_bins` of 0 is no limit, and is that many times faster.
        """
        n, layers, step = self.n, max(max_bins, 1), max_bins > 0
        # By the number of cuts and the last bin: the scores without and with a turn, and their origins.
        best = filled((layers, n + 1, n, 4), -INF)
        for j in range(1, n + 1):
            best[0, j, 0, 0] = self.bins[j, 0, SCORE] - cost
        for i in range(1, n):
            for layer in range(step, min(layers, i + 1)):
                for turned in range(1 + may_turn):
                    self._extend(
                        best, layer - step, layer, i, turned, -direction if turned else direction, cost
                    )
        found = []
        for end in range(1 + may_turn):
            top, layer, i, j, turned = -INF, 0, 0, n, end
            for below in range(layers):
                for k in range(n):
                    score = best[below, n, k, end]
                    if score - TIE * abs(score) > top:
                        top, layer, i = score, below, k
            starts: list[int] = []
            while i:
                starts.insert(0, i)
                k = int(best[layer, j, i, 2 + turned])
                layer, j, i, turned = layer - step, i, k >> 1, k & 1
            found.append((top, starts))
        return found

    def _extend(
        self, best: View, below: int, layer: int, i: int, turned: int, way: float, cost: float
    ) -> None:
        """Put each bin from `i` on after the best one that ends there and keeps the rate on its `way`."""
        ranked, scores, m, lowest = self.ranked, self.scores, 0, INF
        for k in range(i):
            was = turned and best[below, i, k, 1] > best[below, i, k, 0]
            score = best[below, i, k, was]
            if score > -INF:
                place, m = m, m + 1
                while place and not score - TIE * abs(score) > scores[place - 1]:
                    ranked[place], scores[place] = ranked[place - 1], scores[place - 1]
                    place -= 1
                ranked[place], scores[place] = 2 * k + was, score
                lowest = min(lowest, way * self.bins[i, k, RATE])
        for j in range(i + 1, self.n + 1 if m else 0):
            raw, smooth = way * self.bins[j, i, RATE], way * self.bins[j, i, SMOOTHED]
            if self.bins[j, i, SCORE] == -INF or (way and not raw > lowest):
                continue
            for place in range(m - 1, -1, -1):  # the best is last, and it or one near it usually fits
                k = ranked[place] >> 1
                if not way or (
                    raw > way * self.bins[i, k, RATE] and smooth > way * self.bins[i, k, SMOOTHED]
                ):
                    best[layer, j, i, turned] = scores[place] + self.bins[j, i, SCORE] - cost
                    best[layer, j, i, 2 + turned] = ranked[place]
                    break
