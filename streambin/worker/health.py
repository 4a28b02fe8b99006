"""What a run tells those who watch it. The loop only takes notes here, and a scrape does the sums."""

import collections
import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from streambin.connectors.brokers.base import BrokerLost
from streambin.connectors.protocols import Source
from streambin.core.views import View
from streambin.errors import RecordError
from streambin.estimators.discretizer import view_of
from streambin.job.parsers import host_and_port
from streambin.pipeline.feed import Feed
from streambin.worker.group_watch import GroupWatch

STUCK_SECONDS = 15.0
"""The loop comes round many times a second, with or without rows, so this long without a turn is a fault."""
LAG_SECONDS = 1.0
RECENT_ROWS = 1000
"""How many of a feature's latest values its drift is judged by."""
LEAST_ROWS = 100
"""With fewer, chance alone often gives a large index."""
# Limits on the rows that are kept for that.
_MOST_VALUES, _MOST_ROWS = 200_000, 50_000

REASONS = (*(kind.reason for kind in RecordError.__subclasses__()), RecordError.reason)


class Health:
    """The figures behind /metrics and /healthz. The loop's thread writes them, and the server's read them.

    `metrics` is the job's option of that name: where to serve them, or None.
    """

    def __init__(self, metrics: Any) -> None:
        self.address = None if metrics is None else host_and_port(metrics)
        self.observe_commit: Callable[[float], None] = lambda seconds: None
        self.result: Any = None
        self.view: View | None = None
        self.is_wanted: Callable[[Any], bool] = lambda name: True
        """Tells whether the job reads a feature."""
        self.recent: collections.deque[dict[Any, Any]] = collections.deque(maxlen=RECENT_ROWS)
        self.groups: GroupWatch | None = None
        self.committed = 0
        self.rejects = dict.fromkeys(REASONS, 0)
        self.reloads = {"loaded": 0, "refused": 0}
        self.published: int | None = None
        """The version that the job has published last."""
        self.is_model_stale = False
        """Whether the newest model could not be published, or was refused."""
        self.is_model_lost = False
        """Whether the place that the job subscribes to is out of reach."""
        self.lag: int | None = None
        self.outages: list[BrokerLost] = []
        self._last_turn = self.last_commit = time.monotonic()
        self._lag_asked = 0.0
        self._rows_per_value = 1  # A feature has a value in one of so many rows.

    @contextlib.contextmanager
    def committing(self, rows: int) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._last_turn = self.last_commit = time.monotonic()
        self.committed = rows
        self.observe_commit(self.last_commit - began)

    def note_turn(self, result: Any, source: Source, feed: Feed) -> None:
        """Note that the loop has come round. The lag is asked here, since a client is not thread-safe."""
        if self.address is None:
            return
        self._last_turn, self.result, self.view = time.monotonic(), result, view_of(feed.discretizer)
        self.is_wanted = feed.roles.is_wanted
        features = len(self.view.numeric) + len(self.view.text)
        if self._last_turn >= self._lag_asked + LAG_SECONDS:
            self.lag = source.lag()
            self._lag_asked, values = time.monotonic(), sum(map(len, self.recent))
            self._rows_per_value = max(1, features * len(self.recent) // values) if values else 1
        # Whole rows are kept, so a wide stream keeps fewer, and one with a sensor in each row keeps more.
        room = min(RECENT_ROWS, max(LEAST_ROWS, _MOST_VALUES // max(1, features)))
        room = min(room * self._rows_per_value, _MOST_ROWS)
        if room != self.recent.maxlen:
            self.recent = collections.deque(self.recent, room)
        feed.recent = self.recent
        self._watch_groups(self.view, feed)

    def _watch_groups(self, view: View, feed: Feed) -> None:
        if view.settings.by is None:
            self.groups = None
        elif self.groups is None:
            self.groups = GroupWatch(view, frozen=feed.options.frozen)
        elif self.groups.view is not view:
            self.groups.follow(view)
        feed.watch = None if self.groups is None else self.groups.see

    def note_waiting(self) -> None:
        """Note that the run waits for its first model, which is no fault of its own."""
        self._last_turn = time.monotonic()

    def count_reject(self, error: RecordError, number: int) -> bool:
        """Count the run's `number`th reject, and tell whether it is the first of its kind."""
        if number <= sum(self.rejects.values()):  # After a lost commit, the same ones come again.
            return False
        self.rejects[error.reason] += 1
        return self.rejects[error.reason] == 1

    def trouble(self) -> str | None:
        """Return why /healthz fails, or None if it passes."""
        if self.outages:
            return "a broker is lost"
        quiet = time.monotonic() - self._last_turn
        return f"the loop has been stuck for {quiet:.0f} s" if quiet > STUCK_SECONDS else None
