"""Telling a label that repeats some of its row's fields from a row that holds its own label."""

import itertools
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from streambin.schema import id_names
from streambin.schema.columns import Columns, WaitingRows
from streambin.schema.missing import Missing
from streambin.schema.roles import Roles

_USUAL_SHARE = 0.9  # of the rows that must have a feature for its lack to say anything
_ENOUGH_ROWS, _MANY_ROWS = 20, 100
_NEARLY_ALL = 0.99
_MOST_COMPARED = 64  # A job may have thousands of sparse features, but the usual ones are among its first.

Record = Mapping[Any, Any]


class LabelShapes:
    """Judges a message that has a key, a label and some features, when no row with that key is waiting.

    It may be a label that is early, late or sent twice, or it may be a row. A row that is taken for a label
    gets no output, so the more of a job's rows bring their own labels, the more a message must lack to be
    one. The evidence is what a checkpoint holds anyway, and a file's first rows, so a restart judges alike.
    """

    def __init__(self, roles: Roles, columns: Columns, missing: Missing, waiting: WaitingRows) -> None:
        self._roles, self._view, self._columns = roles, roles.view, columns
        self._missing, self._waiting = missing, waiting
        self._of_labels: set[frozenset[Any]] = set()

    def survey(self, keyed: Iterable[tuple[str, Record]], has_label: Callable[[Record], bool]) -> None:
        """Note which fields are filled in those of a file's first labels whose rows are there too."""
        rows: dict[str, frozenset[Any]] = {}
        labelled = []
        for key, record in keyed:
            if has_label(record):
                labelled.append((key, self._filled(record)))
            else:
                rows[key] = self._filled(record)
        self._of_labels = {filled for key, filled in labelled if key in rows}.difference(rows.values())

    def _filled(self, record: Record) -> frozenset[Any]:
        is_wanted, is_missing = self._roles.is_wanted, self._missing.value
        return frozenset(name for name, value in record.items() if is_wanted(name) and not is_missing(value))

    def is_label(self, key: str, record: Record) -> bool:
        waiting, columns = self._waiting, self._columns
        had_label = waiting.had_label(key)
        if had_label is False or (self._of_labels and self._filled(record) in self._of_labels):
            return True
        if not waiting.seen:
            return self._cannot_be_a_row(record) or self._lacks_most(record)
        if not waiting.asked:  # No row has needed a label from another message.
            return False
        share_waiting = waiting.asked / waiting.seen
        if share_waiting <= 0.5:
            return self._lacks_most(record)
        all_rows_wait = share_waiting >= _NEARLY_ALL
        if had_label or (all_rows_wait and self._is_half_empty(record)):
            return True
        if record.keys() >= columns.numeric and record.keys() >= columns.grouped:
            return False
        # The rows that wait in a frozen run keep no features.
        usual = self._usual_features(with_waiting=not self._roles.frozen)
        no_row_lacks_one = any(self._is_in_every_row(name) for name in usual if name not in record)
        if no_row_lacks_one and (all_rows_wait or waiting.n_rows >= _MANY_ROWS):
            return True
        return _most_are_absent(usual, record)

    def _is_in_every_row(self, name: Any) -> bool:
        if self._roles.frozen:
            return self._view.share_of_rows(name) == 1
        return self._waiting.holding(name) == self._waiting.n_rows

    def _cannot_be_a_row(self, record: Record) -> bool:
        """Judge a message that comes before any row, with nothing to compare it to."""
        roles = self._roles
        if self._waiting.is_timed and roles.time not in record:
            return True
        return all(map(id_names.is_version, self._filled(record)))

    def _lacks_most(self, record: Record) -> bool:
        """Tell whether over half of the features are absent, and over half of the usual ones too."""
        columns = self._columns
        if self._view.rows < _ENOUGH_ROWS or not _most_are_absent(columns.numeric | columns.grouped, record):
            return False
        return _most_are_absent(self._usual_features(with_waiting=False), record)

    def _is_half_empty(self, record: Record) -> bool:
        """In a table, or under a schema that rows and labels share, a label has every field, but empty."""
        usual = self._usual_features(with_waiting=False)
        empty = sum(self._missing.value(record.get(name)) for name in usual)
        return empty > 0 and 2 * empty >= len(usual)

    def _usual_features(self, *, with_waiting: bool) -> list[Any]:
        """Return the features that nearly all the learned rows had, counted `with_waiting` rows or not."""
        view, columns, waiting = self._view, self._columns, self._waiting
        rows = view.rows + waiting.n_rows if with_waiting else view.rows
        usual = []
        for name in itertools.islice(columns.tallies, _MOST_COMPARED):
            if name not in columns.numeric and name not in columns.grouped:
                continue
            holding = view.count(name) + waiting.holding(name) if with_waiting else view.count(name)
            if holding >= _USUAL_SHARE * max(rows, 1):
                usual.append(name)
        return usual


def _most_are_absent(features: Collection[Any], record: Record) -> bool:
    return 2 * len(record.keys() & features) < len(features)
