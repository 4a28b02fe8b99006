"""A Kafka topic as a sink."""

import time
from typing import Any

from streambin.connectors.brokers import base
from streambin.connectors.brokers.kafka import client, timestamps
from streambin.connectors.brokers.kafka.sender import Sender
from streambin.connectors.protocols import Message
from streambin.formats import codec
from streambin.formats.schemas import frames


class Sink(base.LimitedSink):
    """An output keeps the key, the headers and the timestamp of its input, if that came from Kafka."""

    _sender: Any = None
    _framing = 160  # of a batch and its record, and the header that holds a timestamp

    def open(self, position: Any) -> None:
        cluster = client.Cluster(self._address)
        cluster.ensure(self._address.queue)
        settings = cluster.settings(self._address.queue)
        self._window = timestamps.Window()
        if self._source.startswith("kafka:"):
            self._window = timestamps.Window.of(settings)
        limit = client.size_limit(self._address, settings)
        self._limit(limit)
        self._sender = Sender(self._address, limit) if self._transaction is None else self._transaction.sender

    def _beside(self, envelope: codec.Envelope) -> int:
        key, headers, _ = _kept(envelope)
        return _size(key, headers) if key or headers else 0

    def write(self, messages: list[Message]) -> None:
        topic, now = self._address.queue, int(time.time() * 1000)
        self._sender.outputs += len(messages)
        with self._sender.errors():
            for message in messages:
                envelope = codec.envelope_of(message)
                key, headers, sent = _kept(envelope)
                body, notes = self._body(message, envelope), self._notes(message)
                if message.error is not None:
                    size = len(body) + _size(key, headers) + self._overhead(notes)
                    if not self._takes(size):
                        notes[codec.REASON] += " (cut to fit, without its key and headers)"
                        body, key, headers = self._cut(body, notes), None, None
                elif headers:  # The output is not written under its input's schema.
                    headers = [pair for pair in headers if pair[0] != frames.HEADER]
                timestamp = 0
                if sent > 0:
                    # A dead letter waits for a person, so it gets the whole of its topic's retention.
                    timestamp = self._window.fit(sent, now) if message.error is None else now
                    if timestamp != sent and timestamps.HEADER not in dict(headers or ()):
                        notes[timestamps.HEADER] = str(sent)
                if notes:
                    headers = [*(pair for pair in headers or () if pair[0] not in notes), *notes.items()]
                self._sender.send(topic, body, key, headers, timestamp=timestamp)

    def flush(self) -> None:
        if self._transaction is None:
            with self._sender.errors():
                self._sender.drain()

    def close(self) -> None:
        if self._sender is not None and self._transaction is None:
            self._sender.producer.purge()
        self._sender = None


def _kept(envelope: codec.Envelope) -> tuple[bytes | None, list[tuple[str, Any]] | None, int]:
    """Return an input's key, headers and timestamp. The last is 0 or less if it had none."""
    return envelope.native if envelope.broker == "kafka" else (None, None, 0)


def _size(key: bytes | None, headers: list[tuple[str, Any]] | None) -> int:
    size = len(key) if key else 0
    if headers:
        size += sum(len(name.encode()) + len(value or b"") + 10 for name, value in headers)
    return size
