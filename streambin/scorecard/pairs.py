"""Points for pairs of bins, and the search for the pairs of features that deserve them."""

import math
from typing import Any

import numpy as np

from streambin.core.arrays import View, filled, flat
from streambin.scorecard.pace import SQUARES, VALUE, adagrad

MAX_SIDE = 40  # a feature with more bins than this is in no pair
MAX_PAIR_NUMBERS = 1 << 22
RATE = 0.16
# A pair takes shorter steps than that until it has so many points to learn, or has saved so much log loss.
MANY_CELLS, PROVEN = 800.0, 10.0
DOUBT = 1.0  # added to the squared slopes
# Every so many steps, the latest rows are searched for pairs among the features that have the most bins.
SEARCH_EVERY, SEARCH_ROWS, SEARCH_FEATURES = 256, 512, 32
RING = SEARCH_ROWS  # a copy that compiled code reads faster
SETTLED, SETTLED_EVERY = 4096, 1024  # after the first steps it is done less often
MISSED = 0.05  # a row that was missed by less tells the search little
NEW_PAIRS = 4
SURE = 2.5  # standard errors by which a pair must have foretold the misses
TRIAL = 2048  # steps after which a pair that does harm gives way to another
HARM = 2.0  # of log loss, lately: a pair that has cost more goes even if no other wants its place
FADING = 0.999  # of a pair's merit, with each step


class Pairs:
    """Corrections for the combinations of two features' bins, which a sum over single features cannot give.

    Most pairs are worthless, so only a few are kept. They are found by asking of the rows of the latest steps
    whether earlier misses in the same two bins foretold each row's own.

    That search sees an interaction of which neither feature shows anything alone, but it takes time by the
    square of the features, so it is run seldom and on a few of them. A pair that does harm is dropped.

    | Array | Shape | Holds |
    |---|---|---|
    | `slots` | (pairs, 2) | The two features of each pair |
    | `table` | (pairs, side, side, 2, classes) | The points, and then their squared slopes |
    | `born`, `merits` | (pairs,) | The step at which each was taken, and the log loss that it lately saved |
    | `rows` | (SEARCH_ROWS, slots) | The rows of the latest steps |
    | `labels`, `rivals` | (SEARCH_ROWS,) | Their classes, and the likeliest wrong class of each |
    | `weights`, `misses` | (SEARCH_ROWS,) | Their weights, and the probability that their class did not get |

    The last three lines are rings, with step `t` at `t % SEARCH_ROWS`, for the steps from `first` to `clock`.
    """

    def __init__(self, most: int, slots: int, places: int, classes: int, row: View) -> None:
        self.side = min(places, MAX_SIDE)
        self.most = min(most, MAX_PAIR_NUMBERS // (2 * self.side * self.side * max(classes, 1)))
        self.size, self.n, self.row = 0, classes, row
        self.slots, self.born = filled((self.most, 2), 0), filled((self.most,), 0)
        self.merits = filled((self.most,), 0.0)
        self.table: View = np.zeros((self.most, self.side, self.side, 2, classes)).data
        self.flat = flat(self.table)
        self.first = self.clock = 0
        self.rows = filled((SEARCH_ROWS, slots), -1)
        self.labels, self.rivals = filled((SEARCH_ROWS,), 0), filled((SEARCH_ROWS,), 0)
        self.weights, self.misses = filled((SEARCH_ROWS,), 0.0), filled((SEARCH_ROWS,), 0.0)
        # The search's working memory: by cell, the misses of each class and then their squares.
        self.sums: View = np.zeros((self.side * self.side, classes + 1)).data
        self.missed, self.cells, self.n_missed = filled((SEARCH_ROWS,), 0), filled((SEARCH_ROWS,), 0), 0

    def add_points(self, scores: View) -> None:
        """Add each pair's points for the card's row to `scores`."""
        for k in range(self.size):
            a, b = self.row[self.slots[k, 0]], self.row[self.slots[k, 1]]
            if a >= 0 and b >= 0:
                for c in range(self.n):
                    scores[c] += self.table[k, a, b, VALUE, c]

    def record(self, size: int, chances: View, label: int, weight: float) -> None:
        """Keep the row of a step, and by how much it was missed."""
        r, rival = self.clock % RING, label
        for c in range(self.n):
            if c != label and (rival == label or chances[c] > chances[rival]):
                rival = c
        self.labels[r], self.rivals[r] = label, rival
        self.weights[r], self.misses[r] = weight, 1 - chances[label]
        for f in range(size):
            self.rows[r, f] = self.row[f]
        self.clock += 1
        self.first = max(self.first, self.clock - RING)

    def step(self, slopes: View, steep: View, n_steep: int, boost: float, widths: View) -> None:
        """Learn the row that was recorded last, for the classes that `steep` lists."""
        r = (self.clock - 1) % RING
        miss, y, rival = self.misses[r], self.labels[r], self.rivals[r]
        for k in range(self.size):
            a, b = self.row[self.slots[k, 0]], self.row[self.slots[k, 1]]
            if a < 0 or b < 0:
                continue
            # The loss that the pair saved, to second order.
            lead = self.table[k, a, b, VALUE, y] - self.table[k, a, b, VALUE, rival]
            saved = miss * lead * (1 + 0.5 * (1 - miss) * lead)
            self.merits[k] = self.merits[k] * FADING + self.weights[r] * saved
            # A pair of few cells may only repeat its features' own points, and long steps would add noise.
            cells = widths[self.slots[k, 0]] * widths[self.slots[k, 1]] * (self.n - 1)
            rate = boost * RATE * min(math.sqrt(cells / MANY_CELLS) + max(self.merits[k], 0.0) / PROVEN, 1.0)
            for j in range(n_steep):
                c = steep[j]
                value, squares = self.table[k, a, b, VALUE, c], self.table[k, a, b, SQUARES, c]
                value, squares = adagrad(value, squares, slopes[c], rate, DOUBT)
                self.table[k, a, b, VALUE, c], self.table[k, a, b, SQUARES, c] = value, squares

    def remove(self, k: int) -> None:
        """Drop a pair. The last one takes its place."""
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

    def is_due(self) -> bool:
        """Tell whether it is time for a search, and a place could be found for a pair."""
        every = SEARCH_EVERY if self.clock < SETTLED else SETTLED_EVERY
        return self.clock % every == 0 and (self.size < self.most or self._worst() >= 0)

    def _worst(self) -> int:
        """Return the pair that has had its trial and does the most harm, or -1."""
        worst, least = -1, 0.0
        for k in range(self.size):
            if self.clock - self.born[k] >= TRIAL and self.merits[k] < least:
                worst, least = k, self.merits[k]
        return worst

    def search(self, candidates: list[Any]) -> None:
        """Drop the plainly harmful pairs, and take the best new ones of these slots."""
        chosen = sorted(candidates[:SEARCH_FEATURES])
        while self._worst() >= 0 and self.merits[self._worst()] < -HARM:
            self.remove(self._worst())
        self.n_missed = 0
        for t in range(self.first, self.clock):
            if self.misses[t % RING] > MISSED:
                self.missed[self.n_missed] = t % RING
                self.n_missed += 1
        taken = {(self.slots[k, 0], self.slots[k, 1]) for k in range(self.size)}
        found = []
        for i, f in enumerate(chosen):
            for g in chosen[i + 1 :]:
                gain = self._gain(f, g)
                if gain > 0 and (f, g) not in taken:
                    found.append((-gain, f, g))
        for _, f, g in sorted(found)[:NEW_PAIRS]:
            if self.size == self.most and self._worst() >= 0:
                self.remove(self._worst())
            if self.size < self.most:
                k = self.size
                self.slots[k, 0], self.slots[k, 1], self.born[k], self.merits[k] = f, g, self.clock, 0.0
                self.size += 1

    def _gain(self, f: int, g: int) -> float:
        """Return how well the earlier misses in each row's two bins foretold its own, or 0 if by luck."""
        n = self.n
        gain = variance = 0.0
        for j in range(self.n_missed):
            r = self.missed[j]
            a, b = self.rows[r, f], self.rows[r, g]
            self.cells[j] = 0
            if 0 <= a < self.side and 0 <= b < self.side:
                at = self.cells[j] = a * self.side + b
                miss, y, rival = self.misses[r] * self.weights[r], self.labels[r], self.rivals[r]
                foretold = miss * (self.sums[at, y] - self.sums[at, rival]) / (self.sums[at, n] + 2.0)
                gain += foretold
                variance += foretold * foretold
                self.sums[at, y] += miss
                self.sums[at, rival] -= miss
                self.sums[at, n] += miss * miss
        for j in range(self.n_missed):
            r, at = self.missed[j], self.cells[j]
            self.sums[at, self.labels[r]] = self.sums[at, self.rivals[r]] = self.sums[at, n] = 0.0
        return gain if gain > SURE * math.sqrt(variance) else 0.0
