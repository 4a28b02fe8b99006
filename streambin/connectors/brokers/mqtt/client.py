"""A connection to an MQTT broker, and its errors."""

import contextlib
import selectors
import socket
import ssl
import time
import urllib.parse
from collections.abc import Callable, Iterator
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from streambin.connectors.brokers import base, topics
from streambin.connectors.brokers.address import Address
from streambin.errors import StreambinError

AT_LEAST_ONCE = 1
"""The quality of service (QoS) of all that we subscribe to and publish."""
WINDOW = 30_000
"""How many messages may be unacknowledged. It is under half of the packet ids, so their order is clear."""
_VERSIONS = {"5": paho.MQTTv5, "3.1.1": paho.MQTTv311}
_WEEK = 604_800
_UNSUPPORTED, _BAD_LOGIN, _NOT_AUTHORIZED, _TAKEN_OVER = 0x84, 0x86, 0x87, 0x8E
# Reason codes that waiting may cure: unspecified, unavailable, busy, shutting down, timed out, over a limit.
_PASSING = (0x00, 0x80, 0x83, 0x88, 0x89, 0x8B, 0x8D, 0x93, 0x96, 0x97, 0x98, 0x9C, 0x9F, 0xA0)


class _TidySocket(ssl.SSLSocket):
    """paho leaves a socket open when its handshake fails."""

    def do_handshake(self, block: bool = False) -> None:
        try:
            super().do_handshake(block)
        except OSError:
            self.close()
            raise


class Connection:
    """It has no thread of its own: `pump` reads and writes, so what is not asked for waits in the broker."""

    def __init__(self, address: Address, name: str, *, clean: bool, lasting: bool) -> None:
        """A `clean` connection drops the session called `name`. A `lasting` one leaves one behind."""
        self._address, self._name, options = address, name, address.options
        address.allow("protocol", "keepalive", "session_expiry", "client_id", *topics.TLS_OPTIONS)
        if (version := _VERSIONS.get(str(options.get("protocol", "5")))) is None:
            raise StreambinError(address.describe(f"bad option: protocol is {' or '.join(_VERSIONS)}"))
        self.modern = version == paho.MQTTv5
        """Whether it speaks MQTT 5."""
        self.paho: Any = paho.Client(
            CallbackAPIVersion.VERSION2,
            name,
            None if self.modern else clean,
            protocol=version,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        self.paho.max_inflight_messages = 0  # The sink keeps to the broker's own limit.
        if any(login := address.login()):
            self.paho.username_pw_set(login[0] or "", login[1])
        if address.scheme == "mqtts":
            context = topics.tls(options)
            context.sslsocket_class = _TidySocket
            self.paho.tls_set_context(context)
        elif options.keys() & topics.TLS_OPTIONS:
            raise StreambinError(address.describe("bad option: a certificate needs mqtts://"))
        self._failure: StreambinError | None = None
        self._greeting: tuple[Any, ...] = ()
        self._answered: tuple[int, list[Any]] = 0, []  # the last request's packet id, and its reason codes
        self.paho.on_connect = self._on_connect
        self.paho.on_subscribe = self.paho.on_unsubscribe = self._on_answer
        self.paho.on_disconnect = self._on_disconnect
        limits: Any = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        try:
            limits.ReceiveMaximum = WINDOW
            self.expiry_asked = int(options.get("session_expiry", _WEEK)) if lasting else 0
            limits.SessionExpiryInterval = self.expiry_asked
            self._arguments: dict[str, Any] = {"keepalive": int(options.get("keepalive", 30))}
        except Exception as error:  # paho's own derive from nothing narrower.
            raise StreambinError(address.describe(f"bad option: {error}")) from None
        if self.modern:
            self._arguments |= {"clean_start": clean, "properties": limits}

    def __enter__(self) -> "Connection":
        host, _, port = self._address.hosts.rpartition(":")
        self._selector = selectors.DefaultSelector()
        try:
            self.paho.connect(host.strip("[]"), int(port), **self._arguments)
            if (link := self.paho.socket()) is not None:
                self._descriptor = self._selector.register(link, selectors.EVENT_READ).fd
            self._hurry(True)
            self.until(lambda: self._greeting)
            flags, reason, self.limits = self._greeting
            self.require(reason)
        except BaseException as error:
            self.__exit__()
            if isinstance(error, OSError | ValueError) and not isinstance(error, StreambinError):
                raise base.BrokerLost(self._address.describe(error)) from None
            raise
        self.resumed = bool(flags.session_present)
        self.expiry_granted: int = getattr(self.limits, "SessionExpiryInterval", self.expiry_asked)
        """The seconds for which the session outlasts the connection."""
        return self

    def __exit__(self, *_: object) -> None:
        self.paho.disconnect()
        with contextlib.suppress(StreambinError):
            # Acknowledgements may still be on their way out.
            self.until(lambda: not self.paho.want_write(), 1.0)
        if (left := self.paho.socket()) is not None:
            left.close()
        self._selector.close()

    def _on_connect(self, client: object, userdata: object, *greeting: Any) -> None:
        self._greeting = greeting

    def _on_answer(self, client: object, userdata: object, mid: int, reasons: list[Any], _: object) -> None:
        self._answered = mid, reasons

    def _on_disconnect(self, client: object, userdata: object, flags: Any, reason: Any, _: object) -> None:
        if flags.is_disconnect_packet_from_server:
            self._failure = self._error(reason)

    def _error(self, reason: Any) -> StreambinError:
        if reason.value == _TAKEN_OVER:
            return base.Fenced(urllib.parse.unquote(self._name.removeprefix("streambin.")))
        text = f"the broker says: {reason}"
        if reason.value in (_BAD_LOGIN, _NOT_AUTHORIZED):
            text = f"authentication failed: {reason}"
        elif reason.value == _UNSUPPORTED:
            text += "; try the option protocol=3.1.1"
        kind = base.BrokerLost if reason.value in _PASSING else StreambinError
        return kind(self._address.describe(text))

    def require(self, reason: Any) -> None:
        if reason.is_failure:
            raise self._error(reason)

    def pump(self, seconds: float) -> bool:
        """Send what waits, handle what comes within `seconds`, and return whether anything did."""
        client, events = self.paho, 0
        if (link := client.socket()) is not None:
            if isinstance(link, ssl.SSLSocket) and link.pending():
                events, seconds = selectors.EVENT_READ, 0
            wanted = selectors.EVENT_READ
            if client.want_write():
                wanted |= selectors.EVENT_WRITE
            self._selector.modify(self._descriptor, wanted)
            for _, ready in self._selector.select(seconds):
                events |= ready
        # Reading comes first, since the broker may have said why it closed the connection.
        failed = False
        if events & selectors.EVENT_READ:
            failed = client.loop_read()
        if not failed and events & selectors.EVENT_WRITE:
            failed = client.loop_write()
        if not failed:
            failed = client.loop_misc()  # which sends the pings
        if failed or self._failure:
            raise self._failure or base.BrokerLost(f"{self._address}: the connection was closed")
        return bool(events)

    def until(self, done: Callable[[], object], patience: float = base.TIMEOUT) -> None:
        """Wait for as long as the broker is heard from: an answer may come behind a backlog of messages."""
        heard = time.monotonic()
        while not done():
            if time.monotonic() > heard + patience:
                raise base.BrokerLost(f"{self._address}: the broker does not answer")
            try:
                if self.pump(0.1):
                    heard = time.monotonic()
            except StreambinError:
                if not done():  # A refusal comes with the end of the connection, and says more.
                    raise

    @contextlib.contextmanager
    def burst(self) -> Iterator[None]:
        """Let the system join the small packets that are sent meanwhile."""
        self._hurry(False)
        try:
            yield
        finally:
            self._hurry(True)

    def _hurry(self, at_once: bool) -> None:
        if (link := self.paho.socket()) is not None:
            with contextlib.suppress(OSError):  # The next read meets a lost connection.
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, at_once)

    def subscribe(self, topics: list[str], how: Any) -> list[Any]:
        """Return the broker's reason code for each topic. `how` is a QoS or paho's `SubscribeOptions`."""
        _, mid = self.paho.subscribe([(topic, how) for topic in topics])
        return self._answer(mid)

    def unsubscribe(self, topics: list[str]) -> list[Any]:
        """Return the broker's reason code for each topic, or none over MQTT 3.1.1."""
        _, mid = self.paho.unsubscribe(topics)
        return self._answer(mid)

    def _answer(self, mid: int | None) -> list[Any]:
        self.until(lambda: self._answered[0] == mid)
        return self._answered[1]
