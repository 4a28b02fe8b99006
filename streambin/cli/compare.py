"""`streambin compare`: every method on the user's data."""

import argparse
import contextlib
import math
from typing import Any

from streambin import methods
from streambin.cli import options, show, terminal
from streambin.connectors import sources
from streambin.core import target_checks
from streambin.errors import RecordError, StreambinError
from streambin.estimators.classifiers import BY_NAME, method_for, wrapped
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.reports import binning_table, comparison, layout
from streambin.reports.sample import Sample
from streambin.schema import labels, names
from streambin.schema.fields import Fields

MAX_ROWS = 100_000
MAX_VALUES = 10_000_000
# Variance needs a numeric target, and the fine CAMNA is tried only under a scorecard, whose default it is.
_USUAL_METHODS = [name for name in methods.BY_NAME if name not in ("variance", "camna-fine")]

SUMMARY = "try every method on your data"
DESCRIPTION = """\
Try every method, or several half-lives, on the columns of SOURCE. A
classifier is tested on each row before it learns it. The report has its
accuracy, log loss, AUC and time, and the bins' inconsistency and information
value, beside no binning and repeating the last label. The rows are held in
memory: see --max-rows."""
EXAMPLES = """\
examples:
  try it on data that ships with river
    streambin compare river:ImageSegments
  on your own file, with fewer bins and a rare class
    streambin compare data.csv --target class --ignore id --max-bins 8 --by log-loss
  under a scorecard's rules, with the text columns too
    streambin compare loans.csv --target bad --trend auto --categorical auto --by auc
  how fast to forget, when labels come 200 rows late
    streambin compare data.csv --target class --halflives none,auto,1000 --delay 200
  on the head of a pipe, for another program
    zcat log.jsonl.gz | streambin compare - --target class --max-rows 20000 --json
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help=f"{options.FILES}; or river:NAME")
    limit = f"use the first N rows (default: {MAX_ROWS:,}, or as many as hold {MAX_VALUES:,} numbers)"
    add("--max-rows", metavar="N", type=_positive, help=limit)
    add("--json", action="store_true", help="print JSON in place of the table")
    add = parser.add_argument_group("choosing").add_argument
    figures = [name.replace("_", "-") for name in comparison.RANKINGS]
    add("--by", choices=figures, type=_word, default="accuracy", help="what ranks them (default: accuracy)")
    text = "the classifier (default: naive-bayes)"
    add("--model", choices=list(BY_NAME), type=_word, default="naive-bayes", help=text)
    text = "learn each label so many rows late; also a scorecard's delay, without which it is steady"
    add("--delay", metavar="ROWS", type=options.count, help=text)
    options.add_pairs_flag(add)
    add("--classes", help="the only labels, for a target that would look continuous", **options.NAME_LIST)
    text = "the methods to try (default: all, or with --halflives camna)"
    add("--method", "--methods", dest="methods", metavar="A,B", type=_methods, action="extend", help=text)
    text = "half-lives to try, such as none,auto,1000,7d"
    add("--halflives", metavar="A,B", type=_halflives, action="extend", help=text)
    options.add_discretizer_flags(parser, without=("method", "output"))
    options.add_reading_flags(parser)


def execute(args: argparse.Namespace) -> None:
    settings, delay = options.settings(args), args.delay or 0
    arguments = _classifier_arguments(args)
    if args.halflives and "halflife" in settings:
        raise StreambinError("--halflife and --halflives cannot both be given: list it among --halflives")
    discretizers = [
        options.discretizer(settings, method=method, halflife=halflife)
        for method in dict.fromkeys(
            args.methods or [*([] if args.halflives else _USUAL_METHODS), method_for(args.model)]
        )
        for halflife in dict.fromkeys(args.halflives or [settings.get("halflife")])
    ]
    # The checker needs labels, so that it passes over none, but no bins.
    fields, checker = (
        options.fields(args, classes=args.classes),
        options.discretizer(settings, refresh_every=10**12),
    )
    fields.open(checker, None)
    view_of(checker).hush("event")
    sample, complete = _read(args, fields, checker)
    if checker.rules:
        checker.refresh()  # which finds the identifiers
        sample.omitted.update(filter(view_of(checker).is_identifier, view_of(checker).numeric))
    rows, features = len(sample.labels), list(sample.features())
    text = sorted(view_of(checker).text - {checker.time}, key=str)
    advice = "; --categorical auto groups text" * (bool(text) and not checker.rules)
    if not rows:
        raise StreambinError("there are no rows to compare the methods on")
    if not features:
        raise StreambinError(f"there is no numeric column to bin{advice}")
    if len(sample.classes) < 2:
        more = "" if complete else ": if the rows are sorted by class, shuffle them or raise --max-rows"
        held = f"only {names.shown(sample.classes[0])}" if sample.classes else "no label"
        raise StreambinError(
            f"comparing takes two classes, but {names.shown(fields.target)} holds {held}{more}"
        )
    event = None if checker.event is None else labels.meant(str(checker.event), sample.classes)
    target_checks.check_event(event, sample.classes, more_to_come=False)
    target_checks.check_classes(view_of(checker).settings, sample.classes, rows)
    labelled = [row for row, label in enumerate(sample.labels) if label is not None]
    if labelled[-1] - labelled[0] < delay:
        raise StreambinError(
            f"with --delay {args.delay}, no label comes in time for any of the {rows:,} rows"
        )
    if not complete:
        terminal.say(f"streambin: using the first {layout.plural(rows, 'row')}; --max-rows changes that")
    if text:
        left = binning_table.listed(text)
        terminal.say(f"streambin: leaving out the columns that are not numbers: {left}{advice}")
    if sample.omitted:
        left = binning_table.listed(sorted(sample.omitted, key=str))
        terminal.say(f"streambin: leaving out the identifiers: {left}")

    for bins in discretizers:
        bins.event = event
        view_of(bins).hush("absent", "continuous", "event", "unlearned")
    models = [(wrapped(args.model, bins, **arguments), view_of(bins)) for bins in discretizers]
    by = args.by.replace("-", "_")
    with terminal.progress() as progress:
        found = comparison.compare(sample, models, by, delay, progress)
    if args.json:
        head = {"n_rows": rows, "complete": complete, "features": features, "classes": sample.classes}
        lists = {"methods": list(map(vars, found.methods)), "baselines": list(map(vars, found.baselines))}
        choices = {"model": args.model, "delay": delay, "by": by, "majority": found.majority}
        print(layout.as_json(head | lists | choices))
    else:
        sizes = (rows, "row"), (len(features), "feature"), (len(sample.classes), "class")
        title = ("" if complete else "the first ") + ", ".join(layout.plural(*size) for size in sizes)
        title += f", ranked by {args.by}" * (by != "accuracy")
        advice = ": rank with --by log-loss or --by auc" * (by == "accuracy")
        show.print_report([comparison.section(title, found, args.model, delay, advice)])


def _classifier_arguments(args: argparse.Namespace) -> dict[str, int]:
    if args.model == "scorecard":
        given = {"delay": args.delay, "pairs": args.pairs}
        return {name: value for name, value in given.items() if value is not None}
    if args.pairs is not None:
        raise StreambinError("--pairs is a setting of a scorecard: pass --model scorecard, or leave it out")
    return {}


def _read(args: argparse.Namespace, fields: Fields, checker: Discretizer) -> tuple[Sample, bool]:
    """Return the first rows, and whether they are all. `checker` learns them, to find a bad one early."""
    if "://" in args.source:  # not repeated, since it may hold a password
        raise StreambinError("compare reads files and pipes: save some of the queue's messages to a file")
    source = sources.local(args.source, fields, options.reading(args))
    if fields.target is None:
        raise StreambinError("--target is needed: it names the column that holds the class")
    max_rows, max_values = (args.max_rows, math.inf) if args.max_rows else (MAX_ROWS, MAX_VALUES)
    sample = Sample(checker.time, view_of(checker).is_categorical)
    with contextlib.closing(source), terminal.progress() as progress:
        source.open(None)
        while (batch := sources.read(source, fields)) is not None:
            for message in batch:
                if len(sample.labels) >= max_rows or sample.n_values >= max_values:
                    return sample, False
                try:
                    x, y = fields.split(message)
                    if checker.time is not None:
                        x[checker.time] = fields.teacher.time_of(message)
                    checker.learn_one(x, y)
                except RecordError as error:
                    raise RecordError(f"{sources.where(source, message)}: {error}") from None
                sample.add(x, y)
            if not batch and not source.replays and len(sample.labels) >= max_rows:
                return sample, False  # a live pipe may never send the row that would tell
            progress(len(sample.labels), None)
    return sample, True


def _word(text: str) -> str:
    word = "-".join(text.lower().replace("_", " ").split())
    return {"logloss": "log-loss", "information-value": "iv"}.get(word, word)


def _methods(text: str) -> list[str]:
    named = list(map(_word, text.split(",")))
    known = [*_USUAL_METHODS, method_for("scorecard")]
    if not set(named) <= set(known):
        raise argparse.ArgumentTypeError(f"must be some of {', '.join(known)}")
    return named


def _halflives(text: str) -> list[Any]:
    return [None if _word(one) in ("none", "never") else options.halflife(one) for one in text.split(",")]


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("must be a whole number above 0")
    return int(text)
