"""What the page of a model, or of a check, says and in which order."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streambin.reports import binning_table, check_table, points_table, score_table, sheets, shift, wording
from streambin.reports.layout import Column, Section, fixed, percent, plural, printable
from streambin.reports.page import Page, Part
from streambin.reports.points import Points
from streambin.reports.score_check import FitRecord, ScoreCheck
from streambin.reports.sheets import Sheet
from streambin.reports.summary import Summary

_MOST_PICTURES = 60


class Subject(NamedTuple):
    """What a page is about. `found` is what a check found."""

    summary: Summary
    sheets: list[Sheet]
    points: Points | None = None
    record: FitRecord = FitRecord()
    score: ScoreCheck | None = None
    found: dict[str, Any] | None = None


def of_sections(title: str, sections: Sequence[Section], report: Any) -> Page:
    """Return the page of a report that has one picture for all its features: an overlay, or groups."""
    first, *rest = sections
    drawn = functools.partial(_draw_whole, report) if report.features else None
    return Page(
        title,
        [first.title],
        [],
        {"Summary": [Part(first._replace(title=""))], "Plots": [Part(Section(""), drawn)] if drawn else []}
        | {"Features": [Part(one) for one in rest]},
    )


def of_model(title: str, subject: Subject) -> Page:
    score = subject.score and subject.score.plain()
    pairs = (
        []
        if subject.points is None
        else points_table.pairs(subject.points, [s.feature.name for s in subject.sheets])
    )
    chapters = {
        "Summary": list(map(Part, _summary(subject))),
        "The score": _score(score, subject.score) if score and subject.score else [],
        "Features": [
            _feature(one, subject.points, k < _MOST_PICTURES) for k, one in enumerate(subject.sheets)
        ],
        "Pairs of features": list(map(Part, pairs)),
    }
    return Page(title, _facts(subject), _findings(subject, score), chapters)


def _facts(subject: Subject) -> list[str]:
    summary, points, found = subject.summary, subject.points, subject.found
    if points is None:
        facts = [f"The bins: {binning_table.headline(summary)}."]
    else:
        sizes = plural(len(points.features), "feature")
        if points.pairs:
            sizes += f" and {plural(len(points.pairs), 'pair')}"
        how = "was fitted to" if subject.record.scores and not subject.record.has_changed else "has learned"
        facts = [
            f"A scorecard of {sizes}, which {how} {plural(points.n_rows, 'row')}.",
            points_table.meaning(points),
        ]
        if points.binary:
            base = points_table.points_columns(points, points.base()[None])[0].cells[0]
            facts.append(f"Every row starts from a base of {base}.")
    if found:
        rows = f"{plural(found['n_rows'], 'new row')}, of which {found['n_labelled']:,} have a label"
        facts.append(f"“Then” is what it learned from. “Now” is {rows}.")
    return facts


def _findings(subject: Subject, score: Any) -> list[str]:
    found = score_table.findings(score) if score else []
    features = subject.found["features"] if subject.found else []
    kinds = {
        "The values have shifted in": [one for one in features if one["psi"] >= shift.MODERATE],
        "The trend is gone in": [one for one in features if one["verdict"] == "gone"],
        "The trend is broken in": [one for one in features if one["verdict"] == "broken"],
    }
    found += [f"{what} {wording.listed([one['name'] for one in own])}." for what, own in kinds.items() if own]
    if features and not any(kinds.values()):
        trends = ", and no trend is broken or gone" if any(one["verdict"] for one in features) else ""
        found.append(f"No feature has shifted much{trends}.")
    return found


def _summary(subject: Subject) -> list[Section]:
    found = [_features(subject)]
    if subject.points is not None and len(subject.points.labels) > 1:
        base = points_table.points_columns(subject.points, subject.points.base()[None])
        columns = [Column("class", [one.header for one in base], left=True)]
        found.append(Section("The base", [*columns, Column("points", [one.cells[0] for one in base])]))
    reasons = dict(subject.record.fitted.left_out) if subject.record.fitted else {}
    for name in subject.summary.not_binned:
        is_identifier = name in subject.summary.identifiers
        reasons.setdefault(name, "holds identifiers or dates" if is_identifier else "is not binned")
    scored = subject.points.features if subject.points else []
    if left_out := {name: reason for name, reason in reasons.items() if name not in scored}:
        columns = [
            Column("column", [printable(name, wording.NAME_WIDTH) for name in left_out], left=True),
            Column("why", [f"It {reason}." for reason in left_out.values()], left=True),
        ]
        found.append(Section("Left out", columns))
    if subject.found:
        found.append(check_table.ranking(subject.found)._replace(title="The features, then and now"))
    return found


def _features(subject: Subject) -> Section:
    features, points, notes = [one.feature for one in subject.sheets], subject.points, []
    if not features:
        return Section("", notes=["no feature has been learned"])
    columns = [
        Column("feature", [printable(one.name, wording.NAME_WIDTH) for one in features], left=True),
        Column("bins", [str(len(one.bins)) for one in features]),
        Column("missing", [percent(one.missing.share) for one in features]),
    ]
    if (event := subject.summary.event) is not None:
        columns.append(Column("IV", [fixed(one.iv) for one in features]))
        label = printable(repr(event), wording.LABEL_WIDTH)
        notes.append(f"event rate: the share of the labelled rows that have the label {label}")
        notes.append(wording.woe(event))
        notes.append(wording.IV)
    if subject.summary.numeric_target:
        columns.append(Column("variance explained", [percent(one.variance_explained) for one in features]))
    if (fitted := subject.record.fitted) is not None:
        terms = {term.feature: term for term in fitted.terms}
        for header, key in ("coefficient", "coefficient"), ("standard error", "standard_error"):
            columns.append(
                Column(header, [fixed(getattr(terms.get(one.name), key, None)) for one in features])
            )
        if subject.record.has_changed:
            notes.append("the card has CHANGED since its fit: its points no longer follow the coefficients")
        elif points is not None:
            # The fit's own intercept has the other sign if the page is about the other class.
            intercept = f"{fixed(-points.base_log_odds())} (standard error {fixed(fitted.intercept_error)})"
            notes.append(f"log odds against the event = {intercept} + the sum of coefficient * WoE")
    if points is not None and points.binary:
        for header, pick in ("least points", min), ("most points", max):
            values = [[pick(one.points[:, 0])] for one in subject.sheets]
            columns.append(points_table.points_columns(points, np.array(values))[0]._replace(header=header))
    if len(features) > _MOST_PICTURES:
        notes.append(f"only the first {_MOST_PICTURES} features have a plot")
    return Section("", columns, notes)


def _score(score: dict[str, Any], check: ScoreCheck) -> list[Part]:
    cells = check.curves()
    figures = score_table.figures(score, with_findings=False)._replace(title="")
    parts = [Part(figures, functools.partial(_draw_curves, score, cells) if cells else None)]
    parts += map(Part, score_table.bands(score))
    drawn = functools.partial(_draw_months, score) if any(one["month"] for one in score["months"]) else None
    return parts + [Part(one, drawn) for one in score_table.by_month(score)]


def _feature(sheet: Sheet, points: Points | None, is_drawn: bool) -> Part:
    drawn = functools.partial(_draw_sheet, sheet) if is_drawn else None
    return Part(sheets.section(sheet, points), drawn)


# A page is put together even where matplotlib is not installed, so these import it only once they are called.


def _draw_curves(score: dict[str, Any], cells: dict[str, Any]) -> Any:
    from streambin.reports import score_plot

    return score_plot.curves(score, cells)


def _draw_months(score: dict[str, Any]) -> Any:
    from streambin.reports import score_plot

    return score_plot.months(score)


def _draw_sheet(sheet: Sheet) -> Any:
    from streambin.reports import sheet_plot

    return sheet_plot.draw([sheet], titled=False)


def _draw_whole(report: Any) -> Any:
    from streambin.reports import group_plot, overlay

    return overlay.draw(report) if isinstance(report, shift.Overlay) else group_plot.draw(report)
