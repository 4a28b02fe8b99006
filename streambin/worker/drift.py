"""How the latest rows differ from those that a model has learned."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streambin.estimators.classifiers import bins_of
from streambin.estimators.discretizer import view_of
from streambin.estimators.model import Model, scored_text
from streambin.reports.baseline import Baseline, Baselines
from streambin.worker.health import LEAST_ROWS, RECENT_ROWS

Rows = Sequence[dict[Any, Any]]


class Drift(NamedTuple):
    name: Any
    missing: float
    """The share of the latest rows that have no value."""
    missing_then: float
    """The same share of the learned rows."""
    psi: float | None
    """The population stability index, or None if there are too few rows."""


def drifts(model: Model, rows: Rows, is_wanted: Callable[[Any], bool]) -> Iterator[Drift]:
    """Hold `rows` against each feature that the model bins or scores, and that the job reads."""
    if not rows:
        return
    baselines = Baselines(view_of(bins_of(model)), scored_text(model))
    for name in filter(is_wanted, baselines.names):
        try:
            with baselines.view.lock:  # For one feature at a time, since the loop waits meanwhile.
                baseline = baselines.of(name)
        except KeyError:  # The loop has just dropped it.
            continue
        yield _drift(baseline, rows)


def _drift(baseline: Baseline, rows: Rows) -> Drift:
    name, latest = baseline.learned.name, rows[-RECENT_ROWS:]
    values = baseline.read([row[name] for row in latest if name in row])
    missing = (len(latest) - np.count_nonzero(~np.isnan(values))) / len(latest)
    records = len(latest)
    if not baseline.is_expected:  # A sparse feature reaches further back, and only its own rows count.
        values = baseline.read([row[name] for row in rows if name in row][-RECENT_ROWS:])
        records = len(values)
    psi = None
    if records >= LEAST_ROWS and baseline.weights.any():
        psi = baseline.of_records(baseline.count(values), records).psi
    return Drift(name, missing, baseline.learned.missing, psi)
