"""Cut points that people can read: multiples of a step, or the shortest decimals."""

import decimal
import math
from typing import Any

import numpy as np

from streambin.core.method import Floats

# To ever more digits: to the nearest, then down, then up. Making a context takes longer than using it.
_ROUNDINGS = [
    decimal.Context(digits, rounding).plus
    for digits in range(1, 18)
    for rounding in (decimal.ROUND_HALF_EVEN, decimal.ROUND_FLOOR, decimal.ROUND_CEILING)
]


def nearest(values: Floats, step: float) -> Floats:
    return _multiples(values, step, np.round)


def between(low: Floats, high: Floats, step: float) -> Floats:
    """Return the multiple nearest the middle of each `[low, high)`, or NaN where there is none."""
    found = np.full(len(low), np.nan)
    for rounding in (np.floor, np.round):  # the nearest is `high` itself when both ends are multiples
        cuts = _multiples(low / 2 + high / 2, step, rounding)
        found = np.where((low <= cuts) & (cuts < high), cuts, found)
    return found


def _multiples(values: Floats, step: float, rounding: Any) -> Floats:
    digits = -int(decimal.Decimal(repr(step)).as_tuple().exponent)
    with np.errstate(all="ignore"):
        raw = (rounding(values / step) * step).tolist()
    return np.array([round(value, digits) + 0.0 if math.isfinite(value) else math.nan for value in raw])


def shortest(low: float, high: float) -> float:
    """Return the decimal in `[low, high)` with the fewest digits, and of those the nearest to the middle."""
    if low <= 0 < high:
        return 0.0
    middle = decimal.Decimal(low / 2 + high / 2)
    for rounded in _ROUNDINGS:
        if low <= (cut := float(rounded(middle))) < high:
            return cut
    return low
