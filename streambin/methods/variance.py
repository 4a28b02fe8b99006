import dataclasses

from streambin.core.method import Centroids
from streambin.methods._base import Supervised
from streambin.methods.ruled import Ruled


@dataclasses.dataclass(frozen=True)
class Variance(Supervised):
    """`"variance"`: take a number as the target, and cut where its mean changes significantly.

    The bins leave the least squared error, less a cost for each. Until it has seen a target it gives k-means
    bins.

    Examples
    --------
    >>> d = streambin.Discretizer("variance")
    >>> d.learn_many(np.arange(50), np.where(np.arange(50) >= 18, 9.5, 2.5))
    >>> d.refresh()
    >>> d.cut_points
    {0: (17.5,)}
    """

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        return Ruled(None).cut_points(centroids, max_bins)
