"""The classifier that reads a discretizer's class counts."""

import copy
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from streambin.core import learning, target_checks, times
from streambin.core.limits import MAX_WEIGHT, MIN_WEIGHT
from streambin.core.method import Floats, Method
from streambin.core.settings import positive
from streambin.core.state import category_of
from streambin.core.values import Name, as_label, listed
from streambin.estimators import classifier_base, containers, frames
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.estimators.lazy_narwhals import nw
from streambin.estimators.model import pack, unpack
from streambin.estimators.text_counts import TextCounts

if TYPE_CHECKING:
    from streambin.reports.population import ScoredText

Passed = tuple[dict[Any, Any], Any, float, float]
"""A row's values that are not binned, its label, its weight and its time."""


class NaiveBayes(classifier_base.BinClassifier):
    """Naive Bayes on a discretizer's class counts, which a refresh recounts, so they are never stale.

    A class's score is the log of its share of the rows, plus for each feature the log of the share of that
    class's rows that fell in the row's bin. So it learns from very few rows, in any order, and two models can
    be merged. But features that repeat each other are counted twice, which makes its probabilities too
    extreme. `Scorecard` corrects for that.

    Values that the discretizer passes through, such as text and booleans, count as categories, which
    it keeps only as hashes. A missing value is one more. Dates and identifiers count for nothing.

    It is a river classifier, so it also has `predict_one`. The examples of the methods take `streambin` and
    `numpy as np` to be imported.

    Parameters
    ----------
    discretizer
        The discretizer to train and read; it may have learned already. None: `Discretizer()`.
    alpha
        Added to every count, so that nothing is impossible.

    Examples
    --------
    >>> import streambin
    >>> from river import datasets, evaluate, metrics
    >>> evaluate.progressive_val_score(datasets.Phishing(), streambin.NaiveBayes(), metrics.Accuracy())
    Accuracy: 91.27%
    """

    def __init__(self, discretizer: Discretizer | None = None, alpha: float = 1.0) -> None:
        self.discretizer = classifier_base.checked(discretizer, "naive Bayes")
        self.alpha = alpha
        self._text = TextCounts()

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, positive(name, value, MAX_WEIGHT) if name == "alpha" else value)

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn a row.

        Parameters
        ----------
        x
            The row, as a dict from each feature's name to its value.
        y, w
            Its label, and how many rows it stands for.

        Examples
        --------
        >>> model = streambin.NaiveBayes()
        >>> model.learn_one({"age": 30, "city": "Oslo"}, "adult")
        >>> model.predict_one({"age": 40})
        'adult'
        """
        view = view_of(self.discretizer)
        if not view.settings.supervised:
            target_checks.check_predictable(view.settings, view.classes, [y])
        x = self._text.coded(view, x)
        rest = view.unbinned(x)
        if not rest:
            return self.discretizer.learn_one(x, y, w)
        weight = learning.checked_weight(w)
        time = math.nan
        if view.settings.timed:
            time = times.seconds(x.get(view.settings.time), view.settings.time, present=view.present)
        rows = [(rest, y, weight, time)] if weight >= MIN_WEIGHT else []
        self._learn(lambda: rows, lambda: self.discretizer.learn_one(x, y, w))

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """Return each class's probability; nothing until a label has been learned.

        Parameters
        ----------
        x
            The row, as a dict from each feature's name to its value.
        **kwargs
            Ignored. river may pass some.

        Examples
        --------
        >>> model = streambin.NaiveBayes()
        >>> model.learn_many(np.arange(50), np.arange(50) >= 18)
        >>> round(model.predict_proba_one({0: 40})[True], 2)
        0.97
        """
        view, text = view_of(self.discretizer), self._text
        return view.posterior(text.coded(view, x), self.alpha, text)

    def _steady_probabilities(self, x: Mapping[Any, Any]) -> dict[Any, float]:
        view, text = view_of(self.discretizer), self._text
        return view.posterior(text.coded(view, x), self.alpha, text, steady=True)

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
        >>> model = streambin.NaiveBayes()
        >>> model.learn_many(np.arange(50), np.arange(50) >= 18)
        >>> model.discretizer.cut_points
        {0: (17.5,)}
        """
        frame, labels, weights = frames.weighted_rows(X, y, w)
        view = view_of(self.discretizer)
        with view.lock:
            if labels is not None:
                target_checks.check_predictable(view.settings, view.classes, labels, view.rows + len(frame))
            binned = self._without_codes(frame)
            numeric, _ = frames.numeric_columns(view, binned)
            passing = [name for name in frame.columns if name not in numeric and name != view.settings.time]
            rest = {name: self._values(frame, name) for name in passing}
            stamps = frames.stamps(view, frame).tolist() or [math.nan] * len(frame)

            def rows() -> Iterable[Passed]:
                if labels is None or not rest:
                    return ()
                cells = (dict(zip(rest, values, strict=True)) for values in zip(*rest.values(), strict=True))
                return zip(cells, labels.tolist(), weights.tolist(), stamps, strict=True)

            self._learn(rows, lambda: self.discretizer.learn_many(binned, labels, weights))

    def _without_codes(self, frame: frames.Frame) -> frames.Frame:
        """Return the frame without the columns whose numbers are categories, which must not be binned."""
        view = view_of(self.discretizer)
        rest = [name for name in frame.columns if not self._text.takes_numbers(view, name)]
        if len(rest) == len(frame.columns):
            return frame
        return containers.of_columns({name: frame.get_column(name) for name in rest}, len(frame))

    def _values(self, frame: frames.Frame, name: Any) -> list[Any]:
        """Return a column that is not binned, with any narrow floats among its codes as a row has them."""
        view, column = view_of(self.discretizer), frame.get_column(name)
        if column.dtype == nw.String or not self._text.takes_numbers(view, name):
            return column.to_list()
        return [category_of(view.settings, name, cell) for cell in containers.cells(column)]

    def _learn(self, rows: Callable[[], Iterable[Passed]], learn_bins: Callable[[], None]) -> None:
        """Count the text of some rows, and then have the discretizer learn them.

        If that fails part of the way, the text is counted again for only the rows that the discretizer took.
        """
        view = view_of(self.discretizer)
        with view.lock:
            before, classes, start = view.rows, view.classes, view.clock

            def count(most: int | None) -> None:
                new: dict[Name, int] = {}  # the places that the discretizer is about to give new classes
                clock = start.copy()
                for values, y, weight, time in itertools.islice(rows(), most):
                    label = as_label(y)
                    clock.tick(label is not None, time)
                    if label is None:
                        continue
                    c = classes.get(label)
                    if c is None:
                        c = new.setdefault(label, len(classes) + len(new))
                    self._text.learn(
                        clock.now, view.settings, values, c, max(weight * clock.worth, MIN_WEIGHT)
                    )

            self._text.keep()
            try:
                count(None)
                learn_bins()
            except BaseException:
                self._text.undo()
                count(view.rows - before)
                raise
            self._text.keep()

    def _needed_columns(self) -> dict[Any, float]:
        view = view_of(self.discretizer)
        needed = {name: view.share_of_rows(name) for name in view.features() if view.count(name)}
        for name in self._text.telling_features():
            if name in view.numeric:  # it held text before its first number
                needed[name] = view.share_of_rows(name)
            else:
                needed[name] = self._text.share_of_rows(view, name)
        return needed

    def _scored_text(self) -> "ScoredText":
        from streambin.estimators.scored_text import HashedText  # The reports are slow to import.

        return HashedText(view_of(self.discretizer), lambda: self._text)

    def _posteriors(self, frame: frames.Frame) -> tuple[list[Any], Floats]:
        view = view_of(self.discretizer)
        with view.lock:
            labels = list(view.classes)
            if view.settings.auto:  # memories are mixed row by row
                rows = [list(self.predict_proba_one(x).values()) for x in frames.records(frame)]
                return labels, np.array(rows).reshape(len(frame), len(labels))
            scores = np.tile(view.log_priors(), (len(frame), 1))
            numeric, _ = frames.numeric_columns(view, self._without_codes(frame))
            for name in frame.columns:
                if name not in numeric:
                    for row, value in zip(scores, self._values(frame, name), strict=True):
                        self._text.add_evidence(row, view, name, value, self.alpha)
                elif name in view.numeric:
                    scores += view.log_likelihoods(name, self.alpha)[view.look_up(name, numeric[name])]
        odds = np.exp(scores - scores.max(axis=1, keepdims=True, initial=-np.inf))
        return labels, odds / odds.sum(axis=1, keepdims=True)

    def merge(self, other: "NaiveBayes") -> None:
        """Add what another model has learned.

        Parameters
        ----------
        other
            A `NaiveBayes` whose discretizer has the same settings. It is left as it is.

        Examples
        --------
        >>> model, other = streambin.NaiveBayes(), streambin.NaiveBayes()
        >>> model.learn_many(np.arange(18), ["child"] * 18)
        >>> other.learn_many(np.arange(18, 50), ["adult"] * 32)
        >>> model.merge(other)
        >>> model.predict_one({0: 5}), model.predict_one({0: 40})
        ('child', 'adult')
        """
        if not isinstance(other, NaiveBayes):
            raise TypeError(f"cannot merge a {type(other).__name__} into a NaiveBayes")
        theirs, view = copy.deepcopy(other), view_of(self.discretizer)
        with view.lock:
            before = view.rows
            self._text.keep()
            try:
                self._text.merge(view, theirs._text, view_of(theirs.discretizer))
                self.discretizer.merge(theirs.discretizer)
            except BaseException:
                if view.rows == before:
                    self._text.undo()
                raise

    def drop(self, features: Iterable[Name] = (), classes: Iterable[Name] = ()) -> None:
        """Forget features and classes, as `Discretizer.drop` does.

        Parameters
        ----------
        features, classes
            The names of the features, text ones included, and the labels of the classes.

        Examples
        --------
        >>> model = streambin.NaiveBayes()
        >>> model.learn_many(np.arange(50), np.arange(50) >= 18)
        >>> model.drop(classes=[True])
        >>> model.predict_proba_one({0: 40})
        {False: 1.0}
        """
        features, classes, view = listed(features), listed(classes), view_of(self.discretizer)
        with view.lock:
            kept = [c for label, c in view.classes.items() if label not in classes]
            rest = self._text.without(features, kept)
            # With `features`, the discretizer has never heard of those that pass through.
            theirs = [name for name in features if name in view.text or name not in self._text.tables]
            sizes = len(view.numeric), len(view.text), len(view.classes)
            try:
                self.discretizer.drop([*theirs, *filter(view.numeric.__contains__, features)], classes)
                self._text = rest
            except BaseException:
                if sizes != (len(view.numeric), len(view.text), len(view.classes)):  # cut short in between
                    self._text = rest
                raise

    def clone(self, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Self:
        """Return a new model with the same arguments.

        Parameters
        ----------
        new_params
            The arguments to change, by name.
        include_attributes
            Copy what was learned, too.

        Examples
        --------
        >>> model = streambin.NaiveBayes()
        >>> model.learn_many(np.arange(50), np.arange(50) >= 18)
        >>> model.clone({"alpha": 0.5}, include_attributes=True).predict_one({0: 40})
        True
        """
        twin = super().clone(new_params, include_attributes)
        if include_attributes:  # river resets arguments, but this one holds most of what was learned
            wanted = twin.discretizer._get_params()
            twin.discretizer = self.discretizer.clone(wanted, include_attributes=True)
        return twin

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"alpha"}

    def _pack(self) -> tuple[dict[str, Any], Method | None]:
        view = view_of(self.discretizer)
        with view.lock:
            content, own_method = pack(self.discretizer)
            own = {"model": "NaiveBayes", "alpha": self.alpha, "categories": self._text.pack(view)}
            return content | own, own_method

    @classmethod
    def _unpack(cls, content: dict[str, Any], own_method: Method | None) -> Self:
        model = cls.__new__(cls)
        NaiveBayes.__init__(model, unpack(Discretizer, content, own_method), content["alpha"])
        model._text.unpack(view_of(model.discretizer), content["categories"])
        return model
