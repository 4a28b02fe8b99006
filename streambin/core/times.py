"""A row's own time, and lengths of time."""

import datetime
import math
import re
import reprlib
from typing import Any

import numpy as np

from streambin.core.values import as_number
from streambin.errors import BadTimeError

UNITS = {"w": 604_800.0, "d": 86_400.0, "h": 3600.0, "m": 60.0, "s": 1.0}
_DURATION = re.compile(r"(\d+\.?\d*|\.\d+)\s*(w|weeks?|d|days?|h|hours?|m|mins?|minutes?|s|secs?|seconds?)")
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
MAX_SECONDS = 1e11
"""The year 5138. A larger number counts milliseconds, microseconds or nanoseconds from 1973 on."""


def seconds(value: Any, field: Any) -> float:
    """Return the epoch seconds that `field` holds, or NaN if they are missing. A time with no zone is UTC."""
    when = value.as_py() if hasattr(value, "as_py") else value
    if isinstance(when, np.datetime64):
        when = when.astype("M8[us]").item()
    elif isinstance(when, str):
        when = _parsed(when.strip())
    if (number := as_number(when)) is not None and not math.isinf(number):
        if abs(number) < MAX_SECONDS:
            return number
        return next((number / per for per in (1e3, 1e6, 1e9) if abs(number / per) < MAX_SECONDS), number)
    if isinstance(when, datetime.date):
        if not isinstance(when, datetime.datetime):
            when = datetime.datetime.combine(when, datetime.time())
        # As plain datetimes, since pandas' own cannot reach from every year to 1970.
        plain = datetime.datetime.combine(when.date(), when.time(), when.tzinfo or datetime.UTC)
        return (plain - _EPOCH).total_seconds()
    raise BadTimeError(
        f"the time {field!r} must be a datetime, ISO 8601 text or a Unix time, not {reprlib.repr(value)}"
    )


def _parsed(text: str) -> Any:
    try:
        return float(text or "nan")
    except ValueError:
        try:
            return datetime.datetime.fromisoformat(text.upper())
        except ValueError:
            return text


def duration(text: str) -> datetime.timedelta | None:
    """Return a length of time written as 7d, 90m or "1.5 hours", or None for any other text."""
    found = _DURATION.fullmatch(text.strip().lower())
    # A capital M may be meant as months.
    length = float(found[1]) * UNITS[found[2][0]] if found and not text.rstrip().endswith("M") else 0.0
    return datetime.timedelta(seconds=length) if 1e-6 <= length < 1e13 else None


def worded(length: datetime.timedelta) -> str:
    """Write a length of time as `duration` reads it, in the largest unit from days down that divides it."""
    total = length.total_seconds()
    unit = next((unit for unit in "dhm" if total % UNITS[unit] == 0), "s")
    return f"{total / UNITS[unit]:.15g}{unit}"
