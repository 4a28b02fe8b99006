"""Two samples on the same bins: the population stability index, and what the overlay draws."""

from typing import NamedTuple

import numpy as np

from streambin.core.method import Floats
from streambin.core.values import Name
from streambin.reports.layout import fixed

# An empty bin would make the index infinite.
_LEAST_SHARE = 1e-4


class Sample(NamedTuple):
    shares: list[float]
    outcomes: list[float | None] | None = None


class Pair(NamedTuple):
    """One feature's bins, the first `ordered` of which are its intervals or groups."""

    name: Name
    measures: str
    labels: list[str]
    ordered: int
    samples: list[Sample]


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
    return ("" if exact or value is None else "~") + fixed(value, 4)


def verdict(value: float | None) -> str:
    """Apply the rule of thumb from credit scoring."""
    return "-" if value is None else "little" if value < 0.1 else "moderate" if value < 0.25 else "large"
