"""What the worker asks of a source, a sink and a checkpoint store.

A position is plain msgpack data. The worker commits the positions of the source and the sinks in one
record with the snapshot, each under its owner's `name`, and hands them back to `open` on the next run.
"""

from typing import Any, Protocol, runtime_checkable

from streambin.schema.message import Message as Message


class Source(Protocol):
    name: str
    """Identifies the source in checkpoints and logs, so it holds no password."""
    replays: bool
    """Whether what was read but not committed comes again after `open`."""

    def open(self, position: Any) -> None:
        """Go to just after `position`, or to the start when it is None."""

    def read(self) -> list[Message] | None:
        """Return the messages at hand: an empty list after a short idle wait, None at the end."""

    def position(self, unused: int = 0) -> Any:
        """Return the position after all that was read, less the last `unused` messages of the last batch."""

    def committed(self) -> None:
        """Take note that the last position is durable."""

    def lag(self) -> int | None:
        """Return how many messages wait, when that is known."""

    def close(self) -> None: ...


class Sink(Protocol):
    name: str

    def open(self, position: Any) -> None: ...

    def write(self, messages: list[Message]) -> None:
        """Send the records on without waiting for more."""

    def flush(self) -> Any:
        """Make all that was written durable, and return the position after it."""

    def close(self) -> None: ...


@runtime_checkable
class Screen(Protocol):
    """A sink that cannot take every output. It refuses one before the row is learned."""

    def doubts(self, message: Message) -> bool:
        """Tell cheaply, from an input, whether its output needs checking."""

    def check(self, output: Message) -> None:
        """Raise RecordError if the output cannot be written."""


class Store(Protocol):
    interval: float
    """Seconds between commits while messages keep coming."""

    def open(self) -> bytes | None:
        """Become the job's only writer, and return its last checkpoint."""

    def commit(self, checkpoint: bytes) -> None: ...

    def close(self) -> None: ...
