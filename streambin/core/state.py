"""All that a model has learned, and the rules by which features and classes join it."""

import reprlib
import warnings
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from streambin.core import hand_edits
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
from streambin.core.target_checks import third_class
from streambin.core.values import Name, as_name, as_number, name_order
from streambin.errors import (
    BadLabelError,
    BadValueError,
    NumericTextWarning,
    TooManyFieldsError,
    option,
)

MIN_WAIT = 8  # values of a feature between its refreshes
WORDS = str, bool, np.bool_

# The bits of `Inbox.news`.
NEW_BINS = 1  # a feature was refreshed, so its cut points or groups may have moved
NEW_NAMES = 2  # a feature or a class came or went, a feature changed its kind, or the event changed
NEW_TABLES = 4  # the tables were replaced, so every slot and size may differ


class Inbox:
    """Where a state notes what has changed in it, for one reader that keeps tables of its own by bin.

    The state only sets bits, and calls nobody. So a change stays one step that no interrupt can split, and
    the reader catches up when it is ready to. It clears `news` only once it has, and so loses none.
    """

    def __init__(self) -> None:
        self.news = 0


def category_of(settings: Settings, name: Any, value: Any) -> Any:
    """Return a categorical feature's value, with a narrow float as the decimal that it stands for."""
    if type(value) in NARROW:
        return float(widened(value, settings.of(name), categorical=True))
    return value


class State:
    """Everything that one discretizer has learned. Hold `lock` to read or write it.

    All features share a few large arrays, so that one compiled loop learns a whole row without touching a
    Python object. Each feature has a *slot*, its line in every array, and each class has a *place*, which
    `layout` turns into a column of counts. The price is that a new feature or class must first be `admit`ted,
    which may copy the arrays, and that one can only be taken out by copying the rest.

    | Attribute | Shape | Holds |
    |---|---|---|
    | `centroids.means` | (slots, n_centroids) | The running means that sum up each feature's values |
    | `centroids.counts` | (slots, n_centroids, columns) | Their weights, and class counts or target sums |
    | `bins.cuts` | (slots, max_bins) | The cut points of the last refresh, padded with infinity |
    | `bins.counts` | (slots, bins, columns) | The same statistics by bin |
    | `totals` | (columns,) | The same for all rows |
    | `seen`, `due` | (slots,) | The values learned, and the number at which the next refresh comes |

    `slots` gives the slot of each feature that is binned, and `names` the name in each slot. `text` has the
    features that pass through. One that was only ever missing and then held text leaves its slot vacant.

    With `by`, these are the pooled bins of all rows, and `groups` has the rest: see `groups.Groups`.

    A change that could fail half-way is made on a copy (see `state_copies`), which this state then
    `become`s. The object itself lasts, so views and inboxes stay attached to it.
    """

    def __init__(self, settings: Settings) -> None:
        self.lock = new_lock()
        self.inboxes: list[weakref.ref[Inbox]] = []
        self.sturdy = False  # whether a row cannot fail half-way: the loops are compiled, the method built in
        self.settings, self.chosen, self.time = settings, settings.features, settings.time
        self.by, self.reserved = settings.by, settings.reserved
        self.groups: Any = None
        self.holds_groups = False  # whether this is the state that the groups share
        self.layout = Layout(settings.blocks, settings.span, settings.timed)
        self.clock = Clock()
        self.clock.tune(*settings.ageing)
        self.memories = Memories(len(HALFLIVES) if settings.auto else 1)
        self.centroids = CentroidTable(settings.n_centroids, settings.most_quantiles)
        self.bins = BinTable(*settings.room, CategoryTable(), settings.has_categories, settings.has_links)
        self.slots: dict[Name, int] = {}
        self.names: list[Name] = []
        self.text: set[Name] = set()
        self.classes: dict[Name, int] = {}  # each label's place in the order first seen
        self.event = -1  # the event's place: as set, or that of the greater label when there are exactly two
        self.totals = filled((0,), 0.0)
        self.seen = self.due = filled((0,), 0)
        self.moving = filled((0,), 0)  # for `centroid_drift`: a feature forgets until `seen` reaches this
        self.mature = filled((0,), 0)  # whether a group's feature has bins of its own: see `maturity`
        self.codes: list[list[Any] | None] = []  # cached outputs by row of counts
        self.category_names: dict[float, Name] = {}  # by key: those in use, and some from recent rows
        self.first_targets: list[float] = []  # for `target_origin`
        self.rows = self.refreshes = 0
        self.marks: tuple[tuple[int, int], ...] = ()  # for `lineage`
        self.row = Row(0, self.layout.size)
        # A refresh that was interrupted is finished by `refreshing.settle` before the state is next used.
        self.unsettled = False
        self.owed: dict[int, int] | None = None  # the slots to refresh, each with its least wait afterwards
        self.warned: set[str] = set()  # the topics of the warnings that were given
        self.restored_at = 0  # the rows that a snapshot brought
        self.protective = False  # whether the centroids of rare classes are kept apart
        self.expecting = False  # whether the settings name a feature or an event, which ought to turn up
        self.cutter: Any = None  # the working memory of a method's short cut
        self.blanks: Any = None  # for `outputs`: the rows, and the outputs then of features never learned
        self.strangers: Any = None  # for `notices.unlearned`
        self.admit((), (), ())

    def subscribe(self) -> Inbox:
        """Return an inbox that is told of every later change to the bins, for as long as it is kept.

        Copies and snapshots of the state have no inboxes. A reader that is copied with it subscribes again.
        """
        inbox = Inbox()
        self.inboxes = [*[ref for ref in self.inboxes if ref() is not None], weakref.ref(inbox)]
        return inbox

    def tell(self, news: int) -> None:
        for ref in self.inboxes:
            inbox = ref()
            if inbox is not None:
                inbox.news |= news

    def scales(self) -> Any:
        """Return what each column of counts is multiplied by."""
        return self.layout.by_column(np.asarray(self.layout.scales), len(self.classes))

    def read(self, name: Any, value: Any) -> float | None:
        """Return the number to bin, NaN for a missing one, or None for a value that passes through."""
        if (self.chosen is not None and name not in self.chosen) or self.is_reserved(name):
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

    def knows_two_classes(self) -> bool:
        """Tell whether two classes have weight. One that was only listed has none."""
        found = 0
        for c in range(len(self.classes)):
            if self.totals[self.layout.fixed + c * self.layout.stride] > 0:
                found += 1
            if found == 2:
                return True
        return False

    def is_time(self, name: Any) -> bool:
        return self.time is not None and bool(name == self.time)

    def is_reserved(self, name: Any) -> bool:
        return name in self.reserved

    def is_categorical(self, name: Any, value: Any) -> bool:
        """Tell whether the feature's values are grouped, or would be from this one on."""
        slot = self.slots.get(name)
        if slot is not None and (self.bins.kinds[slot] or self.seen[slot]):
            return bool(self.bins.kinds[slot])
        wish = self.settings.of(name).categorical
        return (wish is True or (wish == "auto" and isinstance(value, WORDS))) and not self.is_reserved(name)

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
        classes = self._with_labels(labels)
        unknown = [name for name in names + passed if name not in self.slots and name not in self.text]
        if len(self.slots) + len(self.text) + len(unknown) > MAX_FEATURES:
            raise TooManyFieldsError(f"more than {MAX_FEATURES:,} features")
        n_features = len(self.slots) + len(names)
        if n_features * self.numbers_a_feature(len(classes)) > MAX_NUMBERS:
            raise TooManyFieldsError(
                f"{n_features:,} features and {len(classes):,} classes need more than"
                f" {MAX_NUMBERS:,} counts: bin fewer features, or lower n_centroids"
            )
        if self.groups is not None and len(classes) > len(self.classes):
            self.groups.check_room(self, len(classes))
        return names, passed, classes

    def numbers_a_feature(self, n_classes: int) -> int:
        n_bins, n_special = self.settings.room
        rows = self.centroids.capacity + n_bins + n_special + 3  # with both infinities and the missing bin
        return int(rows * (self.layout.column(n_classes) + 2) + pool_size(n_bins))

    def _with_labels(self, labels: Iterable[Name]) -> dict[Name, int]:
        """Return the classes as they would be after these labels, or raise BadLabelError."""
        classes, allowed = dict(self.classes), self.settings.classes
        for label in labels:
            if label not in classes and allowed is not None and label not in allowed:
                raise BadLabelError(
                    f"the label {label!r:.60} is not one of the classes {reprlib.repr(list(allowed))}"
                )
            classes.setdefault(label, len(classes))
            if len(classes) > MAX_CLASSES:
                advice = f"if it is a number to predict, pass {option('method', 'variance')}"
                raise BadLabelError(
                    f"more than {MAX_CLASSES:,} classes: the target looks continuous; {advice}"
                )
        if len(classes) > 2 and self.settings.binary:
            raise BadLabelError(third_class(self.settings, list(classes)[2]))
        return classes

    def admit(self, numeric: Any, text: Any, labels: Any, categorical: Any = ()) -> None:
        """Take in the features and classes that are new, or raise and change nothing.

        `categorical` are those of the `numeric` ones, new or so far only missing, whose values are grouped.
        """
        names, passed, classes = self.check(numeric, text, labels)
        settings, width, grouped = self.settings, self.layout.column(len(classes)), set(categorical)
        turning = [name for name in grouped if name in self.slots and not self.bins.kinds[self.slots[name]]]
        plans = [self._plan(name, name in grouped) for name in names + turning]
        edits = [self._edits(plan[0], plan[1]) for plan in plans]
        event = settings.event
        if event is None and len(classes) == 2:
            event = max(classes, key=name_order)
        protective = settings.supervised and not settings.numeric_target
        expecting = bool(settings.named) or settings.event is not None
        self.reserve(len(self.names) + len(names), width)
        self.layout.weighting.reserve(len(classes))
        for f, name in enumerate(names, len(self.names)):
            if name in grouped:  # for the first category and the untracked, so that a row can follow at once
                self.bins.categories.make_room(f, 2)
            self._list_groups(f, name)
        # No Python code runs from here on, so no interrupt can come between these steps.
        if plans or passed or len(classes) > len(self.classes) or classes.get(event, -1) != self.event:
            self.tell(NEW_NAMES)
        for name in names:
            self.slots[name] = len(self.names)
            self.names.append(name)
            self.codes.append(None)
            self.text.discard(name)
        for (name, kind, special, cuts, quantiles, naming, limit), (n_groups, links) in zip(plans, edits):  # noqa: B905
            f = self.slots[name]
            self.due[f], self.bins.kinds[f], self.codes[f] = settings.refresh_every or MIN_WAIT, kind, None
            self.bins.categories.naming[f], self.bins.categories.limit[f] = naming, limit
            self.centroids.focus(f, quantiles)
            for k, value in enumerate(special):
                self.bins.special[f, k] = value
            for k, (joined, target, least) in enumerate(links):
                self.bins.links[f, k, 0], self.bins.links[f, k, 1], self.bins.links[f, k, 2] = (
                    joined,
                    target,
                    least,
                )
            if n_groups:
                self.bins.size[f] = n_groups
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

    def _plan(self, name: Any, categorical: bool) -> tuple[Any, int, list[float], Any, Any, int, int]:
        """Return a feature's name, kind, special values, fixed cuts and quantiles, `naming` and `limit`."""
        own = self.settings.of(name)
        if categorical or own.categorical is True:
            naming = ALWAYS if own.categorical is True else WHEN_REPEATED
            return name, CATEGORIES, [RARE, *keys_of(name, own.special)], None, (), naming, own.max_categories
        special = [float(x) for x in own.special if not isinstance(x, WORDS)]
        return name, NUMBERS, special, own.cuts, own.quantiles, 0, 0

    def _edits(self, name: Any, kind: int) -> tuple[int, list[Any]]:
        """Return how many groups a rule gives a feature, and the `links` of its bins."""
        own = self.settings.of(name)
        return len(own.groups), hand_edits.links(name, own, kind != NUMBERS) if self.bins.has_links else []

    def _list_groups(self, f: int, name: Any) -> None:
        """Give a slot that is not yet in use the categories of a rule's groups, which hold from the start."""
        self.bins.categories.size[f] = 0
        if groups := self.settings.of(name).groups:
            keys, marks, names = hand_edits.first_entries(name, groups)
            self.bins.categories.make_room(f, len(keys) + 2)
            self.bins.categories.replace(f, keys, marks, 0.0)
            self.category_names.update(names)

    def reserve(self, slots: int, width: int) -> None:
        self.centroids.reserve(slots, width)
        self.bins.reserve(slots, width)
        self.bins.categories.reserve(slots, width)
        self.memories.reserve(width)
        if width > self.totals.shape[0]:
            self.totals = grown(self.totals, (width,), 0.0)
        if slots > self.seen.shape[0]:
            slots = room(self.seen.shape[0], slots)
            self.row, self.moving = Row(slots, self.layout.size), grown(self.moving, (slots,), 0)
            self.mature = grown(self.mature, (slots,), 0)
            self.due, self.seen = grown(self.due, (slots,), 1), grown(self.seen, (slots,), 0)

    def move_origin(self, first: list[float], origin: float, sums: list[tuple[Any, Any, Any]]) -> None:
        """Take the `sums` as they are from another origin, in one step that no interrupt can split.

        Each is a table, an index into it, and the numbers to put there.
        """
        self.first_targets, self.layout.origin = first, origin
        for table, index, moved in sums:
            table[index] = moved

    def features(self) -> list[Name]:
        return sorted(self.slots, key=name_order)

    def arrays(self) -> list[View]:
        """Return the tables by slot: those of counts, which also have columns, come last."""
        own = [self.seen, self.due, self.moving, self.mature, *self.centroids.arrays(), *self.bins.arrays()]
        own += self.bins.categories.arrays()
        return [*own, self.centroids.counts, self.bins.counts]

    def become(self, other: "State") -> None:
        """Take over all that `other` holds, in one step. `other` must not be used again."""
        if self.inboxes:
            self.tell(self._news_in(other))
        self.settings, self.chosen, self.layout = other.settings, other.chosen, other.layout
        self.centroids, self.bins = other.centroids, other.bins
        self.totals, self.row = other.totals, other.row
        self.slots, self.names, self.text, self.codes = other.slots, other.names, other.text, other.codes
        self.classes, self.event, self.seen, self.due = other.classes, other.event, other.seen, other.due
        self.category_names = other.category_names
        self.protective, self.expecting = other.protective, other.expecting
        self.rows, self.refreshes, self.unsettled, self.owed = other.rows, other.refreshes, False, None
        self.marks, self.time, self.moving = other.marks, other.time, other.moving
        self.clock, self.memories, self.blanks = other.clock, other.memories, None
        self.first_targets, self.mature = other.first_targets, other.mature
        self.groups, self.by, self.reserved = other.groups, other.by, other.reserved

    def _news_in(self, other: "State") -> int:
        """Return what changes if this state becomes `other`."""
        news = NEW_TABLES
        if other.refreshes != self.refreshes:
            news |= NEW_BINS
        same_classes = other.classes == self.classes and other.event == self.event
        if not (same_classes and other.text == self.text and other._kinds() == self._kinds()):
            news |= NEW_NAMES
        return news

    def _kinds(self) -> dict[Name, int]:
        return {name: self.bins.kinds[f] for name, f in self.slots.items()}

    def __sizeof__(self) -> int:
        tables: int = sum([view.nbytes for view in self.arrays()])
        if self.groups is not None:
            tables += self.groups.__sizeof__()
        return object.__sizeof__(self) + tables + self.bins.categories.__sizeof__()
