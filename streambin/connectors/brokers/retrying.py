"""Sources and sinks that outlast their broker's absence."""

import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from streambin.connectors.brokers.base import BrokerLost, LimitedSink
from streambin.connectors.protocols import Message, Source
from streambin.errors import log

T = TypeVar("T")

outages: contextvars.ContextVar[list[BrokerLost]] = contextvars.ContextVar("outages")
"""Where a run that is watched lists the losses that it is waiting out."""


@contextlib.contextmanager
def _noted(cause: BrokerLost) -> Iterator[None]:
    current = outages.get([])
    current.append(cause)
    try:
        yield
    finally:
        current.pop()


def persist(action: Callable[[], T], stop: threading.Event, cause: BrokerLost) -> T:
    """Call `action`, with back-off, until it keeps the broker. BrokerLost means that `stop` is set."""
    import tenacity  # It comes with the brokers' extras.

    def report(attempt: tenacity.RetryCallState) -> None:
        assert attempt.outcome is not None
        log.warning("%s; retrying in %.1f s", attempt.outcome.exception(), attempt.upcoming_sleep)

    def pause(seconds: float) -> None:
        if stop.wait(seconds):
            raise cause

    with _noted(cause):
        pause(0.1)
        log.warning("lost %s; retrying", cause)
        result = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(BrokerLost),
            wait=tenacity.wait_exponential(0.25, max=10) + tenacity.wait_random(0, 0.25),
            sleep=pause,
            before_sleep=report,
        )(action)
    log.warning("%s is back", cause.peer)
    return result


class RetryingSource:
    """Reconnects at the position reached, so the model need not go back."""

    replays = True

    def __init__(self, source: Source, stop: threading.Event) -> None:
        self.name, self.position, self.close = source.name, source.position, source.close
        self._source = source
        self._stop = stop
        self._lost: BrokerLost | None = None

    def open(self, position: Any) -> None:
        self._lost = None
        self._source.open(position)

    def read(self) -> Sequence[Message] | None:
        try:
            if self._lost is None:
                return self._source.read()
            position = self._source.position()
            return persist(lambda: self._reopen(position), self._stop, self._lost)
        except BrokerLost as error:
            # Looking idle once lets the worker commit what it has before the wait.
            self._lost = error
            return []

    def _reopen(self, position: Any) -> Sequence[Message] | None:
        self._source.close()
        self.open(position)
        return self._source.read()

    def committed(self) -> None:
        # The next read meets the same failure, and deals with it.
        with contextlib.suppress(BrokerLost):
            if self._lost is None:
                self._source.committed()

    def lag(self) -> int | None:
        try:
            return None if self._lost else self._source.lag()
        except BrokerLost:
            return None


class RetryingSink:
    """Holds on to messages until they are durable, since a source such as a pipe cannot give them again."""

    def __init__(self, sink: LimitedSink, stop: threading.Event) -> None:
        self.name, self.close, self.doubts = sink.name, sink.close, sink.doubts
        self._sink = sink
        self._stop = stop
        self._held: list[Message] = []

    def open(self, position: Any) -> None:
        self._held = []
        self._sink.open(position)

    def check(self, output: Message) -> None:
        def check_again() -> None:
            self._resend()
            self._sink.check(output)

        try:
            self._sink.check(output)
        except BrokerLost as error:
            persist(check_again, self._stop, error)

    def write(self, messages: list[Message]) -> None:
        self._held += messages
        try:
            self._sink.write(messages)
        except BrokerLost as error:
            persist(self._resend, self._stop, error)

    def flush(self) -> None:
        try:
            self._flush()
        except BrokerLost as error:
            persist(self._resend, self._stop, error)

    def _flush(self) -> None:
        try:
            if self._held:
                self._sink.flush()
        except BrokerLost as error:
            self._held = error.unsent or self._held
            raise
        self._held = []

    def _resend(self) -> None:
        self._sink.close()
        self._sink.open(None)
        self._sink.write(self._held)
        self._flush()
