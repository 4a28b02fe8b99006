import dataclasses
import itertools
import math

import numpy as np

from streambin.core.method import Centroids
from streambin.core.settings import whole
from streambin.methods._base import Unsupervised
from streambin.methods._clusters import cluster_starts, optimal_starts
from streambin.methods._intervals import midpoint


@dataclasses.dataclass(frozen=True)
class KMeans(Unsupervised):
    """`"kmeans"`: the optimal clustering; a value goes to the nearest mean.

    In one dimension clusters are runs of values, so dynamic programming finds the least squared error, with
    no random start. Cuts fall in the gaps between dense regions, and outliers get bins of their own.

    Parameters
    ----------
    k
        How many bins. None: the floor of the square root of the number of centroids held.
    distinct
        Count each centroid once, whatever its weight.

    Examples
    --------
    >>> d = streambin.Discretizer(streambin.methods.KMeans(k=2))
    >>> d.learn_many(np.array([1, 2, 3, 10, 11, 12]))
    >>> d.refresh()
    >>> d.cut_points
    {0: (6.5,)}
    """

    k: int | None = None
    distinct: bool = False

    def __post_init__(self) -> None:
        if self.k is not None:
            whole("k", self.k, 1)

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        values, n = centroids.means, len(centroids.means)
        weights = np.ones(n) if self.distinct else centroids.weights
        k = min(self.k or math.isqrt(n), n, max_bins)
        starts = cluster_starts(optimal_starts(values, weights, k), k)
        sizes = np.diff([*starts, n])
        shares = weights / np.add.reduceat(weights, starts).repeat(sizes)
        with np.errstate(over="ignore"):
            means = np.add.reduceat(values * shares, starts).tolist()
        # Rounding must not move a cut into a cluster.
        return [
            min(max(midpoint(a, b), values[j - 1]), math.nextafter(values[j], -math.inf))
            for (a, b), j in zip(itertools.pairwise(means), starts[1:], strict=True)
        ]
