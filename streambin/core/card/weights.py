"""A class's score as a sum over the features, and the step of AdaGrad that learns it.

A feature's part is its bin's own points, plus the bin's evidence at each half-life times a learned trust.
"""

import math
from typing import Any

import numpy as np

from streambin.core.arrays import View, filled
from streambin.core.card.counts import LIVES, Counts, Recent
from streambin.core.card.pairs import SEARCH_ROWS, Pairs

# The last three are divided by the root of the number of features in the row.
BASE_RATE, TRUST_RATE, SHARED_RATE, POINTS_RATE = 0.5, 0.2, 0.2, 0.25
FIRST_TRUST = 1.5  # in the longest memory, and divided likewise
KEPT = 0.9998  # of a trust's squared gradients with each label, so that it never stops learning
# Without a known delay, this share of each step is taken as if the label were late, by a lag that keeps
# changing. That bounds the trust in the last few labels. The span is prime, so as to follow no period.
HEDGE, LEAST_LAG, LAG_SPAN = 0.3, 16, 331
MAX_DELAY = 4096  # the short memories have faded by then, so from here on there are none


class Card:
    """Room for `slots` features of `places` bins. In `trust` and `points`, squared slopes follow values."""

    def __init__(self, slots: int, places: int, labels: list[Any], delay: int | None, pairs: int) -> None:
        n = len(labels)
        self.labels = labels
        self.names: list[Any] = [None]
        self.slots: dict[Any, int] = {}
        self.shapes: list[Any] = [None]  # the bins that each feature's tables are for
        self.size, self.n, self.event = 1, n, -1
        self.lag = -1 if delay is None else max(delay - 1, 0) if delay < MAX_DELAY else 0
        self.lives = LIVES if delay is None or delay < MAX_DELAY else 1
        self.fresh, self.stale = Counts(slots, places, n), Counts(slots, places, n)
        self.recent = Recent(max(SEARCH_ROWS, self.lag + 1), slots)
        self.pairs = Pairs(pairs, places, n)
        self.trust: View = np.zeros((slots, 2, LIVES)).data
        self.shared: View = np.zeros((2, LIVES)).data  # a trust that all features add to their own
        self.points: View = np.zeros((slots, places, 2, n)).data
        self.widths = filled((slots,), 1)  # how many bins each feature has
        self.intervals = filled((slots,), 1)
        # Under a trend, the event's points go the way of the sign as far as the turn, and then back.
        self.signs, self.turns = filled((slots,), 0), filled((slots,), 0)
        self.row = filled((slots,), -1)
        self.row[0] = 0
        np.asarray(self.trust)[0, 0, 0] = 1.0
        self.evidence, self.earlier = filled((slots, LIVES, n), 0.0), filled((slots, LIVES, n), 0.0)
        self.scores, self.slopes, self.late_slopes = filled((n,), 0.0), filled((n,), 0.0), filled((n,), 0.0)
        self.line, self.pools = filled((places, n), 0.0), filled((places, 3), 0.0)
        self.moves = filled((LIVES,), 0.0)

    def predict(self) -> None:
        """Turn `row` into each class's probability, in `scores`."""
        self.fresh.weigh(self.row, self.size, 0, self.lives, self.evidence)
        self._add_up(self.evidence, self.scores, True)

    def _add_up(self, evidence: View, out: View, ruled: bool) -> None:
        for c in range(self.n):
            out[c] = 0.0
        for f in range(self.size):
            b = self.row[f]
            if ruled and self.signs[f] and 0 <= b < self.intervals[f]:
                self.fill_line(f, self.intervals[f])
                for c in range(self.n):
                    out[c] += self.line[b, c]
            elif b >= 0:
                self._add_part(f, b, evidence, out)
        self.pairs.add_points(self.row, out)
        top, total = -1e308, 0.0
        for c in range(self.n):
            top = max(top, out[c])
        for c in range(self.n):
            out[c] = math.exp(out[c] - top)
            total += out[c]
        for c in range(self.n):
            out[c] /= total

    def _add_part(self, f: int, b: int, evidence: View, out: View) -> None:
        for c in range(self.n):
            out[c] += self.points[f, b, 0, c]
        for h in range(self.lives):
            trust = self.trust[f, 0, h] + (self.shared[0, h] if f else 0.0)
            for c in range(self.n):
                out[c] += trust * evidence[f, h, c]

    def parts(self, f: int) -> Any:
        """Return a feature's part of the score, by place and class."""
        self.fresh.weigh(self.row, 1, 0, self.lives, self.earlier)
        self.fill_line(f, self.widths[f])
        return np.asarray(self.line)[: self.widths[f]].copy()

    def fill_line(self, f: int, stop: int) -> None:
        """Put in `line` the part of each bin before `stop`, under the feature's trend."""
        for b in range(stop):
            if f:
                self.fresh.weigh_bin(f, b, 0, self.lives, self.earlier)
            for c in range(self.n):
                self.line[b, c] = 0.0
            self._add_part(f, b, self.earlier, self.line[b])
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
            value, weight = self.line[b, c], 1.0
            for k in range(self.n):
                weight += self.fresh.table[f, b, 0, k]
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
        """Step, then count `row`. If `noted`, `earlier` has the short memories' evidence from its note."""
        recent, clock = self.recent, self.fresh.clock
        late = 1.0 if noted or self.lag > 0 else HEDGE if self.lag < 0 else 0.0
        self.fresh.weigh(self.row, self.size, 0, self.lives if late < 1 else 1, self.evidence)
        if self.lag:
            self._catch_up(clock - (self.lag if self.lag > 0 else LEAST_LAG + clock % LAG_SPAN))
        if late and not noted:
            self.stale.weigh(self.row, self.size, 1, self.lives, self.earlier)
        for f in range(self.size):
            for c in range(self.n):
                self.earlier[f, 0, c] = self.evidence[f, 0, c]
        r = clock % recent.length
        recent.labels[r], recent.weights[r] = label, weight
        self._slope(self.earlier, self.late_slopes, r, late)
        self._slope(self.evidence, self.slopes, r, 1 - late)
        self._step(late)
        self.pairs.step(self.row, self.slopes, recent, r)
        for f in range(self.size):
            recent.rows[r, f] = self.row[f]
        self.fresh.add(self.row, self.size, label, weight)
        recent.first = max(recent.first, clock + 1 - recent.length)
        if self.pairs.may_take(clock + 1):
            self.pairs.search(self._candidates(), recent, clock + 1)

    def _catch_up(self, clock: int) -> None:
        recent = self.recent
        self.stale.clock = max(self.stale.clock, recent.first)
        while self.stale.clock < clock:
            r = self.stale.clock % recent.length
            self.stale.add(recent.rows[r], self.size, recent.labels[r], recent.weights[r])

    def _slope(self, evidence: View, out: View, r: int, share: float) -> None:
        """Put in `out` a share of the log loss's gradient by each score, and note the row's miss."""
        label = rival = self.recent.labels[r]
        if share:
            self._add_up(evidence, out, False)
            for c in range(self.n):
                if c != label and (rival == label or out[c] > out[rival]):
                    rival = c
            self.recent.rivals[r], self.recent.misses[r] = rival, 1 - out[label]
        for c in range(self.n):
            out[c] = share * self.recent.weights[r] * (out[c] - (c == label)) if share else 0.0

    def _step(self, late: float) -> None:
        """Leave the sum of both slopes in `slopes`."""
        present = 0
        for f in range(1, self.size):
            present += self.row[f] >= 0
        scale = 1 / math.sqrt(max(present, 1))
        for h in range(self.lives):
            self.moves[h] = 0.0
        for f in range(self.size):
            b = self.row[f]
            if b < 0:
                continue
            for h in range(self.lives):
                slope = 0.0
                for c in range(self.n if late else 0):
                    slope += self.late_slopes[c] * self.earlier[f, h, c]
                for c in range(self.n if late < 1 else 0):
                    slope += self.slopes[c] * self.evidence[f, h, c]
                self.moves[h] += slope if f else 0.0
                self.trust[f, 1, h] = self.trust[f, 1, h] * KEPT + slope * slope
                rate = TRUST_RATE * scale if f else BASE_RATE
                self.trust[f, 0, h] -= rate * slope / math.sqrt(self.trust[f, 1, h] + 1.0)
            for c in range(self.n):
                slope = self.slopes[c] + self.late_slopes[c]
                self.points[f, b, 1, c] += slope * slope
                self.points[f, b, 0, c] -= (
                    POINTS_RATE * scale * slope / math.sqrt(self.points[f, b, 1, c] + 1.0)
                )
        for h in range(self.lives):
            self.shared[1, h] = self.shared[1, h] * KEPT + self.moves[h] * self.moves[h]
            self.shared[0, h] -= SHARED_RATE * scale * self.moves[h] / math.sqrt(self.shared[1, h] + 1.0)
        for c in range(self.n):
            self.slopes[c] += self.late_slopes[c]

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
        return [*plain, self.fresh.stamps, self.stale.stamps, self.points, self.fresh.table, self.stale.table]

    def __sizeof__(self) -> int:
        tables = [*self.arrays(), self.recent.rows, self.pairs.table, self.evidence, self.earlier]
        return object.__sizeof__(self) + sum([view.nbytes for view in tables])
