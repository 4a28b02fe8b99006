"""The method "quantile", on arrays or straight from a model's table."""

from streambin.core.arrays import filled
from streambin.core.centroids import CentroidTable, Cutter
from streambin.core.layout import Layout
from streambin.core.method import Centroids
from streambin.methods._intervals import midpoint

INF = float("inf")


def cut_points(centroids: Centroids, max_bins: int) -> list[float]:
    cutter, means, weights = EqualCutter(), centroids.means.tolist(), centroids.weights.tolist()
    cutter.reserve(len(means))
    for j in range(len(means)):
        cutter.means[j], cutter.weights[j] = means[j], weights[j]
    return [cutter.cuts[b] for b in range(cutter.search(len(means), max_bins))]


class EqualCutter(Cutter):
    """Cuts centroids into bins of equal weight, and reuses its arrays.

    Heavy centroids are fenced off first. The fences part the centroids into *runs*, which share out the bins
    by weight, and each run is then cut by itself.

    By centroid there are `means`, `weights`, `unfenced`, which has 0 for those that are fenced off, and
    `starts`, which tells whether a bin starts there. By run there are `edges`, where each starts and the last
    ends, their `totals` of weight and their numbers of `bins`.
    """

    def __init__(self) -> None:
        self.capacity = -1

    def reserve(self, n: int) -> None:
        if n > self.capacity:
            self.means, self.weights = filled((n,), 0.0), filled((n,), 0.0)
            self.unfenced, self.starts = filled((n,), 0.0), filled((n + 1,), 0)
            self.edges, self.totals, self.bins = filled((n + 1,), 0), filled((n,), 0.0), filled((n,), 0)
            self.cuts = filled((n,), 0.0)
            self.capacity = n

    def cut(self, table: CentroidTable, f: int, following: int, layout: Layout, max_bins: int) -> int:
        self.reserve(table.capacity)
        scale = layout.one_row(0)
        for j in range(table.size[f]):
            self.means[j], self.weights[j] = table.means[f, j], table.counts[f, j, 0] / scale
        return self.search(table.size[f], max_bins)

    def search(self, n: int, max_bins: int) -> int:
        """Put in `cuts` those of the first `n` centroids, and return how many there are."""
        for j in range(n + 1):
            self.starts[j] = n <= max_bins or j == 0 or j == n
        if n > max_bins:
            self._fence_heavy(n, max_bins)
            runs = self._list_runs(n)
            self._share_out(runs, max_bins)
            for r in range(runs):
                self._divide(r)
        found = 0
        for j in range(1, n):
            if self.starts[j]:
                self.cuts[found] = midpoint(self.means[j - 1], self.means[j])
                found += 1
        return found

    def _fence_heavy(self, n: int, max_bins: int) -> None:
        """Set apart each value that is heavier than a fair share of the rest, while bins last."""
        for j in range(n):
            self.unfenced[j] = self.weights[j]
        runs = 1
        for fenced in range(max_bins):
            heaviest, rest = 0, 0.0
            for j in range(n):
                rest += self.unfenced[j]
                if self.unfenced[j] > self.unfenced[heaviest]:
                    heaviest = j
            runs += 2 - self.starts[heaviest] - self.starts[heaviest + 1]
            if self.unfenced[heaviest] * (max_bins - fenced) < rest or runs > max_bins:
                return
            self.starts[heaviest], self.starts[heaviest + 1], self.unfenced[heaviest] = 1, 1, 0.0

    def _list_runs(self, n: int) -> int:
        """Give each run one bin, and return how many runs there are."""
        runs = 0
        for j in range(n):
            if self.starts[j]:
                self.edges[runs], self.totals[runs], self.bins[runs] = j, 0.0, 1
                runs += 1
            self.totals[runs - 1] += self.weights[j]
        self.edges[runs] = n
        return runs

    def _share_out(self, runs: int, max_bins: int) -> None:
        """Give each further bin to the run with the heaviest bins, of those with a centroid to spare."""
        for _ in range(max_bins - runs):
            best, most = 0, -INF
            for r in range(runs):
                if self.bins[r] < self.edges[r + 1] - self.edges[r] and self.totals[r] / self.bins[r] > most:
                    best, most = r, self.totals[r] / self.bins[r]
            self.bins[best] += 1

    def _divide(self, r: int) -> None:
        """Start each bin of a run at the first gap that is nearest to an equal share of the run's weight."""
        k, j = self.bins[r], self.edges[r]
        below = self.weights[j]  # the weight up to the gap after the centroid `j`
        for b in range(1, k):
            wanted = self.totals[r] * b
            while (
                j + 2 < self.edges[r + 1] and (below + self.weights[j + 1]) * k - wanted < wanted - below * k
            ):
                j += 1
                below += self.weights[j]
            self.starts[j + 1] = 1
