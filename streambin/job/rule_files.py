"""Rules in a TOML file, as [[rule]] tables whose keys are the arguments of `Rule`."""

import dataclasses
import pathlib
import tomllib
from typing import Any

from streambin.connectors.sources import Path
from streambin.errors import StreambinError
from streambin.estimators.rules import Rule
from streambin.schema import names

KEYS = [field.name for field in dataclasses.fields(Rule)]
_MAX_BYTES = 16 << 20
_HEADING = "start each rule with the line [[rule]]"
_SYNTAX = "text goes in quotes, a path with backslashes in single quotes, and true and false in lower case"


def toml(path: Path, what: str) -> dict[str, Any]:
    """Return the content of a file of `what`: "rules" or "options"."""
    with pathlib.Path(path).open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise StreambinError(f"{path} is over {_MAX_BYTES >> 20} MB, so it is no file of {what}")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeError:
        raise StreambinError(f"{path} is not UTF-8 text: save it as that") from None
    except (ValueError, RecursionError) as error:
        raise StreambinError(f"{path} is not valid TOML: {error}. In TOML, {_SYNTAX}") from None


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
            for key, value in table.items():
                _check_entry(key, value)
            rules.append(Rule(**table))
        except ValueError as error:
            raise StreambinError(f"{path}, rule {number}: {error}") from None
    return rules


def _check_entry(key: str, value: Any) -> None:
    """Try one key alone, so that a value of the wrong type is blamed on it."""
    if key not in KEYS:
        close = names.nearest(key, KEYS)
        hint = f"the keys are {', '.join(KEYS)}" if close is None else f"did you mean {close!r}?"
        raise ValueError(f"there is no key {names.shown(key)}; {hint}")
    problem = f"{key} cannot be {names.shown(value)}"
    if isinstance(value, dict):  # A rule would take its keys for a list.
        raise ValueError(problem)
    try:
        Rule(**{key: value})
    except TypeError:
        raise ValueError(problem) from None
