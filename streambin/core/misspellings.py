"""Names that the user may have meant, and the refusal of rows that lack a column that a model learned."""

import difflib
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

_SHOWN = 5
_SEPARATORS = str.maketrans("", "", " _-")


def bare(name: Any) -> str:
    """Return a name without what programs change on the way: case, Unicode form and separators."""
    text = unicodedata.normalize("NFKC", str(name)).strip().casefold()
    return text[:1] + text[1:].translate(_SEPARATORS)  # -1 is not 1


def _nearest(name: Any, others: Iterable[Any]) -> Any:
    """Return the one of `others` that is most like `name`, or None if none is near."""
    by_text = {bare(other): other for other in others}
    close = difflib.get_close_matches(bare(name), by_text, 1)
    return by_text[close[0]] if close else None


def hint(name: Any, others: Iterable[Any]) -> str:
    """Return the end of a message that suggests one of `others` for `name`, if any is near."""
    close = _nearest(name, others)
    return "" if close is None else f"; did you mean {close!r}?"


def respelt(learned: Collection[Any], present: Collection[Any]) -> dict[Any, Any]:
    """Return the learned names that are not `present`, each with the new name that is plainly the same."""
    absent = [name for name in learned if name not in present]
    if not absent:
        return {}
    new = {bare(name): name for name in present if name not in learned}
    return {name: new[bare(name)] for name in absent if bare(name) in new}


def lacking(absent: Collection[Any], unknown: Collection[Any], cure: str) -> str:
    """Word the refusal of rows that lack learned columns. `unknown` are their columns that are new to it."""
    names = sorted(absent, key=str)
    shown = ", ".join(f"{name!r:.60}" for name in names[:_SHOWN])
    if len(names) > _SHOWN:
        shown += f" and {len(names) - _SHOWN:,} more"
    problem = f"the rows have no column {shown}, which the model has learned"
    for name in names[:_SHOWN]:
        if (close := _nearest(name, unknown)) is not None:
            return f"{problem}: if {close!r} is {name!r}, rename it; otherwise {cure}"
    return f"{problem}: {cure}"
