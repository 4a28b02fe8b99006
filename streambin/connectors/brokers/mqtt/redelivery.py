"""Telling from packet ids which of the messages that come again were learned, and how many were dropped."""

from typing import Any, NamedTuple

from streambin.connectors.brokers import base
from streambin.connectors.brokers.mqtt.client import WINDOW

FIRST_ID = 1
_IDS = 65_535  # Packet ids run from 1 to this, and then start again.
_MAX_RUNS = 100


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

    Mosquitto counts, and also numbers the messages that it drops. Other brokers go back to the first id on
    each connection, or whenever it is free. So a jump to that id is a restart, and any other jump is a gap.
    After a restart ids are not trusted, until more have come in order than can be in flight.

    A restart may not have reached the checkpoint. Messages that come again from the first id on may thus be
    new ones that only look the same, and count as learned only if `first_is_owed`: the caller knows that the
    last packet with that id was never acknowledged.
    """

    _runs: list[list[int]]
    """The ids that were handed on and may still be in flight, as the last id and the length of each run."""
    _digest: bytes
    """The digest of the last packet, since its id alone comes round again."""
    _in_order: int
    """How many ids have come since a restart, up to `WINDOW`, at which they are trusted."""

    def __init__(self, state: Any = None, *, first_is_owed: bool = False) -> None:
        runs, self._digest, self._in_order = state or ([], b"", WINDOW)
        self._runs = [list(run) for run in runs]
        self._first_is_owed = first_is_owed
        self._sorting = bool(self._runs) and self.is_trusted
        self._doubtful: list[Packet] = []

    def state(self) -> list[Any]:
        return [[list(run) for run in self._runs], self._digest, self._in_order]

    @property
    def is_trusted(self) -> bool:
        return self._in_order >= WINDOW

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
        numbered = [packet for packet in packets if packet.qos]
        if not numbered:
            return [], packets
        count = self._count_learned(numbered)
        if count is None and not give_up:
            self._doubtful = packets
            return [], []
        self._sorting = False
        if not count:
            return [], packets
        learned = numbered[:count]
        end = next(n for n, packet in enumerate(packets, 1) if packet is learned[-1])
        return learned, [packet for packet in packets[:end] if not packet.qos] + packets[end:]

    def _count_learned(self, packets: list[Packet]) -> int | None:
        """Return how many of a connection's first packets were learned, or None if later ones must tell."""
        if packets[0].mid == FIRST_ID and not self._first_is_owed:
            return 0
        last, _ = self._runs[-1]
        for count, packet in enumerate(packets, 1):
            if not self._may_be_a_repeat(packet):
                return 0
            if packet.mid == last:
                return count if _digest(packet) == self._digest else 0
        return None

    def _may_be_a_repeat(self, packet: Packet) -> bool:
        return packet.dup and any((last - packet.mid) % _IDS < length for last, length in self._runs)

    def advance(self, packets: list[Packet]) -> int:
        """Take note of new packets of QoS 1, and return how many ids the broker left out before them."""
        skipped = 0
        for packet in packets:
            if not self.is_trusted:
                self._in_order += 1
            if self._runs and packet.mid == self._runs[-1][0] % _IDS + 1:
                self._runs[-1] = [packet.mid, self._runs[-1][1] + 1]
            else:
                skipped += self._jump(packet)
        if packets:
            self._digest = _digest(packets[-1])
            self._forget_acknowledged()
        return skipped

    def _jump(self, packet: Packet) -> int:
        """Start a run of ids with `packet`, and return how many were left out before it."""
        skipped = 0
        if not self._runs or self._may_be_a_repeat(packet):
            self._runs = []
        elif packet.mid == FIRST_ID or not self.is_trusted:
            self._runs, self._in_order = [], 0
        else:
            last, _ = self._runs[-1]
            skipped = (packet.mid - last - 1) % _IDS
        self._runs.append([packet.mid, 1])
        return skipped

    def _forget_acknowledged(self) -> None:
        """Keep only as many ids as can be in flight."""
        kept, room = [], WINDOW
        for last, length in reversed(self._runs[-_MAX_RUNS:]):
            if room > 0:
                kept.append([last, min(length, room)])
            room -= length
        self._runs = kept[::-1]


def _digest(packet: Packet) -> bytes:
    return base.digest(packet.topic.encode(), packet.payload)
