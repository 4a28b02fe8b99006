"""Values from columns that are narrower than a double.

A float32 column holds -999.9 as -999.900024..., which is not the double that the user typed. So a narrow
value becomes the typed number that rounds to it, if there is one, and otherwise the double that it equals.
Everything after that works in doubles alone.
"""

import decimal
import functools
import math
from typing import Any

import numpy as np

from streambin.core.settings import FeatureSettings

NARROW = frozenset([np.float32, np.float16])


def widened(values: Any, own: FeatureSettings, categorical: bool = False) -> Any:
    """Return a NumPy array or scalar of float32 or float16 as doubles, for a feature with these settings."""
    # Any category may have been typed, as may any cut point that is rounded to few digits.
    step = "auto" if categorical or own.categorical is True else getattr(own.method, "round_to", None)
    typed = meanings(own.special, own.cuts or (), values.dtype.type)
    if not isinstance(values, np.ndarray):
        return typed.get(float(values)) or _untyped(values, step)
    if step:
        distinct, places = np.unique(values, return_inverse=True)
        doubles = np.array([_untyped(value, step) for value in distinct], dtype=np.float64)[places]
    else:
        doubles = values.astype(np.float64)
    if typed:
        rounded, numbers = np.array(sorted(typed.items())).T
        places = rounded.searchsorted(values).clip(max=len(rounded) - 1)
        doubles = np.where(rounded[places] == values, numbers[places], doubles)
    return doubles


def narrowed(number: float, kind: Any = np.float32) -> Any:
    """Return a number as a narrow column holds it, or None if it is too large or too small for one."""
    with np.errstate(over="ignore", under="ignore"):
        value = kind(float(number))
    return value if np.isfinite(value) and (value != 0 or number == 0) else None


def single_for(number: float, own: FeatureSettings, categorical: bool = False) -> Any:
    """Return the float32 that is widened to `number`, or None if none is."""
    single = narrowed(number)
    return single if single is not None and widened(single, own, categorical) == number else None


@functools.lru_cache(maxsize=1024)
def meanings(special: tuple[Any, ...], cuts: tuple[float, ...], kind: Any) -> dict[float, float]:
    """Return the narrow values that typed numbers round to, each with the number that it stands for."""
    numbers = [float(value) for value in special if not isinstance(value, str | bool)]
    # Where several round alike, the first wins: a special value that needs no rounding, then any other, then
    # the lowest cut point, since a value at that one is at or below them all.
    exact = [number for number in numbers if float(narrowed(number, kind) or 0.0) == number]
    found: dict[float, float] = {}
    for number in [*exact, *numbers, *cuts]:
        if (value := narrowed(number, kind)) is not None:
            found.setdefault(float(value), number)
    return found


def _untyped(value: Any, step: float | str | None) -> float:
    """Return the multiple of `step`, or with "auto" the shortest decimal, that rounds to a narrow value."""
    double = float(value)
    if isinstance(step, str):
        return double if double.is_integer() else float(np.format_float_scientific(value))
    if not step or not math.isfinite(double / step):
        return double
    multiple = round(round(double / step) * step, _digits(step))
    return multiple if narrowed(multiple, type(value)) == value else double


@functools.lru_cache(maxsize=64)
def _digits(step: float) -> int:
    return -int(decimal.Decimal(repr(step)).as_tuple().exponent)
