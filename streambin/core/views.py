"""Bins and centroids as users see them."""

import copy
import dataclasses
import math
from collections.abc import Set
from typing import Any

import numpy as np

from streambin.core import outputs
from streambin.core.outputs import cut_points, interval
from streambin.core.settings import Settings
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


class View:
    """What a model has learned, for everything outside `core` to read. It follows the model as that learns.

    Hold `lock` across reads that must agree, or take a `copy`.
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self.lock = state.lock

    def copy(self) -> "View":
        return View(copy.deepcopy(self._state))

    @property
    def settings(self) -> Settings:
        return self._state.settings

    @property
    def rows(self) -> int:
        return self._state.rows

    @property
    def refreshes(self) -> int:
        return self._state.refreshes

    @property
    def n_ids(self) -> int:
        return self._state.bins.pool

    @property
    def classes(self) -> tuple[Name, ...]:
        return tuple(self._state.columns)

    @property
    def numeric(self) -> Set[Name]:
        return self._state.slots.keys()

    @property
    def text(self) -> Set[Name]:
        """The features that pass through."""
        return self._state.text

    def features(self) -> list[Name]:
        return self._state.features()

    def is_numeric(self, name: Any) -> bool:
        return self._state.is_numeric(name)

    def read(self, name: Any, value: Any) -> float | None:
        return self._state.read(name, value)

    def cut_points(self, name: Any) -> list[float]:
        return outputs.cut_points(self._state, name)

    def codes(self, name: Any) -> list[Any]:
        return outputs.codes(self._state, name)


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
