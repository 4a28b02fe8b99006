"""Passing over the first rows of a file, for a job that starts at the newest or at a time."""

import contextlib
from collections.abc import Callable
from typing import Any

from streambin.connectors import starting
from streambin.connectors.files.follow import Follower
from streambin.connectors.files.source import FileSource
from streambin.connectors.protocols import Message, Source
from streambin.errors import RecordError, option


def position_at(
    source: Source, start: starting.Start, time_of: Callable[[Message], float] | None, *, kept: bool
) -> Any:
    """Return the position of `start`, by reading up to it. It is `kept` if the run has a state."""
    if not isinstance(source, FileSource) or not source.replays:
        raise starting.refusal(source.name, "only a queue or a file keeps rows to choose from")
    if start.time is not None and time_of is None:
        raise starting.refusal(source.shown, f"name the column of its rows' times with {option('time')}")
    if start.time is None and not (kept or isinstance(source, Follower)):
        advice = f"add {option('follow', True)}, or {option('state')} for a later run"
        raise starting.refusal(source.shown, f"no row comes after the newest; {advice}")

    def is_due(message: Message) -> bool:
        with contextlib.suppress(RecordError):
            return start.time is not None and time_of is not None and time_of(message) >= start.time
        return False

    source.open(None)
    if source.table and source.table.resumed:  # The state knows it by another name.
        return None
    while (batch := source.read()) is not None:
        # A last row that may be half written is left to be read.
        first = 0 if source.doubt else next((n for n, one in enumerate(batch) if is_due(one)), len(batch))
        if first < len(batch):
            return source.position(len(batch) - first)
        if isinstance(source, Follower) and not batch:
            break
    return source.position()
