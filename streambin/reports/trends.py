"""The shape of the event rate, or the mean target, across a feature's bins."""

import itertools
import math
from collections.abc import Iterable

# The shapes that meet each trend. Level bins meet them all.
_MET_BY = {
    "up": {"up"},
    "down": {"down"},
    "monotonic": {"up", "down"},
    "peak": {"up", "down", "peak"},
    "valley": {"up", "down", "valley"},
    "auto": {"up", "down", "peak", "valley"},
}
_SHAPES = {(): "level", (1,): "up", (-1,): "down", (1, -1): "peak", (-1, 1): "valley"}
WORDS = {
    "up": "rises",
    "down": "falls",
    "monotonic": "only rises or only falls",
    "peak": "rises, then falls",
    "valley": "falls, then rises",
    "auto": "turns at most once",
    "level": "is level",
    "mixed": "turns more than once",
}


def step(first: float, second: float) -> int:
    """Return 1 for a rise, -1 for a fall, and 0 for what rounding could explain."""
    if math.isclose(first, second, rel_tol=1e-13):
        return 0
    return 1 if second > first else -1


def shape(outcomes: Iterable[float | None]) -> str:
    """Name the shape. A bin with no outcome is passed over."""
    steps = itertools.starmap(step, itertools.pairwise(one for one in outcomes if one is not None))
    return _SHAPES.get(tuple(sign for sign, _ in itertools.groupby(filter(None, steps))), "mixed")


def meets(found: str, trend: str) -> bool:
    return found == "level" or trend not in _MET_BY or found in _MET_BY[trend]
