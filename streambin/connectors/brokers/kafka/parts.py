"""A snapshot in a compacted topic, as records keyed 0, 1, ..., since it may not fit in one.

Each record's header `parts` says how many there are by then. The next snapshot starts at 0 again, so
compaction bounds the topic. They are written in a transaction, so a reader gets all of them or none.
"""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.kafka import client
from streambin.connectors.brokers.kafka.sender import Sender
from streambin.errors import SnapshotError

PARTITION = 0
FIRST = b"0"
# Small segments, because only closed ones are compacted. Confluent Cloud allows none smaller.
TOPIC_CONFIG = {"cleanup.policy": "compact", "segment.bytes": str(50 << 20)}


def send(sender: Sender, topic: str, data: bytes, limit: int, first: int = 0, **headers: str) -> int:
    """Send `data` as the parts from `first` on, well within a size `limit`. Return the number of parts."""
    size = min(limit, client.MAX_MESSAGE_BYTES) // 2
    starts = range(0, len(data), size)
    headers["parts"] = str(first + len(starts))
    for number, start in enumerate(starts, first):
        sender.send(topic, data[start : start + size], b"%d" % number, headers, PARTITION)
    return first + len(starts)


def last(reader: Any, home: Address, start: int, end: int, reach: int = 16) -> dict[bytes, Any]:
    """Return by key the records from the last first part on, or all the latest if there is no such part.

    `start` and `end` are the watermarks of the topic that `home` names.
    """
    # Compaction lags, so look back from the end, further each time.
    offset, records = end, dict[bytes, Any]()
    while offset > start and FIRST not in records:
        offset = max(start, end - reach)
        records = latest_by_key(reader, home, PARTITION, offset, end)
        reach = max(4 * reach, reach + max((int(key) for key in records if _is_number(key)), default=0))
    if FIRST not in records:
        return records
    # Keys from before the first part are left over from a longer snapshot.
    return {key: record for key, record in records.items() if record.offset() >= records[FIRST].offset()}


@contextlib.contextmanager
def reading(home: Address, group: str, number: int) -> Iterator[tuple[Any, int, int]]:
    """Yield a reader and the watermarks of a partition that others are writing.

    The end is past their open transactions, since one of those hides all that was committed after it began.
    """

    def consumer(isolation: str) -> Any:
        return contextlib.closing(client.consumer(home, group, **{"isolation.level": isolation}))

    with client.errors(home), consumer("read_uncommitted") as seer, consumer("read_committed") as reader:
        yield reader, *client.watermarks(seer, home.queue, number)


def joined(records: dict[bytes, Any]) -> bytes:
    try:
        count = max(int(dict(record.headers())["parts"]) for record in records.values())
        return b"".join(records[b"%d" % number].value() for number in range(count))
    except (KeyError, TypeError, ValueError):
        raise SnapshotError("a part of it is missing") from None


def _is_number(key: bytes | None) -> bool:
    return key is not None and key.isdigit()


def latest_by_key(reader: Any, home: Address, number: int, offset: int, end: int) -> dict[bytes, Any]:
    reader.assign([TopicPartition(home.queue, number, offset)])
    latest: dict[bytes, Any] = {}
    deadline = time.monotonic() + 6 * base.TIMEOUT
    while time.monotonic() < deadline:
        if (record := reader.poll(1.0)) is None:
            continue
        if record.error() is None:
            latest[record.key()] = record
        elif record.error().code() != KafkaError._PARTITION_EOF:
            raise KafkaException(record.error())
        elif record.offset() >= end:  # A leader that has just taken over shows an earlier end at first.
            reader.unassign()
            return latest
    raise base.BrokerLost(f"{home} could not be read in time")
