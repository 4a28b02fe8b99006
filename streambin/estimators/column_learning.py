"""Learning columns, and binning them on the way, with the same result as a row at a time.

The compiled loop takes only rows that bring nothing new. So a batch is cut at the few rows that do: those
that bring a class or a feature, or show of what kind a feature is. Each of them goes alone through
`learning.learn_row`, and the runs between them through `learning.Run`.
"""

import dataclasses
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streambin.core import category_refresh, group_learning, learning, target_origin
from streambin.core.column_outputs import ColumnOutputs
from streambin.core.keys import keys_of, spelt_keys_of
from streambin.core.limits import MIN_WEIGHT
from streambin.core.method import Floats
from streambin.core.state import State
from streambin.core.times import Seconds

_TEXT = object()  # stands for any value that passes through
RUN_ROWS = 1 << 16  # learned at a time, which bounds the memory that counting their bins late takes


class Coded(NamedTuple):
    """A categorical column. Row `r` holds `values[places[r]]`, whose spelt key is `keys[places[r]]`."""

    values: list[Any]
    keys: Floats
    places: NDArray[np.intp]

    @classmethod
    def of(cls, name: Any, values: list[Any], places: NDArray[np.intp]) -> "Coded":
        keys = np.array(spelt_keys_of(name, values), dtype=np.float64)
        return cls(values, keys, np.asarray(places, dtype=np.intp))


@dataclasses.dataclass
class Features:
    """A batch's features, in the order of a row. Each array has shape (rows,)."""

    lines: dict[Any, Floats] = dataclasses.field(default_factory=dict)
    """The numbers of each feature that is counted, or the keys of its categories; NaN where missing."""
    categories: dict[Any, Coded] = dataclasses.field(default_factory=dict)
    """The values of those `lines` that are categorical."""
    text: list[Any] = dataclasses.field(default_factory=list)
    """The features that pass through in every row."""
    late_text: dict[Any, NDArray[np.bool_]] = dataclasses.field(default_factory=dict)
    """Where those `lines` hold text that start with missing values, which a model counts until text comes."""
    keys: list[Any] = dataclasses.field(default_factory=list)
    """For a model with `by`, the key of each row's group, or None. The fields themselves count as `text`."""

    def add_categories(self, name: Any, column: Coded) -> None:
        self.categories[name], self.lines[name] = column, column.keys[column.places]

    def row(self, r: int) -> dict[Any, Any]:
        row: dict[Any, Any] = {name: line.item(r) for name, line in self.lines.items()}
        for name, column in self.categories.items():
            row[name] = column.values[column.places[r]]
        for name, has_text in self.late_text.items():
            if has_text[r]:
                row[name] = _TEXT
        return row | dict.fromkeys(self.text, _TEXT)


class Labels(NamedTuple):
    """A batch's labels. Each array has shape (rows,)."""

    given: NDArray[Any]
    places: Any
    """The place of each row's class, or 0 for a numeric target; -1 for no label."""
    targets: Any
    """The numeric targets. It is empty for a model of classes."""
    new: dict[int, Any]
    """The classes that the model does not know yet, by the first row that has each."""

    @classmethod
    def of(cls, state: State, given: NDArray[Any]) -> "Labels":
        return cls(given, *learning.read_labels(state, given))


def learn(
    state: State,
    features: Features,
    labels: Labels,
    weights: Floats,
    times: Floats,
    outputs: ColumnOutputs | None = None,
) -> None:
    """Learn a batch, and fill in any `outputs`. Hold the state's lock.

    `times` are in seconds, and empty unless the model forgets by them. A row that weighs nothing is only
    binned, and must have no label. Bad input changes nothing, and an interrupt leaves whole rows.
    """
    n = len(weights)
    alone = {*labels.new, *target_origin.deciding_rows(state, labels.places, labels.targets)}
    alone.update(_telling_rows(state, features, weights))
    if alone:
        state.check(features.lines, features.text, labels.new.values())
    for first, stop in itertools.pairwise(sorted({*alone, 0, n})):
        start = first
        if first in alone:
            row = features.row(first)
            if outputs is not None:
                _bin_alone(state, row, first, outputs, features.keys)
            if len(times):
                row[state.time] = Seconds(times.item(first))
            label = labels.given[first : first + 1].tolist()[0]
            if state.groups is None:
                learning.learn_row(state, row, label, weights.item(first))
            else:
                group_learning.learn_keyed_row(state, features.keys[first], row, label, weights.item(first))
            start += 1
        for run_start in range(start, stop, RUN_ROWS):
            rows = slice(run_start, min(run_start + RUN_ROWS, stop))
            _learn_run(state, features, labels, weights, times, outputs, rows)
    learning.tidy(state)
    if outputs is not None:
        outputs.catch_up_all(n)


def _telling_rows(state: State, features: Features, weights: Floats) -> list[int]:
    """Return the rows that may bring a feature, or show whether it holds numbers, categories or text."""
    slots, seen = state.slots, state.seen
    unproven = [name for name in features.lines if name not in slots or not seen[slots[name]]]
    if not unproven and state.text.issuperset(features.text) and not learning.awaits_check(state):
        return []
    counts = weights >= MIN_WEIGHT
    rows = _until_learned(np.ones(len(weights), dtype=np.bool_), counts)
    for name in unproven:
        line = features.lines[name]
        if counts[0] and not math.isnan(line[0]) and name not in features.categories:
            continue  # the first row tells, and that one is listed
        present = features.late_text.get(name, ~np.isnan(line))
        rows += _until_learned(present, counts)
        if name in features.categories:  # its first value that is not special may mark it as an identifier
            special = keys_of(name, state.settings.of(name).special)
            rows += _until_learned(present & ~np.isin(np.floor(line), special), counts)
    return rows


def _until_learned(chosen: NDArray[np.bool_], counts: NDArray[np.bool_]) -> list[int]:
    """Return the chosen rows up to the first of them that `counts`, and so is learned."""
    learned = chosen & counts
    stop = learned.argmax() + 1 if learned.any() else len(chosen)
    rows: list[int] = np.flatnonzero(chosen[:stop]).tolist()
    return rows


def _bin_alone(state: State, row: dict[Any, Any], r: int, outputs: ColumnOutputs, keys: list[Any]) -> None:
    """Bin the rows up to and including `r`, since learning it may change any feature's bins."""
    outputs.catch_up_all(r)
    for name in outputs.lines:
        if state.read(name, row[name]) is None:
            outputs.pass_through(name, r + 1)
        else:
            outputs.bin_now(name, r + 1, state.is_categorical(name, row[name]))
            if keys:
                outputs.bin_by_groups(name, keys, r, r + 1)


def _learn_run(
    state: State,
    features: Features,
    labels: Labels,
    weights: Floats,
    times: Floats,
    outputs: ColumnOutputs | None,
    rows: slice,
) -> None:
    names = [name for name in features.lines if name in state.slots]
    learning.tidy(state)
    for name, column in features.categories.items():
        if name in state.slots:
            _expect_categories(state, name, column, rows)
    if outputs is not None:
        outputs.begin_run(names, rows.start)
    parts = (
        [state.slots[name] for name in names],
        [features.lines[name][rows] for name in names],
        labels.places[rows],
        labels.targets[rows],
        weights[rows].data,
        times[rows].data,
        outputs,
    )
    if state.groups is None:
        learning.Run(state, *parts).learn()
    else:
        group_learning.learn_run(state, features.keys[rows], *parts, rows.start)


def _expect_categories(state: State, name: Any, column: Coded, rows: slice) -> None:
    """Note the categories in a run of rows and make room for them, which the compiled loop cannot do."""
    f, table = state.slots[name], state.bins.categories
    places = learning.first_places(column.places[rows].data, len(column.values))
    keys = np.floor(column.keys[places]).tolist()
    for key, place in zip(keys, places, strict=True):
        if key not in state.category_names:
            category_refresh.note(state, name, key, column.values[place])
    # Beside the categories there is the entry of the untracked, and one over the limit.
    table.make_room(f, min(table.size[f] + len(set(keys)), state.settings.of(name).max_categories) + 2)
