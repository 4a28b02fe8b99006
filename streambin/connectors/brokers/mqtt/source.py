"""MQTT topics as a source."""

import functools
import time
import uuid
from typing import Any

from paho.mqtt.client import topic_matches_sub
from paho.mqtt.subscribeoptions import SubscribeOptions

from streambin.connectors import start_at
from streambin.connectors.brokers import base, topics
from streambin.connectors.brokers.mqtt import client
from streambin.connectors.brokers.mqtt.redelivery import Numbering, Packet
from streambin.connectors.protocols import Message
from streambin.errors import StreambinError, log
from streambin.formats import codec

# MQTT marks no end. It is taken to be this long a silence, with nothing left to acknowledge.
_QUIET_SECONDS = 0.5
_SECONDS_OF_DOUBT = 5.0
_SECONDS_BETWEEN_WARNINGS = 10.0


class Source(base.BrokerSource):
    """Reads all its topics through one session, in which the broker keeps what is not yet acknowledged.

    A position is a count of messages, the topics that the session has, and the state of its `Numbering`.
    """

    _has_run = _has_strays = False
    _count: int
    _topics: list[str]
    _skipped, _next_warning = 0, 0.0

    def open(self, position: Any) -> None:
        start, position = base.start_or_position(position)
        if start and start.time is not None:
            raise start_at.refusal(
                self._address, "MQTT keeps no history, so a job starts at the oldest or the newest"
            )
        self._count, self._topics, state = position or (0, [], None)
        self._numbering = Numbering(state)
        self._inbox: list[Packet] = []
        self._owed: list[int] = []  # the packet ids to acknowledge after the next commit
        self._tag, self._unnumbered = uuid.uuid4().hex[:8], 0
        if start and self._job:
            self._drop_session()
        self._connect()
        if self._topics and self._job and not self._connection.resumed:
            self._session_lost()
        if not self._connection.resumed:
            self._topics, self._numbering = [], Numbering()
        self._subscribe(retained=not (start or self._has_run))
        self._has_run, self._heard = True, time.monotonic()

    def _session(self) -> str:
        return str(self._address.options.get("client_id") or f"streambin.{self._job or self._tag}")

    def _connect(self) -> None:
        lasting = self._job is not None
        self._connection = client.Connection(
            self._address, self._session(), clean=not lasting, lasting=lasting
        )
        self._connection.paho.on_message = self._on_message
        self._opened.enter_context(self._connection)

    def _on_message(self, _: object, __: object, item: Any) -> None:
        self._inbox.append(Packet(item.topic, item.payload, item.qos, item.mid, item.dup, item.retain))

    def _drop_session(self) -> None:
        self.close()
        with client.Connection(self._address, self._session(), clean=True, lasting=False):
            pass

    def _session_lost(self) -> None:
        what = "the broker has lost the job's session, and with it what was published meanwhile"
        if self._has_run:
            # To stop a job that is running would only widen the gap.
            log.warning("%s has a gap: %s; carrying on", self._address, what)
            return
        if not self._accept_gap:
            self._drop_session()  # Else the next run would take the empty one for the old.
        self._gap(what)

    def _subscribe(self, *, retained: bool) -> None:
        connection, wanted = self._connection, list(self._address.several or [self._address.queue])
        if dropped := [topic for topic in self._topics if topic not in wanted]:
            connection.paho.unsubscribe(dropped)
            connection.answer()
        # A retained message is wanted once. MQTT 3.1.1 sends it at each subscription, and it is dropped here.
        how: SubscribeOptions | int
        if connection.modern:
            once, never = SubscribeOptions.RETAIN_SEND_IF_NEW_SUB, SubscribeOptions.RETAIN_DO_NOT_SEND
            how = SubscribeOptions(client.AT_LEAST_ONCE, retainHandling=once if retained else never)
            self._retained = tuple(wanted)
        else:
            how = client.AT_LEAST_ONCE
            self._retained = tuple(topic for topic in wanted if retained and topic not in self._topics)
        for topic in wanted:
            connection.paho.subscribe([(topic, how)])
            _, (reason,), _ = connection.answer()
            if reason.is_failure:
                raise StreambinError(self._address.describe(f"the broker refuses {topic}: {reason}"))
            if not reason.value:
                log.warning("%s: the broker grants only QoS 0, so a kill loses messages", self._address)
        self._topics = wanted

    def read(self) -> list[Message] | None:
        self._receive()
        packets, self._inbox = self._inbox[: base.BATCH], self._inbox[base.BATCH :]
        if packets:
            self._heard = time.monotonic()
        silence = time.monotonic() - self._heard
        learned, packets = self._numbering.sort(packets, give_up=silence > _SECONDS_OF_DOUBT)
        numbered = [packet for packet in packets if packet.qos]
        self._owed += [packet.mid for packet in (*learned, *numbered)]
        self._warn(self._numbering.advance(numbered))
        if self._stop_at_end and silence > _QUIET_SECONDS and not (self._owed or self._numbering.in_doubt):
            return None
        return [self._message(packet) for packet in packets if self._wants(packet)]

    def _wants(self, packet: Packet) -> bool:
        if packet.retain and not packet.dup and not _matches(self._retained, packet.topic):
            return False
        if _matches(tuple(self._topics), packet.topic):
            return True
        if not self._has_strays:
            self._has_strays = True
            log.warning("%s is passed over: an earlier run of the job subscribed to it", packet.topic)
        return False

    def _receive(self) -> None:
        inbox = self._inbox
        self._connection.pump(0 if inbox else self.wait)
        while (count := len(inbox)) < base.BATCH:
            # A failure here shows at the next read, once these messages are safe.
            self._connection.paho.loop_read()
            if len(inbox) == count:
                break

    def _warn(self, skipped: int) -> None:
        self._skipped += skipped
        if self._skipped and time.monotonic() >= self._next_warning:
            log.warning(
                "%s has a gap: the broker skipped %s packet ids, as it does when its queue for this job is"
                " full and it drops messages",
                self._address,
                f"{self._skipped:,}",
            )
            self._skipped, self._next_warning = 0, time.monotonic() + _SECONDS_BETWEEN_WARNINGS

    def _message(self, packet: Packet) -> Message:
        if packet.qos:
            self._count += 1
            origin = str(self._count)
        else:
            # It never comes again, so it must not take a number that the next run gives to another.
            if not self._unnumbered and not packet.retain:
                log.warning(
                    "%s is published with QoS 0, which is lost while the worker is away", packet.topic
                )
            self._unnumbered += 1
            origin = f"{self._tag}:{self._unnumbered}"
        field = self._address.ours.get("topic_field")
        return topics.decode(packet.payload, packet.topic, origin, codec.Envelope("mqtt"), field)

    def position(self, unused: int = 0) -> Any:
        return [self._count, self._topics, self._numbering.state()]

    def committed(self, unused: int = 0) -> None:
        owed, self._owed = self._owed, []
        if owed:
            with self._connection.burst():
                for number in owed:
                    self._connection.paho.ack(number, client.AT_LEAST_ONCE)
            self._heard = time.monotonic()


@functools.lru_cache(4096)
def _matches(filters: tuple[str, ...], topic: str) -> bool:
    # What follows a "$" is the broker's own business, and may bring topics of any name.
    return any(one.startswith("$") or topic_matches_sub(one, topic) for one in filters)
