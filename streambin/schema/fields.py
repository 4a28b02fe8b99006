"""From the fields of a record to the model's features and label, and back."""

import dataclasses
from collections.abc import Iterable, MutableSequence
from typing import Any

from streambin.core import target_checks
from streambin.core.settings import whole
from streambin.errors import RecordError, StreambinError, option
from streambin.estimators.classifiers import AnyModel, bins_of, needed_columns
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.pipeline import Pipeline
from streambin.pipeline.waiting import checked_wait
from streambin.schema import absent_columns, added, complaints, labels, paths
from streambin.schema.cells import take_numbers
from streambin.schema.coding import Coder
from streambin.schema.columns import Change, Columns
from streambin.schema.field_limits import Intake
from streambin.schema.kinds import NOMINAL, is_real
from streambin.schema.label_preview import FirstLook
from streambin.schema.message import Message
from streambin.schema.missing import Missing, spellings
from streambin.schema.narrow_floats import Narrow
from streambin.schema.numerals import Notation
from streambin.schema.preview import Heading, Preview
from streambin.schema.roles import Roles
from streambin.schema.targets import Targets
from streambin.schema.teaching import Teacher, learner_for
from streambin.schema.unbinned_notes import Watch

MAX_NEW_FIELDS = 1000


class Fields:
    """Reads records for a model: which field is the label, which are numbers, and which pass through.

    The roles of the columns, `missing`, `max_new_fields` and `nested` are kept in a checkpoint.
    With `frozen`, the columns that the model never learned pass through. `features` are those that the user
    named for this run, and `classes` the only labels, which may be typed as text.
    """

    def __init__(
        self,
        *,
        target: Any = None,
        ignore: Iterable[Any] = (),
        missing: Iterable[str | float] = (),
        decimal: str | None = None,
        frozen: bool = False,
        features: Iterable[Any] | None = None,
        classes: Iterable[Any] | None = None,
        max_new_fields: int | None = None,
        key: Any = None,
        wait: Any = None,
        nested: bool = False,
    ) -> None:
        if isinstance(classes, str) or not isinstance(classes, Iterable | None):
            raise ValueError(f"classes must be a list of labels, such as [{classes!r}]")
        self.roles = Roles(target, ignore, frozen, features or ())
        self.roles.key, self._wait = key, None if wait is None else checked_wait(wait)
        self._classes = None if classes is None or frozen else list(classes)
        self.watch = Watch(self.roles)
        self.preview: Preview | None = None
        self.model: Discretizer | None = None
        self.carries_on = False
        """Whether a bad record is set aside. Otherwise it will come again, and must not count twice."""
        self.added: dict[str, str] = {}
        """The fields that the run adds to each output, and the option that asks for each."""
        self.trace: added.Trace | None = None
        self.recent: MutableSequence[dict[Any, Any]] | None = None
        """Collects each row's features, for whoever watches the run."""
        self._names: list[Any] = []
        self._spellings = spellings(missing)
        self._notation = Notation.given(decimal)
        self._max_new = None if max_new_fields is None else whole(option("max_new_fields"), max_new_fields, 0)
        self.nested = nested
        self.reads_target = not frozen
        """False when rows are only binned. Otherwise a bad numeric target makes a bad record."""
        self.needed: dict[Any, float] = {}
        """The learned columns that a source must have."""
        self._started = False
        self._start(Pipeline(Discretizer()), None)

    @property
    def target(self) -> Any:
        return self.roles.target

    def open(self, held: AnyModel, saved: dict[str, Any] | None, kept: Checkpoint | None = None) -> None:
        """Start on a model, with what `state` returned at its last checkpoint. Rows wait in `kept`."""
        self.model = model = bins_of(held)
        view_of(model).hush("absent", "text", "unlearned")  # the run says these its own way
        self.roles.open(model, saved, predicts=held is not model)
        if self._classes is not None:
            if self.target is None:
                raise StreambinError(f"{option('classes')} needs {option('target')}")
            labels.restrict(held, [labels.meant(label, model.classes) for label in self._classes])
        if not self.roles.frozen:
            target_checks.check_classes(view_of(model).settings, model.classes)
        self.needed = needed_columns(held)
        self._start(learner_for(held, kept or Checkpoint(held), self.roles, self._wait), saved)
        if self.learner.predicts:
            self.added |= dict.fromkeys([added.PREDICTION, added.PROBABILITY], "model")

    def _start(self, learner: Pipeline, saved: dict[str, Any] | None) -> None:
        self.learner, model = learner, learner.discretizer
        before = saved["missing"] if saved else []
        self._spellings = list(dict.fromkeys([*before, *self._spellings]))
        if self._max_new is None and saved:
            self._max_new = saved.get("max_new_fields")
        self.nested = self.nested or bool(saved and saved.get("nested"))
        self._view = view_of(model)
        settings = self._view.settings
        self._measured, self._ruled = settings.numeric_target, settings.rules is not None
        self._missing = Missing(self._spellings)
        self._narrow = Narrow(self._view, self._missing, self.roles)
        self._targets = Targets(learner, self._missing, self._classes)
        self._columns = Columns(self.roles, self._missing, self._notation, self._view)
        self._columns.restore(saved, reconsider=self._spellings != before)
        self.coder = Coder(model, self.roles, self._columns)
        self.paths = paths.Paths(self.roles, self._columns)
        self.teacher = Teacher(learner, self.roles, self._columns, self._missing, self._targets)
        limit = MAX_NEW_FIELDS if self._max_new is None else self._max_new
        self._intake = Intake(self._columns, self._view, self._missing, limit, self.preview)

    def state(self) -> dict[str, Any]:
        given = {"target": self.target, "ignore": self.roles.ignore, "missing": self._spellings}
        given |= {"max_new_fields": self._max_new} | ({"nested": True} if self.nested else {})
        given |= {} if self.roles.key is None else {"key": self.roles.key}
        return given | self._columns.state()

    def finish(self) -> None:
        """Give the notes that a short run has not come to."""
        self.watch.finish()
        self._columns.suspects.finish()

    def survey(self, table: Preview | None) -> None:
        """Check the names that the user gave, and settle from a source's first rows what they can settle."""
        if table is None or table is self.preview:
            return
        self.preview, columns = table, self._columns
        table = self.paths.flat_preview(table) if self.nested else paths.unopened(table, self.roles)
        sample = self._intake.admitted(table)
        self._names = list(table.header or dict.fromkeys(name for one in sample for name in one.record))
        if self._names:
            keyed, is_missing = sample if self.roles.key is not None else [], self._missing.value
            filled = ({name for name in one.record if not is_missing(one.record[name])} for one in keyed)
            complete = table.complete or table.header is not None
            self.roles.match(dict.fromkeys(self._names), max(filled, key=len, default=()), complete=complete)
            absent_columns.check(table, self._names, self.roles, self.needed, self._view)
        if self._learns_classes() and self._view.settings.classes is None:
            FirstLook(self._view, self.target, self._missing, predicts=self.learner.predicts).check(table)
            # The event has been looked for to the end, so a late one is no cause for doubt.
            if table.finished:
                self._view.hush("event")
        values = self._intake.first_values(table, sample, filter(self.roles.is_feature, self._names))
        self._targets.labels.declared = table.declared.get(self.target) == NOMINAL
        cells = any(message.cells for message in table.sample)
        columns.survey(table, values, cells, self._notation)
        binned = set(filter(columns.is_binned, self._names))
        self.watch.preview(self._names, binned, cells)
        self.coder.check_header(table.header or (), binned)
        if clash := added.clash(self.added, table.header or ()):
            raise StreambinError(clash)

    def _learns_classes(self) -> bool:
        return self.target is not None and not (self.roles.frozen or self._measured)

    def check_event(self) -> None:
        """Refuse, at the end of a source that could not be read ahead, an event that no label was."""
        if self._learns_classes():
            target_checks.check_event(self._view.settings.event, self._view.classes, more_to_come=True)

    def heading(self) -> Heading | None:
        """Describe the output of a source that has shown its table."""
        if self.preview is None or self.model is None:
            return None
        late = [self.target] * (self.preview.header is None and self.target is not None)
        heading = self.coder.heading(self.preview, self._names, [*late, *self.added])
        return dataclasses.replace(heading, predicted=self.target) if self.learner.predicts else heading

    def is_label(self, message: Message) -> bool:
        """Tell whether a message is the late label of another, and leave it as it is."""
        one = self.paths.flatten(dataclasses.replace(message)) if self.nested else message
        try:
            return self.teacher.label_key(one) is not None
        except RecordError:
            return False

    def split(self, message: Message) -> tuple[dict[Any, Any], Any]:
        """Return the features and the label."""
        x, y, words, change = self._read(self.paths.flatten(message) if self.nested else message)
        self._columns.words.update(words)
        if change is not None:
            self._columns.adopt(change)
        self._columns.unlearned.update(x.keys() & self._columns.numeric)
        return x, y

    def decode(self, message: Message) -> dict[Any, Any]:
        """Return the record with its cells read as numbers."""
        x, y = self.split(message)
        return message.record | x | ({self.target: y} if self.target in message.record else {})

    def rehearse(self, message: Message) -> dict[Any, Any]:
        """Return the record binned, without learning it. A RecordError counts as one from `apply` does."""
        x = self._read(message)[0]
        return message.record | self.coder.ruled(x)[1] | dict.fromkeys(self.added)

    def apply(self, message: Message) -> None:
        """Bin the record in place, then learn from it.

        A RecordError leaves the model as it was. All that is kept of the record is that a numeric column
        held something else.
        """
        model, coder, learn = self.model, self.coder, not self.roles.frozen
        assert model is not None
        if not self._started and learn and message.error is None:
            self.roles.begin(model, message.record)
            self._started = True
        x, y, words, change = self._read(message)
        if self._targets.untyped:
            y = self._targets.typed(y, message.record.get(self.target), message.cells)
        if self._targets.judges:
            self._targets.judge(y)
        if self._ruled:
            shown, binned = coder.ruled(x)
        else:
            shown, binned = x, model.transform_one(x)
        if coder.keeps:
            binned = coder.beside(message, x, binned)
        if self.trace is not None:
            binned[added.VERSION] = self.trace.version_of(shown)
        teacher, learner = self.teacher, self.learner
        if not teacher.is_plain:
            if change is not None:
                teacher.retype(change)
            binned |= teacher.row(message, x, y)
        elif learn:
            model.learn_one(x, y)
            if learner.steps is not None:
                learner.steps += None, y, x
        labelled = learn and y is not None and self.roles.key is None
        if labelled and (change is not None or len(x) - len(words) < len(self._columns.numeric)):
            teacher.keys.note_unjoined(message, x)
        if words:
            self._columns.words.update(words)
        if change is not None:
            if learn and change.stale:
                learner.model.drop(features=change.stale)
                learner.steps = None
                if self.trace is not None:
                    self.trace.dropped()
            self._columns.adopt(change)
        if self.recent is not None:
            self.recent.append(x)
        if self._columns.suspects.open:
            self._columns.suspects.see(x)
        if self.watch.is_on:
            self.watch.see(message.record, x, bool(self._columns.grouped))
        if coder.onehot and not coder.keeps:
            kept = message.record.items()
            message.record = {name: value for name, value in kept if name not in shown} | binned
        elif message.cells:
            message.record.update(binned)
        else:
            # The record may be the caller's own dict.
            message.record = message.record | binned

    def _read(self, message: Message) -> tuple[dict[Any, Any], Any, list[Any], Change | None]:
        if message.error is not None:
            raise RecordError(message.error)
        if self.added and (clash := added.clash(self.added, (message.shape or message).record)):
            raise RecordError(clash)
        record, cells, columns, roles = message.record, message.cells, self._columns, self.roles
        if self._narrow.matters and not cells:
            record = self._narrow.widened(message, self.preview.narrow if self.preview else {})
        x: dict[Any, Any] = {}
        y = change = refusal = None
        rest = take_numbers(record, columns.numeric, cells, columns.notation.mark or "", x)
        words = []
        for name in rest:
            value = record[name]
            if name == roles.target:
                if not self._measured:
                    y = self._targets.labels.read(value, cells)
                elif self.reads_target:
                    change = change or self._intake.change(rest)
                    try:
                        y = columns.target(value, cells, change)
                    except RecordError as error:
                        refusal = refusal or error
            elif name in columns.textual and type(value) is str and columns.is_word(value):
                x[name] = value
                words.append(name)
            elif name in columns.grouped and type(value) is str and columns.is_word(value):
                x[name] = columns.categories.of_word(name, value, cells)
                words.append(name)
            elif roles.is_feature(name):
                change = change or self._intake.change(rest)
                try:
                    columns.read(name, value, cells, x, change)
                except RecordError as error:
                    refusal = refusal or error  # the other columns may have evidence too
                if not cells and isinstance(value, dict | list):
                    self.watch.nested(name, value, self.nested)
            elif roles.frozen and not self.reads_target and roles.is_wanted(name):
                self.watch.unlearned(name, value, cells, columns.kind(name))
        if refusal is not None:
            if self.carries_on and change is not None and not roles.frozen:
                columns.note_refusal(change)
                if isinstance(refusal, complaints.Misspelt) and self.preview is None:
                    columns.doubt_mark(refusal.value)
            raise refusal
        if self._missing.numbers:
            for name, value in x.items():
                if is_real(value) and value in self._missing.numbers:
                    x[name] = value if value in self._view.settings.of(name).special else None
        if self.coder.onehot and any("=" in str(name) for name in rest):
            numbers = {name for name, value in x.items() if is_real(value) or name in columns.grouped}
            if clash := self.coder.clash(rest, numbers):
                raise RecordError(clash)
        return x, y, words, change
