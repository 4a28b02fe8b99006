"""When a learning job publishes its model."""

import threading
import time

from streambin.connectors import published
from streambin.connectors.brokers.base import BrokerLost
from streambin.connectors.brokers.retrying import persist
from streambin.errors import StreambinError, log
from streambin.estimators.discretizer import view_of
from streambin.worker import logs
from streambin.worker.health import Health
from streambin.worker.route import Route

_PAUSE_FOR_EACH_SECOND = 4  # of publishing, so that a large model or a lost broker leaves time to learn


class Publishing:
    """Publishes the feed's model when it has changed, at most `every` so many seconds, and at the end.

    The worker calls `offer` and `finish` only when all that the model has learned is committed. So what a
    subscriber has is never ahead of the checkpoint, and a restart publishes what a killed run had left.
    """

    def __init__(self, publisher: published.Publisher, every: float, route: Route, health: Health) -> None:
        self._publisher, self._every, self._feed, self._health = publisher, every, route.feed, health
        self._history = route.published_history
        self._has_changed = True
        self._due = 0.0
        self.version: int | None = None
        """That of the last model published."""

    def begin(self) -> None:
        """Take note of the restored model. A new one is given time to learn before it is first published."""
        self._has_changed = True
        if self._history is not None:
            self._history.begin()
        if not self._has_bins():
            self._due = time.monotonic() + self._every

    def note_commit(self) -> None:
        self._has_changed = True

    def offer(self) -> None:
        if not self._has_changed or (began := time.monotonic()) < self._due:
            return
        try:
            self._publish()
        except BrokerLost as error:
            log.warning("the model is not published for now, and the job goes on learning: %s", error)
            self._health.is_model_stale = True
        now = time.monotonic()
        self._due = now + max(self._every, _PAUSE_FOR_EACH_SECOND * (now - began))

    def finish(self, stop: threading.Event) -> None:
        """Publish the last model, and wait for a lost broker unless the run was asked to `stop`."""
        try:
            try:
                if self._has_changed:
                    self._publish()
            except BrokerLost as error:
                persist(self._publish, stop, error)
        except BrokerLost as error:
            raise StreambinError(f"stopped before the last model was published to {error}") from None
        if self.version is None:
            log.warning("nothing is published to %s, since the model has no bins yet", self._publisher.name)

    def _has_bins(self) -> bool:
        view = view_of(self._feed.discretizer)
        return any(map(view.count, view.features()))

    def _publish(self) -> None:
        if self._has_bins():
            announce = None if self._history is None else self._history.record
            version = self._publisher.publish(self._feed.pipeline.model, self._feed.reader.state(), announce)
            if self.version is None:  # The later ones are in the metrics.
                extra = logs.facts("publish", version=version)
                log.info("publishing to %s, from version %d", self._publisher.name, version, extra=extra)
            self.version = self._health.published = version
        self._has_changed = self._health.is_model_stale = False
