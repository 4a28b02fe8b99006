"""Finding the centroids or categories that a few wild targets have spoilt, such as a 999999999 for "unknown".

Such a target makes the noise look so great that no difference is significant. It cannot be taken out of its
centroid's sums again, but the other centroids are as good as ever. Here `outcomes` has shape (centroids, 3):
the weight that has a target, and the sums of the target and of its square.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from streambin.core.method import Floats
from streambin.core.shrinkage import targets_differ
from streambin.core.target_origin import median

# A spoilt centroid has this many times the mean square of the others, and more squares than all of them.
WILD = 10.0
FEWEST_ROWS = 20.0  # in the others, to tell what is usual
# One that holds this share of the weight and is this wild is a bin of its own. Nothing tells which neighbour
# it is like, and to join either would hide a cut or spoil that bin's mean.
HEAVY, HOPELESS = 0.1, 1000.0
APART = 10.0  # standard deviations at which the search is shown such a centroid


class Spoilt(NamedTuple):
    """The centroids that may hold wild targets, and what the others are like."""

    places: Any
    mean_squares: Floats
    """Theirs, about the `centre`."""
    centre: float
    usual: float
    """The mean square of the others."""

    def stand_in(self, weight: float, side: float) -> Floats:
        """Return the outcomes of a centroid with the usual spread, far above the rest or far below."""
        mean = self.centre + math.copysign(APART * math.sqrt(self.usual), side)
        return np.array([weight, weight * mean, weight * (mean * mean + self.usual)])


def suspects(outcomes: Floats) -> Iterator[Spoilt]:
    """Yield each set of centroids that may be spoilt. Mostly there is none."""
    (held,) = outcomes[:, 0].nonzero()
    weights, totals, squares = outcomes[held].T
    centre = median((totals / weights).tolist())
    squares = np.maximum(squares - centre * (2 * totals - centre * weights), 0.0)
    order = squares.argsort(kind="stable")
    squares_below, weight_below = squares[order].cumsum(), weights[order].cumsum()
    enough = max(HEAVY * weight_below[-1], FEWEST_ROWS)
    for kept in (1 + np.flatnonzero(squares[order[1:]] > squares_below[:-1])).tolist():
        spoilt, usual = order[kept:], squares_below[kept - 1] / weight_below[kept - 1]
        mean_squares = squares[spoilt] / weights[spoilt]
        if weight_below[kept - 1] < enough or mean_squares.min() < WILD * usual:
            continue
        # Beside targets that are all the same, such as zeros, any other would look wild.
        weight, total, square = outcomes[held[order[:kept]]].sum(axis=0).tolist()
        if targets_differ((square - total * (total / weight)) / weight, square, weight):
            yield Spoilt(held[spoilt], mean_squares, centre, usual)


def tamed(outcomes: Floats) -> Iterator[Floats]:
    """Yield the `outcomes` without each set of centroids that may be spoilt."""
    for spoilt in suspects(outcomes):
        rows, weights = outcomes.copy(), outcomes[:, 0]
        rows[spoilt.places] = 0.0
        heavy = weights[spoilt.places] >= HEAVY * weights.sum()
        for j in spoilt.places[heavy & (spoilt.mean_squares > HOPELESS * spoilt.usual)].tolist():
            rows[j] = spoilt.stand_in(weights[j], (-1) ** j)  # so that it is unlike a spoilt neighbour too
        yield rows
