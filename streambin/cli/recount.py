"""`streambin recount`: replace the counts of a state's bins by exact ones."""

import argparse
import contextlib
import os

from streambin.cli import options, terminal
from streambin.connectors import files
from streambin.connectors.files import guard
from streambin.errors import SnapshotError, StreambinError
from streambin.pipeline.checkpoint import Checkpoint
from streambin.reports import layout
from streambin.snapshots.state_file import FileStore
from streambin.worker import recounting
from streambin.worker.stored_rows import StoredRows

DESCRIPTION = """\
Replace the counts of the bins in STATE by the exact counts of the rows of SOURCE,
and leave the cut points alone. A scorecard's points are fitted to those rows too.
Memory does not grow with the rows."""
EXAMPLES = """\
examples:
  streambin recount model.bin loans.csv
  first find the bins again, so that the rules hold for these very rows
    streambin recount model.bin loans.csv --refresh
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("state", metavar="STATE", help="a file saved by --state or by save()")
    add("source", metavar="SOURCE", help=f"{options.FILES}; or river:NAME")
    add("--refresh", action="store_true", help="read SOURCE twice, and first move the bins to fit its counts")
    add("--rejects", metavar="FILE", help="send bad rows to this file, and count the rest")
    add("--escape-formulas", action="store_true", help="put ' before text that a spreadsheet would run")
    options.add_reading_flags(parser, "weight")


def execute(args: argparse.Namespace) -> None:
    if "://" in args.state + (args.rejects or ""):  # not repeated, since it may hold a password
        raise StreambinError("recount works on files, and not on a queue or a checkpoint in a broker")
    rejects = {"rejects": args.rejects}
    guard.check_apart(written={"state": args.state} | rejects, read={"source": args.source})
    os.stat(args.state)  # or a lock file would be left beside a state that is not there
    with contextlib.ExitStack() as opened:
        store = opened.enter_context(contextlib.closing(FileStore(args.state)))
        try:
            state = Checkpoint.from_bytes(store.open() or b"")
        except SnapshotError as error:
            raise SnapshotError(f"{args.state}: {error}") from None
        guard.check_not_learned(rejects, args.state, state.sources.keys() - state.sinks.keys())
        rows = StoredRows(options.job(args), state)
        if args.rejects is not None:
            # Named as an output is, so that it is added to and never overwritten.
            sink = files.file_sink(
                args.rejects, rows.source, args.state, output="-", escape=args.escape_formulas
            )
            rows.rejects = opened.enter_context(contextlib.closing(sink))
            sink.open(None)
        rows.progress = opened.enter_context(terminal.progress())
        recounting.recount(store, state, rows, refresh=args.refresh)
    terminal.warn_if_copy(state.notes(), "its next run replaces these counts")
    terminal.summarize(state.model)
    rejected = f"; rejected {rows.rejected:,}" if rows.rejected else ""
    terminal.say(f"{args.state} has the exact counts of {layout.plural(rows.count, 'row')}{rejected}")
