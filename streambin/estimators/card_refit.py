"""Fitting a scorecard's points again, from rows that the user still has."""

import itertools
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np

from streambin.core.method import Floats
from streambin.core.values import as_label
from streambin.errors import RecordError
from streambin.estimators import frames, recounting
from streambin.estimators.discretizer import Discretizer
from streambin.scorecard import regression
from streambin.scorecard.backlog import ABSENT
from streambin.scorecard.scorer import Scorer
from streambin.scorecard.trends import set_trends

BLOCK_NUMBERS = 1 << 18


def refit(scorer: Scorer, discretizer: Discretizer, X: Any, y: Any, w: Any) -> None:
    """Recount the bins and fit the points, in one pass over the rows. A failure leaves the card half made."""
    scorer.settle()
    with tempfile.TemporaryFile() as file:
        rows = _BinnedRows(scorer, file)
        discretizer.recount(rows.keep(recounting.batches(X, y, w)))
        scorer.settle()
        if rows.labels and scorer.card.n:
            card = scorer.builder.blank(scorer.card)
            set_trends(card, scorer.builder.views[0])  # by the exact counts
            regression.fit(card, rows.blocks, scorer.bins.layout.weighting.unit)
            scorer.card = card


class _BinnedRows:
    """Each labelled row's bins, kept in a file because the fit reads them many times."""

    def __init__(self, scorer: Scorer, file: IO[bytes]) -> None:
        self._scorer, self._file = scorer, file
        self._type = np.dtype([("places", "i2", (scorer.card.size,)), ("label", "i4"), ("weight", "f8")])
        self.labels: dict[Any, int] = {}

    def keep(self, batches: Iterable[tuple[Any, Any, Floats]]) -> Iterator[tuple[Any, Any, Floats]]:
        """Pass the batches on, and fail at their end if they lack a feature of the card."""
        scorer, card = self._scorer, self._scorer.card
        row, found = np.asarray(card.row)[: card.size], np.zeros(card.size, bool)
        values = np.asarray(card.values)[: card.size]
        for batch, labels, weights in batches:
            yield batch, labels, weights
            records = batch if isinstance(batch, list) else frames.records(batch)
            labelled = itertools.repeat(None) if labels is None else map(as_label, labels.tolist())
            for x, label, weight in zip(records, labelled, weights.tolist(), strict=False):
                scorer.read(x)
                found |= values != ABSENT
                if label is not None:
                    number = self.labels.setdefault(label, len(self.labels))
                    self._file.write(np.array((row, number, weight), self._type).tobytes())
        for name, f in card.slots.items():
            if not found[f]:
                raise RecordError(f"the rows have no feature {name!r}, so its points cannot be fitted")

    def blocks(self) -> Iterator[tuple[Any, Any, Floats]]:
        card = self._scorer.card
        classes = np.array([self._scorer.bins.classes.get(label, -1) for label in self.labels])
        size = max(BLOCK_NUMBERS // (card.size + card.pairs.size + card.n), 1) * self._type.itemsize
        self._file.seek(0)
        while block := self._file.read(size):
            rows = np.frombuffer(block, self._type)
            yield rows["places"], classes[rows["label"]], rows["weight"]
