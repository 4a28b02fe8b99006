"""Dates as people write them. dateutil reads them, and this keeps it from guessing."""

import datetime
import functools
import re
from typing import Any

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"

_YEAR_FIRST = re.compile(r"(?<![\d:])(\d{4})([-/.])(\d\d?)\2(\d\d?)(?!\d)")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_DOTTED_CLOCK = re.compile(r"(?<= )\d\d?\.\d\d(?:\.\d\d)?(?= |$)")  # 14.05 would pass for a part of an hour
_WORD = re.compile(r"[^\W\d]+")
# dateutil reads GMT+1 as POSIX does, which is an hour behind. People and JavaScript mean an hour ahead.
# It also refuses the name that Go writes after an offset.
_BESIDE_AN_OFFSET = re.compile(r"(?i:GMT|UTC) ?(?=[-+]\d)|(?<= [-+]\d{4}) [A-Z]+$")
_HOURS_OF_ZONES = {"UT": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5}
_HOURS_OF_ZONES |= {"MST": -7, "MDT": -6, "PST": -8, "PDT": -7}  # all that RFC 2822 names, with GMT
_FIRST_SHORT_YEAR = 1969  # as in POSIX


class UnclearOrderError(ValueError):
    """A date does not show which of its numbers is the day."""


class OtherOrderError(ValueError):
    """A date has its day and month the other way round from its column."""


class UnknownZoneError(ValueError):
    """A zone is named by letters, such as IST, that stand for different offsets in different countries."""


def read(text: str, order: str | None) -> datetime.datetime:
    """Return the moment that a text names, or raise ValueError. It must have a year, a month and a day.

    `order` is DAY_FIRST or MONTH_FIRST if that is known of the column. Without it, a date is read only if it
    can be read in one way.
    """
    try:
        return datetime.datetime.fromisoformat(text.upper())
    except ValueError:
        return _read_other(text, order)


def order_shown(text: str) -> str | None:
    """Return the order of day and month that a text proves, as 31/01/2024 does and 01/02/2024 does not."""
    found = _YEAR_LAST.search(text)
    if found is None:
        return None
    first, second = int(found[1]), int(found[3])
    if first <= 12 < second:
        return MONTH_FIRST
    if second <= 12 < first and len(found[4]) == 4:  # 24/01/31 may as well start with its year.
        return DAY_FIRST
    return None


def needs_order(text: str) -> bool:
    """Tell whether a text is a date that cannot be read unless its column's order is known."""
    found = _YEAR_LAST.search(text)
    return found is not None and order_shown(text) is None and not _is_dotted(found)


def _is_dotted(found: re.Match[str]) -> bool:
    """The countries that write 01.02.2024 all put the day first."""
    return found[2] == "." and len(found[4]) == 4


@functools.lru_cache(maxsize=4096)  # dateutil is slow, and a column repeats its dates
def _read_other(text: str, order: str | None) -> datetime.datetime:
    parser = _parser()
    if found := _YEAR_FIRST.search(text):
        date = datetime.date(int(found[1]), int(found[3]), int(found[4]))
    elif found := _YEAR_LAST.search(text):
        date = _year_last(found, order)
    elif any(map(parser.info.month, _WORD.findall(text))):
        text = _with_colons(text)
        moment = _parsed(text, datetime.date(1, 1, 1))
        # What a text lacks is taken from the default, so only another default shows whether it has a day.
        if moment.year == 1 or (moment.day == 1 and _parsed(text, datetime.date(1, 1, 2)).day == 2):
            raise ValueError("it lacks a year or a day")
        return moment
    else:
        raise ValueError("it has no date")

    in_iso_order = _with_colons(f"{text[: found.start()]}{date}{text[found.end() :]}")
    try:
        return datetime.datetime.fromisoformat(in_iso_order)  # a short cut, which is 50 times as fast
    except ValueError:
        return _parsed(in_iso_order, date)


def _year_last(found: re.Match[str], order: str | None) -> datetime.date:
    first, second, year = int(found[1]), int(found[3]), int(found[4])
    if len(found[4]) == 2:
        year = _full_year(year)
    shown = order_shown(found[0])
    if order is None and _is_dotted(found):
        order = DAY_FIRST
    if order and shown and order != shown:
        raise OtherOrderError
    order = order or shown
    if order is None and (first != second or len(found[4]) == 2):
        raise UnclearOrderError
    return datetime.date(year, first, second) if order == MONTH_FIRST else datetime.date(year, second, first)


def _with_colons(text: str) -> str:
    return _DOTTED_CLOCK.sub(lambda clock: clock[0].replace(".", ":"), text)


def _full_year(year: int) -> int:
    return _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100


def _parsed(text: str, default: datetime.date) -> datetime.datetime:
    midnight = datetime.datetime.combine(default, datetime.time())
    try:
        moment: datetime.datetime = _parser().parse(_BESIDE_AN_OFFSET.sub("", text), midnight, tzinfos=_zone)
    except ArithmeticError as error:  # a number that is too long for it
        raise ValueError(error) from None
    return moment


def _zone(name: str | None, offset: int | None) -> datetime.tzinfo:
    """Left to itself, dateutil would look a name up in the settings of the machine, or pass over it."""
    if offset is None and name is not None:
        if name not in _HOURS_OF_ZONES:
            raise UnknownZoneError(name)
        offset = 3600 * _HOURS_OF_ZONES[name]
    return datetime.timezone(datetime.timedelta(seconds=offset or 0))


@functools.cache
def _parser() -> Any:
    from dateutil import parser  # Most columns never need it.

    class Timeless(parser.parserinfo):  # type: ignore[misc]
        def convertyear(self, year: int, century_specified: bool = False) -> int:
            """dateutil's own goes by today's date, so a row would be read otherwise in another year."""
            return year if century_specified or year >= 100 else _full_year(year)

    return parser.parser(Timeless())
