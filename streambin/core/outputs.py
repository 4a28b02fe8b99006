# cython: annotation_typing=False, infer_types=True, cdivision=True
# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Turning values into the chosen output. Nothing here changes what was learned."""

import itertools
import math
from typing import Any

from streambin.core.arrays import View
from streambin.core.state import State

try:
    import cython
except ImportError:
    from streambin.core import uncompiled as cython

SMOOTHING = 0.5
PRIOR = SMOOTHING  # a copy that the compiled loops read faster, and Python cannot
BLOCK = 512


def transform_row(state: State, x: Any) -> dict[Any, Any]:
    output = state.settings.output
    woe, onehot = output == "woe", output == "onehot"
    out = {} if onehot else dict(x)
    state.acquire()
    try:
        for name, value in x.items():
            slot = state.slots.get(name)
            number = value if slot is not None and type(value) is float else state.read(name, value)
            if number is None:
                out[name] = value
                continue
            x_value = number
            if slot is None:
                code = codes(state, name)[1 if math.isnan(x_value) else 0]
            elif woe:
                code = weight_of_evidence(state, slot, state.bins.row_of(slot, x_value))
            else:
                f = slot
                known = state.codes[f]
                if known is None:
                    known = state.codes[f] = codes(state, name)
                code = known[min(state.bins.row_of(f, x_value), state.bins.size[f])]
            if onehot:
                out[code] = 1
            else:
                out[name] = code
    finally:
        state.release()
    return out


def cut_points(state: State, name: Any) -> list[float]:
    f = state.slots.get(name)
    return [] if f is None else [state.bins.cuts[f, b] for b in range(state.bins.size[f] - 1)]


def codes(state: State, name: Any) -> list[Any]:
    """Return a feature's output for each bin in value order, then that for a missing value."""
    f = state.slots.get(name)
    n = 1 if f is None else state.bins.size[f]
    output = state.settings.output
    if output == "ordinal":
        return [*range(n), -1]
    if output == "interval":
        edges = [-float("inf"), *cut_points(state, name), float("inf")]
        return [*itertools.starmap(interval, itertools.pairwise(edges)), "missing"]
    if output == "centroid":
        return ([0.0] if f is None else [state.bins.centers[f, b] for b in range(n)]) + [float("nan")]
    if output == "woe":
        return [
            0.0 if f is None else weight_of_evidence(state, f, b) for b in [*range(n), state.bins.missing]
        ]
    ids = ([0] if f is None else [state.bins.ids[f, b] for b in range(n)]) + [-1]
    return [f"{name}={i}" for i in ids] if output == "onehot" else ids


def interval(low: float, high: float) -> str:
    """Label a bin with every digit of its edges, so that the label never contradicts the assignment."""
    return f"({low!r}, {high!r}{']' if math.isfinite(high) else ')'}"


def weight_of_evidence(state: State, f: int, b: int) -> float:
    """Return the log of the lesser label's share in row `b` over the greater's; 0 without evidence."""
    if not state.event or (b == state.bins.missing and state.bins.counts[f, b, 0] == 0):
        return 0.0
    smoothing = PRIOR * state.scale
    other = 3 - state.event
    return math.log(state.bins.share(f, b, other, smoothing) / state.bins.share(f, b, state.event, smoothing))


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
