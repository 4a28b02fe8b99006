"""A model's bins with their measures, which the table, the JSON and the plot all read."""

import copy
import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streambin.core import outputs, views
from streambin.core.state import State
from streambin.core.values import Name, name_order
from streambin.estimators.discretizer import Discretizer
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

    def __init__(self, model: Discretizer, features: Iterable[Name] | None = None) -> None:
        state = copy.deepcopy(model._state)  # another thread may go on learning
        self.method = model.method if isinstance(model.method, str) else repr(model.method)
        self.halflife = state.settings.halflife
        self.n_rows = state.rows
        self.classes = sorted(state.columns, key=name_order)
        self.columns = [state.columns[label] for label in self.classes]
        self.class_counts = [state.totals[column] / state.scale for column in self.columns]
        self.not_binned = sorted(state.text, key=name_order)
        found = [self._feature(state, name) for name in chosen(features, state.features())]
        # Rounded, so that equals stay in the order of their names.
        self.features = sorted(found, key=lambda feature: -round(feature.information or 0.0, 12))

    def plain(self) -> dict[str, Any]:
        def flat(feature: FeatureSummary) -> dict[str, Any]:
            fields = vars(feature) | {"bins": list(map(vars, feature.bins)), "missing": vars(feature.missing)}
            return {key: value for key, value in fields.items() if key != "distribution"}

        head = {key: value for key, value in vars(self).items() if key != "columns"}
        return head | {"features": [flat(feature) for feature in self.features]}

    def _feature(self, state: State, name: Name) -> FeatureSummary:
        f = state.slots[name]
        found = [*views.bins(state, name), views.missing_bin(state, name)]
        places = [*range(len(found) - 1), state.bins.missing]
        total = math.fsum(one.weight for one in found)
        bins = []
        for one, b in zip(found, places, strict=True):
            counts = [one.class_counts[label] for label in self.classes]
            majority = self.classes[counts.index(max(counts))] if any(counts) else None
            centroid = one.centroid if one.weight else math.nan
            share = one.weight / total if total else 0.0
            where = one.id, one.interval, one.low, one.high, centroid
            bins.append(BinSummary(*where, one.weight, share, counts, majority, *_evidence(state, f, b)))
        information = _information([one.class_counts for one in bins], math.fsum(self.class_counts))
        return FeatureSummary(
            name,
            information if len(self.classes) > 1 else None,
            math.fsum(one.iv or 0.0 for one in bins) if state.event else None,
            outputs.cut_points(state, name),
            bins[:-1],
            bins[-1],
            Distribution(state, name),
        )


def chosen(features: Iterable[Name] | None, known: Sequence[Name]) -> list[Name]:
    """Return the known names that the user asked for: all of them for None."""
    if features is None:
        return list(known)
    wanted = {features} if isinstance(features, str | int) else set(features)
    for name in wanted.difference(known):
        raise KeyError(f"no numeric feature named {name!r} has been learned")
    return [name for name in known if name in wanted]


def _evidence(state: State, f: int, b: int) -> tuple[float | None, float | None]:
    """Return a bin's weight of evidence, just as `output="woe"` gives it, and its information value."""
    if not state.event:
        return None, None
    woe = outputs.weight_of_evidence(state, f, b)
    smoothing = outputs.SMOOTHING * state.scale
    lesser, greater = (state.bins.share(f, b, column, smoothing) for column in (3 - state.event, state.event))
    return woe, abs((lesser - greater) * woe)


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
