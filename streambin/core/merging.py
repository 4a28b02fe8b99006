"""Adding one model's counts to another's."""

import math
from collections.abc import Mapping

import numpy as np

from streambin.core import copying
from streambin.core.arrays import View
from streambin.core.learning import refresh, rescale
from streambin.core.limits import MAX_COUNT, MAX_ROWS, MAX_SCALE
from streambin.core.method import Floats
from streambin.core.state import State
from streambin.core.values import Name


def merge(state: State, other: State) -> None:
    """Add `other`, which nobody else holds, or raise and change nothing. The cost is that of its features."""
    with state.lock:
        for setting in state.settings.differences(other.settings):
            if setting not in ("output", "refresh_every", "classes"):
                mine, theirs = getattr(state.settings, setting), getattr(other.settings, setting)
                raise ValueError(f"cannot merge models with different {setting}: {mine!r} and {theirs!r}")
        ours = copying.part(state, [*other.slots, *other.text])
        for a, b in ((ours, other), (other, ours)):
            for name in filter(b.is_numeric, a.text):
                raise ValueError(
                    f"cannot merge: feature {name!r} is text in one model and numeric in the other"
                )
        _add(ours, other, {name: name for name in other.features() if name not in ours.text})
        copying.put_back(state, ours)


def add_unordered(state: State, other: State, names: Mapping[Name, Name]) -> None:
    """Learn the rows that `other` counted, in no order and without forgetting, and under other `names`.

    Both are weighed as one model would after these rows, but the new weight is shared out evenly.
    """
    for k, block in enumerate(state.layout.sums):
        if halflife := block.halflife or state.settings.halflife:
            rate = math.log(2) / halflife
            state.layout.scales[k] *= math.pow(2.0, min(other.rows / halflife, 64.0))
            other.layout.scales[k] = max(1.0, other.rows * math.expm1(-rate) / math.expm1(-rate * other.rows))
    _add(state, other, names)
    if max(state.layout.scales) >= MAX_SCALE:
        rescale(state)


def _add(state: State, other: State, names: Mapping[Name, Name]) -> None:
    """`names` has our name for each of the other's features."""
    # Far enough from the limits that no stream can take the sum past them.
    if state.rows + other.rows > MAX_ROWS // 2 or state.totals[0] + other.totals[0] > MAX_COUNT * 1e-20:
        raise ValueError("cannot merge: together the models hold more rows or weight than a snapshot can")
    state.admit(names.values(), other.text, other.classes)
    if not state.rows:
        np.copyto(np.asarray(state.layout.scales), other.layout.scales)
    state.rows += other.rows
    columns = state.layout.columns([state.classes[label] for label in other.classes])
    factors, width = state.scales()[columns] / other.scales(), state.bins.width

    def aligned(counts: View) -> Floats:
        """Put the other model's counts in this one's columns and scales."""
        out = np.zeros((*counts.shape[:-1], width))
        out[..., columns] = counts[..., : len(columns)] * factors
        return out

    ours, theirs = state.centroids, other.centroids
    np.asarray(state.totals)[:width] += aligned(np.asarray(other.totals))
    for their_name, name in names.items():
        f, g = state.slots[name], other.slots[their_name]
        n, m = ours.size[f], theirs.size[g]
        both = np.concatenate([np.asarray(ours.means)[f, :n], np.asarray(theirs.means)[g, :m]])
        means, place = np.unique(both, return_inverse=True)
        counts = np.zeros((len(means), width))
        counts[place[:n]] += np.asarray(ours.counts)[f, :n, :width]
        counts[place[n:]] += aligned(np.asarray(theirs.counts)[g, :m])
        ours.total[f] += theirs.total[g] * factors[0]
        ours.low[f], ours.high[f] = min(ours.low[f], theirs.low[g]), max(ours.high[f], theirs.high[g])
        ours.absorb(f, means, counts)

        np.asarray(state.bins.counts)[f, :, :width] += aligned(np.asarray(other.bins.counts)[g])
        first = not state.seen[f]
        state.seen[f] += other.seen[g]
        if first:  # with no bins of our own to carry on, take theirs
            for array in ("size", "ids", "cuts", "centers"):
                np.asarray(getattr(state.bins, array))[f] = np.asarray(getattr(other.bins, array))[g]
            state.due[f], state.codes[f] = other.due[g], None
        elif other.seen[g]:
            refresh(state, f)  # which recounts the intervals
