"""The gradient step that all of a card's weights take, and how long it is."""

import math

from streambin.core.arrays import View

# A weight is stored with its squared slopes, at these two places of one axis.
VALUE, SQUARES = 0, 1
KEPT = 0.9998  # of the squared slopes with each step, so that learning never stops
REMEMBERED = 1 / (1 - KEPT)  # steps, in the long run
MOST_BOOST = 10.0
WORN = 0.7  # the wear at which steps are half as long
LATELY, USUALLY = 0.02, 0.0005  # the gains of the two running means


class Pace:
    """Lengthens the steps while the last few rows are missed by far more than usual, as after a change.

    `lately` and `usually` are means of the probability that the true class did not get.

    It also shortens them while they go round and round one sample, as in a long run of one label, where
    the many corrections would learn that sample by heart. `wear` is a mean of how much had already
    been learned from the rows of the latest steps, in which a row counts by how much it was missed.
    """

    def __init__(self) -> None:
        self.lately = self.usually = 0.5
        self.steps = 0
        self.wear = 0.0

    def freshness(self, miss: float, wear: float) -> float:
        """Count a step on a row that has that `wear`, and return a factor from 0 to 1."""
        self.wear += LATELY * miss * (wear - self.wear)
        return 1 / (1 + (self.wear / WORN) * (self.wear / WORN))

    def boost(self, miss: float) -> float:
        """Count a step, and return how many times longer than usual it should be."""
        self.steps += 1
        self.lately += LATELY * (miss - self.lately)
        self.usually += max(USUALLY, 1.0 / (self.steps + 1)) * (miss - self.usually)
        surge = self.lately / (self.usually + 0.05)
        return min(max(surge * surge, 1.0), MOST_BOOST)


def adagrad(value: float, squares: float, slope: float, rate: float, doubt: float) -> tuple[float, float]:
    """Return a weight and its squared slopes after one step of AdaGrad.

    A weight that has met many or steep slopes takes short steps, so common bins settle while rare ones still
    learn fast. `doubt` is added to the squares, so that the first few rows do not move a weight far.
    """
    squares = squares * KEPT + slope * slope
    return value - rate * slope / math.sqrt(squares + doubt), squares


def softmax(scores: View, chances: View) -> None:
    """Put in `chances` the probabilities that these scores stand for."""
    top, total = -1e308, 0.0
    for c in range(scores.shape[0]):
        top = max(top, scores[c])
    for c in range(scores.shape[0]):
        chances[c] = math.exp(scores[c] - top)
        total += chances[c]
    for c in range(scores.shape[0]):
        chances[c] /= total
