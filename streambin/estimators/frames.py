"""Data frames in and out. They mean what their rows would mean one by one."""

import itertools
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from streambin.core import learning
from streambin.core.limits import MAX_WEIGHT, MIN_WEIGHT
from streambin.core.method import Floats
from streambin.core.state import State
from streambin.core.values import as_number
from streambin.core.views import View
from streambin.errors import RecordError

Frame = nw.DataFrame[Any]
Series = nw.Series[Any]

RUN_ROWS = 1 << 15  # learned at a time, which bounds the memory that their labels take


def as_frame(X: Any) -> Frame:
    frame: Frame = nw.from_native(X, eager_only=True)
    return frame


def numeric_columns(view: View, frame: Frame) -> tuple[dict[Any, Floats], list[Any]]:
    """Split a frame's features into the numeric ones, NaN where missing, and the names of the others."""
    numeric, text = {}, []
    for name in frame.columns:
        if view.settings.features is not None and name not in view.settings.features:
            continue
        values = _numbers(view, name, frame.get_column(name))
        if values is None or (name in view.text and np.isnan(values).all()):
            text.append(name)
        else:
            numeric[name] = values
    return numeric, text


def _numbers(view: View, name: Any, column: Series) -> Floats | None:
    dtype, native = column.dtype, column.to_native()
    if dtype.is_float() or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        return np.asarray(column.to_numpy(), dtype=np.float64)
    may_hold_numbers = dtype.is_numeric() or dtype in (nw.Object, nw.Unknown, nw.Categorical, nw.Enum)
    if may_hold_numbers or getattr(native, "dtype", None) == "object":
        cells = column.to_list()
        numbers = [as_number(cell) for cell in cells]
        if None not in numbers:
            return np.array(numbers, dtype=np.float64)
        other = cells[numbers.index(None)]
        if any(number is not None and number == number for number in numbers):
            raise RecordError(f"feature {name!r} is numeric, but holds {other!r:.40}")
    elif column.null_count() == len(column):
        return np.full(len(column), np.nan)
    else:
        other = column.drop_nulls().head(1).to_list()[0]
    view.read(name, other)  # raises or warns as it would for a row
    return None


def as_array(values: Any, what: str, n: int) -> NDArray[Any]:
    """Return a frame's labels or weights, without changing their types."""
    series = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        plain = (series.dtype.is_integer() or series.dtype.is_float()) and not series.null_count()
        values = series.to_numpy() if plain else series.to_list()
    if isinstance(values, str | bytes) or not hasattr(values, "__len__") or len(values) != n:
        raise RecordError(f"{what} must hold one value for each of the {n:,} rows")
    if getattr(values, "ndim", 1) != 1 or nw.dependencies.is_into_dataframe(values):
        raise RecordError(f"{what} must be one column, not a table")
    return values if isinstance(values, np.ndarray) else np.fromiter(values, dtype=object, count=n)


def weighted_rows(X: Any, y: Any, w: Any) -> tuple[Frame, NDArray[Any] | None, Floats]:
    """Check the labels and weights, and drop the rows that weigh nothing."""
    frame = as_frame(X)
    n = len(frame)
    labels = None if y is None else as_array(y, "y", n)
    if w is None or np.isscalar(w):
        weights = np.broadcast_to(learning.checked_weight(1.0 if w is None else w), n)
    else:
        given = as_array(w, "w", n)
        if given.dtype.kind not in "fiub" or not ((given >= 0) & (given <= np.float64(MAX_WEIGHT))).all():
            given = np.array([learning.checked_weight(weight) for weight in given.tolist()])
        weights = given.astype(np.float64)
    keep = weights >= MIN_WEIGHT
    if keep.all():
        return frame, labels, weights
    return frame[np.flatnonzero(keep)], None if labels is None else labels[keep], weights[keep]


def learn(state: State, frame: Frame, labels: NDArray[Any] | None, weights: Floats) -> None:
    """Learn what `weighted_rows` returned. The caller holds the lock and undoes a failure."""
    if not len(weights):
        return
    numeric, text = numeric_columns(View(state), frame)
    # A feature known as text counts missing values only from its first number on.
    firsts = {name: int(np.isnan(numeric[name]).argmin()) for name in state.text.intersection(numeric)}
    for first, last in itertools.pairwise(sorted({0, *firsts.values(), len(weights)})):
        names = [name for name in numeric if firsts.get(name, 0) <= first]
        state.admit(names, text if state.chosen is None else (), ())
        slots = np.array([state.slots[name] for name in names], dtype=np.intp)
        for start in range(first, last, RUN_ROWS):
            rows = slice(start, min(start + RUN_ROWS, last))
            lines = [numeric[name][rows] for name in names]
            given = [None] * (rows.stop - start) if labels is None else labels[rows].tolist()
            learning.learn_lines(state, slots.data, lines, given, weights[rows].data)


def transform(view: View, X: Any) -> Any:
    frame = as_frame(X)
    columns: dict[Any, Any] = {}
    with view.lock:
        numeric, _ = numeric_columns(view, frame)
        for name in frame.columns:
            columns.update(
                _encode(view, name, numeric[name]) if name in numeric else {name: frame.get_column(name)}
            )
    return like(frame, columns).to_native()


def _encode(view: View, name: Any, values: Floats) -> dict[Any, NDArray[Any]]:
    codes, output = view.codes(name), view.settings.output
    if output in ("id", "ordinal"):
        return {name: view.look_up(name, values, codes)}
    places = view.look_up(name, values)
    if output == "onehot":
        return {key: (places == place).view(np.int8) for place, key in enumerate(codes)}
    return {name: np.array(codes, dtype=object if output == "interval" else None)[places]}


def like(frame: Frame, columns: dict[Any, Any]) -> Frame:
    """Return a frame of the same kind. pandas is built directly, to keep its index and non-text names."""
    if not frame.implementation.is_pandas_like():
        return nw.from_dict(columns, backend=frame.implementation)
    native = frame.to_native()
    arrays = {name: c.to_native() if isinstance(c, nw.Series) else c for name, c in columns.items()}
    return as_frame(type(native)(arrays, index=native.index, copy=False))
