"""How well a score ranks rows: the weight of each class at each score, and the measures that follow."""

import math
from typing import Any, NamedTuple

import numpy as np

from streambin.core.method import Floats

EXACT_SCORES = 1 << 16
"""So many distinct scores are kept apart. Beyond that they are rounded, to keep the memory bounded."""
_GRID = 2.0**-10  # in log odds
_DECIMALS = 10  # Scores that differ only by the order in which their points were added are a tie.
_LIMIT = 750.0  # the log odds of the least probability that a float holds
# A row's kind, which is also its column in `ScoreTally.weights`.
OTHER, EVENT, UNLABELLED = range(3)
# The first three columns of a table of cells are those, and the last has the events that the scores predict.
EXPECTED = 3


class Ranking(NamedTuple):
    gini: float
    gini_error: float
    """Its standard error, by DeLong's method."""
    ks: float


class ScoreTally:
    """Counts rows by their score, which is the log odds of the event. Their order makes no difference.

    Rounding never moves a score across one of `cuts`, so the cells between those are always exact.

    | Array | Shape | Holds |
    |---|---|---|
    | `scores` | (distinct,) | The scores, rising |
    | `weights` | (distinct, 3) | The weight of the other classes, of the event and of rows without a label |
    | `_squares` | (distinct, 3) | The sums of the squares of those rows' weights |
    """

    def __init__(self, cuts: Floats | None = None) -> None:
        self._cuts = np.zeros(0) if cuts is None else cuts
        self.scores: Floats = np.zeros(0)
        self.weights: Floats = np.zeros((0, 3))
        self._squares: Floats = np.zeros((0, 3))
        self.rows = 0
        self.exact = True
        self._has_fractions = False

    def add(self, scores: Floats, kinds: Any, weights: Floats) -> None:
        """Count some rows. Each of the `kinds` is OTHER, EVENT or UNLABELLED."""
        held = weights > 0
        scores, added = scores[held], np.eye(3)[kinds[held]] * weights[held, None]
        self.rows += len(scores)
        self._has_fractions |= bool((weights % 1).any())
        scores = np.append(self.scores, scores.clip(-_LIMIT, _LIMIT).round(_DECIMALS))
        amounts = np.vstack([np.hstack([self.weights, self._squares]), np.hstack([added, added**2])])
        if self.exact:
            self.scores, places = np.unique(scores, return_inverse=True)
            self.exact = len(self.scores) <= EXACT_SCORES
        if not self.exact:
            self.scores, places = np.unique(self._rounded(scores), return_inverse=True)
        sums: Any = np.column_stack([np.bincount(places, one, len(self.scores)) for one in amounts.T])
        self.weights, self._squares = sums[:, :3], sums[:, 3:]

    @property
    def squares(self) -> Floats:
        """What standard errors take for squared weights. As in a model, a whole weight is so many rows."""
        return self._squares if self._has_fractions else self.weights

    @property
    def chances(self) -> Floats:
        return chance(self.scores)

    def _rounded(self, scores: Floats) -> Floats:
        edges, cells = np.array([-math.inf, *self._cuts, math.inf]), np.searchsorted(self._cuts, scores)
        low, high = np.nextafter(edges[cells], math.inf), edges[cells + 1]
        return (np.round(scores / _GRID) * _GRID).clip(low, high)

    def ranking(self) -> Ranking | None:
        """Return the measures, or None unless both the event and another class have occurred."""
        totals = self.weights[:, :UNLABELLED].sum(axis=0)
        if not totals.all():
            return None
        shares = self.weights[:, :UNLABELLED] / totals
        so_far = shares.cumsum(axis=0)
        below = so_far - shares / 2  # A tie counts as half.
        auc = float(shares[:, EVENT] @ below[:, OTHER])
        # How much of the other class each row ranks rightly: an event those below it, the others those above.
        right = np.column_stack([1 - below[:, EVENT], below[:, OTHER]])
        variance = (self.squares[:, :UNLABELLED] / totals**2 * (right - auc) ** 2).sum()
        ks = abs(so_far[:, EVENT] - so_far[:, OTHER]).max()
        return Ranking(min(1.0, max(-1.0, 2 * auc - 1)), 2 * math.sqrt(variance), min(1.0, float(ks)))

    def even_cuts(self, parts: int) -> Floats:
        """Return cuts that give up to so many cells of about equal weight. Equal scores stay together."""
        ends = even_ends(self.weights.sum(axis=1), parts)
        cuts: Floats = self.scores[ends] / 2 + self.scores[ends + 1] / 2
        return cuts

    def cells(self, cuts: Floats) -> Floats:
        """Return a table of shape (cuts + 1, 4), with the weights and the expected events between `cuts`."""
        amounts = np.column_stack([self.weights, self.chances * self.weights[:, :UNLABELLED].sum(axis=1)])
        places = np.searchsorted(cuts, self.scores)
        return np.column_stack([np.bincount(places, one, len(cuts) + 1) for one in amounts.T]).astype(float)


def chance(log_odds: Floats) -> Floats:
    found: Floats = np.exp(-np.logaddexp(0.0, -log_odds))
    return found


def even_ends(weights: Floats, parts: int) -> Any:
    """Return the places after which to cut `weights` into up to so many parts of about equal sums."""
    if len(weights) < 2:
        return np.zeros(0, np.intp)
    so_far = weights.cumsum()
    wanted = so_far[-1] * np.arange(1, parts) / parts
    return np.unique(np.searchsorted(so_far[:-2] / 2 + so_far[1:-1] / 2, wanted))
