"""What is known of a job's columns: which hold numbers, and how those are written."""

import collections
import dataclasses
import itertools
from collections.abc import Collection, Mapping
from typing import Any, Protocol

from streambin.core.keys import canonical
from streambin.core.limits import MAX_FEATURES, MAX_TARGET, USUAL_CATEGORIES
from streambin.core.values import as_name, as_number, name_order
from streambin.errors import RecordError
from streambin.schema import complaints, kinds, labels, numerals, suspects
from streambin.schema.categories import IDENTIFIERS, REPEATING, CategoryStyles, are_dates
from streambin.schema.kinds import CODE, NOMINAL, NUMBER, TEXT, Tally, is_real
from streambin.schema.missing import Missing
from streambin.schema.numerals import Notation
from streambin.schema.preview import Preview
from streambin.schema.roles import Roles

# With names that a model would take, this many columns always fit in a checkpoint.
MAX_COLUMNS = MAX_FEATURES
# The most evidence that a text column keeps when its words may have been a spelling of missing.
_DOUBTED_WORDS = 20
_CACHED_WORDS = 4096
_LONGEST_CACHED_WORD = 100
# Rows after the sample that are read to tell thousands of categories from identifiers.
_FURTHER_ROWS = 2 * USUAL_CATEGORIES


class WaitingRows(Protocol):
    """What a reader may ask about the rows that wait for their labels."""

    seen: int
    """How many rows have come."""
    asked: int
    """How many of them needed a label from another message."""

    @property
    def is_timed(self) -> bool:
        """Whether they wait for a length of time, and not for a number of rows."""

    @property
    def n_rows(self) -> int: ...

    def has_row(self, key: str) -> bool: ...

    def had_label(self, key: str) -> bool | None:
        """Tell whether a row that waits no more has had a label. Return None if no such row is remembered."""

    def holding(self, name: Any) -> int:
        """Return how many of the rows have a feature."""


@dataclasses.dataclass(slots=True)
class Change:
    """What one record would change. Reading only fills this in, so a bad record leaves no trace."""

    notation: Notation
    tallies: dict[Any, Tally]
    stale: tuple[Any, ...] = ()
    """Features that the model must forget, since it has them as numbers and they are not, or the reverse."""
    retyped: tuple[Any, ...] = ()
    """Columns that turn from numbers to text or back, which the waiting rows must forget."""


class Columns:
    """The kind of each column, which follows the bulk of its values, and the decimal mark of its numbers.

    Letting the first value decide would be simpler, but then one stray word would leave a column unbinned for
    good. So each column has a `Tally` of the evidence, and changes its kind when that is overturned. The
    price is that a column can change its kind in the middle of a stream, and must then be learned afresh.

    A feature's kind puts it in at most one of the sets `numeric`, `textual` and `grouped`, by which the loop
    over a record finds the usual cases quickly.
    """

    def __init__(
        self, roles: Roles, missing: Missing, notation: Notation, waiting: WaitingRows | None
    ) -> None:
        self._roles, self._view, self._missing, self._waiting = roles, roles.view, missing, waiting
        self.tallies: dict[Any, Tally] = {}
        """A column is absent until it has had a value."""
        self.words: dict[Any, int] = {}
        """How many words each text column has held that its tally lacks, since this is much faster."""
        self.unlearned = collections.Counter[Any]()
        """How many numbers of each column were read for no model."""
        self.numeric: set[Any] = set()
        self.textual: set[Any] = set()
        """The features of text that passes through."""
        self.grouped: set[Any] = set()
        """The categorical features."""
        self.identifiers: set[Any] = set()
        """Those of them that the model learns, to judge for itself, while the output keeps their values."""
        self.categories = CategoryStyles(missing, roles.view)
        self.suspects = suspects.Suspects(roles)
        self.notation = notation
        self._mark_lead = -roles.view.rows
        """Added to the model's rows, those read with this decimal mark less those refused for it."""
        self._declared: Mapping[Any, str] = {}
        self._opaque: Collection[Any] = ()
        self._unsurveyed: set[Any] = set()
        """The columns whose kind was given with no evidence, which a source's first rows may overrule."""
        self._known_words: set[str] = set()
        self._verdicts_at, self._taken_for_identifiers = 0, list[Any]()

    # Checkpoints.

    def restore(self, saved: dict[str, Any] | None, *, reconsider: bool) -> None:
        """Take up what `state` returned. With `reconsider`, text columns keep little of their evidence."""
        view, roles, remembered = self._view, self._roles, saved or {}
        self.categories.restore(remembered.get("categories", ()))
        self._unsurveyed = set(remembered.get("unsurveyed", ()))
        tallies = {name: Tally(*fields) for name, *fields in remembered.get("kinds", ())}
        for name, tally in tallies.items():
            if reconsider and tally.kind != NUMBER:
                tallies[name] = Tally(tally.kind, min(_DOUBTED_WORDS, tally.own))
        # The model may have learned in Python, where no reader took notes.
        for name in sorted(view.numeric, key=name_order):
            if view.count(name):
                tallies.setdefault(name, Tally(NOMINAL if view.is_categorical(name) else NUMBER))
        if roles.frozen:
            for name in sorted(filter(roles.is_feature, view.text), key=name_order):
                tallies.setdefault(name, Tally(TEXT))
        # Columns that are not binned are forgotten, to start afresh if they ever are.
        self._set_kinds({name: tally for name, tally in tallies.items() if roles.is_wanted(name)})
        now_numeric = [name for name in self.tallies if self._asked(name) == NUMBER != self.kind(name)]
        self._set_kinds(dict.fromkeys(now_numeric, Tally(NUMBER)))
        if saved is not None:
            self._mark_lead = saved.get("mark_lead", 0)
            if not self.notation.mark:
                self.notation = Notation(*saved["notation"])

    def state(self) -> dict[str, Any]:
        self._add_words(list(self.words))
        state: dict[str, Any] = {}
        categorical = self.grouped | self.textual if self._roles.predicts else self.grouped
        if styled := sorted(categorical.intersection(self.categories.styles), key=name_order):
            state["categories"] = [[name, self.categories.styles[name]] for name in styled]
        state["kinds"] = [[name, *tally] for name, tally in self.tallies.items()]
        state["notation"] = [self.notation.mark, self.notation.grouped]
        state["mark_lead"] = self._mark_lead
        return state

    # What is known.

    def kind(self, name: Any) -> str:
        """Return a column's kind. One with no value so far gives the missing bin, as a numeric one does."""
        if name in self.tallies:
            return self.tallies[name].kind
        return self._asked(name) or NUMBER

    def is_binned(self, name: Any) -> bool:
        """Tell whether the output has a bin in place of this column, as far as the reader decides that."""
        if not self._roles.is_feature(name):
            return False
        return self.kind(name) == NUMBER or (
            bool(self.categories.wish(name)) and name not in self.identifiers
        )

    def gives_bins(self, name: Any) -> bool:
        """Tell the same, with the model's verdict on identifiers taken into account."""
        is_repeating = self.categories.styles.get(name) == REPEATING
        return self.is_binned(name) and (is_repeating or not self._view.is_identifier(name))

    def is_new(self, name: Any) -> bool:
        return name not in self.tallies and name not in self._view.numeric and self._roles.is_feature(name)

    def is_word(self, text: str) -> bool:
        """Tell whether `text` is neither missing nor anything like a number."""
        if text in self._known_words:
            return True
        if self._missing.value(text) or numerals.resembles_number(text):
            return False
        if len(self._known_words) < _CACHED_WORDS and len(text) < _LONGEST_CACHED_WORD:
            self._known_words.add(text)
        return True

    def taken_for_identifiers(self) -> list[Any]:
        """Return the features that the reader takes for categories, and the model for identifiers."""
        if self._view.refreshes != self._verdicts_at:  # The model judges only when it refreshes.
            self._verdicts_at = self._view.refreshes
            found = filter(self._view.is_identifier, self.grouped - self.identifiers)
            self._taken_for_identifiers = sorted(found, key=str)
        return self._taken_for_identifiers

    def open_to_verdict(self) -> list[Any]:
        """Return the features that a refresh could add to those."""
        if self._roles.frozen:
            return []
        return [name for name in self.grouped - self.identifiers if self.categories.wish(name) == "auto"]

    def identifiers_apart(self, values: dict[Any, Any]) -> tuple[dict[Any, Any], list[Any]]:
        """Return a row's values without the identifiers, and the features that must give their rare bin."""
        rare = []
        for name in self.taken_for_identifiers():
            if name not in values:
                continue
            if self.categories.styles.get(name) != REPEATING:
                self._roles.warn(name, complaints.late_identifiers(name))
            elif self._view.is_identifier(name):
                # The column must hold bins in every row, so until the model sees values repeat they are rare.
                rare.append(name)
        if self.identifiers:
            values = {name: value for name, value in values.items() if name not in self.identifiers}
        return values, rare

    def _asked(self, name: Any) -> str | None:
        """Return the kind that the user's options give a column, whatever it holds."""
        wish = self.categories.wish(name)
        if wish is True:
            return NOMINAL
        if name in self._roles.cut:
            return NUMBER
        # Text that a classifier has learned stays text, or a job that left it out could never have it back.
        is_learned_text = self._roles.predicts and name in self._view.text
        return NUMBER if name in self._roles.chosen and not (wish or is_learned_text) else None

    def is_fixed(self, name: Any) -> bool:
        """Tell whether no value can change the kind of a column that has had one."""
        if self.tallies[name].kind == NOMINAL or (self._roles.frozen and not self._roles.awaits_bins(name)):
            return True
        return name in self._declared or self._asked(name) is not None

    def only_weighs_codes(self, name: Any) -> bool:
        """Tell whether a column holds codes, such as postal ones, whose values only add evidence."""
        if self.kind(name) != CODE or self.categories.wish(name) or self._model_has_numbers(name):
            return False
        return self._roles.has_warned(name)

    def _count(self, name: Any) -> int:
        """Return how many numbers of a column were learned, or wait to be."""
        if self._waiting is not None and name in self.numeric:
            return self._view.count(name) + self._waiting.holding(name)
        return self._view.count(name)

    def _model_has_numbers(self, name: Any) -> bool:
        """Tell whether the model takes nothing but numbers for this column."""
        if self.categories.wish(name):
            return bool(self._view.count(name)) and not self._view.is_categorical(name)
        return self._view.is_numeric(name)

    # A source's first rows.

    def survey(
        self, preview: Preview, values: dict[Any, list[tuple[int, Any]]], cells: bool, given: Notation
    ) -> None:
        """Settle what a source's first `values`, each with its row and none of them missing, can settle."""
        self._declared, self._opaque = preview.declared, preview.opaque
        self._add_words(list(self.words))
        columns = {name: [value for _, value in rows] for name, rows in values.items()}
        found = self._survey_kinds(preview, values, cells)
        categorical = [name for name in found if found[name].kind != NUMBER and self.categories.wish(name)]
        self._survey_categories({name: list(columns[name]) for name in categorical}, preview, cells)
        self._announce(found)
        self._set_kinds(found)
        self.textual.difference_update(preview.opaque)
        if self._roles.predicts:
            for name in self.textual.intersection(columns):
                self.categories.survey(name, columns[name], cells)
        numbers = [value for name in columns if name in self.numeric for value in columns[name]]
        if self._view.settings.numeric_target:
            numbers += [message.record.get(self._roles.target) for message in preview.sample]
        self._survey_notation(preview, [number for number in numbers if isinstance(number, str)], given)

    def _survey_kinds(
        self, preview: Preview, values: dict[Any, list[tuple[int, Any]]], cells: bool
    ) -> dict[Any, Tally]:
        found = {}
        for name, rows in values.items():
            known, asked = self.tallies.get(name), self._asked(name)
            # Rows that were read have had their say, and must not bring back a kind that was dropped.
            if preview.resumed and name not in self._unsurveyed:
                rows = [] if known else [row for row in rows if row[0] > preview.read_to]
            if asked or (name in preview.declared and known is None):
                found[name] = known or Tally(asked or preview.declared[name])
            elif rows and not (known and self.is_fixed(name)):
                found[name] = kinds.surveyed([value for _, value in rows], cells, known, self._count(name))
        new = [name for name in found if name not in self.tallies]
        for place, name in enumerate(new, len(self.tallies)):
            if place >= MAX_COLUMNS or not _is_storable(name):
                del found[name]  # The records that hold it will be refused.
        return found

    def _survey_categories(self, columns: dict[Any, list[Any]], preview: Preview, cells: bool) -> None:
        in_doubt = [name for name, values in columns.items() if self.categories.is_in_doubt(name, values)]
        if in_doubt:
            for message in itertools.islice(preview.later, _FURTHER_ROWS):
                for name in in_doubt:
                    if not self._missing.value(value := message.record.get(name)):
                        columns[name].append(value)
        for name, values in columns.items():
            self.categories.survey(name, values, cells)
            is_news = name not in self.identifiers and not self._roles.options.lists_left_out
            if is_news and self.categories.styles.get(name) == IDENTIFIERS:
                self._roles.warn(name, complaints.DATES if are_dates(values) else complaints.IDENTIFIERS)

    def _survey_notation(self, preview: Preview, numbers: list[str], given: Notation) -> None:
        """The decimal mark belongs to the file, and not to the model, so another file starts afresh."""
        seen = dataclasses.replace(given, wary=preview.wary).after(numbers)
        keeps_mark = preview.resumed and self.notation.mark and seen.mark in (None, self.notation.mark)
        if not keeps_mark:
            self.notation = seen

    # One value.

    def read(self, name: Any, value: Any, cells: bool, values: dict[Any, Any], change: Change) -> None:
        """Put a value that is not a plain number or word into `values`, or leave it out to pass through."""
        wish, is_numeric = self.categories.wish(name), self.kind(name) == NUMBER
        if wish and not is_numeric:
            is_missing = self.categories.is_missing(name, value, cells, name in self._declared)
        else:
            is_missing = self._missing.value(value)
        if is_missing:
            if wish or is_numeric:
                values[name] = None
            return
        tally = self._weigh(name, value, cells, change)
        if tally.kind == NUMBER:
            values[name] = value if is_real(value) else self._read_number(name, value, cells, change)
            if wish and self._view.is_categorical(name):
                change.stale += (name,)
        elif self._model_has_numbers(name):
            change.stale += (name,)
        elif not wish:
            self._read_text(name, value, cells, tally, values)
        elif self._view.is_categorical(name) or isinstance(value, str | bool) or is_real(value):
            values[name] = self.categories.read(name, value, cells, change.notation)

    def _weigh(self, name: Any, value: Any, cells: bool, change: Change) -> Tally:
        """Return a column's tally with one more value counted, and note it in `change` if it differs."""
        if name in self.words:
            self._add_words([name])
        known = self.tallies.get(name)
        if known is None:
            as_name(name, "a field's name")
            asked = self._asked(name)
            tally = Tally(asked) if asked else kinds.first(value, cells)
            if tally.kind != NUMBER and name in self._view.numeric and not self.categories.wish(name):
                self._roles.warn(name, complaints.late_text(name))
        elif self.is_fixed(name):
            return known
        else:
            learned = self._count(name) + self.unlearned[name] if known.kind == NUMBER else 0
            tally = known.after(value, cells, learned)
            if (tally.kind == NUMBER) != (known.kind == NUMBER):
                change.retyped += (name,)
        if tally is not known:
            change.tallies[name] = tally
        return tally

    def after_codes(self, name: Any, cells: list[str]) -> Tally | None:
        """Return the tally of a column of codes after these cells, or None if they change its kind."""
        if name in self.words:
            self._add_words([name])
        tally = self.tallies[name]
        if self.is_fixed(name):
            return tally
        for cell in cells:
            if not self._missing.value(cell):
                tally = tally.after(cell, True, 0)
                if tally.kind != CODE:
                    return None
        return tally

    def _read_text(self, name: Any, value: Any, cells: bool, tally: Tally, values: dict[Any, Any]) -> None:
        """Read a value of a column that passes through. One that is like a number is kept from the model."""
        if name in self._opaque:
            return
        if isinstance(value, str):
            is_like_a_number = tally.kind == CODE or numerals.resembles_number(value)
        else:
            is_like_a_number = is_real(value)
        if self._roles.predicts and name in self.textual and is_real(value):
            values[name] = str(canonical(value))  # the category as a text file has it, and no measurement
        elif is_like_a_number:
            if tally.kind != NOMINAL and not self._roles.has_warned(name):
                self._roles.warn(name, complaints.unbinned(name, value, code=tally.kind == CODE, cells=cells))
        elif isinstance(value, str | bool):
            values[name] = value

    def _read_number(self, name: Any, value: Any, cells: bool, change: Change) -> float:
        if not (isinstance(value, str) and numerals.is_number(value)):
            raise complaints.not_a_number(name, value)
        is_asked = name in self._roles.chosen or name in self._roles.cut or name in self._declared
        if not is_asked and (not cells or numerals.is_code(value)):
            raise complaints.number_as_text(name, value)
        return _in_notation(name, value, change)

    def read_numeral(self, name: Any, text: str, change: Change) -> float:
        """Read a number that is no feature, with the source's decimal mark."""
        return _in_notation(name, text, change)

    def read_target(self, value: Any, cells: bool, change: Change) -> float | None:
        """Read a numeric target."""
        name = self._roles.target
        if self._missing.value(value):
            return None
        if isinstance(value, str) and numerals.is_number(value):
            value = _in_notation(name, value, change)
        elif cells and isinstance(value, str):
            value = labels.meant(value, ())  # true and false
        number = float(value) if isinstance(value, bool) else as_number(value)
        if number is None or abs(number) > MAX_TARGET:
            raise complaints.bad_target(name, value)
        return None if number in self._missing.numbers else number

    # Keeping what records have shown.

    def adopt(self, change: Change) -> None:
        """Keep what a good record has shown."""
        if change.notation.mark != self.notation.mark:
            self._mark_lead = 1 - self._view.rows
        self.notation = change.notation
        for name, tally in change.tallies.items():
            if name in self.tallies and self.kind(name) == tally.kind and name not in change.stale:
                self.tallies[name] = tally
            else:
                self._announce({name: tally})
                self._set_kinds({name: tally})

    def count_words(self, counts: Mapping[Any, int]) -> None:
        for name, count in counts.items():
            self.words[name] = self.words.get(name, 0) + count

    def note_refusal(self, change: Change) -> None:
        """Count the values for which a record was set aside, and nothing else that it held."""
        for name, tally in change.tallies.items():
            if name in self.numeric and tally.kind == NUMBER:
                self.tallies[name] = tally

    def doubt_mark(self, value: str) -> None:
        """Count a number that was refused for its decimal mark, and change marks if most rows are."""
        other = Notation().after([value])
        if not self.notation.grouped and other.mark not in (None, self.notation.mark):
            self._mark_lead -= 1
            if self._view.rows + self._mark_lead <= 0:
                self.notation, self._mark_lead = Notation(), 0

    def _add_words(self, names: list[Any]) -> None:
        for name in names:
            tally = self.tallies[name]
            self.tallies[name] = tally._replace(own=tally.own + self.words.pop(name))

    def _announce(self, tallies: Mapping[Any, Tally]) -> None:
        """Say which columns turn from numbers to text, or back."""
        if self._roles.options.settles_kinds:
            return
        for name, tally in tallies.items():
            if name in self.tallies and (tally.kind == NUMBER) != (self.kind(name) == NUMBER):
                problem = complaints.changed(tally.kind == NUMBER, bool(self.categories.wish(name)))
                self._roles.warn(name, problem, topic=tally.kind)

    def _set_kinds(self, tallies: Mapping[Any, Tally]) -> None:
        self.tallies.update(tallies)
        for name, tally in tallies.items():
            for held in (self.numeric, self.textual, self.grouped, self.identifiers):
                held.discard(name)
            if not self._roles.is_feature(name):
                continue
            if tally.kind == NUMBER:
                self.numeric.add(name)
                self.categories.styles.pop(name, None)
                # A field is judged once in a job's life.
                if self._view.count(name) < suspects.VALUES or name in self._unsurveyed:
                    self.suspects.meet(name)
            elif self.categories.wish(name):
                if self.categories.is_kept(name, self._roles.frozen):
                    self.identifiers.add(name)
                if not self._model_has_numbers(name):
                    self.grouped.add(name)
            elif tally.kind != CODE and not self._view.is_numeric(name):
                self.textual.add(name)


def named(saved: dict[str, Any]) -> list[Any]:
    """Return the columns in what `Columns.state` returned."""
    return [name for name, *_ in saved["kinds"]]


def forget(saved: dict[str, Any], names: Collection[Any]) -> None:
    """Take columns out of what `Columns.state` returned."""
    for key in saved.keys() & {"kinds", "categories"}:
        saved[key] = [entry for entry in saved[key] if entry[0] not in names]


def _in_notation(name: Any, value: str, change: Change) -> float:
    change.notation = change.notation.after([value])
    try:
        return change.notation.read(value)
    except ValueError as doubt:
        raise complaints.doubtful_mark(name, value, str(doubt)) from None


def _is_storable(name: Any) -> bool:
    try:
        as_name(name, "")
    except RecordError:
        return False
    return True
