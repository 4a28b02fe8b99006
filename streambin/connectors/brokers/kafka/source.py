"""A Kafka topic as a source."""

import bisect
import contextlib
import math
import time
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.kafka import client, ledger
from streambin.connectors.brokers.kafka.time_order import TimeOrder
from streambin.connectors.protocols import Message
from streambin.formats import codec
from streambin.snapshots.migrations import version_1_positions

_SECONDS_BETWEEN_SURVEYS = 2.0
# A backlog is taken from the client in this many batches at once, which share one check of the topic.
_BATCHES_AHEAD = 10


class Mark(NamedTuple):
    """What is kept of a record, to know it again."""

    offset: int
    digest: bytes
    epoch: int | None = None
    """That of the leader which wrote the record. It rises with each election, and so along the log."""


class Source(base.BrokerSource):
    """Reads every partition, in the order of the records' timestamps.

    A position is the topic's identity, each partition's next offset, and each partition's `Mark` of the last
    record read from it. Marks tell topics apart on a broker that gives them no ids.

    No group shares out the partitions, since one model needs them all. So a *survey* every few seconds takes
    up those that are new. Offsets are committed to a group only for lag monitors, and never read back.

    The client would read on at the same offsets in a topic that was made again, or a log that was cut short
    and has grown back. So what it fetches is handed over only if the topic has since been seen with the same
    id and leaders, and the connection has held. Otherwise the source counts as lost, and opening it again
    compares the marks.

    Parameters
    ----------
    role
        What the job does. It is shown with the offsets, for workers that come to share a job of this name.
    group, only
        For such a worker: its group, and the only partitions to read.
    """

    _identity: str | None

    def __init__(
        self,
        address: Address,
        job: str | None,
        *,
        role: ledger.Role | None = None,
        group: str | None = None,
        only: set[int] | None = None,
        **settings: bool,
    ) -> None:
        super().__init__(address, job, **settings)
        client.check_options(address, joins_group=group is not None)
        self._role, self._only = role or ledger.Role(), only
        self._group = group or f"streambin.{job or 'reader'}"

    def open(self, position: Any) -> None:
        topic = self._address.queue
        start, position = base.start_or_position(position)
        self._identity, offsets, marks = version_1_positions.kafka(position or [None, [], []])
        self._marks = {number: Mark(*mark) for number, mark in marks}
        self._offsets: dict[int, int] = dict(offsets)
        # The offsets that the group was last shown, and those of the last checkpoint.
        self._published = self._durable = dict(self._offsets)
        self._assigned: set[int] = set()
        self._behind: set[int] = set()  # the partitions whose end has not been reached
        self._batch: list[Any] = []
        self._fetched: list[Any] = []  # checked, and not yet handed over
        self._ends: dict[int, int] = {}
        self._cluster = client.Cluster(self._address)
        partitions = self._partitions()
        if self._job is not None:
            ledger.refuse_if_shared(self._cluster, self._address, self._job, self._role)
        self._layout = self._cluster.layout(topic)
        identity = self._cluster.identity(topic)
        # The callback holds this and not `self`, so that no cycle keeps a closed consumer alive.
        reported: set[int] = set()
        self._reported = reported
        self._consumer = client.consumer(
            self._address, self._group, error_cb=lambda error: reported.add(error.code())
        )
        self._opened.callback(self._leave)
        self._order = TimeOrder(self._consumer, topic)
        with client.errors(self._address):
            self._recognize(identity, partitions)
            if start:
                self._start_at(start.time, partitions)
            # Connecting may have failed at first, as it does where a name has an address that is not served.
            self._watermarks(partitions[0])
            self._consumer.poll(0)
        reported.clear()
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
        """Go back to the first record that was not read, in whatever does not hold those that were."""
        ends = {number: self._watermarks(number) for number in partitions if number in self._offsets}
        same, wrong = self._compare_marks(ends)
        is_same_topic = self._identity == identity and self._layout.has_id
        # A copy with the same records at the same offsets is the same source, whatever its id.
        copied = same and all(number in same for number, offset in self._offsets.items() if offset)
        is_other_topic = self._identity not in (None, identity) and not copied
        if is_other_topic or (wrong and not same and not is_same_topic):
            self._replaced()
            self._offsets, self._marks = {}, {}
        elif wrong and is_same_topic:
            self._gap(f"partition {min(wrong)} was rolled back", "the first record that was not read")
            self._go_back({n: self._first_unread(n, *ends[n]) for n in wrong if n in ends})
        elif wrong:
            self._replaced()
            self._offsets = {number: self._offsets[number] for number in ends}
            self._go_back({number: ends[number][0] for number in wrong if number in ends})

    def _go_back(self, offsets: dict[int, int]) -> None:
        self._offsets |= offsets
        self._marks = {n: mark for n, mark in self._marks.items() if n in self._offsets and n not in offsets}

    def _compare_marks(self, ends: dict[int, tuple[int, int]]) -> tuple[set[int], set[int]]:
        """Return the partitions that hold their mark's record, and those that are *wrong*.

        A partition is wrong if it is gone, is too short, or has another record at its mark. One whose marked
        record has been deleted by retention or compaction is in neither set.
        """
        same = set()
        wrong = {n for n, offset in self._offsets.items() if n not in ends or offset > ends[n][1]}
        kept = {n: mark for n, mark in self._marks.items() if n not in wrong and mark.offset >= ends[n][0]}
        absent = set()
        for number, found in self._first_records({n: mark.offset for n, mark in kept.items()}).items():
            if found is None or found.offset != kept[number].offset:
                absent.add(number)
            elif found.digest == kept[number].digest:
                same.add(number)
            else:
                wrong.add(number)
        if absent and not self._may_be_compacted():
            wrong |= absent
        return same, wrong

    def _may_be_compacted(self) -> bool:
        return "compact" in self._cluster.settings(self._address.queue).get("cleanup.policy", "compact")

    def _first_unread(self, number: int, low: int, high: int) -> int:
        """Return where a partition's log was cut short. All that was written since has a later epoch."""
        mark = self._marks.get(number)
        if mark is None or mark.epoch is None:
            return low
        last_epoch = mark.epoch

        def is_new(offset: int) -> bool:
            found = self._first_records({number: offset})
            if number not in found:  # Retention has just taken it.
                return False
            record = found[number]
            return record is None or record.epoch is None or record.epoch > last_epoch

        return low + bisect.bisect_left(range(low, min(high, mark.offset + 1)), True, key=is_new)

    def _first_records(self, offsets: dict[int, int]) -> dict[int, Mark | None]:
        """Return each partition's first record from its offset on, or None if there is none.

        A partition is left out if retention has just passed its offset.
        """
        topic, waiting = self._address.queue, dict(offsets)
        found: dict[int, Mark | None] = {}
        self._consumer.incremental_assign([TopicPartition(topic, *pair) for pair in offsets.items()])
        deadline = time.monotonic() + base.PATIENCE
        while waiting:
            if time.monotonic() > deadline:
                raise base.BrokerLost(f"{self._address}: partition {min(waiting)} does not answer")
            if (item := self._consumer.poll(base.IDLE_WAIT)) is None:
                continue
            number, code = item.partition(), item.error() and item.error().code()
            if code not in (None, KafkaError._PARTITION_EOF, KafkaError._AUTO_OFFSET_RESET):
                raise client.failure(self._address, item.error())
            if number not in waiting:
                continue
            if code is None:
                found[number] = _mark(item)
            elif code == KafkaError._PARTITION_EOF:
                if item.offset() <= waiting[number]:
                    continue  # A leader that has just taken over shows an earlier end at first.
                found[number] = None
            del waiting[number]
            self._consumer.incremental_unassign([TopicPartition(topic, number)])
        return found

    def _partitions(self) -> list[int]:
        partitions = self._cluster.partitions(self._address.queue)
        if partitions is None:
            raise base.BrokerLost(f"{self._address}: there is no such topic")
        if self._only is None:
            return partitions
        if not self._only.issubset(partitions):
            raise base.BrokerLost(f"{self._address}: the group has shared out partitions that are not there")
        return sorted(self._only)

    def _survey(self) -> None:
        """Take up the partitions that are not being read, and show the group's offsets to lag monitors."""
        first_run = not self._offsets
        new = set(self._partitions()) - self._assigned
        self._check_layout()
        with client.errors(self._address):
            if new and self._assigned:
                # The consumer would go by what it last heard of the topic, for minutes.
                self._consumer.list_topics(self._address.queue, base.TIMEOUT)
            for number in sorted(new):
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
                if self._only is None:  # A worker that shares a job learns nothing, so any order will do.
                    self._order.watch(number, offset, high)
                self._assigned.add(number)
                self._behind.add(number)
            self._publish()
        self._next_survey = time.monotonic() + _SECONDS_BETWEEN_SURVEYS

    def _watermarks(self, number: int, cached: bool = False) -> tuple[int, int]:
        return client.watermarks(self._consumer, self._address.queue, number, cached)

    def _publish(self) -> None:
        if self._job is not None and self._durable != self._published:
            self._published = self._durable
            topic, role = self._address.queue, self._role.text()
            offsets = [TopicPartition(topic, *pair, role) for pair in self._durable.items()]
            self._consumer.commit(offsets=offsets, asynchronous=True)

    def _check_layout(self) -> None:
        """Raise BrokerLost if the log that is served may not be the one that was opened."""
        if KafkaError._ALL_BROKERS_DOWN in self._reported:
            raise base.BrokerLost(f"{self._address}: the connection broke")
        layout = self._cluster.layout(self._address.queue)
        if layout.topic_id != self._layout.topic_id:
            raise base.BrokerLost(f"{self._address}: the topic was made again")
        for number, leader in self._layout.leaders.items():
            if layout.leaders.get(number) != leader:
                raise base.BrokerLost(f"{self._address}: partition {number} has changed its leader")
        self._layout = layout  # It may have more partitions.

    def _fetch(self) -> list[Any]:
        while True:
            with client.errors(self._address):
                fetched: list[Any] = self._consumer.consume(base.BATCH, self.wait)
                if len(fetched) == base.BATCH:
                    fetched += self._consumer.consume((_BATCHES_AHEAD - 1) * base.BATCH, 0)
                is_drained = len(fetched) < _BATCHES_AHEAD * base.BATCH
                due = self._order.due(fetched, is_drained=is_drained)
            if due:
                self._check_layout()
            if due or is_drained:
                return due

    def read(self) -> list[Message] | None:
        at_end = self._stop_at_end and not self._behind and not self._fetched and self._order.is_empty
        if at_end or time.monotonic() >= self._next_survey:
            self._survey()
            if at_end and not self._behind:
                return None
        fetched = self._fetched or self._fetch()
        received, self._fetched = fetched[: base.BATCH], fetched[base.BATCH :]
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
                # Opening again tells whether retention has passed the offset, or the log was cut short.
                raise base.BrokerLost(f"{self._address}: partition {number} has lost records")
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
        return [
            self._identity,
            list(map(list, offsets.items())),
            [[n, list(mark)] for n, mark in marks.items()],
        ]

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
        return self._unread(self._behind)

    def lag(self) -> int:
        return self._unread(self._assigned)

    def _unread(self, partitions: set[int]) -> int:
        with client.errors(self._address):
            # The client knows a partition's end only once it has fetched from it.
            ends = {n: max(self._watermarks(n, cached=True)[1], self._ends[n]) for n in partitions}
        return sum(max(0, end - self._offsets[n]) for n, end in ends.items())

    def _leave(self) -> None:
        with contextlib.suppress(KafkaException):
            self._publish()
            self._consumer.close()


def _mark(item: Any) -> Mark:
    digest = base.digest(b"%d" % item.timestamp()[1], item.key() or b"", item.value() or b"")
    return Mark(item.offset(), digest, item.leader_epoch())


def _marks(last: dict[int, Any]) -> dict[int, Mark]:
    return {number: _mark(item) for number, item in last.items()}


def message_of(item: Any, origin: str) -> Message:
    try:
        envelope = codec.Envelope("kafka", "json", (item.key(), item.headers(), item.timestamp()[1]))
    except (UnicodeDecodeError, SystemError):
        return Message({}, origin, raw=item.value() or b"", error="the name of a header is not UTF-8 text")
    return codec.decode(item.value(), origin, envelope)
