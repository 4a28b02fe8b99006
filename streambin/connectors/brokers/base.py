"""What every broker's connectors have in common."""

import contextlib
import hashlib
from collections.abc import Callable
from typing import Any, Protocol

from streambin.connectors.brokers.address import Address
from streambin.connectors.protocols import Message, Sink, Source, Store
from streambin.connectors.start_at import Start
from streambin.errors import SnapshotError, StreambinError, UnwritableError, log, option
from streambin.formats import codec
from streambin.formats.schemas.base import SchemaEnvelope

BATCH = 1000
"""The most messages that one read returns."""
IDLE_WAIT = 0.03
"""Seconds that a read waits before it returns nothing, which lets the worker commit."""
TIMEOUT = 10.0
"""Seconds that one request to a broker may take."""
PATIENCE = 60.0
"""Seconds that a sink which is connected may go without acknowledging anything."""
DIGEST_BYTES = 8
_WIDEST_MARGIN = 4096
_NOTE_FRAMING_BYTES = 10
_UNPROBED_BYTES = 512


def digest(*parts: bytes) -> bytes:
    """Return what a position keeps of a message, to know it again."""
    return hashlib.blake2b(b"\0".join(parts), digest_size=DIGEST_BYTES).digest()


def start_or_position(given: Any) -> tuple[Start | None, Any]:
    """Tell apart the two things that `open` may be given. At least one of the results is None."""
    return (given, None) if isinstance(given, Start) else (None, given)


class BrokerLost(StreambinError):
    """A failure that may pass. It ends a run that is starting, and is retried in one that has started."""

    peer = "the broker"
    """What was lost, for the log."""
    unsent: list[Message] | None = None
    """What a sink must send again, when that is known to be less than all since the last flush."""


class RolledBack(BrokerLost):
    """A commit was refused, and all since the last one is undone. The connectors are sound, and go back."""


class Fenced(StreambinError):
    """A later worker owns the job. This one must stop, or the two would each write every output."""

    def __init__(self, job: str) -> None:
        super().__init__(f"another worker has taken over the job {job}, so this one is fenced and stops")


class BrokenCheckpoint(SnapshotError):
    """A checkpoint that is kept in a broker, and not in the state file, is damaged or gone."""

    def __init__(self, place: str, problem: object) -> None:
        advice = f"a new {option('job')} name starts from the {option('state')} file, or without one afresh"
        super().__init__(f"the checkpoint in {place} cannot be read: {problem}; {advice}")


class Transaction(Store, Protocol):
    """A store in a broker, whose commit also publishes what its sinks were given."""

    place: str
    """Where the checkpoint is, for messages."""

    def peek(self) -> bytes | None:
        """Return the last checkpoint, before `open` and without fencing the job's worker."""

    def has_output(self) -> bool:
        """Tell whether the sink holds any message."""

    def verify(self) -> None:
        """Raise Fenced if the job has another writer by now."""


class BrokerSource(Source):
    """Reads one queue, from a position that the job's checkpoint keeps.

    A position also holds a digest of the last message read, where it can. That tells the queue from another
    of the same name, so a job can follow its broker to a new host and still refuses a queue that was
    replaced. Messages that were deleted unread are a *gap*, which stops the run unless the user accepts it.

    Messages are `unused` only while they wait, in `merged`, for those of another queue to catch up.
    """

    replays = True
    wait = IDLE_WAIT
    """Seconds that a read waits for a message."""

    def __init__(self, address: Address, job: str | None, *, stop_at_end: bool, accept_gap: bool) -> None:
        self.name = address.name
        self._address = address
        self._job = job
        self._stop_at_end = stop_at_end
        self._accept_gap = accept_gap
        self._opened = contextlib.ExitStack()

    def times(self) -> list[float] | None:
        """Return when each message of the last batch was sent, in Unix seconds, if that is known."""
        return None

    def backlog(self) -> int:
        """Return about how many messages follow the last batch. It is asked often, so it must be cheap."""
        return self.lag() or 0

    def committed(self, unused: int = 0) -> None:
        return None

    def close(self) -> None:
        self._opened.close()

    def _gap(self, what: str, place: str = "the oldest message that is there") -> None:
        """Stop the run, unless the user accepts gaps. It then goes on from `place`."""
        problem = f"{self._address} has a gap: {what}"
        if not self._accept_gap:
            raise StreambinError(f"{problem}; {option('accept_gap', True)} carries on from {place}")
        log.warning("%s; carrying on from %s", problem, place)

    def _replaced(self) -> None:
        self._gap("it does not hold what the checkpoint has read, so it was deleted, replaced or rolled back")


class BrokerSink(Sink):
    """Writes outputs, and messages that have an `error` as dead letters.

    With a `transaction`, what is written is published by that transaction's commit. Without one it is
    durable after `flush`, and carries its input's position so that readers can drop a repeat.
    """

    encode: Callable[[dict[Any, Any], codec.Envelope], bytes] | None = None
    """Writes the bodies, if they are neither JSON nor msgpack. It may raise BrokerLost."""

    def __init__(self, address: Address, source: str, transaction: Any = None) -> None:
        self.name = address.name
        self._address = address
        self._source = source
        self._transaction = transaction
        self._format = address.ours.get("format")
        self._opened = contextlib.ExitStack()

    def close(self) -> None:
        self._opened.close()

    def _body(self, message: Message, envelope: codec.Envelope) -> bytes:
        if message.error is not None:
            assert isinstance(message.raw, bytes)
            return message.raw
        if self.encode is not None:
            return self.encode(message.record, envelope)
        return codec.encode(message.record, self._format or envelope.format)

    def _format_of(self, envelope: codec.Envelope) -> str:
        """Return the name of an output's format."""
        return self._format or (envelope.format if self.encode is None else "own")

    def _notes(self, message: Message) -> dict[str, str]:
        """Return what goes beside the body. Output that is exactly once needs no position."""
        if message.error is None and self._transaction is not None:
            return {}
        notes = {codec.POSITION: codec.position(message, self._source)}
        if message.error is not None:
            notes[codec.REASON] = message.error
        return notes


class LimitedSink(BrokerSink):
    """A sink whose broker limits a message's size. No wait cures that, so nothing larger is ever sent.

    | Too large | What becomes of it |
    |---|---|
    | An output | Its row is a bad row. The sink is a `Screen`, so `check` refuses it before it is learned |
    | A dead letter | `write` cuts it, and says so in its reason |
    | Anything else, such as a record of the history | `write` calls `_require_fit`, which stops the run |
    """

    _framing = 0
    """The bytes that the limit counts in every message, besides its body, its notes and `_beside`."""

    def _limit(self, size: int) -> None:
        """Take note of the broker's limit, in bytes. `open` calls this."""
        self._most_bytes = size
        # An output is checked before it has its version and its prediction, so it must leave a margin.
        self._room = size - min(_WIDEST_MARGIN, size // 8)

    def _find_limit(self, size: int) -> None:
        """Learn enough of the limit to judge a message of this size. Most brokers have told it already."""

    def _beside(self, envelope: codec.Envelope) -> int:
        """Return the size of what is kept of an input beside its body."""
        return 0

    def _overhead(self, notes: dict[str, str]) -> int:
        """Return the size of a message that has only these notes."""
        sizes = [len(name) + len(note.encode()) + _NOTE_FRAMING_BYTES for name, note in notes.items()]
        return self._framing + sum(sizes)

    def _takes(self, size: int) -> bool:
        """Tell whether the broker takes a finished message of this size."""
        self._find_limit(size)
        return size <= self._most_bytes

    def _cut(self, body: bytes, notes: dict[str, str]) -> bytes:
        """Return as much of a dead letter's body as fits beside its notes."""
        return body[: max(0, self._most_bytes - self._overhead(notes))]

    def _require_fit(self, size: int) -> None:
        """Stop the run unless the broker takes a finished message of this size."""
        if not self._takes(size):
            raise StreambinError(
                f"{self._address}: a message of {size:,} bytes is past the broker's size limit of"
                f" {self._most_bytes:,}, and cannot be left out; raise the limit, or write to another place"
            )

    def doubts(self, message: Message) -> bool:
        # No output is sixteen times its input, apart from what we add to it.
        largest = 16 * _input_size(message) + _WIDEST_MARGIN
        return largest + self._beside(codec.envelope_of(message)) > self._room

    def check(self, output: Message) -> None:
        envelope = codec.envelope_of(output)
        size = (
            len(self._body(output, envelope)) + self._beside(envelope) + self._overhead(self._notes(output))
        )
        self._find_limit(size)
        if size > self._room:
            room = f"the size limit of {self.name} leaves room for {self._room:,}"
            raise UnwritableError(f"the output has {size:,} bytes, and {room}")


class ProbingSink(LimitedSink):
    """A sink whose broker may not announce its limit, and then shows it only by refusing a message.

    The refusal of a real output would come after its row was learned. So before a message that is much larger
    than any so far, the sink offers the broker a *probe* of a few times that size, which nobody receives.
    Until one is refused, the largest probe stands for the limit. Small messages need none.

    A probe may lose the broker, so `check` can raise BrokerLost, which `RetryingSink` waits out.
    """

    def open(self, position: Any) -> None:
        self._limit(_UNPROBED_BYTES)  # The broker may have come back with another limit.
        self._has_found_limit = False

    def _probe(self, size: int) -> int:
        """Return `size` if the broker takes a message of so many bytes, or else its limit."""
        raise NotImplementedError

    def _find_limit(self, size: int) -> None:
        if size > self._room and not self._has_found_limit:
            offered = 4 * size
            self._limit(self._probe(offered))
            self._has_found_limit = self._most_bytes < offered

    def doubts(self, message: Message) -> bool:
        if self._has_found_limit:
            return super().doubts(message)
        # The usual doubt would check every row, since the room is only a few times the largest so far.
        # The true limit is seldom near it, and an output that slips through is still measured by `write`.
        return 2 * _input_size(message) > self._room


def _input_size(message: Message) -> int:
    if (
        type(message.envelope) is SchemaEnvelope
    ):  # Its bytes lack the names of its fields, and perhaps their zeros.
        return len(codec.JSON.encode(message.record))
    return len(str(message.record) if message.raw is None else message.raw)
