"""From the fields of a record to a model's features, label, key and time."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import msgpack

from streambin.core import target_checks, times
from streambin.core.values import is_missing, name_order
from streambin.errors import BadTimeError, MalformedRecordError, RecordError
from streambin.schema import absent_columns, complaints, names, paths
from streambin.schema.cells import take_numbers
from streambin.schema.columns import Change, Columns, WaitingRows
from streambin.schema.featureless import Featureless
from streambin.schema.field_limits import FieldLimits
from streambin.schema.group_fields import GroupFields
from streambin.schema.keys import Keys
from streambin.schema.kinds import NOMINAL, is_real
from streambin.schema.label_preview import LabelPreview
from streambin.schema.labels import Labels, meant
from streambin.schema.message import Declared, Message, declared
from streambin.schema.missing import Missing
from streambin.schema.narrow_floats import NarrowFloats
from streambin.schema.numerals import Notation
from streambin.schema.options import MAX_NEW_FIELDS
from streambin.schema.preview import LOOK_AHEAD_ROWS, Preview
from streambin.schema.roles import Roles
from streambin.schema.rows import LateLabel, Row, RowRun
from streambin.schema.time_column import TimeColumn
from streambin.schema.unbinned_notes import UnbinnedNotes
from streambin.schema.weights import Weights


class Reader:
    """Says which field of a record is a feature, the target, the key or the time, and reads each.

    No type is declared in a CSV file or on a queue, so the reader learns what each column holds from the
    values, and a checkpoint keeps that. It looks at the model through a view, and never changes it.

    Reading has two steps, so that a row which the model or the sink refuses leaves no trace: `read` returns
    the row with what it would change, and `accept` keeps that.

    Parameters
    ----------
    roles
        The columns that the user has named, with the options and the view of the model.
    saved
        What `state` returned at the last checkpoint.
    waiting
        The rows that wait for their labels, if there is a key.
    needed
        The columns that a source must have, each with the share of the learned rows that had it.
    """

    def __init__(
        self,
        roles: Roles,
        saved: dict[str, Any] | None = None,
        waiting: WaitingRows | None = None,
        needed: Mapping[Any, float] | None = None,
    ) -> None:
        options, view, remembered = roles.options, roles.view, saved or {}
        self.roles, self._view, self._options = roles, view, options
        self._waiting, self._needed = waiting, needed or {}
        self.nested = roles.nested
        self.preview: Preview | None = None
        """What the source has shown of itself."""
        self.names: list[Any] = []
        """The columns of its header, or of its first rows."""

        self._max_new_fields = options.max_new_fields
        if self._max_new_fields is None:
            self._max_new_fields = remembered.get("max_new_fields")
        self._spellings = list(dict.fromkeys([*remembered.get("missing", ()), *options.missing]))
        self.missing = Missing(self._spellings)
        self._given_notation = Notation.given(options.decimal)

        self.columns = Columns(roles, self.missing, self._given_notation, waiting)
        self.columns.restore(saved, reconsider=self._spellings != remembered.get("missing", []))
        self.labels = Labels(self.missing, view, strict=not roles.frozen, predicts=roles.predicts)
        self.labels.unlearned = dict(remembered.get("unlearned_labels", ()))
        for label in remembered.get("label_spellings", ()):
            self.labels.first_spelling(label)
        self.keys = Keys(roles, self.columns, self.labels, self.missing, waiting)
        self.times = TimeColumn(options.time_format, remembered.get("times"), self.missing)
        lacking = 0 if roles.frozen else remembered.get("rows_lacking_by", 0)
        self.groups = GroupFields(roles, self.missing, lacking)
        self.weights = Weights(roles, self.columns, self.missing)
        self.featureless = Featureless(roles, self.columns, self.missing)
        self.paths = paths.Paths(roles, self.columns)
        self.narrow = NarrowFloats(roles, self.missing)
        self.unbinned_notes = UnbinnedNotes(roles, is_new_job=saved is None)
        limit = MAX_NEW_FIELDS if self._max_new_fields is None else self._max_new_fields
        self._limits = FieldLimits(self.columns, view, limit)

        self._has_numeric_target = view.settings.numeric_target
        self._has_rules = view.settings.rules is not None
        waits_by_time = waiting is not None and waiting.is_timed
        self._needs_time = waits_by_time or (view.settings.timed and not roles.frozen)
        self.reads_time = waits_by_time or (view.settings.time is not None and not roles.frozen)

    def state(self) -> dict[str, Any]:
        """Return what a checkpoint keeps, as plain data."""
        roles = self.roles
        state = {"target": roles.target, "ignore": roles.ignore, "missing": self._spellings}
        state["max_new_fields"] = self._max_new_fields
        if self.nested:
            state["nested"] = True
        if roles.key is not None:
            state["key"] = roles.key
        if roles.weight is not None:
            state["weight"] = roles.weight
        if (time_form := self.times.state()) is not None:
            state["times"] = time_form
        if roles.chosen != frozenset(self._view.settings.features or ()):
            state["features"] = sorted(roles.chosen, key=name_order)
        if self.labels.unlearned:
            state["unlearned_labels"] = [list(pair) for pair in self.labels.unlearned.items()]
        if self._waiting is not None and (spellings := self.labels.unlearned_spellings()):
            state["label_spellings"] = spellings
        if self.groups.lacking:
            state["rows_lacking_by"] = self.groups.lacking
        return state | self.columns.state()

    def follow(self, earlier: "Reader") -> None:
        """Keep what the source has shown to the reader of this run's last model."""
        self.groups.note_met(earlier.groups.met)
        if not self.roles.frozen:  # The rest goes back with its checkpoint.
            return
        self.groups.lacking = earlier.groups.lacking
        columns, known = self.columns, earlier.columns.tallies
        awaited = [name for name in known if self.roles.awaits_bins(name) and self.roles.is_wanted(name)]
        if unknown := {name: known[name] for name in awaited if name not in columns.tallies}:
            columns.adopt(Change(columns.notation, unknown))

    # A source's first rows.

    def survey(self, preview: Preview, *, must_bin: bool = False, every_field: bool = False) -> None:
        """Check the names that the user gave, and settle from a source's first rows what they can settle.

        With `must_bin`, a file that has nothing to bin is refused. With `every_field`, a file of records is
        read to its end for the fields that its first rows lack.
        """
        self.preview, roles = preview, self.roles
        if self.nested:
            preview = self.paths.flat_preview(preview)
        else:
            paths.refuse_paths(preview, roles)
        sample = self._limits.admitted(preview)
        self.names = list(preview.header or dict.fromkeys(name for one in sample for name in one.record))
        only_labels = False
        if self.names:
            is_complete = preview.complete or preview.header is not None
            roles.match(dict.fromkeys(self.names), self._fields_of_a_row(sample), complete=is_complete)
            only_labels = self._are_labels(sample)
            self.groups.survey(self.names, complete=is_complete and not only_labels)
            if roles.by and preview.finished and preview.header is None:
                self.groups.survey_file(one.record for one in itertools.chain(sample, preview.later))
            absent_columns.check(preview, self.names, roles, self._needed, only_labels=only_labels)
        self.labels.declared = preview.declared.get(roles.target) == NOMINAL
        if self.learns_classes and self._view.settings.classes is None:
            LabelPreview(roles, self.missing, self.labels).check(preview)
        if self.reads_time:
            self.times.survey(preview, roles.time)
        later = self._limits.with_later_fields(preview.later, self.names) if every_field else []
        self.names = list(dict.fromkeys([*self.names, *(name for one in later for name in one.record)]))
        values = self._first_values(preview, sample + later, filter(roles.is_feature, self.names))
        cells = any(message.cells for message in preview.sample)
        self.columns.survey(preview, values, cells, self._given_notation)
        if preview.finished:  # How much a pipe has shown is a matter of timing, which must not decide.
            self.keys.survey(sample)
            if must_bin and sample and not only_labels:
                self.featureless.check_file(preview, sample)
                absent_columns.check_not_other_data(preview, self.names, roles)
        self.unbinned_notes.note_ids(sample)
        self.unbinned_notes.note_awaited(self.columns.numeric.intersection(self.names))
        self.unbinned_notes.survey(self.names, set(filter(self.columns.is_binned, self.names)))

    def _are_labels(self, sample: list[Message]) -> bool:
        """Tell whether most of a source's first messages are late labels."""
        if self._waiting is None or not all(self.roles.target in message.record for message in sample):
            return False
        return 2 * sum(map(self.is_late_label, sample)) > len(sample)

    def _fields_of_a_row(self, sample: list[Message]) -> set[Any]:
        """With a key, return the filled fields of the fullest message, which is surely a row and no label."""
        if self.roles.key is None:
            return set()
        is_missing = self.missing.value
        filled = ({name for name, value in one.record.items() if not is_missing(value)} for one in sample)
        return max(filled, key=len, default=set())

    def _first_values(
        self, preview: Preview, sample: list[Message], features: Iterable[Any]
    ) -> dict[Any, list[tuple[int, Any]]]:
        """Return each feature's values with their rows. One that has none in the sample gets its first."""
        values: dict[Any, list[tuple[int, Any]]] = {name: [] for name in features}
        for message in sample:
            for name, value in message.record.items():
                if name in values and not self.missing.value(value):
                    values[name].append((int(message.origin), value))
        known = preview.declared.keys() | self.columns.tallies.keys()
        empty = {name for name, column in values.items() if not column and name not in known}
        if not empty:
            return values
        for count, message in enumerate(preview.later, 1):
            for name in message.record.keys() & empty:
                if not self.missing.value(message.record[name]):
                    values[name].append((int(message.origin), message.record[name]))
                    empty.remove(name)
            if not empty or count == LOOK_AHEAD_ROWS:
                break
        return values

    def first_labels(self, preview: Preview) -> collections.Counter[Any]:
        """Count the labels of a source's first rows."""
        sample = (self.paths.flat_preview(preview) if self.nested else preview).sample
        values = (message.record.get(self.roles.target) for message in sample)
        texts = (str(value) for value in values if not self.missing.value(value))
        return collections.Counter(meant(text, ()) for text in texts)

    @property
    def learns_classes(self) -> bool:
        return self.roles.target is not None and not (self.roles.frozen or self._has_numeric_target)

    @property
    def reads_plainly(self) -> bool:
        """Whether a row of numbers is read as it stands, with no time, group or weight, and no note due."""
        roles = self.roles
        if self.nested or self.reads_time or roles.by or roles.weighs or roles.predicts:
            return False
        if self._has_numeric_target or self.narrow.matters:  # as they do with rules and sentinels
            return False
        return not (self.featureless.is_on or self.unbinned_notes.is_on)

    # One record.

    def read(self, message: Message) -> Row | LateLabel:
        """Return what a record holds, or raise RecordError. A nested one is flattened in place.

        All that is kept of a bad record is that a numeric column held something else.
        """
        if self.nested or message.error is not None:
            self._checked_and_flat(message)
        if self._waiting is not None and (key := self.keys.of_label(message)) is not None:
            return LateLabel(key, self._late_label(message))
        if self.roles.by:
            row = self._read_with_group(message)
            if self.groups.lacking:
                self.groups.check_not_vanished(message.record)
        else:
            row = self.read_values(message, counts_refusal=self._options.sets_aside)
        if self.roles.weighs:
            self._weigh(row, message)
        if self._has_rules:
            row.to_bin, row.rare = self.columns.identifiers_apart(row.values)
        if self.reads_time:
            row.to_learn = row.to_learn | {self._view.settings.time: self.time_of(message)}
        if self._waiting is not None:
            row.key = self.keys.read(message.record)
            if row.key is None or self._waiting.has_row(row.key):
                self.keys.note_row(message, row.key)
        return row

    def _read_with_group(self, message: Message) -> Row:
        # The group comes first, since it may show that a field which looks like a feature is one of `by`.
        group = self.groups.read(message.record)
        row = self.read_values(message, counts_refusal=self._options.sets_aside)
        if group:
            row.group, row.to_learn = group, row.to_learn | group
        return row

    def _weigh(self, row: Row, message: Message) -> None:
        row.weight, change = self.weights.read(message)
        if change is not None and change.notation != self.columns.notation:
            if row.change is None:
                row.change = change
            elif row.change.notation.mark is None:
                row.change.notation = change.notation
        if not row.weight and self._waiting is None:
            row.label = None  # It must not bring a class.

    def accept(self, row: Row, message: Message) -> None:
        """Keep what a row has shown about its columns, now that the model has taken it."""
        columns, values = self.columns, row.values
        if row.group is not None:
            if self.groups.unmet:
                self.groups.see(message.record)
            if None in row.group.values():
                self.groups.note_none(message.record, row.group)
            else:
                self.groups.lacking = 0
        if row.label is not None and self._waiting is None:
            lacks_numbers = len(values) - len(row.words) < len(columns.numeric)
            if (row.change is not None or lacks_numbers) and not self.roles.frozen:
                self.keys.note_unjoined(message, values)
        for name in row.words:
            columns.words[name] = columns.words.get(name, 0) + 1
        if row.change is not None:
            columns.adopt(row.change)
            if self._options.subscribes:
                self.unbinned_notes.note_awaited(columns.numeric.intersection(row.change.tallies))
        if self.reads_time and self.times.form is None:
            self.times.see(message.record.get(self.roles.time))
        if columns.suspects.open:
            columns.suspects.see(values)
        if self.featureless.is_on:
            self.featureless.see(message)
        if self.unbinned_notes.is_on:
            self.unbinned_notes.see(message, values, bool(columns.grouped))

    def accept_run(self, run: RowRun) -> None:
        self.groups.lacking = 0
        self.columns.count_words(run.words)
        self.columns.tallies.update(run.tallies)

    def read_unlearned(self, message: Message) -> Row:
        """Read and accept a row that no model is to learn. It needs no key and no time."""
        row = self._read_with_group(self._checked_and_flat(message))
        if self.roles.weighs:
            self._weigh(row, message)
        if self.groups.unmet:
            self.groups.see(message.record)
        self.columns.count_words(dict.fromkeys(row.words, 1))
        if row.change is not None:
            self.columns.adopt(row.change)
        self.columns.unlearned.update(row.values.keys() & self.columns.numeric)
        return row

    def is_late_label(self, message: Message) -> bool:
        """Tell whether a message is the label of another, and leave it as it is."""
        if self._waiting is None:
            return False
        if self.nested:
            message = self.paths.flatten(dataclasses.replace(message))
        try:
            return message.error is None and self.keys.of_label(message) is not None
        except RecordError:
            return False

    def _checked_and_flat(self, message: Message) -> Message:
        if self.nested:
            self.paths.flatten(message)
        if message.error is not None:
            raise MalformedRecordError(message.error)
        return message

    def read_values(self, message: Message, *, counts_refusal: bool = False) -> Row:
        """Read the features and the label of a flat record.

        With `counts_refusal`, a refused record still counts as evidence that a column was misjudged.
        """
        record, cells, columns, roles = message.record, message.cells, self.columns, self.roles
        if self.narrow.matters and not cells:
            record = self.narrow.widened(message, self.preview.narrow if self.preview else {})
        values: dict[Any, Any] = {}
        words: list[Any] = []
        label = change = refusal = None
        # Most fields are plain numbers, which a compiled loop takes. The others are looked at one by one.
        # A word in a column of text is nothing new, so it needs no `Change`.
        others = take_numbers(record, columns.numeric, cells, columns.notation.mark or "", values)
        for name in others:
            value = record[name]
            if name == roles.target and not self._has_numeric_target:
                label = self.labels.read(value, cells)
            elif name == roles.key:
                continue
            elif name in columns.textual and type(value) is str and columns.is_word(value):
                values[name] = value
                words.append(name)
            elif name in columns.grouped and type(value) is str and columns.is_word(value):
                values[name] = columns.categories.of_word(name, value, cells)
                words.append(name)
            elif roles.is_feature(name) or (name == roles.target and not self._options.only_bins):
                if (kind := declared(message, name)) and self._is_passed_over(name, value, kind):
                    continue
                if change is None:
                    self._limits.check(others)
                    change = Change(columns.notation, {})
                try:
                    if name == roles.target:
                        label = columns.read_target(value, cells, change)
                    else:
                        columns.read(name, value, cells, values, change)
                except RecordError as error:
                    refusal = refusal or error  # Read on, since the other columns may have evidence too.
                if not cells and name != roles.target and isinstance(value, dict | list):
                    self.unbinned_notes.nested(name, value, self.nested)
            elif type(value) is str and roles.predicts_from_words(name) and columns.is_word(value):
                values[name] = value
            elif self._options.only_bins and roles.is_wanted(name):
                self.unbinned_notes.unlearned(name, value, cells, columns.kind(name))
        if refusal is not None:
            if counts_refusal and change is not None and not roles.frozen:
                self._count_refusal(change, refusal)
            raise refusal
        if self.missing.numbers:
            self._blank_sentinels(values)
        to_learn = self._with_categories(message, values) if roles.predicts and columns.textual else values
        return Row(values, values, to_learn, label, words, change)

    def _is_passed_over(self, name: Any, value: Any, kind: Declared) -> bool:
        """Tell whether a field's declared type leaves nothing to read, unless the user has asked for it."""
        wish = self.columns.categories.wish(name)
        if wish is True or name in self.roles.chosen or name == self.roles.target:
            return False
        if kind is Declared.TEXT:
            return not wish and self.missing.value(value)
        return kind is Declared.NO_FEATURE or (kind is Declared.PARTS and value is None)

    def _count_refusal(self, change: Change, refusal: RecordError) -> None:
        """If most rows are refused for one reason, it is the reader that is wrong, and it must learn so."""
        self.columns.note_refusal(change)
        if isinstance(refusal, complaints.DecimalMarkError) and self.preview is None:
            self.columns.doubt_mark(refusal.value)

    def _blank_sentinels(self, values: dict[Any, Any]) -> None:
        """Make missing the numbers that stand for that, such as -999, unless a rule gives them a bin."""
        for name, value in values.items():
            is_sentinel = is_real(value) and value in self.missing.numbers
            if is_sentinel and value not in self._view.settings.of(name).special:
                values[name] = None

    def _with_categories(self, message: Message, values: dict[Any, Any]) -> dict[Any, Any]:
        """Return the values with the text as a classifier needs it: as categories, gaps included."""
        categories, found = self.columns.categories, dict(values)
        for name, value in message.record.items():
            if name not in self.columns.textual:
                continue
            if categories.is_missing(name, value, message.cells, declared=False):
                if name in self._view.text:  # Before its first word, the bins would take it for a number.
                    found[name] = None
            elif isinstance(value, str):
                found[name] = categories.of_word(name, value, message.cells)
        return found

    def time_of(self, message: Message) -> float:
        """Return a record's time in seconds, or NaN if it is missing."""
        name = self.roles.time
        value: Any = message.record.get(name)
        if (
            self.times.form == times.SECONDS
            and type(value) in (float, int)
            and abs(value) < times.MAX_SECONDS
        ):
            return float(value)
        if isinstance(value, msgpack.Timestamp):
            return float(value.to_unix())
        if self._needs_time and name not in message.record:
            hint = names.hint(name, message.record)
            raise BadTimeError(f"the time {names.shown(name)} is not one of its fields{hint}")
        return self.times.read(value, name, decimal_comma=message.cells and self.columns.notation.mark == ",")

    def _late_label(self, message: Message) -> Any:
        value = message.record.get(self.roles.target)
        if self._has_numeric_target:
            label = self.columns.read_target(value, message.cells, Change(self.columns.notation, {}))
        else:
            label = self.labels.read(value, message.cells)
        if type(label) not in (int, bool, str) and is_missing(label):
            self.keys.note_empty(message.record)
        return label

    # The end of a run.

    def check_at_end(self) -> None:
        """Refuse, at the end of a source, what reading ahead could not show."""
        self.featureless.check_at_end()
        settings, classes = self._view.settings, self._view.classes
        if self.learns_classes:
            if self.roles.needs_classes and self.labels.read_as_missing and settings.classes is None:
                target_checks.check_missing_class(classes, self.labels.read_as_missing)
            target_checks.check_event(settings.event, classes, more_to_come=True)

    def finish(self) -> None:
        """Give the notes that a short run has not come to, or refuse it if no row had a group."""
        self.groups.finish()
        self.unbinned_notes.finish()
        self.columns.suspects.finish()
