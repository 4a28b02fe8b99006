import dataclasses
import heapq
import math
from collections.abc import Callable

from streambin.core.method import Centroids, Floats
from streambin.core.settings import positive
from streambin.methods._base import Supervised, labelled
from streambin.methods._intervals import intervals_of


@dataclasses.dataclass(frozen=True)
class Entropy(Supervised):
    """`"entropy"`: split at the least weighted class entropy, best split first.

    These are the splits of a decision tree on one feature. A split is never undone, and `min_gain` does not
    depend on the rows, so it cuts noise while rows are few and misses a small effect however many there are.

    Parameters
    ----------
    min_gain
        A split must lower the feature's class entropy by at least this many bits a row.

    Examples
    --------
    >>> d = streambin.Discretizer(streambin.methods.Entropy(min_gain=0.1))
    >>> d.learn_many(np.arange(50), np.arange(50) >= 18)
    >>> d.refresh()
    >>> d.cut_points
    {0: (17.5,)}
    """

    min_gain: float = 0.005

    def __post_init__(self) -> None:
        if self.min_gain != 0:
            positive("min_gain", self.min_gain)

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        least = self.min_gain * centroids.class_counts.sum()
        return split_best_first(centroids, max_bins, lambda left, right, bits: bool(bits >= least))


def split_best_first(
    centroids: Centroids, max_bins: int, accept: Callable[[Floats, Floats, float], bool]
) -> list[float]:
    """Split while `accept(left counts, right counts, bits saved over all rows)` allows and bins last."""
    intervals, counts = intervals_of(centroids), labelled(centroids).class_counts
    candidates: list[tuple[float, int, int, int]] = []
    starts: list[int] = []

    def consider(start: int, stop: int) -> None:
        if stop - start > 1:
            j, nats = intervals.best_split(start, stop)
            gain = round(nats / intervals.weight, 12)  # so that rounding breaks no tie and is no gain
            if gain > 0 and accept(counts[start:j], counts[j:stop], nats / math.log(2)):
                heapq.heappush(candidates, (-gain, j, start, stop))

    consider(0, intervals.size)
    while candidates and len(starts) < max_bins - 1:
        _, j, start, stop = heapq.heappop(candidates)
        starts.append(j)
        consider(start, j)
        consider(j, stop)
    return [intervals.cut_before(j) for j in sorted(starts)]
