"""Marks by which a state shows that it continued from another. They depend on its rows alone.

A mark is a number of rows, and a checksum of the counts at that moment and of every mark before. Two states
that have a mark in common therefore learned the same rows up to it, wherever each was saved.
"""

import heapq
import zlib

import numpy as np

from streambin.core.state import State
from streambin.core.values import Name, name_order

# A refresh leaves a mark once the rows have grown by a tenth, so these reach back over a growth of 80 times.
GROWTH, MAX_MARKS = 1.1, 48
FEATURES = 16  # enough to tell two streams apart; all of a wide model's would stall a row


def mark(state: State) -> None:
    """Note the number of rows, with a checksum of some centroids and of every mark before."""
    rows, checksum = state.marks[-1] if state.marks else (0, 0)
    if state.rows <= GROWTH * rows:
        return
    totals = np.asarray(state.totals)
    parts = totals[totals != 0], state.centroids.listed([state.slots[name] for name in _first_names(state)])
    checksum = zlib.crc32((np.concatenate(parts) + 0.0).astype("<f8").tobytes(), checksum)
    state.marks = (*state.marks, (state.rows, checksum))[-MAX_MARKS:]


def _first_names(state: State) -> list[Name]:
    try:  # names of one type need no key, which takes most of a wide model's time here
        return heapq.nsmallest(FEATURES, state.slots)
    except TypeError:
        return heapq.nsmallest(FEATURES, state.slots, key=name_order)


def restart(state: State) -> None:
    """Begin the marks at the state as it is, whose counts no earlier mark vouches for."""
    state.marks = ()
    mark(state)


def continues(newer: State, older: State) -> bool:
    """Tell whether the last mark of `older` is also the last that `newer` made within as many rows."""
    shared = [one for one in newer.marks if one[0] <= older.rows]
    return bool(shared) and tuple(shared[-1:]) == older.marks[-1:]
