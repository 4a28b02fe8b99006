"""Fitting new rows to a Parquet file's columns, so that no value which it holds is changed."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from streambin.errors import UnwritableError
from streambin.formats import arrow, arrow_tables
from streambin.formats.arrow import pa
from streambin.schema.names import shown

_EXACT_IN_A_DOUBLE = 2**53


class WrittenTypes:
    """The types of the columns that a file already has values in.

    A column keeps its type if that holds the new values exactly, as text always does. Failing that it may
    widen within its kind, as from integers to doubles, if every earlier value stays exact. Anything else is
    refused. `earlier` yields the arrays of a named column so far, and is called only in order to widen it.
    """

    def __init__(self, fields: Iterable[Any], earlier: Callable[[str], Iterable[Any]], path: str) -> None:
        self._fields = {field.name: field for field in fields}
        self._earlier, self._path = earlier, path
        self._promised: dict[str, list[Any]] = {}  # values that passed `check`, and are yet to be written
        self._too_narrow: set[tuple[str, Any]] = set()  # spares reading the file for each bad row

    def check(self, record: Mapping[Any, Any]) -> None:
        """Raise UnwritableError, or else make room for a record that is yet to come in a table."""
        odd = {}
        for name, value in record.items():
            field = self._fields.get(str(name))
            if field is not None and not _plainly_fits(value, field.type):
                column = pa.chunked_array([arrow.array_of([value])])
                odd[field.name] = self._field_for(field, column), column
        for name, (field, column) in odd.items():
            self._fields[name] = field
            self._promised.setdefault(name, []).append(column)

    def make_whole(self, records: Iterable[dict[Any, Any]]) -> None:
        """Turn 7.0 into 7 in a column of integers. Beside a 64-bit id, it would make text of its batch."""
        names = {name for name in self._promised if pa.types.is_integer(self._fields[name].type)}
        if not names:
            return
        for record in records:
            for name, value in record.items():
                if isinstance(value, float) and value.is_integer() and str(name) in names:
                    record[name] = int(value)

    def fitted(self, table: Any) -> Any:
        """Return new rows with the file's types, or raise UnwritableError."""
        fields = []
        for field, column in zip(table.schema, table.columns, strict=True):
            if field.name in self._fields:
                field = self._fields[field.name] = self._field_for(self._fields[field.name], column)
            fields.append(field)
        self._promised.clear()
        return arrow_tables.conformed(table, pa.schema(fields))

    def _field_for(self, field: Any, column: Any) -> Any:
        """Return a column's field if it holds the new values, or else a wider one that holds all."""
        if column.type == field.type or column.null_count == len(column) or arrow.is_text(field.type):
            return field
        if _is_same_kind(column.type, field.type) and arrow_tables.holds(field.type, column):
            return field
        for wide in arrow_tables.candidates([field, pa.field(field.name, column.type)]):
            takes_new = wide.type == pa.string() or _is_same_kind(column.type, wide.type)
            if not (takes_new and _is_same_kind(field.type, wide.type)):
                continue
            if arrow_tables.holds(wide.type, column) and self._holds_earlier(wide):
                return wide
        raise UnwritableError(
            f"{shown(field.name)} is {column.type} here and {field.type} in {self._path}, and no type holds "
            "both without changing what is written: correct it, or write to another file"
        )

    def _holds_earlier(self, wide: Any) -> bool:
        if (wide.name, wide.type) in self._too_narrow:
            return False
        for columns in self._promised.get(wide.name, ()), self._earlier(wide.name):
            if not all(arrow_tables.holds(wide.type, column) for column in columns):
                self._too_narrow.add((wide.name, wide.type))
                return False
        return True


def _plainly_fits(value: Any, type_: Any) -> bool:
    if value is None or arrow.is_text(type_):
        return True
    if type(value) is int:
        return abs(value) <= _EXACT_IN_A_DOUBLE and type_ in (pa.int64(), pa.float64())
    if type(value) is float:
        return bool(type_ == pa.float64())
    return type(value) is bool and type_ == pa.bool_()


def _is_same_kind(old: Any, new: Any) -> bool:
    """Tell whether a value that is cast from one type to another is still the same sort of thing."""
    old, new = arrow_tables.unwrapped(old), arrow_tables.unwrapped(new)
    if old == new or pa.types.is_null(old):
        return True
    if pa.types.is_decimal(old):  # No double is exactly 0.1.
        return bool(pa.types.is_decimal(new))
    if arrow.is_number(old):
        return arrow.is_number(new)
    if pa.types.is_timestamp(old) and pa.types.is_timestamp(new):
        return bool(old.tz) == bool(new.tz)
    if pa.types.is_struct(old) and pa.types.is_struct(new):
        if [field.name for field in old] != [field.name for field in new]:
            return False
        return all(_is_same_kind(one.type, other.type) for one, other in zip(old, new, strict=True))
    if arrow.is_list(old) and arrow.is_list(new):
        return _is_same_kind(old.field(0).type, new.field(0).type)
    return any(
        is_it(old) and is_it(new) for is_it in (pa.types.is_date, pa.types.is_time, pa.types.is_duration)
    )
