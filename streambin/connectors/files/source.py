"""The rows of a file or a pipe, with a position that recognises the content it was taken in."""

import contextlib
import dataclasses
import hashlib
import os
import time
from collections.abc import Iterator
from typing import Any

from streambin import formats
from streambin.connectors.protocols import Message, Tabular
from streambin.errors import StreambinError, log, option
from streambin.formats.layout import Layout, Reading
from streambin.formats.lines import Lines
from streambin.schema.message import MAX_RECORD_BYTES

_PREVIEW_ROWS = 1000
_PREVIEW_SIZE = MAX_RECORD_BYTES
_LOOK_AHEAD_ROWS = 100_000
_MAX_TRAILING = 100
_MAX_HEAD = 16 * MAX_RECORD_BYTES
_IDLE = 0.1


class FileSource(Tabular):
    """A position is a number of lines, their length and their hash.

    They are taken after decoding, so compressing a file or changing its line ends does not make it new.
    """

    def __init__(self, path: str, name: str, reading: Reading) -> None:
        self.path = path
        self.replays = path != "-" and os.path.isfile(path)
        self.shown = "standard input" if path == "-" else path
        self.name = name if self.replays else self.shown
        self._reading = reading
        self._layout: Layout | None = None
        self._opened = contextlib.ExitStack()
        self._lines: Lines | None = None
        self._deadline = 0.0
        # `_count` lines of `_size` characters are behind us. The last batch took `_taken` of those pending.
        self._count = self._size = self._taken = 0
        self._pending: list[str] = []
        self._batch: list[Message] = []

    def open(self, position: Any) -> None:
        self._resumed = self.replays and position is not None and self._skip_to(*position)
        if not self._resumed:
            if self.replays and position is not None:
                log.warning("%s has new contents, so it is read from its first row", self.path)
            self._rewind()
        if self.replays:
            lines = self._open_lines(quiet=True)
            head: list[str] = []
            while not self._read_head(lines, head):
                pass
            self._lay_out(head, lines)

    def read(self) -> list[Message] | None:
        assert self._lines is not None
        self._consume(self._taken)
        self._batch, self._taken = [], 0
        if self._layout is None and not self.replays:
            # A pipe's layout waits until here, where the worker can be stopped between two reads.
            if not self._read_head(self._lines, self._pending):
                return []
            self._lay_out(self._pending, self._lines)
        else:
            self._pending += self._lines.read(_IDLE)
        if self._layout is not None:
            self._consume(max(0, min(self._layout.start - self._count, len(self._pending))))
            self._batch, parsed = self._layout.parse(self._pending, self._count, self._lines.ended)
            # Empty rows at the end are not behind us, since the file may grow into them.
            used = _last_line(self._batch[-1]) - self._count if self._batch else 0
            self._taken = used if parsed - used <= _MAX_TRAILING else parsed
        return None if self._layout is None or (self._lines.ended and not self._batch) else self._batch

    def position(self, unused: int = 0) -> Any:
        if not self.replays:
            return None
        count = int(self._batch[-unused].origin) - 1 - self._count if unused else self._taken
        text, digest = "".join(self._pending[:count]), self._digest.copy()
        digest.update(_bytes(text))
        return [self._count + count, self._size + len(text), digest.digest()]

    def share_read(self) -> float | None:
        return self._lines.share_read() if self._lines else None

    def close(self) -> None:
        self._opened.close()
        self._lines = None

    def _open_lines(self, *, quiet: bool = False) -> Lines:
        lines = Lines(self.path, self._reading.encoding, quiet=quiet)
        self._opened.callback(lines.close)
        return lines

    def _rewind(self) -> None:
        self.close()
        self._lines = self._open_lines()
        self._pending, self._batch = [], []
        self._count = self._size = self._taken = 0
        self._digest = hashlib.sha256()

    def _consume(self, count: int) -> None:
        text = "".join(self._pending[:count])
        del self._pending[:count]
        self._digest.update(_bytes(text))
        self._count += count
        self._size += len(text)

    def _skip_to(self, count: int, size: int, digest: bytes) -> bool:
        """Read up to a position, and return whether the file still starts with what was read then."""
        self._rewind()
        assert self._lines is not None
        if count == 0:
            return True
        while self._count + len(self._pending) < count:
            if self._lines.ended:
                return False
            self._consume(len(self._pending))
            self._pending = self._lines.read(0)
        self._consume(count - self._count - 1)
        last, then = self._pending[0], self._digest.copy()
        cut = last[: max(0, size - self._size - 1)]
        then.update(_bytes(cut + "\n"))
        if then.digest() == digest and cut + "\n" != last:
            raise StreambinError(
                f"{self.path}, row {count}: it was read when only its first {len(cut)} characters were "
                f"written: put it back as it was to carry on, or start with a new {option('state')}"
            )
        self._consume(1)
        return self._digest.digest() == digest

    def _read_head(self, lines: Lines, head: list[str]) -> bool:
        """Add to the first lines, and return whether they will do."""
        head += lines.read(_IDLE)
        size = sum(map(len, head))
        if lines.ended or size > _MAX_HEAD:
            return True
        start = formats.layout_of(self.path, head, self._reading).rows_start(head, self._reading)
        if start is None:
            return False
        if len(head) > start + _PREVIEW_ROWS or size > _PREVIEW_SIZE:
            return True
        # On a pipe, a steady trickle must not hold the first row back.
        self._deadline = self._deadline or time.monotonic() + _IDLE
        return not lines.is_file and (time.monotonic() > self._deadline or not lines.ready(0.01))

    def _lay_out(self, head: list[str], lines: Lines) -> None:
        if all(line.isspace() for line in head):
            log.warning("%s is empty", self.shown)
            return
        try:
            layout = formats.layout_of(self.path, head, self._reading)(head, self._reading)
        except StreambinError as error:
            raise StreambinError(f"{self.shown}: {error}") from None
        final = lines.ended
        sample, used = layout.parse(head[layout.start : layout.start + _PREVIEW_ROWS], layout.start, final)
        complete = final and self.replays and len(head) <= _PREVIEW_ROWS
        later = _look_ahead(layout, head, layout.start + used, lines) if self.replays else ()
        self.table = dataclasses.replace(
            layout.table,
            sample=sample,
            complete=complete,
            resumed=self._resumed,
            read_to=self._count,
            later=later,
        )
        self._layout = layout


def _look_ahead(layout: Layout, head: list[str], count: int, lines: Lines) -> Iterator[Message]:
    """Yield the rows after the first `count` lines."""
    pending = head[count:]
    while count < _LOOK_AHEAD_ROWS and (pending or not lines.ended):
        pending += lines.read(0)
        batch, used = layout.parse(pending, count, lines.ended)
        yield from batch
        del pending[:used]
        count += used


def _last_line(message: Message) -> int:
    """Return the number of the line on which a row ends."""
    return int(message.origin) - 1 + (message.raw.count("\n") if isinstance(message.raw, str) else 1)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
