"""The snapshot of a published model: one that frozen workers follow, under a version."""

import hashlib
from typing import Any, NamedTuple

import msgpack

from streambin.core.settings import whole
from streambin.errors import SnapshotError
from streambin.snapshots import envelope, journal

_MAX_VERSION = 1 << 53  # A reader of JSON may round a larger number.

_FOR_THE_LEARNER = "unlearned_labels", "label_spellings", "rows_lacking_by"
"""What a reader keeps only for its own restart."""


class Stamp(NamedTuple):
    """What tells a published model from every other."""

    version: int
    digest: bytes
    """Of all else in the snapshot, so that a publisher knows a model that is already there."""


def content_of(packed: dict[str, Any], fields: dict[str, Any] | None) -> dict[str, Any]:
    """Return what is published of a `packed` model and of what its reader knows of the columns."""
    content = dict(packed)
    if "card" in content:
        content["card"] = _without_rows(content["card"])
    if fields is not None:
        kinds = {name: kept for name, kept in fields.items() if name not in _FOR_THE_LEARNER}
        content["checkpoint"] = {"fields": kinds, "sources": [], "sinks": []}
    return content


def _without_rows(card: dict[str, Any]) -> dict[str, Any]:
    """Leave out the rows that a scorecard keeps to learn from, which no frozen prediction reads."""
    none_of_each_class = bytes(len(card["backlog"]["waiting"]))
    backlog = {"waiting": none_of_each_class, "sampled": none_of_each_class, "rows": b""}
    recent = {"kept": 0} | dict.fromkeys(("rows", "labels", "rivals", "weights", "misses"), b"")
    return card | {"backlog": card["backlog"] | backlog, "recent": card["recent"] | recent, "short": None}


def digest_of(content: dict[str, Any]) -> bytes:
    return hashlib.sha256(msgpack.packb(content)).digest()


def seal(content: dict[str, Any], stamp: Stamp) -> bytes:
    # The stamp is no part of the model, so one that is loaded, changed and saved does not keep it.
    return envelope.seal(content | {"published": list(stamp)})


def stamp_in(content: dict[str, Any]) -> Stamp | None:
    """Return the stamp in a snapshot's body, or None if it is not that of a published model."""
    if "published" not in content:
        return None
    with envelope.malformed():
        version, digest = content["published"]
        return Stamp(whole("its version", version, 1, _MAX_VERSION), digest)


def stamp_of(data: bytes) -> Stamp | None:
    return stamp_in(envelope.unseal(journal.split(data)[0]))


def is_one(data: bytes) -> bool:
    """Tell whether this is a sound published model. Most other snapshots need not be decoded for that."""
    try:
        return b"published" in data and stamp_of(data) is not None
    except SnapshotError:
        return False
