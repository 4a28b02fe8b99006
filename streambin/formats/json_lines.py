"""JSON Lines: one object on each line."""

from streambin.errors import StreambinError
from streambin.formats import codec, writers
from streambin.formats.layout import Layout, Reading
from streambin.formats.lines import fault
from streambin.schema.batch import BinnedColumns
from streambin.schema.message import Message
from streambin.schema.preview import Heading, Preview


class JsonLines(Layout):
    preview = Preview("jsonl", None)

    def __init__(self, head: list[str], reading: Reading) -> None:
        first = _first(head).strip()
        if first in ("{", "[") or first.startswith("[{"):
            raise StreambinError(
                "this is one JSON document, and JSON Lines has one object on each line: "
                "convert it, for example with jq -c '.[]'"
            )

    @staticmethod
    def recognises(head: list[str]) -> bool:
        return _first(head).startswith(('{"', "{}", "{\n", "[{", "[\n"))

    @staticmethod
    def rows_start(head: list[str], reading: Reading) -> int | None:
        return (reading.header_row or 0) if _first(head) else None

    def parse(self, lines: list[str], before: int, final: bool) -> tuple[list[Message], int]:
        suspect = fault("".join(lines)) is not None
        envelope = codec.Envelope()
        messages = []
        for row, line in enumerate(lines, before + 1):
            if suspect and (error := fault(line)):
                messages.append(Message({}, row, False, line, error))
            elif text := line.strip():
                message = codec.decode(text.encode(), "", envelope)
                message.origin, message.raw, message.envelope = row, line, None
                messages.append(message)
        return messages, len(lines)


class Writer(writers.Writer):
    def __init__(self, heading: Heading, escape: bool = False) -> None:
        super().__init__(Heading({}))

    def encode(self, messages: list[Message]) -> bytes:
        return b"".join([codec.encode(message.record, "json") + b"\n" for message in messages])

    def encode_columns(self, rows: BinnedColumns) -> bytes:
        return self.encode(rows.messages())


def _first(head: list[str]) -> str:
    return next((line.replace(" ", "") for line in head if line.strip()), "")
