"""What a bin says about the target: its weight of evidence and its mean."""

import math

from streambin.core.blocks import TARGET_SUM, TARGET_WEIGHT
from streambin.core.hand_edits import LEAST_EVENTS
from streambin.core.state import State

NEARLY = 1 - 1e-12  # so that a bin of exactly the least count is not lost to rounding


def shares(state: State, f: int, b: int) -> tuple[float, float]:
    """Return the parts of the other classes and of the event that fall in row `b`, smoothed.

    Each bin in use gets one more row, split as the feature's classes are, which keeps the raw rate's sign.
    """
    if state.event < 0:
        return 0.0, 0.0
    k = state.memories.chosen
    events = all_events = others = all_others = 0.0
    for c in range(_n_classes(state)):
        column = state.layout.column(c) + k
        if c == state.event:
            events, all_events = state.bins.pooled(f, b, column), state.bins.total(f, column)
        else:
            others += state.bins.pooled(f, b, column)
            all_others += state.bins.total(f, column)
    if not (all_events and all_others):
        return 0.0, 0.0
    extra = state.layout.one_row(k) / (all_events + all_others)
    whole = 1 + extra * state.bins.in_use(f)
    return (others / all_others + extra) / whole, (events / all_events + extra) / whole


def is_neutral(state: State, f: int, b: int) -> bool:
    """Tell whether a rule makes row `b` evidence of nothing: outright, or while a class has too few rows."""
    if b < state.bins.missing or not state.bins.has_links:
        return False
    least = state.bins.links[f, b - state.bins.missing, LEAST_EVENTS] * state.layout.one_row(0) * NEARLY
    events = others = 0.0
    for c in range(_n_classes(state)):
        if c == state.event:
            events = state.bins.pooled(f, b, state.layout.column(c))
        else:
            others += state.bins.pooled(f, b, state.layout.column(c))
    neutral: bool = min(events, others) < least
    return neutral


def weight_of_evidence(state: State, f: int, b: int) -> float:
    """Return the log of the other classes' share in row `b` over the event's; 0 without evidence."""
    b = state.bins.host(f, b)
    others, events = shares(state, f, b)
    if not events or state.bins.is_unused(f, b) or is_neutral(state, f, b):
        return 0.0
    return math.log(others / events)


def mean_target(state: State, f: int, b: int) -> float:
    """Return a bin's mean target or event rate; the model's if it has none, or if `f` is negative."""
    if f >= 0:
        b = state.bins.host(f, b)
        if is_neutral(state, f, b):
            f = -1
    weight = total = 0.0
    if not state.layout.stride:
        weight, total = _count(state, f, b, TARGET_WEIGHT), _count(state, f, b, TARGET_SUM)
    for c in range(_n_classes(state)):
        count = _count(state, f, b, state.layout.column(c) + state.memories.chosen)
        weight += count
        if c == state.event:
            total = count
    if not weight:
        return 0.0 if f < 0 else mean_target(state, -1, 0)
    if state.layout.stride:
        return total / weight
    return state.layout.origin + total / weight


def filling(state: State, f: int) -> float:
    """Return the finite centre of the missing values, which "centroid-filled" gives."""
    return -1.0 if state.bins.kinds[f] else state.centroids.mean(f)


def _count(state: State, f: int, b: int, column: int) -> float:
    count: float = state.totals[column] if f < 0 else state.bins.pooled(f, b, column)
    return count


def _n_classes(state: State) -> int:
    """Count the classes without the GIL."""
    if not state.layout.stride:
        return 0
    return (state.bins.width - state.layout.fixed) // state.layout.stride
