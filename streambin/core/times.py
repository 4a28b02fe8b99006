"""A row's own time, and lengths of time.

Some values do not say how they are meant. 45322 may count Excel's days or elapsed seconds, and 01/02/2024 has
two readings. Such a value is read by the *form* of its column, which is one of the words below or a pattern
of `strptime`, and is refused while that is not known.
"""

import collections
import datetime
import math
import re
import reprlib
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from streambin.core import written_dates
from streambin.core.values import as_number
from streambin.core.written_dates import DAY_FIRST, MONTH_FIRST
from streambin.errors import BadTimeError

SECONDS, EXCEL, DIGITS = "seconds", "excel", "digits"
"""The forms of a column of numbers: Unix times or elapsed seconds, Excel's days, dates such as 20240131."""
_ORDERS = DAY_FIRST, MONTH_FIRST
FORMS = SECONDS, EXCEL, DIGITS, *_ORDERS

UNITS = {"w": 604_800.0, "d": 86_400.0, "h": 3600.0, "m": 60.0, "s": 1.0}
_DURATION = re.compile(r"(\d+\.?\d*|\.\d+)\s*(w|weeks?|d|days?|h|hours?|m|mins?|minutes?|s|secs?|seconds?)")
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_DAY = UNITS["d"]
MAX_SECONDS = 1e11
"""The year 5138. A larger number counts milliseconds, microseconds or nanoseconds from 1973 on."""
_MAX_ELAPSED = 1e8
"""Three years. A present below this is taken to count from 0."""
_NEAR = 120 * _DAY
_EXCEL_EPOCH = 25_569  # Excel's number for 1 January 1970
_EXCEL_DAYS = 20_000, 70_000  # 1954 to 2091
_FIRST_YEAR, _END_YEAR = 1900, 2100
_DIGITS_OF_DATES = 8, 12, 14  # down to the day, the minute and the second
_NUMPY_TIMES = np.datetime64, np.timedelta64
_BULK = 0.8
_TOO_MANY_FOR_CHANCE = 5


class Seconds(float):
    """A time that has been read already, so that a model takes it as it is."""

    __slots__ = ()


class UnreadableTimeError(BadTimeError):
    """A value is no time, or is not in the form of its column."""


class UnclearTimeError(BadTimeError):
    """A time has more than one reading. `forms` are those that would settle it."""

    def __init__(self, field: Any, value: Any, doubt: str, forms: Sequence[str]) -> None:
        super().__init__(field, value, doubt, forms)
        self.doubt, self.forms = doubt, forms
        self.cause = f"the time {field!r} is {reprlib.repr(value)}, which {doubt}"

    def __str__(self) -> str:
        elapsed = ", or a timedelta for elapsed time" if SECONDS in self.forms else ""
        return f"{self.cause}: give a datetime or text such as '2024-01-31 14:05'{elapsed}"


def seconds(value: Any, field: Any, form: str | None = None, present: float = math.nan) -> float:
    """Return the epoch seconds that `field` holds, or NaN if they are missing. A time with no zone is UTC.

    A model keeps no `form`, and gives its `present`. That shows whether its numbers count seconds from 0.
    """
    if type(value) is Seconds:
        return float(value)
    when = _plain(value)
    has_pattern = form is not None and form not in FORMS
    if type(when) is float:
        if math.isnan(when):
            return when
        if not has_pattern and not math.isinf(when):
            return _from_number(when, value, field, form, present)
    try:
        if has_pattern and type(when) in (str, float):
            return _since_epoch(datetime.datetime.strptime(_as_typed(value, when), str(form)))
        if isinstance(when, str):
            return _since_epoch(written_dates.read(when, form if form in _ORDERS else None))
        if isinstance(when, datetime.date):
            return _since_epoch(when)
    except written_dates.UnclearOrderError:
        doubt = "does not show which number is the day"
        raise UnclearTimeError(field, value, doubt, _ORDERS) from None
    except written_dates.OtherOrderError:
        doubt = "has its day and month the other way round from its column"
        raise UnclearTimeError(field, value, doubt, _ORDERS) from None
    except written_dates.UnknownZoneError:
        doubt = "names a zone whose offset is not known; write one such as +05:30"
        raise BadTimeError(f"the time {field!r} is {value!r}, which {doubt}") from None
    except ValueError:
        raise _unreadable(value, field, form) from None
    if isinstance(when, datetime.timedelta):
        return when.total_seconds()
    raise _unreadable(value, field, form)


def column(values: Sequence[Any], field: Any, present: float) -> list[float]:
    """Return the seconds of a frame's column. A date such as 31/01/2024 shows how to read the others."""
    order = None
    found: list[float] = []
    for value in values:
        try:
            time = seconds(value, field, order, present)
        except UnclearTimeError:
            form = None if order else form_of_column(set(map(str, values)))
            if form not in _ORDERS:
                raise
            order = form
            found = [seconds(earlier, field, order, present) for earlier in values[: len(found)]]
            time = seconds(value, field, order, present)
        found.append(time)
        if not math.isnan(time):
            present = time
    return found


def form_shown(value: Any) -> str | None:
    """Return the form that one value speaks for. ISO 8601 text, and a value in doubt, speak for none."""
    when = _plain(value)
    if isinstance(when, str):
        return written_dates.order_shown(when)
    if not isinstance(when, float) or not math.isfinite(when) or _other_meaning(when):
        return None
    return SECONDS if _spelt_date(when) is None else DIGITS


def needs_form(value: Any) -> bool:
    """Tell whether a value cannot be read unless the form of its column is known."""
    when = _plain(value)
    if isinstance(when, str):
        return written_dates.needs_order(when)
    return isinstance(when, float) and _other_meaning(when) is not None


def form_of_column(values: Collection[Any]) -> str | None:
    """Return the form that the bulk of a column's distinct values speak for, if there is one."""
    votes = collections.Counter(filter(None, map(form_shown, values)))
    unclear = sum(map(needs_form, values))
    if not votes or 2 * (votes.total() + unclear) < len(values):  # Strays among ISO dates prove nothing.
        return None
    [(form, count)] = votes.most_common(1)
    if form in _ORDERS:
        return form if count >= _BULK * (votes[DAY_FIRST] + votes[MONTH_FIRST]) else None
    # Elapsed seconds pass through the numbers that may be dates, but do not stay among them.
    if form == DIGITS:
        return form if count > unclear else None
    return form if unclear < _BULK * (count + unclear) else None


def doubt_of_column(values: Collection[Any], field: Any) -> UnclearTimeError | None:
    """Return the doubt about distinct values that each pass for a Unix time, but all spell dates as well."""
    numbers = [number for number in map(_plain, values) if isinstance(number, float) and number >= 1e9]
    if len(numbers) < _TOO_MANY_FOR_CHANCE:
        return None
    for length, pattern in (10, "%Y%m%d%H"), (17, "%Y%m%d%H%M%S%f"):
        hours = (number // 10 ** (length - 10) for number in numbers)
        if all(1e9 <= hour < 1e10 and _spelt_date(hour * 100) is not None for hour in hours):
            doubt = "may be the digits of a date or a Unix time"
            return UnclearTimeError(field, next(iter(values)), doubt, (pattern, SECONDS))
    return None


def _plain(value: Any) -> Any:
    """Return a value as a float, as text with no padding, or as one of Python's dates, if it is any."""
    if type(value) is float:
        return value
    when = value.as_py() if hasattr(value, "as_py") else value
    if isinstance(when, str):
        when = when.strip()
        if when[4:5] == "-" and when[:4].isdecimal():  # ISO 8601 is too common to pay for an exception.
            return when
        try:
            return float(when or "nan")
        except ValueError:
            return when
    if isinstance(when, _NUMPY_TIMES):
        when = when.astype(f"{when.dtype.char}8[us]").item()
    number = as_number(when)
    return when if number is None else number


def _as_typed(value: Any, plain: str | float) -> str:
    """Return the text for a pattern. A cell keeps its leading zeros."""
    if isinstance(value, str | int):
        return str(value).strip()
    return str(plain).removesuffix(".0")


def _since_epoch(when: datetime.date) -> float:
    if not isinstance(when, datetime.datetime):
        when = datetime.datetime.combine(when, datetime.time())
    # As plain datetimes, since pandas' own cannot reach from every year to 1970.
    plain = datetime.datetime.combine(when.date(), when.time(), when.tzinfo or datetime.UTC)
    return (plain - _EPOCH).total_seconds()


def _from_number(number: float, value: Any, field: Any, form: str | None, present: float) -> float:
    if form is None or form == SECONDS:  # No date is spelt with as many digits as today's Unix times have.
        if _MAX_ELAPSED <= number < MAX_SECONDS:
            return number
        if 1e12 <= number < 1e13:
            return number / 1e3
    if form == EXCEL:
        return round((number - _EXCEL_EPOCH) * _DAY, 3)  # Excel keeps milliseconds.
    unix = _as_unix_time(number)
    if form == SECONDS:
        return unix
    if (date := _spelt_date(number)) is not None:
        # Seconds that count up come to such numbers too. Dates in 1970 are as near, but fall on midnights.
        is_counting = abs(unix - present) < _NEAR and present % _DAY != 0
        return unix if is_counting else date
    if form == DIGITS:
        raise _unreadable(value, field, form)
    counts_from_zero = abs(present) < _MAX_ELAPSED
    if not counts_from_zero and (other := _other_meaning(number)):
        meaning, other_form = other
        raise UnclearTimeError(field, value, f"may be {meaning} or elapsed seconds", (other_form, SECONDS))
    return unix


def _as_unix_time(number: float) -> float:
    if abs(number) < MAX_SECONDS:
        return number
    for per_second in 1e3, 1e6, 1e9:
        if abs(number / per_second) < MAX_SECONDS:
            return number / per_second
    return number


def _spelt_date(number: float) -> float | None:
    """Return the seconds of the date that a number spells, as 20240131 and 20240131140500 do."""
    if number < _FIRST_YEAR * 10_000 or not number.is_integer():
        return None
    digits = str(int(number))
    if len(digits) not in _DIGITS_OF_DATES or not _FIRST_YEAR <= int(digits[:4]) < _END_YEAR:
        return None
    try:
        return _since_epoch(datetime.datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}"))
    except ValueError:
        return None


def _other_meaning(number: float) -> tuple[str, str] | None:
    """Return what else than elapsed seconds a small number may well be, with the form that reads it so."""
    if _EXCEL_DAYS[0] <= number < _EXCEL_DAYS[1]:
        return "a date in Excel's days", EXCEL
    if not number.is_integer():
        return None
    if _FIRST_YEAR <= number < _END_YEAR:
        return "a year", "%Y"
    if _FIRST_YEAR <= number // 100 < _END_YEAR and 1 <= number % 100 <= 12:
        return "a year and a month", "%Y%m"
    if _FIRST_YEAR <= number // 10_000 < _END_YEAR and _spelt_date(number) is None:
        return "a mistyped date", DIGITS
    return None


def _unreadable(value: Any, field: Any, form: str | None) -> UnreadableTimeError:
    if form == DIGITS:
        wanted = "a date such as 20240131, like the rest of its column"
    elif form is not None and form not in FORMS:
        wanted = f"a date in the form {form}"
    else:
        wanted = "a date with a year, a month and a day, such as 2024-01-31 14:05, or a Unix time"
    return UnreadableTimeError(f"the time {field!r} must be {wanted}, not {reprlib.repr(value)}")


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
