"""Targets from which a model would learn something wrong, and their refusal.

Each check sees only the settings and the distinct labels, so rows, frames, files and Spark share it.
"""

import contextlib
import contextvars
import math
import reprlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from streambin.core import misspellings
from streambin.core.settings import Settings
from streambin.core.values import Name, as_label
from streambin.errors import TargetError, option

# Classes are often numbered, from -1, 0 or 1 up. Any other number is more likely to be a measurement.
CLASS_CODES = range(-1, 256)
FEW_CLASSES, MANY_CLASSES = 32, 128
# Labels hardly repeat if there are this many distinct ones for each row.
HARDLY_REPEATED = 0.9
# A label is a stray while it has fewer rows than this, or less than this share of the rarer class's.
STRAY_ROWS, STRAY_SHARE = 20, 0.1
# Each of these trends becomes its opposite when the other class is the event.
DIRECTED_TRENDS = "up", "down", "peak", "valley"
YES_AND_NO = ("yes", "no"), ("y", "n"), ("true", "false")

_suspended = contextvars.ContextVar("suspended", default=False)


@contextlib.contextmanager
def suspended() -> Iterator[None]:
    """Let any class in. A journal holds rows that were accepted once, and must be replayed as they were."""
    token = _suspended.set(True)
    try:
        yield
    finally:
        _suspended.reset(token)


def check_classes(settings: Settings, classes: Collection[Name], rows: int = 0) -> None:
    """Refuse the `classes` that a model would have. `rows` is how many rows brought them, if it is known."""
    if _suspended.get() or settings.numeric_target:
        return
    if settings.supervised and settings.classes is None:
        check_discrete(classes, rows)
    if settings.event is None:
        for trend in DIRECTED_TRENDS:
            if any(one.trend == trend for one in settings.each):
                check_default_event(classes, f"the trend {trend!r}")


def check_predictable(
    settings: Settings, known: Collection[Name], labels: Iterable[Any], rows: int = 0
) -> None:
    """Refuse a continuous target for a classifier whose method needs no labels, and would let it pass."""
    if not (settings.supervised or settings.classes or _suspended.get()):
        new = [label for label in map(as_label, labels) if label is not None and label not in known]
        if new:
            check_discrete(dict.fromkeys([*known, *new]), rows)


def check_discrete(classes: Collection[Name], rows: int = 0) -> None:
    """Refuse labels that are measurements."""
    if _looks_continuous(classes, rows):
        examples = ", ".join(f"{label!r:.30}" for label in list(classes)[-3:])
        raise TargetError(
            f"the target looks continuous, with {len(classes):,} distinct values such as {examples},"
            f" and each would be a class: if it is a number to predict, pass {option('method', 'variance')};"
            f" if they are all classes, list them in {option('classes')}"
        )


def _looks_continuous(classes: Collection[Name], rows: int) -> bool:
    """Every test takes many odd labels, so that no single record can stop a job."""
    numbers = [number for number in map(_number, classes) if number is not None]
    fractions = sum(not number.is_integer() for number in numbers)
    measured = fractions + sum(number.is_integer() and int(number) not in CLASS_CODES for number in numbers)
    if rows and len(numbers) > HARDLY_REPEATED * rows:
        return fractions > FEW_CLASSES // 2 or measured > FEW_CLASSES or len(numbers) > MANY_CLASSES
    return fractions > FEW_CLASSES or (measured > FEW_CLASSES and len(numbers) > MANY_CLASSES)


def affirmative(classes: Collection[Name]) -> Name | None:
    """Return the class that says yes, if the only other one says no."""
    words = {str(label).casefold(): label for label in classes}
    return next((words[yes] for yes, no in YES_AND_NO if words.keys() == {yes, no}), None)


def check_default_event(classes: Collection[Name], subject: str, example: Name | None = None) -> None:
    """Refuse to take the greater of two words for the event, which makes it "good" and not "bad"."""
    if len(classes) == 2 and all(map(_is_word, classes)):
        first, second = sorted(map(str, classes))
        example = example or affirmative(classes) or first
        raise TargetError(
            f"the event must be known for {subject}, and either of {first!r:.60} and {second!r:.60} could"
            f" be it: name it, as in {option('event', example)}"
        )


def third_class(settings: Settings, label: Name) -> str:
    """Word the refusal of a row whose label would be a third class."""
    if settings.for_fit:
        return f"a fit needs two classes, but {label!r:.60} is a third: give each row one of two labels"
    advice = f"pass {option('event')} to set one class against the others"
    if settings.output != "woe" and not any(one.min_events for one in settings.each):
        advice += f", or {option('method', 'variance')} if the target is a number"
    return f"{settings.binary} needs two classes, but {label!r:.60} is a third: {advice}"


def check_third_class(settings: Settings, rows: Mapping[Name, int]) -> None:
    """Given each label's `rows`, refuse a third that is too common to be a stray beside the two classes."""
    commonest = sorted(rows, key=rows.__getitem__, reverse=True)[:3]
    if len(commonest) == 3 and rows[commonest[2]] >= max(STRAY_ROWS, STRAY_SHARE * rows[commonest[1]]):
        first, second, third = commonest
        text = f"the commonest labels are {first!r:.60} and {second!r:.60}"
        text += f", and {third_class(settings, third)}"
        if not settings.for_fit:
            text += f", or name the two in {option('classes')}, which makes the others bad rows"
        raise TargetError(text)


def check_missing_class(classes: Collection[Name], spelling: str) -> None:
    """Refuse a target with one word for a class and a `spelling` of missing, such as EU and NA."""
    if len(classes) == 1 and all(map(_is_word, classes)):
        [only] = classes
        problem = f"{only!r:.60} is the only class, since the label {spelling!r} is read as missing"
        as_class, as_missing = option("classes", [only, spelling]), option("missing", [spelling])
        raise TargetError(f"{problem}: pass {as_class} if it is a class, or {as_missing} if it is not")


def check_event(event: Name | None, classes: Collection[Name], *, more_to_come: bool) -> None:
    """Refuse an event that is none of the `classes`, for which every weight of evidence would be 0.

    While there is `more_to_come`, a single class proves nothing: the event may be rare.
    """
    if event is None or not classes or event in classes:
        return
    if more_to_come and len(classes) == 1 and not misspellings.respelt([event], classes):
        return
    raise TargetError(
        f"no row has the event {event!r:.60}, as the classes are {reprlib.repr(list(classes))}: name one of"
        f" them in {option('event')}, or if it is yet to come list it with them in {option('classes')}"
        + misspellings.hint(event, classes)
    )


def _number(label: Name) -> float | None:
    """Return the finite number that a label is, or that it spells as a cell of a file might."""
    try:
        number = float(label.replace(",", ".") if isinstance(label, str) else label)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def _is_word(label: Name) -> bool:
    return isinstance(label, str) and _number(label) is None and label.lower() not in ("true", "false")
