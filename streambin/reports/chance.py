"""Whether a feature's bins differ by more than those of noise would, and which of them differ most.

A *table* has a line for each bin. It holds the bin's class counts or, for a numeric target, its weight and
its weighted sum of targets. So lines can be added up to join bins.
"""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from streambin.core.method import Floats
from streambin.core.views import View
from streambin.reports.summary import BinSummary, FeatureSummary

FALSE_ALARMS = 0.01  # about how often a model of pure noise may seem to have found something
# A cut point is put where the bins differ most. On noise, that adds about so many degrees of freedom, besides
# doubling the cut point's own.
_FREEDOM_OF_A_SEARCH = 3


def beats_chance(view: View, feature: FeatureSummary, n_features: int, row_weight: float) -> bool:
    """Give a feature two chi-square tests, which allow for the search among features and cut points.

    One is of all its bins. The other is of its best cut point alone, since a plain trend is lost among the
    degrees of freedom of many bins. `row_weight` is the weight that is as much evidence as one row.
    """
    bins = labelled_bins(feature)
    if len(bins) < 2:
        return False
    for_each_cut, level = max(1, len(view.classes) - 1), FALSE_ALARMS / n_features / 2
    freedom = _freedom(view, feature, for_each_cut)
    if _statistic(feature, _table(bins), row_weight) > _chi_square_limit(freedom, level):
        return True
    intervals = [one for one in bins if one.kind == "interval"]
    if len(intervals) < 2:
        return False
    table = _table(intervals)
    halves = (np.array([table[:b].sum(axis=0), table[b:].sum(axis=0)]) for b in range(1, len(table)))
    best = max(_statistic(feature, two, row_weight) for two in halves)
    return best > _chi_square_limit(2 * for_each_cut + _FREEDOM_OF_A_SEARCH, level)


def _freedom(view: View, feature: FeatureSummary, for_each_cut: int) -> int:
    """Return the degrees of freedom of all the bins, which are also their mean statistic on noise."""
    plain = (len(labelled_bins(feature)) - 1) * for_each_cut
    places = len(feature.categories) if feature.categorical else len(feature.distribution.means)
    # No search can find more than it would by keeping every centroid or category apart.
    of_all_places = max(0, places - len(feature.bins)) * for_each_cut
    if feature.categorical:  # They are sorted by their outcomes, which finds most of that.
        return plain + of_all_places
    if not view.settings.of(feature.name).method.supervised:
        return plain
    return plain + min((len(feature.bins) - 1) * (for_each_cut + _FREEDOM_OF_A_SEARCH), of_all_places)


def _statistic(feature: FeatureSummary, table: Floats, row_weight: float) -> float:
    """Return how much the lines of a table differ, on the scale of chi-square."""
    if feature.std_target is None:
        # The likelihood ratio runs high with a row or two in each cell, and Pearson's with a rare class.
        return min(2 * float(_surprises(table).sum()), _pearson(table)) / row_weight
    weight = math.fsum(one.labelled for one in feature.every_bin)
    squares = weight * feature.std_target**2
    explained = float(_squares_between(table).sum()) / squares if squares else 0.0
    return -(weight / row_weight - len(table)) * math.log(max(1 - explained, 1e-300))


def _chi_square_limit(freedom: int, chance: float) -> float:
    """Return Wilson and Hilferty's estimate, since importing SciPy would slow every short run."""
    spread = 2 / (9 * freedom)
    return freedom * (1 - spread - statistics.NormalDist().inv_cdf(chance) * math.sqrt(spread)) ** 3


def labelled_bins(feature: FeatureSummary) -> list[BinSummary]:
    return [one for one in feature.every_bin if one.labelled > 0]


def departures(bins: Sequence[BinSummary]) -> Floats:
    """Return each labelled bin's part of what a feature tells: its distance from all rows, times its rows."""
    if bins[0].mean_target is None:
        return np.asarray(_surprises(_table(bins)).sum(axis=1))
    return _squares_between(_table(bins))


def favourites(bins: Sequence[BinSummary]) -> list[int]:
    """Return, for each labelled bin, the place of the class that most exceeds its usual share there."""
    return list(_surprises(_table(bins)).argmax(axis=1))


def _table(bins: Sequence[BinSummary]) -> Floats:
    origin = bins[0].mean_target  # Sums of targets near 1e9 would lose their differences.
    if origin is None:
        return np.array([one.class_counts for one in bins])
    return np.array([(one.labelled, one.labelled * ((one.mean_target or 0.0) - origin)) for one in bins])


def _squares_between(table: Floats) -> Floats:
    weights, sums = table.T
    return np.asarray(weights * (sums / weights - sums.sum() / weights.sum()) ** 2)


def _surprises(counts: Floats) -> Floats:
    """Return count * log(count / expected) for each cell. Twice their sum is the likelihood ratio."""
    with np.errstate(all="ignore"):
        return np.asarray(np.nan_to_num(counts * np.log(counts / _expected(counts)), posinf=0.0, neginf=0.0))


def _pearson(counts: Floats) -> float:
    expected = _expected(counts)
    with np.errstate(all="ignore"):  # A class that these bins lack gives 0 / 0.
        return float(np.nansum((counts - expected) ** 2 / expected))


def _expected(counts: Floats) -> Floats:
    """Return the class counts that the bins would have if they were all alike."""
    return np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
