"""The spellings of a missing value."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

from streambin.core.values import is_missing
from streambin.errors import option
from streambin.schema import numerals
from streambin.schema.numerals import Notation


def spellings(missing: Any) -> list[str]:
    """Return what the user gave for missing values as a list of texts."""
    listed = list(missing) if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
    if not all(isinstance(value, str | Real) for value in listed):
        raise ValueError(f"{option('missing')} must be a list of texts or numbers, not {missing!r}")
    return list(map(str, listed))


class Missing:
    """The spellings of a missing value: the usual ones and the user's."""

    def __init__(self, extra: Iterable[str]) -> None:
        extra = [spelling.strip().casefold() for spelling in extra]
        self.numbers = {_sentinel(spelling) for spelling in extra if numerals.is_number(spelling)}
        self.given = {word for word in extra if not numerals.is_number(word)}
        self.surely = {"", "?", *self.given}
        """What is missing even as a label, where "none" and a sentinel such as -1 may well be classes."""
        self._words = numerals.MISSING | self.surely | {"none"}

    def value(self, value: Any) -> bool:
        if not isinstance(value, str):
            return is_missing(value)
        return value.strip().casefold() in self._words


def _sentinel(spelling: str) -> float:
    return Notation("," if "," in spelling and "." not in spelling else ".", True).read(spelling)
