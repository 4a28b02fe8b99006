"""The methods as their definitions read, on raw rows, in exact arithmetic where they allow it."""

import itertools
import math
from collections import Counter
from fractions import Fraction

import ckwrap
import numpy as np
from scipy.stats import chi2


def candidates(rows):
    return [(a + b) / 2 for a, b in itertools.pairwise(sorted({x for x, _ in rows}))]


def parts(rows, cuts):
    edges = itertools.pairwise([-math.inf, *sorted(cuts), math.inf])
    return [[(x, y) for x, y in rows if low < x <= high] for low, high in edges]


def counts(rows):
    return Counter(y for _, y in rows)


def bits(rows):
    return -sum(n / len(rows) * math.log2(n / len(rows)) for n in counts(rows).values())


def split_by_entropy(rows, max_bins, accept):
    cuts = []
    while len(cuts) + 1 < max_bins:
        options = []
        for part in parts(rows, cuts):
            splits = [
                (round(sum(len(side) * bits(side) for side in parts(part, [cut])), 9), cut)
                for cut in candidates(part)
            ]
            if splits:
                left_over, cut = min(splits)
                saved = round(len(part) * bits(part) - left_over, 7)
                if saved > 0 and accept(part, *parts(part, [cut]), saved):
                    options.append((-saved, cut))
        if not options:
            break
        cuts.append(min(options)[1])
    return sorted(cuts)


def entropy(rows, max_bins):
    return split_by_entropy(rows, max_bins, lambda *args: args[-1] / len(rows) >= 0.005)


def mdlp(rows, max_bins):
    def accept(part, left, right, saved):
        k, k1, k2 = (len(counts(side)) for side in (part, left, right))
        delta = math.log2(3**k - 2) - (k * bits(part) - k1 * bits(left) - k2 * bits(right))
        return saved > math.log2(len(part) - 1) + delta

    return split_by_entropy(rows, max_bins, accept)


def caim(rows, max_bins):
    def score(cuts):
        return sum(Fraction(max(counts(p).values()) ** 2, len(p)) for p in parts(rows, cuts)) / (
            len(cuts) + 1
        )

    cuts = []
    while len(cuts) + 1 < max_bins and (options := [c for c in candidates(rows) if c not in cuts]):
        best = max(options, key=lambda cut: score([*cuts, cut]))
        if score([*cuts, best]) <= score(cuts) and len(cuts) + 1 >= len(counts(rows)):
            break
        cuts.append(best)
    return sorted(cuts)


def chimerge(rows, max_bins):
    def statistic(a, b):
        cells = [
            (counts(p)[y], Fraction(len(p) * n, len(a + b))) for y, n in counts(a + b).items() for p in (a, b)
        ]
        return sum((seen - expected) ** 2 / expected for seen, expected in cells)

    cuts, critical = candidates(rows), chi2.isf(0.05, len(counts(rows)) - 1)
    while cuts:
        scores = list(itertools.starmap(statistic, itertools.pairwise(parts(rows, cuts))))
        if min(scores) > critical and len(cuts) < max_bins:
            break
        del cuts[scores.index(min(scores))]
    return cuts


def camna_classic(rows, max_bins, k=32, k_step=2):
    """Majority ties go to the class seen first."""
    rank = list(counts(rows))
    x = np.array([x for x, _ in rows])
    k = min(k, len(set(x)))
    while True:
        clusters = ckwrap.ckmeans(x, k).labels
        groups = [[rows[i] for i in np.flatnonzero(clusters == c)] for c in range(k)]
        marks = [max(rank, key=counts(group).__getitem__) for group in groups]
        cuts = [
            (max(groups[c - 1])[0] + min(groups[c])[0]) / 2 for c in range(1, k) if marks[c] != marks[c - 1]
        ]
        if len(cuts) + 1 <= max_bins:
            return cuts
        k = max(1, len(cuts) + 1 - k_step)


def uniform(rows, max_bins):
    low, high = min(rows)[0], max(rows)[0]
    return [low + (high - low) * i / max_bins for i in range(1, max_bins)]


def quantile(rows, max_bins):
    """Holds while no value is heavy."""

    def nearest(i):
        return min(
            candidates(rows), key=lambda c: abs(sum(x <= c for x, _ in rows) * max_bins - i * len(rows))
        )

    return sorted({nearest(i) for i in range(1, max_bins)})
