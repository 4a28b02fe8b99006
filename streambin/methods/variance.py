import dataclasses

from streambin.core.method import Centroids
from streambin.methods._base import Supervised
from streambin.methods.ruled import Ruled


@dataclasses.dataclass(frozen=True)
class Variance(Supervised):
    """`"variance"`: take a number as the target, and cut where its mean changes significantly.

    The bins leave the least squared error, less a cost for each. Until it has seen a target it gives k-means
    bins.
    """

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        return Ruled(None).cut_points(centroids, max_bins)
