"""Copies of a state or of some of its features, through which a long change is made whole or not at all."""

import contextlib
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from streambin.core import group_keys, group_learning
from streambin.core.category_refresh import names_in_use
from streambin.core.groups import Groups
from streambin.core.learning import COMPILED, learn_row
from streambin.core.refreshing import may_refresh, settle
from streambin.core.settings import Settings
from streambin.core.state import NEW_BINS, NEW_NAMES, NEW_TABLES, State
from streambin.core.values import Name


def part(
    state: State, names: Collection[Name], without: Collection[Name] = (), settings: Settings | None = None
) -> State:
    """Return a copy of the features among `names`, `without` some classes, and with no groups."""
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
        twin = part(state, [*state.slots, *state.text])
        copy_groups(state, twin)
    return twin


def copy_groups(source: State, target: State, without: Collection[Any] = ()) -> None:
    """Give a `part` of `source` copies of the groups, `without` some, with the features that it has."""
    if source.groups is None:
        return
    theirs, ours = source.groups, Groups(target.settings)
    theirs.follow(source)
    kept = [group for key, group in theirs.by_key.items() if key not in without]
    ours.follow(target)
    ours.reserve(target, len(kept))
    slots: list[int] = []
    shared, wanted = ours.shared, {*target.slots, *target.text}
    for group in kept:
        twin = ours.add(target, group.key)
        for name, f in group.slots.items():
            if name in wanted:
                twin.slots[name] = len(slots)
                shared.names.append(name)
                slots.append(f)
        ours.line_up(twin)
        twin.take_reading(group)
    shared.codes.extend([None] * len(slots))
    shared.reserve(len(slots), target.bins.width)
    _transfer_slots(theirs.shared, shared, np.array(slots, dtype=np.intp), np.arange(len(slots)))
    lines, n = [group.line for group in kept], len(kept)
    np.asarray(ours.totals)[:n] = np.asarray(theirs.totals)[lines][:, _columns(source, target)]
    np.asarray(ours.scales)[:n] = np.asarray(theirs.scales)[lines][:, target.layout.sources(source.layout)]
    classes = _weighted_classes(source, target)
    np.asarray(ours.weights)[:n, : len(classes)] = np.asarray(theirs.weights)[lines][:, classes]
    ours.rows_without_key, ours.rows_past_limit = theirs.rows_without_key, theirs.rows_past_limit
    ours.changed.update({key: ours.by_key[key] for key in theirs.changed if key in ours.by_key})
    ours.revision, target.groups = theirs.revision, ours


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
    _transfer_slots(source, target, f, g)
    columns = _columns(source, target)
    np.asarray(target.totals)[: len(columns)] = np.asarray(source.totals)[columns]
    scales = np.asarray(source.layout.scales)[target.layout.sources(source.layout)]
    np.copyto(np.asarray(target.layout.scales), scales)
    target.clock.become(source.clock)
    if target.memories.n == source.memories.n:
        target.memories.set(source.memories.reading())
    target.rows, target.refreshes, target.layout.origin = source.rows, source.refreshes, source.layout.origin
    target.marks, target.first_targets = source.marks, source.first_targets
    lines = _weighted_classes(source, target)
    np.asarray(target.layout.weighting.sums)[: len(lines)] = np.asarray(source.layout.weighting.sums)[lines]
    target.layout.weighting.update()


def _transfer_slots(source: State, target: State, f: Any, g: Any) -> None:
    """Copy the slots `f` of the source to the slots `g` of the target."""
    columns = _columns(source, target)
    same = slice(len(columns)) if columns == list(range(len(columns))) else columns  # a slice copies less
    *plain, centroid_counts, bin_counts = zip(source.arrays(), target.arrays(), strict=True)
    for theirs, ours in plain:
        np.asarray(ours)[g] = np.asarray(theirs)[f]
    for theirs, ours in (centroid_counts, bin_counts):
        np.asarray(ours)[g, :, : len(columns)] = np.asarray(theirs)[f][..., same]
    for theirs, ours in zip(f.tolist(), g.tolist(), strict=True):
        target.codes[ours] = None
        if source.bins.kinds[theirs]:
            keys, marks, counts = source.bins.categories.entries(theirs)
            target.category_names.update(names_in_use(source, theirs))
            target.bins.categories.replace(ours, keys, marks, counts[:, columns])


def _columns(source: State, target: State) -> list[int]:
    """Return the source's column for each of the target's."""
    return source.layout.columns([source.classes[label] for label in target.classes], target.layout)


def _weighted_classes(source: State, target: State) -> list[int]:
    """Return the source's line of `Weighting.sums` for each of the target's."""
    return [0] if target.settings.numeric_target else [source.classes[label] for label in target.classes]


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
    learn = learn_row if state.groups is None else group_learning.learn_row
    if state.sturdy or (COMPILED and not _may_refresh(state, x)):
        learn(state, x, y, w)
    elif COMPILED and state.groups is not None:
        # To copy all the groups would take too long, so the row is first tried on a copy with only its own.
        with state.lock:
            trial = part(state, [*state.slots, *state.text])
            trial.warned.update(state.warned, ["groups", "keyless"])
            others = state.groups.by_key.keys() - {group_keys.of_row(state.by, x)}
            copy_groups(state, trial, others)
            learn(trial, x, y, w)
            state.warned.update(trial.warned - {"groups", "keyless"})
            learn(state, x, y, w)
    else:
        with all_or_nothing(state):
            learn(state, x, y, w)


def _may_refresh(state: State, x: Any) -> bool:
    """Tell whether this row could run the method, for the pooled bins or for its group."""
    if state.groups is None:
        return may_refresh(state)
    with state.lock:
        group = state.groups.by_key.get(group_keys.of_row(state.by, x))
        return may_refresh(state) or (group is not None and may_refresh(state.groups.select(state, group)))
