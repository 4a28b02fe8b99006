"""All the groups of a model with `by`: how many there are, how their bins differ, and which stand out."""

import collections
import copy
import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from streambin.core.method import Floats
from streambin.core.values import Name
from streambin.core.views import View
from streambin.reports import silence
from streambin.reports.summary import FeatureSummary, Summary

SPREAD = {"least": 0.0, "5%": 0.05, "median": 0.5, "95%": 0.95, "greatest": 1.0}
# Of 10,000 groups that differ normally, the furthest is about 4 deviations from the median.
_FAR = 5.0
_FEWEST_TO_COMPARE = 5
_MAD_TO_DEVIATION = 1.4826
# However alike the groups are, their deviation counts as at least this share of the usual range.
_LEAST_DEVIATION = 0.1
_QUANTILES = 0.05, 0.5, 0.95


class Outlier(NamedTuple):
    """A group that is `deviations` from the median group, in the way that `reason` words."""

    key: Any
    reason: str
    deviations: float
    median: float
    cut_points: list[float]


@dataclasses.dataclass(frozen=True)
class GroupedFeature:
    """One feature in the groups that have bins of their own, which are those in `cut_points`.

    `n_bins` has how many groups have each number of bins, the commonest first. The n-th cut point means the
    same only among groups with as many bins, so `spread` is of the commonest number: it has a line for each
    cut point, at the quantiles of `SPREAD`. `medians` has each group's median value.
    """

    pooled: FeatureSummary
    cut_points: dict[Any, list[float]]
    n_bins: dict[int, int]
    names: list[str | None]
    spread: list[list[float]]
    medians: dict[Any, float]
    outliers: list[Outlier]

    @property
    def name(self) -> Name:
        return self.pooled.name


class GroupSummary:
    """A grouped model at one moment. `pooled` is the summary of the bins that young groups get."""

    def __init__(self, view: View, features: Iterable[Name] | None = None) -> None:
        self.view = view = copy.deepcopy(view)  # another thread may go on learning
        self.pooled = Summary(view, features)
        self.by = list(view.settings.by or ())
        self.groups = {one.key: one for one in view.group_rows()}
        self.silent = sorted(silence.silent_in(view), key=lambda key: self.groups[key].last_row)
        self.features = [self._feature(one) for one in self.pooled.features]
        self.young = [key for key in self.groups if not any(key in one.cut_points for one in self.features)]
        """The groups that get the pooled bins of every feature."""

    def _feature(self, pooled: FeatureSummary) -> GroupedFeature:
        view, name = self.view, pooled.name
        own = {key: view.group(key) for key in self.groups if not view.is_young(key, name)}
        cuts = {key: group.cut_points(name) for key, group in own.items()}
        if pooled.categorical:
            sizes = [sum(id_ >= 0 for id_, _ in group.places(name)) for group in own.values()]
            return GroupedFeature(
                pooled, cuts, dict(collections.Counter(sizes).most_common()), [], [], {}, []
            )
        n_bins = dict(collections.Counter(len(one) + 1 for one in cuts.values()).most_common())
        if not own:
            return GroupedFeature(pooled, cuts, n_bins, [], [], {}, [])
        n = next(iter(n_bins))
        usual = {key: one for key, one in cuts.items() if len(one) + 1 == n}
        names = [one.name for one in own[next(iter(usual))].bins(name)[:n]]
        spread = [
            np.quantile(cut, list(SPREAD.values()), method="nearest").tolist()
            for cut in zip(*usual.values(), strict=True)
        ]
        quantiles = np.array([_quantiles(group, name) for group in own.values()])
        medians = dict(zip(own, quantiles[:, 1].tolist(), strict=True))
        # Other cut points than a rule's may come and go by chance, so they tell little unless most agree.
        comparable = usual if 2 * len(usual) > len(own) else {}
        return GroupedFeature(
            pooled, cuts, n_bins, names, spread, medians, _outliers(quantiles, cuts, comparable)
        )

    def plain(self) -> dict[str, Any]:
        view, silent = self.view, set(self.silent)
        pooled = self.pooled.plain()
        return {key: value for key, value in pooled.items() if key != "features"} | {
            "by": self.by,
            "max_groups": view.settings.max_groups,
            "n_groups": len(self.groups),
            "n_young": len(self.young),
            "n_silent": len(silent),
            "rows_without_key": view.rows_without_key,
            "rows_past_limit": view.rows_past_limit,
            "features": [
                {
                    "name": one.name,
                    "n_own": len(one.cut_points),
                    "n_bins": one.n_bins,
                    "spread": [dict(zip(SPREAD, line, strict=True)) for line in one.spread],
                    "outliers": [outlier._asdict() for outlier in one.outliers],
                    "pooled": plain,
                }
                for one, plain in zip(self.features, pooled["features"], strict=True)
            ],
            "groups": [
                {
                    "key": key,
                    "n_rows": group.rows,
                    "rows_since": view.rows - group.last_row,
                    "silent": key in silent,
                    "young": [one.name for one in self.features if key not in one.cut_points],
                    "cut_points": {
                        str(one.name): one.cut_points.get(key, one.pooled.cut_points)
                        for one in self.features
                        if not one.pooled.categorical
                    },
                }
                for key, group in self.groups.items()
            ],
        }


def _quantiles(view: View, name: Name) -> Floats:
    """Return the centroids that hold a low, the middle and a high quantile."""
    means, counts, _, _ = view.spread(name)
    if not len(means):
        return np.full(len(_QUANTILES), np.nan)
    running = counts[:, 0].cumsum()
    found: Floats = means[np.searchsorted(running, np.multiply(_QUANTILES, running[-1]))]
    return found


def _outliers(
    quantiles: Floats, cuts: dict[Any, list[float]], usual: dict[Any, list[float]]
) -> list[Outlier]:
    """Return the groups that are far from the median group, the furthest first.

    `quantiles` has a line for each group in `cuts`. Those in `usual` are judged by their cut points too.
    """
    keys, (low, middle, high) = list(cuts), quantiles.T
    if np.isfinite(middle).sum() < _FEWEST_TO_COMPARE:
        return []
    with np.errstate(all="ignore"):
        width = float(np.nanmedian(high - low))
        # Each measure has the words for a group that is below the others, and for one that is above.
        measures = [(_deviations(middle, _LEAST_DEVIATION * width), "low values", "high values")]
        if width > 0:
            ranges = _deviations(np.log(high - low), 2 * _LEAST_DEVIATION)
            measures.append((np.where(high == low, 0.0, ranges), "a narrow range", "a wide range"))
            if 2 * _FAR * np.count_nonzero(high == low) <= max(len(keys), 2 * _FAR):
                measures.append((np.where(high == low, np.inf, 0.0), "", "nearly one value"))
        by_cut = []
        for n in range(len(next(iter(usual.values()), ()))):
            cut = np.array([usual[key][n] if key in usual else np.nan for key in keys])
            by_cut.append((_deviations(cut, _LEAST_DEVIATION * width), "a low cut point", "a high cut point"))
    found: dict[Any, Outlier] = {}
    for kind in by_cut, measures:  # Unusual values explain unusual cut points, so they have the last word.
        furthest: dict[Any, Outlier] = {}
        for deviations, below, above in kind:
            for g in np.flatnonzero(abs(deviations) > _FAR).tolist():
                key, far = keys[g], abs(float(deviations[g]))
                if key not in furthest or far > furthest[key].deviations:
                    reason = above if deviations[g] > 0 else below
                    furthest[key] = Outlier(key, reason, far, float(middle[g]), cuts[key])
        found |= furthest
    return sorted(found.values(), key=lambda one: -one.deviations)


def _deviations(values: Floats, least: float) -> Floats:
    """Return how far each value is from the median, in a deviation that outliers do not inflate."""
    known = values[np.isfinite(values)]
    if not len(known):
        return np.zeros(len(values))
    centre = np.median(known)
    deviation = max(_MAD_TO_DEVIATION * float(np.median(abs(known - centre))), least)
    return (values - centre) / deviation if deviation else np.zeros(len(values))
