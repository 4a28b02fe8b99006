"""A Kafka topic as a source."""

import contextlib
import math
import time
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streambin.connectors.brokers import base
from streambin.connectors.brokers.kafka import client
from streambin.connectors.protocols import Message
from streambin.formats import codec
from streambin.snapshots.migrations import version_1_positions

_SECONDS_BETWEEN_SURVEYS = 2.0
_NO_RECORD = (KafkaError._PARTITION_EOF, KafkaError._AUTO_OFFSET_RESET)


class Source(base.BrokerSource):
    """Reads every partition.

    A position is the topic's identity, each partition's next offset, and each partition's *mark*: the offset
    and digest of the last record read from it. Marks tell topics apart on a broker that gives them no ids.

    No group shares out the partitions, since one model needs them all. So a *survey* every few seconds takes
    up those that are new. Offsets are committed to a group only for lag monitors, and never read back.
    """

    _identity: str | None

    def open(self, position: Any) -> None:
        topic = self._address.queue
        start, position = base.start_or_position(position)
        self._identity, offsets, marks = version_1_positions.kafka(position or [None, [], []])
        self._marks: dict[int, list[Any]] = dict(marks)
        self._offsets: dict[int, int] = dict(offsets)
        # The offsets that the group was last shown, and those of the last checkpoint.
        self._published = self._durable = dict(self._offsets)
        self._assigned: set[int] = set()
        self._behind: set[int] = set()  # the partitions whose end has not been reached
        self._batch: list[Any] = []
        self._ends: dict[int, int] = {}
        self._cluster = client.Cluster(self._address)
        partitions = self._partitions()
        identity = self._cluster.identity(topic)
        self._consumer = client.consumer(self._address, f"streambin.{self._job or 'reader'}")
        self._opened.callback(self._leave)
        with client.errors(self._address):
            self._recognize(identity, partitions)
            if start:
                self._start_at(start.time, partitions)
        self._identity = identity
        self._survey()

    def _start_at(self, seconds: float | None, partitions: list[int]) -> None:
        self._offsets = {number: self._watermarks(number)[1] for number in partitions}
        if seconds is not None:
            times = [TopicPartition(self._address.queue, n, math.ceil(seconds * 1000)) for n in partitions]
            for found in self._consumer.offsets_for_times(times, base.TIMEOUT):
                if found.error is not None:
                    raise KafkaException(found.error)
                if found.offset >= 0:  # Else the partition has nothing so late.
                    self._offsets[found.partition] = found.offset

    def _recognize(self, identity: str, partitions: list[int]) -> None:
        """Go back to the start of whatever does not hold the records that were read."""
        ends = {number: self._watermarks(number) for number in partitions if number in self._offsets}
        lows = {n: low for n, (low, _) in ends.items()}
        highs = {n: high for n, (_, high) in ends.items()}
        # A partition is wrong if it is gone, is too short, or has another record at its mark.
        wrong = {n for n, offset in self._offsets.items() if n not in ends or offset > highs[n]}
        kept = {n: at for n, (at, _) in self._marks.items() if n not in wrong and at >= lows[n]}
        found = self._digests(kept)
        same = {n for n, (_, digest) in self._marks.items() if n in found and found[n] == digest}
        wrong |= found.keys() - same
        # A copy with the same records at the same offsets is the same source, whatever its id.
        copied = same and all(number in same for number, offset in self._offsets.items() if offset)
        if (self._identity not in (None, identity) and not copied) or (wrong and not same):
            self._replaced()
            self._offsets, self._marks = {}, {}
        elif wrong:
            self._replaced()
            self._marks = {number: mark for number, mark in self._marks.items() if number not in wrong}
            self._offsets = {n: low if n in wrong else self._offsets[n] for n, low in lows.items()}

    def _digests(self, offsets: dict[int, int]) -> dict[int, bytes]:
        """Return the digest of each partition's record at its offset, unless compaction has removed it."""
        topic, waiting, found = self._address.queue, dict(offsets), {}
        self._consumer.incremental_assign([TopicPartition(topic, *pair) for pair in offsets.items()])
        deadline = time.monotonic() + base.PATIENCE
        while waiting:
            if time.monotonic() > deadline:
                raise base.BrokerLost(f"{self._address}: partition {min(waiting)} does not answer")
            if (item := self._consumer.poll(base.IDLE_WAIT)) is None:
                continue
            if item.error() is not None and item.error().code() not in _NO_RECORD:
                raise client.failure(self._address, item.error())
            if (offset := waiting.pop(item.partition(), None)) is not None:
                self._consumer.incremental_unassign([TopicPartition(topic, item.partition())])
                if item.error() is None and item.offset() == offset:
                    found[item.partition()] = _digest(item)
        return found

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
                    # Opening again tells whether the other partitions have gone back too.
                    raise base.BrokerLost(f"{self._address}: partition {number} has lost records")
                if offset < low:
                    self._gap(f"offsets {offset:,} to {low - 1:,} of partition {number} were deleted unread")
                    offset = low
                self._offsets[number], self._ends[number] = offset, high
                self._consumer.incremental_assign([TopicPartition(self._address.queue, number, offset)])
                self._assigned.add(number)
                self._behind.add(number)
            self._publish()
        self._next_survey = time.monotonic() + _SECONDS_BETWEEN_SURVEYS

    def _watermarks(self, number: int, cached: bool = False) -> tuple[int, int]:
        return client.watermarks(self._consumer, self._address.queue, number, cached)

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
            received = self._consumer.consume(base.BATCH, self.wait)
        # The position moves only once the whole batch is sure to be handed over.
        offsets, messages, last = dict(self._offsets), [], {}
        for item in received:
            number, offset = item.partition(), item.offset()
            if item.error() is None:
                offsets[number], last[number] = offset + 1, item
                self._behind.add(number)
                messages.append(message_of(item, f"{number}:{offset}"))
            elif item.error().code() == KafkaError._PARTITION_EOF:
                # This steps over transaction markers, whose deletion would look like a gap.
                offsets[number] = max(offset, offsets[number])
                self._behind.discard(number)
            elif item.error().code() == KafkaError._AUTO_OFFSET_RESET:
                # The offset is out of range. The next survey finds out why.
                self._consumer.incremental_unassign([TopicPartition(self._address.queue, number)])
                self._assigned.discard(number)
                self._next_survey = 0.0
            else:
                raise client.failure(self._address, item.error())
        self._offsets, self._earlier_marks = offsets, self._marks
        self._marks = self._marks | _marks(last)
        if len(messages) < len(received):
            received = [item for item in received if not item.error()]
        self._batch = received
        return messages

    def position(self, unused: int = 0) -> Any:
        marks = self._marks
        if unused:
            marks = self._earlier_marks | _marks({item.partition(): item for item in self._batch[:-unused]})
        offsets = self._next(unused)
        return [self._identity, list(map(list, offsets.items())), list(map(list, marks.items()))]

    def _next(self, unused: int) -> dict[int, int]:
        """Return each partition's first offset that has not been used."""
        left = self._batch[len(self._batch) - unused :]
        return self._offsets | {item.partition(): item.offset() for item in reversed(left)}

    def committed(self, unused: int = 0) -> None:
        self._durable = self._next(unused)

    def times(self) -> list[float] | None:
        times = [item.timestamp()[1] / 1000 for item in self._batch]
        return times if min(times) > 0 else None

    def backlog(self) -> int:
        with client.errors(self._address):
            # The client knows a partition's end only once it has fetched from it.
            ends = {n: max(self._watermarks(n, cached=True)[1], self._ends[n]) for n in self._behind}
        return sum(max(0, end - self._offsets[n]) for n, end in ends.items())

    def lag(self) -> int:
        with client.errors(self._address):
            return sum(max(0, self._watermarks(n, cached=True)[1] - self._offsets[n]) for n in self._assigned)

    def _leave(self) -> None:
        with contextlib.suppress(KafkaException):
            self._publish()
            self._consumer.close()


def _digest(item: Any) -> bytes:
    return base.digest(b"%d" % item.timestamp()[1], item.key() or b"", item.value() or b"")


def _marks(last: dict[int, Any]) -> dict[int, list[Any]]:
    return {number: [item.offset(), _digest(item)] for number, item in last.items()}


def message_of(item: Any, origin: str) -> Message:
    try:
        envelope = codec.Envelope("kafka", "json", (item.key(), item.headers()))
    except (UnicodeDecodeError, SystemError):
        return Message({}, origin, raw=item.value() or b"", error="the name of a header is not UTF-8 text")
    return codec.decode(item.value(), origin, envelope)
