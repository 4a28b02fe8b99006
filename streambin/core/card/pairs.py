"""Points for pairs of bins, and the search for the pairs of features that deserve them."""

import math
from typing import Any

import numpy as np

from streambin.core.arrays import View, filled
from streambin.core.card.counts import Recent

MAX_SIDE = 40  # a feature with more bins than this is in no pair
MAX_PAIR_NUMBERS = 1 << 22
RATE = 0.15
# Every so many labels, the latest rows are searched for pairs among the features that have the most bins.
SEARCH_EVERY, SEARCH_ROWS, SEARCH_FEATURES = 256, 512, 32
NEW_PAIRS = 4
SURE = 2.5  # standard errors by which a pair must have foretold the misses
TRIAL = 2048  # labels after which a pair that does harm gives way to another
FADING = 0.999  # of a pair's merit, with each label


class Pairs:
    """`table` is by pair and two places, and holds each class's points, then its squared gradients."""

    def __init__(self, most: int, places: int, classes: int) -> None:
        self.side = min(places, MAX_SIDE)
        self.most = min(most, MAX_PAIR_NUMBERS // (2 * self.side * self.side * max(classes, 1)))
        self.size = 0
        self.slots, self.born = filled((self.most, 2), 0), filled((self.most,), 0)
        self.merits = filled((self.most,), 0.0)  # the log loss that each has lately saved
        self.table: View = np.zeros((self.most, self.side, self.side, 2, classes)).data
        self.sums: View = np.zeros((self.side, self.side, classes + 1)).data

    def add_points(self, row: View, scores: View) -> None:
        for k in range(self.size):
            a, b = row[self.slots[k, 0]], row[self.slots[k, 1]]
            if a >= 0 and b >= 0:
                for c in range(self.table.shape[4]):
                    scores[c] += self.table[k, a, b, 0, c]

    def step(self, row: View, slopes: View, recent: Recent, r: int) -> None:
        """Learn the row that is at `r` among the recent ones."""
        for k in range(self.size):
            a, b = row[self.slots[k, 0]], row[self.slots[k, 1]]
            if a < 0 or b < 0:
                continue
            lead = self.table[k, a, b, 0, recent.labels[r]] - self.table[k, a, b, 0, recent.rivals[r]]
            saved = math.log(1 - recent.misses[r] + recent.misses[r] * math.exp(max(-30.0, min(lead, 30.0))))
            self.merits[k] = self.merits[k] * FADING + recent.weights[r] * saved
            for c in range(self.table.shape[4]):
                self.table[k, a, b, 1, c] += slopes[c] * slopes[c]
                self.table[k, a, b, 0, c] -= RATE * slopes[c] / math.sqrt(self.table[k, a, b, 1, c] + 1.0)

    def remove(self, k: int) -> None:
        self.size -= 1
        last = self.size
        self.slots[k, 0], self.slots[k, 1] = self.slots[last, 0], self.slots[last, 1]
        self.born[k], self.merits[k] = self.born[last], self.merits[last]
        for a in range(self.side):
            for b in range(self.side):
                for c in range(self.table.shape[4]):
                    for j in range(2):
                        self.table[k, a, b, j, c] = self.table[last, a, b, j, c]
                        self.table[last, a, b, j, c] = 0.0

    def may_take(self, clock: int) -> bool:
        return clock % SEARCH_EVERY == 0 and (self.size < self.most or self._worst(clock) >= 0)

    def _worst(self, clock: int) -> int:
        worst = -1
        for k in range(self.size):
            if clock - self.born[k] >= TRIAL and self.merits[k] < (0.0 if worst < 0 else self.merits[worst]):
                worst = k
        return worst

    def search(self, candidates: list[Any], recent: Recent, clock: int) -> None:
        """Take the best new pairs of these slots, of which the likeliest come first."""
        chosen = sorted(candidates[:SEARCH_FEATURES])
        taken = {(self.slots[k, 0], self.slots[k, 1]) for k in range(self.size)}
        start = max(recent.first, clock - SEARCH_ROWS)
        found = []
        for i, f in enumerate(chosen):
            for g in chosen[i + 1 :]:
                gain = 0.0 if (f, g) in taken else self._gain(f, g, recent, start, clock)
                if gain > 0:
                    found.append((-gain, f, g))
        for _, f, g in sorted(found)[:NEW_PAIRS]:
            if self.size == self.most and self._worst(clock) >= 0:
                self.remove(self._worst(clock))
            if self.size < self.most:
                k = self.size
                self.slots[k, 0], self.slots[k, 1], self.born[k], self.merits[k] = f, g, clock, 0.0
                self.size += 1

    def _gain(self, f: int, g: int, recent: Recent, start: int, stop: int) -> float:
        """Return how well the earlier misses in each row's two bins foretold its own, or 0 if by luck."""
        n = self.table.shape[4]
        gain = variance = 0.0
        r = start % recent.length
        for _ in range(stop - start):
            a, b = recent.rows[r, f], recent.rows[r, g]
            if 0 <= a < self.side and 0 <= b < self.side:
                miss, y, rival = recent.misses[r] * recent.weights[r], recent.labels[r], recent.rivals[r]
                foretold = miss * (self.sums[a, b, y] - self.sums[a, b, rival]) / (self.sums[a, b, n] + 2.0)
                gain += foretold
                variance += foretold * foretold
                self.sums[a, b, y] += miss
                self.sums[a, b, rival] -= miss
                self.sums[a, b, n] += miss * miss
            r = r + 1 if r + 1 < recent.length else 0
        r = start % recent.length
        for _ in range(stop - start):
            a, b = recent.rows[r, f], recent.rows[r, g]
            if 0 <= a < self.side and 0 <= b < self.side:
                self.sums[a, b, recent.labels[r]] = self.sums[a, b, recent.rivals[r]] = 0.0
                self.sums[a, b, n] = 0.0
            r = r + 1 if r + 1 < recent.length else 0
        return gain if gain > SURE * math.sqrt(variance) else 0.0
