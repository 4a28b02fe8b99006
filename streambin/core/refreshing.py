"""What follows a row from time to time: the refresh of its features' bins, and the rescaling that forgets."""

import math
import reprlib
from typing import Any

import numpy as np

from streambin.core import category_refresh, lineage, maturity, method_input
from streambin.core.arrays import View
from streambin.core.centroid_drift import follow
from streambin.core.limits import NEGLIGIBLE
from streambin.core.row import Row
from streambin.core.state import MIN_WAIT, NEW_BINS, NEW_NAMES, State
from streambin.core.values import name_order

# A feature is refreshed when its new values reach this share of those it holds.
NEW_SHARE = 0.05
MAX_WAIT = 10_000
# By chance, a refresh moves the quantiles past at most this many times the root of the feature's values.
BY_CHANCE = 0.75
STRAYED_SHARE = 0.1  # the wait after a greater move, which is long enough for the next one to show
# A search under rules takes longer, so it comes less often; but more often if the feature must keep up with
# forgetting.
RULED_SHARE, HURRIED_SHARE = 0.5, 0.2
# Each group goes through the early refreshes anew, so they are spaced out. Its cuts then rest on nine tenths
# of its values on average, or lag a twentieth of its memory behind.
GROUP_SHARE, GROUP_WAIT, FADING_GROUP_SHARE = 0.25, 32, 0.1
# Among many categories there are always thin ones, which a few new rows tell much about.
MANY_CATEGORIES, CATEGORY_SHARE, CATEGORY_WAIT = 48, 0.1, 2000
HELD_STILL, HELD_MOVING = 8192, 2048  # values that a model which chooses its memory is taken to hold
DOUBLING = 256  # under this many values the search has little to go on, and waits for twice as many
# So that no row stalls, it refreshes this many features at most, or the share that ends a round in time.
FEATURES_A_ROW = 16
ROWS_A_ROUND = 64
LEAST, SHORTEST_WAIT = NEGLIGIBLE, MIN_WAIT  # copies that compiled code reads faster


def settle(state: State) -> None:
    """Do what the last row left to do. Each step is whole or not begun, so a failed call can be repeated."""
    if not state.unsettled:
        return
    with state.lock:
        if state.unsettled and state.owed is None:
            state.owed = take_due(state, state.row)
        if state.layout.full:
            rescale(state)
        if state.owed and not state.holds_groups:
            lineage.mark(state)
        owed = list((state.owed or {}).items())
        in_pairs = len(owed) > 1 and _are_cut_alike(state)
        _forget_ready(state)
        for k in range(len(owed)):
            f, least_wait = owed[k]
            if _is_thrifty(state, f) and not state.mature[f] and state.seen[f] < maturity.fewest(state, f):
                state.due[f] = maturity.fewest(state, f)  # no row could get its bins before
            else:
                _refresh(state, f, least_wait, owed[k + 1][0] if in_pairs and k + 1 < len(owed) else -1)
            if state.owed:  # a signal's handler that read the model has settled it already
                state.owed.pop(f, None)
        state.unsettled, state.owed = False, None


def _are_cut_alike(state: State) -> bool:
    """Tell whether all features have one method, and a refresh leaves their centroids as it finds them."""
    return not state.settings.rules and state.memories.n == 1


def _forget_ready(state: State) -> None:
    """Drop what the cutter has begun for a refresh that never came."""
    if state.cutter is not None:
        state.cutter.ready = -1


def take_due(state: State, row: Row) -> dict[int, int]:
    """Return the features to refresh now, each with its least wait afterwards, and put off the others."""
    live = 0
    due = []
    for i in range(row.size):
        f = row.slots[i]
        if not math.isnan(row.values[i]):
            live += 1
        if state.seen[f] >= state.due[f]:
            due.append(f)
    quota = max(FEATURES_A_ROW, live // ROWS_A_ROUND + 1)
    if state.settings.refresh_every:  # the user has said when, so none is put off
        quota = len(due) + 1
    if len(due) > quota:
        due = [slot for _, slot in sorted([(name_order(state.names[slot]), slot) for slot in due])]
    taken = dict.fromkeys(due[:quota], live // quota + 1)
    for rank in range(quota, len(due)):
        f = due[rank]
        state.due[f] = state.seen[f] + rank // quota
    return taken


def refresh(state: State, f: int) -> None:
    """Run the method on one feature, and set when to do it next."""
    if not state.holds_groups:  # the pooled state has the marks
        lineage.mark(state)
    _forget_ready(state)
    _refresh(state, f, 0, -1)


def _refresh(state: State, f: int, least_wait: int, following: int) -> None:
    """`following` is the slot that is refreshed next, for `Cutter.cut`, or -1."""
    if state.memories.n > 1:
        follow(state, f)
    due = next_refresh(state, f, least_wait)
    if state.centroids.size[f] or state.bins.categories.size[f]:
        is_mature = state.holds_groups and (state.mature[f] > 0 or maturity.has_evidence(state, f))
        if state.bins.kinds[f]:
            _regroup(state, f)
        else:
            was_cut = state.bins.size[f] > 1
            lowest, highest = _outer_cut(state, f, 0), _outer_cut(state, f, 1)
            own = _own(state, f)
            _recut(state, f, own, following)
            if was_cut and own.quantiles and _has_strayed(state, f, lowest, highest):
                wait = max(SHORTEST_WAIT, least_wait, int(STRAYED_SHARE * state.seen[f]))
                due = min(due, state.seen[f] + (state.settings.refresh_every or wait))
        state.codes[f], state.mature[f] = None, is_mature
        state.refreshes += 1
        state.tell(NEW_BINS)
    state.due[f] = due


def _outer_cut(state: State, f: int, side: int) -> float:
    """Return a feature's lowest cut point (`side` 0) or its highest (1)."""
    cut: float = state.bins.cuts[f, side * max(state.bins.size[f] - 2, 0)]
    return cut


def _has_strayed(state: State, f: int, lowest: float, highest: float) -> bool:
    """Tell whether the outer cut points have passed more values than chance explains, given the old ones.

    The values then come sorted or with a trend, and the usual wait would leave a rule's quantiles far behind.
    """
    new_lowest, new_highest, passed = _outer_cut(state, f, 0), _outer_cut(state, f, 1), 0.0
    for j in range(state.centroids.size[f]):
        mean = state.centroids.means[f, j]
        if (mean <= lowest) != (mean <= new_lowest) or (mean <= highest) != (mean <= new_highest):
            passed += state.centroids.counts[f, j, 0]
    return bool(passed * math.sqrt(state.seen[f]) > BY_CHANCE * state.centroids.total[f])


def _regroup(state: State, f: int) -> None:
    """Group a feature's categories. That may show that they are identifiers, or that they are not."""
    kind = state.bins.kinds[f]
    try:
        category_refresh.regroup(state, f)
    finally:  # if an interrupt comes just after the change, the repeated refresh will see none
        if state.bins.kinds[f] != kind:
            state.tell(NEW_NAMES)


def _own(state: State, f: int) -> Any:
    """Return a feature's settings."""
    return state.settings.of(state.names[f]) if state.settings.rules else state.settings.usual


def _recut(state: State, f: int, own: Any, following: int) -> None:
    """Find a numeric feature's cut points, by the method's short cut if it has one and that applies."""
    kind = type(own.method).__dict__.get("_cutter")  # a subclass may cut in its own way
    if kind is not None and own.cuts is None and state.layout.stride:
        if type(state.cutter) is not kind:
            state.cutter = kind()
        n = state.cutter.cut(state.centroids, f, following, state.layout, own.max_bins)
        if n >= 0:
            state.bins.recut(f, state.cutter.cuts, n, state.centroids)
            return
    cuts = _cut_points(state, f)
    state.bins.recut(f, np.array(cuts, dtype=np.float64).data, len(cuts), state.centroids)


def _cut_points(state: State, f: int) -> list[float]:
    own = _own(state, f)
    if own.cuts is not None:
        return list(own.cuts)
    cut_in_place = type(own.method).__dict__.get("_cut_in_place")  # needs more than a `Cutter` is given
    if cut_in_place is not None:
        found = cut_in_place(own.method, state, f)
    elif _needs_evidence(state, f):
        found = own.method.cut_points(method_input.of(state, f), own.max_bins)
    else:
        found = own.method.cut_points(state.centroids.summary(f, state.layout), own.max_bins)
    cuts = [float(cut) for cut in found]
    previous = -float("inf")
    for cut in cuts:
        if len(cuts) >= own.max_bins or not (math.isfinite(cut) and cut > previous):
            raise ValueError(
                f"{own.method!r} must give fewer than {own.max_bins} finite, strictly increasing cut points,"
                f" but gave {reprlib.repr(cuts)} for feature {state.names[f]!r}"
            )
        previous = cut
    return cuts


def _needs_evidence(state: State, f: int) -> bool:
    """Tell whether the feature takes the slower search: for rules, categories or a numeric target."""
    ruled = state.settings.rules and state.settings.of(state.names[f]).ruled
    return bool(ruled or state.bins.kinds[f] or not state.layout.stride)


def _is_thrifty(state: State, f: int) -> bool:
    """Tell whether this is a group's feature whose refreshes do nothing but cut, and so can be spared.

    Those of categories also judge the column, and those under `halflife="auto"` look for drift.
    """
    if not state.holds_groups or state.bins.kinds[f] or state.memories.n > 1:
        return False
    return not state.settings.refresh_every


def next_refresh(state: State, f: int, least_wait: int) -> int:
    """Return the number of values at which a feature is next refreshed.

    The wait is a share of the values that the feature holds, since fewer could hardly move its cuts.
    """
    settings = state.settings
    share, longest = NEW_SHARE, MAX_WAIT
    if state.bins.categories.size[f] > min(MANY_CATEGORIES, state.bins.categories.limit[f] + 1):
        share = CATEGORY_SHARE if state.seen[f] >= DOUBLING else RULED_SHARE
        longest = CATEGORY_WAIT
    elif _needs_evidence(state, f):
        if settings.halflife:
            share = HURRIED_SHARE
        elif state.seen[f] >= DOUBLING:
            share = RULED_SHARE
        else:
            share = 1.0
    elif _is_thrifty(state, f):
        if settings.halflife:
            share = FADING_GROUP_SHARE
        else:
            share, least_wait = GROUP_SHARE, max(least_wait, GROUP_WAIT)
    held = state.clock.held if state.clock.timed else state.clock.span / math.log(2)
    if state.memories.n > 1:
        held = HELD_MOVING if state.seen[f] < state.moving[f] else HELD_STILL
    held = min(state.seen[f], held)
    # Young features take most of the refreshes, so a method may let them wait for some more values.
    patience = getattr(_own(state, f).method, "_patience", 0)
    wait = int(max(min(share * held, longest), min(HURRIED_SHARE * held, patience)))
    wait = settings.refresh_every or max(SHORTEST_WAIT, least_wait, wait)
    due: int = state.seen[f] + wait
    return due


def rescale(state: State) -> None:
    """Bring every scale back to 1, and drop what has faded."""
    scales = state.scales().data  # the last step that can fail
    for c in range(scales.shape[0]):
        state.totals[c] = _shrunk(state.totals[c], scales[c])
    for f in state.slots.values():
        state.centroids.total[f] = _shrunk(state.centroids.total[f], scales[0])
        _shrink(state.centroids.counts, f, scales)
        _shrink(state.bins.counts, f, scales)
        _shrink_categories(state, f, scales)
        if scales[0] > 1:
            state.centroids.drop_faded(f)
        if state.clock.timed:  # rows may have slowed down since the refresh was set
            state.due[f] = min(state.due[f], next_refresh(state, f, 0))
    state.layout.weighting.fade(scales[0])
    for k in range(state.layout.size):
        state.layout.scales[k] = 1.0
    state.layout.full, state.centroids.calm_until = False, 0.0


def _shrink(counts: View, f: int, scales: View) -> None:
    for j in range(counts.shape[1]):
        for c in range(scales.shape[0]):
            counts[f, j, c] = _shrunk(counts[f, j, c], scales[c])


def _shrink_categories(state: State, f: int, scales: View) -> None:
    table = state.bins.categories
    for j in range(table.start[f], table.start[f] + table.size[f]):
        for c in range(scales.shape[0]):
            table.counts[j, c] = _shrunk(table.counts[j, c], scales[c])


def _shrunk(count: float, scale: float) -> float:
    return 0.0 if abs(count / scale) < LEAST else count / scale


def may_refresh(state: State) -> bool:
    """Tell whether the next row could run the method."""
    near = [f for f in state.slots.values() if state.seen[f] + 1 >= state.due[f]]
    return bool(near) or state.settings.refresh_every == 1
