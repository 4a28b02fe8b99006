"""A class's score as a sum over the features, and the step of AdaGrad that learns it."""

import math
from typing import Any

import numpy as np

from streambin.core.arrays import View, filled, flat
from streambin.scorecard.backlog import ABSENT, Backlog
from streambin.scorecard.pace import SQUARES, VALUE, Pace, adagrad, softmax
from streambin.scorecard.pairs import Pairs
from streambin.scorecard.shares import ClassShares
from streambin.scorecard.short_memories import MAX_DELAY, ShortMemories

# All three are divided by the root of the number of features in the row.
TRUST_RATE, POINTS_RATE, FIRST_TRUST = 0.2, 0.12, 2.0
DOUBT = 8.0  # added to the squared slopes, so that the first few rows do not move a weight far
FLAT = 0.005  # a class of the usual size whose probability is wrong by less is not worth a step
# Every bin is taken to hold some rows of the usual class mix: for a rare class, enough to hold one of it.
LEAST_SMOOTHING, MOST_SMOOTHING = 4.0, 200.0
FRESH_FOR_PAIRS = 0.5  # below this, rows that come again would seem to foretell their own misses
BOUND = 4.0  # of the evidence
MEAN, WEIGHT, LAST = 0, 1, 2  # the columns of `pools`


def _evidence(lifted: float, total: float, smoothing: float) -> float:
    """Return about the log of `lifted` over `total`. This curve is bounded, and much cheaper."""
    lift = math.sqrt((lifted + smoothing) / (total + smoothing))
    return BOUND * (lift - 1) / (lift + 1)


class Card:
    """The points of a scorecard, and all that it needs to go on learning them.

    A bin's *evidence* says how much more common a class is in it than overall. Counts give that at once and
    in any order, but features that repeat each other would have their say twice. So a bin's part of the score
    is its evidence times a learned *trust* in its feature, plus a learned correction. The base is the log of
    the class shares, plus a correction too. Trust and corrections are learned by gradient steps, on rows that
    the `backlog` hands out as if their labels had come well mixed.

    So a young card predicts much as naive Bayes does, and an old one as a logistic regression on the bins.
    The price is that two cards cannot be merged, and that the tables must be carried over when bins move.

    | Array | Shape | Holds |
    |---|---|---|
    | `counts` | (slots, places, classes + 1) | Each class's weight, and then their sum |
    | `trust` | (slots, 2) | A value and its squared slopes. Slot 0 has the trust that all features share |
    | `points` | (slots, places, 2, classes) | The corrections, and then their squared slopes |
    | `cuts` | (slots, places) | The cut points that the tables are for, padded with infinity |
    | `row`, `values` | (slots,) | The row at hand: its places, and the values that those came from |

    Only the first `size` slots are in use, and the first `widths[f]` places of each.
    """

    def __init__(self, slots: int, places: int, labels: list[Any], delay: int | None, pairs: int) -> None:
        n = len(labels)
        self.labels = labels
        self.names: list[Any] = [None]
        self.slots: dict[Any, int] = {}
        self.size, self.n, self.event = 1, n, -1
        self.unit = 1.0  # the weight that is as much evidence as one row
        self.row, self.values = filled((slots,), 0), filled((slots,), ABSENT)
        self.counts: View = np.zeros((slots, places, n + 1)).data
        self.points: View = np.zeros((slots, places, 2, n)).data
        self.flat_counts, self.flat_points = flat(self.counts), flat(self.points)
        self.trust = filled((slots, 2), 0.0)
        self.shares, self.backlog, self.pace = ClassShares(n), Backlog(slots, n), Pace()
        self.pairs = Pairs(pairs, slots, places, n, self.row)
        self.short: Any = None
        if delay is not None and delay < MAX_DELAY:
            self.short = ShortMemories(slots, places, n, max(delay - 1, 0))
        # The bins that each feature's tables are for: how many in all, how many intervals, and their cuts.
        self.widths, self.intervals = filled((slots,), 1), filled((slots,), 1)
        self.cuts = filled((slots, places), math.inf)
        self.shapes: list[Any] = [None]
        # For a feature with thin categories, the rows of the usual class mix that each is taken to hold.
        self.priors = filled((slots,), 0.0)
        # Under a trend, the event's points go the way of the sign as far as the turn, and then back.
        self.signs, self.turns = filled((slots,), 0), filled((slots,), 0)
        # Working memory: by class, by slot and class for the row at hand, and by place for one feature.
        self.base, self.rarity, self.smoothing = filled((n,), 0.0), filled((n,), 0.0), filled((n,), 0.0)
        self.scores, self.chances = filled((n,), 0.0), filled((n,), 0.0)
        self.slopes, self.steep, self.mix = filled((n,), 0.0), filled((n,), 0), filled((n,), 0.0)
        self.scored, self.just_predicted = filled((slots,), 0), False
        self.evidence, self.row_parts = filled((slots, n), 0.0), filled((slots, n), 0.0)
        self.line, self.pools = filled((places, n), 0.0), filled((places, 3), 0.0)

    def weigh_classes(self) -> None:
        """Work out what depends on the class totals alone. Call it whenever they have changed."""
        self.just_predicted = False
        n, one = self.n, self.shares.mean_weight() / max(self.shares.seen, 1)
        whole = self.shares.mean_weight() + n * one
        for c in range(n):
            self.base[c] = math.log(n * (self.shares.weights[c] + one) / whole)
            self.rarity[c] = (self.counts[0, 0, n] + n * self.unit) / (self.counts[0, 0, c] + self.unit)
            self.smoothing[c] = self.unit * min(max(2 * self.rarity[c] / n, LEAST_SMOOTHING), MOST_SMOOTHING)

    def predict(self, steady: bool) -> None:
        """Fill `chances` for `row`. A `steady` prediction leaves the short memories out."""
        self._score_under_trends()
        if steady or self.short is None:
            softmax(self.scores, self.chances)
            return
        self.short.predict(self.short.fresh, self.size, self.row_parts, self.scores)
        self.just_predicted = True
        for c in range(self.n):
            self.chances[c] = self.short.chances[c]

    def _score_under_trends(self) -> None:
        """Fill `scores` as users see them, and give the short memories the row."""
        self._score(-1, 0.0)
        for f in range(1, self.size):
            if self.signs[f] and 0 <= self.row[f] < self.intervals[f]:
                self._fill_line(f, self.intervals[f])
                for c in range(self.n):
                    self.scores[c] += self.line[self.row[f], c] - self.row_parts[f, c]
        if self.short is not None:
            for f in range(self.size):
                self.short.row[f] = -1 if self.signs[f] else self.row[f]
                self.scored[f] = self.row[f]

    def _is_predicted(self) -> bool:
        """Tell whether the short memories still hold their prediction of `row`, which saves time."""
        if not self.just_predicted or self.short.lag:
            return False
        for f in range(self.size):  # noqa: SIM110, since a compiled method can have no generator
            if self.scored[f] != self.row[f]:
                return False
        return True

    def _score(self, label: int, weight: float) -> None:
        """Fill `evidence`, `row_parts` and `scores` for `row`, apart from trends.

        If the row has been counted already, its `label` and `weight` are left out of its own evidence.
        """
        self.just_predicted = False
        for c in range(self.n):
            self.scores[c] = self.row_parts[0, c] = self.base[c] + self.points[0, 0, VALUE, c]
        for f in range(1, self.size):
            b = self.row[f]
            if b < 0:
                continue
            self._weigh_bin(f, b, label, weight)
            trust = self.trust[f, VALUE] + self.trust[0, VALUE]
            for c in range(self.n):
                self.row_parts[f, c] = self.points[f, b, VALUE, c] + trust * self.evidence[f, c]
                self.scores[c] += self.row_parts[f, c]
        self.pairs.add_points(self.scores)

    def _weigh_bin(self, f: int, b: int, label: int, weight: float) -> None:
        """Put a bin's evidence in its feature's line of `evidence`, without `weight` of the class `label`."""
        own = min(weight, self.counts[f, b, label]) if label >= 0 else 0.0
        total = max(self.counts[f, b, self.n] - own, 0.0)
        for c in range(self.n):
            self.evidence[f, c] = _evidence(self.counts[f, b, c] * self.rarity[c], total, self.smoothing[c])
        if label >= 0:
            lifted = (self.counts[f, b, label] - own) * self.rarity[label]
            self.evidence[f, label] = _evidence(lifted, total, self.smoothing[label])

    def parts(self, f: int) -> Any:
        """Return a slot's part of the steady score, by place and class."""
        if not f:
            return np.asarray(self.points)[0, :1, VALUE] + np.asarray(self.base)
        self._fill_line(f, self.widths[f])
        return np.asarray(self.line)[: self.widths[f]].copy()

    def _fill_line(self, f: int, stop: int) -> None:
        """Put in `line` the part of each bin before `stop`, under the feature's trend."""
        trust = self.trust[f, VALUE] + self.trust[0, VALUE]
        for b in range(stop):
            self._weigh_bin(f, b, -1, 0.0)
            for c in range(self.n):
                self.line[b, c] = self.points[f, b, VALUE, c] + trust * self.evidence[f, c]
        if not self.signs[f] or self.event < 0:
            return
        # The event's lead over each other class follows the trend, and so its probability does.
        for b in range(stop):
            own = self.line[b, self.event]
            for c in range(self.n):
                self.line[b, c] -= own
        turn = min(self.turns[f] + 1, self.intervals[f])
        for c in range(self.n):
            self._level(f, c, 0, turn, -self.signs[f])
            self._level(f, c, turn, self.intervals[f], self.signs[f])

    def _level(self, f: int, c: int, start: int, stop: int, sign: int) -> None:
        """Give neighbours that go against `sign` their weighted mean, which is isotonic regression.

        `pools` is a stack of such runs of bins: each one's mean, its weight and its last bin.
        """
        n = 0
        for b in range(start, stop):
            value, weight = self.line[b, c], self.counts[f, b, self.n] + self.unit
            while n and sign * self.pools[n - 1, MEAN] > sign * value:
                n -= 1
                weight += self.pools[n, WEIGHT]
                value += (self.pools[n, MEAN] - value) * (self.pools[n, WEIGHT] / weight)
            self.pools[n, MEAN], self.pools[n, WEIGHT], self.pools[n, LAST] = value, weight, b
            n += 1
        n = 0
        for b in range(start, stop):
            if self.pools[n, LAST] < b:
                n += 1
            self.line[b, c] = self.pools[n, MEAN]

    def count(self, label: int, weight: float, unit: float) -> None:
        """Count `row`, which has just come. The short memories learn it now, and the points in its turn."""
        if self.short is not None and not self._is_predicted():
            self._score_under_trends()
            self.short.predict(self.short.stale, self.size, self.row_parts, self.scores)
        for f in range(self.size):
            if self.row[f] >= 0:
                self.counts[f, self.row[f], label] += weight
                self.counts[f, self.row[f], self.n] += weight
        self.shares.add(label, weight)
        # One huge weight among fractional ones would make all the others count for nothing.
        self.unit = self.shares.bounded(label, unit) if unit != 1.0 else unit
        self.weigh_classes()
        if self.short is not None:
            self.short.learn(self.size, label, weight / self.shares.mean_weight())

    def scale_weights(self, factor: float) -> None:
        """Make every row so far weigh that many times as much."""
        for weights in (self.counts, np.asarray(self.shares.means)[:, 1], self.backlog.weights):
            np.asarray(weights)[...] *= factor
        self.weigh_classes()

    def step(self, label: int, r: int) -> None:
        """Lower the log loss of `row`, which has been counted, and is at `r` in the backlog."""
        weight = self.backlog.weights[label, r]
        self._score(label, weight)
        softmax(self.scores, self.chances)
        weight /= self.shares.mean_weight()
        miss, n_steep = 1 - self.chances[label], 0
        boost = self.pace.boost(miss)
        freshness = self.pace.freshness(miss, self.backlog.wear_out(label, r, miss))
        # Only the classes that were given too much probability take a step, and with them the true one.
        for c in range(self.n):
            slope = self.chances[c] - 1 if c == label else self.chances[c]
            self.slopes[c] = weight * slope
            if c != label and slope > FLAT * min(self.n * self.shares.rows[c], 1.0):
                self.steep[n_steep] = c
                n_steep += 1
        if n_steep:
            self.steep[n_steep] = label
            n_steep += 1
            self._descend(n_steep, boost, freshness)
        if freshness > FRESH_FOR_PAIRS:
            self.pairs.record(self.size, self.chances, label, weight)
            if n_steep:
                self.pairs.step(self.slopes, self.steep, n_steep, boost * freshness, self.intervals)
            if self.pairs.is_due():
                self.pairs.search(self._candidates())

    def _descend(self, n_steep: int, boost: float, freshness: float) -> None:
        """Step against `slopes`, for the classes that `steep` lists."""
        present = 0
        for f in range(1, self.size):
            if self.row[f] >= 0:
                present += 1
        scale, shared = boost / math.sqrt(max(present, 1)), 0.0
        for f in range(self.size):
            b = self.row[f]
            if b < 0:
                continue
            rate = POINTS_RATE * scale * freshness if f else POINTS_RATE * scale
            for j in range(n_steep):
                c = self.steep[j]
                value, squares = self.points[f, b, VALUE, c], self.points[f, b, SQUARES, c]
                value, squares = adagrad(value, squares, self.slopes[c], rate, DOUBT)
                self.points[f, b, VALUE, c], self.points[f, b, SQUARES, c] = value, squares
            if f:
                slope = 0.0
                for j in range(n_steep):
                    slope += self.slopes[self.steep[j]] * self.evidence[f, self.steep[j]]
                self._move_trust(f, slope, scale)
                shared += slope
        self._move_trust(0, shared, scale)

    def _move_trust(self, f: int, slope: float, scale: float) -> None:
        value, squares = self.trust[f, VALUE], self.trust[f, SQUARES]
        value, squares = adagrad(value, squares, slope, TRUST_RATE * scale, DOUBT)
        self.trust[f, VALUE], self.trust[f, SQUARES] = value, squares

    def _candidates(self) -> list[Any]:
        """Return the slots that may be in a pair, those with the most bins first."""
        ranked = []
        for f in range(1, self.size):
            if self.intervals[f] > 1 and self.may_pair(f):
                ranked.append((-self.intervals[f], f))
        return [slot for _, slot in sorted(ranked)]

    def may_pair(self, f: int) -> bool:
        """Tell whether a slot has few enough bins for a pair, and no trend, which a pair could undo."""
        return bool(not self.signs[f] and self.widths[f] <= self.pairs.side)

    def __sizeof__(self) -> int:
        tables = [self.counts, self.points, self.cuts, self.backlog.values, self.pairs.rows, self.pairs.table]
        if self.short is not None:
            tables += [self.short.fresh.table, self.short.stale.table, self.short.rows]
        return object.__sizeof__(self) + sum([view.nbytes for view in tables])
