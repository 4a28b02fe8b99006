"""From the table of options to a subcommand's flags, and from those flags to a job."""

import argparse
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from streambin.cli import flags
from streambin.errors import ConflictError
from streambin.estimators.discretizer import Discretizer
from streambin.job import parsers
from streambin.job.job import Job
from streambin.job.options import BINNING, OPTIONS, READING, RULES, in_groups

FILES = "a CSV, TSV, JSON Lines or ARFF file, gzipped or not; a Parquet or .xlsx file; - for standard input"
_ACTIONS = {"switch": "store_true", "one": "store", "list": "extend", "table": "append"}

count = flags.typed(parsers.whole(0))
halflife = flags.typed(parsers.halflife)


def add_flag(add: Callable[..., object], name: str, **changes: Any) -> None:
    """Add the flag of one option with `add`, which is the `add_argument` of a parser or a group."""
    option = OPTIONS[name]
    kind = option.kind
    settings = {"dest": name, "action": _ACTIONS[kind.shape], "help": option.help, "default": option.default}
    if kind.shape != "switch":
        settings |= {"type": flags.typed(kind.parse), "metavar": kind.metavar, "choices": kind.choices}
    if option.default == ():
        settings["default"] = []  # argparse extends a copy of it
    add(flags.flag(name), **settings | changes)


def add_flags(parser: argparse.ArgumentParser, names: Iterable[str], **changes: Any) -> None:
    """Add the flags of some options, under the headings of their groups."""
    groups = {}
    for name in names:
        heading = OPTIONS[name].group
        if heading not in groups:
            groups[heading] = parser.add_argument_group(heading)
        add_flag(groups[heading].add_argument, name, **changes)


def add_discretizer_flags(parser: argparse.ArgumentParser, *, without: Collection[str] = ()) -> None:
    left_out = {*without, "keep_raw"} if "output" in without else without
    add_flags(parser, [name for name in in_groups(BINNING, RULES) if name not in left_out])


def add_reading_flags(parser: argparse.ArgumentParser, *more: str) -> None:
    add_flags(parser, ["target", "ignore", "nested", "missing", *more, *in_groups(READING)])


def add_pairs_flag(add: Callable[..., object]) -> None:
    add_flag(add, "pairs")


def job(args: argparse.Namespace, **defaults: Any) -> Job:
    """Return the job of those `args` that are options. `defaults` yield to a job's file too."""
    given = {name: value for name, value in vars(args).items() if name in OPTIONS and value is not None}
    return Job.of(given, defaults)


def discretizer(given: Mapping[str, Any], **overrides: Any) -> Discretizer:
    try:
        return Discretizer(**{**given, **overrides})
    except ValueError as error:
        raise ConflictError(str(error)) from None
