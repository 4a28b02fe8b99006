"""Marks by which a state shows that it continued from another. They depend on its rows alone."""

import zlib

import numpy as np

from streambin.core.state import State

# A refresh leaves a mark once the rows have grown by a tenth, so these reach back over 400-fold growth.
GROWTH, MAX_MARKS = 1.1, 64


def mark(state: State) -> None:
    """Note the number of rows, with a checksum of the centroids and of every mark before."""
    rows, checksum = state.marks[-1] if state.marks else (0, 0)
    if state.rows <= GROWTH * rows:
        return
    table = state.centroids
    held = np.arange(np.asarray(table.means).shape[1]) < np.asarray(table.size)[:, None]
    totals = np.asarray(state.totals)
    for part in (np.asarray(table.means)[held], np.asarray(table.counts)[..., 0][held], totals[totals != 0]):
        # Sorted, since the order of the slots is that of a row's keys.
        checksum = zlib.crc32(np.sort(part + 0.0).astype("<f8").tobytes(), checksum)
    state.marks = (*state.marks, (state.rows, checksum))[-MAX_MARKS:]


def restart(state: State) -> None:
    """Begin the marks at the state as it is, whose counts no earlier mark vouches for."""
    state.marks = ()
    mark(state)


def continues(newer: State, older: State) -> bool:
    """Tell whether the last mark of `older` is also the last that `newer` made within as many rows."""
    shared = [one for one in newer.marks if one[0] <= older.rows]
    return bool(shared) and tuple(shared[-1:]) == older.marks[-1:]
