"""The flags that several subcommands share: the Discretizer's options, and how to read a file."""

import argparse
import csv
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, TypeAlias

from streambin import methods
from streambin.core.settings import OUTPUTS
from streambin.errors import StreambinError
from streambin.estimators.discretizer import Discretizer
from streambin.schema.fields import Fields

if TYPE_CHECKING:
    Subparsers: TypeAlias = argparse._SubParsersAction[Any]

_SETTINGS = ("method", "max_bins", "n_centroids", "refresh_every", "halflife", "output", "features")
_READING = ("format", "encoding", "delimiter", "header_row", "columns")
_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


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
    add("halflife", "ROWS", "rows after which a value counts half (default: never forget)", type=float)
    add("output", "KIND", f"{', '.join(OUTPUTS)} (default: id)", choices=OUTPUTS, type=str.lower)
    add(
        "features",
        "A,B",
        "bin these columns only (default: every numeric one)",
        type=name_list,
        action="extend",
    )


def settings(args: argparse.Namespace) -> dict[str, Any]:
    """Return the Discretizer's options that the user gave."""
    return {name: value for name in _SETTINGS if (value := getattr(args, name, None)) is not None}


def discretizer(args: argparse.Namespace, **overrides: Any) -> Discretizer:
    try:
        return Discretizer(**settings(args) | overrides)
    except ValueError as error:
        message = str(error)
        for name in _SETTINGS:
            message = message.replace(name, _flag(name)) if "_" in name else message
        raise StreambinError(message) from None


def check_restored(args: argparse.Namespace, model: Discretizer) -> None:
    """Refuse the flags that contradict a restored model."""
    for name, given in settings(args).items():
        saved = getattr(model, name)
        if name == "method" and type(saved) is methods.BY_NAME[given]:
            continue
        if name == "features" and saved is not None:
            given, saved = (",".join(sorted(set(map(str, names)))) for names in (given, saved))
        if given != saved:
            raise StreambinError(
                f"{_flag(name)} {_typed(given)} contradicts the state, which has {_typed(saved)}: "
                "leave the flag out, or start with a new --state"
            )


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags behind `fields` and `file_options`."""
    add = parser.add_argument_group("columns").add_argument
    add("--target", metavar="COLUMN", help="the column that holds the class")
    add(
        "--ignore",
        metavar="A,B",
        type=name_list,
        action="extend",
        default=[],
        help="columns to leave unbinned",
    )
    add(
        "--missing",
        metavar="TEXT",
        action="append",
        default=[],
        help="one more spelling of a missing value, such as -9; may be repeated",
    )
    add = parser.add_argument_group("reading files (detected unless given)").add_argument
    add("--format", choices=("csv", "tsv", "jsonl", "arff"), type=str.lower, help="the format of the source")
    add("--encoding", metavar="NAME", help="such as utf-8, cp1251 or shift_jis")
    add("--delimiter", metavar="CHAR", type=_delimiter, help="one character, tab or space")
    add("--decimal", metavar="{point,comma}", choices=_MARKS, help="the other mark separates thousands")
    add("--header-row", metavar="N", type=_row, help="the line of the header, from 1; 0 when there is none")
    add("--columns", metavar="A,B", type=name_list, help="a name for every column, in place of the header's")


def fields(args: argparse.Namespace, *, frozen: bool = False) -> Fields:
    mark = _MARKS.get(args.decimal)
    return Fields(target=args.target, ignore=args.ignore, missing=args.missing, decimal=mark, frozen=frozen)


def file_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments for `files.file_source` that the user gave."""
    return {name: value for name in _READING if (value := getattr(args, name)) is not None}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _typed(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(value)
    return "none" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)


def name_list(text: str) -> list[str]:
    """Split names at commas. As in CSV, double quotes keep a comma inside a name."""
    return [name.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for name in row]


def _delimiter(text: str) -> str:
    delimiter = _DELIMITERS.get(text.lower(), text)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise argparse.ArgumentTypeError("must be one character, tab or space")
    return delimiter


def _row(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("must be a line number, or 0")
    return int(text)
