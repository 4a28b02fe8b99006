"""`streambin show`: a state's bins as a table, as JSON or as a picture."""

import argparse
import contextlib
import io
import pathlib
import re
import shutil
import sys
from collections.abc import Callable, Collection, Iterable
from typing import Any

from streambin import formats
from streambin.cli import card, flags, terminal
from streambin.connectors import published
from streambin.connectors.files import guard
from streambin.core.views import View
from streambin.errors import StreambinError
from streambin.estimators import checking
from streambin.estimators.classifiers import bins_of
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.estimators.model import scored_text
from streambin.estimators.scorecard import record_of
from streambin.formats.layout import Reading
from streambin.job import typed_groups
from streambin.reports import (
    group_shift_table,
    layout,
    of_model,
    page,
    pages,
    points_table,
    sheets,
    spreadsheet,
    wording,
)
from streambin.reports.group_shifts import GroupStability
from streambin.reports.group_summary import GroupSummary
from streambin.reports.points import Points
from streambin.reports.shift import Overlay
from streambin.reports.stability import Stability
from streambin.reports.summary import OfGroup, Summary
from streambin.schema import names

DESCRIPTION = """\
Show each feature's bins, starting with the features that tell most about the
target. For a scorecard, show its points. For a state with --by, show how the
bins of its groups differ."""
EXAMPLES = """\
examples:
  from a file to a table and a picture
    streambin run data.csv --target class --state model.bin --to /dev/null
    streambin show model.bin --plot bins.png
  one page with every table and plot
    streambin show card.bin --to report.html
  cut points for another program
    streambin show model.bin --json --features age,income
  the bins of one device
    streambin show fleet.bin --group pump-7
  what has changed since last month
    streambin show model.bin --against january.bin
"""
FAILED = 3  # the exit status
PAGE = ".html"
_PICTURES = ".png", ".svg"
_PICTURE_STARTS = b"\x89PNG", b"<?xml", b"<svg"
_FIRST_COLUMNS = ["feature", "id", "interval"]  # of the bins, and of a scorecard's points


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("state", metavar="STATE", help=card.STATE)
    add(
        "--against", metavar="OLDER", help="show the stability index and the cuts that moved since this state"
    )
    add(
        "--to",
        metavar="FILE",
        type=file_of(PAGE, ".xlsx", ".csv"),
        help="also write a report to a .html file, or the bins to a .xlsx or .csv file",
    )
    add_report_flags(parser)
    card.add_flags(parser)


def add_report_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--features", help="show these features only", **flags.NAME_LIST)
    add("--group", metavar="KEY", help="show one group of a state with --by; A,B for several fields")
    add("--json", action="store_true", help="print JSON, with every digit, in place of the table")
    add("--plot", metavar="FILE", type=file_of(*_PICTURES), help="also draw to a .png or .svg file")
    add("--max-psi", metavar="X", type=_limit, help="exit with status 3 if a stability index is above X")


def print_report(sections: Iterable[layout.Section]) -> None:
    """Print to standard output: fitted to a terminal, and at full width for a pipe or a file."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    on_screen = sys.stdout is not None and sys.stdout.isatty()
    print(layout.as_text(sections, shutil.get_terminal_size().columns if on_screen else None))


def execute(args: argparse.Namespace) -> None:
    if args.max_psi is not None and args.against is None:
        raise StreambinError("--max-psi needs --against; to test new rows, use streambin check")
    protect([args.to, args.plot], [args.state, args.against])
    loaded = card.load(args)
    wants_bins = args.against or args.group is not None or (args.plot and not _is_page(args.to))
    if points := card.points(args, loaded, bool(wants_bins)):
        return _show_card(args, loaded, points)
    bins, group = one_group(args, bins_of(loaded))
    model = view_of(bins)
    features = args.features and [names.find("--features", name, model.features()) for name in args.features]
    report = Summary(model, features, group) if group else of_model.summary(model, features)
    # The files come first, since the reader of the table may close the pipe.
    if _is_page(args.to):
        if args.against is None:
            _write_page(_page_of_bins(title_of(args.state), report), args.to)
    elif args.to:
        if not (rows := of_model.rows(report)):
            raise StreambinError("there is no table to write: no numeric feature has been learned")
        _write(rows, args.to)
    if args.against is not None:
        return _show_change(args, loaded, model, group, features)
    if args.plot:
        draw(report, args.plot)
    if args.json:
        print(layout.as_json(report.plain()))
    else:
        print_report(of_model.sections(report))


def one_group(args: argparse.Namespace, bins: Discretizer) -> tuple[Discretizer, OfGroup | None]:
    """Return the bins of the group that --group names, or without that the model as it is."""
    if args.group is None:
        return bins, None
    key = typed_groups.find("--group", args.group, view_of(bins))
    return bins.group(key), OfGroup.in_model(view_of(bins), key)


def without_young(features: Collection[Any], young: Collection[Any]) -> list[Any]:
    """Return the features in which a group has its own past. To differ from the pooled rows is no shift."""
    own = [name for name in features if name not in young]
    if not own:
        raise StreambinError(
            "--group: the group has too few rows for bins of its own, so it cannot be judged"
        )
    if left_out := [name for name in features if name in young]:
        terminal.say(
            f"streambin: not judged, since the group has too few values of: {names.listed(left_out)}"
        )
    return own


def _show_change(
    args: argparse.Namespace, loaded: Any, model: View, group: OfGroup | None, features: list[Any] | None
) -> None:
    older = card.read(args.against).model
    before = bins_of(older)
    if group:
        young = group.young
        if before.by is not None:  # Otherwise the older state's bins are those that this group got.
            key = typed_groups.find("--against", args.group, view_of(before))
            young, before = [*young, *OfGroup.in_model(view_of(before), key).young], before.group(key)
        features = without_young(features or model.features(), young)
    if model.settings.by is None and before.by is None:
        change = Stability(model, view_of(before), features, (scored_text(loaded), scored_text(older)))
        found, sections, overlay, indexes = (
            change.plain(),
            change.sections(),
            change.overlay(),
            change.indexes(),
        )
    else:
        by_group = GroupStability(model, view_of(before), features)
        found, indexes = by_group.plain(), by_group.indexes()
        sections, overlay = group_shift_table.against_sections(found), group_shift_table.overlay(found)
    title = f"{title_of(args.state)} against {title_of(args.against)}"
    conclude(args, found, sections, overlay, indexes, group, pages.of_sections(title, sections, overlay))


def title_of(place: str) -> str:
    """Name a state or a source on a page, which may be sent to anyone: no folder, and no password."""
    if "://" in place:
        return published.name_of(place)
    return "standard input" if place == "-" else pathlib.Path(place).name


def _page_of_bins(title: str, report: Summary | GroupSummary) -> page.Page:
    if isinstance(report, Summary):
        return pages.of_model(title, pages.Subject(report, sheets.of_bins(report, None)))
    return pages.of_sections(title, of_model.sections(report), report)


def _is_page(path: pathlib.Path | None) -> bool:
    return path is not None and path.suffix.lower() == PAGE


def _write_page(report: page.Page, path: pathlib.Path) -> None:
    path.write_bytes(page.render(report).encode())


def conclude(
    args: argparse.Namespace,
    found: dict[str, Any],
    sections: list[layout.Section],
    overlay: Overlay,
    indexes: dict[Any, float],
    group: OfGroup | None,
    as_page: page.Page | None,
) -> None:
    """Draw, judge and print a report of shifts, which may be that of one `group`."""
    prefix = ""
    if group:
        prefix, found = f"group {wording.key(group.key)}: ", found | {"group": vars(group)}
        overlay = overlay._replace(title=prefix + overlay.title)
        sections = [sections[0]._replace(title=prefix + sections[0].title), *sections[1:]]
    if as_page and _is_page(args.to):
        _write_page(as_page._replace(title=prefix + as_page.title), args.to)
    if args.plot:
        draw(overlay, args.plot)
    judge(args, indexes)
    if args.json:
        print(layout.as_json(found))
    else:
        print_report(sections)


def protect(outputs: list[pathlib.Path | None], inputs: list[str | None]) -> None:
    """Let a report replace an earlier report, and nothing else. The first of the `inputs` is the state."""
    written = {f"{path.suffix.lower()} report": path for path in outputs if path is not None}
    files = [None if place is None or "://" in place else place for place in inputs]
    guard.check_apart(written=written, read=dict(zip(("state", "input"), files, strict=True)))
    for path in written.values():
        if path.suffix.lower() in _PICTURES:
            guard.check_replaceable(path, "a picture", _is_picture)
        elif _is_page(path):
            page.check_installed()
            guard.check_replaceable(path, "a page that streambin wrote", _is_own_page)
        else:
            guard.check_replaceable(path, "a table that streambin show wrote", _is_table_of_bins)


def _is_picture(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(16).startswith(_PICTURE_STARTS)


def _is_own_page(path: str) -> bool:
    with open(path, "rb") as file:
        return page.MARK in file.read(256)


def _is_table_of_bins(path: str) -> bool:
    with contextlib.closing(formats.lines_of(path, Reading(), quiet=True)) as lines:
        head = "".join(lines.read(0))
    return re.findall(r"\w+", head)[: len(_FIRST_COLUMNS)] == _FIRST_COLUMNS


def judge(args: argparse.Namespace, indices: dict[Any, float]) -> None:
    """Set the exit status by --max-psi, given each feature's stability index."""
    if args.max_psi is None:
        return
    if not indices:
        raise StreambinError("--max-psi cannot be judged, because no feature could be compared")
    if above := [name for name, psi in indices.items() if psi > args.max_psi]:
        terminal.say(f"streambin: PSI is above {args.max_psi:g} for {names.listed(above)}")
        args.status = FAILED


def draw(report: Summary | GroupSummary | Overlay, path: pathlib.Path) -> None:
    from streambin.reports import group_plot, overlay, plot  # matplotlib is an extra, and slow to import

    if not (n := len(report.features)):
        raise StreambinError("there is nothing to plot: the report has no feature")
    drawer: Any = {Summary: plot.plot, GroupSummary: group_plot.draw, Overlay: overlay.draw}[type(report)]
    path.write_bytes(plot.render(report, path.suffix.lower()[1:], drawer))
    rest = f" of {n:,}; --features picks others" if n > plot.MAX_PANELS else ""
    terminal.say(f"{path}: drew {layout.plural(min(n, plot.MAX_PANELS), 'feature')}{rest}")


def _show_card(args: argparse.Namespace, model: Any, points: Points) -> None:
    features = args.features and [names.find("--features", name, points.features) for name in args.features]
    if _is_page(args.to):
        subject = checking.subject_of_card(model, record_of(model), points, features)
        _write_page(pages.of_model(title_of(args.state), subject), args.to)
        if args.plot:
            from streambin.reports import plot, sheet_plot

            args.plot.write_bytes(plot.render(subject.sheets, args.plot.suffix.lower()[1:], sheet_plot.draw))
    elif args.to:
        _write(points_table.rows(points, features), args.to)
    if args.json:
        print(layout.as_json(points_table.plain(points, features)))
    else:
        print_report(points_table.sections(points, features))


def _write(rows: list[dict[str, Any]], path: pathlib.Path) -> None:
    if path.suffix.lower() == ".csv":
        path.write_bytes(spreadsheet.as_csv(rows))
    else:
        path.write_bytes(spreadsheet.as_xlsx(rows))


def file_of(*suffixes: str) -> Callable[[str], pathlib.Path]:
    def path(text: str) -> pathlib.Path:
        if pathlib.Path(text).suffix.lower() not in suffixes:
            raise argparse.ArgumentTypeError(f"must end in {' or '.join(suffixes)}")
        return pathlib.Path(text)

    return path


def _limit(text: str) -> float:
    with contextlib.suppress(ValueError):
        if float(text) >= 0:
            return float(text)
    raise argparse.ArgumentTypeError("must be a number from 0, such as 0.25")
