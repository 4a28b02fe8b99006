"""The report that suits a model: of its bins or, if it has `by`, of its groups."""

from collections.abc import Iterable
from typing import Any

from streambin.core.values import Name
from streambin.core.views import View
from streambin.reports import binning_table, group_shift_table, group_table
from streambin.reports.group_shifts import GroupStability
from streambin.reports.group_summary import GroupSummary
from streambin.reports.layout import ReportRows, Section, as_html
from streambin.reports.stability import Stability
from streambin.reports.summary import Summary

_PREVIEW = 10  # features


def summary(view: View, features: Iterable[Name] | None = None) -> Summary | GroupSummary:
    return Summary(view, features) if view.settings.by is None else GroupSummary(view, features)


def rows(report: Summary | GroupSummary) -> list[dict[str, Any]]:
    return binning_table.rows(report) if isinstance(report, Summary) else group_table.rows(report)


def sections(report: Summary | GroupSummary, most: int | None = None) -> list[Section]:
    if isinstance(report, Summary):
        return binning_table.sections(report, most=most)
    return group_table.sections(report, most)


def table(view: View, features: Iterable[Name] | None, older: View | None) -> ReportRows:
    """Return the bins, or with an `older` model how they have changed."""
    if older is None:
        report = summary(view, features)
        return ReportRows(rows(report), sections(report))
    if view.settings.by is None and older.settings.by is None:
        return Stability(view, older, features).table()
    found = GroupStability(view, older, features).plain()
    return ReportRows(group_shift_table.rows(found), group_shift_table.against_sections(found))


def picture(view: View, features: Iterable[Name] | None) -> Any:
    from streambin.reports import group_plot, plot  # matplotlib is an extra, and slow to import

    report = summary(view, features)
    return plot.plot(report) if isinstance(report, Summary) else group_plot.draw(report)


def preview(view: View) -> str:
    """Return HTML that is short enough for a notebook to show unasked."""
    report = summary(view)
    return as_html(sections(report, _PREVIEW)) if report.features else ""
