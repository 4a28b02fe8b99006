"""A hash of the values in Arrow's rows, whatever their layout."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streambin.formats import arrow
from streambin.formats.arrow import pa

_Path = tuple[str, ...]
_Rows = NDArray[Any] | None
"""Places in an array, or None for all of them."""


class Digest:
    """A running hash of a table's rows. Stored positions hold it, so what goes into it must never change.

    Each column, and each level inside a nested one, feeds streams of its own: the places of its nulls, the
    sizes of its texts or lists, and its values. So it does not matter where a batch ends, or what lies under
    a null, and a plain column is hashed straight from its buffer.

    Numbers are hashed as doubles, times as nanoseconds, and NaN as null. A table then keeps its hash when
    another program rewrites it, or when new rows widen a column.
    """

    def __init__(self) -> None:
        self.rows = 0
        self._names: list[str] = []
        self._counts: dict[_Path, int] = {}
        self._streams: dict[_Path, Any] = {}

    def update(self, table: Any) -> None:
        """Add the rows of a record batch."""
        if not len(table):
            return
        self.rows += len(table)
        self._names = table.schema.names
        for name, column in zip(self._names, table.columns, strict=True):
            self._add((name,), column, None)

    def copy(self) -> "Digest":
        other = Digest()
        vars(other).update(
            vars(self),
            _counts=dict(self._counts),
            _streams={path: stream.copy() for path, stream in self._streams.items()},
        )
        return other

    def value(self) -> bytes:
        whole = hashlib.sha256(_joined(self._names))
        for path in sorted(self._streams):
            whole.update(_joined(path) + self._streams[path].digest())
        return whole.digest()

    def _add(self, path: _Path, array: Any, rows: _Rows) -> None:
        array = arrow.simple(array)
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        rows = self._add_nulls(path, array, rows)
        if rows is not None and not len(rows):
            return
        if pa.types.is_struct(array.type):
            for n, field in enumerate(array.type):
                self._add((*path, f"{n} {field.name}"), array.field(n), rows)
        elif arrow.is_list(array.type):
            self._add_lists(path, array, rows)
        else:
            self._add_values(path, array if rows is None else array.take(arrow.from_numpy(rows)))

    def _add_nulls(self, path: _Path, array: Any, rows: _Rows) -> _Rows:
        """Return those of the rows that have a value."""
        before = self._counts.get(path, 0)
        self._counts[path] = before + len(array if rows is None else rows)
        absent = arrow.nulls(array)
        if pa.types.is_floating(array.type) and (nans := np.isnan(arrow.raw(array))).any():
            absent = nans if absent is None else absent | nans
        if absent is None:
            return rows
        if rows is not None:
            absent = absent[rows]
        self._feed(path, "nulls", before + np.flatnonzero(absent), "<i8")
        return np.flatnonzero(~absent) if rows is None else rows[~absent]

    def _add_lists(self, path: _Path, array: Any, rows: _Rows) -> None:
        items, starts, sizes = arrow.spans(array)
        if rows is not None:
            starts, sizes = starts[rows], sizes[rows]
        self._feed(path, "sizes", sizes, "<i4")
        items_before = np.cumsum(sizes) - sizes
        self._add((*path, "items"), items, np.repeat(starts - items_before, sizes) + np.arange(sizes.sum()))

    def _add_values(self, path: _Path, array: Any) -> None:
        type = array.type
        if pa.types.is_floating(type):
            self._feed(path, "numbers", arrow.raw(array), "<f8")
        elif pa.types.is_integer(type):
            # As doubles, since pandas makes them so once a new row has a gap. The largest would lose digits.
            doubles = arrow.raw(array).astype(np.float64)
            self._feed(path, "numbers", doubles, "<f8")
            self._feed(path, "large integers", arrow.raw(array)[np.abs(doubles) >= 2**53], "<i8")
        elif pa.types.is_boolean(type):
            self._feed(path, "booleans", arrow.flags(array), "u1")
        elif pa.types.is_temporal(type):
            self._feed(path, "times", _seconds_and_nanoseconds(array), "<i8")
        else:
            if pa.types.is_decimal(type):
                array = array.cast(pa.large_string())
            elif pa.types.is_fixed_size_binary(type):
                array = array.cast(pa.large_binary())
            ends = arrow.offsets(array)
            self._feed(path, "sizes", np.diff(ends), "<i4")
            self._feed(
                path, "bytes", np.frombuffer(array.buffers()[2] or b"", "u1")[ends[0] : ends[-1]], "u1"
            )

    def _feed(self, path: _Path, stream: str, data: NDArray[Any], dtype: str) -> None:
        if len(data):
            self._streams.setdefault((*path, stream), hashlib.sha256()).update(
                np.ascontiguousarray(data, dtype)
            )


def _seconds_and_nanoseconds(array: Any) -> NDArray[np.int64]:
    ticks, tick, second = arrow.raw(array).astype(np.int64), arrow.tick(array.type), arrow.NANOSECONDS["s"]
    if tick > second:
        return np.column_stack([ticks * (tick // second), np.zeros_like(ticks)])
    seconds, rest = np.divmod(ticks, second // tick)
    return np.column_stack([seconds, rest * tick])


def _joined(names: Any) -> bytes:
    return "".join(f"{len(name)}:{name}" for name in names).encode()
