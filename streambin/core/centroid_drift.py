"""`halflife="auto"`: when a feature's centroids forget, and how fast.

Cut points come from the longest memory, which never fades by itself, so that a steady feature keeps all its
evidence. Before each refresh, the feature's recent values are compared with its past by the greatest gap
between their distributions (Kolmogorov and Smirnov). If they have moved, the past is replaced by the recent.

A column of counts is `c * n + k`, for the memory `k` of `n`, where `c` is 0 for the weight and 1 or more for
a class.
"""

import math

from streambin.core.blocks import HALFLIVES
from streambin.core.limits import NEGLIGIBLE
from streambin.core.state import State

SLOW, FAST = 1, 2  # the memories that centroids may follow; a shorter one holds too little to cut by
# A distribution has moved when its distance from the past is over LEAST_MOVE, and beyond what chance gives
# once in 2 / exp(2 * SURE) looks.
LEAST_MOVE, SURE = 0.05, 8.5
ENOUGH = 15.0  # rows of a class, to cut by
DESERTED = 2.0**-40  # a share of the next shorter memory: no value for 2,000 rows or more
LEAST = NEGLIGIBLE  # a copy that the compiled loop reads faster
FOLLOWED = 8  # half-lives after a move, by when the past is gone


def follow(state: State, f: int) -> None:
    """Before a refresh: while a feature is moving, its longer memories hold only what a shorter one does."""
    k = FAST if _holds_enough(state, f) else SLOW
    if _has_moved(state, f, FAST) or _has_moved(state, f, SLOW):
        state.moving[f] = state.seen[f] + int(FOLLOWED * HALFLIVES[k])
    if state.seen[f] >= state.moving[f]:
        return
    if k == FAST and not state.bins.kinds[f]:
        _empty_deserted(state, f)
    table = state.bins.categories
    for longer in range(k):
        factor = state.layout.scales[longer] / state.layout.scales[k]
        for c in range(state.bins.width // state.memories.n):
            target, source = c * state.memories.n + longer, c * state.memories.n + k
            for j in range(state.centroids.size[f]):
                state.centroids.counts[f, j, target] = _kept(state.centroids.counts[f, j, source] * factor)
            for j in range(table.start[f], table.start[f] + table.size[f]):
                table.counts[j, target] = _kept(table.counts[j, source] * factor)
            for b in range(state.bins.counts.shape[1]):
                state.bins.counts[f, b, target] = _kept(state.bins.counts[f, b, source] * factor)
    if not state.bins.kinds[f]:
        state.centroids.total[f] = _held(state, f, 0)
        state.centroids.drop_faded(f)


def _empty_deserted(state: State, f: int) -> None:
    """Empty the centroids that values have stopped coming to, or they would hold the old range open."""
    least = DESERTED * _held(state, f, FAST + 1)
    for j in range(state.centroids.size[f]):
        if state.centroids.counts[f, j, FAST + 1] < least:
            for c in range(state.bins.width):
                state.centroids.counts[f, j, c] = 0.0


def _kept(count: float) -> float:
    return count if count > LEAST else 0.0


def _size(state: State, f: int) -> int:
    """Return how many centroids a feature has, or else how many entries for categories."""
    size: int = state.bins.categories.size[f] if state.bins.kinds[f] else state.centroids.size[f]
    return size


def _count(state: State, f: int, j: int, column: int) -> float:
    """Return a count of a feature's centroid `j`, or else of its entry `j` for categories."""
    if state.bins.kinds[f]:
        count: float = state.bins.categories.counts[state.bins.categories.start[f] + j, column]
    else:
        count = state.centroids.counts[f, j, column]
    return count


def _held(state: State, f: int, column: int) -> float:
    total = 0.0
    for j in range(_size(state, f)):
        total += _count(state, f, j, column)
    return total


def _rows(state: State, f: int, column: int) -> float:
    """Return how many rows a column's counts are worth, whatever the rows weighed."""
    weight = _held(state, f, column) / state.layout.scales[column % state.memories.n]
    return weight * state.memories.weights / state.memories.squares if state.memories.squares else 0.0


def _is_labelled(state: State, f: int) -> bool:
    """Tell whether the model goes by classes, and the feature has met any."""
    if not state.protective:
        return False
    for c in range(1, state.bins.width // state.memories.n):  # noqa: SIM110
        if _held(state, f, c * state.memories.n):
            return True
    return False


def _holds_enough(state: State, f: int) -> bool:
    """Tell whether the fast memory has two classes to tell apart. A rare event needs the slow one."""
    common = 0
    for c in range(1, state.bins.width // state.memories.n):
        if _rows(state, f, c * state.memories.n + FAST) >= ENOUGH:
            common += 1
    return common > 1 or not _is_labelled(state, f)


def _has_moved(state: State, f: int, k: int) -> bool:
    """Compare each class's values with its past, so that a mere change in the classes' shares is no move."""
    first, stop = 0, 1  # without labels there is only the weight to compare
    if _is_labelled(state, f):
        first, stop = 1, state.bins.width // state.memories.n
    for c in range(first, stop):
        column = c * state.memories.n
        past, recent, rows = _held(state, f, column), _held(state, f, column + k), _rows(state, f, column + k)
        if not (past and recent and rows):
            continue
        # A fading memory is as steady as twice the rows that it holds.
        bound, gap = max(LEAST_MOVE, math.sqrt(SURE / (2 * rows))), 0.0
        for j in range(_size(state, f)):
            gap += _count(state, f, j, column + k) / recent
            gap -= _count(state, f, j, column) / past
            if abs(gap) > bound:
                return True
    return False
