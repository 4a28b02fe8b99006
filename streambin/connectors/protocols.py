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
    """Where a job's rows come from. A subclass needs only `name`, `replays` and `read`.

    With `open` and `position` too, a job that has a state resumes where it stopped.

    Examples
    --------
    >>> from streambin.connectors import Message, Source
    >>> class Counter(Source):
    ...     name, replays, done = "counter", False, 0
    ...
    ...     def read(self):
    ...         self.done += 1
    ...         return [Message({"x": self.done / 2}, self.done)] if self.done <= 3 else None
    >>> streambin.run(Counter()).rows
    3
    """

    name: str
    """Identifies the source in checkpoints and logs, so it holds no password."""
    replays: bool
    """Whether what was read but not committed comes again after `open`."""

    def open(self, position: Any) -> None:
        """Get ready to read.

        Parameters
        ----------
        position
            What `position` gave at the last commit, to go on just after it. None: start at the beginning.
        """
        return None

    def read(self) -> Sequence[Message] | None:
        """Return the messages at hand: an empty list after a short idle wait, None at the end."""

    def position(self, unused: int = 0) -> Any:
        """Return the position after all that was read, as any data that msgpack can hold.

        Parameters
        ----------
        unused
            How many messages at the end of the last batch do not count as read.
        """
        return None

    def committed(self) -> None:
        """Take note that the last position is durable."""
        return None

    def lag(self) -> int | None:
        """Return how many messages wait, when that is known."""
        return None

    def close(self) -> None:
        """Release what `open` took."""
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
    """Where a job's outputs go. A subclass needs only `name` and `write`.

    Examples
    --------
    >>> class Printer(streambin.connectors.Sink):
    ...     name = "printer"
    ...
    ...     def write(self, messages):
    ...         for message in messages:
    ...             print(message.record)
    >>> result = streambin.run([{"heat": 92.5}], Printer())
    {'heat': 0}
    """

    name: str
    """Identifies the sink in checkpoints and logs."""

    def open(self, position: Any) -> None:
        """Get ready to write.

        Parameters
        ----------
        position
            What `flush` gave at the last commit, or None.
        """
        return None

    def write(self, messages: list[Message]) -> None:
        """Send the records on without waiting for more.

        Parameters
        ----------
        messages
            A list of `Message`, each with an output as its `record`.
        """

    def flush(self) -> Any:
        """Make all that was written durable, and return the position after it."""
        return None

    def close(self) -> None:
        """Release what `open` took."""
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
