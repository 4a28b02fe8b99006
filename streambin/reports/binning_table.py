"""The binning table: a ranking of the features, then each one's bins."""

import datetime
import math
from typing import Any

from streambin.core import times
from streambin.core.values import Name
from streambin.reports import wording
from streambin.reports.layout import (
    Column,
    Section,
    fixed,
    number,
    percent,
    plural,
    printable,
)
from streambin.reports.summary import BinSummary, FeatureSummary, Summary
from streambin.reports.wording import LABEL_WIDTH, NAME_WIDTH, listed

__all__ = ["NAME_WIDTH", "headline", "listed", "rows", "sections"]

# With more classes than this, a bin names its leading ones in place of a column for each.
_CLASS_COLUMNS = 4
_LEADING = 3
_MOST_IN_A_NOTE = 6


def rows(summary: Summary) -> list[dict[str, Any]]:
    """Return a row for each bin. Each key has one type, as a data frame needs."""
    names, keys = wording.distinct_names(summary.classes), bin_keys(summary)
    # Some attributes of a bin come before its class counts, and the others after.
    keys, more = keys[: keys.index("kind")], keys[keys.index("kind") :]
    if any(one.name is not None for feature in summary.features for one in feature.bins):
        more.append("name")
    found = []
    for feature in summary.features:
        whole: dict[str, Any] = {}
        if summary.numeric_target:
            whole["variance_explained"] = feature.variance_explained
        whole |= {"exact": feature.exact, "rule": feature.rule or "", "unmet": "; ".join(feature.unmet)}
        if summary.group:
            whole["pooled"] = summary.is_pooled(feature.name)
        for one in feature.every_bin:
            row = {"feature": feature.name} | {key: getattr(one, key) for key in keys}
            row["information"] = feature.information
            row |= {f"count_{name}": count for name, count in zip(names, one.class_counts, strict=True)}
            found.append(row | {key: getattr(one, key) for key in more} | whole)
    return found


def bin_keys(summary: Summary) -> list[str]:
    """Return the attributes of a bin that apply to this model."""
    keys = ["id", "interval", "low", "high", "centroid", "weight", "share", "majority"]
    keys += ["kind"] if summary.event is None else ["woe", "iv", "kind", "event_rate"]
    return [*keys, "mean_target", "std_target"] if summary.numeric_target else keys


def sections(summary: Summary, *, most: int | None = None) -> list[Section]:
    """Return the ranking and the bins of the first `most` features."""
    features = summary.features[:most]
    return [_ranking(summary, features), *(_bins(feature, summary) for feature in features)]


def headline(summary: Summary) -> str:
    facts = [plural(summary.n_rows, "row"), plural(len(summary.features), "feature")]
    if summary.classes:
        facts.append(plural(len(summary.classes), "class"))
    else:
        facts.append("a numeric target" if summary.numeric_target else "no labels")
    facts.append(f"method {summary.method}")
    if summary.halflife == "auto":
        in_force = _length(summary.memory) if summary.memory else "never forget"
        facts.append(f"half-life auto (in force: {in_force})")
    elif summary.memory:
        facts.append(f"half-life {_length(summary.memory)}")
    return (f"group {wording.key(summary.group.key)}: " if summary.group else "") + ", ".join(facts)


def _length(memory: float | datetime.timedelta) -> str:
    return times.worded(memory) if isinstance(memory, datetime.timedelta) else f"{number(memory)} rows"


def _ranking(summary: Summary, features: list[FeatureSummary]) -> Section:
    if not features:
        return Section(headline(summary), notes=["no numeric feature has been learned", *_left_out(summary)])
    columns = [
        Column("feature", [printable(feature.name, NAME_WIDTH) for feature in features], left=True),
        Column("bins", [str(len(feature.bins)) for feature in features]),
        Column("missing", [percent(feature.missing.share) for feature in features]),
    ]
    notes = []
    if len(summary.features) > len(features):
        notes.append(f"and {len(summary.features) - len(features):,} more, which table() shows")
    if young := [feature.name for feature in features if summary.is_pooled(feature.name)]:
        notes.append(f"{wording.YOUNG}: {listed(young)}")
    if summary.group and summary.group.silent:
        notes.append("silent: this group has had no row for far longer than is usual")
    if summary.moving:
        shown = [printable(name, NAME_WIDTH) for name in summary.moving[:_MOST_IN_A_NOTE]]
        if len(summary.moving) > _MOST_IN_A_NOTE:
            shown.append("...")
        notes.append(f"these have drifted, so their cut points come from recent rows: {', '.join(shown)}")
    if summary.classes:
        notes.append(f"classes: {_leading(summary.class_counts, summary.classes, _MOST_IN_A_NOTE)}")
    if len(summary.classes) > 1:
        columns.append(Column("information", [fixed(feature.information, 4) for feature in features]))
        most = fixed(summary.entropy(), 4)
        notes.append(f"information: the bits that a feature's bins tell about the label, of {most} at most")
    if summary.event is not None:
        columns.append(Column("IV", [fixed(feature.iv, 4) for feature in features]))
        notes += [wording.IV, wording.woe(summary.event)]
    if summary.numeric_target:
        columns.append(Column("explained", [percent(feature.variance_explained) for feature in features]))
        notes.append("explained: the share of the target's variance that a feature's bins account for")
    if any(feature.rule for feature in features):
        if summary.event is not None or summary.numeric_target:
            shapes = ["groups" if feature.categorical else feature.trend or "-" for feature in features]
            columns.append(Column("trend", shapes, left=True))
        columns.append(Column("rule", list(map(_verdict, features)), left=True))
    columns.append(Column("counts", ["exact" if f.exact else "estimated" for f in features]))
    if not all(feature.exact for feature in features):
        notes.append(f"estimated: the counts are approximate; {wording.RECOUNT}")
    if any(feature.unmet for feature in features):
        basis = "the longest memory" if summary.halflife == "auto" and summary.memory else "earlier counts"
        advice = "`streambin recount --refresh` chooses them again"
        notes.append(f"NOT MET: the bins break a rule, since they were set by hand or from {basis}; {advice}")
    return Section(headline(summary), columns, notes + _left_out(summary))


def _verdict(feature: FeatureSummary) -> str:
    if feature.unmet:
        return "NOT MET"
    return "met" if feature.rule else "-"


def _left_out(summary: Summary) -> list[str]:
    text = [name for name in summary.not_binned if name not in summary.identifiers]
    kinds = {"not binned": text, "not binned, as identifiers or dates": summary.identifiers}
    return [f"{kind}: {listed(names)}" for kind, names in kinds.items() if names]


def _bins(feature: FeatureSummary, summary: Summary) -> Section:
    """Return a line for each bin, and a last one for their total."""
    bins, digits = feature.every_bin, feature.digits()
    weights = [one.weight for one in bins]
    weights.append(math.fsum(weights))
    columns = [
        Column("id", [*(str(one.id) for one in bins), ""]),
        Column(wording.bin_noun(feature), [*wording.labels(feature), "total"], left=True),
    ]
    if not feature.categorical:
        centroids = ["-" if math.isnan(one.centroid) else number(one.centroid, digits) for one in bins]
        columns.append(Column("centroid", [*centroids, ""]))
    columns += [
        Column("count", list(map(wording.count, weights)), spare=True),
        Column("share", [*(percent(one.share) for one in bins), ""]),
        *_classes(bins, summary),
    ]
    if feature.iv is not None:
        columns.append(Column("WoE", [*(fixed(one.woe) for one in bins), ""]))
        columns.append(Column("IV", [*(fixed(one.iv, 4) for one in bins), fixed(feature.iv, 4)], spare=True))
    if summary.numeric_target:
        for header, key in ("mean target", "mean_target"), ("std", "std_target"):
            cells = [wording.target(getattr(one, key), feature.std_target) for one in (*bins, feature)]
            columns.append(Column(header, cells))
    notes = wording.members(feature)
    if feature.rule:
        notes.append(f"rule: {feature.rule}")
    title = f"{feature.name} (pooled)" if summary.is_pooled(feature.name) else str(feature.name)
    return Section(title, columns, notes + [f"NOT MET: {fault}" for fault in feature.unmet])


def _classes(bins: list[BinSummary], summary: Summary) -> list[Column]:
    classes, counts = summary.classes, [one.class_counts for one in bins]
    counts.append([math.fsum(column) for column in zip(*counts, strict=True)])
    columns = []
    for c, label in enumerate(classes):
        if len(classes) <= _CLASS_COLUMNS or label == summary.event:
            shares = [row[c] / sum(row) if any(row) else None for row in counts]
            columns.append(Column(f"% {printable(label, LABEL_WIDTH)}", list(map(percent, shares))))
    if len(classes) > _CLASS_COLUMNS:
        columns.append(Column("class mix", [_leading(row, classes, _LEADING) for row in counts], left=True))
    if classes:
        columns.append(Column("majority", [*map(_majority, bins), ""], left=True))
    return columns


def _majority(one: BinSummary) -> str:
    return "-" if one.majority is None else printable(one.majority, LABEL_WIDTH)


def _leading(counts: list[float], classes: list[Name], most: int) -> str:
    order = sorted((c for c, count in enumerate(counts) if count), key=lambda c: -counts[c])
    named = [f"{printable(classes[c], LABEL_WIDTH)} {percent(counts[c] / sum(counts))}" for c in order[:most]]
    if len(order) > most:
        named.append(f"{len(order) - most} more")
    return ", ".join(named) or "-"
