"""Class counts by bin at several half-lives, and the latest rows."""

import math

import numpy as np

from streambin.core.arrays import View, filled, flat
from streambin.core.limits import NEGLIGIBLE

# In labelled rows, so that an outage of the labels erases nothing. All but the first are the short memories.
HALFLIVES = math.inf, 512.0, 32.0, 2.0
LIVES = len(HALFLIVES)
# Old counts do not shrink, but new ones grow, and every so many rows all are scaled back.
PERIOD = 256
SCALES = np.array([[math.pow(2.0, t / life) for life in HALFLIVES] for t in range(PERIOD + 1)])
LEAST = NEGLIGIBLE  # a copy that the compiled loop reads faster
# Rows of the usual class mix that every bin is taken to hold, in the long memory and in the short ones.
LONG_SMOOTHING, SHORT_SMOOTHING = 4.0, 2.0
LONG_BOUND, SHORT_BOUND = 4.0, 3.0  # of the evidence


class Counts:
    """`table` is by slot, place and half-life, and has each class's count, then their sum.

    `evidence` is by slot, half-life and class, for the bins of `row`. It has one slot to spare.
    """

    def __init__(self, slots: int, places: int, classes: int, row: View) -> None:
        self.table: View = np.zeros((slots, places, LIVES, classes + 1)).data
        self.flat, self.row, self.n, self.clock = flat(self.table), row, classes, 0
        self.scales: View = SCALES.data
        self.evidence, self.rarity = filled((slots + 1, LIVES, classes), 0.0), filled((LIVES, classes), 0.0)

    def add(self, size: int, recent: "Recent") -> None:
        """Count the next of the recent rows."""
        r, t, n = self.clock % recent.length, (self.clock & (PERIOD - 1)) + 1, self.n
        label, weight = recent.labels[r], recent.weights[r]
        for f in range(size):
            b = recent.rows[r, f]
            for h in range(LIVES if b >= 0 else 0):
                self.table[f, b, h, label] += weight * self.scales[t, h]
                self.table[f, b, h, n] += weight * self.scales[t, h]
        self.clock += 1
        for f in range(size if t == PERIOD else 0):
            for b in range(self.table.shape[1]):
                for h in range(1, LIVES):
                    left = 1 / self.scales[t, h]
                    for c in range(n + 1 if self.table[f, b, h, n] else 0):
                        count = self.table[f, b, h, c] * left
                        self.table[f, b, h, c] = count if count > LEAST else 0.0

    def weigh(self, size: int, first: int, stop: int) -> None:
        """Find the evidence of the row's bins at the half-lives from `first` to `stop`."""
        n, t = self.n, self.clock & (PERIOD - 1)
        for h in range(first, stop):
            one = self.scales[t, h]
            for c in range(n):
                self.rarity[h, c] = (self.table[0, 0, h, n] + n * one) / (self.table[0, 0, h, c] + one)
                self.evidence[0, h, c] = math.log(n / self.rarity[h, c])
        for f in range(1, size):
            if self.row[f] >= 0:
                self.weigh_bin(f, self.row[f], first, stop, f)

    def weigh_bin(self, f: int, b: int, first: int, stop: int, to: int) -> None:
        """Tell how much likelier each class is in the bin than overall. `weigh` comes first.

        The curves are like the log of that ratio, but bounded, and several times cheaper.
        """
        n, t = self.n, self.clock & (PERIOD - 1)
        if not first:
            total = math.sqrt(self.table[f, b, 0, n] + LONG_SMOOTHING)
            for c in range(n):
                lifted = math.sqrt(self.table[f, b, 0, c] * self.rarity[0, c] + LONG_SMOOTHING)
                self.evidence[to, 0, c] = LONG_BOUND * (lifted - total) / (lifted + total)
        for h in range(max(first, 1), stop):
            smoothing = SHORT_SMOOTHING * self.scales[t, h]
            total = self.table[f, b, h, n] + smoothing
            for c in range(n):
                lifted = self.table[f, b, h, c] * self.rarity[h, c] + smoothing
                self.evidence[to, h, c] = SHORT_BOUND * (lifted - total) / (lifted + total)


class Recent:
    """The latest labelled rows, each at its number modulo `length`, and by how much each was missed.

    A row's rival is the likeliest wrong class. There are none of the rows numbered below `first`.
    """

    def __init__(self, length: int, slots: int) -> None:
        self.length, self.first = length, 0
        self.rows = filled((length, slots), -1)
        self.labels, self.rivals = filled((length,), 0), filled((length,), 0)
        self.weights, self.misses = filled((length,), 0.0), filled((length,), 0.0)
