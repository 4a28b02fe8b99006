"""What `show` and `export` do with a saved model, and with a scorecard's points."""

import argparse
from typing import Any

from streambin.cli import flags, options, terminal
from streambin.connectors import published
from streambin.core import target_checks
from streambin.errors import SnapshotError, StreambinError
from streambin.estimators.classifiers import bins_of
from streambin.estimators.discretizer import view_of
from streambin.estimators.scorecard import Scorecard, points_of
from streambin.job import state_checks
from streambin.job.options import SCALE
from streambin.pipeline.checkpoint import Checkpoint
from streambin.reports.points import Points
from streambin.schema import names

STATE = "a file saved by --state or by save(), or a file or topic of --publish"


def add_flags(parser: argparse.ArgumentParser) -> None:
    text = "the class that points and weights of evidence refer to (default: the state's)"
    parser.add_argument("--event", metavar="LABEL", help=text)
    add = parser.add_argument_group("a scorecard's scale (without one, its points are log odds)").add_argument
    for name in SCALE:
        options.add_flag(add, name)
    add("--log-odds", action="store_true", help="give log odds, even if the card has a scale")
    add("--bins", action="store_true", help="use the card's bins, and not its points")


def read(place: str) -> Checkpoint:
    """Return what a file holds, or the newest model that was published to a topic."""
    try:
        state = Checkpoint.from_bytes(published.read(place))
    except SnapshotError as error:
        raise SnapshotError(f"{published.name_of(place)}: {error}") from None
    if state.version is not None:
        terminal.say(f"streambin: {published.name_of(place)} is the published version {state.version}")
    return state


def load(args: argparse.Namespace) -> Any:
    """Return the state's model, with the event that the user names."""
    state = read(args.state)
    model = state.model
    if isinstance(model, Scorecard) and not args.bins and (left_out := state_checks.left_out(state)):
        model.drop(left_out)  # The points must add up to the score that the job gives.
        terminal.say(f"streambin: the points are without {names.listed(left_out)}, which the job leaves out")
    if args.event is not None:
        state_checks.report_on(bins_of(model), args.event)
    return model


def note_text(model: Any) -> None:
    """Say that a report on a scorecard's bins lacks the text that the card has grouped by itself."""
    if isinstance(model, Scorecard):
        binned = view_of(model.discretizer).numeric
        if text := [name for name in points_of(model).features if name not in binned]:
            advice = "to report on their bins too, learn with --categorical auto"
            terminal.say(f"streambin: the card groups {names.listed(text)} by itself; {advice}")


def points(args: argparse.Namespace, model: Any, bins: bool) -> Points | None:
    """Return the model's points, or None if it has none or its `bins` are wanted."""
    scaling = {name: value for name in SCALE if (value := getattr(args, name)) is not None}
    asked = [flags.flag(name) for name in scaling]
    if args.log_odds:
        asked.append(flags.flag("log_odds"))
    if not isinstance(model, Scorecard) or bins or args.bins:
        if asked:
            raise StreambinError(f"{asked[0]} is for a scorecard's points, not bins")
        note_text(model)
        return None
    if args.log_odds:
        if scaling:
            raise StreambinError(f"{asked[0]} sets a scale and --log-odds asks for none: pass one of them")
        model.scale = None  # This copy is not saved.
    target_checks.check_event(model.discretizer.event, model.discretizer.classes, more_to_come=False)
    try:
        return points_of(model, **scaling)
    except StreambinError:
        raise
    except ValueError as error:
        raise StreambinError(str(error)) from None
