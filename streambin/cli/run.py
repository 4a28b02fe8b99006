"""`streambin run`: bin a file, a pipe or a queue."""

import argparse
import contextlib
import dataclasses
import os
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from streambin.cli import flags, options, terminal
from streambin.cli.next_steps import NextSteps
from streambin.connectors.brokers.base import BrokenCheckpoint
from streambin.errors import JobFileError, RecordError, SnapshotError, StreambinError
from streambin.estimators.discretizer import view_of
from streambin.job.job import Job
from streambin.job.options import OPTIONS
from streambin.pipeline.counts import Scores
from streambin.reports import layout
from streambin.reports.findings import Findings
from streambin.schema import names
from streambin.worker import logs, running
from streambin.worker.loop import Result

DESCRIPTION = """\
Bin each row of SOURCE with the bins so far, then learn from it. The target and
the columns that are not numbers pass through. The rows go to standard output,
unless --to names another place, or --publish asks for the model alone."""
EXAMPLES = """\
examples:
  try it on data that ships with river
    streambin run river:ImageSegments --state segments.bin --to /dev/null
  learn once, then bin the whole file with the final bins
    streambin run data.csv --target class --ignore id --state model.bin --to /dev/null
    streambin run data.csv --state model.bin --frozen --to binned.csv
  bins for a scorecard, with text columns grouped
    streambin run loans.csv --target bad --event 1 --trend auto --min-share 0.05 --categorical auto
  follow a log that has no class, forgetting old values
    streambin run log.jsonl --follow --method quantile --halflife 10000
  consume a queue
    streambin run kafka://localhost:9092/raw --to kafka://localhost:9092/binned --target class
"""
_MORE = """\
--help-all also lists the flags for forgetting, rules, late labels, reading odd
files, queues and monitoring.
"""
_UNUSUAL_LABELS = {
    "held": "labels that are waiting for their row",
    "early": "matched labels that came before their row",
    "twice": "labels that were ignored, since their key had one already",
    "late": "labels that came after their row had stopped waiting; see --wait",
    "never": "rows whose wait ended with no label",
    "unmatched": "labels whose row never came, and messages for a waiting row that had no label",
    "repeated": "rows whose wait ended because another row had the same key",
    "keyless": "rows with no key, which could not wait for a label",
}


class _ShortHelp(argparse.Action):
    """Prints the help of a parser that has only the common flags."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        short = argparse.ArgumentParser(
            parser.prog,
            parser.usage,
            DESCRIPTION,
            f"{EXAMPLES}\n{_MORE}",
            formatter_class=parser.formatter_class,
            add_help=False,
        )
        short.add_argument("source", metavar="SOURCE", help=OPTIONS["source"].help)
        add = short.add_argument_group("common flags").add_argument
        for name, option in OPTIONS.items():
            if option.common and name != "source":
                options.add_flag(add, name)
        short.print_help()
        parser.exit()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SOURCE [flags]"
    parser.set_defaults(refuse=parser.error)
    add = parser.add_argument
    add("source", metavar="SOURCE", nargs="?", help=OPTIONS["source"].help)
    add("-h", "--help", action=_ShortHelp, nargs=0, help="show the common flags")
    add("--help-all", action="help", help="show every flag")
    # With no defaults, a flag that is left out cannot override a job's file.
    options.add_flags(parser, [name for name in OPTIONS if name != "source"], default=None)
    for name, option in OPTIONS.items():
        if option.kind.shape == "switch":  # Nothing else could override a file's "true".
            add(
                flags.flag(f"no_{name}"),
                dest=name,
                action="store_false",
                default=None,
                help=argparse.SUPPRESS,
            )


def execute(args: argparse.Namespace) -> None:
    job = _job(args)
    if job.log_format is not None:  # It may come from the job's file, and holds for a closing error too.
        logs.switch(job.log_format)
    with _stop_on_signal() as stop:
        result = _work(job, stop)
    found = terminal.summarize(result.model, result.target, result.not_binned)
    if found.features and result.rows and not logs.is_json():
        if not job.frozen:
            _advise(job, result, found, NextSteps(job, args.program, args.typed))
        elif found.is_ranked:
            terminal.say("the table describes the rows that the model has learned, and not those of this run")
    _report(job, result, stopped=stop.is_set())
    if result.all_rejected:
        raise StreambinError("every row was rejected: the reasons are in the file or queue of rejects")


def _job(args: argparse.Namespace) -> Job:
    """Return the job. A slip in its file ends the command as a wrong flag does."""
    refuse: Callable[[str], NoReturn] = args.refuse
    try:
        job = options.job(args, to="-")
    except JobFileError as error:
        refuse(str(error))
    if job.source is None:
        where = ", here or as source in the file" if job.config else ""
        refuse(f"the following arguments are required: SOURCE{where}")
    return job


def _work(job: Job, stop: threading.Event) -> Result:
    reloads = job.frozen and bool(job.state) and job.subscribe is None and hasattr(signal, "SIGHUP")
    logs_progress = job.lasts or logs.is_json()
    rows_on_screen = job.to == "-" and os.isatty(1)
    try:
        with terminal.progress(hidden=logs_progress or rows_on_screen) as bar:
            return running.execute(job, stop=stop, reload=reloads, progress=None if logs_progress else bar)
    except RecordError as error:
        raise RecordError(f"{error} (--rejects FILE sets such rows aside)") from None
    except BrokenCheckpoint:  # It is in a broker, and names its own place.
        raise
    except SnapshotError as error:
        raise SnapshotError(f"{job.state}: {error}" if job.state else error) from None


def _advise(job: Job, result: Result, found: Findings, steps: NextSteps) -> None:
    """Say what a run has learned, and what to try next."""
    best, advice = found.best(), [steps.to_see_the_bins()]
    if not (found.is_ranked or found.summary.classes or result.target):
        best[0] += "; --target COLUMN names the labels"
    if _began_uncut(job, result, found):
        if job.to is not None and job.to != os.devnull:
            place = "the output" if job.to == "-" else job.to
            advice.append(
                f"{place} starts with rows that were binned on arrival, before any cut point was found"
            )
        advice.append(steps.to_use_the_final_bins())
    if lines := list(filter(None, advice)):
        best += ["", *lines]
    for line in "", *best, "":
        terminal.say(line)


def _began_uncut(job: Job, result: Result, found: Findings) -> bool:
    """Tell whether this run wrote a file or a pipe from its model's first row, and has found cut points."""
    view = view_of(result.discretizer)
    if job.lasts or "://" in str(job.to) or view.rows > result.rows:
        return False
    cut = [feature.name for feature in found.features if feature.cut_points]
    return any(view.settings.of(name).cuts is None for name in cut)


def _report(job: Job, result: Result, *, stopped: bool) -> None:
    model = result.discretizer
    if result.labels is not None:
        counts = dataclasses.asdict(result.labels)
        shown = [f"{name} {n:,}" for name, n in counts.items() if n or name in ("waiting", "matched")]
        terminal.say(f"labels: {', '.join(shown)}", "labels", **counts)
        if not logs.is_json():
            for name in filter(counts.get, _UNUSUAL_LABELS):
                terminal.say(f"  {name}: {_UNUSUAL_LABELS[name]}")
    if (scores := result.scores) is not None and scores.count:
        _report_scores(scores)
    done = "binned"
    if job.to is None:
        done = "read" if result.labels is not None and result.labels.waiting else "learned"
    facts = [f"{'stopped after' if stopped else done} {layout.plural(result.rows, 'row')}"]
    if result.rejected:
        facts.append(f"rejected {result.rejected:,}")
    if result.skipped:
        facts.append(f"skipped {layout.plural(result.skipped, 'line')} above the rows")
    if result.published is not None:
        facts.append(f"published version {result.published}")
    if job.subscribe is not None:
        facts.append(f"the model was at version {result.version}" if result.version else "there was no model")
    elif job.state:
        total = layout.plural(model.n_rows, "row")
        facts.append(f"{job.state} {'is unchanged, at' if job.frozen else 'has learned'} {total}")
    terminal.say("; ".join(facts), "summary", rows=result.rows, rejects=result.rejected, stopped=stopped)


def _report_scores(scores: Scores) -> None:
    """Where the event is rare, accuracy says nothing, so the event's figures have a line of their own."""
    text = f"accuracy {scores.accuracy:.2%} and log loss {scores.log_loss:.4f}"
    figures = {"scored": scores.count, "accuracy": scores.accuracy, "log_loss": scores.log_loss}
    terminal.say(f"predictions: {text} over {layout.plural(scores.count, 'label')}", "scores", **figures)
    if scores.of_event is None:
        return
    found = scores.of_event.overall()
    auc, mean, rate = found.auc, found.mean_prediction or 0.0, found.event_rate or 0.0
    text = "no AUC with one class" if auc is None else f"AUC {auc:.4f}"
    text += f"; mean prediction {100 * mean:.3g}% against an event rate of {100 * rate:.3g}%"
    event = names.shown(scores.of_event.event)
    terminal.say(f"event {event}: {text}", "event_scores", auc=auc, mean_prediction=mean, event_rate=rate)


@contextlib.contextmanager
def _stop_on_signal() -> Iterator[threading.Event]:
    """Yield an event that SIGINT or SIGTERM sets. A second SIGINT ends the process at once."""
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)
        stop.set()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
