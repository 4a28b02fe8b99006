"""Copies of a state or of some of its features, through which a long change is made whole or not at all."""

import contextlib
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from streambin.core.category_refresh import names_in_use
from streambin.core.refreshing import settle
from streambin.core.settings import Settings
from streambin.core.state import State
from streambin.core.values import Name


def part(
    state: State, names: Collection[Name], without: Collection[Name] = (), settings: Settings | None = None
) -> State:
    """Return a copy of the features that `state` has among `names`, `without` some classes."""
    with state.lock:
        settle(state)
        twin = State(settings or state.settings)
        numeric, text = ([name for name in names if name in kind] for kind in (state.slots, state.text))
        twin.admit(
            numeric,
            text,
            [label for label in state.classes if label not in without],
            categorical(state, numeric),
        )
        _transfer(state, twin, numeric)
    return twin


def categorical(state: State, names: Iterable[Name]) -> list[Name]:
    return [name for name in names if state.bins.kinds[state.slots[name]]]


def whole(state: State) -> State:
    with state.lock:
        return part(state, [*state.slots, *state.text])


def put_back(state: State, changed: State) -> None:
    """Write a `part` back, with the features and classes that it has gained."""

    def write() -> None:
        state.admit(changed.slots, changed.text, changed.classes, categorical(changed, changed.slots))
        _transfer(changed, state, list(changed.slots))

    try:
        write()
    except BaseException:  # doing it again finishes what an interrupt cut short, and a refusal just repeats
        write()
        raise


def _transfer(source: State, target: State, names: list[Name]) -> None:
    """Copy features that both have. The target has no class that the source lacks."""
    f, g = (np.array([one.slots[name] for name in names], dtype=np.intp) for one in (source, target))
    columns = source.layout.columns([source.classes[label] for label in target.classes], target.layout)
    *plain, centroid_counts, bin_counts = zip(source.arrays(), target.arrays(), strict=True)
    for theirs, ours in plain:
        np.asarray(ours)[g] = np.asarray(theirs)[f]
    for theirs, ours in (centroid_counts, bin_counts):
        np.asarray(ours)[g, :, : len(columns)] = np.asarray(theirs)[f][..., columns]
    for slot in g.tolist():
        target.codes[slot] = None
    np.asarray(target.totals)[: len(columns)] = np.asarray(source.totals)[columns]
    scales = np.asarray(source.layout.scales)[target.layout.sources(source.layout)]
    np.copyto(np.asarray(target.layout.scales), scales)
    target.clock.set(*source.clock.reading())
    if target.memories.n == source.memories.n:
        target.memories.set(source.memories.reading())
    for theirs, ours in zip(f.tolist(), g.tolist(), strict=True):
        if source.bins.kinds[theirs]:
            keys, marks, counts = source.bins.categories.entries(theirs)
            target.category_names.update(names_in_use(source, theirs))
            target.bins.categories.replace(ours, keys, marks, counts[:, columns])
    target.rows, target.refreshes, target.layout.origin = source.rows, source.refreshes, source.layout.origin
    target.marks, target.first_targets = source.marks, source.first_targets
    lines = [0] if target.settings.numeric_target else [source.classes[label] for label in target.classes]
    np.asarray(target.layout.weighting.sums)[: len(lines)] = np.asarray(source.layout.weighting.sums)[lines]
    target.layout.weighting.update()


@contextlib.contextmanager
def all_or_nothing(state: State) -> Iterator[None]:
    with state.lock:
        before = whole(state)
        try:
            yield
        except BaseException:
            state.become(before)
            raise
