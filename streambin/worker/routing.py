"""From what the user named to the connectors of one run, and the place of its checkpoints."""

import functools
import os
import threading
import urllib.parse
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from streambin import formats
from streambin.connectors import files, sources, start_at
from streambin.connectors.brokers import address, merged
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.retrying import RetryingSink, RetryingSource
from streambin.connectors.brokers.store import BrokerStore
from streambin.connectors.files import start_position
from streambin.connectors.files.history import HistoryFile
from streambin.connectors.files.sink import FileSink
from streambin.connectors.objects import FunctionSink
from streambin.connectors.protocols import Screen, Sink, Source, Store, Tabular
from streambin.errors import StreambinError, log, option
from streambin.formats.layout import Reading
from streambin.pipeline.checkpoint import remember
from streambin.schema import added
from streambin.schema.fields import Fields
from streambin.snapshots import storage
from streambin.snapshots.state_file import FileStore
from streambin.worker.history import FileHistory, History, SinkHistory
from streambin.worker.queue_table import QueueTable

SinkLike: TypeAlias = sources.Path | Sink | Callable[[dict[Any, Any]], object]


class Queues(NamedTuple):
    """The options of queues. A file that grows shares some."""

    stop_at_end: bool
    accept_gap: bool
    job: str | None
    source_options: sources.Options
    sink_options: sources.Options
    start_at: Any = None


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
        history: SinkLike | None = None,
        follow: bool = False,
    ) -> None:
        self._file_sink = functools.partial(files.file_sink, escape=escape_formulas)
        self.fields, self.frozen, self.stop = fields, fields.roles.frozen, stop
        self._state = None if state is None else os.fspath(state)
        if address.parse(self._state) is not None:
            raise StreambinError(f"{option('state')} must be a file, and not a queue")
        self._transaction: Any = None
        self._file: str | None = None
        self._origins, self._output, dead = _addresses(source, to, rejects, queues)
        self.queue = bool(self._origins)
        self._start = start_at.start(queues.start_at)
        self.resumed = False
        """Whether the source was opened at a position."""
        self.stamps = self.queue and self._output is None and (callable(to) or _is_path(to))
        """Whether outputs get their position as a field. A broker has headers, and a `Sink` sees origins."""
        path = self._state
        self.state, self.follows = path, follow
        if not self._origins:
            self.source = sources.local(source, fields, reading, path)
        else:
            job = _job(self._origins[0], self._output, queues)
            self.source = self._queue_source(job, queues)
        if follow:
            self.source = files.followed(self.source, reading, path, stop_at_end=queues.stop_at_end)
            job = queues.job or "-to-".join(
                os.path.basename(str(end)) for end in (source, to) if _is_path(end)
            )

        self.screen: Screen | None = None
        self.sinks: list[Sink] = []
        """Where the outputs go, and then the dead letters, if they go anywhere."""
        self._add_sink(to, self._output)
        if rejects is not None or dead is not None:
            self._add_sink(rejects, dead)
            fields.carries_on = True
        self.history = None if history is None else self._history(history, to, rejects, dead)

        self.snapshot = storage.read(path) if self.frozen and path is not None else None
        """The model of a frozen run."""
        if self.snapshot is not None:
            # The state is left alone, but a restart must still find its place in a queue or a log.
            keeps_place = (self.queue or follow) and self._transaction is None
            path = f"{path}.{urllib.parse.quote(job, safe='')}.frozen" if keeps_place else None
        self.store: Store | None = None if path is None else FileStore(path)
        if self._transaction is not None:
            self.store = BrokerStore(self._transaction, self.store)

    def open_source(self, positions: dict[str, Any]) -> None:
        """Open the source at a checkpoint's positions. Each queue has its own, so that others may join it."""
        names = [origin.name for origin in self._origins] or [self.source.name]
        new = [name for name in names if name not in positions]
        self.resumed = len(new) < len(names)
        if self.resumed and new:
            log.warning("the job keeps its place, and reads %s from the oldest message", " and ".join(new))
        if self.resumed and self._start is not None:
            log.info("the job goes on from its checkpoint: %s is only for its first run", option("start_at"))
        start = None if self.resumed else self._start
        places = positions if start is None else dict.fromkeys(names, start)
        first = places if len(names) > 1 else places.get(self.source.name)
        if start is not None and not self.queue:
            first = start_position.position_at(self.source, start, self.fields, kept=self.store is not None)
        self.source.open(first)
        if start is not None or self.queue:
            self.note_position(positions)  # The first commit holds it, so a restart begins at the same place.

    def note_position(self, positions: dict[str, Any], unused: int = 0) -> None:
        position = self.source.position(unused)
        for name, own in position.items() if len(self._origins) > 1 else [(self.source.name, position)]:
            remember(positions, name, own)

    def _queue_source(self, job: str, queues: Queues) -> Source:
        self._transaction = _transaction(self._origins[0], self._output, job)
        if self._transaction is None and self._state is None:
            log.warning(
                "there is no %s, so the model and its place in the queue end with this run", option("state")
            )
        source = merged.source(
            self._origins, job, stop_at_end=queues.stop_at_end, accept_gap=queues.accept_gap
        )
        # With a transaction the worker reloads instead, since the checkpoint may have gone back too.
        return source if self._transaction else RetryingSource(source, self.stop)

    def _history(self, spec: Any, to: Any, rejects: Any, dead: Address | None) -> History:
        self.fields.added[added.VERSION] = "history"
        if (place := address.parse(spec)) is not None:
            place.require_one()
            others = list(filter(None, [self._output, *self._origins, dead]))
            if any(other.holds(place) for other in others):
                raise StreambinError(f"{option('history')} needs a queue of its own")
            place = functools.reduce(Address.inherit, others, place)
            transaction = self._transaction if self._output and place.beside(self._output) else None
            sink = place.connectors().Sink(place, "history", transaction)
            sink = RetryingSink(sink, self.stop) if transaction is None else sink
            return SinkHistory(sink, self.fields, atomic=transaction is not None)
        if not _is_path(spec):
            return SinkHistory(FunctionSink(spec) if callable(spec) else spec, self.fields, atomic=False)
        taken = {"output": to, "rejects": rejects}
        paths = {role: os.fspath(path) for role, path in taken.items() if _is_path(path)}
        file = files.history_sink(os.fspath(spec), self.source, self._state, paths)
        if not isinstance(file, HistoryFile):
            return SinkHistory(file, self.fields, atomic=False)
        rewrites = isinstance(self.sinks[0], FileSink) and isinstance(self.source, Tabular)
        rewrites = rewrites and self.source.replays
        return FileHistory(file, self.fields, replays=rewrites or self._transaction is not None)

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
                sink = QueueTable(sink, self.fields)
        else:
            sink = self._file_sink(os.fspath(spec), self.source, self._state, output=self._file)
        if first and isinstance(sink, Screen):
            self.screen = sink
        self.sinks.append(RetryingSink(sink, self.stop) if place and transaction is None else sink)


def broker_store(source: str, to: str | None, state: str | None, queues: Queues) -> tuple[Store, str]:
    """Return the store of a job that keeps its checkpoint in a broker, and its name for messages."""
    origins, output, _ = _addresses(source, to, None, queues)
    for origin in origins[:1]:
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
) -> tuple[list[Address], Address | None, Address | None]:
    """Return the addresses of those that are queues. The first source names the job and its dead letters."""
    origin, output = address.parse(source, queues.source_options), address.parse(to, queues.sink_options)
    dead, origins = address.parse(rejects), origin.parts() if origin else []
    origin = origins[0] if origins else None
    if origin is not None and rejects is None:
        dead = origin.rejects()
    if origin is not None and output is not None:
        output = output.inherit(origin)
    for other in filter(None, [output, origin]):
        dead = dead and dead.inherit(other)
    for place, name, others in ((output, "to", origins), (dead, "rejects", [*origins, output])):
        if place is not None:
            place.require_one()
            if any(other and other.holds(place) for other in others):
                raise StreambinError(
                    "the source, the sink and the dead-letter destination must be different queues:"
                    f" name another than {place.queue} with {option(name)}"
                )
    return origins, output, dead
