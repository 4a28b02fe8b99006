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

    Until it has seen two classes it gives k-means bins.
    """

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
    """

    _cutter = _camna.FineCutter
    _fine = True
    _patience = 256  # a scorecard gains nothing from more refreshes, and must move its points at each
