"""The one loop that reads, transforms, learns and commits."""

import contextlib
import copy
import dataclasses
import logging
import time
from collections.abc import Callable, Iterable
from typing import Any

from streambin.connectors import routing
from streambin.connectors.brokers.adapters import BrokerStore
from streambin.connectors.brokers.base import BrokerLost
from streambin.errors import RecordError, StreambinError
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.formats import codec
from streambin.schema.fields import Fields
from streambin.schema.message import Message
from streambin.worker.ledger import Ledger
from streambin.worker.pulse import Pulse

log = logging.getLogger("streambin")


@dataclasses.dataclass
class Result:
    """What a run did."""

    model: Discretizer
    rows: int = 0
    """Rows that this run binned."""
    rejected: int = 0
    """Messages that this run sent to the dead-letter destination."""


def run(
    source: routing.SourceLike,
    to: routing.SinkLike | None = None,
    *,
    discretizer: Discretizer | None = None,
    target: Any = None,
    ignore: Iterable[Any] = (),
    state: routing.Path | None = None,
    frozen: bool = False,
    rejects: routing.SinkLike | None = None,
    stop_at_end: bool = False,
    accept_gap: bool = False,
    job: str | None = None,
    source_options: routing.Options = None,
    sink_options: routing.Options = None,
) -> Result:
    """Bin each record of `source`, send it to `to`, then learn from it, as `streambin run` does.

    Parameters
    ----------
    source
        A path, `"-"`, `"river:NAME"`, a queue's URL, a `Source`, or any iterable of dicts.
    to
        A path, `"-"`, a queue's URL, a `Sink`, or a function of one dict. None discards the output.
    discretizer
        The model, which learns in place. A restored model takes its place, and must have its settings.
    target, ignore
        The field that holds the label, and the fields that pass through without being binned.
    state
        The file of the checkpoints. Kafka to Kafka and Redis to Redis keep them in the broker, and there
        this file seeds the first run and gets a copy.
    frozen
        Only bin, and leave the state alone.
    rejects
        Where bad messages go, named as `to` is. By default a queue's go to `NAME.rejects`, and any other
        source raises a ValueError.
    stop_at_end, accept_gap, job, source_options, sink_options
        For queues: return once drained; carry on past lost messages; the name of the checkpoint in the
        broker; and settings for the clients.

    Returns
    -------
    An object with the `model`, and this run's counts of `rows` binned and messages `rejected`.

    Examples
    --------
    >>> import streambin
    >>> rows = [{"id": f"r{n}", "x": n % 10, "big": n % 10 > 4} for n in range(100)]
    >>> outputs = []
    >>> result = streambin.run(rows, outputs.append, target="big")
    >>> result.rows, result.model.cut_points
    (100, {'x': (4.5,)})
    """
    route = routing.route(
        source,
        (lambda record: None) if to is None else to,
        fields=Fields(target=target, ignore=ignore, frozen=frozen),
        state=state,
        frozen=frozen,
        rejects=rejects,
        stop_at_end=stop_at_end,
        accept_gap=accept_gap,
        job=job,
        source_options=source_options,
        sink_options=sink_options,
    )

    def check(restored: Discretizer) -> None:
        if discretizer is not None and discretizer.clone().to_bytes() != restored.clone().to_bytes():
            raise StreambinError(
                "the discretizer's settings contradict the state's: leave it out to carry on"
            )

    return Worker(route, discretizer, check=check).run()


class Worker:
    """Runs one route.

    `discretizer` is the model when there is none to restore. `check` sees a restored model, and raises if
    it is not what the user asked for. `progress` is called after each read.
    """

    def __init__(
        self,
        route: routing.Route,
        discretizer: Discretizer | None = None,
        *,
        check: Callable[[Discretizer], object] | None = None,
        progress: Callable[[Result], object] | None = None,
    ) -> None:
        self._route = route
        self._discretizer = discretizer
        self._check = check
        self._progress = progress
        self._ledger = Ledger(route)
        self._opened = contextlib.ExitStack()
        self._pulse = Pulse(route.source) if route.queue or progress is None else None

    def run(self) -> Result:
        route = self._route
        with self._opened:
            self._open()
            resumed = route.source.name in self._ledger.checkpoint.sources
            while self._outlast_the_broker():
                pass
        if resumed and not (self._result.rows or self._result.rejected or route.stop.is_set()):
            log.warning("nothing new in %s since the last run: nothing was learned twice", route.source.name)
        return self._result

    def _outlast_the_broker(self) -> bool:
        """Advance. Sources and sinks reconnect by themselves, but a lost commit leaves the model ahead."""
        try:
            return self._advance()
        except BrokerLost as error:
            cause = error
        from streambin.connectors.brokers.retrying import persist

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
        checkpoint = self._ledger.checkpoint
        self._opened.callback(route.source.close)
        route.source.open(checkpoint.sources.get(route.source.name))
        for sink in route.sinks:
            self._opened.callback(sink.close)
            sink.open(checkpoint.sinks.get(sink.name))
        self._ledger.begin()

    def _restore(self) -> None:
        model = self._ledger.restore(self._discretizer, self._check)
        self._result = Result(model, *self._ledger.counts)

    def _advance(self) -> bool:
        """Work until all that was read is committed, and return whether to go on."""
        route, result = self._route, self._result
        while not route.stop.is_set() and (batch := self._read()) is not None:
            if batch:
                self._process(batch)
            if self._progress is not None:
                self._progress(result)
            if self._pulse is not None:
                self._pulse.beat(result.rows, result.rejected, view_of(result.model).refreshes)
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
        self._commit()
        return False

    def _read(self) -> list[Message] | None:
        try:
            return self._route.source.read()
        except BaseException:
            if self._ledger.dirty and not self._route.source.replays:
                self._commit()  # These rows will not come again.
            raise

    def _process(self, batch: list[Message]) -> None:
        route, model = self._route, self._result.model
        apply, learn, screen = route.fields.apply, not route.frozen, route.screen
        good: list[Message] = []
        dead: list[Message] = []
        for message in batch:
            try:
                if message.error is not None:
                    raise RecordError(message.error)
                if screen is not None and screen.doubts(message):
                    screen.check(self._rehearse(message))
                apply(model, message, learn)
            except RecordError as error:
                if route.rejects is None:
                    self._write(good, dead)
                    if self._ledger.dirty:
                        self._commit(unused=len(batch) - len(good))
                    raise RecordError(f"{routing.where(route.source, message)}: {error}") from None
                dead.append(codec.dead_letter(message, str(error), route.source.name))
            else:
                good.append(message)
        self._write(good, dead)

    def _rehearse(self, message: Message) -> Message:
        """Return the output for `message`, changing nothing."""
        x, _ = copy.copy(self._route.fields).split(message)
        return dataclasses.replace(message, record=message.record | self._result.model.transform_one(x))

    def _write(self, good: list[Message], dead: list[Message]) -> None:
        for sink, messages in zip(self._route.sinks, (good, dead), strict=False):
            if messages:
                self._ledger.before_write()
                sink.write(messages)
        self._result.rows += len(good)
        self._result.rejected += len(dead)

    def _commit(self, unused: int = 0) -> None:
        self._ledger.commit((self._result.rows, self._result.rejected), unused)
