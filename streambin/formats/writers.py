"""Records as the bytes of a table. CSV is the plain case, which other formats vary."""

import csv
import io
import operator
import re
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streambin.errors import StreambinError, log, option
from streambin.formats import codec
from streambin.formats import spans as loops
from streambin.formats.cell_batch import MIN_ROWS, CellBatch
from streambin.schema import numerals
from streambin.schema.batch import BinnedColumns, Distinct
from streambin.schema.message import Message
from streambin.schema.names import shown
from streambin.schema.preview import Heading

_MOST_AROUND_A_CELL = len('"",')
_SIGNS = "=+-@"
# A sign that may start a cell, and is not that of a plain number.
_SUSPECT = re.compile(r'[-=+@](?<![^\s,"].)(?!(?<=-)[\d.]++[,\t\n])')


class Writer:
    delimiter = ","

    def __init__(self, heading: Heading, escape: bool = False) -> None:
        self._escape = escape
        self._noted = False
        self._heading = heading
        self.columns = list(heading.blank)
        # Rows that came as a table's cells hold every column, and nothing that needs converting.
        whole = heading.output not in (None, "centroid", "onehot") and not heading.beside
        self._plain = whole and len(self.columns) > 1
        self._plain &= heading.predicted is None

    def header(self) -> bytes:
        return self._delimited([self.columns]) if self.columns else b""

    def encode(self, messages: list[Message]) -> bytes:
        if self._plain and messages[0].cells:
            cells = operator.itemgetter(*self.columns)
            return self._delimited([cells(message.record) for message in messages])
        return self._delimited([self._row(message) for message in messages])

    def encode_columns(self, rows: BinnedColumns) -> bytes:
        """Return what `encode(rows.messages())` would."""
        source = rows.source
        if not isinstance(source, CellBatch) or len(rows) < MIN_ROWS or len(self.columns) < 2:
            return self.encode(rows.messages())
        if {*source.names, *rows.bins} != set(self.columns):
            return self.encode(rows.messages())

        # The text of each different bin goes after the source's, so that every cell is a span of one buffer.
        texts, size = [source.data], len(source.data)
        spans = np.empty((len(self.columns), len(rows), 2), np.int32)
        bins: list[Any] = []
        for index, name in enumerate(self.columns):
            if name not in rows.bins:
                spans[index] = source.spans(name)
                continue
            values, places = _distinct(rows.bins[name])
            if not self._plain:
                values = list(map(_cell, values))
            bins += values
            cells = list(map(_escaped, values))
            edges = np.cumsum([size, *map(len, cells)], dtype=np.int32)
            np.column_stack([edges[:-1], edges[1:]]).take(places, axis=0, out=spans[index], mode="clip")
            texts += cells
            size = int(edges[-1])

        room = int((spans[..., 1] - spans[..., 0]).sum()) + _MOST_AROUND_A_CELL * len(self.columns) * len(
            rows
        )
        out = np.empty(room, np.uint8)
        data = out[: loops.join(b"".join(texts), spans.data, ord(self.delimiter), out.data)].tobytes()
        suspect = not self._noted and _may_hold_formula(data.decode())
        if suspect and (any(map(_is_formula, bins)) or _passes_a_formula(source, rows.bins)):
            return self.encode(rows.messages())
        return data

    def _row(self, message: Message) -> list[Any]:
        record = self._heading.blank | {name: _cell(value) for name, value in message.record.items()}
        if len(record) > len(self._heading.blank):
            raise StreambinError(
                f"row {message.origin} has the field {shown(list(record)[-1])}, which the output's header "
                "lacks: write to a .jsonl file, where each row has its own fields"
            )
        return [record[name] for name in self.columns]

    def _delimited(self, rows: list[Any]) -> bytes:
        text = self._text(rows, "\n")
        if not self._noted and _may_hold_formula(text):
            if self._escape:
                rows = [[f"'{cell}" if _is_formula(cell) else cell for cell in row] for row in rows]
                text = self._text(rows, "\n")
            elif formula := next((cell for row in rows for cell in row if _is_formula(cell)), None):
                self._noted = True
                advice = f"{option('escape_formulas', True)} writes such cells as text"
                log.warning(
                    "a spreadsheet would run %s in the output as a formula; %s", shown(formula), advice
                )
        if "\r" in text:
            # Before Python 3.13, csv quotes a carriage return only if rows end in one.
            text = "".join([self._text([row], "\r\n")[:-2] + "\n" for row in rows])
        return text.encode(errors="backslashreplace")

    def _text(self, rows: list[Any], end: str) -> str:
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter, lineterminator=end).writerows(rows)
        return text.getvalue()


class TabWriter(Writer):
    delimiter = "\t"


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list | bool):
        return codec.encode(value, "json").decode()
    if isinstance(value, bytes):
        return codec.plain(value)
    return None if value != value else value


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


def _escaped(value: Any) -> bytes:
    """Return a value as `csv` writes it, but for the quotes around it."""
    if value is None:
        return b""
    return str(value).replace('"', '""').encode(errors="backslashreplace")


def _may_hold_formula(text: str) -> bool:
    return any(sign in text for sign in _SIGNS) and _SUSPECT.search(text) is not None


def _passes_a_formula(source: CellBatch, replaced: Collection[Any]) -> bool:
    for name in source.names:
        if name not in replaced:
            words = source.distinct(name, np.flatnonzero(np.isnan(source.numbers(name, "."))))
            if any(map(_is_formula, words.values)):
                return True
    return False


def _is_formula(cell: Any) -> bool:
    """A sign alone is no formula, and neither is a signed number, with or without a unit."""
    text = cell.strip() if isinstance(cell, str) else ""
    return len(text) > 1 and text[0] in _SIGNS and not numerals.resembles_number(text)
