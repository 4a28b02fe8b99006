"""Judging the groups of a feature with thin categories by rows that had no say in them.

Categories are grouped by their own labels. Where each has few events, the groups learn those by heart, and
even noise looks strong. So each row is put in the group that its category would have without the row's fold.
Counted so, a group shows what new rows will.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from streambin.core import shrinkage
from streambin.core.method import Floats
from streambin.core.values import Name
from streambin.core.views import View
from streambin.estimators.whole_rows import WholeRows
from streambin.scorecard.groups import FEW_CATEGORIES

FOLDS = 10
# With more rows of the rarer class a category, the information value of noise is under about 0.02.
THICK_ROWS = 50


class HeldOut(NamedTuple):
    """A feature's bins, as rows fill them that did not choose the groups."""

    places: NDArray[np.intc]
    """Each row's place in `View.bins`, or -1 in a neutral bin."""
    counts: Floats
    """The weights, of shape (bins, classes). Neighbouring groups whose rates are out of order share one."""
    information_value: float


def judge(view: View, rows: WholeRows) -> dict[Name, HeldOut]:
    """Return the features with thin categories. The `rows` must be mixed, and be those that were counted."""
    grouped = [name for name in view.features() if view.is_categorical(name)]
    found = {name: _held_out(view, rows, name) for name in grouped if not view.settings.of(name).groups}
    return {name: one for name, one in found.items() if one is not None}


def places_of(view: View, rows: WholeRows, name: Name) -> NDArray[np.intc]:
    """Return each row's place on a card: that of its bin's host, or -1 if the bin is neutral."""
    return view.look_up(name, rows.line(name), np.where(view.neutral(name), -1, view.hosts(name)))


def _held_out(view: View, rows: WholeRows, name: Name) -> HeldOut | None:
    sizes = [len(values) for id, values in view.places(name) if id >= 0]
    size = len(sizes)
    if size < 2 or sum(sizes) <= max(FEW_CATEGORIES, np.bincount(rows.places).min() / THICK_ROWS):
        return None
    line = rows.line(name)
    listed = np.flatnonzero(view.look_up(name, line) < size)
    keys, categories = np.unique(line[listed], return_inverse=True)
    cells, weights = 2 * categories + rows.places[listed], rows.weights[listed]

    assert view.event is not None
    event, places = view.classes[view.event], places_of(view, rows, name)
    # Each fold's categories are lined up by their rates, and cut into groups as heavy as the real ones.
    loads, ends = np.bincount(categories, weights), np.bincount(places[listed], weights, size).cumsum()[:-1]
    for fold in range(FOLDS):
        held = listed % FOLDS == fold
        others = np.bincount(cells[~held], weights[~held], 2 * len(keys)).reshape(-1, 2)
        order = shrinkage.class_shares(others / view.row_weight)[:, event].argsort(kind="stable")
        groups = np.empty(len(keys), np.intc)
        groups[order] = ends.searchsorted(loads[order].cumsum() - loads[order] / 2)
        places[listed[held]] = groups[categories[held]]

    counts = view.pooled_counts(name)[:, 1:]
    grouped = (places >= 0) & (places < size)
    own = np.bincount(2 * places[grouped] + rows.places[grouped], rows.weights[grouped], 2 * size)
    counts[:size] = _in_order(own.reshape(-1, 2).astype(np.float64), event)
    return HeldOut(places, counts, _information_value(counts / view.row_weight, view.neutral(name)))


def _in_order(counts: Floats, event: int) -> Floats:
    """Return the nearest counts whose event rates never fall."""
    totals, rates = counts.sum(axis=1), np.zeros(len(counts))
    held = totals > 0
    rates[held] = optimize.isotonic_regression(counts[held, event] / totals[held], weights=totals[held]).x
    shares = np.where(np.arange(2) == event, rates[:, None], 1 - rates[:, None])
    ordered: Floats = shares * totals[:, None]
    return ordered


def _information_value(counts: Floats, neutral: list[bool]) -> float:
    """Smooth the shares as `measures.shares` does, by a row in each bin that is split as the classes are."""
    first, second = (counts / counts.sum(axis=0) + 1 / counts.sum())[~np.array(neutral)].T
    return float((first - second) @ np.log(first / second))
