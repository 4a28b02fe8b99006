"""What became of a job's labels, and how good its predictions were."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from streambin.core.limits import LEAST_PROBABILITY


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
    """Labels that stopped waiting for a row, and messages for a waiting row that held no label."""
    repeated: int = 0
    """Those under `never` whose key came again in another row."""
    keyless: int = 0
    """Rows with no key, which were learned at once."""


@dataclasses.dataclass(slots=True)
class Scores:
    """Predictions as they were written, scored when their label came, over all the runs of a job."""

    count: int = 0
    hits: int = 0
    loss: float = 0.0
    """The sum of their log losses."""

    def add(self, probabilities: Mapping[Any, float], label: Any) -> None:
        if probabilities:
            self.count += 1
            if likeliest(probabilities) == label:
                self.hits += 1
            self.loss -= math.log(min(1.0, max(probabilities.get(label, 0.0), LEAST_PROBABILITY)))

    @property
    def accuracy(self) -> float | None:
        return self.hits / self.count if self.count else None

    @property
    def log_loss(self) -> float | None:
        return self.loss / self.count if self.count else None


def likeliest(probabilities: Mapping[Any, float]) -> Any:
    return max(probabilities, key=probabilities.__getitem__)
