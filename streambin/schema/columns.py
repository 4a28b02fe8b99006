"""Which columns hold numbers, decided from the first rows and kept from then on."""

import dataclasses
import zlib
from collections.abc import Collection, Iterable
from numbers import Real
from typing import Any

from streambin.core.values import as_number, is_missing
from streambin.errors import option
from streambin.schema import numerals
from streambin.schema.numerals import Notation

# A code is digits with leading zeros. A nominal column is one that its source declares not to be numeric.
NUMBER, TEXT, CODE, NOMINAL = "number", "text", "code", "nominal"
# One text, however often it came, may be a stray value or a word for missing, so a number overturns it.
_ONLY = "only "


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
        self.surely = {"", "?", *(word for word in extra if not numerals.is_number(word))}
        """What is missing even as a label, where "none" and a sentinel such as -1 may well be classes."""
        self._words = numerals.MISSING | self.surely | {"none"}

    def value(self, value: Any) -> bool:
        if not isinstance(value, str):
            return is_missing(value)
        return value.strip().casefold() in self._words


@dataclasses.dataclass(frozen=True)
class Columns:
    """What is known of a source's columns. It is never changed, so a bad row can leave no trace."""

    kinds: dict[Any, str]
    """A column is absent until it has had a value."""
    notation: Notation

    def after(self, values: dict[Any, list[Any]], cells: bool, chosen: Collection[Any]) -> "Columns":
        """Return what is known once these values, none of them missing, are seen too.

        `chosen` are the features that the user named, which are numeric whatever they hold.
        """
        kinds = dict(self.kinds)
        for name, column in values.items():
            kind = kinds.get(name)
            if name in chosen:
                kinds[name] = NUMBER
            elif column and kind is None:
                kinds[name] = _kind(column, cells)
            elif kind is not None and kind.startswith(_ONLY):
                kinds[name] = _kind(column, cells, kind)
        numeric = [column for name, column in values.items() if kinds.get(name) == NUMBER]
        texts = (value for column in numeric for value in column if isinstance(value, str))
        return Columns(kinds, self.notation.after(texts))


def is_real(value: Any) -> bool:
    return as_number(value) is not None


def is_unsettled(kind: str | None, value: Any) -> bool:
    """Tell whether `value` may change the kind of its column."""
    return kind is None or (kind.startswith(_ONLY) and kind != _only(value))


def _kind(column: list[Any], cells: bool, *before: str) -> str:
    numbers, texts = set(), set(before)
    for value in column:
        if numerals.is_number(value) if cells else is_real(value):
            numbers.add(value)
        else:
            texts.add(_only(value))
    if cells and any(map(numerals.is_code, numbers)):
        return CODE
    # Distinct values are counted, so that a column that is mostly "unknown" is still seen to be numeric.
    if len(numbers) >= len(texts):
        return NUMBER
    return texts.pop() if len(texts) == 1 else TEXT


def _only(value: Any) -> str:
    """Return the kind of a column that has held nothing else. A checkpoint keeps a hash, not users' text."""
    return f"{_ONLY}{zlib.crc32(ascii(value).encode())}"


def _sentinel(spelling: str) -> float:
    return Notation("," if "," in spelling and "." not in spelling else ".", True).read(spelling)
