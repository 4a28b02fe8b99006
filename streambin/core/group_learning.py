"""Learning rows by group. Each row is counted twice in one step: in the pooled bins, and in its group's.

The pooled state reads the row, and so refuses what is wrong with it. The group takes the numbers from there.
"""

import math
from typing import Any

import numpy as np

from streambin.core import group_keys, notices
from streambin.core.arrays import View
from streambin.core.bins import IDENTIFIER
from streambin.core.column_outputs import ColumnOutputs
from streambin.core.groups import Group, Groups
from streambin.core.learning import (
    checked_weight,
    count_row,
    expect_category,
    meet_target,
    read_row,
    tidy,
)
from streambin.core.limits import MAX_WEIGHT, MIN_WEIGHT
from streambin.core.refreshing import settle
from streambin.core.state import State

LIGHTEST, HEAVIEST, NAN = MIN_WEIGHT, MAX_WEIGHT, float("nan")  # copies that compiled code reads faster
BLOCK_ROWS = 1024  # copied at a time, after which an interrupt may come


def learn_row(state: State, x: Any, y: Any, w: Any) -> None:
    """Learn one row, or raise and change nothing."""
    learn_keyed_row(state, group_keys.of_row(state.by, x), x, y, w)


def learn_keyed_row(state: State, key: Any, x: Any, y: Any, w: Any) -> None:
    """Learn a row of the group `key`, or with None of no group."""
    weight = w if type(w) is float and 0 <= w <= HEAVIEST else checked_weight(w)
    if weight < LIGHTEST:
        return
    state.lock.acquire()  # quicker than `with`
    try:
        groups = state.groups
        groups.put_down()  # an owed refresh may fail, which must be before the row is taken in
        _learn(state, groups, key, weight, read_row(state, x, y))
    finally:
        state.lock.release()


def learn_run(
    state: State,
    keys: list[Any],
    slots: list[int],
    lines: list[Any],
    labels: View,
    targets: View,
    weights: View,
    times: View,
    outputs: ColumnOutputs | None,
    start: int,
) -> None:
    """Learn rows that bring the pooled state nothing new, as `learning.Run` takes them, with their `keys`.

    Groups are mostly interleaved, so there is no gain in putting anything off. The rows are those from
    `start` on in any `outputs`.
    """
    groups, row, n = state.groups, state.row, len(keys)
    row.size = len(slots)
    for i in range(row.size):
        row.slots[i] = slots[i]
    for first in range(0, n, BLOCK_ROWS):
        stop = min(first + BLOCK_ROWS, n)
        block = np.array([line[first:stop] for line in lines]).reshape(row.size, stop - first).data
        for r in range(first, stop):
            for i in range(row.size):
                row.values[i] = block[i, r - first]
            if outputs is not None:
                outputs.bin_row(keys[r], row, start + r)
            if weights[r] >= LIGHTEST:
                row.label, row.target = labels[r], targets[r] if targets.shape[0] else 0.0
                _learn(state, groups, keys[r], weights[r], times[r] if times.shape[0] else NAN)


def _learn(state: State, groups: Groups, key: Any, weight: float, time: float) -> None:
    """Learn the row that is in `state.row`."""
    try:
        group = _prepared(state, groups, key)
    except BaseException:
        # The row may have brought a feature, a class or a group already, which only the row can explain.
        _count(state, groups, _prepared(state, groups, key), key, weight, time)
        raise
    _count(state, groups, group, key, weight, time)
    if state.unsettled:
        settle(state)
    if group is None:
        notices.ungrouped(state, key)
    elif groups.shared.unsettled:
        settle(groups.shared)


def _count(state: State, groups: Groups, group: Group | None, key: Any, weight: float, time: float) -> None:
    """Count the row everywhere. Nothing here can fail."""
    count_row(state, weight, time)
    if group is not None:
        count_row(groups.shared, weight, time)
        group.last_row = state.rows
    elif key is None:
        groups.rows_without_key += 1
    else:
        groups.rows_past_limit += 1


def _prepared(state: State, groups: Groups, key: Any) -> Group | None:
    """Select the row's group and give it the row. Return None if it has none, or if there is no room."""
    if key is None:
        return None
    group = groups.find(key)
    if group is None or not _copy_row(state, groups, group):
        if group is None and len(groups.by_key) >= state.settings.max_groups:
            return None  # at once, since a flood of keys may never end
        group = _admitted(state, groups, key, group)
        if group is not None:
            _copy_row(state, groups, group)
    return group


def _copy_row(state: State, groups: Groups, group: Group) -> bool:
    """Put the pooled state's row in the group's; return False if a feature must be admitted first."""
    shared, row, n = groups.select(state, group), state.row, 0
    own, has_categories = shared.row, state.bins.has_categories
    if has_categories:
        tidy(shared)
    for i in range(row.size):
        f = row.slots[i]
        if has_categories and state.bins.kinds[f] == IDENTIFIER:
            continue  # it passes through in every group
        slot = groups.slot(group, state.names[f], f)
        if slot < 0:
            return False
        if has_categories and state.bins.kinds[f]:
            if not shared.bins.kinds[slot]:
                return False
            _expect(state, shared, slot, row.values[i])
        own.slots[n], own.values[n] = slot, row.values[i]
        n += 1
    own.size, own.label, own.target = n, row.label, row.target
    if not shared.layout.stride:
        meet_target(shared)
    return True


def _expect(state: State, shared: State, slot: int, spelt_key: float) -> None:
    """Let a group know a category's name, if the model does, and make room for it."""
    key = math.floor(spelt_key) if not math.isnan(spelt_key) else NAN
    if key in state.category_names:
        shared.category_names[float(key)] = state.category_names[key]
    expect_category(shared, slot)


def _admitted(state: State, groups: Groups, key: Any, group: Group | None) -> Group | None:
    """Return the group with all of the row's features, or None if there is no room for them."""
    row, kinds = state.row, state.bins.kinds
    slots = [row.slots[i] for i in range(row.size) if kinds[row.slots[i]] != IDENTIFIER]
    names = [state.names[f] for f in sorted(slots)]
    if group is None:
        if not groups.has_room(state, [key], len(names)):
            return None
        group = groups.add(state, key)
    elif not groups.has_room(state, [], len([name for name in names if name not in group.slots])):
        return None
    groups.admit(state, group, names, [state.names[f] for f in slots if kinds[f]])
    return group
