"""Finding the centroids that a few wild targets have spoilt, such as a 999999999 that stands for "unknown".

Such a target makes the noise look so great that no cut is significant. It cannot be taken out of its
centroid's sums again, but the other centroids are as good as ever.
"""

import math
from collections.abc import Iterator

import numpy as np

from streambin.core.method import Floats
from streambin.core.origin import median

# A spoilt centroid has this many times the mean square of the others, and more squares than all of them.
WILD = 10.0
FEWEST_ROWS = 20.0  # in the others, to tell what is usual
# One that holds this share of the weight and is this wild is a bin of its own. Nothing tells which neighbour
# it is like, and to join either would hide a cut or spoil that bin's mean.
HEAVY, HOPELESS = 0.1, 1000.0
APART = 10.0  # standard deviations at which the search is shown such a centroid


def tamed(outcomes: Floats) -> Iterator[Floats]:
    """Yield the `outcomes` without each set of centroids that may be spoilt. Mostly there is none.

    A row holds a centroid's weight that has a target, and its sums of the target and of the square.
    """
    (held,) = outcomes[:, 0].nonzero()
    weights, totals, squares = outcomes[held].T
    centre = median((totals / weights).tolist())
    squares = np.maximum(squares - centre * (2 * totals - centre * weights), 0.0)
    order = squares.argsort(kind="stable")
    squares_below, weight_below = squares[order].cumsum(), weights[order].cumsum()
    heavy = HEAVY * weight_below[-1]
    enough = max(heavy, FEWEST_ROWS)
    for kept in (1 + np.flatnonzero(squares[order[1:]] > squares_below[:-1])).tolist():
        spoilt, usual = order[kept:], squares_below[kept - 1] / weight_below[kept - 1]
        mean_squares = squares[spoilt] / weights[spoilt]
        if weight_below[kept - 1] < enough or mean_squares.min() < WILD * usual:
            continue
        # Beside targets that are all the same, such as zeros, any other would look wild.
        weight, total, square = outcomes[held[order[:kept]]].sum(axis=0).tolist()
        if not square - total * (total / weight) > 1e-13 * square:
            continue
        rows = outcomes.copy()
        rows[held[spoilt]] = 0.0
        for j in spoilt[(weights[spoilt] >= heavy) & (mean_squares > HOPELESS * usual)]:
            mean = centre + (-1) ** j * APART * math.sqrt(usual)  # unlike a spoilt neighbour too
            rows[held[j]] = weights[j] * np.array([1.0, mean, mean * mean + usual])
        yield rows
