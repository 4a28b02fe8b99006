"""The one loop that reads, transforms, learns and commits."""

import contextlib
import dataclasses
import logging
import time
from collections.abc import Callable, Iterable
from typing import Any

from streambin.connectors import codec, routing
from streambin.connectors.checkpoint import Checkpoint, remember
from streambin.connectors.fields import Fields
from streambin.connectors.protocols import Message
from streambin.discretizer import Discretizer
from streambin.errors import RecordError, StreambinError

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
    """Bin each record of `source`, send it to `to`, then learn from it."""
    route = routing.route(
        source,
        (lambda record: None) if to is None else to,
        fields=Fields(target=target, ignore=tuple(ignore)),
        state=state,
        frozen=frozen,
        rejects=rejects,
        stop_at_end=stop_at_end,
        accept_gap=accept_gap,
        job=job,
        source_options=source_options,
        sink_options=sink_options,
    )
    return Worker(route, discretizer).run()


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
        self._sinks = [route.sink] if route.rejects is None else [route.sink, route.rejects]
        self._opened = contextlib.ExitStack()
        self._committed: bytes | None = None

    def run(self) -> Result:
        with self._opened:
            self._open()
            resumed = self._route.source.name in self._checkpoint.sources
            while self._step():
                pass
            self._commit()
        if resumed and not (self._result.rows or self._result.rejected or self._route.stop.is_set()):
            log.warning(
                "nothing new in %s since the last run: nothing was learned twice", self._route.source.name
            )
        return self._result

    def _open(self) -> None:
        route = self._route
        if route.store is not None:
            self._opened.callback(route.store.close)
            self._committed = route.store.open()
        self._restore()
        self._opened.callback(route.source.close)
        route.source.open(self._checkpoint.sources.get(route.source.name))
        before = dict(self._checkpoint.sinks)
        for sink in self._sinks:
            self._opened.callback(sink.close)
            sink.open(before.get(sink.name))
        self._flush()
        # Where a sink starts must be on record before it grows, or a restart could not tell our output
        # from the user's. That waits for the first write, so that a run with a wrong flag leaves no state.
        moved = route.store is not None and self._checkpoint.sinks != before
        self._start = self._checkpoint.to_bytes() if moved else None
        self._dirty = False
        self._due = time.monotonic() + (route.store.interval if route.store else 1.0)

    def _restore(self) -> None:
        route = self._route
        saved = route.snapshot or self._committed
        if saved is not None:
            self._checkpoint = Checkpoint.from_bytes(saved)
            if self._check is not None:
                self._check(self._checkpoint.model)
        elif route.frozen and self._discretizer is None:
            raise StreambinError("a frozen run needs the state of a model that has learned")
        else:
            self._checkpoint = Checkpoint(Discretizer() if self._discretizer is None else self._discretizer)
        self._result = Result(self._checkpoint.model)
        route.fields.open(self._checkpoint.model, self._checkpoint.fields)
        if route.frozen:
            self._checkpoint.sources, self._checkpoint.sinks = {}, {}

    def _step(self) -> bool:
        """Take one batch through, commit if it is time, and return whether to go on."""
        if self._route.stop.is_set() or (batch := self._route.source.read()) is None:
            return False
        if batch:
            self._process(batch)
        if self._dirty and time.monotonic() >= self._due:
            self._commit()
        if self._progress is not None:
            self._progress(self._result)
        return True

    def _process(self, batch: list[Message]) -> None:
        route, model = self._route, self._result.model
        apply, learn = route.fields.apply, not route.frozen
        good: list[Message] = []
        dead: list[Message] = []
        for message in batch:
            try:
                if message.error is not None:
                    raise RecordError(message.error)
                apply(model, message, learn)
            except RecordError as error:
                if route.rejects is None:
                    self._write(good, dead)
                    if self._dirty:
                        self._commit(unused=len(batch) - len(good))
                    raise RecordError(f"{routing.where(route.source, message)}: {error}") from None
                dead.append(codec.dead_letter(message, str(error), route.source.name))
            else:
                good.append(message)
        self._write(good, dead)

    def _write(self, good: list[Message], dead: list[Message]) -> None:
        for sink, messages in zip(self._sinks, (good, dead), strict=False):
            if messages:
                if self._start is not None:
                    self._save(self._start)
                sink.write(messages)
                self._dirty = True
        self._result.rows += len(good)
        self._result.rejected += len(dead)

    def _flush(self) -> None:
        for sink in self._sinks:
            remember(self._checkpoint.sinks, sink.name, sink.flush())

    def _commit(self, unused: int = 0) -> None:
        route = self._route
        self._flush()
        position = route.source.position(unused)
        if route.store is not None:
            remember(self._checkpoint.sources, route.source.name, position)
            self._checkpoint.fields = route.fields.state()
            data = self._checkpoint.to_bytes()
            if self._dirty or data != self._committed:
                self._save(data)
        route.source.committed()
        self._dirty = False
        self._due = time.monotonic() + (route.store.interval if route.store else 1.0)

    def _save(self, data: bytes) -> None:
        assert self._route.store is not None
        self._route.store.commit(data)
        self._committed, self._start = data, None
