"""`streambin check`: a state's frozen bins against new rows."""

import argparse

from streambin.cli import options, show, terminal
from streambin.errors import SnapshotError, StreambinError, option
from streambin.estimators.discretizer import view_of
from streambin.estimators.model import scored_text
from streambin.job import state_checks
from streambin.pipeline.checkpoint import Checkpoint
from streambin.reports import check_table, layout
from streambin.reports.baseline import Baselines
from streambin.reports.check import Check
from streambin.schema import names
from streambin.snapshots import storage
from streambin.worker.stored_rows import StoredRows

DESCRIPTION = """\
Count the rows of SOURCE into the bins of STATE, which is not changed, and report
each feature's stability index. With the target, also event rates, information
value, trends and the labels, then and now. Memory does not grow with the rows."""
EXAMPLES = """\
examples:
  streambin check model.bin march.csv --plot march.png
  in a script, which should stop at a large shift
    streambin check model.bin march.csv --max-psi 0.25 --json
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("state", metavar="STATE", help="a file saved by --state or by save()")
    add("source", metavar="SOURCE", help=f"{options.FILES}; or river:NAME")
    show.add_report_flags(parser)
    options.add_reading_flags(parser)


def execute(args: argparse.Namespace) -> None:
    show.protect([args.plot], [args.state, args.source])
    try:
        state = Checkpoint.from_bytes(storage.read(args.state))
    except SnapshotError as error:
        raise SnapshotError(f"{args.state}: {error}") from None
    if left_out := state_checks.left_out(state):
        state.model.drop(left_out)  # The job does not read them, and this copy is not saved.
    baselines = Baselines(view_of(state.discretizer), scored_text(state.model))
    features = args.features and [names.find("--features", name, baselines.names) for name in args.features]
    check = Check(baselines, features)
    rows = StoredRows(options.job(args), state)
    rows.needed = {name: 1 - one.learned.missing for name, one in check.baselines.items()}
    with terminal.progress() as rows.progress:
        for batch in rows:
            check.add(*batch)
    found = check.plain()
    if not found["features"]:
        raise StreambinError(
            "the rows have none of the features" if rows.count else "there are no rows to check"
        )
    # The reader refuses a file that lacks a column, but cannot tell of a pipe or of a few records.
    is_wanted = rows.feed.roles.is_wanted
    if lost := {name for name in found["absent"] if is_wanted(name) and check.misses(name)}:
        cure = f"to check the others, pass {option('ignore', sorted(lost, key=str))}"
        raise StreambinError(
            f"no row has {names.listed(sorted(lost, key=str))}, which the state has learned: {cure}"
        )
    if found["absent"]:
        terminal.say(f"streambin: not checked, since the rows lack them: {names.listed(found['absent'])}")
    if args.plot:
        show.draw(check_table.overlay(found, check.then), args.plot)
    show.judge(args, {one["name"]: one["psi"] for one in found["features"]})
    if args.json:
        print(layout.as_json(found))
    else:
        show.print_report(check_table.sections(found, check.then))
