"""Kafka topics as sources and sinks."""

import contextlib
import time
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streambin.connectors.brokers import base
from streambin.connectors.brokers.kafka import client
from streambin.connectors.brokers.kafka.transaction import Transaction as Transaction
from streambin.connectors.protocols import Message
from streambin.errors import RecordError
from streambin.formats import codec

_SECONDS_BETWEEN_SURVEYS = 2.0
# Room for a record's framing, and for the headers that we add.
_MARGIN = 4096


class Source(base.BrokerSource):
    """Reads every partition. A position is the topic's identity and the next offset of each."""

    _identity: str | None

    def open(self, position: Any) -> None:
        topic = self._address.queue
        self._identity, offsets = position or (None, [])
        self._offsets: dict[int, int] = dict(offsets)
        self._published = self._durable = dict(self._offsets)
        self._assigned: set[int] = set()
        self._behind: set[int] = set()
        self._cluster = client.Cluster(self._address)
        partitions = self._partitions()
        identity = self._cluster.identity(topic)
        if self._identity not in (None, identity) or not self._offsets.keys() <= set(partitions):
            self._replaced()
            self._offsets = {}
        self._identity = identity
        self._consumer = client.consumer(self._address, f"streambin.{self._job or 'reader'}")
        self._opened.callback(self._leave)
        self._survey()

    def _partitions(self) -> list[int]:
        partitions = self._cluster.partitions(self._address.queue)
        if partitions is None:
            raise base.BrokerLost(f"{self._address}: there is no such topic")
        return partitions

    def _survey(self) -> None:
        """Take up the partitions that are not being read, and show the group's offsets to lag monitors."""
        first_run = not self._offsets
        with client.errors(self._address):
            for number in sorted(set(self._partitions()) - self._assigned):
                low, high = self._watermarks(number)
                offset = self._offsets.get(number, low if first_run else 0)
                if offset > high:
                    self._replaced()
                    offset = low
                elif offset < low:
                    self._gap(f"offsets {offset:,} to {low - 1:,} of partition {number} were deleted unread")
                    offset = low
                self._offsets[number] = offset
                self._consumer.incremental_assign([TopicPartition(self._address.queue, number, offset)])
                self._assigned.add(number)
                self._behind.add(number)
            self._publish()
        self._next_survey = time.monotonic() + _SECONDS_BETWEEN_SURVEYS

    def _watermarks(self, number: int, cached: bool = False) -> tuple[int, int]:
        partition = TopicPartition(self._address.queue, number)
        marks: tuple[int, int] | None = self._consumer.get_watermark_offsets(partition, base.TIMEOUT, cached)
        if marks is None:
            raise base.BrokerLost(f"{self._address}: partition {number} does not answer")
        return marks

    def _publish(self) -> None:
        if self._job is not None and self._durable != self._published:
            self._published = self._durable
            offsets = [TopicPartition(self._address.queue, *pair) for pair in self._durable.items()]
            self._consumer.commit(offsets=offsets, asynchronous=True)

    def read(self) -> list[Message] | None:
        at_end = self._stop_at_end and not self._behind
        if at_end or time.monotonic() >= self._next_survey:
            self._survey()
            if at_end and not self._behind:
                return None
        with client.errors(self._address):
            received = self._consumer.consume(base.BATCH, base.IDLE_WAIT)
        # The position moves only once the whole batch is sure to be handed over.
        offsets, messages = dict(self._offsets), []
        for item in received:
            number, offset = item.partition(), item.offset()
            if item.error() is None:
                offsets[number] = offset + 1
                self._behind.add(number)
                messages.append(_message(item, f"{number}:{offset}"))
            elif item.error().code() == KafkaError._PARTITION_EOF:
                # This steps over transaction markers, whose deletion would look like a gap.
                offsets[number] = max(offset, offsets[number])
                self._behind.discard(number)
            elif item.error().code() == KafkaError._AUTO_OFFSET_RESET:
                self._consumer.incremental_unassign([TopicPartition(self._address.queue, number)])
                self._assigned.discard(number)
                self._next_survey = 0.0
            else:
                raise client.failure(self._address, item.error())
        self._offsets = offsets
        return messages

    def position(self, unused: int = 0) -> Any:
        return [self._identity, [list(pair) for pair in self._offsets.items()]]

    def committed(self) -> None:
        self._durable = dict(self._offsets)

    def lag(self) -> int:
        with client.errors(self._address):
            return sum(max(0, self._watermarks(n, cached=True)[1] - self._offsets[n]) for n in self._assigned)

    def _leave(self) -> None:
        with contextlib.suppress(KafkaException):
            self._publish()
            self._consumer.close()


def _message(item: Any, origin: str) -> Message:
    try:
        envelope = codec.Envelope("kafka", "json", (item.key(), item.headers()))
    except (UnicodeDecodeError, SystemError):
        return Message({}, origin, raw=item.value() or b"", error="the name of a header is not UTF-8 text")
    return codec.decode(item.value(), origin, envelope)


class Sink(base.BrokerSink):
    _producer: Any = None

    def open(self, position: Any) -> None:
        client.Cluster(self._address).ensure(self._address.queue)
        limit = self._address.options.get("message.max.bytes", client.MAX_MESSAGE_BYTES)
        self._room = int(limit) - _MARGIN
        failures: list[Any] = []
        self._failures = failures
        if self._transaction is not None:
            self._producer = self._transaction.producer
        else:
            reports = {
                "on_delivery": lambda error, _: failures.append(error),
                "delivery.report.only.error": True,
            }
            self._producer = client.producer(self._address, **reports)

    def doubts(self, message: Message) -> bool:
        # No output is sixteen times its input.
        size = len(str(message.record) if message.raw is None else message.raw)
        return 16 * size + _size(*_key_and_headers(codec.envelope_of(message))) > self._room

    def check(self, output: Message) -> None:
        envelope = codec.envelope_of(output)
        size = len(self._body(output, envelope)) + _size(*_key_and_headers(envelope))
        if size > self._room:
            raise RecordError(f"the output has {size:,} bytes, past the size limit of {self.name}")

    def write(self, messages: list[Message]) -> None:
        topic = self._address.queue
        with client.errors(self._address):
            for message in messages:
                envelope = codec.envelope_of(message)
                key, headers = _key_and_headers(envelope)
                body, notes = self._body(message, envelope), self._notes(message)
                if message.error is not None and len(body) + _size(key, headers) > self._room:
                    notes[codec.REASON] += " (cut to fit, without its key and headers)"
                    body, key, headers = body[: self._room], None, None
                if notes:
                    headers = [*(pair for pair in headers or () if pair[0] not in notes), *notes.items()]
                client.produce(self._producer, topic, body, key, headers=headers)

    def flush(self) -> None:
        if self._transaction is not None:
            return
        with client.errors(self._address):
            waiting = self._producer.flush(base.TIMEOUT)
        if self._failures:
            raise client.failure(self._address, self._failures[0])
        if waiting:
            raise base.BrokerLost(f"{self._address}: {waiting:,} messages were not acknowledged in time")

    def close(self) -> None:
        if self._producer is not None and self._transaction is None:
            self._producer.purge()
        self._producer = None


def _key_and_headers(envelope: codec.Envelope) -> tuple[bytes | None, list[tuple[str, Any]] | None]:
    return envelope.native if envelope.broker == "kafka" else (None, None)


def _size(key: bytes | None, headers: list[tuple[str, Any]] | None) -> int:
    size = len(key) if key else 0
    if headers:
        size += sum(len(name.encode()) + len(value or b"") + 10 for name, value in headers)
    return size
