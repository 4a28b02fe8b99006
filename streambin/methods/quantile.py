import dataclasses
import itertools

import numpy as np

from streambin.core.method import Centroids, Floats
from streambin.methods._base import Unsupervised, cuts_before


@dataclasses.dataclass(frozen=True)
class EqualFrequency(Unsupervised):
    """`"quantile"`: equal weight in each bin. A heavily repeated value gets a bin of its own.

    Such values are fenced off first, and the other bins are shared out by weight among the runs between
    them. Outliers do not matter to it, but its cuts take no notice of gaps in the values.
    """

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        weights = centroids.weights
        if len(weights) <= max_bins:
            return cuts_before(centroids.means, range(1, len(weights)))
        runs = list(itertools.pairwise(_fence_heavy(weights, max_bins)))
        totals = [weights[start:stop].sum() for start, stop in runs]
        bins = [1] * len(runs)
        for _ in range(max_bins - len(runs)):
            divisible = [i for i, (start, stop) in enumerate(runs) if bins[i] < stop - start]
            bins[max(divisible, key=lambda i: totals[i] / bins[i])] += 1
        starts = set()
        for (start, stop), total, k in zip(runs, totals, bins, strict=True):
            starts.add(start)
            if k > 1:
                misses = np.abs(weights[start : stop - 1].cumsum() * k - total * np.arange(1, k)[:, None])
                starts.update((start + 1 + misses.argmin(axis=1)).tolist())
        return cuts_before(centroids.means, sorted(starts - {0}))


def _fence_heavy(weights: Floats, max_bins: int) -> list[int]:
    """Return edges that set apart each value heavier than a fair share of the rest, while bins last."""
    order = np.argsort(-weights, kind="stable")
    rest = weights[order][::-1].cumsum()[::-1]
    edges = {0, len(weights)}
    for rank, j in enumerate(order.tolist()):
        fenced = edges | {j, j + 1}
        if weights[j] * (max_bins - rank) < rest[rank] or len(fenced) - 1 > max_bins:
            break
        edges = fenced
    return sorted(edges)
