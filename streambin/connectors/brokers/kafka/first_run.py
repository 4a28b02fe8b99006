"""Where workers that share a job start, which may be where a frozen job of that name has stopped."""

import contextlib
from typing import Any

from streambin.connectors import start_at
from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.kafka import client, ledger, parts
from streambin.connectors.brokers.kafka.ledger import Ledger, Place, Role, Start
from streambin.connectors.brokers.kafka.sender import Sender
from streambin.connectors.brokers.kafka.source import Source
from streambin.errors import SnapshotError, StreambinError, log, option
from streambin.pipeline.checkpoint import Checkpoint
from streambin.snapshots.migrations import version_1_positions

Places = dict[str, dict[int, Place]]
"""By topic and partition."""


def agree(topics: list[Address], job: str, sink: str, asked: start_at.Start | None) -> Start:
    """Return the job's start, which names all of the `topics`. Propose one if it has none."""
    cluster, book = client.Cluster(topics[0]), Ledger(topics[0], job)
    for address in topics:
        if cluster.partitions(address.queue) is None:
            raise base.BrokerLost(f"{address}: there is no such topic")
    start = None if cluster.partitions(book.home.queue) is None else book.start()
    if start is not None and all(address.queue in start.topics for address in topics):
        return start
    known = start.topics if start else _Predecessor(cluster, topics, job, sink).hand_over(book)
    if known and asked is not None:
        log.info("the job keeps its place: %s is only for its first run", option("start_at"))
    places = dict(known)
    for address in topics:
        if address.queue not in known:
            if known:
                log.warning("the job keeps its place, and reads %s from the oldest message", address.name)
            places[address.queue] = _find(address, job, None if known else asked)
    book.propose(Start(sink, places))
    if (start := book.start()) is None:
        raise base.BrokerLost(f"{book.home} has lost records")
    return start


def _find(address: Address, job: str, asked: start_at.Start | None) -> dict[int, Place]:
    source = Source(address, None, stop_at_end=True, accept_gap=False, group=ledger.group_of(job))
    with contextlib.closing(source):
        source.open(asked)
        return ledger.places_in(source.position())


class _Predecessor:
    """The job of the same name that has one worker, if there is one.

    | It | The workers |
    |---|---|
    | Writes somewhere else, or learns and writes nothing | Leave it alone |
    | Is frozen, and writes to their sink | Fence it, and go on from its place |
    | Learns, and writes to their sink | Are refused: it may be running, and must not be disturbed |
    """

    def __init__(self, cluster: client.Cluster, topics: list[Address], job: str, sink: str) -> None:
        self._cluster, self._topics, self._job, self._sink = cluster, topics, job, sink
        self._id = f"streambin.{job}"
        self._home = client.about(topics[0], f"{self._id}.checkpoint")

    def hand_over(self, book: Ledger) -> Places:
        """Create the ledger, and return the places that the workers inherit."""
        records = self._checkpoint()
        if records:
            role = Role.of(dict(records[parts.FIRST].headers()).get("role"))
            # An earlier release did not say what its job did.
            inherits = self._is_inherited(role or Role(self._sink))
            book.create(self._cluster)  # From now on, the frozen worker cannot start again.
            return self._take_checkpoint() if inherits else {}
        # A job whose place is in a file shows it to lag monitors, and never ahead of that file.
        topics = [address.queue for address in self._topics]
        partitions = [(topic, number) for topic in topics for number in self._cluster.partitions(topic) or ()]
        shown = client.group_offsets(self._topics[0], self._id, partitions)
        role = Role.of(shown[0].metadata) if shown else None
        inherits = role is not None and self._is_inherited(role)
        book.create(self._cluster)
        if not inherits:
            return {}
        places: Places = {}
        for one in shown:
            places.setdefault(one.topic, {})[one.partition] = Place(one.offset)
        return places

    def _is_inherited(self, role: Role) -> bool:
        if not role.writes_to(self._sink):
            if role.frozen:
                log.warning("the frozen job %s has another sink, so its place does not count here", self._job)
            return False
        if not role.frozen:
            raise StreambinError(
                f"the job {self._job} has a learner that writes to {self._sink}, and subscribing workers"
                f" would write its outputs again: give them another {option('to')}; or, to hand"
                f" them its place, stop it and run it once with {option('frozen', True)}"
            )
        log.info("going on from the place of the frozen job %s", self._job)
        return True

    def _checkpoint(self) -> dict[bytes, Any]:
        is_there = self._cluster.has(self._home.queue)
        if is_there is None:
            problem = "so if a frozen job has had this name, its place is not taken over"
            log.warning("this login may not read %s, %s", self._home, problem)
        if not is_there:
            return {}
        with parts.reading(self._home, ledger.group_of(self._job), parts.PARTITION) as (reader, low, high):
            records = parts.last(reader, self._home, low, high)
        if parts.FIRST not in records and (records or low):
            raise base.BrokenCheckpoint(str(self._home), "it was deleted, by retention or by hand")
        return records

    def _take_checkpoint(self) -> Places:
        with client.errors(self._home):
            # This fences the frozen worker, and settles its last transaction.
            Sender(self._home, client.MAX_MESSAGE_BYTES, self._id).producer.init_transactions(
                3 * base.TIMEOUT
            )
        try:
            positions = Checkpoint.from_bytes(parts.joined(self._checkpoint())).sources
        except SnapshotError as error:
            raise base.BrokenCheckpoint(str(self._home), error) from None
        return {
            address.queue: ledger.places_in(version_1_positions.kafka(positions[address.name]))
            for address in self._topics
            if address.name in positions
        }
