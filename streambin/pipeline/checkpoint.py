"""A checkpoint: a snapshot, and how far each source was read and each sink written.

In the snapshot's body, `checkpoint` is a map of these keys:

- `fields`: the flags about columns that a state remembers, each column's type, and the decimal mark.
- `sources`, `sinks`: pairs of a name and a position, in a form that each connector chooses.
- `undo`: a map whose `checkpoint` is the one from before a file's half-written last row, if there is one.
- `extras`: under `history`, how far the history was written, and under `history_groups`, a hash of each
  feature's records of groups. `subscribed` is the version of a subscriber's model, and `promoted` asks the
  history for a new version. `seed` and `promoted_file` are hashes of state files that a broker's job may
  overwrite.
- `waiting`: with a key: the `wait`, the `counts` of labels, the rows `seen` and those that `asked` for a
  label, the seconds passed by `now`, and a `present` unless the model has one; nil or the `unlabelled` label,
  whether it has its type, and the first label that came; the `rows` and `labels` that wait; the `shapes`, or
  lists of names, that those rows share; and the keys that are `done`.
- `scores`: with a classifier: the `count` of scored predictions, their `weight`, and by weight their `hits`
  and summed `loss`. With an `event`, three `blocks` of labels: the events' and the others' weights by cell of
  probability, their two counts, and the sum of the probabilities.
"""

import dataclasses
import hashlib
from typing import Any, Self

from streambin.errors import SnapshotError
from streambin.estimators.classifiers import bins_of
from streambin.estimators.discretizer import Discretizer, expect_rows, view_of
from streambin.estimators.model import Model, seal
from streambin.pipeline import restore
from streambin.pipeline.counts import Scores
from streambin.pipeline.pipeline import Pipeline
from streambin.pipeline.waiting import Waiting
from streambin.snapshots import old_undo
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
            if undo and old_undo.has_current_model(undo, data):
                undo["model"] = cls(restore.from_bytes(data)).fingerprint()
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

    def fingerprint(self) -> bytes:
        """Return a hash of the model alone, by which a later run can tell whether it has changed."""
        return hashlib.sha256(Checkpoint(self.model).to_bytes()).digest()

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
