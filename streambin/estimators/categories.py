"""Class counts of the features that naive Bayes does not bin."""

import dataclasses
import math
from typing import Any

import numpy as np

from streambin.core.limits import FADED, MAX_CATEGORIES, MAX_SCALE, NEGLIGIBLE
from streambin.core.settings import whole
from streambin.core.values import Name, as_name, is_missing, name_order
from streambin.core.views import View
from streambin.errors import RecordError
from streambin.snapshots.packing import read_counts, read_scale, to_bytes


@dataclasses.dataclass
class Table:
    """One feature's counts by category and the class's place, which are stored `scale` times too large."""

    row: int  # when `scale` was last brought up to date
    scale: float = 1.0
    counts: dict[Name, dict[int, float]] = dataclasses.field(default_factory=dict)
    totals: dict[int, float] = dataclasses.field(default_factory=dict)

    def scale_at(self, row: int, halflife: float | None) -> float:
        return self.scale * math.pow(2.0, min((row - self.row) / (halflife or math.inf), 256.0))

    def advance(self, row: int, halflife: float | None) -> None:
        self.scale, self.row = self.scale_at(row, halflife), row
        if self.scale >= MAX_SCALE:
            counts, scale = self.counts, self.scale
            floor = max(FADED * math.fsum(self.totals.values()), NEGLIGIBLE * scale)
            self.counts, self.totals, self.scale = {}, {}, 1.0
            for category in sorted(counts, key=name_order):
                for column, count in counts[category].items():
                    if count > floor:
                        self.add(category, column, count / scale)

    def add(self, category: Name, column: int, weight: float) -> None:
        counts = self.counts.setdefault(category, {})
        counts[column] = counts.get(column, 0.0) + weight
        self.totals[column] = self.totals.get(column, 0.0) + weight


class Categories:
    """Tables by feature. They take their classes, clock and half-life from a discretizer's view."""

    def __init__(self) -> None:
        self.tables: dict[Name, Table] = {}

    def checked(self, values: dict[Any, Any]) -> dict[Name, Name]:
        """Return the values that can be counted, or raise RecordError."""
        row = {
            as_name(name, "a feature name"): as_name(value, f"a category of feature {name!r}")
            for name, value in values.items()
            if not is_missing(value)
        }
        new = [name for name in row if name not in self.tables or row[name] not in self.tables[name].counts]
        if new:
            self._check_size(len(new))
        return row

    def _check_size(self, more: int = 0) -> None:
        sizes = {name: len(table.counts) or 1 for name, table in self.tables.items()}
        if sum(sizes.values()) + more > MAX_CATEGORIES:
            largest = max(sizes, key=sizes.__getitem__, default=None)
            raise RecordError(
                f"more than {MAX_CATEGORIES:,} categories: feature {largest!r} looks like an id"
            )

    def learn(self, view: View, now: int, row: dict[Name, Name], label: Any, weight: float) -> None:
        column = view.classes[as_name(label, "a label")]
        for name, category in row.items():
            table = self.tables.get(name) or self.tables.setdefault(name, Table(now))
            table.advance(now, view.settings.halflife)
            table.add(category, column, weight * table.scale)

    def add_evidence(self, scores: Any, view: View, name: Any, value: Any, alpha: float) -> None:
        """Add a category's log-likelihood to each class's score. One never seen says nothing."""
        table = self.tables.get(name)
        if table is None or is_missing(value):
            return
        counts = table.counts.get(as_name(value, f"a category of feature {name!r}"))
        if counts is not None:
            alpha *= table.scale_at(view.rows, view.settings.halflife)
            for c in range(len(scores)):
                total = table.totals.get(c, 0.0) + alpha * len(table.counts)
                scores[c] += math.log(counts.get(c, 0.0) + alpha) - math.log(total)

    def merge(self, view: View, own_rows: int, other: "Categories", other_view: View) -> None:
        """Add the other tables, after the model of `view` has taken in that of `other_view`."""
        halflife = view.settings.halflife
        columns = [view.classes[label] for label in other_view.classes]
        for table in self.tables.values():
            table.row += view.rows - own_rows  # the other model's rows are not time that has passed
        for name, theirs in other.tables.items():
            table = self.tables.setdefault(name, Table(view.rows))
            table.advance(view.rows, halflife)
            theirs.advance(other_view.rows, halflife)
            for category in sorted(theirs.counts, key=name_order):
                for column, count in theirs.counts[category].items():
                    table.add(category, columns[column], count * (table.scale / theirs.scale))
        self._check_size()

    def pack(self, view: View) -> list[dict[str, Any]]:
        packed = []
        for name in sorted(self.tables, key=name_order):
            table = self.tables[name]
            values = sorted(table.counts, key=name_order)
            rows = [table.totals, *(table.counts[value] for value in values)]
            counts = to_bytes([[row.get(c, 0.0) for c in view.classes.values()] for row in rows])
            packed.append(
                {"name": name, "row": table.row, "scale": table.scale, "values": values, "counts": counts}
            )
        return packed

    def unpack(self, view: View, packed: list[dict[str, Any]]) -> None:
        for data in packed:
            values = [as_name(value, "a category") for value in data["values"]]
            counts = read_counts(data, "counts", len(values) + 1, np.zeros(len(view.classes), bool))
            rows = [{int(c): float(row[c]) for c in np.flatnonzero(row)} for row in counts]
            row = whole("row", data["row"], 0, view.rows)
            table = Table(row, read_scale(data["scale"]), dict(zip(values, rows[1:], strict=True)), rows[0])
            self.tables[as_name(data["name"], "a feature name")] = table
        self._check_size()
