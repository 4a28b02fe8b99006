"""RabbitMQ's classic, quorum and stream queues as sources and sinks.

Messages are acknowledged only after the checkpoint that covers them is durable, so a kill loses none. It
can come between the two, and then the broker delivers again what was learned. A stream's offsets rule that
out. On the other queues the checkpoint remembers the latest messages that have a `message_id`.

Outputs are confirmed before the checkpoint is written, so they are sent at least once.
"""

from streambin.connectors.brokers.rabbitmq.sink import Sink
from streambin.connectors.brokers.rabbitmq.source import Source

__all__ = ["Sink", "Source"]
