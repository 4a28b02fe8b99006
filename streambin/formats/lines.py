"""A file or a pipe as lines of text, handed over as soon as they are there."""

import gzip
import io
import os
import select
import stat
import sys
import zlib
from typing import Protocol

from streambin.errors import StreambinError, option
from streambin.formats.encoding import TextDecoder
from streambin.formats.spans import split_lines
from streambin.schema.message import MAX_RECORD_BYTES

READ_BYTES = 1 << 15
_MAX_LINE = MAX_RECORD_BYTES + len("\n")
_GZIP = b"\x1f\x8b"
_NOT_TEXT = {
    b"PK\x03\x04": ("a spreadsheet or a zip archive", "give the path of a .xlsx file, or save it as CSV"),
    b"\xd0\xcf\x11\xe0": ("a spreadsheet in the .xls format", "save it as .xlsx or as CSV"),
    b"PAR1\x15": ("a Parquet file", "give the path of a .parquet file"),
}


class LineSource(Protocol):
    """The lines of one file, each ending in a line feed."""

    ended: bool
    unended: bool
    """Whether the last line had no end of its own, so that it may be half written."""
    is_file: bool
    """False for a pipe."""

    def read(self, wait: float) -> list[str]:
        """Return the whole lines that one more read gives, waiting at most `wait` seconds on a pipe."""

    def ready(self, wait: float) -> bool:
        """Tell whether there is something to read, or the end, within `wait` seconds."""

    def can_read_ahead(self) -> bool:
        """Tell whether another read would be quick, so that it holds back no row that is already read."""

    def share_read(self) -> float | None:
        """Return how far into a file the reading is, from 0 to 1."""

    def close(self) -> None: ...


class LineSplitter:
    """Turns bytes, in pieces of any size up to the limit of a line, into lines that end in one line feed.

    Bytes that are not text come out as lone surrogates, and a line past the size limit is cut just after
    the limit. So either spoils one row only, which `fault` then tells.
    """

    def __init__(self, name: str, encoding: str | None, *, quiet: bool) -> None:
        self.ended = False
        self.unended = False
        self._decoder = TextDecoder(name, encoding, quiet=quiet)
        # It holds back a last carriage return, since a line feed may follow.
        self._newlines = io.IncrementalNewlineDecoder(None, translate=False)
        self._partial = ""
        self._has_quotes = False
        self._in_long_line = False

    def feed(self, data: bytes) -> list[str]:
        """Return the lines that `data` completes. No bytes stand for the end of the file."""
        self.ended = not data
        text = self._newlines.decode(self._decoder.decode(data), final=self.ended)
        self._has_quotes = self._has_quotes or '"' in text
        lines = self._split(self._partial + text)
        self._partial = ""

        if self._in_long_line and lines:
            self._in_long_line = not lines.pop(0).endswith("\n")
        # Only the first line can have grown over several pieces.
        if lines and len(lines[0]) > _MAX_LINE:
            self._in_long_line = not lines[0].endswith("\n")
            lines[0] = lines[0][:_MAX_LINE] + "\n"

        if lines and not lines[-1].endswith("\n"):
            self._partial = lines.pop()
        if self.ended and self._partial:
            lines.append(self._partial + "\n")
            self.unended = True
        return lines

    def _split(self, text: str) -> list[str]:
        if "\r" not in text:
            return split_lines(text)
        if self._has_quotes:  # A line's end may be part of a cell, so the line must remember it.
            return list(map(_with_line_feed, io.StringIO(text, newline="")))
        return io.StringIO(text, newline=None).readlines()


class FileLines:
    """The lines of a file or a pipe, which may be compressed with gzip."""

    def __init__(self, path: str, encoding: str | None, *, quiet: bool = False) -> None:
        self.ended = False
        self.unended = False
        self._name = "standard input" if path == "-" else path
        self._splitter = LineSplitter(self._name, encoding, quiet=quiet)
        self._raw = io.FileIO(0, closefd=False) if path == "-" else io.FileIO(path)
        status = os.fstat(self._raw.fileno())
        self.is_file = stat.S_ISREG(status.st_mode)
        self._size = status.st_size
        self._buffer = io.BufferedReader(self._raw, READ_BYTES)
        # To see whether a pipe is compressed may mean waiting, so that is left to the first read.
        self._stream: io.BufferedIOBase | None = None

    def read(self, wait: float) -> list[str]:
        if self.ended or not self.ready(wait):
            return []
        if self._stream is None:
            self._stream = self._unpacked()
        try:
            data = self._stream.read1(READ_BYTES)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise StreambinError(f"{self._name} is a damaged gzip file: {error}") from None
        lines = self._splitter.feed(data)
        self.ended, self.unended = self._splitter.ended, self._splitter.unended
        return lines

    def ready(self, wait: float) -> bool:
        # Windows cannot poll a pipe, so a read blocks there.
        return self.is_file or sys.platform == "win32" or bool(select.select([self._raw], [], [], wait)[0])

    def can_read_ahead(self) -> bool:
        if self.is_file:
            return True
        # A compressed pipe that is ready may still hold too little to unpack.
        return sys.platform != "win32" and self._stream is self._buffer and self.ready(0)

    def share_read(self) -> float | None:
        if not (self.is_file and self._size):
            return None
        return min(1.0, self._raw.tell() / self._size)

    def close(self) -> None:
        self._buffer.close()

    def _unpacked(self) -> io.BufferedIOBase:
        head = self._buffer.peek()
        for magic, (kind, advice) in _NOT_TEXT.items():
            if head.startswith(magic):
                raise StreambinError(f"{self._name} is {kind}: {advice}")
        return gzip.GzipFile(fileobj=self._buffer) if head.startswith(_GZIP) else self._buffer


class _CrLf(str):
    end = "\r\n"


class _Cr(str):
    end = "\r"


def as_written(line: str) -> str:
    """Return a line with the end that it has in the file, which inside quotes belongs to a cell."""
    return line[:-1] + line.end if isinstance(line, _CrLf | _Cr) else line


def _with_line_feed(line: str) -> str:
    if line.endswith("\r\n"):
        return _CrLf(line[:-2] + "\n")
    if line.endswith("\r"):
        return _Cr(line[:-1] + "\n")
    return line


def fault(text: str) -> str | None:
    """Return why the text of a row cannot be read in any format, if it cannot."""
    if len(text) > _MAX_LINE:
        return f"it is longer than the limit of {MAX_RECORD_BYTES:,} characters"
    try:
        text.encode()
    except UnicodeEncodeError:
        return (
            f"it holds bytes that are not text in the file's encoding: fix them, or pass {option('encoding')}"
        )
    return None
