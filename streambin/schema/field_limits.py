"""Which new fields a record may bring, and what a source's first rows show of them."""

import itertools
from collections.abc import Iterable
from typing import Any

from streambin.core.views import View
from streambin.errors import RecordError
from streambin.schema import complaints
from streambin.schema.columns import MAX_COLUMNS, Change, Columns
from streambin.schema.message import Message
from streambin.schema.missing import Missing
from streambin.schema.preview import LOOK_AHEAD_ROWS, Preview


class Intake:
    """A record after the first may bring `limit` new fields. `table` is what the source has shown so far."""

    def __init__(
        self, columns: Columns, view: View, missing: Missing, limit: int, table: Preview | None
    ) -> None:
        self._columns, self._view, self._missing, self._limit = columns, view, missing, limit
        self._has_header = bool(table and table.header)

    def admitted(self, table: Preview) -> list[Message]:
        """Take up a table, and return those of its sample that the limits will let in."""
        self._has_header = bool(table.header)
        kept, met = [], set[Any]()
        for message in table.sample:
            new = [name for name in message.record if name not in met and self._columns.is_new(name)]
            if message.error is None and self._excess(len(new), len(met)) is None:
                kept.append(message)
                met.update(new)
        return kept

    def first_values(
        self, table: Preview, sample: list[Message], names: Iterable[Any]
    ) -> dict[Any, list[Any]]:
        """Return each column's values with their rows. One that has none in the sample gets its first."""
        values: dict[Any, list[Any]] = {name: [] for name in names}
        for message in sample:
            for name, value in message.record.items():
                if name in values and not self._missing.value(value):
                    values[name].append((int(message.origin), value))
        known = table.declared.keys() | self._columns.tallies.keys()
        empty = {name for name, column in values.items() if not column and name not in known}
        if not empty:
            return values
        for message in itertools.islice(table.later, LOOK_AHEAD_ROWS):
            for name in message.record.keys() & empty:
                if not self._missing.value(message.record[name]):
                    values[name].append((int(message.origin), message.record[name]))
                    empty.remove(name)
            if not empty:
                break
        return values

    def change(self, names: list[Any]) -> Change:
        """Begin the change that a record may make, if the limits let in those of `names` that are new."""
        columns = self._columns
        many = len(names) > self._limit or len(names) + len(columns.tallies) > MAX_COLUMNS
        if many and (excess := self._excess(sum(map(columns.is_new, names)))):
            raise excess
        return Change(columns.notation, {})

    def _excess(self, new: int, pending: int = 0) -> RecordError | None:
        """Return the objection to a record's `new` fields, with `pending` ones not yet taken in."""
        known = len(self._columns.tallies) + pending
        if new and known + new > MAX_COLUMNS:
            return complaints.too_many_fields(known + new, MAX_COLUMNS)
        # The first record, like a header, says what the fields are.
        later = (known or self._view.numeric) and not self._has_header
        return complaints.too_many_new_fields(new, self._limit) if later and new > self._limit else None
