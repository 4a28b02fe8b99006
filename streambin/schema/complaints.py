"""What to tell a user about a value that is not binned, with the option that settles it."""

from typing import Any

from streambin.errors import RecordError, option
from streambin.schema import numerals
from streambin.schema.names import shown, typed


def not_a_number(name: Any, value: Any) -> RecordError:
    as_missing = f"{option('missing', [value])} if that means missing, or " if isinstance(value, str) else ""
    advice = f"pass {as_missing}{option('ignore', [name])} to leave it unbinned"
    return bad_value(name, value, f"among numbers: {advice}")


def number_as_text(name: Any, value: str) -> RecordError:
    advice = f"{_list_it(name)} to read it as one, or pass {option('ignore', [name])}"
    return bad_value(name, value, f"as text among numbers: {advice}")


def bad_value(name: Any, value: Any, problem: str) -> RecordError:
    return RecordError(f"column {shown(name)} holds {shown(value)} {problem}")


def unbinned(name: Any, value: Any, *, code: bool, cells: bool) -> str:
    """Say why a column passes through although `value` resembles a number."""
    to_bin = f"to bin it, {_list_it(name)}"
    if code:
        return f"has leading zeros, so it passes through; {to_bin}"
    if isinstance(value, str) and not numerals.is_number(value):
        return f"holds text such as {shown(value)}, so it passes through; to bin it, leave only the numbers"
    if cells or not isinstance(value, str):
        advice = f"if the text is stray, see {option('missing')}"
        return f"holds {shown(value)} among text, so it passes through; {advice}"
    return f"holds the string {shown(value)}, so it passes through; {to_bin}"


def late_text(name: Any) -> str:
    return f"holds text, but its empty values so far were binned; {option('ignore', [name])} avoids that"


def _list_it(name: Any) -> str:
    return f"list {typed(name)} in {option('features')}"
