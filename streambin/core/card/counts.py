"""Class counts by bin at several half-lives, and the latest rows."""

import math

import numpy as np

from streambin.core.arrays import View, filled

# In labelled rows, so that an outage of the labels erases nothing. All but the first are the short memories.
HALFLIVES = math.inf, 512.0, 64.0, 8.0, 2.0
LIVES = len(HALFLIVES)
SMOOTHING = 2.0  # rows of the usual class mix that every bin is taken to hold
FAINT = 1e-3  # a count that adds less than this to the smoothing is not worth a logarithm


class Counts:
    """`table` is by slot, place, half-life and class. A bin is aged only when counted, at its `stamps`."""

    def __init__(self, slots: int, places: int, classes: int) -> None:
        self.table: View = np.zeros((slots, places, LIVES, classes)).data
        self.stamps = filled((slots, places), 0)
        self.clock = 0
        self.rates: View = np.array([math.log(2) / life for life in HALFLIVES]).data
        self.rarity = filled((LIVES, classes), 0.0)

    def age(self, f: int, b: int) -> None:
        for h in range(1, self.table.shape[2]):
            left = self._left(f, b, h)
            for c in range(self.table.shape[3]):
                self.table[f, b, h, c] *= left
        self.stamps[f, b] = self.clock

    def _left(self, f: int, b: int, h: int) -> float:
        power: float = (self.clock - self.stamps[f, b]) * self.rates[h]
        return 1.0 if power == 0 else 0.0 if power > 300 else math.exp(-power)

    def add(self, row: View, size: int, label: int, weight: float) -> None:
        self.clock += 1
        for f in range(size):
            if row[f] >= 0:
                self.age(f, row[f])
                for h in range(self.table.shape[2]):
                    self.table[f, row[f], h, label] += weight

    def weigh(self, row: View, size: int, first: int, stop: int, out: View) -> None:
        """Put in `out` the evidence of each of a row's bins, at the half-lives from `first` to `stop`."""
        n = self.table.shape[3]
        for h in range(first, stop):
            left, total = self._left(0, 0, h), float(n)
            for c in range(n):
                total += self.table[0, 0, h, c] * left
            for c in range(n):
                self.rarity[h, c] = total / (self.table[0, 0, h, c] * left + 1.0)
                out[0, h, c] = math.log(n / self.rarity[h, c])
        for f in range(1, size):
            if row[f] >= 0:
                self.weigh_bin(f, row[f], first, stop, out)

    def weigh_bin(self, f: int, b: int, first: int, stop: int, out: View) -> None:
        """Give the log of how much likelier each class is in the bin than overall. `weigh` comes first."""
        n = self.table.shape[3]
        for h in range(first, stop):
            left, total = self._left(f, b, h), SMOOTHING
            for c in range(n):
                total += self.table[f, b, h, c] * left
            absent = math.log(SMOOTHING / total)
            for c in range(n):
                lifted = self.table[f, b, h, c] * left * self.rarity[h, c]
                out[f, h, c] = absent if lifted < FAINT else math.log((lifted + SMOOTHING) / total)


class Recent:
    """The latest labelled rows, each at its number modulo `length`, and by how much each was missed.

    A row's rival is the likeliest wrong class. There are none of the rows numbered below `first`.
    """

    def __init__(self, length: int, slots: int) -> None:
        self.length, self.first = length, 0
        self.rows = filled((length, slots), -1)
        self.labels, self.rivals = filled((length,), 0), filled((length,), 0)
        self.weights, self.misses = filled((length,), 0.0), filled((length,), 0.0)
