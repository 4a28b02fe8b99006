"""A job: the options of one run, and what follows from them."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Mapping
from typing import Any, Self

from streambin.connectors import files
from streambin.connectors.brokers import address
from streambin.connectors.protocols import Tabular
from streambin.errors import SETTINGS, ConflictError, OptionError, log, option
from streambin.estimators import classifiers
from streambin.estimators.discretizer import Discretizer
from streambin.estimators.model import Model
from streambin.estimators.rules import Rule
from streambin.formats.layout import Reading
from streambin.job import job_file, options, rule_files, state_checks
from streambin.job.options import OPTIONS, Options
from streambin.pipeline.serving import ServingOptions
from streambin.schema.options import FieldOptions

# A model that the caller has made takes the place of these. It can still be told a time and `keep_raw`.
_OF_THE_MODEL = [name for name in options.in_groups(options.BINNING, options.RULES) if name != "keep_raw"]
_OF_A_RULE = "trend", "min_share", "quantiles", "names"


@dataclasses.dataclass(frozen=True, repr=False)
class Job(Options):
    """Every option of a run, parsed and frozen, as attributes that are named as the arguments of `run` are.

    The command and `streambin.run` both make one with `Job.of`, so a value means the same from a flag, a
    job's file and Python. A job opens nothing and holds no progress. It says how to read the source
    (`reading`), which model to start with (`new_model`), and what a restored one must agree with (`stated`).

    Examples
    --------
    >>> from streambin.job.job import Job
    >>> job = Job("loans.csv", ignore="id,name", max_bins="8", trend="UP")
    >>> job.ignore, job.settings
    (('id', 'name'), {'max_bins': 8, 'rules': [Rule(trend='up')]})
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_publishing()
        if self.subscribe is not None:
            object.__setattr__(self, "frozen", True)
        if self.own_model is None:
            return
        for name in _OF_THE_MODEL:
            if name != "time" and getattr(self, name) not in (None, ()):
                raise OptionError(name, "cannot go with a model of your own: set it on the Discretizer")

    def _check_publishing(self) -> None:
        if self.publish_every is not None and self.publish is None:
            raise OptionError("publish_every", f"needs {option('publish')}")
        if self.publish is not None and (self.frozen or self.subscribe is not None):
            other = option("subscribe") if self.subscribe is not None else option("frozen", True)
            raise OptionError("publish", f"is for a job that learns, so it cannot go with {other}")
        if self.subscribe is None:
            return
        if self.own_model is not None:
            raise OptionError("subscribe", "brings the model, so it cannot go with one of your own")
        if self.history is not None:
            raise OptionError(
                "subscribe", f"cannot go with {option('history')}: give that to the job that publishes"
            )
        source = address.parse(self.source)
        for name in ("key", "wait", "unlabelled"):
            if getattr(self, name) is not None and source is not None and source.kind == "kafka":
                problem = "whose workers share the partitions, so that none keeps rows for their labels"
                raise OptionError(
                    name,
                    f"cannot go with {option('subscribe')} on Kafka, {problem}: give it to the learner",
                )

    @classmethod
    def of(cls, given: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> Self:
        """Return the job of the `given` options. The rest come from `config`, or else `defaults`."""
        config = OPTIONS["config"].parse(given.get("config"))
        from_file = {} if config is None else job_file.read(config, overridden=given)
        values, stated = dict(defaults or {}) | from_file, {*given, *from_file}
        own_model, _ = classifiers.chosen(
            given.get("discretizer"), OPTIONS["model"].parse(given.get("model"))
        )
        if own_model is not None:
            values = {name: value for name, value in values.items() if name not in _OF_THE_MODEL}
        for name, value in given.items():
            if name in values and OPTIONS[name].kind.shape == "table":
                value = values[name] | (OPTIONS[name].parse(value) or {})
            values[name] = value
        if values.get("publish") is not None and "to" not in stated:
            values.pop("to", None)  # A job that publishes has outputs only if it asks for them.
        return cls(**values)

    @property
    def reading(self) -> Reading:
        return Reading(**{name: getattr(self, name) for name in Reading._fields})

    @property
    def field_options(self) -> FieldOptions:
        """What the reader needs to know of the job."""
        return FieldOptions(
            target=self.target,
            key=self.key,
            weight=self.weight,
            ignore=tuple(self.ignore),
            features=tuple(self.settings.get("features") or ()),
            missing=tuple(map(str, self.missing)),
            decimal=self.decimal,
            time_format=self.time_format,
            max_new_fields=self.max_new_fields,
            nested=self.nested,
            frozen=self.frozen,
            subscribes=self.subscribe is not None,
            only_bins=self.frozen,
            endless=self.lasts,
        )

    @property
    def scale(self) -> dict[str, Any]:
        """The arguments of `Scorecard.set_scale`."""
        return {name: getattr(self, name) for name in options.SCALE}

    @property
    def serving(self) -> ServingOptions:
        return ServingOptions(**{name: getattr(self, name) for name in ServingOptions._fields})

    @property
    def lasts(self) -> bool:
        """Whether the source is a queue or a followed file, which has no end to measure progress by."""
        return self.follow or address.parse(self.source) is not None

    @functools.cached_property
    def settings(self) -> dict[str, Any]:
        """The arguments of `Discretizer` that the user has stated, whether one by one or as a model.

        The option `classes` is not among them, since only the source tells what labels its texts stand for.
        """
        given = {name: getattr(self, name) for name in SETTINGS} | {"classes": None, "rules": self._rules()}
        settings = {name: value for name, value in given.items() if value is not None}
        if self.own_model is None:
            return settings
        return state_checks.settings_of(classifiers.bins_of(self.own_model)) | settings

    @property
    def stated(self) -> dict[str, Any]:
        """All that `state_checks` holds a restored model against."""
        _, classifier = classifiers.chosen(self.discretizer, self.model)
        others = {name: getattr(self, name) for name in state_checks.CARD_ARGUMENTS}
        return self.settings | others | self.scale | {"model": classifier}

    def new_model(self) -> Model | None:
        """Return the model to start with if there is none to restore, or None if there must be one.

        `state_checks.classifier` puts the classifier that `model` names around it.
        """
        if self.own_model is not None:
            self._give_time(classifiers.bins_of(self.own_model))
            return self.own_model
        if self.frozen:
            return None
        settings: dict[str, Any] = {"method": classifiers.method_for(self.model)} | self.settings
        if any(rule.names for rule in settings.get("rules", ())):
            settings.setdefault("output", "interval")  # the one that gives the names
        try:
            return Discretizer(**settings)
        except ValueError as error:
            # Some of a state's settings, repeated alone, make no model: a half-life in days needs its time.
            if settings.keys() & {"rules", "halflife"} and self._has_state():
                return None
            raise ConflictError(str(error)) from None

    @property
    def own_model(self) -> Model | None:
        """The model that a program has passed as `discretizer` or `model`, if any."""
        return classifiers.chosen(self.discretizer, self.model)[0]

    def _has_state(self) -> bool:
        return self.state is not None and os.path.isfile(self.state) and os.path.getsize(self.state) > 0

    def _give_time(self, bins: Discretizer) -> None:
        if self.time is None or self.time == bins.time:
            return
        if bins.time is not None:
            raise ConflictError(f"time={self.time!r} contradicts the model, which has {bins.time!r}")
        bins.time = self.time

    def _rules(self) -> list[Rule] | None:
        """Return the rule for every feature, then the listed rules, then that of the named categories."""
        if isinstance(self.rules, str | os.PathLike):
            rules, origin = rule_files.read(self.rules), self.rules
        else:
            rules, origin = list(self.rules or ()), self.config or "the rules"
        general: dict[str, Any] = {name: getattr(self, name) for name in _OF_A_RULE}
        categorical = list(self.categorical)
        if "auto" in categorical and not self._has_column("auto"):
            categorical = [name for name in categorical if name != "auto"]
            general["categorical"] = "auto"
        general = {key: value for key, value in general.items() if value is not None}
        for key, value in general.items():
            for number, rule in enumerate(rules, 1):
                if rule.features is None and rule.given().get(key, value) != value:
                    raise ConflictError(f"{option(key, value)} contradicts rule {number} of {origin}")
        if general:
            try:
                rules.insert(0, Rule(**general))
            except ValueError as error:
                raise ConflictError(str(error)) from None
        if categorical:
            try:
                rules.append(Rule(categorical, categorical=True))
            except ValueError as error:
                raise OptionError("categorical", f"cannot be used: {error}") from None
        return rules or None

    def _has_column(self, name: str) -> bool:
        """Look at a file's columns. Those of a pipe or a queue cannot be seen before the model is made."""
        if not (isinstance(self.source, str | os.PathLike) and os.path.isfile(self.source)):
            return False
        source = files.file_source(os.fspath(self.source), self.reading, None)
        disabled, log.disabled = log.disabled, True  # The run gives its own notes on the file.
        try:
            with contextlib.closing(source):
                source.open(None)
                table = source.preview if isinstance(source, Tabular) else None
        finally:
            log.disabled = disabled
        if table is None:
            return False
        return name in (table.header or ()) or any(name in message.record for message in table.sample)
