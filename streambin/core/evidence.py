"""What a rule, or a method for a numeric target, sees of one feature."""

import numpy as np

from streambin.core.method import Evidence, Floats
from streambin.core.state import State


def of(state: State, f: int) -> Evidence:
    evidence = Evidence(*state.centroids.summary(f, state.layout))
    rows = _present(state, np.asarray(state.centroids.counts)[f, : state.centroids.size[f]])
    apart = _present(state, np.asarray(state.bins.counts)[f, state.bins.capacity :])
    whole = rows.sum(axis=0) + apart.sum(axis=0)
    if state.bins.kinds[f]:
        whole -= apart[3]  # the centroids hold the rare categories already
    else:
        rows[0] += apart[0]
        rows[-1] += apart[1]
    return filled(evidence, rows, whole, state.settings.numeric_target)


def filled(evidence: Evidence, rows: Floats, whole: Floats, numeric: bool) -> Evidence:
    """Complete the centroids from their rows of a weight and the outcomes, and from the sum of all rows."""
    evidence.loads, evidence.outcomes = np.ascontiguousarray(rows[:, 0]), np.ascontiguousarray(rows[:, 1:])
    evidence.numeric, evidence.whole = numeric, whole
    return evidence


def _present(state: State, counts: Floats) -> Floats:
    """Return rows of the weight and the outcomes, at their present values."""
    layout, n = state.layout, len(state.classes)
    if not layout.stride:
        return counts[:, :4] / float(layout.scales[0])
    rows = np.zeros((len(counts), 3 if state.event >= 0 else n + 1))
    rows[:, 0] = counts[:, 0]
    for c in range(n):
        rows[:, 1 + (c == state.event if state.event >= 0 else c)] += counts[:, layout.column(c)]
    rows /= layout.scales[0]
    return rows
