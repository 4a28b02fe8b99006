"""How many rows a model's weights are worth as evidence."""

import math

from streambin.core.arrays import filled, grown

# The columns of `sums`.
ROWS, FRACTIONS, WEIGHTS, SQUARES = 0, 1, 2, 3
N_SUMS = 4
# So few fractions among a class's weights are strays, and leave the whole numbers their meaning.
STRAY_SHARE = 0.01


class Weighting:
    """Keeps `unit`, the weight that is as much evidence as one plain row.

    A weight of 3 says that a row came three times, so while weights are whole numbers the unit is 1.
    Fractional weights only say how much rows matter beside each other. Their scale then means nothing, and
    uneven ones are less evidence than even ones. Counts are divided by the unit before any test of
    significance or any smoothing, which turns them into the effective number of rows.

    `sums` has shape (classes, 4), or one line for a numeric target. For the labelled rows it holds their
    number, the number with a fractional weight, the weights and their squares. They fade as the counts do.
    """

    def __init__(self) -> None:
        self.sums = filled((1, N_SUMS), 0.0)
        self.unit = 1.0
        self.has_fractions = False

    def reserve(self, classes: int) -> None:
        if classes > self.sums.shape[0]:
            self.sums = grown(self.sums, (classes, N_SUMS), 0.0)

    def add(self, label: int, weight: float, scale: float) -> None:
        """Count a row of the class at the place `label`, `scale` times."""
        self.sums[label, ROWS] += scale
        self.sums[label, WEIGHTS] += scale * weight
        self.sums[label, SQUARES] += scale * weight * weight
        if weight != 1.0 and weight != math.floor(weight):
            self.sums[label, FRACTIONS] += scale
            self.has_fractions = True
        if self.has_fractions:
            self.update()

    def fade(self, scale: float) -> None:
        for c in range(self.sums.shape[0]):
            for k in range(self.sums.shape[1]):
                self.sums[c, k] /= scale
        self.update()

    def update(self) -> None:
        """Find the unit from the sums.

        A class's unit is its squares over its weights (Kish). A test of class shares leans most on the
        rarest classes, so their units count most in the model's (Rao and Scott's first-order correction).
        """
        whole, present, relative = 0.0, 0, False
        self.has_fractions = False
        for c in range(self.sums.shape[0]):
            if self.sums[c, FRACTIONS] > 0:
                self.has_fractions = True
            if self.sums[c, WEIGHTS] > 0 and self.sums[c, SQUARES] > 0:
                whole += self.sums[c, WEIGHTS]
                present += 1
                if self.sums[c, FRACTIONS] > STRAY_SHARE * self.sums[c, ROWS]:
                    relative = True
        if not relative:
            self.unit = 1.0
            return
        unit = 0.0
        for c in range(self.sums.shape[0]):
            if self.sums[c, WEIGHTS] > 0 and self.sums[c, SQUARES] > 0:
                say = (1 - self.sums[c, WEIGHTS] / whole) / (present - 1) if present > 1 else 1.0
                unit += say * (self.sums[c, SQUARES] / self.sums[c, WEIGHTS])
        self.unit = min(max(unit, 1e-100), 1e100)

    def unit_if_sampled(self) -> float:
        """Return what the unit would be if every weight were fractional."""
        other = Weighting()
        other.reserve(self.sums.shape[0])
        for c in range(self.sums.shape[0]):
            for k in range(self.sums.shape[1]):
                other.sums[c, k] = self.sums[c, k]
            other.sums[c, FRACTIONS] = self.sums[c, ROWS]
        other.update()
        return other.unit
