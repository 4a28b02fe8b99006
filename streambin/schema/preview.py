"""Plain data about columns: what a source shows of its own, and what the output will have."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from streambin.schema.message import Message

LOOK_AHEAD_ROWS = 100_000
# The fields that a job may add to each output.
VERSION, PREDICTION, PROBABILITY = "streambin_version", "prediction", "probability"
TOPIC = "streambin_topic"  # added if `by` names it


@dataclasses.dataclass(frozen=True)
class Later:
    """Rows that a function gives afresh for each pass."""

    rows: Callable[[], Iterator[Message]]

    def __iter__(self) -> Iterator[Message]:
        return self.rows()


@dataclasses.dataclass(frozen=True)
class Preview:
    """What a source can show of itself before any row is binned: its header, its first rows, its types."""

    format: str
    header: Sequence[Any] | None
    """None when each record has fields of its own."""
    sample: Sequence[Message] = ()
    complete: bool = False
    """Whether the sample has every field that the source has."""
    resumed: bool = False
    read_to: int = 0
    """The number of the last row that earlier runs have read."""
    declared: Mapping[Any, str] = dataclasses.field(default_factory=dict)
    """The kinds of column that the source states itself."""
    narrow: Mapping[Any, Any] = dataclasses.field(default_factory=dict)
    """The NumPy type of each column of floats that are narrower than a double."""
    opaque: Collection[Any] = ()
    """As in `ColumnBatch`. Such a column holds no words, even if a value can only be given as text."""
    wary: bool = False
    """As in `Notation`."""
    later: Iterable[Message] = ()
    """The rows after the sample, if they can be read ahead. Each pass over them starts afresh."""
    finished: bool = False
    """Whether the sample and `later` are all the rows that the source will have."""
    native: Any = None
    """What only a writer of the same format understands."""
    skipped: int = 0
    """How many lines above the rows are neither the header nor blank."""


@dataclasses.dataclass(frozen=True)
class Heading:
    """The columns of an output."""

    blank: dict[Any, Any]
    """Each column, with what it holds when a record lacks it."""
    preview: Preview | None = None
    binned: frozenset[Any] = frozenset()
    output: str | None = None
    ids: range = range(0)
    beside: bool = False
    """Whether bins have columns of their own, which a row may lack."""
    predicted: Any = None
    """The target, if the output has predictions of it."""
    types: Mapping[str, type | None] = dataclasses.field(default_factory=dict)
    """The type of each field of those predictions. One that holds a label has None."""
