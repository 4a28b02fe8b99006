"""Publishing the model of each micro-batch, for `streambin run --subscribe` to follow.

Spark does not tell a handler which batch is the last, and may end its process once that returns. So no model
is put off until later. The rate is bounded by making the batch wait, which makes the next one larger.
"""

import contextlib
import math
import os
import time
from collections.abc import Iterator

from streambin.connectors import published
from streambin.core.settings import positive
from streambin.estimators.discretizer import Discretizer
from streambin.snapshots.storage import StrPath


class BatchPublisher:
    """Holds its file or topic only during a batch, since nothing would close it after the last."""

    def __init__(self, dest: StrPath, every: float) -> None:
        self._dest, self._every = dest, every
        self._publisher: published.Publisher | None = None
        """Kept from batch to batch, so that it knows when another publisher has taken over."""
        self._version = 0
        self._published_at = -math.inf

    def __reduce__(self) -> tuple[type, tuple[StrPath, float]]:
        return BatchPublisher, (self._dest, self._every)  # Spark Connect's copy is a publisher of its own.

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Refuse a place that cannot take the model, and otherwise hold it."""
        self._publisher = self._publisher or published.Publisher(self._dest)
        with contextlib.closing(self._publisher):
            self._publisher.open()
            yield

    def publish(self, model: Discretizer, *, is_new: bool) -> None:
        """Publish a model that has been committed. One that is there already keeps its version."""
        assert self._publisher is not None
        if is_new:
            time.sleep(max(0.0, self._published_at + self._every - time.monotonic()))
        version = self._publisher.publish(model)
        if version != self._version:
            self._version, self._published_at = version, time.monotonic()


def publisher(dest: StrPath | None, every: float | None, state: str) -> BatchPublisher | None:
    """Return the publisher that the handler's arguments ask for, and refuse wrong ones before any batch."""
    if dest is None:
        if every is not None:
            raise ValueError("publish_every needs publish")
        return None
    if published.topic_of(dest) is None and os.path.realpath(dest) == os.path.realpath(state):
        raise ValueError("publish needs a file of its own, and not that of the state")
    return BatchPublisher(dest, published.EVERY if every is None else positive("publish_every", every))
