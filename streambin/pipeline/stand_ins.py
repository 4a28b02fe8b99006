"""Rows as a checkpoint keeps them: with a hash for each identifier, from which a model learns the same."""

from typing import Any

from streambin.core import keys
from streambin.core.views import View


def without_identifiers(view: View, x: dict[Any, Any]) -> dict[Any, Any]:
    """Return the row with a stand-in for any text in the form of an identifier that the model cannot name.

    Other text must stay, even in a column that hardly repeats: that verdict can change while a row waits.
    """
    if str not in map(type, x.values()):
        return x
    settings, row = view.settings, dict(x)
    for name, value in x.items():
        if type(value) is str and name not in settings.reserved and settings.of(name).categorical is not True:
            row[name] = keys.stand_in(value)
    return row


def without_text(view: View, x: dict[Any, Any]) -> dict[Any, Any]:
    """Return the row with its text emptied where that passes through, since bins take nothing from it."""
    if str not in map(type, x.values()):
        return x
    settings = view.settings
    texts = [name for name in x if type(x[name]) is str and name not in settings.reserved]
    return x | {name: "" for name in texts if not settings.of(name).categorical}
