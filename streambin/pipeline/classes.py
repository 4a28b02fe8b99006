"""The classes and the event that a user types, which have no type until a source's labels give them one."""

from collections.abc import Iterable
from typing import Any

from streambin.core import misspellings, target_checks
from streambin.core.limits import MAX_CLASSES
from streambin.core.values import as_label, is_missing
from streambin.errors import StreambinError, option
from streambin.estimators.classifiers import bins_of
from streambin.estimators.discretizer import refer_to, view_of
from streambin.estimators.model import Model
from streambin.pipeline.pipeline import Pipeline
from streambin.schema import labels, names
from streambin.schema.message import Message
from streambin.schema.reader import Reader

_DUE = 1000  # labels, by which a job with no end must have met its event, or a second class


def restrict(model: Model, classes: Iterable[Any]) -> None:
    """Let the model have these classes and no other. One that no row has had simply goes."""
    wanted, bins = list(dict.fromkeys(classes)), bins_of(model)
    view = view_of(bins)
    if set(wanted) == set(view.settings.classes or ()):
        return
    weights = view.totals()[1:]
    leaving = [label for label in bins.classes if label not in wanted or not weights.any()]
    if used := [label for label in leaving if weights[view.classes[label]]]:
        advice = "list it too, or first drop it with streambin edit"
        problem = f"leaves out {names.listed(used)}, which the state has learned"
        raise StreambinError(f"{option('classes')} {problem}: {advice}")
    try:
        if leaving:
            model.drop(classes=leaving)
        event = bins.event
        if event is not None and event not in wanted:
            event = labels.meant(str(event), wanted)
        bins.mutate({"classes": wanted, "event": event})
    except ValueError as error:
        raise StreambinError(f"{option('classes')}: {error}") from None


class FirstLabels:
    """Looks at each label before it is learned, for as long as one can change the model or stop the job.

    A typed "1" may stand for the number or for the text, and only a JSON or Parquet label can tell which.
    """

    def __init__(self, pipeline: Pipeline, reader: Reader, classes: list[Any] | None) -> None:
        self._pipeline, self._reader = pipeline, reader
        self._view = view = view_of(pipeline.discretizer)
        settings, learns = view.settings, not pipeline.frozen
        has_learned_labels = view.totals()[1:].any()
        self._untyped_classes = None if has_learned_labels else classes
        self._awaits_event = learns and settings.event is not None and view.event is None
        # Such bins would take any target, but their classifier cannot.
        takes_any_target = not settings.supervised and settings.classes is None
        self._checks_discrete = learns and pipeline.predicts and takes_any_target
        self._met = dict.fromkeys(view.classes)
        self.is_on = self._untyped_classes is not None or self._has_more_to_check()

    def _has_more_to_check(self) -> bool:
        return self._awaits_event or self._checks_discrete or self._awaits_second_class()

    def _awaits_second_class(self) -> bool:
        reader, view = self._reader, self._view
        must_have_two = reader.learns_classes and reader.roles.needs_classes and view.settings.classes is None
        return must_have_two and reader.roles.options.endless and len(view.classes) < 2

    def see(self, label: Any, message: Message) -> Any:
        """Return the label as it is to be learned. Raise TargetError if the target proves continuous."""
        if is_missing(label):
            self._check_second_class_is_due()
            return label
        if self._untyped_classes is not None:
            classes, self._untyped_classes = self._untyped_classes, None
            # Rows whose wait has ended may have brought a class by now, and with it their type.
            if not message.cells and not self._view.totals()[1:].any():
                label = self._type_classes(classes, message.record[self._reader.roles.target])
        if self._awaits_event:
            self._type_event(label)
            if self._reader.roles.options.endless:
                self._check_event_is_due(label)
        if self._checks_discrete:
            self._check_discrete(as_label(label))
        self.is_on = self._has_more_to_check()
        return label

    def _type_classes(self, classes: list[Any], value: Any) -> Any:
        restrict(self._pipeline.model, [labels.like(typed, value) for typed in classes])
        self._pipeline.steps = None
        self._reader.labels.start_afresh()
        return self._reader.labels.read(value, cells=False)

    def _type_event(self, label: Any) -> None:
        """A label that is written as the event is becomes the event."""
        event = self._view.settings.event
        self._awaits_event = self._view.event is None
        if self._awaits_event and label != event and labels.meant(str(event), [label]) == label:
            refer_to(self._pipeline.discretizer, label)
            self._pipeline.steps = None

    def _check_event_is_due(self, label: Any) -> None:
        """Stop a job that has no end once its event is overdue. Stray labels are no evidence of that."""
        settings = self._view.settings
        if settings.classes is not None or settings.event in (label, *self._view.classes):
            return
        rows = self._reader.labels.rows_by_class()
        common = [one for one in rows if rows[one] >= target_checks.STRAY_ROWS]
        if sum(rows.values()) >= _DUE or misspellings.respelt([settings.event], common):
            target_checks.check_event(settings.event, common, more_to_come=True)

    def _check_second_class_is_due(self) -> None:
        """Stop a job that has no end if a label such as NA, which is read as missing, seems to be a class."""
        spelling = self._reader.labels.read_as_missing
        if spelling is None or not self._awaits_second_class():
            return
        if sum(self._reader.labels.rows_by_class().values()) >= _DUE:
            target_checks.check_missing_class(self._view.classes, spelling)

    def _check_discrete(self, label: Any) -> None:
        if label is not None and label not in self._met and len(self._met) < MAX_CLASSES:
            self._met[label] = None
            target_checks.check_discrete(self._met)
