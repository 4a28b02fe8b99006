"""From what the user named to the connectors of one run, and the place of its checkpoints."""

import dataclasses
import functools
import os
import threading
import urllib.parse
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from streambin import formats
from streambin.connectors import files, sources
from streambin.connectors.brokers import address
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.retrying import RetryingSink, RetryingSource
from streambin.connectors.brokers.store import BrokerStore
from streambin.connectors.objects import FunctionSink
from streambin.connectors.protocols import Screen, Sink, Source, Store
from streambin.errors import StreambinError, log, option
from streambin.formats.layout import Reading
from streambin.schema.fields import Fields
from streambin.snapshots import storage
from streambin.snapshots.state_file import FileStore
from streambin.worker.tabulated import Tabulated

SinkLike: TypeAlias = sources.Path | Sink | Callable[[dict[Any, Any]], object]


class Queues(NamedTuple):
    """The options that only brokers have."""

    stop_at_end: bool
    accept_gap: bool
    job: str | None
    source_options: sources.Options
    sink_options: sources.Options


class Route:
    """The connectors of one run, not yet opened. Setting `stop` commits and ends the run."""

    def __init__(
        self,
        source: sources.SourceLike,
        to: SinkLike,
        rejects: SinkLike | None,
        state: sources.Path | None,
        fields: Fields,
        reading: Reading,
        queues: Queues,
        stop: threading.Event,
        escape_formulas: bool = False,
    ) -> None:
        self._file_sink = functools.partial(files.file_sink, escape=escape_formulas)
        self.fields, self.frozen, self.stop = fields, fields.roles.frozen, stop
        self._state = None if state is None else os.fspath(state)
        self._transaction: Any = None
        self._file: str | None = None
        origin, self._output, dead = _addresses(source, to, rejects, queues)
        self.queue = origin is not None
        self.stamps = self.queue and self._output is None and (callable(to) or _is_path(to))
        """Whether outputs get their position as a field. A broker has headers, and a `Sink` sees origins."""
        path = self._state
        if origin is None:
            self.source = sources.local(source, fields, reading, path)
        else:
            job = _job(origin, self._output, queues)
            self.source = self._queue_source(origin, job, queues)

        self.screen: Screen | None = None
        self.sinks: list[Sink] = []
        """Where the outputs go, and then the dead letters, if they go anywhere."""
        self._add_sink(to, self._output)
        if rejects is not None or dead is not None:
            self._add_sink(rejects, dead)
            fields.carries_on = True

        self.snapshot = storage.read(path) if self.frozen and path is not None else None
        """The model of a frozen run."""
        if self.snapshot is not None:
            # The state is left alone, but a restart must still find its place in a queue.
            keeps_place = self.queue and self._transaction is None
            path = f"{path}.{urllib.parse.quote(job, safe='')}.frozen" if keeps_place else None
        self.store: Store | None = None if path is None else FileStore(path)
        if self._transaction is not None:
            self.store = BrokerStore(self._transaction, self.store)

    def _queue_source(self, origin: Address, job: str, queues: Queues) -> Source:
        self._transaction = _transaction(origin, self._output, job)
        if self._transaction is None and self._state is None:
            log.warning(
                "there is no %s, so the model and its place in the queue end with this run", option("state")
            )
        kind = origin.connectors().Source
        source = kind(origin, job, stop_at_end=queues.stop_at_end, accept_gap=queues.accept_gap)
        # With a transaction the worker reloads instead, since the checkpoint may have gone back too.
        return source if self._transaction else RetryingSource(source, self.stop)

    def _add_sink(self, spec: Any, place: Address | None) -> None:
        first, transaction = not self.sinks, None
        if place is not None:
            transaction = self._transaction if self._output and place.beside(self._output) else None
            sink = place.connectors().Sink(place, self.source.name, transaction)
        elif not _is_path(spec):
            sink = FunctionSink(spec) if callable(spec) else spec
        elif first:
            sink = self._file_sink(os.fspath(spec), self.source, self._state, describe=self.fields.heading)
            self._file = sink.path
            if self.queue and formats.format_of(sink.path) in ("csv", "tsv", "parquet"):
                sink = Tabulated(sink, self.fields)
        else:
            sink = self._file_sink(os.fspath(spec), self.source, self._state, output=self._file)
        if first and isinstance(sink, Screen):
            self.screen = sink
        self.sinks.append(RetryingSink(sink, self.stop) if place and transaction is None else sink)


def broker_store(source: str, to: str | None, state: str | None, queues: Queues) -> tuple[Store, str]:
    """Return the store of a job that keeps its checkpoint in a broker, and its name for messages."""
    origin, output, _ = _addresses(source, to, None, queues)
    if origin is not None:
        job = _job(origin, output, queues)
        if (transaction := _transaction(origin, output, job)) is not None:
            return BrokerStore(transaction, None if state is None else FileStore(state)), f"the job {job}"
    raise StreambinError(
        "only a job from Kafka to Kafka or from Redis to Redis has its checkpoint in the broker: give its"
        f" source and {option('to')}, or else the state file alone"
    )


def may_be_a_copy(notes: dict[str, Any]) -> bool:
    """Tell whether a checkpoint was last written by a job that keeps its own in a broker."""
    sources, sinks = ([name.partition(":")[0] for name, _ in notes[side]] for side in ("sources", "sinks"))
    return any(kind in ("kafka", "redis") and set(sinks) <= {kind} for kind in sources[-1:])


def _job(origin: Address, output: Address | None, queues: Queues) -> str:
    return queues.job or origin.queue + (f"-to-{output.queue}" if output else "")


def _transaction(origin: Address, output: Address | None, job: str) -> Any:
    if output and output.kind == origin.kind and hasattr(origin.connectors(), "Transaction"):
        return origin.connectors().Transaction(output, job)
    return None


def _is_path(spec: object) -> bool:
    return isinstance(spec, str | os.PathLike)


def _addresses(
    source: object, to: object, rejects: object, queues: Queues
) -> tuple[Address | None, Address | None, Address | None]:
    """Return the addresses of those that are queues."""
    origin, output = address.parse(source, queues.source_options), address.parse(to, queues.sink_options)
    dead = address.parse(rejects)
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
