"""A checkpoint: a snapshot, and how far each source was read and each sink written."""

import dataclasses
from typing import Any, Self

from streambin.errors import SnapshotError
from streambin.estimators import restore
from streambin.estimators.discretizer import Discretizer, expect_rows
from streambin.estimators.model import seal

# Positions outlive their run, so that file A, then B, then A again learns nothing twice.
MAX_POSITIONS = 1000


@dataclasses.dataclass
class Checkpoint:
    model: Discretizer
    fields: Any = None
    sources: dict[str, Any] = dataclasses.field(default_factory=dict)
    sinks: dict[str, Any] = dataclasses.field(default_factory=dict)
    undo: Any = None
    """The way back to before a file's last row, while that row may prove to be half written."""
    extras: dict[str, Any] = dataclasses.field(default_factory=dict)
    """What other parts of a run keep, as msgpack data under each one's name. It is not checked here."""

    @property
    def discretizer(self) -> Discretizer:
        """The bins of whichever model this holds."""
        return self.model

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        model, saved = restore.with_checkpoint(data)
        if not isinstance(model, Discretizer):
            raise SnapshotError(f"the state holds a {type(model).__name__}, and a run needs a Discretizer")
        expect_rows(model)
        if saved is None:
            return cls(model)
        try:
            places = dict(saved["sources"]), dict(saved["sinks"])
            return cls(model, saved["fields"], *places, saved.get("undo"), dict(saved.get("extras", {})))
        except (KeyError, TypeError, ValueError) as error:
            raise SnapshotError("the checkpoint in the state is damaged") from error

    def to_bytes(self) -> bytes:
        return seal(self.model, checkpoint=self.notes())

    def notes(self) -> dict[str, Any]:
        """Return all but the model, as plain data."""
        # Pairs, because their order says which to forget first and a map's order is not kept everywhere.
        sources, sinks = ([list(pair) for pair in kept.items()] for kept in (self.sources, self.sinks))
        optional = {name: kept for name, kept in (("undo", self.undo), ("extras", self.extras)) if kept}
        return {"fields": self.fields, "sources": sources, "sinks": sinks, **optional}


def remember(positions: dict[str, Any], name: str, position: Any) -> None:
    """Make `position` the latest of `positions`, forgetting the oldest when there are too many."""
    positions.pop(name, None)
    if position is not None:
        positions[name] = position
    if len(positions) > MAX_POSITIONS:
        del positions[next(iter(positions))]
