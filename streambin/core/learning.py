"""Learning rows, one at a time or a run of them at once.

Every row takes the same steps, which is why a batch gives the same bytes as its rows:

1. Its values and its label are put in `state.row`, as numbers.
2. `_describe` ages the model and works out what the row adds to each sum.
3. `_step` adds that to the totals and to categories, and `CentroidTable.learn` to the nearest centroids.
4. `_note_seen` counts the values, and marks the state as unsettled if a refresh is due.
5. `refreshing.settle` does the refresh.

`learn_row` also adds the row to its bins, and admits new features and classes. `Run` takes only rows that
bring nothing new, so that it can loop without the GIL, and it puts off counting the bins. Between
refreshes that lie far apart it leaves the centroids to `Share`s, which may each have a thread.
"""

import _thread
import math
import reprlib
from typing import Any

import numpy as np

from streambin.core import category_refresh, notices, target_origin, threads, times
from streambin.core.arrays import View, apart, filled
from streambin.core.bins import IDENTIFIER
from streambin.core.category_flags import NEVER, WHEN_REPEATED
from streambin.core.centroids import CentroidTable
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
ODD_ROWS = 8  # in a block of a power of two, a row's values would all compete for one place in the cache
MIN_BLOCK_ROWS = 256 + ODD_ROWS
THREAD_VALUES = 1 << 15  # the least work that repays the start of a thread
THREAD_FEATURES = 16  # the searches of fewer overlap so little that two threads are no quicker than one
THREAD_BLOCK_VALUES = 4 * THREAD_VALUES  # in a block, for each thread
SHARED_ROWS = 32  # fewer rows between refreshes are not worth a pass of their own
CHUNK = 32  # features whose centroids stay in the processor's nearer caches
# Copies that the compiled loops can read without the GIL.
LIGHTEST, HEAVIEST, NAN = MIN_WEIGHT, MAX_WEIGHT, float("nan")
FAR_OFF = 1 << 30  # more rows than any run has
SPARE_NAMES = 256  # names of categories that may be kept beyond those that are in use
SMALL_LABELS = 256  # whole labels, from -1 up, whose classes `read_labels` finds in a table


def checked_weight(w: Any) -> float:
    w = w.as_py() if hasattr(w, "as_py") else w
    weight = float(w) if isinstance(w, (bool, np.bool_)) else as_number(w)
    if weight is None or not 0 <= weight <= MAX_WEIGHT:
        raise RecordError(f"a weight must be a number from 0 to {MAX_WEIGHT:g}, not {reprlib.repr(w)}")
    return weight


def learn_row(state: State, x: Any, y: Any, w: Any) -> None:
    """Learn one row, or raise and change nothing."""
    weight = w if type(w) is float else NAN
    if not 0 <= weight <= HEAVIEST:
        weight = checked_weight(w)
    if weight < LIGHTEST:
        return
    state.lock.acquire()  # quicker than `with`
    try:
        count_row(state, weight, read_row(state, x, y))
        if state.unsettled:
            settle(state)
    finally:
        state.lock.release()


def read_row(state: State, x: Any, y: Any) -> float:
    """Put a row in `state.row`, admit what is new in it, and return its time. Or raise and change nothing."""
    if state.unsettled:
        settle(state)
    if state.expecting and awaits_check(state):
        notices.expected(state, x)
        state.warned.add("rows")
    if state.category_names:
        tidy(state)
    time = time_of(state, x) if state.clock.timed else NAN
    is_familiar = _read_label(state, state.row, y, state.classes) and _gather(state, state.row, x)
    if not is_familiar:
        _admit(state, x, y)
    if not state.layout.stride:
        meet_target(state)
    return time


def meet_target(state: State) -> None:
    """Let the numeric target in `state.row` have its say on the origin, if that is still sought."""
    row, seeks_origin = state.row, len(state.first_targets) < target_origin.FIRST_TARGETS
    if seeks_origin and row.label >= 0 and row.target not in state.first_targets:
        target_origin.meet(state, [row.target])


def count_row(state: State, weight: float, time: float) -> None:
    """Count `state.row`. That cannot fail, and the refresh that may follow stays owed until it succeeds."""
    row = state.row
    _describe(state, row, weight, time)
    state.bins.learn(row)
    _step(state, row)
    state.centroids.learn(row)
    _note_seen(state, row, 1)


def awaits_check(state: State) -> bool:
    """Tell whether the next row must be searched for the features and the event that the settings name."""
    return state.expecting and state.rows >= notices.ABSENT_ROWS and "rows" not in state.warned


def time_of(state: State, x: Any) -> float:
    """Return a row's time, for a model that forgets by it."""
    if state.time not in x:
        raise BadTimeError(f"the row has no field {state.time!r}, which holds the time")
    return times.seconds(x[state.time], state.time, None, state.clock.present.time)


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


def check_label(state: State, y: Any) -> None:
    """Raise BadLabelError if a row with this label would be refused. Change nothing."""
    if y not in state.classes and not _read_label(state, Row(0, 0), y, state.classes):
        state.check((), (), [y])


def is_measurement(state: State, y: Any, n_classes: int) -> bool:
    """Tell whether a new label is a regression target, which a method that needs no labels can pass over."""
    if state.settings.classes is not None or state.settings.supervised or type(y) is str:
        return False
    is_fraction = type(y) is float and y % 1 != 0
    return n_classes >= (notices.MANY_FRACTIONS if is_fraction else MAX_CLASSES)


def _gather(state: State, row: Row, x: Any) -> bool:
    """Fill `row` from `x`; return False if a feature must be admitted first."""
    n, names, grouping_any = 0, state.in_order(), state.bins.has_categories
    for name, value in x.items():
        # Rows tend to bring the same names in the same order, which saves looking each one up.
        slot = n if n < len(names) and names[n] is name else state.slots.get(name, -1)
        if grouping_any and state.is_categorical(name, value):
            if slot < 0 or not state.bins.kinds[slot]:
                if state.chosen is None or name in state.chosen:
                    return False
                continue  # it is not among the chosen features
            value = state.category(name, value)
            key = spelt_keys_of(name, (value,))[0]
            if state.bins.categories.naming[slot] != NEVER and key // 1 not in state.category_names:
                category_refresh.note(state, name, key // 1, value)
            expect_category(state, slot)
            value = key
        elif slot < 0 or type(value) is not float:
            value = state.read(name, value)
            if value is None and (state.chosen is not None or name in state.text):
                continue  # it passes through
            if value is None or slot < 0:
                return False
        if n == row.slots.shape[0]:
            return False
        row.slots[n] = slot
        row.values[n] = value
        n += 1
    row.size = n
    return True


def expect_category(state: State, f: int) -> None:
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
                    expect_category(state, state.slots[name])
        elif state.chosen is None:
            text.append(name)
    new_classes = []
    if _read_label(state, state.row, y, state.classes):
        label = state.row.label
    else:
        label = len(state.classes)
        new_classes.append(as_label(y))
        notices.continuous(state, new_classes[0])
    target = state.row.target
    state.admit(numbers, text, new_classes, categorical)  # which may replace `state.row` by a longer one
    state.row.size = len(numbers)
    for i, (name, number) in enumerate(numbers.items()):
        state.row.slots[i], state.row.values[i] = state.slots[name], number
    state.row.label, state.row.target = label, target


def read_labels(state: State, labels: Any) -> tuple[View, View, dict[int, Any]]:
    """Return the place that each label's class will have, each target, and the new classes by first row."""
    n, row, classes, new = len(labels), Row(0, 0), dict(state.classes), {}
    by_class = state.layout.stride > 0
    places, targets = filled((n,), 0), filled((0 if by_class else n,), 0.0)
    # Classes are mostly small whole numbers, whose places a table gives without a Python object.
    whole = by_class and type(labels) is np.ndarray and np.can_cast(labels.dtype, np.intp)
    numbers, known = np.array(labels if whole else (), dtype=np.intp).data, filled((SMALL_LABELS,), -1)
    start = stop = 0
    for r in range(n):
        small = whole and 0 <= numbers[r] + 1 < known.shape[0]
        if small and known[numbers[r] + 1] >= 0:
            places[r] = known[numbers[r] + 1]
            continue
        if r >= stop:  # other labels become Python's objects, a block at a time
            start, stop = r, r + MIN_BLOCK_ROWS
            cells = labels[start:stop].tolist()
        if not _read_label(state, row, cells[r - start], classes):
            new[r] = as_label(cells[r - start])
            row.label = classes[new[r]] = len(classes)
            if len(classes) > MAX_CLASSES:
                state.check((), (), classes)  # raises
        places[r] = row.label
        if small:
            known[numbers[r] + 1] = row.label
        if not by_class:
            targets[r] = row.target
    return places, targets, new


def first_places(places: View, n_values: int) -> list[int]:
    """Return the places of a coded column that occur, in the order of their first rows."""
    found, met = [], filled((n_values,), 0)
    for r in range(places.shape[0]):
        place = places[r]
        if place < 0:  # as in a list, and pandas has -1 for a missing value
            place += n_values
        if not met[place]:
            met[place] = 1
            found.append(place)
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


class Run:
    """Rows that bring no new feature, class or kind of value, and the loop that learns them.

    `lines` has an array of shape (rows,) for each of the features in `slots`. `labels`, `targets`, `weights`
    and `times` have that shape too, but `targets` and `times` are empty if the model has no use for them.

    A refresh recounts a feature's bins from its centroids, so counting each value in its bin as it comes
    would mostly be wasted. The run only keeps what each row adds, in `columns` and `amounts` of shape
    (rows, sums), and counts the bins late: before a refresh what no centroid holds, and at the end all that
    came since. The bins of the feature `i` are counted up to the row `counted[i]`. A model that reads its
    bins' counts at every row, to choose a half-life or for a live output, must count `at_once`.

    Values are copied into `block`, of shape (features, rows), which starts at the row `first`. Between
    refreshes no feature depends on another. So a long stretch of the block is first only described, with each
    row's rare classes in `rarities`, and then the `shares` learn its centroids, each for some features.
    """

    def __init__(
        self,
        state: State,
        slots: list[int],
        lines: list[Any],
        labels: View,
        targets: View,
        weights: View,
        times: View,
        outputs: ColumnOutputs | None,
    ) -> None:
        n = len(labels)
        if len(lines) != len(slots) or len(weights) != n or {len(line) for line in lines} - {n}:
            raise RecordError("the columns differ in length")
        self.state, self.slots, self.lines = state, slots, lines
        self.labels, self.targets, self.weights, self.times = labels, targets, weights, times
        self.outputs: Any = outputs
        self.live = self.outputs is not None and self.outputs.live
        self.at_once = self.live or state.memories.n > 1
        self.columns, self.amounts = filled((n, state.layout.size), 0), filled((n, state.layout.size), 0.0)
        self.counted = filled((len(slots),), n if self.at_once else 0)
        self.done = 0  # rows
        self.finite_from = 0  # the row from which every value so far is finite
        self.shares: list[Share] = []

    def learn(self) -> None:
        """Learn the rows. If that is cut short, the model has learned a whole number of them."""
        state, row, n = self.state, self.state.row, self.labels.shape[0]
        row.size = len(self.slots)
        for i in range(row.size):
            row.slots[i] = self.slots[i]
        all_weigh = self._all_weigh()
        if all_weigh and not self.live and not state.bins.n_special:
            for _ in range(_count_shares(row.size, n)):
                self.shares.append(Share(state.centroids.twin(), state.layout.size))
        block_values = THREAD_BLOCK_VALUES * len(self.shares) if len(self.shares) > 1 else BLOCK_VALUES
        block_rows = max(MIN_BLOCK_ROWS, block_values // max(row.size, 1) + ODD_ROWS)
        if self.shares:
            most_rare = min(len(state.classes), state.centroids.rare.shape[0])
            self.rarities = filled((min(n, block_rows), 2 + 2 * most_rare), 0.0)
        try:
            while self.done < n:
                first, stop = self.done, min(self.done + block_rows, n)
                block = np.array([line[first:stop] for line in self.lines]).reshape(row.size, stop - first)
                if not np.isfinite(block).all():
                    self.finite_from = stop
                all_count = all_weigh and self.finite_from <= first and not state.bins.n_special
                self.block, self.first = block.data, first
                while self.done < stop:
                    start = self.done
                    calm = min(stop - start, _rows_until_due(state, row))  # rows before any refresh is due
                    shared = len(self.shares) > 0 and calm >= SHARED_ROWS
                    until = start + calm if all_count else stop
                    with cython.nogil:
                        self._learn_until_due(state, row, until, all_count, shared)
                    if shared:
                        self._share_out(start)
                    if state.unsettled:
                        self._settle()
        finally:
            for i in range(row.size):
                self._count_late(i, True)

    def _all_weigh(self) -> bool:
        for r in range(self.weights.shape[0]):  # noqa: SIM110
            if self.weights[r] < LIGHTEST:
                return False
        return True

    def _learn_until_due(self, state: State, row: Row, stop: int, all_count: bool, shared: bool) -> None:
        """Learn rows up to `stop`, or until the state is unsettled. If `shared`, leave out the centroids.

        If `all_count`, each row adds one value to every feature. Then no refresh is due before `stop`, and
        the values need not be counted row by row.
        """
        r, first, size = self.done, self.first, row.size
        needs_values = self.at_once or not (shared and all_count)
        while r < stop and not state.unsettled:
            if needs_values or r == self.done:  # one row shows `_note_seen` that none is missing
                for i in range(size):
                    row.values[i] = self.block[i, r - first]
            if self.live:
                self.outputs.before_row(row, r)
            if self.weights[r] >= LIGHTEST:
                row.label = self.labels[r]
                row.target = self.targets[r] if self.targets.shape[0] else 0.0
                _describe(state, row, self.weights[r], self.times[r] if self.times.shape[0] else NAN)
                for k in range(state.layout.size):
                    self.columns[r, k], self.amounts[r, k] = row.columns[k], row.amounts[k]
                if self.at_once:
                    state.bins.learn(row)
                _step(state, row)
                if shared:
                    state.centroids.note_rare(self.rarities, r - first)
                else:
                    state.centroids.learn(row)
                if not all_count:
                    _note_seen(state, row, 1)
            r += 1
        if all_count:
            _note_seen(state, row, r - self.done)
        self.done = r

    def _share_out(self, start: int) -> None:
        """Learn the centroids of the rows from `start` on. No Python runs here, so no interrupt can come."""
        size = self.state.row.size
        n = max(1, min(len(self.shares), size * (self.done - start) // THREAD_VALUES))
        for k in range(n):
            share = self.shares[k]
            share.take(self, size * k // n, size * (k + 1) // n, start)
        try:
            for k in range(1, n):
                _thread.start_new_thread(self.shares[k].learn, ())  # `threading` would run Python, and wait
        except RuntimeError:
            pass  # the system has no more threads to give
        finally:
            for k in range(n):
                share = self.shares[k]
                share.learn()

    def _settle(self) -> None:
        """Refresh and rescale what is due, after doing what had to be done under the old bins and scales."""
        state = self.state
        state.owed = take_due(state, state.row)
        for i in range(state.row.size):
            f = state.row.slots[i]
            if state.layout.full:
                self._count_late(i, True)
            elif state.seen[f] >= state.due[f]:
                self._count_late(i, state.bins.has_special(f) or state.bins.exact[f] > 0)
        if self.outputs is not None:
            for f in state.owed:
                self.outputs.catch_up(state.names[f], self.outputs.start + self.done)
        settle(state)

    def _count_late(self, i: int, everything: bool) -> None:
        """Count a feature's values since the last time in its bins: `everything`, or those not finite."""
        start, stop = self.counted[i], self.done
        if start >= stop:
            return
        if everything or start < self.finite_from:
            f, values = self.state.row.slots[i], self.lines[i].data
            with cython.nogil:
                self.state.bins.learn_line(
                    f, values[start:stop], self.columns[start:stop], self.amounts[start:stop], everything
                )
        self.counted[i] = stop


def _count_shares(features: int, rows: int) -> int:
    """Return how many shares a run should have: one for each thread, or none if they would gain nothing."""
    if rows < SHARED_ROWS:
        return 0
    most = min(features * rows // THREAD_VALUES, features // THREAD_FEATURES)
    n: int = min(most, threads.allowed()) if COMPILED and most > 1 else 1  # plain Python holds the GIL
    return n if n > 1 or features > CHUNK else 0


class Share:
    """The work of learning the centroids of some of a run's features, for a stretch of its rows.

    Whichever thread first calls `learn` does it, and any other waits for that and then finds nothing left.
    So the run calls it too, and never depends on a thread that is slow to start. It learns a `CHUNK` of the
    features at a time, through a `row` and a `table` of its own.
    """

    def __init__(self, table: CentroidTable, sums: int) -> None:
        self.table, self.row = table, Row(CHUNK, sums)
        self.row.values, self.row.found, self.row.left = apart(CHUNK, 0.0), apart(CHUNK, 0), apart(CHUNK, 0)
        self.row.columns, self.row.amounts = apart(sums, 0), apart(sums, 0.0)
        self.run: Any = None  # while there is work to do
        self.lowest = self.highest = self.start = 0
        if not cython.compiled:
            self.busy = _thread.allocate_lock()

    def take(self, run: Run, lowest: int, highest: int, start: int) -> None:
        """Take on the features from `lowest` up to `highest`, for the run's rows from `start` on."""
        with self.busy:
            self.run, self.lowest, self.highest, self.start = run, lowest, highest, start

    def learn(self) -> None:
        with self.busy:
            run, self.run = self.run, None
            if run is not None:
                size = self.highest - self.lowest
                n = (size + CHUNK - 1) // CHUNK
                with cython.nogil:
                    for k in range(n):
                        self._learn_chunk(run, self.lowest + size * k // n, self.lowest + size * (k + 1) // n)

    def _learn_chunk(self, run: Run, lowest: int, highest: int) -> None:
        size = self.row.size = highest - lowest
        for i in range(size):
            f = self.row.slots[i] = run.state.row.slots[lowest + i]
            self.table.total[f] = run.state.centroids.total[f]
        for r in range(self.start, run.done):
            for i in range(size):
                self.row.values[i] = run.block[lowest + i, r - run.first]
            for k in range(run.columns.shape[1]):
                self.row.columns[k], self.row.amounts[k] = run.columns[r, k], run.amounts[r, k]
            self.table.recall_rare(run.rarities, r - run.first)
            self.table.learn(self.row)
        for i in range(size):
            run.state.centroids.total[self.row.slots[i]] = self.table.total[self.row.slots[i]]


def _step(state: State, row: Row) -> None:
    """Count a described row in all but the bins and the centroids, and note whether a rescaling is due."""
    state.rows += 1
    for k in range(state.layout.size):
        state.totals[row.columns[k]] += row.amounts[k]
    if state.bins.n_special:  # categories and special values move no centroid, so they become missing
        for i in range(row.size):
            f = row.slots[i]
            if state.bins.kinds[f]:
                _learn_category(state, f, row.values[i], row)
                row.values[i] = NAN
            elif state.bins.has_special(f) and state.bins.special_row(f, row.values[i]):
                row.values[i] = NAN
    if state.protective:
        k = state.layout.fixed  # the sum that counts the row's class
        is_first_of_class = state.totals[row.columns[k]] == row.amounts[k]
        if is_first_of_class or state.totals[0] >= state.centroids.calm_until:
            state.centroids.find_rare(state.totals, state.layout)
    state.unsettled = state.layout.full


def _learn_category(state: State, f: int, x: float, row: Row) -> None:
    """Count a row under its category, whose spelt key is `x`."""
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
        state.seen[f] += rows * (not math.isnan(row.values[i]))  # no branch, as this runs for every value
        pending |= state.seen[f] >= state.due[f]
    state.unsettled = pending


def _rows_until_due(state: State, row: Row) -> int:
    """Return after how many rows like this one the first refresh is due."""
    rows = FAR_OFF
    for i in range(row.size):
        rows = min(rows, state.due[row.slots[i]] - state.seen[row.slots[i]])
    return max(rows, 1)
