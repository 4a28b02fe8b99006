"""The one loop that reads, transforms, learns and commits."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Mapping
from typing import Any

from streambin.connectors import sources
from streambin.connectors.brokers.base import BrokerLost
from streambin.connectors.brokers.retrying import persist
from streambin.connectors.brokers.store import BrokerStore
from streambin.connectors.files.follow import Follower
from streambin.connectors.files.sink import StreamSink
from streambin.connectors.protocols import Tabular
from streambin.errors import RecordError, StreambinError, log, option
from streambin.estimators.classifiers import AnyModel, bins_of
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.formats import codec
from streambin.pipeline.counts import LabelCounts, Scores
from streambin.schema import paths
from streambin.schema.message import Message
from streambin.worker import garbage
from streambin.worker.checkpointer import Checkpointer
from streambin.worker.health import Health
from streambin.worker.last_row import LastRow
from streambin.worker.progress_log import ProgressLog
from streambin.worker.queue_table import table_format
from streambin.worker.reloading import Reloader, Request
from streambin.worker.routing import Route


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
    """The version of the bins in the history. With no history, the model's refreshes since it was loaded."""
    skipped: int = 0
    """Lines above the rows of a file, such as titles, that this run passed over."""

    @property
    def discretizer(self) -> Discretizer:
        return bins_of(self.model)


class Worker:
    """Runs one route.

    `discretizer` is the model when there is none to restore. A restored one must agree with the `stated`
    options. `progress` is called after each read. `metrics` is where to serve them, and `reload` asks a
    frozen run to load its state file again.
    """

    def __init__(
        self,
        route: Route,
        discretizer: AnyModel | None,
        stated: Mapping[str, Any],
        progress: Callable[[Result], object] | None = None,
        *,
        metrics: str | int | None = None,
        reload: Request | None = None,
    ) -> None:
        self._route = route
        self._discretizer = discretizer
        self._stated = stated
        self._progress = progress
        self._ledger = Checkpointer(route)
        self._labelled = False
        self._last_row = LastRow(route, self._ledger)
        self._opened = contextlib.ExitStack()
        self._pulse = ProgressLog(route.source) if route.queue or progress is None else None
        self._health = Health(metrics)
        self._reloader = None if reload is None else Reloader(route, stated, reload)

    def run(self) -> Result:
        route = self._route
        with self._watched(), garbage.seldom() if route.queue else contextlib.nullcontext(), self._opened:
            self._open()
            resumed = route.resumed
            while self._outlast_the_broker():
                pass
        route.fields.finish()
        if resumed and not (self._has_read() or route.stop.is_set()):
            log.warning("nothing new in %s since the last run: nothing was learned twice", route.source.name)
        if route.store is None and not route.frozen and (labels := self._result.labels) and labels.waiting:
            problem = f"{labels.waiting:,} of the rows still waited for a label, and were not learned"
            log.warning("%s: %s keeps such rows for the next run", problem, option("state"))
        return self._result

    def _has_read(self) -> bool:
        return bool(self._result.rows or self._result.rejected or self._labelled)

    def _watched(self) -> contextlib.AbstractContextManager[None]:
        if self._health.address is None:
            return contextlib.nullcontext()
        from streambin.worker.metrics import served  # It needs an extra.

        return served(self._health, *self._health.address)

    def _outlast_the_broker(self) -> bool:
        """Advance. Sources and sinks reconnect by themselves, but a lost commit leaves the model ahead."""
        try:
            return self._advance()
        except BrokerLost as error:
            cause = error

        def reload() -> bool:
            self._opened.close()
            self._open()
            return self._advance()

        try:
            return persist(reload, self._route.stop, cause)
        except BrokerLost as error:
            if not self._route.source.replays:
                raise StreambinError(f"stopped before the last rows were written to {error}") from None
            log.warning("stopped with the broker out of reach: the next run goes on from the last checkpoint")
            self._restore()
            return False

    def _open(self) -> None:
        route = self._route
        if route.store is not None:
            self._opened.callback(route.store.close)
        self._ledger.open_store()
        self._restore()
        self._opened.callback(route.source.close)
        while not self._last_row.open_source():
            self._restore()
        checkpoint = self._ledger.checkpoint
        if isinstance(route.source, Tabular):
            route.fields.survey(route.source.preview)  # A wrong name must not leave an output behind.
        for sink in route.sinks:
            self._opened.callback(sink.close)
            sink.open(checkpoint.sinks.get(sink.name))
        if route.history is not None:
            self._opened.callback(route.history.close)
            route.history.dated = route.state if route.store is None else None
            route.history.open(checkpoint, self._ledger.frozen_state)
        self._ledger.begin(changed=route.history is not None and route.history.reserves)
        self._send_history()

    def _send_history(self) -> None:
        """Have the records of the bins go before the outputs that use them."""
        if (history := self._route.history) is not None:
            history.send(self._ledger.before_write)
        self._result.version = (
            view_of(self._result.discretizer).refreshes if history is None else history.version
        )

    def _restore(self) -> None:
        self._result = Result(self._ledger.restore(self._discretizer, self._stated), *self._ledger.counts)
        self._follow_learner()

    def _follow_learner(self) -> None:
        learner = self._route.fields.learner
        self._result.labels = learner.waiting.counts if learner.waiting else None
        self._result.scores = learner.scores if learner.predicts else None

    def _between_batches(self) -> None:
        route, source = self._route, self._route.source
        if isinstance(source, Follower) and source.moved:
            source.moved = False
            self._commit()
        if self._reloader is not None and self._reloader.request.is_set():
            self._reloader.request.clear()
            self._health.reloads["loaded" if self._reload(self._reloader) else "refused"] += 1
        self._health.turn(self._result, source, route.fields)

    def _reload(self, reloader: Reloader) -> bool:
        route, ledger, table = self._route, self._ledger, self._route.fields.preview
        if ledger.dirty:
            self._commit()  # After a kill, no output of the old bins is left to be written again.
        if not reloader.prepare():
            return False
        self._result.model = ledger.restore(None, self._stated, reload=True)
        self._follow_learner()
        route.fields.survey(table)
        if route.history is not None:
            route.history.follow(ledger.frozen_state)
            self._commit(whole=True)
        self._send_history()
        reloader.report()
        return True

    def _advance(self) -> bool:
        """Work until all that was read is committed, and return whether to go on."""
        route, result = self._route, self._result
        while not route.stop.is_set():
            self._between_batches()
            batch = self._read()
            with self._last_row.reversible(bool(batch)):
                if batch is None:
                    self._finish()
                    break
                if batch:
                    self._process(batch)
            if self._progress is not None:
                self._progress(result)
            if self._pulse is not None:
                self._pulse.beat(result.rows, result.rejected, view_of(result.discretizer).refreshes)
            if not self._ledger.dirty:
                if route.queue:
                    route.source.committed()
                if isinstance(route.store, BrokerStore):
                    route.store.idle()
                return True
            # A queue's outputs and acknowledgements wait for the commit, so a lull there brings it forward.
            if time.monotonic() >= self._ledger.due or (route.queue and not batch):
                self._commit()
                return True
        if route.history is not None:
            route.history.finish()
        self._commit(whole=True)
        return False

    def _read(self) -> list[Message] | None:
        try:
            batch = sources.read(self._route.source, self._route.fields)
            return None if batch is None else list(batch)
        except BaseException:
            if self._ledger.dirty and not self._route.source.replays:
                self._commit()  # These rows will not come again.
            raise

    def _finish(self) -> None:
        route, table = self._route, self._route.fields.preview
        if not (route.queue or route.follows):
            route.fields.check_event()
        empty = table and table.header and not (table.resumed or self._has_read())
        if empty and isinstance(route.sinks[0], StreamSink):
            route.sinks[0].write([])  # A table with no rows still has its header.
        for sink in route.sinks:
            if isinstance(sink, StreamSink):
                sink.finish()

    def _process(self, batch: list[Message]) -> None:
        route = self._route
        apply, screen = route.fields.apply, route.screen
        if route.fields.coder.keeps:
            route.fields.coder.verbatim = table_format(route.sinks[0], route.fields) not in (None, "parquet")
        good: list[Message] = []
        dead: list[Message] = []
        take_label, labels = None if route.fields.roles.key is None else route.fields.teacher.take_label, 0
        for message in map(route.fields.paths.flatten, batch) if route.fields.nested else batch:
            try:
                if take_label is not None and take_label(message):
                    labels += 1
                    continue
                if screen is not None and screen.doubts(message):
                    screen.check(self._rehearse(message))
                apply(message)
            except RecordError as error:
                if len(route.sinks) == 1:
                    self._write(good, dead, labels)
                    if self._ledger.dirty:
                        self._commit(unused=len(batch) - len(good) - labels)
                    raise RecordError(f"{sources.where(route.source, message)}: {error}") from None
                if self._health.reject(message, error, self._result.rejected + len(dead) + 1) and route.queue:
                    where = sources.where(route.source, message)
                    log.warning("%s is set aside in %s: %s", where, route.sinks[1].name, error)
                dead.append(codec.dead_letter(message, str(error), route.source.name))
            else:
                good.append(message)
        self._write(good, dead, labels)

    def _rehearse(self, message: Message) -> Message:
        """Return the output for `message`, changing nothing."""
        output = dataclasses.replace(message, record=self._route.fields.rehearse(message))
        return paths.restore(output) if self._nests() else output

    def _nests(self) -> bool:
        """Tell whether outputs take back their input's shape. A table has a column for each path instead."""
        return self._route.fields.nested and not table_format(self._route.sinks[0], self._route.fields)

    def _write(self, good: list[Message], dead: list[Message], labels: int) -> None:
        self._send_history()
        if labels:  # They have no output, and must be committed all the same.
            self._labelled = True
            self._ledger.before_write()
        for message in good if self._nests() else ():
            paths.restore(message)
        for message in good if self._route.stamps else ():
            message.record[codec.POSITION] = codec.position(message, self._route.source.name)
        for sink, messages in zip(self._route.sinks, (good, dead), strict=False):
            if messages:
                self._ledger.before_write()
                sink.write(messages)
        self._result.rows += len(good)
        self._result.rejected += len(dead)

    def _commit(self, unused: int = 0, *, whole: bool = False) -> None:
        with self._health.committing(self._result.rows):
            self._ledger.commit((self._result.rows, self._result.rejected), unused, whole=whole)
