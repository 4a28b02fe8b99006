"""Arrow's arrays as NumPy's and as Python's values, and back. It needs the extra for Parquet.

Arrays go to and from NumPy by their buffers. `pa.array` and `to_numpy` would import pandas, which takes
longer than binning a million rows.
"""

import contextlib
import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streambin.errors import needs_extra
from streambin.formats import codec

with needs_extra("parquet"):
    import pyarrow
    import pyarrow.parquet

pa, pq = pyarrow, pyarrow.parquet

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
"""In each of Arrow's units of time."""
_SECOND = NANOSECONDS["s"]
_DAY = 86_400 * _SECOND
_EPOCH = datetime.date(1970, 1, 1)
_DAYS_IN_400_YEARS = 146_097  # after which the calendar repeats
_EXTENSIONS_WITH_VALUES = ("arrow.uuid", "arrow.bool8")
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def is_number(type: Any) -> bool:
    return bool(pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type))


def is_text(type: Any) -> bool:
    return type in (pa.string(), pa.large_string(), pa.string_view())


def is_list(type: Any) -> bool:
    """A map counts, as a list of its entries."""
    return isinstance(type, _LISTS) or bool(pa.types.is_map(type))


def storage(array: Any) -> Any:
    """Return what an extension's array is made of, unless Python has a better value for it."""
    if isinstance(array, pa.ExtensionArray) and array.type.extension_name not in _EXTENSIONS_WITH_VALUES:
        return storage(array.storage)
    return array


def simple(array: Any) -> Any:
    """Return the same values with no dictionary, view or rare width on top, which many kernels lack."""
    array = storage(array)
    if pa.types.is_dictionary(array.type):
        return simple(array.dictionary).take(array.indices)
    if array.type == pa.string_view():
        return array.cast(pa.large_string())
    if array.type == pa.binary_view():
        return array.cast(pa.large_binary())
    if array.type == pa.float16():
        return from_numpy(raw(array).astype(np.float32), nulls(array))
    if pa.types.is_decimal(array.type) and array.type.bit_width < 128:
        return array.cast(pa.decimal128(array.type.precision, array.type.scale))
    return array


def raw(array: Any) -> NDArray[Any]:
    """Return a read-only view of integers, floats or ticks of time. What lies under a null is arbitrary."""
    kind = "i"
    if pa.types.is_floating(array.type):
        kind = "f"
    elif pa.types.is_unsigned_integer(array.type):
        kind = "u"
    return _view(array.buffers()[1], f"{kind}{array.type.byte_width}", array.offset, len(array))


def flags(array: Any) -> NDArray[np.bool_]:
    """Return an array of booleans. What lies under a null is arbitrary."""
    return _bits(array.buffers()[1], array.offset, len(array))


def nulls(array: Any) -> NDArray[np.bool_] | None:
    """Return which rows are null, or None if none is."""
    if not array.null_count:
        return None
    if pa.types.is_null(array.type):
        return np.ones(len(array), bool)
    return ~_bits(array.buffers()[0], array.offset, len(array))


def offsets(array: Any) -> NDArray[Any]:
    """Return where each row of texts, bytes or lists starts, and then where the last one ends."""
    large = pa.types.is_large_list(array.type) or array.type in (pa.large_string(), pa.large_binary())
    return _view(array.buffers()[1], "i8" if large else "i4", array.offset, len(array) + 1)


def spans(array: Any) -> tuple[Any, NDArray[Any], NDArray[Any]]:
    """Return the items of any kind of list, and each row's start and size among them. A null has none."""
    if pa.types.is_fixed_size_list(array.type):
        sizes = np.full(len(array), array.type.list_size)
        starts = (array.offset + np.arange(len(array))) * sizes
    elif isinstance(array.type, pa.ListViewType | pa.LargeListViewType):
        starts, sizes = raw(array.offsets), raw(array.sizes)
    else:
        ends = offsets(array)
        starts, sizes = ends[:-1], np.diff(ends)
    if (absent := nulls(array)) is not None:
        sizes = np.where(absent, 0, sizes)
    # A slice still has the items of all the rows that it was cut from.
    filled = sizes > 0
    first = int(starts[filled].min()) if filled.any() else 0
    starts = np.where(filled, starts - first, 0)
    return array.values.slice(first, int((starts + sizes).max(initial=0))), starts, sizes


def _view(buffer: Any, dtype: str, start: int, count: int) -> NDArray[Any]:
    if buffer is None or not buffer.size:
        return np.zeros(count, dtype)
    view: NDArray[Any] = np.frombuffer(buffer, dtype, start + count)[start:]
    view.flags.writeable = False
    return view


def _bits(buffer: Any, start: int, count: int) -> NDArray[np.bool_]:
    skipped = start % 8
    packed = _view(buffer, "u1", start // 8, (skipped + count + 7) // 8)
    return np.unpackbits(packed, bitorder="little")[skipped : skipped + count].view(bool)


def from_numpy(numbers: NDArray[Any], absent: NDArray[np.bool_] | None = None) -> Any:
    """Return an array that shares the memory of `numbers`, and is null where they are `absent`."""
    buffers = [_validity(absent), pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def _validity(absent: NDArray[np.bool_] | None) -> Any:
    return None if absent is None else pa.py_buffer(np.packbits(~absent, bitorder="little"))


def doubles(array: Any) -> NDArray[np.float64]:
    """Return the double nearest to each number, and NaN for a null or for what is no number."""
    array = simple(array)
    if not is_number(array.type):
        return np.full(len(array), np.nan)
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string()).cast(pa.float64())  # The direct cast may be off by the last bit.
    numbers = raw(array).astype(np.float64, copy=False)
    absent = nulls(array)
    return numbers if absent is None else np.where(absent, np.nan, numbers)


def values(array: Any) -> list[Any]:
    """Return an array as a record holds it. A time that Python cannot hold exactly is given as text."""
    array = simple(array)
    if pa.types.is_temporal(array.type):
        return _times(array)
    if pa.types.is_struct(array.type):
        found = _objects(array)
    elif is_list(array.type):
        items, starts, sizes = spans(array)
        listed = _tuples(items) if pa.types.is_map(array.type) else values(items)
        found = [listed[start : start + size] for start, size in np.column_stack([starts, sizes]).tolist()]
    else:
        return list(array.to_pylist())
    if (absent := nulls(array)) is not None:
        for row in np.flatnonzero(absent).tolist():
            found[row] = None
    return found


def _tuples(structs: Any) -> list[Any]:
    fields = [values(structs.field(n)) for n in range(structs.type.num_fields)]
    return list(zip(*fields, strict=True))


def _objects(structs: Any) -> list[Any]:
    names = [field.name for field in structs.type]
    if len(set(names)) < len(names):  # A dict would lose a field.
        return [list(zip(names, row, strict=True)) for row in _tuples(structs)]
    return [dict(zip(names, row, strict=True)) for row in _tuples(structs)]


def tick(type: Any) -> int:
    """Return the nanoseconds in one step of a date, a time, a timestamp or a duration."""
    if pa.types.is_date(type):
        return _DAY if type == pa.date32() else NANOSECONDS["ms"]
    return NANOSECONDS[type.unit]


def _times(array: Any) -> list[Any]:
    type, ticks, absent = array.type, raw(array), nulls(array)
    inexact = np.zeros(len(array), bool)
    if pa.types.is_time(type):  # Arrow would turn 24:00 into 00:00.
        inexact |= (ticks < 0) | (ticks >= _DAY // tick(type))
    if tick(type) == NANOSECONDS["ns"]:  # Python's times stop at microseconds.
        micro, finer = np.divmod(ticks, NANOSECONDS["us"])
        inexact |= finer != 0
        array = from_numpy(micro, absent).view(in_microseconds(type))
    try:
        found = list(array.to_pylist())
    except (OverflowError, ValueError):
        found = [_time_if_held(scalar) for scalar in array]
        inexact |= np.array([time is None for time in found])
    if getattr(type, "tz", None):
        found = [_with_whole_offset(time) for time in found]
    if absent is not None:
        inexact &= ~absent
    for row in np.flatnonzero(inexact).tolist():
        nanoseconds, near = int(ticks[row]) * tick(type), found[row]
        if near is not None and getattr(type, "tz", None) not in (None, "UTC"):
            local = nanoseconds + int(near.utcoffset().total_seconds()) * _SECOND
            found[row] = f"{time_text(local, pa.timestamp(type.unit))}{near:%z}"
        else:
            found[row] = time_text(nanoseconds, type)
    return found


def in_microseconds(type: Any) -> Any:
    if pa.types.is_timestamp(type):
        return pa.timestamp("us", type.tz)
    return pa.time64("us") if pa.types.is_time(type) else pa.duration("us")


def _time_if_held(scalar: Any) -> Any:
    try:
        return scalar.as_py()
    except (OverflowError, ValueError):
        return None


def _with_whole_offset(time: Any) -> Any:
    """JSON's times have no seconds in their offset, as Amsterdam's had until 1937, so those go to UTC."""
    if time is not None and time.utcoffset().seconds % 60:
        return time.astimezone(datetime.UTC)
    return time


def time_text(nanoseconds: int, type: Any) -> str:
    """Return a time of any size in the notation of ISO 8601. One with a zone is given in UTC."""
    digits = len(str(_SECOND // tick(type))) - 1
    if pa.types.is_duration(type):
        sign = "-" if nanoseconds < 0 else ""
        seconds, rest = divmod(abs(nanoseconds), _SECOND)
        return f"{sign}PT{seconds}{_fraction(rest, digits)}S"
    if pa.types.is_time(type):
        return _clock(nanoseconds, digits)
    days, rest = divmod(nanoseconds, _DAY)
    cycles, days = divmod(days, _DAYS_IN_400_YEARS)
    date = _EPOCH + datetime.timedelta(days)
    year = date.year + 400 * cycles
    day = f"{year:05}-{date:%m-%d}" if year < 0 else f"{year:04}-{date:%m-%d}"
    if pa.types.is_date(type):
        return day
    return f"{day} {_clock(rest, digits)}{'Z' if type.tz else ''}"


def _clock(nanoseconds: int, digits: int) -> str:
    seconds, rest = divmod(nanoseconds, _SECOND)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{_fraction(rest, digits)}"


def _fraction(nanoseconds: int, digits: int) -> str:
    return f".{nanoseconds:09}"[: digits + 1] if digits else ""


def array_of(items: list[Any]) -> Any:
    """Return Python's values as an array. Those that have no one type, and JSON's objects, become text."""
    kinds = set(map(type, items))
    with contextlib.suppress(pa.ArrowException, OverflowError, UnicodeError):
        if kinds == {int} or kinds == {float}:
            return from_numpy(np.array(items, np.int64 if int in kinds else np.float64))
        kinds.discard(type(None))
        if not kinds:
            return pa.nulls(len(items))
        if kinds == {str}:
            return _strings(items)
        if kinds.isdisjoint([dict, list]) and (len(kinds) == 1 or kinds == {int, float}):
            return pa.array(items)
    return texts(items)


def texts(items: list[Any]) -> Any:
    """Return any values as text, which is JSON for those that are not text already."""
    plain = map(codec.plain, items)
    return _strings(
        [x if x is None or isinstance(x, str) else codec.encode(x, "json").decode() for x in plain]
    )


def _strings(items: list[str | None]) -> Any:
    encoded = [item.encode() if item else b"" for item in items]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    absent = np.array([item is None for item in items]) if None in items else None
    buffers = [_validity(absent), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(items), buffers).cast(pa.string())
