"""The loops that supervised methods share."""

import math

import numpy as np

from streambin.core.arrays import View, filled
from streambin.core.method import Centroids

# Scores this close are equal but for rounding, and the lower cut wins.
TIE = 1.0 - 1e-12
INF = float("inf")
# One allocation holds four tables of class counts. A last column has the means in HELD.
HELD, JOINED, BELOW, ABOVE = 0, 1, 2, 3


def midpoint(a: float, b: float) -> float:
    """Return a cut that puts `a` below and `b` above, even if they are neighbouring or huge floats."""
    cut = a / 2 + b / 2
    return cut if a <= cut < b else a


class Least:
    """Scores by place, in a tree whose nodes hold the least below them. An unset score is infinite."""

    def __init__(self, size: int) -> None:
        self.leaves = 1
        while self.leaves < size:
            self.leaves *= 2
        self.nodes = filled((2 * self.leaves,), INF)

    def set(self, place: int, score: float) -> None:
        k = self.leaves + place
        self.nodes[k] = score
        while k > 1:
            score = min(score, self.nodes[k ^ 1])
            k >>= 1
            self.nodes[k] = score

    def least(self) -> float:
        score: float = self.nodes[1]
        return score

    def first_least(self) -> int:
        k = 1
        while k < self.leaves:
            k = 2 * k + (self.nodes[2 * k] * TIE > self.nodes[1])
        return k - self.leaves


class Intervals:
    """The centroids that hold a label. An interval is a run of them, known by the index of its first."""

    def __init__(self, centroids: Centroids) -> None:
        self._fill(centroids)

    def _fill(self, centroids: Centroids) -> None:
        values: View = np.asarray(centroids.means, dtype=float).data
        given: View = np.asarray(centroids.class_counts, dtype=float).data
        if values.shape[0] != given.shape[0]:
            raise ValueError("class_counts must have a row for each mean")
        self.n_classes = given.shape[1]
        self.cells: View = np.zeros((4, given.shape[0] + 1, self.n_classes + 1)).data
        self.weight = 0.0
        n = 0
        for j in range(given.shape[0]):
            total = 0.0
            for c in range(self.n_classes):
                self.cells[HELD, n, c] = given[j, c]
                total += given[j, c]
            self.cells[HELD, n, self.n_classes] = values[j]
            self.weight += total
            n += total > 0
        self.size = n

    def cuts(self, starts: list[int]) -> list[float]:
        last = self.n_classes
        return [midpoint(self.cells[HELD, j - 1, last], self.cells[HELD, j, last]) for j in starts]

    def _entropy(self, table: int, j: int) -> float:
        """Return a row's class entropy in nats, times its weight."""
        total = entropy = 0.0
        for c in range(self.n_classes):
            total += self.cells[table, j, c]
        for c in range(self.n_classes):
            count = self.cells[table, j, c]
            if 0 < count < total:
                entropy += count * math.log(total / count)
        return entropy

    def best_split(self, start: int, stop: int) -> tuple[int, float]:
        """Return where to split an interval of two centroids or more, and the entropy that this removes."""
        # Running sums from both ends, because subtracting would lose a light side beside a heavy one.
        for c in range(self.n_classes):
            self.cells[BELOW, start, c] = self.cells[ABOVE, stop, c] = 0.0
            for j in range(start, stop):
                self.cells[BELOW, j + 1, c] = self.cells[BELOW, j, c] + self.cells[HELD, j, c]
            for j in range(stop - 1, start, -1):
                self.cells[ABOVE, j, c] = self.cells[ABOVE, j + 1, c] + self.cells[HELD, j, c]
        best = start + 1
        least = 0.0
        for j in range(start + 1, stop):
            entropy = self._entropy(BELOW, j) + self._entropy(ABOVE, j)
            if j == start + 1 or entropy < least * TIE:
                best, least = j, entropy
        return best, self._entropy(BELOW, stop) - least

    def join(self, max_bins: int, agreeing: list[float], differing: list[float], pearson: bool) -> list[int]:
        """Join the least different neighbours until all differ significantly and `max_bins` holds.

        Critical values are listed from one degree of freedom up, for neighbours whose majority classes
        agree and for those where they differ. Returns where each interval but the first starts.
        """
        n = left = self.size
        # An interval's neighbours, and the score of joining it to the next.
        after: View = np.arange(1, n + 2, dtype=np.intp).data
        before: View = np.arange(-1, n, dtype=np.intp).data
        scores = Least(n)
        for i in range(n):
            for c in range(self.n_classes):
                self.cells[JOINED, i, c] = self.cells[HELD, i, c]
            if i:
                scores.set(i - 1, self._difference(i - 1, i, agreeing, differing, pearson))
        while left > 1 and (scores.least() <= 1 or left > max_bins):
            a = scores.first_least()
            b = after[a]
            for c in range(self.n_classes):
                self.cells[JOINED, a, c] += self.cells[JOINED, b, c]
            left -= 1
            after[a] = after[b]
            before[after[b]] = a
            scores.set(b, INF)
            scores.set(
                a, self._difference(a, after[a], agreeing, differing, pearson) if after[a] < n else INF
            )
            if a:
                scores.set(before[a], self._difference(before[a], a, agreeing, differing, pearson))
        starts = []
        i = after[0]
        while i < n:
            starts.append(i)
            i = after[i]
        return starts

    def _difference(
        self, a: int, b: int, agreeing: list[float], differing: list[float], pearson: bool
    ) -> float:
        """Return Pearson's chi-square or the likelihood-ratio G of two intervals, over its critical value."""
        total_a = total_b = statistic = 0.0
        present = top_a = top_b = 0
        for c in range(self.n_classes):
            total_a += self.cells[JOINED, a, c]
            total_b += self.cells[JOINED, b, c]
            top_a = c if self.cells[JOINED, a, c] > self.cells[JOINED, a, top_a] else top_a
            top_b = c if self.cells[JOINED, b, c] > self.cells[JOINED, b, top_b] else top_b
        for c in range(self.n_classes):
            count_a = self.cells[JOINED, a, c]
            count_b = self.cells[JOINED, b, c]
            if count_a + count_b == 0:
                continue
            present += 1
            share_a, share_b = count_a / total_a, count_b / total_b
            if pearson:
                gap = share_a - share_b
                statistic += gap * total_a * (gap * total_b / (count_a + count_b))
            elif share_a != share_b:
                pooled = (count_a + count_b) / (total_a + total_b)
                if share_a > 0:
                    statistic += 2 * count_a * math.log(share_a / pooled)
                if share_b > 0:
                    statistic += 2 * count_b * math.log(share_b / pooled)
        if not statistic > 0 or present < 2:
            return 0.0
        critical = agreeing[present - 2] if top_a == top_b else differing[present - 2]
        return min(statistic / max(critical, 1e-100), 1e300)  # `join` reads infinity as no neighbour
