"""What the classifiers share: a discretizer inside, and predictions for a frame."""

import abc
from typing import Any

import narwhals.stable.v2 as nw
from river import base

from streambin.core.method import Floats
from streambin.estimators import containers, frames
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.estimators.model import Model


def checked(discretizer: Any, classifier: str) -> Discretizer:
    """Return the discretizer that a classifier is to use."""
    if not isinstance(discretizer, Discretizer | None):
        raise TypeError(f"discretizer must be a streambin.Discretizer, not {discretizer!r}")
    if discretizer is not None and view_of(discretizer).settings.numeric_target:
        raise ValueError(f"{classifier} needs classes, but the discretizer takes a numeric target")
    return Discretizer() if discretizer is None else discretizer


class OnBins(Model, base.MiniBatchClassifier):
    discretizer: Discretizer

    @abc.abstractmethod
    def _posteriors(self, frame: nw.DataFrame[Any]) -> tuple[list[Any], Floats]:
        """Return the labels, and for each row the probability of each."""

    def predict_proba_many(self, X: Any) -> Any:
        """Return a column for each class, in the order of `discretizer.classes`.

        Outside pandas, the labels that name the columns become text.
        """
        labels, probabilities = self._posteriors(frames.as_frame(X))
        return containers.like(X, dict(zip(labels, probabilities.T, strict=True)))

    def predict_many(self, X: Any) -> Any:
        """Return a series or an array of the likeliest labels."""
        frame = frames.as_frame(X)
        labels, probabilities = self._posteriors(frame)
        best = [labels[c] for c in probabilities.argmax(axis=1).tolist()] if labels else [None] * len(frame)
        return containers.like(X, {"label": best}, single=True)

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Change what may be changed, and with a dict under "discretizer", the discretizer's settings."""
        super().mutate({name: value for name, value in new_attrs.items() if name != "discretizer"})
        self.discretizer.mutate(new_attrs.get("discretizer", {}))

    @property
    def _multiclass(self) -> bool:
        return True
