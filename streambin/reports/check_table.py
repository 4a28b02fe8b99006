"""A check's findings as tables, and as a picture's data."""

from typing import Any

from streambin.reports import score_table, shift, trends, wording
from streambin.reports.layout import Column, Section, fixed, percent, plural, printable
from streambin.reports.summary import FeatureSummary, Summary

Found = dict[str, Any]
"""What `Check.plain` returns, or one of its features."""
_SIDES = "then", "now"
_ROUNDED_AWAY = 0.0005  # a share that prints as 0.0%
_VERDICTS = {
    "holds": ("holds", "the {} still differs between the bins as it did"),
    "unclear": ("unclear", "there are too few labelled rows to tell"),
    "gone": ("GONE", "the {} no longer differs between the bins as it did"),
    "broken": ("BROKEN", "the {} has changed direction, by more than chance explains"),
}


def sections(found: Found, then: Summary) -> list[Section]:
    known = {one.name: one for one in then.features}
    features = [_bins(one, known[one["name"]], found["outcome"]) for one in _binned(found)]
    return [*score_table.sections(found["score"]), ranking(found), *features]


def overlay(found: Found, then: Summary) -> shift.Overlay:
    known, pairs = {one.name: one for one in then.features}, []
    for one in _binned(found):
        feature, facts = known[one["name"]], [f"PSI {shift.index(one['psi'], one['exact'])}"]
        if one["iv_now"] is not None:
            facts.append(f"IV {fixed(one['iv_then'])} then, {fixed(one['iv_now'])} now")
        if one["verdict"] in ("broken", "gone"):
            facts.append(f"trend {_trend(one)}")
        samples = [
            shift.BinFigures(_all(one, f"share_{side}"), _all(one, f"outcome_{side}")) for side in _SIDES
        ]
        names = wording.labels(feature, 18, 3)
        pairs.append(shift.Pair(feature.name, ", ".join(facts), names, len(feature.bins), samples))
    return shift.Overlay(_title(found), list(_SIDES), found["outcome"], pairs)


def _binned(found: Found) -> list[Found]:
    """Return the features other than the text that only a classifier reads."""
    return [one for one in found["features"] if one["bins"]]


def _all(one: Found, key: str) -> list[Any]:
    return [each[key] for each in one["bins"]]


def _title(found: Found) -> str:
    return f"{plural(found['n_rows'], 'row')} now, against a state that learned {found['n_rows_then']:,}"


def ranking(found: Found) -> Section:
    features = found["features"]
    columns = [
        Column("feature", [printable(one["name"], wording.NAME_WIDTH) for one in features], left=True),
        Column("PSI", [shift.index(one["psi"], one["exact"]) for one in features]),
        Column("shift", [shift.verdict(one["psi"]) for one in features], left=True),
    ]
    if found["outcome"] == "event rate":
        for side in _SIDES:
            columns.append(Column(f"IV {side}", [fixed(one[f"iv_{side}"], 4) for one in features]))
    if found["outcome"]:
        columns.append(Column("trend", list(map(_trend, features)), left=True))
    if any(one["missing_now"] or one["missing_then"] > _ROUNDED_AWAY for one in features):
        for side in _SIDES:
            columns.append(Column(f"missing {side}", [percent(one[f"missing_{side}"]) for one in features]))
    notes = [f"{wording.PSI}, between the bins or within them"]
    given = {one["verdict"] for one in features}
    notes += [
        f"{word}: {meaning.format(found['outcome'])}"
        for key, (word, meaning) in _VERDICTS.items()
        if key in given
    ]
    notes.append(label_shift(found))
    if not all(one["exact"] for one in features):
        notes.append(f"~: the state's own counts are estimated; {wording.RECOUNT}")
    if found["absent"]:
        notes.append(f"not in the new rows: {wording.listed(found['absent'])}")
    return Section(_title(found), columns, notes)


def _trend(one: Found) -> str:
    return _VERDICTS[one["verdict"]][0] if one["verdict"] else "-"


def label_shift(found: Found) -> str:
    labels = found["labels"]
    if labels is None:
        side = "state has" if found["n_labelled"] else "new rows have"
        return f"the {side} no labels, so only the features' values are compared"
    verdict = "SHIFTED" if labels["shifted"] else "not shifted by more than chance explains"
    if "classes" not in labels:
        then, now = (wording.target(labels[f"mean_{side}"], labels["std_then"]) for side in _SIDES)
        return f"the mean target has {verdict}: it was {then} and is {now}"
    moves = sorted(
        zip(labels["classes"], labels["shares_then"], labels["shares_now"], strict=True),
        key=lambda move: (move[0] != found["event"], -abs(move[2] - move[1])),
    )
    shown = [
        f"{printable(repr(label), wording.LABEL_WIDTH)} was {percent(then)} and is {percent(now)}"
        for label, then, now in moves[: 1 if len(moves) == 2 else 6]
    ]
    return f"the mix of labels has {verdict}: the share of {', '.join(shown)}"


def faults(one: Found, feature: FeatureSummary, outcome: str | None) -> list[str]:
    """Say how a feature's trend has failed. What chance explains is not worth a line."""
    if one["verdict"] == "gone":
        return [f"GONE: in the new rows, the {outcome} no longer differs between these bins as it did"]
    notes = []
    if one["verdict"] == "broken" and one["trend_holds"] is False:
        then, now = (trends.WORDS[one[f"trend_{side}"]] for side in _SIDES)
        notes.append(f"BROKEN: in the state the {outcome} {then}, but in the new rows it {now}")
    labels = dict(zip(_all(one, "id"), wording.labels(feature), strict=True))
    for first, second in (each["bins"] for each in one["reversals"] if each["beyond_chance"]):
        notes.append(f"{labels[first]} and {labels[second]} have swapped order, by more than chance explains")
    return notes


def _bins(one: Found, feature: FeatureSummary, outcome: str | None) -> Section:
    columns = [
        Column("id", list(map(str, _all(one, "id")))),
        Column(wording.bin_noun(feature), wording.labels(feature), left=True),
        Column("count now", list(map(wording.count, _all(one, "count_now"))), spare=True),
        *(Column(f"share {side}", list(map(percent, _all(one, f"share_{side}")))) for side in _SIDES),
        Column("PSI", [fixed(part, 4) for part in _all(one, "psi")], spare=True),
    ]
    if outcome:
        for side in _SIDES:
            values = _all(one, f"outcome_{side}")
            if outcome == "event rate":
                cells = list(map(wording.rate, values))
            else:
                cells = [wording.target(value, feature.std_target) for value in values]
            columns.append(Column(f"{outcome} {side}", cells))
    return Section(str(feature.name), columns, wording.members(feature) + faults(one, feature, outcome))
