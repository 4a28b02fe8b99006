"""The shifts of groups as tables, and as a picture's data."""

from typing import Any

from streambin.reports import check_table, shift, wording
from streambin.reports.group_table import some_groups
from streambin.reports.layout import Column, Section, fixed, percent, plural, printable

Found = dict[str, Any]
"""The plain data of a check or a comparison by group, or of one of its features."""
_WORST = 10
_SIDES = "then", "now"
_PARTS = [*(f"{tenth}0%" for tenth in range(1, 11)), "other", "missing"]


def check_sections(found: Found) -> list[Section]:
    notes = [check_table.label_shift(found)]
    reasons = {"young": "of young groups", "unknown": "of unknown groups"}
    left = [(found[f"rows_of_{kind}"], reason) for kind, reason in reasons.items()]
    left = [(n, reason) for n, reason in (*left, (found["rows_without_key"], "of no group")) if n]
    if left:
        counted = ", ".join(f"{plural(n, 'row')} {reason}" for n, reason in left)
        notes.append(f"not judged, since they get the pooled bins: {counted}")
    if found["absent_groups"]:
        notes.append(some_groups("not in the new rows", found["absent_groups"]))
    if found["absent"]:
        notes.append(f"features not in the new rows: {wording.listed(found['absent'])}")
    return _sections(found, notes)


def against_sections(found: Found) -> list[Section]:
    notes = []
    if found["continued"]:
        notes.append("this state continues the older, so a group that has new rows is judged by those alone")
    for key, what in ("new_groups", "only in the newer state"), ("gone_groups", "only in the older state"):
        if found[key]:
            notes.append(some_groups(what, found[key]))
    for side in "newer", "older":
        if names := found[f"only_{side}"]:
            notes.append(f"features only in the {side} state: {wording.listed(names)}")
    if found["changed_kind"]:
        notes.append(f"categorical in one state only: {wording.listed(found['changed_kind'])}")
    return _sections(found, notes)


def rows(found: Found) -> list[dict[str, Any]]:
    """Return a row for each feature of each group that was judged."""
    return [
        {"feature": one["name"], "group": group["key"]} | {k: v for k, v in group.items() if k != "key"}
        for one in found["features"]
        for group in one["groups"]
    ]


def overlay(found: Found) -> shift.Overlay:
    pairs = []
    for one in found["features"]:
        facts = f"PSI {fixed(one['psi'], 4)} by each group's own deciles"
        facts += f"; {one['n_shifted']:,} of {plural(len(one['groups']), 'group')} shifted"
        samples = [shift.BinFigures(one[f"deciles_{side}"]) for side in _SIDES]
        pairs.append(shift.Pair(one["name"], facts, _PARTS, len(_PARTS) - 2, samples))
    return shift.Overlay(_title(found), list(_SIDES), None, pairs)


def _title(found: Found) -> str:
    rows, groups = plural(found["n_rows"], "row"), plural(found["n_groups"], "group")
    if "older_n_rows" in found:
        return f"{rows} in {groups} against {found['older_n_rows']:,} in the older state"
    return f"{rows} now, against a state that learned {found['n_rows_then']:,} in {groups}"


def _sections(found: Found, notes: list[str]) -> list[Section]:
    features = found["features"]
    if not features:
        return [Section(_title(found), notes=["no group has bins of its own in both", *notes])]
    columns = [
        Column("feature", [printable(one["name"], wording.NAME_WIDTH) for one in features], left=True),
        Column("PSI", [fixed(one["psi"], 4) for one in features]),
        Column("shift", [shift.verdict(one["psi"]) for one in features], left=True),
        Column("groups judged", [f"{len(one['groups']):,}" for one in features]),
        Column("shifted", [f"{one['n_shifted']:,}" for one in features]),
    ]
    legend = [
        f"{wording.PSI}, each from those of its own group",
        f"shifted: the groups whose own PSI is above {shift.MODERATE}, and higher than chance explains",
    ]
    parts = [part for one in features for part in (_bins(one), _worst(one)) if part]
    return [Section(_title(found), columns, legend + notes), *parts]


def _bins(one: Found) -> Section | None:
    if not (bins := one.get("bins")):
        return None
    columns = [
        Column("bin", [printable(each["bin"], wording.NAME_WIDTH) for each in bins], left=True),
        Column("count now", [wording.count(each["count_now"]) for each in bins], spare=True),
        *(Column(f"share {side}", [percent(each[f"share_{side}"]) for each in bins]) for side in _SIDES),
    ]
    return Section(f"{one['name']}: the rows in their own groups' bins", columns)


def _worst(one: Found) -> Section | None:
    if not (worst := [group for group in one["groups"] if group["shifted"]][:_WORST]):
        return None
    columns = [
        Column("group", [wording.key(group["key"]) for group in worst], left=True),
        Column("rows", [wording.count(group["n_rows"]) for group in worst]),
        Column("PSI", [fixed(group["psi"], 4) for group in worst]),
        Column("shift", [shift.verdict(group["psi"]) for group in worst], left=True),
    ]
    notes = [f"and {one['n_shifted'] - len(worst):,} more"] if one["n_shifted"] > len(worst) else []
    return Section(f"{one['name']}: the groups that shifted most", columns, notes)
