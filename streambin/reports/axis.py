"""Where a feature's values go on a plot, so that the bulk stays readable whatever the tails do."""

import sys

import numpy as np
from matplotlib import ticker

from streambin.core.method import Floats
from streambin.reports.distribution import Distribution
from streambin.reports.layout import number

CELLS = 48
_TAIL = 0.005
# A range this many times as wide as the bulk would squeeze it into a few bars.
_HEAVY = 9.0
# The tails are shown whole if that makes the range at most this many times as wide.
_WHOLE = 1.5
# Values are divided by this, so that no distance overflows.
_SHRINK = 8.0
_MARGIN = 0.04
_LARGEST = sys.float_info.max


class Axis:
    """Maps values to places from 0 to 1: evenly, or with heavy tails, by logarithm away from the bulk.

    Values far out in a tail are left beyond the ends.
    """

    def __init__(self, distribution: Distribution) -> None:
        means = distribution.means / _SHRINK
        shares = np.array([_TAIL, 0.25, 0.5, 0.75, 1 - _TAIL])
        low, lower, middle, upper, high = (distribution.quantiles(shares) / _SHRINK).tolist()
        if low == high or means[-1] - means[0] <= _WHOLE * (high - low):
            low, high = float(means[0]), float(means[-1])
        # The bulk is measured on its narrower side. Where one value is most of it, by the nearer others.
        halves = [half for half in (middle - lower, upper - middle) if half]
        if halves:
            bulk = 2 * min(halves)
        else:
            distances = np.sort(abs(means - middle))
            bulk = float(distances[(len(means) + 2) // 4])
        finest = float(np.diff(means).min(initial=np.inf))
        self.compressed = bulk > 0 and high - low > max(_HEAVY * bulk, CELLS * finest)
        if not self.compressed:
            self._origin, self._unit = middle, high - low or 1.0
        elif min(lower - low, high - upper) > bulk:
            self._origin, self._unit = middle, bulk
        elif lower - low < high - upper:  # a tail on one side only: the scale starts at the other
            self._origin, self._unit = low, lower - low or middle - low or bulk / 2
        else:
            self._origin, self._unit = high, high - upper or high - middle or bulk / 2
        self._low, self._high = low * _SHRINK, high * _SHRINK
        first, last = self._stretch(np.array([self._low, self._high])).tolist()
        margin = _MARGIN * (last - first) or 1.0
        self._start, self._length = first - margin, last - first + 2 * margin

    def places(self, values: Floats) -> Floats:
        places: Floats = (self._stretch(values) - self._start) / self._length
        return places.clip(0, 1)

    def values(self, places: Floats) -> Floats:
        stretched = self._start + places * self._length
        with np.errstate(over="ignore"):
            offsets = (np.sinh(stretched) if self.compressed else stretched) * self._unit
            values: Floats = ((self._origin + offsets) * _SHRINK).clip(-_LARGEST, _LARGEST)
        return values

    def ticks(self) -> tuple[Floats, list[str]]:
        """Return the places and labels of a few round values."""
        low, high = self._low, self._high
        values = []
        if not self.compressed and 1e-300 < high - low < 1e300:
            values = [
                float(number(x, 15)) for x in ticker.MaxNLocator(6, steps=[1, 2, 5]).tick_values(low, high)
            ]
            first, last = self.values(np.array([0.0, 1.0]))
            values = [value for value in values if first <= value <= last]
        if len(values) < 2:
            around = [
                self.values(np.array([at - 0.05, at + 0.05])).tolist() for at in np.linspace(0.05, 0.95, 6)
            ]
            values = [_roundest(min(max(a, low), high), max(min(b, high), low)) for a, b in around]
        values = sorted(set(values))
        while len(values) > 2 and len(values) * max(len(number(value, 17)) + 2 for value in values) > 64:
            values = values[::2]
        return self.places(np.array(values)), [number(value, 17) for value in values]

    def _stretch(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            offsets: Floats = ((values / _SHRINK - self._origin) / self._unit).clip(-_LARGEST, _LARGEST)
        return np.arcsinh(offsets) if self.compressed else offsets.clip(-1e6, 1e6)


def _roundest(low: float, high: float) -> float:
    """Return a number of few digits between the two."""
    if low <= 0 <= high:
        return 0.0
    rounded = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 18))
    return next((value for value in rounded if low <= value <= high), low)
