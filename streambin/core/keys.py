"""A category as a number, so that its centroid is found, joined and stored as any other is."""

import functools
import hashlib
import math
import reprlib
from typing import Any

from streambin.core.values import as_category
from streambin.errors import RecordError

# No category has either key. The first centroid stands for all the categories that have none of their own.
UNTRACKED, RARE = -1.0, -2.0


@functools.lru_cache(maxsize=1 << 14, typed=True)
def _key(value: Any) -> float:
    try:
        category = as_category(value)
    except RecordError:
        if isinstance(value, str | int):  # too long to keep
            return UNTRACKED
        raise TypeError from None
    if category is None:
        return math.nan
    return float(int.from_bytes(hashlib.blake2b(ascii(category).encode(), digest_size=7).digest()) >> 3)


def keys_of(name: Any, values: Any) -> list[float]:
    """Return a 53-bit hash of each value, or NaN for a missing one."""
    try:
        return list(map(_key, values))
    except TypeError:
        problem = f"feature {name!r} is categorical, so it must hold text, booleans or numbers"
        raise RecordError(f"{problem}, not {reprlib.repr(values)}") from None
