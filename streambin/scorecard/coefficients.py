"""What follows from a regression with one coefficient a feature: how sure it is, and how far to move on."""

import numpy as np
from scipy import special

from streambin.core.method import Floats
from streambin.scorecard.card import Card
from streambin.scorecard.pace import REMEMBERED, SQUARES, VALUE
from streambin.scorecard.regression import BASE_RIDGE, TRUST_RIDGE, Blocks


def conclude(card: Card, blocks: Blocks, evidence: list[Floats], unit: float) -> tuple[Floats, Floats]:
    """Return the coefficients and their standard errors by slot, and let later steps start as short ones.

    `evidence` is what `regression.fit` returned for this card of two classes. Slot 0 has the intercept.
    """
    event, other = card.event, 1 - card.event
    # Each table ends in a 0, which is where the place -1 of an absent or neutral value leads.
    woes = [np.append(table[:, other] - table[:, event], 0.0) for table in evidence]
    woes[0][0] = 1.0
    parts = [np.append(card.parts(f)[:, other] - card.parts(f)[:, event], 0.0) for f in range(card.size)]
    coefficients = np.append(parts[0][0], np.asarray(card.trust)[1 : card.size, VALUE])

    information = np.zeros((card.size, card.size))
    by_bin, weight, missed = [np.zeros(len(table)) for table in woes], 0.0, 0.0
    for places, classes, weights in blocks():
        lines = np.array([table[places[:, f]] for f, table in enumerate(woes)])
        against = special.expit(sum(table[places[:, f]] for f, table in enumerate(parts)))
        variances = weights / unit * against * (1 - against)
        information += (lines * variances) @ lines.T
        for f, sums in enumerate(by_bin):
            sums += np.bincount(places[:, f] % len(sums), variances, len(sums))
        weight += weights.sum() / unit
        missed += weights / unit @ np.where(classes == event, against, 1 - against)
    _take_as_steps(card, information, by_bin, weight, missed / weight)

    ridged = information + np.diag([BASE_RIDGE, *[TRUST_RIDGE] * (card.size - 1)])
    errors = np.sqrt(1 / ridged.diagonal())
    # A coefficient that was held at 0 takes nothing from the precision of the others.
    free = np.flatnonzero(np.append(True, coefficients[1:] > 0))
    errors[free] = np.sqrt(np.linalg.inv(ridged[np.ix_(free, free)]).diagonal())
    return coefficients, errors


def _take_as_steps(card: Card, information: Floats, by_bin: list[Floats], weight: float, miss: float) -> None:
    """Give the card the squared slopes that stepping on these rows would have left it.

    Without them it would take its first new rows for all that it knows, and its scores would jump.
    """
    steps = card.shares.seen
    remembered = min(steps, REMEMBERED) / weight
    trust = np.asarray(card.trust)
    trust[1 : card.size, SQUARES] = information.diagonal()[1:] * remembered
    trust[0, SQUARES] = max(information[1:, 1:].sum(), 0.0) * remembered
    for f, sums in enumerate(by_bin):
        np.asarray(card.points)[f, : len(sums) - 1, SQUARES] = sums[:-1, None] * remembered
    card.pace.lately = card.pace.usually = miss
    card.pace.steps = steps
