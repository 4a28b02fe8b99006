"""The transformer: scikit-learn's conventions around a streambin model."""

import contextlib
import datetime
from collections.abc import Iterable
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from streambin.core import raw_values, target_checks
from streambin.core.limits import USUAL_GROUPS
from streambin.core.method import Method
from streambin.core.values import Name
from streambin.errors import SETTINGS
from streambin.estimators import containers, discretizer, frames, whole_rows
from streambin.estimators.containers import Frame
from streambin.estimators.discretizer import view_of
from streambin.estimators.rules import Rule
from streambin.methods import CAMNA
from streambin.sklearn import cross_fitting, inputs, inverse


class Discretizer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Bin the columns of an array or a frame, as a scikit-learn transformer.

    `fit` has all its rows at hand, so its counts are exact and their order is of no account. `partial_fit`
    sees each row once, as a stream does: its bins go on moving, and their counts are estimates.

    Parameters
    ----------
    method, max_bins, n_centroids, output, classes, event, keep_raw, by, max_groups
        As for `streambin.Discretizer`.
    features, rules
        The same. They name a frame's columns by name, and an array's by position.
    refresh_every, halflife, time
        The same, for `partial_fit`. In `fit`, every row counts in full.

    Attributes
    ----------
    model_
        The fitted `streambin.Discretizer`, for `table`, `plot`, `save` and `to_sql`.
    n_features_in_, feature_names_in_
        As for any scikit-learn estimator.

    Examples
    --------
    >>> from streambin.sklearn import Discretizer
    >>> X, y = [[age] for age in range(100)], [age >= 18 for age in range(100)]
    >>> Discretizer(output="ordinal").fit(X, y).transform([[5], [40], [float("nan")]]).tolist()
    [[0], [1], [-1]]
    """

    def __init__(
        self,
        method: str | Method = "camna",
        max_bins: int = 16,
        n_centroids: int = 64,
        refresh_every: int | None = None,
        halflife: float | datetime.timedelta | str | None = None,
        output: str = "id",
        features: Iterable[Name] | None = None,
        classes: Iterable[Name] | None = None,
        event: Name | None = None,
        rules: Iterable[Rule] | None = None,
        time: Name | None = None,
        keep_raw: bool = False,
        by: Name | Iterable[Name] | None = None,
        max_groups: int = USUAL_GROUPS,
    ) -> None:
        self.method = method
        self.max_bins = max_bins
        self.n_centroids = n_centroids
        self.refresh_every = refresh_every
        self.halflife = halflife
        self.output = output
        self.features = features
        self.classes = classes
        self.event = event
        self.rules = rules
        self.time = time
        self.keep_raw = keep_raw
        self.by = by
        self.max_groups = max_groups

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the bins afresh and count them exactly, so that the rules hold for these very rows.

        The bin ids are 0, 1, ... in order.

        Parameters
        ----------
        X
            A two-dimensional array, or a pandas, polars or pyarrow frame. It may hold text and missing
            values, but may not be sparse.
        y, sample_weight
            Each row's label and weight, paired with the rows by position.

        Examples
        --------
        >>> X = pd.DataFrame({"age": range(50)})
        >>> streambin.sklearn.Discretizer().fit(X, X.age >= 18).model_.cut_points
        {'age': (17.5,)}
        """
        model, rows = self._start(X, y, sample_weight, mixes=True)
        if not model.n_rows:
            raise ValueError("sample_weight is zero for every row, which leaves nothing to fit")
        target_checks.check_classes(view_of(model).settings, model.classes, model.n_rows)
        target_checks.check_event(view_of(model).settings.event, model.classes, more_to_come=False)
        model.recount(*rows, refresh=True)
        discretizer.renumber(model)  # or the ids would tell of the order of the rows
        self.model_, self._open_ended = model, False
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and bin the same rows. Thin categories are binned as if each row were new.

        Where a feature has more categories than `max_bins`, with under 100 rows each on average, a row gets
        the group that its category earns from four fifths of the rows, without its own. The next step then
        does not overrate the feature, as with scikit-learn's `TargetEncoder`.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Examples
        --------
        >>> X = pd.DataFrame({"age": range(50)})
        >>> streambin.sklearn.Discretizer().fit_transform(X, X.age >= 18)[16:20].tolist()
        [[0], [0], [1], [1]]
        """
        self.fit(X, y, sample_weight)
        frame, y, w = self._rows(X, y, sample_weight, reset=False)
        view = view_of(self.model_)
        made = frames.encoded(view, frame)
        for name in view.features():
            if y is not None and cross_fitting.is_thin(view, name, len(frame)):
                column = cross_fitting.stand_ins(self.model_, name, frame, y, w)
                kept = {name: made[name]} if view.settings.keep_raw else {}
                made |= frames.encoded(view, column) | kept
        return self._output(frame, made)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows, as `learn_many` does. The bins may change, and keep their ids.

        One-hot output gets a column for every possible bin id, so that its width stays the same from then on.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Examples
        --------
        >>> bins = streambin.sklearn.Discretizer()
        >>> bins.partial_fit([[12], [30]], [0, 1]).partial_fit([[40]], [1]).model_.n_rows
        3
        """
        if self.__sklearn_is_fitted__():
            self.model_.learn_many(*self._rows(X, y, sample_weight, reset=False))
        else:
            self.model_, _ = self._start(X, y, sample_weight, mixes=False)
        self._open_ended = True
        return self

    def transform(self, X: Any) -> Any:
        """Return the bins, in the order of the columns. Those that are not binned pass through.

        Parameters
        ----------
        X
            Rows with the columns of `fit`.

        Examples
        --------
        >>> X = pd.DataFrame({"age": range(50), "city": "Oslo"})
        >>> streambin.sklearn.Discretizer().fit(X, X.age >= 18).transform(X[17:19]).tolist()
        [[0, 'Oslo'], [1, 'Oslo']]
        """
        check_is_fitted(self)
        frame = self._frame(X, reset=False)
        return self._output(frame, frames.encoded(view_of(self.model_), frame))

    def _output(self, frame: Frame, made: dict[Any, Any]) -> Any:
        keys = [key for name in self._names for key in self._keys(name)]
        columns = {key: made[key] if key in made else np.zeros(len(frame), np.int8) for key in keys}
        kind = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        if kind == "default":
            return containers.stacked(columns, len(frame))
        # From one array, scikit-learn would give every column the same type.
        return containers.frame_of(columns, nw.Implementation.from_string(kind), containers.index_of(frame))

    def inverse_transform(self, X: Any) -> NDArray[Any]:
        """Return a value of each bin: its centroid, its special value, its most frequent category, or NaN.

        If several bins have the same output, the heaviest is taken. With `keep_raw`, it gives the values.

        Parameters
        ----------
        X
            What `transform` gave.

        Examples
        --------
        >>> X = pd.DataFrame({"age": range(50)})
        >>> streambin.sklearn.Discretizer().fit(X, X.age >= 18).inverse_transform([[0], [1]]).tolist()
        [[8.5], [33.5]]
        """
        check_is_fitted(self)
        frame, view = inputs.as_frame(X, self), view_of(self.model_)
        if view.settings.by is not None and not view.settings.keep_raw:
            raise ValueError("with by, a bin stands for other values in each group: pass keep_raw=True")
        if len(frame.columns) != (width := len(self.get_feature_names_out())):
            raise ValueError(f"X has {len(frame.columns)} columns, but transform gives {width}")
        given = map(frame.get_column, frame.columns)
        columns: dict[Name, Any] = {}
        for name in self._names:
            keys = self._keys(name)
            own = {key: next(given) for key in keys}
            if view.settings.keep_raw or not self._is_binned(name):
                columns[name] = own[name]
            elif keys == [name]:
                columns[name] = inverse.decode(view, name, own[name].to_list())
            else:
                hot = containers.stacked(own, len(frame)) == 1
                if (hot.sum(axis=1) != 1).any():
                    raise ValueError(f"each row must have a 1 in exactly one column of feature {name!r}")
                columns[name] = inverse.decode(view, name, [keys[j] for j in hot.argmax(axis=1)])
        return containers.stacked(columns, len(frame))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return the input's names. With one-hot output, a feature has `name=id` for each of its bins.

        Parameters
        ----------
        input_features
            The input's names, if `fit` saw none.

        Examples
        --------
        >>> X = pd.DataFrame({"age": range(50)})
        >>> bins = streambin.sklearn.Discretizer(output="onehot").fit(X, X.age >= 18)
        >>> bins.get_feature_names_out().tolist()
        ['age=0', 'age=1', 'age=-1']
        """
        check_is_fitted(self)
        shown = zip(self._names, super().get_feature_names_out(input_features), strict=True)
        names = [
            f"{new}{str(key).removeprefix(str(name))}" for name, new in shown for key in self._keys(name)
        ]
        return np.array(names, dtype=object)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle lacks the parameters that were added after its release.
        super().__setstate__(Discretizer().get_params() | state)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = []
        with contextlib.suppress(ValueError):  # `fit` reports a wrong argument
            settings = view_of(self._unfitted()).settings
            # Without labels the default method gives k-means bins, and the others nothing of use.
            does_without = isinstance(settings.method, CAMNA) or not settings.method.supervised
            trends = any(rule.trend not in (None, "none") for rule in settings.rules or ())
            tags.target_tags.required = not does_without or trends or self.output in ("woe", "mean")
        return tags

    def _unfitted(self) -> discretizer.Discretizer:
        return discretizer.Discretizer(**{name: getattr(self, name) for name in SETTINGS})

    def _start(
        self, X: Any, y: Any, w: Any, *, mixes: bool
    ) -> tuple[discretizer.Discretizer, tuple[Frame, Any, Any]]:
        """Return a new model that has learned these rows, and the rows in the order that it took them."""
        if self.__sklearn_is_fitted__():
            del self.model_  # it would not go with the columns of a fit that fails
        model, rows = self._unfitted(), self._rows(X, y, w, reset=True)
        settings = view_of(model).settings
        if settings.by is not None and settings.has_categories:
            raise ValueError(
                "by cannot go with categorical rules here: a group has few rows of each category, so"
                " fit_transform would leak their labels. Use streambin.Discretizer.transform_learn_many"
            )
        inputs.check_named(settings, self._names)
        if mixes:
            rows = whole_rows.mixed(view_of(model), *frames.weighted_rows(*rows))
        model.learn_many(*rows)
        return model, rows

    def _rows(self, X: Any, y: Any, w: Any, *, reset: bool) -> tuple[Frame, Any, Any]:
        if y is None and self.__sklearn_tags__().target_tags.required:
            raise ValueError(f"{self!r} requires y to be passed, but the target y is None")
        return self._frame(X, reset=reset), inputs.by_position(y), inputs.by_position(w)

    def _frame(self, X: Any, *, reset: bool) -> Frame:
        """Return the columns under the names that they had in `fit`."""
        frame = inputs.checked_frame(self, X, reset=reset)
        if reset:
            self._names = list(frame.columns)
        return inputs.renamed(frame, self._names)

    def _is_binned(self, name: Name) -> bool:
        view = view_of(self.model_)
        return name in view.numeric and not view.is_identifier(name)

    def _keys(self, name: Name) -> list[Any]:
        """Return what the model calls a column's outputs."""
        view = view_of(self.model_)
        if not self._is_binned(name):
            return [name]
        keep_raw = view.settings.keep_raw
        if view.settings.output != "onehot":
            return [name, raw_values.key(name)] if keep_raw else [name]
        codes = self._possible_codes(name) if self._open_ended or view.settings.by else view.codes(name)
        codes = list(dict.fromkeys(codes))  # a bin that is joined to another has its column
        return [name, *codes] if keep_raw else codes

    def _possible_codes(self, name: Name) -> list[str]:
        """Return the one-hot name of every bin id that further learning, or a group, could give."""
        view = view_of(self.model_)
        own = view.settings.of(name)
        lowest = -1 - len(own.special)
        if own.categorical:  # It may yet turn out to hold categories, and so have a bin of rare values.
            lowest -= 1
        return [f"{name}={id}" for id in range(lowest, view.n_ids if self._open_ended else own.max_bins)]
