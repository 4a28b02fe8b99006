"""The rules that the user gives in a TOML file, and in the options that stand for rules."""

import contextlib
import dataclasses
import os
import pathlib
import tomllib
from collections.abc import Iterable, Sequence
from typing import Any

from streambin.connectors import sources
from streambin.connectors.protocols import Tabular
from streambin.errors import StreambinError, log, option
from streambin.estimators.rules import Rule
from streambin.formats.layout import Reading
from streambin.schema import names
from streambin.schema.fields import Fields

KEYS = [field.name for field in dataclasses.fields(Rule)]
_MAX_BYTES = 16 << 20
_SHARE = "min_share"  # a flag and a key, but no argument
_ADVICE = "start each rule with the line [[rule]]"
_BACKSLASH = "put a path with backslashes in single quotes"
_SLIPS = {
    "Invalid value": "text goes in quotes, and true and false are in lower case",
    "Expected newline": "text goes in quotes",
    "Unescaped '\\'": _BACKSLASH,
    "Invalid hex value": _BACKSLASH,
}


def combined(
    rules: Sequence[Rule], file: object, general: dict[str, Any], named: Iterable[Any], *table: Any
) -> list[Rule] | None:
    """Return the `general` rule for every feature, then a file's `rules`, then that of `named` categories.

    `table` is the source and how to read it.
    """
    named, general = list(named), {key: value for key, value in general.items() if value is not None}
    if "auto" in named and not _has_column("auto", *table):
        named, general["categorical"] = [name for name in named if name != "auto"], "auto"
    for key, value in general.items():
        for number, rule in enumerate(rules, 1):
            if rule.features is None and rule.given().get(key, value) != value:
                raise StreambinError(f"{option(key, value)} contradicts rule {number} of {file}")
    try:
        first, last = [Rule(**general)] if general else [], [Rule(named, categorical=True)] if named else []
    except ValueError as error:
        raise StreambinError(str(error).replace("min_share", option(_SHARE))) from None
    return [*first, *rules, *last] or None


def toml(path: sources.Path, what: str) -> dict[str, Any]:
    with pathlib.Path(path).open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise StreambinError(f"{path} is over {_MAX_BYTES >> 20} MB, so it is no file of {what}")
    try:
        return tomllib.loads(data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except UnicodeError:
        raise StreambinError(f"{path} is not UTF-8 text: save it as that") from None
    except (ValueError, RecursionError) as error:
        advice = next((f"; {advice}" for cause, advice in _SLIPS.items() if cause in str(error)), "")
        raise StreambinError(f"{path} is not valid TOML: {error}{advice}") from None


def read(path: str) -> list[Rule]:
    content = toml(path, "rules")
    tables = content.pop("rule", None)
    for key in content:
        raise StreambinError(f"{path} has {names.shown(key)} outside any rule: {_ADVICE}")
    return rules_of(tables, path)


def rules_of(tables: Any, path: object) -> list[Rule]:
    if not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise StreambinError(f"{path} has no list of rules: {_ADVICE}")
    return [_rule(table, f"{path}, rule {number}") for number, table in enumerate(tables, 1)]


def _rule(table: dict[str, Any], where: str) -> Rule:
    for key, value in table.items():
        if key not in KEYS:
            close = names.nearest(key, KEYS)
            hint = f"the keys are {', '.join(KEYS)}" if close is None else f"did you mean {close!r}?"
            raise StreambinError(f"{where}: there is no key {names.shown(key)}; {hint}")
        try:
            if isinstance(value, dict):
                raise TypeError
            Rule(**{key: value})
        except TypeError:
            raise StreambinError(f"{where}: {key} cannot be {names.shown(value)}") from None
        except ValueError as error:
            problem = str(error) if key in str(error) else f"{key}: {error}"
            raise StreambinError(f"{where}: {problem}") from None
    try:
        return Rule(**table)
    except ValueError as error:
        raise StreambinError(f"{where}: {error}") from None


def _has_column(name: str, spec: object, reading: Reading) -> bool:
    """Look at a file's columns. Those of a pipe or a queue cannot be seen before the model is made."""
    if not (isinstance(spec, str | os.PathLike) and os.path.isfile(spec)):
        return False
    disabled, log.disabled = log.disabled, True  # the run gives its own notes on the file
    try:
        with contextlib.closing(sources.local(spec, Fields(), reading)) as source:
            source.open(None)
            table = source.preview if isinstance(source, Tabular) else None
    finally:
        log.disabled = disabled
    return table is not None and (name in (table.header or ()) or any(name in m.record for m in table.sample))
