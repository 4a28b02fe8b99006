"""Data frames in and out. They mean what their rows would mean one by one."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streambin.core import (
    bin_labels,
    group_keys,
    learning,
    misspellings,
    outputs,
    precision,
    raw_values,
    times,
)
from streambin.core.column_outputs import ColumnOutputs
from streambin.core.limits import MAX_WEIGHT, MIN_WEIGHT
from streambin.core.method import Floats
from streambin.core.settings import Settings
from streambin.core.values import as_number, is_missing
from streambin.core.views import View
from streambin.errors import BadTimeError, BadValueError, RecordError
from streambin.estimators import containers
from streambin.estimators.column_learning import Coded
from streambin.estimators.containers import Frame as Frame
from streambin.estimators.containers import Series
from streambin.estimators.containers import as_frame as as_frame
from streambin.estimators.lazy_narwhals import nw

RECORD_ROWS = 4096


def _coded(view: View, name: Any, column: Series) -> Coded:
    native = column.to_native()
    if hasattr(native, "factorize") and native.dtype != object:  # among objects, True would pass for 1
        places, distinct = native.factorize()
        values = [*distinct.tolist(), None]  # a missing value's place is -1
    else:
        values, places = column.to_list(), np.arange(len(column))
    values = _widened(view, name, containers.narrowed(values, containers.narrow_type(column)))
    return Coded.of(name, values, places)


def numeric_columns(
    view: View, frame: Frame, cells: dict[Any, Coded] | None = None
) -> tuple[dict[Any, Floats], list[Any]]:
    """Split a frame's features into the numeric ones, NaN where missing, and the names of the others.

    A categorical feature is numeric by its keys, and its values are put in `cells`.
    """
    numeric, text = {}, []
    plain = {} if view.settings.rules or view.text else containers.doubles(frame)
    for name in frame.columns:
        if view.settings.features is not None and name not in view.settings.features:
            continue
        if name in view.settings.reserved:
            text.append(name)
            continue
        if name in plain:
            numeric[name] = plain[name]
            continue
        column = frame.get_column(name)
        if view.settings.rules and _is_categorical(view, name, column):
            coded = _coded(view, name, column)
            if cells is not None:
                cells[name] = coded
            numeric[name] = np.floor(coded.keys)[coded.places]
            continue
        values = _numbers(view, name, column)
        if values is None or (name in view.text and np.isnan(values).all()):
            text.append(name)
        else:
            numeric[name] = values
    return numeric, text


def _is_categorical(view: View, name: Any, column: Series) -> bool:
    return view.is_categorical(name, None if column.dtype.is_numeric() else _first(column))


def _numbers(view: View, name: Any, column: Series) -> Floats | None:
    """Return a column as doubles, or None if it passes through. It may not mix numbers with other values."""
    dtype, native = column.dtype, column.to_native()
    if dtype.is_float() or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        values = column.to_numpy()
        if (narrow := containers.narrow_type(column)) is not None:
            values = precision.widened(np.asarray(values, dtype=narrow), view.settings.of(name))
        return np.asarray(values, dtype=np.float64)
    may_hold_numbers = dtype.is_numeric() or dtype in (nw.Object, nw.Unknown, nw.Categorical, nw.Enum)
    if may_hold_numbers or getattr(native, "dtype", None) == "object":
        cells = _widened(view, name, containers.cells(column))
        numbers = [as_number(cell) for cell in cells]
        if None not in numbers:
            return np.array(numbers, dtype=np.float64)
        other = cells[numbers.index(None)]
        if any(number is not None and number == number for number in numbers):
            raise BadValueError(f"feature {name!r} is numeric, but holds {other!r:.40}")
    elif column.null_count() == len(column):
        return np.full(len(column), np.nan)
    else:
        other = _first(column)
    view.read(name, other)  # raises or warns as it would for a row
    return None


def _widened(view: View, name: Any, cells: list[Any]) -> list[Any]:
    """Turn the narrow floats among a column's values into the doubles that they stand for."""
    if precision.NARROW.isdisjoint(map(type, cells)):
        return cells
    own, grouped = view.settings.of(name), view.is_categorical(name)
    return [
        precision.widened(cell, own, grouped) if type(cell) in precision.NARROW else cell for cell in cells
    ]


def _first(column: Series) -> Any:
    """Return the first value that is not missing."""
    first = column.item(0) if len(column) else None
    cells = column.drop_nulls().head(1).to_list() if is_missing(first) else [first]
    return next((cell for cell in cells if not is_missing(cell)), None)


def as_array(values: Any, what: str, frame: Frame) -> NDArray[Any]:
    """Return a frame's labels or weights, without changing their types."""
    found = nw.from_native(values, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(found, nw.DataFrame) and found.shape[1] == 1:
        found = found.get_column(found.columns[0])
    if isinstance(found, nw.Series):
        _check_order(found, frame, what)
        plain = (found.dtype.is_integer() or found.dtype.is_float()) and not found.null_count()
        values = found.to_numpy() if plain else found.to_list()
    elif hasattr(values, "to_pylist"):  # an Arrow array, or a table of several columns
        values = values.to_pylist()
    elif isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values.reshape(-1)
    elif isinstance(values, Iterator):
        values = list(itertools.islice(values, len(frame) + 1))
    if isinstance(found, nw.DataFrame) or getattr(values, "ndim", 1) > 1:
        raise RecordError(f"{what} must be one column, not a table")
    if (
        isinstance(values, str | bytes | Mapping | Set)
        or not hasattr(values, "__len__")
        or len(values) != len(frame)
    ):
        raise RecordError(f"{what} must hold one value for each of the {len(frame):,} rows")
    keeps_types = isinstance(values, np.ndarray) and values.dtype.kind not in "mM"
    return np.asanyarray(values) if keeps_types else np.fromiter(values, dtype=object, count=len(frame))


def _check_order(series: Series, frame: Frame, what: str) -> None:
    """Refuse a series that pandas would pair with the rows otherwise than their positions do."""
    ours, theirs = containers.index_of(frame), containers.index_of(series)
    if ours is None or theirs is None or len(ours) != len(theirs) or ours.equals(theirs):
        return
    if ours.isin(theirs).all() and theirs.isin(ours).all():
        raise RecordError(
            f"{what} has the index of X in another order: pass {what}.loc[X.index] to pair them by index,"
            f" or {what}.to_numpy() to pair them by position"
        )


def labels_and_weights(frame: Frame, y: Any, w: Any) -> tuple[NDArray[Any] | None, Floats]:
    """Return a label and a checked weight for each of a frame's rows."""
    n = len(frame)
    labels = None if y is None else as_array(y, "y", frame)
    if w is None or np.isscalar(w):
        weights = np.broadcast_to(learning.checked_weight(1.0 if w is None else w), n)
    else:
        given = as_array(w, "w", frame)
        if given.dtype.kind not in "fiub" or not ((given >= 0) & (given <= np.float64(MAX_WEIGHT))).all():
            given = np.array([learning.checked_weight(weight) for weight in given.tolist()])
        weights = given.astype(np.float64)
    return labels, weights


def weighted_rows(X: Any, y: Any, w: Any) -> tuple[Frame, NDArray[Any] | None, Floats]:
    """Check the labels and weights, and drop the rows that weigh nothing."""
    frame = as_frame(X)
    labels, weights = labels_and_weights(frame, y, w)
    keep = weights >= MIN_WEIGHT
    if keep.all():
        return frame, labels, weights
    return frame[np.flatnonzero(keep)], None if labels is None else labels[keep], weights[keep]


def stamps(view: View, frame: Frame) -> Floats:
    """Return each row's time in seconds, or nothing if the model does not forget by time."""
    name = view.settings.time
    if not view.settings.timed or not len(frame):
        return np.empty(0)
    if name not in frame.columns:
        raise BadTimeError(f"the rows have no column {name!r}, which holds the time")
    return np.array(times.column(frame.get_column(name).to_list(), name, view.present))


def keys(view: View, frame: Frame) -> list[Any]:
    """Return the key of each row's group, or nothing for a model without `by`."""
    by: Any = view.settings.by
    if by is None:
        return []
    for field in by:
        if field not in frame.columns:
            raise group_keys.absent("the rows have no column", field, frame.columns)
    return group_keys.of_columns(by, [containers.cells(frame.get_column(field)) for field in by])


def transform(view: View, X: Any) -> Any:
    frame = as_frame(X)
    with view.lock:
        check_names(view, frame.columns)
        return like(view, X, encoded(view, frame))


def like(view: View, X: Any, columns: dict[Any, Any]) -> Any:
    """Return the output's columns in a container of the same kind as `X`."""
    single = containers.is_single(X) and view.settings.output != "onehot" and not view.settings.keep_raw
    if view.settings.output == "interval" and any(own.names for own in view.settings.each):
        columns = columns | dict(_named(view, X, columns))
    return containers.like(X, columns, single=single)


def _named(view: View, X: Any, columns: dict[Any, Any]) -> Iterator[tuple[Any, Any]]:
    """Yield the columns of named bins as ordered categories, which are the same for every batch."""
    for name in as_frame(X).columns:
        own, key = view.settings.of(name), raw_values.key(name) if view.settings.keep_raw else name
        if own.names and isinstance(columns.get(key), np.ndarray):
            levels = bin_labels.every_name(own)
            if set(map(str, columns[key].tolist())).issubset(levels):  # or it is no numeric feature
                yield key, containers.ordered(X, columns[key], levels)


def check_names(view: View, columns: Collection[Any]) -> None:
    """Refuse to bin columns that are a model's features under other names.

    Some of the features may be binned without the rest, since no bin depends on another column.
    """
    present = set(columns)
    if view.numeric <= present:
        return
    learned = view.features()
    unknown = [name for name in columns if name not in view.numeric and name not in view.text]
    absent = list(misspellings.respelt(learned, [*unknown, *present.intersection(learned)]))
    if unknown and present.isdisjoint(view.numeric):
        absent = learned
    if absent:
        raise RecordError(misspellings.lacking(absent, unknown, "give the columns the names that they had"))


def encoded(view: View, frame: Frame) -> dict[Any, Any]:
    """Return the output's columns: arrays of bins, and the frame's own for what passes through."""
    columns: dict[Any, Any] = {}
    with view.lock:
        categories: dict[Any, Coded] = {}
        numeric, _ = numeric_columns(view, frame, categories)
        binned = view.column_outputs(numeric, len(frame))
        groups = keys(view, frame)
        for name in frame.columns:
            bins = None
            if name in numeric and not view.is_identifier(name):
                if name not in view.numeric:
                    view.note_unlearned(name)
                bins = _bins(view, binned, name, name in categories, groups)
            add_columns(columns, frame, name, bins, view.settings.keep_raw)
    return columns


def _bins(
    view: View, binned: ColumnOutputs, name: Any, categorical: bool, groups: list[Any]
) -> dict[Any, Any]:
    binned.bin_now(name, binned.rows, categorical)
    if groups:
        binned.bin_by_groups(name, groups, 0, binned.rows)
    if view.settings.output == "onehot":
        held = view.with_feature(name, categorical)
        ids = [id for id, _ in held.places(name)]
        known = [ids[host] for host in held.hosts(name)]
        return one_hot(name, binned.column(name), known)
    return {name: binned.column(name)}


def one_hot(name: Any, ids: NDArray[Any], known: list[int], passing: Any = None) -> dict[Any, Any]:
    """Return a column for each of the `known` ids, then for each other one that a row got."""
    has_bin = np.ones(len(ids), dtype=np.bool_) if passing is None else ~passing
    others = np.unique(ids[has_bin & ~np.isin(ids, known)]).tolist()
    return {f"{name}={id}": ((ids == id) & has_bin).view(np.int8) for id in [*known, *others]}


def may_clash(settings: Settings, columns: Collection[Any]) -> bool:
    """Tell whether a name that the output adds could be that of a column, or be added twice."""
    if not settings.keep_raw and settings.output != "onehot":
        return False
    texts = set(map(str, columns))
    return len(texts) < len(columns) or any("=" in text or text.endswith(raw_values.SUFFIX) for text in texts)


def add_columns(
    columns: dict[Any, Any], frame: Frame, name: Any, bins: dict[Any, Any] | None, keep_raw: bool
) -> None:
    """Add to the output's `columns` a feature's `bins`, or the frame's own column if it has none."""
    if bins is None:
        made = {name: frame.get_column(name)}
    elif keep_raw:
        made = {name: frame.get_column(name)}
        made |= {raw_values.key(key) if key is name else key: line for key, line in bins.items()}
    else:
        made = bins
    taken = [key for key in made if key in columns]
    if taken:
        raise raw_values.clash(taken[0]) if keep_raw else outputs.clash(taken[0])
    columns |= made


def records(frame: Frame) -> Iterator[dict[Any, Any]]:
    """Yield the rows, with only a block of them in memory."""
    names = frame.columns
    for start in range(0, len(frame), RECORD_ROWS):
        stop = min(start + RECORD_ROWS, len(frame))
        columns = [containers.cells(frame.get_column(name)[start:stop]) for name in names]
        for r in range(stop - start):
            yield {name: column[r] for name, column in zip(names, columns, strict=True)}
