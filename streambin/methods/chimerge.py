import dataclasses

import numpy as np

from streambin.core.method import Centroids
from streambin.core.settings import positive
from streambin.methods._base import Supervised
from streambin.methods._intervals import intervals_of


@dataclasses.dataclass(frozen=True)
class ChiMerge(Supervised):
    """`"chimerge"`: join the neighbours with the least chi-square until all differ (Kerber 1992).

    The level is fixed and there are many gaps to try, so it keeps some bins even of pure noise.

    Parameters
    ----------
    alpha
        The significance level.

    Examples
    --------
    >>> d = streambin.Discretizer(streambin.methods.ChiMerge(alpha=0.01))
    >>> d.learn_many(np.arange(50), np.arange(50) >= 18)
    >>> d.refresh()
    >>> d.cut_points
    {0: (17.5,)}
    """

    alpha: float = 0.05

    def __post_init__(self) -> None:
        positive("alpha", self.alpha, below=1)

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        from scipy.special import chdtri  # slow to import, and no other method needs it

        freedom = centroids.class_counts.shape[1] - 1
        if freedom < 1:
            return []
        intervals = intervals_of(centroids)
        np.asarray(intervals.critical).fill(chdtri(freedom, self.alpha))
        return [intervals.cut_before(intervals.edges[i]) for i in range(1, intervals.join(max_bins, True))]
