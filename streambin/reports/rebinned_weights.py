"""One state's weight in the bins of another."""

import bisect
import math

import numpy as np

from streambin.core.keys import keys_of
from streambin.core.method import Floats
from streambin.reports.summary import FeatureSummary


def counted(feature: FeatureSummary, into: FeatureSummary, cuts: list[float]) -> tuple[Floats, bool]:
    """Return the weight in each bin of `into`, its intervals those of `cuts`, and whether that is exact."""
    if feature.exact and feature.cut_points == cuts and _listed(feature) == _listed(into):
        return np.array([one.weight for one in feature.every_bin]), True
    # The weights follow `into.every_bin`: `n` intervals or groups, the other bins, and the missing values.
    # For categories the first of the other bins, at `n`, is that of rare values.
    n = len(into.bins) if into.categorical else len(cuts) + 1
    weights = np.zeros(n + len(into.others) + 1)
    places = {value: n + k for k, one in enumerate(into.others) for value in one.values}
    spread = feature.distribution
    exact = spread.exact
    if into.categorical:
        places = {value: b for b, one in enumerate(into.bins) for value in one.values} | places
        # By key, since the two may have learned one category in different spellings.
        by_key = dict(zip(keys_of(into.name, places), places.values(), strict=True))
        keys = keys_of(feature.name, [one.category for one in feature.categories])
        for key, category in zip(keys, feature.categories, strict=True):
            weights[by_key.get(key, n)] += category.weight
            if category.category is None:
                exact = False
    else:
        weights[:n] = spread.in_bins(np.array(cuts))[:-1]
        for value, b in places.items():  # special there, and an ordinary value here
            weights[b] = spread.counts[spread.means == value, 0].sum()
            weights[bisect.bisect_left(cuts, float(value))] -= weights[b]
    held = math.fsum(one.weight for one in feature.every_bin if one.kind not in ("special", "missing"))
    if weights.any() and not math.isclose(held, weights.sum()):  # the bins were counted again, on other rows
        weights, exact = weights * held / weights.sum(), False
    for one in feature.others:
        if one.values:  # special here, and perhaps an ordinary value there
            usual = n if into.categorical else bisect.bisect_left(cuts, float(one.values[0]))
            weights[places.get(one.values[0], usual)] += one.weight
    weights[-1] = feature.missing.weight
    return weights.clip(min=0), exact


def _listed(feature: FeatureSummary) -> list[object]:
    return [one.values for one in feature.every_bin]
