"""`streambin edit`: take features, classes or groups out of a state."""

import argparse

from streambin.cli import stored_job, terminal
from streambin.errors import SnapshotError, StreambinError
from streambin.reports import layout
from streambin.schema import names
from streambin.snapshots.state_file import FileStore
from streambin.worker import editing

DESCRIPTION = """\
Make a state forget features, classes or groups. It keeps its place in every
source, so the next run goes on where the last one stopped. Stop the worker first."""
EXAMPLES = """\
examples:
  streambin edit model.bin --drop-feature status --drop-class spamm
  a group of --by site,device
    streambin edit model.bin --drop-group oslo,pump-7
  for a checkpoint in a broker, give the source and sink of its job
    streambin edit kafka://localhost:9092/raw --to kafka://localhost:9092/binned --drop-feature status
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("edited", metavar="STATE", help=stored_job.HELP)
    for noun, metavar in (("feature", "NAME"), ("class", "LABEL"), ("group", "KEY")):
        text = f"a {noun} to forget; may be repeated"
        add(f"--drop-{noun}", metavar=metavar, action="append", default=[], help=text)
    stored_job.add_flags(parser)


def execute(args: argparse.Namespace) -> None:
    if not (args.drop_feature or args.drop_class or args.drop_group):
        advice = "pass --drop-feature NAME, --drop-class LABEL or --drop-group KEY"
        raise StreambinError(f"there is nothing to do: {advice}")
    store, where = stored_job.store(args, args.edited)
    try:
        done = editing.drop(store, where, args.drop_feature, args.drop_class, args.drop_group)
    except SnapshotError as error:
        raise SnapshotError(f"{where}: {error}") from None
    if isinstance(store, FileStore) and done.notes:
        terminal.warn_if_copy(done.notes, "to change that, name the job's source and --to")
    terminal.summarize(done.model)
    dropped = names.listed([*done.features, *done.classes, *done.groups])
    terminal.say(f"dropped {dropped}; {where} has learned {layout.plural(done.model.n_rows, 'row')}")
