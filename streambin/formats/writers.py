"""Records as the bytes of a CSV, TSV, JSON Lines or ARFF file."""

import csv
import io
import operator
from typing import Any

from streambin.connectors.datasets import DatasetSource
from streambin.connectors.files.source import FileSource
from streambin.errors import StreambinError
from streambin.estimators.discretizer import view_of
from streambin.formats import arff, codec
from streambin.schema.message import Message
from streambin.schema.names import shown

Table = FileSource | DatasetSource


class Writer:
    """Writes one format. The columns are those of `table`, or else of the first record."""

    def __init__(self, format: str, table: Table | None, first: dict[Any, Any]) -> None:
        self._format = format
        self._table = table
        model = table.fields.model if table else None
        self._output = model.output if model else None
        self._ids = range(-1, view_of(model).n_ids) if model else range(0)
        self._blank: dict[Any, Any] = {}
        """Each column, with what it holds when a record lacks it."""
        self._binned = set()
        for name in table.fields.names if table else first:
            if not (table and table.fields.is_binned(name)):
                self._blank[name] = None
            elif self._output == "onehot":
                self._blank |= {f"{name}={id_}": 0 for id_ in self._ids}
            else:
                self._blank[name] = None
                self._binned.add(name)
        if table and table.layout and table.layout.header is None and table.fields.target is not None:
            self._blank.setdefault(table.fields.target)
        self.columns = [] if format == "jsonl" else list(self._blank)
        # Rows that came as a table's cells hold every column, and nothing that needs converting.
        self._plain = bool(table) and format != "arff" and self._output not in ("centroid", "onehot")
        self._plain &= len(self.columns) > 1
        if format == "arff" and not (table and isinstance(table.layout, arff.Arff)):
            raise StreambinError("only an ARFF file can be written as ARFF: write .csv or .jsonl instead")

    def header(self) -> bytes:
        if self._format == "arff":
            return self._arff_header().encode()
        return self._delimited([self.columns]) if self.columns else b""

    def encode(self, messages: list[Message]) -> bytes:
        if self._format == "jsonl":
            return b"".join([codec.encode(message.record, "json") + b"\n" for message in messages])
        if self._plain and messages[0].cells:
            cells = operator.itemgetter(*self.columns)
            return self._delimited([cells(message.record) for message in messages])
        rows = [self._row(message) for message in messages]
        if self._format == "arff":
            return "".join([",".join(map(arff.quote, row)) + "\n" for row in rows]).encode()
        return self._delimited(rows)

    def _row(self, message: Message) -> list[Any]:
        record = self._blank | {name: _cell(value) for name, value in message.record.items()}
        if len(record) > len(self._blank):
            raise StreambinError(
                f"row {message.origin} has the field {shown(list(record)[-1])}, which the output's header "
                "lacks: write to a .jsonl file, where each row has its own fields"
            )
        return [record[name] for name in self.columns]

    def _delimited(self, rows: list[Any]) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter="\t" if self._format == "tsv" else ",", lineterminator="\n").writerows(
            rows
        )
        return text.getvalue().encode(errors="backslashreplace")

    def _arff_header(self) -> str:
        assert self._table is not None
        layout = self._table.layout
        assert isinstance(layout, arff.Arff)
        ids = "{" + ",".join(map(str, self._ids)) + "}"
        binned = {"id": ids, "ordinal": ids, "interval": "string"}.get(str(self._output), "numeric")
        lines = [f"@relation {layout.relation}", ""]
        for name in self.columns:
            type_ = binned if name in self._binned else layout.types.get(name, "{0,1}")
            lines.append(f"@attribute {arff.quote(name)} {type_}")
        return "\n".join([*lines, "", "@data", ""])


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list | bool):
        return codec.encode(value, "json").decode()
    if isinstance(value, str) and "\r" in value:
        # Before Python 3.13, csv leaves a lone carriage return unquoted, which would end the row.
        return value.replace("\r\n", "\n").replace("\r", "\n")
    return None if value != value else value
