"""Arrow's tables to records and back. It is imported only for Parquet, whose extra it needs."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from streambin.errors import StreambinError, needs_extra
from streambin.formats import codec
from streambin.schema.kinds import NOMINAL, NUMBER, TEXT
from streambin.schema.message import Message
from streambin.schema.names import shown
from streambin.schema.preview import Heading

with needs_extra("parquet"):
    import pyarrow as pa
    import pyarrow.parquet as pq

__all__ = [
    "Row",
    "batches",
    "conformed",
    "kind_of",
    "narrow_columns",
    "pa",
    "pq",
    "records",
    "table_of",
    "widened",
    "with_keys",
]

_CELLS = 1 << 15  # in a batch


class Row(str):
    """A row as a line of JSON, by which a position knows it however the file is laid out or compressed."""

    record: dict[str, Any]
    batch: Any
    place: int


def kind_of(type: Any) -> str | None:
    if pa.types.is_dictionary(type):
        return NUMBER if kind_of(type.value_type) == NUMBER else NOMINAL
    numeric = pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type)
    return NUMBER if numeric else None if pa.types.is_null(type) else TEXT


def narrow_columns(fields: Any, prefix: str = "") -> dict[str, Any]:
    """Return the NumPy type of each column, or path into a struct, of floats narrower than a double."""
    found: dict[str, Any] = {}
    for field in fields:
        type = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if pa.types.is_struct(type):
            found |= narrow_columns(type, f"{prefix}{field.name}.")
        elif pa.types.is_floating(type) and type != pa.float64():
            found[prefix + field.name] = np.float32 if type == pa.float32() else np.float16
    return found


def batches(path: str) -> Iterator[Any]:
    """Yield a file's rows, holding only a page of each column however large its row groups are."""
    with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        size = max(64, _CELLS // (len(file.schema_arrow) or 1))
        for group in range(file.num_row_groups):
            yield from file.iter_batches(size, row_groups=[group], use_threads=False)


def with_keys(batch: Any, keys: dict[str, Any], schema: Any) -> Any:
    columns = [pa.array([keys[name]] * len(batch)) if name in keys else batch[name] for name in schema.names]
    return pa.record_batch([c.cast(f.type) for c, f in zip(columns, schema, strict=True)], schema=schema)


def records(batch: Any) -> list[dict[str, Any]]:
    rows = zip(*map(_values, batch.columns), strict=True)
    return list(map(dict, map(zip, itertools.repeat(batch.schema.names), rows)))


def _values(column: Any) -> list[Any]:
    type = column.type
    if getattr(type, "unit", None) != "ns":
        return list(column.to_pylist())
    # Python's times stop at microseconds, so a finer one is given as text.
    coarse = pa.time64("us") if pa.types.is_time(type) else pa.duration("us")
    times = column.cast(pa.timestamp("us", type.tz) if pa.types.is_timestamp(type) else coarse, safe=False)
    ticks = column.cast(pa.int64()).to_pylist()
    triples = zip(ticks, times.to_pylist(), column.cast(pa.string()).to_pylist(), strict=True)
    return [text if tick and tick % 1000 else time for tick, time, text in triples]


def table_of(messages: list[Message], heading: Heading, columns: Sequence[Any]) -> Any:
    """Return the records as a table. What passes through from Parquet is taken from the source's arrays."""
    for message in messages:
        if not message.record.keys() <= heading.blank.keys():
            extra = next(name for name in message.record if name not in heading.blank)
            raise StreambinError(
                f"row {message.origin} has the field {shown(extra)}, which is not a column of the output: "
                "write to a .jsonl file, where each row has its own fields"
            )
    rows = [message.envelope for message in messages if isinstance(message.envelope, Row)]
    runs = [list(run) for _, run in itertools.groupby(rows, lambda row: id(row.batch))]
    places = [(run[0].batch, pa.array([row.place for row in run])) for run in runs]
    arrays = []
    for name in columns:
        blank = heading.blank[name]
        values = [message.record.get(name, blank) for message in messages]
        kept = rows and name in rows[0].record and name not in heading.binned
        if kept and all(value is row.record[name] for value, row in zip(values, rows, strict=True)):
            arrays.append(pa.chunked_array([batch[name].take(at) for batch, at in places]))
        else:
            arrays.append(_array(values))
    return pa.table(arrays, names=list(map(str, columns)))


def _array(values: list[Any]) -> Any:
    """Values that Parquet has no one type for, such as JSON's objects, become text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds.isdisjoint([dict, list]) and (len(kinds) < 2 or kinds == {int, float}):
        with contextlib.suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array(values)
    return _texts(values)


def _texts(values: list[Any]) -> Any:
    plain = map(codec.plain, values)
    texts = [x if x is None or isinstance(x, str) else codec.encode(x, "json").decode() for x in plain]
    return pa.array(texts, pa.string())


def widened(one: Any, other: Any) -> Any:
    """Return a schema that holds the rows of two with the same columns. Text holds anything."""
    if one == other:
        return one
    fields = []
    for pair in zip(one, other, strict=True):
        try:
            fields += pa.unify_schemas([pa.schema([field]) for field in pair], promote_options="permissive")
        except pa.ArrowException:
            fields.append(pa.field(pair[0].name, pa.string()))
    return pa.schema(fields)


def conformed(table: Any, schema: Any) -> Any:
    """Return `table` with the types of a schema that `widened` gave."""
    columns = [
        _texts(_values(column))
        if field.type == pa.string() != column.type
        else column.cast(field.type, False)
        for column, field in zip(table.columns, schema, strict=True)
    ]
    return pa.table(columns, schema=schema)
