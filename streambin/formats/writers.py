"""Records as the bytes of a table. CSV is the plain case, which other formats vary."""

import csv
import io
import operator
import re
from typing import Any

from streambin.errors import StreambinError, log, option
from streambin.formats import codec
from streambin.schema import numerals
from streambin.schema.message import Message
from streambin.schema.names import shown
from streambin.schema.preview import Heading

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
        if not self._noted and any(sign in text for sign in _SIGNS) and _SUSPECT.search(text):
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


def _is_formula(cell: Any) -> bool:
    """A sign alone is no formula, and neither is a signed number, with or without a unit."""
    text = cell.strip() if isinstance(cell, str) else ""
    return len(text) > 1 and text[0] in _SIGNS and not numerals.resembles_number(text)
