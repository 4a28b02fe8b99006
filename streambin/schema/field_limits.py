"""How many new fields a record may bring, so that one record cannot make every later row cost more."""

import collections
from collections.abc import Iterable
from typing import Any

from streambin.core.views import View
from streambin.errors import RecordError
from streambin.schema import complaints
from streambin.schema.columns import MAX_COLUMNS, Columns
from streambin.schema.message import Message
from streambin.schema.preview import Preview

_WITNESSES = 20
"""So many values settle the kind of a late field, which one stray value must not."""


class FieldLimits:
    """A header or the first record says what the fields are. A later record may bring `limit` more."""

    def __init__(self, columns: Columns, view: View, limit: int) -> None:
        self._columns, self._view, self._limit = columns, view, limit
        self._has_header = False

    def admitted(self, preview: Preview) -> list[Message]:
        """Take up a source, and return those of its first records that the limits will let in."""
        self._has_header = bool(preview.header)
        kept, met = [], set[Any]()
        for message in preview.sample:
            new = [name for name in message.record if name not in met and self._columns.is_new(name)]
            if message.error is None and self._objection(len(new), len(met)) is None:
                kept.append(message)
                met.update(new)
        return kept

    def with_later_fields(self, records: Iterable[Message], names: list[Any]) -> list[Message]:
        """Return the first few `records` that hold each field beyond `names`, if the limits let it in."""
        kept, settled, seen = [], set(names), collections.Counter[Any]()
        for message in records:
            if message.error is not None or message.record.keys() <= settled:
                continue
            late = message.record.keys() - settled
            new = [name for name in late if name not in seen]
            too_many = len(names) + len(seen) + len(new) > MAX_COLUMNS
            if too_many or sum(map(self._columns.is_new, new)) > self._limit:
                continue
            kept.append(message)
            seen.update(late)
            settled.update(name for name in late if seen[name] == _WITNESSES)
        return kept

    def check(self, names: list[Any]) -> None:
        """Raise RecordError if too many of a record's `names` are new."""
        columns = self._columns
        may_be_too_many = len(names) > self._limit or len(names) + len(columns.tallies) > MAX_COLUMNS
        if may_be_too_many and (objection := self._objection(sum(map(columns.is_new, names)))):
            raise objection

    def _objection(self, new: int, pending: int = 0) -> RecordError | None:
        """Return the objection to a record's `new` fields, with `pending` ones not yet taken in."""
        known = len(self._columns.tallies) + pending
        if new and known + new > MAX_COLUMNS:
            return complaints.too_many_fields(known + new, MAX_COLUMNS)
        is_first = not (known or self._view.numeric)
        if new > self._limit and not (is_first or self._has_header):
            return complaints.too_many_new_fields(new, self._limit)
        return None
