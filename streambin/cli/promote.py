"""`streambin promote`: give a learning job another model."""

import argparse

from streambin.cli import stored_job, terminal
from streambin.connectors import published
from streambin.connectors.brokers.base import BrokenCheckpoint
from streambin.errors import SnapshotError
from streambin.pipeline.checkpoint import Checkpoint
from streambin.reports import layout
from streambin.worker import promoting

DESCRIPTION = """\
Make MODEL the one that a learning job goes on with. The job keeps its place in
every source, and the rows that wait for their labels. Stop its worker first,
and start it again afterwards."""
EXAMPLES = """\
examples:
  streambin promote better.bin model.bin
  for a checkpoint in a broker, give the source and sink of its job
    streambin promote better.bin kafka://localhost:9092/raw --to kafka://localhost:9092/binned
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("promoted", metavar="MODEL", help="a state, a saved model, or a published one")
    parser.add_argument("into", metavar="STATE", help=stored_job.HELP)
    stored_job.add_flags(parser)


def execute(args: argparse.Namespace) -> None:
    name = published.name_of(args.promoted)
    try:
        data = published.read(args.promoted)
        Checkpoint.from_bytes(data)
    except SnapshotError as error:
        raise SnapshotError(f"{name}: {error}") from None
    store, where = stored_job.store(args, args.into, replaceable=data)
    try:
        done = promoting.promote(store, where, data)
    except BrokenCheckpoint:  # It names its own place.
        raise
    except SnapshotError as error:
        raise SnapshotError(f"{where}: {error}") from None
    terminal.summarize(done.model)
    kept = "its place"
    if done.waiting is not None:
        kept += f" and {layout.plural(done.waiting.n_rows, 'waiting row')}"
    rows = layout.plural(done.discretizer.n_rows, "row")
    terminal.say(f"{where} has the model of {name}, which has learned {rows}, and keeps {kept}")
