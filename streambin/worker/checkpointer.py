"""What a run has committed, and how it goes back to that."""

import collections
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgpack

from streambin.connectors.brokers.store import BrokerStore
from streambin.errors import ContradictionError, StreambinError, option
from streambin.estimators.classifiers import method_for
from streambin.estimators.discretizer import Discretizer
from streambin.estimators.model import Model
from streambin.job import state_checks
from streambin.pipeline.checkpoint import Checkpoint, remember
from streambin.pipeline.journal import Journal
from streambin.snapshots.journal import Chain, Stored
from streambin.worker.route import Route

_SECONDS_WITH_NO_STORE = 1.0
_LONGEST_SECONDS = 10.0
_WORK_A_SAVE = 20  # times as long as a large snapshot took, so that those stay a small share of a file's run
_COMMITS_RECALLED = 4096  # minutes' worth, at a broker's fastest


class Counts(NamedTuple):
    rows: int = 0
    rejected: int = 0


class Checkpointer:
    """Builds a route's checkpoints, and keeps the last one that its store took.

    A commit makes the outputs durable, then the checkpoint, and only then lets the source forget. A kill
    between any two of these steps repeats rows into a model that has not learned them, so none is lost and
    none counts twice.

    `new_model` is used if there is none to restore. A restored one must agree with what was `stated`.
    """

    def __init__(self, route: Route, new_model: Model | None, stated: Mapping[str, Any]) -> None:
        self._route, self._feed, self._frozen = route, route.feed, route.job.frozen
        self._new_model, self._stated = new_model, stated
        self._saved: Stored | None = None
        self._unsaved_start: bytes | None = None
        self._journal: Journal | None = None
        self._in_doubt: tuple[Stored | None, Counts] = None, Counts()
        self._recent: collections.deque[tuple[int, Counts]] = collections.deque(maxlen=_COMMITS_RECALLED)
        """The place and the counts of the last commits to a broker, which may lose them if it is killed."""
        self.counts = Counts()
        """The rows and rejects of this run that the last checkpoint covers."""
        self.dirty = False
        """Whether anything was written since."""
        self.due = 0.0
        """When to commit next, by the monotonic clock."""

    def open_store(self) -> None:
        if self._route.store is not None:
            self._saved = self._route.store.open() or self._saved
        attempted, counts = self._in_doubt
        if self._saved == attempted:
            self.counts = counts

    @property
    def saved(self) -> bytes | None:
        """The last checkpoint that the store has."""
        return None if self._saved is None else bytes(self._saved)

    def restore(self, *, reloaded: Checkpoint | None = None) -> Model:
        """Go back to the last checkpoint, open the feed on its model, and return that.

        A frozen run that has `reloaded` a state, and checked it, goes on with that from where it is.
        """
        began = time.monotonic()
        try:
            start = reloaded or self._starting_point()
            self.frozen_state = start if self._frozen else None
            if not self._frozen:
                self.checkpoint = start
            elif reloaded is None:
                self.checkpoint = self._positions_of_frozen_run(start)
            if isinstance(store := self._route.store, BrokerStore):
                store.mark(self.checkpoint)
            if (version := self._route.version) is not None:  # A subscriber keeps the model in use.
                self.checkpoint.model, self.checkpoint.fields = start.model, start.fields
                self.checkpoint.extras["subscribed"] = version
            self._feed.open(start.model, start.fields, self.checkpoint)
        except ContradictionError as error:
            store = self._route.store
            if self._frozen or not (isinstance(store, BrokerStore) and store.found_in):
                raise
            advice = (
                f"this job's state is in {store.found_in}, so a new start also needs a new {option('job')}"
            )
            raise ContradictionError(f"{error}; {advice}") from None
        if self._recent and reloaded is None:
            self.counts = dict(self._recent).get(self._place(), self.counts)
        self.dirty, self._journal = False, None
        if self._saved is not None and self._saves_seldom:  # Saving takes about as long as loading.
            self.due = (now := time.monotonic()) + _WORK_A_SAVE * (now - began)
        return start.model

    def _place(self) -> int:
        """Return what tells this run's checkpoints apart by how far they have read."""
        return hash(msgpack.packb(self.checkpoint.sources))

    def _starting_point(self) -> Checkpoint:
        data = self._route.frozen_snapshot or self._saved
        if data is not None:
            start = Checkpoint.from_bytes(bytes(data))
        elif self._new_model is not None:
            start = Checkpoint(self._new_model)
        elif self._frozen:
            raise StreambinError(
                f"a frozen run needs a model that has learned: name its file in {option('state')}"
            )
        else:
            start = Checkpoint(Discretizer(method_for(self._stated.get("model"))))
        start.model = state_checks.classifier(start.model, self._stated, self._frozen)
        if not self._frozen:
            start.model = state_checks.with_corrected_by(start.model, self._stated)
        if data is None:
            state_checks.choose_raw(start.model, self._stated)
        else:
            state_checks.check(start.model, self._stated, self._frozen)
        if self._route.job.max_groups is not None and start.discretizer.by is None:
            raise StreambinError(f"{option('max_groups')} needs {option('by')}")
        return start

    def _positions_of_frozen_run(self, state: Checkpoint) -> Checkpoint:
        """A frozen run has a checkpoint of its own, and its first run starts at the first message."""
        if self._saved is None:
            return Checkpoint(state.model, state.fields)
        return Checkpoint.from_bytes(bytes(self._saved))

    def begin(self) -> None:
        """Take note of where the sinks, just opened, start."""
        before = dict(self.checkpoint.sinks)
        self._flush()
        if self._route.store is None:
            return
        if self._route.reads_queue:
            # A store that cannot be written must fail before any message is taken.
            self.save(self._encode(whole=True), self.counts)
        elif self.checkpoint.sinks != before:
            self._unsaved_start = self.checkpoint.to_bytes()

    def before_write(self) -> None:
        # Where a sink starts must be on record before it grows, or a restart could not tell our output
        # from the user's. That has waited until now, so that a run with a wrong flag leaves no state.
        if self._unsaved_start is not None:
            self.save(self._unsaved_start, self.counts)
        self.dirty = True
        if self._journal is not None:
            self._journal.end_if_costly()

    def commit(self, counts: Counts, unused: int = 0, *, whole: bool = False) -> None:
        """Commit all that was read, less the last `unused` messages.

        Unless it must be `whole`, the checkpoint of a queue, or of rows that wait, may be the last one with
        the rows since as a journal.
        """
        route, began, is_entry = self._route, time.monotonic(), False
        self._flush()
        if route.store is not None:
            route.note_position(self.checkpoint.sources, unused)
            if not self._frozen:
                self.checkpoint.fields = self._feed.reader.state()
            data = self._encode(whole)
            is_entry = isinstance(data, Chain)
            if self.dirty or data != self._saved:
                self.save(data, counts)
        route.source.committed()
        self.counts, self.dirty = counts, False
        # A model so wide that it is slow to save is saved less often.
        now = time.monotonic()
        usual = route.store.interval if route.store else _SECONDS_WITH_NO_STORE
        if self._saves_seldom and not is_entry:
            pause = _WORK_A_SAVE * (now - began)
        else:
            pause = min(2 * (now - began), _LONGEST_SECONDS)
        self.due = now + max(usual, pause)

    @property
    def _saves_seldom(self) -> bool:
        """Whether a snapshot may be large, and those can be kept to a small share of the run."""
        return (self._has_groups or self.checkpoint.waiting is not None) and self._reads_whole_file

    @property
    def _has_groups(self) -> bool:
        return self._feed.discretizer.by is not None

    @property
    def _reads_whole_file(self) -> bool:
        """Whether nobody waits for a commit, and a kill costs only the time to read the rows again.

        Such a run is better off with few snapshots than with a journal, which takes rows one by one.
        """
        route = self._route
        return route.source.replays and not (route.reads_queue or route.job.follow)

    def save(self, data: Stored, counts: Counts) -> None:
        """Make `data` the last checkpoint."""
        assert self._route.store is not None
        self._in_doubt = data, counts  # A commit that loses the broker may yet have gone through.
        self._route.store.commit(data)
        self._saved, self._unsaved_start, self.counts = data, None, counts
        if isinstance(self._route.store, BrokerStore):
            self._recent.append((self._place(), counts))

    def _encode(self, whole: bool) -> Stored:
        checkpoint = self.checkpoint
        if not whole and self._journal is not None and (extended := self._journal.extend(checkpoint.notes())):
            return extended
        snapshot = checkpoint.to_bytes()
        # A queue commits often, and waiting rows or groups make a snapshot large.
        is_large = checkpoint.waiting is not None or (self._has_groups and not self._reads_whole_file)
        if self._route.reads_queue or is_large:
            self._journal = Journal(snapshot, self._feed.pipeline, checkpoint.notes())
        return snapshot

    def _flush(self) -> None:
        for sink in self._route.sinks:
            remember(self.checkpoint.sinks, sink.name, sink.flush())
