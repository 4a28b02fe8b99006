"""Storage for the compiled loops."""

from typing import Any

import numpy as np

# A memoryview of a NumPy array. Indexing gives plain Python numbers, so the loops round and overflow
# alike whether or not they are compiled.
View = Any
MARGIN = 16  # numbers, in the longest line of a cache


def filled(shape: tuple[int, ...], value: float) -> View:
    """Return a view of doubles, or of indexes when `value` is an int."""
    array = np.empty(shape, np.intp if isinstance(value, int) else np.float64)
    array.fill(value)  # a third of the time of np.full, and a refresh makes several
    return array.data


def apart(n: int, value: float) -> View:
    """Return a line of `n` with unused memory around it. Threads that write close together are slow."""
    return filled((n + 2 * MARGIN,), value)[MARGIN : MARGIN + n]


def grown(view: View, shape: tuple[int, ...], value: float) -> View:
    """Return a copy of `view` with room for `shape`."""
    old = np.asarray(view)
    new = filled(shape, value)
    np.asarray(new)[tuple(map(slice, old.shape))] = old
    return new


def flat(view: View) -> View:
    """Return the same memory as one line, which a loop indexes with fewer steps."""
    return np.asarray(view).reshape(-1).data


def room(have: int, need: int) -> int:
    """Grow by half at least, so that features or classes that come one by one are not quadratic."""
    return have if need <= have else max(need, have + have // 2)
