"""Each feature's bins with their counts, evidence and points together, for whoever signs a card off."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from streambin.core.values import Name
from streambin.reports import check_table, points_table, wording
from streambin.reports.evidence import weights_of_evidence
from streambin.reports.layout import Column, Section, fixed, percent, printable
from streambin.reports.points import Points
from streambin.reports.summary import FeatureSummary, Summary

_MOST_CLASSES = 8  # that get a column of points or of shares


class Sample(NamedTuple):
    """One sample's figures in each bin. A figure that does not apply is None."""

    counts: list[float]
    shares: list[float]
    outcomes: list[float | None]
    woes: list[float | None]


class Sheet(NamedTuple):
    """One feature. Every list has an entry for each of `feature.every_bin`.

    `samples` has "then", and after a check "now". `points` has a line for each score of a card.
    """

    feature: FeatureSummary
    summary: Summary
    samples: dict[str, Sample]
    points: Any
    found: dict[str, Any] | None

    @property
    def outcome(self) -> str | None:
        if self.summary.numeric_target:
            return "mean target"
        return None if self.summary.event is None else "event rate"

    @property
    def used(self) -> list[int]:
        """The places of the intervals or groups, and of those other bins that have rows or points."""
        return [
            b
            for b in range(len(self.feature.every_bin))
            if b < len(self.feature.bins)
            or any(sample.counts[b] for sample in self.samples.values())
            or (self.points is not None and self.points[b].any())
        ]


def of_bins(summary: Summary, points: Points | None, found: dict[str, Any] | None = None) -> list[Sheet]:
    """Return a sheet for each feature of the `summary`, with what a check has `found`."""
    checked = {one["name"]: one for one in found["features"]} if found else {}
    return [_sheet(one, summary, points, checked.get(one.name)) for one in summary.features]


def of_card(
    summary: Summary, points: Points, features: Collection[Name] | None, found: Any = None
) -> list[Sheet]:
    """Return the sheets of a card's bins, and of the text that it groups by itself."""
    sheets = of_bins(summary, points, found)
    text = [name for name in points.features if name in summary.not_binned]
    if text := [name for name in text if not features or name in features]:
        words = Summary(points.view(text[0]), text)
        # The groups of text know nothing of an event that the user has named.
        words.features = [_with_event(one, words.classes, summary.event) for one in words.features]
        words.event = summary.event
        sheets += of_bins(words, points, found)
    return sorted(sheets, key=lambda sheet: -(sheet.feature.iv or sheet.feature.information or 0.0))


def _with_event(feature: FeatureSummary, classes: list[Name], event: Name | None) -> FeatureSummary:
    bins, n = feature.every_bin, len(feature.bins)
    labelled = np.array([one.labelled for one in bins])
    events = np.array([one.class_counts[classes.index(event)] if event in classes else 0.0 for one in bins])
    in_use = (np.arange(len(bins)) < n) | (labelled > 0)
    woes, iv = weights_of_evidence(labelled - events, events, in_use, np.zeros(len(bins), bool))
    rates = [
        part / whole if whole and iv is not None else None
        for part, whole in zip(events, labelled, strict=True)
    ]
    bins = [replace(one, woe=woe, event_rate=rate) for one, woe, rate in zip(bins, woes, rates, strict=True)]
    return replace(feature, iv=iv, bins=bins[:n], others=bins[n:-1], missing=bins[-1])


def _sheet(feature: FeatureSummary, summary: Summary, points: Points | None, found: Any) -> Sheet:
    bins = feature.every_bin
    samples = {
        "then": Sample(
            *([getattr(one, key) for one in bins] for key in ("weight", "share", "outcome", "woe"))
        )
    }
    if found and found["bins"]:
        keys = "count_now", "share_now", "outcome_now", "woe_now"
        samples["now"] = Sample(*([one[key] for one in found["bins"]] for key in keys))
    values = None
    if points is not None and points.labels and feature.name in points.features:
        n = len(feature.bins)  # A card has the bin of missing values right after the intervals.
        values = points.of(feature.name)[[*range(n), *range(n + 1, len(bins)), n]]
    return Sheet(feature, summary, samples, values, found)


def section(sheet: Sheet, points: Points | None) -> Section:
    feature = sheet.feature
    # A card must say what every value scores, also one that no row has had.
    used = sheet.used if sheet.points is None else list(range(len(feature.every_bin)))
    names = wording.labels(feature)
    for b, one in enumerate(feature.bins):
        if one.values:  # A page has room for the members that a terminal leaves out.
            names[b] = wording.most_of(one)
    columns = [Column("bin", [*(names[b] for b in used), "total"], left=True)]

    def add(header: str, key: str, worded: Any, total: Any) -> None:
        for side, sample in sheet.samples.items():
            values = getattr(sample, key)
            if any(value is not None for value in values):
                suffix = f" {side}" if len(sheet.samples) > 1 else ""
                columns.append(Column(header + suffix, [*(worded(values[b]) for b in used), total(side)]))

    def outcome(value: float | None) -> str:
        return (
            wording.target(value, feature.std_target) if sheet.summary.numeric_target else wording.rate(value)
        )

    add("count", "counts", wording.count, lambda side: wording.count(math.fsum(sheet.samples[side].counts)))
    add("share", "shares", percent, lambda side: "")
    means = {"then": _mean(sheet), "now": sheet.found["outcome_now"] if sheet.found else None}
    add(sheet.outcome or "", "outcomes", outcome, lambda side: outcome(means[side]))
    add("WoE", "woes", fixed, lambda side: "")
    if sheet.outcome is None:
        columns += _class_shares(sheet, used)
    if points is not None and sheet.points is not None:
        for column in points_table.points_columns(points, sheet.points[used])[:_MOST_CLASSES]:
            header = column.header if points.binary else f"points for {column.header}"
            columns.append(Column(header, [*column.cells, ""]))
    return Section(str(feature.name), columns, _notes(sheet, points))


def _mean(sheet: Sheet) -> float | None:
    held = [one for one in sheet.feature.every_bin if one.outcome is not None]
    total = math.fsum(one.labelled * (one.outcome or 0.0) for one in held)
    return total / math.fsum(one.labelled for one in held) if held else None


def _class_shares(sheet: Sheet, used: list[int]) -> list[Column]:
    bins = [sheet.feature.every_bin[b] for b in used]
    return [
        Column(
            f"% {printable(label, wording.LABEL_WIDTH)}",
            [*(percent(one.class_counts[c] / one.labelled if one.labelled else None) for one in bins), ""],
        )
        for c, label in enumerate(sheet.summary.classes[:_MOST_CLASSES])
    ]


def _notes(sheet: Sheet, points: Points | None) -> list[str]:
    feature, notes = sheet.feature, []
    if sheet.found and sheet.found["bins"]:
        notes += check_table.faults(sheet.found, feature, sheet.outcome)
    if feature.rule:
        notes.append(f"rule: {feature.rule}")
    notes += [f"NOT MET: {fault}" for fault in feature.unmet]
    if not feature.exact:
        notes.append("the state's counts are estimates")
    if sheet.summary.is_pooled(feature.name):
        notes.append("this group has too few rows so far, so these are the bins and counts of all groups")
    if (n := len(sheet.summary.classes)) > _MOST_CLASSES and (sheet.outcome is None or points):
        notes.append(f"only the first {_MOST_CLASSES} of the {n:,} classes have a column")
    return notes
