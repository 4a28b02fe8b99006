"""What the worker asks of a source, a sink and a checkpoint store.

A position is plain msgpack data. The worker commits the positions of the source and the sinks in one
record with the snapshot, each under its owner's `name`, and hands them back to `open` on the next run.
A subclass of `Source` or `Sink` may leave out the methods that it has no use for, but `read` and `write`.
"""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from streambin.formats.codec import Codec as Codec
from streambin.schema.batch import BinnedColumns, ColumnBatch
from streambin.schema.message import Message as Message
from streambin.schema.preview import Preview
from streambin.snapshots.journal import Stored


class Source(Protocol):
    name: str
    """Identifies the source in checkpoints and logs, so it holds no password."""
    replays: bool
    """Whether what was read but not committed comes again after `open`."""

    def open(self, position: Any) -> None:
        """Go to just after `position`, or to the start when it is None."""
        return None

    def read(self) -> Sequence[Message] | None:
        """Return the messages at hand: an empty list after a short idle wait, None at the end."""

    def position(self, unused: int = 0) -> Any:
        """Return the position after all that was read, less the last `unused` messages of the last batch."""
        return None

    def committed(self) -> None:
        """Take note that the last position is durable."""
        return None

    def lag(self) -> int | None:
        """Return how many messages wait, when that is known."""
        return None

    def close(self) -> None:
        return None


class Tabular(Source):
    """A source that describes its columns: once it is open, or on a pipe once enough has been read."""

    preview: Preview | None = None
    target: Any = None
    outcomes: Sequence[Any] = ()
    """The columns that are there to be predicted. `target` is the one that holds a class."""

    def share_read(self) -> float | None:
        """Return how far the reading is, from 0 to 1."""
        return None


class Sink(Protocol):
    name: str

    def open(self, position: Any) -> None:
        return None

    def write(self, messages: list[Message]) -> None:
        """Send the records on without waiting for more."""

    def flush(self) -> Any:
        """Make all that was written durable, and return the position after it."""
        return None

    def close(self) -> None:
        return None


@runtime_checkable
class ColumnSink(Protocol):
    """A sink that takes rows as columns too. Calls of `write` and `write_columns` keep their order."""

    def write_columns(self, rows: BinnedColumns) -> None:
        """Write what `write(rows.messages())` would."""

    def keeps_unread(self, batch: ColumnBatch) -> bool:
        """Tell whether `write` finds for itself the values that this batch's messages have as `UNREAD`."""


class Store(Protocol):
    interval: float
    """Seconds between commits while messages keep coming."""

    def open(self) -> bytes | None:
        """Become the job's only writer, and return its last checkpoint."""

    def commit(self, checkpoint: Stored) -> None:
        """Keep `checkpoint`. When it extends the last one, only the rest needs to be written."""

    def close(self) -> None: ...
