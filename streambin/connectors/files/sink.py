"""Output to a file, which never loses a byte of the user's, or to a stream such as standard output."""

import contextlib
import dataclasses
import hashlib
import io
import itertools
import os
import re
import shutil
from collections.abc import Callable, Iterator
from typing import Any

from streambin.connectors.protocols import Message, Sink
from streambin.errors import StreambinError, log
from streambin.formats import FORMATS, format_of
from streambin.formats.file_codec import Encoder
from streambin.schema.batch import BinnedColumns, ColumnBatch
from streambin.schema.preview import Heading
from streambin.snapshots.migrations import version_2_tables
from streambin.snapshots.storage import copy_access, open_private

_TAIL = 4096
_CONTROL = re.compile(rb"[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]")
# What ids, centroids and intervals are written with, and padding.
_BINS = re.compile(rb"(?<=\d)e[-+]\d+|inf|null|[-+.\d\s'\"()\[\]]")

Describe = Callable[[], Heading | None]


class StreamSink(Sink):
    """Standard output, a named pipe or a device. Each run writes its own header.

    `describe` is asked for the columns at the first write. Failing that, they are the first record's. A sink
    that `follows` asks at every write, since each file of its source may have a header of its own.
    """

    def __init__(self, path: str, describe: Describe | None, escape: bool, *, follows: bool = False) -> None:
        self.name = self.shown = "standard output" if path == "-" else path
        self.path = path
        self._describe = describe
        self._escape = escape
        self._file: io.FileIO | None = None
        self._encoder: Encoder | None = None
        self._columns: list[Any] | None = None
        self._follows = follows
        self._described: Heading | None = None

    def open(self, position: Any) -> None:
        self._file = io.FileIO(1, "w", closefd=False) if self.path == "-" else io.FileIO(self.path, "a")

    def write(self, messages: list[Message]) -> None:
        if heading := self._new_heading(messages, begun=self._encoder is not None):
            codec = FORMATS[self.format(heading)]
            if not codec.is_text:
                raise StreambinError(f"cannot write {self.name}: it is not a regular file")
            self._encoder = codec.encoder(heading, escape=self._escape)
            self._begin(self._encoder)
        if messages and self._encoder:
            self._put(self._encoder.encode(messages))

    def write_columns(self, rows: BinnedColumns) -> None:
        # The first rows of a source, or of a followed one's next file, settle the columns.
        if self._encoder is None or (self._follows and not self._has_same_columns()):
            self.write(rows.messages())
        else:
            self._put(self._encoder.encode_columns(rows))

    def keeps_unread(self, batch: ColumnBatch) -> bool:
        return False

    @property
    def columns(self) -> list[Any] | None:
        """The columns that the output has for good, once there are any. A stream can start a new header."""
        return None

    @property
    def has_types(self) -> bool:
        """Whether a value may be of a type that its column cannot hold."""
        return False

    def check_types(self, output: Message) -> None:
        """Raise UnwritableError if a column cannot hold its value."""

    def format(self, heading: Heading | None) -> str:
        """Return the output's format: that of its extension, or else that of the source."""
        if named := format_of(self.path):
            return named
        return heading.preview.format if heading and heading.preview else "jsonl"

    def finish(self) -> None:
        """Take note that the source has ended."""

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _has_same_columns(self) -> bool:
        """Tell whether a followed source is still in the file of the last write, and has lost no column."""
        heading = self._describe() if self._describe else None
        if heading is None or self._described is None or heading.preview is not self._described.preview:
            return False
        return all(name in heading.blank for name in self._columns or ())

    def _new_heading(self, messages: list[Message], *, begun: bool) -> Heading | None:
        """Return the columns if there are new ones. Those that a followed source has lost stay, empty."""
        if begun and not (self._follows and self._describe):
            return None
        heading = self._describe() if self._describe else None
        if heading is None:
            heading = Heading(dict.fromkeys(messages[0].record))
        last, self._described = self._described, heading
        lost: dict[Any, None] = {}
        if self._follows and self._columns:
            lost = {name: None for name in self._columns if name not in heading.blank}
        if lost:
            for message in messages:
                message.record = lost | message.record
        if begun and last is not None and last.preview is heading.preview:
            return None
        return dataclasses.replace(heading, blank=heading.blank | lost)

    def _begin(self, encoder: Encoder) -> None:
        if self._columns is None or set(self._columns) != set(encoder.columns):
            self._columns = encoder.columns
            self._put(encoder.header())
        encoder.columns = self._columns

    def _put(self, data: bytes) -> None:
        assert self._file is not None
        if self._file.isatty():
            data = _CONTROL.sub(lambda found: b"\\x%02x" % found[0][-1], data)
        rest = memoryview(data)
        with self._writing():
            while rest:
                rest = rest[os.write(self._file.fileno(), rest) :]

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise StreambinError(f"cannot write {self.name}: {error.strerror or error}") from error


class FileSink(StreamSink):
    """A regular file, which is only ever added to.

    A position is a size, a hash of the bytes just before it, and the columns. Whatever lies past it was
    written after the last commit, or by somebody else, and is never cut off unseen:

    - If the source `repeats` its rows after a restart, those bytes are passed over as long as they are the
      very ones that this run would write. From a row that differs only in its bins they are moved to another
      file, and at any other difference the run stops.
    - Otherwise the new rows go after them.

    A `whole` file holds one table's run, and nothing after it. A `durable` one is synced at each flush.
    """

    def __init__(
        self,
        path: str,
        name: str,
        describe: Describe | None,
        escape: bool,
        *,
        repeats: bool,
        whole: bool,
        durable: bool,
        follows: bool = False,
    ) -> None:
        super().__init__(path, describe, escape, follows=follows)
        self.name = name
        self._repeats = repeats
        self._whole = whole
        self._durable = durable
        self._size = 0  # Up to here the bytes are known to be this job's.
        self._existing = 0  # The size of the file when it was opened.

    @property
    def columns(self) -> list[Any] | None:
        return self._columns or None

    def open(self, position: Any) -> None:
        position = version_2_tables.position(position)
        self._file = io.FileIO(self.path, "a+")
        self._existing = os.fstat(self._file.fileno()).st_size
        if position is not None:
            size, tail, columns = position
            if size and not self._existing:
                log.warning(
                    "%s is gone or empty, and the rows of earlier runs are not written again", self.path
                )
            elif size > self._existing or self._tail(size) != tail:
                raise self._foreign("no longer holds what an earlier run wrote")
            else:
                self._size, self._columns = size, columns
        self._recorded = position is not None
        # With no record of the file, a pipe too has to repeat what is there.
        if position is None and self._whole:
            self._repeats = True

    def take_back(self, position: Any, earlier: Any) -> None:
        """Before `open`, remove what was written between two positions, if the file still ends with it."""
        if not (position and earlier and os.path.isfile(self.path)):
            return
        size, tail, _ = position
        earlier_size, *_ = earlier
        if os.path.getsize(self.path) != size:
            return
        with self._writing(), io.FileIO(self.path, "r+") as self._file:
            if self._tail(size) == tail:
                self._file.truncate(earlier_size)
                os.fsync(self._file.fileno())

    def finish(self) -> None:
        if self._whole and self._repeats and self._size < self._existing:
            raise self._foreign("holds more than this run writes")

    def flush(self) -> Any:
        assert self._file is not None
        if self._repeats and self._existing and not (self._recorded or self._size):
            return None  # Nothing shows yet that the file is ours.
        if self._durable:
            with self._writing():
                os.fsync(self._file.fileno())
        return [self._size, self._tail(self._size), self._columns]

    def _begin(self, encoder: Encoder) -> None:
        header = encoder.header()
        if self._columns is None:
            self._columns = encoder.columns
            opening = header or b"{"  # JSON Lines has no header.
            if not self._repeats and not opening.startswith(self._read(0, len(opening))):
                raise self._foreign("holds something else")
            self._put(header)
        elif set(self._columns) == set(encoder.columns):
            encoder.columns = self._columns
        else:
            raise self._foreign("has other columns than this source")
        if not self._repeats and self._size < self._existing:
            self._size = self._existing
            if self._read(self._size - 1, 1) != b"\n":  # A killed run left half a row.
                self._put(b"\n")

    def _put(self, data: bytes) -> None:
        """Write `data`, but for as much of it as the file already has in that place."""
        there = self._read(self._size, min(len(data), self._existing - self._size))
        same = len(there)
        if not data.startswith(there):
            difference = next(at for at, byte in enumerate(there) if byte != data[at])
            same = data.rfind(b"\n", 0, difference) + 1
            self._make_way(self._size + same, data[same:].partition(b"\n")[0])
        super()._put(data[same:])
        self._size += len(data)

    def _make_way(self, start: int, row: bytes) -> None:
        """Clear the file from `start`, where it has another row than this one, or refuse to."""
        theirs = self._read(start, 2 * len(row) + _TAIL)
        if not (self._recorded and self._is_same_row(theirs, row)):
            after = f" after its first {start:,} bytes" if start else ""
            raise self._foreign(f"holds something other than what this run writes{after}")
        self._set_aside(start)

    def _is_same_row(self, theirs: bytes, ours: bytes) -> bool:
        """Tell whether a killed run with other bins may have written `theirs` in place of `ours`."""
        theirs, line_end, _ = theirs.partition(b"\n")
        if not self._whole:  # A reject starts with its source, and its reason may be worded otherwise.
            return re.split(rb"[,\t]", theirs)[0] == re.split(rb"[,\t]", ours)[0]
        fits = not line_end or all(theirs.count(mark) == ours.count(mark) for mark in (b",", b"\t"))
        # The last row of a growing source may have been cut short, too.
        return fits and _BINS.sub(b"", ours).startswith(_BINS.sub(b"", theirs))

    def _set_aside(self, start: int) -> None:
        """Move the end of the file to a new one, since only a likeness says that it is ours."""
        assert self._file is not None
        names = (f"{self.path}.replaced-{number}" for number in itertools.count(1))
        name = next(name for name in names if not os.path.lexists(name))
        self._file.seek(start)
        with self._writing(), open(name, "xb", opener=open_private) as kept:
            copy_access(self.path, name)
            shutil.copyfileobj(self._file, kept)
            kept.flush()
            os.fsync(kept.fileno())
            self._existing = self._file.truncate(start)
        log.warning(
            "%s ends with rows that a stopped run wrote differently, so they are written again; the old ones "
            "are kept in %s",
            self.path,
            name,
        )

    def _read(self, start: int, size: int) -> bytes:
        assert self._file is not None
        self._file.seek(start)
        return self._file.read(max(size, 0))

    def _tail(self, end: int) -> bytes:
        size = min(end, _TAIL)
        return hashlib.sha256(self._read(end - size, size)).digest()

    def _foreign(self, problem: str) -> StreambinError:
        return StreambinError(
            f"{self.path} {problem}, and streambin never overwrites: remove it, or write to another file"
        )
