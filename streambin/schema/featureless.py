"""Stopping a run that has nothing to bin, which would only copy its source, and naming the cause."""

import itertools
from typing import Any

from streambin.errors import StreambinError, option
from streambin.schema import complaints, names, numerals
from streambin.schema.columns import Columns
from streambin.schema.kinds import CODE, NUMBER, TEXT, holds_a_number, shape_of
from streambin.schema.message import Message
from streambin.schema.missing import Missing
from streambin.schema.preview import LOOK_AHEAD_ROWS, Preview
from streambin.schema.roles import Roles

ROWS = 100


class Featureless:
    """Judges a file before any output, and another source at its end.

    A source with no end may begin with messages that hold no numbers. So it is stopped only once many have
    held numbers in a form that is not binned, and the job still has no feature.
    """

    def __init__(self, roles: Roles, columns: Columns, missing: Missing) -> None:
        self._roles, self._columns, self._missing = roles, columns, missing
        self.is_on = not (roles.frozen or self._has_features())
        """Whether rows must go to `see`."""
        self._first: list[Message] = []
        self._unbinned = 0

    def check_file(self, preview: Preview, sample: list[Message]) -> None:
        """Refuse a whole file, given the good rows of its sample, once their columns have been surveyed."""
        self.is_on = False
        if any(self._is_used(name) for message in sample for name in message.record):
            return
        if not any(map(self._may_bring_a_feature, itertools.islice(preview.later, LOOK_AHEAD_ROWS))):
            self._refuse(sample)

    def see(self, message: Message) -> None:
        """Take a row that the reader has accepted."""
        if self._has_features():
            self.is_on = False
            return
        if len(self._first) < ROWS:
            self._first.append(Message(dict(message.record), message.origin, message.cells))
        if self._unbinned_numbers(message) is not None and not self._roles.chosen:
            self._unbinned += 1
            if self._unbinned == ROWS:
                self._refuse([message])

    def check_at_end(self) -> None:
        if self.is_on:
            self._refuse(self._first)

    def _has_features(self) -> bool:
        return any(map(self._is_used, itertools.chain(self._columns.tallies, self._roles.view.text)))

    def _is_used(self, name: Any) -> bool:
        """Tell whether a column has had a value, and the model learns from it."""
        roles, columns = self._roles, self._columns
        if name in columns.grouped or (roles.predicts and name in columns.textual):
            return True
        return name in columns.tallies and columns.is_binned(name)

    def _may_bring_a_feature(self, message: Message) -> bool:
        """Tell whether a row after the sample has a number, or a first category, for a column."""
        roles, columns = self._roles, self._columns
        for name, value in message.record.items():
            if not roles.is_feature(name) or self._missing.value(value):
                continue
            if name not in columns.tallies and (roles.predicts or columns.categories.wish(name)):
                return True
            if columns.kind(name) in (NUMBER, TEXT) and shape_of(value, message.cells) == NUMBER:
                return True
        return False

    def _refuse(self, messages: list[Message]) -> None:
        """Raise for these rows, in which nothing was binned, unless that may be just what the user meant."""
        cause = next(filter(None, map(self._unbinned_numbers, messages)), None) or self._cause(messages)
        if cause is not None:
            raise StreambinError(f"there is nothing to bin: {cause}")

    def _unbinned_numbers(self, message: Message) -> str | None:
        """Say which field of a record holds numbers in a form that is not binned, if one does."""
        roles = self._roles
        for name, value in message.record.items():
            if isinstance(value, dict | list):
                if roles.is_free(name) and holds_a_number(value):
                    return f"column {names.shown(name)} {complaints.nested_numbers(value, roles.nested)}"
            elif roles.is_feature(name) and isinstance(value, str) and numerals.is_number(value):
                is_code = self._columns.kind(name) == CODE
                problem = complaints.unbinned(name, value, code=is_code, cells=message.cells)
                return f"column {names.shown(name)} {problem}"
        return None

    def _cause(self, messages: list[Message]) -> str | None:
        roles = self._roles
        met = dict.fromkeys(name for message in messages for name in message.record)
        fields = list(filter(roles.is_free, met))
        if roles.chosen and not fields:
            return f"no row has {names.listed(sorted(roles.chosen, key=str))}"
        # The user has named every column, or some are only empty so far, and give the missing bin.
        if not fields or any(map(self._columns.is_binned, fields)):
            return None
        if roles.frozen:
            return (
                f"the rows have none of the state's features: {names.listed(sorted(roles.learned, key=str))}"
            )
        advice = f"{option('categorical', 'auto')} groups text"
        if ids := list(filter(roles.passes_by_name, fields)):
            advice = (
                f"{names.shown(ids[0])} is an id or a time, which {option('features')} can name, and {advice}"
            )
        if messages[0].cells:
            advice += f"; if the file is misread, pass {option('delimiter')} or {option('header_row')}"
        return f"no feature holds numbers among {names.listed(fields)}; {advice}"
