"""Changing the settings of a model that has learned, and undoing a change that fails."""

import contextlib
import copy
from collections.abc import Iterator

import numpy as np

from streambin.core.bins import BinTable
from streambin.core.layout import Layout
from streambin.core.learning import next_refresh, refresh
from streambin.core.settings import Settings
from streambin.core.state import State

MUTABLE = ("output", "method", "max_bins", "halflife", "refresh_every")


@contextlib.contextmanager
def all_or_nothing(state: State) -> Iterator[None]:
    with state.lock:
        before = copy.deepcopy(state)
        try:
            yield
        except BaseException:
            state.become(before)
            raise


def retune(state: State, settings: Settings) -> None:
    """Adopt `settings` at once, or raise ValueError and change nothing."""
    with all_or_nothing(state):
        changed = settings.differences(state.settings)
        if fixed := [name for name in changed if name not in MUTABLE]:
            raise ValueError(
                f"{fixed[0]} is fixed once a model is made: clone({{{fixed[0]!r}: ...}}) gives an empty model"
                " with another"
            )
        state.settings = settings
        state.admit((), (), ())  # checks the limits
        state.codes[:] = [None] * len(state.codes)
        np.copyto(np.asarray(state.layout.growths), Layout(settings.blocks, settings.halflife).growths)
        if "method" in changed or "max_bins" in changed:
            state.bins = _resized(state.bins, max(state.bins.capacity, settings.room[0]))
            for f in state.slots.values():
                refresh(state, f)
            state.bins = _resized(state.bins, settings.room[0])
        for f in state.slots.values() if "refresh_every" in changed or "halflife" in changed else ():
            due = next_refresh(state, f, 0)
            # A half-life that is changed often must not put the refresh off for ever.
            state.due[f] = due if "refresh_every" in changed else min(due, state.due[f])


def _resized(old: BinTable, capacity: int) -> BinTable:
    """Return the bins in a table of another capacity, which is enough for them."""
    new, kept = BinTable(capacity, old.n_special), min(capacity, old.capacity)
    new.reserve(old.counts.shape[0], old.counts.shape[2], old.width)
    np.asarray(new.size)[:], np.asarray(new.special)[:] = old.size, np.asarray(old.special)
    for array in ("cuts", "centers", "counts"):
        np.asarray(getattr(new, array))[:, :kept] = np.asarray(getattr(old, array))[:, :kept]
    np.asarray(new.counts)[:, capacity:] = np.asarray(old.counts)[:, old.capacity :]
    for f, ids in enumerate(np.asarray(old.ids).tolist()):
        free = [i for i in (*ids[old.size[f] :], *range(old.pool, new.pool)) if i < new.pool]
        np.asarray(new.ids)[f] = [i if i < new.pool else free.pop(0) for i in ids[: old.size[f]]] + free
    return new
