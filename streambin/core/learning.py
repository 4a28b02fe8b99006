"""Learning rows: the one step that single rows and batches share."""

import math
import reprlib
from typing import Any

import numpy as np

from streambin.core import category_refresh, notices, target_origin, times
from streambin.core.arrays import View, filled
from streambin.core.bins import IDENTIFIER
from streambin.core.category_flags import NEVER, WHEN_REPEATED
from streambin.core.column_outputs import ColumnOutputs
from streambin.core.keys import spelt_keys_of
from streambin.core.layout import Layout
from streambin.core.limits import MAX_CLASSES, MAX_TARGET, MAX_WEIGHT, MIN_WEIGHT
from streambin.core.refreshing import settle, take_due
from streambin.core.row import Row
from streambin.core.state import State
from streambin.core.values import as_label, as_number
from streambin.errors import BadLabelError, BadTimeError, RecordError

try:
    import cython
except ImportError:
    from streambin.core import uncompiled as cython

COMPILED = cython.compiled

BLOCK_VALUES = 1 << 15  # copied at a time, so that they are still in the cache when they are learned
MIN_BLOCK_ROWS = 264  # at a power of two, a row's values would all compete for one place in the cache
# Copies that the compiled loops can read without the GIL.
LIGHTEST, HEAVIEST, NAN = MIN_WEIGHT, MAX_WEIGHT, float("nan")
SPARE_NAMES = 256


def checked_weight(w: Any) -> float:
    w = w.as_py() if hasattr(w, "as_py") else w
    weight = float(w) if isinstance(w, (bool, np.bool_)) else as_number(w)
    if weight is None or not 0 <= weight <= MAX_WEIGHT:
        raise RecordError(f"a weight must be a number from 0 to {MAX_WEIGHT:g}, not {reprlib.repr(w)}")
    return weight


def learn_row(state: State, x: Any, y: Any, w: Any) -> None:
    weight = w if type(w) is float and 0 <= w <= HEAVIEST else checked_weight(w)
    if weight < LIGHTEST:
        return
    state.lock.acquire()
    try:
        if state.unsettled:
            settle(state)
        if state.expecting and awaits_check(state):
            notices.expected(state, x)
            state.warned.add("rows")
        if state.category_names:
            tidy(state)
        time = time_of(state, x) if state.clock.timed else NAN
        if not (_read_label(state, state.row, y, state.classes) and _gather(state, state.row, x)):
            _admit(state, x, y)
        row = state.row
        choosing = not state.layout.stride and len(state.first_targets) < target_origin.FIRST_TARGETS
        if choosing and row.label >= 0 and row.target not in state.first_targets:
            target_origin.meet(state, [row.target])
        # Nothing from here on can fail but the refresh, which stays owed until it succeeds.
        _describe(state, row, weight, time)
        state.bins.learn(row)
        _step(state, row)
        _note_seen(state, row, 1)
        if state.unsettled:
            settle(state)
    finally:
        state.lock.release()


def awaits_check(state: State) -> bool:
    """Tell whether the next row must be searched for the features and the event that the settings name."""
    return state.expecting and state.rows >= notices.ABSENT_ROWS and "rows" not in state.warned


def time_of(state: State, x: Any) -> float:
    """Return a row's time, for a model that forgets by it."""
    if state.time not in x:
        raise BadTimeError(f"the row has no field {state.time!r}, which holds the time")
    return times.seconds(x[state.time], state.time)


def _describe(state: State, row: Row, weight: float, time: float) -> None:
    """Age the model by a row, and fill in what the row adds."""
    state.clock.tick(row.label >= 0, time)
    state.layout.age(state.clock.step)
    if row.label >= 0:
        state.layout.weighting.add(row.label, weight, state.layout.scales[0] * state.clock.worth)
    if state.memories.n > 1:
        state.memories.score(state.bins, state.totals, state.layout, row, weight)
    state.layout.describe(row, max(weight * state.clock.worth, LIGHTEST))


def tidy(state: State) -> None:
    """Keep the memory of categories bounded. Call it before a row or a run of rows is noted."""
    if len(state.category_names) > state.bins.categories.used + SPARE_NAMES:
        category_refresh.tidy(state)


def _read_label(state: State, row: Row, y: Any, classes: dict[Any, int]) -> bool:
    """Put the label in `row`; return False if it is a class that must be admitted first."""
    kind = type(y)
    if kind is not int and kind is not str and kind is not bool and y is not None:
        y = as_label(y)
    row.label, row.target = -1, 0.0
    if y is None:
        return True
    if state.layout.stride:
        row.label = classes.get(y, -1)
        return row.label >= 0 or is_measurement(state, y, len(classes))
    number = float(y) if type(y) is bool else as_number(y)
    if number is None or not abs(number) <= MAX_TARGET:
        raise BadLabelError(f"a target must be a number within ±{MAX_TARGET:g}, not {reprlib.repr(y)}")
    row.label, row.target = 0, number
    return True


def is_measurement(state: State, y: Any, n_classes: int) -> bool:
    """Tell whether a new label is a regression target, which a method that needs no labels can pass over."""
    many = n_classes >= MAX_CLASSES or (n_classes >= notices.MANY_FRACTIONS and type(y) is float and y % 1)
    free = state.settings.classes is None and not state.settings.supervised
    return bool(many and free and type(y) is not str)


def _gather(state: State, row: Row, x: Any) -> bool:
    """Fill `row` from `x`; return False if a feature must be admitted first."""
    n, names, grouping_any = 0, state.in_order(), state.bins.has_categories
    for name, value in x.items():
        slot = n if n < len(names) and names[n] is name else state.slots.get(name, -1)
        if grouping_any and state.is_categorical(name, value):
            if slot < 0 or not state.bins.kinds[slot]:
                if state.chosen is None or name in state.chosen:
                    return False
                continue
            value = state.category(name, value)
            key = spelt_keys_of(name, (value,))[0]
            if state.bins.categories.naming[slot] != NEVER and key // 1 not in state.category_names:
                category_refresh.note(state, name, key // 1, value)
            _expect_category(state, slot)
            value = key
        elif slot < 0 or type(value) is not float:
            value = state.read(name, value)
            if value is None and (state.chosen is not None or name in state.text):
                continue
            if value is None or slot < 0:
                return False
        if n == row.slots.shape[0]:
            return False
        row.slots[n] = slot
        row.values[n] = value
        n += 1
    row.size = n
    return True


def _expect_category(state: State, f: int) -> None:
    """Make room for a new category, and for the entry of the untracked, which comes with the first."""
    table = state.bins.categories
    if table.size[f] + 2 > table.room[f]:
        table.make_room(f, table.size[f] + 2)


def _admit(state: State, x: Any, y: Any) -> None:
    """Take in a row's new features and class, and fill `state.row`, or raise and change nothing."""
    numbers, text, categorical = {}, [], []
    for name, value in x.items():
        if (number := state.read(name, value)) is not None:
            numbers[name] = number
            if state.bins.has_categories and state.is_categorical(name, value):
                categorical.append(name)
                value = state.category(name, value)
                category_refresh.note(state, name, number, value)
                numbers[name] = spelt_keys_of(name, (value,))[0]
                if name in state.slots:
                    _expect_category(state, state.slots[name])
        elif state.chosen is None:
            text.append(name)
    new = [] if _read_label(state, state.row, y, state.classes) else [as_label(y)]
    label, target = state.row.label, state.row.target
    if new:
        notices.continuous(state, new[0])
    state.admit(numbers, text, new, categorical)
    state.row.size = len(numbers)
    for i, (name, number) in enumerate(numbers.items()):
        state.row.slots[i], state.row.values[i] = state.slots[name], number
    state.row.label, state.row.target = len(state.classes) - 1 if new else label, target


def read_labels(state: State, labels: Any) -> tuple[View, View, dict[int, Any]]:
    """Return the place that each label's class will have, each target, and the new classes by first row."""
    n, row, classes, new = len(labels), Row(0, 0), dict(state.classes), {}
    places, targets = filled((n,), 0), filled((0 if state.layout.stride else n,), 0.0)
    # Classes are mostly small whole numbers, from -1 up, whose places a table gives without a Python object.
    whole = state.layout.stride > 0 and type(labels) is np.ndarray and np.can_cast(labels.dtype, np.intp)
    numbers, known = np.array(labels if whole else (), dtype=np.intp).data, filled((256,), -1)
    start = stop = 0
    for r in range(n):
        small = whole and -1 <= numbers[r] < known.shape[0] - 1
        if small and known[numbers[r] + 1] >= 0:
            places[r] = known[numbers[r] + 1]
            continue
        if r >= stop:
            start, stop, cells = r, r + MIN_BLOCK_ROWS, labels[r : r + MIN_BLOCK_ROWS].tolist()
        if not _read_label(state, row, cells[r - start], classes):
            new[r] = as_label(cells[r - start])
            row.label = classes[new[r]] = len(classes)
            if len(classes) > MAX_CLASSES:
                state.check((), (), classes)
        places[r] = row.label
        if small:
            known[numbers[r] + 1] = row.label
        if targets.shape[0]:
            targets[r] = row.target
    return places, targets, new


def first_places(places: Any, n_values: int) -> list[int]:
    """Return each of the `n_values` places that occurs, in the order of their first rows."""
    found, met, line = [], filled((n_values,), 0), places % max(n_values, 1) if (places < 0).any() else places
    for r in range(line.shape[0]):
        if not met[line[r]]:
            met[line[r]] = 1
            found.append(line[r])
    return found


def describe_rows(layout: Layout, labels: View, targets: View, weights: View) -> tuple[View, View]:
    """Take note of the rows' weights. Return the columns that each row adds to, and the amounts."""
    row, shape = Row(0, layout.size), (labels.shape[0], layout.size)
    columns, amounts = filled(shape, 0), filled(shape, 0.0)
    for r in range(labels.shape[0]):
        row.label, row.target = labels[r], targets[r] if targets.shape[0] else 0.0
        layout.describe(row, weights[r])
        if row.label >= 0:
            layout.weighting.add(row.label, weights[r], layout.scales[0])
        for k in range(layout.size):
            columns[r, k], amounts[r, k] = row.columns[k], row.amounts[k]
    return columns, amounts


def learn_lines(
    state: State,
    slots: View,
    lines: list[Any],
    labels: View,
    targets: View,
    weights: View,
    stamps: View,
    outputs: ColumnOutputs | None,
) -> None:
    """Learn rows that bring nothing new; `lines` has an array of values for each of `slots`.

    `targets` and `stamps`, the rows' times, are empty if the model has no use for them.
    """
    n, row = labels.shape[0], state.row
    if len(lines) != slots.shape[0] or weights.shape[0] != n or {len(line) for line in lines} - {n}:
        raise RecordError("the columns differ in length")
    # Bins are counted late, so that most values never are: a refresh recounts them from the centroids.
    columns, amounts = filled((n, state.layout.size), 0), filled((n, state.layout.size), 0.0)
    live = outputs is not None and outputs.live
    count_at_once = live or state.memories.n > 1  # the next row is binned or scored by the counts
    counted = filled((slots.shape[0],), n if count_at_once else 0)
    all_count = _all_count(weights)
    row.size = slots.shape[0]
    for i in range(row.size):
        row.slots[i] = slots[i]
    r = first = stop = finite_from = 0
    try:
        while r < n:
            if r == stop:
                first, stop = r, min(r + max(MIN_BLOCK_ROWS, BLOCK_VALUES // max(row.size, 1)), n)
                block = np.array([line[first:stop] for line in lines]).reshape(row.size, stop - first).data
                finite_from = finite_from if np.isfinite(block).all() else stop
            with cython.nogil:
                # While every value counts, it is known in advance which row will call for a refresh.
                start, alike = r, all_count and finite_from <= first and not state.bins.n_special
                end = min(r + _rows_until_due(state, row), stop) if alike else stop
                while r < end and not state.unsettled:
                    for i in range(row.size):
                        row.values[i] = block[i, r - first]
                    if live and outputs is not None:
                        outputs.before_row(row, r)
                    if weights[r] < LIGHTEST:
                        r += 1
                        continue
                    row.label, row.target = labels[r], targets[r] if targets.shape[0] else 0.0
                    _describe(state, row, weights[r], stamps[r] if stamps.shape[0] else NAN)
                    for k in range(state.layout.size):
                        columns[r, k], amounts[r, k] = row.columns[k], row.amounts[k]
                    if count_at_once:
                        state.bins.learn(row)
                    _step(state, row)
                    if not alike:
                        _note_seen(state, row, 1)
                    r += 1
                if alike:
                    _note_seen(state, row, r - start)
            if state.unsettled:
                state.owed = take_due(state, row)
                _count_late(state, lines, columns, amounts, counted, r, finite_from, state.layout.full)
                if outputs is not None:
                    for f in state.owed:
                        outputs.catch_up(state.names[f], outputs.start + r)
                settle(state)
    finally:
        _count_late(state, lines, columns, amounts, counted, r, finite_from, True)


def _all_count(weights: View) -> bool:
    for r in range(weights.shape[0]):  # noqa: SIM110
        if weights[r] < LIGHTEST:
            return False
    return True


def _count_late(
    state: State,
    lines: list[Any],
    columns: View,
    amounts: View,
    counted: View,
    r: int,
    finite_from: int,
    everything: bool,
) -> None:
    """Count the bins up to row `r`: those of every feature, or else of those about to be refreshed."""
    for i in range(counted.shape[0]):
        f, start = state.row.slots[i], counted[i]
        if start < r and (everything or state.seen[f] >= state.due[f]):
            all_bins = everything or state.bins.n_special > 0 or state.bins.exact[f] > 0
            if all_bins or start < finite_from:
                values = lines[i].data
                with cython.nogil:
                    state.bins.learn_line(f, values[start:r], columns[start:r], amounts[start:r], all_bins)
            counted[i] = r


def _step(state: State, row: Row) -> None:
    """Count a described row in all but the bins, and note whether a rescaling is due."""
    state.rows += 1
    for k in range(state.layout.size):
        state.totals[row.columns[k]] += row.amounts[k]
    for i in range(row.size if state.bins.n_special else 0):
        f, x = row.slots[i], row.values[i]
        if state.bins.kinds[f]:
            _learn_category(state, f, x, row)
        if state.bins.kinds[f] or state.bins.special_row(f, x):
            row.values[i] = NAN
    k = state.layout.fixed if state.layout.stride else 0
    first = state.totals[row.columns[k]] == row.amounts[k]  # of its class
    if state.protective and (first or state.totals[0] >= state.centroids.calm_until):
        state.centroids.find_rare(state.totals, state.layout)
    state.centroids.learn(row)
    state.unsettled = state.layout.full


def _learn_category(state: State, f: int, x: float, row: Row) -> None:
    if math.isnan(x):
        return
    key = math.floor(x)
    if state.bins.special_row(f, key):
        return
    # A column whose first value is a date or an identifier passes through at once, unless it was asked for.
    is_first = not state.seen[f] and state.bins.categories.naming[f] == WHEN_REPEATED
    if is_first and math.fmod(key, 2) == 1:  # as in `keys.is_barred`
        state.bins.kinds[f], state.bins.categories.naming[f] = IDENTIFIER, NEVER
    state.bins.categories.learn(f, x, row)
    state.seen[f] += 1


def _note_seen(state: State, row: Row, rows: int) -> None:
    """Count the values of so many rows like this one, and note whether a refresh is due."""
    pending: bool = state.unsettled
    for i in range(row.size):
        f = row.slots[i]
        state.seen[f] += rows * (not math.isnan(row.values[i]))
        pending |= state.seen[f] >= state.due[f]
    state.unsettled = pending


def _rows_until_due(state: State, row: Row) -> int:
    rows = 1 << 30
    for i in range(row.size):
        rows = min(rows, state.due[row.slots[i]] - state.seen[row.slots[i]])
    return max(rows, 1)
