"""Telling from its name alone that a field identifies a row or says when it happened.

A bin in place of such a value is of no use, and the output could not be joined back to its source. A name
that could as well be a measurement's, such as `response_time` or `id_checks`, does not count.
"""

import functools
import re
from typing import Any

# Words end at a separator, and where the letter case changes, as in orderId and HTTPTime.
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")

_IDS = frozenset(["id", "uid", "uuid", "guid"])
# A database folds userId to userid. Only a known noun tells that from humid, and id_user from id_checks.
_THINGS = (
    "account|card|client|customer|device|event|invoice|item|loan|merchant|message|order|patient|payment"
    "|product|record|request|row|sensor|session|transaction|txn|user"
)
_ID_OF_A_THING = re.compile(f"(.* )?({_THINGS})id|id ({_THINGS})")
_MOMENTS = frozenset(["timestamp", "datetime", "unixtime", "eventtime", "date", "ts"])
_BEFORE_TIME = re.compile(
    "event|date|unix|epoch|start|end|created?|creation|updated?|order|payment|purchase|trans|transaction|txn"
)
_PAST_TENSE = re.compile(".*[^e]ed")  # but not speed
_IRREGULAR_VERBS = frozenset(["sent", "paid", "seen", "sold", "due", "starts", "ends", "expires"])
_UNITS = frozenset(["utc", "s", "ms", "us", "ns", "millis"])
# These make a flag, a count or a span of an id or a time, as in has_id and days_since_start_date.
_MEASURING = frozenset(["has", "is", "n", "num", "count", "per", "since", "until", "days", "missing"])
_AVERAGES = frozenset(["avg", "average", "mean", "median", "total"])


def words(name: Any) -> list[str]:
    return [word.lower() for word in _BETWEEN_WORDS.split(str(name)) if word]


@functools.lru_cache(maxsize=4096)
def is_id_or_time(name: Any, nested: bool) -> bool:
    """Tell whether a name plainly says id or time. Of a `nested` record's path, the last part decides."""
    found = words(str(name).rpartition(".")[2] if nested else name)
    if not found or found[0] in _AVERAGES or not _MEASURING.isdisjoint(found):
        return False
    if found[-1] in _IDS or _ID_OF_A_THING.fullmatch(" ".join(found)) or found == ["time"]:
        return True
    return _is_moment(found[:-1] if found[-1] in _UNITS else found)


def is_version(name: Any) -> bool:
    """Tell whether a name is like `schema_version`, which a sender puts in every kind of message."""
    return words(name)[-1:] in (["version"], ["v"])


def _is_moment(found: list[str]) -> bool:
    before, last = ["", "", *found][-2:]
    if "at" in found[:-1] and not _is_moment(found[: found.index("at") + 1]):
        return False  # balance_at_end_date is a balance
    if last == "time":
        return _BEFORE_TIME.fullmatch(before) is not None
    if last == "stamp":
        return before == "time"
    if last in ("at", "on"):
        return _PAST_TENSE.fullmatch(before) is not None or before in _IRREGULAR_VERBS
    return last in _MOMENTS and not (before == "to" and len(found) > 2)  # sales_to_date is a sum
