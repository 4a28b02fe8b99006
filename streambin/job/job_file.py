"""A job's options in a TOML file."""

import datetime
from collections.abc import Collection, Iterator
from typing import Any

from streambin.connectors.sources import Path
from streambin.errors import JobFileError, OptionError, StreambinError
from streambin.estimators.rules import Rule
from streambin.job import parsers, rule_files
from streambin.job.options import OPTIONS, Option
from streambin.schema import names

_KEYS = [name for name in OPTIONS if name != "config"]


def read(path: Path, overridden: Collection[str] = ()) -> dict[str, Any]:
    """Return a file's options, parsed, by their names. Its [[rule]] tables are among its `rules`.

    `overridden` names the options that the user gives apart from the file. Its rules for every feature
    yield to those too.
    """
    values: dict[str, Any] = {}
    keys: dict[str, str] = {}
    tables: list[Any] = []
    try:
        content = rule_files.toml(path, "options")
    except StreambinError as error:
        raise JobFileError(str(error)) from None
    for key, value in content.items():
        if _plain(key) in ("rule", "rules") and _is_section(value):
            tables += value if isinstance(value, list) else [value]
            continue
        name = _name_of(key)
        if name is None:
            raise JobFileError(f"{path}: {_unknown(key, value)}")
        if name in keys:
            raise JobFileError(f"{path}: {key} repeats {keys[name]}")
        keys[name] = key
        try:
            values[name] = _parsed(OPTIONS[name], value)
        except OptionError as error:
            raise JobFileError(f"{path}: {key} {error.problem}") from None
    if tables and "rules" not in overridden:
        listed = rule_files.read(values["rules"]) if "rules" in values else []
        values["rules"] = listed + _rules(path, tables, overridden)
    return values


def _plain(key: str) -> str:
    return key.strip().lstrip("-").lower().replace("-", "_")


def _name_of(key: str) -> str | None:
    """Return the option that a key stands for, be it written as a flag, in capitals or in the singular."""
    plain = _plain(key)
    for name in (plain, plain + "s", plain.removesuffix("s")):
        if name in _KEYS:
            return name
    return None


def _is_section(value: Any) -> bool:
    if isinstance(value, list) and value:
        value = value[0]
    return isinstance(value, dict)


def _unknown(key: str, value: Any) -> str:
    if _plain(key) == "config":
        return "one such file cannot name another"
    if _is_section(value) and names.nearest(_plain(key), _KEYS) is None:
        return f"there is no section [{key}]: options go at the top, under no heading"
    nearest = names.nearest(_plain(key), _KEYS, cutoff=0)
    return f"there is no option {names.shown(key)}; the nearest is {nearest!r}"


def _parsed(option: Option, value: Any) -> Any:
    shape = option.kind.shape
    if shape == "table":
        return option.parse(dict(_settings(value)) if isinstance(value, dict) else value)
    items = value if shape == "list" and isinstance(value, list) else [value]
    if not all(map(parsers.is_plain, items)):
        raise OptionError(option.name, "takes a plain list" if shape == "list" else "takes one value")
    if option.kind.as_text:  # A header's 2024 is text, whether or not the user put it in quotes.
        value = list(map(_text, value)) if isinstance(value, list) else _text(value)
    return option.parse(value)


def _text(value: Any) -> str:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value).lower() if isinstance(value, bool) else str(value)


def _settings(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield a client's settings as text, undoing the tables that TOML makes of a key such as client.id."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _settings(value, f"{prefix}{key}.")
        else:
            yield prefix + key, _text(value)


def _rules(path: Path, tables: list[Any], overridden: Collection[str]) -> list[Rule]:
    try:
        return rule_files.rules_of([_rule_table(path, table, overridden) for table in tables], path)
    except StreambinError as error:
        raise JobFileError(str(error)) from None


def _rule_table(path: Path, table: Any, overridden: Collection[str]) -> Any:
    if not isinstance(table, dict):
        return table
    table = {_plain(key): value for key, value in table.items()}
    for key in table:
        if key not in rule_files.KEYS and key != "feature" and _name_of(key):
            advice = "move it above the first rule"
            raise JobFileError(f"{path}: {key} is under a [[rule]], so it is part of it: {advice}")
    if "features" not in table:
        return {key: value for key, value in table.items() if key not in overridden}
    if isinstance(table["features"], str):
        table["features"] = OPTIONS["features"].parse(table["features"])
    return table
