"""Whether a feature's bins differ by more than those of noise would, and which of them differ most."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from streambin.core.method import Floats
from streambin.core.views import View
from streambin.reports.summary import BinSummary, FeatureSummary

FALSE_ALARMS = 0.01  # about how often a model of pure noise may seem to have found something
# A method puts each cut point where the bins differ most. On noise, that adds about so many degrees of
# freedom to the cut point's own.
_FREEDOM_OF_A_SEARCH = 3


def beats_chance(view: View, feature: FeatureSummary, n_features: int, row_weight: float) -> bool:
    """Test the bins by their likelihood ratio, allowing for the search among features and cut points.

    `row_weight` is the weight that is as much evidence as one row.
    """
    bins = labelled_bins(feature)
    if len(bins) < 2:
        return False
    if view.settings.numeric_target:
        rows = math.fsum(one.labelled for one in bins) / row_weight
        unexplained = max(1 - (feature.variance_explained or 0.0), 1e-300)
        statistic = -(rows - len(bins)) * math.log(unexplained)
    else:
        statistic = 2 * float(surprises(bins).sum()) / row_weight
    return statistic > _chi_square_limit(_freedom(view, feature), FALSE_ALARMS / n_features)


def _freedom(view: View, feature: FeatureSummary) -> int:
    """Return the test's degrees of freedom, which are also its mean statistic on noise."""
    for_each_cut = max(1, len(view.classes) - 1)
    plain = (len(labelled_bins(feature)) - 1) * for_each_cut
    if not (feature.categorical or view.settings.of(feature.name).method.supervised):
        return plain
    of_search = (len(feature.bins) - 1) * (_FREEDOM_OF_A_SEARCH + for_each_cut)
    # No search can find more than it would by cutting at every place.
    places = len(feature.categories) if feature.categorical else len(feature.distribution.means)
    of_unused_places = max(0, places - len(feature.bins)) * for_each_cut
    return plain + min(of_search, of_unused_places)


def _chi_square_limit(freedom: int, chance: float) -> float:
    """Return Wilson and Hilferty's estimate, since importing SciPy would slow every short run."""
    spread = 2 / (9 * freedom)
    return freedom * (1 - spread - statistics.NormalDist().inv_cdf(chance) * math.sqrt(spread)) ** 3


def labelled_bins(feature: FeatureSummary) -> list[BinSummary]:
    return [one for one in feature.every_bin if one.labelled > 0]


def departures(bins: Sequence[BinSummary]) -> Floats:
    """Return each labelled bin's part of what a feature tells: its distance from all rows, times its rows."""
    if bins[0].mean_target is None:
        return np.asarray(surprises(bins).sum(axis=1))
    weights, means = np.array([(one.labelled, one.mean_target) for one in bins]).T
    return np.asarray(weights * (means - np.average(means, weights=weights)) ** 2)


def surprises(bins: Sequence[BinSummary]) -> Floats:
    """Return count * log(count / expected), of shape (bins, classes). Twice their sum is the G statistic."""
    counts = np.array([one.class_counts for one in bins])
    with np.errstate(all="ignore"):
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
        return np.asarray(np.nan_to_num(counts * np.log(counts / expected), posinf=0.0, neginf=0.0))
