import dataclasses
import math
from typing import ClassVar

from streambin.core.method import Centroids
from streambin.methods import _camna
from streambin.methods._base import Supervised
from streambin.methods.kmeans import KMeans


@dataclasses.dataclass(frozen=True)
class CAMNA(Supervised):
    """`"camna"`: join neighbouring centroids unless their class mix differs significantly.

    Hua and Zhao (2011) join neighbouring clusters that have the same majority class, which erases a rare
    class. This joins by a likelihood-ratio test instead, at a level that falls as the rows grow, and then
    moves each cut to its best place. So it needs no number of bins and mostly leaves noise in one, but a weak
    effect gets its cut only once there are rows enough. Until it has seen two classes it gives k-means bins.

    Examples
    --------
    >>> d = streambin.Discretizer("camna")
    >>> d.learn_many(np.arange(50), np.arange(50) >= 18)
    >>> d.refresh()
    >>> d.cut_points
    {0: (17.5,)}
    """

    # `core.refreshing` looks for `_cutter`, a short cut to the same cut points, and for `_patience`.
    _cutter: ClassVar[type[_camna.TableCutter]] = _camna.TableCutter
    _fine = False

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        if centroids.class_counts.shape[1] < 2:
            return KMeans(max(2, math.isqrt(len(centroids.means)))).cut_points(centroids, max_bins)
        return _camna.cut_points(centroids, max_bins, self._fine)


@dataclasses.dataclass(frozen=True)
class FineCAMNA(CAMNA):
    """`"camna-fine"`: the bins of `CAMNA`, with the wide ones also cut near the deciles.

    A stretch that tells nothing by itself may tell much beside another feature, as in a `Scorecard`.

    Examples
    --------
    >>> d = streambin.Discretizer("camna-fine")
    >>> d.learn_many(np.arange(50), np.arange(50) >= 8)
    >>> d.refresh()
    >>> d.cut_points
    {0: (7.5, 24.5)}
    """

    _cutter = _camna.FineCutter
    _fine = True
    _patience = 256  # a scorecard gains nothing from more refreshes, and must move its points at each
