"""The way back from a half-written last row, as version 2 stored it. A checkpoint calls this as it loads."""

import hashlib
from typing import Any

from streambin.snapshots import envelope, journal


def has_current_model(undo: dict[str, Any], data: bytes) -> bool:
    """Tell whether `data` is a state of version 2 whose model has not changed since its `undo` was made.

    `undo` knows that model by the hash of a snapshot with an empty checkpoint, which a migration changes.
    """
    snapshot, entries = journal.split(data)
    version, body = envelope.checked_body(snapshot)
    if version != 2 or entries:
        return False
    content = envelope.parse(body)
    empty: dict[str, Any] = {"fields": None, "sources": [], "sinks": []}
    if content["model"] != "Discretizer":
        empty["scores"] = {"count": 0, "hits": 0, "loss": 0.0}
    hashed = envelope.seal(content | {"checkpoint": empty}, version)
    return bool(undo["model"] == hashlib.sha256(hashed).digest())
