"""A checkpoint: a snapshot, and how far each source was read and each sink written."""

import dataclasses
from typing import Any, Self

from streambin.errors import SnapshotError
from streambin.estimators.classifiers import bins_of
from streambin.estimators.discretizer import Discretizer, expect_rows, view_of
from streambin.estimators.model import Model, seal
from streambin.pipeline import restore
from streambin.pipeline.counts import Scores
from streambin.pipeline.pipeline import Pipeline
from streambin.pipeline.waiting import Waiting
from streambin.snapshots.migrations.version_1_columns import with_evidence

# Positions outlive their run, so that file A, then B, then A again learns nothing twice.
MAX_POSITIONS = 1000


@dataclasses.dataclass
class Checkpoint:
    """All that a job needs to go on. It is stored as one record, so its parts can never disagree."""

    model: Model
    fields: Any = None
    """What the reader knows of the columns."""
    sources: dict[str, Any] = dataclasses.field(default_factory=dict)
    sinks: dict[str, Any] = dataclasses.field(default_factory=dict)
    undo: Any = None
    """How to take back a file's last row if it proves to be half written: see `worker/last_row.py`."""
    extras: dict[str, Any] = dataclasses.field(default_factory=dict)
    """What other parts of a run keep, as msgpack data under each one's name. It is not checked here."""
    waiting: Waiting | None = None
    scores: Scores | None = None
    version: int | None = None
    """That of a published model, if this was read from one. `to_bytes` does not keep it."""
    kept_by: str | None = None
    """The job that keeps this in a broker. It marks the state file's copy, and no other save keeps it."""

    @property
    def discretizer(self) -> Discretizer:
        """The bins of whichever model this holds."""
        return bins_of(self.model)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        model, saved, version = restore.with_version(data)
        expect_rows(bins_of(model))
        if saved is None:
            return cls(model, version=version)
        try:
            pipeline = Pipeline.unpack(model, saved)
            fields = with_evidence(saved["fields"], view_of(pipeline.discretizer))
            sources, sinks = dict(saved["sources"]), dict(saved["sinks"])
            undo, extras = saved.get("undo"), dict(saved.get("extras", {}))
            waiting, scores = pipeline.waiting, pipeline.scores
            return cls(model, fields, sources, sinks, undo, extras, waiting, scores, version)
        except (KeyError, TypeError, ValueError) as error:
            raise SnapshotError("the checkpoint in the state is damaged") from error

    @classmethod
    def of_bins(cls, data: bytes, task: str) -> Self:
        """Restore a checkpoint for a `task` that would leave a classifier behind its bins."""
        checkpoint = cls.from_bytes(data)
        if not isinstance(checkpoint.model, Discretizer):
            kind = type(checkpoint.model).__name__
            raise SnapshotError(f"the state holds a {kind}, and {task} needs a Discretizer")
        return checkpoint

    def pipeline(self) -> Pipeline:
        return Pipeline(self.model, self.waiting, self.scores)

    def to_bytes(self) -> bytes:
        mark = {} if self.kept_by is None else {"kept_by": self.kept_by}
        return seal(self.model, self.notes() | self.pipeline().pack(), **mark)

    def notes(self) -> dict[str, Any]:
        """Return, as plain data, all that a replay of the rows would not give."""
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
