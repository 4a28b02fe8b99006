"""From what the user named to the connectors of one run, and the place of its checkpoints."""

import contextlib
import dataclasses
import importlib
import logging
import os
import threading
import urllib.parse
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, cast

from streambin.connectors import files
from streambin.connectors.brokers import adapters, address
from streambin.connectors.brokers.address import Address
from streambin.connectors.files.source import format_of
from streambin.connectors.objects import FunctionSink, IterableSource
from streambin.connectors.protocols import Message, Screen, Sink, Source, Store
from streambin.errors import RecordError, StreambinError, needs_extra
from streambin.schema.fields import Fields
from streambin.snapshots import storage

log = logging.getLogger("streambin")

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
    stop: threading.Event
    queue: bool
    """Whether the source is a broker."""
    frozen: bool
    rejects: Sink | None = None
    screen: Screen | None = None
    store: Store | None = None
    snapshot: bytes | None = None
    """The model of a frozen run."""

    @property
    def sinks(self) -> list[Sink]:
        return [self.sink] if self.rejects is None else [self.sink, self.rejects]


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
    path = None if state is None else os.fspath(state)
    stop = stop or threading.Event()
    origin, output, dead = _addresses(source, to, rejects, source_options, sink_options)
    transaction = None
    if origin is None:
        reader = _local_source(source, fields, path, file_options)
    else:
        job = job or (origin.queue if output is None else f"{origin.queue}-to-{output.queue}")
        if output is not None and output.kind == origin.kind and origin.kind != "rabbitmq":
            transaction = _broker(output).Transaction(output, job)
        elif path is None:
            log.warning("there is no --state, so the model and its place in the queue end with this run")
        reader = _broker(origin).Source(origin, job, stop_at_end=stop_at_end, accept_gap=accept_gap)
        if transaction is None:
            # With a transaction the worker reloads instead, since the checkpoint may have gone back too.
            reader = _retrying().RetryingSource(reader, stop)

    def sink(spec: SinkLike | None, place: Address | None) -> Any:
        if place is None:
            return _local_sink(spec, reader, path)
        joins = output is not None and place.beside(output)
        return _broker(place).Sink(place, reader.name, transaction if joins else None)

    def lasting(sink: Any, place: Address | None) -> Any:
        return sink if place is None or sink.in_transaction else _retrying().RetryingSink(sink, stop)

    writer = sink(to, output)
    if origin is not None and output is None:
        writer = _positioned(writer, to, reader.name, fields)
    chosen = Route(fields, reader, lasting(writer, output), stop, origin is not None, frozen)
    chosen.screen = writer if isinstance(writer, Screen) else None
    if rejects is not None or dead is not None:
        chosen.rejects = lasting(sink(rejects, dead), dead)

    if frozen and path is not None:
        chosen.snapshot = storage.read(path)
        # The state is left alone, but a restart must still find its place in a queue.
        keeps_place = origin is not None and transaction is None
        path = f"{path}.{urllib.parse.quote(str(job), safe='')}.frozen" if keeps_place else None
    chosen.store = None if path is None else files.FileStore(path)
    if transaction is not None:
        chosen.store = adapters.BrokerStore(transaction, chosen.store)
    return chosen


def _addresses(
    source: object, to: object, rejects: object, source_options: Options, sink_options: Options
) -> tuple[Address | None, Address | None, Address | None]:
    """Return the addresses of those that are queues."""
    origin, output, dead = (
        _address(source, source_options),
        _address(to, sink_options),
        _address(rejects, None),
    )
    if origin is not None and rejects is None:
        dead = dataclasses.replace(origin, queue=f"{origin.queue}.rejects", ours={})
    if origin is not None and output is not None:
        output = output.inherit(origin)
    for other in filter(None, [output, origin]):
        dead = dead and dead.inherit(other)
    places = [(place.hosts, place.name) for place in (origin, output, dead) if place is not None]
    if len(set(places)) < len(places):
        raise StreambinError("the source, the sink and the dead-letter destination must be different queues")
    return origin, output, dead


def _address(spec: object, options: Options) -> Address | None:
    if address.is_url(spec):
        return address.parse(str(spec), options)
    if options:
        raise StreambinError("source and sink options are for a queue's client, and this is not a queue")
    return None


def _broker(place: Address) -> Any:
    with needs_extra(place.kind):
        _retrying()
        return importlib.import_module(f"streambin.connectors.brokers.{place.kind}")


def _retrying() -> Any:
    return importlib.import_module("streambin.connectors.brokers.retrying")


def _local_source(source: SourceLike, fields: Fields, state: str | None, file_options: Options) -> Source:
    if isinstance(source, str | os.PathLike):
        return files.file_source(os.fspath(source), fields=fields, state_path=state, **(file_options or {}))
    if hasattr(source, "committed"):
        return cast(Source, source)
    return IterableSource(source)


def _local_sink(to: SinkLike | None, source: Source, state: str | None) -> Sink:
    if to is None or isinstance(to, str | os.PathLike):
        return files.file_sink(None if to is None else os.fspath(to), source=source, state_path=state)
    return FunctionSink(to) if callable(to) else to


def _positioned(sink: Sink, to: SinkLike | None, source: str, fields: Fields) -> Sink:
    if sink is to:
        return sink  # The user's own sink sees each message's origin.
    if isinstance(to, str | os.PathLike) and format_of(os.fspath(to)) in ("csv", "tsv"):
        return adapters.Tabulated(sink, source, fields)
    return adapters.Positioned(sink, source)


def where(source: Source, message: Message) -> str:
    """Return the place of `message` in words."""
    return f"{source.name}, {'row' if isinstance(message.origin, int) else 'position'} {message.origin}"


def records(
    source: SourceLike, *, stop_at_end: bool = False, accept_gap: bool = False, options: Options = None
) -> Iterator[dict[Any, Any]]:
    """Yield the records of any source as dicts, with the numbers in text cells read as numbers.

    Nothing is checkpointed: reading starts at the first record, and an ordinary RabbitMQ queue has each
    batch acknowledged once all of it was taken. A bad message raises a ValueError in a file; on a queue it
    is logged and passed over.

    Parameters
    ----------
    source
        A path, `"-"`, `"river:NAME"`, a queue's URL, a `Source`, or an iterable of dicts.
    stop_at_end
        End once a queue is drained, instead of waiting for more.
    accept_gap
        Carry on when a queue drops messages before they are read.
    options
        Settings for a queue's client.

    Examples
    --------
    >>> from streambin.connectors import records
    >>> next(records("river:Phishing"))["https"]
    0.0
    """
    fields, origin = Fields(), _address(source, options)
    if origin is None:
        reader = _local_source(source, fields, None, None)
    else:
        reader = _broker(origin).Source(origin, None, stop_at_end=stop_at_end, accept_gap=accept_gap)
        reader = _retrying().RetryingSource(reader, threading.Event())
    with contextlib.closing(reader):
        reader.open(None)
        while (batch := reader.read()) is not None:
            for message in batch:
                try:
                    if message.error is not None:
                        raise RecordError(message.error)
                    record = fields.decode(message)
                except RecordError as error:
                    if origin is None:
                        raise RecordError(f"{where(reader, message)}: {error}") from None
                    log.warning("%s is passed over: %s", where(reader, message), error)
                else:
                    yield record
            reader.committed()
