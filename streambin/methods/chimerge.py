import dataclasses

from streambin.core.method import Centroids
from streambin.core.settings import positive
from streambin.methods._base import Supervised
from streambin.methods._intervals import Intervals


@dataclasses.dataclass(frozen=True)
class ChiMerge(Supervised):
    """`"chimerge"`: join the neighbours with the least chi-square until all differ (Kerber 1992).

    Parameters
    ----------
    alpha
        The significance level.
    """

    alpha: float = 0.05

    def __post_init__(self) -> None:
        positive("alpha", self.alpha, below=1)

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        from scipy.special import chdtri  # slow to import, and no other method needs it

        freedom = centroids.class_counts.shape[1] - 1
        if freedom < 1:
            return []
        intervals = Intervals(centroids)
        critical = [float(chdtri(freedom, self.alpha))] * freedom
        return intervals.cuts(intervals.join(max_bins, critical, critical, True))
