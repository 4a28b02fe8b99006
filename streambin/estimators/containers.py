"""What rows come in and go out in: frames, single series and NumPy arrays."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from streambin.core.precision import NARROW
from streambin.core.values import is_missing
from streambin.estimators.lazy_narwhals import Frame as Frame
from streambin.estimators.lazy_narwhals import Series as Series
from streambin.estimators.lazy_narwhals import nw

SHORT_ROWS = 10_000  # copying a column of this length takes less time than asking pandas for it
# As polars and pandas name them, and as Arrow does.
_NARROW_NAMES = {"Float32": np.float32, "Float16": np.float16, "float": np.float32, "halffloat": np.float16}


class _Line:
    """A column of an array, with as much of a narwhals series as we use."""

    def __init__(self, values: NDArray[Any]) -> None:
        self._values = values
        self.dtype = nw.Float64() if values.dtype.kind in "fiu" else nw.Object()

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, rows: Any) -> "_Line":
        return _Line(self._values[rows])

    def to_native(self) -> NDArray[Any]:
        return self._values

    def to_numpy(self) -> NDArray[Any]:
        values = self._values
        if np.ma.is_masked(values):
            return np.array(self.to_list(), dtype=np.float64 if self.dtype.is_float() else object)
        return np.ascontiguousarray(values)

    def to_list(self) -> list[Any]:
        values = self._values
        # `tolist` would give nanoseconds as numbers.
        timed = values.dtype.kind in "mM"
        return list((values.astype(f"{values.dtype.char}8[us]") if timed else values).tolist())

    def item(self, index: int) -> Any:
        return self[index : index + 1].to_list()[0]

    def head(self, n: int) -> "_Line":
        return self[:n]

    def drop_nulls(self) -> "_Line":
        return self[np.array([not is_missing(cell) for cell in self.to_list()], dtype=bool)]


class _Columns:
    """Columns under any names, with as much of a narwhals frame as we use."""

    def __init__(self, columns: Mapping[Any, Any], rows: int) -> None:
        self.columns, self.get_column = list(columns), columns.__getitem__
        self._rows = rows

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, rows: NDArray[np.intp]) -> "_Columns":
        return _Columns({name: self.get_column(name)[rows] for name in self.columns}, len(rows))


def of_columns(columns: Mapping[Any, Series], rows: int) -> Frame:
    return cast(Frame, _Columns(columns, rows))


def _wrapped(X: Any) -> Any:
    """Return a narwhals frame or series if `X` can be one, and otherwise `X`."""
    if (pa := nw.dependencies.get_pyarrow()) and isinstance(X, pa.RecordBatch | pa.Array):
        X = pa.chunked_array([X]) if isinstance(X, pa.Array) else pa.Table.from_batches([X])
    return nw.from_native(X, allow_series=True, pass_through=True)


def is_one(X: Any) -> bool:
    """Tell one container from an iterable of them."""
    return isinstance(_wrapped(X), nw.DataFrame | nw.LazyFrame | nw.Series | np.ndarray | _Columns)


def as_frame(X: Any) -> Frame:
    """Return the columns of `X`. Those with no name are 0, 1 and so on."""
    found = _wrapped(X)
    if isinstance(found, nw.DataFrame | _Columns):
        return cast(Frame, found)
    if isinstance(found, nw.Series):
        return of_columns({0 if found.name in (None, "") else found.name: found}, len(found))
    if not isinstance(X, np.ndarray):
        advice = ""
        if isinstance(found, nw.LazyFrame):
            advice = ": collect it first"
        elif hasattr(X, "toarray"):  # a sparse matrix
            advice = ": call its toarray() first"
        raise TypeError(
            "X must be a pandas, polars or pyarrow frame or series, or a NumPy array,"
            f" not a {type(X).__name__}{advice}"
        )
    array: Any = X if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
    if array.dtype.names:
        lines = {name: array[name] for name in array.dtype.names}
    else:
        lines = dict(enumerate(array.T)) if array.ndim == 2 else {0: array}
    if any(line.ndim != 1 for line in lines.values()):
        raise ValueError(f"X must hold one value in each row and column, but its shape is {array.shape}")
    return of_columns({name: cast(Series, _Line(line)) for name, line in lines.items()}, len(array))


def doubles(frame: Frame) -> dict[Any, NDArray[np.float64]]:
    """Return a short pandas frame's columns if all hold doubles. One by one, they are slow to fetch."""
    native = None if isinstance(frame, _Columns) else frame.to_native()
    if not nw.dependencies.is_pandas_dataframe(native) or len(native) > SHORT_ROWS:
        return {}
    plain = set(native.dtypes) == {np.dtype(np.float64)}
    return dict(zip(frame.columns, native.to_numpy().T, strict=True)) if plain else {}


def narrow_type(column: Series) -> Any:
    """Return the NumPy type of a column of floats that are narrower than a double, and otherwise None."""
    native = column.to_native()
    kind = native.dtype if hasattr(native, "dtype") else native.type
    if getattr(kind, "categories", None) is not None and hasattr(kind.categories, "dtype"):  # pandas
        kind = kind.categories.dtype
    kind = getattr(kind, "subtype", kind)  # pandas' sparse columns
    kind = getattr(kind, "pyarrow_dtype", kind)
    kind = getattr(kind, "value_type", kind)  # Arrow's dictionaries
    if isinstance(kind, np.dtype):
        return kind.type if kind.type in NARROW else None
    return _NARROW_NAMES.get(str(kind))


def cells(column: Series) -> list[Any]:
    """Return a column's values. Narrow floats stay NumPy's, since Python's would lose what they were."""
    return narrowed(column.to_list(), narrow_type(column))


def narrowed(values: list[Any], kind: Any) -> list[Any]:
    """Give Python's floats the `narrow_type` of the column that they came from."""
    return values if kind is None else [kind(value) if type(value) is float else value for value in values]


def index_of(rows: Frame | Series) -> Any:
    """Return the index that pandas gives the rows, or None."""
    if isinstance(rows, _Columns):
        return index_of(rows.get_column(rows.columns[0])) if rows.columns else None
    return nw.maybe_get_index(rows) if isinstance(rows, nw.DataFrame | nw.Series) else None


def is_single(X: Any) -> bool:
    """Tell whether `X` is one feature, and no table."""
    if isinstance(X, np.ndarray):
        return X.ndim == 1 and not X.dtype.names
    return isinstance(_wrapped(X), nw.Series)


def mixes_types(X: Any) -> bool:
    """Tell whether a column of this kind of container can hold both numbers and text."""
    found = _wrapped(X)
    return not isinstance(found, nw.DataFrame | nw.Series) or found.implementation.is_pandas_like()


def like(X: Any, columns: dict[Any, Any], *, single: bool = False) -> Any:
    """Return a table of the same kind as `X`, or with `single` its one column."""
    found = _wrapped(X)
    if not isinstance(found, nw.DataFrame | nw.Series):
        return _array(X, columns, single)
    names = list(columns)
    if single and names == [0] and isinstance(found, nw.Series):  # it had no name, and gets none
        names = [found.name]
    table = frame_of(dict(zip(names, columns.values(), strict=True)), found.implementation, index_of(found))
    if (pa := nw.dependencies.get_pyarrow()) and isinstance(X, pa.RecordBatch | pa.Array):
        arrays = [column.combine_chunks() for column in table.columns]
        return arrays[0] if single else pa.record_batch(arrays, names=table.column_names)
    if not single:
        return table
    return table.iloc[:, 0] if found.implementation.is_pandas_like() else table[names[0]]


def ordered(X: Any, column: NDArray[Any], levels: list[str]) -> Any:
    """Return a column of text as ordered categories, if a container like `X` has such a type."""
    found = _wrapped(X)
    if not isinstance(found, nw.DataFrame | nw.Series):
        return column
    library = found.implementation.to_native_namespace()
    if found.implementation.is_pandas_like():
        return library.Categorical(column, levels, ordered=True)
    if found.implementation.is_polars():
        return library.Series(column.tolist(), dtype=library.Enum(levels))
    places = {level: place for place, level in enumerate(levels)}
    indices = np.array([places[cell] for cell in column.tolist()], dtype=np.int32)
    return library.DictionaryArray.from_arrays(indices, levels, ordered=True)


def frame_of(columns: dict[Any, Any], kind: "nw.Implementation", index: Any) -> Any:
    """Return a native frame. pandas is built directly, to keep its index and non-text names."""
    columns = {name: _fitted(column, kind) for name, column in columns.items()}
    if not kind.is_pandas_like():
        return nw.from_dict(
            {str(name): c for name, c in columns.items()}, backend=cast(Any, kind)
        ).to_native()
    arrays = {name: c.to_native() if isinstance(c, nw.Series) else c for name, c in columns.items()}
    return kind.to_native_namespace().DataFrame(arrays, index=index, copy=False)


def _fitted(column: Any, kind: "nw.Implementation") -> Any:
    if isinstance(column, _Line) or (isinstance(column, nw.Series) and column.implementation != kind):
        return column.to_list()
    if kind.is_polars() and isinstance(column, np.ndarray) and column.dtype == object:
        return column.tolist()  # of an array, polars would keep Python's objects unless the first is text
    return column


def to_numpy(column: Any) -> NDArray[Any]:
    if isinstance(column, list):  # NumPy would turn labels of mixed types into text
        return np.array(column, dtype=None if len(set(map(type, column))) == 1 else object)
    return column if isinstance(column, np.ndarray) else column.to_numpy()


def stacked(columns: dict[Any, Any], rows: int) -> NDArray[Any]:
    """Return the columns side by side, as objects unless all are numbers."""
    lines = list(map(to_numpy, columns.values()))
    numeric = all(line.dtype.kind in "fiu" for line in lines)
    kind = np.result_type(np.int8, *{line.dtype for line in lines}) if numeric else object
    out = np.empty((rows, len(lines)), kind, order="F")
    for j, line in enumerate(lines):
        out[:, j] = line if numeric else np.fromiter(_Line(line).to_list(), object, rows)
    return out


def _array(X: Any, columns: dict[Any, Any], single: bool) -> NDArray[Any]:
    if single:
        return np.array(to_numpy(*columns.values()))
    if not X.dtype.names:
        return stacked(columns, len(X))
    lines = {str(name): to_numpy(column) for name, column in columns.items()}
    out = np.empty(len(X), [(name, line.dtype) for name, line in lines.items()])
    for name, line in lines.items():
        out[name] = line
    return out.view(np.recarray) if isinstance(X, np.recarray) else out
