"""Binning and learning plain columns, for a caller that has no use for frames.

`columns` maps each feature's name, in the order of a row, to its numbers with NaN for missing, or for a
categorical feature to `(values, places)`, where row `r` holds `values[places[r]]` and None is missing.
The fields of `by` are among them, in either form.

The result has the bins under the keys that `transform_one` uses, and `result[key].tolist()[r]` is what that
gives for row `r`. Where a feature passes through, as an identifier does, its column holds the value. With
`keep_raw` such a row has no bin: its column holds None there, and is left out if that is so in every row.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streambin.core import group_keys, raw_values, refreshing
from streambin.core.column_outputs import ColumnOutputs
from streambin.core.method import Floats
from streambin.core.state import State
from streambin.errors import BadTimeError, BadValueError, RecordError
from streambin.estimators import column_learning
from streambin.estimators.column_learning import Coded, Features, Labels
from streambin.estimators.discretizer import Discretizer, guarded, state_of

Column = Floats | tuple[list[Any], NDArray[np.intp]]
_NO_TIMES = np.empty(0)


def bin_columns(model: Discretizer, columns: Mapping[Any, Column]) -> dict[Any, NDArray[Any]]:
    """Return each row's bins, and change nothing."""
    state, n = state_of(model), _length([*columns.values()])
    with state.lock:
        features = _features(state, columns)
        outputs = ColumnOutputs(state, features.lines, n)
        for name in features.lines:
            outputs.bin_now(name, n, name in features.categories)
            if features.keys:
                outputs.bin_by_groups(name, features.keys, 0, n)
        return _result(state, features, outputs)


def bin_and_learn_columns(
    model: Discretizer,
    columns: Mapping[Any, Column],
    labels: Column | None,
    times: Floats | None = None,
    weights: Floats | None = None,
) -> dict[Any, NDArray[Any]]:
    """Bin each row and then learn it, as `transform_one` and `learn_one` would, and return the bins.

    `labels` are classes as `(values, places)`, or numeric targets; None and NaN mean no label. `times` are
    in seconds, for a model that forgets by them. `weights` must be above 0. Bad input changes nothing.
    """
    state = state_of(model)
    n = _length([column for column in (*columns.values(), labels, times) if column is not None])
    with state.lock, guarded(model):
        features = _features(state, columns)
        if not state.settings.timed:
            times = _NO_TIMES
        elif times is None:
            raise BadTimeError(f"the rows have no column {state.time!r}, which holds the time")
        outputs = ColumnOutputs(state, features.lines, n)
        weights = np.ones(n) if weights is None else np.array(weights, dtype=np.float64)
        column_learning.learn(state, features, _labels(state, labels, n), weights, times, outputs)
        return _result(state, features, outputs)


def _length(columns: list[Column]) -> int:
    lengths = {len(column[1] if isinstance(column, tuple) else column) for column in columns}
    if len(lengths) > 1:
        raise RecordError("the columns differ in length")
    return max(lengths, default=0)


def _features(state: State, columns: Mapping[Any, Column]) -> Features:
    if state.settings.output == "onehot":
        raise ValueError("one-hot output has no single column for a feature")
    refreshing.settle(state)
    features = Features()
    if state.by is not None:
        features.keys = _keys(state.by, columns)
        features.text = list(state.by) if state.chosen is None else []
    for name, column in columns.items():
        if name in (state.by or ()):
            continue
        if isinstance(column, tuple):
            if not state.is_categorical(name, ""):
                raise BadValueError(f"feature {name!r} is numeric, but came as categories")
            features.add_categories(name, Coded.of(name, *column))
        elif state.bins.has_categories and state.is_categorical(name, None):
            numbers, places = np.unique(column, return_inverse=True)
            values = [None if np.isnan(number) else number for number in numbers.tolist()]
            features.add_categories(name, Coded.of(name, values, places))
        else:
            features.lines[name] = column
    return features


def _keys(by: tuple[Any, ...], columns: Mapping[Any, Column]) -> list[Any]:
    cells = []
    for field in by:
        if field not in columns:
            raise group_keys.absent("the rows have no column", field, columns)
        column = columns[field]
        if isinstance(column, tuple):
            values, places = column
            column = np.fromiter(values, dtype=object, count=len(values))[places]
        cells.append(column.tolist())
    return group_keys.of_columns(by, cells)


def _labels(state: State, labels: Column | None, n: int) -> Labels:
    if labels is None:
        labels = [None], np.zeros(n, dtype=np.intp)
    if not isinstance(labels, tuple):
        return Labels.of(state, labels)
    values, places = labels
    distinct = np.fromiter(values, dtype=object, count=len(values))
    try:
        read = Labels.of(state, distinct)
    except RecordError:  # perhaps for a value that none of these rows has
        return Labels.of(state, distinct[places])
    if read.new:  # a class gets its place by the first row that has it
        return Labels.of(state, distinct[places])
    targets = np.asarray(read.targets)[places].data if len(read.targets) else read.targets
    return Labels(distinct[places], np.asarray(read.places)[places].data, targets, {})


def _result(state: State, features: Features, outputs: ColumnOutputs) -> dict[Any, NDArray[Any]]:
    result, keep_raw = {}, state.settings.keep_raw
    for name in features.lines:
        column, passing = outputs.column(name), outputs.passing.get(name)
        if passing is not None:
            if keep_raw and passing.all():
                continue
            column = np.where(passing, None if keep_raw else _values(features, name), column)
        result[raw_values.key(name) if keep_raw else name] = column
    return result


def _values(features: Features, name: Any) -> Any:
    """Return what a feature holds where it passes through, which for numbers is only where it is missing."""
    if name not in features.categories:
        return None
    values, _, places = features.categories[name]
    return np.fromiter(values, dtype=object, count=len(values))[places]
