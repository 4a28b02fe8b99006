"""Methods and half-lives on the same rows, beside two baselines."""

import collections
import dataclasses
import datetime
import itertools
import math
import statistics
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from streambin.core import times
from streambin.core.values import Name
from streambin.core.views import View
from streambin.reports.layout import Column, Section, fixed, number, plural
from streambin.reports.sample import Sample, inconsistency, information_value
from streambin.reports.trials import Predictor, Trial

NO_BINNING, LAST_LABEL = "no binning", "last label"
RANKINGS = {"accuracy": -1, "log_loss": 1, "auc": -1, "iv": -1}
"""The figures to rank by, each with the sign that puts the best first."""
_CHUNK = 1000
_GUESSERS_AND_GAUSSIAN = 3  # the trials besides those of the classifiers


@dataclasses.dataclass
class Score:
    """One line of the report.

    `bins` and `iv` are means over the features. Without binning, each distinct value is a bin.
    """

    method: str
    bins: float | None
    inconsistency: float | None
    accuracy: float
    seconds: float | None
    log_loss: float | None = None
    auc: float | None = None
    iv: float | None = None
    halflife: float | str | None = None
    guesses_majority: bool = False


class Comparison(NamedTuple):
    methods: list[Score]
    baselines: list[Score]
    majority: float
    """The accuracy of guessing the commonest label so far."""


class _Guesser:
    """Guesses the last label, or the commonest so far."""

    def __init__(self, *, last: bool) -> None:
        self._last, self._counts = last, collections.Counter[Name | None]()
        self._label: Name | None = None

    def predict(self, x: object) -> dict[Name, float]:
        return {} if self._label is None else {self._label: 1.0}

    def learn(self, x: object, y: Name | None) -> None:
        if y is not None:
            self._counts[y] += 1
            if self._last or self._counts[y] > self._counts[self._label]:
                self._label = y


class _Unbinned:
    """The baseline without binning: river's GaussianNB on the `numeric` features, and counts of the text.

    The classifiers read text, so a baseline without it would credit the bins with what the text tells.
    `of_text` is a new naive Bayes classifier. GaussianNB is kept from unlabelled rows, NaN and infinity.
    """

    def __init__(self, numeric: Iterable[Name], grouped: Callable[[Name], bool], of_text: Predictor) -> None:
        from river import naive_bayes  # It would slow the start of every command.

        self._of_numbers: Any = naive_bayes.GaussianNB()  # type: ignore[no-untyped-call]
        self._numeric, self._grouped, self._of_text = set(numeric), grouped, of_text

    def predict(self, x: dict[Name, Any]) -> dict[Name, float]:
        chances: dict[Name, float] = self._of_numbers.predict_proba_one(self._numbers(x))
        text = self._text(x)
        given_text = self._of_text.predict(text) if text else None
        if not given_text:
            return chances
        # Both classifiers hold the prior, which must count once.
        prior = self._of_text.predict({}) or {}
        joint = {label: chance * given_text[label] / prior[label] for label, chance in chances.items()}
        total = math.fsum(joint.values())
        return {label: part / total for label, part in joint.items()} if total else chances

    def learn(self, x: dict[Name, Any], y: Name | None) -> None:
        if y is not None:
            self._of_numbers.learn_one(self._numbers(x), y)
            self._of_text.learn(self._text(x), y)

    def _numbers(self, x: dict[Name, Any]) -> dict[Name, float]:
        return {name: value for name, value in x.items() if name in self._numeric and math.isfinite(value)}

    def _text(self, x: dict[Name, Any]) -> dict[Name, str]:
        return {
            name: str(value)
            for name, value in x.items()
            if isinstance(value, str | bool) or self._grouped(name)
        }


def compare(
    sample: Sample,
    classifiers: list[tuple[Predictor, View]],
    of_text: Predictor,
    by: str,
    delay: int,
    progress: Callable[[int, float], object],
) -> Comparison:
    """Rank the classifiers, each of which comes with a view of its bins.

    `of_text` is a new naive Bayes classifier, for the baseline. The sample needs two classes, and a label
    `delay` rows after its first.
    """
    features, labels = sample.features(), sample.labels
    _, first_view = classifiers[0]
    trials_done, event = itertools.count(), first_view.settings.event
    outcomes = labels if event is None else [None if label is None else label == event for label in labels]

    def tried(model: Predictor) -> Trial:
        trial, rows, before = Trial(model, labels, delay, event), 0, next(trials_done)
        for chunk in sample.chunks(_CHUNK):
            trial.feed(chunk)
            rows += len(chunk)
            progress(rows, (before + rows / len(labels)) / (len(classifiers) + _GUESSERS_AND_GAUSSIAN))
        trial.catch_up()
        return trial

    def score(name: str, trial: Trial, bins: Iterable[int], codes: Any, **more: Any) -> Score:
        figures = trial.accuracy, trial.seconds, trial.log_loss, trial.auc
        mean, unlike = statistics.fmean(bins) if features else None, inconsistency(labels, codes)
        return Score(
            name, mean, unlike, *figures, guesses_majority=trial.does_no_better_than(majority), **more
        )

    def coded(view: View) -> Iterable[tuple[Any, Any]]:
        return ((rows, view.look_up(feature, x)) for feature, (rows, x) in features.items())

    majority, methods = tried(_Guesser(last=False)), []
    for model, view in classifiers:
        trial, method, life = tried(model), view.settings.given["method"], view.settings.given["halflife"]
        if isinstance(life, datetime.timedelta):
            life = times.worded(life)
        sizes = [sum(id >= 0 for id, _ in view.places(feature)) for feature in features]
        iv = information_value(outcomes, coded(view)) if features else None
        methods.append(score(method, trial, sizes, coded(view), iv=iv, halflife=life))
    methods.sort(key=lambda one: (RANKINGS[by] * (getattr(one, by) or 0), one.bins or 0))
    each_value_a_bin = [(rows, np.unique(x, return_inverse=True)[1]) for rows, x in features.values()]
    gaussian = tried(_Unbinned(itertools.filterfalse(sample.grouped, features), sample.grouped, of_text))
    raw = score(NO_BINNING, gaussian, [codes.max() + 1 for _, codes in each_value_a_bin], each_value_a_bin)
    last = Score(LAST_LABEL, None, None, tried(_Guesser(last=True)).accuracy, None)
    return Comparison(methods, [raw, last], majority.accuracy)


def section(title: str, found: Comparison, model: str, delay: int, advice: str) -> Section:
    """Return the report's table. `advice` is added to the note on a winner that only guesses the majority."""
    methods, baselines, majority = found
    scores = methods + baselines
    columns = [
        Column("method", [one.method for one in scores], left=True),
        Column("bins", [fixed(one.bins, 1) for one in scores]),
        Column("inconsistency", [_percent(one.inconsistency) for one in scores]),
        Column("accuracy", [_percent(one.accuracy) for one in scores]),
        Column("seconds", [fixed(one.seconds, 2) for one in scores]),
        Column("log loss", [fixed(one.log_loss, 4) for one in scores]),
        Column("AUC", [fixed(one.auc, 4) for one in scores]),
        Column("IV", [fixed(one.iv) for one in scores]),
    ]
    if len({one.halflife for one in methods}) > 1:
        lives = [one.halflife or "none" for one in methods] + ["-"] * len(baselines)
        columns.insert(1, Column("halflife", [one if isinstance(one, str) else number(one) for one in lives]))
    model = model.replace("naive-bayes", "naive Bayes")
    late = f", with labels {plural(delay, 'row')} late" if delay > 1 else ""
    notes = [
        "bins: the mean number for a feature; with no binning, each distinct value counts as one",
        "inconsistency: the share of rows whose label is not the commonest among rows with the same bins",
        f"accuracy, log loss, AUC: of {model}, which predicts each row before it learns it{late}",
        "IV: the mean information value of a feature",
        f"{NO_BINNING}: river's GaussianNB on the raw numbers, with naive Bayes on any text",
        f"{LAST_LABEL}: always guess {'the latest known label' if late else 'the label of the row before'}",
    ]
    if baselines[-1].accuracy > max(one.accuracy for one in methods):
        notes.append("the last label beats every method: the rows may be sorted, or in time order")
    if methods[0].guesses_majority:
        remark = f"the winner only guesses the majority class, which alone gives {_percent(majority)}"
        notes.append(remark + advice)
    else:
        notes.append(f"always guessing the commonest label has an accuracy of {_percent(majority)}")
    return Section(title, columns, notes)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"
