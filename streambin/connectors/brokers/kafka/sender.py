"""A Kafka producer that tells a slow cluster from a lost one, and knows which topic failed."""

import concurrent.futures
import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.kafka import client
from streambin.errors import StreambinError

INTERVAL = 0.05
"""Seconds between two commits while messages keep coming."""
SECONDS_FOR_OFFSETS = 1.2 * base.TIMEOUT
"""After this, a client that is still sending a group's offsets is taken to be stuck."""
# The worker stands still during a commit, so above this many messages a second it commits less often.
_BUSY, _BUSY_INTERVAL = 5000, 0.2


class Sender:
    """A sink's own producer, or the one that a transaction shares among its sinks and its checkpoint."""

    def __init__(
        self, address: Address, size_limit: int, transactional_id: str | None = None, **defaults: Any
    ) -> None:
        self._address = address
        self._topics: set[str] = set()
        self.outputs = 0
        """How many messages the sinks have sent in this transaction."""
        self.interval, self._began = INTERVAL, time.monotonic()
        # The callbacks hold these and not `self`, so that no cycle keeps a closed producer alive.
        failures: list[tuple[str, Any]] = []
        reported: set[int] = set()
        self._failures, self._reported = failures, reported
        # murmur2 sends a key to the partition that Java's producer would choose.
        defaults |= {"enable.idempotence": True, "partitioner": "murmur2_random"}
        defaults["batch.size"] = min(size_limit, client.MAX_MESSAGE_BYTES)
        fixed = {
            "on_delivery": lambda error, record: failures.append((record.topic(), error)),
            "delivery.report.only.error": True,
            "error_cb": lambda error: reported.add(error.code()),
        }
        if transactional_id is None:
            defaults["message.timeout.ms"] = 0  # A long backlog is no failure: `drain` judges by progress.
        else:
            fixed["transactional.id"] = transactional_id
        self.producer = client.create(Producer, address, defaults, fixed)

    def send(
        self,
        topic: str,
        value: bytes,
        key: bytes | None,
        headers: Any,
        partition: int = -1,
        timestamp: int = 0,
    ) -> None:
        """With no `partition`, the key chooses it. With no `timestamp`, it is the present."""
        self._topics.add(topic)
        try:
            self.producer.produce(topic, value, key, partition, timestamp=timestamp, headers=headers)
        except BufferError:
            self.drain()
            self.producer.produce(topic, value, key, partition, timestamp=timestamp, headers=headers)

    def drain(self) -> None:
        """Wait until all is acknowledged, for as long as the cluster keeps acknowledging."""
        waiting, progressed = len(self.producer), time.monotonic()
        while (left := self.producer.flush(base.TIMEOUT)) and not self._failures:
            stalled = time.monotonic() - progressed
            if left < waiting:
                progressed = time.monotonic()
                self._reported.clear()
            elif stalled >= base.PATIENCE or KafkaError._ALL_BROKERS_DOWN in self._reported:
                raise base.BrokerLost(f"{self._address}: {left:,} messages were not acknowledged in time")
            waiting = left
        self._reported.clear()
        if self._failures:
            raise self._blame(self._failures[0][1])

    def send_offsets(self, offsets: list[Any], group_metadata: Any) -> None:
        """Add a group's offsets to the transaction.

        librdkafka may ignore its timeout and wait for ever if the group's broker has just died. So the call
        is made in a thread that can be left behind.
        """
        done: concurrent.futures.Future[None] = concurrent.futures.Future()
        call = self.producer.send_offsets_to_transaction

        def send() -> None:
            try:
                done.set_result(call(offsets, group_metadata, base.TIMEOUT))
            except Exception as error:
                done.set_exception(error)

        threading.Thread(target=send, daemon=True).start()
        try:
            done.result(SECONDS_FOR_OFFSETS)
        except TimeoutError:
            raise base.BrokerLost(f"{self._address}: the group did not take its offsets in time") from None

    def commit(self) -> None:
        """Commit the transaction, begin the next, and choose the `interval` until that is due."""
        try:
            self.producer.commit_transaction(base.TIMEOUT)
        except KafkaException as error:
            if not error.args[0].retriable():
                raise
            self.drain()
            self.producer.commit_transaction(2 * base.TIMEOUT)
        self.producer.begin_transaction()
        now = time.monotonic()
        self.interval = _BUSY_INTERVAL if self.outputs > _BUSY * (now - self._began) else INTERVAL
        self.outputs, self._began = 0, now

    def undo(self) -> None:
        """Abort the transaction, and begin the next."""
        self.producer.abort_transaction(base.TIMEOUT)
        self.producer.poll(0)
        self._failures.clear()  # What was not yet sent has been reported as purged.
        self.producer.begin_transaction()

    @contextlib.contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (KafkaException, SystemError) as error:
            # The client wraps a fatal error in a SystemError if a delivery is reported in the same call.
            cause = error.__cause__ if isinstance(error, SystemError) else error
            if not isinstance(cause, KafkaException):
                raise
            with contextlib.suppress(KafkaException, SystemError):  # A fatal error is raised here again.
                self.producer.poll(0)
            raise self._blame(cause.args[0]) from None

    def _blame(self, error: Any) -> StreambinError:
        """One topic's refusal fails the whole transaction, and every later call, with less to say."""
        for topic, cause in self._failures:
            failure = client.failure(client.about(self._address, topic), cause)
            if not isinstance(failure, base.BrokerLost):
                return failure
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED and self._topics:
            return client.failure(client.about(self._address, " or ".join(sorted(self._topics))), error)
        return client.failure(self._address, error)
