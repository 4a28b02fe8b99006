"""What a model has learned of a feature, as weighted values that can be counted like new rows."""

import dataclasses
import math
from collections.abc import Hashable
from typing import Any, Protocol

import numpy as np

from streambin.core.keys import UNTRACKED, keys_of
from streambin.core.method import Floats
from streambin.core.values import Name
from streambin.core.views import Bin, View
from streambin.reports.distribution import Distribution


@dataclasses.dataclass(frozen=True)
class Population:
    """`values` and `weights` have one shape. A value is a number, a category's key, or NaN if missing."""

    name: Name
    categorical: bool
    values: Floats
    weights: Floats
    rows: float
    """How many rows the weights are worth as evidence."""
    presence: float
    """The share of the learned records that had the field, be it empty."""

    @property
    def missing(self) -> float:
        """The share of the learned records in which the field was empty or absent."""
        filled = self.weights[~np.isnan(self.values)].sum() / (self.weights.sum() or 1.0)
        return max(0.0, 1 - self.presence * float(filled))


class ScoredText(Protocol):
    """The text features that a classifier scores by itself, and which its discretizer passes through."""

    def names(self) -> list[Name]:
        """Return those that can tell something, which identifiers and dates cannot."""

    def population(self, name: Name) -> Population: ...

    def groups(self, name: Name) -> list[list[Name]]:
        """Return the categories that score alike, as far as the model keeps their names."""

    def revision(self) -> Hashable:
        """Return, cheaply, something that changes whenever the names or the groups do."""


def learned(view: View, name: Name, all_rows: int | None = None) -> Population:
    """Return a binned feature's population. `all_rows` is for a view that was given only some of the rows.

    The bins say how much weight each holds, since they may have been counted exactly, or on other rows. The
    centroids or categories say how that lies within a bin.
    """
    bins, categorical = view.bins(name), view.is_categorical(name)
    if categorical:
        found = view.centroids(name)
        values = np.array([_key(name, one.category) for one in found])
        weights = np.array([one.weight for one in found])
    else:
        values, weights = Distribution(view, name).weighted_values()
    wanted = np.array([one.weight for one in bins])
    places = view.look_up(name, values)
    held = np.bincount(places, weights, len(bins))
    weights = np.divide(weights, held[places], out=np.zeros(len(values)), where=weights > 0) * wanted[places]
    unexplained = np.flatnonzero(held == 0).tolist()
    values = np.append(values, [_member(name, bins[b], categorical) for b in unexplained])
    weights = np.append(weights, wanted[unexplained])

    share = _presence(view, name, bins)
    rows = min(share * view.rows, float(wanted.sum()) / view.row_weight)
    presence = share * view.rows / all_rows if all_rows else share
    return Population(name, categorical, values, weights, rows, presence)


def _presence(view: View, name: Name, bins: list[Bin]) -> float:
    """Return the share of the view's rows that had the field."""
    total, whole = math.fsum(one.weight for one in bins), float(view.totals()[0])
    return min(1.0, total / (whole * remembered(view, name, bins))) if whole else 0.0


def remembered(view: View, name: Name, bins: list[Bin]) -> float:
    """Return the share of the model's weight that a feature has not forgotten, given its bins.

    Under `halflife="auto"`, a feature that has moved has forgotten more than the whole model. Only its count
    of values then tells it from a feature that few rows have.
    """
    if not view.settings.auto:
        return 1.0
    is_categorical = view.is_categorical(name)
    held = math.fsum(one.weight for one in bins if one.id >= 0 or (is_categorical and one.id == -2))
    came = view.share_of_rows(name) * float(view.totals()[0])
    return held / came if 0 < held < came else 1.0


def _key(name: Name, category: Any) -> float:
    return UNTRACKED if category is None else keys_of(name, [category])[0]


def _member(name: Name, one: Bin, categorical: bool) -> float:
    """Return a value that falls in a bin."""
    if one.id == -1:
        return math.nan
    if categorical:
        return _key(name, one.values[0] if one.values else None)
    if one.values:
        return float(one.values[0])
    return one.high if math.isfinite(one.high) else math.nextafter(one.low, math.inf)
