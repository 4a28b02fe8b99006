"""The classifier that reads a discretizer's class counts."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from river import base

from streambin.core import learning
from streambin.core.limits import MAX_WEIGHT, MIN_WEIGHT
from streambin.core.method import Floats, Method
from streambin.core.settings import positive
from streambin.core.values import is_missing
from streambin.errors import SETTINGS
from streambin.estimators import frames
from streambin.estimators.categories import Categories
from streambin.estimators.discretizer import Discretizer, undoable, view_of
from streambin.estimators.model import Model, pack, unpack


class NaiveBayes(Model, base.MiniBatchClassifier):
    """Naive Bayes on a discretizer's class counts, which a refresh recounts, so they are never stale.

    Values that the discretizer passes through, such as text and booleans, count as categories.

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
        if not isinstance(discretizer, Discretizer | None):
            raise TypeError(f"discretizer must be a streambin.Discretizer, not {discretizer!r}")
        self.discretizer = Discretizer() if discretizer is None else discretizer
        self.alpha = alpha
        self._categories = Categories()

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, positive(name, value, MAX_WEIGHT) if name == "alpha" else value)

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn a row that counts `w` times."""
        view = view_of(self.discretizer)
        rest = view.unbinned(x)
        if not rest:
            return self.discretizer.learn_one(x, y, w)
        with view.lock:
            row = None if is_missing(y) else self._categories.checked(rest)
            self.discretizer.learn_one(x, y, w)
            if row and w >= MIN_WEIGHT:
                self._categories.learn(view, view.rows, row, y, learning.checked_weight(w))

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """Return each class's probability; nothing until a label has been learned."""
        return view_of(self.discretizer).posterior(x, self.alpha, self._categories)

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        """Learn a pandas, polars or pyarrow frame, with the same result as row by row."""
        frame, labels, weights = frames.weighted_rows(X, y, w)
        view = view_of(self.discretizer)
        with self._all_or_nothing():
            before = view.rows
            self.discretizer.learn_many(frame, labels, weights)
            rest = {
                name: frame.get_column(name).to_list() for name in frame.columns if name not in view.numeric
            }
            for i, values in enumerate(zip(*rest.values(), strict=True)):
                if labels is not None and not is_missing(labels[i]):
                    row = self._categories.checked(dict(zip(rest, values, strict=True)))
                    self._categories.learn(view, before + i + 1, row, labels[i], float(weights[i]))

    def predict_proba_many(self, X: Any) -> Any:
        """Return a frame with a column for each class. Outside pandas, the labels become text."""
        frame = frames.as_frame(X)
        labels, probabilities = self._posteriors(frame)
        names = labels if frame.implementation.is_pandas_like() else [str(label) for label in labels]
        return frames.like(frame, dict(zip(names, probabilities.T, strict=True))).to_native()

    def predict_many(self, X: Any) -> Any:
        """Return a series of the likeliest labels."""
        frame = frames.as_frame(X)
        labels, probabilities = self._posteriors(frame)
        best = [labels[c] for c in probabilities.argmax(axis=1).tolist()] if labels else [None] * len(frame)
        return frames.like(frame, {"label": best}).get_column("label").to_native()

    def _posteriors(self, frame: nw.DataFrame[Any]) -> tuple[list[Any], Floats]:
        view = view_of(self.discretizer)
        with view.lock:
            labels = list(view.classes)
            scores = np.tile(view.log_priors(), (len(frame), 1))
            numeric, _ = frames.numeric_columns(view, frame)
            for name in frame.columns:
                if name not in numeric:
                    for row, value in zip(scores, frame.get_column(name).to_list(), strict=True):
                        self._categories.add_evidence(row, view, name, value, self.alpha)
                elif name in view.numeric:
                    scores += view.log_likelihoods(name, self.alpha)[view.look_up(name, numeric[name])]
        odds = np.exp(scores - scores.max(axis=1, keepdims=True, initial=-np.inf))
        return labels, odds / odds.sum(axis=1, keepdims=True)

    def merge(self, other: "NaiveBayes") -> None:
        """Add what `other` has learned; `other` is untouched."""
        if not isinstance(other, NaiveBayes):
            raise TypeError(f"cannot merge a {type(other).__name__} into a NaiveBayes")
        theirs, view = copy.deepcopy(other), view_of(self.discretizer)
        with self._all_or_nothing():
            own_rows = view.rows
            self.discretizer.merge(theirs.discretizer)
            self._categories.merge(view, own_rows, theirs._categories, view_of(theirs.discretizer))

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Change `alpha`, or with a dict under "discretizer", the discretizer's settings."""
        super().mutate({name: value for name, value in new_attrs.items() if name != "discretizer"})
        self.discretizer.mutate(new_attrs.get("discretizer", {}))

    def clone(self, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Self:
        twin = super().clone(new_params, include_attributes)
        if include_attributes:  # river resets arguments, but this one holds most of what was learned
            wanted = {name: getattr(twin.discretizer, name) for name in SETTINGS}
            twin.discretizer = self.discretizer.clone(wanted, include_attributes=True)
        return twin

    @contextlib.contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        with undoable(self.discretizer):
            before = copy.deepcopy(self._categories)
            try:
                yield
            except BaseException:
                self._categories = before
                raise

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"alpha"}

    def _pack(self) -> tuple[dict[str, Any], Method | None]:
        view = view_of(self.discretizer)
        with view.lock:
            content, own_method = pack(self.discretizer)
            own = {"model": "NaiveBayes", "alpha": self.alpha, "categories": self._categories.pack(view)}
            return content | own, own_method

    @classmethod
    def _unpack(cls, content: dict[str, Any], own_method: Method | None) -> Self:
        model = cls.__new__(cls)
        NaiveBayes.__init__(model, unpack(Discretizer, content, own_method), content["alpha"])
        model._categories.unpack(view_of(model.discretizer), content["categories"])
        return model
