"""All that a model has learned, and the rules by which features and classes join it."""

import reprlib
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from streambin.core.arrays import View, filled, grown, room
from streambin.core.auto_halflife import Memories
from streambin.core.bins import CATEGORIES, NUMBERS, BinTable
from streambin.core.blocks import HALFLIVES
from streambin.core.categories import CategoryTable
from streambin.core.category_flags import ALWAYS, WHEN_REPEATED
from streambin.core.centroids import CentroidTable
from streambin.core.clock import Clock
from streambin.core.ids import pool_size
from streambin.core.keys import RARE, key_of, keys_of
from streambin.core.layout import Layout
from streambin.core.limits import MAX_CATEGORY_NUMBERS, MAX_CLASSES, MAX_FEATURES, MAX_NUMBERS
from streambin.core.locks import new_lock
from streambin.core.precision import NARROW, widened
from streambin.core.row import Row
from streambin.core.settings import Settings
from streambin.core.values import Name, as_name, as_number, name_order
from streambin.errors import (
    BadLabelError,
    BadValueError,
    NumericTextWarning,
    TooManyFieldsError,
    option,
)

MIN_WAIT = 8
WORDS = str, bool, np.bool_


def category_of(settings: Settings, name: Any, value: Any) -> Any:
    """Return a categorical feature's value, with a narrow float as the decimal that it stands for."""
    if type(value) in NARROW:
        return float(widened(value, settings.of(name), categorical=True))
    return value


class State:
    """Tables indexed by a feature's slot and the layout's columns. Hold `lock` to read or write them."""

    def __init__(self, settings: Settings) -> None:
        self.lock = new_lock()
        self.settings, self.chosen, self.time = settings, settings.features, settings.time
        self.layout = Layout(settings.blocks, settings.span, settings.timed)
        self.clock = Clock()
        self.clock.tune(*settings.ageing)
        self.memories = Memories(len(HALFLIVES) if settings.auto else 1)
        self.centroids = CentroidTable(settings.n_centroids)
        self.bins = BinTable(*settings.room, CategoryTable(), settings.has_categories)
        self.slots: dict[Name, int] = {}
        self.names: list[Name] = []
        self.text: set[Name] = set()
        self.classes: dict[Name, int] = {}  # each label's place in the order first seen
        self.event = -1  # the event's place: as set, or that of the greater label when there are exactly two
        self.totals = filled((0,), 0.0)
        self.seen = self.due = filled((0,), 0)  # values learned, and the number that calls for a refresh
        self.moving = filled((0,), 0)  # for `drifting`: the number of values until which a feature forgets
        self.codes: list[list[Any] | None] = []  # cached outputs by row of counts
        self.category_names: dict[float, Name] = {}  # by key: those in use, and some from recent rows
        self.first_targets: list[float] = []  # for `origin`
        self.rows = self.refreshes = 0
        self.marks: tuple[tuple[int, int], ...] = ()  # for `lineage`
        self.row = Row(0, self.layout.size)
        # A refresh that was interrupted is finished by `refreshing.settle` before the state is next used.
        self.unsettled = False
        self.owed: dict[int, int] | None = None
        self.warned: set[str] = set()
        self.restored_at = 0
        self.protective = self.expecting = False  # of rare classes; and a named feature or the event
        self.cutter: Any = None  # the working memory of a method's short cut
        self.blanks: Any = None  # for `outputs`: the rows, and the outputs then of features never learned
        self.strangers: Any = None  # for `notices.unlearned`
        self.admit((), (), ())

    def scales(self) -> Any:
        """Return what each column of counts is multiplied by."""
        return self.layout.by_column(np.asarray(self.layout.scales), len(self.classes))

    def read(self, name: Any, value: Any) -> float | None:
        """Return the number to bin, NaN for a missing one, or None for a value that passes through."""
        if (self.chosen is not None and name not in self.chosen) or self.is_time(name):
            return None
        if self.bins.has_categories and self.is_categorical(name, value):
            return key_of(name, self.category(name, value))
        if type(value) in NARROW:
            value = float(widened(value, self.settings.of(name)))
        number = as_number(value)
        if name in self.text:
            return None if number != number else number
        if number is None:
            if self.is_numeric(name):
                raise BadValueError(f"feature {name!r} is numeric, but holds {reprlib.repr(value)}")
            if "text" not in self.warned and isinstance(value, str):
                self._warn_if_numeric(name, value)
        return number

    def category(self, name: Any, value: Any) -> Any:
        """Return `category_of` a value. Text, the usual case, needs no call."""
        return value if type(value) is str else category_of(self.settings, name, value)

    def in_order(self) -> list[Name]:
        """Return the names by slot, or none if a slot is vacant. Rows tend to bring these very objects."""
        return self.names if len(self.names) == len(self.slots) else []

    def is_time(self, name: Any) -> bool:
        return self.time is not None and bool(name == self.time)

    def is_categorical(self, name: Any, value: Any) -> bool:
        """Tell whether the feature's values are grouped, or would be from this one on."""
        slot = self.slots.get(name)
        if slot is not None and (self.bins.kinds[slot] or self.seen[slot]):
            return bool(self.bins.kinds[slot])
        wish = self.settings.of(name).categorical
        return (wish is True or (wish == "auto" and isinstance(value, WORDS))) and not self.is_time(name)

    def category_limit(self, name: Any) -> int:
        """Return how many categories a feature may track."""
        affordable = max(MAX_CATEGORY_NUMBERS // self.bins.width, self.centroids.capacity)
        return int(min(self.settings.of(name).max_categories, affordable))

    def is_numeric(self, name: Any) -> bool:
        """Tell whether the feature was asked for or has held a number. Missing values decide nothing."""
        if self.chosen is not None:
            return name in self.chosen
        return name in self.slots and bool(self.seen[self.slots[name]])

    def _warn_if_numeric(self, name: Any, text: str) -> None:
        try:
            float(text)
        except ValueError:
            return
        warnings.warn(
            f"feature {name!r} holds the text {reprlib.repr(text)}, which passes through unbinned;"
            " convert it to a number to bin it",
            NumericTextWarning,
            stacklevel=2,
        )
        self.warned.add("text")

    def check(self, numeric: Iterable[Any], text: Iterable[Any], labels: Iterable[Name]) -> Any:
        """Return the new numeric and text features, and all the classes; or raise RecordError."""
        names = [as_name(name, "a feature name") for name in numeric if name not in self.slots]
        passed = [as_name(name, "a feature name") for name in text if name not in self.text]
        classes, allowed = dict(self.classes), self.settings.classes
        for label in labels:
            if label not in classes and allowed is not None and label not in allowed:
                raise BadLabelError(
                    f"the label {label!r:.60} is not one of the classes {reprlib.repr(list(allowed))}"
                )
            classes.setdefault(label, len(classes))
            if len(classes) > MAX_CLASSES:
                advice = f"bin for a number with {option('method', 'variance')}, or group the labels"
                raise BadLabelError(
                    f"more than {MAX_CLASSES:,} classes: the target looks continuous; {advice}"
                )
        if len(classes) > 2 and self.settings.binary:
            problem = f"{self.settings.binary} needs two classes, but {list(classes)[2]!r} is a third"
            numbers = f", or {option('method', 'variance')} if the target is a number"
            advice = f"pass {option('event')} to set one class against the others"
            raise BadLabelError(f"{problem}: {advice}{numbers * (self.settings.output != 'woe')}")
        unknown = [name for name in names + passed if name not in self.slots and name not in self.text]
        if len(self.slots) + len(self.text) + len(unknown) > MAX_FEATURES:
            raise TooManyFieldsError(f"more than {MAX_FEATURES:,} features")
        most, width = self.settings.room, self.layout.column(len(classes))
        rows = self.centroids.capacity + most[0] + most[1] + 3
        if (len(self.slots) + len(names)) * (rows * (width + 2) + pool_size(most[0])) > MAX_NUMBERS:
            raise TooManyFieldsError(
                f"{len(self.slots) + len(names):,} features and {len(classes):,} classes need more than"
                f" {MAX_NUMBERS:,} counts: bin fewer features, or lower n_centroids"
            )
        return names, passed, classes

    def admit(self, numeric: Any, text: Any, labels: Any, categorical: Any = ()) -> None:
        """Take in the features and classes that are new, or raise and change nothing.

        `categorical` are those of the `numeric` ones, new or so far only missing, whose values are grouped.
        """
        names, passed, classes = self.check(numeric, text, labels)
        settings, width, grouped = self.settings, self.layout.column(len(classes)), set(categorical)
        turning = [name for name in grouped if name in self.slots and not self.bins.kinds[self.slots[name]]]
        plans = [self._plan(name, name in grouped) for name in names + turning]
        event = (
            max(classes, key=name_order) if settings.event is None and len(classes) == 2 else settings.event
        )
        protective = settings.supervised and not settings.numeric_target
        expecting = bool(settings.named) or settings.event is not None
        self._reserve(len(self.names) + len(names), width)
        self.layout.weighting.reserve(len(classes))
        for f, name in enumerate(names, len(self.names)):
            if name in grouped:  # for the first category and the untracked, so that a row can follow at once
                self.bins.categories.make_room(f, 2)
        # No Python code runs from here on, so no interrupt can come between these steps.
        for name in names:
            self.slots[name] = len(self.names)
            self.names.append(name)
            self.codes.append(None)
            self.text.discard(name)
        for name, kind, special, cuts, naming, limit in plans:
            f = self.slots[name]
            self.due[f], self.bins.kinds[f], self.codes[f] = settings.refresh_every or MIN_WAIT, kind, None
            self.bins.categories.naming[f], self.bins.categories.limit[f] = naming, limit
            for k, value in enumerate(special):
                self.bins.special[f, k] = value
            if cuts is not None:
                self.bins.size[f], self.bins.exact[f] = len(cuts) + 1, 1
                for k, value in enumerate(cuts):
                    self.bins.cuts[f, k] = self.bins.centers[f, k] = self.bins.centers[f, k + 1] = value
        for name in passed:
            self.slots.pop(name, None)
            self.text.add(name)
        self.classes, self.centroids.width, self.bins.width = classes, width, width
        self.bins.categories.width = width
        self.centroids.calm_until = 0.0  # a merge comes through here, and changes the totals
        self.event, self.protective, self.expecting = classes.get(event, -1), protective, expecting

    def _plan(self, name: Any, categorical: bool) -> tuple[Any, int, list[float], Any, int, int]:
        """Return a feature's name, kind, special values and fixed cuts, and its `naming` and `limit`."""
        own = self.settings.of(name)
        if categorical or own.categorical is True:
            naming = ALWAYS if own.categorical is True else WHEN_REPEATED
            return name, CATEGORIES, [RARE, *keys_of(name, own.special)], None, naming, own.max_categories
        return name, NUMBERS, [float(x) for x in own.special if not isinstance(x, WORDS)], own.cuts, 0, 0

    def _reserve(self, slots: int, width: int) -> None:
        self.centroids.reserve(slots, width)
        self.bins.reserve(slots, width)
        self.bins.categories.reserve(slots, width)
        self.memories.reserve(width)
        if width > self.totals.shape[0]:
            self.totals = grown(self.totals, (width,), 0.0)
        if slots > self.seen.shape[0]:
            slots = room(self.seen.shape[0], slots)
            self.row, self.moving = Row(slots, self.layout.size), grown(self.moving, (slots,), 0)
            self.due, self.seen = grown(self.due, (slots,), 1), grown(self.seen, (slots,), 0)

    def move_origin(
        self, first: list[float], origin: float, totals: View, centroids: View, bins: View, categories: View
    ) -> None:
        """Take the sums as they are from another origin, in one step that no interrupt can split."""
        tables = [self.totals, self.centroids.counts, self.bins.counts, self.bins.categories.counts]
        pairs = list(zip(map(np.asarray, tables), (totals, centroids, bins, categories), strict=True))
        self.first_targets, self.layout.origin = first, origin
        for table, sums in pairs:
            np.copyto(table, sums)

    def features(self) -> list[Name]:
        return sorted(self.slots, key=name_order)

    def arrays(self) -> list[View]:
        """Return the tables by slot: those of counts, which also have columns, come last."""
        own = [self.seen, self.due, self.moving, *self.centroids.arrays(), *self.bins.arrays()]
        own += self.bins.categories.arrays()
        return [*own, self.centroids.counts, self.bins.counts]

    def become(self, other: "State") -> None:
        """Take over all that `other` holds, which must not be used again."""
        self.settings, self.chosen, self.layout = other.settings, other.chosen, other.layout
        self.centroids, self.bins, self.totals, self.row = (
            other.centroids,
            other.bins,
            other.totals,
            other.row,
        )
        self.slots, self.names, self.text, self.codes = other.slots, other.names, other.text, other.codes
        self.classes, self.event, self.seen, self.due = other.classes, other.event, other.seen, other.due
        self.category_names = other.category_names
        self.protective, self.expecting = other.protective, other.expecting
        self.rows, self.refreshes, self.unsettled, self.owed = other.rows, other.refreshes, False, None
        self.marks, self.time, self.moving = other.marks, other.time, other.moving
        self.clock, self.memories, self.blanks = other.clock, other.memories, None
        self.first_targets = other.first_targets

    def __sizeof__(self) -> int:
        tables: int = sum([view.nbytes for view in self.arrays()])
        return object.__sizeof__(self) + tables + self.bins.categories.__sizeof__()
