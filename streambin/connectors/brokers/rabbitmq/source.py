"""A RabbitMQ queue or stream as a source."""

import collections
import contextlib
import datetime
import itertools
import queue
import time
from typing import Any

from pika import exceptions

from streambin.connectors import start_at
from streambin.connectors.brokers import base
from streambin.connectors.brokers.rabbitmq import client, watchdog
from streambin.connectors.protocols import Message
from streambin.errors import StreambinError, log
from streambin.formats import codec

# Nothing is acknowledged before a commit, so the worker pauses once in this many messages.
_PREFETCH = 5000
# A crashing broker forgets its last acknowledgements, so more is remembered than can be in flight.
_REMEMBERED = 3 * _PREFETCH
# AMQP marks no end. It is taken to be this many idle reads in a row, each with a round trip to the broker.
_QUIET_READS = 15
_SECONDS_BETWEEN_COUNTS = 0.5
_MAX_PREFETCH = 0xFFFF

# Not a SimpleQueue, whose `get` can miss its timeout on a busy machine, and then waits for the next message.
Inbox = queue.Queue[Any]
"""Where pika's thread puts each delivery, as (method, properties, body), and None if the broker cancels."""


class Source(base.BrokerSource):
    """A position is a count, and digests of the latest messages.

    On a stream the count is the next offset, and the one digest tells whether it is still the same stream.
    An ordinary queue has no offsets: there the digests tell which redelivered messages were learned.
    """

    _has_consumed = _has_warned = False
    _is_stream: bool | None
    _count: int

    def open(self, position: Any) -> None:
        start, position = base.start_or_position(position)
        self._is_stream, self._count, packed = position or (None, 0, b"")
        size = base.DIGEST_BYTES
        digests = (packed[at : at + size] for at in range(0, len(packed), size))
        self._digests = collections.deque(digests, _REMEMBERED)
        self._learned = set(self._digests)
        self._channel: Any = None
        self._inbox = Inbox()
        self._delivered = self._acknowledged = 0  # the channel's tags of the last such messages
        self._quiet = 0  # idle reads in a row
        self._batch: list[Any] = []
        self._backlog, self._next_count = 0, 0.0
        self._watchdog = watchdog.Watchdog(self._address, self._has_unread)
        self._connection = self._opened.enter_context(client.Connection(self._address))
        with client.errors(self._address):
            self._control = client.Channel(self._connection)
            self._backlog = self._declare(self._control).message_count
            if start:
                self._is_stream, self._count = True, self._offset_at(start.time)

    def _offset_at(self, seconds: float | None) -> int:
        """Return the offset of the first chunk since `seconds`, or else the one after the stream's end."""
        later, last = Inbox(), Inbox()
        since = "next" if seconds is None else datetime.datetime.fromtimestamp(seconds, datetime.UTC)
        try:
            probe = self._subscribe(later, 1, since)
        except exceptions.ChannelClosedByBroker as error:
            if not _says_no_stream(error):
                raise
            raise start_at.refusal(
                self._address, "only a stream keeps what it passes over, and this queue would lose it"
            ) from None
        end = 0
        # Nothing tells where a stream ends but reading its last chunk.
        with contextlib.closing(probe), contextlib.closing(self._subscribe(last, _MAX_PREFETCH, "last")):
            with contextlib.suppress(queue.Empty):
                while later.empty() and (delivery := last.get(timeout=1.0)):
                    _, properties, _ = delivery
                    end = _offset(properties) + 1
            if not later.empty() and (delivery := later.get()):
                _, properties, _ = delivery
                return _offset(properties)
        return end

    def _declare(self, channel: Any) -> Any:
        return channel.ask("queue_declare", self._address.queue, passive=True)

    def _subscribe(self, inbox: Inbox, prefetch: int, offset: object, exclusive: bool = False) -> Any:
        channel = client.Channel(self._connection)
        channel.ask("basic_qos", prefetch_count=prefetch)
        channel.do(lambda own: own.add_on_cancel_callback(lambda _: inbox.put(None)))
        channel.ask(
            "basic_consume",
            self._address.queue,
            lambda _, *delivery: inbox.put(delivery),
            exclusive=exclusive,
            arguments=None if offset is None else {"x-stream-offset": offset},
        )
        return channel

    def _start(self) -> None:
        """Consume only once the run is ready, as a quorum queue drops what is delivered too often."""
        self._inbox = Inbox()
        offset: int | str = "first"
        self._unverified = False
        if self._is_stream and self._count:
            # The last message that was learned is read again, to verify that it is still the same stream.
            self._unverified = bool(self._digests)
            offset = self._count - 1 if self._unverified else self._count
        try:
            # No request asks for a queue's type, but only a stream accepts an offset.
            self._channel = self._subscribe(self._inbox, _PREFETCH, offset)
            is_stream = True
        except exceptions.ChannelClosedByBroker as error:
            if not _says_no_stream(error):
                raise
            self._channel = self._subscribe_alone()
            is_stream = self._unverified = False
        if self._count and self._is_stream != is_stream:
            self._replaced()
            self._count = 0
        self._is_stream, self._has_consumed = is_stream, True
        self._delivered = self._acknowledged = 0
        self._watchdog.reset()
        if not is_stream:  # What is on its way to us by now would not be counted.
            self._next_count = time.monotonic() + _SECONDS_BETWEEN_COUNTS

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
            self._quiet, self._batch = 0, []
            self._watchdog.reset()
            self._backlog -= len(deliveries)
            return self._from_stream(deliveries) if self._is_stream else self._from_queue(deliveries)

    def _receive(self) -> list[Any]:
        deliveries: list[Any] = []
        # With the window full nothing can come, and looking idle gets the commit that opens it.
        if self._delivered - self._acknowledged < _PREFETCH:
            with contextlib.suppress(queue.Empty):
                deliveries.append(self._inbox.get(timeout=self.wait))
                while len(deliveries) < base.BATCH:
                    deliveries.append(self._inbox.get_nowait())
        if None in deliveries or not self._channel.is_open:
            raise base.BrokerLost(f"{self._address}: the broker has stopped delivering")
        if deliveries:
            self._delivered = deliveries[-1][0].delivery_tag
        return deliveries

    def _idle(self) -> list[Message] | None:
        if self._delivered > self._acknowledged:  # The broker may be waiting for us.
            return []
        self._watchdog.watch()
        if self._stop_at_end and self._has_ended():
            return self._start_over() if self._unverified else None
        return []

    def _has_ended(self) -> bool:
        waiting = self._declare(self._channel).message_count
        self._quiet += 1
        if waiting and not self._is_stream:  # A stream counts the messages that were read too.
            self._quiet = 0
        silence = time.monotonic() - self._watchdog.silent_since
        if self._quiet < _QUIET_READS or silence < _QUIET_READS * base.IDLE_WAIT:
            return False
        return not self._watchdog.finds_unread()

    def _has_unread(self) -> bool:
        if not self._is_stream:
            return bool(self._declare(self._control).message_count)
        last_chunk = self._peek("last", watchdog.SECONDS_FOR_A_LOOK)
        return last_chunk is not None and last_chunk >= self._count

    def _from_queue(self, deliveries: list[Any]) -> list[Message]:
        messages = []
        for delivery in deliveries:
            method, properties, body = delivery
            if properties.message_id:
                digest = _digest(properties, body)
                if method.redelivered and digest in self._learned:
                    continue
                self._digests.append(digest)
            self._count += 1
            self._batch.append(delivery)
            messages.append(_message(method, properties, body, str(properties.message_id or self._count)))
        return messages

    def _from_stream(self, deliveries: list[Any]) -> list[Message]:
        messages, count = [], self._count
        self._before = [True, count, b"".join(self._digests)]
        for delivery in deliveries:
            method, properties, body = delivery
            offset = _offset(properties)
            unverified, self._unverified = self._unverified, False
            if unverified and offset < count:
                if offset < count - 1 or _digest(properties, body) not in self._learned:
                    return self._start_over()
                continue
            # Offsets also skip where the broker keeps its own records.
            if offset > count > 0 and not self._still_holds(count):
                self._gap(f"offsets {count:,} to {offset - 1:,} were deleted unread")
            count = offset + 1
            self._batch.append(delivery)
            messages.append(_message(method, properties, body, str(offset)))
        if messages:
            self._count = count
            self._digests = collections.deque([_digest(properties, body)])
        return messages

    def _still_holds(self, offset: int) -> bool:
        first = self._peek("first", base.TIMEOUT)
        return first is not None and first <= offset

    def _start_over(self) -> list[Message]:
        self._replaced()
        self._channel.close()
        self._channel, self._count, self._quiet = None, 0, 0
        return []

    def _peek(self, where: str, timeout: float) -> int | None:
        """Return the offset of the stream's "first" message, or of the first in its "last" chunk."""
        inbox = Inbox()
        with contextlib.closing(self._subscribe(inbox, 1, where)), contextlib.suppress(queue.Empty):
            if delivery := inbox.get(timeout=timeout):
                _, properties, _ = delivery
                return _offset(properties)
        return None

    def position(self, unused: int = 0) -> Any:
        if self._is_stream is None:
            return None
        if unused and self._is_stream:
            if unused == len(self._batch):
                return self._before
            _, properties, body = self._batch[-unused - 1]
            return [True, _offset(properties) + 1, _digest(properties, body)]
        left = self._batch[len(self._batch) - unused :]
        kept = len(self._digests) - sum(1 for _, properties, _ in left if properties.message_id)
        return [self._is_stream, self._count - unused, b"".join(itertools.islice(self._digests, kept))]

    def committed(self, unused: int = 0) -> None:
        tag = self._delivered
        if unused:
            first_unused, _, _ = self._batch[-unused]
            tag = first_unused.delivery_tag - 1
        if self._channel is not None and tag > self._acknowledged:
            with client.errors(self._address):
                self._channel.do(lambda own: own.basic_ack(tag, multiple=True))
            self._acknowledged = tag

    def times(self) -> list[float] | None:
        times = [_time(properties) for _, properties, _ in self._batch]
        return times if all(times) else None

    def backlog(self) -> int:
        if time.monotonic() >= self._next_count:
            self._backlog = self.lag() or 0
            self._next_count = time.monotonic() + _SECONDS_BETWEEN_COUNTS
        return max(self._backlog, self._inbox.qsize())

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


def _says_no_stream(refusal: Any) -> bool:
    """Tell whether the broker refused a consumer for its offset.

    A stream that is still recovering from a restart refuses with the same code. Were it taken for an ordinary
    queue, we would subscribe with no offset, and so pass over all that it holds.
    """
    return bool(
        refusal.reply_code == client.PRECONDITION_FAILED and "'x-stream-offset'" in refusal.reply_text
    )


def _digest(properties: Any, body: bytes) -> bytes:
    return base.digest(repr(properties.message_id).encode() + body)


def _offset(properties: Any) -> int:
    return int(properties.headers["x-stream-offset"])


def _time(properties: Any) -> float:
    """Return the time that the broker can be set to add, or else the sender's, or else 0."""
    stamp = (properties.headers or {}).get("timestamp_in_ms")
    return stamp / 1000 if isinstance(stamp, int) else float(properties.timestamp or 0)


def _message(method: Any, properties: Any, body: bytes, origin: str) -> Message:
    message = codec.decode(body, origin, codec.Envelope("rabbitmq", "json", properties))
    message.topic = method.routing_key if isinstance(method.routing_key, str) else None
    return message
