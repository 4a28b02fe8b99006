"""What became of a job's labels, and how good its predictions were."""

import dataclasses


@dataclasses.dataclass(slots=True)
class LabelCounts:
    """Counts over all the runs of a job that joins labels to rows by a key."""

    waiting: int = 0
    """Rows that wait for a label now."""
    held: int = 0
    """Labels that wait for their row now."""
    matched: int = 0
    """Rows that were learned with a label that came in another message, the early ones included."""
    early: int = 0
    """Those of them whose label came first."""
    twice: int = 0
    """Labels for a key that had one already."""
    late: int = 0
    """Labels for a row that had stopped waiting."""
    never: int = 0
    """Rows that stopped waiting, and were learned without a label."""
    unmatched: int = 0
    """Labels that stopped waiting for a row."""


@dataclasses.dataclass(slots=True)
class Scores:
    """Predictions as they were written, scored when their label came, over all the runs of a job."""

    count: int = 0
    hits: int = 0
    loss: float = 0.0
    """The sum of their log losses."""

    @property
    def accuracy(self) -> float | None:
        return self.hits / self.count if self.count else None

    @property
    def log_loss(self) -> float | None:
        return self.loss / self.count if self.count else None
