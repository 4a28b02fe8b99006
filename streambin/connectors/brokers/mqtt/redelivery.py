"""Telling which of the messages that a broker sends again were learned, by their packet ids."""

from typing import Any, NamedTuple

from streambin.connectors.brokers import base
from streambin.connectors.brokers.mqtt.client import WINDOW

_IDS = 65_535  # Packet ids run from 1 to this, and then start again.


class Packet(NamedTuple):
    """What is kept of the client's own message, which takes several kilobytes."""

    topic: str
    payload: bytes
    qos: int
    mid: int
    dup: bool
    retain: bool


class Numbering:
    """MQTT has no position, but where a broker counts its packet ids up, the last one serves as such.

    A broker may instead use an id again once it is free. The first time that shows, ids are no longer
    trusted, until more have come in order than can be in flight.
    """

    _last: int
    """The id of the last packet that was handed on, or 0."""
    _digest: bytes
    """That packet's digest, since its id alone comes round again."""
    _run: int
    """How many ids have come in order, up to `WINDOW`, at which they are trusted."""

    def __init__(self, state: Any = None) -> None:
        self._last, self._digest, self._run = state or (0, b"", WINDOW)
        self._sorting = bool(self._last) and self._run >= WINDOW
        self._doubtful: list[Packet] = []

    def state(self) -> list[Any]:
        return [self._last, self._digest, self._run]

    @property
    def in_doubt(self) -> bool:
        return bool(self._doubtful)

    def sort(self, packets: list[Packet], *, give_up: bool = False) -> tuple[list[Packet], list[Packet]]:
        """Return the packets that were learned and those that are new, keeping back any that is in doubt.

        Those that were learned come first on a connection, marked as duplicates, and end with the last.
        """
        if not self._sorting:
            return [], packets
        packets, self._doubtful = self._doubtful + packets, []
        for n, packet in enumerate(packets):
            if not packet.qos:
                continue
            if packet.dup and (packet.mid, _digest(packet)) == (self._last, self._digest):
                self._sorting = False
                early, later = packets[: n + 1], packets[n + 1 :]
                return [one for one in early if one.qos], [one for one in early if not one.qos] + later
            may_be_learned = packet.dup and 0 < (self._last - packet.mid) % _IDS < WINDOW
            if not may_be_learned:
                self._sorting = False
                return [], packets
        if not any(packet.qos for packet in packets):
            return [], packets
        if give_up:
            self._sorting = False
            return [], packets
        self._doubtful = packets  # Only the arrival of the last learned packet can settle it.
        return [], []

    def advance(self, packets: list[Packet]) -> int:
        """Take note of new packets of QoS 1, and return how many ids the broker left out before them."""
        skipped = 0
        for packet in packets:
            step = (packet.mid - self._last - 1) % _IDS if self._last else 0
            if step >= _IDS - WINDOW:  # The id has gone back, so the broker uses them again.
                self._run = 0
            elif self._run < WINDOW:
                self._run += 1
            else:
                skipped += step
            self._last = packet.mid
        if packets:
            self._digest = _digest(packets[-1])
        return skipped


def _digest(packet: Packet) -> bytes:
    return base.digest(packet.topic.encode(), packet.payload)
