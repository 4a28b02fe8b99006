"""What a model has found, in a few lines: the features that tell most, and some bins of the best in words."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from streambin.core.views import View
from streambin.errors import option
from streambin.reports import wording
from streambin.reports.layout import Column, Section, as_text, number, percent, plural, printable
from streambin.reports.summary import BinSummary, FeatureSummary, Summary
from streambin.reports.wording import LABEL_WIDTH, NAME_WIDTH
from streambin.schema import names

MOST_FEATURES = 10
MOST_BINS = 5
_MOST_CUTS = 5
_MOST_VALUES = 3
_GROUPS_WIDTH = 60
_BY_CHANCE = 0.01  # about how often a model of pure noise may seem to have found something


class Findings:
    """Words a model for someone who has just run it. `show` ranks the features in the same order.

    `target` is the name of the labels' column, if the caller knows it.
    """

    def __init__(self, view: View, target: Any = None) -> None:
        self._view = view
        self.summary = summary = Summary(view, at_rest=True)
        self.is_ranked = len(summary.classes) > 1 or any(f.mean_target is not None for f in summary.features)
        unnamed = "the target" if summary.numeric_target else "the label"
        self._target = unnamed if target is None else printable(target, NAME_WIDTH)
        self.features = summary.features
        if not self.is_ranked:  # Then the only news is which features have been cut at all.
            self.features = sorted(self.features, key=lambda feature: len(feature.bins) < 2)

    def ranking(self) -> list[str]:
        """Return the lines of a table of the first features, and its notes."""
        shown = self.features[:MOST_FEATURES]
        if not shown:
            return []
        columns = [
            Column("feature", [printable(feature.name, NAME_WIDTH) for feature in shown], left=True),
            Column("bins", [str(len(feature.bins)) for feature in shown]),
        ]
        notes = []
        if len(self.features) > len(shown):
            notes.append(f"and {plural(len(self.features) - len(shown), 'more feature')}")
        if self.is_ranked:
            columns.append(Column("explains", [percent(self.summary.explained(one)) for one in shown]))
            notes.append(wording.explains(self._target, numeric=self.summary.numeric_target))
        not_text = {*self.summary.identifiers, *(self._view.settings.by or ()), self._view.settings.time}
        if text := [name for name in self.summary.not_binned if name not in not_text]:
            notes.append(f"not binned, as text: {wording.listed(text)} (see {option('categorical')})")
        heading = "cut points or groups" if any(feature.categorical for feature in shown) else "cut points"
        columns.append(Column(heading, list(map(outline, shown)), left=True))
        return as_text([Section("", columns, notes)]).split("\n")

    def best(self) -> list[str]:
        """Return lines on the feature that tells most, or one that says why there is none."""
        if not self.features:
            return []
        if not self.is_ranked:
            if self.summary.classes:
                only = printable(repr(self.summary.classes[0]), LABEL_WIDTH)
                return [f"the features are not ranked, because every label so far is {only}"]
            return ["the features are not ranked, because no row has had a label"]
        pooled = "" if self._view.settings.by is None else "over all groups, "
        feature = next(filter(self._beats_chance, self.features), None)
        if feature is None:
            return [f"{pooled}no feature tells more about {self._target} than chance would"]
        name, bins = printable(feature.name, NAME_WIDTH), self._telling(feature)
        title = f"{pooled}{name} tells most about {self._target}"
        if feature is not self.features[0]:
            title += ", since those ranked above it may be chance"
        remarks = []
        if len(bins) < len(_labelled(feature)):
            remarks.append(f"{len(bins)} of its bins")
        if self.summary.memory:
            remarks.append("older rows count for less")
        elif not feature.exact:
            remarks.append("estimated counts")
        title += f" ({'; '.join(remarks)}):" if remarks else ":"
        table = as_text([Section("", self._columns(feature, bins))]).split("\n")[1:]  # without a header
        return [title, *(f"  {line}" for line in table)]

    def _beats_chance(self, feature: FeatureSummary) -> bool:
        """Test the bins by their likelihood ratio, allowing for the search among features and cut points."""
        bins = _labelled(feature)
        if len(bins) < 2:
            return False
        outcomes = max(1, len(self.summary.classes) - 1)
        rows = math.fsum(one.labelled for one in bins) / self._view.row_weight
        freedom = (len(bins) - 1) * outcomes
        if self.summary.numeric_target:
            unexplained = max(1 - (feature.variance_explained or 0.0), 1e-300)
            ratio = -(rows - len(bins)) * math.log(unexplained)
        else:
            ratio = 2 * math.fsum(self._departures(bins)) / self._view.row_weight
        if feature.categorical or self._view.settings.of(feature.name).method.supervised:
            # Each cut point was put where the bins differ most. On noise, that is worth about this much.
            searched = (len(feature.bins) - 1) * (3 + outcomes)
            places = len(feature.categories) if feature.categorical else len(feature.distribution.means)
            freedom += min(searched, max(0, places - len(feature.bins)) * outcomes)
        return ratio > _chi_square_limit(freedom, _BY_CHANCE / len(self.features))

    def _departures(self, bins: Sequence[BinSummary]) -> list[float]:
        """Return each bin's part of what the feature tells: how far it is from all rows, times its rows."""
        weights = np.array([one.labelled for one in bins])
        if self.summary.numeric_target:
            means = np.array([one.mean_target for one in bins])
            return list(weights * (means - np.average(means, weights=weights)) ** 2)
        return list(_surprises(bins).sum(axis=1))

    def _telling(self, feature: FeatureSummary) -> list[BinSummary]:
        """Return the bins that tell most, in their own order."""
        bins = _labelled(feature)
        places = np.argsort(np.negative(self._departures(bins)), kind="stable")[:MOST_BINS]
        return [bins[b] for b in sorted(places)]

    def _columns(self, feature: FeatureSummary, bins: list[BinSummary]) -> list[Column]:
        """Return a sentence for each bin, in columns. A last one is of all rows, if those can be compared."""
        every, classes = _labelled(feature), self.summary.classes
        total = math.fsum(one.labelled for one in every)
        places = [*(in_words(feature, one) for one in bins), "all rows"]
        sizes = [*(one.labelled for one in bins), total]
        if self.summary.numeric_target:
            targets = [*(one.mean_target for one in bins), feature.mean_target]
            means = [wording.target(mean, feature.std_target, 3) for mean in targets]
            outcomes = [f"{self._target} averages {mean} over" for mean in _aligned(means)]
        else:
            if (event := self._event()) is not None:
                chosen = [event] * len(bins)
                overall = [math.fsum(one.class_counts[event] for one in every) / total]
            else:  # Each bin names the class that it favours most.
                favoured = dict(zip((one.id for one in every), _surprises(every).argmax(axis=1), strict=True))
                chosen, overall = [favoured[one.id] for one in bins], []
            shares = [one.class_counts[c] / one.labelled for one, c in zip(bins, chosen, strict=True)]
            labels = [printable(classes[c], LABEL_WIDTH) for c in (*chosen, chosen[0])]
            rates = _aligned([wording.rate(share) for share in shares + overall])
            outcomes = [
                f"{self._target} is {label} in {rate.lstrip() if event is None else rate} of"
                for label, rate in zip(labels, rates, strict=False)
            ]
        sentences = [
            f"{outcome} {wording.count(size)} {'row' if size == 1 else 'rows'}"
            for outcome, size in zip(outcomes, sizes, strict=False)
        ]
        return [Column("bin", places[: len(sentences)], left=True), Column("outcome", sentences, left=True)]

    def _event(self) -> int | None:
        """Return the place of the class whose rate to give, if one is enough."""
        summary = self.summary
        is_guess = self._view.settings.event is None and isinstance(summary.event, str)
        if summary.event is not None and not is_guess:
            return summary.classes.index(summary.event)
        return int(np.argmin(summary.class_counts)) if len(summary.classes) == 2 else None


def in_words(feature: FeatureSummary, one: BinSummary) -> str:
    """Say which values a bin holds, as in "above 85.5"."""
    if one.kind == "missing":
        return "missing"
    if one.kind == "rare":
        return "a rare category"
    if one.kind != "interval":
        return _values(one.values) or "other categories"
    low, high = (number(edge, feature.digits()) for edge in (one.low, one.high))
    if one.low == -math.inf:
        words = "any number" if one.high == math.inf else f"up to {high}"
    else:
        words = f"above {low}" if one.high == math.inf else f"above {low}, up to {high}"
    return words if one.name is None else f"{printable(one.name, LABEL_WIDTH)} ({words})"


def outline(feature: FeatureSummary) -> str:
    """Return a feature's cut points or groups, and its special values, on one short line."""
    if feature.categorical:
        text = printable(" ".join(f"{{{_values(one.values)}}}" for one in feature.bins), _GROUPS_WIDTH)
    else:
        digits = feature.digits()
        cuts = [number(cut, digits) for cut in feature.cut_points]
        text = ", ".join(cuts if len(cuts) <= _MOST_CUTS else [*cuts[:2], "...", *cuts[-2:]])
    parts = [text] if text else []
    if special := [one.values[0] for one in feature.others if one.values]:
        parts.append(f"special: {_values(special)}")
    return "; ".join(parts)


def _values(values: Sequence[Any]) -> str:
    shown = ", ".join(printable(names.plainly(value), 20) for value in values[:_MOST_VALUES])
    if len(values) > _MOST_VALUES:
        shown += f" and {len(values) - _MOST_VALUES} more"
    return shown


def _labelled(feature: FeatureSummary) -> list[BinSummary]:
    return [one for one in feature.every_bin if one.labelled > 0]


def _surprises(bins: Sequence[BinSummary]) -> Any:
    """Return count * log(count / expected), of shape (bins, classes). Twice their sum is the G statistic."""
    counts = np.array([one.class_counts for one in bins])
    with np.errstate(all="ignore"):
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
        return np.nan_to_num(counts * np.log(counts / expected), posinf=0.0, neginf=0.0)


def _chi_square_limit(freedom: int, chance: float) -> float:
    """Return Wilson and Hilferty's estimate, since importing SciPy would slow every short run."""
    spread = 2 / (9 * freedom)
    return freedom * (1 - spread - statistics.NormalDist().inv_cdf(chance) * math.sqrt(spread)) ** 3


def _aligned(cells: list[str]) -> list[str]:
    return [cell.rjust(max(map(len, cells))) for cell in cells]
