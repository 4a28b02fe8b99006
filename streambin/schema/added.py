"""The fields that a run adds to each output."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol

from streambin.errors import option
from streambin.schema.names import shown

VERSION = "streambin_version"
PREDICTION, PROBABILITY = "prediction", "probability"


class Trace(Protocol):
    """What keeps the history of the bins."""

    def version_of(self, x: Mapping[Any, Any]) -> int: ...

    def dropped(self) -> None: ...


def clash(added: Mapping[str, str], names: Collection[Any]) -> str | None:
    """Say so if one of `names` would be overwritten. `added` has the option that adds each field."""
    for name, argument in added.items():
        if name in names:
            return f"column {shown(name)} has the name of a field that {option(argument)} adds: rename it"
    return None
