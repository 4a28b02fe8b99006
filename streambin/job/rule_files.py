"""Rules in a TOML file, as [[rule]] tables whose keys are the arguments of `Rule`."""

import contextlib
import dataclasses
import io
import pathlib
import tomllib
from collections.abc import Iterator
from typing import Any

from streambin.connectors.sources import Path
from streambin.errors import StreambinError
from streambin.estimators.rules import Rule
from streambin.job import parsers
from streambin.schema import names

KEYS = [field.name for field in dataclasses.fields(Rule)]
_NUMERIC_KEYS = "min_share", "min_events", "cuts", "quantiles", "round_to", "max_bins", "max_categories"
_MAX_BYTES = 16 << 20
_HEADING = "start each rule with the line [[rule]]"
_SYNTAX = "text goes in quotes, a path with backslashes in single quotes, and true and false in lower case"
_PASTED = {"\u00a0": "a no-break space", "\u201c": "curly quotes", "\u2018": "curly quotes"}
"""What a word processor or a web page puts in place of TOML's own marks, and looks much the same."""


def toml(path: Path, what: str) -> dict[str, Any]:
    """Return the content of a file of `what`: "rules" or "options"."""
    with pathlib.Path(path).open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise StreambinError(f"{path} is over {_MAX_BYTES >> 20} MB, so it is no file of {what}")
    try:
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()  # with any line ends
    except UnicodeError:
        raise StreambinError(f"{path} is not UTF-8 text: save it as that") from None
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        advice = f"In TOML, {_SYNTAX}"
        if pasted := [name for mark, name in _PASTED.items() if mark in text]:
            advice = f"The file holds {pasted[0]}, which must be plain outside a text. {advice}"
        raise StreambinError(f"{path} is not valid TOML: {error}. {advice}") from None


def read(path: Path) -> list[Rule]:
    content = toml(path, "rules")
    tables = content.pop("rule", None)
    if content:
        raise StreambinError(f"{path} has {names.shown(next(iter(content)))} outside any rule: {_HEADING}")
    return rules_of(tables, path)


def rules_of(tables: Any, path: Path) -> list[Rule]:
    if not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise StreambinError(f"{path} has no list of rules: {_HEADING}")
    rules = []
    for number, table in enumerate(tables, 1):
        try:
            entries = {key: _as_meant(key, value) for key, value in table.items()}
            for key, value in entries.items():
                _check_entry(key, value)
            rules.append(Rule(**entries))
        except ValueError as error:
            raise StreambinError(f"{path}, rule {number}: {error}") from None
    return rules


def _as_meant(key: str, value: Any) -> Any:
    """Read a value as a flag or a job's file does, where TOML alone makes something else of it."""
    if key == "join" and isinstance(value, dict):
        return dict(_undotted(value))
    if key == "quantiles":
        with contextlib.suppress(parsers.UnfitValue):  # The rule takes more, and words its own refusal.
            return parsers.shares(value)
    if key in ("names", "cuts") and isinstance(value, str):
        with contextlib.suppress(parsers.UnfitValue):
            value = parsers.split(value)
    if key not in _NUMERIC_KEYS:
        return value
    return list(map(parsers.number_in, value)) if isinstance(value, list) else parsers.number_in(value)


def _undotted(table: dict[str, Any], start: str = "") -> Iterator[tuple[str, Any]]:
    """TOML takes the key -999.9 for a table -999 that has a key 9."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _undotted(value, f"{start}{key}.")
        else:
            yield start + key, value


def _check_entry(key: str, value: Any) -> None:
    """Try one key alone, so that a value of the wrong type is blamed on it."""
    if key not in KEYS:
        close = names.nearest(key, KEYS)
        hint = f"the keys are {', '.join(KEYS)}" if close is None else f"did you mean {close!r}?"
        raise ValueError(f"there is no key {names.shown(key)}; {hint}")
    problem = f"{key} cannot be {names.shown(value)}"
    if isinstance(value, dict) and key != "join":  # A rule would take its keys for a list.
        raise ValueError(problem)
    try:
        Rule(**{key: value})
    except TypeError:
        raise ValueError(problem) from None
