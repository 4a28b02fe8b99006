"""From a path or an address to the place of a published model."""

import contextlib
import os
from typing import Protocol, TypeAlias

from streambin.connectors.brokers import address
from streambin.connectors.brokers.address import Address
from streambin.connectors.published.file import ModelFile
from streambin.errors import StreambinError
from streambin.snapshots import storage

Spec: TypeAlias = storage.StrPath | Address
"""A file's path, or a topic's URL or address."""


class Place(Protocol):
    """Holds the newest model. Its methods raise BrokerLost for a failure that may pass."""

    name: str
    """For messages, so it holds no password."""

    def mark(self) -> object:
        """Return, cheaply, something that changes whenever the model does."""

    def read(self) -> bytes | None:
        """Return the newest model, or None if there is none yet."""

    def prepare(self) -> None:
        """Make sure that models can be written here, and disturb no other publisher."""

    def claim(self) -> bool:
        """Be the only writer from here on, and tell whether the model may be another than our last."""

    def write(self, data: bytes, version: int) -> None: ...

    def close(self) -> None: ...


def topic_of(spec: Spec) -> Address | None:
    """Return the address of the topic, or None for a file."""
    found = spec if isinstance(spec, Address) else address.parse(spec)
    if found is None:
        if spec == "-":
            raise StreambinError("a published model is in a file or a Kafka topic, and not in a pipe")
        return None
    if found.kind != "kafka" or found.several:
        raise StreambinError(f"a published model is in a file or one Kafka topic, and {found} is neither")
    return found


def place_of(spec: Spec) -> Place:
    if (topic := topic_of(spec)) is None:
        assert not isinstance(spec, Address)
        return ModelFile(spec)
    topic.connectors()  # This says how to install the client, if it is missing.
    from streambin.connectors.published.topic import ModelTopic

    return ModelTopic(topic)


def name_of(spec: Spec) -> str:
    """Return what a message calls the place."""
    return str(topic_of(spec) or (spec if isinstance(spec, Address) else os.fspath(spec)))


def read(spec: Spec) -> bytes:
    """Return the snapshot in a file, or the newest model in a topic."""
    if not isinstance(spec, Address) and address.parse(spec) is None:
        return storage.read(spec)
    with contextlib.closing(place_of(spec)) as place:
        if (data := place.read()) is None:
            raise StreambinError(f"no model has been published to {place.name}")
        return data
