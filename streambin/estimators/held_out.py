"""Judging the groups of a feature with thin categories by rows that had no say in them.

Categories are grouped by their own labels. Where each has few events, the groups learn those by heart, and
even noise looks strong. So each row is put in the group that its category would have without the row's fold.
Counted so, a group shows what new rows will.
"""

from collections.abc import Iterator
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
    grouped = [name for name in grouped if not view.settings.of(name).groups]
    are_totals = bool(grouped) and rows.are_totals()
    found = {name: _held_out(view, rows, name, are_totals) for name in grouped}
    return {name: one for name, one in found.items() if one is not None}


def places_of(view: View, rows: WholeRows, name: Name) -> NDArray[np.intc]:
    """Return each row's place on a card: that of its bin's host, or -1 if the bin is neutral."""
    return view.look_up(name, rows.line(name), np.where(view.neutral(name), -1, view.hosts(name)))


def _held_out(view: View, rows: WholeRows, name: Name, are_totals: bool) -> HeldOut | None:
    sizes = [len(values) for id, values in view.places(name) if id >= 0]
    size = len(sizes)
    rarer_rows = np.bincount(rows.places, rows.weights if are_totals else None).min()
    if size < 2 or sum(sizes) <= max(FEW_CATEGORIES, rarer_rows / THICK_ROWS):
        return None
    line = rows.line(name)
    listed = np.flatnonzero(view.look_up(name, line) < size)
    keys, categories = np.unique(line[listed], return_inverse=True)
    cells, weights = 2 * categories + rows.places[listed], rows.weights[listed]

    assert view.event is not None
    event, places = view.classes[view.event], places_of(view, rows, name)
    # Each fold's categories are lined up by their rates, and cut into groups as heavy as the real ones.
    loads, ends = np.bincount(categories, weights), np.bincount(places[listed], weights, size).cumsum()[:-1]
    joined = (places >= 0) & (places < size)  # the rows of other bins, which a rule joins to a group
    joined[listed] = False
    own = np.zeros(2 * size)
    own += np.bincount(2 * places[joined] + rows.places[joined], rows.weights[joined], 2 * size)
    for held in _parts_of_totals(weights) if are_totals else _whole_rows(weights):
        others = np.bincount(cells, weights - held, 2 * len(keys)).reshape(-1, 2)
        order = shrinkage.class_shares(others / view.row_weight)[:, event].argsort(kind="stable")
        groups = np.empty(len(keys), np.intc)
        groups[order] = ends.searchsorted(loads[order].cumsum() - loads[order] / 2)
        own += np.bincount(2 * groups[categories] + rows.places[listed], held, 2 * size)
        if not are_totals:  # A total lies in every fold, so it keeps its place.
            places[listed[held > 0]] = groups[categories[held > 0]]

    counts = view.pooled_counts(name)[:, 1:]
    counts[:size] = _in_order(own.reshape(-1, 2), event)
    return HeldOut(places, counts, _information_value(counts / view.row_weight, view.neutral(name)))


def _whole_rows(weights: Floats) -> Iterator[Floats]:
    """Yield the weight that each row has in each fold, which is all of it in one."""
    folds = _chance().randint(FOLDS, size=len(weights), dtype=np.int8)
    for fold in range(FOLDS):
        yield np.where(folds == fold, weights, 0.0)


def _parts_of_totals(weights: Floats) -> Iterator[Floats]:
    """Yield for each fold how many it has of the rows that each total stands for."""
    chance, left = _chance(), weights.astype(np.int64)
    for folds_left in range(FOLDS, 0, -1):
        part = chance.binomial(left, 1 / folds_left)
        left = left - part
        yield part.astype(np.float64)


def _chance() -> np.random.RandomState:
    """Return the same draws each time, which NumPy promises never to change.

    Equal rows lie side by side. Dealt out in turn, they would give every fold the same noise.
    """
    return np.random.RandomState(0)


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
