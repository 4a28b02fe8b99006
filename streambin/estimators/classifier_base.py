"""What the classifiers share: a discretizer inside, and predictions for a frame."""

import abc
from collections.abc import Callable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
from river import base

from streambin.core import misspellings
from streambin.core.method import Floats
from streambin.errors import RecordError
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

    @abc.abstractmethod
    def _steady_probabilities(self, x: Mapping[Any, Any]) -> dict[Any, float]:
        """Predict without the short memories, which mean nothing once labels have stopped coming."""

    def _needed_columns(self) -> list[Any]:
        """Return the columns that predictions read, which a frame or a file must therefore have."""
        view = view_of(self.discretizer)
        text = [name for name in view.text if name != view.settings.time]
        return [*(name for name in view.features() if view.count(name)), *text]

    def _share_of_rows(self, name: Any) -> float:
        """Return the share of the rows learned that had a value in a column."""
        return view_of(self.discretizer).share_of_rows(name)

    def _whole_frame(self, X: Any) -> frames.Frame:
        """A dict may be sparse, but a column that a whole frame lacks would weaken every prediction."""
        frame, view = frames.as_frame(X), view_of(self.discretizer)
        with view.lock:
            if absent := set(self._needed_columns()).difference(frame.columns):
                unknown = [name for name in frame.columns if name not in view.numeric]
                cure = "add it, with missing values if they are not known"
                raise RecordError(misspellings.lacking(absent, set(unknown) - view.text, cure))
        return frame

    def predict_proba_many(self, X: Any) -> Any:
        """Return a column for each class, in the order of `discretizer.classes`.

        Outside pandas, the labels that name the columns become text.
        """
        labels, probabilities = self._posteriors(self._whole_frame(X))
        return containers.like(X, dict(zip(labels, probabilities.T, strict=True)))

    def predict_many(self, X: Any) -> Any:
        """Return a series or an array of the likeliest labels."""
        frame = self._whole_frame(X)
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


def predictor(model: OnBins, *, frozen: bool) -> Callable[[Any], dict[Any, float]]:
    """Return what gives a run the probabilities of a row."""
    return model._steady_probabilities if frozen else model.predict_proba_one  # noqa: SLF001
