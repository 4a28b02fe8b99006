"""What the built-in methods share."""

import dataclasses
from collections.abc import Iterable
from typing import ClassVar

from streambin.core.method import Centroids, Floats
from streambin.methods._intervals import midpoint


class BuiltIn:
    """Every built-in method, whose `cut_points` has this one's docstring in `help`."""

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        """Return a feature's cut points, in order. A model calls this at each refresh.

        Parameters
        ----------
        centroids
            The feature's `Centroids`.
        max_bins
            The most bins that it may have.

        Examples
        --------
        >>> counts = np.array([[20.0, 0.0], [0.0, 20.0]])
        >>> two = streambin.methods.Centroids(np.array([1.0, 3.0]), counts.sum(axis=1), counts, 1.0, 3.0)
        >>> streambin.methods.MDLP().cut_points(two, max_bins=16)
        [2.0]
        """
        raise NotImplementedError


@dataclasses.dataclass(frozen=True)
class Unsupervised(BuiltIn):
    supervised: ClassVar[bool] = False


@dataclasses.dataclass(frozen=True)
class Supervised(BuiltIn):
    supervised: ClassVar[bool] = True


def labelled(centroids: Centroids) -> Centroids:
    """Leave out the centroids that hold no label, which are evidence for no cut."""
    means, weights, counts, low, high = centroids
    keep = counts.any(axis=1)
    return centroids if keep.all() else Centroids(means[keep], weights[keep], counts[keep], low, high)


def cuts_before(means: Floats, starts: Iterable[int]) -> list[float]:
    """Return the cut between each of the centroids `starts` and the one before it."""
    return [midpoint(float(means[j - 1]), float(means[j])) for j in starts]
