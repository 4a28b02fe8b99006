"""Counting a model's bins again, exactly, from rows that the user still has."""

import collections
import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from streambin.core import learning, lineage, settings_change, state_copies, target_checks, target_origin
from streambin.core.category_flags import UNLISTED, UNNAMED
from streambin.core.keys import UNTRACKED
from streambin.core.method import Floats
from streambin.core.state import State
from streambin.core.values import Name
from streambin.core.views import View
from streambin.errors import RecordError
from streambin.estimators import containers, frames
from streambin.estimators.column_learning import Features
from streambin.methods import _grid
from streambin.methods.ruled import Ruled

Place = Callable[[Floats], Any]
"""Gives the row of a table that each value is counted in."""


def recounted(old: State, X: Any, y: Any, w: Any, refresh: bool) -> State:
    """Return a copy whose bins hold these rows and no others."""
    if refresh and any(isinstance(one, Iterator) for one in (X, y, w)):
        raise ValueError(
            "refresh=True reads the rows twice, so it needs a list of frames and not an iterator"
        )
    state = state_copies.whole(old)
    keys = _count_bins(state, batches(X, y, w), centroids_too=refresh)
    if refresh:
        settings_change.refresh_all(state, keys)
        _count_bins(state, batches(X, y, w), centroids_too=False, again=True)
    lineage.restart(state)
    had, has = (np.asarray(one.totals)[one.memories.n :].any() for one in (old, state))
    if had and not has:
        warnings.warn("the rows have no labels, so the bins now have no class counts: pass y", stacklevel=3)
    return state


def batches(X: Any, y: Any, w: Any) -> Iterator[tuple[Any, Any, Floats]]:
    """Yield a frame or a list of records, its labels and its weights. They may be passed back as `X`."""
    if containers.is_one(X) or not isinstance(X, Iterable):
        X, y, w = [X], [y], [w]
    ys, ws = (
        itertools.repeat(given) if given is None or np.isscalar(given) else iter(given) for given in (y, w)
    )
    for batch in X:
        labels, weights = next(ys, ()), next(ws, ())
        if isinstance(batch, tuple):  # it brings its own labels, and perhaps weights
            batch, labels, weights = (*batch, None)[:3]
        if isinstance(batch, list):  # records, of which some may lack a feature
            own = np.ones(len(batch)) if weights is None else np.array(weights, dtype=np.float64)
            yield batch, np.array(labels, dtype=object), np.broadcast_to(own, len(batch))
            continue
        if isinstance(batch, Features):  # columns that were read already
            yield batch, np.asarray(labels), np.asarray(weights)
            continue
        frame = frames.as_frame(batch)
        for name in (labels, weights):
            if isinstance(name, str) and name not in frame.columns:
                raise RecordError(f"there is no column {name!r}")
        labels, weights = (
            frame.get_column(one) if isinstance(one, str) else one for one in (labels, weights)
        )
        yield frames.weighted_rows(frame, labels, weights)


def _count_bins(
    state: State, given: Iterable[tuple[Any, Any, Floats]], centroids_too: bool, again: bool = False
) -> list[Any]:
    """Replace the counts of the bins, and if asked those of the centroids and categories, by these rows'.

    Return the keys of the groups that were counted. One that has none of the rows stays as it is.
    """
    view, pooled = View(state), _Counter(state, centroids_too, again)
    found: set[Name] = set()
    by_key: dict[Any, _Counter] = {}
    for frame, labels, weights in given:
        places, targets, new = learning.read_labels(
            state, np.full(len(frame), None) if labels is None else labels
        )
        if new:
            target_checks.check_classes(state.settings, [*state.classes, *new.values()])
        state.admit((), (), new.values())
        rows = _Rows(list(_features(view, frame)), np.asarray(places), np.asarray(targets), weights)
        found.update(name for name, _, _ in rows.features)
        pooled.add(rows)
        for key, own in _by_group(view, frame, rows):
            shared = state.groups.select(state, state.groups.by_key[key])
            if key not in by_key:
                by_key[key] = _Counter(shared, centroids_too, again)
            by_key[key].add(own)
    for name in view.features():
        if name not in found:
            raise RecordError(f"the rows have no feature {name!r}, so its bins cannot be counted again")
    counted = [label for label, weight in zip(state.classes, view.totals()[1:], strict=True) if weight]
    target_checks.check_event(state.settings.event, counted, more_to_come=False)
    for one in settings_change.each(state, by_key):
        for f in one.slots.values():
            one.bins.exact[f] = 1
            if centroids_too and not one.bins.kinds[f]:
                _drop_empty(one, f)
    for key in by_key:
        state.groups.note_change(state.groups.by_key[key])
    return list(by_key)


class _Rows(NamedTuple):
    """A batch as numbers. `places` and `targets` are what `learning.read_labels` gives."""

    features: list[tuple[Name, Floats, Any]]
    """What `_features` yields."""
    places: Any
    targets: Floats
    weights: Floats


def _by_group(view: View, batch: Any, rows: _Rows) -> Iterator[tuple[Any, _Rows]]:
    """Yield the key and the rows of each of the model's groups that has some in a batch."""
    if not view.n_groups:
        return
    keys = list(map(view.group_of, batch)) if isinstance(batch, list) else frames.keys(view, batch)
    members = collections.defaultdict(list)
    for r, key in enumerate(keys):
        members[key].append(r)
    # For each feature, where each row's value is among its values; -1 for a row that lacks it.
    positions = np.full((len(rows.features), len(keys)), -1)
    for line, (_, values, present) in zip(positions, rows.features, strict=True):
        line[present] = np.arange(len(values))
    for key, own in members.items():
        if view.has_group(key):
            pairs = zip(rows.features, positions[:, own], strict=True)
            features = [(name, values[at[at >= 0]], at >= 0) for (name, values, _), at in pairs]
            targets = rows.targets[own] if len(rows.targets) else rows.targets
            yield key, _Rows(features, rows.places[own], targets, rows.weights[own])


class _Counter:
    """Empties the counts of a state, or of the group that is selected in it, and then counts rows there."""

    def __init__(self, state: State, centroids_too: bool, again: bool) -> None:
        self._state, self._centroids_too = state, centroids_too
        self._cells = {name: _cells(state, name) for name in state.slots} if centroids_too else {}
        if not again:
            # Each row counts in full, whatever the half-life, so no memory differs from another.
            state.memories.set([0.0] * len(state.memories.reading()))
            # The new rows choose where targets are measured from, and the sums that stay move with it.
            state.first_targets = [state.layout.origin] if state.first_targets else []
        np.asarray(state.totals)[:] = 0.0
        state.layout.weighting.fade(math.inf)
        for f in state.slots.values():
            np.asarray(state.bins.counts)[f] = 0.0
            if not again:
                state.moving[f] = 0
            if centroids_too:
                _fine_counts(state, f)[:] = 0.0

    def add(self, rows: _Rows) -> None:
        state, view, bins = self._state, View(self._state), self._state.bins
        for r in target_origin.deciding_rows(state, rows.places, rows.targets):
            target_origin.meet(state, [float(rows.targets[r])])
        described = learning.describe_rows(
            state.layout, rows.places.data, rows.targets.data, rows.weights.data
        )
        parts = [np.asarray(part) for part in described]
        _add(np.asarray(state.totals)[None], np.zeros(len(rows.places), dtype=np.intp), *parts)
        for name, values, present in rows.features:
            if name not in state.slots:  # a group need not have every feature
                continue
            f = state.slots[name]
            columns, amounts = (part[present] for part in parts)
            found = view.look_up(name, values, bins.rows(f))
            counts, far = np.asarray(bins.counts)[f], np.isinf(values)
            _add(counts, found, columns, amounts)
            if far.any():
                _add(counts, bins.capacity + (values[far] > 0), columns[far], amounts[far])
            if self._centroids_too:
                held = ~far & (found < bins.capacity)
                if bins.kinds[f]:  # the categories in the bin of rare values are tracked too
                    held |= found == bins.missing + 1
                if not held.all():
                    values, columns, amounts = (one.compress(held, 0) for one in (values, columns, amounts))
                _add(_fine_counts(state, f), self._cells[name](values), columns, amounts)


def _features(view: View, batch: Any) -> Iterator[tuple[Name, Floats, Any]]:
    """Yield each learned feature of a frame or a list of records, its values, and the rows that have it."""
    if isinstance(batch, list):
        for name in view.numeric:
            present, values = view.read_column(name, batch)
            if present:
                yield name, values, present
    elif isinstance(batch, Features):
        for name, line in batch.lines.items():
            yield name, np.floor(line) if name in batch.categories else line, slice(None)
    elif len(batch):
        known = {name: batch.get_column(name) for name in batch.columns if name in view.numeric}
        for name, line in frames.numeric_columns(view, containers.of_columns(known, len(batch)))[0].items():
            yield name, line, slice(None)


def _add(table: Floats, rows: Any, columns: Any, amounts: Floats) -> None:
    """Add to `table`, for each of `rows`, a line of `amounts` at the same line of `columns`."""
    cells = (rows * table.shape[1]).repeat(columns.shape[1]) + columns.ravel()  # quicker than broadcasting
    # Row by row, so that sums do not depend on the batches.
    np.add.at(table.reshape(-1), cells, amounts.ravel())


def _fine_counts(state: State, f: int) -> Floats:
    """Return the counts of a feature's centroids, or of its categories, to add to."""
    table = state.bins.categories
    counts: Floats
    if state.bins.kinds[f]:
        counts = np.asarray(table.counts)[table.span(f)]
    else:
        counts = np.asarray(state.centroids.counts)[f]
    return counts


def _cells(state: State, name: Name) -> Place:
    """Part the line where a refresh could cut it, so that any bin it finds is whole cells."""
    f, table = state.slots[name], state.centroids
    means = np.asarray(table.means)[f, : table.size[f]].copy()
    if state.bins.kinds[f]:
        return _entries(state, f)
    method, edges = state.settings.of(name).method, Ruled(None).gaps(means)
    if isinstance(method, Ruled) and method.round_to == "auto":
        edges = np.array(list(map(_grid.shortest, means[:-1].tolist(), means[1:].tolist())))
    elif isinstance(method, Ruled):
        edges = np.where(np.isnan(gaps := method.gaps(means)), edges, gaps)
    return edges.searchsorted


def _entries(state: State, f: int) -> Place:
    """A category that the model has not met is counted in the first entry, with the untracked."""
    table = state.bins.categories
    if not table.size[f]:
        table.replace(f, [UNTRACKED], [[UNLISTED, 0, UNNAMED]], 0.0)
    tracked = table.entries(f)[0].copy()

    def place(keys: Floats) -> Any:
        j = tracked.searchsorted(keys).clip(max=len(tracked) - 1)
        return np.where(tracked[j] == keys, j, 0)

    return place


def _drop_empty(state: State, f: int) -> None:
    table = state.centroids
    counts = np.asarray(table.counts)[f, : table.size[f], : table.width]
    held = counts[:, 0] > 0
    table.total[f] = float(counts[:, 0].sum())
    table.absorb(f, np.asarray(table.means)[f, : table.size[f]][held], counts[held])
