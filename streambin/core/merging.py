"""Adding one model's counts to another's."""

import numpy as np

from streambin.core.arrays import View
from streambin.core.learning import refresh
from streambin.core.method import Floats
from streambin.core.state import State

MUST_AGREE = ("method", "max_bins", "n_centroids", "halflife", "features")


def merge(state: State, other: State) -> None:
    """Add `other` to `state`. The caller holds the lock and undoes a failure."""
    for setting in MUST_AGREE:
        mine, theirs = getattr(state.settings, setting), getattr(other.settings, setting)
        if mine != theirs:
            raise ValueError(f"cannot merge models with different {setting}: {mine!r} and {theirs!r}")
    for a, b in ((state, other), (other, state)):
        for name in a.text:
            if b.is_numeric(name):
                raise ValueError(
                    f"cannot merge: feature {name!r} is text in one model and numeric in the other"
                )
    names = [name for name in other.features() if name not in state.text]
    state.admit(names, other.text, other.columns)
    if not state.rows:
        state.scale = other.scale
    state.rows += other.rows
    columns = [0, *(state.columns[label] for label in other.columns)]

    def aligned(counts: View) -> Floats:
        """Put the other model's counts in this one's columns and scale."""
        out = np.zeros((*counts.shape[:-1], state.bins.width))
        out[..., columns] = counts[..., : len(columns)] * (state.scale / other.scale)
        return out

    width = state.bins.width
    ours, theirs = state.centroids, other.centroids
    np.asarray(state.totals)[:width] += aligned(np.asarray(other.totals))
    for name in names:
        f, g = state.slots[name], other.slots[name]
        n, m = ours.size[f], theirs.size[g]
        means, place = np.unique(
            np.concatenate([np.asarray(ours.means)[f, :n], np.asarray(theirs.means)[g, :m]]),
            return_inverse=True,
        )
        counts = np.zeros((len(means), width))
        counts[place[:n]] += np.asarray(ours.counts)[f, :n, :width]
        counts[place[n:]] += aligned(np.asarray(theirs.counts)[g, :m])
        ours.total[f] += theirs.total[g] * (state.scale / other.scale)
        ours.low[f], ours.high[f] = min(ours.low[f], theirs.low[g]), max(ours.high[f], theirs.high[g])
        ours.absorb(f, means, counts)

        bin_counts = np.asarray(state.bins.counts)[f, :, :width]
        incoming = aligned(np.asarray(other.bins.counts)[g])
        first = not state.seen[f]
        state.seen[f] += other.seen[g]
        if first:  # with no bins of our own to carry on, take theirs
            for array in ("size", "ids", "cuts", "centers"):
                np.asarray(getattr(state.bins, array))[f] = np.asarray(getattr(other.bins, array))[g]
            bin_counts += incoming
            state.due[f] = other.due[g]
            state.codes[f] = None
        else:
            bin_counts[state.bins.missing :] += incoming[state.bins.missing :]
            if other.seen[g]:
                refresh(state, f)
