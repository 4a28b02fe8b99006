"""What is asked of the codec of a file."""

import abc
import itertools
from collections.abc import Sequence
from typing import Any

from streambin.errors import StreambinError
from streambin.formats import codec
from streambin.formats.layout import Reading
from streambin.formats.lines import FileLines, LineSource
from streambin.schema.batch import BinnedColumns
from streambin.schema.message import Message
from streambin.schema.names import shown
from streambin.schema.preview import Heading, Preview


class Decoder(abc.ABC):
    """Makes rows of one file's lines, by the layout that its first lines showed."""

    preview: Preview
    start = 0
    """How many lines are above the rows."""

    @abc.abstractmethod
    def decode(self, lines: list[str], before: int, final: bool) -> tuple[list[Sequence[Message]], int]:
        """Return the rows in `lines`, as batches that are not empty, and how many lines they took.

        `before` lines of the file come before these. Unless the lines are `final`, a row that more lines
        could still change is left for the next call.
        """

    def messages(self, lines: list[str], before: int, final: bool) -> tuple[list[Message], int]:
        """Do as `decode` does, with a message for each row."""
        batches, used = self.decode(lines, before, final)
        return list(itertools.chain.from_iterable(batches)), used


class Encoder(abc.ABC):
    """Makes the bytes of one output."""

    def __init__(self, heading: Heading) -> None:
        self._heading = heading
        self.columns = list(heading.blank)
        """The order of the columns. A sink that adds to a file changes it to that file's."""

    def header(self) -> bytes:
        return b""

    @abc.abstractmethod
    def encode(self, messages: list[Message]) -> bytes: ...

    def encode_columns(self, rows: BinnedColumns) -> bytes:
        """Return what `encode(rows.messages())` would."""
        return self.encode(rows.messages())

    def _row(self, message: Message) -> list[Any]:
        """Return a record's cells in the order of the columns."""
        record = self._heading.blank | {name: as_cell(value) for name, value in message.record.items()}
        if len(record) > len(self._heading.blank):
            raise StreambinError(
                f"row {message.origin} has the field {shown(list(record)[-1])}, which the output's header "
                "lacks: write to a .jsonl file, where each row has its own fields"
            )
        return [record[name] for name in self.columns]


class FileCodec:
    """The codec of a file, whose rows mean nothing without what stands above them.

    A codec keeps no state. It gives a file as lines, and makes a `Decoder` for each input and an `Encoder`
    for each output. Lines are the common ground: a source takes its positions in them, so every format is
    resumed, and recognised under a new name, in the same way.
    """

    name: str
    extensions: tuple[str, ...]
    is_text = True
    """Whether it is a stream of text, which can be piped, followed and added to."""

    def open(self, path: str, reading: Reading, *, quiet: bool = False) -> LineSource:
        return FileLines(path, reading.encoding, quiet=quiet)

    def recognises(self, head: list[str]) -> bool:
        """Tell whether a file's first lines can only be in this format."""
        return False

    def rows_start(self, head: list[str], reading: Reading) -> int | None:
        """Return about how many lines are above the rows, or None while `head` holds no row."""
        raise NotImplementedError(f"{self.name} is not read as lines")

    def decoder(self, head: list[str], reading: Reading) -> Decoder:
        raise NotImplementedError(f"{self.name} is not read as lines")

    def encoder(self, heading: Heading, *, escape: bool) -> Encoder:
        """Return an encoder, if the format `is_text`. With `escape`, it writes formulas as text."""
        raise NotImplementedError(f"{self.name} is not written as text")


def as_cell(value: Any) -> Any:
    """Return a record's value as a table holds it: None if it is missing, and JSON if it has parts."""
    if isinstance(value, dict | list | bool):
        return codec.JSON.encode(value).decode()
    if isinstance(value, bytes):
        return codec.plain(value)
    return None if value != value else value
