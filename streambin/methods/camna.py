import dataclasses
import math
import statistics

from streambin.core.method import Centroids
from streambin.methods._base import Supervised
from streambin.methods._intervals import Intervals
from streambin.methods.kmeans import KMeans

# The significance level falls as evidence grows; a fixed one would keep about ten bins of pure noise.
MAX_LEVEL = 0.1
LEVEL_TIMES_WEIGHT = 5.0
SAME_MAJORITY_STRICTER = 4.0
_NORMAL = statistics.NormalDist()


@dataclasses.dataclass(frozen=True)
class CAMNA(Supervised):
    """`"camna"`: join neighbouring centroids unless their class mix differs significantly.

    Until it has seen two classes it gives k-means bins.
    """

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        n_classes = centroids.class_counts.shape[1]
        if n_classes < 2:
            return KMeans(max(2, math.isqrt(len(centroids.means)))).cut_points(centroids, max_bins)
        intervals = Intervals(centroids)
        level = min(MAX_LEVEL, LEVEL_TIMES_WEIGHT / intervals.weight)
        agreeing, differing = (
            critical(level / SAME_MAJORITY_STRICTER, n_classes),
            critical(level, n_classes),
        )
        edges = [0, *intervals.join(max_bins, agreeing, differing, False), intervals.size]
        # Greedy joins leave a cut near its best place but seldom on it, and wandering cuts blur bin ids.
        for i in range(1, len(edges) - 1):
            edges[i] = intervals.best_split(edges[i - 1], edges[i + 1])[0]
        return intervals.cuts(edges[1:-1])


def critical(level: float, n_classes: int) -> list[float]:
    """Return chi-square critical values for 1 to `n_classes - 1` degrees of freedom (Wilson-Hilferty)."""
    z = -_NORMAL.inv_cdf(level)
    return [k * (1 - 2 / (9 * k) + z * math.sqrt(2 / (9 * k))) ** 3 for k in range(1, n_classes)]
