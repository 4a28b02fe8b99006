"""Which column is the target, which are ignored, and which are left to be features."""

from collections.abc import Collection, Iterable
from typing import Any

from streambin.core.settings import Settings
from streambin.errors import StreambinError, log, option
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.estimators.rules import Rule
from streambin.methods import BY_NAME
from streambin.schema import names


class Roles:
    def __init__(self, target: Any, ignore: Iterable[Any], frozen: bool, listed: Iterable[Any] = ()) -> None:
        self.target = target
        self.key: Any = None
        self.time: Any = None
        self.ignore = [ignore] if isinstance(ignore, str) else list(ignore)
        self._given = list(self.ignore)
        self.frozen = frozen
        self.chosen: frozenset[Any] = frozenset()
        """The features that the user named; empty for all."""
        self.listed = frozenset(listed)
        """Those of them that were named for this run, and not just by the state."""
        self.ruled: frozenset[Any] = frozenset()
        """The features that a rule names."""
        self.cut: frozenset[Any] = frozenset()
        """Those of them whose rules have a meaning only for numbers."""
        self.learned: set[Any] = set()
        """The features that the model bins, and the text that a classifier reads."""
        self._trusted: list[Any] = []
        """Names that cannot be misspelt, so a source may lack them."""
        self._matched = self.predicts = False
        self._warned: set[Any] = set()

    def expect(self, target: Any, outcomes: Iterable[Any]) -> None:
        """Take a source's own target, unless the user has one. Else its `outcomes` pass through."""
        if self.target is None and target is not None:
            self.target = target
        else:
            self.ignore += outcomes

    def open(self, model: Discretizer, saved: dict[str, Any] | None, *, predicts: bool) -> None:
        self.chosen = frozenset(model.features or ())
        view = view_of(model)
        self.learned, self.ruled = set(view.features()), frozenset(view.settings.by_feature)
        self.learned.update(view.text if predicts else ())  # a classifier reads what its bins pass through
        self.cut = frozenset(
            name
            for rule in view.settings.rules or ()
            for name in rule.features or ()
            if _needs_numbers(rule, view.settings.of(name).categorical)
        )
        for name in () if self.frozen else [self.target, *self._given]:
            if name in self.listed:
                raise _two_roles(name)
        self.time, self.predicts = view.settings.time, predicts
        if saved is not None:
            self._resume(saved)
        self._keep_apart()

    def _keep_apart(self) -> None:
        for role, name in (("key", self.key), ("time", self.time)):
            if name is not None and name == self.target:
                raise StreambinError(f"column {name!r} cannot be both the target and the {role}")
        if self.key in self.listed or (self.key in self.ruled and not self.frozen):
            raise StreambinError(f"column {self.key!r} is the key, so it cannot be a feature too")

    def _resume(self, saved: dict[str, Any]) -> None:
        self.target, self.key = self._kept("target", self.target, saved), self._kept("key", self.key, saved)
        # What the state ignores is binned again once the user lists it as a feature.
        kept = [name for name in saved["ignore"] if name not in self.listed]
        met = [name for name, *_ in saved["kinds"]]
        given = [(names.matches(name, met) or [name])[0] for name in self.ignore]
        self.ignore = list(dict.fromkeys([*kept, *given]))
        self._trusted = [saved["target"], *kept, *(name for name in given if name in met)]
        # A file of labels lacks the columns of the rows that wait for them.
        self._trusted += [*met, self.time] * (self.key is not None)

    def _kept(self, role: str, given: Any, saved: dict[str, Any]) -> Any:
        held = saved.get(role)
        if given is None or (held is not None and names.fold(held) == names.fold(given)):
            return held
        if held is not None and not self.frozen:
            raise StreambinError(f"{option(role, given)} contradicts the state, which has {held}")
        return given

    @property
    def named(self) -> set[Any]:
        """Every name that the user has given a role."""
        return {self.target, self.key, self.time, *self.ignore, *self.chosen, *self.ruled}

    def is_wanted(self, name: Any) -> bool:
        apart = name in (self.target, self.key, self.time) or name in self.ignore
        return not apart and (not self.chosen or name in self.chosen)

    def is_feature(self, name: Any) -> bool:
        return self.is_wanted(name) and (not self.frozen or name in self.learned)

    def match(self, columns: Collection[Any], of_rows: Collection[Any], *, complete: bool) -> None:
        """Match the user's names to a source's. Unless `complete`, later records may have more fields.

        A late label's field may be yet to come, so it is not taken for a misspelling of one `of_rows`.
        """
        self._matched = True
        if self.target is not None:
            others = [name for name in columns if name not in of_rows]
            among = names.matches(self.target, columns) or others
            self.target = self._resolve("target", self.target, among, complete and self.key is None)
            if self.target not in columns and not self.frozen and self.key is None:
                self.warn(self.target, "is the target, but the first rows lack it and have no label")
        if self.key is not None:
            self.key = self._resolve("key", self.key, columns, complete)
        if self.time is not None:
            self.time = self._resolve("time", self.time, columns, complete)
        self._keep_apart()
        self.ignore = [self._resolve("ignore", name, columns, complete) for name in self.ignore]
        for name in sorted(self.chosen.difference(self.learned, self._trusted), key=str):
            if complete and name not in columns:
                raise StreambinError(names.not_found(option("features"), name, columns))
        for name in () if self.frozen else sorted(self.ruled.difference(self.learned), key=str):
            if complete and name not in columns and name not in self._trusted:
                raise StreambinError(names.not_found("a rule", name, columns))
            if name == self.target:
                raise StreambinError(f"a rule names {name!r}, which is the target")
            if name in self.ignore:
                self.warn(name, "has a rule, but is ignored")
        for name in () if self.frozen else [self.target, *self.ignore]:
            if name in (self.chosen if name == self.target else self.listed):
                raise _two_roles(name)
        if "" in columns and self.is_wanted(""):
            log.warning("the column with no name is taken for an index, and passes through")
            self.ignore.append("")

    def begin(self, model: Discretizer, first: Collection[Any]) -> None:
        """Check, at the first record to learn from, that the method gets the label it needs."""
        settings = view_of(model).settings
        if self.target is None and (needy := _needs_target(settings)):
            raise StreambinError(f"{needy} needs a target: pass {option('target')}")
        if self.target is None and settings.method.supervised:
            if not isinstance(settings.method, BY_NAME["camna"]):
                advice = f"pass {option('target')}, or {option('method', 'kmeans')}, quantile or uniform"
                raise StreambinError(f"this method learns from a class: {advice}")
            if not model.classes:
                log.warning("with no %s, camna gives k-means bins", option("target"))
        elif not (self._matched or self.target is None or self.target in first or self.key is not None):
            # One message of a queue proves nothing, so it must not stop the run.
            close = names.nearest(self.target, first)
            hint = "" if close is None else f"; did you mean {close!r}?"
            self.warn(self.target, f"is the target, but the first record lacks it and has no label{hint}")

    def has_warned(self, name: Any, topic: str = "") -> bool:
        return (name, topic) in self._warned or len(self._warned) >= 1000

    def warn(self, name: Any, problem: str, topic: str = "") -> None:
        """Say something about a column, unless something was said already on that topic."""
        if not self.has_warned(name, topic):
            self._warned.add((name, topic))
            log.warning("column %s %s", names.shown(name), problem)

    def _resolve(self, role: str, typed: Any, columns: Collection[Any], complete: bool) -> Any:
        excused = typed in self._trusted or (self.frozen and (role != "ignore" or typed in self.learned))
        expected = not excused and (complete or names.nearest(typed, columns, cutoff=0.8) is not None)
        return (
            names.find(option(role), typed, columns) if expected or names.matches(typed, columns) else typed
        )


def _needs_numbers(rule: Rule, categorical: bool | str) -> bool:
    ordered = rule.trend in ("up", "down", "peak", "valley") or rule.cuts is not None or rule.round_to
    return categorical is not True and bool(ordered or rule.method or (rule.special and not categorical))


def _needs_target(settings: Settings) -> str | None:
    """Name what, besides the method, has no meaning without a target."""
    if settings.numeric_target or settings.output == "mean":
        return option("output", "mean") if settings.output == "mean" else "the method variance"
    if any(one.trend != "none" for one in settings.each):
        return "a trend"
    return None if settings.event is None else option("event", settings.event)


def _two_roles(name: Any) -> StreambinError:
    return StreambinError(f"column {name!r} is in {option('features')}, and also the target or ignored")
