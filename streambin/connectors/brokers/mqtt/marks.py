"""Marks: facts that a worker leaves in the broker, as subscriptions to topics on which nothing is published.

A session keeps its subscriptions, and MQTT 5 answers a request to end one by saying whether it existed
(section 3.11.3). So a mark can be read back. Unlike a retained message, it needs no right to publish, and no
other client sees it.
"""

from streambin.connectors.brokers.mqtt.client import Connection
from streambin.errors import StreambinError

_EXISTED = 0x00


def put(connection: Connection, names: list[str]) -> None:
    for reason in connection.subscribe([_topic(name) for name in names], 0):
        connection.require(reason)


def take(connection: Connection, names: list[str]) -> list[str]:
    """Remove these marks, and return those that were there."""
    control, *reasons = connection.unsubscribe([_topic(name) for name in ("never-put", *names)])
    if control.value == _EXISTED:
        raise StreambinError("the broker does not say which subscriptions a session has")
    return [name for name, reason in zip(names, reasons, strict=True) if reason.value == _EXISTED]


def erase(connection: Connection, name: str) -> None:
    """Remove a mark before whatever is sent next, without waiting for the answer."""
    connection.paho.unsubscribe(_topic(name))


def _topic(name: str) -> str:
    return f"streambin/marks/{name}"
