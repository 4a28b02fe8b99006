"""MQTT topics as sources and sinks.

The broker keeps a job's unacknowledged messages in a lasting session. They are acknowledged only after the
checkpoint that covers them is durable, and `redelivery` tells which of those that come again were learned.
This holds for QoS 1: a message of QoS 0 comes at most once. `sessions` names the session, and `fence`
keeps it from a worker that has been replaced.

Outputs are acknowledged before the checkpoint is written, so they are sent at least once.
"""

from streambin.connectors.brokers.mqtt.sink import Sink
from streambin.connectors.brokers.mqtt.source import Source

__all__ = ["Sink", "Source"]
