"""A hash of each row that outlasts the saving of its file by another program.

It is taken from the values, and not from their spelling or type: 1.50, "1.5" and a float32 are one number,
and a date is the same as text or as a timestamp. The names and the order of the columns play no part.
Stored positions hold such hashes, so what goes into them must never change.
"""

import datetime
import decimal
import math
import re
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streambin.schema.batch import ColumnBatch
from streambin.schema.message import Message

Hashes = NDArray[np.uint32]

_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(["", "?", "na", "n/a", "nan", "null"], math.nan)
_NUMBER_STARTS = frozenset("0123456789+-.")
_DATE = re.compile(r"(\d{1,4})[-/.](\d\d?)[-/.](\d{1,4})")
_TIMESTAMP = re.compile(r"2[01]\d\d-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d{1,6})?", re.ASCII)
_MIDNIGHT = datetime.time()
_EPOCH = datetime.datetime(1970, 1, 1)
_FLOAT32_WHOLES = 2.0**24
"""Past this a float32 would make neighbouring ids and times equal."""
_TEXTS = 2.0**52
"""The numbers that stand for texts start here, and those for days as far below zero."""
_FEW_ROWS = 64


def of_rows(batch: Sequence[Message]) -> Hashes:
    """Return the hash of each row that could be decoded."""
    if isinstance(batch, ColumnBatch) and len(batch) > _FEW_ROWS:
        sums = np.zeros(len(batch), np.uint32)
        for name in batch.names:
            sums += _mixed(_column(batch, name))
        return sums
    records = [message.record for message in batch if message.record]
    if not records:
        return np.zeros(0, np.uint32)
    numbers = np.array([_as_number(value) for record in records for value in record.values()])
    starts = np.cumsum([0, *map(len, records[:-1])])
    return np.add.reduceat(_mixed(numbers), starts, dtype=np.uint32)


def _column(batch: ColumnBatch, name: Any) -> NDArray[np.float64]:
    numbers = batch.numbers(name, ".").copy()
    if len(others := np.flatnonzero(~np.isfinite(numbers))):
        values, places = batch.distinct(name, others)
        numbers[others] = _as_numbers(values)[places]
    return numbers


def _as_numbers(values: Sequence[Any]) -> NDArray[np.float64]:
    """Do as `_as_number` does, and quickly for timestamps, which differ in every row."""
    if not all(type(value) is str and _TIMESTAMP.fullmatch(value) for value in values):
        return np.array(list(map(_as_number, values)))
    try:
        times = np.array(values, "datetime64[us]")
    except ValueError:  # such as 30 February
        return np.array(list(map(_as_number, values)))
    numbers = times.astype(np.int64) / 1e6
    for place in np.flatnonzero(times == times.astype("datetime64[D]")).tolist():
        numbers[place] = _as_number(values[place])
    return numbers


def _as_number(value: Any) -> float:
    """Return the number that stands for a value, which is NaN for a missing one."""
    kind = type(value)
    if kind is float or kind is decimal.Decimal:
        return float(value)
    if kind is datetime.datetime:
        return _time(value)
    if value is None:
        return math.nan
    text = str(value).strip()
    if text[:1] in _NUMBER_STARTS:
        if date := _DATE.fullmatch(text):
            return _day(*map(int, date.groups()))
        try:
            if text[4:5] == text[7:8] == "-":
                return _time(datetime.datetime.fromisoformat(text))
            return float(text)
        except ValueError:
            pass
    text = text.lower()
    if text in _WORDS:
        return _WORDS[text]
    return _TEXTS + zlib.crc32(text.encode(errors="surrogatepass"))


def _day(*parts: int) -> float:
    """A spreadsheet saves a date in its user's order, so the order must not count."""
    least, middle, year = sorted(parts)
    return -_TEXTS + year * 10_000 + middle * 100 + least


def _time(time: datetime.datetime) -> float:
    if time.time() == _MIDNIGHT and not time.tzinfo:
        return _day(time.year, time.month, time.day)
    return time.timestamp() if time.tzinfo else (time - _EPOCH).total_seconds()


def _mixed(numbers: NDArray[np.float64]) -> Hashes:
    """Return a hash of each number, by SplitMix64. A missing one has 0, as an absent field would."""
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.where(np.abs(numbers) < _FLOAT32_WHOLES, numbers.astype(np.float32), numbers)
        bits = (rounded + 0.0).view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)  # -0.0 becomes 0.0.
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    hashes: Hashes = (bits >> np.uint64(32)).astype(np.uint32)
    hashes[np.isnan(numbers)] = 0
    return hashes
