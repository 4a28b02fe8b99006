"""Every method on the same rows, beside two baselines."""

import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from river import naive_bayes

from streambin.core.values import Name
from streambin.reports.layout import Column, Section, fixed
from streambin.reports.sample import Row, Sample, inconsistency

NO_BINNING, LAST_LABEL = "no binning", "last label"
_CHUNK = 100


@dataclasses.dataclass
class Score:
    """`bins` is the mean over the features; without binning, that of their distinct values."""

    method: str
    bins: float | None
    inconsistency: float | None
    accuracy: float
    seconds: float | None


class _LastLabel:
    label: Name | None = None

    def predict_one(self, x: object) -> Name | None:
        return self.label

    def learn_one(self, x: object, y: Name) -> None:
        self.label = y


class _Trial:
    """Tests a classifier on each row, then trains it. As in river, a row before any label is not scored."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.right = self.scored = 0
        self.seconds = 0.0

    def feed(self, rows: list[Row]) -> None:
        start = time.perf_counter()
        for x, y in rows:
            if y is not None and (guess := self.model.predict_one(x)) is not None:
                self.scored += 1
                self.right += guess == y
            self.model.learn_one(x, y)
        self.seconds += time.perf_counter() - start

    @property
    def accuracy(self) -> float:
        return self.right / self.scored


def compare(
    sample: Sample, classifiers: Mapping[str, Any], progress: Callable[[int], object]
) -> tuple[list[Score], list[Score]]:
    """Return the methods' scores, most accurate first, and the baselines'. The sample needs two classes."""
    trials = {name: _Trial(model) for name, model in classifiers.items()}
    raw, last = _Trial(naive_bayes.GaussianNB()), _Trial(_LastLabel())  # type: ignore[no-untyped-call]
    done = 0
    for chunk in sample.chunks(_CHUNK):
        for trial in trials.values():
            trial.feed(chunk)
        # The baselines have no place for a row without a label, nor a Gaussian for NaN or infinity.
        plain: list[Row] = [(_finite(x), y) for x, y in chunk if y is not None]
        raw.feed(plain)
        last.feed(plain)
        done += len(chunk)
        progress(done)

    features = sample.features()

    def score(name: str, trial: _Trial, cuts: Mapping[Name, Any]) -> Score:
        bins = statistics.fmean(len(cuts[feature]) + 1 for feature in features)
        coded = ((rows, np.searchsorted(cuts[feature], x)) for feature, (rows, x) in features.items())
        return Score(name, bins, inconsistency(sample.labels, coded), trial.accuracy, trial.seconds)

    methods = [score(name, trial, trial.model.discretizer.cut_points) for name, trial in trials.items()]
    each_value_a_bin = {feature: np.unique(x)[:-1] for feature, (_, x) in features.items()}
    baselines = [score(NO_BINNING, raw, each_value_a_bin), Score(LAST_LABEL, None, None, last.accuracy, None)]
    return sorted(methods, key=lambda one: (-one.accuracy, one.bins)), baselines


def section(title: str, methods: list[Score], baselines: list[Score]) -> Section:
    scores = methods + baselines
    columns = [
        Column("method", [one.method for one in scores], left=True),
        Column("bins", [fixed(one.bins, 1) for one in scores]),
        Column("inconsistency", [_percent(one.inconsistency) for one in scores]),
        Column("accuracy", [_percent(one.accuracy) for one in scores]),
        Column("seconds", [fixed(one.seconds, 2) for one in scores]),
    ]
    notes = [
        "bins: mean for a feature; without binning, its distinct values",
        "inconsistency: rows outside the majority class of the rows with the same bins",
        "accuracy: naive Bayes, tested on each row before learning it",
        f"{NO_BINNING}: river's GaussianNB; {LAST_LABEL}: always guess the previous row's",
    ]
    if baselines[-1].accuracy > methods[0].accuracy:
        notes.append("the last label beats every method: the rows may be sorted, or in time order")
    return Section(title, columns, notes)


def _finite(x: dict[Name, float]) -> dict[Name, float]:
    return {name: value for name, value in x.items() if math.isfinite(value)}


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"
