"""What the classifiers share: a discretizer inside, and predictions for a frame."""

import abc
from collections.abc import Mapping
from typing import Any

from river import base

from streambin.core import misspellings
from streambin.core.method import Floats
from streambin.errors import RecordError, option
from streambin.estimators import containers, frames
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.estimators.model import Model, Predictor


def checked(discretizer: Any, classifier: str) -> Discretizer:
    """Return the discretizer that a classifier is to use."""
    if discretizer is None:
        return Discretizer()
    if not isinstance(discretizer, Discretizer):
        raise TypeError(f"discretizer must be a streambin.Discretizer, not {discretizer!r}")
    if view_of(discretizer).settings.numeric_target:
        raise ValueError(f"{classifier} needs classes, but the discretizer takes a numeric target")
    if view_of(discretizer).settings.by is not None:
        raise ValueError(
            f"{classifier} keeps one set of counts for each bin, but with {option('by')} each group's bins"
            " differ: put the discretizer before a river classifier, or keep a classifier for each group"
        )
    return discretizer


class BinClassifier(Model, base.MiniBatchClassifier):
    """A classifier that trains a discretizer, and predicts from the bins that a row falls in."""

    discretizer: Discretizer

    @abc.abstractmethod
    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """Return each class's probability; nothing until a label has been learned."""

    @abc.abstractmethod
    def _posteriors(self, frame: frames.Frame) -> tuple[list[Any], Floats]:
        """Return the labels, and for each row the probability of each."""

    @abc.abstractmethod
    def _steady_probabilities(self, x: Mapping[Any, Any]) -> dict[Any, float]:
        """Predict without the short memories, which mean nothing once labels have stopped coming."""

    def _bins(self) -> Discretizer:
        return self.discretizer

    def _predictor(self, frozen: bool) -> Predictor:
        return self._steady_probabilities if frozen else self.predict_proba_one

    @abc.abstractmethod
    def _needed_columns(self) -> dict[Any, float]:
        """Return the columns that predictions read, which a frame or a file must therefore have."""

    def _whole_frame(self, X: Any) -> frames.Frame:
        """Return `X` as a frame, or raise RecordError if it lacks a column that predictions read.

        A dict may be sparse, but a column that a whole frame lacks would weaken every prediction.
        """
        frame, view = frames.as_frame(X), view_of(self.discretizer)
        with view.lock:
            if absent := set(self._needed_columns()).difference(frame.columns):
                unknown = [name for name in frame.columns if name not in view.numeric]
                cure = "add it, with missing values if they are not known"
                raise RecordError(misspellings.lacking(absent, set(unknown) - view.text, cure))
        return frame

    def predict_proba_many(self, X: Any) -> Any:
        """Return a column of probabilities for each class, in the order of `discretizer.classes`.

        Outside pandas, the labels that name the columns become text.

        Parameters
        ----------
        X
            A frame, a series or an array. It must have every column that the model reads.

        Examples
        --------
        >>> model = streambin.NaiveBayes()
        >>> model.learn_many(np.arange(50), np.arange(50) >= 18)
        >>> model.predict_proba_many(np.array([5, 40])).round(1).tolist()
        [[0.9, 0.1], [0.0, 1.0]]
        """
        labels, probabilities = self._posteriors(self._whole_frame(X))
        return containers.like(X, dict(zip(labels, probabilities.T, strict=True)))

    def predict_many(self, X: Any) -> Any:
        """Return a series or an array of the likeliest labels.

        Parameters
        ----------
        X
            A frame, a series or an array. It must have every column that the model reads.

        Examples
        --------
        >>> model = streambin.NaiveBayes()
        >>> model.learn_many(np.arange(50), np.arange(50) >= 18)
        >>> model.predict_many(np.array([5, 40])).tolist()
        [False, True]
        """
        frame = self._whole_frame(X)
        labels, probabilities = self._posteriors(frame)
        if not labels:
            return containers.like(X, {"label": [None] * len(frame)}, single=True)
        best = [labels[c] for c in probabilities.argmax(axis=1).tolist()]
        return containers.like(X, {"label": best}, single=True)

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Change settings in place, and keep what was learned.

        Parameters
        ----------
        new_attrs
            The new values by name. A dict under "discretizer" goes to `Discretizer.mutate`.

        Examples
        --------
        >>> card = streambin.Scorecard()
        >>> card.mutate({"discretizer": {"max_bins": 8}})
        >>> card.discretizer.max_bins
        8
        """
        super().mutate({name: value for name, value in new_attrs.items() if name != "discretizer"})
        self.discretizer.mutate(new_attrs.get("discretizer", {}))

    @property
    def _multiclass(self) -> bool:
        return True
