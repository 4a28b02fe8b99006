"""From the fields of a record to the model's features and label, and back."""

import dataclasses
import logging
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from streambin.connectors import complaints, names, numerals
from streambin.connectors.cells import take_numbers
from streambin.connectors.columns import CODE, NOMINAL, NUMBER, Columns, Missing, is_real
from streambin.connectors.labels import Labels
from streambin.connectors.names import shown
from streambin.connectors.numerals import Notation
from streambin.connectors.protocols import Message
from streambin.errors import RecordError, StreambinError

if TYPE_CHECKING:
    from streambin.discretizer import Discretizer

log = logging.getLogger("streambin")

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
        missing: Iterable[str] = (),
        decimal: str | None = None,
        frozen: bool = False,
    ) -> None:
        self.target = target
        self._target_required = target is not None and not frozen
        self._ignore = [ignore] if isinstance(ignore, str) else list(ignore)
        self._ignore_required = list(self._ignore)
        self._spellings = list(missing)
        self._notation = Notation(decimal, grouped=decimal is not None)
        self._frozen = frozen
        self._warned: set[Any] = set()
        self.names: list[Any] = []
        self._declared: dict[Any, str] = {}
        self.open(None, None)

    def open(self, model: "Discretizer | None", saved: dict[str, Any] | None) -> None:
        """Start on `model`, with what `state` returned at its last checkpoint."""
        self.model = model
        self._started = False
        self._chosen = frozenset(model.features or ()) if model else frozenset()
        self._learned = set(model.cut_points) if model else set()
        self._onehot = model is not None and model.output == "onehot"
        kinds, notation = {}, self._notation
        if saved:
            self._inherit(saved)
            kinds = dict(saved["kinds"])
            notation = notation if notation.mark else Notation(*saved["notation"])
        elif model:
            # Cells in a feature that a model from elsewhere has cut can only be numbers.
            kinds = {name: NUMBER for name, cuts in model.cut_points.items() if cuts}
        self._missing = Missing(self._spellings)
        self._labels = Labels(self._missing, lambda: model.classes if model else ())
        self._adopt(Columns(kinds, notation))

    def state(self) -> dict[str, Any]:
        notation = self._columns.notation
        return {
            "target": self.target,
            "ignore": self._ignore,
            "missing": self._spellings,
            "kinds": [list(pair) for pair in self._columns.kinds.items()],
            "notation": [notation.mark, notation.grouped],
        }

    def preview(
        self,
        header: Sequence[Any] | None,
        sample: list[Message],
        *,
        declared: dict[Any, str] | None = None,
        wary: bool = False,
        resumed: bool = False,
    ) -> None:
        """Check the names that the user gave, and settle from a source's first rows what they can settle.

        `declared` are the kinds of column that the source states itself, and `wary` is as in `Notation`.
        """
        records = [message.record for message in sample if message.error is None]
        self.names = list(header or dict.fromkeys(name for record in records for name in record))
        self._declared = declared or {}
        if self.names:
            self._check_names(certain=header is not None or len(records) > 1)
        values = {
            name: [record[name] for record in records if not self._missing.value(record.get(name))]
            for name in self.names
            if self._is_feature(name)
        }
        cells = any(message.cells for message in sample)
        # The decimal mark belongs to the file, not to the model: another file starts afresh.
        notation = dataclasses.replace(self._notation, wary=wary)
        seen = Columns(self._declared | self._columns.kinds, notation).after(values, cells, self._chosen)
        if resumed and self._mark and seen.notation.mark in (None, self._mark):
            seen = Columns(seen.kinds, self._columns.notation)
        self._adopt(seen)
        if records and not any(map(self.is_binned, self.names)):
            log.warning("no column is binned; the columns read are %s", shown(self.names))

    def pass_through(self, columns: Iterable[Any]) -> None:
        self._ignore += columns

    def is_binned(self, name: Any) -> bool:
        """Tell whether the output holds a bin in place of this column."""
        return self._is_feature(name) and self._columns.kinds.get(name, NUMBER) == NUMBER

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

    def apply(self, model: "Discretizer", message: Message, learn: bool) -> None:
        """Bin the record in place, then learn from it. A RecordError leaves everything as it was."""
        if not self._started:
            self._start(model, learn)
        x, y, columns = self._read(message)
        binned = model.transform_one(x)
        if learn:
            model.learn_one(x, y)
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

    def _start(self, model: "Discretizer", learn: bool) -> None:
        if learn and self.target is None and model._supervised:
            if model.method != "camna":
                raise StreambinError(
                    "this method learns from a class: pass --target, or --method kmeans, quantile or uniform"
                )
            if not model.classes:
                log.warning("with no --target, camna gives k-means bins")
        self._started, self._frozen = True, not learn
        self._adopt(self._columns)

    def _read(self, message: Message) -> tuple[dict[Any, Any], Any, Columns]:
        record, columns = message.record, self._columns
        x: dict[Any, Any] = {}
        y = None
        for name in take_numbers(record, self._numeric, message.cells, self._mark, x):
            value = record[name]
            if name == self.target:
                y = self._labels.read(value, message.cells)
            elif self._is_feature(name):
                columns = self._read_value(name, value, message.cells, columns, x)
            elif self._frozen and self._is_wanted(name) and self._is_news(name, value, message.cells):
                self._warn(name, "is not a numeric feature of the state, so it passes through")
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
        if kind is None or is_real(value) or (kind == NUMBER and text) or name in self._chosen:
            after = columns.after({name: [value]}, cells, self._chosen)
            columns = columns if after == columns else after
            kind = columns.kinds[name]
            if len(columns.kinds) > MAX_COLUMNS:
                raise RecordError(f"column {shown(name)} is past the limit of {MAX_COLUMNS:,} columns")
        if kind == NUMBER:
            x[name] = value if is_real(value) else self._number(name, value, cells, columns.notation)
        elif text and (kind == CODE or numerals.resembles_number(value)):
            if kind != NOMINAL:
                self._warn(name, complaints.unbinned(name, value, code=kind == CODE, cells=cells))
        elif text or isinstance(value, bool):
            x[name] = value
        return columns

    def _number(self, name: Any, value: Any, cells: bool, notation: Notation) -> float:
        if not (isinstance(value, str) and numerals.is_number(value)):
            raise complaints.not_a_number(name, value)
        if name not in self._chosen and name not in self._declared and (not cells or numerals.is_code(value)):
            raise complaints.number_as_text(name, value)
        try:
            return notation.read(value)
        except ValueError as doubt:
            raise complaints.bad_value(name, value, str(doubt)) from None

    def _is_wanted(self, name: Any) -> bool:
        return name != self.target and name not in self._ignore and (not self._chosen or name in self._chosen)

    def _is_feature(self, name: Any) -> bool:
        return self._is_wanted(name) and (not self._frozen or name in self._learned)

    def _is_news(self, name: Any, value: Any, cells: bool) -> bool:
        """Tell whether `value` is a number in a column that the user has not heard about yet."""
        unknown = name not in self._warned and self._columns.kinds.get(name, NUMBER) == NUMBER
        return unknown and (numerals.is_number(value) if cells else is_real(value))

    def _adopt(self, columns: Columns) -> None:
        self._columns = columns
        self._mark = columns.notation.mark or ""
        self._numeric = {
            name for name, kind in columns.kinds.items() if kind == NUMBER and self._is_feature(name)
        }

    def _inherit(self, saved: dict[str, Any]) -> None:
        target = saved["target"]
        if self.target is None:
            self.target = target
        elif not self._frozen and target is not None and names.fold(target) != names.fold(self.target):
            raise StreambinError(f"--target {self.target} contradicts the state, which has {target}")
        self._ignore = list(dict.fromkeys([*saved["ignore"], *self._ignore]))
        self._spellings = list(dict.fromkeys([*saved["missing"], *self._spellings]))

    def _check_names(self, *, certain: bool) -> None:
        """Match the user's names to the columns. Unless `certain`, later records may have more fields."""

        def resolve(flag: str, typed: Any, required: bool) -> Any:
            found = names.matches(typed, self.names)
            if len(found) > 1:
                raise StreambinError(f"{flag}: {typed!r} could be {' or '.join(map(repr, found))}")
            if not found and required:
                if certain or names.nearest(typed, self.names) is not None:
                    raise StreambinError(names.not_found(flag, typed, self.names))
                self._warn(typed, f"({flag}) is not in the first record")
            return found[0] if found else typed

        if self.target is not None:
            self.target = resolve("--target", self.target, self._target_required)
            if self.target not in self.names and not self._frozen:
                self._warn(self.target, "(the state's target) is not here, so these rows have no label")
        self._ignore = [resolve("--ignore", name, name in self._ignore_required) for name in self._ignore]
        for name in sorted(self._chosen - self._learned, key=str):
            if name not in self.names and certain:
                raise StreambinError(names.not_found("--features", name, self.names))
        for name in [self.target, *self._ignore]:
            if name in self._chosen and not self._frozen:
                raise StreambinError(f"column {name!r} is in --features, and also the target or ignored")

    def _warn(self, name: Any, problem: str) -> None:
        if name not in self._warned and len(self._warned) < 1000:
            self._warned.add(name)
            log.warning("column %s %s", shown(name), problem)
