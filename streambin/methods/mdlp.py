import dataclasses
import math

from streambin.core.method import Centroids, Floats
from streambin.methods._base import Supervised
from streambin.methods.entropy import split_best_first


@dataclasses.dataclass(frozen=True)
class MDLP(Supervised):
    """`"mdlp"`: entropy splits, stopped by the description-length test of Fayyad and Irani (1993).

    A split stays only if the bits that it saves on the labels pay for saying where it is. That needs no
    setting and seldom cuts noise, but it leaves a weak feature in one bin for long.

    Examples
    --------
    >>> d = streambin.Discretizer("mdlp")
    >>> d.learn_many(np.arange(50), np.arange(50) >= 18)
    >>> d.refresh()
    >>> d.cut_points
    {0: (17.5,)}
    """

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        return split_best_first(centroids, max_bins, _pays_for_itself)


def _pays_for_itself(left: Floats, right: Floats, bits: float) -> bool:
    a, b = left.sum(axis=0), right.sum(axis=0)
    both = a + b
    n_classes, weight = int((both > 0).sum()), float(both.sum())
    delta = math.log2(3**n_classes - 2) - _code_length(both) + _code_length(a) + _code_length(b)
    return weight > 1 and bits > math.log2(weight - 1) + delta


def _code_length(counts: Floats) -> float:
    """Return the number of classes present times their entropy in bits."""
    shares = [share for share in (counts / counts.sum()).tolist() if share > 0]
    return -len(shares) * math.fsum(share * math.log2(share) for share in shares)
