"""JSON Lines: one object on each line."""

from collections.abc import Sequence

from streambin.errors import StreambinError
from streambin.formats import codec
from streambin.formats.file_codec import Decoder, Encoder, FileCodec
from streambin.formats.layout import Reading
from streambin.formats.lines import fault
from streambin.schema.message import Message
from streambin.schema.preview import Heading, Preview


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
        suspect = fault("".join(lines)) is not None  # One check of all the lines spares one of each.
        envelope = codec.Envelope()
        messages = []
        for row, line in enumerate(lines, before + 1):
            if suspect and (error := fault(line)):
                messages.append(Message({}, row, False, line, error))
            elif text := line.strip():
                message = codec.decode(text.encode(), "", envelope, codec.JSON)
                message.origin, message.raw, message.envelope = row, line, None
                messages.append(message)
        return ([messages] if messages else []), len(lines)


class _Encoder(Encoder):
    def encode(self, messages: list[Message]) -> bytes:
        encode = codec.JSON.encode
        return b"".join([encode(message.record) + b"\n" for message in messages])


def _first_line(head: list[str]) -> str:
    """Return the first line that is not blank, without its spaces."""
    return next((line.replace(" ", "") for line in head if line.strip()), "")
