"""The group that a user names on the command line."""

import contextlib
import difflib
from typing import Any

from streambin.core import misspellings
from streambin.core.views import View
from streambin.errors import RecordError, StreambinError
from streambin.job import parsers
from streambin.reports import wording
from streambin.schema import names

_NEAR = 3


def find(argument: str, typed: str, view: View) -> Any:
    """Return the key of a group, typed as its value or as those of several fields with commas between."""
    if (by := view.settings.by) is None:
        raise StreambinError(f"{argument}: the state has no groups")
    # A key is often copied with its quotes or brackets, from JSON or from Python.
    text = typed.strip()
    bare = text[1:-1] if text[:1] + text[-1:] in ('""', "''", "()", "[]") else text
    candidates: list[Any] = [typed, text, bare]
    if len(by) > 1:
        candidates = [[part.strip(" '\"") for part in bare.split(",")]]
        with contextlib.suppress(parsers.UnfitValue):
            candidates[:0] = parsers.split(text), parsers.split(bare)
    for candidate in candidates:
        with contextlib.suppress(KeyError, RecordError):
            return view.key(candidate)
    known = {wording.key(key, None): key for key in view.groups()}
    spelt = bare if len(by) == 1 else wording.key(tuple(candidates[0]), None)
    if len(alike := names.matches(spelt, known)) == 1:
        return known[alike[0]]
    problem = f"{argument}: the state has no group {names.shown(typed)}"
    if len(by) > 1 and len(candidates[0]) != len(by):
        problem += f", as a key has a value of each of {names.listed(by)}, with commas between"
    folded = {misspellings.bare(one): one for one in known}
    if near := difflib.get_close_matches(misspellings.bare(spelt), folded, _NEAR):
        raise StreambinError(
            f"{problem}; did you mean {' or '.join(names.shown(folded[one]) for one in near)}?"
        )
    raise StreambinError(f"{problem}; it has {names.listed(known) or 'none'}")
