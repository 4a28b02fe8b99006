# cython: annotation_typing=False, infer_types=True, cdivision=True
# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""The loops that supervised methods share. An interval is a run of centroids, known by its first index."""

import math
from collections.abc import Iterable

import numpy as np

from streambin.core.arrays import View, filled

# Scores this close are equal but for rounding, and the lower cut wins.
TIE = 1.0 - 1e-12


def midpoint(a: float, b: float) -> float:
    """Return a cut that puts `a` below and `b` above, even if they are neighbouring or huge floats."""
    cut = a / 2 + b / 2
    return cut if a <= cut < b else a


def cuts_before(means: View, starts: Iterable[int]) -> list[float]:
    return [midpoint(float(means[j - 1]), float(means[j])) for j in starts]


def _entropy(counts: View, i: int) -> float:
    """Return a row's class entropy in nats, times its weight."""
    total = 0.0
    for c in range(counts.shape[1]):
        total += counts[i, c]
    entropy = 0.0
    for c in range(counts.shape[1]):
        if 0 < counts[i, c] < total:
            entropy += counts[i, c] * math.log(total / counts[i, c])
    return entropy


def best_split(counts: View, start: int, stop: int) -> tuple[int, float]:
    """Return where to split an interval of two centroids or more, and the weighted entropy this removes."""
    # Running sums from both ends, because subtracting would lose a light side beside a heavy one.
    n = stop - start
    sides = filled((2 * n + 2, counts.shape[1]), 0.0)
    for j in range(n):
        for c in range(counts.shape[1]):
            sides[j + 1, c] = sides[j, c] + counts[start + j, c]
            sides[2 * n - j, c] = sides[2 * n - j + 1, c] + counts[stop - 1 - j, c]
    best = 1
    least = 0.0
    for j in range(1, n):
        entropy = _entropy(sides, j) + _entropy(sides, n + 1 + j)
        if j == 1 or entropy < least * TIE:
            best, least = j, entropy
    return start + best, _entropy(sides, n) - least


def join_neighbours(counts: View, max_bins: int, agreeing: View, differing: View, pearson: bool) -> list[int]:
    """Join the least different neighbours until all differ significantly and `max_bins` holds.

    Critical values are given by degrees of freedom, for neighbours whose majority classes agree and for
    those where they differ. Returns where each interval but the first starts.
    """
    table: View = np.array(counts, order="C").data
    n = table.shape[0]
    first: View = np.arange(n + 1, dtype=np.intp).data
    scores = filled((n,), 0.0)
    for i in range(n - 1):
        scores[i] = _difference(table, i, i + 1, agreeing, differing, pearson)
    while n > 1:
        least = 0
        for i in range(1, n - 1):
            if scores[i] < scores[least] * TIE:
                least = i
        if scores[least] > 1 and n <= max_bins:
            break
        for c in range(table.shape[1]):
            table[first[least], c] += table[first[least + 1], c]
        n -= 1
        for i in range(least + 1, n):
            first[i] = first[i + 1]
            scores[i] = scores[i + 1]
        for i in range(max(least - 1, 0), min(least + 1, n - 1)):
            scores[i] = _difference(table, first[i], first[i + 1], agreeing, differing, pearson)
    return [first[i] for i in range(1, n)]


def _difference(table: View, a: int, b: int, agreeing: View, differing: View, pearson: bool) -> float:
    """Return Pearson's chi-square or the likelihood-ratio G of two rows, over its critical value."""
    total_a = total_b = statistic = 0.0
    present = top_a = top_b = 0
    for c in range(table.shape[1]):
        total_a += table[a, c]
        total_b += table[b, c]
        top_a = c if table[a, c] > table[a, top_a] else top_a
        top_b = c if table[b, c] > table[b, top_b] else top_b
    for c in range(table.shape[1]):
        both = table[a, c] + table[b, c]
        if both == 0:
            continue
        present += 1
        share_a, share_b = table[a, c] / total_a, table[b, c] / total_b
        if pearson:
            statistic += (share_a - share_b) * total_a * ((share_a - share_b) * total_b / both)
        elif share_a != share_b:
            pooled = both / (total_a + total_b)
            if share_a > 0:
                statistic += 2 * table[a, c] * math.log(share_a / pooled)
            if share_b > 0:
                statistic += 2 * table[b, c] * math.log(share_b / pooled)
    if statistic <= 0 or present < 2:
        return 0.0
    critical = agreeing[present - 2] if top_a == top_b else differing[present - 2]
    return statistic / critical if critical > 0 else 2.0
