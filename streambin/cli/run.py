"""`streambin run`: bin a file, a pipe or a queue."""

import argparse
import contextlib
import dataclasses
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any

from streambin import worker
from streambin.cli import options, terminal
from streambin.connectors.brokers.base import BrokenCheckpoint
from streambin.connectors.protocols import Tabular
from streambin.errors import RecordError, SnapshotError, StreambinError
from streambin.estimators import classifiers
from streambin.estimators.discretizer import Discretizer
from streambin.pipeline.waiting import DEFAULT_WAIT, Wait, checked_wait
from streambin.reports import layout
from streambin.schema.fields import MAX_NEW_FIELDS
from streambin.schema.preview import Preview
from streambin.worker import health, logs, reloading
from streambin.worker.routing import Queues, Route

SUMMARY = "bin a file, a pipe or a queue"
DESCRIPTION = """\
Bin each row of SOURCE with the bins so far, then learn from it. The target and
the columns that are not numbers pass through."""
EXAMPLES = """\
examples:
  try it on data that ships with river
    streambin run river:ImageSegments --to binned.csv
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


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        metavar="SOURCE",
        help=f"{options.FILES}; river:NAME; or a kafka://, redis://, amqp://, mqtt:// or nats:// address",
    )
    add("--to", metavar="SINK", default="-", help="a file or a queue's address (default: standard output)")
    add("--state", metavar="FILE", help="restore the model from FILE if it exists, and checkpoint to it")
    add("--frozen", action="store_true", help="only bin, from the first row, and leave the state alone")
    add("--rejects", metavar="DEST", help="send bad rows to this file or queue, and carry on")
    add("--history", metavar="DEST", help="record each change of the bins in this .jsonl file or queue")
    add("--escape-formulas", action="store_true", help="put ' before text that a spreadsheet would run")
    add("--classes", help="the only labels; a row with another is a bad row", **options.NAME_LIST)
    limit = f"the most new fields that a record after the first may bring (default: {MAX_NEW_FIELDS:,})"
    add("--max-new-fields", metavar="N", type=options.count, help=limit)
    add = parser.add_argument_group("late labels and predictions").add_argument
    add("--key", metavar="COLUMN", help="the column that a row shares with its label, which comes later")
    text = f"how long a row waits for its label: rows, or a time such as 2h (default: {DEFAULT_WAIT:,} rows)"
    add("--wait", metavar="ROWS", type=_wait, help=text)
    text = f"add a prediction and its probability to each row: {', '.join(classifiers.BY_NAME)}"
    add("--model", metavar="NAME", choices=list(classifiers.BY_NAME), type=str.lower, help=text)
    text = "give the scorecard short memories, for labels that come so many rows late; 0: at once"
    add("--delay", metavar="ROWS", type=options.count, help=text)
    options.add_pairs_flag(add)
    add = parser.add_argument_group("operating").add_argument
    add(
        "--config",
        metavar="FILE",
        help="a TOML file of flags and [[rule]] tables, which these flags override",
    )
    add("--follow", action="store_true", help="keep reading a file as it grows, and across its rotations")
    text = "where a job's first run starts: oldest (default), newest, a time, or how long ago, such as 2h"
    add("--start-at", metavar="WHEN", help=text)
    text = "serve Prometheus metrics and /healthz; a bare port is on 127.0.0.1"
    add("--metrics", metavar="HOST:PORT", type=_address, help=text)
    add("--log-format", choices=logs.FORMATS, type=str.lower, help="json: one object a line (default: text)")
    options.add_discretizer_flags(parser)
    options.add_reading_flags(parser)
    add = parser.add_argument_group("queues").add_argument
    add("--stop-at-end", action="store_true", help="exit once the queue, or a followed file, is drained")
    add("--accept-gap", action="store_true", help="carry on past messages lost to retention or trimming")
    options.add_job_flags(add)


def _address(text: str) -> str:
    try:
        health.address(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error).partition(" ")[2]) from None
    return text


def _wait(text: str) -> Wait:
    try:
        return checked_wait(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error).partition(" ")[2]) from None


def execute(args: argparse.Namespace) -> None:
    settings = options.settings(args)
    fresh = None if args.frozen else _fresh(args, settings)
    own = "frozen", "classes", "max_new_fields", "key", "wait"
    fields = options.fields(args, **{name: getattr(args, name) for name in own})
    reading = options.reading(args)
    clients = dict(args.source_option), dict(args.sink_option)
    queues = Queues(args.stop_at_end, args.accept_gap, args.job, clients[0], clients[1], args.start_at)
    reloads = bool(args.frozen and args.state) and hasattr(signal, "SIGHUP")
    with _stop_on_signal() as stop, reloading.requests(reloads) as reload:
        route = Route(
            args.source,
            args.to,
            args.rejects,
            args.state,
            fields,
            reading,
            queues,
            stop,
            args.escape_formulas,
            args.history,
            args.follow,
        )
        stated = settings | {
            name: getattr(args, name) for name in ("ignore", "key", "model", "delay", "pairs")
        }
        result = _work(args, route, fresh, stated, reload)
    _report(args, result, fields.preview, stopped=stop.is_set())


def _fresh(args: argparse.Namespace, settings: dict[str, Any]) -> Discretizer | None:
    """Return the model to start with. Flags that only repeat some of a state's need not make one."""
    try:
        return options.discretizer({"method": classifiers.method_for(args.model)} | settings)
    except StreambinError:
        if (
            settings.keys() & {"rules", "halflife"}
            and args.state
            and os.path.isfile(args.state)
            and os.path.getsize(args.state)
        ):
            return None
        raise


def _work(
    args: argparse.Namespace,
    route: Route,
    fresh: Discretizer | None,
    stated: dict[str, Any],
    reload: reloading.Request | None,
) -> worker.Result:
    share_read = route.source.share_read if isinstance(route.source, Tabular) else lambda: None
    try:
        pulses = route.queue or route.follows or logs.is_json()
        with terminal.progress(hidden=pulses or (args.to == "-" and os.isatty(1))) as show:
            progress = None if pulses else lambda done: show(done.rows, share_read())
            return worker.Worker(route, fresh, stated, progress, metrics=args.metrics, reload=reload).run()
    except RecordError as error:
        raise RecordError(f"{error} (--rejects FILE sets such rows aside)") from None
    except BrokenCheckpoint:
        raise
    except SnapshotError as error:
        raise SnapshotError(f"{args.state}: {error}" if args.state else error) from None


def _report(args: argparse.Namespace, result: worker.Result, table: Preview | None, *, stopped: bool) -> None:
    model = result.discretizer
    terminal.summarize(model)
    if result.labels is not None:
        counts = dataclasses.asdict(result.labels)
        shown = [f"{name} {n:,}" for name, n in counts.items() if n or name in ("waiting", "matched")]
        terminal.say(f"labels: {', '.join(shown)}", "labels", **counts)
    if (scores := result.scores) is not None and scores.count:
        text = f"accuracy {scores.accuracy:.2%} and log loss {scores.log_loss:.4f}"
        figures = {"scored": scores.count, "accuracy": scores.accuracy, "log_loss": scores.log_loss}
        terminal.say(f"predictions: {text} over {layout.plural(scores.count, 'label')}", "scores", **figures)
    facts = [f"{'stopped after' if stopped else 'binned'} {layout.plural(result.rows, 'row')}"]
    if result.rejected:
        facts.append(f"rejected {result.rejected:,}")
    if table and table.skipped and not table.resumed:
        facts.append(f"skipped {layout.plural(table.skipped, 'line')} above the rows")
    if args.state:
        total = layout.plural(model.n_rows, "row")
        facts.append(f"{args.state} {'is unchanged, at' if args.frozen else 'has learned'} {total}")
    terminal.say("; ".join(facts), "summary", rows=result.rows, rejects=result.rejected, stopped=stopped)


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
