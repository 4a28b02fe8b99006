"""A run's labels, the first of which give their type to the classes and the event that the user has typed."""

from typing import Any

from streambin.core.values import is_missing
from streambin.estimators.discretizer import refer_to, view_of
from streambin.estimators.learner import Learner
from streambin.schema import labels
from streambin.schema.labels import Labels
from streambin.schema.missing import Missing
from streambin.schema.watch import Watch


class Targets:
    def __init__(self, learner: Learner, missing: Missing, watch: Watch, classes: list[Any] | None) -> None:
        self._learner, self._missing, self._watch = learner, missing, watch
        self._view = view = view_of(learner.discretizer)
        self.labels = Labels(missing, learner.discretizer, strict=not learner.frozen)
        self._classes = None if classes is None or view.totals()[1:].any() else classes
        self._eventless = view.settings.event is not None and view.event is None and not learner.frozen
        self.untyped = self._classes is not None or self._eventless
        """Whether `typed` still has work to do."""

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

    def watch(self, y: Any) -> None:
        """Take a label that may have been learned."""
        if y not in self._watch.labels and y in self._view.classes and not self._view.settings.classes:
            self._watch.label(y, len(self._view.classes))
