"""Bins and centroids as users see them."""

import dataclasses
import math

import numpy as np

from streambin.core.outputs import cut_points, interval
from streambin.core.state import State
from streambin.core.values import Name


@dataclasses.dataclass(frozen=True)
class Centroid:
    """A running mean, the weight of the values it stands for, and their weight by class."""

    mean: float
    weight: float
    class_counts: dict[Name, float]


@dataclasses.dataclass(frozen=True)
class Bin:
    """The values in `(low, high]`. `centroid` is their mean at the last refresh; the counts are current.

    The bin of missing values has id -1, and NaN for `low`, `high` and `centroid`.
    """

    id: int
    low: float
    high: float
    centroid: float
    weight: float
    class_counts: dict[Name, float]

    @property
    def interval(self) -> str:
        """The label that `output="interval"` gives."""
        return "missing" if self.id < 0 else interval(self.low, self.high)


def centroids(state: State, feature: Name) -> list[Centroid]:
    f, table = _slot(state, feature), state.centroids
    return [
        Centroid(table.means[f, j], *_counts(state, np.asarray(table.counts)[f, j]))
        for j in range(table.size[f])
    ]


def bins(state: State, feature: Name) -> list[Bin]:
    f, table = _slot(state, feature), state.bins
    edges = [-math.inf, *cut_points(state, feature), math.inf]
    counts = np.asarray(table.counts)[f]
    return [
        Bin(table.ids[f, b], edges[b], edges[b + 1], table.centers[f, b], *_counts(state, counts[b]))
        for b in range(table.size[f])
    ]


def missing_bin(state: State, feature: Name) -> Bin:
    counts = np.asarray(state.bins.counts)[_slot(state, feature), state.bins.missing]
    return Bin(-1, math.nan, math.nan, math.nan, *_counts(state, counts))


def _slot(state: State, feature: Name) -> int:
    if feature not in state.slots:
        raise KeyError(f"no numeric feature named {feature!r} has been learned")
    return state.slots[feature]


def _counts(state: State, row: np.ndarray) -> tuple[float, dict[Name, float]]:
    counts = (row / state.scale).tolist()
    return counts[0], {label: counts[column] for label, column in state.columns.items()}
