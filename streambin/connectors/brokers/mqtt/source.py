"""MQTT topics as a source."""

import functools
import time
import uuid
from typing import Any

from paho.mqtt.client import topic_matches_sub
from paho.mqtt.subscribeoptions import SubscribeOptions

from streambin.connectors import start_at
from streambin.connectors.brokers import base, topics
from streambin.connectors.brokers.mqtt import client, marks, sessions
from streambin.connectors.brokers.mqtt.fence import Fence
from streambin.connectors.brokers.mqtt.redelivery import FIRST_ID, Numbering, Packet
from streambin.connectors.protocols import Message
from streambin.errors import StreambinError, log
from streambin.formats import codec
from streambin.snapshots.migrations import version_2_mqtt

# MQTT marks no end. It is taken to be this long a silence, with nothing left to acknowledge.
_QUIET_SECONDS = 0.5
_SECONDS_OF_DOUBT = 5.0
_SECONDS_BETWEEN_WARNINGS = 10.0


class Source(base.BrokerSource):
    """Reads all its topics through one session, in which the broker keeps what is not yet acknowledged.

    A position holds the first five of these attributes, in their order.
    """

    _count: int
    """How many messages of QoS 1 the job has had."""
    _topics: list[str]
    """What the session has subscribed to."""
    _numbering: Numbering
    _is_escaped: bool | None
    """Which client id the job has, or None until `sessions.escape` has chosen."""
    _mark: str | None
    """The mark that is in the session for as long as the last packet with the first id is unacknowledged."""

    _fence: Fence
    _has_run = _has_strays = False
    _has_reconnected: bool
    """Whether the connection broke during this run, and no new packet has come since."""
    _skipped, _next_warning = 0, 0.0

    def open(self, position: Any) -> None:
        start, position = base.start_or_position(position)
        if start and start.time is not None:
            raise start_at.refusal(
                self._address, "MQTT keeps no history, so a job starts at the oldest or the newest"
            )
        position = version_2_mqtt.position(position or [0, [], None, None, None])
        self._count, self._topics, numbering, self._is_escaped, self._mark = position
        self._numbering = Numbering(numbering)
        self._inbox: list[Packet] = []
        self._owed: list[int] = []  # the packet ids to acknowledge after the next commit
        self._tag, self._unnumbered = uuid.uuid4().hex[:8], 0
        self._wanted = list(self._address.several or [self._address.queue])
        self._prepare_session(afresh=start is not None)
        self._connect()
        if not self._connection.resumed or self._fence.has_made(self._connection):
            self._begin_session()
        elif self._mark and self._fence.stands and marks.take(self._connection, [self._mark]):
            marks.put(self._connection, [self._mark])
            self._numbering = Numbering(numbering, first_is_owed=True)
        self._subscribe(retained=not (start or self._has_run))
        self._has_reconnected = self._has_run
        self._has_run, self._heard = True, time.monotonic()

    def _prepare_session(self, *, afresh: bool) -> None:
        """Settle that the job is this worker's, and which session is the job's."""
        name = self._job or self._tag
        if not self._has_run:
            self._fence = Fence(self._address, sessions.client_id(self._address, name), name)
        if self._job is None:
            return
        if self._has_run:
            self._fence.verify()
        else:
            self._fence.claim()
        if self._is_escaped is None:
            self._is_escaped = sessions.escape(self._address, self._job, self._wanted)
        if afresh:
            self._drop_session()

    def _client_id(self) -> str:
        return sessions.client_id(self._address, self._job or self._tag, escaped=bool(self._is_escaped))

    def _connect(self) -> None:
        lasting = self._job is not None
        self._connection = client.Connection(
            self._address, self._client_id(), clean=not lasting, lasting=lasting
        )
        self._connection.paho.on_message = self._on_message
        self._opened.enter_context(self._connection)
        if self._has_run:
            return
        sessions.check_expiry(self._address, self._connection)
        if self._fence.refusal is not None:
            log.warning(
                "a worker that is cut off may take the job back from a later one, since the broker refuses"
                " the session that would tell it of that one: %s",
                self._fence.refusal,
            )

    def _on_message(self, _: object, __: object, item: Any) -> None:
        self._inbox.append(Packet(item.topic, item.payload, item.qos, item.mid, item.dup, item.retain))

    def _drop_session(self) -> None:
        self.close()
        sessions.drop(self._address, self._client_id())

    def _begin_session(self) -> None:
        if self._topics and self._job:
            self._session_lost()
        self._topics, self._numbering, self._mark = [], Numbering(), None
        if self._is_escaped is False:  # Nothing is left under that id, which some brokers deny.
            self._drop_session()
            self._is_escaped = True
            self._connect()

    def _session_lost(self) -> None:
        what = "the broker has lost the job's session, and with it what was published meanwhile"
        if self._has_run:
            self._warn_of_restart(what)
            return
        if not self._accept_gap:
            self._drop_session()  # Else the next run would take the empty one for the old.
        self._gap(what)

    def _warn_of_restart(self, what: str) -> None:
        """A running worker is back as soon as the publishers are, so there may be no loss to stop for."""
        log.warning("%s has a gap: %s; carrying on", self._address, what)

    def _subscribe(self, *, retained: bool) -> None:
        connection, wanted = self._connection, self._wanted
        if dropped := [topic for topic in self._topics if topic not in wanted]:
            connection.unsubscribe(dropped)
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
            (reason,) = connection.subscribe([topic], how)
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
        if any(packet.mid == FIRST_ID for packet in numbered):
            self._mark_first_id()
        self._owed += [packet.mid for packet in (*learned, *numbered)]
        self._count_skipped(numbered)
        if time.monotonic() >= self._next_warning:
            self._report_gap()
        if self._stop_at_end and silence > _QUIET_SECONDS and not (self._owed or self._numbering.in_doubt):
            return None
        return [self._message(packet) for packet in packets if self._wants(packet)]

    def _count_skipped(self, numbered: list[Packet]) -> None:
        """Take note of new packets of QoS 1, and stop at a gap before any of them unless that is accepted."""
        if numbered and self._has_reconnected:
            self._has_reconnected = False
            # A full queue drops its newest messages, so a jump before its oldest shows a broker's crash.
            if self._numbering.advance(numbered[:1]):
                self._warn_of_restart("the broker has gone back to an older copy of the job's session")
            numbered = numbered[1:]
        self._skipped += self._numbering.advance(numbered)
        if not self._accept_gap:
            self._report_gap()

    def _mark_first_id(self) -> None:
        """Let a later connection tell this packet from a new one that the broker gives the same id."""
        mark = None
        if self._fence.stands and self._numbering.is_trusted:
            mark = f"owed/{self._count}"  # With the count it cannot speak for an earlier checkpoint's packet.
            marks.put(self._connection, [mark])
        self._mark = mark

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

    def _report_gap(self) -> None:
        skipped, self._skipped = self._skipped, 0
        if skipped:
            self._next_warning = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
            self._gap(
                f"the broker skipped at least {skipped:,} packet ids, as it does when its queue for this job"
                " is full and it drops messages, or after a crash",
                "the next message",
            )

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
        return [self._count, self._topics, self._numbering.state(), self._is_escaped, self._mark]

    def committed(self, unused: int = 0) -> None:
        owed, self._owed = self._owed, []
        if owed:
            with self._connection.burst():
                for number in owed:
                    if number == FIRST_ID and self._mark:
                        marks.erase(self._connection, self._mark)
                    self._connection.paho.ack(number, client.AT_LEAST_ONCE)
            self._heard = time.monotonic()

    def close(self) -> None:
        self._report_gap()
        super().close()


@functools.lru_cache(4096)
def _matches(filters: tuple[str, ...], topic: str) -> bool:
    # What follows a "$" is the broker's own business, and may bring topics of any name.
    return any(one.startswith("$") or topic_matches_sub(one, topic) for one in filters)
