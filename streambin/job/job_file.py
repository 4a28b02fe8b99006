"""A job's options in a TOML file, and how they become arguments of `run`."""

import csv
import datetime
import functools
import inspect
import os
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple, ParamSpec, TypeVar

from streambin import formats
from streambin.connectors.sources import Path
from streambin.core import times
from streambin.errors import SETTINGS, StreambinError
from streambin.estimators import classifiers
from streambin.estimators.discretizer import Discretizer
from streambin.estimators.rules import Rule
from streambin.formats.layout import Reading
from streambin.job import rule_files, state_checks
from streambin.schema import labels, names

P = ParamSpec("P")
T = TypeVar("T")

_TRUTHS = dict.fromkeys(["true", "yes", "on", "1"], True) | dict.fromkeys(["false", "no", "off", "0"], False)
_OF_RULES = {"rules": "str", "trend": "str", "min_share": "float", "categorical": "Iterable"}
_ANY_CASE = "method", "output", "trend", "format", "log_format", "model"
_OBJECTS = "discretizer", "stop", "reload"


class JobFile:
    """`values` are under those of the `known` names that the keys stand for. `spell` words one for a user."""

    def __init__(self, path: Path, known: Collection[str], spell: Callable[[str], str] = repr) -> None:
        self.path = os.fspath(path)
        self.values: dict[str, Any] = {}
        self.tables: list[dict[str, Any]] = []
        """The rules that it holds itself."""
        self._known = [name for name in known if name != "config"]
        typed: dict[str, str] = {}
        for key, value in rule_files.toml(path, "options").items():
            tabled = isinstance(value[0] if value and isinstance(value, list) else value, dict)
            if tabled and _plain(key) in ("rule", "rules"):
                self.tables += map(self._table, value if isinstance(value, list) else [value])
            elif (name := self._name(key)) is None:
                raise StreambinError(f"{self.path}: {self._unknown(key, tabled, spell)}")
            elif typed.setdefault(name, key) != key:
                raise self.error(key, f"repeats {typed[name]}")
            else:
                self.values[name] = value

    def error(self, name: str, problem: str) -> StreambinError:
        """The value is never quoted, since it may hold a password."""
        return StreambinError(f"{self.path}: {name} {problem}")

    def truth(self, name: str) -> bool:
        if (truth := _TRUTHS.get(str(self.values[name]).strip().lower())) is None:
            raise self.error(name, "must be true or false")
        return truth

    def texts(self, name: str) -> list[str]:
        """Return a value, each of a list, or each KEY=VALUE of a table, as it would be typed."""
        value = self.values[name]
        if isinstance(value, dict):
            return [f"{key}={_text(item)}" for key, item in _flat(value)]
        items = value if isinstance(value, list) else [value]
        if any(isinstance(item, dict | list) for item in items):
            raise self.error(name, "cannot have a list or a table in a list")
        return list(map(_text, items))

    def text(self, name: str) -> str:
        if isinstance(self.values[name], dict | list) and len(self.texts(name)) != 1:
            raise self.error(name, "takes one value")
        return self.texts(name)[0]

    def rules(self, overridden: Collection[str] = ()) -> list[Rule]:
        """Return its own rules, less what those for every feature say of the `overridden` settings."""
        tables = [
            {key: value for key, value in table.items() if "features" in table or key not in overridden}
            for table in self.tables
        ]
        return rule_files.rules_of(tables, self.path) if tables else []

    def _name(self, key: str) -> str | None:
        plain = _plain(key)
        return next(
            (name for name in (plain, plain + "s", plain.removesuffix("s")) if name in self._known), None
        )

    def _unknown(self, key: str, tabled: bool, spell: Callable[[str], str]) -> str:
        if _plain(key) == "config":
            return "one such file cannot name another"
        close = names.nearest(_plain(key), self._known, cutoff=0.6 if tabled else 0)
        if tabled and close is None:
            return f"there is no section [{key}]: options go at the top, under no heading"
        return f"there is no option {names.shown(key)}; the nearest is {spell(close)}"

    def _table(self, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        table = {_plain(key): value for key, value in table.items()}
        for key in table:
            if key not in rule_files.KEYS and key != "feature" and self._name(key):
                raise self.error(
                    key, "is under a [[rule]], so it is part of it: move it above the first rule"
                )
        if isinstance(table.get("features"), str):
            table["features"] = split(table["features"])
        return table


def split(text: str) -> list[str]:
    """Split names at commas. As in CSV, double quotes keep a comma inside a name."""
    return [name.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for name in row]


def _plain(key: str) -> str:
    return key.strip().lstrip("-").lower().replace("-", "_")


def _text(value: Any) -> str:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value).lower() if isinstance(value, bool) else str(value)


def _flat(table: dict[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    """Undo what TOML makes of a key with dots, such as Kafka's."""
    for key, value in table.items():
        yield from _flat(value, f"{above}{key}.") if isinstance(value, dict) else [(above + key, value)]


class Stated(NamedTuple):
    """The Discretizer's settings that a file gives. Unlike a Discretizer, it says nothing of the others."""

    settings: dict[str, Any]


def settled(
    given: Any, model: Any, frozen: bool, state: Path | None, time: Any
) -> tuple[Any, dict[str, Any]]:
    """Return the model to start with, and the settings that a restored one must have."""
    fresh, asked = classifiers.chosen(None if isinstance(given, Stated) else given, model)
    stated = {"model": asked}
    if fresh is not None:
        bins = classifiers.bins_of(fresh)
        if time is not None and time != bins.time:
            if bins.time is not None:
                raise ValueError(f"time={time!r} contradicts the model, which has {bins.time!r}")
            bins.time = time
        return fresh, stated | state_checks.settings_of(bins)
    if time is not None:
        given = Stated((given.settings if given else {}) | {"time": time})
    if given is None:
        return None, stated
    settings = {"method": classifiers.method_for(asked)} | given.settings
    try:
        return None if frozen else Discretizer(**settings), stated | given.settings
    except ValueError:
        # Settings that only repeat some of a state's need not make a model.
        if (
            settings.keys() & {"rules", "halflife"}
            and state
            and os.path.isfile(state)
            and os.path.getsize(state)
        ):
            return None, stated | given.settings
        raise


def configurable(run: Callable[P, T]) -> Callable[P, T]:
    """Have the file that `config` names supply the arguments that a call leaves out."""
    signature = inspect.signature(run)
    own = {name: one for name, one in signature.parameters.items() if name not in _OBJECTS}
    parameters = {**inspect.signature(Discretizer).parameters, **own}
    kinds = {name: str(one.annotation) for name, one in parameters.items()} | _OF_RULES

    @functools.wraps(run)
    def configured(*args: P.args, **more: P.kwargs) -> T:
        if more.get("config") is None:
            return run(*args, **more)
        given = signature.bind_partial(*args, **more).arguments
        job = JobFile(given["config"], kinds)
        values = {name: _argument(job, name, kinds[name]) for name in job.values} | given
        passed = (signature.parameters.keys() - {"time"}) | given.keys()
        stated = {name: values.pop(name) for name in list(values) if name not in passed}
        file, named = stated.pop("rules", None), stated.pop("categorical", ())
        general = {key: stated.pop(key, None) for key in ("trend", "min_share")}
        rules = ([] if file is None else rule_files.read(file)) + job.rules()
        reading = formats.reading(**{name: values.get(name) for name in Reading._fields})
        if ruled := rule_files.combined(
            rules, file or job.path, general, named, values.get("source"), reading
        ):
            stated["rules"] = ruled
        if stated and values.get("discretizer") is None:
            values["discretizer"] = Stated({name: stated[name] for name in SETTINGS if name in stated})
        call: Any = run
        result: T = call(**values)
        return result

    return configured


def _argument(job: JobFile, name: str, kind: str) -> Any:
    """Read a value as the parameter's annotation, `kind`, asks."""
    value = job.values[name]
    if kind == str(bool):
        return job.truth(name)
    if name.endswith("_options"):
        if not all(text.find("=") > 0 for text in job.texts(name)):
            raise job.error(name, "must be a table, or KEY=VALUE")
        return dict(text.split("=", 1) for text in job.texts(name))
    if name == "event":
        return labels.meant(job.text(name), ())
    if kind.removeprefix("collections.abc.").startswith(("Iterable", "Sequence")):
        return split(value) if isinstance(value, str) and name != "missing" else job.texts(name)
    text = job.text(name).lower() if name in _ANY_CASE else job.text(name)
    if "str" in kind and name != "halflife":
        return value if type(value) in (int, float) and ("int" in kind or "float" in kind) else text
    try:
        if name == "halflife":
            return "auto" if text.lower() == "auto" else times.duration(text) or float(text)
        return int(text) if "int" in kind else float(text) if "float" in kind else text
    except ValueError:
        raise job.error(name, "must be a whole number" if "int" in kind else "must be a number") from None
