"""A published model in a compacted Kafka topic."""

import contextlib
import secrets
import time
from collections.abc import Iterator
from typing import Any

from confluent_kafka import KafkaException

from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.kafka import client, parts
from streambin.connectors.brokers.kafka.sender import Sender
from streambin.errors import StreambinError

_VERSION, _PUBLISHER = "streambin_version", "streambin_publisher"  # the headers of each record
_SECONDS_BETWEEN_LOOKS = 0.01
_FIRST_REACH = 3  # a small model, and the mark of its transaction


class ModelTopic:
    """Each model is one transaction, under a transactional id that is the topic's own.

    So Kafka fences a publisher once a later one claims the topic. It would let the first take the id back on
    reconnecting, so each record names its publisher, and one that finds another's after its own stops.
    """

    def __init__(self, address: Address) -> None:
        self.name = str(address)
        self._address, self._topic = address, address.queue
        self._id = f"streambin.{self._topic}.publisher"
        self._token = secrets.token_hex(8)
        self._predecessor: bytes | None = None
        """Who had published last when we first claimed the topic. It is our own token once we have."""
        self._fetched: tuple[object, dict[bytes, Any]] = None, {}
        """The records last read, under their mark. A claim asks several times, and they may be large."""
        self._cluster: client.Cluster | None = None
        self._reader: Any = None
        self._sender: Sender | None = None

    @contextlib.contextmanager
    def _connected(self) -> Iterator[client.Cluster]:
        """After any failure, start again with new clients."""
        try:
            self._cluster = self._cluster or client.Cluster(self._address)
            with client.errors(self._address):
                yield self._cluster
        except base.BrokerLost:
            self.close()
            raise

    def _watermarks(self, cluster: client.Cluster) -> tuple[int, int] | None:
        if cluster.partitions(self._topic) is None:
            return None
        if self._reader is None:
            self._reader = client.consumer(self._address, self._id, **{"isolation.level": "read_committed"})
        return client.watermarks(self._reader, self._topic, parts.PARTITION)

    def mark(self) -> tuple[str, tuple[int, int]] | None:
        with self._connected() as cluster:
            marks = self._watermarks(cluster)
            return marks and (cluster.layout(self._topic).topic_id, marks)

    def _newest(self) -> dict[bytes, Any]:
        with self._connected():
            if (mark := self.mark()) is None:
                return {}
            if mark != self._fetched[0]:
                self._fetched = mark, parts.last(self._reader, self._address, *mark[1], _FIRST_REACH)
        records = self._fetched[1]
        ours = {key: record for key, record in records.items() if _VERSION in dict(record.headers() or ())}
        if len(ours) < len(records) and parts.FIRST not in ours:  # A stray after a model does it no harm.
            raise StreambinError(f"{self.name} holds other messages than published models")
        return ours

    def read(self) -> bytes | None:
        records = self._newest()
        return parts.joined(records) if records else None

    def prepare(self) -> None:
        with self._connected() as cluster:
            cluster.ensure(self._topic, 1, parts.TOPIC_CONFIG)
            settings = cluster.settings(self._topic)
        self._limit = client.size_limit(self._address, settings)
        keeps_all = settings.get("retention.ms") == settings.get("retention.bytes") == "-1"
        if "delete" in settings.get("cleanup.policy", "") and not keeps_all:
            raise StreambinError(
                f"retention would delete the model in {self.name}: set its cleanup.policy to compact alone,"
                " or name a new topic"
            )
        self._newest()

    def claim(self) -> bool:
        if self._sender is not None:
            return False
        if self._predecessor is not None and self._last_publisher() not in self._not_successors():
            raise base.Fenced(f"of publishing to {self.name}")
        self.prepare()  # The topic may have been deleted.
        with self._connected():
            self._sender = Sender(self._address, self._limit, self._id)
            # This also settles whatever transaction the last publisher left open.
            self._sender.producer.init_transactions(3 * base.TIMEOUT)
        if self._predecessor is None:
            self._predecessor = self._last_publisher()
        return True

    def _not_successors(self) -> tuple[bytes | None, ...]:
        return b"", self._predecessor, self._token.encode()

    def _last_publisher(self) -> bytes:
        tokens = (dict(record.headers()).get(_PUBLISHER, b"") for record in self._newest().values())
        return next(tokens, b"")

    def write(self, data: bytes, version: int) -> None:
        assert self._sender is not None
        sender, headers = self._sender, {_VERSION: str(version), _PUBLISHER: self._token}
        with self._connected() as cluster, sender.errors():
            before = self._end(cluster)
            sender.producer.begin_transaction()
            parts.send(sender, self._topic, data, self._limit, 0, **headers)
            sender.producer.commit_transaction(base.PATIENCE)
            self._predecessor, self._fetched = self._token.encode(), (None, {})
            # A commit returns before Kafka marks it, and whoever read the topic next would get the old model.
            deadline = time.monotonic() + base.PATIENCE
            while self._end(cluster) == before:
                if time.monotonic() > deadline:
                    raise base.BrokerLost(f"{self.name}: the model is committed, and cannot be read yet")
                time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _end(self, cluster: client.Cluster) -> int | None:
        marks = self._watermarks(cluster)
        return marks and marks[1]

    def close(self) -> None:
        if self._sender is not None:
            # An open transaction would hide the next publisher's models until it timed out.
            with contextlib.suppress(KafkaException):
                self._sender.producer.abort_transaction(2.0)
        if self._reader is not None:
            self._reader.close()
        self._cluster = self._reader = self._sender = None
