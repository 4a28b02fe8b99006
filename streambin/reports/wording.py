"""How every report names a bin, and words its figures."""

import math
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len

from streambin.core.values import Name
from streambin.errors import option
from streambin.reports.layout import number, percent, printable
from streambin.reports.summary import BinSummary, FeatureSummary

MOST_MEMBERS = 64  # of a group, in text; the table and the JSON have them all
NAME_WIDTH = 48
LABEL_WIDTH = 24
RECOUNT = "for exact counts, run `streambin recount STATE SOURCE` or call recount(X, y)"
YOUNG = "this group has too few rows so far, so these have the bins and counts of all groups"
IV = "IV: information value, or how well a feature's bins part the event from the other rows"
PSI = "PSI: population stability index, or how far the values have shifted"


def intervals(cuts: Sequence[float], digits: int) -> list[str]:
    edges = [number(cut, digits) for cut in cuts]
    ends = [*(f"{edge}]" for edge in edges), "inf)"]
    return [f"({low}, {high}" for low, high in zip(["-inf", *edges], ends, strict=True)]


def listed(names: Sequence[Name], most: int = 12) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(printable(name, NAME_WIDTH) for name in names[:most]) + rest


def explains(target: str, *, numeric: bool) -> str:
    """Return the note for a column of `Summary.explained`."""
    if numeric:
        return f"explains: the share of the variance of {target} that a feature's bins account for"
    return f"explains: the share of the uncertainty about {target} that a feature's bins remove"


def leak(feature: Name, target: str) -> str:
    """Return the warning for a feature that is too good to be true."""
    cure = f"unless it is known before the outcome, pass {option('ignore', [feature])}"
    return f"check for a leak: {printable(feature, NAME_WIDTH)} predicts {target} almost perfectly; {cure}"


def woe(event: Name) -> str:
    """Return the note for a column of weights of evidence."""
    label = printable(repr(event), LABEL_WIDTH)
    return f"WoE: weight of evidence, which is positive in a bin where the label {label} is rarer than usual"


def distinct_names(classes: Sequence[Name]) -> list[str]:
    """Return the labels as text, with quotes if two would look the same, as 1 and "1" do."""
    names = [str(label) for label in classes]
    if len(set(names)) < len(names):
        return [repr(label) for label in classes]
    return names


def bin_noun(feature: FeatureSummary) -> str:
    return "group" if feature.categorical else "interval"


def labels(feature: FeatureSummary, width: int = NAME_WIDTH, digits: int = 5) -> list[str]:
    """Name every bin. A group wider than `width` says how many members it leaves out."""
    if feature.categorical:
        names = [_group(one.values, width) for one in feature.bins]
    else:
        names = intervals(feature.cut_points, feature.digits(digits))
        names = [named(one.name, label, width) for one, label in zip(feature.bins, names, strict=True)]
    return [*names, *(_other(one, width) for one in feature.others), "missing"]


def named(name: str | None, interval: str, width: int = NAME_WIDTH) -> str:
    """Put a rule's name for a bin, if it has one, before its interval."""
    return interval if name is None else f"{printable(name, width)} {interval}"


def key(group: Any, width: int | None = NAME_WIDTH) -> str:
    """Write a group's key as it is typed for the command."""
    if isinstance(group, tuple):
        group = ",".join(f'"{part}"' if "," in part else part for part in map(str, group))
    return printable(group, width)


def members(feature: FeatureSummary) -> list[str]:
    """Return a line for each group whose label leaves something out."""
    cut = [one for one in feature.bins if one.values and _group(one.values, NAME_WIDTH) != one.interval]
    return [f"bin {one.id}: {most_of(one)}" for one in cut]


def most_of(group: BinSummary) -> str:
    if len(group.values) <= MOST_MEMBERS:
        return group.interval
    shown = ", ".join(map(repr, group.values[:MOST_MEMBERS]))
    return f"{{{shown}, and {len(group.values) - MOST_MEMBERS:,} more}}"


def _group(values: Sequence[Name], width: int) -> str:
    shown = [printable(repr(value), max(9, width - 2)) for value in values[:width]]
    for n in range(len(shown), 0, -1):
        parts = shown[:n]
        if n < len(values):
            parts.append(f"+{len(values) - n}")
        text = "{" + ", ".join(parts) + "}"
        if cell_len(text) <= width or n == 1:
            return text
    return "{}"


def _other(one: BinSummary, width: int) -> str:
    if one.kind == "rare":
        return "rare or unseen"
    return f"special {printable(one.interval, width) if math.isnan(one.low) else number(one.low, 17)}"


def count(weight: float) -> str:
    if 0 < weight < 0.001:  # what forgetting leaves
        return "<0.001"
    return f"{weight:.3g}" if weight < 100 or weight >= 1e15 else f"{weight:,.0f}"


def rate(share: float | None) -> str:
    """Keep two digits of a rare event's rate."""
    if share is None or not 1e-6 <= share < 0.01:
        return percent(share)
    return f"{share:.{-1 - math.floor(math.log10(share))}%}"


def target(value: float | None, spread: float | None, digits: int = 4) -> str:
    """Round a mean target by the targets' spread, so that 1e9 + 0.1 and 1e9 + 0.2 stay apart."""
    if value is None:
        return "-"
    if not spread or not 1e-6 < spread < 1e12:
        return number(value, digits + 2)
    return f"{value:z,.{max(0, digits - 1 - math.floor(math.log10(spread)))}f}"
