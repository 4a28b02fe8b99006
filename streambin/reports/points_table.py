"""A scorecard as a table of points."""

import functools
from collections.abc import Collection
from typing import Any

import numpy as np

from streambin.core.views import Bin, View
from streambin.reports.layout import (
    Column,
    ReportRows,
    Section,
    as_html,
    fixed,
    number,
    percent,
    plural,
    printable,
)
from streambin.reports.points import Points
from streambin.reports.wording import LABEL_WIDTH, NAME_WIDTH, distinct_names, named

BIN_WIDTH = 48
_PREVIEW = 20  # features


def table(points: Points) -> ReportRows:
    return ReportRows(rows(points), sections(points))


def preview(points: Points) -> str:
    """Return HTML that is short enough for a notebook to show unasked."""
    if not points.labels:
        return ""
    found = sections(points, points.features[:_PREVIEW], with_pairs=False)
    if len(points.features) > _PREVIEW or points.pairs:
        found.append(Section("table() shows the rest"))
    return as_html(found)


def rows(points: Points, features: Collection[Any] | None = None) -> list[dict[str, Any]]:
    """Return the base's row, one for each bin, and one for each pair of bins that has points."""
    keys = ["points"] if points.binary else [f"points_{name}" for name in distinct_names(points.labels)]
    bins = {name: points.view(name).bins(name) for name in points.features}

    def row(values: Any, *places: tuple[Any, int]) -> dict[str, Any]:
        found = dict.fromkeys(["feature", "id", "interval", "other_feature", "other_id", "other_interval"])
        for prefix, (name, b) in zip(("", "other_"), places, strict=False):
            one = bins[name][b]
            found |= {f"{prefix}feature": name, f"{prefix}id": one.id, f"{prefix}interval": one.interval}
        return found | dict(zip(keys, map(int if points.is_whole else float, values), strict=True))

    shown, paired = _chosen(points, features)
    found = [row(points.base())]
    found += [row(values, (name, b)) for name in shown for b, values in enumerate(points.of(name))]
    for pair in paired:
        cells = points.of_pair(pair)
        found += [row(cells[a, b], (pair[0], a), (pair[1], b)) for a, b in np.argwhere(cells.any(axis=2))]
    return found


def plain(points: Points, features: Collection[Any] | None = None) -> dict[str, Any]:
    scaling = dict(zip(("base_points", "base_odds", "pdo"), points.scaling or [None] * 3, strict=True))
    event = points.labels[0] if points.binary else None
    return {
        "rows": points.n_rows,
        "event": event,
        **scaling,
        "whole_points": points.is_whole,
        "card": rows(points, features),
    }


def sections(
    points: Points, features: Collection[Any] | None = None, *, with_pairs: bool = True
) -> list[Section]:
    shown = _chosen(points, features)[0]
    facts = [
        plural(points.n_rows, "row"),
        plural(len(points.features), "feature"),
        plural(len(points.pairs), "pair"),
    ]
    base = [Column("", ["base"], left=True), *points_columns(points, points.base()[None])]
    found = [Section(f"scorecard: {', '.join(facts)}", base if points.labels else (), [meaning(points)])]
    longest = functools.cache(View.longest)
    for name in shown:
        bins = longest(points.view(name)).bins(name)
        total = sum(one.weight for one in bins)
        columns = [
            Column("bin", _named(bins), left=True),
            Column("share", [percent(one.weight / total if total else None) for one in bins]),
        ]
        found.append(
            Section(printable(name, NAME_WIDTH), [*columns, *points_columns(points, points.of(name))])
        )
    return found + pairs(points, shown) if with_pairs else found


def pairs(points: Points, features: Collection[Any]) -> list[Section]:
    return [_pair(points, pair) for pair in _chosen(points, features)[1]]


def _chosen(points: Points, features: Collection[Any] | None) -> tuple[list[Any], list[tuple[Any, Any]]]:
    shown = [name for name in points.features if features is None or name in features]
    return shown, [pair for pair in points.pairs if pair[0] in shown and pair[1] in shown]


def meaning(points: Points) -> str:
    if not points.labels:
        return "No labels yet."
    if not points.binary:
        return "A row's points add up to each class's score; the highest wins."
    event = printable(repr(points.labels[0]), LABEL_WIDTH)
    if points.scaling is None:
        return f"A row's points add up to the log odds of the label {event}."
    base, odds, pdo = map(number, points.scaling)
    return (
        f"A score of {base} means one row with the label {event} for every {odds} without it."
        f" With {pdo} points more, it is one for every {number(2 * points.scaling[1])}."
    )


def _pair(points: Points, pair: tuple[Any, Any]) -> Section:
    """With one score, a grid; with more, a line for each pair of bins."""
    cells, (first, second) = points.of_pair(pair), (printable(name, NAME_WIDTH) for name in pair)
    down, across = (_named(points.view(name).bins(name)) for name in pair)
    held: Any = cells.any(axis=2)
    title = f"{first} with {second}"
    if not held.any():
        return Section(title, notes=["No points yet."])
    if points.binary:
        lines = np.flatnonzero(held.any(axis=1))
        columns = [Column(first, [down[a] for a in lines], left=True)]
        columns += [
            Column(across[b], _cells(points, cells[lines, b, 0])) for b in np.flatnonzero(held.any(axis=0))
        ]
    else:
        a, b = np.nonzero(held)
        columns = [
            Column(first, [down[j] for j in a], left=True),
            Column(second, [across[j] for j in b], left=True),
        ]
        columns += points_columns(points, cells[a, b])
    return Section(title, columns)


def _named(bins: list[Bin]) -> list[str]:
    """Round the edges to as few digits as keep them apart."""
    edges = {one.high for one in bins if one.id >= 0 and not np.isnan(one.high)}
    digits = 5
    while digits < 17 and len({number(edge, digits) for edge in edges}) < len(edges):
        digits += 1
    return [
        named(one.name, f"({number(one.low, digits)}, {number(one.high, digits)}{one.interval[-1]}")
        if one.id >= 0 and one.high in edges
        else printable(one.interval, BIN_WIDTH)
        for one in bins
    ]


def points_columns(points: Points, values: Any) -> list[Column]:
    headers = ["points"] if points.binary else [printable(label, LABEL_WIDTH) for label in points.labels]
    return [Column(header, _cells(points, values[:, c])) for c, header in enumerate(headers)]


def _cells(points: Points, values: Any) -> list[str]:
    decimals = 3
    if points.scaling:
        decimals = 0 if points.is_whole else 1
    return [fixed(value, decimals) for value in values.tolist()]
