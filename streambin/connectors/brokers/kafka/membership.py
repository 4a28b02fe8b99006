"""A worker's membership of the consumer group that shares out a job's partitions."""

import contextlib
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.kafka import client

Partition = tuple[str, int]
"""A topic and the number of one of its partitions."""

# The newer protocol refuses these, since its broker decides them. A killed worker's partitions wait for the
# session to end. Round robin, unlike the usual `range`, also spreads topics that have few partitions.
_CLASSIC = {
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 500,
    "partition.assignment.strategy": "roundrobin",
}
_STILL_PENDING = (KafkaError._TIMED_OUT, KafkaError.UNSTABLE_OFFSET_COMMIT)
_SECONDS_TO_ANSWER = 2.0


class Membership:
    """Knows which partitions are this worker's, and holds the proof that a commit must show.

    Its consumer reads no records. It hears of a rebalance only in `poll`, and the group waits for that. So a
    worker that polls only between two transactions never has to give up a partition in the middle of one.
    """

    def __init__(self, address: Address, topics: list[str], group: str) -> None:
        self._address = address
        # The classic protocol finds new partitions by refreshing, which by default is every five minutes.
        defaults: dict[str, Any] = {"topic.metadata.refresh.interval.ms": 3000, "fetch.wait.max.ms": 50}
        if str(address.options.get("group.protocol", "classic")).lower() == "classic":
            defaults |= _CLASSIC
        fixed = {
            "group.id": group,
            "enable.auto.commit": False,
            # With this, the group tells an offset only once no open transaction may change it.
            "isolation.level": "read_committed",
        }
        self._consumer = client.create(Consumer, address, defaults, fixed)
        # The callbacks hold this and not `self`, so that no cycle keeps a closed consumer alive.
        changes: list[tuple[bool, set[Partition]]] = []
        self._changes = changes
        self.partitions: set[Partition] = set()
        self.has_joined = False
        self.proof: Any = None
        """The group's metadata from a time when `partitions` were certainly this worker's."""
        with client.errors(address):
            self._consumer.subscribe(
                topics,
                on_assign=lambda _, given: changes.append((True, _pairs(given))),
                on_revoke=lambda _, taken: changes.append((False, _pairs(taken))),
            )

    def poll(self) -> bool:
        """Take part in any rebalance, and tell whether a partition came or went."""
        has_changed = False
        with client.errors(self._address):
            while True:
                # Not at the commit: a client that has lost its place by then gives metadata that names no
                # member, which the broker would take unchecked. A loss before now shows in the next line.
                self.proof = self._consumer.consumer_group_metadata()
                self._serve()
                if not self._changes:
                    return has_changed
                for is_given, partitions in self._changes:
                    self.partitions = (
                        self.partitions | partitions if is_given else self.partitions - partitions
                    )
                    self.has_joined |= is_given
                    has_changed |= bool(partitions)
                self._changes.clear()
                self._consumer.pause(self._consumer.assignment())

    def _serve(self) -> None:
        while not self._changes and (event := self._consumer.poll(0)) is not None:
            error = event.error()
            # One that has not polled in time has lost its partitions, and joins again by itself.
            if error is not None and error.code() != KafkaError._MAX_POLL_EXCEEDED:
                raise KafkaException(error)

    def committed(self, partitions: set[Partition]) -> dict[Partition, Any] | None:
        """Return the TopicPartition of each that has an offset, or None while a transaction holds one up."""
        if not partitions:
            return {}
        try:
            asked = [TopicPartition(*partition) for partition in partitions]
            found = self._consumer.committed(asked, _SECONDS_TO_ANSWER)
            for one in found:
                if one.error is not None:
                    raise KafkaException(one.error)
        except KafkaException as error:
            if error.args[0].code() in _STILL_PENDING:
                return None
            raise client.failure(self._address, error.args[0]) from None
        return {(one.topic, one.partition): one for one in found if one.offset >= 0}

    def close(self) -> None:
        with contextlib.suppress(KafkaException):
            self._consumer.close()


def _pairs(partitions: list[Any]) -> set[Partition]:
    return {(one.topic, one.partition) for one in partitions}
