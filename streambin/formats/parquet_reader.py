"""Reading a Parquet file, or a folder of them, as Arrow's record batches."""

import contextlib
import os
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import numpy as np

from streambin.errors import StreambinError
from streambin.formats import arrow, arrow_tables, parquet_folder
from streambin.formats.arrow import pa, pq
from streambin.schema.names import shown

BATCH_ROWS = 1 << 15
_BATCH_BYTES = 4 << 20
_FIRST_BATCH_ROWS = 64
_BUFFER_BYTES = 1 << 16


class Parts:
    """A file, or a folder's files in the order of their names, as one table with a `schema` and `rows`.

    Spark and Hive write timestamps as INT96, which has both nanoseconds and the year 9999. No type of Arrow's
    has both, and by default it wraps a far date round. So a column with such a date is read in microseconds,
    or as text if it needs its nanoseconds too.

    `as_released` reads as the releases did whose positions must be checked: with Arrow's default for INT96,
    and with zip=00501 as a number.
    """

    def __init__(self, path: str, *, as_released: bool = False) -> None:
        self._path = path
        self.rows = 0
        self.ends: set[int] = set()
        """The number of rows up to the end of each file."""
        os.stat(path)
        with self._reading():
            self._keys, self._key_schema = parquet_folder.parts_of(path, codes_as_numbers=as_released)
            self._far: dict[str, dict[str, bool]] = {}
            schemas = {}
            for part in self._keys:
                with _open(part) as file:
                    self.rows += file.metadata.num_rows
                    self.ends.add(self.rows)
                    _check_names(part, file.schema_arrow.names)
                    self._far[part] = {} if as_released else _far_columns(part, file)
                    schemas[part] = self._as_read(part, file.schema_arrow)
            self.schema = self._common_schema(schemas)

    def batches(self) -> Generator[Any, None, None]:
        with self._reading():
            for part in self._keys:
                for batch in self._batches_of(part):
                    if batch.schema != self.schema:
                        table = pa.Table.from_batches([batch]).select(self.schema.names)
                        yield from arrow_tables.conformed(table, self.schema).to_batches()
                    else:
                        yield batch

    def _as_read(self, part: str, schema: Any) -> Any:
        """Return the schema of a part's batches, given that of its file."""
        for name, needs_nanoseconds in self._far[part].items():
            field = pa.field(name, pa.string()) if needs_nanoseconds else _coarse_schema(part).field(name)
            schema = schema.set(schema.get_field_index(name), field)
        for field in self._key_schema:
            if field.name not in schema.names:
                schema = schema.append(field)
        return schema

    def _common_schema(self, schemas: dict[str, Any]) -> Any:
        if not schemas:
            return pa.schema([])
        first = next(iter(schemas.values()))
        for part, schema in schemas.items():
            if set(schema.names) != set(first.names):
                raise StreambinError(f"{part} has other columns than the first file in {self._path}")
        ordered = [pa.schema(map(schema.field, first.names)) for schema in schemas.values()]

        def tables() -> Iterator[Any]:
            for part in self._keys:
                for batch in self._batches_of(part):
                    yield pa.Table.from_batches([batch]).select(first.names)

        common = arrow_tables.common_schema(ordered, tables)
        for part, schema in schemas.items():
            for field in schema:
                if arrow.is_number(field.type) and not arrow.is_number(common.field(field.name).type):
                    raise StreambinError(
                        f"{part} has {field.type} in {shown(field.name)}, and no type of number holds that "
                        f"column of all the files in {self._path}"
                    )
        return common.with_metadata(first.metadata or {})

    def _batches_of(self, part: str) -> Iterator[Any]:
        keys = self._keys[part]
        for batch in _exact_batches(part, self._far[part]):
            for field in self._key_schema:
                if field.name not in batch.schema.names:
                    key = pa.scalar(keys.get(field.name), field.type)
                    batch = batch.append_column(field, pa.repeat(key, len(batch)))
            yield batch

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except StreambinError:
            raise
        except (pa.ArrowException, OSError, ValueError) as error:
            cause = " ".join(str(error).split())[-200:]
            raise StreambinError(f"{self._path} cannot be read as Parquet: {cause}") from None


def _check_names(path: str, names: Sequence[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise StreambinError(f"{path} has a duplicate column {shown(name)}: rename one")
        seen.add(name)


@contextlib.contextmanager
def _open(path: str, int96_unit: str = "ns") -> Iterator[Any]:
    """Open a file so that only a page of each column is held, however large its row groups are."""
    with pa.OSFile(path) as file:
        yield pq.ParquetFile(
            file, buffer_size=_BUFFER_BYTES, pre_buffer=False, coerce_int96_timestamp_unit=int96_unit
        )


def batches(path: str, columns: list[str] | None = None) -> Generator[Any, None, None]:
    """Yield one file's rows. The size of each batch follows from the bytes that the last one took."""
    with _open(path) as file:
        size = min(_FIRST_BATCH_ROWS, BATCH_ROWS)
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(size, [group], columns, use_threads=False):
                # The footer has only encoded sizes, which say little when a long value is repeated.
                fitting = _BATCH_BYTES * len(batch) // max(batch.get_total_buffer_size(), 1)
                size = min(max(fitting, _FIRST_BATCH_ROWS), BATCH_ROWS)
                file.reader.set_batch_size(size)
                yield batch


def _coarse_schema(path: str) -> Any:
    with _open(path, "us") as file:
        return file.schema_arrow


def _in_two_units(path: str, names: list[str], columns: list[str] | None) -> Iterator[tuple[Any, Any]]:
    """Yield each batch of `columns`, and the same rows of `names` with INT96 read in microseconds."""
    with _open(path, "us") as file:
        coarse = Rows(
            batch
            for group in range(file.num_row_groups)
            for batch in file.iter_batches(BATCH_ROWS, [group], names, use_threads=False)
        )
        for batch in batches(path, columns):
            yield batch, pa.Table.from_batches(coarse.take(len(batch))).combine_chunks().to_batches()[0]


def _far_columns(path: str, file: Any) -> dict[str, bool]:
    """Return the INT96 columns that go beyond 1677 to 2262, and whether each needs its nanoseconds."""
    if all(leaf.physical_type != "INT96" for leaf in file.schema):
        return {}
    coarse = _coarse_schema(path)
    names = [field.name for field in file.schema_arrow if field != coarse.field(field.name)]
    far, fine = set(), set()
    for exact, rounded in _in_two_units(path, names, names):
        for name in names:
            for nano, micro in zip(_ticks(exact[name]), _ticks(rounded[name]), strict=True):
                if (nano // 1000 != micro).any():
                    far.add(name)
                if (nano != micro * 1000).any():  # Both sides wrap round alike.
                    fine.add(name)
    for name in far & fine:
        if pa.types.is_nested(file.schema_arrow.field(name).type):
            raise StreambinError(
                f"{path} has both nanoseconds and years outside 1677 to 2262 inside {shown(name)}, and no "
                "type holds both: write that column in microseconds"
            )
    return {name: name in fine for name in far}


def _ticks(array: Any) -> Iterator[Any]:
    """Yield the timestamps at each leaf of an array, without the nulls."""
    if pa.types.is_timestamp(array.type):
        absent = arrow.nulls(array)
        yield arrow.raw(array) if absent is None else arrow.raw(array)[~absent]
    elif pa.types.is_struct(array.type):
        for field in array.flatten():
            yield from _ticks(field)
    elif arrow.is_list(array.type):
        yield from _ticks(arrow.spans(array)[0])


def _exact_batches(path: str, far: dict[str, bool]) -> Iterator[Any]:
    if not far:
        yield from batches(path)
        return
    for batch, rounded in _in_two_units(path, list(far), None):
        for name, needs_nanoseconds in far.items():
            column = _exact_texts(batch[name], rounded[name]) if needs_nanoseconds else rounded[name]
            batch = batch.set_column(batch.schema.get_field_index(name), name, column)
        yield batch


def _exact_texts(wrapped: Any, rounded: Any) -> Any:
    """Return INT96 as text. The last three digits are still right in nanoseconds that have wrapped round."""
    micro = arrow.raw(rounded)
    finer = arrow.raw(wrapped) - micro * 1000
    texts: list[str | None] = [
        arrow.time_text(whole * 1000 + rest, wrapped.type)
        for whole, rest in np.column_stack([micro, finer]).tolist()
    ]
    if (absent := arrow.nulls(rounded)) is not None:
        for row in np.flatnonzero(absent):
            texts[row] = None
    return arrow.texts(texts)


class Rows:
    """Record batches, from which any number of rows can be taken."""

    def __init__(self, batches: Generator[Any, None, None]) -> None:
        self._batches = batches
        self._rest: Any = None

    def next(self, limit: int | None = None) -> Any:
        """Return the next batch, cut to `limit` rows, or None at the end."""
        while self._rest is None or not len(self._rest):
            self._rest = next(self._batches, None)
            if self._rest is None:
                return None
        batch = self._rest.slice(0, limit)
        self._rest = self._rest.slice(len(batch))
        return batch

    def take(self, count: int) -> Iterator[Any]:
        """Yield the next `count` rows, or as many as are left."""
        while count > 0 and (batch := self.next(count)) is not None:
            count -= len(batch)
            yield batch

    def close(self) -> None:
        self._batches.close()
