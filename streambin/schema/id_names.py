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
# A database folds userId to userid. Only a known noun tells that from humid and paid.
_ID_IN_ONE_WORD = re.compile(
    "(account|client|customer|device|event|item|message|order|product|record|request|row|session"
    "|transaction|user)id"
)
_MOMENTS = frozenset(["timestamp", "datetime", "unixtime", "eventtime", "date", "ts"])
_BEFORE_TIME = frozenset(
    ["event", "date", "unix", "epoch", "start", "end", "create", "created", "creation", "update", "updated"]
)
_IRREGULAR_VERBS = frozenset(["sent", "paid", "seen", "sold", "due", "starts", "ends", "expires"])
_UNITS = frozenset(["utc", "s", "ms", "us", "ns", "millis"])
# These make a flag, a count or a span of an id or a time, as in has_id and days_since_start_date.
_MEASURING = frozenset(["has", "is", "n", "num", "count", "per", "since", "until", "days", "missing"])


def words(name: Any) -> list[str]:
    return [word.lower() for word in _BETWEEN_WORDS.split(str(name)) if word]


@functools.lru_cache(maxsize=4096)
def is_id_or_time(name: Any, nested: bool) -> bool:
    """Tell whether a name plainly says id or time. Of a `nested` record's path, the last part decides."""
    found = words(str(name).rpartition(".")[2] if nested else name)
    if not found or not _MEASURING.isdisjoint(found):
        return False
    if found[-1] in _IDS or _ID_IN_ONE_WORD.fullmatch(found[-1]) or found == ["time"]:
        return True
    return _is_moment(found[:-1] if found[-1] in _UNITS else found)


def _is_moment(found: list[str]) -> bool:
    before, last = ["", "", *found][-2:]
    if last == "time":
        return before in _BEFORE_TIME
    if last == "stamp":
        return before == "time"
    if last in ("at", "on"):
        return before.endswith("ed") or before in _IRREGULAR_VERBS
    return last in _MOMENTS and not (before == "to" and len(found) > 2)  # sales_to_date is a sum
