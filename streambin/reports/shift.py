"""Two samples on the same bins: the formula of the stability index, its words, and what the overlay draws."""

from typing import NamedTuple

import numpy as np

from streambin.core.method import Floats
from streambin.core.values import Name
from streambin.reports.layout import fixed

_LEAST_SHARE = 1e-4
# The rule of thumb from credit scoring.
MODERATE, LARGE = 0.1, 0.25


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


def terms(expected: Floats, actual: Floats, rows: float) -> Floats:
    """Return each share's part of the index. `rows` is the size of the smaller sample.

    An empty bin would make the index infinite, so a share counts as at least half a row.
    """
    least = max(_LEAST_SHARE, 0.5 / max(1.0, rows))
    expected, actual = expected.clip(min=least), actual.clip(min=least)
    parts: Floats = (actual - expected) * np.log(actual / expected)
    return parts


def index(value: float | None, exact: bool) -> str:
    """Write an index, marked if it is an estimate."""
    mark = "" if exact or value is None else "~"
    return mark + fixed(value, 4)


def verdict(value: float | None) -> str:
    if value is None:
        return "-"
    if value < MODERATE:
        return "little"
    return "moderate" if value < LARGE else "large"
