"""`streambin compare`: every method on the user's data."""

import argparse
import contextlib
import math

from streambin import methods
from streambin.cli import options, show, terminal
from streambin.connectors import sources
from streambin.errors import RecordError, StreambinError
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.estimators.naive_bayes import NaiveBayes
from streambin.reports import binning_table, layout
from streambin.reports.sample import Sample
from streambin.schema import names
from streambin.schema.fields import Fields

MAX_ROWS = 100_000
MAX_VALUES = 10_000_000

SUMMARY = "try every method on your data"
DESCRIPTION = """\
Try every method on the numeric columns of SOURCE, and report its bins,
inconsistency, test-then-train naive Bayes accuracy and time, beside no binning
and repeating the last label. The rows are held in memory: see --max-rows."""
EXAMPLES = """\
examples:
  try it on data that ships with river
    streambin compare river:ImageSegments
  on your own file, with fewer bins
    streambin compare data.csv --target class --ignore id --max-bins 8
  on the head of a pipe, for another program
    zcat log.jsonl.gz | streambin compare - --target class --max-rows 20000 --json
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help=f"{options.FILES}; or river:NAME")
    limit = f"use the first N rows (default: {MAX_ROWS:,}, or as many as hold {MAX_VALUES:,} numbers)"
    add("--max-rows", metavar="N", type=_positive, help=limit)
    add("--json", action="store_true", help="print JSON in place of the table")
    options.add_discretizer_flags(parser, without=("method", "output", *options.RULES))
    options.add_reading_flags(parser)


def execute(args: argparse.Namespace) -> None:
    from streambin.reports import comparison  # river's classifiers would slow the start of every command

    settings = options.settings(args)
    models = {name: NaiveBayes(options.discretizer(settings, method=name)) for name in methods.BY_NAME}
    for model in models.values():
        view_of(model.discretizer).hush("absent", "continuous", "unlearned")
    # The checker needs labels, so that it passes over none, but no bins.
    fields, checker = options.fields(args), options.discretizer(settings, refresh_every=10**12)
    fields.open(checker, None)
    sample, complete = _read(args, fields, checker)
    rows, features = len(sample.labels), list(sample.features())
    if not rows:
        raise StreambinError("there are no rows to compare the methods on")
    if not features:
        raise StreambinError("there is no numeric column to bin")
    if len(sample.classes) < 2:
        more = "" if complete else ": if the rows are sorted by class, shuffle them or raise --max-rows"
        found = f"only {names.shown(sample.classes[0])}" if sample.classes else "no label"
        raise StreambinError(
            f"comparing takes two classes, but {names.shown(fields.target)} holds {found}{more}"
        )
    if not complete:
        terminal.say(f"streambin: using the first {layout.plural(rows, 'row')}; --max-rows changes that")
    if len(sample.classes) > max(20, rows / 5):
        terminal.say(f"streambin: the target looks continuous: it has {len(sample.classes):,} classes")
    if text := sorted(view_of(checker).text, key=str):
        terminal.say(f"streambin: leaving out the columns that are not numbers: {binning_table.listed(text)}")

    with terminal.progress() as progress:
        scores, baselines = comparison.compare(sample, models, lambda done: progress(done, done / rows))
    if args.json:
        head = {"n_rows": rows, "complete": complete, "features": features, "classes": sample.classes}
        lists = {"methods": list(map(vars, scores)), "baselines": list(map(vars, baselines))}
        print(layout.as_json(head | lists))
    else:
        sizes = (rows, "row"), (len(features), "feature"), (len(sample.classes), "class")
        title = ("" if complete else "the first ") + ", ".join(layout.plural(*size) for size in sizes)
        show.print_report([comparison.section(title, scores, baselines)])


def _read(args: argparse.Namespace, fields: Fields, checker: Discretizer) -> tuple[Sample, bool]:
    """Return the first rows, and whether they are all. `checker` learns them, to find a bad one early."""
    if "://" in args.source:  # not repeated, since it may hold a password
        raise StreambinError("compare reads files and pipes: save some of the queue's messages to a file")
    source = sources.local(args.source, fields, options.reading(args))
    if fields.target is None:
        raise StreambinError("--target is needed: it names the column that holds the class")
    max_rows, max_values = (args.max_rows, math.inf) if args.max_rows else (MAX_ROWS, MAX_VALUES)
    sample = Sample()
    with contextlib.closing(source), terminal.progress() as progress:
        source.open(None)
        while (batch := sources.read(source, fields)) is not None:
            for message in batch:
                if len(sample.labels) >= max_rows or sample.n_values >= max_values:
                    return sample, False
                try:
                    x, y = fields.split(message)
                    checker.learn_one(x, y)
                except RecordError as error:
                    raise RecordError(f"{sources.where(source, message)}: {error}") from None
                sample.add(x, y)
            if not batch and not source.replays and len(sample.labels) >= max_rows:
                return sample, False  # a live pipe may never send the row that would tell
            progress(len(sample.labels), None)
    return sample, True


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("must be a whole number above 0")
    return int(text)
