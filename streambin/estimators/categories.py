"""Class counts of the features that naive Bayes does not bin."""

import dataclasses
import math
import warnings
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from streambin.core.limits import FADED, MAX_CATEGORIES, MAX_SCALE, NEGLIGIBLE
from streambin.core.values import Name, as_name, is_missing, name_order
from streambin.core.views import View
from streambin.errors import RecordError
from streambin.snapshots.packing import read_counts, read_scale, require, to_bytes

MAX_CODES = 256  # numbers with more distinct values than this are ids or measurements, not categories
_ABSENT = object()


@dataclasses.dataclass
class Table:
    """One feature's counts by category and the class's place, which are stored `scale` times too large."""

    row: float  # the clock when `scale` was last brought up to date
    scale: float = 1.0
    counts: dict[Name, dict[int, float]] = dataclasses.field(default_factory=dict)
    totals: dict[int, float] = dataclasses.field(default_factory=dict)
    ignored: bool = False

    def scale_at(self, row: float, halflife: float | None) -> float:
        return self.scale * math.pow(2.0, min((row - self.row) / (halflife or math.inf), 256.0))

    def advanced(self, row: float, halflife: float | None) -> "Table":
        """Return the table as of `row`. It shares these counts, unless it is time to drop the faded ones."""
        scale = self.scale_at(row, halflife)
        if scale < MAX_SCALE:
            return Table(row, scale, self.counts, self.totals, self.ignored)
        floor = max(FADED * math.fsum(self.totals.values()), NEGLIGIBLE * scale)
        table = Table(row, ignored=self.ignored)
        for category in sorted(self.counts, key=name_order):
            for c, count in self.counts[category].items():
                if count > floor:
                    table.counts.setdefault(category, {})[c] = count / scale
                    table.totals[c] = table.totals.get(c, 0.0) + count / scale
        return table

    @property
    def size(self) -> int:
        return len(self.counts) or 1


class Categories:
    """Tables by feature. They take their classes, clock and half-life from a discretizer's view.

    Each change is noted until `keep`, so that `undo` costs no more than the change did.
    """

    def __init__(self) -> None:
        self.tables: dict[Name, Table] = {}
        self.size = 0
        self._before: dict[tuple[int, Any], tuple[dict[Any, Any], Any]] = {}

    def keep(self) -> None:
        self._before = {}

    def undo(self) -> None:
        for (_, key), (mapping, value) in self._before.items():
            if value is _ABSENT:
                mapping.pop(key, None)
            else:
                mapping[key] = value
        self.keep()

    def _put(self, mapping: dict[Any, Any], key: Any, value: Any) -> None:
        self._before.setdefault((id(mapping), key), (mapping, mapping.get(key, _ABSENT)))
        mapping[key] = value

    def _add(self, name: Name, table: Table, cells: Iterable[tuple[Name, int, float]]) -> None:
        """Make `table` the feature's, after adding these counts of a category in a class."""
        size = self.size - (self.tables[name].size if name in self.tables else 0)
        for category, c, count in cells:
            if table.ignored:
                break
            if category not in table.counts:
                self._put(table.counts, category, {})
            self._put(table.counts[category], c, table.counts[category].get(c, 0.0) + count)
            self._put(table.totals, c, table.totals.get(c, 0.0) + count)
            if len(table.counts) > MAX_CODES and not any(isinstance(other, str) for other in table.counts):
                message = f"feature {name!r} is not binned and has over {MAX_CODES} distinct numbers"
                warnings.warn(f"{message}, so naive Bayes leaves it out", stacklevel=5)
                table = Table(table.row, ignored=True)
        self._put(self.tables, name, table)
        if size + table.size != self.size:
            self._put(vars(self), "size", size + table.size)
        if self.size > MAX_CATEGORIES:
            largest = max(self.tables, key=lambda name: self.tables[name].size)
            raise RecordError(
                f"more than {MAX_CATEGORIES:,} categories: feature {largest!r} looks like an id"
            )

    def learn(
        self, now: float, halflife: float | None, values: dict[Any, Any], c: int, weight: float
    ) -> None:
        """Count a row at the clock's `now`, whose class has the place `c`."""
        for name, value in values.items():
            if not is_missing(value):
                table = self.tables[name].advanced(now, halflife) if name in self.tables else Table(now)
                category = as_name(value, f"a category of feature {name!r}")
                self._add(as_name(name, "a feature name"), table, [(category, c, weight * table.scale)])

    def add_evidence(self, scores: Any, view: View, name: Any, value: Any, alpha: float) -> None:
        """Add a category's log-likelihood to each class's score. One never seen says nothing."""
        table = self.tables.get(name)
        if table is None or is_missing(value):
            return
        counts = table.counts.get(as_name(value, f"a category of feature {name!r}"))
        if counts is not None:
            alpha *= table.scale_at(view.now, view.settings.span)
            for c in range(len(scores)):
                total = table.totals.get(c, 0.0) + alpha * len(table.counts)
                scores[c] += math.log(counts.get(c, 0.0) + alpha) - math.log(total)

    def merge(self, view: View, other: "Categories", other_view: View) -> None:
        """Add the other tables, before the model of `view` takes in that of `other_view`."""
        halflife, classes = view.settings.span, dict.fromkeys([*view.classes, *other_view.classes])
        places = {label: c for c, label in enumerate(classes)}
        ours = [places[label] for label in other_view.classes]
        for table in self.tables.values() if halflife else ():
            self._put(vars(table), "row", table.row + other_view.now)  # their rows are not time that passed
        now = view.now + (view.clock.behind(other_view.clock) + other_view.now)
        for name, stale in other.tables.items():
            theirs = stale.advanced(other_view.now + other_view.clock.behind(view.clock), halflife)
            table = self.tables.get(name, Table(now)).advanced(now, halflife)
            cells = [
                (category, ours[c], count * (table.scale / theirs.scale))
                for category in sorted(theirs.counts, key=name_order)
                for c, count in theirs.counts[category].items()
            ]
            self._add(name, Table(now, ignored=True) if theirs.ignored else table, cells)

    def without(self, features: Collection[Name], kept: list[int]) -> "Categories":
        """Return a copy without these features, and with only the classes whose places are `kept`."""
        rest, places = Categories(), {old: new for new, old in enumerate(kept)}
        for name in [name for name in self.tables if name not in features]:
            table = self.tables[name]
            cells = [
                (category, places[c], count)
                for category in sorted(table.counts, key=name_order)
                for c, count in table.counts[category].items()
                if c in places
            ]
            rest._add(name, Table(table.row, table.scale, ignored=table.ignored), cells)
        rest.keep()
        return rest

    def pack(self, view: View) -> list[dict[str, Any]]:
        packed = []
        for name in sorted(self.tables, key=name_order):
            table = self.tables[name]
            values = sorted(table.counts, key=name_order)
            rows = [table.totals, *(table.counts[value] for value in values)]
            counts = to_bytes([[row.get(c, 0.0) for c in range(len(view.classes))] for row in rows])
            head = {"name": name, "row": table.row, "scale": table.scale, "ignored": table.ignored}
            packed.append(head | {"values": values, "counts": counts})
        return packed

    def unpack(self, view: View, packed: list[dict[str, Any]]) -> None:
        for data in packed:
            values = [as_name(value, "a category") for value in data["values"]]
            counts = read_counts(data, "counts", len(values) + 1, np.zeros(len(view.classes), bool))
            totals, *rows = ({int(c): float(row[c]) for c in np.flatnonzero(row)} for row in counts)
            row, scale = float(data["row"]), read_scale(data["scale"])
            require(0 <= row <= view.now * (1 + 1e-9), "row is out of range")
            require(isinstance(data["ignored"], bool), "ignored is not a boolean")
            table = Table(row, scale, dict(zip(values, rows, strict=True)), totals, data["ignored"])
            self._add(as_name(data["name"], "a feature name"), table, ())
        self.keep()
