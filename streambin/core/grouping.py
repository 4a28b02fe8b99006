"""The refresh of a categorical feature: its frequent categories are put in order, and cut as values are."""

import bisect
from typing import Any

import numpy as np

from streambin.core import evidence
from streambin.core.bins import CATEGORIES, IDENTIFIER
from streambin.core.keys import UNTRACKED
from streambin.core.method import Evidence, Floats
from streambin.core.state import State
from streambin.core.values import as_category

# A category is rare while it has fewer rows than this and a smaller share than this.
RARE_ROWS, RARE_SHARE = 5.0, 0.01
# From this many values on, text is an identifier if fewer than this share of them were tracked already.
JUDGED_AT, REPEATED = 100, 0.02


def regroup(state: State, f: int) -> None:
    own, found = state.settings.of(state.names[f]), evidence.of(state, f)
    assert own.grouping is not None
    keys, weights = found.means, found.loads
    tracked = keys != UNTRACKED
    freed: Any = np.empty(0, dtype=np.intp)
    if len(keys) == state.centroids.capacity:  # newcomers were turned away, so make room for the next
        freed = 1 + weights[1:].argsort(kind="stable")[: max(1, len(keys) // 4)]
        tracked[freed] = False
    (frequent,) = (tracked & (weights >= min(RARE_ROWS, RARE_SHARE * found.whole[0]))).nonzero()
    groups: dict[float, int] = {}
    if len(frequent):
        order = frequent[_order(found, frequent)]
        places = np.arange(len(order), dtype=np.float64)
        lined = Evidence(places, weights[order], found.class_counts[order], 0.0, len(order) - 1.0)
        vars(lined).update(vars(found), loads=lined.weights, outcomes=found.outcomes[order])
        cuts = list(own.grouping.cut_points(lined, own.max_bins))
        groups = dict(sorted((key, bisect.bisect(cuts, j)) for j, key in enumerate(keys[order].tolist())))
    seen = state.seen[f]
    unique = own.categorical == "auto" and seen >= JUDGED_AT and state.centroids.repeats[f] < REPEATED * seen
    state.bins.regroup(f, groups, keys[freed].tolist(), IDENTIFIER if unique else CATEGORIES, state.centroids)


def _order(found: Evidence, chosen: Any) -> Any:
    """Put categories with like outcomes side by side, each smoothed by one row of the feature's own."""
    outcomes, whole = found.outcomes[chosen], found.whole[1:]
    if len(chosen) < 2 or len(whole) < 2 or not outcomes.any():
        return (-found.loads[chosen]).argsort(kind="stable")
    if found.numeric:
        return ((outcomes[:, 1] + whole[1] / whole[0]) / (outcomes[:, 0] + 1)).argsort(kind="stable")
    mix: Floats = (outcomes + whole / whole.sum()) / (outcomes.sum(axis=1, keepdims=True) + 1)
    if len(whole) == 2:
        return mix[:, 1].argsort(kind="stable")
    from scipy.cluster import hierarchy  # slow to import, and only this case needs it

    return hierarchy.leaves_list(hierarchy.linkage(np.sqrt(mix), "ward"))


def note(state: State, key: Any, value: Any) -> None:
    """Remember which category has this key, in case it comes to be tracked."""
    if key >= 0 and key not in state.categories:
        state.categories[key] = as_category(value)


def keys_in_use(state: State, f: int) -> list[float]:
    both = np.concatenate([np.asarray(state.centroids.means)[f], np.asarray(state.bins.keys)[f]])
    return list(np.unique(both[(both >= 0) & (both < np.inf)]).tolist()) if state.bins.kinds[f] else []


def tidy(state: State) -> None:
    """Forget the categories that are not tracked."""
    kept = {key for f in state.slots.values() for key in keys_in_use(state, f)}
    state.categories = {key: state.categories[key] for key in kept}
