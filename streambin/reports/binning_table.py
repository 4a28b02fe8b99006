"""The binning table: a ranking of the features, then each one's bins."""

import math
from collections.abc import Sequence
from typing import Any

from streambin.core.values import Name
from streambin.core.views import View
from streambin.reports.layout import (
    Column,
    Section,
    Table,
    as_html,
    fixed,
    number,
    percent,
    plural,
    printable,
)
from streambin.reports.summary import BinSummary, FeatureSummary, Summary

NAME_WIDTH = 48
_LABEL_WIDTH = 24
# With more classes than this, a bin names its leading ones in place of a column for each.
_CLASS_COLUMNS = 4
_LEADING = 3
_PREVIEW = 10


def table(summary: Summary) -> Table:
    """Return a row for each bin."""
    names = [str(label) for label in summary.classes]
    if len(set(names)) < len(names):  # such as 1 and "1"
        names = [repr(label) for label in summary.classes]
    rows = []
    for feature in summary.features:
        for one in (*feature.bins, feature.missing):
            row: dict[str, Any] = {"feature": feature.name, **vars(one)}
            counts = row.pop("class_counts")
            if feature.iv is None:
                del row["woe"], row["iv"]
            row["information"] = feature.information
            rows.append(row | {f"count_{name}": count for name, count in zip(names, counts, strict=True)})
    return Table(rows, sections(summary))


def preview(view: View) -> str:
    """Return HTML that is short enough for a notebook to show unasked."""
    summary = Summary(view)
    return as_html(sections(summary, most=_PREVIEW)) if summary.features else ""


def sections(summary: Summary, *, most: int | None = None) -> list[Section]:
    """Return the ranking and the bins of the first `most` features."""
    features = summary.features[:most]
    ranking = _ranking(summary, features)
    return [ranking, *(_bins(feature, summary.classes) for feature in features)]


def headline(summary: Summary) -> str:
    facts = [plural(summary.n_rows, "row"), plural(len(summary.features), "feature")]
    facts.append(plural(len(summary.classes), "class") if summary.classes else "no labels")
    facts.append(f"method {summary.method}")
    if summary.halflife is not None:
        facts.append(f"half-life {number(summary.halflife)} rows")
    return ", ".join(facts)


def intervals(cuts: Sequence[float], digits: int) -> list[str]:
    edges = [number(cut, digits) for cut in cuts]
    ends = [*(f"{edge}]" for edge in edges), "inf)"]
    return [f"({low}, {high}" for low, high in zip(["-inf", *edges], ends, strict=True)]


def listed(names: Sequence[Name], most: int = 12) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(printable(name, NAME_WIDTH) for name in names[:most]) + rest


def _ranking(summary: Summary, features: list[FeatureSummary]) -> Section:
    columns = [
        Column("feature", [printable(feature.name, NAME_WIDTH) for feature in features], left=True),
        Column("bins", [str(len(feature.bins)) for feature in features]),
        Column("missing", [percent(feature.missing.share) for feature in features]),
    ]
    notes = []
    if len(summary.features) > len(features):
        notes.append(f"and {len(summary.features) - len(features):,} more, which table() shows")
    if summary.classes:
        notes.append(f"classes: {_leading(summary.class_counts, summary.classes, 6)}")
    if len(summary.classes) > 1:
        columns.append(Column("information", [fixed(feature.information, 4) for feature in features]))
        notes.append("information: bits that the bin tells about the class")
    if len(summary.classes) == 2:
        lesser, greater = (printable(label, _LABEL_WIDTH) for label in summary.classes)
        columns.append(Column("IV", [fixed(feature.iv, 4) for feature in features]))
        notes.append(
            f"IV: information value; WoE: weight of evidence, above 0 for {lesser}, below for {greater}"
        )
    if not all(feature.distribution.exact for feature in features):
        notes.append("where a feature has more distinct values than centroids, counts are estimates")
    if summary.not_binned:
        notes.append(f"not binned: {listed(summary.not_binned)}")
    if not features:
        return Section(headline(summary), notes=["no numeric feature has been learned"])
    return Section(headline(summary), columns, notes)


def _bins(feature: FeatureSummary, classes: list[Name]) -> Section:
    bins, digits = [*feature.bins, feature.missing], feature.digits()
    counts = [one.class_counts for one in bins] + [
        [math.fsum(column) for column in zip(*(one.class_counts for one in bins), strict=True)]
    ]
    weights = [one.weight for one in bins]
    weights.append(math.fsum(weights))
    centroids = ["-" if math.isnan(one.centroid) else number(one.centroid, digits) for one in bins]
    columns = [
        Column("id", [*(str(one.id) for one in bins), ""]),
        Column("interval", [*intervals(feature.cut_points, digits), "missing", "total"], left=True),
        Column("centroid", [*centroids, ""]),
        Column("count", [_count(weight) for weight in weights], spare=True),
        Column("share", [*(percent(one.share) for one in bins), ""]),
    ]
    if len(classes) > _CLASS_COLUMNS:
        columns.append(Column("class mix", [_leading(row, classes, _LEADING) for row in counts], left=True))
    else:
        for c, label in enumerate(classes):
            shares = [row[c] / sum(row) if any(row) else None for row in counts]
            columns.append(Column(f"% {printable(label, _LABEL_WIDTH)}", list(map(percent, shares))))
    if classes:
        columns.append(Column("majority", [*map(_majority, bins), ""], left=True))
    if feature.iv is not None:
        columns.append(Column("WoE", [*(fixed(one.woe) for one in bins), ""]))
        columns.append(Column("IV", [*(fixed(one.iv, 4) for one in bins), fixed(feature.iv, 4)], spare=True))
    return Section(str(feature.name), columns)


def _count(weight: float) -> str:
    return f"{weight:.3g}" if weight < 100 or weight >= 1e15 else f"{weight:,.0f}"


def _majority(one: BinSummary) -> str:
    return "-" if one.majority is None else printable(one.majority, _LABEL_WIDTH)


def _leading(counts: list[float], classes: list[Name], most: int) -> str:
    order = sorted((c for c, count in enumerate(counts) if count), key=lambda c: -counts[c])
    named = [
        f"{printable(classes[c], _LABEL_WIDTH)} {percent(counts[c] / sum(counts))}" for c in order[:most]
    ]
    return ", ".join(named + [f"{len(order) - most} more"] * (len(order) > most)) or "-"
