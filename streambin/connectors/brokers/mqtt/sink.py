"""An MQTT topic as a sink, with QoS 1."""

import bisect
import collections
import contextlib
import threading
import uuid
from typing import Any

from streambin.connectors.brokers import base
from streambin.connectors.brokers.mqtt import client
from streambin.connectors.protocols import Message
from streambin.errors import StreambinError
from streambin.formats import codec

_NO_SUBSCRIBERS = 0x10
_TOO_LARGE = (0x83, 0x95)  # Older Mosquittos give the first, which is a broker's own error.
_MAX_PACKET_BYTES = 1 << 28
_PACKET_FRAMING_BYTES = 16
# By the standard no wildcard matches a topic that starts with "$", so nobody receives what is sent here.
_PROBE_TOPIC = "$streambin"
# An MQTT 3.1.1 broker does not tell its limit. This is paho's guess.
_IN_FLIGHT = 20


class Sink(base.ProbingSink):
    """Few subscribers show MQTT 5's properties and older ones get none, so all that we add is in the body.

    A broker drops what nobody has subscribed to. Where it says so, the sink is waited for as if lost.

    A broker may announce a size limit, but Mosquitto does not announce its `message_size_limit`, and over
    MQTT 3.1.1 none can. Only where none is announced does the sink probe.
    """

    def open(self, position: Any) -> None:
        super().open(position)
        self._reasons: collections.deque[Any] = collections.deque()
        self._lock = threading.Lock()
        self._link = self._opened.enter_context(contextlib.ExitStack())
        self._connect()
        self._packet_framing = len(self._address.queue.encode()) + _PACKET_FRAMING_BYTES
        if announced := getattr(self._connection.limits, "MaximumPacketSize", None):
            self._limit(announced - self._packet_framing)
            self._has_found_limit = True
        closing = threading.Event()
        keeper = threading.Thread(target=self._keep_alive, args=(closing,), daemon=True)
        keeper.start()
        self._opened.callback(keeper.join)
        self._opened.callback(closing.set)

    def _connect(self) -> None:
        self._link.close()
        name = f"streambin{uuid.uuid4().hex[:14]}"  # Every broker takes 23 letters and digits.
        self._connection = client.Connection(self._address, name, clean=True, lasting=False)
        self._connection.paho.on_publish = self._on_publish
        limits = self._link.enter_context(self._connection).limits
        self._widest_window = _IN_FLIGHT
        if self._connection.modern:
            self._widest_window = min(getattr(limits, "ReceiveMaximum", base.BATCH), base.BATCH)
        # The first message goes alone, so that a subscriber who joins during a retry gets all in order.
        self._window, self._waiting = 1, 0

    def _on_publish(self, paho: object, userdata: object, mid: int, reason: Any, properties: object) -> None:
        self._reasons.append(reason)

    def _keep_alive(self, closing: threading.Event) -> None:
        # The next write meets the same failure.
        with contextlib.suppress(StreambinError):
            while not closing.wait(0.5):
                with self._lock:
                    self._connection.pump(0)

    def write(self, messages: list[Message]) -> None:
        payloads = [self._payload(message) for message in messages]
        with self._lock:
            for payload in payloads:
                if self._waiting >= self._window:
                    self._settle(self._window - 1)
                self._waiting += 1
                self._connection.paho.publish(self._address.queue, payload, client.AT_LEAST_ONCE)

    def _payload(self, message: Message) -> bytes:
        if message.error is None:
            output = Message(message.record | self._notes(message), message.origin, envelope=message.envelope)
            payload = self._body(output, codec.envelope_of(message))
        else:
            payload = self._dead_letter(message.record)
        self._require_fit(len(payload))
        return payload

    def _dead_letter(self, record: dict[str, Any]) -> bytes:
        payload = codec.encode(record, "json")
        kept = len(payload)
        while kept and not self._takes(len(payload)):
            kept = kept // 8 * 4  # About half, since base64 is cut at a multiple of four.
            cut = {"message": record["message"][:kept], "reason": f"{record['reason'][:kept]} (cut to fit)"}
            payload = codec.encode(record | cut, "json")
        return payload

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
                if reason.value == _NO_SUBSCRIBERS and self._address.ours.get("no_subscriber") != "drop":
                    raise base.BrokerLost(
                        f"{self._address}: the topic has no subscriber, so the broker would drop what is sent"
                        " (add no_subscriber=drop to the address if that is meant)"
                    )
                self._window = self._widest_window

    def _probe(self, size: int) -> int:
        size = min(size, _MAX_PACKET_BYTES - self._packet_framing)
        with self._lock:
            self._settle(0)
            # A broker that refuses even an empty probe objects to its topic, and shows nothing.
            if not self._refuses(size) or self._refuses(0):
                return size
            least_refused = bisect.bisect_left(range(size), True, key=self._refuses)
            if not self._refuses(least_refused):  # What looked like a refusal was a broken connection.
                raise base.BrokerLost(f"{self._address}: the connection was closed")
        return max(least_refused - self._packet_framing, 0)

    def _refuses(self, size: int) -> bool:
        """Send a probe. A refusal may end the connection, which is then made again."""
        self._connection.paho.publish(_PROBE_TOPIC, bytes(size), client.AT_LEAST_ONCE)
        try:
            self._connection.until(lambda: self._reasons, base.PATIENCE)
        except StreambinError:
            if self._connection.paho.socket() is not None:  # It is only slow.
                raise
            self._connect()
            return True
        return self._reasons.popleft().value in _TOO_LARGE
