import dataclasses

import numpy as np

from streambin.core.method import Centroids
from streambin.methods._base import Unsupervised


@dataclasses.dataclass(frozen=True)
class EqualWidth(Unsupervised):
    """`"uniform"`: equal steps from the least to the greatest finite value.

    The bins are easy to read, but one outlier can crowd all the other values into one of them.
    With fewer distinct values than bins, the steps that would leave a bin empty are dropped.

    Examples
    --------
    >>> d = streambin.Discretizer("uniform", max_bins=2)
    >>> d.learn_many(np.array([1, 2, 3, 101]))
    >>> d.refresh()
    >>> d.cut_points
    {0: (51.0,)}
    """

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        low, high, means = centroids.low, centroids.high, centroids.means
        unit = 1.0 if high - low < np.inf else 2.0  # halved, the range of ±1e308 does not overflow
        steps = np.linspace(low / unit, high / unit, max_bins, endpoint=False)[1:] * unit
        cuts = np.unique(steps[steps < high])
        # Values that were joined into a centroid leave the extremes outside the means.
        if len(means) < max_bins and (low, high) == (means[0], means[-1]):
            cuts = cuts[np.unique(means.searchsorted(cuts, side="right"), return_index=True)[1]]
        return list(cuts)
