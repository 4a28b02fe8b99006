"""A Kafka topic as a sink."""

from typing import Any

from streambin.connectors.brokers import base
from streambin.connectors.brokers.kafka import client
from streambin.connectors.brokers.kafka.sender import Sender
from streambin.connectors.protocols import Message
from streambin.formats import codec


class Sink(base.LimitedSink):
    """An output keeps the key and the headers of its input, if that came from Kafka."""

    _sender: Any = None

    def open(self, position: Any) -> None:
        client.Cluster(self._address).ensure(self._address.queue)
        limit = self._address.options.get("message.max.bytes", client.MAX_MESSAGE_BYTES)
        self._limit(int(limit))
        self._sender = Sender(self._address) if self._transaction is None else self._transaction.sender

    def _beside(self, envelope: codec.Envelope) -> int:
        key, headers = _key_and_headers(envelope)
        return _size(key, headers) if key or headers else 0

    def write(self, messages: list[Message]) -> None:
        topic = self._address.queue
        self._sender.outputs += len(messages)
        with self._sender.errors():
            for message in messages:
                envelope = codec.envelope_of(message)
                key, headers = _key_and_headers(envelope)
                body, notes = self._body(message, envelope), self._notes(message)
                if message.error is not None and len(body) + _size(key, headers) > self._room:
                    notes[codec.REASON] += " (cut to fit, without its key and headers)"
                    body, key, headers = body[: self._room], None, None
                if notes:
                    headers = [*(pair for pair in headers or () if pair[0] not in notes), *notes.items()]
                self._sender.send(topic, body, key, headers)

    def flush(self) -> None:
        if self._transaction is None:
            with self._sender.errors():
                self._sender.drain()

    def close(self) -> None:
        if self._sender is not None and self._transaction is None:
            self._sender.producer.purge()
        self._sender = None


def _key_and_headers(envelope: codec.Envelope) -> tuple[bytes | None, list[tuple[str, Any]] | None]:
    return envelope.native if envelope.broker == "kafka" else (None, None)


def _size(key: bytes | None, headers: list[tuple[str, Any]] | None) -> int:
    size = len(key) if key else 0
    if headers:
        size += sum(len(name.encode()) + len(value or b"") + 10 for name, value in headers)
    return size
