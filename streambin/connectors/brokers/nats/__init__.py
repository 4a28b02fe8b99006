"""Subjects of NATS JetStream as sources and sinks.

The job keeps the stream's sequence number in its own checkpoint, so each message is learned once. Outputs
are acknowledged before the checkpoint is written, and a kill between the two sends them again. From NATS to
NATS each has an id that is made from its input's number, by which the stream drops a repeat that comes
within its duplicate window.
"""

from streambin.connectors.brokers.nats.sink import Sink
from streambin.connectors.brokers.nats.source import Source

__all__ = ["Sink", "Source"]
