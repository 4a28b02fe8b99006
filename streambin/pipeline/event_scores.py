"""How well predictions rank an event, and whether they expect it as often as it comes."""

import dataclasses
import math
from typing import Any, Self

import numpy as np

from streambin.core.limits import MAX_ROWS
from streambin.core.settings import whole
from streambin.pipeline.probabilities import LAST_CELL, cell_of
from streambin.snapshots.packing import require

BLOCK_EVENTS, BLOCK_LABELS = 100, 1000
"""A block ends once it has so many events, as many other labels, and so many labels in all."""


@dataclasses.dataclass(slots=True)
class EventScores:
    """Some labels' weights, by the cell of the probability that was given to the event."""

    events: dict[int, float] = dataclasses.field(default_factory=dict, repr=False)
    others: dict[int, float] = dataclasses.field(default_factory=dict, repr=False)
    n_events: int = 0
    n_others: int = 0
    expected: float = 0.0
    """The weighted sum of the probabilities."""

    @classmethod
    def joined(cls, first: Self, *parts: Self) -> Self:
        # Each part's cells are copied first, since a scrape reads while the run adds.
        total = cls(first.events.copy(), first.others.copy(), first.n_events, first.n_others, first.expected)
        for part in parts:
            for cells, more in ((total.events, part.events.copy()), (total.others, part.others.copy())):
                for cell, weight in more.items():
                    cells[cell] = cells.get(cell, 0.0) + weight
            total.n_events += part.n_events
            total.n_others += part.n_others
            total.expected += part.expected
        return total

    @property
    def observed(self) -> float:
        """The weight of the events."""
        return math.fsum(self.events.values())

    @property
    def weight(self) -> float:
        return self.observed + math.fsum(self.others.values())

    @property
    def event_rate(self) -> float | None:
        return self.observed / self.weight if self.events or self.others else None

    @property
    def mean_prediction(self) -> float | None:
        return self.expected / self.weight if self.events or self.others else None

    @property
    def auc(self) -> float | None:
        """The chance that an event had a higher probability than another label. One cell is a tie."""
        if not (self.events and self.others):
            return None
        cells = sorted({*self.events, *self.others})
        events = np.array([self.events.get(cell, 0.0) for cell in cells])
        others = np.array([self.others.get(cell, 0.0) for cell in cells])
        return float(events / events.sum() @ (others.cumsum() - others / 2) / others.sum())

    def pack(self) -> list[Any]:
        # Binaries, since a snapshot may hold only so many lists.
        cells = (np.array(sorted(one.items()), dtype="<f8").tobytes() for one in (self.events, self.others))
        return [*cells, self.n_events, self.n_others, self.expected]

    @classmethod
    def unpack(cls, content: list[Any]) -> Self:
        events, others, n_events, n_others, expected = content
        require(type(expected) is float and 0 <= expected < math.inf, "its scores are damaged")
        counts = whole("events", n_events, 0, MAX_ROWS), whole("others", n_others, 0, MAX_ROWS)
        return cls(_unpack_cells(events), _unpack_cells(others), counts[0], counts[1], expected)


def _unpack_cells(data: bytes) -> dict[int, float]:
    cells, weights = np.frombuffer(data, dtype="<f8").reshape(-1, 2).T
    is_sound = (np.abs(cells) <= LAST_CELL) & (weights > 0) & (weights < 1e300)
    require(bool(is_sound.all()), "its scores are damaged")
    return dict(zip(cells.astype(int).tolist(), weights.tolist(), strict=True))


@dataclasses.dataclass(slots=True)
class EventBlocks:
    """The scores of one `event`, in three blocks: all the old labels, the last full block, and the open one.

    The last two are the recent labels. A block is measured in events and not in time or rows, so that its
    AUC is about as sure at any event rate, and a restart or a backlog changes nothing.
    """

    event: Any
    blocks: tuple[EventScores, EventScores, EventScores] = dataclasses.field(
        default_factory=lambda: (EventScores(), EventScores(), EventScores()), repr=False
    )

    def add(self, probability: float, is_event: bool, weight: float) -> None:
        old, full, block = self.blocks
        if is_event:
            cells = block.events
            block.n_events += 1
        else:
            cells = block.others
            block.n_others += 1
        cell = cell_of(probability)
        cells[cell] = cells.get(cell, 0.0) + weight
        block.expected += weight * probability
        has_both = block.n_events >= BLOCK_EVENTS and block.n_others >= BLOCK_EVENTS
        if has_both and block.n_events + block.n_others >= BLOCK_LABELS:
            self.blocks = EventScores.joined(old, full), block, EventScores()

    def overall(self) -> EventScores:
        return EventScores.joined(*self.blocks)

    def recent(self) -> EventScores | None:
        """Return None until a block is full, since fewer labels would raise false alarms."""
        _, full, block = self.blocks
        return EventScores.joined(full, block) if full.n_events else None
