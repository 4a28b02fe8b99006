"""The outputs of many rows, a column at a time. Nothing here changes what was learned."""

import math
from typing import Any

import numpy as np

from streambin.core import bin_labels, outputs
from streambin.core.arrays import View, filled
from streambin.core.bins import IDENTIFIER, BinTable
from streambin.core.groups import Group, Groups
from streambin.core.measures import filling, mean_target, weight_of_evidence
from streambin.core.outputs import code_of
from streambin.core.row import Row
from streambin.core.state import State

try:
    import cython
except ImportError:
    from streambin.core import uncompiled as cython

INF = float("inf")
NUMBERED = ("id", "ordinal", "onehot")
"""The outputs that are kept as whole numbers. For one-hot output those are the ids."""


class ColumnOutputs:
    """What `transform_one` gives for each of a batch's rows, filled in while the batch is learned.

    A feature's bins change only at its refresh. So its column is left behind while rows are learned, and
    `catch_up` bins all the rows since the last refresh in one tight loop, just before the next one. Weights
    of evidence and means follow the running counts, so they cannot wait. They are `live`: `before_row` works
    them out for each row, which takes several times as long.

    `lines` has each feature's values, of shape (rows,): numbers or the keys of categories, NaN for missing.
    `table` has shape (features, rows), in the order of `lines`, and holds whole numbers, doubles or text, as
    the output demands. The first `done[i]` rows of its line `i` are final. Where a value passes through
    unbinned, the table holds no output and `passing[name]`, of shape (rows,), is true.
    """

    def __init__(self, state: State, lines: dict[Any, Any], rows: int) -> None:
        output = state.settings.output
        self.state, self.lines, self.rows = state, lines, rows
        self.index = {name: i for i, name in enumerate(lines)}
        self.done = filled((len(lines),), 0)
        self.passing: dict[Any, Any] = {}
        self.numbered, self.ordinal = output in NUMBERED, output == "ordinal"
        self.woe, self.mean, self.fills = output == "woe", output == "mean", output == "centroid-filled"
        self.live, self.as_text = self.woe or self.mean or self.fills, output == "interval"
        # The system hands over one large block much sooner than a piece for each column.
        if self.numbered:
            self.table: Any = np.empty((len(lines), rows), dtype=np.intc)
            self.whole_numbers: View = self.table
        elif self.as_text:
            self.table = np.empty((len(lines), rows), dtype=object)
        else:
            self.table = np.empty((len(lines), rows), dtype=np.float64)
            self.doubles: View = self.table
        self.entries: View = np.empty(state.bins.counts.shape[1], dtype=np.intc).data  # working memory
        # The first row of the run that is being learned, and the line of each of its features.
        self.start, self.run_lines = 0, self.done

    def column(self, name: Any) -> Any:
        return self.table[self.index[name]]

    def bin_now(self, name: Any, stop: int, categorical: bool) -> None:
        """Bin a feature's rows up to `stop` by the model as it is, which need not know the feature yet."""
        state, i = self.state, self.index[name]
        f = state.slots.get(name, -1)
        if f >= 0 and state.bins.kinds[f] == IDENTIFIER:
            self.pass_through(name, stop)
        elif f >= 0 and (state.bins.kinds[f] or not categorical):
            self._fill(state, f, i, stop, False)
        elif categorical and not state.is_categorical(name, None):
            # Only text would make the feature categorical, so its missing values are still a number's.
            start = self.done[i]
            self.bin_now(name, stop, False)
            missing = np.flatnonzero(np.isnan(self.lines[name][start:stop])) + start
            kept, self.done[i] = self.table[i, missing], start
            self._fill(bin_labels.blank(state, name, True), 0, i, stop, False)
            self.table[i, missing] = kept
        else:
            self._fill(bin_labels.blank(state, name, categorical), 0, i, stop, False)

    def pass_through(self, name: Any, stop: int) -> None:
        """Leave a feature's rows up to `stop` unbinned."""
        i = self.index[name]
        if self.done[i] < stop:
            if name not in self.passing:
                self.passing[name] = np.zeros(self.rows, dtype=np.bool_)
            self.passing[name][self.done[i] : stop] = True
            self.done[i] = stop

    def begin_run(self, names: list[Any], start: int) -> None:
        """Say that a `learning.Run` is about to learn these features, from the row `start` on."""
        self.start = start
        if self.live or self.state.groups is not None:
            self.run_lines = np.array([self.index[name] for name in names], dtype=np.intp).data

    def before_row(self, row: Row, r: int) -> None:
        """Work out the live outputs of the run's row `r`, which is about to be learned."""
        for k in range(row.size):
            f, x, i = row.slots[k], row.values[k], self.run_lines[k]
            b = self.state.bins.row_of(f, x)
            if self.woe:
                self.doubles[i, self.start + r] = weight_of_evidence(self.state, f, b)
            elif self.mean:
                self.doubles[i, self.start + r] = mean_target(self.state, f, b)
            elif self.state.bins.host(f, b) == self.state.bins.missing:
                self.doubles[i, self.start + r] = filling(self.state, f)

    def bin_row(self, key: Any, row: Row, r: int) -> None:
        """Bin the row `r` of a run, which is about to be learned in the group `key`."""
        state = self.state
        groups = state.groups
        group = groups.find_to_bin(key)
        for k in range(row.size):
            f, i = row.slots[k], self.run_lines[k]
            if state.bins.kinds[f] == IDENTIFIER:
                self.pass_through(state.names[f], r + 1)
            elif group is None or not self._put_own(groups, group, f, i, r, row.values[k]):
                self._put(state, f, i, r, row.values[k])
            self.done[i] = r + 1

    def bin_by_groups(self, name: Any, keys: list[Any], start: int, stop: int) -> None:
        """Among rows that have a feature's pooled bins, give those of mature groups their own."""
        state, i = self.state, self.index[name]
        groups, f = state.groups, state.slots.get(name, -1)
        if f < 0 or state.bins.kinds[f] == IDENTIFIER:
            return
        values: View = self.lines[name]
        for r in range(start, stop):
            group = groups.by_key.get(keys[r])
            if group is not None:
                self._put_own(groups, group, f, i, r, values[r])

    def _put_own(self, groups: Groups, group: Group, f: int, i: int, r: int, x: float) -> bool:
        """Bin a value of the pooled slot `f` by its group's own bins. Return False if it has none yet."""
        own = groups.own_slot(group, self.state.names[f], f)
        if own >= 0:
            # Whole numbers come from the tables alone, but for the place of a lone bin, which may be unknown.
            plain = self.numbered and not (self.ordinal and groups.shared.bins.size[own] == 1)
            self._put(groups.shared if plain else groups.select(self.state, group), own, i, r, x)
        return own >= 0

    def _put(self, state: State, f: int, i: int, r: int, x: float) -> None:
        """Bin one value of the line `i` by the slot `f` of `state`."""
        if self.ordinal and state.bins.size[f] == 1:
            self.whole_numbers[i, r] = code_of(state, f, x, False)
        elif self.ordinal:
            b = state.bins.host(f, state.bins.row_of(f, x))
            self.whole_numbers[i, r] = b if b < state.bins.missing else state.bins.missing - 1 - b
        elif self.numbered:
            self.whole_numbers[i, r] = state.bins.id_of(f, x)
        elif self.as_text:
            self.table[i, r] = code_of(state, f, x, False)
        else:
            self.doubles[i, r] = code_of(state, f, x, self.live)

    def catch_up(self, name: Any, stop: int) -> None:
        """Bin a feature's rows up to `stop`, which were learned in runs since its bins last changed."""
        i, f = self.index[name], self.state.slots.get(name, -1)
        if f < 0 or self.state.bins.kinds[f] == IDENTIFIER:
            self.pass_through(name, stop)
        elif self.woe or self.mean:
            self.done[i] = stop
        else:
            self._fill(self.state, f, i, stop, self.fills)

    def catch_up_all(self, stop: int) -> None:
        for name in self.lines:
            self.catch_up(name, stop)

    def _fill(self, state: State, f: int, i: int, stop: int, skip_missing: bool) -> None:
        """Bin the line `i` up to `stop` by the slot `f` of `state`, which may be a blank one."""
        start, name = self.done[i], state.names[f]
        if start == stop:
            return
        values: View = self.lines[name]
        if self.numbered:
            _number_bins(state.bins, f, self.ordinal, self.entries)
            if self.ordinal and state.bins.size[f] == 1 and bin_labels.is_unknown(state, name):
                self.entries[0] = bin_labels.MISSING_ID
            _join(state.bins, f, self.entries)
            look_up(state.bins, f, self.entries, values[start:stop], self.whole_numbers[i, start:stop])
        else:
            for b in range(self.entries.shape[0]):
                self.entries[b] = b
            _join(state.bins, f, self.entries)
            places = np.empty(stop - start, dtype=np.intc)
            look_up(state.bins, f, self.entries, values[start:stop], places.data)
            found = np.array(outputs.present_codes(state, f), dtype=self.table.dtype)[places]
            wanted: Any = True
            if skip_missing:
                wanted = places != state.bins.size[f]
            np.copyto(self.table[i, start:stop], found, where=wanted)
        self.done[i] = stop


def _number_bins(bins: BinTable, f: int, ordinal: bool, entries: View) -> None:
    """Put in `entries` the id or the place of each interval or group, and then the other bins' ids."""
    size = bins.size[f]
    for b in range(size):
        entries[b] = b if ordinal else bins.ids[f, b]
    for k in range(bins.n_special + 1):
        entries[size + k] = -1 - k


def _join(bins: BinTable, f: int, entries: View) -> None:
    """Give each bin that a rule joins to another that one's entry."""
    if bins.has_links:
        for place, host in enumerate(bins.hosts(f)):
            entries[place] = entries[host]


def look_up(bins: BinTable, f: int, entries: View, values: View, out: View) -> None:
    """Fill `out` with the entry for each value's bin. The entries are in the order of `BinTable.rows`."""
    size = bins.size[f]
    if bins.kinds[f]:
        with cython.nogil:
            for r in range(values.shape[0]):
                b = bins.row_of(f, values[r])
                out[r] = entries[b if b < bins.missing else b - bins.missing + size]
        return
    steps = 2
    while 1 << steps < size:
        steps += 1
    # The search wants a power of two of cut points. The table's own line is padded with infinities.
    if 1 << steps <= bins.capacity:
        cuts = bins.flat_cuts[f * bins.capacity :]
    else:
        cuts = filled((1 << steps,), INF)
        for b in range(size - 1):
            cuts[b] = bins.cuts[f, b]
    with cython.nogil:
        # The compiler unrolls a search whose steps are spelt out.
        if steps == 2:
            _search(cuts, 2, entries, entries[size], values, out)
        elif steps == 3:
            _search(cuts, 3, entries, entries[size], values, out)
        elif steps == 4:
            _search(cuts, 4, entries, entries[size], values, out)
        else:
            _search(cuts, steps, entries, entries[size], values, out)
        for k in range(bins.n_special):
            special = bins.special[f, k]
            if math.isnan(special):  # the feature has no more
                break
            for r in range(values.shape[0]):
                if values[r] == special:
                    out[r] = entries[size + 1 + k]


def _search(cuts: View, steps: int, entries: View, missing: int, values: View, out: View) -> None:
    for r in range(values.shape[0]):
        x, j, half = values[r], 0, 1 << steps
        for _ in range(steps):
            half >>= 1
            j += half * (not cuts[j + half - 1] >= x)  # no branch, as in `row.place`
        out[r] = missing if math.isnan(x) else entries[j]
