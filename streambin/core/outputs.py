"""Turning values into the chosen output. Nothing here changes what was learned."""

import math
from typing import Any

from streambin.core import labelling, notices
from streambin.core.arrays import View
from streambin.core.bins import IDENTIFIER
from streambin.core.measures import mean_target, weight_of_evidence
from streambin.core.refreshing import settle
from streambin.core.state import State
from streambin.errors import RecordError

try:
    import cython
except ImportError:
    from streambin.core import uncompiled as cython

# These change between refreshes, so they are not cached.
LIVE = frozenset(["woe", "mean", "centroid-filled"])
BLOCK = 512


def transform_row(state: State, x: Any) -> dict[Any, Any]:
    state.acquire()
    try:
        if state.unsettled:
            settle(state)
        output = state.settings.output
        woe, onehot, live = output == "woe", output == "onehot", output in LIVE
        out, numbers_only = {} if onehot else dict(x), state.bins.keys.shape[1] == 0
        for name, value in x.items():
            slot = state.slots.get(name)
            plain = slot is not None and type(value) is float and numbers_only
            number = value if plain else state.read(name, value)
            if number is None or (not plain and slot is not None and state.bins.kinds[slot] == IDENTIFIER):
                if onehot and name in out:
                    raise clash(name)
                out[name] = value
                continue
            if slot is None or (
                not plain
                and not state.seen[slot]
                and not state.bins.kinds[slot]
                and state.is_categorical(name, value)
            ):
                if slot is None and state.rows and "unlearned" not in state.warned:
                    notices.unlearned(state, name, 1)
                code = _before_learning(state, name, value, number)
            else:
                f = slot
                b = state.bins.row_of(f, number)
                if live and (woe or output == "mean" or b == state.bins.missing):
                    code = _live_code(state, f, b)
                else:
                    known = state.codes[f]
                    if known is None:
                        known = state.codes[f] = codes(state, name)
                    code = known[b if b < state.bins.missing else b - state.bins.missing + state.bins.size[f]]
            if not onehot:
                out[name] = code
            elif code in out:
                raise clash(code)
            else:
                out[code] = 1
    finally:
        state.release()
    return out


def clash(key: Any) -> RecordError:
    return RecordError(f"the one-hot output {key!r} has the name of another field: rename that field")


def _before_learning(state: State, name: Any, value: Any, number: float) -> Any:
    if state.settings.rules is None:
        return codes(state, name)[1 if math.isnan(number) else 0]
    blank = labelling.blank(state, name, state.is_categorical(name, value))
    return codes(blank, name)[blank.bins.rows(0).index(blank.bins.row_of(0, number))]


def codes(state: State, name: Any) -> list[Any]:
    """Return a feature's output for each of its bins: the intervals or groups, then the others."""
    f = state.slots.get(name)
    if state.settings.output in ("woe", "mean"):
        unseen = mean_target(state, -1, 0) if state.settings.output == "mean" else 0.0
        return [unseen] * 2 if f is None else [_live_code(state, f, b) for b in state.bins.rows(f)]
    if f is not None and state.settings.output == "id":  # asked for after every refresh, so kept short
        size = state.bins.size[f]
        others = len(state.bins.rows(f)) - size if state.bins.n_special else 1
        return [*[state.bins.ids[f, b] for b in range(size)], *range(-1, -others - 1, -1)]
    return labelling.codes(state, name)


def _live_code(state: State, f: int, b: int) -> float:
    output = state.settings.output
    if output == "centroid-filled":
        return labelling.filling(state, f)
    return weight_of_evidence(state, f, b) if output == "woe" else mean_target(state, f, b)


def look_up(cuts: View, table: View, values: View, out: View) -> None:
    """Fill `out` with the entry of `table` for each value's bin; the last entry is for NaN."""
    with cython.nogil:
        start = 0
        while start < values.shape[0]:  # a block at a time, in step, as in Row.search
            stop = min(start + BLOCK, values.shape[0])
            for i in range(start, stop):
                out[i] = 0
            n = cuts.shape[0] + 1
            while n > 1:
                half = n >> 1
                for i in range(start, stop):
                    out[i] += half * (cuts[out[i] + half - 1] < values[i])
                n -= half
            for i in range(start, stop):
                out[i] = table[out[i] + (values[i] != values[i]) * (cuts.shape[0] + 1)]
            start = stop
