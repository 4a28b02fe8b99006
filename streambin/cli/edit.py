"""`streambin edit`: take features or classes out of a state."""

import argparse
import os

from streambin.cli import options, terminal
from streambin.connectors.files import guard
from streambin.connectors.protocols import Store
from streambin.errors import SnapshotError, StreambinError
from streambin.pipeline.checkpoint import Checkpoint
from streambin.reports import layout
from streambin.schema import names
from streambin.snapshots import storage
from streambin.snapshots.state_file import FileStore
from streambin.worker import editing, queues

DESCRIPTION = """\
Make a state forget features or classes. It keeps its place in every source, so
the next run goes on where the last one stopped. Stop the worker first."""
EXAMPLES = """\
examples:
  streambin edit model.bin --drop-feature status --drop-class spamm
  a checkpoint in a broker is named as the run that wrote it
    streambin edit kafka://localhost:9092/raw --to kafka://localhost:9092/binned --drop-feature status
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "edited", metavar="STATE", help="a state file, or the source of a job whose checkpoint is in a broker"
    )
    for noun, metavar in (("feature", "NAME"), ("class", "LABEL")):
        text = f"a {noun} to forget; may be repeated"
        add(f"--drop-{noun}", metavar=metavar, action="append", default=[], help=text)
    add = parser.add_argument_group("a checkpoint in Kafka or Redis").add_argument
    add("--to", metavar="SINK", help="the job's sink")
    add("--state", metavar="FILE", help="the job's state file, to bring its copy up to date")
    for name in ("job", "source_options", "sink_options"):
        options.add_flag(add, name)


def execute(args: argparse.Namespace) -> None:
    if not (args.drop_feature or args.drop_class):
        raise StreambinError("there is nothing to do: pass --drop-feature NAME or --drop-class LABEL")
    store, where = _store(args)
    try:
        done = editing.drop(store, where, args.drop_feature, args.drop_class)
    except SnapshotError as error:
        raise SnapshotError(f"{where}: {error}") from None
    if isinstance(store, FileStore) and done.notes:
        terminal.warn_if_copy(done.notes, "to change that, name the job's source and --to")
    terminal.summarize(done.model)
    dropped = names.listed([*done.features, *done.classes])
    terminal.say(f"dropped {dropped}; {where} has learned {layout.plural(done.model.n_rows, 'row')}")


def _is_copy(path: str) -> bool:
    return queues.may_be_a_copy(Checkpoint.from_bytes(storage.read(path)).notes())


def _store(args: argparse.Namespace) -> tuple[Store, str]:
    if "://" in args.edited or args.to or args.job or args.state:
        if args.state:
            guard.check_replaceable(args.state, "a copy of a checkpoint in a broker", _is_copy)
        return queues.broker_store(options.job(args, source=args.edited))
    os.stat(args.edited)  # or a lock file would be left beside a state that is not there
    return FileStore(args.edited), args.edited
