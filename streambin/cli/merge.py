"""`streambin merge`: join models that were learned on separate shards."""

import argparse
import contextlib
import os
from collections.abc import Mapping, Sequence

from streambin.cli import terminal
from streambin.connectors.files import guard
from streambin.errors import SnapshotError, StreambinError, log
from streambin.pipeline import restore
from streambin.pipeline.checkpoint import Checkpoint
from streambin.reports import layout
from streambin.schema import names
from streambin.snapshots import storage
from streambin.snapshots.state_file import FileStore

DESCRIPTION = """\
Join states that learned different rows with the same settings.
The result continues the bin ids of the first."""
EXAMPLES = """\
examples:
  streambin run january.csv --target class --state january.bin --to /dev/null
  streambin run february.csv --target class --state february.bin --to /dev/null
  streambin merge january.bin february.bin --to both.bin
"""
_MERGED = "merged"  # among the extras of a checkpoint


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("states", metavar="STATE", nargs="+", help="a file saved by --state or by save()")
    parser.add_argument("--to", metavar="FILE", required=True, help="where to save the merged state")


def execute(args: argparse.Namespace) -> None:
    paths = [os.path.realpath(path) for path in args.states]
    for name, path in zip(args.states, paths, strict=True):
        if paths.count(path) > 1:
            raise StreambinError(f"{name} is given twice, which would count its rows twice")
    destination = os.path.realpath(args.to)
    is_input = destination in paths
    inputs = [_name(path, destination) for path in paths]
    with contextlib.closing(FileStore(args.to)) as store:
        # The lock comes first, since the destination may be one of the inputs.
        store.open()
        if not is_input:
            kind = "one of the states or an earlier merge of them"
            guard.check_replaceable(args.to, kind, lambda path: _is_merge_of(path, inputs))
        merged = restore.load(args.states[0])
        for name in args.states[1:]:
            try:
                merged.merge(restore.load(name))
            except SnapshotError:
                raise
            except (ValueError, TypeError) as error:
                raise StreambinError(f"cannot merge {name} into {args.states[0]}: {error}") from None
        checkpoints = {name: Checkpoint.from_bytes(storage.read(name)) for name in args.states}
        _check_targets(checkpoints)
        # A state that takes in others keeps its own positions. A new one has read nothing.
        own = dict(zip(paths, checkpoints.values(), strict=True)).get(store.path)
        checkpoint = own or Checkpoint(merged, fields=checkpoints[args.states[0]].fields)
        checkpoint.model = merged
        if not is_input:
            checkpoint.extras[_MERGED] = {"inputs": inputs, "model": checkpoint.fingerprint()}
        store.commit(checkpoint.to_bytes())
    for name, other in checkpoints.items():
        if other is not own and other.waiting and other.waiting.counts.waiting:
            log.warning("the rows that wait for their labels in %s are not merged", name)
    terminal.summarize(checkpoint.model)
    terminal.say(f"merged {layout.plural(len(paths), 'state')} into {args.to}")


def _name(path: str, destination: str) -> bytes:
    return os.fsencode(os.path.relpath(path, os.path.dirname(destination)))


def _is_merge_of(path: str, inputs: Sequence[bytes]) -> bool:
    """Tell whether a state is an earlier merge of any of the `inputs`, and nothing would be lost with it.

    So it has learned nothing since, and its other inputs are still there, as when a window of days moves on.
    """
    folder = os.fsencode(os.path.dirname(os.path.realpath(path)))
    earlier = Checkpoint.from_bytes(storage.read(path))
    match earlier.extras.get(_MERGED):
        case {"inputs": list(names), "model": model} if any(name in inputs for name in names):
            are_there = all(os.path.isfile(os.path.join(folder, name)) for name in names)
            return are_there and model == earlier.fingerprint()
    return False


def _check_targets(checkpoints: Mapping[str, Checkpoint]) -> None:
    """Refuse states whose classes came from different columns."""
    found: dict[str, str] = {}
    for path, checkpoint in checkpoints.items():
        if checkpoint.fields and (target := checkpoint.fields["target"]) is not None:
            found.setdefault(names.fold(target), f"{names.shown(target)} in {path}")
    if len(found) > 1:
        raise StreambinError(f"cannot merge states with different targets: {' and '.join(found.values())}")
