"""The transaction of a worker that shares a job's partitions: its outputs, and the group's offsets."""

import contextlib
import uuid
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streambin.connectors import start_at
from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.kafka import client, first_run, ledger
from streambin.connectors.brokers.kafka.ledger import Place
from streambin.connectors.brokers.kafka.membership import Partition
from streambin.connectors.brokers.kafka.sender import INTERVAL, Sender
from streambin.errors import StreambinError, option
from streambin.snapshots.journal import Stored

# A killed worker's open transaction holds up the sink's readers for this long. Kafka Streams takes the same.
_TIMEOUT_MS = 10_000
# The group has moved on since the worker last polled.
_OUT_OF_DATE = (KafkaError.ILLEGAL_GENERATION, KafkaError.UNKNOWN_MEMBER_ID)


class SharedTransaction:
    """Commits the outputs together with the offsets of their inputs, and the `proof` of who may do so.

    The group refuses the offsets of a worker that has lost its partitions (KIP-447), and its outputs go with
    them. That takes the place of fencing by transactional id, so each worker makes up its own id.

    The worker learns nothing, so no checkpoint is stored. The source fills in the attributes below.

    Parameters
    ----------
    address
        The sink if that is on Kafka, and otherwise the first of the source's `topics`.
    sink
        The sink's name, as in a `Role`.
    """

    interval = INTERVAL

    def __init__(
        self, address: Address, topics: list[Address], job: str, sink: str, start: start_at.Start | None
    ) -> None:
        client.check_job_name(job)
        self._address, self._topics, self._job, self._sink, self._start_at = address, topics, job, sink, start
        self.group = ledger.group_of(job)
        self.place = f"the group {self.group} at {topics[0].hosts}"
        self._id: str | None = None
        self._ledger = ledger.Ledger(topics[0], job)
        self._start: ledger.Start | None = None
        self._in_doubt: Stored | None = None
        self._settled: bytes | None = None
        self.sender: Any = None
        self.producer: Any = None
        self.proof: Any = None
        self.places: dict[Partition, Place] = {}
        """How far this worker's partitions have been read."""
        self.committed: dict[Partition, Place] = {}
        """What the group has of them."""
        self.was_undone = False
        """Whether the source must go back to the group's offsets."""

    def open(self) -> bytes | None:
        """Return the checkpoint of a commit that lost the broker and yet went through: its rows count."""
        self._cluster = cluster = client.Cluster(self._address)
        if self._start is None or not self._has_ledger():
            self._require_one_cluster(cluster)
            self._start = first_run.agree(self._topics, self._job, self._sink, self._start_at)
        self._settle()
        limit = cluster.size_limit(self._address.queue)
        with client.errors(self._address):
            if self._id is not None:
                self._sender_of(self._id, limit)  # This aborts what was left open.
            # Kafka may fail to mark an abort (KAFKA-20734). The same id's next commit would then publish
            # those outputs beside their repeats.
            self._id = f"{self.group}.{uuid.uuid4().hex}"
            self.sender = self._sender_of(self._id, limit)
            self.producer = self.sender.producer
            self.producer.begin_transaction()
        self.was_undone = False
        return self._settled

    def _sender_of(self, transactional_id: str, limit: int) -> Sender:
        sender = Sender(self._address, limit, transactional_id, **{"transaction.timeout.ms": _TIMEOUT_MS})
        sender.producer.init_transactions(3 * base.TIMEOUT)
        return sender

    def _require_one_cluster(self, cluster: client.Cluster) -> None:
        source = self._topics[0]
        if source.beside(self._address):
            return
        if client.Cluster(source).id(source.queue) != cluster.id(self._address.queue):
            raise StreambinError(
                f"{self._address} is in another cluster than the source, and subscribing workers write each"
                " output once only by committing it with the source's offsets: write to the source's cluster,"
                f" or run one worker with {option('frozen', True)} in place of {option('subscribe')}"
            )

    def _settle(self) -> None:
        """Only the producer that began a commit can learn how it ended, by asking for it again."""
        if self._in_doubt is None:
            return
        try:
            self.producer.commit_transaction(base.TIMEOUT)
        except KafkaException as error:
            if error.args[0].retriable():
                raise client.failure(self._address, error.args[0]) from None
        else:
            self._settled = bytes(self._in_doubt)
        self._in_doubt = None

    def earlier_places(self, partitions: set[Partition]) -> dict[Partition, Place]:
        """Return where to read partitions of which the group has no offset. One that is new starts at 0."""
        assert self._start is not None
        kept, started = self._ledger.places() if partitions else {}, self._start.topics
        return {
            (topic, number): kept.get((topic, number)) or started[topic].get(number, Place(0))
            for topic, number in partitions
        }

    def commit(self, checkpoint: Stored) -> None:
        self._settled = None
        self.commit_places(checkpoint)

    def commit_places(self, checkpoint: Stored | None = None) -> None:
        moved = {one: place for one, place in self.places.items() if place != self.committed.get(one)}
        if not moved:
            return
        with self.sender.errors():
            for partition, place in moved.items():
                self._ledger.send(self.sender, *partition, place)
            self._send_offsets(moved)
            self._in_doubt = checkpoint
            self.sender.commit()
            self._in_doubt = None
        self.committed |= moved
        self.interval = self.sender.interval

    def _send_offsets(self, places: dict[Partition, Place]) -> None:
        offsets = [TopicPartition(*one, place.offset, place.text()) for one, place in places.items()]
        try:
            self.sender.send_offsets(offsets, self.proof)
        except KafkaException as error:
            if error.args[0].code() not in _OUT_OF_DATE:
                raise
            self.sender.undo()
            self.places, self.was_undone = {}, True
            raise base.RolledBack(f"{self.place} has moved on") from None

    def peek(self) -> bytes | None:
        return None

    def has_output(self) -> bool:
        return False  # Other workers write there too, so it would say nothing.

    def verify(self) -> None:
        """A second worker is welcome. This is how one that stands by finds that the cluster is lost."""
        if not self._has_ledger():
            raise base.BrokerLost(f"{self._ledger.home}: it was deleted")

    def _has_ledger(self) -> bool:
        return self._cluster.partitions(self._ledger.home.queue) is not None

    def close(self) -> None:
        if self.producer is not None and self._in_doubt is None:
            # An open transaction would hold up readers of the sink until it timed out.
            with contextlib.suppress(KafkaException):
                self.producer.abort_transaction(2.0)
            self.producer = self.sender = None
