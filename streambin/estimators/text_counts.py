"""Class counts of the features that naive Bayes does not bin. A category is kept only as its hash.

In a snapshot, the body of a `NaiveBayes` also has `alpha`, and `categories`, with a map for each feature that
passes through.

- `name`: the feature's name.
- `hashes`: floats, the keys of its categories, whose names are not kept. The key 0 is that of a missing
  value.
- `counts`: floats with a column for each class, in a row of totals and then a row for each key.
- `scale`, `row`: its own scale, which held when the clock's age was `row`.
- `judged`, `repeats`: the values since it last made room, and how many of them it knew.
- `has_text`, `takes_numbers`: whether it has had text, and whether a number in it counts as one more
  category.
- `ignored`: whether it proved to hold numeric ids, in which case the rest is empty.
"""

import dataclasses
import math
import warnings
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from streambin.core import identifiers, keys
from streambin.core.limits import FADED, MAX_CATEGORY_NUMBERS, MAX_ROWS, MAX_SCALE, NEGLIGIBLE
from streambin.core.settings import Settings, whole
from streambin.core.state import MIN_WAIT, WORDS, category_of
from streambin.core.values import WRITTEN, Name, as_name, as_number, is_missing, name_order
from streambin.core.views import View
from streambin.snapshots.packing import read_counts, read_scale, require, to_bytes

MAX_CODES = 256  # numbers with more distinct values than this are ids or measurements, not categories
GAP = 0.0  # the key of a missing value, which can tell as much as any word
_ABSENT = object()
_MOMENTS = (*WRITTEN, np.datetime64, np.timedelta64)


@dataclasses.dataclass(frozen=True)
class Code:
    """A number in a feature of text or booleans. No discretizer takes it for a measurement."""

    value: Any


def _key(name: Any, value: Any) -> float | None:
    """Return a value's key, or None for a date that is not text, or text too long to track."""
    if type(value) is Code:
        value = value.value
    if type(value) is not str:
        if is_missing(value):
            return GAP
        if isinstance(value, _MOMENTS):
            return None
    key = keys.key_of(name, value)
    return key if key >= 0 else None


@dataclasses.dataclass
class FeatureCounts:
    """The class counts of one text feature.

    `counts[key][c]` is the weight of the category with that hash in the class at place `c`, and `totals[c]`
    is its sum over the categories. Both are stored `scale` times too large: to forget, new rows count for
    more, so that the old counts need no touching.

    Each row makes a new object that shares the counts, so its other fields need no undoing. The names of the
    fields are keys of a snapshot.
    """

    row: float  # the clock when `scale` was last brought up to date
    scale: float = 1.0
    counts: dict[float, dict[int, float]] = dataclasses.field(default_factory=dict)
    totals: dict[int, float] = dataclasses.field(default_factory=dict)
    ignored: bool = False  # for good, since it held too many distinct numbers
    has_text: bool = False
    takes_numbers: bool = False  # whether a number is one more category, and does not make it numeric
    judged: int = 0  # values since the table last made room
    repeats: int = 0  # and those of them that it knew

    @property
    def n_categories(self) -> int:
        return len(self.counts) - 1 if GAP in self.counts else len(self.counts)

    def scale_at(self, row: float, halflife: float | None) -> float:
        return self.scale * math.pow(2.0, min((row - self.row) / (halflife or math.inf), 256.0))

    def advanced(self, row: float, halflife: float | None) -> "FeatureCounts":
        """Return the table as of `row`. It shares these counts, unless it is time to drop the faded ones."""
        scale = self.scale_at(row, halflife)
        if scale < MAX_SCALE:
            # Spelt out, since this runs for every value and `dataclasses.replace` is slow.
            notes = self.ignored, self.has_text, self.takes_numbers, self.judged, self.repeats
            return FeatureCounts(row, scale, self.counts, self.totals, *notes)
        floor = max(FADED * math.fsum(self.totals.values()), NEGLIGIBLE * scale)
        table = dataclasses.replace(self, row=row, scale=1.0, counts={}, totals={})
        for category in sorted(self.counts):
            for c, count in self.counts[category].items():
                if count > floor:
                    table.counts.setdefault(category, {})[c] = count / scale
                    table.totals[c] = table.totals.get(c, 0.0) + count / scale
        return table

    def thinned(self, limit: int) -> "FeatureCounts":
        """Return a copy with room for newcomers: the heaviest categories stay, and no identifier does."""
        table = dataclasses.replace(self, counts={}, totals={}, judged=0, repeats=0)
        if identifiers.hardly_repeat(self.judged, self.repeats):
            return table
        by_weight = sorted(self.counts, key=lambda key: (-math.fsum(self.counts[key].values()), key))
        for key in by_weight[: limit - limit // 4]:
            table.counts[key] = dict(self.counts[key])
            for c, count in self.counts[key].items():
                table.totals[c] = table.totals.get(c, 0.0) + count
        return table


class TextCounts:
    """The counts of every text feature. They take classes, clock and half-life from a discretizer's view.

    They must hold the same rows as that discretizer, which may refuse a row after they have counted it. So
    each change is noted until `keep`, and `undo` costs no more than the change did.
    """

    def __init__(self) -> None:
        self.tables: dict[Name, FeatureCounts] = {}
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
        """Set an item, and note for `undo` what it was at the last `keep`."""
        self._before.setdefault((id(mapping), key), (mapping, mapping.get(key, _ABSENT)))
        mapping[key] = value

    def _add(self, table: FeatureCounts, cells: Iterable[tuple[float, int, float]]) -> None:
        """Add these counts of a category in a class."""
        for key, c, count in cells:
            if key not in table.counts:
                self._put(table.counts, key, {})
            self._put(table.counts[key], c, table.counts[key].get(c, 0.0) + count)
            self._put(table.totals, c, table.totals.get(c, 0.0) + count)

    def _adopt(self, name: Name, table: FeatureCounts, settings: Settings) -> None:
        """Make `table` the feature's, once it is within the limits."""
        if table.n_categories > MAX_CODES and not table.has_text:
            message = f"feature {name!r} is not binned and has over {MAX_CODES} distinct numbers"
            warnings.warn(f"{message}, so naive Bayes leaves it out", stacklevel=5)
            table = FeatureCounts(table.row, ignored=True)
        limit = min(settings.of(name).max_categories, MAX_CATEGORY_NUMBERS // max(len(table.totals), 1))
        self._put(self.tables, name, table.thinned(limit) if len(table.counts) > limit else table)

    def takes_numbers(self, view: View, name: Any) -> bool:
        """Tell whether a number in a feature that passes through is one of its categories."""
        return name in self.tables and self.tables[name].takes_numbers and name in view.text

    def coded(self, view: View, x: Mapping[Any, Any]) -> Mapping[Any, Any]:
        """Return the row with a `Code` for each such number, and for each NaN in a feature of text."""
        codes = {}
        for name, table in self.tables.items():
            number = as_number(x[name]) if name in x and name in view.text else None
            if number is not None and (table.takes_numbers or math.isnan(number)):
                codes[name] = Code(category_of(view.settings, name, x[name]))
        return {**x, **codes} if codes else x

    def telling_features(self) -> list[Name]:
        """Return the features that can say something of a class, which identifiers and dates cannot."""
        return [
            name
            for name, table in self.tables.items()
            if table.n_categories and not identifiers.hardly_repeat(table.judged, table.repeats)
        ]

    def share_of_rows(self, view: View, name: Any) -> float:
        """Return how much of the labelled weight has had a tracked category of this feature."""
        table, whole_weight = self.tables[name], float(view.longest().totals()[1:].sum())
        counted = math.fsum(table.totals.values()) - math.fsum(table.counts.get(GAP, {}).values())
        weight = counted / table.scale_at(view.now, view.settings.span)
        return min(weight / whole_weight, 1.0) if whole_weight else 0.0

    def learn(self, now: float, settings: Settings, values: dict[Any, Any], c: int, weight: float) -> None:
        """Count a row at the clock's `now`, whose class has the place `c`."""
        for name, value in values.items():
            key = _key(name, value)
            if key is None:
                continue
            if key == GAP:
                self._learn_gap(now, settings, name, c, weight)
                continue
            table = (
                self.tables[name].advanced(now, settings.span) if name in self.tables else FeatureCounts(now)
            )
            if not table.ignored:
                is_barred = keys.is_barred(key)
                table.judged += 1
                if key in table.counts:
                    table.repeats += 1
                if not is_barred:
                    self._add(table, [(key, c, weight * table.scale)])
                if isinstance(value, str):
                    table.has_text = True
                # A feature that has only had one word may have been spelling a missing number.
                is_varied = is_barred or table.n_categories > 1
                if is_varied and table.judged >= MIN_WAIT and isinstance(value, WORDS):
                    table.takes_numbers = True
            self._adopt(as_name(name, "a feature name"), table, settings)

    def _learn_gap(self, now: float, settings: Settings, name: Any, c: int, weight: float) -> None:
        """Until a feature has a category, its gaps may be those of numbers, so they are not counted."""
        if name in self.tables and self.tables[name].n_categories:
            table = self.tables[name].advanced(now, settings.span)
            self._add(table, [(GAP, c, weight * table.scale)])
            self._adopt(name, table, settings)

    def add_evidence(self, scores: Any, view: View, name: Any, value: Any, alpha: float) -> None:
        """Add a category's log-likelihood to each class's score. One never seen says nothing."""
        table = self.tables.get(name)
        if table is None:
            return
        key = _key(name, value)
        if key is None or key not in table.counts:
            return
        counts = table.counts[key]
        alpha *= view.row_weight * table.scale_at(view.now, view.settings.span)
        for c in range(len(scores)):
            total = table.totals.get(c, 0.0) + alpha * len(table.counts)
            scores[c] += math.log(counts.get(c, 0.0) + alpha) - math.log(total)

    def merge(self, view: View, other: "TextCounts", other_view: View) -> None:
        """Add the other tables, before the model of `view` takes in that of `other_view`."""
        halflife, classes = view.settings.span, dict.fromkeys([*view.classes, *other_view.classes])
        places = {label: c for c, label in enumerate(classes)}
        ours = [places[label] for label in other_view.classes]
        if halflife:
            for table in self.tables.values():  # their rows are not time that passed
                self._put(vars(table), "row", table.row + other_view.now)
        now = view.now + (view.clock.behind(other_view.clock) + other_view.now)
        for name, stale in other.tables.items():
            theirs = stale.advanced(other_view.now + other_view.clock.behind(view.clock), halflife)
            table = self.tables.get(name, FeatureCounts(now)).advanced(now, halflife)
            cells = [
                (category, ours[c], count * (table.scale / theirs.scale))
                for category in sorted(theirs.counts)
                for c, count in theirs.counts[category].items()
            ]
            if table.ignored or theirs.ignored:
                table = FeatureCounts(now, ignored=True)
            else:
                table.has_text |= theirs.has_text
                table.takes_numbers |= theirs.takes_numbers
                table.judged += theirs.judged
                table.repeats += theirs.repeats + len(table.counts.keys() & theirs.counts.keys())
                table.repeats = min(table.repeats, table.judged)
                self._add(table, cells)
            self._adopt(name, table, view.settings)

    def without(self, features: Collection[Name], kept: list[int]) -> "TextCounts":
        """Return a copy without these features, and with only the classes whose places are `kept`."""
        rest, places = TextCounts(), {old: new for new, old in enumerate(kept)}
        for name, table in self.tables.items():
            if name in features:
                continue
            cells = [
                (category, places[c], count)
                for category in sorted(table.counts)
                for c, count in table.counts[category].items()
                if c in places
            ]
            rest.tables[name] = dataclasses.replace(table, counts={}, totals={})
            rest._add(rest.tables[name], cells)
        rest.keep()
        return rest

    def pack(self, view: View) -> list[dict[str, Any]]:
        packed = []
        for name in sorted(self.tables, key=name_order):
            table = self.tables[name]
            hashes = sorted(table.counts)
            rows = [table.totals, *(table.counts[key] for key in hashes)]
            counts = to_bytes([[row.get(c, 0.0) for c in range(len(view.classes))] for row in rows])
            plain = {
                field: value for field, value in vars(table).items() if field not in ("counts", "totals")
            }
            packed.append({"name": name, **plain, "hashes": to_bytes(hashes), "counts": counts})
        return packed

    def unpack(self, view: View, packed: list[dict[str, Any]]) -> None:
        for data in packed:
            hashes = np.frombuffer(data["hashes"], dtype="<f8")
            require((hashes >= 0).all() and (hashes[:-1] < hashes[1:]).all(), "categories are out of order")
            counts = read_counts(data, "counts", len(hashes) + 1, np.zeros(len(view.classes), bool))
            totals, *rows = ({int(c): float(row[c]) for c in np.flatnonzero(row)} for row in counts)
            row, scale = float(data["row"]), read_scale(data["scale"])
            require(0 <= row <= view.now * (1 + 1e-9), "row is out of range")
            flags = {flag: data[flag] for flag in ("ignored", "has_text", "takes_numbers")}
            require(all(isinstance(flag, bool) for flag in flags.values()), "a flag is not a boolean")
            table = FeatureCounts(row, scale, dict(zip(hashes.tolist(), rows, strict=True)), totals, **flags)
            table.judged = whole("judged", data["judged"], 0, MAX_ROWS)
            table.repeats = whole("repeats", data["repeats"], 0, table.judged)
            self.tables[as_name(data["name"], "a feature name")] = table
