"""Copies of a state or of some of its features, through which a long change is made whole or not at all."""

import contextlib
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from streambin.core.category_refresh import names_in_use
from streambin.core.learning import COMPILED, learn_row
from streambin.core.refreshing import may_refresh, settle
from streambin.core.settings import Settings
from streambin.core.state import NEW_BINS, NEW_NAMES, NEW_TABLES, State
from streambin.core.values import Name


def part(
    state: State, names: Collection[Name], without: Collection[Name] = (), settings: Settings | None = None
) -> State:
    """Return a copy of the features that `state` has among `names`, `without` some classes."""
    with state.lock:
        settle(state)
        twin = State(settings or state.settings)
        numeric = [name for name in names if name in state.slots]
        text = [name for name in names if name in state.text]
        labels = [label for label in state.classes if label not in without]
        twin.admit(numeric, text, labels, categorical(state, numeric))
        _transfer(state, twin, numeric)
    return twin


def categorical(state: State, names: Iterable[Name]) -> list[Name]:
    """Return those of the binned features in `names` whose values are grouped."""
    return [name for name in names if state.bins.kinds[state.slots[name]]]


def whole(state: State) -> State:
    """Return a copy of the whole state, which has a lock of its own and no inboxes."""
    with state.lock:
        return part(state, [*state.slots, *state.text])


def put_back(state: State, changed: State) -> None:
    """Write a `part` back, with the features and classes that it has gained."""
    has_learned = changed.rows != state.rows

    def write() -> None:
        state.admit(changed.slots, changed.text, changed.classes, categorical(changed, changed.slots))
        _transfer(changed, state, list(changed.slots))
        if has_learned:
            state.tell(NEW_BINS | NEW_NAMES)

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
    target.clock.become(source.clock)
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
    """Put the state back as it was if the block raises, and take back the news of what was undone."""
    with state.lock:
        before = whole(state)
        inboxes = [ref() for ref in state.inboxes]
        unread = [(inbox, inbox.news) for inbox in inboxes if inbox is not None]
        try:
            yield
        except BaseException:
            state.become(before)
            for inbox, news in unread:
                inbox.news = news | NEW_TABLES
            raise


def learn_whole_row(state: State, x: Any, y: Any, w: Any) -> None:
    """Learn a row or change nothing, although a user's own method or any uncompiled line may raise."""
    if state.sturdy or (COMPILED and not may_refresh(state)):
        learn_row(state, x, y, w)
    else:
        with all_or_nothing(state):
            learn_row(state, x, y, w)
