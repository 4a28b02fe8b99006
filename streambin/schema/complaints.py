"""What to tell a user about a value that is not binned, with the option that settles it."""

from typing import Any

from streambin.core.limits import MAX_TARGET
from streambin.errors import BadLabelError, BadValueError, RecordError, TooManyFieldsError, option
from streambin.schema import numerals
from streambin.schema.names import shown, typed

DATES = "holds dates or times, so it passes through"
IDENTIFIERS = "holds identifiers, dates or nested values, so it passes through"


class DecimalMarkError(BadValueError):
    """A number whose decimal mark is in doubt."""

    value: str


def doubtful_mark(name: Any, value: str, doubt: str) -> DecimalMarkError:
    error = DecimalMarkError(*bad_value(name, value, doubt).args)
    error.value = value
    return error


def not_a_number(name: Any, value: Any) -> RecordError:
    as_missing = f"{option('missing', [value])} if that means missing, or " if isinstance(value, str) else ""
    advice = f"pass {as_missing}{option('ignore', [name])} to leave it unbinned"
    return bad_value(name, value, f"among numbers: {advice}")


def number_as_text(name: Any, value: str) -> RecordError:
    advice = f"{_list_it(name)} to read it as one, or pass {option('ignore', [name])}"
    return bad_value(name, value, f"as text among numbers: {advice}")


def bad_value(name: Any, value: Any, problem: str) -> RecordError:
    return BadValueError(f"column {shown(name)} holds {shown(value)} {problem}")


def unbinned(name: Any, value: Any, *, code: bool, cells: bool) -> str:
    """Say why a column passes through although `value` resembles a number."""
    to_bin = f"to bin it, {_list_it(name)}"
    if code:
        return f"has leading zeros, so it passes through; {to_bin}"
    if isinstance(value, str) and not numerals.is_number(value):
        advice = f"to bin it, leave only the numbers or group it with {option('categorical', [name])}"
        return f"holds text such as {shown(value)}, so it passes through; {advice}"
    if cells or not isinstance(value, str):
        advice = f"if the text is stray, see {option('missing')} or {option('features')}"
        return f"holds {shown(value)} among text, so it passes through; {advice}"
    return f"holds the string {shown(value)}, so it passes through; {to_bin}"


def nested_numbers(value: Any, flattened: bool) -> str:
    opens = isinstance(value, dict) and not flattened
    remedy = f"pass {option('nested', True)}" if opens else "make each a field of its own"
    return f"has numbers nested in it, which pass through; to bin them, {remedy}"


def late_text(name: Any) -> str:
    return f"holds text, but its empty values so far were binned; {option('ignore', [name])} avoids that"


def late_identifiers(name: Any) -> str:
    advice = f"{option('ignore', [name])} passes it through from the first row"
    return f"holds identifiers or dates, so it passes through from here; {advice}"


def bad_target(name: Any, value: Any) -> RecordError:
    advice = f": pass {option('missing', [value])} if that means missing" if isinstance(value, str) else ""
    problem = f"but the target must be a number within ±{MAX_TARGET:g}"
    return BadLabelError(f"column {shown(name)} holds {shown(value)} {problem}{advice}")


def changed(to_numbers: bool, categorical: bool) -> str:
    if categorical:
        now, before = ("numbers", "text") if to_numbers else ("text", "numbers")
        return f"holds more {now} than {before}, so its bins are learned afresh from here"
    if to_numbers:
        return "began with text, which passed through; its numbers are binned from here"
    advice = f"if the text means missing, see {option('missing')}"
    return f"holds more text than numbers, so it passes through from here and has no bins; {advice}"


def too_many_fields(count: int, limit: int) -> RecordError:
    advice = f"name the ones to bin in {option('features')}"
    return TooManyFieldsError(f"it would make {count:,} fields, past the limit of {limit:,}: {advice}")


def too_many_new_fields(count: int, limit: int) -> RecordError:
    advice = f"if they are meant, pass {option('max_new_fields', count)}"
    return TooManyFieldsError(f"it brings {count:,} new fields, past the limit of {limit:,}: {advice}")


def _list_it(name: Any) -> str:
    return f"list {typed(name)} in {option('features')} with the other features"
