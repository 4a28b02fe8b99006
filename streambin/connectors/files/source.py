"""The rows of a file or a pipe, with a position that recognises the content it was taken in."""

import hashlib
import logging
import os
import time
from collections.abc import Iterator, Sequence
from typing import Any

from streambin.connectors.protocols import Message
from streambin.errors import StreambinError
from streambin.formats import arff, delimited
from streambin.formats.json_lines import JsonLines
from streambin.formats.lines import Lines
from streambin.schema.fields import Fields
from streambin.schema.message import MAX_RECORD_BYTES

log = logging.getLogger("streambin")

Layout = delimited.Delimited | JsonLines | arff.Arff

EXTENSIONS = {".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".arff": "arff"}
EXTENSIONS |= dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl")
_PREVIEW_ROWS = 1000
_PREVIEW_SIZE = MAX_RECORD_BYTES
_LOOK_AHEAD_ROWS = 100_000
_MAX_TRAILING = 100
_MAX_HEAD = 16 * MAX_RECORD_BYTES
_IDLE = 0.1


class FileSource:
    """A position is a number of lines, their length and their hash.

    They are taken after decoding, so compressing a file or changing its line ends does not make it new.
    """

    def __init__(
        self,
        path: str,
        name: str,
        fields: Fields,
        *,
        format: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        header_row: int | None = None,
        columns: Sequence[str] | None = None,
    ) -> None:
        self.path = path
        self.fields = fields
        self.replays = path != "-" and os.path.isfile(path)
        self._shown = "standard input" if path == "-" else path
        self.name = name if self.replays else self._shown
        self.layout: Layout | None = None
        self.resumed = self.ended = False
        self.empty = True
        self._format = format
        self._encoding = encoding
        self._delimiter = delimiter or ("\t" if format == "tsv" else None)
        self._header_row = header_row
        self._columns = columns
        self._lines: Lines | None = None
        self._deadline = 0.0
        # `_count` lines of `_size` characters are behind us. The last batch took `_taken` of those pending.
        self._count = self._size = self._taken = 0
        self._pending: list[str] = []
        self._batch: list[Message] = []

    @property
    def format(self) -> str:
        return self.layout.format if self.layout else "jsonl"

    def open(self, position: Any) -> None:
        self.resumed = self.replays and position is not None and self._skip_to(*position)
        if not self.resumed:
            if self.replays and position is not None:
                log.warning("%s has new contents, so it is read from its first row", self.path)
            self._rewind()
        if self.replays:
            lines = Lines(self.path, self._encoding, quiet=True)
            try:
                head: list[str] = []
                while not self._read_head(lines, head):
                    pass
                self._lay_out(head, lines)
            finally:
                lines.close()

    def read(self) -> list[Message] | None:
        assert self._lines is not None
        self._consume(self._taken)
        self._batch, self._taken = [], 0
        if self.layout is None and not self.replays:
            # A pipe's layout waits until here, where the worker can be stopped between two reads.
            if not self._read_head(self._lines, self._pending):
                return []
            self._lay_out(self._pending, self._lines)
        else:
            self._pending += self._lines.read(_IDLE)
        if self.layout is not None:
            self._consume(max(0, min(self.layout.start - self._count, len(self._pending))))
            self._batch, parsed = self.layout.parse(self._pending, self._count, self._lines.ended)
            # Empty rows at the end are not behind us, since the file may grow into them.
            used = _last_line(self._batch[-1]) - self._count if self._batch else 0
            self._taken = used if parsed - used <= _MAX_TRAILING else parsed
        self.empty &= not self._batch
        self.ended = self.layout is None or (self._lines.ended and not self._batch)
        return None if self.ended else self._batch

    def position(self, unused: int = 0) -> Any:
        if not self.replays:
            return None
        count = int(self._batch[-unused].origin) - 1 - self._count if unused else self._taken
        text, digest = "".join(self._pending[:count]), self._digest.copy()
        digest.update(_bytes(text))
        return [self._count + count, self._size + len(text), digest.digest()]

    def committed(self) -> None:
        pass

    def lag(self) -> int | None:
        return None

    def share_read(self) -> float | None:
        return self._lines.share_read() if self._lines else None

    def close(self) -> None:
        if self._lines is not None:
            self._lines.close()
            self._lines = None

    def _rewind(self) -> None:
        self.close()
        self._lines = Lines(self.path, self._encoding)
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
                "written: put it back as it was to carry on, or start with a new --state"
            )
        self._consume(1)
        return self._digest.digest() == digest

    def _read_head(self, lines: Lines, head: list[str]) -> bool:
        """Add to the first lines, and return whether they will do."""
        head += lines.read(_IDLE)
        size = sum(map(len, head))
        if lines.ended or size > _MAX_HEAD:
            return True
        start = self._header_row or 0
        match self._format_of(head):
            case "jsonl":
                usable = any(line.strip() for line in head)
            case "arff":
                start = arff.data_start(head)
                usable = 0 < start < len(head)
            case _:
                usable = delimited.has_a_row(head, self._header_row) or size > _PREVIEW_SIZE
                usable = usable and not all(line.isspace() or line.startswith("%") for line in head)
        if not usable:
            return False
        if len(head) > start + _PREVIEW_ROWS or size > _PREVIEW_SIZE:
            return True
        # On a pipe, a steady trickle must not hold the first row back.
        self._deadline = self._deadline or time.monotonic() + _IDLE
        return not lines.is_file and (time.monotonic() > self._deadline or not lines.ready(0.01))

    def _format_of(self, head: list[str]) -> str:
        named = format_of(self.path.lower().removesuffix(".gz"))
        if self._format or named in ("jsonl", "arff"):
            return self._format or str(named)
        first = next((line.replace(" ", "") for line in head if line.strip()), "")
        if first.startswith(('{"', "{}", "{\n", "[{", "[\n")):
            return "jsonl"
        return "arff" if arff.is_arff(head) else "csv"

    def _lay_out(self, head: list[str], lines: Lines) -> None:
        if all(line.isspace() for line in head):
            log.warning("%s is empty", self._shown)
            return
        layout: Layout
        try:
            match self._format_of(head):
                case "jsonl":
                    layout = JsonLines(head)
                case "arff":
                    layout = arff.Arff(head)
                case _:
                    layout = delimited.Delimited(
                        head, delimiter=self._delimiter, header_row=self._header_row, columns=self._columns
                    )
        except StreambinError as error:
            raise StreambinError(f"{self._shown}: {error}") from None
        final = lines.ended
        sample, used = layout.parse(head[layout.start : layout.start + _PREVIEW_ROWS], layout.start, final)
        self.fields.preview(
            layout.header,
            sample,
            complete=final and self.replays and len(head) <= _PREVIEW_ROWS,
            declared=layout.kinds if isinstance(layout, arff.Arff) else None,
            wary=isinstance(layout, delimited.Delimited) and layout.delimiter == ";",
            resumed=self.resumed,
            later=_look_ahead(layout, head, layout.start + used, lines) if self.replays else (),
        )
        self.layout = layout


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


def format_of(path: str) -> str | None:
    return EXTENSIONS.get(os.path.splitext(path)[1].lower())


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
