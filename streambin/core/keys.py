"""A category as a number: a hash that is the same however a source types the category."""

import functools
import hashlib
import math
import re
import reprlib
from typing import Any

from streambin.core import text_forms
from streambin.core.limits import MAX_NAME_BYTES
from streambin.core.values import Name, as_category
from streambin.errors import BadValueError, RecordError

# No category has either key. The first stands for all the categories that are not tracked one by one.
UNTRACKED, RARE = -1.0, -2.0
# A number or a boolean comes as itself, or as text in one of these spellings.
SPELLINGS = 4
LONGEST_NUMERAL = 24  # characters that a program writes for a 64-bit number
_TRUTHS = {True: ("true", "True", "TRUE"), False: ("false", "False", "FALSE")}
_TRUTH_OF = {text: truth for truth, texts in _TRUTHS.items() for text in texts}
_NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_STAND_IN = re.compile(r"\0[0-7][0-9a-f]{11}[13579bdf]")  # a null, then an odd key below 2**51


def is_barred(keys: Any) -> Any:
    """Tell whether a key, or each of an array of them, is that of a date or an identifier by its form.

    Those keys are odd. Only a feature that the user has made categorical may keep such a value's name.
    """
    return (keys > 0) & (keys % 2 == 1)


def spellings(category: Name) -> tuple[Name, ...]:
    """Return every value that is this category: the plain one first, then the texts that spell it."""
    plain = canonical(category)
    if isinstance(plain, str):
        return (plain,)
    if isinstance(plain, bool):
        return plain, *_TRUTHS[plain]
    if isinstance(plain, int):
        return plain, str(plain), f"{plain}.0"
    return (plain, repr(plain)) if _NUMERAL.fullmatch(repr(plain)) else (plain,)


def _checked(value: Any) -> Any:
    """Do as `as_category` does, but at once for the usual text."""
    if type(value) is str and value.isascii() and len(value) <= MAX_NAME_BYTES:
        return value
    return as_category(value)


def canonical(value: Any) -> Any:
    """Return the number or boolean that text spells as a program would write it, and else the value itself.

    So "1", "1.0" and 1.0 give 1, but "007" and "1.10" stay text. A missing value gives None.
    """
    category = _checked(value)
    if not isinstance(category, str):
        return category
    if category in _TRUTH_OF:
        return _TRUTH_OF[category]
    if len(category) > LONGEST_NUMERAL or not _NUMERAL.fullmatch(category):
        return category
    digits = category.removesuffix(".0")
    if "." not in digits:
        return int(digits) if str(int(digits)) == digits and -(2**63) <= int(digits) < 2**64 else category
    return float(category) if repr(float(category)) == category else category


@functools.lru_cache(maxsize=1 << 14, typed=True)
def _spelt_key(value: Any) -> float:
    """Return twice a 50-bit hash, plus 1 if the value `is_barred`, plus a fraction for its spelling.

    A double holds all that exactly, so a category can travel wherever a number does.
    """
    try:
        given = _checked(value)
    except RecordError:
        if isinstance(value, str | int):  # too long to keep
            return UNTRACKED
        raise TypeError from None
    if given is None:
        return math.nan
    if is_stand_in(given):
        return float(int(given[1:], 16))
    plain = canonical(given)
    key = 2.0 * (int.from_bytes(hashlib.blake2b(ascii(plain).encode(), digest_size=7).digest()) >> 6)
    if isinstance(plain, str):
        return key + 1 if text_forms.is_moment(plain) or text_forms.is_identifier(plain) else key
    if isinstance(plain, int) and text_forms.is_identifier(str(plain)):
        key += 1
    return key + spellings(plain).index(given) / SPELLINGS


@functools.lru_cache(maxsize=1 << 12)
def _stand_in(text: str) -> str:
    key = _spelt_key(text)
    # Digits alone are also a number, with spellings that a stand-in could not tell apart.
    if is_barred(key) and text_forms.is_identifier(text) and isinstance(canonical(text), str):
        return f"\0{int(key):013x}"
    return text


def stand_in(text: str) -> str:
    """For an identifier by its form, return text that has its key and tells no more. Other text stays."""
    return _stand_in(text) if len(text) <= MAX_NAME_BYTES else text


def is_stand_in(value: Any) -> bool:
    return isinstance(value, str) and _STAND_IN.fullmatch(value) is not None


def spelt_keys_of(name: Any, values: Any) -> list[float]:
    """Return each value's key, with the place of its spelling in the fraction. Learning takes these."""
    try:
        return list(map(_spelt_key, values))
    except TypeError:
        problem = f"feature {name!r} is categorical, so it must hold text, booleans or numbers"
        raise BadValueError(f"{problem}, not {reprlib.repr(values)}") from None


def key_of(name: Any, value: Any) -> float:
    """Do as `keys_of` does for one value, in less time."""
    return _spelt_key(value) // 1 if type(value) is str else keys_of(name, [value])[0]


def keys_of(name: Any, values: Any) -> list[float]:
    """Return a whole number below 2**51 for each value, or NaN for a missing one."""
    return [key // 1 for key in spelt_keys_of(name, values)]
