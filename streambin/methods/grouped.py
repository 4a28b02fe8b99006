"""Joining categories into groups, by what each is expected to give on new rows.

A search that sorted thin categories by their raw rates would find groups in pure noise. So bins are scored
on expected counts, a category's rows times its shrunk rates, in which noise has already been taken out.
"""

import dataclasses
import math
from typing import Any

import numpy as np

from streambin.core import shrinkage
from streambin.core.method import CategoryEvidence, Evidence, Floats
from streambin.methods import _class_mixes, _wild_targets
from streambin.methods._intervals import critical
from streambin.methods._solver import LIKELIHOOD, SQUARES, Solver
from streambin.methods.ruled import BIN_UNDER_A_TREND, NEARLY, Ruled, best_starts, target_noise

CELLS = 64  # with more distinct rates than this, neighbours are pooled before the search
DEVIATE = 3.0  # how far beyond chance the gain of a further group must be


@dataclasses.dataclass(frozen=True)
class Grouped:
    """Gives groups whose event rates, or mean targets, rise. Under a `trend` they may differ by less.

    With two classes or a numeric target, the best groups are runs of the categories in the order of their
    rates. So they are lined up, and cut as the centroids of a number are. More classes have no such order,
    and go to `_class_mixes`.
    """

    trend: str = "none"
    min_share: float = 0.0
    min_events: int = 0

    def groups(self, found: CategoryEvidence, max_bins: int) -> Any:
        """Return each category's group."""
        present = int(np.count_nonzero(found.outcomes.sum(axis=0)))
        least = self.min_share * found.whole[0] * NEARLY
        if present < (1 if found.numeric else 2):
            return (
                np.zeros(len(found.loads), np.intp) if self.min_events else self._by_weight(found, max_bins)
            )
        if not found.numeric and found.outcomes.shape[1] > 2:
            return _class_mixes.groups(found, max_bins, least, critical(DEVIATE, present - 1) / 2)
        groups = self._by_rate(found, max_bins, least)
        if found.numeric:
            for spoilt in _wild_targets.suspects(found.outcomes):
                other = self._by_rate(_set_apart(found, spoilt), max_bins, least)
                if len(set(np.delete(other, spoilt.places))) > len(set(np.delete(groups, spoilt.places))):
                    groups = other
        return groups

    def _by_rate(self, found: CategoryEvidence, max_bins: int, least: float) -> Any:
        """Line the categories up by their shrunk rates, and cut that line into groups that weigh `least`."""
        order = found.shrunk[:, -1].argsort(kind="stable")
        cells = _cells(found.shrunk[order, -1], found.loads[order], max(CELLS, max_bins))
        cost = critical(DEVIATE, 1) / 2 if self.trend == "none" or found.numeric else BIN_UNDER_A_TREND
        solver = _solver(found, order, cells, least)
        if self.min_events:
            solver.require(np.add.reduceat(found.outcomes[order], cells), self.min_events)
        starts = best_starts(solver, "up", cost, max_bins)
        return _numbered(order, cells[starts])

    def _by_weight(self, found: CategoryEvidence, max_bins: int) -> Any:
        """With no labels to go by, the categories are lined up from the commonest, and cut as values are."""
        order = (-found.loads).argsort(kind="stable")
        places, loads = np.arange(len(order), dtype=np.float64), found.loads[order]
        lined = Evidence(places, loads, np.zeros((len(order), 0)), 0.0, places[-1])
        lined.loads, lined.outcomes = loads, found.outcomes[order]
        lined.numeric, lined.whole = found.numeric, found.whole
        cuts = Ruled(None, min_share=self.min_share).cut_points(lined, max_bins)
        return _numbered(order, places.searchsorted(cuts, side="right"))


def _set_apart(found: CategoryEvidence, spoilt: _wild_targets.Spoilt) -> CategoryEvidence:
    """Put the categories that hold wild targets at the ends, and judge the others without them."""
    outcomes = found.outcomes.copy()
    outcomes[spoilt.places] = 0.0
    means = shrinkage.mean_targets(outcomes)
    for j in spoilt.places.tolist():
        weight, total, _ = found.outcomes[j].tolist()
        outcomes[j] = spoilt.stand_in(weight, total / weight - spoilt.centre)
        means[j] = outcomes[j, 1] / weight
    return found._replace(outcomes=outcomes, shrunk=means[:, None])


def _numbered(order: Any, starts: Any) -> Any:
    """Return each category's group, given the places in `order` at which the later groups start."""
    groups = np.empty(len(order), dtype=np.intp)
    groups[order] = starts.searchsorted(np.arange(len(order)), side="right")
    return groups


def _cells(rates: Floats, loads: Floats, most: int) -> Any:
    """Return where each cell starts among sorted `rates`. Equal rates are never parted.

    Half of the edges share out the weight, and half the variance, which a few risky categories may hold.
    """
    starts = np.flatnonzero(np.append(True, rates[1:] > rates[:-1]))
    if len(starts) <= most:
        return starts
    weights = np.add.reduceat(loads, starts) / loads.sum()
    gaps = rates[starts] - (weights * rates[starts]).sum()
    edges = [np.zeros(1, dtype=np.intp)]
    for mass in (weights, weights * gaps * gaps):
        middles = mass.cumsum() - mass / 2
        edges.append(middles.searchsorted(np.linspace(0, mass.sum(), most // 2, endpoint=False)))
    return starts[np.unique(np.concatenate(edges).clip(max=len(starts) - 1))]


def _solver(found: CategoryEvidence, order: Any, cells: Any, least: float) -> Solver:
    """Return a solver whose rates are the counted ones, which the output shows, and whose scores are not."""
    rows = found.outcomes[:, :1] if found.numeric else found.outcomes.sum(axis=1, keepdims=True)
    loads, counted, expected = (
        np.add.reduceat(part[order], cells) for part in (found.loads, found.outcomes, rows * found.shrunk)
    )
    kind, prior = LIKELIHOOD, 0.0
    if found.numeric:
        weights = counted[:, 0]
        centred = expected[:, 0] - weights * (expected.sum() / weights.sum())
        scale = math.sqrt(2 * target_noise(found.outcomes))
        kind, expected = SQUARES, np.column_stack([weights, centred / scale])
    else:
        prior = found.whole[2] / found.whole[1:].sum()
    solver, scorer = Solver(len(cells)), Solver(len(cells))
    solver.rate(loads.data, counted.data, kind, least, prior)
    scorer.rate(loads.data, expected.data, kind, least, prior)
    solver.take_scores(scorer)
    return solver
