"""What a model says of input that is legal but seldom meant.

It refuses what is surely wrong. Where later rows may yet put things right it warns, once on each topic.
"""

import reprlib
import warnings
from collections.abc import Iterable
from typing import Any

from streambin.core import misspellings, target_checks
from streambin.core.state import State
from streambin.core.values import Name
from streambin.errors import option

ABSENT_ROWS = 100  # after which a feature or an event that the settings name should have come
UNLEARNED_TIMES = 3  # that an unknown feature is binned, with no row learned between, before a warning
# From this many classes on, a method that needs no labels passes over those that are fractions.
MANY_FRACTIONS = 32
# A caller that judges the labels itself, or whose model sees only a part of them, hushes this topic.
LABELS = "continuous"


def continuous(state: State, label: Name) -> None:
    """Call this before a new class is admitted. It raises if the target would be of no use."""
    if LABELS not in state.warned:
        target_checks.check_classes(state.settings, [*state.classes, label])


def before_frame(state: State, columns: Iterable[Any], new_classes: list[Name], rows: int) -> None:
    """Call this before any of a frame's `rows` is learned. It raises if the labels do not fit the model."""
    if LABELS not in state.warned:
        classes = [*state.classes, *new_classes]
        target_checks.check_classes(state.settings, classes, state.rows + rows)
        target_checks.check_event(state.settings.event, classes, more_to_come=True)
    expected(state, columns)


def expected(state: State, present: Iterable[Any]) -> None:
    """Name a listed feature that is neither learned nor `present`, and an event that is not a class."""
    if not state.expecting or not (state.rows or present):
        return
    named, known = state.settings.named, {*state.slots, *state.text, *present}
    if absent := named - known:
        name, where = min(absent, key=str), "features" if state.chosen else "a rule"
        hint = misspellings.hint(name, known - named)
        _warn(state, "absent", f"{name!r} is listed in {where}, but no row has had it{hint}")
    if state.settings.event is not None and state.event < 0 and len(state.classes) > 1:
        classes = reprlib.repr(list(state.classes))
        _warn(state, "event", f"no row has had the event {state.settings.event!r}: the classes are {classes}")


def unlearned(state: State, name: Any, times: int) -> None:
    """Tell of a feature that is binned `times` more by a model that seems to have stopped learning.

    A river pipeline bins a row twice before it learns it, and a restored model may be there only to bin.
    """
    # Only the first such feature since the last row was learned is counted.
    rows, first, count = state.strangers or (0, name, 0)
    if rows != state.rows:
        first, count = name, 0
    if name == first:
        count += times
    state.strangers = state.rows, first, count
    if count >= UNLEARNED_TIMES or state.rows == state.restored_at:
        _warn(
            state, "unlearned", f"feature {name!r} has never been learned, so its values all fall in one bin"
        )


def ungrouped(state: State, key: Any) -> None:
    """Tell of a row that no group has learned: it has no `key`, or there is no room for it."""
    groups = state.groups
    if key is None:
        if "keyless" not in state.warned and not groups.by_key and groups.rows_without_key >= ABSENT_ROWS:
            fields = " and ".join(map(repr, state.settings.by or ()))
            _warn(state, "keyless", f"no row has had a value of {fields}, so all get the pooled bins")
    elif "groups" not in state.warned:
        _warn(state, "groups", no_room(state, key))


def no_room(state: State, key: Any) -> str:
    n = len(state.groups.by_key)
    if key not in state.groups.by_key and n >= state.settings.max_groups:
        limit, cure = f"as many as {option('max_groups')} allows", "raise that limit"
    else:
        limit, cure = "and their features fill the memory that groups may have", "bin fewer features"
    return (
        f"the model has {n:,} groups, {limit}, so rows such as this one of {key!r:.60} teach only the pooled"
        f" bins: {cure}, or drop groups"
    )


def _warn(state: State, topic: str, message: str) -> None:
    if topic not in state.warned:
        warnings.warn(message, stacklevel=4)
        state.warned.add(topic)
