"""One state's weight in the bins of another."""

import bisect
import math

import numpy as np

from streambin.core.keys import keys_of
from streambin.core.method import Floats
from streambin.reports.summary import FeatureSummary


def counted(feature: FeatureSummary, into: FeatureSummary, cuts: list[float]) -> tuple[Floats, bool]:
    """Return the weight in each bin of `into`, its intervals those of `cuts`, and whether that is exact."""
    if feature.exact and feature.cut_points == cuts and lists(feature) == lists(into):
        return np.array([one.weight for one in feature.every_bin]), True
    n = len(into.bins) if into.categorical else len(cuts) + 1
    places = {value: n + k for k, one in enumerate(into.others) for value in one.values}
    specials = [(one.values[0], one.weight) for one in feature.others if one.values]
    weights, spread, exact = (
        np.zeros(n + len(into.others) + 1),
        feature.distribution,
        feature.distribution.exact,
    )
    if into.categorical:
        # By key, since the two may have learned one category in different spellings.
        homes = {value: b for b, one in enumerate(into.bins) for value in one.values} | places
        by_key = dict(zip(keys_of(into.name, homes), homes.values(), strict=True))
        keys = keys_of(feature.name, [one.category for one in feature.categories])
        for key, category in zip(keys, feature.categories, strict=True):
            weights[by_key.get(key, n)] += category.weight
            exact &= category.category is not None
        places = homes
    else:
        weights[:n] = spread.in_bins(np.array(cuts))[:-1]
        for value, b in places.items():  # special there, and an ordinary value here
            weights[b] = spread.counts[spread.means == value, 0].sum()
            weights[bisect.bisect_left(cuts, float(value))] -= weights[b]
    held = math.fsum(one.weight for one in feature.every_bin if one.kind not in ("special", "missing"))
    if weights.any() and not math.isclose(held, weights.sum()):  # the bins were counted again, on other rows
        weights, exact = weights * held / weights.sum(), False
    for value, weight in specials:
        usual = n if into.categorical else bisect.bisect_left(cuts, float(value))
        weights[places.get(value, usual)] += weight
    weights[-1] = feature.missing.weight
    return weights.clip(min=0), exact


def lists(feature: FeatureSummary) -> list[object]:
    return [one.values for one in feature.every_bin]
