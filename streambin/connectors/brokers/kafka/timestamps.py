"""Which timestamps a Kafka topic can be given without losing the record."""

import dataclasses
import math

HEADER = "streambin_timestamp"
"""Holds the input's timestamp, in milliseconds as text, on a record that could not be given it."""


@dataclasses.dataclass(frozen=True)
class Window:
    """How many milliseconds before and after the present a record's timestamp may lie.

    A topic refuses a timestamp that is too far from the broker's clock, and its retention counts from the
    timestamp, so it would delete an old one within minutes. The window is half of what the topic allows.
    That leaves room for clocks that differ, and leaves readers at least half the retention.
    """

    before: float = 0
    after: float = 0

    @classmethod
    def of(cls, settings: dict[str, str]) -> "Window":
        """Return the window of a topic with these settings. It is empty if they are not known."""
        if settings.get("message.timestamp.type") != "CreateTime":
            return cls()
        # Brokers before 3.6 have one limit for both sides.
        either = _limit(settings, "message.timestamp.difference.max.ms")
        before = min(either, _limit(settings, "message.timestamp.before.max.ms"))
        after = min(either, _limit(settings, "message.timestamp.after.max.ms"))
        if settings.get("cleanup.policy") != "compact":
            before = min(before, _limit(settings, "retention.ms"))
        return cls(before / 2, after / 2)

    def fit(self, timestamp: int, now: int) -> int:
        """Return the timestamp, or the one that takes its place."""
        if timestamp < now - self.before:
            # Not the present, which would put a backlog's oldest records after its newer ones.
            return int(now - self.before)
        if timestamp > now + self.after:
            return now
        return timestamp


def _limit(settings: dict[str, str], name: str) -> float:
    milliseconds = int(settings.get(name, -1))
    return math.inf if milliseconds < 0 else milliseconds
