"""Fitting a scorecard's points to a fixed set of rows: those of a recount, or of a whole fit."""

import dataclasses
import itertools
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any, NamedTuple

import numpy as np

from streambin.core.method import Floats
from streambin.core.values import Name, as_label
from streambin.errors import RecordError
from streambin.estimators import frames, held_out, recounting
from streambin.estimators.discretizer import Discretizer
from streambin.estimators.selection import information_value
from streambin.estimators.whole_rows import WholeRows
from streambin.scorecard import coefficients, regression, training_scores
from streambin.scorecard.backlog import ABSENT
from streambin.scorecard.fitted import Fitted, Term
from streambin.scorecard.groups import take_groups
from streambin.scorecard.scorer import Scorer
from streambin.scorecard.training_scores import TrainingScores
from streambin.scorecard.trends import set_trends

BLOCK_NUMBERS = 1 << 18


class Records(NamedTuple):
    """What a card keeps of the last fit to a fixed set of rows."""

    fitted: Fitted | None
    training: TrainingScores | None


def refit(scorer: Scorer, discretizer: Discretizer, X: Any, y: Any, w: Any, before: Records) -> Records:
    """Recount the bins and fit the points, in one pass over the rows. A failure leaves the card half made.

    A card that was fitted `before` keeps its one coefficient a feature, and gets a new record.
    """
    scorer.settle()
    with tempfile.TemporaryFile() as file:
        rows = _BinnedRows(scorer, file)
        discretizer.recount(rows.keep(recounting.batches(X, y, w)))
        scorer.settle()
        if not (rows.labels and scorer.card.n):
            return before
        if before.fitted is None or scorer.card.n != 2:
            fitted = None
            _fit_points(scorer, rows.blocks, plainly=False)
        else:
            fitted = dataclasses.replace(
                _fit_coefficients(scorer, rows.blocks, {}), left_out=before.fitted.left_out
            )
        return Records(fitted, training_scores.of(scorer, rows.blocks))


def fit_whole(scorer: Scorer, rows: WholeRows) -> tuple[Fitted, TrainingScores | None]:
    """Fit one coefficient a feature to the rows that the bins have just counted."""
    scorer.settle()
    card, view = scorer.card, scorer.builder.views[0]
    places, thin = np.zeros((len(rows), card.size), np.int16), held_out.judge(view, rows)
    for name, f in card.slots.items():
        places[:, f] = thin[name].places if name in thin else held_out.places_of(view, rows, name)
        if view.is_categorical(name):
            take_groups(card, f, scorer.bins)
        if name in thin:
            groups = thin[name].counts[: card.intervals[f]]
            np.asarray(card.counts)[f, : len(groups)] = np.column_stack([groups, groups.sum(axis=1)])
            card.priors[f] = card.priors[f] or 1.0  # With a prior, the regression keeps these counts.
    size = max(BLOCK_NUMBERS // card.size, 1)
    parts = [slice(start, start + size) for start in range(0, len(rows), size)]
    blocks = [(places[part], rows.places[part], rows.weights[part]) for part in parts]
    return _fit_coefficients(scorer, lambda: blocks, thin), training_scores.of(scorer, lambda: blocks)


def _fit_points(scorer: Scorer, blocks: regression.Blocks, *, plainly: bool) -> list[Floats]:
    card, view = scorer.builder.blank(scorer.card), scorer.builder.views[0]
    set_trends(card, view)  # by the exact counts
    neutral = np.zeros((card.size, card.n))
    for name in view.features():
        neutral[card.slots[name]] = view.pooled_counts(name)[view.neutral(name), 1:].sum(axis=0)
    evidence = regression.fit(card, blocks, view.row_weight, neutral, plainly=plainly)
    scorer.card = card
    return evidence


def _fit_coefficients(
    scorer: Scorer, blocks: regression.Blocks, thin: Mapping[Name, held_out.HeldOut]
) -> Fitted:
    evidence = _fit_points(scorer, blocks, plainly=True)
    card, views = scorer.card, scorer.builder.views
    values, errors = (
        one.tolist() for one in coefficients.conclude(card, blocks, evidence, views[0].row_weight)
    )
    terms = [
        Term(name, values[f], errors[f], information_value(views[card.shapes[f].home], name, thin))
        for name, f in card.slots.items()
    ]
    terms.sort(key=lambda term: -term.information_value)
    return Fitted(views[0].rows, values[0], errors[0], tuple(terms), {})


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
