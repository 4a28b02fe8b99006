"""`streambin export`: a state's bins as a SQL query."""

import argparse
import csv
import sys

from streambin.cli import card, flags
from streambin.core.settings import OUTPUTS
from streambin.errors import StreambinError
from streambin.estimators.classifiers import bins_of
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.reports import dialects, points_sql, sql
from streambin.schema import names

DESCRIPTION = """\
Print a SELECT that bins a table's columns as the model does now, or that gives
a scorecard's score."""
EXAMPLES = """\
examples:
  streambin export model.bin --sql sqlite --table loans
  weights of evidence, beside each row's id
    streambin export model.bin --sql postgres --table risk.loans --keep id --output woe
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("state", metavar="STATE", help=card.STATE)
    add("--sql", required=True, type=str.lower, choices=dialects.DIALECTS, help="the engine to write for")
    add("--table", required=True, metavar="NAME", type=_path, help="the table to read, or SCHEMA.NAME")
    add("--keep", default=[], help="columns to select as they are, such as an id", **flags.NAME_LIST)
    add("--features", help="bin these features only", **flags.NAME_LIST)
    add("--output", choices=OUTPUTS, help="what a bin is written as (default: the model's output)")
    add("--keep-raw", action="store_true", help="select each value too, and name its bin NAME_bin")
    card.add_flags(parser)


def execute(args: argparse.Namespace) -> None:
    loaded = card.load(args)
    points = card.points(args, loaded, bool(args.output or args.keep_raw))
    try:
        if points is None:
            query = _bins(args, bins_of(loaded))
        elif args.features:
            raise StreambinError("a score needs all its features: leave out --features, or add --bins")
        else:
            query = points_sql.select(points, dialects.named(args.sql), args.table, args.keep)
    except ValueError as error:
        raise StreambinError(str(error)) from None
    # As bytes, since another encoding or line ending would change the names and categories in it.
    sys.stdout.buffer.write(f"{query};\n".encode(errors="surrogateescape"))


def _bins(args: argparse.Namespace, model: Discretizer) -> str:
    features = view_of(model).features()
    if not features:
        raise StreambinError("there is nothing to export: no feature has been learned")
    chosen = [names.find("--features", name, features) for name in args.features or ()]
    if args.output:
        model.output = args.output
    model.keep_raw = model.keep_raw or args.keep_raw
    return sql.select(view_of(model), dialects.named(args.sql), args.table, chosen or features, args.keep)


def _path(text: str) -> list[str]:
    try:
        parts = next(csv.reader([text], delimiter=".", strict=True))
    except csv.Error:
        parts = []
    if not parts or not all(parts):
        raise argparse.ArgumentTypeError(
            'must be NAME or SCHEMA.NAME, with "quotes" around a part with a dot'
        )
    return parts
