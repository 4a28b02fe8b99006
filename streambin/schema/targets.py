"""A run's labels, the first of which give their type to the classes and the event that the user has typed."""

from typing import Any

from streambin.core import target_checks
from streambin.core.limits import MAX_CLASSES
from streambin.core.values import as_label, is_missing
from streambin.estimators.discretizer import refer_to, view_of
from streambin.pipeline.pipeline import Pipeline
from streambin.schema import labels
from streambin.schema.labels import Labels
from streambin.schema.missing import Missing


class Targets:
    def __init__(self, learner: Pipeline, missing: Missing, classes: list[Any] | None) -> None:
        self._learner, self._missing = learner, missing
        self._view = view = view_of(learner.discretizer)
        self.labels = Labels(missing, learner.discretizer, strict=not learner.frozen)
        self._classes = None if classes is None or view.totals()[1:].any() else classes
        self._eventless = view.settings.event is not None and view.event is None and not learner.frozen
        self.untyped = self._classes is not None or self._eventless
        """Whether `typed` still has work to do."""
        settings = view.settings
        unjudged = not settings.supervised and settings.classes is None
        self.judges = self.labels.needs_classes = unjudged and learner.predicts and not learner.frozen
        """Whether labels must go to `judge`: the bins would take any target, but their classifier cannot."""
        self._judged = dict.fromkeys(view.classes)

    def typed(self, y: Any, value: Any, cells: bool) -> Any:
        """Take the label `y`, which was read from `value`, and return it as it is to be learned."""
        if is_missing(y):
            return y
        learner, classes, self._classes = self._learner, self._classes, None
        if classes is not None and not cells:
            labels.restrict(learner.model, [labels.like(typed, value) for typed in classes])
            self.labels, learner.steps = Labels(self._missing, learner.discretizer, strict=True), None
            y = self.labels.read(value, cells)
        event = self._view.settings.event
        self.untyped = self._eventless = self._eventless and self._view.event is None
        # A label that is written as the event is becomes the event.
        if self._eventless and y != event and labels.meant(str(event), [y]) == y:
            refer_to(learner.discretizer, y)
            learner.steps = None
        return y

    def judge(self, y: Any) -> None:
        """Take a label that is about to be learned, and raise TargetError if the target proves continuous."""
        label = as_label(y)
        if label is not None and label not in self._judged and len(self._judged) < MAX_CLASSES:
            self._judged[label] = None
            target_checks.check_discrete(self._judged)
