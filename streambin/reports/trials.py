"""Testing a classifier on each row before it learns the row, and the figures of how it did."""

import array
import collections
import math
import statistics
import time
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from streambin.core.limits import LEAST_PROBABILITY
from streambin.core.method import Floats
from streambin.core.values import Name, name_order
from streambin.reports.sample import Row

MAX_RANKED = 100
"""An AUC needs a class's probability in every row, so it covers only the commonest classes."""


class Predictor(Protocol):
    """What is tried: a job's pipeline, or a baseline."""

    def predict(self, x: dict[Any, Any]) -> dict[Any, float] | None: ...

    def learn(self, x: dict[Any, Any], y: Any) -> None: ...


class Trial:
    """Tests one predictor on the rows that it is fed. `labels` are those of all the rows, known in advance.

    As in river, a label is learned just before the row `delay` after its own is predicted, and a row that is
    predicted before any label is known is not scored. With an `event`, the AUC is that class's.
    """

    def __init__(
        self, predictor: Predictor, labels: Sequence[Name | None], delay: int, event: Name | None
    ) -> None:
        self._predictor, self._delay, self.seconds = predictor, delay, 0.0
        self._waiting = collections.deque[Row]()
        counts = collections.Counter(label for label in labels if label is not None)
        commonest = [label for label, _ in counts.most_common(MAX_RANKED)]
        if event is None and len(counts) == 2:
            event = max(counts, key=name_order)
        self._ranked = commonest if event is None else [event]
        # For each scored row: its label, whether the guess was right, and each ranked class's probability.
        self._truths: list[Name] = []
        self._hits, self._chances, self._loss = bytearray(), array.array("d"), 0.0

    def feed(self, rows: Iterable[Row]) -> None:
        for x, y in rows:
            start = time.perf_counter()
            chances = None if y is None else self._predictor.predict(x)
            self._waiting.append((x, y))
            self.catch_up(leaving=self._delay - 1)
            self.seconds += time.perf_counter() - start
            if chances and y is not None:
                self._truths.append(y)
                self._hits.append(max(chances, key=chances.__getitem__) == y)
                self._loss -= math.log(min(1.0, max(LEAST_PROBABILITY, chances.get(y, 0.0))))
                self._chances.extend([chances.get(label, 0.0) for label in self._ranked])

    def catch_up(self, leaving: int = 0) -> None:
        """Learn the rows whose labels were held back, except for the latest `leaving`."""
        while len(self._waiting) > max(0, leaving):
            self._predictor.learn(*self._waiting.popleft())

    @property
    def accuracy(self) -> float:
        return sum(self._hits) / len(self._hits)

    @property
    def log_loss(self) -> float:
        return self._loss / len(self._hits)

    @property
    def auc(self) -> float | None:
        """The mean over the classes, each against the rest. Of two classes, only one need be taken."""
        places = {label: c for c, label in enumerate(self._ranked)}
        truths = np.array([places.get(label, -1) for label in self._truths])
        columns = np.asarray(self._chances).reshape(len(truths), -1).T
        areas = [_area(truths == c, one) for c, one in enumerate(columns) if 0 < (truths == c).mean() < 1]
        return statistics.fmean(areas) if areas else None

    def does_no_better_than(self, other: "Trial") -> bool:
        """Tell whether this one is right on nearly all the rows that `other` is, and on hardly any more."""
        own, theirs = (np.frombuffer(one._hits, dtype=bool) for one in (self, other))  # noqa: SLF001
        few = 0.05 * min(theirs.sum(), (~theirs).sum())
        return bool((own & theirs).sum() >= 0.95 * theirs.sum() and (own & ~theirs).sum() < few)


def _area(positive: Any, scores: Floats) -> float:
    """Return the chance that a positive row outscores a negative one, where a tie counts half."""
    negatives = np.sort(scores[~positive])
    below = sum(negatives.searchsorted(scores[positive], side).sum() for side in ("left", "right"))
    return float(below / 2 / len(negatives) / positive.sum())
