"""What is asked of a schema, whatever its language."""

import abc
import dataclasses
import functools
from typing import Any, NamedTuple, Protocol

from streambin.formats.codec import Envelope
from streambin.schema.message import Declared


class Text(NamedTuple):
    """A schema as a registry keeps it."""

    name: str
    """What other schemas call it."""
    text: str


class Registered(Protocol):
    """What a schema's id stands for. Only a Protobuf file holds several types."""

    def select(self, payload: bytes) -> tuple["Schema", bytes]:
        """Return the type of this very message, and its own bytes. Raise ValueError if it names none."""


class Schema(abc.ABC):
    """Reads the messages of one type."""

    def __init__(self) -> None:
        self.declared = functools.lru_cache(maxsize=4096)(self._declared_by_path)
        """Says what a field holds, given its name or its dotted path."""
        self.avro_types: dict[str, Any] = {}
        """The named Avro types that `avro_type` refers to, by their full names."""
        self.avro_type: Any = None
        """The record's type in Avro's notation, from which an output's is derived. None if there is none."""

    @abc.abstractmethod
    def decode(self, payload: bytes) -> dict[Any, Any]:
        """Return the record, or raise ValueError with the reason, in words for the user."""

    def stored(self, payload: bytes) -> Any:
        """Return the record exactly as Avro stores it, or None if it did not come as Avro."""
        return None

    def select(self, payload: bytes) -> tuple["Schema", bytes]:
        return self, payload

    @abc.abstractmethod
    def _declared(self, path: list[str]) -> Declared | None: ...

    def _declared_by_path(self, name: Any) -> Declared | None:
        return self._declared(str(name).split("."))


def of_union(kinds: set[Declared | None]) -> Declared | None:
    """Return what is known of a field that may be any of these. None stands for a number."""
    if len(kinds) == 1:
        return kinds.pop()
    may_be_a_number = not kinds or None in kinds or Declared.FLOAT32 in kinds
    return None if may_be_a_number else Declared.TEXT


@dataclasses.dataclass(slots=True, kw_only=True)
class SchemaEnvelope(Envelope):
    """The envelope of a message that a schema has read."""

    schema: Schema
    payload: bytes
    record: dict[Any, Any]
    """As it was read. An output still holds the very objects that pass through."""
