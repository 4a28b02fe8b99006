"""What a job adds to a prediction for those who act on it: a score, the reasons for it, and a decision."""

import collections
import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from streambin.core import target_checks
from streambin.errors import StreambinError, option
from streambin.estimators.classifiers import bins_of
from streambin.estimators.model import Model
from streambin.estimators.scorecard import Scorecard, places_of, points_of
from streambin.pipeline.pipeline import Guess
from streambin.pipeline.probabilities import likeliest
from streambin.reports.row_points import RowPoints
from streambin.schema.roles import Roles
from streambin.scorecard.scale import Scale

MAX_REASONS = 100
_ROUNDING = 1e-9  # of log odds, so that a score which stands for the very threshold reaches it


class ServingOptions(NamedTuple):
    """What the user has asked for. The score is written whenever the card has a scale."""

    reasons: int | None = None
    threshold: float | None = None
    score_prefix: str | None = None


class Serving:
    """Makes the fields `score`, `decision`, and `reason_1` and on, each null until there are two classes.

    The score and the reasons are read from the points that `show` and `export` would give just before the row
    is learned. Each reason has a field of its own, which every format can hold, unlike a list.

    Making one refuses a model for which the fields have no meaning.
    """

    def __init__(self, options: ServingOptions, model: Model, roles: Roles) -> None:
        self._roles, self._view = roles, roles.view
        self._threshold, self._frozen = options.threshold, roles.frozen
        self._card = model if isinstance(model, Scorecard) else None
        self._points: RowPoints | None = None
        self._checked: list[Any] = []
        scale, prefix = self._card and self._card.scale, options.score_prefix or ""
        self._score = f"{prefix}score" if scale else None
        self._cutoff = _cutoff(scale, options.threshold) if scale and options.threshold else math.nan
        self._reasons = [f"{prefix}reason_{n + 1}" for n in range(options.reasons or 0)]
        self.decision = None if options.threshold is None else f"{prefix}decision"
        self.types: dict[str, type | None] = {}
        """The type of each field, in their order. The decision is a label, and has None."""
        if self._score is not None:
            self.types[self._score] = int if scale and scale.whole_points else float
        if self.decision is not None:
            self.types[self.decision] = None
        self.types |= dict.fromkeys(self._reasons, str)
        self.needs_two_classes = "a scaled score" if scale else option("reasons") if self._reasons else None
        """What does, in words, if anything."""

        if self._reasons and self._card is None:
            raise StreambinError(f"{option('reasons')} needs points: pass {option('model', 'scorecard')}")
        if self.decision is not None and model is bins_of(model):
            raise StreambinError(
                f"{option('threshold')} needs a probability: pass {option('model', 'scorecard')}"
            )
        if prefix and not self.types:
            raise StreambinError(f"{option('score_prefix')} needs a score, reasons or a threshold to name")
        self.check_classes(self._view.settings.classes or self._view.classes)

    def check_classes(self, classes: Collection[Any]) -> None:
        """Refuse classes among which the event is not known, or that are too many for points."""
        if not self.types:
            return
        subject = self.needs_two_classes or option("threshold")
        if len(classes) > 2 and self.needs_two_classes:
            raise StreambinError(f"{subject} needs two classes, but there are {len(classes)}")
        if self._view.settings.event is None:
            if len(classes) > 2:
                raise StreambinError(f"{subject} needs {option('event')}, since there are over two classes")
            target_checks.check_default_event(classes, subject)

    def check_labels(self, first: collections.Counter[Any]) -> None:
        """Do the same for a source's `first` labels, so that the refusal comes before any output."""
        common = [label for label, rows in first.items() if rows >= target_checks.STRAY_ROWS]
        self.check_classes(common if len(common) > 2 else [label for label, _ in first.most_common(2)])

    def of_points(self, x: dict[Any, Any]) -> dict[str, Any]:
        """Return every field for a row that is yet to be learned, with no decision so far."""
        fields: dict[str, Any] = dict.fromkeys(self.types)
        if (classes := list(self._view.classes)) != self._checked:
            self.check_classes(classes)
            self._checked = classes
        if self._card is None or not self.needs_two_classes:
            return fields
        with self._view.lock:
            if self._points is None or not self._frozen:
                if len(classes) < 2 or self._view.event is None:
                    return fields
                self._points = RowPoints(points_of(self._card))
            places = places_of(self._card, x)
            if self._score is not None:
                fields[self._score] = self._points.score(places)
            if self._reasons:
                # A feature that the job leaves out is no fault of the row's.
                found = (
                    name for name in self._points.reasons(places) if name in x or self._roles.is_free(name)
                )
                fields.update(zip(self._reasons, map(str, found), strict=False))
        return fields

    def decide(self, guess: Guess, served: Mapping[str, Any]) -> Any:
        """Return the event if its probability reaches the threshold, or else the likeliest other class.

        If the row is `served` a score, the probability is the one that the score stands for. Rounding and
        short memories set that a little apart from the model's, and equal scores must get one decision.
        """
        event = self._view.event
        if event not in guess or self._threshold is None:
            return None
        score = None if self._score is None else served[self._score]
        is_event = guess[event] >= self._threshold if score is None else score <= self._cutoff
        if is_event:
            return event
        return likeliest({label: p for label, p in guess.items() if label != event})


def _cutoff(scale: Scale, threshold: float) -> float:
    """Return the highest score at which the event's probability reaches the threshold."""
    return scale.offset + scale.factor * (math.log(threshold / (1 - threshold)) - _ROUNDING)
