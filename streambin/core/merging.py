"""Adding one model's counts to another's."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from streambin.core import notices, state_copies, target_origin
from streambin.core.arrays import View
from streambin.core.category_flags import GROUP, MARKS, MOST_TIMES, SPELLING, TIMES, UNLISTED, UNNAMED
from streambin.core.clock import Clock
from streambin.core.learning import is_measurement
from streambin.core.limits import MAX_COUNT, MAX_ROWS, MAX_SCALE
from streambin.core.method import Floats
from streambin.core.refreshing import refresh, rescale
from streambin.core.state import NEW_BINS, NEW_NAMES, State
from streambin.core.values import Name, name_order
from streambin.errors import option

Add = Callable[[State, State, Mapping[Name, Name]], None]
MAY_DIFFER = "output", "keep_raw", "refresh_every", "classes", "max_groups"  # no count depends on these


def merge(state: State, other: State) -> None:
    """Add `other`, which nobody else holds, or raise and change nothing. The cost is that of its features."""
    with state.lock:
        for setting in state.settings.differences(other.settings):
            if setting not in MAY_DIFFER:
                mine, theirs = getattr(state.settings, setting), getattr(other.settings, setting)
                raise ValueError(f"cannot merge models with different {setting}: {mine!r} and {theirs!r}")
        lag = state.clock.behind(other.clock)
        # Age and a new origin change every feature.
        changes_all = lag or (other.first_targets and len(state.first_targets) < target_origin.FIRST_TARGETS)
        if changes_all or state.groups is not None:
            ours = state_copies.whole(state)
        else:
            ours = state_copies.part(state, [*other.slots, *other.text])
        clashes = [*filter(other.is_numeric, ours.text), *filter(ours.is_numeric, other.text)]
        if clashes:
            raise ValueError(
                f"cannot merge: feature {clashes[0]!r} is text in one model and numeric in the other"
            )
        names = {name: name for name in other.features() if name not in ours.text}
        _add_level(ours, other, names)
        if state.groups is None:
            state_copies.put_back(state, ours)
            return
        last_rows = _interleaved(state, other)
        if _add_groups(ours, other, names, _add_level):
            raise ValueError(
                f"cannot merge: together the models have more groups than {option('max_groups')} allows"
                f" ({state.settings.max_groups:,}), or than fit in the memory that groups may have"
            )
        for key, last_row in last_rows.items():
            ours.groups.by_key[key].last_row = last_row
        state.become(ours)


def _interleaved(state: State, other: State) -> dict[Any, int]:
    """Return each group's last row as if the two had learned side by side, so that a merge silences none."""
    last_rows: dict[Any, int] = {}
    for one in state, other:
        for key, group in one.groups.by_key.items():
            spread = group.last_row * (state.rows + other.rows) // max(one.rows, 1)
            last_rows[key] = max(spread, last_rows.get(key, 0))
    return last_rows


def _add_level(state: State, other: State, names: Mapping[Name, Name]) -> None:
    """Age both to the later one's time, and add."""
    lag, their_lag = state.clock.behind(other.clock), other.clock.behind(state.clock)
    if lag:
        _age(state, lag)
    if their_lag or other.memories.n > 1:  # the scales of short memories may be far from ours
        _age(other, their_lag)
    _add(state, other, names)


def _add_groups(state: State, other: State, names: Mapping[Name, Name], add: Add) -> list[Any]:
    """Add the other's groups, after its pooled bins. Return the keys of those for which there is no room."""
    ours, theirs, left_out = state.groups, other.groups, []
    theirs.follow(other)
    ours.rows_without_key += theirs.rows_without_key
    ours.rows_past_limit += theirs.rows_past_limit
    for key, given in theirs.by_key.items():
        group = ours.by_key.get(key)
        own = {name: names[name] for name in sorted(given.slots, key=name_order) if name in names}
        new = [name for name in own.values() if group is None or name not in group.slots]
        if not ours.has_room(state, [key] if group is None else [], len(new)):
            ours.rows_past_limit += given.rows
            left_out.append(key)
            continue
        group = ours.add(state, key) if group is None else group
        add(ours.select(state, group), theirs.select(other, given), own)
        group.last_row = state.rows  # The other's rows have no order among themselves.
        ours.line_up(group)
        ours.note_change(group)
    ours.put_down()
    return left_out


def borrow(state: State, other: State) -> None:
    """Give a state the features of `other`, which nobody else holds, and none of its rows."""
    np.asarray(other.totals)[:] = np.asarray(other.layout.weighting.sums)[:] = 0.0
    other.rows = 0
    other.clock.become(Clock())
    _add(state, other, {name: name for name in other.features()})


def _age(state: State, lag: float) -> None:
    state.layout.age(lag)
    rescale(state)


def add_unordered(state: State, other: State, names: Mapping[Name, Name]) -> None:
    """Learn the rows that `other` counted, in no order and without forgetting, and under other `names`.

    Both are weighed as one model would after these rows, but the new weight is shared out evenly.
    Groups for which there is no room are counted, as their rows would be.
    """
    _add_evenly(state, other, names)
    if state.groups is not None and (left_out := _add_groups(state, other, names, _add_evenly)):
        notices.ungrouped(state, left_out[0])


def _add_evenly(state: State, other: State, names: Mapping[Name, Name]) -> None:
    for k, block in enumerate(state.layout.sums):
        if halflife := block.halflife or state.settings.span:
            rate = math.log(2) / halflife
            state.layout.scales[k] *= math.pow(2.0, min(other.rows / halflife, 64.0))
            other.layout.scales[k] = max(1.0, other.rows * math.expm1(-rate) / math.expm1(-rate * other.rows))
    _add(state, other, names)
    state.tell(NEW_BINS | NEW_NAMES)
    if max(state.layout.scales) >= MAX_SCALE:
        rescale(state)


def _check_addable(state: State, other: State, names: Mapping[Name, Name]) -> None:
    # Far enough from the limits that no stream can take the sum past them.
    if state.rows + other.rows > MAX_ROWS // 2 or state.totals[0] + other.totals[0] > MAX_COUNT * 1e-20:
        raise ValueError("cannot merge: together the models hold more rows or weight than a snapshot can")
    for their_name, name in names.items():
        f, g = state.slots.get(name), other.slots[their_name]
        if f is None or not state.seen[f] or not other.seen[g]:
            continue
        if bool(state.bins.kinds[f]) != bool(other.bins.kinds[g]):
            raise ValueError(
                f"cannot merge: feature {name!r} is categorical in one model and numeric in the other"
            )


def _add(state: State, other: State, names: Mapping[Name, Name]) -> None:
    """Add the other's counts in place. `names` has our name for each of its features."""
    _check_addable(state, other, names)
    # Each model keeps the first few values of a regression target as classes, and these must not pile up.
    new = enumerate([label for label in other.classes if label not in state.classes], len(state.classes))
    if passed := {label for n, label in new if is_measurement(state, label, n)}:
        other = state_copies.part(other, [*other.slots, *other.text], passed)
    grouped = [names[name] for name in state_copies.categorical(other, names)]
    state.admit(names.values(), other.text, other.classes, grouped)
    state.category_names |= other.category_names
    if other.first_targets:
        target_origin.meet(state, other.first_targets)
    shift = other.layout.origin - state.layout.origin if other.first_targets else 0.0
    if not state.rows:
        np.copyto(np.asarray(state.layout.scales), other.layout.scales)
        state.marks = other.marks
    if other.rows > state.rows:
        state.memories.set(other.memories.reading())
    state.rows += other.rows
    state.clock.join(other.clock)
    columns = state.layout.columns([state.classes[label] for label in other.classes])
    factors, width = state.scales()[columns] / other.scales(), state.bins.width

    def aligned(counts: View) -> Floats:
        """Put the other model's counts in this one's columns, scales and origin."""
        out = np.zeros((*counts.shape[:-1], width))
        out[..., columns] = counts[..., : len(columns)] * factors
        target_origin.shift(out, shift)
        return out

    np.asarray(state.totals)[:width] += aligned(np.asarray(other.totals))
    lines = [0] if state.settings.numeric_target else [state.classes[label] for label in other.classes]
    np.asarray(state.layout.weighting.sums)[lines] += (
        np.asarray(other.layout.weighting.sums)[: len(lines)] * factors[0]
    )
    state.layout.weighting.update()
    if state.protective:
        state.centroids.find_rare(state.totals, state.layout)
    for their_name, name in names.items():
        f, g = state.slots[name], other.slots[their_name]
        if other.bins.kinds[g]:
            _add_categories(state, f, other, g, aligned(other.bins.categories.entries(g)[2]))
        elif not state.bins.kinds[f]:
            their_counts = aligned(np.asarray(other.centroids.counts)[g, : other.centroids.size[g]])
            _add_centroids(state, f, other, g, their_counts, factors[0])
        np.asarray(state.bins.counts)[f, :, :width] += aligned(np.asarray(other.bins.counts)[g])
        first = not state.seen[f]
        state.seen[f] += other.seen[g]
        if first and (other.seen[g] or not state.bins.kinds[f]):  # with no bins to carry on, take theirs
            for array in ("size", "ids", "cuts", "centers", "kinds", "exact"):
                np.asarray(getattr(state.bins, array))[f] = np.asarray(getattr(other.bins, array))[g]
            state.due[f], state.moving[f], state.codes[f] = other.due[g], other.moving[g], None
            state.mature[f] = other.mature[g]
        elif other.seen[g]:
            state.bins.exact[f] = state.settings.of(name).cuts is not None
            refresh(state, f)  # which recounts the bins, unless they are the same in both


def _add_centroids(state: State, f: int, other: State, g: int, their_counts: Floats, factor: float) -> None:
    """Join two features' centroids, as far as there is room. `factor` turns the other's weights into ours."""
    ours, theirs, width = state.centroids, other.centroids, state.bins.width
    n, m = ours.size[f], theirs.size[g]
    both = np.concatenate([np.asarray(ours.means)[f, :n], np.asarray(theirs.means)[g, :m]])
    means, place = np.unique(both, return_inverse=True)
    counts = np.zeros((len(means), width))
    counts[place[:n]] += np.asarray(ours.counts)[f, :n, :width]
    counts[place[n:]] += their_counts
    ours.total[f] += theirs.total[g] * factor
    ours.low[f], ours.high[f] = min(ours.low[f], theirs.low[g]), max(ours.high[f], theirs.high[g])
    ours.absorb(f, means, counts)


def _add_categories(state: State, f: int, other: State, g: int, their_counts: Floats) -> None:
    """Join two features' entries. If they are too many, the refresh that follows frees the lightest."""
    ours, theirs = state.bins.categories, other.bins.categories
    (our_keys, our_marks, our_counts), (their_keys, their_marks, _) = ours.entries(f), theirs.entries(g)
    if not len(our_keys) or not (state.seen[f] or our_counts.any()):  # a rule may have listed some
        ours.replace(f, their_keys, their_marks, their_counts)
        for mine, given in zip(ours.arrays(), theirs.arrays(), strict=True):
            mine[f] = given[g]
        return
    keys, place = np.unique(np.concatenate([our_keys, their_keys]), return_inverse=True)
    mine, given = place[: len(our_keys)], place[len(our_keys) :]
    counts, marks = np.zeros((len(keys), ours.width)), np.zeros((len(keys), MARKS), np.short)
    counts[mine] += our_counts
    counts[given] += their_counts
    marks[:, GROUP], marks[:, SPELLING] = UNLISTED, UNNAMED
    marks[mine] = our_marks
    marks[given, TIMES] = np.minimum(marks[given, TIMES] + their_marks[:, TIMES], MOST_TIMES)
    spellings = marks[given, SPELLING]
    marks[given, SPELLING] = np.where(spellings == UNNAMED, their_marks[:, SPELLING], spellings)
    ours.judged[f] += theirs.judged[g]
    # A category in both is one more repeat. Both have an entry for the untracked, which is none.
    ours.repeats[f] += theirs.repeats[g] + max(len(place) - len(keys) - 1, 0)
    ours.repeats[f] = min(ours.repeats[f], ours.judged[f])  # both have those of a rule's groups, seen or not
    ours.replace(f, keys, marks, counts)
