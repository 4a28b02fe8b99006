"""Which column is the target, key, time, weight or group, which are ignored, and which may be features."""

from collections.abc import Collection
from typing import Any

from streambin.core.settings import Settings
from streambin.core.values import name_order
from streambin.core.views import View
from streambin.errors import ContradictionError, StreambinError, log, option
from streambin.methods import CAMNA
from streambin.schema import id_names, names
from streambin.schema.options import FieldOptions

_MOST_WARNINGS = 1000
_SLIP = 0.8  # how like a column's name a typed one must be to count as a slip of the keyboard


class Roles:
    """The columns that the user has named, for this run or for the runs that made its state.

    A name is kept as it was typed until `match` sees a source's columns, and takes the source's spelling.

    Parameters
    ----------
    saved
        What `Reader.state` returned at the last checkpoint.
    predicts
        Whether the model is a classifier, which reads the text that its bins pass through.
    passes_ids
        Whether a field whose name says id or time is no feature, unless the user names it or the job has it.
    warned
        The notes given so far, for a run that starts over from a checkpoint and should not repeat them.
    """

    def __init__(
        self,
        options: FieldOptions,
        view: View,
        saved: dict[str, Any] | None = None,
        *,
        predicts: bool = False,
        passes_ids: bool = False,
        warned: set[Any] | None = None,
    ) -> None:
        settings = view.settings
        self.options, self.view, self.frozen, self.predicts = options, view, options.frozen, predicts
        self.target, self.key, self.time = options.target, options.key, settings.time
        self.weight = options.weight
        self.weighs = self.weight is not None
        """Whether the weights are read. If not, their column is still no feature."""
        self.by = {field: field for field in settings.by or ()}
        """The source's name for each field that names a row's group, by the model's."""
        self.ignore = list(options.ignore)
        self.nested = options.nested or bool(saved and saved.get("nested"))
        self._listed = frozenset(
            names.as_known(options.features, [*(settings.features or ()), *view.numeric])
        )
        """The features that were named for this run."""
        self.chosen = self._listed or frozenset((saved or {}).get("features") or settings.features or ())
        """Those that were named last, in any run; empty for all. The model may have more."""
        self.ruled = frozenset(settings.by_feature)
        """The features that a rule names."""
        self.cut = _ruled_as_numbers(settings)
        """Those of them whose rules have a meaning only for numbers."""
        self.learned = {*view.features(), *view.text} if predicts else set(view.features())
        """The features that the model reads."""
        self._passes_ids = passes_ids
        self._taken_up = {*self.chosen, *self.ruled, *view.numeric}
        """The fields that may be features whatever they are called."""
        self._met_before = {name for name, *_ in (saved or {}).get("kinds", ())}
        """The columns that the runs which made the state have read."""
        self._trusted: list[Any] = []
        """Names that cannot be misspelt, so a source may lack them."""
        self._has_matched = False
        self._warned = set() if warned is None else warned
        self.withheld: list[str] | None = None
        """While it is a list, warnings go there, and count as not given."""
        if not self.frozen:
            _refuse_two_roles([self.target, *self.ignore], self._listed)
        if saved is not None:
            self._resume(saved)
        self._keep_apart()

    def _resume(self, saved: dict[str, Any]) -> None:
        self.target = self._remembered("target", self.target, saved)
        self.key = self._remembered("key", self.key, saved)
        self._resume_weight(saved)
        # What the state ignores is binned again once the user lists it as a feature.
        kept = [name for name in saved["ignore"] if name not in self._listed]
        met = [name for name, *_ in saved["kinds"]]
        self._taken_up.update(met)  # So far, only rows that wait for their labels may have them.
        given = [(names.matches(name, met) or [name])[0] for name in self.ignore]
        self.ignore = list(dict.fromkeys([*kept, *given]))
        self._trusted += [saved["target"], *kept, *(name for name in given if name in met)]
        if self.key is not None:  # A file of labels lacks the columns of the rows that wait for them.
            self._trusted += [*met, self.time, saved.get("weight")]

    def _resume_weight(self, saved: dict[str, Any]) -> None:
        """Take the state's weight, unless the user now ignores that column to do without it."""
        held = saved.get("weight")
        if held is not None and names.matches(held, self.ignore):
            self._trusted += names.matches(held, self.ignore)
            return
        self.weight = self._remembered("weight", self.weight, saved)
        # A row that is only to be binned or scored must not be refused for a weight that nobody asked for.
        self.weighs = self.weighs or (self.weight is not None and not self.options.only_bins)

    def _remembered(self, role: str, given: Any, saved: dict[str, Any]) -> Any:
        held = saved.get(role)
        if given is None or (held is not None and names.fold(held) == names.fold(given)):
            return held
        if held is not None and not self.frozen:
            raise ContradictionError(f"{option(role, given)} contradicts the state, which has {held}")
        return given

    def _keep_apart(self) -> None:
        for role, name in (
            ("key", self.key),
            ("time", self.time),
            *(("group", one) for one in self.by.values()),
        ):
            if name is not None and name == self.target:
                raise StreambinError(f"column {name!r} cannot be both the target and the {role}")
        self._keep_weight_apart()
        if self.key in self._listed or (self.key in self.ruled and not self.frozen):
            raise StreambinError(f"column {self.key!r} is the key, so it cannot be a feature too")
        for name in self._listed.intersection(self.by.values()):
            raise StreambinError(f"column {name!r} is in {option('by')}, so it cannot be a feature too")

    def _keep_weight_apart(self) -> None:
        name = self.weight
        if name is None:
            return
        others = {"target": [self.target], "key": [self.key], "time": [self.time], "group": self.by.values()}
        for role, columns in others.items():
            if name in columns:
                raise StreambinError(f"column {name!r} cannot be both the weight and the {role}")
        if name in self._listed or (name in self.ruled and not self.frozen):
            raise StreambinError(f"column {name!r} is the weight, so it cannot be a feature too")
        if name in self.view.features():
            advice = f"first drop that feature with streambin edit --drop-feature {names.plainly(name)}"
            raise ContradictionError(f"{option('weight', name)} names a column that the state bins: {advice}")

    def spell_by(self, field: Any, column: Any) -> None:
        """Take the source's spelling of a field of `by`."""
        self.by[field] = column
        self._keep_apart()

    @property
    def named(self) -> set[Any]:
        """Every name that the user has given a role."""
        return {*self.reserved, *self.ignore, *self.chosen, *self.ruled}

    @property
    def reserved(self) -> tuple[Any, ...]:
        """The columns that are read, but not as features. None stands for a role that no column has."""
        return self.key, self.time, self.target, self.weight, *self.by.values()

    @property
    def needs_classes(self) -> bool:
        """Whether the job learns from labels that come with their rows, where NA cannot mean "not yet"."""
        return self.key is None and (self.view.settings.supervised or self.predicts)

    def is_wanted(self, name: Any) -> bool:
        """Tell whether the user's options and a column's name let it be a feature."""
        return self.is_free(name) and not self._is_id_or_time(name)

    def passes_by_name(self, name: Any) -> bool:
        """Tell whether only its name keeps a column from being a feature."""
        return self.is_free(name) and self._is_id_or_time(name)

    def predicts_from_words(self, name: Any) -> bool:
        """Tell whether a classifier reads the words of such a column, as those of a merchant_id."""
        if not (self.predicts and self.passes_by_name(name)) or self.view.settings.usual.categorical:
            return False
        return not self.frozen or name in self.learned

    def is_free(self, name: Any) -> bool:
        """Tell whether the options alone let a column be a feature."""
        if name in (self.target, self.key, self.time, self.weight):
            return False
        if name in self.ignore or name in self.by.values():
            return False
        return not self.chosen or name in self.chosen

    def _is_id_or_time(self, name: Any) -> bool:
        return self._passes_ids and name not in self._taken_up and id_names.is_id_or_time(name, self.nested)

    def left_out(self) -> list[Any]:
        """Return the features that the model has learned, and that the user's options now leave out."""
        learned = sorted(self.learned - {self.time}, key=name_order)
        return [name for name in learned if not self.is_free(name)]

    def is_feature(self, name: Any) -> bool:
        return self.is_wanted(name) and (not self.frozen or name in self.learned or self.awaits_bins(name))

    def awaits_bins(self, name: Any) -> bool:
        """Tell whether a subscriber must read a column as its learner does, though the model lacks it.

        If such a column passed through, its values would turn into bin ids with some later model. A source
        with no end can bring one before the learner has met it.
        """
        if not self.options.subscribes or name in self.learned:
            return False
        return self.options.endless or name in self._met_before

    def match(self, columns: Collection[Any], of_rows: Collection[Any], *, complete: bool) -> None:
        """Match the user's names to a source's. Unless `complete`, later records may have more fields.

        A late label's field may be yet to come, so it is not taken for a misspelling of one `of_rows`.
        """
        self._has_matched = True
        if self.target is not None:
            candidates = names.matches(self.target, columns) or [n for n in columns if n not in of_rows]
            self.target = self._resolve("target", self.target, candidates, complete and self.key is None)
            if self.target not in columns and not self.frozen and self.key is None:
                self.warn(self.target, "is the target, but the first rows lack it and have no label")
        if self.key is not None:
            self.key = self._resolve("key", self.key, columns, complete)
        if self.time is not None:
            self.time = self._resolve("time", self.time, columns, complete)
        if self.weight is not None:
            self._match_weight(columns, complete)
        self._keep_apart()
        self.ignore = [self._resolve("ignore", name, columns, complete) for name in self.ignore]
        for name in sorted(self.chosen.difference(self.learned, self._trusted), key=str):
            if complete and name not in columns:
                raise StreambinError(names.not_found(option("features"), name, columns))
        if not self.frozen:
            self._check_rules(columns, complete)
            _refuse_two_roles([self.target], self.chosen)
            _refuse_two_roles(self.ignore, self._listed)
        if "" in columns and self.is_wanted(""):
            log.warning("the column with no name is taken for an index, and passes through")
            self.ignore.append("")

    def _match_weight(self, columns: Collection[Any], complete: bool) -> None:
        if names.matches(self.weight, columns):
            self.weight = names.find(option("weight"), self.weight, columns)
        elif not self.weighs or self.weight in self._trusted or not (complete or self.key is None):
            return  # These may be labels, which need no weight.
        elif self.options.weight is not None:
            if complete:
                raise StreambinError(names.not_found(option("weight"), self.weight, columns))
        elif self.frozen:
            self.weighs = False
            self.warn(self.weight, "is the state's weight, but these rows lack it, so each counts once")
        elif complete:
            advice = f"add it, or to count each row once pass {option('ignore', [self.weight])}"
            raise StreambinError(
                f"there is no column {names.shown(self.weight)}, the state's weight: {advice}"
            )

    def _resolve(self, role: str, typed: Any, columns: Collection[Any], complete: bool) -> Any:
        """Return the column that `typed` stands for, or `typed` itself if the source may lack it."""
        if not names.matches(typed, columns):
            if typed in self._trusted or (self.frozen and (role != "ignore" or typed in self.learned)):
                return typed
            if not complete and names.nearest(typed, columns, cutoff=_SLIP) is None:
                return typed
        return names.find(option(role), typed, columns)

    def _check_rules(self, columns: Collection[Any], complete: bool) -> None:
        for name in sorted(self.ruled.difference(self.learned), key=str):
            if complete and name not in columns and name not in self._trusted:
                raise StreambinError(names.not_found("a rule", name, columns))
            if name == self.target:
                raise StreambinError(f"a rule names {name!r}, which is the target")
            if name in self.ignore:
                self.warn(name, "has a rule, but is ignored")

    def check_target(self, first: Collection[Any]) -> None:
        """Check, by the fields of the `first` record, that the method gets the label that it needs."""
        settings = self.view.settings
        if self.target is not None:
            if not (self._has_matched or self.target in first or self.key is not None):
                # One message of a queue proves nothing, so it must not stop the run.
                problem = "is the target, but the first record lacks it and has no label"
                self.warn(self.target, problem + names.hint(self.target, first))
        elif needy := _what_needs_a_target(settings):
            raise StreambinError(f"{needy} needs a target: pass {option('target')}")
        elif settings.method.supervised and not isinstance(settings.method, CAMNA):
            advice = f"pass {option('target')}, or {option('method', 'kmeans')}, quantile or uniform"
            raise StreambinError(f"this method learns from a class: {advice}")
        elif settings.method.supervised and not (self.view.classes or settings.usual.quantiles):
            self.say(f"with no {option('target')}, the bins only follow clusters of values (k-means)")

    @property
    def n_warnings(self) -> int:
        return len(self._warned)

    def has_warned(self, name: Any, topic: str = "") -> bool:
        return (name, topic) in self._warned or len(self._warned) >= _MOST_WARNINGS

    def warn(self, name: Any, problem: str, topic: str = "") -> None:
        """Say something about a column, unless something was said already on that topic."""
        if self.has_warned(name, topic):
            return
        if self.withheld is not None:
            self.withheld.append(problem)
        else:
            self._warned.add((name, topic))
            log.warning("column %s %s", names.shown(name), problem)

    def say(self, note: str) -> None:
        """Say something about the columns as a whole, once."""
        if note not in self._warned:
            self._warned.add(note)
            log.warning("%s", note)


def _ruled_as_numbers(settings: Settings) -> frozenset[Any]:
    found = set()
    for rule in settings.rules or ():
        is_ordered = rule.trend in ("up", "down", "peak", "valley") or rule.cuts is not None or rule.round_to
        is_ordered = is_ordered or rule.quantiles
        for name in rule.features or ():
            categorical = settings.of(name).categorical
            if categorical is not True and (is_ordered or rule.method or (rule.special and not categorical)):
                found.add(name)
    return frozenset(found)


def _what_needs_a_target(settings: Settings) -> str | None:
    """Name what, besides a method for classes, has no meaning without a target."""
    if settings.output == "mean":
        return option("output", "mean")
    if settings.numeric_target:
        return "the method variance"
    if any(one.min_events for one in settings.each):
        return "min_events"
    if any(one.trend != "none" for one in settings.each):
        return "a trend"
    return None if settings.event is None else option("event", settings.event)


def _refuse_two_roles(others: list[Any], features: Collection[Any]) -> None:
    for name in others:
        if name in features:
            raise StreambinError(
                f"column {name!r} is in {option('features')}, and also the target or ignored"
            )
