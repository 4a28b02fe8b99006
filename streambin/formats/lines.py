"""A file or a pipe as lines of text, handed over as soon as they are there."""

import codecs
import gzip
import io
import os
import re
import select
import stat
import sys
import zlib

from streambin.errors import StreambinError, log, option
from streambin.schema.message import MAX_RECORD_BYTES

HALF_A_CHARACTER = "\udcff"
READ_BYTES = 1 << 15
_LIKELY = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NOT_ASCII = re.compile(rb"[^\x01-\x7f][^\r\n]*[\r\n]?")
_NOT_TEXT = {
    b"PK\x03\x04": ("a spreadsheet or a zip archive", "give the path of a .xlsx file, or save it as CSV"),
    b"\xd0\xcf\x11\xe0": ("a spreadsheet in the .xls format", "save it as .xlsx or as CSV"),
    b"PAR1\x15": ("a Parquet file", "give the path of a .parquet file"),
}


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
    return _Cr(line[:-1] + "\n") if line.endswith("\r") else line


class Lines:
    """Lines that each end in one line feed, however the file was compressed, encoded and broken.

    Bytes that are not text come out as lone surrogates, and a line past the size limit is cut just
    after the limit, so that either spoils one row only.
    """

    def __init__(self, path: str, encoding: str | None, *, quiet: bool = False) -> None:
        self.name = "standard input" if path == "-" else path
        self.ended = False
        self.unended = False
        """Whether the last line had no end of its own, so that it may be half written."""
        self._quoted = False
        self._quiet = quiet
        self._decoder = None if encoding is None else _decoder(encoding)
        self._raw = io.FileIO(0 if path == "-" else path, closefd=path != "-")
        status = os.fstat(self._raw.fileno())
        self.is_file = stat.S_ISREG(status.st_mode)
        self._size = status.st_size
        self._buffer = io.BufferedReader(self._raw, READ_BYTES)
        self._stream: io.BufferedIOBase | None = None
        self._newlines = io.IncrementalNewlineDecoder(None, translate=False)
        self._bytes = b""
        self._partial = ""
        self._overlong = False
        self._first = True

    def read(self, wait: float) -> list[str]:
        """Return the whole lines that one more read gives, waiting at most `wait` seconds on a pipe."""
        if self.ended or not self.ready(wait):
            return []
        data = self._read_bytes()
        self.ended = not data
        text = self._newlines.decode(self._decode(data), final=self.ended)
        if self._first and text:
            text, self._first = text.removeprefix("\ufeff"), False
        self._quoted = self._quoted or '"' in text
        if self._quoted and "\r" in text:
            lines = list(map(_with_line_feed, io.StringIO(self._partial + text, newline="")))
        else:
            lines = io.StringIO(self._partial + text, newline=None).readlines()
        if self._overlong and lines:
            self._overlong = not lines.pop(0).endswith("\n")
        self._partial = ""
        if lines and len(lines[0]) > MAX_RECORD_BYTES + 1:
            self._overlong = not lines[0].endswith("\n")
            lines[0] = lines[0][: MAX_RECORD_BYTES + 1] + "\n"
        if lines and not lines[-1].endswith("\n"):
            self._partial = lines.pop()
        if self.ended and self._partial:
            lines.append(self._partial + "\n")
            self.unended = True
        return lines

    def ready(self, wait: float) -> bool:
        # Windows cannot poll a pipe, so a read blocks there.
        return self.is_file or sys.platform == "win32" or bool(select.select([self._raw], [], [], wait)[0])

    def has_more(self) -> bool:
        """Tell whether another read is sure not to wait."""
        if not self.is_file and (sys.platform == "win32" or self._stream is not self._buffer):
            return False  # A pipe may hold too little to unpack.
        return self.ready(0)

    def share_read(self) -> float | None:
        """Return how far into a file the reading is, from 0 to 1."""
        return min(1.0, self._raw.tell() / self._size) if self.is_file and self._size else None

    def close(self) -> None:
        self._buffer.close()

    def _read_bytes(self) -> bytes:
        if self._stream is None:
            head = self._buffer.peek()
            for magic, (kind, advice) in _NOT_TEXT.items():
                if head.startswith(magic):
                    raise StreambinError(f"{self.name} is {kind}: {advice}")
            zipped = head.startswith(b"\x1f\x8b")
            self._stream = gzip.GzipFile(fileobj=self._buffer) if zipped else self._buffer
        try:
            return self._stream.read1(READ_BYTES)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise StreambinError(f"{self.name} is a damaged gzip file: {error}") from None

    def _decode(self, data: bytes) -> str:
        if self._decoder is None:
            # The likely encodings agree on ASCII, so the first line with anything else decides,
            # however late it comes. chardet takes ASCII, half a character or one bad byte for Windows-1252.
            data, self._bytes = self._bytes + data, b""
            found = None if data.isascii() and b"\0" not in data else _NOT_ASCII.search(data)
            if found is None:
                return data.decode("ascii")
            if not (found[0].endswith((b"\r", b"\n")) or self.ended or len(data) > READ_BYTES):
                start = data.rfind(b"\n", 0, found.start()) + 1
                self._bytes = data[start:]
                return data[:start].decode("ascii")
            import chardet  # Slow to import, and an ASCII file never needs it.

            sample = data if b"\0" in found[0] else data[: found.end()]
            encoding = (
                chardet.detect(sample[-2 * READ_BYTES :], include_encodings=_LIKELY)["encoding"] or "utf-8"
            )
            if codecs.lookup(encoding).name == "cp1252" and not self._quiet:
                advice = f"if its text looks wrong, pass {option('encoding')}"
                log.warning("reading %s as Windows-1252; %s", self.name, advice)
            self._decoder = _decoder(encoding)
        try:
            text = self._decoder.decode(data)
            return text + HALF_A_CHARACTER if self.ended and self._decoder.getstate()[0] else text
        except UnicodeError as error:
            raise StreambinError(
                f"{self.name} cannot be decoded ({error}): pass {option('encoding')}"
            ) from None


def fault(text: str) -> str | None:
    """Return why the text of a row cannot be read in any format, if it cannot."""
    if len(text) > MAX_RECORD_BYTES + 1:
        return f"it is longer than the limit of {MAX_RECORD_BYTES:,} characters"
    try:
        text.encode()
    except UnicodeEncodeError:
        return (
            f"it holds bytes that are not text in the file's encoding: fix them, or pass {option('encoding')}"
        )
    return None


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "a".encode(encoding)
    except LookupError:
        raise StreambinError(f"there is no text encoding named {encoding!r}") from None
    return codecs.getincrementaldecoder(encoding)(errors="surrogateescape")
