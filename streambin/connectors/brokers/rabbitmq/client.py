"""A connection to RabbitMQ, and its errors."""

import contextlib
import threading
from collections.abc import Iterator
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


@contextlib.contextmanager
def connection(address: Address) -> Iterator[Any]:
    """Yield a connection that sends its heartbeats from a thread of its own."""
    ended: list[tuple[Any, threading.Thread]] = []

    def on_end(inner: Any, reason: object) -> None:
        ended.append((inner.ioloop, threading.current_thread()))

    try:
        with errors(address):
            # The prefetch count bounds the callbacks' queue.
            opened = pika.Connection(_parameters(address), on_end, on_end, work_queue_maxsize=0)
        try:
            yield opened
        finally:
            opened.abort(timeout=3)
    finally:
        # pika leaves its event loop's sockets to the garbage collector.
        for loop, thread in ended[:1]:
            thread.join(3)
            if not thread.is_alive():
                loop.close()
