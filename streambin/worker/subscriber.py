"""Which of the published models a subscribing worker takes."""

import time
from collections.abc import Mapping
from typing import Any

from streambin.connectors import published
from streambin.errors import SnapshotError, StreambinError, TargetError, log, option
from streambin.estimators.discretizer import view_of
from streambin.job import state_checks
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.feed import Feed
from streambin.schema import names
from streambin.snapshots import envelope
from streambin.worker import logs, reloading
from streambin.worker.health import Health
from streambin.worker.route import Route

_WAIT_SECONDS = 0.1
_PAUSE_FOR_EACH_SECOND = 4  # of loading, so that large models leave time to bin
_REFUSALS = (StreambinError, OSError, ValueError)


class Subscriber:
    """Gives a frozen run its first model, and then each newer one that it can go on with.

    The run's own checkpoint holds the model in use. A restart falls back on that if the newest is bad, and
    uses it to write again the rows that a killed run has left in an output file.
    """

    def __init__(
        self, route: Route, stated: Mapping[str, Any], subscription: published.Subscription, health: Health
    ) -> None:
        self._route, self._stated, self._subscription, self._health = route, stated, subscription, health
        self._began = self._due = 0.0
        """When the last model began to be loaded, and when the next may be."""

    def start(self, saved: bytes | None) -> bool:
        """Give the route a model, and return False if the run is stopped before there is any.

        `saved` is the run's last checkpoint.
        """
        kept = None if saved is None else Checkpoint.from_bytes(saved)
        route, in_use = self._route, None if kept is None else kept.extras.get("subscribed")
        if kept is not None and in_use is None:
            raise StreambinError(
                "the checkpoint of this job is not a subscriber's, and would be overwritten:"
                f" name another {option('job')}, or another {option('state')} for this worker's place"
            )
        if kept is None or not route.has_rows_to_repeat(kept):
            self._take_first(in_use)
        if route.frozen_snapshot is None and saved is not None:
            route.frozen_snapshot, route.version = saved, in_use
        if route.frozen_snapshot is None:
            log.info("waiting for a model to be published to %s", self._subscription.name)
        while route.frozen_snapshot is None:
            self._health.note_waiting()
            time.sleep(_WAIT_SECONDS)  # `stop.wait` holds a lock that a signal's handler would need.
            if route.stop.is_set():
                return False
            self._take_first(None)
        extra = logs.facts("subscribe", version=route.version)
        log.info("following %s, from version %d", self._subscription.name, route.version, extra=extra)
        return True

    def _take_first(self, in_use: int | None) -> None:
        if not self._subscription.has_news():
            return
        try:
            data = self._subscription.take()
            state = _published(data, in_use)
            model = state_checks.classifier(state.model, self._stated, True)
            state_checks.check(model, self._stated, True)
        except _REFUSALS as error:
            # A later model may cure damage, or have the event among its classes. Nothing else will pass.
            if in_use is None and not isinstance(error, SnapshotError | TargetError):
                raise StreambinError(f"{self._subscription.name}: {reloading.problem(error)}") from None
            self._refuse(error, in_use)
        else:
            self._route.frozen_snapshot, self._route.version = data, state.version

    def is_asked(self) -> bool:
        """Tell whether a model has been published since the last call to `read_state`."""
        self._health.is_model_lost = self._subscription.is_lost
        return self._subscription.has_news() and time.monotonic() >= self._due

    def read_state(self) -> tuple[bytes, Checkpoint] | None:
        """Return the newest model if the run is to go on with it, or else say why not."""
        route, self._began = self._route, time.monotonic()
        try:
            data = self._subscription.take()
            state = _published(data, route.version)
            if is_new := state.version != route.version:
                reloading.check_fit(route, self._stated, state)
                _require_features(route.feed, state)
        except _REFUSALS as error:
            self._refuse(error, route.version)
            self._pause()
            return None
        self._health.is_model_stale = False
        if not is_new:
            return None
        route.version = state.version
        return data, state

    def _pause(self) -> None:
        now = time.monotonic()
        self._due = now + _PAUSE_FOR_EACH_SECOND * (now - self._began)

    def report(self) -> None:
        self._pause()
        version, rows = self._route.version, self._route.feed.discretizer.n_rows
        self._health.reloads["loaded"] += 1
        extra = logs.facts("reload", result="loaded", version=version, learned_rows=rows)
        log.info("took version %d, which has learned %s rows", version, f"{rows:,}", extra=extra)

    def _refuse(self, error: Exception, in_use: int | None) -> None:
        self._health.reloads["refused"] += 1
        self._health.is_model_stale = True
        outcome = "the worker waits for another" if in_use is None else f"version {in_use} stays"
        name, extra = self._subscription.name, logs.facts("reload", result="refused", version=in_use)
        problem = reloading.problem(error)
        log.warning("the model in %s is refused, and %s: %s", name, outcome, problem, extra=extra)


def _require_features(feed: Feed, state: Checkpoint) -> None:
    """Nobody is at hand to see that a field which held bins now holds values, so that takes a restart."""
    binned, kept = view_of(feed.discretizer).features(), view_of(state.discretizer).numeric
    if lost := [name for name in binned if name not in kept and feed.roles.is_feature(name)]:
        raise StreambinError(f"it has no bins for {names.listed(lost)}: restart the worker if that is meant")


def _published(data: bytes, in_use: int | None) -> Checkpoint:
    if not envelope.SIGNATURE.startswith(data[1 : 1 + len(envelope.SIGNATURE)]):
        raise StreambinError("it is not a streambin snapshot")
    state = Checkpoint.from_bytes(data)
    if state.version is None:
        advice = (
            f"subscribe to what a job names in {option('publish')}, or use this with {option('frozen', True)}"
        )
        raise StreambinError(f"it is a state or a saved model, and has no version: {advice}")
    if in_use is not None and state.version < in_use:
        raise StreambinError(f"its version, {state.version}, is older")
    return state
