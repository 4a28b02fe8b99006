import dataclasses

import numpy as np

from streambin.core.method import Centroids
from streambin.core.settings import whole
from streambin.methods._base import Supervised, cuts_before, labelled
from streambin.methods._clusters import cluster_starts, optimal_starts


@dataclasses.dataclass(frozen=True)
class ClassicCAMNA(Supervised):
    """`"camna-classic"`: the loop of Hua and Zhao (2011), with `max_bins` as their K_hold.

    It clusters the values, marks each cluster with its majority class, and joins neighbours that have the
    same mark. There is no test of significance, so noise can make a cut, and a rare class makes none.

    Parameters
    ----------
    k
        How many clusters to start from.
    k_step
        When too many intervals are left, start again from their number less this.

    Examples
    --------
    >>> d = streambin.Discretizer(streambin.methods.ClassicCAMNA(k=50))
    >>> d.learn_many(np.arange(50), np.arange(50) >= 18)
    >>> d.refresh()
    >>> d.cut_points
    {0: (17.5,)}
    """

    k: int = 32
    k_step: int = 2

    def __post_init__(self) -> None:
        whole("k", self.k, 1)
        whole("k_step", self.k_step, 1)

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        if centroids.class_counts.shape[1] < 2:
            return []
        means, weights, counts, _, _ = labelled(centroids)
        k = min(self.k, len(means))
        table = optimal_starts(means, weights, k)
        while True:
            clusters = cluster_starts(table, k)
            marks = np.add.reduceat(counts, clusters).argmax(axis=1)
            starts = [clusters[i] for i in range(1, k) if marks[i] != marks[i - 1]]
            if len(starts) < max_bins:
                return cuts_before(means, starts)
            k = max(1, len(starts) + 1 - self.k_step)
