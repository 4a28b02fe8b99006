"""`streambin check`: a state's frozen bins, and a classifier's score, against new rows."""

import argparse
from itertools import compress
from typing import Any

import numpy as np

from streambin.cli import card, flags, options, show, terminal
from streambin.errors import StreambinError, option
from streambin.estimators import checking
from streambin.estimators.discretizer import view_of
from streambin.estimators.model import scored_text
from streambin.estimators.scorecard import record_of
from streambin.job import parsers, state_checks
from streambin.pipeline.checkpoint import Checkpoint
from streambin.reports import check_table, group_shift_table, pages, score_table
from streambin.reports.baseline import Baselines
from streambin.reports.check import Check
from streambin.reports.group_shifts import GroupCheck
from streambin.schema import names
from streambin.worker.stored_rows import StoredRows

DESCRIPTION = """\
Compare the rows of SOURCE with those that STATE learned, without changing it.
The report says how far each feature has shifted. If the rows have labels, it
also says whether the bins, and a classifier's score, still predict them.
With --by in the state, each row is compared with its own group."""
EXAMPLES = """\
examples:
  a page to sign off, with the score month by month
    streambin check card.bin recent.csv --time opened --to report.html
  in a script, which should stop at a large shift or a weak score
    streambin check card.bin march.csv --max-psi 0.25 --min-gini 0.4 --json
"""
_GINI = flags.typed(parsers.number(lambda x: -1 <= x <= 1, "a number from -1 to 1, such as 0.4"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("state", metavar="STATE", help=card.STATE)
    add("source", metavar="SOURCE", help=f"{options.FILES}; or river:NAME")
    add("--to", metavar="FILE", type=show.file_of(show.PAGE), help="also write the report to a .html file")
    show.add_report_flags(parser)
    add("--min-gini", metavar="X", type=_GINI, help="exit with status 3 if the score's Gini is below X")
    add("--time", metavar="COLUMN", dest="dated_by", help="also judge the score in each month of this column")
    card.add_flags(parser)
    options.add_reading_flags(parser, "weight", "time_format")


def execute(args: argparse.Namespace) -> None:
    show.protect([args.to, args.plot], [args.state, args.source])
    state = card.read(args.state)
    if left_out := state_checks.left_out(state):
        state.model.drop(left_out)  # The job does not read them, and this copy is not saved.
    if args.event is not None:
        state_checks.report_on(state.discretizer, args.event)
    whole = view_of(state.discretizer)
    bins, group = show.one_group(args, state.discretizer)
    baselines = Baselines(view_of(bins), scored_text(state.model))
    features = args.features and [names.find("--features", name, baselines.names) for name in args.features]
    if group:
        features = show.without_young(features or baselines.names, group.young)
    is_scored = _is_scored(args, state)
    points = card.points(args, state.model, bins=False) if args.to or is_scored else None
    check, record = Check(baselines, features), record_of(state.model)
    score = checking.score_check(state.model, record, points) if is_scored else None
    by_group = None if bins.by is None else GroupCheck(whole, features)
    rows = StoredRows(options.job(args), state)
    rows.time = args.dated_by
    scored = rows.needed if score else {}
    rows.needed = scored | {name: 1 - one.learned.missing for name, one in check.baselines.items()}
    with terminal.progress() as rows.progress:
        for batch, labels, given in rows.weighted():
            weights = np.array(given)
            wanted = [group is None or whole.group_of(row) == group.key for row in batch]
            if any(wanted):
                check.add(list(compress(batch, wanted)), list(compress(labels, wanted)), weights[wanted])
            if by_group:
                by_group.add(batch, weights)
            if score:
                score.add(batch, labels, weights, None if rows.time is None else np.array(rows.times))
    if group and not check.rows:
        raise StreambinError(f"--group: no row is of the group {names.shown(args.group)}")
    found = _findings(check, rows)
    if score:
        score.without = sorted((name for name in scored if not rows.feed.roles.is_wanted(name)), key=str)
    found["score"] = score.plain() if score else None
    _judge_gini(args, found["score"], rows)
    if score and rows.feed.roles.target is None:  # as with a card that was saved in Python
        terminal.say("streambin: the state names no target, so pass --target if the rows have labels")
    if by_group is None:
        sections, overlay = check_table.sections(found, check.then), check_table.overlay(found, check.then)
        indexes = {one["name"]: one["psi"] for one in found["features"]}
        page = None
        if args.to:
            subject = checking.subject_of_check(check, found, score, record, points)
            page = pages.of_model(_title(args), subject)
        return show.conclude(args, found, sections, overlay, indexes, group, page)
    # What the pooled bins found of the labels stands, and what they found of the features is replaced.
    shifts, of_groups = by_group.findings()
    if not shifts.features:
        raise StreambinError("no row is of a group that has bins of its own, so there is nothing to judge")
    found |= of_groups
    sections, overlay = group_shift_table.check_sections(found), group_shift_table.overlay(found)
    page = pages.of_sections(_title(args), sections, overlay)
    show.conclude(args, found, sections, overlay, shifts.indexes(), None, page)


def _title(args: argparse.Namespace) -> str:
    return f"{show.title_of(args.state)}, checked on {show.title_of(args.source)}"


def _is_scored(args: argparse.Namespace, state: Checkpoint) -> bool:
    """Tell whether there is a score to judge. If not, refuse the flags that ask about one."""
    reason = "--bins leaves the score out" if args.bins else checking.why_no_score(state.model)
    for flag, value in ("--min-gini", args.min_gini), ("--time", args.dated_by):
        if reason and value is not None:
            raise StreambinError(f"{flag} is about a score, but {reason}")
    return reason is None


def _findings(check: Check, rows: StoredRows) -> dict[str, Any]:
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
    return found


def _judge_gini(args: argparse.Namespace, score: Any, rows: StoredRows) -> None:
    """Set the exit status by --min-gini. A Gini that cannot be told is an error, and no pass."""
    if args.min_gini is None:
        return
    if reason := score_table.why_no_gini(score):
        if score["unknown_labels"]:
            reason += f"; its labels are {names.listed(rows.feed.roles.view.classes)}"
        elif not rows.labelled:
            target = rows.feed.roles.target
            reason += "" if target is None else f" in a column {names.shown(target)}"
            reason += f"; {option('target')} names their column"
        raise StreambinError(f"--min-gini cannot be judged, because {reason}")
    if (gini := score["now"]["gini"]) < args.min_gini:
        terminal.say(f"streambin: the Gini is {gini:z.4f}, which is below {args.min_gini:g}")
        args.status = show.FAILED
