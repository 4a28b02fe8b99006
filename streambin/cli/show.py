"""`streambin show`: a state's bins as a table, as JSON or as a picture."""

import argparse
import contextlib
import io
import pathlib
import re
import shutil
import sys
from collections.abc import Callable, Iterable
from typing import Any

from streambin import formats
from streambin.cli import card, flags, terminal
from streambin.connectors.files import guard
from streambin.errors import StreambinError
from streambin.estimators.classifiers import bins_of
from streambin.estimators.discretizer import view_of
from streambin.estimators.model import scored_text
from streambin.formats.layout import Reading
from streambin.pipeline import restore
from streambin.reports import binning_table, layout, points_table, spreadsheet
from streambin.reports.points import Points
from streambin.reports.shift import Overlay
from streambin.reports.stability import Stability
from streambin.reports.summary import Summary
from streambin.schema import names

DESCRIPTION = """\
Show each feature's bins, starting with the features that tell most about the
class. With two classes, also weight of evidence and information value.
Of a scorecard, show its points."""
EXAMPLES = """\
examples:
  from a file to a table and a picture
    streambin run data.csv --target class --state model.bin --to /dev/null
    streambin show model.bin --plot bins.png
  cut points for another program
    streambin show model.bin --json --features age,income
  what has changed since last month
    streambin show model.bin --against january.bin
"""
_SHIFTED = 3  # the exit status
_PICTURES = ".png", ".svg"
_PICTURE_STARTS = b"\x89PNG", b"<?xml", b"<svg"
_FIRST_COLUMNS = ["feature", "id", "interval"]  # of the bins, and of a scorecard's points


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("state", metavar="STATE", help="a file saved by --state or by save()")
    add(
        "--against", metavar="OLDER", help="show the stability index and the cuts that moved since this state"
    )
    add(
        "--to",
        metavar="FILE",
        type=_file(".xlsx", ".csv"),
        help="also write the bins to a .xlsx or .csv file",
    )
    add_report_flags(parser)
    card.add_flags(parser)


def add_report_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--features", help="show these features only", **flags.NAME_LIST)
    add("--json", action="store_true", help="print JSON, with every digit, in place of the table")
    add("--plot", metavar="FILE", type=_file(*_PICTURES), help="also draw to a .png or .svg file")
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
    if points := card.points(args, loaded, bool(args.against or args.plot)):
        return _show_card(args, points)
    model = view_of(bins_of(loaded))
    features = args.features and [names.find("--features", name, model.features()) for name in args.features]
    report = Summary(model, features)
    change = None
    if args.against is not None:
        older = restore.load(args.against)
        change = Stability(
            model, view_of(bins_of(older)), features, (scored_text(loaded), scored_text(older))
        )
    if args.to:  # the files come first, since the reader of the table may close the pipe
        if not (rows := binning_table.rows(report)):
            raise StreambinError("there is no table to write: no numeric feature has been learned")
        _write(rows, args.to)
    if args.plot:
        draw(change.overlay() if change else report, args.plot)
    if change:
        judge(args, change.indexes())
    if args.json:
        print(layout.as_json((change or report).plain()))
    else:
        print_report(change.sections() if change else binning_table.sections(report))


def protect(outputs: list[pathlib.Path | None], inputs: list[str | None]) -> None:
    """Let a report replace an earlier report, and nothing else. The first of the `inputs` is the state."""
    written = {f"{path.suffix.lower()} report": path for path in outputs if path is not None}
    guard.check_apart(written=written, read=dict(zip(("state", "input"), inputs, strict=True)))
    for path in written.values():
        if path.suffix.lower() in _PICTURES:
            guard.check_replaceable(path, "a picture", _is_picture)
        else:
            guard.check_replaceable(path, "a table that streambin show wrote", _is_table_of_bins)


def _is_picture(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(16).startswith(_PICTURE_STARTS)


def _is_table_of_bins(path: str) -> bool:
    with contextlib.closing(formats.lines_of(path, Reading(), quiet=True)) as lines:
        head = "".join(lines.read(0))
    return re.findall(r"\w+", head)[: len(_FIRST_COLUMNS)] == _FIRST_COLUMNS


def judge(args: argparse.Namespace, indices: dict[Any, float]) -> None:
    """Set the exit status by --max-psi, given each feature's stability index."""
    if args.max_psi is None:
        return
    if not indices:
        raise StreambinError("there is no feature to hold against --max-psi")
    if above := [name for name, psi in indices.items() if psi > args.max_psi]:
        terminal.say(f"streambin: PSI is above {args.max_psi:g} for {names.listed(above)}")
        args.status = _SHIFTED


def draw(report: Summary | Overlay, path: pathlib.Path) -> None:
    from streambin.reports import overlay, plot  # matplotlib is an extra, and slow to import

    if not (n := len(report.features)):
        raise StreambinError("there is nothing to plot: the report has no feature")
    drawer: Any = overlay.draw if isinstance(report, Overlay) else plot.plot
    path.write_bytes(plot.render(report, path.suffix.lower()[1:], drawer))
    rest = f" of {n:,}; --features picks others" if n > plot.MAX_PANELS else ""
    terminal.say(f"{path}: drew {layout.plural(min(n, plot.MAX_PANELS), 'feature')}{rest}")


def _show_card(args: argparse.Namespace, points: Points) -> None:
    features = args.features and [names.find("--features", name, points.features) for name in args.features]
    if args.to:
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


def _file(*suffixes: str) -> Callable[[str], pathlib.Path]:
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
