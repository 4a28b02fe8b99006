"""`streambin check`: a state's frozen bins against new rows."""

import argparse
from itertools import compress

from streambin.cli import card, options, show, terminal
from streambin.errors import StreambinError, option
from streambin.estimators.discretizer import view_of
from streambin.estimators.model import scored_text
from streambin.job import state_checks
from streambin.reports import check_table, group_shift_table
from streambin.reports.baseline import Baselines
from streambin.reports.check import Check
from streambin.reports.group_shifts import GroupCheck
from streambin.schema import names
from streambin.worker.stored_rows import StoredRows

DESCRIPTION = """\
Count the rows of SOURCE into the bins of STATE, which is not changed, and report
each feature's stability index. With the target, also event rates, information
value, trends and the labels, then and now. Memory does not grow with the rows.
With --by in the state, each row is judged by its own group."""
EXAMPLES = """\
examples:
  streambin check model.bin march.csv --plot march.png
  in a script, which should stop at a large shift
    streambin check model.bin march.csv --max-psi 0.25 --json
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("state", metavar="STATE", help=card.STATE)
    add("source", metavar="SOURCE", help=f"{options.FILES}; or river:NAME")
    show.add_report_flags(parser)
    options.add_reading_flags(parser)


def execute(args: argparse.Namespace) -> None:
    show.protect([args.plot], [args.state, args.source])
    state = card.read(args.state)
    if left_out := state_checks.left_out(state):
        state.model.drop(left_out)  # The job does not read them, and this copy is not saved.
    whole = view_of(state.discretizer)
    bins, group = show.one_group(args, state.discretizer)
    baselines = Baselines(view_of(bins), scored_text(state.model))
    features = args.features and [names.find("--features", name, baselines.names) for name in args.features]
    if group:
        features = show.without_young(features or baselines.names, group.young)
    check = Check(baselines, features)
    by_group = None if bins.by is None else GroupCheck(whole, features)
    rows = StoredRows(options.job(args), state)
    rows.needed = {name: 1 - one.learned.missing for name, one in check.baselines.items()}
    with terminal.progress() as rows.progress:
        for batch, labels in rows:
            wanted = [group is None or whole.group_of(row) == group.key for row in batch]
            if any(wanted):
                check.add(list(compress(batch, wanted)), list(compress(labels, wanted)))
            if by_group:
                by_group.add(batch)
    if group and not check.rows:
        raise StreambinError(f"--group: no row is of the group {names.shown(args.group)}")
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
    if by_group is None:
        sections, overlay = check_table.sections(found, check.then), check_table.overlay(found, check.then)
        indexes = {one["name"]: one["psi"] for one in found["features"]}
        return show.conclude(args, found, sections, overlay, indexes, group)
    # What the pooled bins found of the labels stands, and what they found of the features is replaced.
    shifts, of_groups = by_group.findings()
    if not shifts.features:
        raise StreambinError("no row is of a group that has bins of its own, so there is nothing to judge")
    found |= of_groups
    sections, overlay = group_shift_table.check_sections(found), group_shift_table.overlay(found)
    show.conclude(args, found, sections, overlay, shifts.indexes(), None)
