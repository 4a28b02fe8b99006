"""The calendar month of each row, for a check over time."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from streambin.core.method import Floats
from streambin.errors import BadTimeError

NO_MONTH = np.iinfo(np.int64).max
_FIRST_YEAR = 366 * 86_400  # A time within it counts something else, such as the month of a year.
_MONTH = re.compile(r"(?:19|20)\d\d([-/.]?)(?:0[1-9]|1[0-2])(\.0)?")


def form_of(values: Iterable[Any]) -> str | None:
    """Return the pattern of times that all name just a month, such as 2024-05 or 202405."""
    forms = set(map(_form, values))
    return forms.pop() if len(forms) == 1 else None


def _form(value: Any) -> str | None:
    # A column of whole numbers with gaps is often written as floats.
    match = _MONTH.fullmatch(f"{value:.15g}" if isinstance(value, float) else str(value).strip())
    return match and f"%Y{match[1]}%m{match[2] or ''}"


def of(times: Floats) -> Any:
    """Return the month of each time in seconds, in UTC and counted from January 1970."""
    missing = np.isnan(times)
    early = times[(times >= 0) & (times < _FIRST_YEAR)]
    if 2 * len(early) > np.count_nonzero(~missing):
        raise BadTimeError(f"the time {early[0]:.15g} is no date: a month needs its year, as in 2024-05")
    seconds = np.floor(np.nan_to_num(times)).astype(np.int64).astype("datetime64[s]")
    return np.where(missing, NO_MONTH, seconds.astype("datetime64[M]").astype(np.int64))


def name(month: int) -> str | None:
    return None if month == NO_MONTH else str(np.datetime64(month, "M"))
