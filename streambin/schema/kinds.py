"""The kind of one column, which follows the bulk of its values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from streambin.core.values import as_number
from streambin.schema import numerals
from streambin.schema.message import MAX_NESTING

# A code is digits with leading zeros. A nominal column is one that its source declares not to be numeric.
NUMBER, TEXT, CODE, NOMINAL = "number", "text", "code", "nominal"
# How many contrary values one value of the column's own kind cancels, so that a column which is truly mixed
# keeps its kind. Most codes may lack the leading zero.
_CANCELS = {NUMBER: 9, TEXT: 9, CODE: 99}
# The weight of a number that is as wide as the column's codes: 12345 says little against 01234.
_AS_WIDE = 2.0**-7


class Tally(NamedTuple):
    """A column's kind and the evidence about it. It holds none of the users' text.

    Each contrary value adds to `against`, and each value of the column's own kind takes several off again.
    The kind changes once what is left outweighs all the values of its own kind. So strays never add up to a
    change, while a column whose contents have really changed gets there in the end.
    """

    kind: str
    own: float = 0
    """The values of that kind, apart from the numbers that the model has counted."""
    against: float = 0
    """The contrary values that were not cancelled."""
    own_at_stray: float = 0
    """All the values of its kind when the last contrary one came."""
    width: int = 0
    """The digits in a code, or 0."""

    def after(self, value: Any, cells: bool, learned: int) -> "Tally":
        """Count a value that is not missing. `learned` is how many numbers the model has of this column."""
        shape = shape_of(value, cells)
        kind, own, against, own_at_stray, width = self
        if shape == NUMBER and kind == NUMBER:
            return self
        if shape != NUMBER and kind != NUMBER:
            if shape == kind == CODE:
                width = _width(value)
            return Tally(kind, own + 1, against, own_at_stray, width)
        if kind == NUMBER:
            own += learned
        elif kind == CODE:
            width = width or _width(value)
        against = max(0, against - _CANCELS[kind] * max(0, own - own_at_stray)) + _weight(value, width)
        # A tie goes to the numbers. The two sides swap, so that a change made in haste is soon undone.
        if kind == NUMBER and against > own:
            return Tally(shape, against, own, against, _width(value) if shape == CODE else 0)
        if kind != NUMBER and against >= own:
            return Tally(NUMBER, against - 1, own, against)
        return Tally(kind, self.own, against, own, width)


def is_real(value: Any) -> bool:
    return as_number(value) is not None


def holds_a_number(value: Any, depth: int = MAX_NESTING) -> bool:
    """Tell whether a value is a number, or has one nested in it."""
    if not isinstance(value, dict | list):
        return value is not None and is_real(value)
    items = value.values() if isinstance(value, dict) else value
    return depth > 0 and any(holds_a_number(item, depth - 1) for item in items)


def shape_of(value: Any, cells: bool) -> str:
    """Return the kind that one value speaks for."""
    if not cells:
        return NUMBER if is_real(value) else TEXT
    if value.isascii() and value.isdecimal():  # as nearly every cell among codes is
        return CODE if value[0] == "0" and len(value) > 1 else NUMBER
    if not numerals.is_number(value):
        return TEXT
    return CODE if numerals.is_code(value) else NUMBER


def first(value: Any, cells: bool) -> Tally:
    """Return the tally of a column that has had only this value."""
    shape = shape_of(value, cells)
    if shape == NUMBER:  # The model counts the numbers.
        return Tally(NUMBER)
    return Tally(shape, own=1, width=_width(value) if shape == CODE else 0)


def surveyed(values: Sequence[Any], cells: bool, known: Tally | None, learned: int) -> Tally:
    """Weigh a column's first values in a source against what is `known`. Doing it twice changes nothing."""
    by_shape: dict[str, list[Any]] = {NUMBER: [], CODE: [], TEXT: []}
    for value in values:
        by_shape[shape_of(value, cells)].append(value)
    numbers, codes, texts = by_shape.values()
    width = _width(codes[-1]) if codes else 0
    if known is not None and known.kind == CODE:
        width = width or known.width
    for_numbers = sum(_weight(value, width) for value in numbers)
    # A number with a sign or decimals is no code that lacks its zero, so it weighs as it does against text.
    measured = sum(not _width(value) for value in numbers) > _CANCELS[TEXT] * len(codes)
    if codes and not measured and for_numbers <= _CANCELS[CODE] * (len(codes) - 1) + _CANCELS[TEXT]:
        kind = CODE
    else:
        kind = _number_or_text(numbers, texts)
    if known is not None:
        # What is known stands if the new values agree with it, or are too few to outweigh it.
        own = known.own + learned if known.kind == NUMBER else known.own
        if (kind == NUMBER) == (known.kind == NUMBER):
            return known._replace(own=known.own + max(0, len(values) - own))
        if (for_numbers if kind == NUMBER else len(values) - len(numbers)) <= own:
            return known
    # The values count again as they are read. One alone, as on a pipe, must weigh what it does on a queue.
    return Tally(kind, len(values) if len(values) > 1 else 0, width=width if kind == CODE else 0)


def _number_or_text(numbers: list[Any], texts: list[Any]) -> str:
    """Return the kind of a column that begins with these values. A tie goes to the numbers."""
    fewer, more = sorted([len(numbers), len(texts)])
    if fewer * _CANCELS[TEXT] < more:
        return NUMBER if len(numbers) > len(texts) else TEXT
    distinct_numbers, distinct_texts = len(set(numbers)), len(set(map(ascii, texts)))
    if distinct_numbers == distinct_texts == 1:
        return NUMBER if len(numbers) >= len(texts) else TEXT
    # Distinct values are counted, so that a column that is mostly "unknown" is still seen to be numeric.
    return NUMBER if distinct_numbers >= distinct_texts else TEXT


def _width(value: Any) -> int:
    """Return the length of a cell that is all digits, and 0 for any other value."""
    return len(digits) if isinstance(value, str) and (digits := value.strip()).isdecimal() else 0


def _weight(value: Any, width: int) -> float:
    return _AS_WIDE if width and _width(value) == width else 1
