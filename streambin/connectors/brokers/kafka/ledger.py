"""The topic in which the workers that share a job keep where it started, and a copy of its offsets."""

import contextlib
import json
import uuid
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.kafka import client, parts
from streambin.connectors.brokers.kafka.sender import Sender
from streambin.errors import StreambinError, option

_PLACES, _STARTS = 0, 1  # the topic's partitions


class Role(NamedTuple):
    """What a job with one worker does. Workers that come to share its name go by this."""

    sink: str = ""
    """The name of a queue or a file, or nothing for an output that is not kept."""
    frozen: bool = False

    def writes_to(self, sink: str) -> bool:
        """Tell whether this job gives the outputs that workers with this `sink` would give again."""
        return sink == self.sink and (self.frozen or bool(sink))

    def text(self) -> str:
        return json.dumps(self._asdict())

    @classmethod
    def of(cls, text: str | bytes | None) -> Self | None:
        try:
            return cls(**json.loads(text or ""))
        except (TypeError, ValueError):
            return None


class Place(NamedTuple):
    """One partition's part of a source's position."""

    offset: int
    identity: str | None = None
    mark: list[Any] | None = None

    def text(self) -> str:
        mark = self.mark and [self.mark[0], self.mark[1].hex(), self.mark[2]]
        return json.dumps([self.offset, self.identity, mark], separators=(",", ":"))

    @classmethod
    def of(cls, text: str | bytes) -> Self:
        offset, identity, mark = json.loads(text)
        return cls(offset, identity, mark and [mark[0], bytes.fromhex(mark[1]), mark[2]])


def places_in(position: list[Any]) -> dict[int, Place]:
    identity, offsets, marks = position
    marks = dict(marks)
    return {number: Place(offset, identity, marks.get(number)) for number, offset in offsets}


def position_of(places: dict[int, Place]) -> list[Any]:
    """Join places that have no two identities."""
    identity = next((place.identity for place in places.values() if place.identity), None)
    offsets = [[number, place.offset] for number, place in places.items()]
    return [identity, offsets, [[number, place.mark] for number, place in places.items() if place.mark]]


def group_of(job: str) -> str:
    """Return the name of the workers' group. No job with one worker has a name that begins in this way."""
    return f"streambin-workers.{job}"


class Start(NamedTuple):
    sink: str
    topics: dict[str, dict[int, Place]]


class Ledger:
    """Keeps what a consumer group forgets.

    Kafka deletes the offsets of a group that has been empty for a week, and those of a topic that is deleted.
    Either would look like a first run. So each commit also writes its places here, keyed by partition. They
    are read only for a partition of which the group has no offset.

    Workers that start together may each find another place for `start_at`. Each appends its own *start*,
    under a key that compaction keeps, and the first one that names a topic holds for all.
    """

    def __init__(self, address: Address, job: str) -> None:
        self._group = group_of(job)
        self.home = client.about(address, f"{self._group}.offsets")

    def create(self, cluster: client.Cluster) -> None:
        cluster.ensure(self.home.queue, 2, parts.TOPIC_CONFIG)
        policy = cluster.settings(self.home.queue).get("cleanup.policy", "")
        if cluster.partitions(self.home.queue) == [0] or "delete" in policy:
            raise StreambinError(f"{self.home} needs two partitions, and cleanup.policy=compact")

    def start(self) -> Start | None:
        found: Start | None = None
        with self._reading():
            for record in sorted(self._latest(_STARTS).values(), key=lambda record: record.offset()):
                sink, texts = json.loads(record.value())
                topics = {name: {int(n): Place.of(of[n]) for n in of} for name, of in texts.items()}
                found = Start(sink, topics) if found is None else Start(found.sink, topics | found.topics)
        return found

    def propose(self, start: Start) -> None:
        texts = {name: {n: place.text() for n, place in of.items()} for name, of in start.topics.items()}
        sender = Sender(self.home, client.MAX_MESSAGE_BYTES)
        value, key = json.dumps([start.sink, texts]).encode(), uuid.uuid4().hex.encode()
        with sender.errors():
            sender.send(self.home.queue, value, key, None, _STARTS)
            sender.drain()

    def places(self) -> dict[tuple[str, int], Place]:
        places = {}
        with self._reading():
            for key, record in self._latest(_PLACES).items():
                topic, number = key.decode().split(":")
                places[topic, int(number)] = Place.of(record.value())
        return places

    def send(self, sender: Sender, topic: str, number: int, place: Place) -> None:
        sender.send(self.home.queue, place.text().encode(), f"{topic}:{number}".encode(), None, _PLACES)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (AttributeError, LookupError, TypeError, ValueError):
            advice = f"a new {option('job')} name starts afresh"
            raise StreambinError(f"{self.home} holds a record that no worker wrote; {advice}") from None

    def _latest(self, number: int) -> dict[bytes, Any]:
        with parts.reading(self.home, self._group, number) as (reader, low, high):
            return parts.latest_by_key(reader, self.home, number, low, high) if low < high else {}


def refuse_if_shared(cluster: client.Cluster, address: Address, job: str, role: Role) -> None:
    """Stop a job with one worker from writing again what the workers that share it have written."""
    ledger = Ledger(address, job)
    if not (role.frozen or role.sink) or not cluster.has(ledger.home.queue):
        return
    start = ledger.start()
    # With no start yet, the workers are taking a frozen job's place at this moment.
    if role.writes_to(start.sink) if start else role.frozen:
        raise StreambinError(
            f"the job {job} belongs to subscribing workers, and this one would write their outputs again:"
            f" give it {option('subscribe')}, or another {option('job')} name and {option('start_at')}"
        )
