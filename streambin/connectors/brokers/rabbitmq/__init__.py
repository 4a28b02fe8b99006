"""RabbitMQ: classic, quorum and stream queues."""

import collections
import contextlib
import queue
from typing import Any

from pika import exceptions

from streambin.connectors.brokers import base
from streambin.connectors.brokers.rabbitmq import client
from streambin.connectors.brokers.rabbitmq.sink import Sink as Sink
from streambin.connectors.protocols import Message
from streambin.errors import StreambinError, log
from streambin.formats import codec

_PREFETCH = 2000
# A crashing broker forgets its last acknowledgements, so more is remembered than can be in flight.
_REMEMBERED = 5 * _PREFETCH
# AMQP marks no end. It is taken to be this many idle reads in a row, each with a round trip to the broker.
_QUIET_READS = 15


class Source(base.BrokerSource):
    """A position is a count, and digests of the latest messages.

    On a stream the count is the next offset, and the one digest tells whether it is still the same stream.
    An ordinary queue has no offsets: there the digests tell which redelivered messages were learned.
    """

    _has_consumed = _has_warned = False
    _is_stream: bool | None
    _count: int

    def open(self, position: Any) -> None:
        self._is_stream, self._count, packed = position or (None, 0, b"")
        size = base.DIGEST_BYTES
        digests = (packed[start : start + size] for start in range(0, len(packed), size))
        self._digests = collections.deque(digests, _REMEMBERED)
        self._learned = set(self._digests)
        self._channel: Any = None
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._delivered = self._acknowledged = self._quiet = 0
        self._connection = self._opened.enter_context(client.connection(self._address))
        with client.errors(self._address):
            self._control = self._connection.channel()
            self._declare(self._control)

    def _declare(self, channel: Any) -> Any:
        return channel.queue_declare(self._address.queue, passive=True).method

    def _subscribe(
        self, inbox: queue.SimpleQueue[Any], prefetch: int, offset: int | str | None, exclusive: bool = False
    ) -> Any:
        channel = self._connection.channel()
        channel.basic_qos(prefetch_count=prefetch)
        channel.add_on_cancel_callback(lambda _: inbox.put(None))
        channel.basic_consume(
            self._address.queue,
            lambda _, *delivery: inbox.put(delivery),
            exclusive=exclusive,
            arguments=None if offset is None else {"x-stream-offset": offset},
        )
        return channel

    def _start(self) -> None:
        """Consume only once the run is ready, as a quorum queue drops what is delivered too often."""
        self._inbox = queue.SimpleQueue()
        self._unverified = bool(self._is_stream and self._count)
        try:
            # No request asks for a queue's type, but only a stream accepts an offset.
            self._channel = self._subscribe(
                self._inbox, _PREFETCH, self._count - 1 if self._unverified else "first"
            )
            is_stream = True
        except exceptions.ChannelClosedByBroker as error:
            if error.reply_code != client.PRECONDITION_FAILED:
                raise
            self._channel = self._subscribe_alone()
            is_stream = self._unverified = False
        if self._is_stream not in (None, is_stream):
            self._count = 0
        self._is_stream, self._has_consumed = is_stream, True
        self._delivered = self._acknowledged = 0

    def _subscribe_alone(self) -> Any:
        self._require_consumers(0)
        try:
            channel = self._subscribe(self._inbox, _PREFETCH, None, exclusive=True)
        except exceptions.ChannelClosedByBroker as error:
            if error.reply_code != client.ACCESS_REFUSED:
                raise
            # A classic queue with a single active consumer refuses the flag, even when it has none.
            self._require_consumers(0)
            channel = self._subscribe(self._inbox, _PREFETCH, None)
        # A quorum queue ignores the flag, so another worker may have started at the same moment.
        self._require_consumers(1)
        return channel

    def _require_consumers(self, most: int) -> None:
        if self._declare(self._control).consumer_count > most:
            # After a lost connection, the other consumer may be our own ghost.
            kind = base.BrokerLost if self._has_consumed else StreambinError
            raise kind(f"{self._address} is in use by another consumer, and a model needs it all") from None

    def read(self) -> list[Message] | None:
        with client.errors(self._address):
            if self._channel is None:
                self._start()
            deliveries = self._receive()
            if not deliveries:
                return self._idle()
            self._quiet = 0
            return self._from_stream(deliveries) if self._is_stream else self._from_queue(deliveries)

    def _receive(self) -> list[Any]:
        deliveries: list[Any] = []
        # With the window full nothing can come, and looking idle gets the commit that opens it.
        if self._delivered - self._acknowledged < _PREFETCH:
            with contextlib.suppress(queue.Empty):
                deliveries.append(self._inbox.get(timeout=base.IDLE_WAIT))
                while len(deliveries) < base.BATCH:
                    deliveries.append(self._inbox.get_nowait())
        if None in deliveries or self._channel.is_closed:
            raise base.BrokerLost(f"{self._address}: the broker has stopped delivering")
        if deliveries:
            self._delivered = deliveries[-1][0].delivery_tag
        return deliveries

    def _idle(self) -> list[Message] | None:
        if self._stop_at_end and self._delivered == self._acknowledged:
            waiting = self._declare(self._channel).message_count
            self._quiet = 0 if waiting and not self._is_stream else self._quiet + 1
            if self._quiet >= _QUIET_READS:
                return self._start_over() if self._unverified else None
        return []

    def _from_queue(self, deliveries: list[Any]) -> list[Message]:
        messages = []
        for method, properties, body in deliveries:
            if properties.message_id:
                digest = _digest(properties, body)
                if method.redelivered and digest in self._learned:
                    continue
                self._digests.append(digest)
            self._count += 1
            messages.append(_message(properties, body, str(properties.message_id or self._count)))
        return messages

    def _from_stream(self, deliveries: list[Any]) -> list[Message]:
        messages, count = [], self._count
        for _, properties, body in deliveries:
            offset = int(properties.headers["x-stream-offset"])
            unverified, self._unverified = self._unverified, False
            if unverified and offset < count:
                if offset < count - 1 or _digest(properties, body) not in self._learned:
                    return self._start_over()
                continue
            # Offsets also skip where the broker keeps its own records.
            if offset > count > 0 and ((first := self._peek("first", base.TIMEOUT)) is None or first > count):
                self._gap(f"offsets {count:,} to {offset - 1:,} were deleted unread")
            count = offset + 1
            messages.append(_message(properties, body, str(offset)))
        if messages:
            self._count = count
            self._digests = collections.deque([_digest(properties, body)])
        return messages

    def _start_over(self) -> list[Message]:
        self._replaced()
        self._channel.close()
        self._channel, self._count, self._quiet = None, 0, 0
        return []

    def _peek(self, where: str, timeout: float) -> int | None:
        """Return the offset of the stream's "first" message, or of the first in its "last" chunk."""
        inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        with contextlib.closing(self._subscribe(inbox, 1, where)), contextlib.suppress(queue.Empty):
            if delivery := inbox.get(timeout=timeout):
                return int(delivery[1].headers["x-stream-offset"])
        return None

    def position(self, unused: int = 0) -> Any:
        return None if self._is_stream is None else [self._is_stream, self._count, b"".join(self._digests)]

    def committed(self) -> None:
        if self._channel is not None and self._delivered > self._acknowledged:
            with client.errors(self._address):
                self._channel.basic_ack(self._delivered, multiple=True)
            self._acknowledged = self._delivered

    def lag(self) -> int | None:
        with client.errors(self._address):
            if self._is_stream:
                return max(0, (self._peek("last", base.IDLE_WAIT) or 0) - self._count)
            state = self._declare(self._control)
        if state.consumer_count > 1 and not self._has_warned:
            self._has_warned = True
            log.warning(
                "%s has another consumer, which takes messages from the model unless the queue was declared"
                " with x-single-active-consumer",
                self._address,
            )
        return int(state.message_count) + self._inbox.qsize()


def _digest(properties: Any, body: bytes) -> bytes:
    return base.digest(repr(properties.message_id).encode() + body)


def _message(properties: Any, body: bytes, origin: str) -> Message:
    return codec.decode(body, origin, codec.Envelope("rabbitmq", "json", properties))
