"""`streambin show`: a state's bins as a table, as JSON or as a picture."""

import argparse
import io
import pathlib
import shutil
import sys
from collections.abc import Iterable

from streambin.cli import options, terminal
from streambin.core.views import View
from streambin.errors import StreambinError
from streambin.estimators import restore
from streambin.estimators.discretizer import view_of
from streambin.estimators.naive_bayes import NaiveBayes
from streambin.reports import binning_table, layout
from streambin.reports.stability import Stability
from streambin.reports.summary import Summary
from streambin.schema import names

SUMMARY = "show a state's bins, or how they changed"
DESCRIPTION = """\
Show each feature's bins, starting with the features that tell most about the
class. With two classes, also weight of evidence and information value."""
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


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("state", metavar="STATE", help="a file saved by --state or by save()")
    add("--features", help="show these features only", **options.NAME_LIST)
    add("--json", action="store_true", help="print JSON, with every digit, in place of the table")
    add(
        "--against", metavar="OLDER", help="show the stability index and the cuts that moved since this state"
    )
    add("--plot", metavar="FILE", type=_picture, help="also draw the bins to a .png or .svg file")


def print_report(sections: Iterable[layout.Section]) -> None:
    """Print to standard output: fitted to a terminal, and at full width for a pipe or a file."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    on_screen = sys.stdout is not None and sys.stdout.isatty()
    print(layout.as_text(sections, shutil.get_terminal_size().columns if on_screen else None))


def execute(args: argparse.Namespace) -> None:
    model = _load(args.state)
    features = args.features and [names.find("--features", name, model.features()) for name in args.features]
    report = Summary(model, features)
    change = None if args.against is None else Stability(model, _load(args.against), features)
    if args.plot:  # first, since the reader of the table may close the pipe
        _draw(report, args.plot)
    if args.json:
        print(layout.as_json((change or report).plain()))
    else:
        print_report(change.sections() if change else binning_table.sections(report))


def _draw(summary: Summary, path: pathlib.Path) -> None:
    from streambin.reports import plot  # matplotlib is an extra, and slow to import

    if not summary.features:
        raise StreambinError("there is nothing to plot: no numeric feature has been learned")
    path.write_bytes(plot.render(summary, path.suffix.lower()[1:]))
    drawn = min(len(summary.features), plot.MAX_PANELS)
    rest = f" of {len(summary.features):,}; --features picks others" if drawn < len(summary.features) else ""
    terminal.say(f"{path}: drew {layout.plural(drawn, 'feature')}{rest}")


def _load(path: str) -> View:
    model = restore.load(path)
    return view_of(model.discretizer if isinstance(model, NaiveBayes) else model)


def _picture(text: str) -> pathlib.Path:
    path = pathlib.Path(text)
    if path.suffix.lower() not in (".png", ".svg"):
        raise argparse.ArgumentTypeError("must end in .png or .svg")
    return path
