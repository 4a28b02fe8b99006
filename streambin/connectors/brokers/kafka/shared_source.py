"""The partitions that a consumer group gives this worker, as one source."""

import contextlib
import math
import time
from collections.abc import Iterable, Sequence
from typing import Any

from confluent_kafka import TopicPartition

from streambin.connectors import protocols
from streambin.connectors.brokers import base, merged
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.kafka import client, ledger
from streambin.connectors.brokers.kafka.ledger import Place
from streambin.connectors.brokers.kafka.membership import Membership, Partition
from streambin.connectors.brokers.kafka.shared_transaction import SharedTransaction
from streambin.connectors.brokers.kafka.source import Source
from streambin.connectors.protocols import Message
from streambin.errors import log

# How often a place that has moved with no output, past a transaction's marker, is committed.
_SECONDS_BETWEEN_IDLE_COMMITS = 1.0
_SECONDS_BETWEEN_LOOKS_AT_OTHERS = 0.25


class SharedSource:
    """Reads this worker's share of the topics, from the places that the group has committed.

    The reading is that of a job with one worker, on fewer partitions, so gaps and replaced topics are found
    in the same way. After a rebalance or a transaction that was undone, the `_reader` is dropped, and another
    opens at the committed places. The worker's checkpoint has no say in them.
    """

    replays = True

    def __init__(
        self, topics: list[Address], transaction: SharedTransaction, *, stop_at_end: bool, accept_gap: bool
    ) -> None:
        self.name = merged.name_of(topics)
        self._topics = {address.queue: address for address in topics}
        self._address, self._transaction = topics[0], transaction
        self._stop_at_end, self._accept_gap = stop_at_end, accept_gap
        self._opened = contextlib.ExitStack()
        self._reader: protocols.Source | None = None
        self._ends: dict[Partition, int] | None = None

    def open(self, position: Any) -> None:
        self._is_committed, self._has_lost_reader = True, False
        self._next_idle_commit, self._held_up_since = 0.0, math.inf
        self._announced: set[Partition] = set()
        if self._stop_at_end and self._ends is None:
            self._ends = self._find_ends()
        self._membership = Membership(self._address, list(self._topics), self._transaction.group)
        self._opened.callback(self._membership.close)
        self._opened.callback(self._drop_reader)

    def _find_ends(self) -> dict[Partition, int]:
        cluster = client.Cluster(self._address)
        consumer = client.consumer(self._address, self._transaction.group)
        with contextlib.closing(consumer), client.errors(self._address):
            return {
                (topic, number): client.watermarks(consumer, topic, number)[1]
                for topic in self._topics
                for number in cluster.partitions(topic) or ()
            }

    def read(self) -> Sequence[Message] | None:
        if self._transaction.was_undone:
            self._transaction.was_undone, self._is_committed = False, True
            self._drop_reader()
        if self._is_committed:
            self._between_transactions()
        if self._reader is not None:
            batch = self._read_share(self._reader)
        else:
            time.sleep(base.IDLE_WAIT)
            batch = None if self._has_nothing_to_read() else []
        if batch:
            self._is_committed = False
        if batch is None and not (self._is_committed and self._is_job_at_end()):
            return []
        return batch

    def _has_nothing_to_read(self) -> bool:
        return self._membership.has_joined and not self._membership.partitions

    def _read_share(self, reader: protocols.Source) -> Sequence[Message] | None:
        try:
            return reader.read()
        except base.BrokerLost as error:
            # A partition that changes its leader is no reason to leave the group. Looking idle lets the
            # worker commit what it has, and if the broker is still lost then, it starts over.
            if not self._has_lost_reader:
                log.info("%s; going on from the last commit", error)
            self._has_lost_reader = True
            return []

    def _between_transactions(self) -> None:
        if self._membership.poll() or self._has_lost_reader:
            self._drop_reader()
            self._held_up_since = math.inf
        self._transaction.proof = self._membership.proof
        if self._reader is None and self._membership.partitions:
            self._open_reader()
        if time.monotonic() >= self._next_idle_commit:
            self._commit_places()

    def _commit_places(self) -> None:
        self.position()
        self._transaction.commit_places()
        self._next_idle_commit = time.monotonic() + _SECONDS_BETWEEN_IDLE_COMMITS

    def _is_job_at_end(self) -> bool:
        """Tell whether the other workers too are past the ends that there were when this one started.

        If one of them has died, its partitions are about to come here.
        """
        if self._ends is None:
            return False
        self._commit_places()
        others = self._ends.keys() - self._membership.partitions
        found = self._membership.committed(others)
        if found is not None and all(one in found and found[one].offset >= self._ends[one] for one in others):
            return True
        time.sleep(_SECONDS_BETWEEN_LOOKS_AT_OTHERS)
        return False

    def _open_reader(self) -> None:
        own = self._membership.partitions
        if (found := self._membership.committed(own)) is None:
            self._note_held_up()
            return
        self._held_up_since = math.inf
        committed = {partition: _place_of(one) for partition, one in found.items()}
        places = self._transaction.earlier_places(own - committed.keys()) | committed
        shares: list[base.BrokerSource] = []
        positions = {}
        for topic, address in self._topics.items():
            if of_topic := {number: place for (name, number), place in places.items() if name == topic}:
                shares.append(self._share(address, of_topic))
                positions[address.name] = self._position_at(address, of_topic)
        self._reader = merged.Merged(self.name, shares) if len(self._topics) > 1 else shares[0]
        self._reader.open(positions if len(self._topics) > 1 else positions[self.name])
        self._transaction.committed, self._next_idle_commit = committed, 0.0
        if own != self._announced:
            self._announced = own
            log.info("this worker reads %s", ", ".join(f"{topic}#{number}" for topic, number in sorted(own)))

    def _note_held_up(self) -> None:
        """The last owner's transaction has yet to end or time out. To read on could give an output twice."""
        now = time.monotonic()
        self._held_up_since = min(self._held_up_since, now)
        if now > self._held_up_since + base.PATIENCE:
            raise base.BrokerLost(
                f"{self._transaction.place}: it does not tell its offsets; if the cluster is up,"
                " a transaction hangs, which kafka-transactions.sh find-hanging shows"
            )

    def _share(self, address: Address, numbers: Iterable[int]) -> Source:
        return Source(
            address,
            None,
            stop_at_end=self._stop_at_end,
            accept_gap=self._accept_gap,
            group=self._transaction.group,
            only=set(numbers),
        )

    def _position_at(self, address: Address, places: dict[int, Place]) -> list[Any]:
        """Join the places. If some are of a topic that was replaced, those are judged apart."""
        identities = {place.identity for place in places.values()} - {None}
        if len(identities) > 1:
            for identity in identities:
                alike = {number: place for number, place in places.items() if place.identity == identity}
                with contextlib.closing(self._share(address, alike)) as share:
                    share.open(ledger.position_of(alike))
                    places = places | ledger.places_in(share.position())
        return ledger.position_of(places)

    def _drop_reader(self) -> None:
        reader, self._reader, self._has_lost_reader = self._reader, None, False
        self._transaction.places = {}
        if reader is not None:
            reader.close()

    def position(self, unused: int = 0) -> Any:
        """Return the position of each topic, and hand it to the transaction for its next commit."""
        if self._reader is None or self._transaction.was_undone:
            return {}
        own = self._reader.position()
        positions = own if len(self._topics) > 1 else {self.name: own}
        self._transaction.places = {
            (topic, number): place
            for topic, address in self._topics.items()
            if address.name in positions
            for number, place in ledger.places_in(positions[address.name]).items()
        }
        return positions

    def committed(self) -> None:
        self._is_committed = True

    def lag(self) -> int | None:
        """Return the lag of this worker's partitions, so that the sum over the workers is the job's."""
        if self._reader is not None:
            return self._reader.lag()
        return 0 if self._has_nothing_to_read() else None

    def close(self) -> None:
        self._opened.close()


def _place_of(committed: TopicPartition) -> Place:
    """An offset that one of Kafka's tools has set comes with nothing to know its record by."""
    with contextlib.suppress(LookupError, TypeError, ValueError):
        if (place := Place.of(committed.metadata or "")).offset == committed.offset:
            return place
    return Place(committed.offset)
