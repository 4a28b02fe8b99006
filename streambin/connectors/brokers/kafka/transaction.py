"""A job's checkpoints in a compacted Kafka topic, committed in one transaction with its outputs."""

import contextlib
from typing import Any

from confluent_kafka import KafkaException, Producer

from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.kafka import client, parts
from streambin.connectors.brokers.kafka.ledger import Role
from streambin.connectors.brokers.kafka.sender import INTERVAL, Sender
from streambin.errors import SnapshotError, StreambinError, log
from streambin.snapshots import journal

_CHECKPOINTS, _CLAIMS = parts.PARTITION, 1  # the partitions of the job's topic


class Transaction:
    """A Kafka transaction is always open. The sinks write into it, and `commit` adds the checkpoint.

    Readers see an output only once it is committed, so the time between commits is their delay.

    A checkpoint is in partition 0, as `parts` describes. The entries of its journal take the next keys.

    Kafka fences the earlier producer of a transactional id, but would let it take the id back on
    reconnecting. So a starting worker first appends a claim to partition 1, and the last claim owns the job.
    """

    interval = INTERVAL

    def __init__(self, address: Address, job: str, role: Role | None = None) -> None:
        client.check_job_name(job)
        self._address = address
        self._job, self._role = job, role or Role(address.name)
        self._id = f"streambin.{job}"
        self._topic = f"{self._id}.checkpoint"
        self._home = client.about(address, self._topic)
        self.place = f"the topic {self._topic} at {address.hosts}"
        self._committed = False
        self._claim: int | None = None
        self._reader: Any = None
        self.producer: Any = None

    def open(self) -> bytes | None:
        self._last: journal.Stored | None = None
        self._parts = 0
        cluster = client.Cluster(self._address)
        cluster.ensure(self._topic, 2, parts.TOPIC_CONFIG)
        if cluster.partitions(self._topic) == [0]:
            raise StreambinError(f"the topic {self._topic} needs two partitions")
        if self._claim is None and "delete" in cluster.settings(self._topic).get("cleanup.policy", ""):
            log.warning(
                "retention can delete the checkpoint in %s: set its cleanup.policy to compact", self.place
            )
        limit = cluster.size_limit(self._address.queue)
        with client.errors(self._home):
            self._reader = client.consumer(self._address, self._id, **{"isolation.level": "read_committed"})
            if self._claim is None or self._end(_CLAIMS) <= self._claim:
                self._claim = self._append_claim()
            self.verify()
            self.sender = Sender(self._address, limit, self._id)
            self.producer = self.sender.producer
            # This also settles whatever transaction the last worker left open.
            self.producer.init_transactions(3 * base.TIMEOUT)
            self._require_settled()
            self.producer.begin_transaction()
            try:
                return self._last_checkpoint(self._reader)
            except base.BrokenCheckpoint:
                if not self._committed:
                    raise
                return None  # The worker still has its last commit, and writes it again.

    def _require_settled(self) -> None:
        """Stop if the broker says that the last transaction has ended, and yet has not marked its end.

        Our next commit would make that transaction's outputs visible, beside their repeats.
        """
        seer = client.consumer(self._address, self._id, **{"isolation.level": "read_uncommitted"})
        with contextlib.closing(seer):
            written = client.watermarks(seer, self._topic, _CHECKPOINTS)[1]
        if self._end(_CHECKPOINTS) < written:
            self.verify()  # The open transaction may be a successor's.
            raise base.BrokerLost(
                f"{self._home}: Kafka has left a transaction hanging, and to go on could repeat outputs;"
                " abort it here and in the job's other topics with kafka-transactions.sh"
            )

    def has_output(self) -> bool:
        topic = self._address.queue
        numbers = client.Cluster(self._address).partitions(topic) or ()
        with client.errors(self._address):
            return any(
                low < high for low, high in (client.watermarks(self._reader, topic, n) for n in numbers)
            )

    def _append_claim(self) -> int:
        reports: list[Any] = []
        fixed = {"on_delivery": lambda *report: reports.append(report)}
        producer = client.create(Producer, self._address, {"enable.idempotence": True}, fixed)
        # Otherwise the client waits for its own timers, up to a second, to find its id and the topic.
        producer.list_topics(self._topic, base.TIMEOUT)
        producer.produce(self._topic, b"", b"claim", partition=_CLAIMS)
        if producer.flush(3 * base.TIMEOUT):
            raise base.BrokerLost(f"{self._address}: {self._topic} cannot be written")
        error, record = reports[0]
        if error is not None:
            raise KafkaException(error)
        return int(record.offset())

    def _end(self, partition: int) -> int:
        return client.watermarks(self._reader, self._topic, partition)[1]

    def verify(self) -> None:
        assert self._claim is not None
        with client.errors(self._home):
            claims = self._end(_CLAIMS)
            if claims > self._claim + 1:
                raise base.Fenced(self._job)
            if claims <= self._claim:
                raise base.BrokerLost(f"{self._home}: it was replaced, or has lost records")
            # Compaction leaves the first offset alone, so records were deleted, and perhaps the snapshot.
            if self._last and client.watermarks(self._reader, self._topic, _CHECKPOINTS)[0] != self._start:
                raise base.BrokerLost(f"{self._home}: records were deleted from it")

    def peek(self) -> bytes | None:
        if client.Cluster(self._address).partitions(self._topic) is None:
            return None
        reader = client.consumer(self._address, self._id, **{"isolation.level": "read_committed"})
        with client.errors(self._home), contextlib.closing(reader):
            return self._last_checkpoint(reader)

    def _last_checkpoint(self, reader: Any) -> bytes | None:
        self._start, end = client.watermarks(reader, self._topic, _CHECKPOINTS)
        records = parts.last(reader, self._home, self._start, end)
        if parts.FIRST not in records:
            if self._start or records:
                raise base.BrokenCheckpoint(self.place, "it was deleted, by retention or by hand")
            return None
        try:
            return parts.joined(records)
        except SnapshotError as error:
            raise base.BrokenCheckpoint(self.place, error) from None

    def commit(self, checkpoint: journal.Stored) -> None:
        limit = int(self._address.options.get("message.max.bytes", client.MAX_MESSAGE_BYTES))
        added = journal.added(self._last, checkpoint)
        first, data = (0, bytes(checkpoint)) if added is None else (self._parts, added)
        headers = {"role": self._role.text()} if added is None else {}
        with self.sender.errors():
            count = parts.send(self.sender, self._topic, data, limit, first, **headers)
            self.sender.commit()
        self._last, self._parts, self._committed = checkpoint, count, True
        self.interval = self.sender.interval

    def close(self) -> None:
        if self.producer is not None:
            # An open transaction would hold up readers of the sink until it timed out.
            with contextlib.suppress(KafkaException):
                self.producer.abort_transaction(2.0)
        if self._reader is not None:
            self._reader.close()
        self.producer = self._reader = None
