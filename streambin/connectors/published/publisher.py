"""Giving each new model a version, and putting it in its place."""

import time
from collections.abc import Callable
from typing import Any

from streambin.connectors.brokers.base import Fenced
from streambin.connectors.published import places
from streambin.errors import SnapshotError
from streambin.estimators.model import Model, pack
from streambin.snapshots import published
from streambin.snapshots.published import Stamp

EVERY = 5.0
"""The usual seconds between two models."""
_NONE = Stamp(0, b"")


class Publisher:
    """Publishes models to one file or topic.

    A version is the time in milliseconds since 1970, or one more than the last version there if that is
    larger. No checkpoint could say which numbers are free, since it may be lost, old or another job's. The
    last version keeps them rising when the clock is behind, and the clock when the place has been emptied.
    """

    def __init__(self, dest: places.Spec) -> None:
        self._place = places.place_of(dest)
        self.name = self._place.name
        self._last = _NONE
        self._highest = 0

    def open(self) -> None:
        """Refuse a place that holds anything else, or would lose the model. It may follow `close`."""
        self._place.prepare()

    def publish(
        self,
        model: Model,
        fields: dict[str, Any] | None = None,
        announce: Callable[[int], None] | None = None,
    ) -> int:
        """Publish a model that has been committed, unless it is there already, and return its version.

        `fields` is what its reader knows of the columns. `announce` is told the version before a new model
        can be seen. After BrokerLost, call again.
        """
        packed, own_method = pack(model)
        if own_method is not None:
            kind = type(own_method).__name__
            raise SnapshotError(f"cannot publish a model whose method is a {kind}: a snapshot holds no code")
        content = published.content_of(packed, fields)
        digest = published.digest_of(content)
        if self._place.claim():
            self._last = self._stamp_there()
            if 0 < self._highest < self._last.version:  # Two would otherwise take turns, in silence.
                raise Fenced(f"of publishing to {self.name}")
        stamp = self._last
        if digest != stamp.digest:
            # A write that fails may yet have gone through, so its version is spent.
            self._highest = max(self._highest + 1, stamp.version + 1, time.time_ns() // 10**6)
            stamp = Stamp(self._highest, digest)
        if announce is not None:
            announce(stamp.version)
        if stamp != self._last:
            self._place.write(published.seal(content, stamp), stamp.version)
            self._last = stamp
        return stamp.version

    def _stamp_there(self) -> Stamp:
        try:
            data = self._place.read()
            return _NONE if data is None else published.stamp_of(data) or _NONE
        except SnapshotError:
            return _NONE  # A sound model is the cure for a damaged one.

    def close(self) -> None:
        self._place.close()
