"""`streambin merge`: join models that were learned on separate shards."""

import argparse
import contextlib
import os

from streambin import restore, snapshot
from streambin.cli import options, terminal
from streambin.connectors.checkpoint import Checkpoint
from streambin.connectors.files import FileStore
from streambin.discretizer import Discretizer
from streambin.errors import SnapshotError, StreambinError
from streambin.reports import layout

_DESCRIPTION = """\
Join states that were learned on separate shards, with the same settings.
The bin ids of the first one carry on."""
_EXAMPLES = """\
examples:
  streambin run january.csv --target class --state january.bin --to /dev/null
  streambin run february.csv --target class --state february.bin --to /dev/null
  streambin merge january.bin february.bin --to both.bin
"""


def add_parser(subparsers: "options.Subparsers") -> None:
    parser = subparsers.add_parser(
        "merge", help="join states learned on separate shards", description=_DESCRIPTION, epilog=_EXAMPLES
    )
    parser.set_defaults(command=_merge)
    parser.add_argument("states", metavar="STATE", nargs="+", help="a file saved by --state or by save()")
    parser.add_argument("--to", metavar="FILE", required=True, help="where to save the merged state")


def _merge(args: argparse.Namespace) -> None:
    paths = [os.path.realpath(path) for path in args.states]
    for name, path in zip(args.states, paths, strict=True):
        if paths.count(path) > 1:
            raise StreambinError(f"{name} is given twice, which would count its rows twice")
    with contextlib.closing(FileStore(args.to)) as store:
        # The lock comes first, since the destination may be one of the inputs.
        store.open()
        merged = restore.load(args.states[0])
        for name in args.states[1:]:
            try:
                merged.merge(restore.load(name))
            except SnapshotError:
                raise
            except (ValueError, TypeError) as error:
                raise StreambinError(f"cannot merge {name} into {args.states[0]}: {error}") from None
        if not isinstance(merged, Discretizer):
            store.commit(merged.to_bytes())
        else:
            # A state that takes in others keeps its own positions. A new one has read nothing.
            own = store.path in paths
            checkpoint = Checkpoint.from_bytes(snapshot.read(args.to if own else args.states[0]))
            if not own:
                checkpoint = Checkpoint(merged, fields=checkpoint.fields)
            checkpoint.model = merged
            store.commit(checkpoint.to_bytes())
            terminal.summarize(merged)
    terminal.say(f"merged {layout.plural(len(paths), 'state')} into {args.to}")
