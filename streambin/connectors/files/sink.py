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
from streambin.formats.writers import Writer
from streambin.schema.batch import BinnedColumns, ColumnBatch
from streambin.schema.preview import Heading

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
        self.name = "standard output" if path == "-" else path
        self.path = path
        self._describe = describe
        self._escape = escape
        self._file: io.FileIO | None = None
        self._writer: Writer | None = None
        self._columns: list[Any] | None = None
        self._follows = follows
        self._described: Heading | None = None

    def open(self, position: Any) -> None:
        self._file = io.FileIO(1, "w", closefd=False) if self.path == "-" else io.FileIO(self.path, "a")

    def write(self, messages: list[Message]) -> None:
        if heading := self._new_heading(messages, begun=self._writer is not None):
            if (writer := FORMATS[self.format(heading)].writer) is None:
                raise StreambinError(f"cannot write {self.name}: it is not a regular file")
            self._writer = writer(heading, self._escape)
            self._begin(self._writer)
        if messages and self._writer:
            self._put(self._writer.encode(messages))

    def write_columns(self, rows: BinnedColumns) -> None:
        # The first rows of a source, or of a followed one's next file, settle the columns.
        if self._writer is None or (self._follows and not self._has_same_columns()):
            self.write(rows.messages())
        else:
            self._put(self._writer.encode_columns(rows))

    def keeps_unread(self, batch: ColumnBatch) -> bool:
        return False

    def format(self, heading: Heading | None) -> str:
        return format_of(self.path) or (heading.preview.format if heading and heading.preview else "jsonl")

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
        heading = (self._describe and self._describe()) or Heading(dict.fromkeys(messages[0].record))
        last, self._described = self._described, heading
        lost = dict.fromkeys(
            name for name in self._columns or () if self._follows and name not in heading.blank
        )
        for message in messages if lost else ():
            message.record = lost | message.record
        if begun and last is not None and last.preview is heading.preview:
            return None
        return dataclasses.replace(heading, blank=heading.blank | lost)

    def _begin(self, writer: Writer) -> None:
        if self._columns is None or set(self._columns) != set(writer.columns):
            self._columns = writer.columns
            self._put(writer.header())
        writer.columns = self._columns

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
    """A position is a size, a hash of the bytes just before it, and the columns.

    Whatever lies past the position was written after the last commit, or by somebody else. When the source
    repeats itself, they are passed over as long as they are the very ones that this run would write. From
    a row that differs only in its bins they are moved to another file, and at any other the run stops.
    Otherwise the rows go after them. A `whole` file holds one table's run, and nothing after it.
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
        self._size = self._existing = 0

    def open(self, position: Any) -> None:
        self._file = io.FileIO(self.path, "a+")
        self._existing = os.fstat(self._file.fileno()).st_size
        if position is not None and position[0] and not self._existing:
            log.warning("%s is gone or empty, and the rows of earlier runs are not written again", self.path)
        elif position is not None:
            self._size, tail, self._columns = position
            if self._size > self._existing or self._tail(self._size) != tail:
                raise self._foreign("no longer holds what an earlier run wrote")
        self._recorded = position is not None
        # With no record of the file, a pipe too has to repeat what is there.
        self._repeats |= position is None and self._whole

    def take_back(self, position: Any, earlier: Any) -> None:
        """Before `open`, remove what was written between two positions, if the file still ends with it."""
        if position and earlier and os.path.isfile(self.path) and os.path.getsize(self.path) == position[0]:
            with self._writing(), io.FileIO(self.path, "r+") as self._file:
                if self._tail(position[0]) == position[1]:
                    self._file.truncate(earlier[0])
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

    def _begin(self, writer: Writer) -> None:
        header = writer.header()
        if self._columns is None:
            self._columns = writer.columns
            if not self._repeats and not (header or b"{").startswith(self._read(0, len(header) or 1)):
                raise self._foreign("holds something else")
            self._put(header)
        elif set(self._columns) == set(writer.columns):
            writer.columns = self._columns
        else:
            raise self._foreign("has other columns than this source")
        if not self._repeats and self._size < self._existing:
            self._size = self._existing
            if self._read(self._size - 1, 1) != b"\n":
                self._put(b"\n")

    def _put(self, data: bytes) -> None:
        there = self._read(self._size, min(len(data), self._existing - self._size))
        if not data.startswith(there):
            same = data.rfind(b"\n", 0, next(i for i, byte in enumerate(there) if byte != data[i])) + 1
            ours, there = data[same:].partition(b"\n")[0], there[:same]
            theirs = self._read(self._size + same, 2 * len(ours) + _TAIL)
            if not (self._recorded and self._is_same_row(theirs, ours)):
                after = f" after its first {self._size + same:,} bytes" if self._size + same else ""
                raise self._foreign(f"holds something other than what this run writes{after}")
            self._set_aside(self._size + same)
        super()._put(data[len(there) :])
        self._size += len(data)

    def _is_same_row(self, theirs: bytes, ours: bytes) -> bool:
        """Tell whether a killed run with other bins may have written `theirs` in place of `ours`."""
        theirs, whole, _ = theirs.partition(b"\n")
        if not self._whole:  # A reject starts with its source, and its reason may be worded otherwise.
            return re.split(rb"[,\t]", theirs)[0] == re.split(rb"[,\t]", ours)[0]
        fits = not whole or all(theirs.count(mark) == ours.count(mark) for mark in (b",", b"\t"))
        # The last row of a growing source may have been cut short, too.
        return fits and _BINS.sub(b"", ours).startswith(_BINS.sub(b"", theirs))

    def _set_aside(self, start: int) -> None:
        """Move the end of the file to a new one, since only a likeness says that it is ours."""
        assert self._file is not None
        names = (f"{self.path}.replaced-{number}" for number in itertools.count(1))
        name = next(name for name in names if not os.path.lexists(name))
        self._file.seek(start)
        with self._writing(), open(name, "xb") as kept:
            shutil.copymode(self.path, name)
            shutil.copyfileobj(self._file, kept)
            kept.flush()
            os.fsync(kept.fileno())
            self._existing = self._file.truncate(start)
        log.warning(
            "%s ends with rows that a stopped run wrote otherwise: they are written again, and the old ones "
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
