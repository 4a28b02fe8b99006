"""How the latest rows differ from those that a model has learned."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streambin.core.keys import keys_of
from streambin.core.values import is_missing
from streambin.core.views import View
from streambin.reports.shift import psi
from streambin.schema.kinds import is_real
from streambin.worker.health import RECENT_ROWS

MAX_FEATURES = 50
LEAST_ROWS = 100
"""With fewer values, chance alone gives a large index."""


class Drift(NamedTuple):
    name: Any
    missing: float
    """The share of the latest rows that have no value."""
    psi: float | None
    """The population stability index, or None if there are too few values."""


def drifts(view: View, rows: Sequence[dict[Any, Any]]) -> Iterator[Drift]:
    """Hold `rows` against the model's longest memory, for each of its first `MAX_FEATURES` features.

    A row that lacks a feature counts as missing, but is in no bin.
    """
    view = view.longest()
    with view.lock:
        features = view.features()[:MAX_FEATURES] if rows else []
    found: dict[Any, list[Any]] = {name: [] for name in features}
    for row in rows:
        for name in row.keys() & found.keys():
            found[name].append(row[name])
    latest = rows[-RECENT_ROWS:]
    for name, values in found.items():
        missing = sum(is_missing(row.get(name)) for row in latest)
        with view.lock:  # For one feature at a time, since the loop waits meanwhile.
            index = _stability_index(view, name, values[-RECENT_ROWS:]) if name in view.numeric else None
        yield Drift(name, missing / len(latest), index)


def _stability_index(view: View, name: Any, values: list[Any]) -> float | None:
    if view.is_categorical(name):
        numbers = keys_of(name, [value for value in values if not isinstance(value, dict | list)])
    else:
        numbers = [np.nan if value is None else value for value in values if value is None or is_real(value)]
    weights = np.array([one.weight for one in view.bins(name)])
    if len(numbers) < LEAST_ROWS or not weights.sum():
        return None
    counts = np.bincount(view.look_up(name, np.array(numbers, dtype=np.float64)), minlength=len(weights))
    return psi(weights / weights.sum(), counts / counts.sum())
