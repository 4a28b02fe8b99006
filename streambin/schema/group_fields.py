"""The fields that name a row's group, in a job with `by`."""

import functools
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from streambin.core.group_keys import as_key
from streambin.errors import BadKeyError, StreambinError, option
from streambin.schema import names
from streambin.schema.missing import Missing
from streambin.schema.preview import TOPIC
from streambin.schema.roles import Roles

ROWS = 100
_CHANCE = 1e-9  # Where most rows have no group, a longer run of them is needed.
_CACHED_TEXTS, _LONGEST_CACHED = 1 << 15, 100


class GroupFields:
    """Reads the fields of `by`, and stops a run whose source does not have them.

    JSON often leaves out a field that is null, so a record without one is a row of no group, as is a row with
    an empty cell. One such record therefore proves nothing. A source with no header is stopped once `ROWS`
    rows, or all that it has, have lacked a field. A learning job that has groups has shown that its names are
    right, and is not stopped, since its restart may begin anywhere.

    A field may also vanish later, as when a producer renames it. After `ROWS` such rows on end, each further
    one is a bad row. A queue's job thus keeps them as dead letters, and goes on when the field is back.

    A sorted file has all its rows of no group together, at either end. So in a file that has the fields
    somewhere, such rows are bad only if they bring a new field with a similar name.
    """

    def __init__(self, roles: Roles, missing: Missing, lacking: int = 0) -> None:
        self._roles, self._missing = roles, missing
        self.lacking = lacking
        """How many of the last rows, on end, have lacked a field. A checkpoint keeps it."""
        self.unmet: set[Any] = set(roles.by) if roles.frozen or not roles.view.n_groups else set()
        """The fields that the source has yet to show. While there are any, rows must go to `see`."""
        self.met: set[Any] = set()
        self._read_short_text = functools.lru_cache(_CACHED_TEXTS)(self._read_text)
        self._rows = 0
        self._others: dict[Any, Any] = {}
        """The fields that those rows had, each with a value, for a hint."""
        self._usual_fields: set[Any] = set()
        """In a file, the fields of the first row that has all those of `by`."""

    def survey(self, columns: Collection[Any], *, complete: bool) -> None:
        """Take a source's spelling of each field. Unless `complete`, later records may have more fields."""
        for field in self._roles.by:
            if names.matches(field, columns):
                self._roles.spell_by(field, names.find(option("by"), field, columns))
            elif complete:
                self._refuse(field, dict.fromkeys(columns), "there is no column")

    def survey_file(self, records: Iterable[Mapping[Any, Any]]) -> None:
        """Read a file with no header as far as the first record that has all the fields."""
        for record in records:
            if not self._absent(record):
                self._usual_fields = set(record)
                self.note_met(self._roles.by)
                return

    def read(self, record: Mapping[Any, Any]) -> dict[Any, Any]:
        """Return each field's part of the key under the model's name for it, or raise BadKeyError."""
        found = {}
        for field, column in self._roles.by.items():
            value = record[column] if column in record else self._respelt(field, record)
            found[field] = self.key_part(field, value)
        return found

    def key_part(self, field: Any, value: Any) -> Any:
        """As with a row's key, padding does not count. "NA" is a value like any other: it may be a region."""
        if not isinstance(value, str):
            return as_key(value, field)
        read = self._read_short_text if len(value) <= _LONGEST_CACHED else self._read_text
        return read(field, value)

    def _read_text(self, field: Any, text: str) -> Any:
        return None if text.strip().casefold() in self._missing.surely else as_key(text, field)

    def _respelt(self, field: Any, record: Mapping[Any, Any]) -> Any:
        """Return the value of a field that a record spells in another way, or None if it has none."""
        if spelt := names.matches(field, record):
            self._roles.spell_by(field, spelt[0])
            return record[spelt[0]]
        return None

    def see(self, record: Mapping[Any, Any]) -> None:
        """Take a row that the reader has accepted."""
        self.note_met([field for field, column in self._roles.by.items() if column in record])
        self._others.update(record)
        self._rows += 1
        if self._rows == ROWS:
            self.finish()

    def note_met(self, fields: Collection[Any]) -> None:
        self.met.update(fields)
        self.unmet -= self.met

    def check_not_vanished(self, record: Mapping[Any, Any]) -> None:
        """Raise BadKeyError if a record lacks a field, as more rows before it have than chance explains."""
        if self.lacking < ROWS or not (absent := self._absent(record)):
            return
        if self._usual_fields:
            record = {name: record[name] for name in record if name not in self._usual_fields}
            if names.nearest(absent[0], record) is None:
                return
        view = self._roles.view
        if (view.rows_without_key / max(view.rows, 1)) ** self.lacking < _CHANCE:
            problem = f"it lacks the field {names.shown(absent[0])} of {option('by')}"
            cure = self._hint(absent[0], record) or "; a row of no group needs a null there"
            raise BadKeyError(f"{problem}, as the last {self.lacking:,} rows did{cure}")

    def _absent(self, record: Mapping[Any, Any]) -> list[Any]:
        return [field for field, column in self._roles.by.items() if column not in record]

    def note_none(self, record: Mapping[Any, Any], group: Mapping[Any, Any]) -> None:
        """Take an accepted row of no group, and say once that there is one."""
        self.lacking = self.lacking + 1 if self._absent(record) else 0
        for field, part in group.items():
            if part is None and not self._roles.has_warned(field, "no group"):
                hint = "" if self._roles.by[field] in record else self._hint(field, record)
                problem = f"is in {option('by')}, and a row with no value of it gets the pooled bins{hint}"
                self._roles.warn(field, problem, "no group")

    def finish(self) -> None:
        """Raise if there have been rows, and none had one of the fields."""
        if self.unmet and self._rows:
            rows = "the only row does not have" if self._rows == 1 else f"none of {self._rows} rows has"
            self._refuse(min(self.unmet, key=str), self._others, f"{rows} the field")

    def _refuse(self, field: Any, record: Mapping[Any, Any], problem: str) -> None:
        hint = self._hint(field, record) or f"; the fields are {names.listed(record)}"
        raise StreambinError(f"{option('by')}: {problem} {names.shown(field)}{hint}")

    def _hint(self, field: Any, record: Mapping[Any, Any]) -> str:
        if field == TOPIC:
            return "; only a queue's messages have a topic"
        if not self._roles.nested and isinstance(record.get(str(field).partition(".")[0]), dict):
            return f"; for a path into an object, pass {option('nested', True)}"
        if names.fold(field).lstrip("@$:") in ("topic", "subject", "stream"):
            return f"; for a message's topic, pass {option('by', TOPIC)}"
        return names.hint(field, record.keys() - self._roles.by.values())
