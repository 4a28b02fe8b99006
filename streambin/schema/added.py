"""The fields that a run adds to each output."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol

from streambin.core import raw
from streambin.errors import option
from streambin.schema.message import Message
from streambin.schema.names import shown

VERSION = "streambin_version"
PREDICTION, PROBABILITY = "prediction", "probability"


class Trace(Protocol):
    """What keeps the history of the bins."""

    def version_of(self, x: Mapping[Any, Any]) -> int: ...

    def dropped(self) -> None: ...


def beside(
    message: Message, x: Mapping[Any, Any], output: Mapping[Any, Any], verbatim: bool
) -> dict[Any, Any]:
    """Return what a record gains from an `output` that has kept the values of its features, `x`.

    Unless the cells are to stay `verbatim`, those that were binned become the numbers that they spell.
    """
    bins = {name: code for name, code in output.items() if name not in x}
    objects = message.shape.objects if message.shape else ()
    for name in bins:
        if name in message.record or name in objects:
            raise raw.clash(name)
    return dict(output) if message.cells and not verbatim else bins


def clash(added: Mapping[str, str], names: Collection[Any]) -> str | None:
    """Say so if one of `names` would be overwritten. `added` has the option that adds each field."""
    for name, argument in added.items():
        if name in names:
            return f"column {shown(name)} has the name of a field that {option(argument)} adds: rename it"
    return None
