"""Outputs that keep each value, and have its bin beside it."""

from typing import Any

from streambin.core import outputs
from streambin.core.bins import IDENTIFIER
from streambin.core.state import State
from streambin.errors import RecordError, UnwritableError, option

SUFFIX = "_bin"


def key(name: Any) -> str:
    return f"{name}{SUFFIX}"


def clash(name: Any) -> RecordError:
    problem = f"{name!r:.60} is the name of a field, and also of a bin that {option('keep_raw', True)} adds"
    return UnwritableError(f"{problem}: rename that field")


def transform_row(state: State, x: Any) -> dict[Any, Any]:
    """Return the row with each bin after its value. A one-hot field has a name of its own already."""
    out = {}
    with state.lock:
        onehot = state.settings.output == "onehot"
        for (name, value), (made, code) in zip(
            x.items(), outputs.transform_row(state, x).items(), strict=True
        ):
            out[name] = value
            # A small number may be the very object that its bin's id is.
            if made == name and code is value and not _is_binned(state, name, value):
                continue
            added = made if onehot else key(name)
            if added in x or added in out:
                raise clash(added)
            out[added] = code
    return out


def _is_binned(state: State, name: Any, value: Any) -> bool:
    f = state.slots.get(name)
    return state.read(name, value) is not None and (f is None or state.bins.kinds[f] != IDENTIFIER)
