"""A card with its discretizers: reading a row, predicting it and learning it."""

import sys
from typing import Any

from streambin.core.arrays import filled
from streambin.core.learning import checked_weight
from streambin.core.limits import MIN_WEIGHT
from streambin.core.refreshing import settle
from streambin.core.state import WORDS, State
from streambin.core.target_checks import check_predictable
from streambin.core.values import as_label
from streambin.scorecard.backlog import ABSENT
from streambin.scorecard.card import Card
from streambin.scorecard.follower import Follower
from streambin.scorecard.kept_values import blurred, hold_out
from streambin.scorecard.mover import Mover
from streambin.scorecard.shares import MOST_WEIGHT

LIGHTEST, LACKING, LARGEST = MIN_WEIGHT, ABSENT, sys.float_info.max  # copies that compiled code reads faster
MOST_STEPS = 8  # for one label, while the rows of its class pile up


class Scorer:
    """Takes a row through the discretizers and the card, and keeps the card in line with their bins.

    `bins` is the state of the user's discretizer, and `words` that of a private one, which groups the text
    that the first passes through. `teach` has their `learn_one`. Only `card` is the scorer's own to save.

    A labelled row goes in three stages, and `settle` finishes any that an interrupt has left: the
    discretizers learn it; the card counts it in the bins that it was read in; and once the card has followed
    any refresh, it joins the backlog and the steps are taken.
    """

    def __init__(self, follower: Follower, teach: Any, restored: Card | None) -> None:
        self.follower, self.card = follower, restored or follower.start()
        self.teach_bins, self.teach_words = teach
        self.bins, self.words = follower.states
        self.passing: dict[Any, Any] = {}  # the text of the row that was last read
        self.strangers = 0  # and how many of its features have not been learned
        self.codes: list[Any] = []  # and the text features in which it had a number
        self.owed: Any = None  # a row that the discretizer was given, and the card has not counted
        self.unqueued, self.unqueued_weight = -1, 0.0  # the class of one that is not yet in the backlog
        self.mover: Any = None
        self.own = filled((0,), 0)  # the card's slot for each of the discretizer's, or 0
        # For each of the card's slots: which discretizer has the feature, and in which slot.
        self.homes = self.sources = filled((0,), 0)
        # What the discretizers were like when they were last followed.
        self.tables: Any = None
        self.word_tables: Any = None
        self.names, self.kinds, self.refreshes = -1, 0, 0
        self.settle()
        if restored is None:
            follower.set_trends(self.card)

    def settle(self) -> None:
        """Finish the last row, and follow whatever has happened to the bins. Hold the lock."""
        if self.owed is not None:
            self._finish()
        if self.bins.unsettled or self.words.unsettled:
            settle(self.bins)
            settle(self.words)
        bins, words = self.bins, self.words
        if self.tables is not bins.bins:
            self.follower.drop_words()
        # A change of settings replaces the tables, and any other change of the names adds to their number.
        names = 2 * len(bins.names) + len(bins.text) + len(bins.classes) + len(words.names)
        kinds = _kinds(bins) * 3 + _kinds(words)
        renamed = names != self.names or kinds != self.kinds or bins.event != self.card.event
        changed = renamed or self.refreshes != bins.refreshes + words.refreshes
        replaced = self.tables is not bins.bins or self.word_tables is not words.bins
        if changed or replaced:
            self._follow(renamed or replaced)
            if changed and self.names >= 0 and bins.settings.rules:
                self.follower.set_trends(self.card)
            self.names, self.kinds, self.refreshes = names, kinds, bins.refreshes + words.refreshes
            self.tables, self.word_tables, self.card.event = bins.bins, words.bins, bins.event
        if self.unqueued >= 0:
            self._queue_and_step()

    def _follow(self, renamed: bool) -> None:
        """Each step is whole or not begun, so a failed call can be repeated."""
        if renamed:
            self.card = self.follower.with_room(self.card)
            self.follower.admit(self.card)
        card, card.just_predicted = self.card, False
        if self.mover is None or self.mover.card is not card:
            self.mover = Mover(card, 2 * card.points.shape[1])
        for f in range(1, card.size):
            home, groups = card.shapes[f]
            state = self.words if home else self.bins
            if groups is None:
                self.mover.recut(f, state, state.slots[card.names[f]])
            else:
                self.follower.regroup(card, f, state)
        if renamed and card.points.shape[1] > self.follower.places():
            self.card = self.follower.refit(card, card.names[1:], card.row.shape[0], self.follower.places())
        if renamed:
            self.own = filled((len(self.bins.names),), 0)
            for name, g in self.bins.slots.items():
                self.own[g] = self.card.slots.get(name, 0)
            self.homes, self.sources = filled((self.card.size,), 0), filled((self.card.size,), 0)
            for name, f in self.card.slots.items():
                self.homes[f] = self.card.shapes[f].home
                self.sources[f] = (self.words if self.homes[f] else self.bins).slots[name]

    def read(self, x: Any) -> None:
        """Put the row's places in the card, or raise RecordError."""
        card, bins, guess = self.card, self.bins, 0
        names, numbers_only = bins.in_order(), not bins.bins.has_categories
        for f in range(1, card.size):
            card.row[f], card.values[f] = -1, LACKING
        self.strangers = 0
        if self.passing:
            self.passing, self.codes = {}, []
        for name, value in x.items():
            g = guess if guess < len(names) and names[guess] is name else bins.slots.get(name, -1)
            guess = g + 1 if g >= 0 else guess
            plain = g >= 0 and type(value) is float and numbers_only
            number: Any = value if plain else bins.read(name, value)
            if g < 0 and number is not None and self.follower.takes_numbers(card, name):
                number = None
                self.codes.append(name)
            if number is not None:
                if g < 0:
                    self.strangers += 1
                elif self.own[g]:
                    self._place(self.own[g], bins, g, number)
            elif self.is_word(name, value):
                number, self.passing[name] = self.words.read(name, value), value
                if name not in self.words.slots:
                    self.strangers += 1
                if name in card.slots and name in bins.text:
                    self._place(card.slots[name], self.words, self.words.slots[name], number)

    def _place(self, f: int, state: State, g: int, number: float) -> None:
        b = state.bins.row_of(g, number)
        self.card.row[f] = b if b < state.bins.missing else b - state.bins.missing + state.bins.size[g]
        self.card.values[f] = LARGEST if number == LACKING else number

    def is_word(self, name: Any, value: Any) -> bool:
        """Tell whether a value that passes through the user's discretizer is a category."""
        if self.bins.chosen is not None or self.bins.is_time(name):
            return False
        return isinstance(value, WORDS) or name in self.words.slots

    def predict(self, x: Any, steady: bool) -> dict[Any, float]:
        """Return each class's probability. A `steady` prediction leaves the short memories out."""
        self.bins.lock.acquire()
        try:
            self.settle()
            self.read(x)
            card = self.card
            card.predict(steady)
            chances = {}
            for c in range(card.n):
                chances[card.labels[c]] = card.chances[c]
            return chances
        finally:
            self.bins.lock.release()

    def learn(self, x: Any, y: Any, w: Any) -> None:
        weight = w if type(w) is float and 0 <= w <= 1 else checked_weight(w)
        if weight < LIGHTEST:
            return
        self.bins.lock.acquire()
        try:
            self.settle()
            self.read(x)
            label = (
                y
                if type(y) is int or type(y) is bool or (type(y) is str and y in self.bins.classes)
                else as_label(y)
            )
            new = label is not None and label not in self.bins.classes
            if new:
                check_predictable(self.bins.settings, self.bins.classes, [label])
            if self.strangers or new:
                self.check(self.strangers, len(self.bins.classes) + new)
            # The discretizer may refuse the row, or be cut short. The card learns it if that has counted it.
            self.owed = self.bins.rows, self.words.rows, label, weight
            # A number would turn the discretizer's text feature into a numeric one.
            self.teach_bins({**x, **dict.fromkeys(self.codes, "")} if self.codes else x, y, weight)
            self.settle()
        finally:
            self.bins.lock.release()

    def check(self, strangers: int, classes: int) -> None:
        self.follower.check(len(self.bins.slots) + len(self.words.slots) + strangers, classes)

    def _finish(self) -> None:
        rows, word_rows, label, weight = self.owed
        if self.bins.rows > rows:
            c = self.bins.classes.get(label, -1)
            if c >= self.card.n:
                self.card = self.follower.with_classes(self.card)
            if c >= 0:
                weight = self._bounded(c, weight)
            if self.passing and self.words.rows == word_rows:
                self.teach_words(self.passing, label if c >= 0 else None, weight)
            if c >= 0:
                self.card.count(c, weight, self.bins.layout.weighting.unit)
                self.unqueued, self.unqueued_weight = c, weight
        self.owed = None

    def _bounded(self, label: int, weight: float) -> float:
        """Return what a row weighs on the card. The very first had no other to go by, and is bounded now."""
        card = self.card
        if card.shares.seen == 1 and card.shares.mean_weight() > MOST_WEIGHT * weight:
            self.follower.forget_words()
            card.scale_weights(MOST_WEIGHT * weight / card.shares.mean_weight())
        return card.shares.bounded(label, weight)

    def _queue_and_step(self) -> None:
        """Put the row that was last counted in the backlog, and step on the rows whose turn it is."""
        card, arrived, self.unqueued = self.card, self.unqueued, -1
        backlog, shares = card.backlog, card.shares
        for f in range(1, card.size):
            if not self.homes[f] and card.values[f] < LACKING:
                card.values[f] = blurred(self.bins, self.sources[f], card.values[f])
        backlog.add(arrived, card.values, card.size, self.unqueued_weight, shares)
        for _ in range(MOST_STEPS):
            label = backlog.next_class(shares)
            if label < 0:
                break
            r = backlog.take(label, card.size, shares)
            for f in range(1, card.size):
                card.row[f], value = -1, backlog.values[label, r, f]
                if value != LACKING:
                    state = self.words if self.homes[f] else self.bins
                    self._place(f, state, self.sources[f], value)
                    if card.priors[f]:
                        hold_out(card, f, state, self.sources[f], label, backlog.weights[label, r])
            card.step(label, r)
            if not backlog.is_behind(arrived, shares):
                break

    def become(self, other: "Scorer") -> None:
        """Take over the card and the bins of a settled copy, in one step that no interrupt can split."""
        self.bins.become(other.bins)
        self.words.become(other.words)
        self.card, self.own, self.homes, self.sources = other.card, other.own, other.homes, other.sources
        self.tables, self.word_tables = other.tables, other.word_tables
        self.names, self.kinds, self.refreshes = other.names, other.kinds, other.refreshes

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.card.__sizeof__()


def _kinds(state: State) -> int:
    """Return a checksum of which features are categorical, and which are identifiers."""
    if not state.bins.has_categories:
        return 0
    checksum = 0
    for g in range(len(state.names)):
        checksum = (checksum * 31 + state.bins.kinds[g]) & 0xFFFFFF
    return checksum
