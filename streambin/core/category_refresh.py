"""The refresh of a categorical feature: which categories it tracks and lists, and the group of each."""

import math
from typing import Any

import numpy as np

from streambin.core import identifiers, keys, method_input, shrinkage
from streambin.core.bins import CATEGORIES, IDENTIFIER
from streambin.core.category_flags import (
    ALWAYS,
    AT_ONCE,
    FREED,
    GROUP,
    NEVER,
    SPELLING,
    TIMES,
    UNLISTED,
    UNNAMED,
)
from streambin.core.limits import FADED
from streambin.core.method import CategoryEvidence, Floats
from streambin.core.state import State
from streambin.core.values import Name

# A category is rare while it has fewer rows than this and a smaller share than this. But where the thin
# ones are many they say much together, so the rare may hold no more than ALL_RARE of the weight.
RARE_ROWS, RARE_SHARE, ALL_RARE = 5.0, 0.01, 0.02


def regroup(state: State, f: int) -> None:
    """Refresh a categorical feature: judge whether it holds identifiers, free entries, and group the rest.

    Only categories that may keep their name, and that are not rare, are listed in a group.
    """
    table, own = state.bins.categories, state.settings.of(state.names[f])
    hashes, marks, counts = table.entries(f)
    passes, naming, limit = False, ALWAYS, state.category_limit(state.names[f])
    if own.categorical == "auto":
        passes = _passes(state, f)
        naming = identifiers.naming(marks[1:, TIMES], passes)
        if passes and table.judged[f] >= identifiers.CERTAIN:
            limit = min(limit, identifiers.WATCHED)
    rows, whole = method_input.of_categories(state, f)
    groups = np.full(len(hashes), UNLISTED, dtype=np.intp)
    by_hand = (marks[:, GROUP] != UNLISTED) & bool(own.groups)
    groups[_freed(counts[:, 0], limit, by_hand)] = FREED
    named = (marks[:, SPELLING] != UNNAMED) & (groups != FREED)
    if naming < ALWAYS:
        named &= ~keys.is_barred(hashes)
    if naming < AT_ONCE:
        named &= marks[:, TIMES] > 1
    if own.groups:
        listed = np.flatnonzero(by_hand)
        rows = method_input.with_joined(state, f, rows, listed)
        groups[listed] = _ranked(marks[listed, GROUP], rows[listed, 1:], state.settings.numeric_target)
    elif naming != NEVER and own.grouping is not None:
        listed = np.flatnonzero(named & _frequent(rows[:, 0], whole[0]))
        if len(listed):
            rows = method_input.with_joined(state, f, rows, listed)
            found = _evidence(state, rows, whole, listed, marks[listed, GROUP])
            groups[listed] = own.grouping.groups(found, own.max_bins)
    # This must stay the last step, so that an interrupted refresh is whole or not begun.
    state.bins.regroup(f, groups.data, IDENTIFIER if passes else CATEGORIES, naming, limit)


def _passes(state: State, f: int) -> bool:
    """Tell whether a feature that may be categorical holds identifiers or dates."""
    table = state.bins.categories
    hashes, _, counts = table.entries(f)
    if identifiers.are_mostly_barred(hashes, counts[:, 0]):
        return True
    if table.judged[f] < identifiers.JUDGED_AT <= state.seen[f]:  # a migrated model's verdict stands
        return bool(state.bins.kinds[f] == IDENTIFIER)
    return identifiers.hardly_repeat(table.judged[f], table.repeats[f])


def _freed(weights: Floats, limit: int, kept: Any) -> Any:
    """Return the entries to free: those that have faded, and the lightest if newcomers need the room."""
    loose = 1 + np.flatnonzero(~kept[1:])
    faded = np.count_nonzero(weights[loose] <= FADED**2 * weights.sum())
    tracked = len(weights) - 1  # the first entry is that of the untracked
    excess = tracked - (limit - limit // 4) if tracked > limit else 0  # leaves a quarter free
    count = max(faded, excess)
    return loose[weights[loose].argsort(kind="stable")[:count]] if count else []


def _ranked(before: Any, outcomes: Floats, numeric: bool) -> Any:
    """Return the places of a rule's groups, by their event rates or mean targets as for any groups.

    `before` is each category's place so far. A group without labels counts as an average one.
    """
    sums = np.zeros((before.max() + 1, outcomes.shape[1]))
    np.add.at(sums, before, outcomes)
    rows = sums[:, 0] if numeric else sums.sum(axis=1)
    if not rows.any() or not (numeric or outcomes.shape[1] == 2):
        return before
    usual = np.full(len(rows), sums[:, 1].sum() / rows.sum())
    rates = np.divide(sums[:, 1], rows, out=usual, where=rows > 0)
    return rates.argsort(kind="stable").argsort()[before]


def _frequent(loads: Floats, whole: float) -> Any:
    """Tell for each entry whether it weighs enough to be in a group."""
    least = min(RARE_ROWS, RARE_SHARE * whole)
    thin = np.sort(loads[1:][loads[1:] < least])
    if loads[0] > thin.sum():  # they are only a sample of a long tail, most of which is untracked
        return loads >= least
    too_many = thin[thin.cumsum() > ALL_RARE * whole]
    return loads >= (too_many[0] if len(too_many) else least)


def _evidence(state: State, rows: Floats, whole: Floats, listed: Any, before: Any) -> CategoryEvidence:
    """Return what a grouping sees of the `listed` entries.

    The prior comes from every tracked category, since those that are listed are no fair sample.
    """
    numeric, worth = state.settings.numeric_target, _worth(state)
    outcomes = rows[1:, 1:] * worth
    shrunk = shrinkage.mean_targets(outcomes)[:, None] if numeric else shrinkage.class_shares(outcomes)
    return CategoryEvidence(rows[listed, 0], rows[listed, 1:], shrunk[listed - 1], before, numeric, whole)


def _worth(state: State) -> float:
    """Return how many rows a unit of faded weight is worth as evidence: up to two, once the past is long.

    This is Kish's effective size for rows that came evenly. Without it, categories would seem to differ
    less than chance allows, which would hide a real difference of that size.
    """
    halflife = state.settings.span
    return 2 / (1 + math.pow(0.5, state.clock.now / halflife)) if halflife else 1.0


def tracked(state: State, f: int) -> tuple[Floats, Floats, Floats]:
    """Return the keys, the counts and the shrunk class shares of the categories that are counted one by one.

    The keys are sorted, and of shape (m,). The counts are the present ones, of shape (m, 1 + classes), with
    the weight first. The shares have shape (m, classes).
    """
    hashes, _, counts = state.bins.categories.entries(f)
    layout = state.layout
    present = counts[1:, [0, *map(layout.column, range(len(state.classes)))]] / layout.scales[0]
    rows = present[:, 1:] * (_worth(state) / layout.weighting.unit)
    return hashes[1:].copy(), present, shrinkage.class_shares(rows)


def names_of(state: State, f: int) -> list[Name | None]:
    """Return the category of each entry, as it was spelt when it was named; None if it has no name."""
    hashes, marks, _ = state.bins.categories.entries(f)
    names: list[Name | None] = []
    for key, spelling in zip(hashes.tolist(), marks[:, SPELLING].tolist(), strict=True):
        name = None if spelling == UNNAMED else state.category_names[key]
        names.append(keys.spellings(name)[spelling] if spelling > 0 and name is not None else name)
    return names


def note(state: State, name: Any, key: float, value: Any) -> None:
    """Remember which category has this key, in case the row that is about to be learned names it."""
    if key < 0 or key in state.category_names:
        return
    # Features share the names, so a stand-in must not take the place of one that another feature may keep.
    if not keys.is_stand_in(value) or state.settings.of(name).categorical is True:
        state.category_names[key] = keys.canonical(value)


def names_in_use(state: State, f: int) -> dict[float, Name]:
    hashes, marks, _ = state.bins.categories.entries(f)
    return {key: state.category_names[key] for key in hashes[marks[:, SPELLING] != UNNAMED].tolist()}


def tidy(state: State) -> None:
    """Forget the names that were noted and are not in use."""
    kept: dict[float, Name] = {}
    for f in range(len(state.names)):  # which may be the slots of many groups
        if state.bins.kinds[f]:
            kept |= names_in_use(state, f)
    state.category_names = kept
