"""What a feature's centroids say about its values."""

import numpy as np

from streambin.core.method import Floats
from streambin.core.values import Name
from streambin.core.views import View
from streambin.reports.layout import number

# A centroid reaches at most this many times as far one way as the other, so a wide gap stays empty.
_LOPSIDED = 3.0
# Only repeats of one value take a centroid to this many times an equal share of the weight.
_REPEATED = 3.0
_SLICES = 16  # values that stand for one centroid


class Distribution:
    """A feature's weight along the line, as far as its centroids tell it.

    A model keeps no values, so a histogram, or the weight in another model's bins, has to be estimated. A
    centroid that seems to stand for one value stays a point. Any other is spread evenly towards its
    neighbours. The estimate can be off by about one centroid's weight at each edge.

    Attributes
    ----------
    means : (centroids,)
    counts : (centroids, 1 + classes)
        Each row is the weight, then one count for each class.
    points : (centroids,) of bool
        Which centroids are taken for single values.
    certain : (centroids,) of bool
        Those of the points that leave no doubt of it.
    exact
        Whether no centroids were ever joined, so that nothing is estimated.
    """

    def __init__(self, view: View, name: Name) -> None:
        self.means, self.counts, (self._least, self._greatest, _), self.range = view.spread(name)
        n, capacity = len(self.means), view.settings.n_centroids
        # Centroids are joined only once there is no room for another, and only forgetting frees one.
        self.exact = n < capacity and view.settings.halflife is None
        weights = self.counts[:, 0]
        heavy = weights > _REPEATED / capacity * weights.sum()
        # A mean of several values seldom has few digits.
        typed = np.array([float(f"{mean:.10g}") == mean for mean in self.means.tolist()], dtype=bool)
        self.points = (n < capacity) | heavy | (weights == 1) | typed
        self.certain = typed & (heavy | self.exact)

    def _reach(self) -> tuple[Floats, Floats]:
        """Return how far each centroid is spread to its left and to its right."""
        gaps = np.diff([self.range[0], *self.means, self.range[1]])
        gaps[1:-1] /= 2
        left, right = gaps[:-1], gaps[1:]
        return np.minimum(left, _LOPSIDED * right), np.minimum(right, _LOPSIDED * left)

    def below(self, edges: Floats) -> Floats:
        """Return a row of counts for the finite values up to each edge."""
        with np.errstate(all="ignore"):  # values may lie further apart than the largest float
            left, right = self._reach()
            offsets = edges[:, None] - self.means
            spread = np.clip((offsets + left) / (left + right), 0, 1)
        counts: Floats = np.where(self.points | np.isnan(spread), offsets >= 0, spread) @ self.counts
        return counts

    def weighted_values(self) -> tuple[Floats, Floats]:
        """Return values that stand for the centroids and the infinities, and the weight of each."""
        with np.errstate(all="ignore"):
            left, right = self._reach()
            spread = (self.means - left)[:, None] + np.outer(
                left + right, (np.arange(_SLICES) + 0.5) / _SLICES
            )
        values = np.where(self.points[:, None] | ~np.isfinite(spread), self.means[:, None], spread)
        weights = np.repeat(self.counts[:, 0] / _SLICES, _SLICES)
        return np.append(values, [-np.inf, np.inf]), np.append(weights, [self._least[0], self._greatest[0]])

    def quantiles(self, shares: Floats) -> Floats:
        """Return the centroid that holds each quantile."""
        running = self.counts[:, 0].cumsum()
        return np.array([self.means[j] for j in np.searchsorted(running, shares * running[-1])])

    def digits(self, cuts: Floats, least: int = 5) -> int:
        """Return how many digits keep the cut points apart, and every centroid on its side of each."""
        sides = np.searchsorted(cuts, self.means)
        for digits in range(least, 17):
            shown = [float(number(cut, digits)) for cut in cuts.tolist()]
            distinct = len(set(shown) - {-np.inf, np.inf}) == len(cuts)
            if distinct and np.array_equal(np.searchsorted(shown, self.means), sides):
                return digits
        return 17
