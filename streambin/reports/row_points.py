"""One row's score on a card of two classes, and the features that cost it most."""

import itertools
from collections.abc import Mapping
from typing import Any

from streambin.core.values import name_order
from streambin.reports.points import Points

_ROUNDING = 1e-9  # of log odds: bins that a trend has pooled may differ by so much


class RowPoints:
    """A card's points as lists, which are quicker than arrays for a single row.

    A row is given as `places`, which has the bin of each feature. One that it lacks has no points.
    """

    def __init__(self, points: Points) -> None:
        self._points = points
        self._base = points.base().item()
        self._lines = points.lines()
        self._grids = {pair: points.of_pair(pair)[..., 0] for pair in points.pairs}
        self._counts: dict[Any, list[float]] | None = None

    def score(self, places: Mapping[Any, int]) -> float:
        """Add up the base, the features and the pairs, in the order in which SQL does."""
        total: float = self._base
        for name, line in self._lines.items():
            if name in places:
                total += line[places[name]]
        for (first, second), grid in self._grids.items():
            if first in places and second in places:
                total += grid.item(places[first], places[second])
        return int(total) if self._points.is_whole else total

    def reasons(self, places: Mapping[Any, int]) -> list[Any]:
        """Return the features that cost the row points, the costliest first, and equal ones by name.

        A feature's cost is what the row would gain from its best bin, with the other features as they are.
        """
        if self._counts is None:
            self._counts = self._points.counts()
        lines = dict(self._lines)
        for (first, second), grid in self._grids.items():
            if second in places:
                lines[first] = (grid[:, places[second]] + lines[first]).tolist()
            if first in places:
                lines[second] = (grid[places[first]] + lines[second]).tolist()
        # Scaled points fall as the event grows likelier, and log odds rise.
        factor, costs = self._points.factor, {}
        best = max if factor < 0 else min
        for name, line in lines.items():
            own = line[places[name]] if name in places else 0.0
            # A bin that has had no rows, as that of missing values may be, is no ideal.
            cost = (own - best(itertools.compress(line, self._counts[name]), default=own)) / factor
            if cost > _ROUNDING:
                costs[name] = cost
        return sorted(costs, key=lambda name: (-costs[name], name_order(name)))
