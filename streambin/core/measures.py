"""What a bin says about the target: its weight of evidence and its mean."""

import math

from streambin.core.state import State


def shares(state: State, f: int, b: int) -> tuple[float, float]:
    """Return the parts of the other classes and of the event that fall in row `b`, smoothed.

    Each bin in use gets one more row, split as the feature's classes are, which keeps the raw rate's sign.
    """
    bins, k = state.bins, state.memories.chosen
    scale = state.layout.one_row(k)
    if state.event < 0:
        return 0.0, 0.0
    column = state.layout.column(state.event) + k
    events, all_events, others, all_others = bins.counts[f, b, column], bins.total(f, column), 0.0, 0.0
    for c in range(len(state.classes)):
        if c != state.event:
            others += bins.counts[f, b, state.layout.column(c) + k]
            all_others += bins.total(f, state.layout.column(c) + k)
    if not (all_events and all_others):
        return 0.0, 0.0
    extra = scale / (all_events + all_others)
    return (others / all_others + extra) / (1 + extra * bins.in_use(f)), (events / all_events + extra) / (
        1 + extra * bins.in_use(f)
    )


def weight_of_evidence(state: State, f: int, b: int) -> float:
    """Return the log of the other classes' share in row `b` over the event's; 0 without evidence."""
    others, events = shares(state, f, b)
    return 0.0 if not events or state.bins.is_unused(f, b) else math.log(others / events)


def mean_target(state: State, f: int, b: int) -> float:
    """Return a bin's mean target or event rate; the model's if it has none, or if `f` is negative."""
    layout, weight, total = state.layout, 0.0, 0.0
    if not layout.stride:
        weight = state.totals[1] if f < 0 else state.bins.counts[f, b, 1]
        total = state.totals[2] if f < 0 else state.bins.counts[f, b, 2]
    for c in range(len(state.classes)):
        column = layout.column(c) + state.memories.chosen
        count = state.totals[column] if f < 0 else state.bins.counts[f, b, column]
        weight += count
        total += count * (c == state.event)
    if not weight:
        return 0.0 if f < 0 else mean_target(state, -1, 0)
    return total / weight if layout.stride else layout.origin + total / weight
