"""The default method's rule, slow and plain, on SciPy's G-test. Its table has a row for each value."""

import functools
import itertools
import math

import numpy as np
from scipy import stats

TIE = 1e-11


@functools.cache
def g_test(a, b):
    """Return G and its degrees of freedom. A class absent from both sides is no column of the table."""
    table = np.array([a, b])
    result = stats.chi2_contingency(table[:, table.any(axis=0)], correction=False, lambda_="log-likelihood")
    return (result.statistic if result.statistic > 1e-9 else 0.0), result.dof


@functools.cache
def exact(level, dof):
    return stats.chi2.isf(level, dof)


@functools.cache
def wilson_hilferty(level, dof):
    """The cube root of chi-square over its degrees of freedom is nearly normal."""
    variance = 2 / (9 * dof)
    return dof * stats.norm.isf(level, loc=1 - variance, scale=math.sqrt(variance)) ** 3


def first_least(scores):
    return next(i for i, score in enumerate(scores) if score <= min(scores) * (1 + TIE))


def camna(values, table, max_bins, critical, doubt=None):
    """Return the cut points, with `critical(level, dof)` as the chi-square's critical value.

    `doubt(level, dof)` bounds the relative error of that value. With it, return None if an error of that
    size could change a decision.
    """
    values, table = values[table.any(axis=1)], table[table.any(axis=1)]
    level = min(0.1, 5 / table.sum())

    def test(start, middle, stop):
        a, b = table[start:middle].sum(axis=0), table[middle:stop].sum(axis=0)
        g, dof = g_test(tuple(a), tuple(b))
        kind = (level / 4 if a.argmax() == b.argmax() else level), dof
        return (g / critical(*kind), kind) if g else (0.0, None)

    def spread(score, kind):
        error = doubt(*kind) if kind else 0
        return score / (1 + error), score / (1 - error)

    edges = list(range(len(values) + 1))
    while len(edges) > 2:
        tests = [test(*edges[i : i + 3]) for i in range(len(edges) - 2)]
        best = first_least([score for score, _ in tests])
        (score, kind), too_many = tests[best], len(edges) - 1 > max_bins
        join = score <= 1 or too_many
        if doubt:
            lows, high = [spread(*each)[0] for each in tests], spread(score, kind)[1]
            # Tests of one kind share a critical value, so its error cannot reorder them.
            rival = min(
                (low for low, each in zip(lows, tests, strict=True) if each[1] != kind), default=math.inf
            )
            if (rival <= high or (high > 1 and not too_many)) if join else min(lows) <= 1:
                return None
        if not join:
            break
        del edges[best + 1]

    def entropy(start, stop):
        counts = table[start:stop].sum(axis=0)
        return sum(n * math.log(counts.sum() / n) for n in counts if n)

    # Each cut in turn moves to the least class entropy between its neighbours.
    for i in range(1, len(edges) - 1):
        places = range(edges[i - 1] + 1, edges[i + 1])
        edges[i] = places[first_least([entropy(edges[i - 1], j) + entropy(j, edges[i + 1]) for j in places])]

    # The feature is noise unless some run of bins differs from all the others, at a level for its many gaps.
    scores = []
    for start, stop in itertools.combinations(edges[:-1], 2):
        run = table[start:stop].sum(axis=0)
        rest = table[:start].sum(axis=0) + table[stop:].sum(axis=0)
        deviate = math.sqrt(2.7 + (2 if start else 1) * 1.35 * math.log(len(values) - 1))
        kind = stats.norm.sf(deviate), np.count_nonzero(table.sum(axis=0)) - 1
        scores.append((g_test(tuple(run), tuple(rest))[0] / critical(*kind), kind))
    young = table.sum() < 50
    if not young and scores and doubt and max(spread(*each)[0] for each in scores) <= 1:
        return None if max(spread(*each)[1] for each in scores) > 1 else []
    if not young and not any(score > 1 for score, _ in scores):
        return []
    between = [(a + b) / 2 for a, b in itertools.pairwise(values)]
    return [between[j - 1] for j in edges[1:-1]]
