"""The additive classifier on a discretizer's bins."""

import copy
import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from streambin.core import COMPILED, learning, notices, target_checks
from streambin.core.keys import keys_of
from streambin.core.method import Floats, Method
from streambin.core.settings import Settings, whole
from streambin.core.state import State
from streambin.core.values import Name, listed
from streambin.estimators import classifier_base, frames
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.estimators.model import pack, unpack
from streambin.estimators.rules import Rule
from streambin.methods.grouped import Grouped
from streambin.scorecard import scale as scales
from streambin.scorecard.builder import CardBuilder
from streambin.scorecard.fitted import Fitted
from streambin.scorecard.scorer import Scorer
from streambin.scorecard.training_scores import TrainingScores
from streambin.snapshots import cards, packing, training_scores

if TYPE_CHECKING:
    from streambin.reports.check_report import CheckReport
    from streambin.reports.points import Points
    from streambin.reports.population import ScoredText
    from streambin.reports.score_check import FitRecord

METHOD = "camna-fine"
MAX_PAIRS = 256
WORDS_HALFLIFE = 250_000  # so that categories which have died out make room for new ones


class Scorecard(classifier_base.BinClassifier):
    """A classifier whose score is a sum of points, one for each feature's bin. It needs no tuning.

    The points come from each bin's class counts and from gradient steps, which it takes as if the labels had
    come well mixed. So sorted files and labels in batches do not mislead it, yet it follows a real change.
    For that it keeps a bounded sample of rows, with each number replaced by the nearest centroid. Text and
    booleans are grouped into bins too.

    It is a river classifier, so it also has `predict_one`. The examples of the methods take `streambin` and
    `pandas as pd` to be imported.

    Parameters
    ----------
    discretizer
        The discretizer to train and read; it may have learned already. Pass your own for rules or an event.
        None: `Discretizer("camna-fine")`.
    delay
        How many rows after its prediction a label comes: 0 or 1 for at once. It adds short memories, which
        gain much where the last few labels foretell the next. Tables and SQL leave them out. None: no such
        memories.
    pairs
        The most pairs of features whose bins may get points together. 0: a plain card.

    Examples
    --------
    >>> import streambin
    >>> from river import datasets, evaluate, metrics
    >>> evaluate.progressive_val_score(datasets.Phishing(), streambin.Scorecard(), metrics.Accuracy())
    Accuracy: 91.19%
    """

    delay: int | None
    pairs: int
    scale: scales.Scale | None = None
    """That of its points wherever no other is asked for; see `set_scale`. None: they are log odds."""

    def __init__(
        self, discretizer: Discretizer | None = None, delay: int | None = None, pairs: int = 32
    ) -> None:
        bins = Discretizer(METHOD) if discretizer is None else discretizer
        self._start(classifier_base.checked(bins, "a scorecard"), delay, pairs, None)

    def _start(self, discretizer: Discretizer, delay: Any, pairs: Any, saved: dict[str, Any] | None) -> None:
        """Attach a card to the discretizer: a new one, or the one in `saved`, which `_own` gave."""
        delay = None if delay is None else whole("delay", delay, 0)
        pairs = whole("pairs", pairs, 0, MAX_PAIRS)
        builder = CardBuilder(discretizer._state, _words(saved), delay, pairs)
        with view_of(discretizer).lock:
            card = None if saved is None else cards.unpack(builder, saved["card"])
            self._scorer = Scorer(builder, card)
        self._fitted = cards.unpack_fitted(saved["fitted"]) if saved and "fitted" in saved else None
        self._training = training_scores.unpack(saved["training"]) if saved and "training" in saved else None
        vars(self).update(discretizer=discretizer, delay=delay, pairs=pairs)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("discretizer", "delay", "pairs") and "_scorer" in vars(self):
            raise AttributeError(f"{name} is fixed: use clone({{{name!r}: ...}}, include_attributes=True)")
        super().__setattr__(name, value)

    @property
    def fitted(self) -> Fitted | None:
        """The regression that made this card, or None if a stream made it.

        It has the `intercept` and `intercept_error`; `terms`, each with its `feature`, `coefficient`,
        `standard_error` and `information_value`; and `left_out`, the reason for each other column. It goes on
        describing the fit if the card learns more.
        """
        return self._fitted

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn a row.

        Parameters
        ----------
        x
            The row, as a dict from each feature's name to its value.
        y
            Its label. Without one, the row shapes the bins and changes no points.
        w
            How many rows it stands for.

        Examples
        --------
        >>> card = streambin.Scorecard()
        >>> for age in [12, 30] * 50:
        ...     card.learn_one({"age": age}, "adult" if age >= 18 else "child")
        >>> card.predict_one({"age": 40})
        'adult'
        """
        self._scorer.learn(x, y, w)

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """Return each class's probability; nothing until a label has been learned.

        Parameters
        ----------
        x
            The row, as a dict. A missing value has points of its own, and an absent feature adds nothing.
        **kwargs
            Ignored. river may pass some.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> card = streambin.Scorecard()
        >>> card.learn_many(X, [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100)
        >>> round(card.predict_proba_one({"age": 20})[1], 1)
        0.6
        """
        return self._scorer.predict(x, False)

    def _steady_probabilities(self, x: Mapping[Any, Any]) -> dict[Any, float]:
        return self._scorer.predict(x, True)

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        """Learn many rows, with the same result as row by row.

        Parameters
        ----------
        X
            A pandas, polars or pyarrow frame, a series, or a NumPy array.
        y, w
            Each row's label and weight, paired with the rows by position.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> card = streambin.Scorecard()
        >>> card.learn_many(X, [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100)
        >>> card.discretizer.cut_points
        {'age': (40.0,)}
        """
        frame, labels, weights = frames.weighted_rows(X, y, w)
        labels = np.full(len(frame), None) if labels is None else labels
        with view_of(self.discretizer).lock:
            self._check(frame, labels)
            for x, label, weight in zip(
                frames.records(frame), labels.tolist(), weights.tolist(), strict=True
            ):
                self._scorer.learn(x, label, weight)

    def _check(self, frame: frames.Frame, labels: Any) -> None:
        """Refuse a bad frame before any of its rows is learned."""
        scorer, view = self._scorer, view_of(self.discretizer)
        if not len(frame):
            return
        frames.stamps(view, frame)
        numeric, text = frames.numeric_columns(view, frame)
        target_checks.check_predictable(view.settings, view.classes, labels, view.rows + len(frame))
        new = list(learning.read_labels(scorer.bins, labels)[2].values())
        classes = scorer.bins.check(numeric, text, new)[2]
        notices.before_frame(scorer.bins, frame.columns, new, len(frame))
        columns = {name: frame.get_column(name).to_list() for name in text}
        words = [name for name in text if any(scorer.is_word(name, value) for value in columns[name])]
        for name in words:
            keys_of(name, columns[name])
        scorer.check(len({*numeric, *words} - {*view.numeric, *scorer.words.slots}), len(classes))

    def _needed_columns(self) -> dict[Any, float]:
        """Return the columns that have points, which identifiers and dates do not."""
        self._scorer.settle()
        views, card = self._scorer.builder.views, self._scorer.card
        counts = {name: views[card.shapes[f].home].count(name) for name, f in card.slots.items()}
        rows = max(self.discretizer.n_rows, 1)
        return {name: count / rows for name, count in counts.items() if count}

    def _scored_text(self) -> "ScoredText":
        from streambin.estimators.scored_text import GroupedText  # The reports are slow to import.

        return GroupedText(*self._scorer.builder.views)

    def _posteriors(self, frame: frames.Frame) -> tuple[list[Any], Floats]:
        view = view_of(self.discretizer)
        with view.lock:
            probabilities = np.empty((len(frame), len(view.classes)))
            for r, x in enumerate(frames.records(frame)):
                probabilities[r] = [*self._scorer.predict(x, False).values()]
            return list(view.classes), probabilities

    def set_scale(
        self,
        *,
        base_points: float | None = None,
        base_odds: float | None = None,
        pdo: float | None = None,
        whole_points: bool | None = None,
    ) -> None:
        """Put the points on a lender's scale, for every table, explanation, export and run of the card.

        A higher score then means a less likely event. It needs two classes. For log odds again, set `scale`
        to None.

        Parameters
        ----------
        base_points
            The score at the base odds. At first it is 600.
        base_odds
            Those odds against the event, to 1. At first they are 50.
        pdo
            The points that double the odds. At first they are 20.
        whole_points
            Round the base and each bin's points, so that they add up alike everywhere.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> card = streambin.Scorecard()
        >>> card.learn_many(X, [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100)
        >>> card.set_scale(base_points=600, base_odds=50, pdo=20, whole_points=True)
        >>> sum(card.explain_one({"age": 20}).values())
        476
        """
        self.scale = _scale(self, base_points, base_odds, pdo, whole_points)

    def explain_one(
        self,
        x: Mapping[Any, Any],
        label: Name | None = None,
        *,
        base_points: float | None = None,
        base_odds: float | None = None,
        pdo: float | None = None,
        whole_points: bool | None = None,
    ) -> dict[Any, float]:
        """Return the parts of a row's score: the base under None, each feature's, then each pair's.

        With two classes they add up to the log odds, or to the score on a scale. With a `delay`, the parts
        include what the short memories add, unless they are whole points.

        Parameters
        ----------
        x
            The row, as a dict from each feature's name to its value.
        label
            The class whose score to explain. None: the event, or else the predicted class.
        base_points, base_odds, pdo, whole_points
            A scale for the points, as in `set_scale`. Any that is left out is as in the card's own `scale`.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> card = streambin.Scorecard()
        >>> card.learn_many(X, [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100)
        >>> card.explain_one({"age": 20}, whole_points=True)
        {None: 498, 'age': -22}
        """
        with view_of(self.discretizer).lock:
            probabilities = self._scorer.predict(x, False)
            points = points_of(self, base_points, base_odds, pdo, whole_points)
            if label is None:
                label = view_of(self.discretizer).event
            if label is None:
                label = max(probabilities, key=probabilities.__getitem__, default=None)
            return points.explain(label)

    def table(
        self,
        *,
        base_points: float | None = None,
        base_odds: float | None = None,
        pdo: float | None = None,
        whole_points: bool | None = None,
    ) -> list[dict[str, Any]]:
        """Return the card as a list of dicts: one for the base, each bin and each pair of bins.

        Each has the bin's `feature`, `id` and `interval`, which are None for the base; a pair's
        `other_feature`, `other_id` and `other_interval`; and `points`, or with over two classes
        `points_LABEL`. With no scale, points are the log odds of the event. The list prints as a table.

        Parameters
        ----------
        base_points, base_odds, pdo, whole_points
            A scale for the points, as in `set_scale`. Any that is left out is as in the card's own `scale`.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> card = streambin.Scorecard()
        >>> card.learn_many(X, [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100)
        >>> [(row["interval"], row["points"]) for row in card.table(whole_points=True)]
        [(None, 498), ('(-inf, 40.0]', -22), ('(40.0, inf)', 30), ('missing', 0)]
        """
        from streambin.reports import points_table

        with view_of(self.discretizer).lock:
            return points_table.table(points_of(self, base_points, base_odds, pdo, whole_points))

    def check(
        self, X: Any, y: Any = None, w: Any = None, *, time: Any = None, **scaling: Any
    ) -> "CheckReport":
        """Judge the card on new rows, as `streambin check` does: Gini, KS, calibration and stability.

        Parameters
        ----------
        X
            A frame with every column that the card reads.
        y, w
            The labels and the weights, or the names of the columns that hold them.
        time
            The rows' dates, or their column's name, so that each month is judged too.
        **scaling
            A scale for the points, as in `set_scale`.

        Returns
        -------
        dict
            What `streambin check --json` prints. It prints as the report, and `to_html(path)` writes a page.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> card = streambin.Scorecard()
        >>> card.learn_many(X, [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100)
        >>> report = card.check(pd.DataFrame({"age": [20, 20, 60, 60]}), [1, 1, 1, 0])
        >>> round(report["score"]["now"]["gini"], 2)
        0.67
        """
        from streambin.estimators import checking

        frame = self._whole_frame(X)
        with view_of(self.discretizer).lock:
            return checking.check_frame(self, record_of(self), points_of(self, **scaling), frame, y, w, time)

    def plot(self, *, features: Iterable[Name] | None = None, **scaling: Any) -> Any:
        """Return a matplotlib figure of each bin's share, event rate and points. Needs the extra "plot".

        Parameters
        ----------
        features
            The features to show. None: all.
        **scaling
            A scale for the points, as in `set_scale`.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> card = streambin.Scorecard()
        >>> card.learn_many(X, [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100)
        >>> card.plot(pdo=20).savefig("card.png")
        """
        from streambin.estimators import checking
        from streambin.reports import sheet_plot, summary

        with view_of(self.discretizer).lock:
            points = points_of(self, **scaling)
            shown = None if features is None else summary.chosen(features, points.features)
            return sheet_plot.draw(checking.subject_of_card(self, record_of(self), points, shown).sheets)

    def _repr_html_(self) -> str:
        from streambin.reports import points_table

        with view_of(self.discretizer).lock:
            return super()._repr_html_() + points_table.preview(points_of(self))

    def to_sql(
        self,
        dialect: str,
        *,
        base_points: float | None = None,
        base_odds: float | None = None,
        pdo: float | None = None,
        whole_points: bool | None = None,
    ) -> Any:
        """Return SQL that adds up a row's points in `table`; with many classes, a dict by label.

        Parameters
        ----------
        dialect
            "sqlite", "duckdb", "postgres" or "spark".
        base_points, base_odds, pdo, whole_points
            A scale for the points, as in `set_scale`. Any that is left out is as in the card's own `scale`.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> card = streambin.Scorecard()
        >>> card.learn_many(X, [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100)
        >>> print(card.to_sql("sqlite", whole_points=True))
        (498 + CASE ... <= 40 THEN -22 ELSE 30 END)
        """
        from streambin.reports import dialects, points_sql

        with view_of(self.discretizer).lock:
            points = points_of(self, base_points, base_odds, pdo, whole_points)
            scores = points_sql.expressions(points, dialects.named(dialect))
        return scores[points.labels[0]] if points.binary else scores

    def recount(self, X: Any, y: Any = None, w: Any = None, *, refresh: bool = False) -> None:
        """Recount the bins exactly, and fit the points to these rows, whatever their order.

        If it fails or is interrupted, the card is as it was.

        Parameters
        ----------
        X, y, w, refresh
            As for `Discretizer.recount`.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> card = streambin.Scorecard()
        >>> card.learn_many(X, [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100)
        >>> card.recount(X, [1, 0, 1, 1, 1, 0, 1, 0, 0, 1] * 100)
        >>> round(card.predict_proba_one({"age": 20})[1], 1)
        0.8
        """
        from streambin.estimators import card_refit  # SciPy is slow to import

        with view_of(self.discretizer).lock:
            twin = Scorecard.__new__(Scorecard)
            own = self._own()
            twin._start(copy.copy(self.discretizer), self.delay, self.pairs, own)
            if refresh:
                twin.discretizer.recount(X, y, w, refresh=True)
            before = card_refit.Records(self._fitted, self._training)
            records = card_refit.refit(twin._scorer, twin.discretizer, X, y, w, before)
            self._scorer.become(twin._scorer)
            self._fitted, self._training = records

    def merge(self, other: Any) -> None:
        """Raise TypeError, since points that were learned apart do not add up to those of all the rows.

        Parameters
        ----------
        other
            Any model.

        Examples
        --------
        >>> streambin.Scorecard().merge(streambin.Scorecard())
        Traceback (most recent call last):
        TypeError: a Scorecard's points do not add up as counts do, so two cannot be joined
        """
        raise TypeError("a Scorecard's points do not add up as counts do, so two cannot be joined")

    def drop(self, features: Iterable[Name] = (), classes: Iterable[Name] = ()) -> None:
        """Forget features and classes, as `Discretizer.drop` does, and keep the other points.

        Parameters
        ----------
        features, classes
            The names of the features, and the labels of the classes.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> card = streambin.Scorecard()
        >>> card.learn_many(X, [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100)
        >>> card.drop(features=["age"])
        >>> list(card.explain_one({"age": 20}))
        [None]
        """
        with view_of(self.discretizer).lock:
            self._scorer.settle()
            self.discretizer.drop(features := listed(features), classes)
            self._scorer.settle()
            if self._fitted is not None:
                self._fitted = self._fitted.without(features, "was dropped after the fit")

    def clone(self, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Self:
        """Return a new card with the same arguments. This is the way to change `delay` or `pairs`.

        Parameters
        ----------
        new_params
            The arguments to change, by name.
        include_attributes
            Copy what was learned, too.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> card = streambin.Scorecard()
        >>> card.learn_many(X, [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100)
        >>> late = card.clone({"delay": 200}, include_attributes=True)
        >>> late.delay, late.discretizer.n_rows
        (200, 1000)
        """
        twin = super().clone(new_params)
        if include_attributes:  # river resets arguments, but this one holds much of what was learned
            with view_of(self.discretizer).lock:
                own, bins = self._own(), self.discretizer.clone(include_attributes=True)
            wanted = twin.discretizer._get_params()
            twin._start(bins, twin.delay, twin.pairs, own)
            bins.mutate({name: value for name, value in wanted.items() if value != bins._get_params()[name]})
            own_names = {*vars(twin), "_checkpoint"}
            vars(twin).update(copy.deepcopy({k: v for k, v in vars(self).items() if k not in own_names}))
        return twin

    def _own(self) -> dict[str, Any]:
        """Return as plain data what the card knows beyond its discretizer."""
        self._scorer.settle()
        own = {"words": packing.pack(self._scorer.words), "card": cards.pack(self._scorer.card)}
        if self._fitted is not None:
            own["fitted"] = cards.pack_fitted(self._fitted)
        if self._training is not None:
            own["training"] = training_scores.pack(self._training)
        return own

    def _pack(self) -> tuple[dict[str, Any], Method | None]:
        with view_of(self.discretizer).lock:
            own = {"model": "Scorecard", "delay": self.delay, "pairs": self.pairs, **self._own()}
            if self.scale is not None:
                own["scale"] = dataclasses.asdict(self.scale)
            content, own_method = pack(self.discretizer)
            return content | own, own_method

    @classmethod
    def _unpack(cls, content: dict[str, Any], own_method: Method | None) -> Self:
        model, bins = cls.__new__(cls), unpack(Discretizer, content, own_method)
        model._start(
            classifier_base.checked(bins, "a scorecard"), content["delay"], content["pairs"], content
        )
        if "scale" in content:
            model.scale = scales.Scale(**content["scale"])
        return model


def scorer_of(model: Scorecard) -> Scorer:
    return model._scorer


def note_fit(model: Scorecard, fitted: Fitted, training: TrainingScores | None) -> None:
    model._fitted, model._training = fitted, training


def record_of(model: object) -> "FitRecord":
    """Return for a report what a model keeps of its last fit or recount. Only a scorecard keeps anything."""
    from streambin.reports.score_check import FitRecord

    if not isinstance(model, Scorecard):
        return FitRecord()
    scorer, scores = model._scorer, model._training
    scorer.settle()
    if scores is None or scorer.card.n != 2:
        return FitRecord(model.fitted, None, model.fitted is not None)
    of_event = scores if scorer.card.event else scores.of_first_class()
    return FitRecord(model.fitted, of_event, not scores.describes(scorer))


def points_of(
    model: Scorecard,
    base_points: float | None = None,
    base_odds: float | None = None,
    pdo: float | None = None,
    whole_points: bool | None = None,
) -> "Points":
    """Return the card for a report to read, which it must do before the model learns again."""
    from streambin.reports.points import Points

    model._scorer.settle()
    card, scale = model._scorer.card, _scale(model, base_points, base_odds, pdo, whole_points)
    is_too_soon = card.n < 2 and scale is model.scale  # Its own scale must not hide a new card.
    return Points(card, model._scorer.builder.views, None if is_too_soon else scale)


def places_of(model: Scorecard, x: Mapping[Any, Any]) -> dict[Any, int]:
    """Return the place, among its points, of each feature that scores in a row. Hold the lock."""
    model._scorer.settle()
    model._scorer.read(x)
    card = model._scorer.card
    row = card.row
    return {name: row[f] for name, f in card.slots.items() if row[f] >= 0}


def _scale(model: Scorecard, *settings: Any) -> scales.Scale | None:
    return scales.changed(model.scale, dict(zip(scales.SETTINGS, settings, strict=True)))


def _words(saved: dict[str, Any] | None) -> State:
    """Return the state in which a card groups the text that the user's discretizer passes through."""
    words = State(_words_settings()) if saved is None else packing.unpack(_words_settings(), saved["words"])
    # It must give no warnings: the user's discretizer sees the same rows, and gives them.
    words.restored_at = 0
    words.warned.add("continuous")
    words.sturdy = COMPILED
    return words


@functools.cache
def _words_settings() -> Settings:
    settings = view_of(Discretizer(halflife=WORDS_HALFLIFE, rules=[Rule(categorical="auto")])).settings
    # The card weighs each group by its evidence, so fine ones do it no harm. A trend makes them finer.
    return dataclasses.replace(settings, usual=settings.usual._replace(grouping=Grouped("up")))
