"""What every layer passes on."""

import dataclasses
import enum
from typing import Any, NamedTuple

MAX_RECORD_BYTES = 1 << 20
MAX_NESTING = 32


class Declared(enum.Enum):
    """What a message's schema says of a field, beyond what its value shows. See `declared`."""

    TEXT = enum.auto()
    """A string, an enum or a boolean. So neither a null nor a symbol such as NONE is a missing number."""
    PARTS = enum.auto()
    """A record, a list or a map, of which the same holds."""
    NO_FEATURE = enum.auto()
    """A time, a UUID or bytes."""
    FLOAT32 = enum.auto()


class Shape(NamedTuple):
    """A nested record as it came, and the paths of its objects."""

    record: dict[Any, Any]
    objects: set[Any]


@dataclasses.dataclass(slots=True)
class Message:
    """One record on its way from a source to a sink. A source of your own needs only the first two fields.

    Attributes
    ----------
    record
        The fields as they came. The worker replaces them with the output.
    origin
        Where in the source it stood: a row number, or a broker's position as text.
    cells
        Whether every value is text still to be read as a number, as in CSV.
    raw
        What was received, for the dead-letter destination; None when `record` says it all.
    error
        Why it could not be decoded.
    envelope
        What a sink of the same kind should keep, such as a key, headers and the encoding.
    source
        The name of its own queue, when the source reads several.
    shape
        Set while the values inside the record's objects are fields of their own.
    topic
        What it was published to, if its queue gathers several topics.

    Examples
    --------
    >>> streambin.connectors.Message({"heat": 92}, origin=1).record
    {'heat': 92}
    """

    record: dict[Any, Any]
    origin: int | str
    cells: bool = False
    raw: bytes | str | None = None
    error: str | None = None
    envelope: Any = None
    source: str | None = None
    shape: Shape | None = None
    topic: str | None = None


def declared(message: Message, name: Any) -> Declared | None:
    schema = getattr(message.envelope, "schema", None)
    return None if schema is None else schema.declared(name)
