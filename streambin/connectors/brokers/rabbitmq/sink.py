"""A RabbitMQ queue as a sink, with publisher confirms."""

import contextlib
import re
import threading
import time
from typing import Any

import pika
from pika import exceptions

from streambin.connectors.brokers import base
from streambin.connectors.brokers.rabbitmq import client
from streambin.connectors.protocols import Message
from streambin.formats import codec

# Not user_id, which the broker checks against our login, nor expiration, which would drop outputs.
_KEPT = ("message_id", "correlation_id", "reply_to", "timestamp", "type", "app_id", "priority")
# A dead letter's body is the input's own, so what described that still holds.
_KEPT_BY_DEAD_LETTERS = (*_KEPT, "content_type", "content_encoding")
_PERSISTENT = 2
_CONTENT_TYPES = {"json": "application/json", "msgpack": "application/msgpack", "flat": "application/json"}
# Headers travel in one frame, of 128 KiB unless the broker is set otherwise.
_MAX_HEADER_BYTES = 120_000
_TOO_LARGE = re.compile(r"is larger than (?:configured )?max size (\d+)")


class _Confirms:
    """Which messages of one channel the broker has answered for. pika's thread reports the answers."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.waiting: dict[int, Message] = {}
        self.refused: list[Message] = []
        self.returned = False
        self.sent = 0

    def expect(self, messages: list[Message]) -> None:
        with self.changed:
            self.waiting.update(enumerate(messages, self.sent + 1))
            self.sent += len(messages)

    def on_answer(self, frame: Any) -> None:
        tag = frame.method.delivery_tag
        with self.changed:
            first = next(iter(self.waiting), tag) if frame.method.multiple else tag
            answered = [self.waiting.pop(n) for n in range(first, tag + 1) if n in self.waiting]
            if isinstance(frame.method, pika.spec.Basic.Nack):
                self.refused += answered
            if not self.waiting:
                self.changed.notify()

    def on_return(self, *_: Any) -> None:
        self.returned = True


class Sink(base.ProbingSink):
    """Publishes without waiting, and `flush` waits until the broker has confirmed every message."""

    def open(self, position: Any) -> None:
        super().open(position)
        self._connection = self._opened.enter_context(client.Connection(self._address))
        self._confirms = _Confirms()
        with client.errors(self._address):
            self._channel = client.Channel(self._connection)
            try:
                self._channel.ask("queue_declare", self._address.queue, passive=True)
            except exceptions.ChannelClosedByBroker as error:
                if error.reply_code != client.NOT_FOUND:
                    raise
                self._channel = client.Channel(self._connection)
                self._channel.ask("queue_declare", self._address.queue, durable=True)
            self._channel.do(lambda own: own.add_on_return_callback(self._confirms.on_return))
            self._channel.ask("confirm_delivery", self._confirms.on_answer)

    def _probe(self, size: int) -> int:
        """Publish in a transaction that is rolled back. A refusal closes the channel, so it has its own."""
        with client.errors(self._address), contextlib.closing(client.Channel(self._connection)) as channel:
            channel.ask("tx_select")
            channel.do(lambda own: own.basic_publish("", "", bytes(size)))
            try:
                channel.ask("tx_rollback", patience=base.PATIENCE)
            except exceptions.ChannelClosedByBroker as error:
                if (refusal := _TOO_LARGE.search(error.reply_text)) is None:
                    raise
                return int(refusal[1])
        return size

    def write(self, messages: list[Message]) -> None:
        ready = [self._body_and_properties(message) for message in messages]

        def publish(channel: Any) -> None:
            for body, properties in ready:
                channel.basic_publish("", self._address.queue, body, properties, mandatory=True)

        self._confirms.expect(messages)
        with client.errors(self._address):
            self._channel.do(publish)

    def _body_and_properties(self, message: Message) -> tuple[bytes, Any]:
        envelope = codec.envelope_of(message)
        body, properties = self._body(message, envelope), self._properties(message, envelope)
        if message.error is None:
            self._require_fit(len(body))
        elif not self._takes(len(body)):  # Only the body counts.
            properties.headers[codec.REASON] += " (cut to fit)"
            body = body[: self._most_bytes]
        return body, properties

    def _properties(self, message: Message, envelope: codec.Envelope) -> Any:
        headers = self._notes(message)
        properties = pika.BasicProperties(delivery_mode=_PERSISTENT, headers=headers)
        kept: tuple[str, ...] = _KEPT_BY_DEAD_LETTERS
        if message.error is None:
            kept = _KEPT
            properties.content_type = _CONTENT_TYPES.get(self._format_of(envelope))
        if envelope.broker == "rabbitmq":
            for name in kept:
                setattr(properties, name, getattr(envelope.native, name))
            if envelope.native.headers:
                properties.headers = _users_headers(envelope.native.headers) | headers
        return properties

    def flush(self) -> None:
        confirms, left, deadline = self._confirms, 0, 0.0
        with confirms.changed:
            while confirms.waiting and self._channel.is_open:
                if left != len(confirms.waiting):  # A slow broker is not a lost one.
                    left, deadline = len(confirms.waiting), time.monotonic() + base.PATIENCE
                elif time.monotonic() >= deadline:
                    break
                confirms.changed.wait(0.1)
            unsent = [*confirms.refused, *confirms.waiting.values()]
        if confirms.returned:
            raise base.BrokerLost(f"{self._address}: the queue was deleted")
        if unsent:
            error = base.BrokerLost(
                f"{self._address}: {len(unsent):,} messages were refused or not confirmed"
            )
            # Sending the rest again too could keep a queue with a length limit full for ever.
            error.unsent = unsent
            raise error


def _users_headers(headers: dict[Any, Any]) -> dict[Any, Any]:
    """Return the headers that can be sent on, without the broker's own and those that would route a copy."""
    brokers = ("x-stream-", "x-delivery-", "x-acquired-", "x-death", "x-first-death", "x-last-death")
    kept = {
        name: value
        for name, value in headers.items()
        if name not in ("CC", "BCC") and not str(name).startswith(brokers)
    }
    try:
        fits = not kept or sum(map(len, pika.BasicProperties(headers=kept).encode())) <= _MAX_HEADER_BYTES
    except exceptions.AMQPError:
        fits = False
    return kept if fits else {}
