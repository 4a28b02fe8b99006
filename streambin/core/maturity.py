"""When a group's feature has evidence enough for bins of its own. Until then it gets the pooled bins.

It is judged at a refresh, so the first bins of its own rest on all that evidence. It is never young again.
"""

from streambin.core.blocks import TARGET_WEIGHT
from streambin.core.state import State

FEWEST = 32  # values
IN_A_BIN = 3  # values that a bin should expect
FEWEST_LABELLED, OF_A_CLASS = 128, 10  # where the labels shape the bins or the output


def fewest(state: State, f: int) -> int:
    """Return the number of values under which a feature is young, whatever its labels."""
    if _cuts_by_labels(state, f):  # labels make only as many bins as they are evidence for
        return FEWEST_LABELLED
    return max(FEWEST, IN_A_BIN * state.settings.of(state.names[f]).max_bins)


def has_evidence(state: State, f: int) -> bool:
    if state.seen[f] < fewest(state, f):
        return False
    shows_labels = state.settings.output in ("woe", "mean")
    # A model without labels has none to wait for, and the default method then cuts by the values.
    is_unlabelled = state.layout.stride > 0 and not state.classes
    if not shows_labels and (is_unlabelled or not _cuts_by_labels(state, f)):
        return True
    weight = _total(state, f, 0)
    if not weight:
        return False
    # Counts may be weighted or have faded, so only their shares are taken from them.
    to_rows = state.seen[f] / weight
    if not state.layout.stride:
        return bool(_total(state, f, TARGET_WEIGHT) * to_rows >= FEWEST_LABELLED)
    by_class = [_total(state, f, state.layout.column(c)) * to_rows for c in range(len(state.classes))]
    labelled = sum(by_class)
    if labelled < FEWEST_LABELLED:
        return False
    # One class against the rest: the event if the output refers to it, and else the commonest.
    one = by_class[state.event] if state.event >= 0 and shows_labels else max(by_class)
    return bool(min(one, labelled - one) >= OF_A_CLASS)


def _cuts_by_labels(state: State, f: int) -> bool:
    own = state.settings.of(state.names[f])
    return bool(state.bins.kinds[f] or (own.method.supervised and own.cuts is None))


def _total(state: State, f: int, column: int) -> float:
    """Return a column's sum over a feature's centroids or categories."""
    total, categories = 0.0, state.bins.categories
    if state.bins.kinds[f]:
        for j in range(categories.start[f], categories.start[f] + categories.size[f]):
            total += categories.counts[j, column]
    else:
        for j in range(state.centroids.size[f]):
            total += state.centroids.counts[f, j, column]
    return total
