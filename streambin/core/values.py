"""Which Python values are numbers, missing, names and labels."""

import decimal
import math
import numbers
import reprlib
from typing import Any

import numpy as np

from streambin.core.limits import MAX_NAME_BYTES
from streambin.errors import RecordError

Name = str | int | float | bool


def as_number(value: Any) -> float | None:
    """Return `value` as a float, NaN if it is missing, or None if it is not a real number."""
    kind = type(value)
    if kind is str or kind is bool:
        return None
    if kind is int or isinstance(value, (float, numbers.Real, decimal.Decimal)):
        try:
            return None if kind is np.timedelta64 else float(value)
        except OverflowError:
            return math.inf if value > 0 else -math.inf
    # pandas is optional, so its two null types are known by name.
    return math.nan if value is None or kind.__name__ in ("NAType", "NaTType") else None


def is_missing(value: Any) -> bool:
    number = as_number(value)
    return number is not None and math.isnan(number)


def as_name(value: Any, what: str) -> Name:
    """Return a feature name, label or category as the built-in type that a snapshot gives back."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        # msgpack's text is UTF-8, which has no lone surrogates.
        encoded = value.encode(errors="replace")
        if len(encoded) <= MAX_NAME_BYTES and encoded.decode() == value:
            return value if type(value) is str else encoded.decode()  # the same object is found faster
    elif isinstance(value, bool):
        return value
    elif isinstance(value, int) and -(2**63) <= value < 2**64:
        return int(value)
    elif isinstance(value, float) and not math.isnan(value):
        return float(value)
    raise RecordError(
        f"{what} must be a bool, a 64-bit number or valid text of at most {MAX_NAME_BYTES} bytes,"
        f" not {reprlib.repr(value)}"
    )


def name_order(name: Name) -> tuple[bool, Name]:
    """Sort key for names of mixed types. Sorting keeps the order of a row's keys out of the results."""
    return isinstance(name, str), name
