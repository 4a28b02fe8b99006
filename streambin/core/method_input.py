"""What a rule, or a method for a numeric target, sees of one feature."""

import math
from typing import Any

import numpy as np

from streambin.core.blocks import TARGET_SQUARES
from streambin.core.hand_edits import JOINED, TARGET
from streambin.core.method import Evidence, Floats
from streambin.core.state import State


def of(state: State, f: int) -> Evidence:
    """Return a numeric feature's centroids, with what no centroid holds."""
    evidence = Evidence(*state.centroids.summary(f, state.layout))
    n = state.centroids.size[f]
    in_centroids = np.asarray(state.centroids.counts)[f, :n]
    outside = np.asarray(state.bins.counts)[f, state.bins.capacity :]  # infinite, missing and special values
    both = _present(state, np.concatenate([in_centroids, outside]))
    rows, whole = both[:n], np.add.reduce(both)
    minus_infinity, plus_infinity = both[n], both[n + 1]
    rows[0] += minus_infinity
    rows[-1] += plus_infinity
    for b, target in _joined(state, f):
        if state.bins.host(f, b) < state.bins.missing:
            nearest = (evidence.means[:-1] / 2 + evidence.means[1:] / 2).searchsorted(target)
            rows[nearest] += both[n + b - state.bins.capacity]
    evidence.loads, evidence.outcomes = rows[:, 0].copy(), rows[:, 1:].copy()
    evidence.numeric, evidence.whole = state.settings.numeric_target, whole
    evidence.infinite = float(minus_infinity[0]), float(plus_infinity[0])
    evidence.seen, evidence.row = state.seen[f], row_weight(state)
    evidence.tied = in_centroids[:, 0] > tied_above(state, f)
    return evidence


def tied_above(state: State, f: int) -> float:
    """Return the count above which a centroid is known to stand for one value."""
    centroids = state.centroids
    # Centroids are joined only once there is no room for another, and only forgetting frees one.
    if centroids.size[f] < centroids.capacity and state.settings.halflife is None:
        return -math.inf
    return float(centroids.most_share(f) * centroids.total[f])


def row_weight(state: State) -> float:
    """Return the mean weight of the rows that the model remembers, up to 1: more stands for repeats."""
    clock, rows = state.clock, float(state.rows)
    if clock.timed:
        rows = clock.held
    elif math.isfinite(clock.span):
        rate = math.log(2) / clock.span
        rows = min(rows, -math.expm1(-rate * clock.now) / rate)
    if not rows or state.layout.weighting.unit != 1:  # then the labels have set the unit
        return 1.0
    return min(float(state.totals[0] / state.layout.scales[0]) / rows, 1.0) or 1.0


def of_categories(state: State, f: int) -> tuple[Floats, Floats]:
    """Return the weight and the outcomes of each entry of a categorical feature, and of the whole feature."""
    bins = state.bins
    counts = bins.categories.entries(f)[2]
    # The entries hold the rare categories already.
    missing_and_special = [bins.missing, *range(bins.missing + 2, bins.counts.shape[1])]
    apart = np.asarray(bins.counts)[f, missing_and_special, : bins.width]
    both = _present(state, np.concatenate([counts, apart]))
    return both[: len(counts)], np.add.reduce(both)


def with_joined(state: State, f: int, rows: Floats, listed: Any) -> Floats:
    """Return the `rows` of `of_categories`, with each joined bin added to the entry that it joins.

    The entries that are not `listed` make up the bin of rare values.
    """
    bins, keys = state.bins, state.bins.categories.entries(f)[0]
    targets = dict(_joined(state, f))
    if not targets:
        return rows
    apart = _present(state, np.asarray(bins.counts)[f, :, : bins.width])
    apart[bins.missing + 1] = np.delete(rows, listed, axis=0).sum(axis=0)
    rows = rows.copy()
    for b, target in targets.items():
        is_apart = math.isnan(target) or target in np.asarray(bins.special)[f]
        is_rare = not is_apart and target not in keys[listed]
        key = targets.get(bins.missing + 1, math.nan) if is_rare else target
        rows[listed[keys[listed] == key]] += apart[b]
    return rows


def _joined(state: State, f: int) -> list[tuple[int, float]]:
    """Return the row of counts of each bin that a rule joins to another, and a value of that other."""
    if not state.bins.has_links:
        return []
    links = np.asarray(state.bins.links)[f].tolist()
    return [(b, link[TARGET]) for b, link in enumerate(links, state.bins.missing) if link[JOINED]]


def _present(state: State, counts: Floats) -> Floats:
    """Return rows of the weight and the outcomes, as effective numbers of rows."""
    layout, n = state.layout, len(state.classes)
    if not layout.stride:
        rows = counts[:, : TARGET_SQUARES + 1]
    elif state.event < 0:
        rows = counts.take([0, *map(layout.column, range(n))], axis=1)
    else:
        others = [layout.column(c) for c in range(n) if c != state.event]
        rows = counts.take([0, 0, layout.column(state.event)], axis=1)  # the weight, the others, the event
        rows[:, 1] = counts.take(others, axis=1).sum(axis=1)
    return rows / layout.one_row(0)
