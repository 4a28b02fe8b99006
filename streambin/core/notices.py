"""Warnings about input that is legal but seldom meant. A model gives each of them once."""

import difflib
import reprlib
import warnings
from collections.abc import Iterable
from typing import Any

from streambin.core.state import State
from streambin.core.values import Name

ABSENT_ROWS = 100
# Numbers look like a measurement when they make this many classes; fractions do sooner, and text later.
MANY_NUMBERS, MANY_FRACTIONS, MANY_TEXTS = 128, 32, 512


def usual_classes(label: Name) -> int:
    """Return how many classes such as `label` a target may have before it looks continuous."""
    try:
        return MANY_NUMBERS if float(label).is_integer() else MANY_FRACTIONS
    except ValueError:
        return MANY_TEXTS


def continuous(state: State, label: Name) -> None:
    """Call this before a new class is admitted."""
    if len(state.classes) >= usual_classes(label) and state.settings.supervised:
        problem = f"the target looks continuous: {label!r:.60} is its class number {len(state.classes) + 1:,}"
        _warn(state, "continuous", f"{problem}. Group the labels, or use the method 'variance'")


def before_frame(state: State, columns: Iterable[Any], new_classes: list[Name]) -> None:
    """Call this before any row of a frame is learned."""
    expected(state, columns)


def expected(state: State, present: Iterable[Any]) -> None:
    """Name a listed feature that is neither learned nor `present`, and an event that is not a class."""
    if not state.expecting or not (state.rows or present):
        return
    named, known = state.settings.named, {*state.slots, *state.text, *present}
    for name in sorted(named - known, key=str)[:1]:
        close = difflib.get_close_matches(str(name), [str(other) for other in known - named], 1)
        where, hint = (
            "features" if state.chosen else "a rule",
            f"; did you mean {close[0]!r}?" if close else "",
        )
        _warn(state, "absent", f"{name!r} is listed in {where}, but no row has had it{hint}")
    if state.settings.event is not None and state.event < 0 and len(state.classes) > 1:
        classes = reprlib.repr(list(state.classes))
        _warn(state, "event", f"no row has had the event {state.settings.event!r}: the classes are {classes}")


def unlearned(state: State, name: Any, times: int) -> None:
    """Tell of a feature that is binned `times` more by a model that seems to have stopped learning.

    A river pipeline bins a row twice before it learns it, and a restored model may be there only to bin.
    """
    rows, first, count = state.strangers or (0, name, 0)
    state.strangers = (
        (rows, first, count + times * (name == first)) if rows == state.rows else (state.rows, name, times)
    )
    if state.strangers[2] > 2 or state.rows == state.restored_at:
        _warn(
            state, "unlearned", f"feature {name!r} has never been learned, so its values all fall in one bin"
        )


def _warn(state: State, topic: str, message: str) -> None:
    if topic not in state.warned:
        warnings.warn(message, stacklevel=4)
        state.warned.add(topic)
