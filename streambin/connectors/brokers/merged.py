"""Several queues of one broker as one source, in about the order of their messages' times."""

import bisect
import dataclasses
import itertools
import math
import operator
import time
from typing import Any

from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address
from streambin.connectors.protocols import Message, Source

_POLL = 0.01
# How long the others wait for a queue that has a backlog and delivers none of it.
_SECONDS_OF_SILENCE = 2.0
# How far back a backlog without times is taken to reach. It only has to be long beside draining one.
_UNTIMED_AGE = 86_400.0


@dataclasses.dataclass
class _Part:
    """One queue, and what has been read from it but not handed on."""

    source: base.BrokerSource
    held: list[Message] = dataclasses.field(default_factory=list)
    """The end of the source's last batch, which is not yet due."""
    times: list[float] = dataclasses.field(default_factory=list)
    """The time of each held message. They never fall."""
    reached: float = 0.0
    """The time of the last message read."""
    silent_since: float = math.inf

    def fill(self) -> bool:
        """Read, unless something is held, and return whether the source has ended."""
        if self.held:
            return False
        if not (batch := self.source.read()):
            return batch is None
        for message in batch:
            message.source = self.source.name
        self.held, self.silent_since = list(batch), math.inf
        self.times = [self.reached] * len(batch)  # These stand if the broker is lost in the next lines.
        now, times = time.time(), self.source.times()
        if times is None:
            # Spreading each backlog over the same span drains them in proportion.
            step = (now - self.reached) / (len(batch) + self.source.backlog())
            times = [self.reached + step * (n + 1) for n in range(len(batch))]
        # No message is later than those behind it, or than now, so a wrong clock holds nothing up.
        _, *last_first = itertools.accumulate(reversed(times), min, initial=now)
        self.times = last_first[::-1]
        self.reached = self.times[-1]
        return False

    def horizon(self) -> float:
        """Return the time up to which the source has shown all that it has."""
        if not self.source.backlog():
            self.silent_since = math.inf
            return math.inf
        if self.held:
            return self.times[-1]
        self.silent_since = min(self.silent_since, time.monotonic())
        if time.monotonic() < self.silent_since + _SECONDS_OF_SILENCE:
            return -math.inf  # Its next message could be of any time, so the others wait.
        return math.inf

    def take(self, count: int) -> list[tuple[float, Message]]:
        taken = list(zip(self.times[:count], self.held, strict=False))
        self.held, self.times = self.held[count:], self.times[count:]
        return taken


def source(parts: list[Address], job: str | None, **settings: Any) -> Source:
    """Return the source that reads all of `parts`."""
    sources = [part.connectors().Source(part, job, **settings) for part in parts]
    return Merged(name_of(parts), sources) if len(sources) > 1 else sources[0]


def name_of(parts: list[Address]) -> str:
    return ",".join([parts[0].name, *(part.queue for part in parts[1:])])


class Merged:
    """Several sources as one, so that a backlog of labels does not run ahead of its events.

    Each queue has a *horizon*: the time up to which it has shown all its messages. What is no later than the
    earliest horizon is handed on, in the order of time, and the rest is held. That costs one batch of memory
    for each queue. Between equal times, the first queue goes first.

    A position maps each queue's name to its own, and leaves out what is held.
    """

    replays = True

    def __init__(self, name: str, sources: list[base.BrokerSource]) -> None:
        self.name = name
        self._parts = [_Part(source) for source in sources]
        for source in sources:
            source.wait = 0.0

    def open(self, position: Any) -> None:
        start = time.time() - _UNTIMED_AGE
        for n, part in enumerate(self._parts):
            self._parts[n] = _Part(part.source, reached=start)
            part.source.open((position or {}).get(part.source.name))

    def read(self) -> list[Message] | None:
        deadline = time.monotonic() + base.IDLE_WAIT
        while (batch := self._due()) == [] and time.monotonic() < deadline:
            time.sleep(_POLL)
        return batch

    def _due(self) -> list[Message] | None:
        ended = [part.fill() for part in self._parts]
        if not any(part.held for part in self._parts):
            return None if all(ended) else []
        horizon, slowest = min((part.horizon(), n) for n, part in enumerate(self._parts))
        due = []
        for n, part in enumerate(self._parts):
            # The slowest queue may have more at the horizon itself, and those go before a later queue's.
            count_due = bisect.bisect_right if n <= slowest else bisect.bisect_left
            due += part.take(count_due(part.times, horizon))
        due.sort(key=operator.itemgetter(0))
        return [message for _, message in due]

    def position(self, unused: int = 0) -> Any:
        return {part.source.name: part.source.position(len(part.held)) for part in self._parts}

    def committed(self) -> None:
        for part in self._parts:
            part.source.committed(len(part.held))

    def lag(self) -> int:
        return sum((part.source.lag() or 0) + len(part.held) for part in self._parts)

    def close(self) -> None:
        for part in self._parts:
            part.source.close()
