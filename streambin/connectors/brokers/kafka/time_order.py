"""The partitions of a topic, merged in the order of their records' timestamps."""

import dataclasses
import math
import statistics
import time
from typing import Any

import numpy as np
from confluent_kafka import KafkaError, TopicPartition

MOST_BYTES = 64 << 20
"""About how much is held of a topic. Each partition has an equal share."""
_RECORD_BYTES = 200  # what a record takes besides its value
# How long the others wait for a partition that has a backlog and delivers none of it.
_SECONDS_OF_SILENCE = 2.0
_RECENT = 31  # records, whose median time says how far a partition has come


@dataclasses.dataclass
class _Partition:
    """What has been fetched of one partition, and is not yet due.

    A producer sets each timestamp, so some are missing, old or far ahead. A partition's own order must stand,
    so one such record could hold back or let through thousands. No single timestamp therefore decides.
    """

    next: int
    """The offset after the last one that was fetched."""
    end: int
    held: list[Any] = dataclasses.field(default_factory=list)
    times: Any = dataclasses.field(default_factory=lambda: np.empty(0))
    """The timestamp of each held item, in milliseconds."""
    size: int = 0
    recent: list[float] = dataclasses.field(default_factory=list)
    """The timestamps of the last items that were fetched."""
    reached: float = -math.inf
    was_at_end: bool = False
    is_paused: bool = False
    awaited_since: float = math.inf

    def add(self, items: list[Any]) -> None:
        """Hold records, and the client's notes that the partition's end was reached."""
        times = []
        moment = self.recent[-1] if self.recent else -math.inf
        for item in items:
            if item.error() is None:  # A note has the time of the record before it.
                moment = item.timestamp()[1]
            times.append(moment)
        self.recent = (self.recent + times)[-_RECENT:]
        self.reached = statistics.median_high(self.recent)
        self.was_at_end = items[-1].error() is not None
        self.next = max(self.next, items[-1].offset() + (0 if self.was_at_end else 1))
        self.held += items
        self.times = np.append(self.times, times)
        self.size += _size(items)
        self.awaited_since = math.inf

    def horizon(self, is_drained: bool) -> float:
        """Return the time up to which the partition has shown all that it has."""
        # What lies past an end that was reached, and is not in the client, is in an open transaction.
        if self.next >= self.end or (self.was_at_end and is_drained):
            return math.inf
        if is_drained and time.monotonic() > self.awaited_since + _SECONDS_OF_SILENCE:
            return math.inf
        return self.reached

    def take(self, horizon: float, room: int) -> tuple[list[Any], Any]:
        """Give up the items that are due, with rising times to merge them by.

        A partition that the others wait for must go on being fetched, so it keeps no more than `room` bytes.
        """
        is_awaited = self.reached <= horizon
        if is_awaited:
            self.awaited_since = min(self.awaited_since, time.monotonic())
        if not self.held:
            return [], self.times
        count = _best_cut(self.times, horizon)
        size = _size(self.held[:count])
        if is_awaited and self.size - size > room:
            count, size = len(self.held), self.size
        items, times = self.held[:count], np.sort(self.times[:count])
        self.held, self.times, self.size = self.held[count:], self.times[count:], self.size - size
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
        share = MOST_BYTES // len(self._partitions)
        taken = [partition.take(horizon, share // 2) for partition in self._partitions.values()]
        self._limit_memory(share)
        due = [item for items, _ in taken for item in items]
        order = np.argsort(np.concatenate([times for _, times in taken]), kind="stable")
        return [due[place] for place in order.tolist()]

    def _limit_memory(self, share: int) -> None:
        """Stop fetching a partition that holds more than its `share`, until half of that is left."""
        for number, partition in self._partitions.items():
            if partition.is_paused and partition.size <= share // 2:
                self._consumer.incremental_assign([TopicPartition(self._topic, number, partition.next)])
                partition.is_paused = False
            elif not partition.is_paused and partition.size > share:
                self._consumer.incremental_unassign([TopicPartition(self._topic, number)])
                partition.is_paused = True


def _size(items: list[Any]) -> int:
    return sum(map(len, items)) + _RECORD_BYTES * len(items)


def _best_cut(times: Any, horizon: float) -> int:
    """Return how many items to take from the front, so that the fewest are on the wrong side of `horizon`."""
    gains = np.cumsum(np.where(times <= horizon, 1, -1))
    return int(np.argmax(np.append(0, gains)))
