"""What to tell a user about a value that is not binned, with the flag that settles it."""

import shlex
from typing import Any

from streambin.errors import RecordError
from streambin.schema import numerals
from streambin.schema.names import shown


def not_a_number(name: Any, value: Any) -> RecordError:
    as_missing = f"--missing={_typed(value)} if that means missing, or " if isinstance(value, str) else ""
    return bad_value(
        name, value, f"among numbers: pass {as_missing}--ignore {_typed(name)} to leave it unbinned"
    )


def number_as_text(name: Any, value: str) -> RecordError:
    flag = _typed(name)
    return bad_value(
        name,
        value,
        f"as text among numbers: list {flag} in --features to read it as one, or pass --ignore {flag}",
    )


def bad_value(name: Any, value: Any, problem: str) -> RecordError:
    return RecordError(f"column {shown(name)} holds {shown(value)} {problem}")


def unbinned(name: Any, value: Any, *, code: bool, cells: bool) -> str:
    """Say why a column passes through although `value` resembles a number."""
    to_bin = f"to bin it, list {_typed(name)} in --features"
    if code:
        return f"has leading zeros, so it passes through; {to_bin}"
    if isinstance(value, str) and not numerals.is_number(value):
        return f"holds text such as {shown(value)}, so it passes through; to bin it, leave only the numbers"
    if cells or not isinstance(value, str):
        return f"holds {shown(value)} among text, so it passes through; if the text is stray, see --missing"
    return f"holds the string {shown(value)}, so it passes through; {to_bin}"


def late_text(name: Any) -> str:
    return f"holds text, but its empty values so far were binned; --ignore {_typed(name)} avoids that"


def _typed(value: Any) -> str:
    """Return a value as the user would type it after a flag."""
    text = str(value)
    return shlex.quote(text) if len(text) < 40 and text.isprintable() else "..."
