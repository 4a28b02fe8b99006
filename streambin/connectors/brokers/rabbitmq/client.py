"""A connection to RabbitMQ, and its errors."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pika
from pika import exceptions

from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address
from streambin.errors import StreambinError

ACCESS_REFUSED, NOT_FOUND, PRECONDITION_FAILED = 403, 404, 406


@contextlib.contextmanager
def errors(address: Address) -> Iterator[None]:
    try:
        yield
    except (exceptions.AuthenticationError, exceptions.ProbableAuthenticationError) as error:
        # pika also guesses this of a broker that went away while we were logging in.
        kind = StreambinError if "ACCESS_REFUSED" in repr(error) else base.BrokerLost
        raise kind(address.describe(f"authentication failed: {error}")) from None
    except exceptions.ChannelClosedByBroker as error:
        kind = StreambinError if error.reply_code == ACCESS_REFUSED else base.BrokerLost
        raise kind(address.describe(error.reply_text)) from None
    except (
        exceptions.AMQPError,
        pika.adapters.utils.connection_workflow.AMQPConnectorException,
        OSError,
    ) as error:
        raise base.BrokerLost(address.describe(error)) from None


def _parameters(address: Address) -> Any:
    try:
        parameters = pika.URLParameters(address.url(blocked_connection_timeout=3 * base.TIMEOUT))
    except (ValueError, SyntaxError, TypeError, AttributeError, OSError) as error:
        raise StreambinError(address.describe(f"bad option: {error}")) from None
    username, password = address.login()
    if username or password:
        parameters.credentials = pika.PlainCredentials(username or "guest", password or "")
    return parameters


class _Uncancelled(pika.channel.Channel):
    def basic_cancel(self, consumer_tag: str = "", callback: Any = None) -> None:
        """Close without cancelling, or a quorum queue puts what was on its way before older messages."""


class _Link(pika.SelectConnection):
    def _create_channel(self, channel_number: int, on_open_callback: Any) -> Any:
        return _Uncancelled(self, channel_number, on_open_callback)

    def leave(self) -> None:
        if not (self.is_closing or self.is_closed):
            self.close()

    def drop(self) -> None:
        """Close without the broker's consent, which one that is blocked or gone never gives."""
        if not self.is_closed:
            self._terminate_stream(exceptions.ConnectionClosedByClient(200, "Normal shutdown"))


class Connection:
    """pika's event loop in a thread of its own, where it sends heartbeats while the worker is busy.

    `pika.Connection` does the same, but hands each message from thread to thread. Here a whole batch
    crosses at once, which is faster.
    """

    def __init__(self, address: Address) -> None:
        self._address = address
        self._changed = threading.Condition()
        self.failure: BaseException | None = None

    def __enter__(self) -> "Connection":
        opened: list[Any] = []
        with errors(self._address):
            self.link = _Link(_parameters(self._address), self.tell(opened), self._on_end, self._on_end)
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()
            try:
                self.wait(opened)
            except BaseException:
                self.__exit__()
                raise
        return self

    def __exit__(self, *_: object) -> None:
        for end in (self.link.leave, self.link.drop):
            if self._thread.is_alive():
                self.link.ioloop.add_callback_threadsafe(end)
                self._thread.join(3)
        if not self._thread.is_alive():
            self.link.ioloop.close()

    def _run(self) -> None:
        try:
            self.link.ioloop.start()
        except Exception as error:
            self._on_end(self.link, error)

    def _on_end(self, link: Any, reason: BaseException) -> None:
        self.failure = reason
        link.ioloop.stop()
        self.tell([])(reason)

    def tell(self, answers: list[Any]) -> Callable[..., None]:
        """Return a callback that adds its last argument to `answers`, and wakes whoever waits."""

        def callback(*arguments: Any) -> None:
            with self._changed:
                answers.append(arguments[-1])
                self._changed.notify_all()

        return callback

    def wait(
        self, answers: list[Any], failures: Sequence[BaseException] = (), patience: float = base.TIMEOUT
    ) -> Any:
        """Return the first of `answers` once there is one, or raise what keeps it from coming."""
        with self._changed:
            self._changed.wait_for(lambda: answers or failures or self.failure, patience)
        if answers:
            return answers[0]
        if failures:
            raise failures[0]
        raise self.failure or TimeoutError("the broker does not answer")


class Channel:
    """pika's own channel may be used only in the connection's thread."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._failures: list[BaseException] = []
        self._fail = connection.tell(self._failures)
        self._pika: Any = None
        opened: list[Any] = []

        def open_it(_: None) -> None:
            self._pika = connection.link.channel(on_open_callback=connection.tell(opened))
            self._pika.add_on_close_callback(self._fail)

        self.do(open_it)
        connection.wait(opened, self._failures)

    @property
    def is_open(self) -> bool:
        return not (self._failures or self._connection.failure)

    def do(self, action: Callable[[Any], object]) -> None:
        """Have `action` called with pika's channel, and do not wait."""

        def guarded() -> None:
            try:
                action(self._pika)
            except Exception as error:
                self._fail(error)

        if not self.is_open:
            self._connection.wait([], self._failures)  # which raises the cause
        self._connection.link.ioloop.add_callback_threadsafe(guarded)

    def ask(self, method: str, *arguments: Any, patience: float = base.TIMEOUT, **more: Any) -> Any:
        """Return the broker's answer to a method of pika's channel."""
        answers: list[Any] = []
        callback = self._connection.tell(answers)
        self.do(lambda channel: getattr(channel, method)(*arguments, callback=callback, **more))
        return self._connection.wait(answers, self._failures, patience).method

    def close(self) -> None:
        if self.is_open:
            self.do(lambda channel: channel.close())
            self._connection.wait(self._failures)
