"""Optimal weighted 1-D k-means, by dynamic programming."""

import numpy as np

from streambin.core.arrays import View, filled
from streambin.core.method import Floats

TIE = 1.0 + 1e-12


def optimal_starts(values: Floats, weights: Floats, k: int) -> View:
    """Tabulate at `[stop, m]` where the last of the best `m` clusters of `values[:stop]` starts."""
    n = len(values)
    # A power of two rescales exactly, and keeps the squares of 1e-300 and of 1e308 in range.
    x: View = np.ldexp(values, 500 - np.frexp(max(-values[0], values[n - 1]))[1]).data
    w: View = (weights / weights.max()).data
    cost = filled((n + 1, k + 1), float("inf"))
    start = filled((n + 1, k + 1), 0)
    cost[0, 0] = 0.0
    for stop in range(1, n + 1):
        total = mean = squares = 0.0
        for i in range(stop - 1, -1, -1):
            # Welford's update on offsets from the cluster's end: no digits are lost to a large common part.
            step = x[i] - x[stop - 1] - mean
            before = total
            total += w[i]
            if total > 0:
                mean += step * (w[i] / total)
                squares += step * step * before * (w[i] / total)
            for m in range(1, min(k, i + 1) + 1):
                if cost[i, m - 1] + squares <= cost[stop, m] * TIE:
                    cost[stop, m] = cost[i, m - 1] + squares
                    start[stop, m] = i
    return start


def cluster_starts(table: View, k: int) -> list[int]:
    """Read from that table where each of the best `k` clusters starts, the first at 0."""
    starts = [len(table) - 1]
    for m in range(k, 0, -1):
        starts.insert(0, table[starts[0], m])
    return starts[:k]
