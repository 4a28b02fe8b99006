"""`streambin fit`: a scorecard from a file, in one call."""

import argparse
import contextlib

from streambin.cli import next_steps, options, terminal
from streambin.connectors import files, sources
from streambin.connectors.files import guard
from streambin.errors import SnapshotError, StreambinError
from streambin.estimators import selection
from streambin.estimators.discretizer import view_of
from streambin.estimators.scorecard import Scorecard
from streambin.job.options import SCALE
from streambin.pipeline.checkpoint import Checkpoint
from streambin.reports import layout, wording
from streambin.reports.layout import Column, Section
from streambin.reports.wording import NAME_WIDTH
from streambin.snapshots.state_file import FileStore
from streambin.worker import fitting

DESCRIPTION = """\
Fit a scorecard to the rows of SOURCE, whatever their order: find each column's
bins, leave out the columns that add nothing, and give each bin its points.
Unless a rule says otherwise, the event rate turns at most once across a feature,
a bin holds at least 5% of the rows, and text is grouped. The rows are held in
memory."""
EXAMPLES = """\
examples:
  streambin fit loans.csv --target bad --state card.bin
  again, with rules of your own and without a column
    streambin fit loans.csv --target bad --state card.bin --overwrite --rules rules.toml --ignore sex
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help=f"{options.FILES}; or river:NAME")
    add("--state", metavar="FILE", required=True, help="where to save the card")
    add("--overwrite", action="store_true", help="replace the model that is in that file")
    add("--rejects", metavar="FILE", help="send bad rows to this file, and fit the rest")
    add("--escape-formulas", action="store_true", help="put ' before text that a spreadsheet would run")
    add = parser.add_argument_group("choosing features").add_argument
    options.add_flag(add, "features", help="choose among these columns only")
    text = "leave out a feature with a lower information value (default: %(default)s)"
    add("--min-iv", metavar="X", type=float, default=selection.MIN_IV, help=text)
    text = "leave out a feature with a higher p-value (default: %(default)s)"
    add("--max-p-value", metavar="X", type=float, default=selection.MAX_P_VALUE, help=text)
    text = "leave out a feature more correlated with a stronger one (default: %(default)s)"
    add("--max-correlation", metavar="X", type=float, default=selection.MAX_CORRELATION, help=text)
    options.add_flags(parser, ["max_bins", "rules", "trend", "min_share", "categorical", "event"])
    options.add_flags(parser, SCALE)
    options.add_reading_flags(parser, "weight")


def execute(args: argparse.Namespace) -> None:
    if "://" in args.source + args.state + (args.rejects or ""):  # not repeated, since it may hold a password
        raise StreambinError("fit works on files and pipes: save some of the queue's messages to a file")
    try:
        thresholds = selection.Thresholds(args.min_iv, args.max_p_value, args.max_correlation)
    except ValueError as error:
        raise StreambinError(str(error)) from None
    job, written = options.job(args), {"state": args.state, "rejects": args.rejects}
    guard.check_apart(written=written, read={"source": args.source, "rules": args.rules})
    with contextlib.ExitStack() as opened:
        store = opened.enter_context(contextlib.closing(FileStore(args.state)))
        _check_free(store, args.overwrite)
        source, rejects = sources.local(args.source, job.reading, args.state), None
        if args.rejects is not None:
            # Named as an output is, so that it is added to and never overwritten.
            sink = files.file_sink(args.rejects, source, args.state, output="-", escape=args.escape_formulas)
            rejects = opened.enter_context(contextlib.closing(sink))
            sink.open(None)
        state = fitting.fit(job, source, thresholds, rejects, opened.enter_context(terminal.progress()))
        store.commit(state.to_bytes())
    assert isinstance(state.model, Scorecard)
    _summarize(state.model, args.state)
    scale = ["--pdo", "20"] if state.model.scale is None else []
    if show := next_steps.command(args.program, "show", next_steps.as_argument(args.state), *scale):
        terminal.say(f"next: {show}")


def _check_free(store: FileStore, overwrite: bool) -> None:
    try:
        held = store.open()
        if held is not None:
            Checkpoint.from_bytes(held)
    except SnapshotError:
        raise StreambinError(f"will not overwrite {store.name}, which is not a state") from None
    if held is not None and not overwrite:
        raise StreambinError(f"{store.name} holds a model already: pass --overwrite, or name another file")


def _summarize(card: Scorecard, path: str) -> None:
    fitted, view = card.fitted, view_of(card.discretizer)
    assert fitted is not None
    terms = fitted.terms
    bins = [sum(id >= 0 for id, _ in view.places(term.feature)) for term in terms]
    columns = [
        Column("feature", [layout.printable(term.feature, NAME_WIDTH) for term in terms], left=True),
        Column("bins", list(map(str, bins))),
        Column("IV", [layout.fixed(term.information_value, 4) for term in terms]),
        Column("coefficient", [layout.fixed(term.coefficient) for term in terms]),
        Column("standard error", [layout.fixed(term.standard_error) for term in terms]),
    ]
    for line in layout.as_text([Section("", columns)]).split("\n"):
        terminal.say(line)
    for name, reason in fitted.left_out.items():
        terminal.say(f"left out: {name} {reason}")
    for term in terms:
        if term.information_value > selection.SUSPECT_IV:
            terminal.say(wording.leak(term.feature, "the label"))
    terminal.note_unseen(view)
    assert view.event is not None
    totals = view.totals()
    rate = layout.percent(totals[1 + view.classes[view.event]] / totals[0])
    sizes = f"{layout.plural(len(terms), 'feature')}, fitted to {layout.plural(fitted.rows, 'row')}"
    terminal.say(f"{path} has a card of {sizes}; the event is {view.event}, at a rate of {rate}")
