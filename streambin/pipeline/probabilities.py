"""What a job works out from each row's probabilities."""

import math
from typing import Any

from streambin.core.limits import LEAST_PROBABILITY

_CELLS_A_UNIT = 256
LAST_CELL = 1700  # past the log odds of the least positive double


def cell_of(probability: float) -> int:
    """Return a number that rises with the probability.

    Equal steps of probability would put all the predictions of a rare event in a few cells. These are 0.008
    of log odds wide at even odds, 0.025 at 0.3%, and wider in the far tails, which naive Bayes does reach.
    """
    last = LAST_CELL
    if not 0 < probability < 1:
        return last if probability >= 1 else -last
    place = _CELLS_A_UNIT * math.asinh(0.5 * math.log(probability / (1 - probability)))
    return int(place + last) - last  # rounded down


def log_loss(probability: float) -> float:
    """Return the loss of the probability that the true class was given."""
    least = LEAST_PROBABILITY
    return -math.log(min(1.0, max(probability, least)))


def likeliest(probabilities: dict[Any, float]) -> Any:
    """Return the class with the highest probability, or the first of several."""
    best, highest = None, -1.0
    for label, probability in probabilities.items():
        if probability > highest:
            best, highest = label, probability
    return best
