"""Which group a row is of. A key is the same however a source types it."""

import functools
import ipaddress
import reprlib
import uuid
from typing import Any

from streambin.core import keys, misspellings
from streambin.core.limits import MAX_NAME_BYTES
from streambin.core.precision import NARROW
from streambin.errors import BadKeyError, RecordError, option

WRITTEN = uuid.UUID, ipaddress.IPv4Address, ipaddress.IPv6Address  # these stand for their text
LONGEST = MAX_NAME_BYTES  # a copy that compiled code reads faster
PADDING = " \t\r\n\xa0"  # no part of a key at either end; few enough for SQL to list
_ABSENT = object()
_canonical_text = functools.lru_cache(maxsize=1 << 15)(keys.canonical)


def as_key(value: Any, field: Any = "by") -> Any:
    """Return one field's part of a key, as `keys.canonical` has it, or None if it is missing or empty."""
    kind = type(value)
    if kind is int and -(2**62) < value < 2**62:
        return value
    if kind is str:
        text, last = value, len(value) - 1
        if 0 <= last < LONGEST and text[0] > " " and text[last] > " " and text.isascii():  # so not padded
            # Only such text can spell a number or a boolean.
            may_spell = text[0] in "-0123456789tTfF" and len(text) <= keys.LONGEST_NUMERAL
            return _canonical_text(text) if may_spell else text
    if isinstance(value, str):
        value = value.strip(PADDING)
    if kind is float and value.is_integer() and abs(value) < 2.0**62:
        return int(value)
    if kind in NARROW and not value.is_integer():  # as a category, it is the decimal that it prints as
        value = float(str(value))
    try:
        key = keys.canonical(str(value) if isinstance(value, WRITTEN) else value)
    except RecordError:
        raise BadKeyError(
            f"{field!r:.60} names the row's group, so it must hold a bool, a 64-bit number or valid text of"
            f" at most {MAX_NAME_BYTES} bytes, not {reprlib.repr(value)}"
        ) from None
    return None if key == "" else key


def of_row(by: Any, x: Any) -> Any:
    """Return a row's key: a value for one field, or a tuple for several. None if any of them is missing."""
    if len(by) == 1:
        return _part(by[0], x)
    parts = tuple([_part(field, x) for field in by])
    return None if None in parts else parts


def _part(field: Any, x: Any) -> Any:
    value = dict.get(x, field, _ABSENT) if type(x) is dict else x.get(field, _ABSENT)  # the first is quicker
    if value is _ABSENT:
        raise absent("the row has no field", field, x)
    return as_key(value, field)


def of_columns(by: tuple[Any, ...], columns: list[list[Any]]) -> list[Any]:
    """Return each row's key, given the values of each field of `by`."""
    parts = [[as_key(value, by[k]) for value in columns[k]] for k in range(len(by))]
    if len(by) == 1:
        return parts[0]
    return [None if None in key else key for key in zip(*parts, strict=True)]


def named(by: tuple[Any, ...], given: Any) -> Any:
    """Return the key that a user means, or None if no group could have it."""
    values = given if isinstance(given, (tuple, list)) else [given]
    if not by or len(values) != len(by):
        return None
    return of_columns(by, [[value] for value in values])[0]


def absent(problem: str, field: Any, present: Any) -> BadKeyError:
    """Word the refusal of rows that lack a field of `by`. To bin them by the pooled bins would hide it."""
    hint = misspellings.hint(field, present) or "; give it as None where the group is not known"
    return BadKeyError(f"{problem} {field!r:.60}, which {option('by')} names{hint}")
