"""What every broker's connectors have in common."""

import contextlib
import hashlib
from typing import Any, Protocol

from streambin.connectors.brokers.address import Address
from streambin.connectors.protocols import Message, Sink, Source, Store
from streambin.connectors.start_at import Start
from streambin.errors import SnapshotError, StreambinError, UnwritableError, log, option
from streambin.formats import codec

BATCH = 1000
"""The most messages that one read returns."""
IDLE_WAIT = 0.03
"""Seconds that a read waits before it returns nothing, which lets the worker commit."""
TIMEOUT = 10.0
"""Seconds that one request to a broker may take."""
PATIENCE = 60.0
"""Seconds that a sink which is connected may go without acknowledging anything."""
DIGEST_BYTES = 8
# Room for the framing of a message, and for the headers that we add.
_MARGIN = 4096


def digest(*parts: bytes) -> bytes:
    """Return what a position keeps of a message, to know it again."""
    return hashlib.blake2b(b"\0".join(parts), digest_size=DIGEST_BYTES).digest()


def start_or_position(given: Any) -> tuple[Start | None, Any]:
    """Tell apart the two things that `open` may be given. At least one of the results is None."""
    return (given, None) if isinstance(given, Start) else (None, given)


class BrokerLost(StreambinError):
    """A failure that may pass. It ends a run that is starting, and is retried in one that has started."""

    unsent: list[Message] | None = None
    """What a sink must send again, when that is known to be less than all since the last flush."""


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

    def _gap(self, what: str) -> None:
        """Stop the run, unless the user accepts gaps."""
        problem = f"{self._address} has a gap: {what}"
        if not self._accept_gap:
            advice = f"{option('accept_gap', True)} carries on from the oldest message that is there"
            raise StreambinError(f"{problem}; {advice}")
        log.warning("%s; carrying on from the oldest message that is there", problem)

    def _replaced(self) -> None:
        self._gap("it does not hold what the checkpoint has read, so it was deleted, replaced or rolled back")


class BrokerSink(Sink):
    """Writes outputs, and messages that have an `error` as dead letters.

    With a `transaction`, what is written is published by that transaction's commit. Without one it is
    durable after `flush`, and carries its input's position so that readers can drop a repeat.
    """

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
        return codec.encode(message.record, self._format or envelope.format)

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
    | A dead letter | `write` cuts it to `_room` bytes, and says so in its reason |
    | Anything else, such as a record of the history | `write` calls `_require_fit`, which stops the run |
    """

    def _limit(self, size: int) -> None:
        """Take note of the broker's limit, in bytes. `open` calls this."""
        self._most_bytes = size
        self._room = size - min(_MARGIN, size // 2)

    def _beside(self, envelope: codec.Envelope) -> int:
        """Return the size of what is kept of an input beside its body."""
        return 0

    def _fits(self, size: int) -> bool:
        """Tell whether a body of this size fits, together with all that we may add to it."""
        return size <= self._room

    def _require_fit(self, size: int) -> None:
        """Stop the run unless the broker takes a finished message of this size."""
        if not self._fits(size) and size > self._most_bytes:
            raise StreambinError(
                f"{self._address}: a message of {size:,} bytes is past the broker's size limit of"
                f" {self._most_bytes:,}, and cannot be left out; raise the limit, or write to another place"
            )

    def doubts(self, message: Message) -> bool:
        # No output is sixteen times its input.
        size = len(str(message.record) if message.raw is None else message.raw)
        return 16 * size + self._beside(codec.envelope_of(message)) > self._room

    def check(self, output: Message) -> None:
        envelope = codec.envelope_of(output)
        size = len(self._body(output, envelope)) + self._beside(envelope)
        if not self._fits(size):
            raise UnwritableError(f"the output has {size:,} bytes, past the size limit of {self.name}")


class ProbingSink(LimitedSink):
    """A sink whose broker does not announce its limit, and shows it only by refusing a message.

    The refusal of a real output would come after its row was learned. So before a message that is larger
    than any so far, the sink offers the broker a still larger *probe*, which nobody receives. Until one is
    refused, the largest probe stands for the limit. Most connections need a single one.

    A probe may lose the broker, so `check` can raise BrokerLost, which `RetryingSink` waits out.
    """

    _smallest_probe = 1 << 20

    def open(self, position: Any) -> None:
        self._limit(0)  # The broker may have come back with another limit.
        self._has_found_limit = False

    def _probe(self, size: int) -> int:
        """Return `size` if the broker takes a message of so many bytes, or else its limit."""
        raise NotImplementedError

    def _fits(self, size: int) -> bool:
        if size > self._room and not self._has_found_limit:
            offered = max(2 * size, self._smallest_probe)
            self._limit(self._probe(offered))
            self._has_found_limit = self._most_bytes < offered
        return size <= self._room
