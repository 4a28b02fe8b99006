"""Telling a label that repeats some of its row's fields from a row that holds its own label."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from streambin.schema.columns import Columns, WaitingRows
from streambin.schema.missing import Missing
from streambin.schema.roles import Roles

_USUAL_SHARE = 0.9  # of the rows that must have a feature for its lack to say anything
_ENOUGH_ROWS, _MANY_ROWS = 20, 100
_HARDLY_ANY = 0.01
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
        own_share = waiting.share_not_waiting()
        most_rows_wait = own_share < 0.5
        if had_label and most_rows_wait:
            return True
        all_rows_wait = own_share <= _HARDLY_ANY
        if all_rows_wait and self._is_half_empty(record):
            return True
        if record.keys() >= columns.numeric and record.keys() >= columns.grouped:
            return False
        usual = self._usual_features(with_waiting=most_rows_wait)
        absent = [name for name in usual if name not in record]
        if not absent:
            return False
        if all_rows_wait or had_label:
            return True
        if not most_rows_wait:
            return self._view.rows >= _ENOUGH_ROWS and 2 * len(absent) > len(usual)
        no_row_lacks_one = waiting.n_rows >= _MANY_ROWS and waiting.n_rows in map(waiting.holding, absent)
        return no_row_lacks_one or 2 * len(absent) >= len(usual)

    def _is_half_empty(self, record: Record) -> bool:
        """In a table, or under a schema that rows and labels share, a label has every field, but empty."""
        usual = self._usual_features(with_waiting=False)
        empty = sum(self._missing.value(record.get(name)) for name in usual)
        return empty > 0 and 2 * empty >= len(usual)

    def _usual_features(self, *, with_waiting: bool) -> list[Any]:
        """Return the features that nearly all the learned rows had a value of, or the waiting ones have."""
        view, columns, waiting = self._view, self._columns, self._waiting
        usual = []
        for name in itertools.islice(columns.tallies, _MOST_COMPARED):
            if name not in columns.numeric and name not in columns.grouped:
                continue
            was_usual = view.share_of_rows(name) >= _USUAL_SHARE
            if was_usual or (with_waiting and waiting.holding(name) >= _USUAL_SHARE * max(waiting.n_rows, 1)):
                usual.append(name)
        return usual
