"""When a group's feature has evidence enough for bins of its own. Until then it gets the pooled bins.

It is judged at a refresh, so the first bins of its own rest on all that evidence. It is never young again.
"""

import numpy as np

from streambin.core.blocks import TARGET_WEIGHT
from streambin.core.state import State

FEWEST = 32  # values
IN_A_BIN = 3  # values that a bin should expect
FEWEST_LABELLED, OF_A_CLASS = 128, 10  # where the labels shape the bins or the output


def has_evidence(state: State, f: int) -> bool:
    settings, seen = state.settings, state.seen[f]
    own = settings.of(state.names[f])
    cuts_by_labels = state.bins.kinds[f] or (own.method.supervised and own.cuts is None)
    # Labels make only as many bins as they are evidence for.
    if seen < (FEWEST_LABELLED if cuts_by_labels else max(FEWEST, IN_A_BIN * own.max_bins)):
        return False
    if not cuts_by_labels and settings.output not in ("woe", "mean"):
        return True
    # Counts may be weighted or have faded, so only their shares are taken from them.
    if state.bins.kinds[f]:
        counts = state.bins.categories.entries(f)[2].sum(axis=0)
    else:
        counts = np.asarray(state.centroids.counts)[f, : state.centroids.size[f]].sum(axis=0)
    if not counts[0]:
        return False
    rows = counts * (seen / counts[0])
    if settings.numeric_target:
        return bool(rows[TARGET_WEIGHT] >= FEWEST_LABELLED)
    by_class = rows[list(map(state.layout.column, range(len(state.classes))))]
    labelled = by_class.sum()
    if labelled < FEWEST_LABELLED:
        return False
    # One class against the rest: the event if the output refers to it, and else the commonest.
    one = by_class[state.event] if state.event >= 0 and settings.output in ("woe", "mean") else by_class.max()
    return bool(min(one, labelled - one) >= OF_A_CLASS)
