"""Bytes to text, in the encoding that the user names or that chardet finds."""

import codecs
import re

from streambin.errors import StreambinError, log, option

HALF_A_CHARACTER = "\udcff"
"""Stands at the end of a file for a character that is not all there."""

_LIKELY = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# From the first byte that is not ASCII text to the end of its line. In UTF-16 one byte ends no line.
_EVIDENCE = re.compile(rb"[\x80-\xff][^\r\n\0]*[\r\n]|[^\x01-\x7f].*", re.DOTALL)
_LINE_END = re.compile(rb"[\r\n]")
_MAX_SAMPLE = 1 << 15


class TextDecoder:
    """Decodes a stream a piece at a time. Bytes that are not text come out as lone surrogates.

    A stream cannot be shown to chardet whole. The likely encodings agree on ASCII, so it is shown the first
    line with anything else, however late that comes. A later bad byte then spoils only its own row.
    """

    def __init__(self, name: str, encoding: str | None, *, quiet: bool) -> None:
        self._name = name
        self._quiet = quiet
        self._decoder = None if encoding is None else _decoder(encoding)
        self._held = b""
        self._at_start = True

    def decode(self, data: bytes) -> str:
        """Return the text that `data` completes. No bytes stand for the end of the stream."""
        text = self._decode(self._held + data, ended=not data)
        if self._at_start and text:
            self._at_start = False
            return text.removeprefix("\ufeff")
        return text

    def _decode(self, data: bytes, *, ended: bool) -> str:
        self._held = b""
        if self._decoder is None:
            evidence = None if data.isascii() and b"\0" not in data else _EVIDENCE.search(data)
            if evidence is None:
                return data.decode("ascii")
            if not (_LINE_END.search(evidence[0]) or ended or len(evidence[0]) > _MAX_SAMPLE):
                line_start = data.rfind(b"\n", 0, evidence.start()) + 1
                self._held = data[line_start:]  # It may end in half a character.
                return data[:line_start].decode("ascii")
            self._decoder = _decoder(self._detect(data[: evidence.end()]))
        try:
            text = self._decoder.decode(data)
        except UnicodeError as error:
            advice = f"pass {option('encoding')}"
            raise StreambinError(f"{self._name} cannot be decoded ({error}): {advice}") from None
        undecoded, _ = self._decoder.getstate()
        return text + HALF_A_CHARACTER if ended and undecoded else text

    def _detect(self, sample: bytes) -> str:
        import chardet  # Slow to import, and an ASCII file never needs it.

        # It names no encoding for a line with a stray zero byte.
        encoding = chardet.detect(sample, include_encodings=_LIKELY)["encoding"] or "utf-8"
        if codecs.lookup(encoding).name == "cp1252" and not self._quiet:
            advice = f"if its text looks wrong, pass {option('encoding')}"
            log.warning("reading %s as Windows-1252; %s", self._name, advice)
        return encoding


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "a".encode(encoding)  # Unlike `codecs.lookup`, this refuses codecs such as base64.
    except LookupError:
        raise StreambinError(f"there is no text encoding named {encoding!r}") from None
    return codecs.getincrementaldecoder(encoding)(errors="surrogateescape")
