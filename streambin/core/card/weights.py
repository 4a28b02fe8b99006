"""A class's score as a sum over the features, and the step of AdaGrad that learns it.

A feature's part is its bin's own points, plus the bin's evidence at each half-life times a learned trust.
"""

import math
from typing import Any

import numpy as np

from streambin.core.arrays import View, filled, flat
from streambin.core.card.counts import HALFLIVES, Counts, Recent
from streambin.core.card.pairs import SEARCH_ROWS, Pairs

LIVES = len(HALFLIVES)
# The last three are divided by the root of the number of features in the row.
BASE_RATE, TRUST_RATE, SHARED_RATE, POINTS_RATE = 0.5, 0.2, 0.2, 0.25
FIRST_TRUST = 2.0  # in the long memory, and divided likewise
DOUBT = 30.0  # added to a short memory's squared slopes, so that a few lucky rows win it no trust
KEPT = 0.9998  # of the squared slopes with each step, so that learning never stops
FLAT = 0.005  # a class whose probability is wrong by less is not worth a step
# While the misses of the last few rows are far above the usual, steps are up to this many times longer.
MOST_BOOST, LATELY, USUALLY = 10.0, 0.02, 0.0005
# Without a known delay, this share of each step is taken as if the label were late, by a lag that keeps
# changing. That bounds the trust in the last few labels. The span is prime, so as to follow no period.
HEDGE, LEAST_LAG, LAG_SPAN = 0.3, 16, 331
MAX_DELAY = 4096  # the short memories have faded by then, so from here on there are none
# The lines of `scores`.
FRESH, LATE, RULED, LASTING = 0, 1, 2, 3


class Card:
    """Room for `slots` features of `places` bins. In `trust` and `points`, squared slopes follow values."""

    def __init__(self, slots: int, places: int, labels: list[Any], delay: int | None, pairs: int) -> None:
        n = len(labels)
        self.labels = labels
        self.names: list[Any] = [None]
        self.slots: dict[Any, int] = {}
        self.size, self.n, self.event = 1, n, -1
        self.lag = -1 if delay is None else max(delay - 1, 0) if delay < MAX_DELAY else 0
        self.lives = LIVES if delay is None or delay < MAX_DELAY else 1
        self.row, self.weighed = filled((slots,), 0), filled((slots,), 0)
        self.known = False  # whether `scores` are those of the places in `weighed`, as the card is now
        self.fresh, self.stale = Counts(slots, places, n, self.row), Counts(slots, places, n, self.row)
        self.recent = Recent(max(SEARCH_ROWS, self.lag + 1), slots)
        self.pairs = Pairs(pairs, places, n, self.row)
        self.trust: View = np.zeros((slots, 2, LIVES)).data
        np.asarray(self.trust)[0, 0, 0] = 1.0
        self.shared: View = np.zeros((2, LIVES)).data  # a trust that all features add to their own
        self.points: View = np.zeros((slots, places, 2, n)).data
        self.flat_points = flat(self.points)
        self.mean_misses = filled((2,), 0.5)  # lately, and usually
        # The bins that each feature's tables are for: how many in all, how many intervals, and their cuts.
        self.widths, self.intervals = filled((slots,), 1), filled((slots,), 1)
        self.cuts = filled((slots, places), math.inf)
        self.shapes: list[Any] = [None]
        # Under a trend, the event's points go the way of the sign as far as the turn, and then back.
        self.signs, self.turns = filled((slots,), 0), filled((slots,), 0)
        self.scores, self.sums, self.slopes = filled((4, n), 0.0), filled((n,), 0.0), filled((n,), 0.0)
        self.line, self.pools = filled((places, n), 0.0), filled((places, 3), 0.0)
        self.moves, self.steep = filled((LIVES,), 0.0), filled((n,), 0)

    def predict(self) -> int:
        """Return the line of `scores` that has each class's probability for `row`."""
        self.weigh()
        ruled = False
        for f in range(self.size):
            ruled |= self.signs[f] != 0
        if not ruled:
            return FRESH
        self._start_sums()
        for f in range(self.size):
            b = self.row[f]
            if self.signs[f] and 0 <= b < self.intervals[f]:
                self.fill_line(f, self.intervals[f])
                for c in range(self.n):
                    self.sums[c] += self.line[b, c]
            elif b >= 0:
                self._add_points(f, b)
                self._add_evidence(self.fresh, f, 0, self.lives)
        self._normalize(RULED)
        return RULED

    def weigh(self) -> None:
        """Find the row's evidence and its probabilities apart from trends, unless the last call did."""
        for f in range(self.size):
            self.known &= self.weighed[f] == self.row[f]
            self.weighed[f] = self.row[f]
        if self.known:
            return
        self.fresh.weigh(self.size, 0, self.lives)
        self._start_sums()
        for f in range(self.size):
            if self.row[f] >= 0:
                self._add_points(f, self.row[f])
                self._add_evidence(self.fresh, f, 0, 1)
        for c in range(self.n):
            self.scores[LASTING, c] = self.sums[c]
        self._add_short(self.fresh, FRESH)
        self.known = True

    def _start_sums(self) -> None:
        for c in range(self.n):
            self.sums[c] = 0.0
        self.pairs.add_points(self.sums)

    def _add_points(self, f: int, b: int) -> None:
        for c in range(self.n):
            self.sums[c] += self.points[f, b, 0, c]

    def _add_evidence(self, counts: Counts, f: int, first: int, stop: int) -> None:
        for h in range(first, stop):
            trust = self.trust[f, 0, h] + (self.shared[0, h] if f else 0.0)
            for c in range(self.n):
                self.sums[c] += trust * counts.evidence[f, h, c]

    def _add_short(self, counts: Counts, to: int) -> None:
        for c in range(self.n):
            self.sums[c] = self.scores[LASTING, c]
        for f in range(self.size):
            if self.row[f] >= 0:
                self._add_evidence(counts, f, 1, self.lives)
        self._normalize(to)

    def _normalize(self, to: int) -> None:
        top, total = -1e308, 0.0
        for c in range(self.n):
            top = max(top, self.sums[c])
        for c in range(self.n):
            self.scores[to, c] = math.exp(self.sums[c] - top)
            total += self.scores[to, c]
        for c in range(self.n):
            self.scores[to, c] /= total

    def parts(self, f: int) -> Any:
        """Return a feature's part of the score, by place and class."""
        self.fresh.weigh(1, 0, self.lives)
        self.fill_line(f, self.widths[f])
        return np.asarray(self.line)[: self.widths[f]].copy()

    def fill_line(self, f: int, stop: int) -> None:
        """Put in `line` the part of each bin before `stop`, under the feature's trend."""
        spare = self.row.shape[0] if f else 0
        for b in range(stop):
            if f:
                self.fresh.weigh_bin(f, b, 0, self.lives, spare)
            for c in range(self.n):
                self.line[b, c] = self.points[f, b, 0, c]
            for h in range(self.lives):
                trust = self.trust[f, 0, h] + (self.shared[0, h] if f else 0.0)
                for c in range(self.n):
                    self.line[b, c] += trust * self.fresh.evidence[spare, h, c]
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
        """Give neighbours that go against `sign` their weighted mean. A pool is a value, weight and end."""
        n = 0
        for b in range(start, stop):
            value, weight = self.line[b, c], self.fresh.table[f, b, 0, self.n] + 1.0
            while n and sign * self.pools[n - 1, 0] > sign * value:
                n -= 1
                weight += self.pools[n, 1]
                value += (self.pools[n, 0] - value) * (self.pools[n, 1] / weight)
            self.pools[n, 0], self.pools[n, 1], self.pools[n, 2] = value, weight, b
            n += 1
        n = 0
        for b in range(start, stop):
            n += self.pools[n, 2] < b
            self.line[b, c] = self.pools[n, 0]

    def learn(self, label: int, weight: float, noted: bool) -> None:
        """Step, then count `row`. If `noted`, the evidence of `stale` is that of the row's note."""
        recent, clock = self.recent, self.fresh.clock
        late = 1.0 if noted or self.lag > 0 else HEDGE if self.lag < 0 else 0.0
        self.weigh()
        self.stale.clock = max(self.stale.clock, recent.first)
        lag = self.lag if self.lag >= 0 else LEAST_LAG + clock % LAG_SPAN
        while lag and self.stale.clock < clock - lag:
            self.stale.add(self.size, recent)
        if late and not noted:
            self.stale.weigh(self.size, 1, self.lives)
        if late:
            self._add_short(self.stale, LATE)
        r, self.known = clock % recent.length, False
        boost = self._record(r, label, weight, LATE if late == 1 else FRESH)
        n_steep = 0
        for c in range(self.n):
            self.scores[LATE, c] = late * (self.scores[LATE, c] - (c == label)) if late else 0.0
            self.scores[FRESH, c] = (1 - late) * (self.scores[FRESH, c] - (c == label))
            slope = self.scores[FRESH, c] + self.scores[LATE, c]
            self.slopes[c], self.steep[n_steep] = weight * slope, c
            n_steep += slope > FLAT or slope < -FLAT
        if n_steep > 1:
            self._step(n_steep, weight, boost)
            self.pairs.step(self.slopes, self.steep, n_steep, boost, recent, r)
        self.fresh.add(self.size, recent)
        recent.first = max(recent.first, clock + 1 - recent.length)
        if self.pairs.may_take(clock + 1):
            self.pairs.search(self._candidates(), recent, clock + 1)

    def _record(self, r: int, label: int, weight: float, line: int) -> float:
        """Put the row among the recent ones, and return how many times longer than usual to step."""
        recent, rival, miss = self.recent, label, 1 - self.scores[line, label]
        for c in range(self.n):
            if c != label and (rival == label or self.scores[line, c] > self.scores[line, rival]):
                rival = c
        recent.labels[r], recent.rivals[r], recent.weights[r], recent.misses[r] = label, rival, weight, miss
        for f in range(self.size):
            recent.rows[r, f] = self.row[f]
        self.mean_misses[0] += LATELY * (miss - self.mean_misses[0])
        self.mean_misses[1] += max(USUALLY, 1.0 / (self.fresh.clock + 2)) * (miss - self.mean_misses[1])
        surge: float = self.mean_misses[0] / (self.mean_misses[1] + 0.05)
        return min(max(surge * surge, 1.0), MOST_BOOST)

    def _step(self, n_steep: int, weight: float, boost: float) -> None:
        """The lines of `scores` hold the slopes of the fresh and the late loss, before `weight`."""
        present = 0
        for f in range(1, self.size):
            present += self.row[f] >= 0
        scale = boost / math.sqrt(max(present, 1))
        for h in range(self.lives):
            self.moves[h] = 0.0
        for f in range(self.size):
            b = self.row[f]
            if b < 0:
                continue
            for h in range(self.lives):
                slope = 0.0
                for j in range(n_steep):
                    c = self.steep[j]
                    now = self.fresh.evidence[f, h, c]
                    then = self.stale.evidence[f, h, c] if h else now
                    slope += self.scores[FRESH, c] * now + self.scores[LATE, c] * then
                slope *= weight
                self.moves[h] += slope if f else 0.0
                squares = self.trust[f, 1, h] = self.trust[f, 1, h] * KEPT + slope * slope
                rate = TRUST_RATE * scale if f else BASE_RATE * boost
                self.trust[f, 0, h] -= rate * slope / math.sqrt(squares + (DOUBT if h else 1.0))
            for j in range(n_steep):
                c = self.steep[j]
                slope = self.slopes[c]
                squares = self.points[f, b, 1, c] = self.points[f, b, 1, c] * KEPT + slope * slope
                self.points[f, b, 0, c] -= POINTS_RATE * scale * slope / math.sqrt(squares + 1.0)
        for h in range(self.lives):
            slope = self.moves[h]
            squares = self.shared[1, h] = self.shared[1, h] * KEPT + slope * slope
            self.shared[0, h] -= SHARED_RATE * scale * slope / math.sqrt(squares + (DOUBT if h else 1.0))

    def _candidates(self) -> list[Any]:
        ranked = []
        for f in range(1, self.size):
            if self.intervals[f] > 1 and self.may_pair(f):
                ranked.append((-self.intervals[f], f))
        return [slot for _, slot in sorted(ranked)]

    def may_pair(self, f: int) -> bool:
        """A pair's points could undo a trend."""
        return bool(not self.signs[f] and self.widths[f] <= self.pairs.side)

    def arrays(self) -> list[View]:
        """Return the tables by slot."""
        plain = [self.widths, self.intervals, self.signs, self.turns, self.row, self.trust]
        return [*plain, self.cuts, self.points, self.fresh.table, self.stale.table]

    def __sizeof__(self) -> int:
        tables = [
            *self.arrays(),
            self.recent.rows,
            self.pairs.table,
            self.fresh.evidence,
            self.stale.evidence,
        ]
        return object.__sizeof__(self) + sum([view.nbytes for view in tables])
