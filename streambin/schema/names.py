"""Matching the column names that a user types with those that a source has."""

import datetime
import difflib
import shlex
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

from streambin.core import times
from streambin.errors import StreambinError

_MOST_LISTED = 12


def fold(name: Any) -> str:
    """Return a name without what people do not see as a difference: case, padding and Unicode form."""
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def matches(typed: Any, names: Collection[Any]) -> list[Any]:
    """Return the names that `typed` may stand for: itself if it is there, else those that fold to it."""
    return [typed] if typed in names else [name for name in names if fold(name) == fold(typed)]


def as_known(typed: Iterable[Any], known: Iterable[Any]) -> list[Any]:
    """Give names the types of the `known` ones: a flag holds only text, but a name may be a number."""
    by_text = {str(name): name for name in known}
    return [by_text.get(name, name) for name in typed]


def nearest(typed: Any, names: Collection[Any], *, cutoff: float = 0.6) -> Any:
    folded = {fold(name): name for name in names}
    close = difflib.get_close_matches(fold(typed), folded, cutoff=cutoff)
    close = [name for name in close if _likeness(fold(typed), name) >= cutoff]
    if cutoff <= 0.6:  # A stricter caller wants a slip of the keyboard, and not a path's last part.
        close = [name for name in folded if name.endswith(f".{fold(typed)}")] or close
    return folded[close[0]] if close else None


def _likeness(first: str, second: str) -> float:
    """Leave out the objects that two paths share, which would make all their fields alike."""
    while (start := first.find(".") + 1) and second.startswith(first[:start]):
        first, second = first[start:], second[start:]
    return difflib.SequenceMatcher(None, second, first).ratio()


def hint(typed: Any, names: Collection[Any]) -> str:
    """Return the end of a message that suggests the nearest of `names`, or nothing if none is near."""
    close = nearest(typed, names)
    return "" if close is None else f"; did you mean {shown(close)}?"


def not_found(argument: str, typed: Any, names: Collection[Any]) -> str:
    """Word the error for a name that no column has."""
    close = nearest(typed, names)
    if close is not None:
        return f"{argument}: there is no column {typed!r}; did you mean {close!r}?"
    return f"{argument}: there is no column {typed!r}; the columns are {listed(names)}"


def find(argument: str, typed: Any, names: Collection[Any]) -> Any:
    """Return the one name that `typed` stands for, or say why there is none."""
    found = matches(typed, names)
    if len(found) > 1:
        raise StreambinError(f"{argument}: {typed!r} could be {' or '.join(map(repr, found))}")
    if not found:
        raise StreambinError(not_found(argument, typed, names))
    return found[0]


def listed(names: Collection[Any]) -> str:
    """Quote some names. A long list keeps its end too, since a file's target is often its last column."""
    every = list(names)
    if len(every) <= _MOST_LISTED:
        return ", ".join(map(shown, every))
    return ", ".join([*map(shown, every[: _MOST_LISTED - 2]), "...", *map(shown, every[-2:])])


def typed(value: Any) -> str:
    """Return a user's value as one word, for advice on what to type."""
    text = str(value)
    return shlex.quote(text) if len(text) < 40 and text.isprintable() else "..."


def plainly(setting: Any) -> str:
    """Return the value of a setting without Python's notation."""
    if isinstance(setting, datetime.timedelta):
        return times.worded(setting)
    if isinstance(setting, tuple | list):
        return ",".join(map(str, setting))
    if isinstance(setting, float):
        return f"{setting:.15g}"
    return "none" if setting is None else str(setting)


def shown(value: Any) -> str:
    """Quote a user's value for a message, cut short if it is long."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
