"""Records as the bytes of a table. CSV is the plain case, which other formats vary."""

import csv
import io
import operator
from typing import Any

from streambin.errors import StreambinError
from streambin.formats import codec
from streambin.schema.message import Message
from streambin.schema.names import shown
from streambin.schema.table import Heading


class Writer:
    delimiter = ","

    def __init__(self, heading: Heading) -> None:
        self._heading = heading
        self.columns = list(heading.blank)
        # Rows that came as a table's cells hold every column, and nothing that needs converting.
        self._plain = heading.output not in (None, "centroid", "onehot") and len(self.columns) > 1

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
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter, lineterminator="\n").writerows(rows)
        return text.getvalue().encode(errors="backslashreplace")


class TabWriter(Writer):
    delimiter = "\t"


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list | bool):
        return codec.encode(value, "json").decode()
    if isinstance(value, str) and "\r" in value:
        # Before Python 3.13, csv leaves a lone carriage return unquoted, which would end the row.
        return value.replace("\r\n", "\n").replace("\r", "\n")
    return None if value != value else value
