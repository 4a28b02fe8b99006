"""What a card's scores were on the rows that it was fitted to, for later rows to be held against."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from streambin.core.method import Floats
from streambin.scorecard.card import Card
from streambin.scorecard.pace import VALUE
from streambin.scorecard.score_tally import EVENT, EXPECTED, OTHER, Ranking, ScoreTally
from streambin.scorecard.scorer import Scorer

CELLS = 100


@dataclasses.dataclass(frozen=True, eq=False)
class TrainingScores:
    """The scores of a fit's labelled rows. A score is the log odds of the card's second class.

    A card may go on learning, or be edited, and these figures are then those of points that it no longer has.
    `describes` tells so from the points themselves, so nothing that changes a card need know of this class.
    """

    rows: int
    ranking: Ranking
    cuts: Floats
    """At about each percentile of the scores."""
    cells: Floats
    """What `ScoreTally.cells` gives for those cuts."""
    fingerprint: Floats
    """Two sums, of the points and of the bins that the card had."""

    def describes(self, scorer: Scorer) -> bool:
        """Tell whether a settled card still scores as it did. Another machine may round otherwise."""
        return scorer.card.n == 2 and np.allclose(_fingerprint(scorer), self.fingerprint, 1e-12, 1e-11)

    def of_first_class(self) -> "TrainingScores":
        """Return the same for the log odds of the first class, which ranks the rows equally well."""
        cells = self.cells[::-1].copy()
        cells[:, [OTHER, EVENT]] = cells[:, [EVENT, OTHER]]
        cells[:, EXPECTED] = cells[:, OTHER] + cells[:, EVENT] - cells[:, EXPECTED]
        return dataclasses.replace(self, cuts=-self.cuts[::-1], cells=cells)


def of(scorer: Scorer, blocks: Callable[[], Iterable[tuple[Any, Any, Floats]]]) -> TrainingScores | None:
    """Score the `blocks` of a regression by the finished card. None unless they have its two classes."""
    card, tally = scorer.card, ScoreTally()
    if card.n != 2:
        return None
    own, paired = _log_odds(card)
    for places, classes, weights in blocks():
        scores = np.full(len(places), own[0][0])
        for f in range(1, card.size):
            scores += own[f][places[:, f]]
        for (f, g), table in paired.items():
            scores += table[places[:, f], places[:, g]]
        known = classes >= 0
        tally.add(scores[known], classes[known], weights[known])
    if (ranking := tally.ranking()) is None:
        return None
    cuts = tally.even_cuts(CELLS)
    return TrainingScores(tally.rows, ranking, cuts, tally.cells(cuts), _fingerprint(scorer))


def _log_odds(card: Card) -> tuple[list[Floats], dict[tuple[int, int], Floats]]:
    """Return the points of each slot and of each pair. Each axis ends with a 0, for the place -1."""
    own = [np.append(np.diff(card.parts(f)), 0.0) for f in range(card.size)]
    paired = {}
    for k, (f, g) in enumerate(np.asarray(card.pairs.slots)[: card.pairs.size].tolist()):
        table = np.asarray(card.pairs.table)[k, : card.widths[f], : card.widths[g], VALUE]
        paired[f, g] = np.pad(np.diff(table)[..., 0], (0, 1))
    return own, paired


def _fingerprint(scorer: Scorer) -> Floats:
    """A feature without points adds nothing to either sum, so it may be dropped."""
    card = scorer.card
    own, paired = _log_odds(card)
    points = sum(map(_mixed, [*own, *paired.values()]))
    bins = 0.0
    for name, f in card.slots.items():
        view = scorer.builder.views[card.shapes[f].home]
        if own[f].any():
            cuts = np.asarray(card.cuts)[f, : card.intervals[f] - 1]
            bins += _mixed(np.arcsinh(cuts[np.isfinite(cuts)]))
            bins += _mixed(view.hosts(name)) + _mixed(view.neutral(name))
    return np.array([points, bins])


def _mixed(values: Any) -> float:
    """Return a sum that changes with any of the values, and with their order."""
    flat = np.ravel(values)
    return float(flat @ (2 + np.cos(np.arange(len(flat)))))
