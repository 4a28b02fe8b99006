"""The flags that several subcommands share: the Discretizer's options, and how to read a file."""

import argparse
import contextlib
import datetime
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from streambin import formats, methods
from streambin.cli import rules
from streambin.core import times
from streambin.core.settings import OUTPUTS
from streambin.errors import SETTINGS, Spelling, StreambinError, spelling
from streambin.estimators.discretizer import Discretizer
from streambin.estimators.scorecard import MAX_PAIRS
from streambin.formats import delimited
from streambin.formats.layout import Reading
from streambin.job.job_file import split
from streambin.methods.ruled import TRENDS
from streambin.schema import labels, names, numerals
from streambin.schema.fields import Fields

FILES = "a CSV, TSV, JSON Lines or ARFF file, gzipped or not; a Parquet or .xlsx file; - for standard input"


@contextlib.contextmanager
def as_flags() -> Iterator[None]:
    """Have every message name an option by its flag."""
    token = spelling.set(Spelling("flag", _flag))
    try:
        yield
    finally:
        spelling.reset(token)


def _flag(name: str, value: Any = ...) -> str:
    flag = "--" + name.replace("_", "-")
    if value is ... or value is True:
        return flag
    # These are advised with text from the data, which the user will paste into a shell.
    pasted = name in ("missing", "ignore", "categorical") and isinstance(value, list)
    text = names.typed(*value) if pasted else names.plainly(value)
    # A spelling such as -9 or -- would be taken for a flag.
    return f"{flag}={text}" if name == "missing" else f"{flag} {text}"


def add_discretizer_flags(parser: argparse.ArgumentParser, *, without: Collection[str] = ()) -> None:
    """Add a flag for each of the Discretizer's options, but for those named in `without`.

    None has a default, so that a flag which the user gave can be told from one left out.
    """
    group = parser.add_argument_group("binning")

    def add(name: str, metavar: str, help: str, **more: Any) -> None:
        if name not in without:
            group.add_argument(_flag(name), metavar=metavar, help=help, **more)

    known = list(methods.BY_NAME)
    add("method", "NAME", f"{', '.join(known)} (default: camna)", choices=known, type=str.lower)
    add("max_bins", "N", "most bins a feature may have, besides the missing bin (default: 16)", type=int)
    add("n_centroids", "N", "centroids kept for each feature (default: 64)", type=int)
    add("refresh_every", "ROWS", "rows between refreshes of the cut points (default: adaptive)", type=int)
    text = "rows, or a time such as 7d, after which a value counts half; or auto (default: never forget)"
    add("halflife", "ROWS", text, type=halflife)
    add("time", "COLUMN", "the column that holds each row's time: ISO 8601 text or a Unix time")
    add("output", "KIND", f"{', '.join(OUTPUTS)} (default: id)", choices=OUTPUTS, type=str.lower)
    if "output" not in without:
        text = "keep each value, and add its bin as NAME_bin"
        group.add_argument(_flag("keep_raw"), action="store_true", default=None, help=text)
    add("features", help="bin these columns only (default: every numeric one)", **NAME_LIST)
    group = parser.add_argument_group("rules")
    add("rules", "FILE", "a TOML file of [[rule]] tables, whose keys are the arguments of streambin.Rule")
    add(
        "trend",
        "TREND",
        f"of every feature's event rate: {', '.join(TRENDS)}",
        choices=TRENDS,
        type=str.lower,
    )
    add("min_share", "SHARE", "the least part of the rows in a bin, such as 0.05", type=float)
    add("categorical", help="group the values of these columns; auto: of every text column", **NAME_LIST)
    add("event", "LABEL", "the class that trends and weights of evidence refer to", type=_label)


def settings(args: argparse.Namespace) -> dict[str, Any]:
    """Return the Discretizer's options that the user gave."""
    given = {name: value for name in SETTINGS if (value := getattr(args, name, None)) is not None}
    given.pop("classes", None)  # only `Fields` can tell what labels the texts stand for
    given.pop("rules", None)
    if "rules" in args and (ruled := rules.given(args, reading(args))) is not None:
        given["rules"] = ruled
    return given


def discretizer(given: Mapping[str, Any], **overrides: Any) -> Discretizer:
    try:
        return Discretizer(**{**given, **overrides})
    except ValueError as error:
        message = str(error)
        for name in SETTINGS:
            message = message.replace(name, _flag(name)) if "_" in name else message
        raise StreambinError(message) from None


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags behind `fields` and `reading`."""
    add = parser.add_argument_group("columns").add_argument
    add("--target", metavar="COLUMN", help="the column that holds the class, or the number to predict")
    add("--ignore", default=[], help="columns to leave unbinned", **NAME_LIST)
    add("--nested", action="store_true", help="name the fields inside objects by paths, such as sensor.temp")
    add(
        "--missing",
        metavar="TEXT",
        action="append",
        default=[],
        help="one more spelling of a missing value, such as -9; may be repeated",
    )
    add = parser.add_argument_group("reading files (detected unless given)").add_argument
    add("--format", choices=list(formats.FORMATS), type=str.lower, help="the format of the source")
    add("--sheet", metavar="NAME", help="the sheet of a workbook: its name, or its number from 1")
    add("--encoding", metavar="NAME", help="such as utf-8, cp1251 or shift_jis")
    add("--delimiter", metavar="CHAR", type=_delimiter, help="one character, tab or space")
    add(
        "--decimal",
        metavar="{point,comma}",
        choices=numerals.MARKS,
        help="the other mark separates thousands",
    )
    add("--header-row", metavar="N", type=_row, help="the line of the header, from 1; 0 when there is none")
    add("--data-row", metavar="N", type=_row, help="the line of the first row, if units or notes precede it")
    add("--columns", metavar="A,B", type=split, help="a name for every column, in place of the header's")


def add_pairs_flag(add: Callable[..., object]) -> None:
    text = "the most pairs of features that get points together in a scorecard; 0: a plain card"
    add("--pairs", metavar="N", type=_pairs, help=text)


def add_job_flags(add: Callable[..., object]) -> None:
    add("--job", metavar="NAME", help="the name under which the broker keeps the checkpoint")
    for side in ("source", "sink"):
        text = f"a setting for the {side}'s client; may be repeated"
        add(f"--{side}-option", metavar="KEY=VALUE", type=_setting, action="append", default=[], help=text)


def fields(args: argparse.Namespace, **more: Any) -> Fields:
    shared = "target", "ignore", "missing", "decimal", "features", "nested"
    return Fields(**{name: getattr(args, name) for name in shared}, **more)


def reading(args: argparse.Namespace) -> Reading:
    return Reading(
        args.format,
        args.encoding,
        args.delimiter,
        args.header_row,
        args.columns,
        args.data_row or None,
        args.sheet,
        args.decimal,
    )


NAME_LIST: dict[str, Any] = {"metavar": "A,B", "type": split, "action": "extend"}


def halflife(text: str) -> float | datetime.timedelta | str:
    try:
        return "auto" if text.strip().lower() == "auto" else times.duration(text) or float(text)
    except ValueError:
        raise argparse.ArgumentTypeError("must be a number of rows, a time such as 7d, or auto") from None


def _label(text: str) -> Any:
    if not text.strip():
        raise argparse.ArgumentTypeError("must be a label")
    return labels.meant(text, ())


def _delimiter(text: str) -> str:
    if (delimiter := delimited.character(text)) is None:
        raise argparse.ArgumentTypeError("must be one character, tab or space")
    return delimiter


def count(text: str) -> int:
    if not text.isdecimal() or len(text) > 9:
        raise argparse.ArgumentTypeError("must be a whole number of at most nine digits")
    return int(text)


def _pairs(text: str) -> int:
    if count(text) > MAX_PAIRS:
        raise argparse.ArgumentTypeError(f"must be at most {MAX_PAIRS}")
    return int(text)


def _setting(text: str) -> tuple[str, str]:
    key, found, value = text.partition("=")
    if not (key and found):
        # The text is not repeated, since it may be a password.
        raise argparse.ArgumentTypeError("must be KEY=VALUE")
    return key, value


def _row(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("must be a line number, or 0")
    return int(text)
