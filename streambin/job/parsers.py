"""Reading the value of one option, whether it is a flag's text, a value in TOML or a Python object.

A parser returns the value in the one form that a job holds, and takes that form back unchanged. It raises
`UnfitValue` for anything else. No message quotes the value, since a misplaced one may be a password.
"""

import contextlib
import csv
import datetime
import numbers
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeAlias

from streambin.core import times

Parser: TypeAlias = Callable[[Any], Any]

_TRUE = "true", "yes", "on", "1"
_FALSE = "false", "no", "off", "0"
_MAX_PORT = 65_535


class UnfitValue(Exception):
    """The message follows the option's name, which only the caller knows: "must be a number"."""


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def is_plain(value: Any) -> bool:
    """Tell whether a flag or a job's file could have given this value."""
    return isinstance(value, str | int | float | datetime.date | datetime.time)


def number_in(value: Any) -> Any:
    """Return the number that a text spells, or else the value as it is."""
    if not isinstance(value, str):
        return value
    try:
        return float(value) if re.search("[.eE]", value) else int(value)
    except ValueError:
        return value


def truth(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in _TRUE + _FALSE:
        raise UnfitValue("must be true or false")
    return word in _TRUE


def whole(least: int, most: int = 10**15) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        value = number_in(value)
        if not (is_number(value) and isinstance(value, numbers.Integral) and least <= int(value) <= most):
            raise UnfitValue(f"must be a whole number from {least} to {most:,}")
        return int(value)

    return parse


def number(fits: Callable[[float], bool], wanted: str) -> Callable[[Any], float]:
    """Return a parser of the numbers that `fits` accepts, which `wanted` describes."""

    def parse(value: Any) -> float:
        value = number_in(value)
        if not (is_number(value) and abs(value) < 1e308 and fits(value)):
            raise UnfitValue(f"must be {wanted}")
        return float(value)

    return parse


def text(value: Any) -> str:
    if not (isinstance(value, str) or is_number(value)):
        raise UnfitValue("must be text")
    return str(value)


def word(words: Collection[str]) -> Callable[[Any], str]:
    """Return a parser of one of `words`, in any letter case."""
    *others, last = map(repr, words)

    def parse(value: Any) -> str:
        if not isinstance(value, str) or value.strip().lower() not in words:
            raise UnfitValue(f"must be {', '.join(others)} or {last}")
        return value.strip().lower()

    return parse


def or_object(parse: Parser) -> Parser:
    """Let Python give an object, such as a sink or a model, in the place of text. Its user checks it."""
    return lambda value: parse(value) if is_plain(value) else value


def name(value: Any) -> Any:
    """A column's name keeps its type, since the keys of a Python dict need not be text."""
    if isinstance(value, list | dict | set):
        raise UnfitValue("must be one name")
    return value


def split(line: str) -> list[str]:
    """Split names at commas. As in CSV, double quotes keep a comma inside a name."""
    try:
        return [cell.strip() for row in csv.reader(line.splitlines(), skipinitialspace=True) for cell in row]
    except csv.Error:
        raise UnfitValue("must be names with commas between them") from None


def names(value: Any) -> tuple[Any, ...]:
    if isinstance(value, str):
        return tuple(split(value))
    if isinstance(value, Iterable):
        return tuple(map(name, value))
    return (value,)


def some_names(value: Any) -> tuple[Any, ...]:
    """Refuse an empty list, where it would pass for the default of all names."""
    if not (found := names(value)):
        raise UnfitValue("must have at least one name")
    return found


def headings(value: Any) -> tuple[str, ...]:
    return tuple(map(text, some_names(value)))


def shares(value: Any) -> tuple[float, ...]:
    """Read a list of numbers between 0 and 1, each of which may be typed as a percentage."""
    share = number(lambda share: 0 < share < 1, "shares above 0 and below 1, such as 0.05,0.95 or 5%,95%")
    found = []
    for one in some_names(value):
        if isinstance(one, str) and one.endswith("%") and is_number(percent := number_in(one[:-1])):
            one = float(f"{percent / 100:.15g}")  # so that 7% is 0.07 to the last bit
        found.append(share(one))
    return tuple(found)


def spellings(value: Any) -> tuple[str, ...]:
    """Unlike a list of names, one text is one spelling: a comma may be part of it."""
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(one, str | numbers.Real) for one in values):
        raise UnfitValue("must be a list of texts or numbers")
    return tuple(map(str, values))


def halflife(value: Any) -> Any:
    if isinstance(value, str) and value.strip().lower() == "auto":
        return "auto"
    if isinstance(value, str) and (length := times.duration(value)):
        return length
    rows = number(lambda rows: rows > 0, "a number of rows, a time such as 7d, or auto")
    return or_object(rows)(value)


def moment(value: Any) -> Any:
    """A number from Python is epoch seconds, however small. Typed, 2024 is more likely a year."""
    if isinstance(value, datetime.date):
        return value.isoformat()
    return value if is_number(value) else or_object(text)(value)


def time_format(value: Any) -> str:
    """Read one of the words for the form of a column of times, or a pattern of `strptime`."""
    typed = value.strip() if isinstance(value, str) else ""
    word = re.sub(r"[-_ ]?first$", "-first", typed.lower())
    if word in times.FORMS:
        return word
    # A pattern must be able to read what it writes, and without a year every row would be in 1900.
    with contextlib.suppress(ValueError, re.error):
        example = datetime.datetime(2024, 1, 31, tzinfo=datetime.UTC).strftime(typed)
        if re.search("%[YyGc]", typed) and datetime.datetime.strptime(example, typed):
            return typed
    raise UnfitValue(f"must be {', '.join(times.FORMS)}, or a pattern with a year, such as %d/%m/%Y")


def client_settings(value: Any) -> dict[str, Any]:
    """Read a mapping, KEY=VALUE, or a list of either, in which the last of a key holds."""
    settings: dict[str, Any] = {}
    listed = value if isinstance(value, list | tuple) else [value]
    for one in listed:
        if isinstance(one, Mapping):
            settings.update(one)
        elif isinstance(one, str) and one.find("=") > 0:
            key, setting = one.split("=", 1)
            settings[key] = setting
        else:
            raise UnfitValue("must be KEY=VALUE, or a table of such settings")
    return settings


def host_and_port(value: Any) -> tuple[str, int]:
    """Read HOST:PORT, or a bare port. Only a host that is named opens the port to other machines."""
    address = str(value).strip().removeprefix("http://").removesuffix("/metrics")
    found = re.fullmatch(r"(?:([\w.:%\[\]-]*):)?(\d{1,5})", address)
    if found is None or int(found[2]) > _MAX_PORT:
        raise UnfitValue("must be a port or HOST:PORT, such as 9100 or 0.0.0.0:9100")
    return (found[1] or "").strip("[]") or "127.0.0.1", int(found[2])


def address(value: Any) -> str:
    host, port = host_and_port(value)
    return f"{host}:{port}"
