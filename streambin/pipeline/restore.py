"""From a snapshot back to a model."""

import os
from typing import Any

from streambin.core import target_checks
from streambin.errors import SnapshotError
from streambin.estimators.classifiers import BY_NAME, bins_of
from streambin.estimators.discretizer import Discretizer, replaying
from streambin.estimators.model import Model, unpack
from streambin.pipeline.journal import replay
from streambin.snapshots import envelope, journal, published, storage
from streambin.snapshots.old_journals import current_entries
from streambin.snapshots.packing import require

KINDS: dict[str, Any] = {kind.__name__: kind for kind in (Discretizer, *BY_NAME.values())}


def with_checkpoint(data: bytes) -> tuple[Model, dict[str, Any] | None]:
    """Return a snapshot's model, with its journal replayed, and its checkpoint's notes if it has any."""
    return with_version(data)[:2]


def with_version(data: bytes) -> tuple[Model, dict[str, Any] | None, int | None]:
    """Return the same, and the version if it is a published model."""
    envelope.check_size(len(data))
    snapshot, entries = journal.split(data)
    content = envelope.unseal(snapshot)
    stamp = published.stamp_in(content)
    with envelope.malformed():
        require(content["model"] in KINDS, "it holds an unknown kind of model")
        require(isinstance(content.get("checkpoint"), dict | None), "its checkpoint is not a map")
        model, saved = unpack(KINDS[content["model"]], content), content.get("checkpoint")
        if entries:
            version = envelope.checked_body(snapshot)[0]
            with replaying(bins_of(model), version), target_checks.suspended():
                replay(model, saved, current_entries(version, entries))
        return model, saved, None if stamp is None else stamp.version


def from_bytes(data: bytes | bytearray | memoryview) -> Any:
    """Restore the model that `to_bytes` gave, or raise SnapshotError.

    Parameters
    ----------
    data
        A snapshot of this release or of any earlier one. It holds no code.

    Examples
    --------
    >>> streambin.from_bytes(streambin.Scorecard(pairs=0).to_bytes()).pairs
    0
    """
    return with_checkpoint(data if isinstance(data, bytes) else bytes(memoryview(data)))[0]


def load(path: storage.StrPath) -> Any:
    """Restore the model in a file, or raise SnapshotError.

    Parameters
    ----------
    path
        A file that `save` wrote, or the state of a run.

    Examples
    --------
    >>> streambin.Discretizer(max_bins=8).save("model.bin")
    >>> streambin.load("model.bin").max_bins
    8
    """
    try:
        return from_bytes(storage.read(path))
    except SnapshotError as error:
        raise SnapshotError(f"{os.fspath(path)}: {error}") from error
