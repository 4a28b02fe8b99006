"""Learning a frame in runs of rows, with the same result as row by row."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streambin.core import category_refresh, learning, notices, target_origin
from streambin.core.keys import may_be_spelt, spelt_keys_of
from streambin.core.method import Floats
from streambin.core.state import State
from streambin.core.views import View
from streambin.estimators.frames import Coded, Frame, numeric_columns, stamps

_TEXT = object()  # stands for any value that passes through
RUN_ROWS = 1 << 16  # learned at a time, which bounds the memory that counting their bins late takes


def learn(state: State, frame: Frame, labels: NDArray[Any] | None, weights: Floats) -> None:
    """Learn what `weighted_rows` returned. Bad input changes nothing, and an interrupt leaves whole rows."""
    n = len(weights)
    if not n:
        return
    with state.lock:
        cells: dict[Any, Coded] = {}
        numeric, text = numeric_columns(View(state), frame, cells)
        for name, column in cells.items():
            if any(map(may_be_spelt, column.values)):
                numeric[name] = np.array(spelt_keys_of(name, column.values), dtype=np.float64)[column.places]
        moments = stamps(View(state), frame)
        given = np.full(n, None) if labels is None else labels
        places, targets, new = learning.read_labels(state, given)
        state.check(numeric, text, new.values())
        notices.before_frame(state, frame.columns, list(new.values()), n)
        # A row that brings a class or a feature is learned alone. Text turns numeric at its first number.
        firsts = [
            int(np.isnan(numeric[name]).argmin()) for name in numeric if name in state.text or name in cells
        ]
        firsts += target_origin.deciding_rows(state, places, targets)
        for first, last in itertools.pairwise(sorted({0, *firsts, *new, n})):
            row = {name: line.item(first) for name, line in numeric.items()} | dict.fromkeys(text, _TEXT)
            row |= {name: column.values[column.places[first]] for name, column in cells.items()}
            row |= {state.time: moments.item(first)} if len(moments) else {}
            learning.learn_row(state, row, given[first : first + 1].tolist()[0], weights.item(first))
            names = [name for name in numeric if name in state.slots]
            slots = np.array([state.slots[name] for name in names], dtype=np.intp).data
            for start in range(first + 1, last, RUN_ROWS):
                rows = slice(start, min(start + RUN_ROWS, last))
                lines = [numeric[name][rows] for name in names]
                learning.tidy(state)
                for name, column in cells.items():
                    if name in state.slots:
                        _expect(state, name, column, rows)
                learning.learn_lines(
                    state, slots, lines, places[rows], targets[rows], weights[rows].data, moments[rows].data
                )
        learning.tidy(state)


def _expect(state: State, name: Any, column: Coded, rows: slice) -> None:
    """Note the categories in a run of rows and make room for them, which the compiled loop cannot do."""
    f, table, places = state.slots[name], state.bins.categories, column.places[rows]
    keys, firsts = np.unique(column.keys[places], return_index=True)
    for key, place in zip(keys.tolist(), places[firsts].tolist(), strict=True):
        category_refresh.note(state, name, key, column.values[place])
    # Beside the categories there is the entry of the untracked, and one over the limit.
    table.make_room(f, min(table.size[f] + len(keys), state.settings.of(name).max_categories) + 2)
