"""An MQTT topic as a sink, with QoS 1."""

import collections
import contextlib
import threading
import uuid
from typing import Any

from streambin.connectors.brokers import base
from streambin.connectors.brokers.mqtt import client
from streambin.connectors.protocols import Message
from streambin.errors import StreambinError, log
from streambin.formats import codec

_NO_SUBSCRIBERS = 0x10
_MAX_PACKET_BYTES = 1 << 28
# An MQTT 3.1.1 broker does not tell its limit. This is paho's guess.
_IN_FLIGHT = 20


class Sink(base.LimitedSink):
    """Few subscribers show MQTT 5's properties and older ones get none, so all that we add is in the body."""

    _has_warned = False

    def open(self, position: Any) -> None:
        self._reasons: collections.deque[Any] = collections.deque()
        self._waiting, self._lock = 0, threading.Lock()
        name = f"streambin{uuid.uuid4().hex[:14]}"  # Every broker takes 23 letters and digits.
        self._connection = client.Connection(self._address, name, clean=True, lasting=False)
        self._connection.paho.on_publish = self._on_publish
        limits = self._opened.enter_context(self._connection).limits
        if self._connection.modern:
            self._window = min(getattr(limits, "ReceiveMaximum", base.BATCH), base.BATCH)
        else:
            self._window = _IN_FLIGHT
        self._limit(getattr(limits, "MaximumPacketSize", _MAX_PACKET_BYTES))
        closing = threading.Event()
        keeper = threading.Thread(target=self._keep_alive, args=(closing,), daemon=True)
        keeper.start()
        self._opened.callback(keeper.join)
        self._opened.callback(closing.set)

    def _on_publish(self, paho: object, userdata: object, mid: int, reason: Any, properties: object) -> None:
        self._reasons.append(reason)

    def _keep_alive(self, closing: threading.Event) -> None:
        # The next write meets the same failure.
        with contextlib.suppress(StreambinError):
            while not closing.wait(0.5):
                with self._lock:
                    self._connection.pump(0)

    def write(self, messages: list[Message]) -> None:
        with self._lock:
            for message in messages:
                if self._waiting >= self._window:
                    self._settle(self._window - 1)
                self._waiting += 1
                payload = self._payload(message)
                self._connection.paho.publish(self._address.queue, payload, client.AT_LEAST_ONCE)

    def _payload(self, message: Message) -> bytes:
        if message.error is None:
            message = Message(
                message.record | self._notes(message), message.origin, envelope=message.envelope
            )
            return self._body(message, codec.envelope_of(message))
        if len(body := codec.encode(message.record, "json")) <= self._room:
            return body
        # JSON writes a character in at most six bytes, and base64 is cut at a multiple of four.
        cut = message.record["message"][: self._room // 48 * 4]
        return codec.encode(
            message.record | {"message": cut, "reason": f"{message.error} (cut to fit)"}, "json"
        )

    def flush(self) -> None:
        with self._lock:
            self._settle(0)

    def _settle(self, most: int) -> None:
        """Wait until at most `most` messages are unacknowledged."""
        while self._waiting > most:
            self._connection.until(lambda: self._reasons, base.PATIENCE)
            while self._reasons:
                self._waiting -= 1
                self._connection.require(reason := self._reasons.popleft())
                if reason.value == _NO_SUBSCRIBERS and not self._has_warned:
                    self._has_warned = True
                    log.warning("%s has no subscriber, so the broker drops what is sent there", self._address)
