"""Kafka topics as sources and sinks.

A job keeps its offsets in its own checkpoint, and joins no consumer group. From Kafka to the same cluster,
one Kafka transaction holds both the outputs and that checkpoint. After a kill a reader therefore sees both
or neither, and the job goes on from the offsets that match what was seen.

Workers that subscribe to a model learn nothing, so they can share a job. They do join a group, which gives
each its partitions (`membership.py`), and a transaction then holds the outputs and the group's offsets
(`shared_transaction.py`). `ledger.py` keeps what the group forgets, and `first_run.py` says where they start.
"""

from streambin.connectors.brokers.kafka.ledger import Role
from streambin.connectors.brokers.kafka.shared_source import SharedSource
from streambin.connectors.brokers.kafka.shared_transaction import SharedTransaction
from streambin.connectors.brokers.kafka.sink import Sink
from streambin.connectors.brokers.kafka.source import Source
from streambin.connectors.brokers.kafka.transaction import Transaction

__all__ = ["Role", "SharedSource", "SharedTransaction", "Sink", "Source", "Transaction"]
