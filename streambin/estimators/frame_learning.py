"""Learning a frame, and binning it on the way, with the same result as row by row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streambin.core import notices, outputs
from streambin.core.column_outputs import ColumnOutputs
from streambin.core.limits import MIN_WEIGHT
from streambin.core.method import Floats
from streambin.core.state import State
from streambin.core.values import is_missing
from streambin.core.views import View
from streambin.estimators import column_learning, containers, frames
from streambin.estimators.column_learning import Coded, Features, Labels
from streambin.estimators.frames import Frame


def learn(state: State, frame: Frame, labels: NDArray[Any] | None, weights: Floats) -> None:
    """Learn what `weighted_rows` returned. Bad input changes nothing, and an interrupt leaves whole rows."""
    if not len(weights):
        return
    with state.lock:
        features = _features(state, frame, weights)
        times = frames.stamps(View(state), frame)
        column_learning.learn(state, features, _labels(state, frame, features, labels), weights, times)


def transform_and_learn(state: State, X: Any, frame: Frame, y: Any, w: Any) -> Any:
    """Bin each row of `frame` and then learn it. Return the bins in a container like `X`, its origin."""
    labels, weights = frames.labels_and_weights(frame, y, w)
    counts = weights >= MIN_WEIGHT
    with state.lock:
        view = View(state)
        if not counts.any():
            return frames.transform(view, X)
        features = _features(state, frame, weights)
        if counts.all():
            times = frames.stamps(view, frame)
        else:  # nothing but its features is read of a row that weighs nothing
            times = np.full(len(frame) if state.settings.timed else 0, np.nan)
            if state.settings.timed:
                times[counts] = frames.stamps(view, frame[np.flatnonzero(counts)])
            if labels is not None:
                labels = _where(counts, labels.tolist(), [None] * len(frame))
        binned = ColumnOutputs(state, features.lines, len(frame))
        column_learning.learn(
            state, features, _labels(state, frame, features, labels), weights, times, binned
        )
        columns = _columns(state, frame, features, binned, containers.mixes_types(X))
        return frames.like(view, X, columns)


def _features(state: State, frame: Frame, weights: Floats) -> Features:
    categories: dict[Any, Coded] = {}
    numeric, text = frames.numeric_columns(View(state), frame, categories)
    features, passing = Features(keys=frames.keys(View(state), frame)), set(text)
    for name in frame.columns:
        if name in categories:
            features.add_categories(name, categories[name])
        elif name in numeric:
            features.lines[name] = numeric[name]
        elif name in passing:
            _add_text(state, features, name, frame, weights)
    return features


def _add_text(state: State, features: Features, name: Any, frame: Frame, weights: Floats) -> None:
    """Until a model has learned some text of a feature, it counts its missing values as a number's."""
    if name not in state.text and not state.is_reserved(name):
        column = frame.get_column(name)
        if weights[0] < MIN_WEIGHT or is_missing(column[:1].to_list()[0]):
            features.lines[name] = np.full(len(frame), np.nan)
            features.late_text[name] = np.array([not is_missing(cell) for cell in column.to_list()])
            return
    features.text.append(name)


def _labels(state: State, frame: Frame, features: Features, given: NDArray[Any] | None) -> Labels:
    """Read the labels, and refuse a frame whose labels or features the model cannot take."""
    labels = Labels.of(state, np.full(len(frame), None) if given is None else given)
    state.check(features.lines, features.text, labels.new.values())
    notices.before_frame(state, frame.columns, list(labels.new.values()), len(frame))
    return labels


def _columns(
    state: State, frame: Frame, features: Features, binned: ColumnOutputs, mixes_types: bool
) -> dict[Any, Any]:
    """Return the output's columns. Unless the container `mixes_types`, a column may hold only one."""
    columns: dict[Any, Any] = {}
    settings = state.settings
    for name in frame.columns:
        passing = binned.passing.get(name)
        stays = name in features.late_text and not mixes_types
        if name not in features.lines or stays or (passing is not None and passing.all()):
            frames.add_columns(columns, frame, name, None, settings.keep_raw)
            continue
        if settings.output == "onehot":
            f = state.slots.get(name)
            present = [] if f is None else [outputs.ids(state, f)[host] for host in state.bins.hosts(f)]
            bins = frames.one_hot(name, binned.column(name), present, passing)
            if passing is not None and not settings.keep_raw:
                bins[name] = _where(passing, containers.cells(frame.get_column(name)), [None] * len(frame))
        elif passing is None:
            bins = {name: binned.column(name)}
        elif settings.keep_raw:
            bins = {name: _where(passing, [None] * len(frame), binned.column(name).tolist())}
        else:
            cells = _where(passing, containers.cells(frame.get_column(name)), binned.column(name).tolist())
            bins = {name: cells if mixes_types else _as_text(cells)}
        frames.add_columns(columns, frame, name, bins, settings.keep_raw)
    return columns


def _where(chosen: NDArray[np.bool_], these: list[Any], others: list[Any]) -> NDArray[Any]:
    cells = [
        this if is_chosen else other for is_chosen, this, other in zip(chosen, these, others, strict=True)
    ]
    return np.fromiter(cells, dtype=object, count=len(cells))


def _as_text(cells: NDArray[Any]) -> NDArray[Any]:
    return np.array([None if cell is None else str(cell) for cell in cells], dtype=object)
