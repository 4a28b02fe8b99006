"""The classifier: scikit-learn's conventions around a fitted scorecard."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_is_fitted, column_or_1d

from streambin.core.values import WRITTEN, Name, as_number, is_missing
from streambin.core.views import View
from streambin.errors import BadValueError, TargetError
from streambin.estimators import card_fit, containers, frames, scorecard, selection
from streambin.estimators.column_learning import Coded
from streambin.estimators.containers import Frame
from streambin.estimators.discretizer import view_of
from streambin.estimators.lazy_narwhals import nw
from streambin.estimators.rules import Rule
from streambin.estimators.scorecard import points_of, scorer_of
from streambin.estimators.whole_rows import WholeRows
from streambin.reports import points_table
from streambin.reports.points import Points
from streambin.schema.id_names import is_id_or_time
from streambin.sklearn import inputs


class Scorecard(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A logistic regression on the weights of evidence of each column's bins, for two classes.

    Columns may hold numbers, text and missing values. The same rows give the same card in any order.

    Parameters
    ----------
    rules
        A list of `streambin.Rule`. They go on top of an automatic trend, bins with at least 5% of the rows
        and one of each class, short cut points, and groups for text.
    event
        The class that points count against. None: yes rather than no, or else the greater label.
    features
        The columns to choose from. None: all but dates and identifiers.
    max_bins
        The most bins a feature may have, not counting those of missing, rare and special values.
    min_iv
        A feature with a lower information value is left out.
    max_p_value
        A feature is left out if pure noise would more often than this give bins that differ as much.
    max_correlation
        A feature is left out if its weights of evidence follow a stronger feature's more closely than this.

    Attributes
    ----------
    model_
        The fitted `streambin.Scorecard`, for `table`, `save`, `to_sql` and further learning. Its `fitted`
        has the coefficients, their standard errors, and why each other column was left out.
    classes_, n_features_in_, feature_names_in_
        As for any scikit-learn classifier.

    Examples
    --------
    >>> from streambin.sklearn import Scorecard
    >>> X = [[18 + n % 50, "Oslo"] for n in range(1000)]
    >>> y = [n % 7 < (4 if age < 30 else 1) for n, (age, _) in enumerate(X)]
    >>> card = Scorecard().fit(X, y)
    >>> card.predict([[20, "Oslo"], [40, None]]).tolist(), list(card.model_.fitted.left_out)
    ([True, False], [1])
    """

    model_: scorecard.Scorecard

    def __init__(
        self,
        rules: Iterable[Rule] | None = None,
        event: Name | None = None,
        *,
        features: Iterable[Name] | None = None,
        max_bins: int = 16,
        min_iv: float = selection.MIN_IV,
        max_p_value: float = selection.MAX_P_VALUE,
        max_correlation: float = selection.MAX_CORRELATION,
    ) -> None:
        self.rules = rules
        self.event = event
        self.features = features
        self.max_bins = max_bins
        self.min_iv = min_iv
        self.max_p_value = max_p_value
        self.max_correlation = max_correlation

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the bins, choose the features and fit their points.

        Parameters
        ----------
        X
            A two-dimensional array or a frame. A column that holds both numbers and text is refused, unless
            a rule makes it categorical.
        y, sample_weight
            Each row's label and weight, paired with the rows by position.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> y = [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100
        >>> streambin.sklearn.Scorecard().fit(X, y).model_.discretizer.cut_points
        {'age': (40.0,)}
        """
        if self.__sklearn_is_fitted__():
            del self.model_  # it would not go with the columns of a fit that fails
        thresholds = selection.Thresholds(self.min_iv, self.max_p_value, self.max_correlation)
        blank = card_fit.blank_bins(
            self.rules, event=self.event, features=self.features, max_bins=self.max_bins
        )
        view, frame = view_of(blank), inputs.checked_frame(self, X, reset=True)
        self._names = list(frame.columns)
        inputs.check_named(view.settings, self._names)
        frame, labels, weights = frames.weighted_rows(
            frame, self._labels(y), inputs.by_position(sample_weight)
        )
        if labels is None or not len(frame):
            raise ValueError("there is no row with a weight above zero, which leaves nothing to fit")
        self.classes_, places = np.unique(labels, return_inverse=True)
        if len(self.classes_) > 2:
            raise TargetError(
                f"Only binary classification is supported, but y has {len(self.classes_)} classes"
            )
        columns, left_out = _columns(view, frame)
        rows = WholeRows(columns, card_fit.two_classes(self.classes_), places, weights)
        self.model_ = card_fit.fit(blank, rows, thresholds, left_out)
        return self

    def _labels(self, y: Any) -> NDArray[Any]:
        if y is None:
            raise ValueError(f"{self!r} requires y to be passed, but the target y is None")
        labels: NDArray[Any] = column_or_1d(inputs.by_position(y), warn=True)
        if labels.dtype == object and any(map(is_missing, labels.tolist())):
            raise TargetError("y has missing labels: leave those rows out")
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        return labels

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return the log odds of `classes_[1]`.

        Parameters
        ----------
        X
            Rows with the columns of `fit`.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> y = [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100
        >>> streambin.sklearn.Scorecard().fit(X, y).decision_function(X[:2]).round(1).tolist()
        [0.4, -1.4]
        """
        check_is_fitted(self)
        scorer = scorer_of(self.model_)
        with scorer.bins.lock:
            scorer.settle()
            points = Points(scorer.card, scorer.builder.views, None)
            odds = self._added_up(points, X)
        return odds if points.labels[0] == scorer.card.labels[1] else -odds

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return a column of probabilities for each of `classes_`.

        Parameters
        ----------
        X
            Rows with the columns of `fit`.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> y = [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100
        >>> streambin.sklearn.Scorecard().fit(X, y).predict_proba(X[:2]).round(1).tolist()
        [[0.4, 0.6], [0.8, 0.2]]
        """
        odds = self.decision_function(X)
        return np.column_stack([special.expit(-odds), special.expit(odds)])

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's likelier class.

        Parameters
        ----------
        X
            Rows with the columns of `fit`.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> y = [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100
        >>> streambin.sklearn.Scorecard().fit(X, y).predict(X[:2]).tolist()
        [1, 0]
        """
        is_second = self.decision_function(X) > 0
        labels: NDArray[Any] = self.classes_[is_second.astype(np.intp)]
        return labels

    def points(self, X: Any, **scaling: Any) -> NDArray[np.float64]:
        """Return each row's score: the sum of its points in `model_.table(**scaling)`.

        Parameters
        ----------
        X
            Rows with the columns of `fit`.
        **scaling
            A scale for the points, as in `streambin.Scorecard.set_scale`.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> y = [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100
        >>> streambin.sklearn.Scorecard().fit(X, y).points(X[:2], whole_points=True).tolist()
        [476.0, 527.0]
        """
        check_is_fitted(self)
        with view_of(self.model_.discretizer).lock:
            return self._added_up(points_of(self.model_, **scaling), X)

    def _added_up(self, points: Points, X: Any) -> NDArray[np.float64]:
        frame = inputs.renamed(inputs.checked_frame(self, X, reset=False), self._names)
        view = view_of(self.model_.discretizer)
        lines, _ = frames.numeric_columns(view, frame)
        scores = np.full(len(frame), points.base()[0], dtype=np.float64)
        for name in points.features:
            scores += points.of(name)[view.look_up(name, lines[name]), 0]
        return scores

    def check(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, time: Any = None, **scaling: Any
    ) -> Any:
        """Judge the card on new rows, and return the report of `streambin.Scorecard.check`.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        time
            Each row's date, so that each month is judged too.
        **scaling
            A scale for the points, as in `streambin.Scorecard.set_scale`.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> y = [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100
        >>> card = streambin.sklearn.Scorecard().fit(X[:800], y[:800])
        >>> round(card.check(X[800:], y[800:])["score"]["now"]["gini"], 2)
        0.42
        """
        check_is_fitted(self)
        frame = inputs.renamed(inputs.checked_frame(self, X, reset=False), self._names)
        y, w, time = map(inputs.by_position, (y, sample_weight, time))
        return self.model_.check(frame, y, w, time=time, **scaling)

    def plot(self, *, features: Iterable[Name] | None = None, **scaling: Any) -> Any:
        """Return a matplotlib figure of each bin's share, event rate and points. Needs the extra "plot".

        Parameters
        ----------
        features
            The features to show. None: all.
        **scaling
            A scale for the points, as in `streambin.Scorecard.set_scale`.

        Examples
        --------
        >>> X = pd.DataFrame({"age": [20, 60] * 500})
        >>> y = [1, 0, 1, 0, 0, 0, 1, 0, 0, 1] * 100
        >>> streambin.sklearn.Scorecard().fit(X, y).plot().savefig("card.png")
        """
        check_is_fitted(self)
        return self.model_.plot(features=features, **scaling)

    def _repr_html_inner(self) -> str:
        """Below scikit-learn's diagram, a notebook shows a fitted card's table."""
        diagram: str = super()._repr_html_inner()
        return diagram + points_table.preview(points_of(self.model_)) if hasattr(self, "model_") else diagram

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**kwargs)
        return bundle | {"text/html": self._repr_html_inner()} if "text/html" in bundle else bundle

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_class = False
        return tags


def _columns(view: View, frame: Frame) -> tuple[dict[Name, Any], dict[Name, str]]:
    """Return the columns that may be features, and why each other one may not."""
    settings, usable = view.settings, {}
    left_out: dict[Name, str] = {}
    for name in frame.columns:
        if settings.features is not None and name not in settings.features:
            continue
        column, own = frame.get_column(name), settings.of(name)
        if name not in settings.named and name not in settings.by_feature and is_id_or_time(name, False):
            left_out[name] = selection.BY_NAME
        elif own.categorical is not True and (reason := _unusable(name, column, bool(own.categorical))):
            left_out[name] = reason
        else:
            usable[name] = column
    categories: dict[Any, Coded] = {}
    lines, _ = frames.numeric_columns(view, containers.of_columns(usable, len(frame)), categories)
    return {**lines, **categories}, left_out


def _unusable(name: Name, column: Any, groups_text: bool) -> str | None:
    """Judge a column by all its values. A stream goes by the first, which here must not matter."""
    if column.dtype.is_numeric():
        return None
    if column.dtype.is_temporal():
        return selection.DATES
    if column.dtype in (nw.String, nw.Boolean) and getattr(column.to_native(), "dtype", None) != "object":
        return None if groups_text else "holds text, which the rules do not group"
    examples = {
        type(value): value for value in column.to_list() if type(value) is str or not is_missing(value)
    }
    numbers = [value for value in examples.values() if as_number(value) is not None]
    words = [value for value in examples.values() if isinstance(value, str | bool | np.bool_)]
    if any(isinstance(value, WRITTEN) for value in examples.values()):
        return selection.DATES
    if len(numbers) + len(words) < len(examples):
        return selection.OTHER_VALUES
    if numbers and words:
        raise BadValueError(
            f"feature {name!r} holds both numbers and text, such as {words[0]!r:.40}: convert the text, or"
            f" pass Rule({name!r}, categorical=True)"
        )
    return "holds text, which the rules do not group" if words and not groups_text else None
