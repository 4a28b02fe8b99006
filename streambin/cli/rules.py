"""The rules that the user gives in a TOML file and in flags."""

import argparse
import contextlib
import dataclasses
import logging
import pathlib
import tomllib
from typing import Any

from streambin.connectors import sources
from streambin.connectors.protocols import Tabular
from streambin.errors import StreambinError, option
from streambin.estimators.rules import Rule
from streambin.formats.layout import Reading
from streambin.schema import names
from streambin.schema.fields import Fields

_KEYS = [field.name for field in dataclasses.fields(Rule)]
_MAX_BYTES = 16 << 20


def given(args: argparse.Namespace, reading: Reading) -> list[Rule] | None:
    """Return the flags' rule for every feature, then the file's rules, then that of the named categories."""
    rules = [] if args.rules is None else read(args.rules)
    named, general = list(args.categorical or ()), {"trend": args.trend, "min_share": args.min_share}
    if "auto" in named and not _has_column(args.source, reading, "auto"):
        named, general["categorical"] = [name for name in named if name != "auto"], "auto"
    general = {key: value for key, value in general.items() if value is not None}
    for key, value in general.items():
        for number, rule in enumerate(rules, 1):
            if rule.features is None and rule.given().get(key, value) != value:
                raise StreambinError(f"{option(key, value)} contradicts rule {number} of {args.rules}")
    try:
        first, last = [Rule(**general)] if general else [], [Rule(named, categorical=True)] if named else []
    except ValueError as error:
        raise StreambinError(str(error).replace("min_share", option("min_share"))) from None
    return first + rules + last or None


def read(path: str) -> list[Rule]:
    with pathlib.Path(path).open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise StreambinError(f"{path} is over {_MAX_BYTES >> 20} MB, so it is no file of rules")
    try:
        content = tomllib.loads(
            data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        )
    except UnicodeError:
        raise StreambinError(f"{path} is not UTF-8 text: save it as that") from None
    except (ValueError, RecursionError) as error:
        raise StreambinError(f"{path} is not valid TOML: {error}") from None
    tables, advice = content.pop("rule", None), "start each rule with the line [[rule]]"
    for key in content:
        raise StreambinError(f"{path} has {names.shown(key)} outside any rule: {advice}")
    if not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise StreambinError(f"{path} has no list of rules: {advice}")
    return [_rule(table, f"{path}, rule {number}") for number, table in enumerate(tables, 1)]


def _rule(table: dict[str, Any], where: str) -> Rule:
    for key, value in table.items():
        if key not in _KEYS:
            close = names.nearest(key, _KEYS)
            hint = f"the keys are {', '.join(_KEYS)}" if close is None else f"did you mean {close!r}?"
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


def _has_column(spec: str, reading: Reading, name: str) -> bool:
    """Look at a file's columns. Those of a pipe or a queue cannot be seen before the model is made."""
    if "://" in spec or not pathlib.Path(spec).is_file():
        return False
    logging.disable()  # the run gives its own notes on the file
    try:
        with contextlib.closing(sources.local(spec, Fields(), reading)) as source:
            source.open(None)
            table = source.table if isinstance(source, Tabular) else None
    finally:
        logging.disable(logging.NOTSET)
    return table is not None and (name in (table.header or ()) or any(name in m.record for m in table.sample))
