"""What the built-in methods share."""

import dataclasses
from typing import ClassVar

from streambin.core.method import Centroids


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
