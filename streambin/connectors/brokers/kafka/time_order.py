"""The partitions of a topic, merged in the order of their records' timestamps."""

import dataclasses
import math
import time
from typing import Any

import numpy as np
from confluent_kafka import KafkaError, TopicPartition

MOST_BYTES = 64 << 20
"""About how much is held of a topic. Each partition has an equal share."""
_RECORD_BYTES = 200  # what a record takes besides its value
# How long the others wait for a partition that has a backlog and delivers none of it.
_SECONDS_OF_SILENCE = 2.0


@dataclasses.dataclass
class _Partition:
    """What has been fetched of one partition, and is not yet due."""

    next: int
    """The offset after the last one that was fetched."""
    end: int
    held: list[Any] = dataclasses.field(default_factory=list)
    times: Any = dataclasses.field(default_factory=lambda: np.empty(0))
    """The time of each held item, in milliseconds. They never fall."""
    size: int = 0
    reached: float = -math.inf
    """The time of the last record that was fetched."""
    was_at_end: bool = False
    is_paused: bool = False
    silent_since: float = math.inf

    def add(self, items: list[Any]) -> None:
        """Hold records, and the client's notes that the partition's end was reached."""
        times = []
        for item in items:
            if item.error() is None:
                self.reached = item.timestamp()[1]
            times.append(self.reached)
        self.was_at_end = items[-1].error() is not None
        self.next = max(self.next, items[-1].offset() + (0 if self.was_at_end else 1))
        self.held += items
        self.size += _size(items)
        # No record is later than those behind it, so a clock that is ahead holds nothing up.
        self.times = np.minimum.accumulate(np.append(self.times, times)[::-1])[::-1]
        self.silent_since = math.inf

    def horizon(self, is_drained: bool) -> float:
        """Return the time up to which the partition has shown all that it has."""
        # What lies past an end that was reached, and is not in the client, is in an open transaction.
        if self.next >= self.end or (self.was_at_end and is_drained):
            return math.inf
        if not self.held:
            self.silent_since = min(self.silent_since, time.monotonic())
            if is_drained and time.monotonic() > self.silent_since + _SECONDS_OF_SILENCE:
                return math.inf
        return self.reached

    def take(self, horizon: float) -> tuple[list[Any], Any]:
        count = int(np.searchsorted(self.times, horizon, side="right"))
        items, times = self.held[:count], self.times[:count]
        self.held, self.times = self.held[count:], self.times[count:]
        self.size -= _size(items)
        return items, times


class TimeOrder:
    """Holds a partition's records back until the other partitions have come as far.

    The client fetches a backlog by the megabyte from each partition in turn. In that order a label could be
    hours from its row, and a wait or a half-life would run out early. So, as `merged` does for queues, only
    what is no later than every partition's *horizon* is due. A partition that has caught up holds up nobody,
    so a live stream is not delayed. One that runs far ahead is not fetched until the others draw near.
    """

    def __init__(self, consumer: Any, topic: str) -> None:
        self._consumer, self._topic = consumer, topic
        self._partitions: dict[int, _Partition] = {}

    @property
    def is_empty(self) -> bool:
        return not any(partition.held for partition in self._partitions.values())

    def watch(self, number: int, offset: int, end: int) -> None:
        """Take up a partition that the consumer reads from `offset`."""
        self._partitions[number] = _Partition(offset, end)

    def due(self, fetched: list[Any], *, is_drained: bool) -> list[Any]:
        """Take what the consumer gave, and return what is due. `is_drained` says that it had no more."""
        if len(self._partitions) < 2 or (not fetched and self.is_empty):
            return fetched
        arrived: dict[int, list[Any]] = {}
        for item in fetched:
            if item.error() is not None and item.error().code() != KafkaError._PARTITION_EOF:
                return [item]  # The source fails, and is opened again at what it has handed over.
            arrived.setdefault(item.partition(), []).append(item)
        for number, items in arrived.items():
            self._partitions[number].add(items)
        for number, partition in self._partitions.items():
            ends = self._consumer.get_watermark_offsets(TopicPartition(self._topic, number), cached=True)
            partition.end = max(partition.end, ends[1])
        horizon = min(partition.horizon(is_drained) for partition in self._partitions.values())
        taken = [partition.take(horizon) for partition in self._partitions.values()]
        self._limit_memory()
        due = [item for items, _ in taken for item in items]
        order = np.argsort(np.concatenate([times for _, times in taken]), kind="stable")
        return [due[place] for place in order.tolist()]

    def _limit_memory(self) -> None:
        share = MOST_BYTES // len(self._partitions)
        for number, partition in self._partitions.items():
            if partition.is_paused and partition.size <= share // 2:
                self._consumer.incremental_assign([TopicPartition(self._topic, number, partition.next)])
                partition.is_paused = False
            elif not partition.is_paused and partition.size > share:
                self._consumer.incremental_unassign([TopicPartition(self._topic, number)])
                partition.is_paused = True


def _size(items: list[Any]) -> int:
    return sum(map(len, items)) + _RECORD_BYTES * len(items)
