"""Kafka topics as sources and sinks.

The job keeps its offsets in its own checkpoint, and joins no consumer group. From Kafka to the same cluster,
one Kafka transaction holds both the outputs and that checkpoint. After a kill a reader therefore sees both
or neither, and the job goes on from the offsets that match what was seen.
"""

from streambin.connectors.brokers.kafka.sink import Sink
from streambin.connectors.brokers.kafka.source import Source
from streambin.connectors.brokers.kafka.transaction import Transaction

__all__ = ["Sink", "Source", "Transaction"]
