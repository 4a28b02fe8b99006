"""JSON Lines: one object on each line."""

from streambin.errors import StreambinError
from streambin.formats import codec
from streambin.formats.lines import fault
from streambin.schema.message import Message


class JsonLines:
    format = "jsonl"
    header = None
    start = 0

    def __init__(self, head: list[str]) -> None:
        first = next((line.strip() for line in head if line.strip()), "")
        if first == "{" or first == "[" or first.replace(" ", "").startswith("[{"):
            raise StreambinError(
                "this is one JSON document, and JSON Lines has one object on each line: "
                "convert it, for example with jq -c '.[]'"
            )

    def parse(self, lines: list[str], before: int, final: bool) -> tuple[list[Message], int]:
        suspect = fault("".join(lines)) is not None
        envelope = codec.Envelope()
        messages = []
        for row, line in enumerate(lines, before + 1):
            if suspect and (error := fault(line)):
                messages.append(Message({}, row, False, line, error))
            elif text := line.strip():
                message = codec.decode(text.encode(), "", envelope)
                messages.append(Message(message.record, row, False, line, message.error))
        return messages, len(lines)
