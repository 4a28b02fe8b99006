"""Matching the column names that a user types with those that a source has."""

import difflib
import unicodedata
from collections.abc import Collection
from typing import Any


def fold(name: Any) -> str:
    """Return a name without what people do not see as a difference: case, padding and Unicode form."""
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def matches(typed: Any, names: Collection[Any]) -> list[Any]:
    """Return the names that `typed` may stand for: itself if it is there, else those that fold to it."""
    return [typed] if typed in names else [name for name in names if fold(name) == fold(typed)]


def nearest(typed: Any, names: Collection[Any], *, cutoff: float = 0.6) -> Any:
    folded = {fold(name): name for name in names}
    close = difflib.get_close_matches(fold(typed), folded, n=1, cutoff=cutoff)
    return folded[close[0]] if close else None


def not_found(flag: str, typed: Any, names: Collection[Any]) -> str:
    """Word the error for a name that no column has."""
    close = nearest(typed, names)
    if close is not None:
        return f"{flag}: there is no column {typed!r}; did you mean {close!r}?"
    listed = ", ".join(shown(name) for name in list(names)[:12]) + (", ..." if len(names) > 12 else "")
    return f"{flag}: there is no column {typed!r}; the columns are {listed}"


def shown(value: Any) -> str:
    """Quote a user's value for a message, cut short if it is long."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
