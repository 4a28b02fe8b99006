"""Which Python values are numbers, missing, names and labels."""

import datetime
import decimal
import enum
import math
import numbers
import reprlib
from typing import Any

import numpy as np

from streambin.core.limits import MAX_NAME_BYTES
from streambin.errors import BadLabelError, RecordError

Name = str | int | float | bool
# Named, because Cython unrolls a tuple that is written in `isinstance`, and then loses an interrupt there.
REAL = float, numbers.Real, decimal.Decimal
WRITTEN = datetime.date, datetime.time, datetime.timedelta


def as_number(value: Any) -> float | None:
    """Return `value` as a float, NaN if it is missing, or None if it is not a real number."""
    kind = type(value)
    if kind is str or kind is bool:
        return None
    if kind is int or isinstance(value, REAL):
        try:
            return None if kind is np.timedelta64 else float(value)
        except OverflowError:
            return math.inf if value > 0 else -math.inf
    # pandas is optional, so its two null types are known by name.
    return math.nan if value is None or kind.__name__ in ("NAType", "NaTType") else None


def is_missing(value: Any) -> bool:
    number = as_number(value)
    return number is not None and math.isnan(number)


def as_name(value: Any, what: str, refusal: type[RecordError] = RecordError) -> Name:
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
    raise refusal(
        f"{what} must be a bool, a 64-bit number or valid text of at most {MAX_NAME_BYTES} bytes,"
        f" not {reprlib.repr(value)}"
    )


def as_label(value: Any) -> Any:
    """Return a label as a built-in type, or None if it is missing. A date or an interval becomes its text."""
    if type(value) is bool or (type(value) is int and -(2**31) < value < 2**31):
        return value  # the usual labels, which a worker reads for every row
    if isinstance(value, np.generic):  # `item` would give nanoseconds as a number
        value = value.astype(f"{value.dtype.char}8[us]").item() if value.dtype.kind in "mM" else value.item()
    elif hasattr(value, "as_py"):  # Arrow's scalars
        value = value.as_py()
    if is_missing(value):
        return None
    if isinstance(value, enum.Enum):
        value = value.value
    elif isinstance(value, decimal.Decimal):
        value = int(value) if value.is_finite() and value == int(value) else float(value)
    elif isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    elif isinstance(value, WRITTEN) or type(value).__name__ in ("Interval", "Period"):
        value = str(value)
    return as_name(value, "a label", BadLabelError)


def as_category(value: Any) -> Any:
    """Return a category as `as_label` would, so that 1 and 1.0 are one."""
    value = as_label(value)
    return int(value) if type(value) is float and value.is_integer() and abs(value) < 2**63 else value


def listed(names: Any) -> dict[Any, None]:
    """Return names, or one name alone, as an ordered set."""
    return dict.fromkeys([names] if isinstance(names, (str, int, float, np.generic)) else names)


def name_order(name: Name) -> tuple[bool, Name]:
    """Sort key for names of mixed types. Sorting keeps the order of a row's keys out of the results."""
    return isinstance(name, str), name
