"""A feature's bins in words, as in "above 85.5  status is fault in 78.5% of 1,221 rows"."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streambin.core.values import Name
from streambin.reports import chance, wording
from streambin.reports.layout import Column, Section, as_text, number, printable
from streambin.reports.summary import BinSummary, FeatureSummary
from streambin.reports.wording import LABEL_WIDTH

MOST_BINS = 6
_MOST_CUTS = 5
_MOST_VALUES = 4
_GROUPS_WIDTH = 60


class BinSentences:
    """Words the outcome in the bins that tell most.

    `target` is how a sentence names the target.
    """

    def __init__(self, feature: FeatureSummary, target: str) -> None:
        self._feature, self._target = feature, target
        self._every = chance.labelled_bins(feature)
        self._shown = sorted(np.argsort(-chance.departures(self._every), kind="stable")[:MOST_BINS].tolist())
        """Places in `_every`."""
        self.is_whole = len(self._shown) == len(self._every)
        """Whether the sentences leave out no bin that has had a label."""

    def of_means(self) -> list[str]:
        """Give a numeric target's mean in each bin, and in all rows."""
        feature = self._feature
        means = [*(self._every[b].mean_target for b in self._shown), feature.mean_target]
        cells = _aligned([wording.target(mean, feature.std_target, 3) for mean in means])
        *of_bins, of_all = (f"averages {cell} over" for cell in cells)
        return self._lines(of_bins, of_all)

    def of_event(self, classes: Sequence[Name], event: Name) -> list[str]:
        """Give one class's rate in each bin, and in all rows. `classes` are in the order of the counts."""
        counts = np.array([one.class_counts for one in self._every])
        counts = np.vstack([counts[self._shown], counts.sum(axis=0)])
        shares = counts[:, classes.index(event)] / counts.sum(axis=1)
        cells = _aligned([wording.rate(share) for share in shares.tolist()])
        *of_bins, of_all = (f"is {printable(event, LABEL_WIDTH)} in {cell} of" for cell in cells)
        return self._lines(of_bins, of_all)

    def of_favourites(self, classes: Sequence[Name]) -> list[str]:
        """Give, for each bin, the rate of the class that most exceeds its usual share there."""
        favourites, outcomes = chance.favourites(self._every), []
        for b in self._shown:
            one, c = self._every[b], favourites[b]
            rate = wording.rate(one.class_counts[c] / one.labelled)
            outcomes.append(f"is {printable(classes[c], LABEL_WIDTH)} in {rate} of")
        return self._lines(outcomes)

    def _lines(self, of_bins: list[str], of_all: str | None = None) -> list[str]:
        bins = [self._every[b] for b in self._shown]
        places = [_in_words(self._feature, one) for one in bins]
        sentences = [
            self._sentence(outcome, one.labelled) for outcome, one in zip(of_bins, bins, strict=True)
        ]
        if of_all is not None:
            places.append("all rows")
            sentences.append(self._sentence(of_all, math.fsum(one.labelled for one in self._every)))
        columns = [Column("bin", places, left=True), Column("outcome", sentences, left=True)]
        _header, *lines = as_text([Section("", columns)]).split("\n")
        return lines

    def _sentence(self, outcome: str, rows: float) -> str:
        return f"{self._target} {outcome} {wording.count(rows)} {'row' if rows == 1 else 'rows'}"


def outline(feature: FeatureSummary) -> str:
    """Return a feature's cut points or groups, and its special values, on one short line."""
    if feature.categorical:
        text = _first_groups(feature.bins)
    else:
        digits = feature.digits()
        cuts = [number(cut, digits) for cut in feature.cut_points]
        text = ", ".join(cuts if len(cuts) <= _MOST_CUTS else [*cuts[:2], "...", *cuts[-2:]])
    parts = [text] if text else []
    if special := [one.values[0] for one in feature.others if one.values]:
        parts.append(f"special: {_values(special)}")
    return "; ".join(parts)


def _first_groups(bins: Sequence[BinSummary]) -> str:
    """Return as many whole groups as fit a line, and one at least."""
    groups = [f"{{{_values(one.values)}}}" for one in bins]
    ends = itertools.accumulate(len(group) + 1 for group in groups)
    fitting = max(1, sum(end <= _GROUPS_WIDTH for end in ends))
    return " ".join(groups if fitting >= len(groups) else [*groups[:fitting], "..."])


def _in_words(feature: FeatureSummary, one: BinSummary) -> str:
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


def _values(values: Sequence[Any]) -> str:
    shown = values if len(values) <= _MOST_VALUES else values[: _MOST_VALUES - 1]
    text = ", ".join(printable(f"{value:.15g}" if isinstance(value, float) else value, 20) for value in shown)
    return text if len(shown) == len(values) else f"{text} and {len(values) - len(shown)} more"


def _aligned(cells: list[str]) -> list[str]:
    return [cell.rjust(max(map(len, cells))) for cell in cells]
