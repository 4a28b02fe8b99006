"""What is known of a job's columns: which hold numbers, and how those are written."""

import collections
import dataclasses
import itertools
from collections.abc import Collection, Mapping
from typing import Any

from streambin.core.keys import canonical
from streambin.core.limits import MAX_FEATURES, MAX_TARGET, USUAL_CATEGORIES
from streambin.core.values import as_name, as_number, name_order
from streambin.core.views import View
from streambin.errors import RecordError
from streambin.pipeline.waiting import Waiting
from streambin.schema import complaints, kinds, labels, numerals
from streambin.schema.categories import IDENTIFIERS, Categories, are_dates
from streambin.schema.kinds import CODE, TEXT, Tally, is_real
from streambin.schema.kinds import NOMINAL as NOMINAL
from streambin.schema.kinds import NUMBER as NUMBER
from streambin.schema.missing import Missing
from streambin.schema.numerals import Notation
from streambin.schema.preview import Preview
from streambin.schema.roles import Roles
from streambin.schema.suspects import VALUES, Suspects

# With names that a model would take, this many columns always fit in a checkpoint.
MAX_COLUMNS = MAX_FEATURES
# The evidence credited to a text column when it is unknown, or may have been a spelling of missing.
_BENEFIT = 20
_CACHED = 4096
# Rows after the sample that are read to tell thousands of categories from identifiers.
_FURTHER_ROWS = 2 * USUAL_CATEGORIES


@dataclasses.dataclass(slots=True)
class Change:
    """What one record would change. Reading only fills this in, so a bad record leaves no trace."""

    notation: Notation
    tallies: dict[Any, Tally]
    stale: tuple[Any, ...] = ()
    """Text columns that the model still has as numeric, and numeric ones that it has as categorical."""


class Columns:
    def __init__(self, roles: Roles, missing: Missing, notation: Notation, view: View) -> None:
        self._roles, self._missing, self._view = roles, missing, view
        self.suspects = Suspects(roles)
        self._declared: Mapping[Any, str] = {}
        self.tallies: dict[Any, Tally] = {}
        """A column is absent until it has had a value."""
        self.numeric: set[Any] = set()
        """The numeric features."""
        self.textual: set[Any] = set()
        """The text features, which the model knows as such."""
        self.grouped: set[Any] = set()
        """The categorical features."""
        self.identifiers: set[Any] = set()
        """Those of them that the model learns, to judge for itself, while the output keeps their values."""
        self.categories = Categories(missing, view)
        self.words = collections.Counter[Any]()
        """How many words each text column has held that its tally lacks, since a counter is much faster."""
        self._plain: set[str] = set()
        self.notation = notation
        self.uncounted: set[Any] = set()
        """The columns whose kind a checkpoint of the first release gave, with no evidence."""
        self.unlearned = collections.Counter[Any]()
        """How many numbers of each column were read for no model."""
        self.waiting: Waiting | None = None
        self._mark_lead = -view.rows
        """Added to the model's rows, those read with this decimal mark less those refused for it."""

    def restore(self, saved: dict[str, Any] | None, *, reconsider: bool) -> None:
        """Take up what `state` returned. With `reconsider`, text columns keep little of their evidence."""
        view = self._view
        self.categories.restore(saved.get("categories", ()) if saved else ())
        tallies = {}
        for name, kind, *counts in saved["kinds"] if saved else ():
            kind = kind if kind in (NUMBER, CODE, NOMINAL) else TEXT
            tallies[name] = Tally(kind, *counts)
            if kind != NUMBER and (reconsider or not counts):
                tallies[name] = Tally(kind, min(_BENEFIT, counts[0] if counts else view.rows))
            if not counts and kind == NUMBER and view.count(name) == 1 and view.rows > _BENEFIT:
                # The first release took a column for numeric at one number, whatever came before it.
                tallies[name] = Tally(NUMBER, own=-1)
            if not counts:
                self.uncounted.add(name)
        tallies |= {
            name: Tally(NOMINAL if view.is_categorical(name) else NUMBER)
            for name in sorted(view.numeric, key=name_order)
            if view.count(name) and name not in tallies
        }
        for name in sorted(filter(self._roles.is_feature, view.text), key=name_order) * self._roles.frozen:
            tallies.setdefault(name, Tally(TEXT))
        # Columns that are not binned are forgotten, to start afresh if they ever are.
        self._update({name: tally for name, tally in tallies.items() if self._roles.is_wanted(name)})
        self._update(
            {name: Tally(NUMBER) for name in self.tallies if self._asked(name) == NUMBER != self.kind(name)}
        )
        if saved is not None:
            self._mark_lead = saved.get("mark_lead", 0)
            self.notation = self.notation if self.notation.mark else Notation(*saved["notation"])

    def state(self) -> dict[str, Any]:
        self._add_words(list(self.words))
        read = self.grouped | self.textual if self._roles.predicts else self.grouped
        styles = [[name, style] for name, style in self.categories.styles.items() if name in read]
        return ({"categories": sorted(styles, key=lambda pair: name_order(pair[0]))} if styles else {}) | {
            "kinds": [[name, *tally] for name, tally in self.tallies.items()],
            "notation": [self.notation.mark, self.notation.grouped],
            "mark_lead": self._mark_lead,
        }

    def kind(self, name: Any) -> str:
        """Return a column's kind. One with no value so far gives the missing bin, as a numeric one does."""
        return self.tallies[name].kind if name in self.tallies else self._asked(name) or NUMBER

    def is_binned(self, name: Any) -> bool:
        """Tell whether the output holds a bin in place of this column."""
        binnable = self.kind(name) == NUMBER or (self.categories.wish(name) and name not in self.identifiers)
        return bool(binnable) and self._roles.is_feature(name)

    def _asked(self, name: Any) -> str | None:
        """Return the kind that the user's options give a column, whatever it holds."""
        wish = self.categories.wish(name)
        numeric = name in self._roles.cut or (name in self._roles.chosen and not wish)
        return NOMINAL if wish is True else NUMBER if numeric else None

    def is_new(self, name: Any) -> bool:
        return name not in self.tallies and name not in self._view.numeric and self._roles.is_feature(name)

    def is_word(self, text: str) -> bool:
        """Tell whether `text` is neither missing nor anything like a number."""
        if text not in self._plain:
            if self._missing.value(text) or numerals.resembles_number(text):
                return False
            if len(self._plain) < _CACHED and len(text) < 100:
                self._plain.add(text)
        return True

    def survey(
        self, table: Preview, values: dict[Any, list[tuple[int, Any]]], cells: bool, given: Notation
    ) -> None:
        """Settle what a source's first `values`, each with its row and none of them missing, can settle."""
        self._declared = table.declared
        self._add_words(list(self.words))
        found = {}
        for name, rows in values.items():
            known = self.tallies.get(name)
            # Rows that were read have had their say, and must not bring back a type that was dropped.
            if table.resumed and name not in self.uncounted:
                rows = [] if known else [row for row in rows if row[0] > table.read_to]
            column = [value for _, value in rows]
            if self._asked(name) or (name in table.declared and known is None):
                found[name] = known or Tally(self._asked(name) or table.declared[name])
            elif column and not (known and self._is_fixed(name, known)):
                found[name] = kinds.surveyed(column, cells, known, self._count(name))
        new = [name for name in found if name not in self.tallies]
        for place, name in enumerate(new, len(self.tallies)):
            if place >= MAX_COLUMNS or not _is_storable(name):
                del found[name]  # and the records that hold it are refused
        wished = [
            name for name, tally in found.items() if tally.kind != NUMBER and self.categories.wish(name)
        ]
        self._survey_categories({name: [value for _, value in values[name]] for name in wished}, table, cells)
        self._announce(found)
        self._update(found)
        for name in self.textual.intersection(values) if self._roles.predicts else ():
            self.categories.survey(name, [value for _, value in values[name]], cells)
        numeric = [name for name in values if name in self.numeric]
        texts = [v for name in numeric for _, v in values[name] if isinstance(v, str)]
        if self._view.settings.numeric_target:
            texts += [v for m in table.sample if isinstance(v := m.record.get(self._roles.target), str)]
        # The decimal mark belongs to the file, not to the model: another file starts afresh.
        seen = dataclasses.replace(given, wary=table.wary).after(texts)
        if not (table.resumed and self.notation.mark and seen.mark in (None, self.notation.mark)):
            self.notation = seen

    def _survey_categories(self, columns: dict[Any, list[Any]], table: Preview, cells: bool) -> None:
        in_doubt = [name for name, values in columns.items() if self.categories.is_in_doubt(name, values)]
        if in_doubt:
            for message in itertools.islice(table.later, _FURTHER_ROWS):
                for name in in_doubt:
                    if not self._missing.value(value := message.record.get(name)):
                        columns[name].append(value)
        for name, values in columns.items():
            self.categories.survey(name, values, cells)
            if self.categories.styles.get(name) == IDENTIFIERS and name not in self.identifiers:
                dated = "holds dates or times, so it passes through"
                self._roles.warn(
                    name, dated if are_dates(values) else complaints.identifier(name, late=False)
                )

    def read(self, name: Any, value: Any, cells: bool, x: dict[Any, Any], change: Change) -> None:
        """Put a value that is not a plain number into `x`, or leave it out so that it passes through."""
        wish = self.categories.wish(name)
        if wish and self.kind(name) != NUMBER:
            if self.categories.is_missing(name, value, cells, name in self._declared):
                x[name] = None
                return
        elif self._missing.value(value):
            if self.kind(name) == NUMBER:
                x[name] = None
            return
        if name in self.words:
            self._add_words([name])
        known = self.tallies.get(name)
        if known is None:
            as_name(name, "a field's name")
            tally = Tally(asked) if (asked := self._asked(name)) else kinds.first(value, cells)
            if tally.kind != NUMBER and name in self._view.numeric and not wish:
                self._roles.warn(name, complaints.late_text(name))
        elif self._is_fixed(name, known):
            tally = known
        else:
            learned = self._count(name) + self.unlearned[name] if known.kind == NUMBER else 0
            tally = known.after(value, cells, learned)
        if tally is not known:
            change.tallies[name] = tally
        if tally.kind == NUMBER:
            x[name] = value if is_real(value) else self._number(name, value, cells, change)
            if wish and self._view.is_categorical(name):
                change.stale += (name,)
            return
        if wish:
            self._read_category(name, value, cells, x, change)
            return
        text = isinstance(value, str)
        if self._view.is_numeric(name):
            change.stale += (name,)
        elif self._roles.predicts and name in self.textual and is_real(value):
            x[name] = str(canonical(value))  # the category as a text file has it, and no measurement
        elif (tally.kind == CODE or numerals.resembles_number(value)) if text else is_real(value):
            if tally.kind != NOMINAL and not self._roles.has_warned(name):
                self._roles.warn(name, complaints.unbinned(name, value, code=tally.kind == CODE, cells=cells))
        elif text or isinstance(value, bool):
            x[name] = value

    def _read_category(self, name: Any, value: Any, cells: bool, x: dict[Any, Any], change: Change) -> None:
        if self._has_numbers(name):
            change.stale += (name,)
        elif self._view.is_categorical(name) or isinstance(value, str | bool) or is_real(value):
            x[name] = self.categories.read(name, value, cells, change.notation)

    def _count(self, name: Any) -> int:
        """Return how many numbers of a column were learned, or wait to be."""
        waits = self.waiting.holding(name) if self.waiting and name in self.numeric else 0
        return self._view.count(name) + waits

    def _has_numbers(self, name: Any) -> bool:
        """Tell whether the model takes nothing but numbers for this column."""
        if self.categories.wish(name):
            return bool(self._view.count(name)) and not self._view.is_categorical(name)
        return self._view.is_numeric(name)

    def adopt(self, change: Change) -> None:
        """Keep what a good record has shown."""
        if change.notation.mark != self.notation.mark:
            self._mark_lead = 1 - self._view.rows
        self.notation = change.notation
        tallies = self.tallies
        for name, tally in change.tallies.items():
            if name in tallies and tallies[name].kind == tally.kind and name not in change.stale:
                tallies[name] = tally
            else:
                self._announce({name: tally})
                self._update({name: tally})

    def note_refusal(self, change: Change) -> None:
        """Count the values for which a record was set aside, and nothing else that it held."""
        for name, tally in change.tallies.items():
            if name in self.numeric and tally.kind == NUMBER:
                self.tallies[name] = tally

    def _number(self, name: Any, value: Any, cells: bool, change: Change) -> float:
        if not (isinstance(value, str) and numerals.is_number(value)):
            raise complaints.not_a_number(name, value)
        asked = name in self._roles.chosen or name in self._roles.cut or name in self._declared
        if not asked and (not cells or numerals.is_code(value)):
            raise complaints.number_as_text(name, value)
        return self._in_notation(name, value, change)

    def target(self, value: Any, cells: bool, change: Change) -> float | None:
        """Read a numeric target."""
        name = self._roles.target
        if self._missing.value(value):
            return None
        if isinstance(value, str) and numerals.is_number(value):
            value = self._in_notation(name, value, change)
        elif cells and isinstance(value, str):
            value = labels.meant(value, ())  # true and false
        number = float(value) if isinstance(value, bool) else as_number(value)
        if number is None or abs(number) > MAX_TARGET:
            raise complaints.bad_target(name, value)
        return None if number in self._missing.numbers else number

    def _in_notation(self, name: Any, value: str, change: Change) -> float:
        change.notation = change.notation.after([value])
        try:
            return change.notation.read(value)
        except ValueError as doubt:
            raise complaints.misspelt(name, value, str(doubt)) from None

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

    def _is_fixed(self, name: Any, known: Tally) -> bool:
        return (
            known.kind == NOMINAL or self._roles.frozen or name in self._declared or bool(self._asked(name))
        )

    def _announce(self, tallies: Mapping[Any, Tally]) -> None:
        for name, tally in tallies.items():
            if name in self.tallies and (tally.kind == NUMBER) != (self.kind(name) == NUMBER):
                problem = complaints.changed(tally.kind == NUMBER, bool(self.categories.wish(name)))
                self._roles.warn(name, problem, topic=tally.kind)

    def _update(self, tallies: Mapping[Any, Tally]) -> None:
        self.tallies.update(tallies)
        for name, tally in tallies.items():
            for held in (self.numeric, self.textual, self.grouped, self.identifiers):
                held.discard(name)
            if not self._roles.is_feature(name):
                continue
            if tally.kind == NUMBER:
                self.numeric.add(name)
                # A field is judged once in a job's life, which the first release did not do.
                if self._view.count(name) < VALUES or name in self.uncounted:
                    self.suspects.meet(name)
                self.categories.styles.pop(name, None)
            elif self.categories.wish(name):
                if self.categories.is_kept(name, self._roles.frozen):
                    self.identifiers.add(name)
                if not self._has_numbers(name):
                    self.grouped.add(name)
            elif tally.kind != CODE and not self._view.is_numeric(name):
                self.textual.add(name)


def named(saved: dict[str, Any]) -> list[Any]:
    """Return the columns in what `Columns.state` returned."""
    return [name for name, *_ in saved["kinds"]]


def forget(saved: dict[str, Any], names: Collection[Any]) -> None:
    for key in saved.keys() & {"kinds", "categories"}:
        saved[key] = [entry for entry in saved[key] if entry[0] not in names]


def _is_storable(name: Any) -> bool:
    try:
        as_name(name, "")
    except RecordError:
        return False
    return True
