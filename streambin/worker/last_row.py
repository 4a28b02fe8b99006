"""Taking back the last row of a file, if it turns out to have been half written.

Nothing tells a finished file with no last line feed from one that is being written. So such a row is binned
and learned like any other, and the checkpoint keeps a copy of itself from just before it, in `undo`. If
the next run finds that the row has grown, it goes back to that copy and reads the row again. `undo` holds:

checkpoint  The copy, as bytes.
model       A hash of the model after the row. If it has changed since, going back would lose that change.
digest      The hash of the file's lines, with the row as it was read.
in_quotes   Whether the text ended inside a quoted cell.
rowless     The source's name if the unfinished text gave no row, and so is always read again. Or else None.
"""

import contextlib
import dataclasses
from collections.abc import Iterator

from streambin.connectors.files.position import START, marks_of
from streambin.connectors.files.sink import FileSink
from streambin.connectors.files.source import FileSource
from streambin.core.limits import MAX_SNAPSHOT_BYTES
from streambin.errors import log
from streambin.pipeline.checkpoint import Checkpoint, remember
from streambin.worker.checkpointer import Checkpointer
from streambin.worker.route import Route


class LastRow:
    """Writes a checkpoint's `undo` while a file's last row is in doubt, and uses it if the row has grown."""

    def __init__(self, route: Route, checkpointer: Checkpointer) -> None:
        self._route, self._feed = route, route.feed
        self._checkpointer = checkpointer

    def open_source(self) -> bool:
        """Open the source. Return False if a row was taken back: then restore the model, and call again."""
        route, checkpoint, reader = self._route, self._checkpointer.checkpoint, self._feed.reader
        source, undo = route.source, checkpoint.undo
        if isinstance(source, FileSource):
            source.known, source.relearns = checkpoint.sources, route.job.relearn
            self._first_fields = reader.state()
        route.open_source(checkpoint.sources)
        if not (undo and isinstance(source, FileSource)):
            return True
        rowless = undo["rowless"] == source.name
        if not (rowless or source.has_outgrown(undo["digest"], in_quotes=undo["in_quotes"])):
            return True
        if undo["model"] != checkpoint.fingerprint():
            return True  # It was changed since, and going back would lose that.
        earlier = Checkpoint.from_bytes(undo["checkpoint"])
        for sink in route.sinks:
            if isinstance(sink, FileSink):
                sink.take_back(checkpoint.sinks.get(sink.name), earlier.sinks.get(sink.name))
        self._checkpointer.save(undo["checkpoint"], self._checkpointer.counts)
        if not rowless:
            log.warning("%s was read with its last row half written: that row is done again", source.shown)
        return False

    @contextlib.contextmanager
    def reversible(self, *, has_rows: bool) -> Iterator[None]:
        """Wrap the work on a batch, so that it can be taken back if it is a row that may be half written."""
        route, checkpoint = self._route, self._checkpointer.checkpoint
        source = route.source
        if has_rows:
            checkpoint.undo = None
        if route.store is None or not isinstance(source, FileSource) or (doubt := source.doubt) is None:
            yield
            return
        # With no whole row before it, the half one has also decided what the columns hold.
        fields = self._first_fields if doubt.sure == START else self._feed.reader.state()
        sources = dict(checkpoint.sources)
        remember(sources, source.name, source.position_at(doubt.sure))
        sinks = checkpoint.sinks | {sink.name: sink.flush() for sink in route.sinks}
        before = dataclasses.replace(
            checkpoint, fields=fields, sources=sources, sinks=sinks, undo=None
        ).to_bytes()
        yield
        # A checkpoint then holds the model twice, and must keep some room.
        if 3 * len(before) < MAX_SNAPSHOT_BYTES:
            checkpoint.undo = {
                "checkpoint": before,
                "model": checkpoint.fingerprint(),
                "digest": marks_of(source.position())[0].digest,
                "in_quotes": doubt.in_quotes,
                "rowless": None if has_rows else source.name,
            }
