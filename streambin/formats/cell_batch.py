"""Rows of delimited text as columns, which stay in the bytes that they came in."""

import itertools
from collections.abc import Collection, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streambin.formats import spans as loops
from streambin.formats.lines import fault
from streambin.schema.batch import ColumnBatch, Distinct
from streambin.schema.cells import numbers_of
from streambin.schema.message import MAX_RECORD_BYTES, Message

MIN_ROWS = 16
"""Fewer rows than this cost less as messages than as columns."""
_NO_MARK = -1


class CellBatch(ColumnBatch):
    """Consecutive lines that each hold one plain row.

    The text is cut once, and a cell becomes a number or a string only when its column is asked for. So a
    column that only passes through is copied from the input's bytes to the output's. The price is that any
    part of a batch keeps all of its text alive.

    `spans`, of shape (rows, columns, 2), says where each cell starts and stops in `data`. `lines` are the
    rows as they were read, and `first` is the number of the first.
    """

    cells = True

    def __init__(
        self, columns: dict[Any, int], data: bytes, spans: NDArray[np.int32], lines: list[str], first: int
    ) -> None:
        self.names: list[Any] = list(columns)
        self.data = data
        self.first = first
        self._columns = columns
        self._spans = spans
        self._lines = lines

    def __len__(self) -> int:
        return len(self._lines)

    def spans(self, name: Any) -> NDArray[np.int32]:
        """Return where the cells of a column lie in `data`, with shape (rows, 2)."""
        return self._spans[:, self._columns[name]]

    def numbers(self, name: Any, mark: str) -> NDArray[np.float64]:
        numbers = np.empty(len(self))
        byte = ord(mark) if mark else _NO_MARK
        if loops.read_decimals(self.data, self.spans(name).data, byte, numbers.data):
            rows = np.flatnonzero(np.isnan(numbers))
            unusual = self.distinct(name, rows)
            numbers[rows] = numbers_of(unusual.values, mark)[unusual.places]
        return numbers

    def distinct(self, name: Any, rows: NDArray[np.intp] | None = None) -> Distinct:
        spans = self.spans(name) if rows is None else self.spans(name)[rows]
        places = np.empty(len(spans), np.intp)
        return Distinct(loops.distinct(self.data, spans.data, places.data), places)

    def part(self, start: int, stop: int) -> Self:
        spans, lines = self._spans[start:stop], self._lines[start:stop]
        return type(self)(self._columns, self.data, spans, lines, self.first + start)

    def messages(self, unread: Collection[Any] = ()) -> list[Message]:
        records = loops.records(self.data, self._spans.data, self.names)
        return list(map(Message, records, itertools.count(self.first), itertools.repeat(True), self._lines))


def plain_runs(
    lines: list[str], before: int, names: list[Any], delimiter: str, odd_starts: frozenset[bytes]
) -> Iterator[CellBatch]:
    """Yield the long runs of lines that, taken alone, are plain rows. `before` lines come before `lines`.

    A line whose first cell is one of `odd_starts` is not plain.
    """
    if len(lines) < MIN_ROWS or not names or not delimiter.isascii():
        return
    try:
        data = "".join(lines).encode()
    except UnicodeEncodeError:
        data = "".join(["\n" if fault(line) else line for line in lines]).encode()
    plain = np.empty(len(lines), np.uint8)
    # A row takes a byte a column at the least, so blank lines under a wide header need no room.
    room = min(len(lines), len(data) // len(names)) + 1
    spans = np.empty((room, len(names), 2), np.int32)
    if loops.cut(data, ord(delimiter), MAX_RECORD_BYTES, odd_starts, plain.data, spans.data) != len(data):
        return  # A row of a sheet has a line break in a cell.
    columns = {name: index for index, name in enumerate(names)}
    edges = np.flatnonzero(np.diff(plain, prepend=0, append=0))
    row = 0
    for start, stop in edges.reshape(-1, 2).tolist():
        count = stop - start
        if count >= MIN_ROWS:
            yield CellBatch(columns, data, spans[row : row + count], lines[start:stop], before + start + 1)
        row += count
