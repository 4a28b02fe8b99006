"""The summary of all groups as tables, and every group's bins as rows."""

import statistics
from typing import Any

import numpy as np

from streambin.reports import binning_table, wording
from streambin.reports.group_summary import SPREAD, GroupedFeature, GroupSummary
from streambin.reports.layout import Column, Section, number, plural, printable
from streambin.reports.summary import BinSummary

MOST_GROUPS = 5  # in a table or a note; the JSON has them all
_MOST_CUTS = 6
# What a bin has counted. Of a young group's pooled bins, those are not the group's own rows.
_COUNTED = "weight", "share"


def rows(summary: GroupSummary) -> list[dict[str, Any]]:
    """Return a row for each bin that each group gets, and first for the pooled bins, which have no key."""
    view, pooled = summary.view, summary.pooled
    keys, labels = binning_table.bin_keys(pooled), wording.distinct_names(pooled.classes)
    if any(view.settings.of(one.name).names for one in summary.features):
        keys.append("name")
    counts = [f"count_{label}" for label in labels]
    fields = ["group"] if len(summary.by) == 1 else [f"group_{field}" for field in summary.by]

    def row(one: BinSummary) -> dict[str, Any]:
        return {key: getattr(one, key) for key in keys} | dict(zip(counts, one.class_counts, strict=True))

    found = []
    for feature in summary.features:
        name = feature.name
        shared = list(map(row, pooled.bins_in(view, name)))
        found += [{"feature": name} | one | dict.fromkeys(fields) | {"pooled": True} for one in shared]
        borrowed = [one | dict.fromkeys([*_COUNTED, *counts]) for one in shared]
        for key in summary.groups:
            is_young = key not in feature.cut_points
            bins = borrowed if is_young else map(row, pooled.bins_in(view.group(key), name))
            group = dict(zip(fields, key if len(fields) > 1 else [key], strict=True)) | {"pooled": is_young}
            found += [{"feature": name} | one | group for one in bins]
    return found


def headline(summary: GroupSummary) -> str:
    groups = f"{plural(len(summary.groups), 'group')} by {wording.listed(summary.by)}"
    return f"{groups}: {binning_table.headline(summary.pooled)}"


def sections(summary: GroupSummary, most: int | None = None) -> list[Section]:
    """Return the counts of groups, and for each of the first `most` features how its bins differ."""
    features = summary.features[:most]
    return [_overview(summary, features), *(part for one in features for part in _feature(one, summary))]


def _overview(summary: GroupSummary, features: list[GroupedFeature]) -> Section:
    view, n = summary.view, len(summary.groups)
    columns = [
        Column("feature", [printable(one.name, wording.NAME_WIDTH) for one in features], left=True),
        Column("groups with own bins", [f"{len(one.cut_points):,}" for one in features]),
        Column("with pooled bins", [f"{n - len(one.cut_points):,}" for one in features]),
        Column("bins", list(map(_sizes, features))),
        Column("stand out", [f"{len(one.outliers):,}" if one.medians else "-" for one in features]),
    ]
    notes = [] if features else ["no numeric feature has been learned"]
    if len(summary.features) > len(features):
        notes.append(f"and {len(summary.features) - len(features):,} more, which table() shows")
    if sizes := [one.rows for one in summary.groups.values()]:
        middle = statistics.median_low(sizes)
        notes.append(f"rows in a group: least {min(sizes):,}, median {middle:,}, greatest {max(sizes):,}")
    notes.append(some_groups("young, with too few rows for bins of their own", summary.young))
    notes.append(some_groups("silent, with no row for far longer than is usual", summary.silent))
    if view.rows_without_key:
        notes.append(f"of no group, and so in the pooled bins: {plural(view.rows_without_key, 'row')}")
    limit = f"there is room for {plural(view.settings.max_groups, 'group')}"
    if view.rows_past_limit:
        past = plural(view.rows_past_limit, "row")
        notes.append(f"PAST THE LIMIT: {past} got the pooled bins, since {limit}")
    else:
        notes.append(limit)
    if text := [name for name in summary.pooled.not_binned if name not in summary.by]:
        notes.append(f"not binned: {wording.listed(text)}")
    return Section(headline(summary), columns if features else (), notes)


def some_groups(what: str, keys: list[Any]) -> str:
    if not keys:
        return f"{what.partition(',')[0]}: none"
    named = "; ".join(map(wording.key, keys[:MOST_GROUPS])) + ("; ..." if len(keys) > MOST_GROUPS else "")
    return f"{what}: {plural(len(keys), 'group')} ({named})"


def _sizes(feature: GroupedFeature) -> str:
    if not feature.n_bins:
        return "-"
    least, most = min(feature.n_bins), max(feature.n_bins)
    return str(least) if least == most else f"{least} to {most}"


def _feature(feature: GroupedFeature, summary: GroupSummary) -> list[Section]:
    pooled, digits = feature.pooled, _digits(feature)
    bins = wording.labels(pooled)[: len(pooled.bins)] if pooled.categorical else []
    shared = wording.listed(bins, _MOST_CUTS) if bins else f"cut at {_cuts(pooled.cut_points, digits)}"
    if not (bins or pooled.cut_points):
        shared = "one bin"
    notes = [f"pooled bins, learned from all groups and given to young and unknown ones: {shared}"]
    if not feature.cut_points:
        return [Section(str(feature.name), notes=["no group has bins of its own yet", *notes])]
    sizes = [f"{n} in {plural(groups, 'group')}" for n, groups in feature.n_bins.items()]
    notes.insert(0, f"bins: {wording.listed(sizes, _MOST_CUTS)}")
    if not feature.spread:
        found = [Section(str(feature.name), notes=notes)]
    else:
        n, groups = next(iter(feature.n_bins.items()))
        between = [
            str(b)
            if low is None
            else f"{printable(low, wording.LABEL_WIDTH)} | {printable(high, wording.LABEL_WIDTH)}"
            for b, (low, high) in enumerate(zip(feature.names, feature.names[1:], strict=False), 1)
        ]
        columns = [Column("cut point", between, left=True)]
        columns += [
            Column(header, [number(line[q], digits) for line in feature.spread])
            for q, header in enumerate(SPREAD)
        ]
        title = f"{feature.name}: the cut points of the {plural(groups, 'group')} with {n} bins"
        found = [Section(title, columns, notes if len(sizes) > 1 else notes[1:])]
    return [*found, _outliers(feature, summary, digits)] if feature.outliers else found


def _outliers(feature: GroupedFeature, summary: GroupSummary, digits: int) -> Section:
    shown = feature.outliers[:MOST_GROUPS]
    columns = [
        Column("group", [wording.key(one.key) for one in shown], left=True),
        Column("rows", [f"{summary.groups[one.key].rows:,}" for one in shown], spare=True),
        Column("has", [one.reason for one in shown], left=True),
        Column("median", [number(one.median, digits) for one in shown]),
        Column("cut points", [_cuts(one.cut_points, digits) for one in shown], left=True),
    ]
    usual = number(float(np.nanmedian(list(feature.medians.values()))), digits)
    notes = [f"a typical group's median is {usual}"]
    if len(feature.outliers) > len(shown):
        notes.insert(0, f"and {len(feature.outliers) - len(shown):,} more")
    return Section(f"{feature.name}: the groups that stand out", columns, notes)


def _cuts(cuts: list[float], digits: int) -> str:
    while len({number(cut, digits) for cut in cuts}) < len(cuts) and digits < 17:
        digits += 1
    return wording.listed([number(cut, digits) for cut in cuts], _MOST_CUTS) or "none"


def _digits(feature: GroupedFeature) -> int:
    """Return how many digits show the groups' differences, however far from zero their values are."""
    bulk = [value for line in feature.spread for value in line[1:-1]]
    digits = 5
    while digits < 17 and 2 * len({number(value, digits) for value in bulk}) < len(set(bulk)) + 1:
        digits += 1
    return digits if bulk else feature.pooled.digits()
