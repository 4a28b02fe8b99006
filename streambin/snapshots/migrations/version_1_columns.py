"""The kinds of column that version 1 kept in a checkpoint, which came with no evidence.

Later versions copied a checkpoint's notes as they were, as in a merge, so these are known by their form and
not by the version of their snapshot.
"""

from typing import Any

from streambin.core.views import View

_KINDS = "number", "code", "nominal"
_CREDITED_WORDS = 20


def with_evidence(fields: Any, view: View) -> Any:
    """Return a checkpoint's `fields` with a tally for each column, and those that had none as unsurveyed."""
    bare = [entry[0] for entry in fields["kinds"] if len(entry) == 2] if fields else []
    if not bare:
        return fields
    kinds = [_tally(entry[0], entry[1], view) if len(entry) == 2 else entry for entry in fields["kinds"]]
    return fields | {"kinds": kinds, "unsurveyed": bare}


def _tally(name: Any, kind: str, view: View) -> list[Any]:
    if kind != "number":
        return [name, kind if kind in _KINDS else "text", min(_CREDITED_WORDS, view.rows)]
    # Version 1 took a column for numeric at one number, whatever came before it. That number is cancelled.
    is_stray = view.count(name) == 1 and view.rows > _CREDITED_WORDS
    return [name, kind, -1 if is_stray else 0]
