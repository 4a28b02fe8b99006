"""Changing the settings of a model that has learned, and taking features or classes out of it."""

import dataclasses
from collections.abc import Collection

import numpy as np

from streambin.core import state_copies
from streambin.core.bins import BinTable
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
)


def retuned(old: State, settings: Settings) -> State:
    """Return a copy on which `settings` have taken effect, or raise ValueError."""
    changed = settings.differences(old.settings)
    for name in changed:
        if name not in MUTABLE and name != "blocks":  # the blocks follow from the other settings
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
    if settings.numeric_target == old.settings.numeric_target:
        # At first with the bins' old room, which a new `max_bins` may not give them.
        like = dataclasses.replace(settings, usual=old.settings.usual, by_feature=old.settings.by_feature)
        state = state_copies.part(old, [*old.slots, *old.text], settings=like)
    else:  # only before any row
        state = State(settings)
    state.settings = settings
    state.clock.tune(*settings.ageing)
    state.admit((), (), settings.classes or ())  # which also checks the limits
    if settings.timed != old.settings.timed or settings.auto != old.settings.auto:
        rescale(state)  # to the new limits
    if "method" in changed or "max_bins" in changed or ("event" in changed and settings.rules):
        state.bins = _resized(state.bins, max(state.bins.capacity, settings.room[0]))
        for f in state.slots.values():
            refresh(state, f)
        state.bins = _resized(state.bins, settings.room[0])
    if "refresh_every" in changed:
        for f in state.slots.values():
            state.due[f] = next_refresh(state, f, 0)
    elif "halflife" in changed:  # one that is changed often must not put the refresh off for ever
        for f in state.slots.values():
            state.due[f] = min(next_refresh(state, f, 0), state.due[f])
    return state


def without(old: State, features: Collection[Name], classes: Collection[Name], settings: Settings) -> State:
    """Return a copy that never knew these features, and in which the rows of these classes had no label."""
    kept = [name for name in (*old.slots, *old.text) if name not in features]
    state = state_copies.part(old, kept, classes, settings)
    if classes:
        for f in state.slots.values():
            refresh(state, f)
    return state


def _resized(old: BinTable, capacity: int) -> BinTable:
    """Return the bins in a table of another capacity, which is enough for them."""
    new = BinTable(capacity, old.n_special, old.categories, old.has_categories)
    kept = min(capacity, old.capacity)
    new.reserve(old.counts.shape[0], old.counts.shape[2])
    new.width = old.width
    for array in ("size", "special", "kinds", "exact"):
        np.asarray(getattr(new, array))[:] = np.asarray(getattr(old, array))
    for array in ("cuts", "centers", "counts"):
        np.asarray(getattr(new, array))[:, :kept] = np.asarray(getattr(old, array))[:, :kept]
    np.asarray(new.counts)[:, capacity:] = np.asarray(old.counts)[:, old.capacity :]
    for f, ids in enumerate(np.asarray(old.ids).tolist()):
        np.asarray(new.ids)[f] = in_pool(ids[: old.size[f]], new.pool)
    return new
