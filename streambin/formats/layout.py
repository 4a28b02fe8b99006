"""What is asked of a format whose rows are lines of text, or can be given as such."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from streambin.schema.message import Message
from streambin.schema.preview import Preview


class Reading(NamedTuple):
    """What the user has said about a file. The rest is detected."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    columns: Sequence[str] | None = None
    data_row: int | None = None
    sheet: str | int | None = None
    decimal: str | None = None


class Reader(Protocol):
    """A file's lines, as `Lines` gives those of text."""

    ended: bool
    unended: bool
    is_file: bool

    def read(self, wait: float) -> list[str]: ...

    def ready(self, wait: float) -> bool: ...

    def share_read(self) -> float | None: ...

    def close(self) -> None: ...


class Layout(Protocol):
    """One file's layout, worked out from its first lines."""

    preview: Preview
    start: int = 0
    """How many lines are above the rows."""

    def __init__(self, head: list[str], reading: Reading) -> None: ...

    @staticmethod
    def recognises(head: list[str]) -> bool:
        return False

    @staticmethod
    def rows_start(head: list[str], reading: Reading) -> int | None:
        """Return about how many lines are above the rows, or None while `head` holds no row."""

    def parse(self, lines: list[str], before: int, final: bool) -> tuple[list[Message], int]:
        """Return the rows in `lines`, which come after `before` others, and how many lines they took."""

    def batches(self, lines: list[str], before: int, final: bool) -> tuple[list[Sequence[Message]], int]:
        """Do as `parse` does, with the rows in batches, none empty, of which some may be columns."""
        messages, used = self.parse(lines, before, final)
        return ([messages] if messages else []), used
