"""Times and decimals, from the integers that a message stores. A time that Python cannot hold is text."""

import datetime
import decimal

import numpy as np

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
LOCAL_EPOCH = EPOCH.replace(tzinfo=None)
_TICKS_IN_A_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_MICROSECONDS_IN_A_DAY = 86_400 * 10**6
_NOT_A_TIME = -(2**63)  # NumPy keeps this one for itself.


def timestamp(ticks: int, unit: str, epoch: datetime.datetime = EPOCH) -> datetime.datetime | str:
    microseconds, finer = divmod(ticks * 10**6, _TICKS_IN_A_SECOND[unit])
    if not finer:
        try:
            return epoch + datetime.timedelta(microseconds=microseconds)
        except OverflowError:
            pass
    seconds, rest = divmod(ticks, _TICKS_IN_A_SECOND[unit])
    if not _NOT_A_TIME < seconds < 2**63:
        raise ValueError(f"{seconds} seconds are no time")
    digits = len(str(_TICKS_IN_A_SECOND[unit])) - 1
    return f"{np.datetime64(seconds, 's')}.{rest:0{digits}}{'Z' if epoch.tzinfo else ''}"


def date(days: int) -> datetime.date | str:
    try:
        return LOCAL_EPOCH.date() + datetime.timedelta(days)
    except OverflowError:
        return str(np.datetime64(days, "D"))


def time_of_day(microseconds: int) -> datetime.time | str:
    if 0 <= microseconds < _MICROSECONDS_IN_A_DAY:
        return (LOCAL_EPOCH + datetime.timedelta(microseconds=microseconds)).time()
    seconds, rest = divmod(abs(microseconds), 10**6)
    sign = "-" if microseconds < 0 else ""
    return f"{sign}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{rest:06}"


def scaled(unscaled: bytes, scale: int) -> decimal.Decimal:
    """Return a decimal with all its digits. Arithmetic would round it to the context's precision."""
    return decimal.Decimal(f"{int.from_bytes(unscaled, signed=True)}e{-scale}")
