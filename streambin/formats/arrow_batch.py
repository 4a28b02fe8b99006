"""Arrow's record batches as the pipeline's batches."""

import dataclasses
import functools
import itertools
from collections.abc import Collection
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streambin.errors import StreambinError
from streambin.formats import arrow
from streambin.formats.arrow import pa
from streambin.schema.batch import UNREAD, ColumnBatch, Distinct
from streambin.schema.kinds import NOMINAL, NUMBER, TEXT
from streambin.schema.message import Message
from streambin.schema.names import shown
from streambin.schema.preview import Preview


@dataclasses.dataclass(eq=False)
class Converted:
    """A record batch, and the very objects that its messages were given, by column."""

    table: Any
    values: dict[str, list[Any]]


class Place(NamedTuple):
    """A message's envelope. By it a sink finds the values that were left untouched, in their own arrays."""

    batch: Converted
    row: int


class ArrowBatch(ColumnBatch):
    """The rows of a record batch, `table`, which come after `before` others in the file at `path`."""

    cells = False

    def __init__(self, table: Any, before: int, path: str) -> None:
        self.table = table
        self.names = table.schema.names
        self._before = before
        self._path = path

    @functools.cached_property
    def opaque(self) -> Collection[str]:  # type: ignore[override]
        return _opaque_columns(self.table.schema)

    def __len__(self) -> int:
        return len(self.table)

    def numbers(self, name: str, mark: str) -> NDArray[np.float64]:
        return arrow.doubles(self.table[name])

    def distinct(self, name: str, rows: NDArray[np.intp] | None = None) -> Distinct:
        column = arrow.simple(self.table[name])
        if pa.types.is_nested(column.type) or isinstance(column, pa.ExtensionArray):
            # Arrow cannot tell such values apart, so each row has its own.
            values = self._values(name, column)
            if rows is not None:
                values = [values[row] for row in rows]
            return Distinct(values, np.arange(len(values)))
        if rows is not None:
            column = column.take(arrow.from_numpy(rows))
        if pa.types.is_null(column.type):
            return Distinct([None], np.zeros(len(column), np.intp))
        encoded = column.dictionary_encode(null_encoding="encode")
        return Distinct(self._values(name, encoded.dictionary), arrow.raw(encoded.indices).astype(np.intp))

    def part(self, start: int, stop: int) -> Self:
        return type(self)(self.table.slice(start, max(0, stop - start)), self._before + start, self._path)

    def messages(self, unread: Collection[Any] = ()) -> list[Message]:
        values = {
            name: [UNREAD] * len(self) if name in unread else self._values(name, column)
            for name, column in zip(self.names, self.table.columns, strict=True)
        }
        converted, first = Converted(self.table, values), self._before + 1
        records = map(dict, map(zip, itertools.repeat(self.names), zip(*values.values(), strict=True)))
        return [
            Message(record, first + row, envelope=Place(converted, row)) for row, record in enumerate(records)
        ]

    def _values(self, name: str, column: Any) -> list[Any]:
        try:
            return arrow.values(column)
        except UnicodeDecodeError:
            raise StreambinError(f"{self._path} has text that is not UTF-8 in {shown(name)}") from None


def preview_of(schema: Any) -> Preview:
    """Return what a table's types say of its columns."""
    declared = {field.name: _kind(field.type) for field in schema if not pa.types.is_null(field.type)}
    # The index of a pandas frame names its rows, and is no feature.
    index = (schema.pandas_metadata or {}).get("index_columns", ())
    declared |= {name: NOMINAL for name in index if isinstance(name, str)}
    narrow, opaque = _narrow_columns(schema), _opaque_columns(schema)
    return Preview("csv", schema.names, declared=declared, narrow=narrow, opaque=opaque)


def _kind(type: Any) -> str:
    if pa.types.is_dictionary(type):
        return NUMBER if arrow.is_number(type.value_type) else NOMINAL
    return NUMBER if arrow.is_number(type) else TEXT


def _opaque_columns(schema: Any) -> frozenset[str]:
    return frozenset(field.name for field in schema if _is_opaque(field.type))


def _is_opaque(type: Any) -> bool:
    if pa.types.is_dictionary(type):
        return _is_opaque(type.value_type)
    if isinstance(type, pa.BaseExtensionType):
        return _is_opaque(type.storage_type)
    return not (arrow.is_number(type) or arrow.is_text(type) or type in (pa.bool_(), pa.null()))


def _narrow_columns(fields: Any, prefix: str = "") -> dict[str, Any]:
    """Return the NumPy type of each column, or path into a struct, of floats narrower than a double."""
    found: dict[str, Any] = {}
    for field in fields:
        type = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if pa.types.is_struct(type):
            found |= _narrow_columns(type, f"{prefix}{field.name}.")
        elif type == pa.float32():
            found[prefix + field.name] = np.float32
        elif type == pa.float16():
            found[prefix + field.name] = np.float16
    return found
