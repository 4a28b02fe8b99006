"""The rows of a file or a pipe, with a position that recognises the content it was taken in."""

import collections
import contextlib
import dataclasses
import functools
import os
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from streambin import formats
from streambin.connectors.files import learned_rows
from streambin.connectors.files.position import (
    MAX_FORMER,
    START,
    Cursor,
    Fit,
    Mark,
    longest,
    marks_of,
    samples_of,
)
from streambin.connectors.files.samples import LineSampler, Sample
from streambin.connectors.protocols import Message, Tabular
from streambin.errors import StreambinError, log
from streambin.formats.file_codec import Decoder
from streambin.formats.layout import Reading
from streambin.formats.lines import LineSource
from streambin.schema.batch import ColumnBatch
from streambin.schema.message import MAX_RECORD_BYTES
from streambin.schema.preview import Later

PREVIEW_ROWS = 1000
MAX_HEAD = 16 * MAX_RECORD_BYTES
"""The most characters that are read in search of a first row."""
READS_PER_BATCH = 32
"""How many reads make a batch of columns, whose fixed cost needs thousands of rows to pay."""
_ENOUGH_LINES = 1 << 14  # A short line takes far more memory than its bytes.
_PREVIEW_SIZE = MAX_RECORD_BYTES
_MAX_TRAILING = 100
_IDLE = 0.1
_LULL = 0.01


class Doubt(NamedTuple):
    """More text may change how the end of a file reads."""

    sure: Mark
    """The place up to which nothing can change."""
    in_quotes: bool
    """Whether a quote was left open, so that even a new line would change it."""


class FileSource(Tabular):
    """Hands over the rows of a file or a pipe, in batches of columns where its codec can give them.

    A position is a hash of the lines before it, and no offset. So resuming reads those lines again, and in
    return a file that was renamed, compressed or replaced is never taken for what it is not. A file that fits
    no position is first searched for the rows that the positions have sampled, so that none is learned twice.

    Lines go from the codec into a `Cursor`, where they are pending. They are decoded together, into batches
    that wait in a queue, since a bad row splits the columns around it. A batch's lines are put behind the
    cursor only at the next read, so that a position can still be had at any of its rows.

    `folder` is where the names of files start from.
    """

    _units = "lines"  # what a mark counts

    def __init__(self, path: str, name: str, reading: Reading, folder: str = "") -> None:
        self.path = path
        self.replays = path != "-" and (os.path.isfile(path) or os.path.isdir(path))
        self.shown = "standard input" if path == "-" else path
        self.name = name if self.replays else self.shown
        self.known: Mapping[str, Any] = {}
        """The positions of all the state's sources, among which a renamed file finds its own."""
        self.relearns = False
        """Whether it may be read although it has rows that were learned before."""
        self.doubt: Doubt | None = None
        """What there is to doubt in the last read."""
        self._reading = reading
        self._folder = folder
        self._opened = contextlib.ExitStack()
        self._cursor: Cursor | None = None
        self._deadline = 0.0
        self._queued: collections.deque[Sequence[Message]] = collections.deque()
        self._decoded_to = 0  # The number of the last line that the queued batches take.
        self._in_columns = False
        self._failure: StreambinError | None = None

    def open(self, position: Any) -> None:
        self._reset(position)
        if self.replays:
            lines = self._open_lines(quiet=True)
            head: list[str] = []
            while not self._read_head(lines, head):
                pass
            self._describe_head(head, lines)
        self._cursor = self._cursor_on(self._open_lines())
        if self.replays:
            self._resume()

    def read(self) -> Sequence[Message] | None:
        cursor = self._cursor
        assert cursor is not None
        self._pass_last_batch(cursor)
        if self._refuse_cut_row(cursor):
            return self._batch
        if self._decoder is None and not self.replays:
            # A pipe's header waits until here, where the worker can be stopped between two reads.
            if not self._read_head(cursor.lines, cursor.pending):
                return []
            self._describe_head(cursor.pending, cursor.lines)
        else:
            self._read_lines(cursor, _IDLE)
        if self._decoder is None:  # It is empty.
            return None
        self._next_batch(self._decoder, cursor)
        if cursor.lines.ended and not self._batch:
            return None
        return self._batch

    def position(self, unused: int = 0) -> Any:
        if not self.replays or self._cursor is None:
            return None
        return self.position_at(self._mark(unused))

    def position_at(self, mark: Mark) -> list[Any]:
        former = self._former[:MAX_FORMER]
        samples = [self._sample_at(mark), *(self._samples.get(one, []) for one in former)]
        return [*mark, *map(list, former), samples]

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

    def _reset(self, position: Any) -> None:
        self.close()
        self._decoder: Decoder | None = None
        self._batch: Sequence[Message] = []
        self._taken = 0  # How many of the pending lines the last batch took.
        self._from = START  # Where earlier runs stopped in this file.
        self._cut = False  # Whether the line that they stopped at has grown since.
        self._former = marks_of(position)  # The marks of what this name held before.
        self._samples = samples_of(position)

    def _cursor_on(self, lines: LineSource) -> Cursor:
        return Cursor(lines, None if self._decoder is None else LineSampler(self._decoder))

    def _sample_at(self, mark: Mark) -> Sample:
        if mark in self._samples or self._cursor is None:
            return self._samples.get(mark, [])
        return self._cursor.sample(mark)

    def _open_lines(self, *, quiet: bool = False) -> LineSource:
        lines = formats.lines_of(self.path, self._reading, quiet=quiet)
        self._opened.callback(lines.close)
        return lines

    def _mark(self, unused: int = 0) -> Mark:
        assert self._cursor is not None
        taken = self._taken
        if unused:
            taken = _lines_before(self._batch[-unused], self._cursor)
        return max(self._cursor.mark(taken), self._from, key=lambda mark: mark.lines)

    def _pass_last_batch(self, cursor: Cursor) -> None:
        cursor.consume(self._taken)
        self._batch, self._taken, self.doubt = [], 0, None

    def _refuse_cut_row(self, cursor: Cursor) -> bool:
        """Make a batch of the row that was learned half written, as a bad one. Return whether it is next."""
        if self._cut and cursor.count < self._from.lines and cursor.pending:
            error = "it was half written when an earlier run read it, and is not learned again"
            self._batch, self._taken = [Message({}, cursor.count + 1, True, cursor.pending[0], error)], 1
        return bool(self._batch)

    def _read_lines(self, cursor: Cursor, wait: float) -> None:
        """Add to the pending lines, once those that were decoded have all been handed over."""
        if self._queued:
            return
        if self._failure is not None:
            raise self._failure
        lines = cursor.lines
        cursor.pending += lines.read(wait)
        if not self._in_columns:
            return
        try:
            for _ in range(READS_PER_BATCH - 1):
                if lines.ended or len(cursor.pending) >= _ENOUGH_LINES or not lines.can_read_ahead():
                    break
                cursor.pending += lines.read(0)
        except StreambinError as error:
            self._failure = error  # The rows before the damage go first.

    def _next_batch(self, decoder: Decoder, cursor: Cursor) -> None:
        """Make the next batch, and note how many of the pending lines it takes."""
        if not self._queued:
            self._queue_batches(decoder, cursor)
        if self._queued:
            self._batch = self._queued.popleft()
        if self._queued:
            self._taken = _lines_before(self._queued[0][0], cursor)
            return
        decoded = self._decoded_to - cursor.count
        used = 0
        if self._batch:
            # A row of a sheet is one line, whatever breaks its cells hold.
            used = min(_last_line(self._batch[-1]) - cursor.count, decoded)
        # A few empty rows at the end stay pending, since the file may grow into them.
        self._taken = used if decoded - used <= _MAX_TRAILING else decoded

    def _queue_batches(self, decoder: Decoder, cursor: Cursor) -> None:
        """Decode the rows that no more text could change. At the end, the others are a batch apart."""
        cursor.consume(max(0, min(decoder.start - cursor.count, len(cursor.pending))))
        pending = cursor.pending
        whole = pending[:-1] if cursor.lines.unended else pending
        batches, decoded = decoder.decode(whole, cursor.count, False)
        if cursor.lines.ended and not batches:
            _, closed = decoder.decode(pending, cursor.count, False)
            last_rows, decoded = decoder.messages(pending, cursor.count, True)
            batches = [last_rows]
            is_first = cursor.count <= decoder.start
            if self.replays and (is_first or last_rows):
                self.doubt = Doubt(START if is_first else cursor.mark(), in_quotes=closed < len(pending))
        self._queued.extend(batches)
        self._decoded_to = cursor.count + decoded
        self._in_columns = any(isinstance(batch, ColumnBatch) for batch in batches)

    def _resume(self) -> None:
        """Pass over the rows that the state has read, under this name or under one that they have left."""
        own = next(iter(self._former), None)
        if own is not None and not self._is_telling(own, self.name):
            own = None
        if own is not None and self._go_to(own):
            del self._former[0]
            self._refuse_learned_additions(own)
            return
        self._former = [mark for mark in self._former if self._is_telling(mark, self.name)]
        names = {mark: name for name, position in self.known.items() for mark in marks_of(position)}
        marks = [mark for mark, name in names.items() if mark != own and self._is_telling(mark, name)]
        if marks and (mark := self._longest(self.path, marks)):
            name = names[mark]
            same = f"{self.path} starts with the {mark.lines:,} {self._units} that were read from {name}"
            if self._is_copy(os.path.join(self._folder, name), mark):
                if not self.relearns:
                    raise learned_rows.copy_refusal(same)
            elif self._go_to(mark):
                self._refuse_rows_of(self.known, mark)
                log.warning("%s, so it is taken for that file, and only later rows are read", same)
                return
        self._refuse_learned_rows(if_unsure=True)
        if own is not None:
            log.warning(
                "%s has new contents, so it is read from its first row; if it was rotated, run on the old "
                "file's new name for its rows after row %d",
                self.path,
                own.lines,
            )

    def _refuse_learned_rows(self, *, if_unsure: bool) -> None:
        """Stop if the file's rows were learned before, in whatever file, place or spelling."""
        if self.relearns or self.preview is None or not self.preview.sample:
            return
        replaced = next(iter(self._former), None)
        learned_rows.refuse(
            self.path, self._batches_after(0, READS_PER_BATCH), self.known, replaced, if_unsure=if_unsure
        )

    def _refuse_learned_additions(self, mark: Mark) -> None:
        """Stop if the rows after the file's own mark are those of another file that was learned.

        Its own rows may come again: a stopped run must go on as an unbroken one would.
        """
        assert self._cursor is not None
        if self._cursor.has(1):
            self._refuse_rows_of([name for name in self.known if name != self.name], mark)

    def _refuse_rows_of(self, names: Collection[str], after: Mark) -> None:
        if not self.relearns:
            positions = {name: self.known[name] for name in names}
            batches = self._batches_after(after.lines, READS_PER_BATCH)
            learned_rows.refuse(self.path, batches, positions, None, if_unsure=False)

    def _is_telling(self, mark: Mark, name: str) -> bool:
        """Tell whether a mark in the source of this name could identify our file. Many share a header."""
        return mark.lines > (self._decoder.start if self._decoder else 0)

    def _longest(self, path: str, marks: Collection[Mark]) -> Mark | None:
        """Return the furthest of `marks` that a file starts with."""
        return longest(path, self._reading, marks)

    def _is_copy(self, other: str, mark: Mark) -> bool:
        """Tell whether another file, and not this one under another name, still has the lines of `mark`."""
        apart = (os.path.isfile(other) or os.path.isdir(other)) and not os.path.samefile(other, self.path)
        return apart and self._longest(other, [mark]) is not None

    def _go_to(self, mark: Mark) -> bool:
        """Go to just after `mark` if the file starts with it, and otherwise back to the first line."""
        assert self._cursor is not None
        if (fit := self._cursor.approach(mark)) is None:
            self._cursor = self._cursor_on(self._open_lines(quiet=True))
            return False
        self._from, self._cut = mark, fit is Fit.CUT
        if not self._cut:
            self._cursor.consume(1)
        if self.preview is not None:
            self.preview = dataclasses.replace(self.preview, resumed=True, read_to=mark.lines)
        return True

    def _read_head(self, lines: LineSource, head: list[str]) -> bool:
        """Add to the first lines, and return whether they will do."""
        head += lines.read(_IDLE)
        size = sum(map(len, head))
        if lines.ended or size > MAX_HEAD:
            return True
        start = formats.codec_of(self.path, self._reading, head).rows_start(head, self._reading)
        if start is None:
            return False
        if len(head) > start + PREVIEW_ROWS or size > _PREVIEW_SIZE:
            return True
        # On a pipe, a steady trickle must not hold the first row back.
        self._deadline = self._deadline or time.monotonic() + _IDLE
        return not lines.is_file and (time.monotonic() > self._deadline or not lines.ready(_LULL))

    def _decoder_for(self, head: list[str]) -> Decoder:
        try:
            return formats.codec_of(self.path, self._reading, head).decoder(head, self._reading)
        except StreambinError as error:
            raise StreambinError(f"{self.shown}: {error}") from None

    def _describe_head(self, head: list[str], lines: LineSource) -> None:
        """Settle the decoder and the preview from the first lines."""
        if all(line.isspace() for line in head):
            log.warning("%s is empty", self.shown)
            return
        decoder = self._decoder_for(head)
        start = decoder.start
        sample, used = decoder.messages(head[start : start + PREVIEW_ROWS], start, lines.ended)
        self.preview = dataclasses.replace(decoder.preview, sample=sample)
        if self.replays:
            self.preview = dataclasses.replace(
                self.preview,
                complete=lines.ended and len(head) <= PREVIEW_ROWS,
                later=Later(functools.partial(self._look_ahead, start + used)),
                finished=True,
            )
        self._decoder = decoder

    def _look_ahead(self, count: int) -> Iterator[Message]:
        for batch in self._batches_after(count, reads=1):
            yield from batch

    def _batches_after(self, count: int, reads: int) -> Iterator[Sequence[Message]]:
        """Yield the rows after the first `count` lines, so many `reads` at once, with a new reader."""
        decoder = self._decoder
        assert decoder is not None
        with contextlib.closing(formats.lines_of(self.path, self._reading, quiet=True)) as lines:
            cursor = Cursor(lines)
            count = max(count, decoder.start)
            while cursor.count < count and cursor.has(1):
                cursor.consume(min(len(cursor.pending), count - cursor.count))
            pending = cursor.pending
            while pending or not lines.ended:
                for _ in range(reads):
                    pending += lines.read(0)
                    if lines.ended or len(pending) >= _ENOUGH_LINES:
                        break
                batches, used = decoder.decode(pending, count, lines.ended)
                yield from batches
                del pending[:used]
                count += used


def _lines_before(message: Message, cursor: Cursor) -> int:
    """Return how many of the pending lines come before a row."""
    return int(message.origin) - 1 - cursor.count


def _last_line(message: Message) -> int:
    """Return the number of the line on which a row ends."""
    return int(message.origin) - 1 + (message.raw.count("\n") if isinstance(message.raw, str) else 1)
