"""What a model has found, in a few lines: the features that tell most, and some bins of the best in words."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streambin.core.values import Name
from streambin.core.views import View
from streambin.errors import option
from streambin.reports import chance, wording
from streambin.reports.bin_sentences import MOST_BINS, BinSentences, outline
from streambin.reports.layout import Column, Section, as_text, percent, plural, printable
from streambin.reports.summary import FeatureSummary, Summary
from streambin.reports.wording import LABEL_WIDTH, NAME_WIDTH

MOST_FEATURES = 10
_SUSPECT_SHARE = 0.95  # A feature that explains so much has seldom been known before the outcome.


class _Home(NamedTuple):
    """The bins that a feature belongs to: the model's, or those in which a scorecard groups its text."""

    view: View
    summary: Summary


class Findings:
    """Words a model for someone who has just run it. `show` ranks the features in the same order.

    Parameters
    ----------
    target
        The name of the target's column, if the caller knows it.
    not_binned
        The columns that passed through, if the caller has read them. A model knows only some of them.
    words
        The bins in which a scorecard groups the text that `view` passes through.
    """

    def __init__(
        self,
        view: View,
        target: Any = None,
        not_binned: Sequence[Name] | None = None,
        words: View | None = None,
    ) -> None:
        self._view = view
        self.summary = summary = Summary(view, at_rest=True)
        self._target = _as_subject(target, "target" if summary.numeric_target else "label")
        self.is_ranked = len(summary.classes) > 1 or any(f.mean_target is not None for f in summary.features)

        self.features = list(summary.features)
        """The best first or, without labels, those that have been cut first."""
        self._homes = {feature.name: _Home(view, summary) for feature in self.features}
        self._card_text: list[Name] = []
        # The words have a memory of their own, so beside bins that forget they would speak of other rows.
        if words is not None and self.is_ranked and not summary.memory:
            self._add_card_text(words)
        if self.is_ranked:  # Rounded, so that equals keep their order.
            self.features.sort(key=lambda feature: -round(self.explained(feature) or 0.0, 12))
        else:
            self.features.sort(key=lambda feature: len(feature.bins) < 2)

        by_role = {*(view.settings.by or ()), view.settings.time}
        passed = summary.not_binned if not_binned is None else not_binned
        self._not_binned = [name for name in passed if name not in by_role and name not in self._homes]
        # Where text is grouped already, what is left of it holds identifiers or dates.
        groups_text = bool(self._card_text or view.settings.usual.categorical)
        self._skips_text = not groups_text and not view.text.isdisjoint(self._not_binned)

    def _add_card_text(self, words: View) -> None:
        self._card_text = [name for name in words.features() if name in self._view.text and words.count(name)]
        home = _Home(words, Summary(words, self._card_text, at_rest=True))
        self.features += home.summary.features
        self._homes |= dict.fromkeys(self._card_text, home)

    def explained(self, feature: FeatureSummary) -> float | None:
        """Return the share of the target's variance, or of the label's entropy, that the bins account for."""
        share = self.summary.explained(feature)
        if feature.name in self._card_text:  # The words were given only the rows that had some text.
            return (share or 0.0) * min(1.0, self._homes[feature.name].view.rows / self._view.rows)
        return share

    def ranking(self) -> list[str]:
        """Return the lines of a table of the first features, and its notes."""
        shown = self.features[:MOST_FEATURES]
        if not shown:
            return []
        columns = [
            Column("feature", [printable(feature.name, NAME_WIDTH) for feature in shown], left=True),
            Column("bins", [str(len(feature.bins)) for feature in shown]),
        ]
        if self.is_ranked:
            columns.append(Column("explains", [percent(self.explained(feature)) for feature in shown]))
        heading = "cut points or groups" if any(feature.categorical for feature in shown) else "cut points"
        columns.append(Column(heading, list(map(outline, shown)), left=True))
        return as_text([Section("", columns, self._notes())]).split("\n")

    def _notes(self) -> list[str]:
        notes = []
        if len(self.features) > MOST_FEATURES:
            notes.append(f"and {plural(len(self.features) - MOST_FEATURES, 'more feature')}")
        if self.is_ranked:
            notes.append(wording.explains(self._target, numeric=self.summary.numeric_target))
        if self._card_text:
            notes.append(f"grouped by the scorecard, but written as text: {wording.listed(self._card_text)}")
        if self._not_binned:
            note = f"not binned: {wording.listed(self._not_binned)}"
            if self._skips_text:
                note += f" (in a new model, {option('categorical', 'auto')} bins text)"
            notes.append(note)
        return notes

    def best(self) -> list[str]:
        """Return lines on the feature that tells most, or one that says why there is none."""
        if not self.features:
            return []
        if not self.is_ranked:
            if self.summary.classes:
                only = printable(repr(self.summary.classes[0]), LABEL_WIDTH)
                return [f"the features are not ranked, because every label so far is {only}"]
            return ["the features are not ranked, because no row has had a label"]

        # Whole weights count as repeats. But users also give them to a sample, whose noise they magnify.
        sure = self._first_beyond_chance(self._view.sampled_row_weight)
        feature = sure or self._first_beyond_chance(self._view.row_weight)
        if feature is None:
            return [f"{self._scope()}no feature clearly tells more about {self._target} than chance would"]
        sentences = BinSentences(feature, self._target)
        lines = [self._title(feature, sentences.is_whole)]
        lines += [f"  {line}" for line in self._outcomes(feature, sentences)]
        if sure is None:
            lines.append("this may be chance, unless each weight is a count of identical rows")
        elif (self.explained(feature) or 0.0) >= _SUSPECT_SHARE:
            lines.append(wording.leak(feature.name, self._target))
        return lines

    def _first_beyond_chance(self, row_weight: float) -> FeatureSummary | None:
        for feature in self.features:
            if chance.beats_chance(self._homes[feature.name].view, feature, len(self.features), row_weight):
                return feature
        return None

    def _scope(self) -> str:
        """Return the start of a verdict that does not speak of each group, or of every column."""
        groups = "" if self._view.settings.by is None else "over all groups, "
        return groups + ("leaving text aside, " if self._skips_text else "")

    def _title(self, feature: FeatureSummary, has_every_bin: bool) -> str:
        title = f"{self._scope()}{printable(feature.name, NAME_WIDTH)} tells most about {self._target}"
        if feature is not self.features[0]:
            title += ", since those ranked above it may be chance"
        remarks = [] if has_every_bin else [f"its {MOST_BINS} most telling bins"]
        if not math.isclose(self._view.sampled_row_weight, 1):
            remarks.append("rows count by their weights")
        if self._homes[feature.name].summary.memory:
            remarks.append("older rows count for less")
        elif not feature.exact:
            remarks.append("estimated counts")
        return f"{title} ({'; '.join(remarks)}):" if remarks else f"{title}:"

    def _outcomes(self, feature: FeatureSummary, sentences: BinSentences) -> list[str]:
        if self.summary.numeric_target:
            return sentences.of_means()
        classes, event = self._homes[feature.name].summary.classes, self._event()
        if event is not None and event in classes:
            return sentences.of_event(classes, event)
        return sentences.of_favourites(classes)

    def _event(self) -> Name | None:
        """Return the class whose rate to give, if one is enough."""
        summary = self.summary
        # Of two words, a model takes the later in the alphabet, where a reader cares about the rarer.
        is_guess = self._view.settings.event is None and isinstance(summary.event, str)
        if summary.event is not None and not is_guess:
            return summary.event
        return summary.classes[np.argmin(summary.class_counts)] if len(summary.classes) == 2 else None


def _as_subject(column: Any, noun: str) -> str:
    """Name the target for a sentence. A column that is just called label or target needs an article."""
    if column is None:
        return f"the {noun}"
    return f"the {column}" if str(column).lower() in ("label", "target") else printable(column, NAME_WIDTH)
