"""A classifier's score on new rows, against the same on the rows that it was fitted to."""

import collections
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streambin.core.method import Floats
from streambin.core.values import Name
from streambin.errors import BadTimeError
from streambin.reports import months, shift
from streambin.reports.evidence import plain_count
from streambin.scorecard.fitted import Fitted
from streambin.scorecard.scale import Scale
from streambin.scorecard.score_tally import (
    EVENT,
    EXPECTED,
    OTHER,
    UNLABELLED,
    Ranking,
    ScoreTally,
    chance,
    even_ends,
)
from streambin.scorecard.training_scores import CELLS, TrainingScores

BANDS = 10
MAX_MONTHS = 1200
_ROWS_A_BAND = 25  # As for a feature, a small sample gets fewer parts, or chance would look like a shift.
_ROWS_IN_HAND = 1 << 16  # A tally sorts all that it holds at each addition.


class FitRecord(NamedTuple):
    """What a model keeps of its last fit or recount, which may be nothing."""

    fitted: Fitted | None = None
    scores: TrainingScores | None = None
    """As the log odds of the present event."""
    has_changed: bool = False
    """Whether the card has other points by now, since it has learned or was edited."""


class ScoreCheck:
    """Scores rows by `predict`, and counts them by score: all of them, and those of each month.

    A score is the log odds of the `event` against all other `classes`. A label that is none of those is set
    apart, since to take it for "no event" would hide a misspelling.

    The *bands* are the deciles of the training scores. Without those there is no stability index, and the
    bands are the deciles of the new rows.
    """

    def __init__(
        self,
        predict: Callable[[Mapping[Any, Any]], dict[Any, float]],
        event: Name,
        classes: Collection[Name],
        record: FitRecord,
        scale: Scale | None,
    ) -> None:
        self._scale = scale
        self.without: list[Name] = []
        """The features that the rows are scored without, as the user has asked."""
        self._predict, self._event, self._record = predict, event, record
        self._kinds = {None: UNLABELLED} | dict.fromkeys(classes, OTHER) | {event: EVENT}
        self._then = None if record.has_changed else record.scores
        self._cuts = None if self._then is None else self._then.cuts
        self._all = ScoreTally(self._cuts)
        self._months: dict[int, ScoreTally] = {}
        self._unknown: collections.Counter[Name] = collections.Counter()
        self._held: list[tuple[Any, ...]] = []
        self._n_held = 0

    def add(
        self, rows: Sequence[Mapping[Any, Any]], labels: Sequence[Any], weights: Floats, times: Floats | None
    ) -> None:
        """Count some rows. Their `times`, if any, are seconds since 1970, or NaN where missing."""
        chances = np.array([self._for_and_against(row) for row in rows])
        with np.errstate(divide="ignore"):
            scores = np.log(chances[:, 0]) - np.log(chances[:, 1])
        self._unknown.update(label for label in labels if label not in self._kinds)
        kinds = np.array([self._kinds.get(label, UNLABELLED) for label in labels])
        self._held.append((scores, kinds, weights, *([] if times is None else [months.of(times)])))
        self._n_held += len(rows)
        if self._n_held > _ROWS_IN_HAND:
            self._count()

    def _for_and_against(self, row: Mapping[Any, Any]) -> tuple[float, float]:
        """The second is no `1 - p`, which would make ties of all the rows that are very sure."""
        chances = self._predict(row)
        return chances.pop(self._event), sum(chances.values())

    def _count(self) -> None:
        if not self._held:
            return
        scores, kinds, weights, *dated = map(np.concatenate, zip(*self._held, strict=True))
        self._held, self._n_held = [], 0
        self._all.add(scores, kinds, weights)
        for month in np.unique(dated).tolist():
            if month not in self._months:
                if len(self._months) == MAX_MONTHS:
                    raise BadTimeError(f"the times lie in over {MAX_MONTHS:,} months: are they times?")
                self._months[month] = ScoreTally(self._cuts)
            own = dated[0] == month
            self._months[month].add(scores[own], kinds[own], weights[own])

    def plain(self) -> dict[str, Any]:
        self._count()
        fit = self._record.scores
        return {
            "event": self._event,
            "then": fit and _figures(fit.rows, fit.cells, fit.ranking),
            "changed_since": self._record.has_changed,
            "now": self._figures(self._all) if self._all.rows else None,
            "months": [
                {"month": months.name(month)} | self._figures(own)
                for month, own in sorted(self._months.items())
            ],
            "bands": self._bands(),
            "without": self.without,
            "unknown_labels": [label for label, _ in self._unknown.most_common()],
            "n_unknown": self._unknown.total(),
        }

    def curves(self) -> dict[str, Floats]:
        """Return the cells of the training rows and of the new ones, of those that have both classes."""
        self._count()
        found = {} if self._then is None else {"then": self._then.cells}
        if self._all.ranking():
            found["now"] = self._all.cells(self._all.even_cuts(2 * CELLS))
        return found

    def _figures(self, tally: ScoreTally) -> dict[str, Any]:
        found = _figures(tally.rows, tally.cells(np.zeros(0)), tally.ranking())
        chances, labelled = tally.chances, tally.weights[:, :UNLABELLED].sum()
        if labelled:
            variance = chances * (1 - chances) @ tally.squares[:, :UNLABELLED].sum(axis=1)
            found["predicted_error"] = math.sqrt(variance) / float(labelled)
        else:
            found["predicted"] = float(np.average(chances, weights=tally.weights[:, UNLABELLED]))
        if (then := self._then) is not None:
            rows = 1 / (1 / then.rows + tally.squares.sum() / tally.weights.sum() ** 2)
            cuts, cells = _joined(then, int(np.clip(rows / _ROWS_A_BAND, 2, BANDS)))
            found["psi"] = float(shift.terms(_shares(cells), _shares(tally.cells(cuts)), rows).sum())
        return found

    def _bands(self) -> list[dict[str, Any]]:
        sides = {}
        if self._then is not None:
            cuts, sides["then"] = _joined(self._then, BANDS)
        elif self._all.rows:
            cuts = self._all.even_cuts(BANDS)
        else:
            return []
        if self._all.rows:
            sides["now"] = self._all.cells(cuts)
        edges = [0.0, *chance(cuts).tolist(), 1.0]
        points: list[float | None] = [None] * (len(cuts) + 1)
        if self._scale is not None:
            points[:-1] = (cuts * self._scale.factor + self._scale.offset).tolist()
        bands = [
            {"low": edges[b], "high": edges[b + 1], "least_points": points[b]} for b in range(len(points))
        ]
        for side in "then", "now":
            for b, band in enumerate(bands):
                found = dict.fromkeys(["count", "share", "predicted", "event_rate"])
                if (cells := sides.get(side)) is not None:
                    found = {
                        "count": plain_count(cells[b, :EXPECTED].sum()),
                        "share": float(_shares(cells)[b]),
                    }
                    found |= _rates(cells[b])
                band |= {f"{key}_{side}": value for key, value in found.items()}
        return bands


def _joined(then: TrainingScores, parts: int) -> tuple[Floats, Floats]:
    """Return the cuts and the cells of the training scores in so many parts."""
    ends = even_ends(_shares(then.cells), parts)
    return then.cuts[ends], np.add.reduceat(then.cells, np.append(0, ends + 1))


def _shares(cells: Floats) -> Floats:
    weights = cells[:, :EXPECTED].sum(axis=1)
    shares: Floats = weights / weights.sum()
    return shares


def _rates(cell: Floats) -> dict[str, Any]:
    if not (labelled := float(cell[OTHER] + cell[EVENT])):
        return {"predicted": None, "event_rate": None}
    return {"predicted": float(cell[EXPECTED]) / labelled, "event_rate": float(cell[EVENT]) / labelled}


def _figures(rows: int, cells: Floats, ranking: Ranking | None) -> dict[str, Any]:
    whole = cells.sum(axis=0)
    counts = {"n_rows": rows, "labelled": plain_count(whole[:UNLABELLED].sum())}
    measures = dict.fromkeys(Ranking._fields) if ranking is None else ranking._asdict()
    return counts | _rates(whole) | {"predicted_error": None} | measures | {"psi": None}
