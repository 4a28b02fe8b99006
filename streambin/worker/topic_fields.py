"""Each message's topic as a field of its record, for a job that keeps bins by topic."""

from collections.abc import Iterable, Mapping

from streambin.connectors.brokers import topics
from streambin.schema.message import Message
from streambin.schema.preview import TOPIC

VALUE = "value"


def add(batch: Iterable[Message], queues: Mapping[str, str]) -> None:
    """Add the field to each message. `queues` has the name of each queue, by that of its source.

    A message that has the field already is another job's output, and keeps the topic that it first came on.
    A bare number is no longer named by its topic, or each group would have a feature of its own.
    """
    first = next(iter(queues.values()))
    for message in batch:
        if message.error is not None:
            continue
        record = message.record
        topic = message.topic or queues.get(message.source or "", first)
        if topic in record and isinstance(message.raw, bytes) and topics.bare_number(message.raw) is not None:
            record[VALUE] = record.pop(topic)
        record.setdefault(TOPIC, topic)
