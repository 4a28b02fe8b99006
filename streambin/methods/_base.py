"""What the built-in methods share."""

import dataclasses
from collections.abc import Iterable
from typing import ClassVar

from streambin.core.method import Centroids, Floats
from streambin.methods._intervals import midpoint


@dataclasses.dataclass(frozen=True)
class Unsupervised:
    supervised: ClassVar[bool] = False


@dataclasses.dataclass(frozen=True)
class Supervised:
    supervised: ClassVar[bool] = True


def labelled(centroids: Centroids) -> Centroids:
    """Leave out the centroids that hold no label, which are evidence for no cut."""
    means, weights, counts, low, high = centroids
    keep = counts.any(axis=1)
    return centroids if keep.all() else Centroids(means[keep], weights[keep], counts[keep], low, high)


def cuts_before(means: Floats, starts: Iterable[int]) -> list[float]:
    """Return the cut between each of the centroids `starts` and the one before it."""
    return [midpoint(float(means[j - 1]), float(means[j])) for j in starts]
