"""A model's bins with their measures, which the table, the JSON and the plot all read."""

import copy
import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streambin.core.values import Name, name_order
from streambin.core.views import Bin, Centroid, View
from streambin.reports import population, silence, trends
from streambin.reports.distribution import Distribution
from streambin.reports.rule_report import RuleReport, judged


@dataclasses.dataclass(frozen=True)
class BinSummary:
    """`class_counts` follows `Summary.classes`. A measure that does not apply is None."""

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
    kind: str
    values: list[Name]
    labelled: float
    event_rate: float | None
    mean_target: float | None
    std_target: float | None
    name: str | None

    @property
    def outcome(self) -> float | None:
        return self.mean_target if self.event_rate is None else self.event_rate


@dataclasses.dataclass(frozen=True)
class FeatureSummary:
    """`bins` are the intervals or groups, and `others` the bins of rare and special values."""

    name: Name
    information: float | None
    iv: float | None
    cut_points: list[float]
    bins: list[BinSummary]
    missing: BinSummary
    others: list[BinSummary]
    categorical: bool
    exact: bool
    variance_explained: float | None
    mean_target: float | None
    std_target: float | None
    trend: str | None
    rule: str | None
    unmet: list[str]
    distribution: Distribution
    categories: list[Centroid]

    @property
    def every_bin(self) -> list[BinSummary]:
        return [*self.bins, *self.others, self.missing]

    def digits(self, least: int = 5) -> int:
        return self.distribution.digits(np.array(self.cut_points), least)


@dataclasses.dataclass(frozen=True)
class OfGroup:
    """The group whose bins a summary shows. Its `young` features have the pooled bins, and their counts."""

    key: Any
    n_rows: int
    young: list[Name]
    silent: bool

    @classmethod
    def in_model(cls, view: View, key: Any) -> "OfGroup":
        young = [name for name in view.features() if view.is_young(key, name)]
        return cls(key, view.group(key).rows, young, key in silence.silent_in(view))


class Summary:
    """A model's bins and their measures at one moment, the features that tell most about the target first.

    Everything is computed once, from a copy of the model, so a table, its JSON and its plot always agree.
    `classes` are in the order of their names, and `columns` says where each is in the model's own counts.
    A caller whose model is `at_rest`, so that no other thread teaches it, is spared the copy.
    """

    def __init__(
        self,
        view: View,
        features: Iterable[Name] | None = None,
        group: OfGroup | None = None,
        *,
        at_rest: bool = False,
    ) -> None:
        if not at_rest:
            view = copy.deepcopy(view)
        method = view.settings.given["method"]
        self.method = method if isinstance(method, str) else repr(method)
        self.halflife, self.memory = view.settings.halflife, view.memory
        self.group = group
        self.n_rows = view.rows if group is None else group.n_rows
        self.classes = sorted(view.classes, key=name_order)
        self.columns = [1 + view.classes[label] for label in self.classes]
        self.class_counts = view.totals()[self.columns].tolist()
        self.event = view.event if len(self.classes) > 1 else None
        self.numeric_target = view.settings.numeric_target
        self.moving = list(filter(view.is_moving, view.features()))
        self.identifiers = sorted(filter(view.is_identifier, view.numeric), key=name_order)
        self.not_binned = sorted([*view.text, *self.identifiers], key=name_order)
        found = [self._feature(view, name) for name in chosen(features, view.features())]
        # Rounded, so that equals stay in the order of their names.
        self.features = sorted(found, key=lambda f: -round(f.information or f.variance_explained or 0.0, 12))

    def plain(self) -> dict[str, Any]:
        def flat(feature: FeatureSummary) -> dict[str, Any]:
            return {k: value for k, value in vars(feature).items() if k not in ("distribution", "categories")}

        head = {key: value for key, value in vars(self).items() if key not in ("columns", "group")}
        if self.group:
            head["group"] = vars(self.group)
        return head | {"features": [flat(feature) for feature in self.features]}

    def entropy(self) -> float:
        """Return the bits of a feature that would tell the label exactly."""
        total = math.fsum(self.class_counts)
        return -math.fsum(n / total * math.log2(n / total) for n in self.class_counts if n > 0)

    def explained(self, feature: FeatureSummary) -> float | None:
        """Return the share of the target's variance, or of the label's entropy, that the bins account for."""
        if feature.information is None:
            return feature.variance_explained
        entropy = self.entropy()
        # The rows that have the feature may be more evenly mixed than all the rows are.
        return min(1.0, feature.information / entropy) if entropy > 0 else 0.0

    def is_pooled(self, name: Name) -> bool:
        """Tell whether this is a group's summary, in which the feature has the bins of all groups."""
        return self.group is not None and name in self.group.young

    def bins_in(self, view: View, name: Name) -> list[BinSummary]:
        """Return a feature's bins in the model's order, from a view of it or of one of its groups."""
        found, categorical = view.bins(name), view.is_categorical(name)
        total = math.fsum(one.weight for one in found)
        evidence: Any = [(None, None)] * len(found) if self.event is None else view.evidence(name)
        sums: Any = view.target_sums(name) if self.numeric_target else [None] * len(found)
        return [self._bin(*each, total, categorical) for each in zip(found, evidence, sums, strict=True)]

    def _feature(self, view: View, name: Name) -> FeatureSummary:
        every, categorical = self.bins_in(view, name), view.is_categorical(name)
        total = math.fsum(one.weight for one in every)
        n = [one.id for one in every].index(-1)
        bins, ruled = every[:n], judged(every, view.hosts(name))
        outcomes = [one.outcome for one in ruled]
        labelled = math.fsum(self.class_counts) * population.remembered(view, name, view.bins(name))
        information = _information([one.class_counts for one in every], labelled)
        mean, std, explained = pooled(every)
        if explained:
            # As with information, a key that few records have must not come first by chance.
            explained = explained * total / max(total, float(view.totals()[0]))
        rule = RuleReport(view.settings, view.settings.of(name), categorical)
        categories = view.centroids(name) if categorical else []
        unmet = [*rule.unmet(ruled, view.row_weight), *rule.unseen(categories)] if total else []
        return FeatureSummary(
            name=name,
            information=information if len(self.classes) > 1 else None,
            iv=None if self.event is None else math.fsum(one.iv or 0.0 for one in every),
            cut_points=view.cut_points(name),
            bins=bins,
            missing=every[n],
            others=every[n + 1 :],
            categorical=categorical,
            exact=view.is_exact(name),
            variance_explained=explained,
            mean_target=mean,
            std_target=std,
            trend=trends.shape(outcomes) if any(one is not None for one in outcomes) else None,
            rule=rule.words(),
            unmet=unmet,
            distribution=Distribution(view, name),
            categories=categories,
        )

    def _bin(self, one: Bin, evidence: Any, sums: Any, total: float, categorical: bool) -> BinSummary:
        counts = [one.class_counts[label] for label in self.classes]
        labelled = math.fsum(counts) if sums is None else float(sums[0])
        woe, iv = evidence
        event_rate = None
        if labelled and self.event is not None:
            event_rate = one.class_counts[self.event] / labelled
        return BinSummary(
            id=one.id,
            interval=one.interval,
            low=one.low,
            high=one.high,
            centroid=one.centroid if one.weight and not categorical else math.nan,
            weight=one.weight,
            share=one.weight / total if total else 0.0,
            class_counts=counts,
            majority=self.classes[counts.index(max(counts))] if any(counts) else None,
            woe=woe,
            iv=iv,
            kind=kind(one),
            values=list(one.values),
            labelled=labelled,
            event_rate=event_rate,
            mean_target=one.mean_target,
            std_target=None if one.mean_target is None else deviation(*sums.tolist()),
            name=one.name,
        )


def kind(one: Bin) -> str:
    if one.id >= 0:
        return "group" if math.isnan(one.low) else "interval"
    if one.id == -1:
        return "missing"
    return "special" if one.values else "rare"


def deviation(weight: float, total: float, squares: float) -> float:
    """Return the standard deviation of a population from its sums."""
    return math.sqrt(max(0.0, squares / weight - (total / weight) * (total / weight)))


def pooled(bins: Sequence[BinSummary]) -> tuple[float, float, float] | tuple[None, None, None]:
    """Return the mean and standard deviation of the targets in all the bins, and the variance explained."""
    held = [(one.labelled, one.mean_target, one.std_target) for one in bins if one.mean_target is not None]
    if not held:
        return None, None, None
    weights, means, stds = np.array(held).T
    weights /= weights.sum()
    mean = means[0] + weights @ (means - means[0])
    between, within = float(weights @ (means - mean) ** 2), float(weights @ stds**2)
    explained = between / (between + within) if between else 0.0
    return float(mean), math.sqrt(between + within), explained


def chosen(features: Iterable[Name] | None, known: Sequence[Name]) -> list[Name]:
    """Return the known names that the user asked for: all of them for None."""
    if features is None:
        return list(known)
    wanted = {features} if isinstance(features, str | int) else set(features)
    if unknown := wanted.difference(known):
        raise KeyError(f"no numeric feature named {min(unknown, key=str)!r} has been learned")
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
