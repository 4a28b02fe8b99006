"""Two samples on the same bins: the population stability index, and what the overlay draws."""

from typing import NamedTuple

import numpy as np

from streambin.core.method import Floats
from streambin.core.values import Name
from streambin.reports.layout import fixed

# An empty bin would make the index infinite.
_LEAST_SHARE = 1e-4


class BinFigures(NamedTuple):
    """One sample's share, and perhaps its event rate or mean target, in each bin."""

    shares: list[float]
    outcomes: list[float | None] | None = None


class Pair(NamedTuple):
    """One feature's bins, the first `ordered` of which are its intervals or groups."""

    name: Name
    measures: str
    labels: list[str]
    ordered: int
    samples: list[BinFigures]


class Overlay(NamedTuple):
    """`legend` names each of a pair's samples. `outcome` is "event rate", "mean target" or None."""

    title: str
    legend: list[str]
    outcome: str | None
    features: list[Pair]


def terms(expected: Floats, actual: Floats) -> Floats:
    """Return each bin's part of the index."""
    expected, actual = expected.clip(min=_LEAST_SHARE), actual.clip(min=_LEAST_SHARE)
    parts: Floats = (actual - expected) * np.log(actual / expected)
    return parts


def psi(expected: Floats, actual: Floats) -> float:
    return float(terms(expected, actual).sum())


def index(value: float | None, exact: bool) -> str:
    """Write an index, marked if it is an estimate."""
    mark = "" if exact or value is None else "~"
    return mark + fixed(value, 4)


def verdict(value: float | None) -> str:
    """Apply the rule of thumb from credit scoring."""
    if value is None:
        return "-"
    if value < 0.1:
        return "little"
    return "moderate" if value < 0.25 else "large"
