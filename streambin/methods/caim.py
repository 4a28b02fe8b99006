import dataclasses

import numpy as np

from streambin.core.method import Centroids, Floats
from streambin.methods._base import Supervised, cuts_before, labelled

ROUNDING = 1e-12


@dataclasses.dataclass(frozen=True)
class CAIM(Supervised):
    """`"caim"`: add the cut that makes single classes dominate the bins most (Kurgan and Cios 2004).

    The criterion is the mean over the bins of the squared count of the commonest class, over the bin's
    weight. Cuts are added while it rises, or while there are fewer bins than classes. That gives very few
    bins, and overlooks a class that is nowhere the commonest.

    Examples
    --------
    >>> d = streambin.Discretizer("caim")
    >>> d.learn_many(np.arange(50), np.arange(50) >= 18)
    >>> d.refresh()
    >>> d.cut_points
    {0: (17.5,)}
    """

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        means, _, counts, _, _ = labelled(centroids)
        n, n_classes = counts.shape
        if n_classes < 2:
            return []
        edges = [0, n]
        gains = np.full(n + 1, -np.inf)  # what a cut before each centroid would add to `total`
        gains[1:n] = _gains(counts)
        total = float(_dominance(counts.sum(axis=0)))
        while len(edges) <= min(max_bins, n):
            bins = len(edges) - 1
            j = int((gains >= gains.max() - ROUNDING * total).argmax())
            rises = (total + gains[j]) / (bins + 1) > total / bins * (1 + ROUNDING)
            if not rises and bins >= n_classes:
                break
            total += gains[j]
            edges = sorted([*edges, j])
            start, stop = edges[edges.index(j) - 1], edges[edges.index(j) + 1]
            gains[start + 1 : stop] = [*_gains(counts[start:j]), -np.inf, *_gains(counts[j:stop])]
        return cuts_before(means, edges[1:-1])


def _dominance(counts: Floats) -> Floats:
    largest = counts.max(axis=-1)
    return np.asarray(largest * (largest / counts.sum(axis=-1)))


def _gains(counts: Floats) -> Floats:
    below, above = counts.cumsum(axis=0), counts[::-1].cumsum(axis=0)[::-1]
    return _dominance(below[:-1]) + _dominance(above[1:]) - _dominance(above[0])
