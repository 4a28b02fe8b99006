"""Learning rows: the one step that single rows and batches share, the refresh schedule, and forgetting."""

import math
import reprlib
from typing import Any

import numpy as np

from streambin.core.arrays import View, filled
from streambin.core.limits import MAX_TARGET, MAX_WEIGHT, MIN_WEIGHT, NEGLIGIBLE
from streambin.core.row import Row
from streambin.core.state import MIN_WAIT, State
from streambin.core.values import as_name, as_number, is_missing, name_order
from streambin.errors import RecordError

try:
    import cython
except ImportError:
    from streambin.core import uncompiled as cython

COMPILED = cython.compiled

# A feature is refreshed when its new values reach this share of those it holds.
NEW_SHARE = 0.05
MAX_WAIT = 10_000
# So that no row stalls, it refreshes this many features at most, or the share that ends a round in time.
FEATURES_A_ROW = 16
ROWS_A_ROUND = 64
BLOCK_VALUES = 1 << 17  # copied at a time, so that they are still in the cache when they are learned
MIN_BLOCK_ROWS = 256
# Copies that the compiled loops can read without the GIL.
LIGHTEST, HEAVIEST, NAN = MIN_WEIGHT, MAX_WEIGHT, float("nan")


def checked_weight(w: Any) -> float:
    weight = float(w) if isinstance(w, (bool, np.bool_)) else as_number(w)
    if weight is None or not 0 <= weight <= MAX_WEIGHT:
        raise RecordError(f"a weight must be a number from 0 to {MAX_WEIGHT:g}, not {reprlib.repr(w)}")
    return weight


def learn_row(state: State, x: Any, y: Any, w: Any) -> None:
    weight = w if type(w) is float and 0 <= w <= HEAVIEST else checked_weight(w)
    if weight < LIGHTEST:
        return
    state.acquire()
    try:
        known = _read_label(state, state.row, y)
        if not (_gather(state, state.row, x) and known):
            _admit(state, x, y)
            if not (_read_label(state, state.row, y) and _gather(state, state.row, x)):
                raise RecordError("the row changed while it was being learned")
        row = state.row
        state.layout.describe(row, weight)
        state.bins.learn(row)
        if _step(state, row):
            _catch_up(state, _take_due(state, row))
    finally:
        state.release()


def _read_label(state: State, row: Row, y: Any) -> bool:
    """Put the label in `row`; return False if its class must be admitted first."""
    kind = type(y)
    plain = kind is int or kind is str or kind is bool
    if not plain and (y is None or is_missing(y)):
        row.label, row.target = -1, 0.0
        return True
    if state.layout.stride:
        row.label = state.classes.get(y if plain else as_name(y, "a label"), -1)
        return row.label >= 0
    number = as_number(y)
    if number is None or not abs(number) <= MAX_TARGET:
        raise RecordError(f"a target must be a number within ±{MAX_TARGET:g}, not {reprlib.repr(y)}")
    row.label, row.target = 0, number
    return True


def _gather(state: State, row: Row, x: Any) -> bool:
    """Fill `row` from `x`; return False if a feature must be admitted first."""
    n = 0
    for name, value in x.items():
        slot = state.slots.get(name)
        if slot is None or type(value) is not float:
            value = state.read(name, value)
            if value is None and (state.chosen is not None or name in state.text):
                continue
            if value is None or slot is None:
                return False
        if n == row.slots.shape[0]:
            return False
        row.slots[n] = slot
        row.values[n] = value
        n += 1
    row.size = n
    return True


def _admit(state: State, x: Any, y: Any) -> None:
    numeric: list[Any] = []
    text: list[Any] = []
    for name, value in x.items():
        if state.read(name, value) is not None:
            numeric.append(name)
        elif state.chosen is None:
            text.append(name)
    state.admit(numeric, text, [y] if state.layout.stride else [])


def learn_lines(state: State, slots: View, lines: list[Any], labels: list[Any], weights: View) -> None:
    """Learn rows whose features are admitted; `lines` has an array of values for each of `slots`."""
    n = len(labels)
    if len(lines) != slots.shape[0] or weights.shape[0] != n:
        raise RecordError("the columns differ in length")
    row = Row(slots.shape[0], state.layout.size)
    classes, targets = filled((n,), 0), filled((n,), 0.0)
    for r in range(n):
        if not _read_label(state, row, labels[r]):
            state.admit((), (), [labels[r]])
            row.label = len(state.classes) - 1
        classes[r], targets[r] = row.label, row.target
    # Bins are counted late, so that most values never are: a refresh recounts them from the centroids.
    columns, amounts = filled((n, state.layout.size), 0), filled((n, state.layout.size), 0.0)
    counted, places = filled((state.seen.shape[0],), 0), filled((state.seen.shape[0],), 0)
    row.size = slots.shape[0]
    for i in range(row.size):
        row.slots[i] = slots[i]
        places[slots[i]] = i
    r = first = stop = 0
    while r < n:
        if r == stop:
            first, stop = r, min(r + max(MIN_BLOCK_ROWS, BLOCK_VALUES // max(row.size, 1)), n)
            block = np.array([line[first:stop] for line in lines]).reshape(row.size, stop - first).data
        pending = False
        with cython.nogil:
            while r < stop and not pending:
                for i in range(row.size):
                    row.values[i] = block[i, r - first]
                row.label, row.target = classes[r], targets[r]
                state.layout.describe(row, weights[r])
                for k in range(state.layout.size):
                    columns[r, k], amounts[r, k] = row.columns[k], row.amounts[k]
                pending = _step(state, row)
                r += 1
        due = _take_due(state, row)
        for f in due if r < n and not state.layout.full else list(slots):
            start, counted[f] = counted[f], r
            all_bins = state.layout.full or f not in due
            values = np.array(lines[places[f]][start:r]).data
            with cython.nogil:
                state.bins.learn_line(f, values, columns[start:r], amounts[start:r], all_bins)
        _catch_up(state, due)


def _step(state: State, row: Row) -> bool:
    """Count a described row in all but the bins, and tell whether a refresh or a rescaling is due."""
    state.rows += 1
    for k in range(state.layout.size):
        state.totals[row.columns[k]] += row.amounts[k]
    for i in range(row.size if state.bins.n_special else 0):
        if state.bins.row_of(row.slots[i], row.values[i]) > state.bins.missing:
            row.values[i] = NAN
    state.centroids.learn(row)
    pending: bool = state.layout.full
    for i in range(row.size):
        f = row.slots[i]
        state.seen[f] += not math.isnan(row.values[i])
        pending |= state.seen[f] >= state.due[f]
    return pending


def _take_due(state: State, row: Row) -> dict[int, int]:
    """Return the features to refresh now, each with its least wait afterwards, and put off the others."""
    live = 0
    due = []
    for i in range(row.size):
        f = row.slots[i]
        live += not math.isnan(row.values[i])
        if state.seen[f] >= state.due[f]:
            due.append(f)
    quota = len(due) + 1 if state.settings.refresh_every else max(FEATURES_A_ROW, live // ROWS_A_ROUND + 1)
    if len(due) > quota:
        due = [slot for _, slot in sorted([(name_order(state.names[slot]), slot) for slot in due])]
    for rank in range(quota, len(due)):
        f = due[rank]
        state.due[f] = state.seen[f] + rank // quota
    return dict.fromkeys(due[:quota], live // quota + 1)


def _catch_up(state: State, due: dict[int, int]) -> None:
    if state.layout.full:
        rescale(state)
    for f, least_wait in due.items():
        refresh(state, f, least_wait)


def refresh(state: State, f: int, least_wait: int = 0) -> None:
    """Run the method on one feature, and set when to do it next."""
    if state.centroids.size[f]:
        method, max_bins, _ = state.settings.of(state.names[f])
        cuts = [float(cut) for cut in method.cut_points(state.centroids.summary(f, state.layout), max_bins)]
        previous = -float("inf")
        for cut in cuts:
            if len(cuts) >= max_bins or not (math.isfinite(cut) and cut > previous):
                raise ValueError(
                    f"{method!r} must give fewer than {max_bins} finite, strictly"
                    f" increasing cut points, but gave {reprlib.repr(cuts)} for feature {state.names[f]!r}"
                )
            previous = cut
        state.bins.recut(f, cuts, state.centroids)
        state.codes[f] = None
        state.refreshes += 1
    state.due[f] = next_refresh(state, f, least_wait)


def next_refresh(state: State, f: int, least_wait: int) -> int:
    settings = state.settings
    held = state.seen[f] if settings.halflife is None else min(state.seen[f], settings.halflife / math.log(2))
    wait = max(MIN_WAIT, least_wait, min(int(NEW_SHARE * held), MAX_WAIT))
    due: int = state.seen[f] + (settings.refresh_every or wait)
    return due


def rescale(state: State) -> None:
    """Bring every scale back to 1, and drop what has faded."""
    scales, weights = state.scales(), np.asarray(state.centroids.total)[:, None]
    for view in (state.totals, state.centroids.counts, state.bins.counts, weights):
        counts = np.asarray(view)[..., : len(scales)]
        counts /= scales[:1] if view is weights else scales
        counts[abs(counts) < NEGLIGIBLE] = 0.0
    np.asarray(state.layout.scales)[:] = 1.0
    for f in state.slots.values():
        state.centroids.drop_faded(f)


def may_refresh(state: State) -> bool:
    """Tell whether the next row could run the method."""
    near = [f for f in range(state.seen.shape[0]) if state.seen[f] + 1 >= state.due[f]]
    return bool(near) or state.settings.refresh_every == 1
