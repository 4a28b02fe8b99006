"""From the fields of a record to the model's features and label, and back."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from streambin.errors import RecordError, log, option
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.schema import complaints, numerals
from streambin.schema.cells import take_numbers
from streambin.schema.columns import CODE, NOMINAL, NUMBER, Columns, Missing, is_real, is_unsettled, spellings
from streambin.schema.labels import Labels
from streambin.schema.message import Message
from streambin.schema.names import shown
from streambin.schema.numerals import Notation
from streambin.schema.roles import Roles
from streambin.schema.table import Heading, Table

MAX_COLUMNS = 100_000


class Fields:
    """Reads records for a model: which field is the label, which are numbers, and which pass through.

    `target`, `ignore` and `missing` are kept in a checkpoint, so a later run need not repeat them.
    With `frozen`, the columns that the model never learned pass through.
    """

    def __init__(
        self,
        *,
        target: Any = None,
        ignore: Iterable[Any] = (),
        missing: Iterable[str | float] = (),
        decimal: str | None = None,
        frozen: bool = False,
    ) -> None:
        self.roles = Roles(target, ignore, frozen)
        self.table: Table | None = None
        self._names: list[Any] = []
        self.model: Discretizer | None = None
        self.learned: list[tuple[dict[Any, Any], Any]] | None = None
        """Collects the rows for a journal. Whatever changes the model in another way sets it to None."""
        self._spellings = spellings(missing)
        self._notation = Notation.given(decimal)
        self._declared: Mapping[Any, str] = {}
        self._onehot = self._started = False
        self._reset(Columns({}, self._notation))

    @property
    def target(self) -> Any:
        return self.roles.target

    def open(self, model: Discretizer, saved: dict[str, Any] | None) -> None:
        """Start on `model`, with what `state` returned at its last checkpoint."""
        self.model = model
        self.roles.open(model, saved)
        self._onehot = model.output == "onehot"
        if saved is None:
            # A feature that a model from elsewhere has cut can only hold numbers.
            kinds = {name: NUMBER for name, cuts in model.cut_points.items() if cuts}
            self._reset(Columns(kinds, self._notation))
        else:
            self._spellings = list(dict.fromkeys([*saved["missing"], *self._spellings]))
            notation = self._notation if self._notation.mark else Notation(*saved["notation"])
            self._reset(Columns(dict(saved["kinds"]), notation))

    def state(self) -> dict[str, Any]:
        notation = self._columns.notation
        return {
            "target": self.target,
            "ignore": self.roles.ignore,
            "missing": self._spellings,
            "kinds": [list(pair) for pair in self._columns.kinds.items()],
            "notation": [notation.mark, notation.grouped],
        }

    def preview(self, table: Table | None) -> None:
        """Check the names that the user gave, and settle from a source's first rows what they can settle."""
        if table is None or table is self.table:
            return
        self.table, self._declared = table, table.declared
        records = [message.record for message in table.sample if message.error is None]
        self._names = list(table.header or dict.fromkeys(name for record in records for name in record))
        if self._names:
            self.roles.match(dict.fromkeys(self._names), complete=table.complete or table.header is not None)
        values = {
            name: [record[name] for record in records if not self._missing.value(record.get(name))]
            for name in self._names
            if self.roles.is_feature(name)
        }
        self._labels.declared = self._declared.get(self.target) == NOMINAL
        known = {**self._declared, **self._columns.kinds}
        empty = [name for name, column in values.items() if not column and name not in known]
        for message in table.later if empty else ():
            for name in [name for name in empty if not self._missing.value(message.record.get(name))]:
                values[name].append(message.record[name])
                empty.remove(name)
            if not empty:
                break
        cells = any(message.cells for message in table.sample)
        # The decimal mark belongs to the file, not to the model: another file starts afresh.
        notation = dataclasses.replace(self._notation, wary=table.wary)
        seen = Columns(known, notation).after(values, cells, self.roles.chosen)
        if table.resumed and self._mark and seen.notation.mark in (None, self._mark):
            seen = Columns(seen.kinds, self._columns.notation)
        self._adopt(seen)
        if cells and not any(map(self._is_binned, self._names)):
            advice = f"pass {option('delimiter')} or {option('header_row')}"
            log.warning("no column is binned; if %s is misread, %s", shown(self._names), advice)

    def heading(self) -> Heading | None:
        """Describe the output of a source that has shown its table."""
        if self.table is None or self.model is None:
            return None
        binned, ids = frozenset(filter(self._is_binned, self._names)), range(-1, view_of(self.model).n_ids)
        blank: dict[Any, Any] = {}
        for name in self._names:
            blank |= {f"{name}={id_}": 0 for id_ in ids} if self._onehot and name in binned else {name: None}
        if self.table.header is None and self.target is not None:
            blank.setdefault(self.target)
        return Heading(blank, self.table, frozenset() if self._onehot else binned, self.model.output, ids)

    def _is_binned(self, name: Any) -> bool:
        """Tell whether the output holds a bin in place of this column."""
        return self.roles.is_feature(name) and self._columns.kinds.get(name, NUMBER) == NUMBER

    def split(self, message: Message) -> tuple[dict[Any, Any], Any]:
        """Return the features and the label."""
        x, y, columns = self._read(message)
        if columns is not self._columns:
            self._adopt(columns)
        return x, y

    def decode(self, message: Message) -> dict[Any, Any]:
        """Return the record with its cells read as numbers."""
        x, y = self.split(message)
        return message.record | x | ({self.target: y} if self.target in message.record else {})

    def apply(self, message: Message) -> None:
        """Bin the record in place, then learn from it. A RecordError leaves everything as it was."""
        model, learn = self.model, not self.roles.frozen
        assert model is not None
        if learn and not self._started and message.error is None:
            self.roles.begin(model, message.record)
            self._started = True
        x, y, columns = self._read(message)
        binned = model.transform_one(x)
        if learn:
            model.learn_one(x, y)
            if self.learned is not None:
                self.learned.append((x, y))
        if columns is not self._columns:
            self._adopt(columns)
        if self._onehot:
            kept = message.record.items()
            message.record = {name: value for name, value in kept if name not in x} | binned
        elif message.cells:
            message.record.update(binned)
        else:
            # The record may be the caller's own dict.
            message.record = message.record | binned

    def _read(self, message: Message) -> tuple[dict[Any, Any], Any, Columns]:
        if message.error is not None:
            raise RecordError(message.error)
        record, columns = message.record, self._columns
        x: dict[Any, Any] = {}
        y = None
        for name in take_numbers(record, self._numeric, message.cells, self._mark, x):
            value = record[name]
            if name == self.roles.target:
                y = self._labels.read(value, message.cells)
            elif self.roles.is_feature(name):
                columns = self._read_value(name, value, message.cells, columns, x)
            elif (
                self.roles.frozen and self.roles.is_wanted(name) and self._is_news(name, value, message.cells)
            ):
                self.roles.warn(name, "is not a numeric feature of the state, so it passes through")
        if self._missing.numbers:
            for name, value in x.items():
                if is_real(value) and value in self._missing.numbers:
                    x[name] = None
        return x, y, columns

    def _read_value(self, name: Any, value: Any, cells: bool, columns: Columns, x: dict[Any, Any]) -> Columns:
        """Put a value that is not a plain number into `x`, or leave it out so that it passes through."""
        kind = columns.kinds.get(name)
        if self._missing.value(value):
            if kind in (None, NUMBER):
                x[name] = None
            return columns
        text = isinstance(value, str)
        if is_unsettled(kind, value) or (kind == NUMBER and text):
            was, after = kind, columns.after({name: [value]}, cells, self.roles.chosen)
            columns = columns if after == columns else after
            kind = columns.kinds[name]
            if len(columns.kinds) > MAX_COLUMNS:
                raise RecordError(f"column {shown(name)} is past the limit of {MAX_COLUMNS:,} columns")
            if was not in (None, NUMBER) and kind == NUMBER:
                self.roles.warn(
                    name, "began with text, which passed through; its numbers are binned from here"
                )
            if was is None and kind != NUMBER and self.model and name in view_of(self.model).numeric:
                self.roles.warn(name, complaints.late_text(name))
        if kind == NUMBER:
            x[name] = value if is_real(value) else self._number(name, value, cells, columns.notation)
        elif (kind == CODE or numerals.resembles_number(value)) if text else is_real(value):
            if kind != NOMINAL:
                self.roles.warn(name, complaints.unbinned(name, value, code=kind == CODE, cells=cells))
        elif text or isinstance(value, bool):
            x[name] = value
        return columns

    def _number(self, name: Any, value: Any, cells: bool, notation: Notation) -> float:
        if not (isinstance(value, str) and numerals.is_number(value)):
            raise complaints.not_a_number(name, value)
        if (
            name not in self.roles.chosen
            and name not in self._declared
            and (not cells or numerals.is_code(value))
        ):
            raise complaints.number_as_text(name, value)
        try:
            return notation.read(value)
        except ValueError as doubt:
            raise complaints.bad_value(name, value, str(doubt)) from None

    def _is_news(self, name: Any, value: Any, cells: bool) -> bool:
        """Tell whether `value` is a number in a column that the user has not heard about yet."""
        unknown = not self.roles.has_warned(name) and self._columns.kinds.get(name, NUMBER) == NUMBER
        return unknown and (numerals.is_number(value) if cells else is_real(value))

    def _reset(self, columns: Columns) -> None:
        self._missing = Missing(self._spellings)
        self._labels = Labels(self._missing, lambda: self.model.classes if self.model else ())
        self._adopt(columns)

    def _adopt(self, columns: Columns) -> None:
        self._columns = columns
        self._mark = columns.notation.mark or ""
        self._numeric = {
            name for name, kind in columns.kinds.items() if kind == NUMBER and self.roles.is_feature(name)
        }
