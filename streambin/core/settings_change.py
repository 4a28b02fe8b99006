"""Changing the settings of a model that has learned, and taking features or classes out of it."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from streambin.core import state_copies
from streambin.core.bins import BinTable
from streambin.core.groups import new_state
from streambin.core.ids import in_pool
from streambin.core.refreshing import next_refresh, refresh, rescale
from streambin.core.settings import Settings
from streambin.core.state import State
from streambin.core.values import Name

MUTABLE = (
    "output",
    "method",
    "max_bins",
    "halflife",
    "refresh_every",
    "classes",
    "event",
    "time",
    "keep_raw",
    "max_groups",
)


def retuned(old: State, settings: Settings) -> State:
    """Return a copy on which `settings` have taken effect, or raise ValueError."""
    changed = settings.differences(old.settings)
    # The blocks follow from the other settings, and a `by` that has found no group may have been misspelt.
    free = {*MUTABLE, "blocks"}
    if settings.by is not None and old.groups is not None and not old.groups.by_key:
        free.add("by")
    for name in changed:
        if name not in free:
            raise ValueError(
                f"{name} is fixed once a model is made: clone({{{name!r}: ...}}) gives an empty model"
            )
    for label in old.classes:
        if settings.classes and label not in settings.classes:
            raise ValueError(f"the model has learned the class {label!r}: list it too, or drop it first")
    if settings.time in old.slots:
        raise ValueError(
            f"the model has binned {settings.time!r}: drop that feature before it holds the time"
        )
    if old.groups is not None and len(old.groups.by_key) > settings.max_groups:
        raise ValueError(
            f"the model has {len(old.groups.by_key):,} groups, more than max_groups: drop some first"
        )
    for field in settings.by or ():
        if field in old.slots:
            raise ValueError(f"the model has binned {field!r}: drop that feature before it names the group")
    if old.groups is not None:
        old.groups.check_room(State(settings), len(settings.classes or old.classes))
    if settings.numeric_target == old.settings.numeric_target:
        # At first with the bins' old room, which a new `max_bins` may not give them.
        like = dataclasses.replace(settings, usual=old.settings.usual, by_feature=old.settings.by_feature)
        state = state_copies.part(old, [*old.slots, *old.text], settings=like)
        state_copies.copy_groups(old, state)
    else:  # only before any row
        state = new_state(settings)
    state.settings = settings
    state.admit((), (), settings.classes or ())  # which also checks the limits
    recuts = "method" in changed or "max_bins" in changed or bool("event" in changed and settings.rules)
    if recuts:
        _resize(state, max(state.bins.capacity, settings.room[0]))
    if state.groups is not None:
        state.groups.follow(state)
    for one in each(state):
        _retune(one, old.settings, changed, recuts)
    if recuts:
        _resize(state, settings.room[0])
    return state


def each(state: State, keys: Iterable[Any] | None = None) -> Iterator[State]:
    """Yield the model's own state, and then that of each group, which is so only until the next."""
    yield state
    if state.groups is not None:
        yield from state.groups.each(state, keys)


def _retune(state: State, old: Settings, changed: list[str], recuts: bool) -> None:
    settings = state.settings
    state.clock.tune(*settings.ageing)
    if settings.timed != old.timed or settings.auto != old.auto:
        rescale(state)  # to the new limits
    for f in state.slots.values():
        if recuts:
            refresh(state, f)
        if "refresh_every" in changed:
            state.due[f] = next_refresh(state, f, 0)
        elif "halflife" in changed:  # one that is changed often must not put the refresh off for ever
            state.due[f] = min(next_refresh(state, f, 0), state.due[f])


def without(
    old: State,
    features: Collection[Name],
    classes: Collection[Name],
    settings: Settings,
    groups: Collection[Any] = (),
) -> State:
    """Return a copy that never knew these features, and in which the rows of these classes had no label.

    It lacks the `groups`, whose rows stay in the pooled bins.
    """
    kept = [name for name in (*old.slots, *old.text) if name not in features]
    state = state_copies.part(old, kept, classes, settings)
    state_copies.copy_groups(old, state, groups)
    if classes:
        refresh_all(state)
    return state


def refresh_all(state: State, keys: Iterable[Any] | None = None) -> None:
    """Refresh every feature of the pooled bins, and of the groups: all, or those with these `keys`."""
    for one in each(state, keys):
        for f in one.slots.values():
            refresh(one, f)


def _resize(state: State, capacity: int) -> None:
    state.bins = _resized(state.bins, capacity)
    if state.groups is not None:
        state.groups.shared.bins = _resized(state.groups.shared.bins, capacity)


def _resized(old: BinTable, capacity: int) -> BinTable:
    """Return the bins in a table of another capacity, which is enough for them."""
    new = BinTable(capacity, old.n_special, old.categories, old.has_categories, old.has_links)
    kept = min(capacity, old.capacity)
    new.reserve(old.counts.shape[0], old.counts.shape[2])
    new.width = old.width
    for array in ("size", "special", "kinds", "exact"):
        np.asarray(getattr(new, array))[:] = np.asarray(getattr(old, array))
    if old.has_links:
        np.asarray(new.links)[:] = np.asarray(old.links)
    for array in ("cuts", "centers", "counts"):
        np.asarray(getattr(new, array))[:, :kept] = np.asarray(getattr(old, array))[:, :kept]
    np.asarray(new.counts)[:, capacity:] = np.asarray(old.counts)[:, old.capacity :]
    for f, ids in enumerate(np.asarray(old.ids).tolist()):
        np.asarray(new.ids)[f] = in_pool(ids[: old.size[f]], new.pool)
    return new
