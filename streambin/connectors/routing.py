"""From what the user named to the connectors of one run, and the place of its checkpoints."""

import contextlib
import dataclasses
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, cast

from streambin import snapshot
from streambin.connectors import files
from streambin.connectors.fields import Fields
from streambin.connectors.objects import FunctionSink, IterableSource
from streambin.connectors.protocols import Message, Sink, Source, Store
from streambin.errors import RecordError

Path: TypeAlias = str | os.PathLike[str]
SourceLike: TypeAlias = Path | Source | Iterable[Mapping[Any, Any]]
SinkLike: TypeAlias = Path | Sink | Callable[[dict[Any, Any]], object]
Options: TypeAlias = Mapping[str, Any] | None


@dataclasses.dataclass
class Route:
    """The connectors of one run, not yet opened."""

    fields: Fields
    source: Source
    sink: Sink
    rejects: Sink | None
    store: Store | None
    stop: threading.Event
    frozen: bool = False
    snapshot: bytes | None = None
    """The model of a frozen run."""
    queue: bool = False
    """Whether the source is a broker."""


def route(
    source: SourceLike,
    to: SinkLike | None,
    *,
    fields: Fields,
    state: Path | None = None,
    frozen: bool = False,
    rejects: SinkLike | None = None,
    stop_at_end: bool = False,
    accept_gap: bool = False,
    job: str | None = None,
    source_options: Options = None,
    sink_options: Options = None,
    file_options: Options = None,
    stop: threading.Event | None = None,
) -> Route:
    """Choose the connectors. `to=None` is standard output; setting `stop` commits and ends the run."""
    state = None if state is None else os.fspath(state)
    reader = _source(source, fields, state, file_options)
    return Route(
        fields,
        reader,
        _sink(to, reader, state),
        None if rejects is None else _sink(rejects, reader, state),
        None if frozen or state is None else files.FileStore(state),
        stop or threading.Event(),
        frozen,
        snapshot.read(state) if frozen and state is not None else None,
    )


def _source(source: SourceLike, fields: Fields, state: str | None, file_options: Options) -> Source:
    if isinstance(source, str | os.PathLike):
        return files.file_source(os.fspath(source), fields=fields, state_path=state, **(file_options or {}))
    if hasattr(source, "committed"):
        return cast(Source, source)
    return IterableSource(source)


def _sink(to: SinkLike | None, source: Source, state: str | None) -> Sink:
    if to is None or isinstance(to, str | os.PathLike):
        return files.file_sink(to and os.fspath(to), source=source, state_path=state)
    return FunctionSink(to) if callable(to) else to


def where(source: Source, message: Message) -> str:
    """Return the place of `message` in words."""
    return f"{source.name}, {'row' if isinstance(message.origin, int) else 'position'} {message.origin}"


def records(source: SourceLike) -> Iterator[dict[Any, Any]]:
    """Yield the decoded records of any source."""
    fields = Fields()
    with contextlib.closing(_source(source, fields, None, None)) as reader:
        reader.open(None)
        while (batch := reader.read()) is not None:
            for message in batch:
                try:
                    if message.error is not None:
                        raise RecordError(message.error)
                    record = fields.decode(message)
                except RecordError as error:
                    raise RecordError(f"{where(reader, message)}: {error}") from None
                yield record
