"""Points for pairs of bins, and the search for the pairs of features that deserve them."""

import math
from typing import Any

import numpy as np

from streambin.core.arrays import View, filled, flat
from streambin.core.card.counts import Recent

MAX_SIDE = 40  # a feature with more bins than this is in no pair
MAX_PAIR_NUMBERS = 1 << 22
RATE = 0.15
KEPT = 0.9998  # of the squared slopes with each step, so that learning never stops
# Every so many labels, the latest rows are searched for pairs among the features that have the most bins.
SEARCH_EVERY, SEARCH_ROWS, SEARCH_FEATURES = 256, 512, 32
SETTLED, SETTLED_EVERY = 4096, 1024  # after the first labels it is done less often
MISSED = 0.05  # a row that was missed by less tells the search little
NEW_PAIRS = 4
SURE = 2.5  # standard errors by which a pair must have foretold the misses
TRIAL = 2048  # labels after which a pair that does harm gives way to another
FADING = 0.999  # of a pair's merit, with each step


class Pairs:
    """`table` is by pair and two places, and holds each class's points, then its squared gradients."""

    def __init__(self, most: int, places: int, classes: int, row: View) -> None:
        self.side = min(places, MAX_SIDE)
        self.most = min(most, MAX_PAIR_NUMBERS // (2 * self.side * self.side * max(classes, 1)))
        self.size, self.n, self.row = 0, classes, row
        self.slots, self.born = filled((self.most, 2), 0), filled((self.most,), 0)
        self.merits = filled((self.most,), 0.0)  # the log loss that each has lately saved
        self.table: View = np.zeros((self.most, self.side, self.side, 2, classes)).data
        self.flat = flat(self.table)
        self.sums: View = np.zeros((self.side * self.side, classes + 1)).data
        self.missed, self.cells, self.n_missed = filled((SEARCH_ROWS,), 0), filled((SEARCH_ROWS,), 0), 0

    def add_points(self, scores: View) -> None:
        for k in range(self.size):
            a, b = self.row[self.slots[k, 0]], self.row[self.slots[k, 1]]
            for c in range(self.n if a >= 0 and b >= 0 else 0):
                scores[c] += self.table[k, a, b, 0, c]

    def step(self, slopes: View, steep: View, n_steep: int, boost: float, recent: Recent, r: int) -> None:
        """Learn the row that is at `r` among the recent ones, for the classes that `steep` lists."""
        miss, y, rival = recent.misses[r], recent.labels[r], recent.rivals[r]
        for k in range(self.size):
            a, b = self.row[self.slots[k, 0]], self.row[self.slots[k, 1]]
            if a < 0 or b < 0:
                continue
            # The loss that the pair saved, to second order.
            lead = self.table[k, a, b, 0, y] - self.table[k, a, b, 0, rival]
            saved = miss * lead * (1 + 0.5 * (1 - miss) * lead)
            self.merits[k] = self.merits[k] * FADING + recent.weights[r] * saved
            for j in range(n_steep):
                c = steep[j]
                squares = self.table[k, a, b, 1, c] = self.table[k, a, b, 1, c] * KEPT + slopes[c] * slopes[c]
                self.table[k, a, b, 0, c] -= boost * RATE * slopes[c] / math.sqrt(squares + 1.0)

    def remove(self, k: int) -> None:
        self.size -= 1
        last = self.size
        self.slots[k, 0], self.slots[k, 1] = self.slots[last, 0], self.slots[last, 1]
        self.born[k], self.merits[k] = self.born[last], self.merits[last]
        for a in range(self.side):
            for b in range(self.side):
                for c in range(self.n):
                    for j in range(2):
                        self.table[k, a, b, j, c] = self.table[last, a, b, j, c]
                        self.table[last, a, b, j, c] = 0.0

    def may_take(self, clock: int) -> bool:
        due = clock % SEARCH_EVERY == 0 and (clock < SETTLED or clock % SETTLED_EVERY == 0)
        return due and (self.size < self.most or self._worst(clock) >= 0)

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
        self.n_missed = 0
        for t in range(max(recent.first, clock - SEARCH_ROWS), clock):
            if recent.misses[t % recent.length] > MISSED:
                self.missed[self.n_missed] = t % recent.length
                self.n_missed += 1
        found = []
        for i, f in enumerate(chosen):
            for g in chosen[i + 1 :]:
                gain = self._gain(f, g, recent)
                if gain > 0 and (f, g) not in taken:
                    found.append((-gain, f, g))
        for _, f, g in sorted(found)[:NEW_PAIRS]:
            if self.size == self.most and self._worst(clock) >= 0:
                self.remove(self._worst(clock))
            if self.size < self.most:
                k = self.size
                self.slots[k, 0], self.slots[k, 1], self.born[k], self.merits[k] = f, g, clock, 0.0
                self.size += 1

    def _gain(self, f: int, g: int, recent: Recent) -> float:
        """Return how well the earlier misses in each row's two bins foretold its own, or 0 if by luck."""
        n = self.n
        gain = variance = 0.0
        for j in range(self.n_missed):
            r = self.missed[j]
            a, b = recent.rows[r, f], recent.rows[r, g]
            at = self.cells[j] = a * self.side + b if 0 <= a < self.side and 0 <= b < self.side else 0
            if at or not (a or b):
                miss, y, rival = recent.misses[r] * recent.weights[r], recent.labels[r], recent.rivals[r]
                foretold = miss * (self.sums[at, y] - self.sums[at, rival]) / (self.sums[at, n] + 2.0)
                gain += foretold
                variance += foretold * foretold
                self.sums[at, y] += miss
                self.sums[at, rival] -= miss
                self.sums[at, n] += miss * miss
        for j in range(self.n_missed):
            r, at = self.missed[j], self.cells[j]
            self.sums[at, recent.labels[r]] = self.sums[at, recent.rivals[r]] = self.sums[at, n] = 0.0
        return gain if gain > SURE * math.sqrt(variance) else 0.0
