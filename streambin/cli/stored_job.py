"""How `edit` and `promote` name the checkpoint that they change."""

import argparse
import os

from streambin.cli import options
from streambin.connectors.files import guard
from streambin.connectors.protocols import Store
from streambin.pipeline.checkpoint import Checkpoint
from streambin.snapshots import storage
from streambin.snapshots.state_file import FileStore
from streambin.worker import queues

HELP = "a state file, or the source of a job whose checkpoint is in a broker"


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a checkpoint in Kafka or Redis").add_argument
    add("--to", metavar="SINK", help="the job's sink")
    add("--publish", metavar="DEST", help="where the job publishes, if it has no sink")
    add("--state", metavar="FILE", help="the job's state file, to bring its copy up to date")
    for name in ("job", "source_options", "sink_options"):
        options.add_flag(add, name)


def store(args: argparse.Namespace, named: str, *, replaceable: bytes | None = None) -> tuple[Store, str]:
    """Return the store, and its name for messages. The state file may hold the `replaceable` snapshot."""

    def is_copy(path: str) -> bool:
        data = storage.read(path)
        return data == replaceable or queues.may_be_a_copy(Checkpoint.from_bytes(data).notes())

    if "://" in named or args.to or args.job or args.state or args.publish:
        if args.state:
            guard.check_replaceable(args.state, "a copy of a checkpoint in a broker", is_copy)
        return queues.broker_store(options.job(args, source=named))
    os.stat(named)  # or a lock file would be left beside a state that is not there
    return FileStore(named), named
