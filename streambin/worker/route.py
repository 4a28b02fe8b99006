"""From a job's options to its source, its sinks, its history and the store of its checkpoints."""

import dataclasses
import os
import threading
import urllib.parse
from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard, cast

from streambin.connectors import files, published, sources, start_at
from streambin.connectors.brokers import address, bodies
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.base import BrokerSink
from streambin.connectors.brokers.retrying import RetryingSink, RetryingSource
from streambin.connectors.brokers.store import BrokerStore
from streambin.connectors.files import guard, start_position
from streambin.connectors.files.dead_letters import DeadLetterFile
from streambin.connectors.files.history import HistoryFile
from streambin.connectors.files.sink import FileSink, StreamSink
from streambin.connectors.objects import Discard, FunctionSink
from streambin.connectors.protocols import ColumnSink, Message, Sink, Source, Store, Tabular
from streambin.errors import RecordError, StreambinError, log, option
from streambin.formats import codec
from streambin.job.job import Job
from streambin.pipeline.checkpoint import Checkpoint, remember
from streambin.pipeline.feed import Destination, Feed, Screen
from streambin.pipeline.waiting import Wait
from streambin.schema.batch import BinnedColumns, ColumnBatch
from streambin.schema.preview import TOPIC, Heading, Preview
from streambin.snapshots import storage
from streambin.snapshots.migrations import version_2_frozen_files
from streambin.snapshots.state_file import FileStore
from streambin.worker import topic_fields
from streambin.worker.history import (
    SECONDS_BEFORE_QUEUE,
    FileHistory,
    History,
    SinkHistory,
    TransactionHistory,
)
from streambin.worker.made_fields import MadeFields
from streambin.worker.published_history import PublishedHistory
from streambin.worker.queues import Queues, is_file
from streambin.worker.table_columns import TableColumns


class Route:
    """The connectors of one run, with the `feed` between them. Making a route opens nothing.

    Setting `stop` ends the waiting of those that retry.
    """

    def __init__(self, job: Job, stop: threading.Event) -> None:
        self.job, self.stop = job, stop
        self.state_path = None if job.state is None else os.fspath(job.state)
        if address.parse(self.state_path) is not None:
            raise StreambinError(f"{option('state')} must be a file, and not a queue")
        self._queues = queues = Queues(job)
        if job.subscribe is not None and self.state_path is None:
            self.state_path = self._file_of_place()
        self.publish, self.subscribe = self._model_place("publish"), self._model_place("subscribe")
        self._start = start_at.start(job.start_at)
        self.reads_queue = bool(queues.sources)
        self.is_shared = queues.is_shared
        self.resumed = False
        """Whether the source was opened at a position."""
        self.source = self._make_source()
        self._check_files_apart()

        sets_aside = job.rejects is not None or self.reads_queue
        options = dataclasses.replace(job.field_options, sets_aside=sets_aside)
        wait = cast(Wait | None, job.wait)
        self.feed = Feed(
            sources.options_for(self.source, options), job.classes, wait, job.unlabelled, job.serving
        )

        self._file: StreamSink | None = None
        self._screen: Screen | None = None
        self._table = TableColumns(self.feed, adds_position=self.reads_queue)
        self.output = self._make_output()
        self.rejects = self._make_rejects() if sets_aside else None
        self.sinks = [self.output] if self.rejects is None else [self.output, self.rejects]
        # A broker has headers for an output's position, and a `Sink` sees its origin. Others need a field.
        self._adds_position = self.reads_queue and queues.output is None
        self._adds_position &= callable(job.to) or _is_path(job.to)

        self.frozen_snapshot: bytes | None = None
        """The model of a frozen run."""
        self.version: int | None = None
        """Its version, if the run subscribes."""
        if job.frozen and self.state_path is not None and job.subscribe is None:
            self.frozen_snapshot = storage.read(self.state_path)
        self.store = self._make_store()
        self.history: History | None = None
        """That of the job's own outputs."""
        self.published_history: PublishedHistory | None = None
        if job.history is not None and job.publish is not None:
            self.published_history = self._make_published_history(job.history)
        elif job.history is not None:
            self.history = self._make_history(job.history)
        self.feed.history = self.history if job.subscribe is None else _PublishedVersion(self)

    def _file_of_place(self) -> str | None:
        """Return where a subscriber keeps its place, if it needs a file for that and was given none."""
        job, queues = self.job, self._queues
        if not (queues.sources or job.follow) or queues.transaction is not None:
            return None
        if not is_file(job.to):
            raise StreambinError(
                f"name a file for this worker's place with {option('state')}, or a restart could not tell"
                " what it has binned already"
            )
        return f"{os.fspath(job.to)}.place"

    def _model_place(self, argument: str) -> published.Spec | None:
        """Return the file or the topic that an option names. A topic inherits the login of a queue."""
        spec = getattr(self.job, argument)
        if spec is None or (topic := published.topic_of(spec)) is None:
            return cast(sources.Path | None, spec)
        return self._queues.apart(argument, topic, address.parse(self.job.history))

    def _make_source(self) -> Source:
        job, queues = self.job, self._queues
        assert job.source is not None
        if not self.reads_queue:
            source = sources.local(job.source, job.reading, self.state_path)
        else:
            source = queues.source()
            # With a transaction the worker starts over instead, since the checkpoint may have gone back too.
            if queues.transaction is None:
                source = RetryingSource(source, self.stop)
                if self.state_path is None:
                    problem = "so the model and its place in the queue end with this run"
                    log.warning("there is no %s, %s", option("state"), problem)
            patience = self.stop if queues.transaction is None else None
            source = bodies.decoded(source, queues.sources[0], patience, job.codec)
        if job.follow:
            return files.followed(source, job.reading, self.state_path, stop_at_end=job.stop_at_end)
        return source

    def _check_files_apart(self) -> None:
        job = self.job
        read = {"source": job.source, "job": job.config, "rules": job.rules}
        written = self._destinations()
        if job.subscribe is not None:
            read["model"] = job.subscribe
            written = {"state": self.state_path} | written
        elif job.frozen:
            read["state"] = job.state
        else:
            written = {"state": job.state} | written
        guard.check_apart(written=written, read=read)

    def check_destinations(self, state: Checkpoint) -> None:
        """Refuse a destination that does not go with the restored state."""
        if self.reads_queue and self.table_format() and self.feed.discretizer.output == "onehot":
            raise StreambinError("a queue's one-hot output has no fixed columns: write to a .jsonl file")
        writes_avro = self._queues.output is not None and self._queues.output.ours.get("format") == "avro"
        if writes_avro and self.feed.discretizer.output == "onehot":
            raise StreambinError("one-hot output has no fixed fields for an Avro schema: write it as JSON")
        if self.state_path is not None:
            # A job may have read what it wrote itself.
            learned = state.sources.keys() - state.sinks.keys()
            guard.check_not_learned(self._destinations(), self.state_path, learned)

    def _destinations(self) -> dict[str, Any]:
        rejects = self._queues.rejects_file or self.job.rejects
        job = self.job
        return {"output": job.to, "rejects": rejects, "history": job.history, "published model": job.publish}

    def _make_output(self) -> Sink:
        job, place = self.job, self._queues.output
        if place is not None:
            sink = self._retrying(self._broker_sink(place, self.source.name, job.codec), place)
        elif job.to is None:
            sink = Discard()
        elif _is_path(job.to):
            sink = self._file = self._table.sink = self._file_sink(job.to, describe=self._table.heading)
        else:
            sink = _as_sink(job.to)
        self._screen = sink if isinstance(sink, Screen) else None
        return sink

    def _make_rejects(self) -> Sink:
        spec, place = self.job.rejects, self._queues.rejects
        if place is not None:
            return self._retrying(self._broker_sink(place, self.source.name), place)
        if self._queues.rejects_file is not None:
            return DeadLetterFile(self._queues.rejects_file)
        if _is_path(spec):
            return self._file_sink(spec, output=self._file.path if self._file else None)
        return _as_sink(spec)

    def _make_history(self, spec: Any) -> History:
        if (place := self._queues.history(spec)) is not None:
            sink = self._retrying(self._broker_sink(place, "history"), place)
            if isinstance(self.store, BrokerStore) and self._queues.transaction_for(place) is not None:
                return TransactionHistory(sink, self.feed, self.store)
            return SinkHistory(sink, self.feed, SECONDS_BEFORE_QUEUE)
        file = self._history_sink(spec)
        if not isinstance(file, HistoryFile):
            return SinkHistory(file, self.feed)
        rewrites = (
            isinstance(self.output, FileSink) and isinstance(self.source, Tabular) and self.source.replays
        )
        return FileHistory(file, self.feed, replays=rewrites or self._queues.transaction is not None)

    def _make_published_history(self, spec: Any) -> PublishedHistory:
        if self.job.to is not None:
            raise StreambinError(
                f"one {option('history')} cannot decode both this job's outputs and its subscribers', whose"
                f" versions differ: leave out {option('to')}, and let a subscriber write those outputs"
            )
        return PublishedHistory(self._history_sink(spec), self.feed)

    def _history_sink(self, spec: Any) -> Sink | HistoryFile:
        """Return a destination for a history, outside any transaction."""
        if (place := self._queues.history(spec)) is not None:
            return RetryingSink(place.connectors().Sink(place, "history", None), self.stop)
        if not _is_path(spec):
            return _as_sink(spec)
        ends: dict[str, Any] = {"output": self.job.to, "rejects": self.job.rejects}
        paths = {role: os.fspath(path) for role, path in ends.items() if _is_path(path)}
        return files.history_sink(os.fspath(spec), self.source, self.state_path, paths)

    def _make_store(self) -> Store | None:
        path, transaction = self.state_path, self._queues.transaction
        if self.frozen_snapshot is not None:
            # The state is left alone, but a restart must still find its place in a queue or a log.
            keeps_place = (self.reads_queue or self.job.follow) and transaction is None
            path = self._file_of_frozen_place() if keeps_place else None
        store = None if path is None else FileStore(path)
        if transaction is None:
            return store
        return BrokerStore(transaction, store, self._queues.job_name, has_sink=self.job.to is not None)

    def _file_of_frozen_place(self) -> str:
        """Return `STATE.JOB.frozen`. A job that follows a file is named after its ends, less any password."""

        def path_with(to: object) -> str:
            ends = [os.path.basename(str(end)) for end in (self.job.source, to) if _is_path(end)]
            name = self._queues.job_name or "-to-".join(ends)
            return f"{self.state_path}.{urllib.parse.quote(name, safe='')}.frozen"

        to = self.job.to
        path = path_with(to if self._queues.output is None else address.redact(str(to)))
        version_2_frozen_files.rename(path_with(to), path)
        return path

    def _broker_sink(self, place: Address, sender: str, own_codec: object = None) -> Sink:
        transaction = self._queues.transaction_for(place)
        sink: BrokerSink = place.connectors().Sink(place, sender, transaction)
        patience = self.stop if transaction is None else None
        sink.encode = bodies.encoder(place, patience, MadeFields(self.feed), own_codec)
        return sink

    def _retrying(self, sink: Any, place: Address) -> Sink:
        """Within a transaction, it is the worker that tries again."""
        return RetryingSink(sink, self.stop) if self._queues.transaction_for(place) is None else sink

    def _file_sink(self, path: sources.Path, **role: Any) -> StreamSink:
        escape = self.job.escape_formulas
        return files.file_sink(os.fspath(path), self.source, self.state_path, escape=escape, **role)

    # Reading.

    def open_source(self, positions: dict[str, Any]) -> None:
        """Open the source at a checkpoint's positions. Each queue has its own, so that others may join it."""
        names = [queue.name for queue in self._queues.sources] or [self.source.name]
        new = [name for name in names if name not in positions]
        self.resumed = len(new) < len(names)
        if self.resumed and new:
            log.warning("the job keeps its place, and reads %s from the oldest message", " and ".join(new))
        if self.resumed and self._start is not None:
            log.info("the job goes on from its checkpoint: %s is only for its first run", option("start_at"))
        start = None if self.resumed else self._start
        places = positions if start is None else dict.fromkeys(names, start)
        if start is not None and not self.reads_queue:
            kept = self.store is not None
            self.source.open(start_position.position_at(self.source, start, self.feed.reader, kept=kept))
        else:
            self.source.open(places if len(names) > 1 else places.get(self.source.name))
        if start is not None or self.reads_queue:
            self.note_position(positions)  # The first commit holds it, so a restart begins at the same place.

    def note_position(self, positions: dict[str, Any], unused: int = 0) -> None:
        """Add the source's position, before the last `unused` messages, to those of a checkpoint."""
        position = self.source.position(unused)
        by_name = position if len(self._queues.sources) > 1 else {self.source.name: position}
        for name, own in by_name.items():
            remember(positions, name, own)

    def read(self) -> Sequence[Message] | None:
        batch = sources.read(self.source, self.feed.reader, self.survey)
        if batch and self.reads_queue and TOPIC in self.feed.roles.by:
            topic_fields.add(batch, {queue.name: queue.queue for queue in self._queues.sources})
        return batch

    def survey(self, preview: Preview, twin: Feed | None = None) -> None:
        """Show the source to the feed or to its `twin`. A table's header must have room for the last row."""
        is_table = self._file is not None and self._file.format(Heading({}, preview)) != "jsonl"
        every_field = is_table and preview.header is None and preview.finished
        (twin or self.feed).survey(preview, every_field=every_field)

    # Writing.

    def table_format(self) -> str | None:
        """Return the format of an output with fixed columns, and None for one that takes whole records."""
        if self._file is None:
            return None
        format = self._file.format(Heading({}, self.feed.reader.preview))
        return None if format == "jsonl" else format

    def destination(self, batch: Sequence[Message]) -> Destination:
        format, output = self.table_format(), self.output
        keeps_unread = (
            isinstance(batch, ColumnBatch) and isinstance(output, ColumnSink) and output.keeps_unread(batch)
        )
        discards = isinstance(output, Discard) and self.publish is not None
        screen = self._table if format is not None and self._table.is_needed else self._screen
        return Destination(
            format is not None, format not in (None, "parquet"), screen, keeps_unread, discards
        )

    def has_rows_to_repeat(self, checkpoint: Checkpoint) -> bool:
        """Tell whether a killed run has left rows in the output file that this one must write the same."""
        output = self.output
        if not (isinstance(output, FileSink) and isinstance(self.source, Tabular) and self.source.replays):
            return False
        size, *_ = checkpoint.sinks.get(output.name) or [None]  # Parquet has no size, and no such rows.
        return isinstance(size, int) and os.path.isfile(output.path) and os.path.getsize(output.path) > size

    def write(self, outputs: list[Message] | BinnedColumns) -> None:
        if isinstance(outputs, BinnedColumns):
            if isinstance(self.output, ColumnSink):
                self.output.write_columns(outputs)
                return
            outputs = outputs.messages()
        if self._adds_position:
            for message in outputs:
                message.record[codec.POSITION] = codec.position(message, self.source.name)
        self.output.write(outputs)

    def set_aside(self, rejects: list[tuple[Message, RecordError]]) -> None:
        assert self.rejects is not None
        self.rejects.write([codec.dead_letter(one, str(error), self.source.name) for one, error in rejects])


class _PublishedVersion:
    """Gives every output the version of the model that the route has."""

    asked_by = "subscribe"

    def __init__(self, route: Route) -> None:
        self._route = route

    def version_of(self, x: Mapping[Any, Any]) -> int:
        assert self._route.version is not None
        return self._route.version

    def dropped(self) -> None:
        pass


def _as_sink(spec: Any) -> Sink:
    return FunctionSink(spec) if callable(spec) else spec


def _is_path(spec: object) -> TypeGuard[sources.Path]:
    return isinstance(spec, str | os.PathLike)
