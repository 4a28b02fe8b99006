"""Turning values into the chosen output. Nothing here changes what was learned."""

import itertools
import math
from typing import Any

from streambin.core import notices
from streambin.core.arrays import View
from streambin.core.learning import settle
from streambin.core.state import State
from streambin.errors import RecordError

try:
    import cython
except ImportError:
    from streambin.core import uncompiled as cython

SMOOTHING = 0.5
BLOCK = 512


def transform_row(state: State, x: Any) -> dict[Any, Any]:
    state.acquire()
    try:
        settle(state)
        output = state.settings.output
        woe, onehot = output == "woe", output == "onehot"
        out = {} if onehot else dict(x)
        for name, value in x.items():
            slot = state.slots.get(name)
            number = value if slot is not None and type(value) is float else state.read(name, value)
            if number is None:
                if onehot and name in out:
                    raise clash(name)
                out[name] = value
                continue
            x_value = number
            if slot is None:
                if state.rows and "unlearned" not in state.warned:
                    notices.unlearned(state, name, 1)
                special = state.settings.of(name).special
                b = 2 + special.index(x_value) if x_value in special else math.isnan(x_value) != 0
                code = codes(state, name)[b]
            elif woe:
                code = weight_of_evidence(state, slot, state.bins.row_of(slot, x_value))
            elif math.isnan(x_value) and output == "centroid-filled":
                code = state.centroids.mean(slot)
            else:
                f = slot
                known = state.codes[f]
                if known is None:
                    known = state.codes[f] = codes(state, name)
                b = state.bins.row_of(f, x_value)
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


def cut_points(state: State, name: Any) -> list[float]:
    f = state.slots.get(name)
    return [] if f is None else [state.bins.cuts[f, b] for b in range(state.bins.size[f] - 1)]


def codes(state: State, name: Any) -> list[Any]:
    """Return a feature's output for each interval in value order, a missing value, and each special one."""
    f = state.slots.get(name)
    n = 1 if f is None else state.bins.size[f]
    output, special = state.settings.output, state.settings.of(name).special
    if output == "interval":
        edges = [-float("inf"), *cut_points(state, name), float("inf")]
        return [*itertools.starmap(interval, itertools.pairwise(edges)), "missing", *map(repr, special)]
    if output in ("centroid", "centroid-filled"):
        centers = [0.0] if f is None else [state.bins.centers[f, b] for b in range(n)]
        mean = 0.0 if f is None else state.centroids.mean(f)
        return [*centers, float("nan") if output == "centroid" else mean, *special]
    if output == "woe":
        unseen = [0.0] * (2 + len(special))
        return unseen if f is None else [weight_of_evidence(state, f, b) for b in state.bins.rows(f)]
    ids = list(range(n)) if f is None or output == "ordinal" else [state.bins.ids[f, b] for b in range(n)]
    ids += range(-1, -2 - len(special), -1)
    return [f"{name}={i}" for i in ids] if output == "onehot" else ids


def interval(low: float, high: float) -> str:
    """Label a bin with every digit of its edges, so that the label never contradicts the assignment."""
    return f"({low!r}, {high!r}{']' if math.isfinite(high) else ')'}"


def weight_of_evidence(state: State, f: int, b: int) -> float:
    """Return the log of the lesser label's share in row `b` over the greater's; 0 without evidence."""
    if state.event < 0 or state.bins.is_unused(f, b):
        return 0.0
    return math.log(class_share(state, f, b, 1 - state.event) / class_share(state, f, b, state.event))


def class_share(state: State, f: int, b: int, c: int) -> float:
    return state.bins.share(f, b, state.layout.column(c), SMOOTHING * state.layout.scales[0])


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
