import dataclasses
from typing import ClassVar

from streambin.core.method import Centroids
from streambin.methods import _equal_weights
from streambin.methods._base import Unsupervised


@dataclasses.dataclass(frozen=True)
class EqualFrequency(Unsupervised):
    """`"quantile"`: equal weight in each bin. A heavily repeated value gets a bin of its own.

    Such values are fenced off first, and the other bins are shared out by weight among the runs between
    them. Outliers do not matter to it, but its cuts take no notice of gaps in the values.

    Examples
    --------
    >>> d = streambin.Discretizer("quantile", max_bins=2)
    >>> d.learn_many(np.array([1, 2, 3, 101]))
    >>> d.refresh()
    >>> d.cut_points
    {0: (2.5,)}
    """

    _cutter: ClassVar[type[_equal_weights.EqualCutter]] = _equal_weights.EqualCutter  # for `core.refreshing`

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        return _equal_weights.cut_points(centroids, max_bins)
