"""Copying a card into one with other features, classes or room."""

from typing import Any

import numpy as np

from streambin.scorecard.card import Card


def copy(old: Card, new: Card, names: list[Any]) -> None:
    """Give an empty card the features in `names`, and what was learned of the classes that both have."""
    kept = [0, *(old.slots[name] for name in names)]
    places = {label: c for c, label in enumerate(old.labels)}
    ours = [c for c, label in enumerate(new.labels) if label in places]
    theirs = [places[new.labels[c]] for c in ours]
    new.names, new.shapes = [None, *names], [old.shapes[f] for f in kept]
    new.slots, new.size, new.unit = {name: f for f, name in enumerate(names, 1)}, len(kept), old.unit
    for key in ("widths", "intervals", "signs", "turns", "row", "values", "priors", "trust"):
        np.asarray(getattr(new, key))[: len(kept)] = np.asarray(getattr(old, key))[kept]
    source, target = _by_place(old.cuts, new.cuts, kept)
    target[:] = source
    source, target = _by_place(old.points, new.points, kept)
    target[..., ours] = source[..., theirs]
    _copy_counts(old.counts, new.counts, kept, ours, theirs)
    _copy_pace(old.pace, new.pace)
    _copy_classes(old, new, kept, ours, theirs)
    # Recent rows and pairs refer to classes by their places, so they last only while no class has gone.
    same_classes = new.labels[: old.n] == old.labels
    new.pairs.clock = new.pairs.first = old.pairs.clock
    if same_classes:
        _copy_pairs(old, new, kept)
    if old.short is not None and same_classes:
        _copy_short(old.short, new.short, kept, ours)
    new.weigh_classes()


def _by_place(old: Any, new: Any, kept: list[int]) -> tuple[Any, Any]:
    """Return the parts of two tables by slot and place that both have room for."""
    places = min(old.shape[1], new.shape[1])
    return np.asarray(old)[kept, :places], np.asarray(new)[: len(kept), :places]


def _copy_counts(old: Any, new: Any, kept: list[int], ours: list[int], theirs: list[int]) -> None:
    """Counts end in their sum."""
    source, target = _by_place(old, new, kept)
    target[..., ours] = source[..., theirs]
    all_kept = len(theirs) == source.shape[-1] - 1
    target[..., -1] = source[..., -1] if all_kept else target.sum(axis=-1)


def _copy_pace(old: Any, new: Any) -> None:
    new.lately, new.usually, new.wear, new.steps = old.lately, old.usually, old.wear, old.steps


def _copy_classes(old: Card, new: Card, kept: list[int], ours: list[int], theirs: list[int]) -> None:
    """Copy the class shares and the backlog."""
    for key in ("seen", "age", "strayed", "run", "reach", "memory"):
        setattr(new.shares, key, getattr(old.shares, key))
    new.shares.last = dict(zip(theirs, ours, strict=True)).get(old.shares.last, -1)
    means = np.asarray(new.shares.means)
    means[..., ours] = np.asarray(old.shares.means)[..., theirs]
    left = means[:, :1].sum(axis=2, keepdims=True)
    if len(ours) < old.n:
        means /= np.where(left > 0, left, 1.0)
    for key in ("turns", "wear", "luck", "debts"):
        np.asarray(getattr(new.backlog, key))[ours] = np.asarray(getattr(old.backlog, key))[theirs]
    for c, before in zip(ours, theirs, strict=True):
        new.backlog.fill(c, *old.backlog.rows(before, kept[1:]))


def _copy_pairs(old: Card, new: Card, kept: list[int]) -> None:
    source, pairs = old.pairs, new.pairs
    pairs.first = source.first
    np.asarray(pairs.rows)[:, : len(kept)] = np.asarray(source.rows)[:, kept]
    for key in ("labels", "rivals", "weights", "misses"):
        np.asarray(getattr(pairs, key))[:] = getattr(source, key)
    side = min(source.side, pairs.side)
    for k, (f, g) in enumerate(np.asarray(source.slots)[: source.size].tolist()):
        both = [new.slots.get(old.names[one], 0) for one in (f, g)]
        if all(both) and all(map(new.may_pair, both)) and pairs.size < pairs.most:
            j, pairs.size = pairs.size, pairs.size + 1
            np.asarray(pairs.slots)[j] = both
            pairs.born[j], pairs.merits[j] = source.born[k], source.merits[k]
            np.asarray(pairs.table)[j, :side, :side, :, : old.n] = np.asarray(source.table)[k, :side, :side]


def _copy_short(old: Any, new: Any, kept: list[int], classes: list[int]) -> None:
    for source, target in ((old.fresh, new.fresh), (old.stale, new.stale)):
        _copy_counts(source.table, target.table, kept, classes, classes)
        target.clock = source.clock
    np.asarray(new.rows)[:, : len(kept)] = np.asarray(old.rows)[:, kept]
    np.asarray(new.labels)[:], np.asarray(new.weights)[:] = old.labels, old.weights
    np.asarray(new.trust)[[*range(len(kept)), new.shared]] = np.asarray(old.trust)[[*kept, old.shared]]
    _copy_pace(old.pace, new.pace)
