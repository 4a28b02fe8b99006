"""Passing over the first rows of a file, for a job that starts at the newest or at a time."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

from streambin.connectors import start_at
from streambin.connectors.files.follow import Follower
from streambin.connectors.files.source import FileSource
from streambin.connectors.protocols import Message, Source
from streambin.errors import RecordError, option
from streambin.schema import names
from streambin.schema.reader import Reader


def position_at(source: Source, start: start_at.Start, reader: Reader, *, kept: bool) -> Any:
    """Return the position of `start`, by reading up to it. It is `kept` if the run has a checkpoint."""
    if not isinstance(source, FileSource) or not source.replays:
        raise start_at.refusal(source.name, "only a queue or a file keeps rows to choose from")
    if start.time is not None and reader.roles.time is None:
        raise start_at.refusal(source.shown, f"name the column of its rows' times with {option('time')}")
    if start.time is None and not (kept or isinstance(source, Follower)):
        advice = f"add {option('follow', True)}, or {option('state')} for a later run"
        raise start_at.refusal(source.shown, f"no row comes after the newest; {advice}")
    source.open(None)
    if source.preview and source.preview.resumed:  # The state knows it by another name.
        return None
    return _end(source) if start.time is None else _first_since(source, start.time, reader)


def _batches(source: FileSource) -> Iterator[Sequence[Message]]:
    # A followed file has no end, but it has a lull once all is read.
    while (batch := source.read()) is not None and (batch or not isinstance(source, Follower)):
        yield batch


def _end(source: FileSource) -> Any:
    for batch in _batches(source):
        if source.doubt:
            return source.position(len(batch))  # The last row may be half written, so it is yet to come.
    return source.position()


def _first_since(source: FileSource, seconds: float, reader: Reader) -> Any:
    if source.preview is not None:
        preview = reader.paths.flat_preview(source.preview) if reader.nested else source.preview
        columns = dict.fromkeys(name for message in preview.sample for name in message.record)
        if found := names.matches(reader.roles.time, columns):
            reader.times.survey(preview, found[0])
    has_rows = has_times = False
    for batch in _batches(source):
        for n, message in enumerate(batch):
            if (time := _time(message, reader)) >= seconds:
                return source.position(len(batch) - n)
            has_rows = True
            has_times = has_times or not math.isnan(time)
    if has_rows and not has_times:
        raise start_at.refusal(source.shown, f"no row has a time in {names.shown(reader.roles.time)}")
    return source.position()


def _time(message: Message, reader: Reader) -> float:
    record, name = (reader.paths.flatten(message) if reader.nested else message).record, reader.roles.time
    with contextlib.suppress(RecordError, IndexError):
        return reader.times.read(record[names.matches(name, record)[0]], name, decimal_comma=message.cells)
    return math.nan
