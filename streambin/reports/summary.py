"""A model's bins with their measures, which the table, the JSON and the plot all read."""

import copy
import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streambin.core.values import Name, name_order
from streambin.core.views import View
from streambin.reports.distribution import Distribution


@dataclasses.dataclass(frozen=True)
class BinSummary:
    """`class_counts` follows `Summary.classes`. `woe` and `iv` are None unless there are two classes."""

    id: int
    interval: str
    low: float
    high: float
    centroid: float
    weight: float
    share: float
    class_counts: list[float]
    majority: Name | None
    woe: float | None
    iv: float | None


@dataclasses.dataclass(frozen=True)
class FeatureSummary:
    name: Name
    information: float | None
    iv: float | None
    cut_points: list[float]
    bins: list[BinSummary]
    missing: BinSummary
    distribution: Distribution

    def digits(self, least: int = 5) -> int:
        return self.distribution.digits(np.array(self.cut_points), least)


class Summary:
    """The chosen features, those that tell most about the class first, at one moment."""

    def __init__(self, view: View, features: Iterable[Name] | None = None) -> None:
        view = copy.deepcopy(view)  # another thread may go on learning
        method = view.settings.given["method"]
        self.method = method if isinstance(method, str) else repr(method)
        self.halflife = view.settings.halflife
        self.n_rows = view.rows
        self.classes = sorted(view.classes, key=name_order)
        self.columns = [1 + view.classes[label] for label in self.classes]
        self.class_counts = view.totals()[self.columns].tolist()
        self.not_binned = sorted(view.text, key=name_order)
        found = [self._feature(view, name) for name in chosen(features, view.features())]
        # Rounded, so that equals stay in the order of their names.
        self.features = sorted(found, key=lambda feature: -round(feature.information or 0.0, 12))

    def plain(self) -> dict[str, Any]:
        def flat(feature: FeatureSummary) -> dict[str, Any]:
            fields = vars(feature) | {"bins": list(map(vars, feature.bins)), "missing": vars(feature.missing)}
            return {key: value for key, value in fields.items() if key != "distribution"}

        head = {key: value for key, value in vars(self).items() if key != "columns"}
        return head | {"features": [flat(feature) for feature in self.features]}

    def _feature(self, view: View, name: Name) -> FeatureSummary:
        found, two = view.bins(name), len(self.classes) == 2
        total = math.fsum(one.weight for one in found)
        bins = []
        evidence: Any = view.evidence(name) if two else [(None, None)] * len(found)
        for one, measures in zip(found, evidence, strict=True):
            counts = [one.class_counts[label] for label in self.classes]
            majority = self.classes[counts.index(max(counts))] if any(counts) else None
            centroid = one.centroid if one.weight else math.nan
            share = one.weight / total if total else 0.0
            where = one.id, one.interval, one.low, one.high, centroid
            bins.append(BinSummary(*where, one.weight, share, counts, majority, *measures))
        information = _information([one.class_counts for one in bins], math.fsum(self.class_counts))
        return FeatureSummary(
            name,
            information if len(self.classes) > 1 else None,
            math.fsum(one.iv or 0.0 for one in bins) if two else None,
            view.cut_points(name),
            bins[:-1],
            bins[-1],
            Distribution(view, name),
        )


def chosen(features: Iterable[Name] | None, known: Sequence[Name]) -> list[Name]:
    """Return the known names that the user asked for: all of them for None."""
    if features is None:
        return list(known)
    wanted = {features} if isinstance(features, str | int) else set(features)
    for name in wanted.difference(known):
        raise KeyError(f"no numeric feature named {name!r} has been learned")
    return [name for name in known if name in wanted]


def _information(class_counts: list[list[float]], labelled: float) -> float:
    """Return the mutual information of bin and class in bits, times the share of rows with the feature.

    Without that factor, a key that few records have would come first by chance.
    """
    counts = np.array(class_counts)
    if not counts.any():
        return 0.0
    joint = counts / counts.sum()
    b, c = np.nonzero(joint)
    bits = joint[b, c] @ (np.log2(joint[b, c] / joint.sum(axis=1)[b]) - np.log2(joint.sum(axis=0)[c]))
    return max(0.0, float(bits * counts.sum() / max(labelled, counts.sum())))
