"""Reading `X`, `y` and weights by scikit-learn's conventions."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils.validation import check_array, validate_data

from streambin.core.settings import Settings
from streambin.core.values import Name
from streambin.estimators import containers
from streambin.estimators.containers import Frame


def checked_frame(estimator: Any, X: Any, *, reset: bool) -> Frame:
    """Return `X` as a frame. Note its columns on the estimator, or hold them against those noted."""
    frame = as_frame(X, estimator)
    shaped = X if nw.dependencies.is_into_dataframe(X) else np.empty((0, len(frame.columns)))
    validate_data(estimator, shaped, reset=reset, skip_check_array=True)
    return frame


def renamed(frame: Frame, names: Sequence[Name]) -> Frame:
    """Return the columns under the `names` that they had in `fit`."""
    columns = dict(zip(names, map(frame.get_column, frame.columns), strict=True))
    return containers.of_columns(columns, len(frame))


def check_named(settings: Settings, columns: Sequence[Name]) -> None:
    """Refuse settings that name a column which `X` lacks."""
    named = [*(settings.features or ()), *(settings.by or ())]
    for rule in settings.rules or ():
        named += rule.features or ()
    for name in named:
        if name not in columns:
            raise ValueError(
                f"X has no column {name!r}, only {columns!r:.200}. An array's columns go by position;"
                " in a Pipeline, set_output(transform='pandas') keeps their names"
            )


def by_position(values: Any) -> Any:
    """Return labels or weights without an index, since scikit-learn pairs them with the rows by position."""
    if nw.dependencies.is_pandas_dataframe(values) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if nw.dependencies.is_pandas_series(values):
        # As an array, a column of whole numbers with gaps would turn into floats.
        return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.tolist()
    only_array_like = hasattr(values, "__array__") and not hasattr(values, "__len__")
    return np.asarray(values) if only_array_like else values


def as_frame(X: Any, estimator: Any) -> Frame:
    if nw.dependencies.is_into_dataframe(X):
        return containers.as_frame(X)
    listed = isinstance(X, list | tuple)  # NumPy would turn the numbers beside a text into text
    kind = object if listed and np.asarray(X).dtype.kind in "US" else None
    array = check_array(X, dtype=kind, ensure_all_finite=False, estimator=estimator, input_name="X")
    if array.dtype == object:
        for held in set(map(type, array.flat)):
            if issubclass(held, Mapping | list | set):
                raise TypeError(
                    f"the X argument must be made of strings and numbers, but holds a {held.__name__}"
                )
    return containers.as_frame(X if isinstance(X, np.ma.MaskedArray) else array)
