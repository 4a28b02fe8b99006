"""What became of a job's labels, and how good its predictions were."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

from streambin.core.limits import MAX_ROWS
from streambin.core.settings import whole
from streambin.core.values import as_name
from streambin.pipeline.event_scores import EventBlocks, EventScores
from streambin.pipeline.probabilities import likeliest, log_loss
from streambin.snapshots.packing import require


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
    hits: float = 0
    """The weight of those whose likeliest class was right."""
    loss: float = 0.0
    """The weighted sum of their log losses."""
    weight: float = 0.0
    """The weight of them all, which is their count unless the rows have weights."""
    of_event: EventBlocks | None = None
    """How they ranked the model's event, for as long as it has had that one."""

    def add(
        self, probabilities: dict[Any, float], label: Any, weight: float = 1.0, event: Any = None
    ) -> None:
        if probabilities and weight:
            self.count += 1
            self.weight += weight
            if likeliest(probabilities) == label:
                self.hits += weight
            self.loss += weight * log_loss(probabilities.get(label, 0.0))
            if event is None:
                self.of_event = None
                return
            if self.of_event is None or self.of_event.event != event:
                self.of_event = EventBlocks(event)
            self.of_event.add(probabilities.get(event, 0.0), label == event, weight)

    @property
    def accuracy(self) -> float | None:
        return self.hits / self.weight if self.count else None

    @property
    def log_loss(self) -> float | None:
        return self.loss / self.weight if self.count else None

    @property
    def auc(self) -> float | None:
        """The area under the ROC curve of the event against the other classes."""
        return self._overall().auc

    @property
    def mean_prediction(self) -> float | None:
        """The mean probability that the event was given, which should be near `event_rate`."""
        return self._overall().mean_prediction

    @property
    def event_rate(self) -> float | None:
        return self._overall().event_rate

    def _overall(self) -> EventScores:
        return EventScores() if self.of_event is None else self.of_event.overall()

    def pack(self) -> dict[str, Any]:
        packed: dict[str, Any] = {
            "count": self.count,
            "hits": self.hits,
            "loss": self.loss,
            "weight": self.weight,
        }
        if self.of_event is not None:
            packed |= {"event": self.of_event.event, "blocks": [one.pack() for one in self.of_event.blocks]}
        return packed

    @classmethod
    def unpack(cls, content: Mapping[str, Any]) -> Self:
        """Rebuild from untrusted plain data, or raise ValueError, TypeError or KeyError."""
        count = whole("count", content["count"], 0, MAX_ROWS)
        self = cls(count, content["hits"], content["loss"], float(content.get("weight", count)))
        is_sound = 0 <= self.hits <= self.weight < math.inf and 0 <= self.loss < math.inf
        require(is_sound and bool(count) == bool(self.weight), "its scores are damaged")
        if "event" in content:
            old, full, block = map(EventScores.unpack, content["blocks"])
            self.of_event = EventBlocks(as_name(content["event"], "the event"), (old, full, block))
        return self
