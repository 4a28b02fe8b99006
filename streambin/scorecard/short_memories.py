"""What the last few labels add to a card's steady score, for a user who has said when labels come."""

import math

import numpy as np

from streambin.core.arrays import View, filled, flat
from streambin.core.limits import NEGLIGIBLE
from streambin.scorecard.pace import SQUARES, VALUE, Pace, adagrad, softmax

# In labelled rows, so that an outage of the labels erases nothing.
HALFLIVES = 512.0, 32.0, 2.0
LIVES = len(HALFLIVES)
MAX_DELAY = 4096  # the memories have faded by then, so from here on there are none
# Old counts do not shrink, but new ones grow, and every so many rows all are scaled back.
PERIOD = 256
SCALES = np.array([[math.pow(2.0, t / life) for life in HALFLIVES] for t in range(PERIOD + 1)])
LEAST = NEGLIGIBLE  # a copy that the compiled loop reads faster
SMOOTHING = 2.0  # rows of the usual class mix that every bin is taken to hold
BOUND = 3.0  # of the evidence
# The second is divided by the root of the number of features in the row.
BASE_RATE, TRUST_RATE = 0.5, 0.2
DOUBT = 30.0  # added to the squared slopes, so that a few lucky rows win a memory no trust
FLAT = 0.005  # a row that is missed by less is not worth a step


class FadingCounts:
    """Class counts by bin, at each of the half-lives.

    `table` has shape (slots, places, half-lives, classes + 1): each class's count, and then their sum.
    `clock` is the number of rows counted.
    """

    def __init__(self, slots: int, places: int, classes: int) -> None:
        self.table: View = np.zeros((slots, places, LIVES, classes + 1)).data
        self.flat, self.n, self.clock = flat(self.table), classes, 0
        self.scales: View = SCALES.data
        self.rarity = filled((LIVES, classes), 0.0)  # one over each class's share

    def add(self, rows: View, r: int, size: int, label: int, weight: float) -> None:
        """Count the line `r` of `rows`."""
        t, n = self.clock % PERIOD + 1, self.n
        for f in range(size):
            b = rows[r, f]
            if b >= 0:
                for h in range(LIVES):
                    self.table[f, b, h, label] += weight * self.scales[t, h]
                    self.table[f, b, h, n] += weight * self.scales[t, h]
        self.clock += 1
        if t == PERIOD:
            self._scale_back(size)

    def _scale_back(self, size: int) -> None:
        for f in range(size):
            for b in range(self.table.shape[1]):
                for h in range(LIVES):
                    if self.table[f, b, h, self.n]:
                        left = 1 / self.scales[PERIOD, h]
                        for c in range(self.n + 1):
                            count = self.table[f, b, h, c] * left
                            self.table[f, b, h, c] = count if count > LEAST else 0.0

    def weigh(self, row: View, size: int, evidence: View) -> None:
        """Put in `evidence` how much likelier each class has lately been in the row's bins than overall.

        The curve is like the log of that ratio, but bounded, and several times cheaper.
        """
        n, t = self.n, self.clock % PERIOD
        for h in range(LIVES):
            one = self.scales[t, h]
            for c in range(n):
                self.rarity[h, c] = (self.table[0, 0, h, n] + n * one) / (self.table[0, 0, h, c] + one)
                evidence[0, h, c] = math.log(n / self.rarity[h, c])
        for f in range(1, size):
            b = row[f]
            if b < 0:
                continue
            for h in range(LIVES):
                smoothing = SMOOTHING * self.scales[t, h]
                total = self.table[f, b, h, n] + smoothing
                for c in range(n):
                    lifted = self.table[f, b, h, c] * self.rarity[h, c] + smoothing
                    evidence[f, h, c] = BOUND * (lifted - total) / (lifted + total)


class ShortMemories:
    """A second logistic regression, in the order of arrival, that corrects the steady score.

    Its inputs are each feature's evidence at each half-life, and that feature's part of the steady score,
    which the memories may partly replace. All start with no trust, and win it only on a stream where the
    recent past predicts better. Nothing flows back, so the steady card is the same with and without them.

    A label comes `lag` labels after its row was predicted. The trust must be learned from what the memories
    said then, so `stale` counts the same rows as `fresh`, that much later. `rows`, `labels` and `weights`
    are a ring of the rows between the two.

    They gain much where labels come in runs, but mislead if labels come later than the user has said.

    | Array | Shape | Holds |
    |---|---|---|
    | `inputs` | (slots, half-lives + 1, classes) | The evidence at each half-life, then the steady part |
    | `trust` | (slots + 1, 2, half-lives + 1) | Each input's weight, and then its squared slopes |
    | `rows` | (lag + 1, slots) | The places of the rows that `stale` has yet to count |

    The last line of `trust`, at `shared`, is one that all features add to their own.
    """

    def __init__(self, slots: int, places: int, classes: int, lag: int) -> None:
        self.n, self.lag, self.shared = classes, lag, slots
        self.fresh = FadingCounts(slots, places, classes)
        self.stale = FadingCounts(slots, places, classes) if lag else self.fresh
        self.rows = filled((lag + 1, slots), -1)
        self.labels, self.weights = filled((lag + 1,), 0), filled((lag + 1,), 0.0)
        self.trust = filled((slots + 1, 2, LIVES + 1), 0.0)
        self.pace = Pace()
        # Working memory. `row` leaves out the features that have a trend, which these points could undo.
        self.row, self.inputs = filled((slots,), -1), filled((slots, LIVES + 1, classes), 0.0)
        self.scores, self.chances = filled((classes,), 0.0), filled((classes,), 0.0)
        self.moves = filled((LIVES + 1,), 0.0)  # the slopes of the shared trust

    def predict(self, counts: FadingCounts, size: int, parts: View, steady: View) -> None:
        """Fill `chances` for `row`, given each slot's part of the steady scores, and those scores."""
        counts.weigh(self.row, size, self.inputs)
        n, inputs, scores = self.n, self.inputs, self.scores  # locals stay in registers
        for c in range(n):
            scores[c] = steady[c]
        for f in range(size):
            if self.row[f] < 0:
                continue
            for c in range(n):
                inputs[f, LIVES, c] = parts[f, c]
            for h in range(LIVES + 1):
                trust = self.trust_in(f, h)
                for c in range(n):
                    scores[c] += trust * inputs[f, h, c]
        softmax(self.scores, self.chances)

    def trust_in(self, f: int, h: int) -> float:
        """Return the weight of a slot's input `h`. The base has no part in the shared trust."""
        trust: float = self.trust[f, VALUE, h]
        return trust + self.trust[self.shared, VALUE, h] if f else trust

    def part(self, f: int) -> View:
        """Return what a slot added to each class's score in the last prediction."""
        trusts = np.array([self.trust_in(f, h) for h in range(LIVES + 1)])
        return trusts @ np.asarray(self.inputs)[f] if self.row[f] >= 0 else np.zeros(self.n)

    def learn(self, size: int, label: int, weight: float) -> None:
        """Step on the row that `predict` was last given, with the `stale` counts, and then count it."""
        miss = 1 - self.chances[label]
        boost = self.pace.boost(miss)
        if miss > FLAT:
            self._step(size, label, weight, boost)
        r = self.fresh.clock % (self.lag + 1)
        for f in range(size):
            self.rows[r, f] = self.row[f]
        self.labels[r], self.weights[r] = label, weight
        self.fresh.add(self.rows, r, size, label, weight)
        if self.stale.clock < self.fresh.clock - self.lag:
            r = self.stale.clock % (self.lag + 1)
            self.stale.add(self.rows, r, size, self.labels[r], self.weights[r])

    def _step(self, size: int, label: int, weight: float, boost: float) -> None:
        present = 0
        for f in range(1, size):
            if self.row[f] >= 0:
                present += 1
        rate = TRUST_RATE * boost / math.sqrt(max(present, 1))
        for h in range(LIVES + 1):
            self.moves[h] = 0.0
        for f in range(size):
            if self.row[f] < 0:
                continue
            for h in range(LIVES + 1):
                slope = -self.inputs[f, h, label]
                for c in range(self.n):
                    slope += self.chances[c] * self.inputs[f, h, c]
                self._descend(f, h, weight * slope, rate if f else BASE_RATE * boost)
                if f:
                    self.moves[h] += weight * slope
        for h in range(LIVES + 1):
            self._descend(self.shared, h, self.moves[h], rate)

    def _descend(self, f: int, h: int, slope: float, rate: float) -> None:
        value, squares = adagrad(self.trust[f, VALUE, h], self.trust[f, SQUARES, h], slope, rate, DOUBT)
        self.trust[f, VALUE, h], self.trust[f, SQUARES, h] = value, squares
