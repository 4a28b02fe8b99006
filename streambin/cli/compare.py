"""`streambin compare`: every method on the user's data."""

import argparse
import contextlib
from typing import Any

from streambin import methods
from streambin.cli import flags, options, show, terminal
from streambin.connectors import sources
from streambin.core import target_checks
from streambin.core.views import View
from streambin.errors import StreambinError
from streambin.estimators.classifiers import BY_NAME, method_for, wrapped
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.job.job import Job
from streambin.pipeline.feed import Destination, Feed
from streambin.pipeline.pipeline import Pipeline
from streambin.reports import comparison, layout, wording
from streambin.reports.sample import Sample
from streambin.reports.trials import Predictor
from streambin.schema import labels, names
from streambin.schema.message import Message

MAX_ROWS = 100_000
MAX_VALUES = 10_000_000
_NEVER = 10**12  # rows between two refreshes
# Variance needs a numeric target, and the fine CAMNA is tried only under a scorecard, whose default it is.
_USUAL_METHODS = [name for name in methods.BY_NAME if name not in ("variance", "camna-fine")]

DESCRIPTION = """\
Try every method, or several half-lives, on SOURCE, and rank them by how well a
classifier does with their bins. It predicts each row before it learns it.
The rows are held in memory: see --max-rows."""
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
    limit = f"use the first N rows (default: {MAX_ROWS:,}, or as many as hold {MAX_VALUES:,} values)"
    add("--max-rows", metavar="N", type=_positive, help=limit)
    add("--json", action="store_true", help="print JSON in place of the table")
    add = parser.add_argument_group("choosing").add_argument
    figures = [name.replace("_", "-") for name in comparison.RANKINGS]
    add(
        "--by",
        dest="ranking",  # A job would take `by` for its groups.
        choices=figures,
        type=_ranking,
        default="accuracy",
        help="the figure to rank by (default: accuracy)",
    )
    text = "the classifier (default: naive-bayes)"
    add("--model", choices=list(BY_NAME), type=_normalised, default="naive-bayes", help=text)
    text = "learn each label so many rows late, and give a scorecard that delay"
    add("--delay", metavar="ROWS", type=options.count, help=text)
    options.add_pairs_flag(add)
    add("--classes", help="the only labels, for a target that would look continuous", **flags.NAME_LIST)
    text = "the methods to try (default: all, or with --halflives camna)"
    add("--method", "--methods", dest="methods", metavar="A,B", type=_methods, action="extend", help=text)
    text = "half-lives to try, such as none,auto,1000,7d"
    add("--halflives", metavar="A,B", type=_halflives, action="extend", help=text)
    options.add_discretizer_flags(
        parser, without=("method", "output", "by", "max_groups", "quantiles", "names")
    )
    options.add_reading_flags(parser, "time_format")


def execute(args: argparse.Namespace) -> None:
    job, delay, by = options.job(args), args.delay or 0, args.ranking.replace("-", "_")
    arguments, candidates = _classifier_arguments(args), _candidates(args, job)
    # These bins check the rows as they are read, to find a bad one early. They never need cut points.
    checker = options.discretizer(job.settings, refresh_every=_NEVER)
    sample, target, is_whole = _read(job, checker, args.max_rows)
    identifiers = _identifiers(checker)
    for name in identifiers:
        sample.forget(name)
    rows, features = len(sample.labels), list(sample.features())
    _check_sample(sample, features, target, checker, is_whole)
    event = None if checker.event is None else labels.meant(str(checker.event), sample.classes)
    target_checks.check_event(event, sample.classes, more_to_come=False)
    target_checks.check_classes(view_of(checker).settings, sample.classes, rows)
    labelled = [row for row, label in enumerate(sample.labels) if label is not None]
    if labelled[-1] - labelled[0] < delay:
        raise StreambinError(f"with --delay {delay}, no label comes in time for any of the {rows:,} rows")
    if not is_whole:
        terminal.say(f"streambin: using the first {layout.plural(rows, 'row')}; --max-rows changes that")
    if not features:
        terminal.say("streambin: there is only text, so the methods tie; --categorical auto groups it")
    if identifiers:
        terminal.say(f"streambin: leaving out the identifiers: {wording.listed(identifiers)}")

    tried: list[tuple[Predictor, View]] = []
    for bins in candidates:
        bins.event = event
        tried.append((_quiet(args.model, bins, **arguments), view_of(bins)))
    with terminal.progress() as progress:
        found = comparison.compare(sample, tried, _quiet("naive-bayes", Discretizer()), by, delay, progress)
    _print(args, found, sample, features, is_whole)


def _quiet(model: str, bins: Discretizer, **arguments: int) -> Pipeline:
    """Return a classifier that does not repeat the notes that were given as the rows were read."""
    view_of(bins).hush("absent", "continuous", "event", "text", "unlearned")
    return Pipeline(wrapped(model, bins, **arguments))


def _print(
    args: argparse.Namespace,
    found: comparison.Comparison,
    sample: Sample,
    features: list[Any],
    is_whole: bool,
) -> None:
    rows, delay, by = len(sample.labels), args.delay or 0, args.ranking.replace("-", "_")
    if args.json:
        head = {"n_rows": rows, "complete": is_whole, "features": features, "classes": sample.classes}
        lists = {"methods": list(map(vars, found.methods)), "baselines": list(map(vars, found.baselines))}
        choices = {"model": args.model, "delay": delay, "by": by, "majority": found.majority}
        print(layout.as_json(head | lists | choices))
        return
    sizes = (rows, "row"), (len(features), "feature"), (len(sample.classes), "class")
    title, advice = ", ".join(layout.plural(*size) for size in sizes), ""
    if not is_whole:
        title = f"the first {title}"
    if by == "accuracy":
        advice = ": rank with --by log-loss or --by auc"
    else:
        title += f", ranked by {args.ranking}"
    show.print_report([comparison.section(title, found, args.model, delay, advice)])


def _candidates(args: argparse.Namespace, job: Job) -> list[Discretizer]:
    """Return new bins for each method and half-life that is to be tried."""
    if args.halflives and job.halflife is not None:
        raise StreambinError("--halflife and --halflives cannot both be given: list it among --halflives")
    others = [] if args.halflives else _USUAL_METHODS
    return [
        options.discretizer(job.settings, method=method, halflife=halflife)
        for method in dict.fromkeys(args.methods or [*others, method_for(args.model)])
        for halflife in dict.fromkeys(args.halflives or [job.halflife])
    ]


def _identifiers(checker: Discretizer) -> list[Any]:
    """Return the categorical columns that prove to hold identifiers."""
    if not checker.rules:
        return []
    checker.refresh()  # A model judges its categories only then.
    view = view_of(checker)
    return sorted(filter(view.is_identifier, view.numeric), key=str)


def _check_sample(
    sample: Sample, features: list[Any], target: Any, checker: Discretizer, is_whole: bool
) -> None:
    if not sample.labels:
        raise StreambinError("there are no rows to compare the methods on")
    if not (features or view_of(checker).text - {checker.time}):
        raise StreambinError("there is no column of numbers or text to learn from")
    if len(sample.classes) < 2:
        advice = "" if is_whole else ": if the rows are sorted by class, shuffle them or raise --max-rows"
        held = f"only {names.shown(sample.classes[0])}" if sample.classes else "no label"
        raise StreambinError(f"comparing takes two classes, but {names.shown(target)} holds {held}{advice}")


def _classifier_arguments(args: argparse.Namespace) -> dict[str, int]:
    if args.model == "scorecard":
        given = {"delay": args.delay, "pairs": args.pairs}
        return {name: value for name, value in given.items() if value is not None}
    if args.pairs is not None:
        raise StreambinError("--pairs is a setting of a scorecard: pass --model scorecard, or leave it out")
    return {}


def _read(job: Job, checker: Discretizer, max_rows: int | None) -> tuple[Sample, Any, bool]:
    """Return the first rows as a run with a classifier reads them, their target, and whether they are all."""
    path = str(job.source)
    if "://" in path:  # not repeated, since it may hold a password
        raise StreambinError("compare reads files and pipes: save some of the queue's messages to a file")
    source = sources.local(path, job.reading)
    feed = Feed(sources.options_for(source, job.field_options), job.classes)
    if feed.options.target is None:
        raise StreambinError("--target is needed: it names the column that holds the class")
    feed.open(checker, for_classifier=True)
    view_of(checker).hush("event")
    sample = Sample(checker.time, view_of(checker).is_categorical)

    def is_full() -> bool:
        if max_rows is not None:
            return len(sample.labels) >= max_rows
        return len(sample.labels) >= MAX_ROWS or sample.n_values >= MAX_VALUES

    def keep(message: Message) -> bool:
        """Add a record to the sample, or return False if that is full."""
        if is_full():
            return False
        row = feed.take(message, Destination())
        assert row is not None  # Only a job with a key has late labels.
        sample.add(row.to_learn, row.label)
        if row.change is not None:
            for name in row.change.stale:
                sample.forget(name)
        return True

    batches = sources.each_record(source, feed.reader, keep, survey=feed.survey)
    with contextlib.closing(batches), terminal.progress() as progress:
        for kept in batches:
            # A live pipe may never send the row that would tell whether there are more.
            if not all(kept) or (is_full() and not (kept or source.replays)):
                return sample, feed.roles.target, False
            progress(len(sample.labels), None)
    return sample, feed.roles.target, True


def _normalised(text: str) -> str:
    word = "-".join(text.lower().replace("_", " ").split())
    return {"logloss": "log-loss", "information-value": "iv"}.get(word, word)


def _ranking(text: str) -> str:
    """In `run`, this flag names the columns of a group."""
    figures = [name.replace("_", "-") for name in comparison.RANKINGS]
    if (figure := _normalised(text)) not in figures:
        reason = "compare does not keep bins by group, since its classifiers need one set of bins"
        raise argparse.ArgumentTypeError(f"must be one of {', '.join(figures)}: {reason}")
    return figure


def _methods(text: str) -> list[str]:
    named = list(map(_normalised, text.split(",")))
    known = [*_USUAL_METHODS, method_for("scorecard")]
    if "variance" in named:
        raise argparse.ArgumentTypeError(
            "compare ranks methods for classes, and variance is the only one for a number to predict:"
            " use streambin run --method variance"
        )
    if not set(named) <= set(known):
        raise argparse.ArgumentTypeError(f"must be some of {', '.join(known)}")
    return named


def _halflives(text: str) -> list[Any]:
    return [
        None if _normalised(one) in ("none", "never") else options.halflife(one) for one in text.split(",")
    ]


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("must be a whole number above 0")
    return int(text)
