"""The value from which a numeric target is measured.

Sums of squares that were taken from zero would lose a target such as 1e9 + noise to rounding. Taken from a
stray first target, such as 999999999, they would lose every other. So the origin is the median of the first
few distinct targets, and the sums move with it until those are known.
"""

from typing import Any

import numpy as np

from streambin.core.blocks import TARGET_SQUARES, TARGET_SUM, TARGET_WEIGHT
from streambin.core.method import Floats
from streambin.core.state import State

FIRST_TARGETS = 5


def median(targets: list[float]) -> float:
    """Of two in the middle, take the one nearer zero, as stray values tend to be huge."""
    if not targets:
        return float("nan")
    ordered = sorted(targets)
    return min(ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2], key=abs)


def meet(state: State, targets: list[float]) -> None:
    """Take note of targets before their rows are counted."""
    first = list(state.first_targets)
    for target in targets:
        if len(first) < FIRST_TARGETS and target not in first:
            first.append(target)
    origin = median(first)
    moved = []
    if state.first_targets and origin != state.layout.origin:
        # The tables may hold other groups' slots too.
        slots, categories = np.array(list(state.slots.values()), dtype=np.intp), state.bins.categories
        parts: list[tuple[Any, Any]] = [(state.totals, slice(None))]
        parts += [(state.centroids.counts, slots), (state.bins.counts, slots)]
        parts += [(categories.counts, categories.span(f)) for f in slots.tolist() if categories.size[f]]
        for counts, index in parts:
            sums = np.asarray(counts)[index].copy()
            shift(sums, state.layout.origin - origin)
            moved.append((np.asarray(counts), index, sums))
    state.move_origin(first, origin, moved)


def shift(sums: Floats, by: float) -> None:
    """Raise every target that these rows of statistics have summed."""
    if by:
        sums[..., TARGET_SQUARES] += by * (2 * sums[..., TARGET_SUM] + by * sums[..., TARGET_WEIGHT])
        sums[..., TARGET_SUM] += by * sums[..., TARGET_WEIGHT]


def deciding_rows(state: State, places: Any, targets: Any) -> list[int]:
    """Return the rows of a batch that may move the origin. `places` are negative where there is no target."""
    if state.layout.stride or len(state.first_targets) == FIRST_TARGETS:
        return []
    labelled = np.flatnonzero(np.asarray(places) >= 0)
    _, firsts = np.unique(np.asarray(targets)[labelled], return_index=True)
    return sorted(labelled[firsts].tolist())[: 2 * FIRST_TARGETS]
