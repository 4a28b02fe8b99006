"""The rows that a card has yet to step on, handed out as if their labels had come well mixed."""

import math

import numpy as np

from streambin.core.arrays import View, filled
from streambin.scorecard.shares import ClassShares

ABSENT = float("inf")  # the value of a feature that a row lacks; no value that is kept is infinite
# The rows that are kept of one class and of all, and the values in all those rows.
MOST_OF_CLASS, MOST_ROWS, MOST_VALUES = 1024, 4096, 1 << 20
LEAST_OF_CLASS = 4
CHANCE = 2.0  # standard deviations of the number of rows that wait on a well-mixed stream
RENEWED = 4.0  # the sample stands for at most this many times its rows, so that a long batch renews it
GOLDEN = 0.6180339887498949  # its multiples spread evenly, and so stand in for chance


def rows_of_class(slots: int, classes: int) -> int:
    """Return how many rows are kept of each class."""
    most = min(MOST_ROWS, MOST_VALUES // slots) // max(classes, 1)
    return max(LEAST_OF_CLASS, min(MOST_OF_CLASS, most))


class Backlog:
    """For each class, a queue of rows that have had no step, and a sample of those that came before them.

    Steps that were taken in the order of arrival would follow every run of one label. So each step goes to
    the class that is most behind its share of the steps. It takes that class's oldest waiting row or, if none
    waits, goes round the sample. On a well-mixed stream nearly every row is stepped on once, soon after it
    came. The price is the memory for the rows, and that a sorted file is learned partly from a sample.

    `values` has shape (classes, rows, slots), and `weights` (classes, rows). The first `queue_room` rows of a
    class are its queue, a ring that starts at `first`, and the others are its sample. Rows are kept as values
    and not as places, since the bins may move a long way before a row's turn comes.
    """

    def __init__(self, slots: int, classes: int) -> None:
        room = rows_of_class(slots, classes)
        self.queue_room, self.sample_room = room // 4, room - room // 4
        self.values: View = np.full((classes, room, slots), ABSENT).data
        self.weights = filled((classes, room), 0.0)
        self.first, self.waiting = filled((classes,), 0), filled((classes,), 0)
        self.sampled = filled((classes,), 0)
        self.turns = filled((classes,), 0)  # the row of the sample that is next
        self.wear = filled((classes,), 0.0)  # the misses of a sampled row in all its replays, on average
        self.luck = filled((classes,), 0.0)  # the last of a sequence that is spread evenly from 0 to 1
        self.debts = filled((classes,), 0.0)  # the steps by which each class is behind its share

    def add(self, label: int, values: View, size: int, weight: float, shares: ClassShares) -> None:
        """Queue a row of `size` values. If the queue is full, its oldest row goes without a step."""
        if self.waiting[label] == self.queue_room:
            self._retire(label, size, shares)
        r = (self.first[label] + self.waiting[label]) % self.queue_room
        for f in range(size):
            self.values[label, r, f] = values[f]
        self.weights[label, r] = weight
        self.waiting[label] += 1

    def is_behind(self, label: int, shares: ClassShares) -> bool:
        """Tell whether more rows of a class wait than a well-mixed stream would explain."""
        by_chance = CHANCE * math.sqrt(shares.rows[label] * shares.memory) + 1
        return bool(self.waiting[label] > min(by_chance, self.queue_room / 2))

    def next_class(self, shares: ClassShares) -> int:
        """Return the class that the next step goes to, or -1 while there are rows of only one."""
        total, present = 0.0, 0
        for c in range(self.debts.shape[0]):
            if self.waiting[c] or self.sampled[c]:
                total += shares.rows[c]
                present += 1
        if present < 2 or not total > 0:
            return -1
        best = -1
        for c in range(self.debts.shape[0]):
            if self.waiting[c] or self.sampled[c]:
                self.debts[c] += shares.rows[c] / total
                if best < 0 or self.debts[c] > self.debts[best]:
                    best = c
        self.debts[best] -= 1
        return best

    def take(self, label: int, size: int, shares: ClassShares) -> int:
        """Return where the next row of a class is. It stays there until the next `add`."""
        if self.waiting[label]:
            return self._retire(label, size, shares)
        turn: int = self.turns[label] % self.sampled[label]
        self.turns[label] = turn + 1
        return self.queue_room + turn

    def wear_out(self, label: int, r: int, miss: float) -> float:
        """Note by how much the row at `r` was missed. Return how much has been learned from it before."""
        if r < self.queue_room:
            return 0.0
        self.wear[label] += miss / self.sampled[label]
        wear: float = self.wear[label]
        return wear

    def _retire(self, label: int, size: int, shares: ClassShares) -> int:
        """Take the oldest row off the queue, offer it to the sample, and return where it was.

        This is reservoir sampling over as many rows as the class shares remember, up to a bound.
        """
        r: int = self.first[label]
        self.first[label] = (r + 1) % self.queue_room
        self.waiting[label] -= 1
        if self.sampled[label] < self.sample_room:
            to = self.sampled[label]
            self.sampled[label] += 1
        else:
            self.luck[label] = math.fmod(self.luck[label] + GOLDEN, 1.0)
            offered = shares.rows[label] * shares.memory / self.sample_room  # rows for each in the sample
            among = min(max(offered, 1.0), RENEWED) * self.sample_room
            to = int(min(self.luck[label] * among, float(self.sample_room)))
        if to < self.sample_room:
            self.wear[label] -= self.wear[label] / self.sampled[label]
            for f in range(size):
                self.values[label, self.queue_room + to, f] = self.values[label, r, f]
            self.weights[label, self.queue_room + to] = self.weights[label, r]
        return r

    def held(self, label: int) -> tuple[list[int], list[int]]:
        """Return where a class's waiting rows are, the oldest first, and where its sample is."""
        queue = [(self.first[label] + k) % self.queue_room for k in range(self.waiting[label])]
        return queue, list(range(self.queue_room, self.queue_room + self.sampled[label]))

    def fill(self, label: int, queue: View, sample: View) -> None:
        """Give a class as many of these rows as fit. Each is its weight, and then its values from slot 1."""
        queue, sample = queue[max(len(queue) - self.queue_room, 0) :], sample[: self.sample_room]
        for start, rows in ((0, queue), (self.queue_room, sample)):
            np.asarray(self.weights)[label, start : start + len(rows)] = rows[:, 0]
            np.asarray(self.values)[label, start : start + len(rows), 1 : rows.shape[1]] = rows[:, 1:]
        self.first[label], self.waiting[label], self.sampled[label] = 0, len(queue), len(sample)

    def rows(self, label: int, slots: list[int]) -> list[View]:
        """Return a class's queue and sample as `fill` takes them, with the values of these slots."""
        weights, values = np.asarray(self.weights)[label], np.asarray(self.values)[label]
        return [np.column_stack([weights[at], values[at][:, slots]]) for at in self.held(label)]
