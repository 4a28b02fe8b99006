"""Outputs as Arrow's tables, and one schema for tables whose types differ.

A column that passes through from Parquet is cut from the source's arrays, and never converted.
"""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streambin.errors import StreambinError
from streambin.formats import arrow
from streambin.formats.arrow import pa
from streambin.formats.arrow_batch import ArrowBatch, Converted, Place
from streambin.formats.arrow_digest import Digest
from streambin.schema.batch import UNREAD, BinnedColumns
from streambin.schema.message import Message
from streambin.schema.names import shown
from streambin.schema.preview import Heading

_EXTENSION = b"ARROW:extension:"
_LIST_TYPES = (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)
_TYPES = {int: pa.int64(), float: pa.float64(), str: pa.string()}
_VIEWS = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}


class _Run(NamedTuple):
    """Neighbouring rows of one batch."""

    batch: Converted
    start: int
    stop: int


def of_messages(messages: list[Message], heading: Heading, names: Sequence[Any]) -> Any:
    """Return the records as a table with the columns `names`."""
    for message in messages:
        if not message.record.keys() <= heading.blank.keys():
            raise _unknown_field(message.origin, message.record, heading)
    runs, columns = _runs(messages), []
    for name in names:
        blank = heading.blank[name]
        values = [message.record.get(name, blank) for message in messages]
        if kind := heading.types.get(name):  # Its type must not depend on whether some row has a value.
            columns.append(_named(name, arrow.array_of(values).cast(_TYPES[kind])))
            continue
        pieces = [] if name in heading.binned else [_piece(run, name) for run in runs]
        columns.append(_column(name, values, [piece for piece in pieces if piece]))
    return _table(columns)


def of_columns(rows: BinnedColumns, heading: Heading, names: Sequence[Any]) -> Any:
    """Return the table that `of_messages` gives for the same rows."""
    source, columns = rows.source, []
    if not {*source.names, *rows.bins} <= heading.blank.keys():
        raise _unknown_field(source[0].origin, [*source.names, *rows.bins], heading)
    for name in names:
        if name in rows.bins:
            columns.append(_named(name, _bins(rows.bins[name])))
        elif name not in source.names:
            columns.append(_named(name, arrow.array_of([heading.blank[name]] * len(rows))))
        elif isinstance(source, ArrowBatch) and name not in heading.binned:
            columns.append(_passed_through(name, source.table.schema.field(name), [source.table[name]]))
        else:
            values, places = source.distinct(name)
            columns.append(_named(name, arrow.array_of(values).take(arrow.from_numpy(places))))
    return _table(columns)


def _unknown_field(origin: int | str, names: Iterable[Any], heading: Heading) -> StreambinError:
    extra = next(name for name in names if name not in heading.blank)
    return StreambinError(
        f"row {origin} has the field {shown(extra)}, which is not a column of the output: "
        "write to a .jsonl file, where each row has its own fields"
    )


def _bins(column: Any) -> Any:
    if column.dtype.kind in "iu":
        return arrow.from_numpy(column.astype(np.int64, copy=False))
    if column.dtype.kind == "f":
        return arrow.from_numpy(column.astype(np.float64, copy=False))
    return arrow.array_of(column.tolist())


def _runs(messages: list[Message]) -> list[_Run]:
    """Return where in Arrow's batches the messages stood, or nothing if they came from elsewhere."""
    runs: list[_Run] = []
    for message in messages:
        if not isinstance(message.envelope, Place):
            return []
        batch, row = message.envelope
        if runs and runs[-1].batch is batch and runs[-1].stop == row:
            runs[-1] = _Run(batch, runs[-1].start, row + 1)
        else:
            runs.append(_Run(batch, row, row + 1))
    return runs


class _Piece(NamedTuple):
    """Rows of a source's column: its field, their array, and the objects that messages got for them."""

    field: Any
    array: Any
    values: list[Any]


def _piece(run: _Run, name: Any) -> _Piece | None:
    table, rows = run.batch.table, slice(run.start, run.stop)
    if name in run.batch.values:
        return _Piece(table.schema.field(name), table[name][rows], run.batch.values[name][rows])
    for top in run.batch.values:
        if str(name).startswith(f"{top}.") and (piece := _inside(_piece(run, top), name[len(top) + 1 :])):
            return piece
    return None


def _inside(piece: _Piece | None, path: str) -> _Piece | None:
    """Return what a dotted path names in a column of structs."""
    if piece is None or not pa.types.is_struct(piece.array.type):
        return None
    for field, array in zip(piece.array.type, piece.array.flatten(), strict=True):
        if path == field.name or path.startswith(f"{field.name}."):
            values = [one[field.name] if isinstance(one, dict) else None for one in piece.values]
            inner = _Piece(field, array, values)
            if found := inner if path == field.name else _inside(inner, path[len(field.name) + 1 :]):
                return found
    return None


def _column(name: Any, values: list[Any], pieces: list[_Piece]) -> tuple[Any, Any]:
    given = list(itertools.chain.from_iterable(piece.values for piece in pieces))
    if not pieces or len(given) != len(values):
        return _named(name, arrow.array_of(values))
    if all(map(operator.is_, values, given)):
        return _passed_through(name, pieces[0].field, [piece.array for piece in pieces])
    if any(value is UNREAD for value in values):
        read = itertools.chain.from_iterable(arrow.values(piece.array) for piece in pieces)
        values = [own if value is UNREAD else value for value, own in zip(values, read, strict=True)]
    return _named(name, arrow.array_of(values))


def _named(name: Any, array: Any) -> tuple[Any, Any]:
    return pa.field(str(name), array.type), array


def _passed_through(name: Any, field: Any, chunks: list[Any]) -> tuple[Any, Any]:
    """Return a source's column with its field, whose metadata has any extension that Arrow does not know."""
    type = _writable(field.type)
    extension = {key: value for key, value in (field.metadata or {}).items() if key.startswith(_EXTENSION)}
    column = pa.chunked_array([_rebuilt(chunk, type) for chunk in chunks], type)
    return pa.field(str(name), type, metadata=extension or None), column


def _writable(type: Any, in_struct: bool = False) -> Any:
    """Arrow cannot write a view that is a struct's field. Parquet stores the plain type just the same."""
    if in_struct and type in _VIEWS:
        return _VIEWS[type]
    if isinstance(type, pa.BaseExtensionType):
        plain = _writable(type.storage_type, in_struct)
        return type if plain == type.storage_type else plain
    if pa.types.is_struct(type):
        return pa.struct([field.with_type(_writable(field.type, True)) for field in type])
    if pa.types.is_map(type):
        key, item = (field.with_type(_writable(field.type)) for field in (type.key_field, type.item_field))
        return pa.map_(key, item, type.keys_sorted)
    if arrow.is_list(type) and (item := _writable(type.value_type)) != type.value_type:
        field = type.value_field.with_type(item)
        if pa.types.is_fixed_size_list(type):
            return pa.list_(field, type.list_size)
        return next(one for make in _LIST_TYPES if (one := make(field)).id == type.id)
    return type


def _rebuilt(array: Any, type: Any) -> Any:
    """Return an array with the type that `_writable` gave. Arrow's own cast breaks views of lists."""
    if array.type == type:
        return array
    if isinstance(array, pa.ExtensionArray):
        return _rebuilt(array.storage, type)
    if pa.types.is_struct(type):
        fields = [_rebuilt(array.field(n), field.type) for n, field in enumerate(type)]
        return pa.StructArray.from_arrays(fields, fields=list(type), mask=array.is_null())
    if arrow.is_list(type):
        buffers, items = array.buffers()[: type.num_buffers], _rebuilt(array.values, type.field(0).type)
        return pa.Array.from_buffers(type, len(array), buffers, offset=array.offset, children=[items])
    return array.cast(type)


def _table(columns: list[tuple[Any, Any]]) -> Any:
    schema = pa.schema([field for field, _ in columns])
    return pa.Table.from_arrays([array for _, array in columns], schema=schema)


def common_schema(schemas: Iterable[Any], tables: Callable[[], Iterable[Any]]) -> Any:
    """Return a schema that holds every value of some tables with the same columns. Text holds anything.

    `tables` is called only if their `schemas` differ, since the wider of two types may not hold all values of
    the other: a double lacks most 64-bit integers, and nanoseconds do not reach the year 9999.
    """
    different: list[Any] = []
    for schema in schemas:
        if schema not in different:
            different.append(schema)
    if len(different) == 1:
        return different[0]
    choices = [list(candidates(fields)) for fields in zip(*different, strict=True)]
    for table in tables():
        for column, fields in zip(table.columns, choices, strict=True):
            fields[:] = [field for field in fields if holds(field.type, column)]
    return pa.schema([fields[0] for fields in choices])


def candidates(fields: Sequence[Any]) -> Iterator[Any]:
    """Yield the fields that may hold the values of all of `fields`, the best first."""
    try:
        wide = pa.unify_schemas([pa.schema([field]) for field in fields], promote_options="permissive")[0]
    except pa.ArrowException:
        pass
    else:
        yield wide
        if getattr(wide.type, "unit", None) == "ns":
            yield wide.with_type(arrow.in_microseconds(wide.type))
        if wide.type == pa.int64():
            yield wide.with_type(pa.uint64())
    # Parquet stores these alike, so a cast between them changes no value.
    if all(unwrapped(field.type) == unwrapped(fields[0].type) for field in fields):
        yield pa.field(fields[0].name, unwrapped(fields[0].type))
    yield pa.field(fields[0].name, pa.string())


def unwrapped(type: Any) -> Any:
    """Return the plainest of the types that Parquet stores as it does this one."""
    if pa.types.is_dictionary(type):
        return unwrapped(type.value_type)
    if arrow.is_text(type):
        return pa.string()
    return pa.binary() if type in (pa.large_binary(), pa.binary_view()) else type


def holds(type: Any, column: Any) -> bool:
    """Tell whether a type has room for each of a column's values, exactly."""
    if type in (column.type, pa.string()) or column.null_count == len(column):
        return True
    try:
        cast = column.cast(type)
        if unwrapped(type) == unwrapped(column.type):
            return True
        # Arrow's own check lets a cast round, as from a decimal or a double to a shorter float.
        there_and_back = cast.cast(column.type)
    except pa.ArrowException:
        return False
    return hash_of(pa.table({"": there_and_back})) == hash_of(pa.table({"": column}))


def hash_of(table: Any) -> bytes:
    digest = Digest()
    for batch in table.to_batches():
        digest.update(batch)
    return digest.value()


def conformed(table: Any, schema: Any) -> Any:
    """Return `table` with the types that `common_schema` gave."""
    if table.schema == schema:
        return table
    columns = []
    for column, field in zip(table.columns, schema, strict=True):
        if column.type == field.type:
            columns.append(column)
        elif column.null_count == len(column):
            columns.append(pa.nulls(len(column), field.type))
        elif arrow.is_text(field.type):
            chunks = [arrow.texts(arrow.values(chunk)) for chunk in column.chunks]
            columns.append(pa.chunked_array(chunks, pa.string()).cast(field.type))
        else:
            columns.append(column.cast(field.type))
    return pa.Table.from_arrays(columns, schema=schema)
