"""JSON Lines: one object on each line."""

import itertools
from collections.abc import Sequence
from typing import Any

import msgspec

from streambin.errors import StreambinError
from streambin.formats import codec
from streambin.formats.file_codec import Decoder, Encoder, FileCodec
from streambin.formats.layout import Reading
from streambin.formats.lines import fault
from streambin.schema.message import MAX_NESTING, MAX_RECORD_BYTES, Message
from streambin.schema.preview import Heading, Preview

_MOST_BYTES_A_CHARACTER = 4
_read_object = msgspec.json.Decoder(dict).decode
_write_lines = msgspec.json.Encoder().encode_lines


class JsonLines(FileCodec):
    name = "jsonl"
    extensions = (".jsonl", ".ndjson", ".json")

    def recognises(self, head: list[str]) -> bool:
        return _first_line(head).startswith(('{"', "{}", "{\n", "[{", "[\n"))

    def rows_start(self, head: list[str], reading: Reading) -> int | None:
        if not _first_line(head):
            return None
        return reading.header_row or 0

    def decoder(self, head: list[str], reading: Reading) -> Decoder:
        first = _first_line(head).strip()
        if first in ("{", "[") or first.startswith("[{"):
            raise StreambinError(
                "this is one JSON document, and JSON Lines has one object on each line: "
                "convert it, for example with jq -c '.[]'"
            )
        return _Decoder()

    def encoder(self, heading: Heading, *, escape: bool) -> Encoder:
        return _Encoder(Heading({}))  # Each row has its own fields.


class _Decoder(Decoder):
    preview = Preview("jsonl", None)

    def decode(self, lines: list[str], before: int, final: bool) -> tuple[list[Sequence[Message]], int]:
        text = "".join(lines)
        suspect = fault(text) is not None  # One check of all the lines spares one of each.
        if not suspect and (records := _all_records(lines, text)):
            rows, cells = itertools.count(before + 1), itertools.repeat(False)
            return [list(map(Message, records, rows, cells, lines))], len(lines)
        envelope = codec.Envelope()
        messages = []
        for row, line in enumerate(lines, before + 1):
            if suspect and (error := fault(line)):
                messages.append(Message({}, row, False, line, error))
            elif body := line.strip():
                message = codec.decode(body.encode(), "", envelope, codec.JSON)
                message.origin, message.raw, message.envelope = row, line, None
                messages.append(message)
        return ([messages] if messages else []), len(lines)


class _Encoder(Encoder):
    def encode(self, messages: list[Message]) -> bytes:
        records = [message.record for message in messages]
        try:
            return _write_lines(records)
        except (ValueError, TypeError, OverflowError):  # One holds a value that JSON has no notation for.
            return b"".join([codec.JSON.encode(record) + b"\n" for record in records])


def _all_records(lines: list[str], text: str) -> list[dict[str, Any]] | None:
    """Decode the lines of `text` in one go, if each is an object of strict JSON and far from any limit."""
    if len(text) * _MOST_BYTES_A_CHARACTER > MAX_RECORD_BYTES:
        return None
    may_nest = "[" in text or text.count("{") != len(lines)
    if may_nest and any(line.count("{") + line.count("[") > MAX_NESTING for line in lines):
        return None
    try:
        return list(map(_read_object, map(str, lines)))  # It refuses a line that remembers its CRLF.
    except (msgspec.DecodeError, RecursionError):
        return None


def _first_line(head: list[str]) -> str:
    """Return the first line that is not blank, without its spaces."""
    return next((line.replace(" ", "") for line in head if line.strip()), "")
