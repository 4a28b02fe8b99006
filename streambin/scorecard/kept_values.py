"""The values of the rows that a card keeps: how they are stored, and in which bins they are stepped on."""

import math
import sys

from streambin.core.row import search
from streambin.core.state import State
from streambin.scorecard.card import Card

INF, LARGEST = float("inf"), sys.float_info.max


def blurred(state: State, g: int, x: float) -> float:
    """Return the value to keep in place of `x`, so that a snapshot holds no row as it came.

    That is the nearest centroid, or the edge of the value's bin if the centroid lies beyond it.
    """
    b = state.bins.row_of(g, x)
    if state.bins.kinds[g] or b >= state.bins.missing:
        return x
    near = 0.0
    if state.centroids.size[g]:
        j = min(search(state.centroids.means, g, x), state.centroids.size[g] - 1)
        if j and x - state.centroids.means[g, j - 1] <= state.centroids.means[g, j] - x:
            j -= 1
        near = state.centroids.means[g, j]
    if b and near <= state.bins.cuts[g, b - 1]:
        return min(math.nextafter(state.bins.cuts[g, b - 1], INF), LARGEST)
    upper: float = state.bins.cuts[g, b]
    return min(near, upper)


def hold_out(card: Card, f: int, state: State, g: int, label: int, weight: float) -> None:
    """Move the card's row to the group that its category would be in without this row.

    One fraud is enough to put a small merchant in a risky group. A step that found the fraud there would
    teach the card that such groups are far riskier than new rows will show.
    """
    if card.intervals[f] < 2 or state.bins.row_of(g, card.values[f]) >= state.bins.missing:
        return
    table = state.bins.categories
    j = table.entry_of(g, card.values[f])
    own = 0.0
    for c in range(card.n):
        theirs = state.classes.get(card.labels[c], -1)
        count = table.counts[j, state.layout.column(theirs)] / state.layout.scales[0] if theirs >= 0 else 0.0
        card.mix[c] = count + card.priors[f] * card.unit / card.rarity[c]
        if c == label:
            own = min(count, weight)
    with_row = _likeliest_group(card, f)
    card.mix[label] -= own
    without = _likeliest_group(card, f)
    if without != with_row:
        card.row[f] = without


def _likeliest_group(card: Card, f: int) -> int:
    """Return the group whose class shares best explain the counts in `card.mix`."""
    best, most = 0, -INF
    for b in range(card.intervals[f]):
        likelihood = 0.0
        for c in range(card.n):
            share = (card.counts[f, b, c] + card.unit / card.rarity[c]) / (
                card.counts[f, b, card.n] + card.unit
            )
            likelihood += card.mix[c] * math.log(share)
        if likelihood > most:
            best, most = b, likelihood
    return best
