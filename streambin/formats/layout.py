"""What the user can say about the layout of a file."""

from collections.abc import Sequence
from typing import NamedTuple


class Reading(NamedTuple):
    """The options for reading a file. Whatever is None is worked out from the file."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    columns: Sequence[str] | None = None
    data_row: int | None = None
    sheet: str | int | None = None
    decimal: str | None = None
