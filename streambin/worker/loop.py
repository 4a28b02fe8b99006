"""The one loop that reads, transforms, learns and commits."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

from streambin.connectors import published, sources
from streambin.connectors.brokers.base import BrokerLost, RolledBack
from streambin.connectors.brokers.retrying import persist
from streambin.connectors.brokers.store import BrokerStore
from streambin.connectors.files.follow import Follower
from streambin.connectors.files.sink import StreamSink
from streambin.connectors.protocols import Tabular
from streambin.errors import RecordError, StreambinError, log, option
from streambin.estimators.classifiers import bins_of
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.job.job import Job
from streambin.pipeline.counts import LabelCounts, Scores
from streambin.pipeline.feed import Outcome
from streambin.schema.message import Message
from streambin.worker import garbage
from streambin.worker.checkpointer import Checkpointer, Counts
from streambin.worker.health import Health
from streambin.worker.last_row import LastRow
from streambin.worker.new_fields import NewFields
from streambin.worker.progress_log import ProgressLog
from streambin.worker.publishing import Publishing
from streambin.worker.reloading import Reloader, Request
from streambin.worker.route import Route
from streambin.worker.subscriber import Subscriber

Progress: TypeAlias = Callable[[int, float | None], object]
"""Takes the rows done, and the share of the source that is read if that is known."""


@dataclasses.dataclass
class Result:
    """What a run did."""

    model: Any
    """The Discretizer, or the classifier around it."""
    rows: int = 0
    """Rows that this run binned."""
    rejected: int = 0
    """Messages that this run sent to the dead-letter destination."""
    labels: LabelCounts | None = None
    """With a key, what became of the labels, over all the job's runs."""
    scores: Scores | None = None
    """With a model that predicts, how well it did, over all the job's runs."""
    version: int = 0
    """That of a subscriber's model or of the bins in the history, or else the refreshes since loading."""
    skipped: int = 0
    """Lines of a file above its rows that were neither the header nor blank."""
    published: int | None = None
    """The version of the last model that the job has published."""
    all_rejected: bool = False
    """Whether this run has read messages, and rejected every one."""
    target: Any = None
    """The target's column, as the source spells it."""
    not_binned: tuple[Any, ...] = ()
    """The columns that passed through though no option said so, such as text, codes and ids."""

    @property
    def discretizer(self) -> Discretizer:
        return bins_of(self.model)


class Worker:
    """Runs a job: reads a batch, hands it to the feed, writes the outputs, and from time to time commits.

    Between two commits the model is ahead of its checkpoint. So after any failure, be it a kill or a lost
    broker, the way back is the same: restore the checkpoint, and open the source and sinks at its positions.

    Parameters
    ----------
    stop
        Setting it commits and ends the run.
    reload
        Asks a frozen run to load its state file again.
    progress
        Is called after each read. Without it, progress goes to the log.
    """

    def __init__(
        self, job: Job, stop: threading.Event, reload: Request | None = None, progress: Progress | None = None
    ) -> None:
        self._job, self._stop, self._progress = job, stop, progress
        stated, new_model = job.stated, job.new_model()
        self._route = route = Route(job, stop)
        self._feed = route.feed
        self._checkpointer = Checkpointer(route, new_model, stated)
        self._last_row = LastRow(route, self._checkpointer)
        self._progress_log = ProgressLog(route.source) if progress is None else None
        self._health = Health(job.metrics)
        self._reloader: Reloader | Subscriber | None = None
        if reload is not None:
            self._reloader = Reloader(route, stated, reload, self._health)
        self._publishing: Publishing | None = None
        self._opened = contextlib.ExitStack()
        self._has_taken_labels = False

    def run(self) -> Result:
        with contextlib.ExitStack() as stack:
            if self._health.address is not None:
                from streambin.worker.metrics import served  # It needs an extra.

                stack.enter_context(served(self._health, *self._health.address))
            if self._route.reads_queue:
                stack.enter_context(garbage.collected_seldom())
            self._open_model_places(stack)
            stack.enter_context(self._opened)
            if not self.open():
                return Result(Discretizer())
            resumed = self._route.resumed
            while self._advance_or_recover():
                self._offer_model()
            if self._publishing is not None:
                self._publishing.finish(self._stop)
                self._result.published = self._publishing.version
        self._sum_up(resumed)
        return self._result

    def _open_model_places(self, stack: contextlib.ExitStack) -> None:
        """These come before the store: a worker that they refuse must not have fenced the one that runs."""
        route = self._route
        if route.publish is not None:
            publisher = stack.enter_context(contextlib.closing(published.Publisher(route.publish)))
            publisher.open()
            every = cast(float | None, self._job.publish_every) or published.EVERY
            self._publishing = Publishing(publisher, every, route, self._health)
        if route.subscribe is not None:
            subscription = stack.enter_context(contextlib.closing(published.Subscription(route.subscribe)))
            subscription.open()
            self._reloader = Subscriber(route, self._job.stated, subscription, self._health)

    def _offer_model(self) -> None:
        if self._publishing is not None:
            self._publishing.offer()

    def _sum_up(self, resumed: bool) -> None:
        route, reader, labels = self._route, self._feed.reader, self._result.labels
        self._feed.finish()
        self._result.all_rejected = self._result.rejected > 0 and not (
            self._result.rows or self._has_taken_labels
        )
        self._result.target = reader.roles.target
        free = filter(reader.roles.is_free, dict.fromkeys([*reader.names, *reader.columns.tallies]))
        self._result.not_binned = tuple(name for name in free if not reader.columns.gives_bins(name))
        if reader.preview is not None and not reader.preview.resumed:
            self._result.skipped = reader.preview.skipped
        if resumed and not (self._has_read() or self._stop.is_set()):
            log.warning("nothing new in %s since the last run: nothing was learned twice", route.source.name)
        if labels and labels.waiting and route.store is None and not self._job.frozen:
            problem = f"{labels.waiting:,} of the rows still waited for a label, and were not learned"
            log.warning("%s: %s keeps such rows for the next run", problem, option("state"))

    def _has_read(self) -> bool:
        return bool(self._result.rows or self._result.rejected or self._has_taken_labels)

    # Starting, and starting over.

    def open(self) -> bool:
        """Restore the last checkpoint, and open every connector at its position there.

        Return False if a subscriber is stopped while it waits for its first model.
        """
        route, checkpointer = self._route, self._checkpointer
        if route.store is not None:
            self._opened.callback(route.store.close)
        checkpointer.open_store()
        needs_model = isinstance(self._reloader, Subscriber) and route.frozen_snapshot is None
        if needs_model and not cast(Subscriber, self._reloader).start(checkpointer.saved):
            return False
        self._restore()
        route.check_destinations(checkpointer.frozen_state or checkpointer.checkpoint)
        self._opened.callback(route.source.close)
        while not self._last_row.open_source():
            self._restore()
        if isinstance(route.source, Tabular) and route.source.preview is not None:
            route.survey(route.source.preview)  # A wrong name must not leave an output behind.
        for sink in route.sinks:
            self._opened.callback(sink.close)
            sink.open(checkpointer.checkpoint.sinks.get(sink.name))
        if route.history is not None:
            self._opened.callback(route.history.close)
            route.history.open(checkpointer.checkpoint, checkpointer.frozen_state)
        checkpointer.begin()
        self._send_history()
        if route.published_history is not None:
            self._opened.callback(route.published_history.close)
        if self._publishing is not None:
            self._publishing.begin()
        return True

    def _restore(self) -> None:
        self._result = Result(self._checkpointer.restore(), *self._checkpointer.counts)
        self._new_fields = NewFields(self._feed)
        self._share_counts()

    def _share_counts(self) -> None:
        """Let the result show the pipeline's own counts, so that it is always up to date."""
        pipeline = self._feed.pipeline
        if self._route.is_shared and pipeline.waiting is not None:
            # The learner's key only tells labels from rows here. Another worker may have a label's row, so
            # any count, score or warning of ours would be of a chance selection.
            pipeline.quiet = True
            return
        self._result.labels = pipeline.waiting.counts if pipeline.waiting else None
        self._result.scores = pipeline.scores if pipeline.predicts else None

    def _advance_or_recover(self) -> bool:
        """Call `_advance`, and go back to the last checkpoint if it loses a broker.

        Sources and sinks reconnect by themselves, but a lost commit leaves the model ahead of its checkpoint.
        """
        try:
            return self._advance()
        except RolledBack as error:
            log.info("%s: going back to the last commit", error)
            self._restore()
            return True
        except BrokerLost as error:
            cause = error

        def start_over() -> bool:
            self._opened.close()
            self.open()
            return self._advance()

        try:
            return persist(start_over, self._stop, cause)
        except BrokerLost as error:
            if not self._route.source.replays:
                raise StreambinError(f"stopped before the last rows were written to {error}") from None
            log.warning(
                "stopped with %s out of reach: the next run goes on from the last checkpoint", error.peer
            )
            self._restore()
            self._publishing = None  # That run publishes it too.
            return False

    # The loop.

    def _advance(self) -> bool:
        """Work until all that was read is committed, and return whether to go on."""
        route, checkpointer = self._route, self._checkpointer
        while not self._stop.is_set():
            self._between_batches()
            batch = self._read()
            with self._last_row.reversible(has_rows=bool(batch)):
                if batch is None:
                    self._end_of_source()
                    break
                if batch:
                    self.process(batch)
            self._report_progress()
            if not checkpointer.dirty:
                self._idle()
                return True
            # A queue's outputs and acknowledgements wait for the commit, so a lull there brings it forward.
            if time.monotonic() >= checkpointer.due or (route.reads_queue and not batch):
                self._commit()
                return True
        self._commit(whole=True)
        return False

    def _read(self) -> Sequence[Message] | None:
        try:
            return self._route.read()
        except BaseException:
            if self._checkpointer.dirty and not self._route.source.replays:
                self._commit()  # These rows will not come again.
            raise

    def process(self, batch: Sequence[Message]) -> None:
        """Take a batch through the feed, and write what comes of it."""
        route = self._route
        outcome = self._feed.process(batch, route.destination(batch))
        if outcome.rejects and route.rejects is None:
            # The run stops here. What came before the bad row is kept, so that the next one starts with it.
            message, error = outcome.rejects.pop()
            self.write(outcome)
            if self._checkpointer.dirty:
                self._commit(unused=len(batch) - outcome.rows - outcome.labels)
            raise RecordError(f"{sources.where(route.source, message)}: {error}") from None
        for number, (message, error) in enumerate(outcome.rejects, self._result.rejected + 1):
            is_first_of_its_kind = self._health.count_reject(error, number)
            if is_first_of_its_kind and route.reads_queue and route.rejects is not None:
                where = sources.where(route.source, message)
                log.warning("%s is set aside in %s: %s", where, route.rejects.name, error)
        self.write(outcome)

    def write(self, outcome: Outcome) -> None:
        self._new_fields.note()
        self._send_history()
        if outcome.outputs or outcome.rejects or outcome.labels:  # Labels too must be committed.
            self._checkpointer.before_write()
        for outputs in outcome.outputs:
            self._route.write(outputs)
        if outcome.rejects:
            self._route.set_aside(outcome.rejects)
        self._has_taken_labels |= outcome.labels > 0
        self._result.rows += outcome.rows
        self._result.rejected += len(outcome.rejects)

    def _send_history(self) -> None:
        """Have the records of the bins go before the outputs that use them."""
        history = self._route.history
        if history is None:
            self._result.version = self._route.version or view_of(self._result.discretizer).refreshes
        else:
            history.send(self._checkpointer.before_write)
            self._result.version = history.version

    def _commit(self, unused: int = 0, *, whole: bool = False) -> None:
        with self._health.committing(self._result.rows):
            self._checkpointer.commit(Counts(self._result.rows, self._result.rejected), unused, whole=whole)
        if self._publishing is not None:
            self._publishing.note_commit()

    def _report_progress(self) -> None:
        result, source = self._result, self._route.source
        if self._progress is not None:
            self._progress(result.rows, source.share_read() if isinstance(source, Tabular) else None)
        if self._progress_log is not None:
            self._progress_log.note(result.rows, result.rejected, view_of(result.discretizer))

    def _idle(self) -> None:
        if self._route.reads_queue:
            self._route.source.committed()
        if isinstance(self._route.store, BrokerStore):
            self._route.store.idle()

    def _end_of_source(self) -> None:
        route, reader = self._route, self._feed.reader
        if not (route.reads_queue or self._job.follow):
            reader.check_at_end()
        preview = reader.preview
        is_empty_table = preview and preview.header and not (preview.resumed or self._has_read())
        if is_empty_table and isinstance(route.output, StreamSink):
            route.output.write([])  # A table with no rows still has its header.
        for sink in route.sinks:
            if isinstance(sink, StreamSink):
                sink.finish()

    def _between_batches(self) -> None:
        source = self._route.source
        if isinstance(source, Follower) and source.moved:
            source.moved = False
            self._commit()
        if self._reloader is not None and self._reloader.is_asked():
            self._reload(self._reloader)
        self._health.note_turn(self._result, source, self._feed)

    def _reload(self, reloader: Reloader | Subscriber) -> None:
        route, checkpointer, preview = self._route, self._checkpointer, self._feed.reader.preview
        if checkpointer.dirty:
            self._commit()  # After a kill, no output of the old bins is left to be written again.
        if route.version is not None and route.has_rows_to_repeat(checkpointer.checkpoint):
            return
        if (loaded := reloader.read_state()) is None:
            return
        route.frozen_snapshot, state = loaded
        self._result.model = checkpointer.restore(reloaded=state)
        self._share_counts()
        if preview is not None:
            self._route.survey(preview)
        if route.history is not None:
            route.history.follow(checkpointer.frozen_state)
        self._send_history()
        if route.version is not None and route.store is not None:
            checkpointer.before_write()
            self._commit(whole=True)  # A restart must know which model wrote the rows that follow.
        reloader.report()
