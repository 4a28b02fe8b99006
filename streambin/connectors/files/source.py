"""The rows of a file or a pipe, with a position that recognises the content it was taken in."""

import collections
import contextlib
import dataclasses
import functools
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from streambin import formats
from streambin.connectors.files.position import MAX_FORMER, START, Cursor, Fit, Mark, longest, marks_of
from streambin.connectors.protocols import Message, Tabular
from streambin.errors import StreambinError, log
from streambin.formats.layout import Layout, Reader, Reading
from streambin.formats.lines import Lines
from streambin.schema.batch import ColumnBatch
from streambin.schema.message import MAX_RECORD_BYTES
from streambin.schema.preview import Later

PREVIEW_ROWS = 1000
_PREVIEW_SIZE = MAX_RECORD_BYTES
_MAX_TRAILING = 100
MAX_HEAD = 16 * MAX_RECORD_BYTES
_IDLE = 0.1
READS_PER_BATCH = 32
"""How many reads make a batch of columns, whose fixed cost needs thousands of rows to pay."""


class Doubt(NamedTuple):
    """More text may change how the end of a file reads."""

    sure: Mark
    in_quotes: bool


class FileSource(Tabular):
    """`folder` is where the names of files start from."""

    def __init__(self, path: str, name: str, reading: Reading, folder: str = "") -> None:
        self.path = path
        self.replays = path != "-" and (os.path.isfile(path) or os.path.isdir(path))
        self.shown = "standard input" if path == "-" else path
        self.name = name if self.replays else self.shown
        self.known: Mapping[str, Any] = {}
        """The positions of all the state's sources, among which a renamed file finds its own."""
        self.doubt: Doubt | None = None
        """What there is to doubt in the last read."""
        self._reading = reading
        self._folder = folder
        self._opened = contextlib.ExitStack()
        self._cursor: Cursor | None = None
        self._deadline = 0.0
        self._queued: collections.deque[Sequence[Message]] = collections.deque()
        self._parsed_to = 0  # The number of the last line that the queued batches take.
        self._in_columns = False
        self._failure: StreambinError | None = None

    def open(self, position: Any) -> None:
        self.close()
        self._layout: Layout | None = None
        self._batch: Sequence[Message] = []
        self._taken = 0  # How many of the pending lines the last batch took.
        self._from, self._cut = START, False
        self._former = marks_of(position)
        if self.replays:
            lines = self._open_lines(quiet=True)
            head: list[str] = []
            while not self._read_head(lines, head):
                pass
            self._lay_out(head, lines)
        self._cursor = Cursor(self._open_lines())
        if self.replays:
            self._resume()

    def read(self) -> Sequence[Message] | None:
        cursor = self._cursor
        assert cursor is not None
        cursor.consume(self._taken)
        self._batch, self._taken, self.doubt = [], 0, None
        if self._refuse_cut_row(cursor):
            return self._batch
        if self._layout is None and not self.replays:
            # A pipe's layout waits until here, where the worker can be stopped between two reads.
            if not self._read_head(cursor.lines, cursor.pending):
                return []
            self._lay_out(cursor.pending, cursor.lines)
        else:
            self._read_lines(cursor, _IDLE)
        if self._layout is None:
            return None
        self._parse(self._layout, cursor)
        return None if cursor.lines.ended and not self._batch else self._batch

    def position(self, unused: int = 0) -> Any:
        if not self.replays or self._cursor is None:
            return None
        count = int(self._batch[-unused].origin) - 1 - self._cursor.count if unused else self._taken
        return self.position_at(max(self._cursor.mark(count), self._from, key=lambda mark: mark.lines))

    def position_at(self, mark: Mark) -> list[Any]:
        return [*mark, *map(list, self._former[:MAX_FORMER])]

    def has_outgrown(self, digest: bytes, *, in_quotes: bool) -> bool:
        """Tell, once it is open, whether the file has gone on inside the row that ended with this hash."""
        assert self._cursor is not None
        return self._from.digest == digest and (self._cut or (in_quotes and self._cursor.has(1)))

    def lag(self) -> int | None:
        """Estimate the lines that are left, from the length of those so far."""
        if self._cursor is None or not (share := self.share_read()):
            return None
        return round((self._cursor.count + len(self._cursor.pending)) * (1 / share - 1))

    def share_read(self) -> float | None:
        return self._cursor.lines.share_read() if self._cursor else None

    def close(self) -> None:
        self._opened.close()
        self._cursor = self._failure = None
        self._queued.clear()

    def _open_lines(self, *, quiet: bool = False) -> Reader:
        lines = formats.lines_of(self.path, self._reading, quiet=quiet)
        self._opened.callback(lines.close)
        return lines

    def _refuse_cut_row(self, cursor: Cursor) -> bool:
        if self._cut and cursor.count < self._from.lines and cursor.pending:
            error = "it was half written when an earlier run read it, and is not learned again"
            self._batch, self._taken = [Message({}, cursor.count + 1, True, cursor.pending[0], error)], 1
        return bool(self._batch)

    def _read_lines(self, cursor: Cursor, wait: float) -> None:
        """Add to the pending lines, once those that were parsed have all been handed over."""
        if self._queued:
            return
        if self._failure is not None:
            raise self._failure
        lines = cursor.lines
        cursor.pending += lines.read(wait)
        if not (self._in_columns and isinstance(lines, Lines)):
            return
        try:
            for _ in range(READS_PER_BATCH - 1):
                if lines.ended or not lines.has_more():
                    break
                cursor.pending += lines.read(0)
        except StreambinError as error:
            self._failure = error  # The rows before the damage go first.

    def _parse(self, layout: Layout, cursor: Cursor) -> None:
        """Make the next batch, and note how many of the pending lines it takes."""
        if not self._queued:
            self._queue_batches(layout, cursor)
        self._batch = self._queued.popleft() if self._queued else []
        if self._queued:
            self._taken = int(self._queued[0][0].origin) - 1 - cursor.count
            return
        # Empty rows at the end are not behind us, since the file may grow into them.
        parsed = self._parsed_to - cursor.count
        used = _last_line(self._batch[-1]) - cursor.count if self._batch else 0
        used = min(used, parsed)  # A row of a sheet is one line, whatever breaks its cells hold.
        self._taken = used if parsed - used <= _MAX_TRAILING else parsed

    def _queue_batches(self, layout: Layout, cursor: Cursor) -> None:
        """Parse the rows that no more text could change. At the end, the others are a batch apart."""
        cursor.consume(max(0, min(layout.start - cursor.count, len(cursor.pending))))
        whole = cursor.pending[:-1] if cursor.lines.unended else cursor.pending
        batches, parsed = layout.batches(whole, cursor.count, False)
        if cursor.lines.ended and not batches:
            in_quotes = layout.parse(cursor.pending, cursor.count, False)[1] < len(cursor.pending)
            first = cursor.count <= layout.start
            last_rows, parsed = layout.parse(cursor.pending, cursor.count, True)
            batches = [last_rows]
            if self.replays and (first or last_rows):
                self.doubt = Doubt(START if first else cursor.mark(), in_quotes)
        self._queued.extend(batches)
        self._parsed_to = cursor.count + parsed
        self._in_columns = any(isinstance(batch, ColumnBatch) for batch in batches)

    def _resume(self) -> None:
        """Pass over the rows that the state has read, under this name or under one that they have left."""
        # Any number of files may share a header.
        above = self._layout.start if self._layout else 0
        own = self._former[0] if self._former and self._former[0].lines > above else None
        if own is not None and self._go_to(own):
            del self._former[0]
            return
        self._former = [mark for mark in self._former if mark.lines > above]
        names = {mark: name for name, position in self.known.items() for mark in marks_of(position)}
        marks = [mark for mark in names if mark.lines > above and mark != own]
        if marks and (mark := longest(self.path, self._reading, marks)):
            name = names[mark]
            same = f"{self.path} starts with the {mark.lines:,} lines that were read from {name}"
            if self._is_copy(os.path.join(self._folder, name), mark):
                log.warning("%s, which still has them: as a copy, it is learned again", same)
            elif self._go_to(mark):
                log.warning("%s, so it is taken for that file, and only later rows are read", same)
                return
        if own is not None:
            log.warning(
                "%s has new contents, so it is read from its first row, and any row that it kept is learned "
                "again; if it was rotated, run on the old file's new name for its rows after row %d",
                self.path,
                own.lines,
            )

    def _is_copy(self, other: str, mark: Mark) -> bool:
        apart = (os.path.isfile(other) or os.path.isdir(other)) and not os.path.samefile(other, self.path)
        return apart and longest(other, self._reading, [mark]) is not None

    def _go_to(self, mark: Mark) -> bool:
        assert self._cursor is not None
        if (fit := self._cursor.approach(mark)) is None:
            self._cursor = Cursor(self._open_lines(quiet=True))
            return False
        self._from, self._cut = mark, fit is Fit.CUT
        if not self._cut:
            self._cursor.consume(1)
        self.preview = self.preview and dataclasses.replace(self.preview, resumed=True, read_to=mark.lines)
        return True

    def _read_head(self, lines: Reader, head: list[str]) -> bool:
        """Add to the first lines, and return whether they will do."""
        head += lines.read(_IDLE)
        size = sum(map(len, head))
        if lines.ended or size > MAX_HEAD:
            return True
        start = formats.layout_of(self.path, head, self._reading).rows_start(head, self._reading)
        if start is None:
            return False
        if len(head) > start + PREVIEW_ROWS or size > _PREVIEW_SIZE:
            return True
        # On a pipe, a steady trickle must not hold the first row back.
        self._deadline = self._deadline or time.monotonic() + _IDLE
        return not lines.is_file and (time.monotonic() > self._deadline or not lines.ready(0.01))

    def _layout_of(self, head: list[str]) -> Layout:
        try:
            return formats.layout_of(self.path, head, self._reading)(head, self._reading)
        except StreambinError as error:
            raise StreambinError(f"{self.shown}: {error}") from None

    def _lay_out(self, head: list[str], lines: Reader) -> None:
        if all(line.isspace() for line in head):
            log.warning("%s is empty", self.shown)
            return
        layout, final = self._layout_of(head), lines.ended
        sample, used = layout.parse(head[layout.start : layout.start + PREVIEW_ROWS], layout.start, final)
        complete = final and self.replays and len(head) <= PREVIEW_ROWS
        later = (
            Later(functools.partial(self._look_ahead, layout, layout.start + used)) if self.replays else ()
        )
        self.preview = dataclasses.replace(
            layout.preview, sample=sample, complete=complete, later=later, finished=self.replays
        )
        self._layout = layout

    def _look_ahead(self, layout: Layout, count: int) -> Iterator[Message]:
        """Yield the rows after the first `count` lines, from a reader of their own."""
        with contextlib.closing(formats.lines_of(self.path, self._reading, quiet=True)) as lines:
            pending: list[str] = []
            while len(pending) < count and not lines.ended:
                pending += lines.read(0)
            del pending[:count]
            while pending or not lines.ended:
                pending += lines.read(0)
                batch, used = layout.parse(pending, count, lines.ended)
                yield from batch
                del pending[:used]
                count += used


def _last_line(message: Message) -> int:
    """Return the number of the line on which a row ends."""
    return int(message.origin) - 1 + (message.raw.count("\n") if isinstance(message.raw, str) else 1)
