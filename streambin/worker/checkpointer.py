"""What a run has committed, and how it goes back to that."""

import time
from collections.abc import Mapping
from typing import Any

from streambin.connectors.brokers.store import BrokerStore
from streambin.errors import StreambinError, option
from streambin.estimators.classifiers import AnyModel, method_for
from streambin.estimators.discretizer import Discretizer
from streambin.job import state_checks
from streambin.pipeline.checkpoint import Checkpoint, remember
from streambin.pipeline.journal import Journal
from streambin.snapshots.journal import Stored
from streambin.worker.routing import Route

Counts = tuple[int, int]


class Checkpointer:
    """Builds a route's checkpoints, and keeps the last one that its store took."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._saved: Stored | None = None
        self._start: bytes | None = None
        self._journal: Journal | None = None
        self._in_doubt: tuple[Stored | None, Counts] = (None, (0, 0))
        self.counts: Counts = (0, 0)
        """The rows and rejects of this run that the last checkpoint covers."""
        self.dirty = False
        """Whether anything was written since."""
        self.due = 0.0

    def open_store(self) -> None:
        if self._route.store is not None:
            self._saved = self._route.store.open() or self._saved
        if self._saved == self._in_doubt[0]:
            self.counts = self._in_doubt[1]

    def restore(self, fresh: AnyModel | None, stated: Mapping[str, Any], *, reload: bool = False) -> AnyModel:
        """Go back to the last checkpoint, and return the model. A `reload` takes only the model."""
        store = self._route.store
        try:
            return self._restore(fresh, stated, reload)
        except StreambinError as error:
            held = isinstance(store, BrokerStore) and not self._route.frozen and store.found_in
            if not (held and "contradicts the state" in str(error)):
                raise
            advice = f"this job's state is in {held}, so a new start also needs a new {option('job')}"
            raise StreambinError(f"{error}; {advice}") from None

    def _restore(self, fresh: AnyModel | None, stated: Mapping[str, Any], reload: bool) -> AnyModel:
        route = self._route
        if (data := route.snapshot or self._saved) is not None:
            start = Checkpoint.from_bytes(bytes(data))
        elif route.frozen and fresh is None:
            raise StreambinError("a frozen run needs the state of a model that has learned")
        else:
            start = Checkpoint(Discretizer(method_for(stated.get("model"))) if fresh is None else fresh)
        start.model = state_checks.classifier(start.model, stated, route.frozen)
        if data is not None:
            state_checks.check(start.model, stated, route.frozen)
        else:
            state_checks.choose_raw(start.model, stated)
        self.frozen_state = start if route.frozen else None
        # A frozen run moves only the positions, and its first run starts at the first message.
        if not route.frozen:
            self.checkpoint = start
        elif self._saved is not None and not reload:
            self.checkpoint = Checkpoint.from_bytes(bytes(self._saved))
        elif not reload:
            self.checkpoint = Checkpoint(start.model, start.fields)
        route.fields.open(start.model, start.fields, self.checkpoint)
        self.dirty, self._journal = False, None
        return start.model

    def begin(self, changed: bool = False) -> None:
        """Take note of where the sinks, just opened, start, and of the extras if they have `changed`."""
        route, before = self._route, dict(self.checkpoint.sinks)
        self._flush()
        if route.store is not None and route.queue:
            # A store that cannot be written must fail before any message is taken.
            self._save(self._encode(whole=True), self.counts)
        elif route.store is not None and (changed or self.checkpoint.sinks != before):
            self._start = self.checkpoint.to_bytes()

    def go_back(self, earlier: bytes) -> None:
        """Make an earlier checkpoint the last one."""
        self._save(earlier, self.counts)

    def before_write(self) -> None:
        # Where a sink starts must be on record before it grows, or a restart could not tell our output
        # from the user's. That has waited until now, so that a run with a wrong flag leaves no state.
        if self._start is not None:
            self._save(self._start, self.counts)
        self.dirty = True
        learner = self._route.fields.learner
        if self._journal is not None and not self._journal.worth(learner.steps or []):
            learner.steps = None

    def commit(self, counts: Counts, unused: int = 0, *, whole: bool = False) -> None:
        """Make the outputs durable, then the checkpoint, and only then let the source forget.

        Unless it must be `whole`, the checkpoint of a queue, or of rows that wait, may be the last one with
        the rows since as a journal.
        """
        route, began = self._route, time.monotonic()
        self._flush()
        if route.store is not None:
            route.note_position(self.checkpoint.sources, unused)
            if not route.frozen:
                self.checkpoint.fields = route.fields.state()
            data = self._encode(whole)
            if self.dirty or data != self._saved:
                self._save(data, counts)
        route.source.committed()
        self.counts, self.dirty = counts, False
        # A model so wide that it is slow to save is saved less often.
        now = time.monotonic()
        self.due = now + max(route.store.interval if route.store else 1.0, min(2 * (now - began), 10.0))

    def _encode(self, whole: bool) -> Stored:
        checkpoint, learner = self.checkpoint, self._route.fields.learner
        journalled = self._route.queue or checkpoint.waiting is not None
        data: Stored | None = None
        if not (whole or self._journal is None or learner.steps is None):
            data = self._journal.extend(learner.steps, checkpoint.notes())
        if data is None:
            data = checkpoint.to_bytes()
            self._journal = Journal(data, learner, checkpoint.notes()) if journalled else None
        learner.steps = [] if journalled else None
        return data

    def _flush(self) -> None:
        for sink in self._route.sinks:
            remember(self.checkpoint.sinks, sink.name, sink.flush())

    def _save(self, data: Stored, counts: Counts) -> None:
        assert self._route.store is not None
        # A commit that loses the broker may yet have gone through.
        self._in_doubt = data, counts
        self._route.store.commit(data)
        self._saved, self._start, self.counts = data, None, counts
