"""Keeping a card in line with the features, classes and bins of its discretizers."""

import math
from typing import Any, NamedTuple

import numpy as np

from streambin.core import category_refresh, settings_change
from streambin.core.category_flags import GROUP, UNLISTED
from streambin.core.limits import MAX_ROWS
from streambin.core.method import Floats
from streambin.core.state import State
from streambin.core.views import View
from streambin.errors import TooManyFieldsError
from streambin.scorecard import copies
from streambin.scorecard.card import FIRST_TRUST, Card
from streambin.scorecard.mover import Mover, unpair
from streambin.scorecard.pairs import SEARCH_ROWS
from streambin.scorecard.short_memories import MAX_DELAY

MAX_CARD_NUMBERS = 1 << 23
# Categories are thin if they are more than so many, and shrinking leaves less than this of their differences.
FEW_CATEGORIES, THICK = 16, 0.95
_SIGNS = {"up": 1, "peak": 1, "down": -1, "valley": -1}


class Groups(NamedTuple):
    """The groups of a categorical feature: the sorted keys that they list, and the place of each."""

    checksum: int
    keys: Floats
    places: Any

    @classmethod
    def of(cls, state: State, g: int) -> "Groups":
        keys, marks, _ = state.bins.categories.entries(g)
        listed = marks[:, GROUP] != UNLISTED
        return cls(state.bins.categories.checksum(g), keys[listed], marks[listed, GROUP].astype(np.intp))

    def place(self, keys: Floats, otherwise: int) -> Any:
        found = np.full(len(keys), otherwise)
        _, theirs, ours = np.intersect1d(keys, self.keys, assume_unique=True, return_indices=True)
        found[theirs] = self.places[ours]
        return found


class Shape(NamedTuple):
    """The number of a feature's view, and its groups if it is categorical."""

    home: int
    groups: Groups | None


class Follower:
    """Builds a card, and changes its tables when the features, classes or groups of its discretizers change.

    `views` are those of the user's discretizer, and of the one that groups the text which it passes. A
    feature's *home* is the number of the view that has its bins.
    """

    def __init__(self, views: tuple[View, View], delay: int | None, pairs: int) -> None:
        self.views, self.delay, self.pairs = views, delay, pairs
        self.states = views[0]._live, views[1]._live  # noqa: SLF001

    def places(self) -> int:
        """Return the most bins that a feature may have."""
        return max(sum(view.settings.room) + 1 for view in self.views)

    def homes(self) -> dict[Any, int]:
        """Return the features that a card should have, in order, each with the number of its view."""
        bins, words = self.views
        passed = [name for name in words.features() if name in bins.text]
        return dict.fromkeys(bins.features(), 0) | dict.fromkeys(passed, 1)

    def drop_words(self) -> None:
        """Forget the text features and the classes that the user's discretizer has dropped."""
        bins, words = self.states
        features = dict.fromkeys(name for name in words.slots if name not in bins.text)
        classes = dict.fromkeys(label for label in words.classes if label not in bins.classes)
        if features or classes:
            words.become(settings_change.without(words, features, classes, words.settings))

    def forget_words(self) -> None:
        """Empty the counts of the text features, which stay known."""
        words = self.states[1]
        blank = State(words.settings)
        blank.admit(list(words.slots), (), list(words.classes), list(words.slots))
        blank.rows = words.rows
        words.become(blank)

    def takes_numbers(self, card: Card, name: Any) -> bool:
        """Tell whether a number in a text feature is one more category, and does not make it numeric.

        A feature that has only had one word may have been spelling a missing number.
        """
        if name in self.states[0].text and self.views[1].is_identifier(name):
            return True
        shape = card.shapes[card.slots.get(name, 0)]
        if shape is None or not shape.home:
            return False
        return len(shape.groups.keys) > 1

    def check(self, features: int, classes: int) -> None:
        """Refuse a card whose counts, points and recent rows would take too much memory."""
        recent = max(SEARCH_ROWS, self.delay if self.delay is not None and self.delay < MAX_DELAY else 0)
        if (features + 1) * (self.places() * (10 * classes + 9) + recent) > MAX_CARD_NUMBERS:
            raise TooManyFieldsError(
                f"a scorecard of {features:,} features and {classes:,} classes needs more than"
                f" {MAX_CARD_NUMBERS:,} numbers: use fewer features, or lower max_bins"
            )

    def empty(self, features: int = 0) -> Card:
        return Card(_slots_for(features), self.places(), list(self.views[0].classes), self.delay, self.pairs)

    def start(self) -> Card:
        """Return a card without features, which knows how common each class has been."""
        card = self.empty()
        counts = self.views[0].longest().totals()[1:]
        unit = self.views[0].row_weight
        set_totals(card, counts, counts / unit, unit)
        return card

    def enter(self, card: Card, name: Any, home: int) -> None:
        """Give a feature the next slot, with the bins that it has now."""
        f, view, state = card.size, self.views[home], self.states[home]
        places, cuts = view.places(name), view.cut_points(name)
        shape = Shape(home, Groups.of(state, state.slots[name]) if view.is_categorical(name) else None)
        card.widths[f], card.intervals[f] = len(places), sum(id >= 0 for id, _ in places)
        np.asarray(card.cuts)[f, : len(cuts)] = cuts
        card.names[f:], card.shapes[f:], card.slots[name], card.size = [name], [shape], f, f + 1

    def blank(self, card: Card) -> Card:
        """Return a card with the same bins, trends and choice of pairs, that has learned nothing else.

        A feature with thin categories keeps its expected counts, and is in no pair.
        """
        new = self.empty(card.size - 1)
        for name, f in card.slots.items():
            self.enter(new, name, card.shapes[f].home)
        np.asarray(new.signs)[:], np.asarray(new.turns)[:] = card.signs, card.turns
        thin = np.asarray(card.priors) > 0
        np.asarray(new.priors)[:], np.asarray(new.counts)[thin] = card.priors, np.asarray(card.counts)[thin]
        pairs = np.asarray(card.pairs.slots)[: card.pairs.size]
        pairs = pairs[~thin[pairs].any(axis=1)]
        np.asarray(new.pairs.slots)[: len(pairs)], new.pairs.size, new.event = pairs, len(pairs), card.event
        return new

    def refit(self, card: Card, names: list[Any], slots: int, places: int) -> Card:
        """Return a copy with only the features in `names`, and with the discretizer's classes."""
        labels = list(self.views[0].classes)
        self.check(len(names), len(labels))
        new = Card(slots, places, labels, self.delay, self.pairs)
        copies.copy(card, new, names)
        return new

    def with_classes(self, card: Card) -> Card:
        return self.refit(card, card.names[1:], card.row.shape[0], card.points.shape[1])

    def with_room(self, card: Card) -> Card:
        """Return the card, or a copy that has room for all that there is and nothing that has gone."""
        homes = self.homes()
        names = [name for name in card.names[1:] if self._is_same(card, name, homes.get(name))]
        slots, places = card.row.shape[0], card.points.shape[1]
        wanted = _slots_for(len(homes)), max(places, self.places())
        if (
            wanted == (slots, places)
            and len(names) == card.size - 1
            and card.labels == [*self.views[0].classes]
        ):
            return card
        self.check(len(homes), len(self.views[0].classes))
        return self.refit(card, names, *wanted)

    def _is_same(self, card: Card, name: Any, home: int | None) -> bool:
        shape = card.shapes[card.slots[name]]
        return home == shape.home and self.views[shape.home].is_categorical(name) == (
            shape.groups is not None
        )

    def admit(self, card: Card) -> None:
        """Start each new feature from what its discretizer has counted."""
        homes = self.homes()
        new = [name for name in homes if name not in card.slots]
        views = [view.longest() for view in self.views if new]
        for name in new:
            for b, one in enumerate(views[homes[name]].bins(name)):
                counts = [one.class_counts.get(label, 0.0) for label in card.labels]
                np.asarray(card.counts)[card.size, b] = [*counts, sum(counts)]
            card.trust[card.size, 0] = FIRST_TRUST / math.sqrt(len(homes))
            self.enter(card, name, homes[name])

    def regroup(self, card: Card, f: int, state: State) -> None:
        """Follow the groups of a categorical feature."""
        (home, old), g = card.shapes[f], state.slots[card.names[f]]
        if state.bins.categories.checksum(g) == old.checksum and state.bins.size[g] == card.intervals[f]:
            return
        new, size = Groups.of(state, g), state.bins.size[g]
        keys, counts, shrunk = category_refresh.tracked(state, g)
        # The bin of rare values comes after the groups and the bin of missing values.
        before, after = old.place(keys, card.intervals[f] + 1), new.place(keys, size + 1)
        links = np.zeros((card.intervals[f] + 2, size + 2))
        np.add.at(links, (before, after), counts[:, 0])
        links[-1, -1] += state.bins.categories.entries(g)[2][0, 0] / state.layout.scales[0]
        mover = Mover(card, links.size + card.widths[f])
        for b, to in np.argwhere(links).tolist():
            mover.link(b, to, links[b, to])
        # Categories were grouped by their own labels, so the raw counts of thin ones promise more than new
        # rows will keep. Their shrunk shares do not.
        expected = np.zeros((size + 2, card.n + 1))
        columns = [card.labels.index(label) for label in state.classes]
        np.add.at(expected, np.ix_(after, columns), counts[:, 1:].sum(axis=1, keepdims=True) * shrunk)
        expected[:, -1] = expected.sum(axis=1)
        prior = _prior_if_thin(counts[:, 1:] / state.layout.weighting.unit, shrunk)
        mover.regroup(f, Shape(home, new), expected.data, size, prior)

    def set_trends(self, card: Card) -> None:
        """Take the way that each feature's points must go from the event rates of its bins."""
        if not self.views[0].settings.rules:
            return
        view = self.views[0].longest()
        for name, f in card.slots.items():
            trend, shape = view.settings.of(name).trend, card.shapes[f]
            if trend != "none" and shape.groups is None:
                counts = [one.class_counts for one in view.bins(name)[: card.intervals[f]]]
                rates = [one.get(view.event, 0.0) / (sum(one.values()) or math.nan) for one in counts]  # type: ignore[arg-type]
                card.signs[f], card.turns[f] = _way(trend, rates)
                unpair(card, f)


def _prior_if_thin(counts: Floats, shrunk: Floats) -> float:
    """Return the rows of the prior that shrank these categories, or 0 if it hardly changed them."""
    rows = counts.sum(axis=1)
    if np.count_nonzero(rows) <= FEW_CATEGORIES:
        return 0.0
    counts, shrunk, rows = counts[rows > 0], shrunk[rows > 0], rows[rows > 0]
    usual = counts.sum(axis=0) / rows.sum()
    raw, left = (np.abs(shares - usual).sum(axis=1) for shares in (counts / rows[:, None], shrunk))
    kept = np.clip(left / np.maximum(raw, 1e-12), 1e-6, 1.0)
    if np.average(kept, weights=rows) > THICK:
        return 0.0
    return float(np.median(rows * (1 - kept) / kept))


def set_totals(card: Card, weights: Floats, rows: Floats, unit: float) -> None:
    """Start the class totals and shares from each class's weight and rows, which came in no known order."""
    shares = card.shares
    np.asarray(card.counts)[0, 0], card.unit = [*weights, weights.sum()], unit
    shares.seen = shares.age = math.ceil(min(rows.sum(), MAX_ROWS // 2))
    if shares.seen:
        np.asarray(shares.means)[:] = rows / rows.sum(), weights / shares.seen
        shares.memory = shares.seen
    card.weigh_classes()


def _slots_for(features: int) -> int:
    """Room doubles, so that features that come one by one are cheap, and depends on their number alone."""
    return 1 << features.bit_length()


def _way(trend: str, rates: list[float]) -> tuple[int, int]:
    """Return the sign and the turn. An empty bin's rate is NaN."""
    held = [b for b, rate in enumerate(rates) if not math.isnan(rate)] or [0]
    top, bottom, last = max(held, key=rates.__getitem__), min(held, key=rates.__getitem__), len(rates) - 1
    if trend == "auto":
        trend = "peak" if held[0] < top < held[-1] else "valley" if held[0] < bottom < held[-1] else trend
    if trend not in _SIGNS:
        trend = "down" if rates[held[-1]] < rates[held[0]] else "up"
    return _SIGNS[trend], {"peak": top, "valley": bottom}.get(trend, last)
