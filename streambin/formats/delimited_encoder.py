"""Records, or columns of bins, as the bytes of CSV or TSV."""

import csv
import io
import operator
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streambin.errors import log, option
from streambin.formats import spans as loops
from streambin.formats.cell_batch import CellBatch
from streambin.formats.file_codec import Encoder, as_cell
from streambin.schema import numerals
from streambin.schema.batch import BinnedColumns, Distinct
from streambin.schema.message import Message
from streambin.schema.names import shown
from streambin.schema.preview import Heading

MIN_ROWS = 48
"""Fewer rows than this are quicker to write as messages than as columns."""

_MOST_AROUND_A_CELL = len('"",')
_SIGNS = "=+-@"
# A sign that may start a cell, and is not that of a plain number.
_SUSPECT = re.compile(r'[-=+@](?<![^\s,"].)(?!(?<=-)[\d.]++[,\t\n])')
# By a cell's first byte: whether it is a sign, or may be padding before one.
_MAY_START_FORMULA = np.array([chr(byte) in _SIGNS or not "!" <= chr(byte) <= "~" for byte in range(256)])


class DelimitedEncoder(Encoder):
    """Writes as `csv` does. A cell that a spreadsheet would run draws one note, or with `escape` a quote."""

    def __init__(self, heading: Heading, delimiter: str, *, escape: bool) -> None:
        super().__init__(heading)
        self._delimiter = delimiter
        self._escape = escape
        self._noted_formula = False
        # With such an output, rows that came as cells hold every column, and nothing that needs converting.
        self._cells_are_ready = (
            heading.output not in (None, "centroid", "onehot")
            and not heading.beside
            and heading.predicted is None
            and len(self.columns) > 1
        )

    def header(self) -> bytes:
        return self._encode_rows([self.columns]) if self.columns else b""

    def encode(self, messages: list[Message]) -> bytes:
        if self._cells_are_ready and messages[0].cells:
            cells = operator.itemgetter(*self.columns)
            return self._encode_rows([cells(message.record) for message in messages])
        return self._encode_rows([self._row(message) for message in messages])

    def encode_columns(self, rows: BinnedColumns) -> bytes:
        source = rows.source
        # A single column has a rule of its own: an empty cell is quoted, so that it is no blank line.
        if not isinstance(source, CellBatch) or len(rows) < MIN_ROWS or len(self.columns) < 2:
            return super().encode_columns(rows)
        if {*source.names, *rows.bins} != set(self.columns):
            return super().encode_columns(rows)
        bins = {name: self._cells_of(column) for name, column in rows.bins.items()}
        if not self._noted_formula and _has_formula(source, bins):
            return super().encode_columns(rows)
        return self._join(source, bins)

    def _cells_of(self, column: NDArray[Any]) -> Distinct:
        values, places = _distinct(column)
        if not self._cells_are_ready:
            values = list(map(as_cell, values))
        return Distinct(values, places)

    def _join(self, source: CellBatch, bins: dict[Any, Distinct]) -> bytes:
        # The text of each different bin goes after the source's, so that every cell is a span of one buffer.
        texts, size = [source.data], len(source.data)
        spans = np.empty((len(self.columns), len(source), 2), np.int32)
        for index, name in enumerate(self.columns):
            if name not in bins:
                spans[index] = source.spans(name)
                continue
            cells = list(map(_inside_quotes, bins[name].values))
            edges = np.cumsum([size, *map(len, cells)], dtype=np.int32)
            own = np.column_stack([edges[:-1], edges[1:]])
            own.take(bins[name].places, axis=0, out=spans[index], mode="clip")  # "raise" would copy.
            texts += cells
            size = int(edges[-1])
        starts, stops = spans.reshape(-1, 2).T
        lengths = stops - starts
        out = np.empty(int(lengths.sum()) + _MOST_AROUND_A_CELL * lengths.size, np.uint8)
        written = loops.join(b"".join(texts), spans.data, ord(self._delimiter), out.data)
        return out[:written].tobytes()

    def _encode_rows(self, rows: list[Any]) -> bytes:
        text = self._text(rows, "\n")
        if not self._noted_formula and any(sign in text for sign in _SIGNS) and _SUSPECT.search(text):
            if self._escape:
                rows = [[f"'{cell}" if _is_formula(cell) else cell for cell in row] for row in rows]
                text = self._text(rows, "\n")
            else:
                self._note_formula(cell for row in rows for cell in row)
        if "\r" in text:
            # Before Python 3.13, csv quotes a carriage return only if rows end in one.
            text = "".join([self._text([row], "\r\n")[:-2] + "\n" for row in rows])
        return text.encode(errors="backslashreplace")

    def _note_formula(self, cells: Iterable[Any]) -> None:
        if formula := next(filter(_is_formula, cells), None):
            self._noted_formula = True
            advice = f"{option('escape_formulas', True)} writes such cells as text"
            log.warning("a spreadsheet would run %s in the output as a formula; %s", shown(formula), advice)

    def _text(self, rows: list[Any], end: str) -> str:
        text = io.StringIO()
        csv.writer(text, delimiter=self._delimiter, lineterminator=end).writerows(rows)
        return text.getvalue()


def _distinct(column: NDArray[Any]) -> Distinct:
    """Return a column of bins as a short list of values. Some may repeat, or be in no row."""
    if column.dtype.kind == "i":
        low, high = int(column.min()), int(column.max())
        if high - low < len(column):
            return Distinct(list(range(low, high + 1)), column.astype(np.intp, copy=False) - low)
    # Equal values may be written differently, as 0.0 and -0.0 are, or 1 and True.
    if column.dtype == object:
        keys = np.fromiter(map(id, column.tolist()), np.uintp, len(column))
    else:
        keys = column.view(f"u{column.itemsize}")
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return Distinct(column[firsts].tolist(), places)


def _inside_quotes(value: Any) -> bytes:
    """Return a value as `csv` writes it, but for any quotes around it."""
    if value is None:
        return b""
    return str(value).replace('"', '""').encode(errors="backslashreplace")


def _has_formula(source: CellBatch, bins: dict[Any, Distinct]) -> bool:
    if any(_is_formula(value) for column in bins.values() for value in column.values):
        return True
    text = np.frombuffer(source.data, np.uint8)
    for name in source.names:
        if name in bins:
            continue
        starts, _ = source.spans(name).T
        suspects = _MAY_START_FORMULA[text[starts]]
        if suspects.any():
            rows = np.flatnonzero(suspects & np.isnan(source.numbers(name, ".")))
            if any(map(_is_formula, source.distinct(name, rows).values)):
                return True
    return False


def _is_formula(cell: Any) -> bool:
    """A sign alone is no formula, and neither is a signed number, with or without a unit."""
    text = cell.strip() if isinstance(cell, str) else ""
    return len(text) > 1 and text[0] in _SIGNS and not numerals.resembles_number(text)
