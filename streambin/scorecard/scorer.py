"""A card with its discretizers: reading a row, predicting it and learning it."""

import sys
from typing import Any

from streambin.core import settings_change
from streambin.core.arrays import filled
from streambin.core.bins import IDENTIFIER
from streambin.core.category_flags import WHEN_REPEATED
from streambin.core.learning import checked_weight, learn_row
from streambin.core.limits import MIN_WEIGHT
from streambin.core.measures import is_neutral
from streambin.core.refreshing import settle
from streambin.core.state import NEW_BINS, NEW_NAMES, NEW_TABLES, WORDS, State
from streambin.core.state_copies import learn_whole_row
from streambin.core.target_checks import check_predictable
from streambin.core.values import as_label
from streambin.scorecard.backlog import ABSENT
from streambin.scorecard.builder import CardBuilder
from streambin.scorecard.card import Card
from streambin.scorecard.groups import regroup
from streambin.scorecard.kept_values import blurred, hold_out
from streambin.scorecard.mover import Mover
from streambin.scorecard.shares import MOST_WEIGHT
from streambin.scorecard.trends import set_trends

LARGEST = sys.float_info.max
MOST_STEPS = 8  # for one label, while the rows of its class pile up


class Scorer:
    """Takes a row through two states and the card, and keeps the card in line with their bins.

    `bins` is the state of the user's discretizer. `words` is the scorer's own, and groups the text that the
    first passes through. The lock of `bins` guards both, and the card.

    The user may teach, merge or change the discretizer directly, so its bins can move between any two calls.
    Each state says so in an inbox, and every call starts with `settle`, which acts on that news. A row with
    no news before it costs two tests. Several changes in a row are followed at once, from the bins that the
    card last saw to the present ones.

    A labelled row goes in three stages, and `settle` finishes any that an interrupt has left: the states
    learn it; the card counts it in the bins that it was read in; and once the card has followed any refresh,
    it joins the backlog and the steps are taken.

    | Array | Shape | Holds |
    |---|---|---|
    | `card_slots` | (slots of `bins`,) | The card's slot for each feature, or 0 if it has none |
    | `homes`, `home_slots` | (slots of the card,) | Each feature's home, and its slot there |
    """

    def __init__(self, builder: CardBuilder, restored: Card | None) -> None:
        self.builder, self.card = builder, restored or builder.start()
        self.bins, self.words = builder.states
        self.bins_inbox, self.words_inbox = self.bins.subscribe(), self.words.subscribe()
        self.passing: dict[Any, Any] = {}  # the text of the row that was last read
        self.strangers = 0  # and how many of its features have not been learned
        self.codes: list[Any] = []  # and the text features in which it had a number
        self.owed: Any = None  # a row that the discretizer was given, and the card has not counted
        self.unqueued, self.unqueued_weight = -1, 0.0  # the class of one that is not yet in the backlog
        self.mover: Any = None
        self.card_slots = self.homes = self.home_slots = filled((0,), 0)
        self.undecided: list[tuple[State, int]] = []
        self._settle_states()
        self._drop_words()
        self._follow_tables()
        if restored is None:  # a restored card has the trends of its last refresh
            set_trends(self.card, builder.views[0])
        self.bins_inbox.news = self.words_inbox.news = 0

    def settle(self) -> None:
        """Finish the last row, and follow whatever has happened to the bins. Hold the lock."""
        if self.owed is not None:
            self._finish()
        if self.bins.unsettled or self.words.unsettled:
            self._settle_states()
        if self.undecided:
            self._look_for_identifiers()
        if self.bins_inbox.news or self.words_inbox.news:
            self._follow_news()
        if self.unqueued >= 0:
            self._queue_and_step()

    def _settle_states(self) -> None:
        settle(self.bins)
        settle(self.words)

    def _look_for_identifiers(self) -> None:
        """Notice a categorical feature whose first value has shown it to hold identifiers or dates.

        That is decided inside the loop that counts rows, which holds no GIL and so can tell no inbox. Only a
        feature that was known before its first value is watched in this way, and only until that value.
        """
        if (self.bins_inbox.news | self.words_inbox.news) & NEW_TABLES:
            return  # the slots may have moved, and everything is about to be looked at anyway
        for state, g in self.undecided:
            if state.bins.kinds[g] == IDENTIFIER:
                state.tell(NEW_NAMES)
        self.undecided = [(state, g) for state, g in self.undecided if not state.seen[g]]

    def _follow_news(self) -> None:
        """Each step is whole or not begun, and the news is cleared last, so a failed call can be repeated."""
        if self.bins_inbox.news & NEW_TABLES:
            self._drop_words()
        news, event = self.bins_inbox.news | self.words_inbox.news, self.card.event
        n = self.card.n
        if news & (NEW_NAMES | NEW_TABLES):
            self._follow_tables()
        else:
            self._follow_bins()
        if news == NEW_NAMES and self.card.n == 2 and event >= 0 and self.card.event == 1 - event:
            # The bins are still cut for the other class, so seen from this one each trend runs backwards.
            for f in range(self.card.size):
                self.card.signs[f] = -self.card.signs[f]
        elif news == NEW_NAMES and self.card.n == n > 2 and self.card.event != event:
            self.card.event = event  # The bins are still cut for its trends, and no other class mirrors them.
        elif news & (NEW_BINS | NEW_NAMES) and self.bins.settings.rules:
            self.card.event = self.bins.event
            set_trends(self.card, self.builder.views[0])
        self.bins_inbox.news = self.words_inbox.news = 0

    def _follow_bins(self) -> None:
        """Carry each feature's tables over to its present cut points or groups, if those have moved."""
        card, card.just_predicted = self.card, False
        if self.mover is None or self.mover.card is not card:
            self.mover = Mover(card, 2 * card.points.shape[1])
        for f in range(1, card.size):
            home, groups = card.shapes[f]
            state = self.words if home else self.bins
            if groups is None:
                self.mover.recut(f, state, state.slots[card.names[f]])
            else:
                regroup(card, f, state)

    def _follow_tables(self) -> None:
        """Give the card the states' present features, classes and bins, and find their slots again."""
        builder = self.builder
        self.card = builder.with_room(self.card)
        builder.admit(self.card)
        self._follow_bins()
        card = self.card
        if card.points.shape[1] > builder.places():  # `max_bins` was lowered, and now the bins fit it
            card = self.card = builder.refit(card, card.names[1:], card.row.shape[0], builder.places())
        card.event = self.bins.event
        self.card_slots = filled((len(self.bins.names),), 0)
        for name, g in self.bins.slots.items():
            self.card_slots[g] = card.slots.get(name, 0)
        self.homes, self.home_slots = filled((card.size,), 0), filled((card.size,), 0)
        for name, f in card.slots.items():
            self.homes[f] = card.shapes[f].home
            self.home_slots[f] = builder.states[self.homes[f]].slots[name]
        self.undecided = _undecided(self.bins) + _undecided(self.words)

    def _drop_words(self) -> None:
        """Forget the text features and the classes that the user's discretizer has dropped."""
        bins, words = self.bins, self.words
        features = {name for name in words.slots if name not in bins.text}
        classes = {label for label in words.classes if label not in bins.classes}
        if features or classes:
            words.become(settings_change.without(words, features, classes, words.settings))

    def _forget_words(self) -> None:
        """Empty the counts of the text features, which stay known."""
        words = self.words
        blank = State(words.settings)
        blank.admit(list(words.slots), (), list(words.classes), list(words.slots))
        blank.rows = words.rows
        words.become(blank)

    def _takes_numbers(self, name: Any) -> bool:
        """Tell whether a number in a text feature is one more category, and does not make it numeric.

        A feature that has only had one word may have been spelling a missing number.
        """
        if name in self.bins.text and self.builder.views[1].is_identifier(name):
            return True
        shape = self.card.shapes[self.card.slots.get(name, 0)]
        if shape is None or not shape.home:
            return False
        return len(shape.groups.keys) > 1

    def read(self, x: Any) -> None:
        """Put the row's places in the card, or raise RecordError."""
        card, bins, guess = self.card, self.bins, 0
        names, numbers_only = bins.in_order(), not bins.bins.has_categories
        for f in range(1, card.size):
            card.row[f], card.values[f] = -1, ABSENT
        self.strangers = 0
        if self.passing:
            self.passing, self.codes = {}, []
        for name, value in x.items():
            # Rows tend to bring the very same names in the same order, which saves looking them up.
            g = guess if guess < len(names) and names[guess] is name else bins.slots.get(name, -1)
            if g >= 0:
                guess = g + 1
            if g >= 0 and type(value) is float and numbers_only:  # the usual case
                if self.card_slots[g]:
                    self._place(self.card_slots[g], bins, g, value)
                continue
            number: Any = bins.read(name, value)
            if g < 0 and number is not None and self._takes_numbers(name):
                number = None
                self.codes.append(name)
            if number is not None:
                if g < 0:
                    self.strangers += 1
                elif self.card_slots[g]:
                    self._place(self.card_slots[g], bins, g, number)
            elif self.is_word(name, value):
                number, self.passing[name] = self.words.read(name, value), value
                if name not in self.words.slots:
                    self.strangers += 1
                if name in card.slots and name in bins.text:
                    self._place(card.slots[name], self.words, self.words.slots[name], number)

    def _place(self, f: int, state: State, g: int, number: float) -> None:
        """Put a value and its bin in the card's row."""
        b = state.bins.host(g, state.bins.row_of(g, number))
        if b >= state.bins.missing and is_neutral(state, g, b):  # it scores as an absent feature does
            b = -1
        elif b >= state.bins.missing:  # on the card, the other bins come straight after the intervals
            b += state.bins.size[g] - state.bins.missing
        self.card.row[f] = b
        self.card.values[f] = LARGEST if number == ABSENT else number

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
        """Teach a row to both states and to the card, or raise RecordError and change nothing."""
        weight = w if type(w) is float and 0 <= w <= 1 else checked_weight(w)
        if weight < MIN_WEIGHT:
            return
        self.bins.lock.acquire()
        try:
            self.settle()
            self.read(x)
            is_plain = type(y) is int or type(y) is bool or (type(y) is str and y in self.bins.classes)
            label = y if is_plain else as_label(y)
            if label is not None and label not in self.bins.classes:
                check_predictable(self.bins.settings, self.bins.classes, [label])
                self.check(self.strangers, len(self.bins.classes) + 1)
            elif self.strangers:
                self.check(self.strangers, len(self.bins.classes))
            # The discretizer may refuse the row, or be cut short. The card learns it if that has counted it.
            self.owed = self.bins.rows, self.words.rows, label, weight
            if self.codes:  # a number would turn the discretizer's text feature into a numeric one
                x = {**x, **dict.fromkeys(self.codes, "")}
            _teach(self.bins, x, y, weight)
            self.settle()
        finally:
            self.bins.lock.release()

    def check(self, strangers: int, classes: int) -> None:
        """Refuse so many new features, with so many classes in all, if the card would be too large."""
        self.builder.check(len(self.bins.slots) + len(self.words.slots) + strangers, classes)

    def _finish(self) -> None:
        """Count the row that is owed in the words and on the card, if the discretizer took it."""
        rows, word_rows, label, weight = self.owed
        if self.bins.rows > rows:
            c = self.bins.classes.get(label, -1)
            if c >= self.card.n:
                self.card = self.builder.with_classes(self.card)
            if c >= 0:
                weight = self._bounded(c, weight)
            if self.passing and self.words.rows == word_rows:
                _teach(self.words, self.passing, label if c >= 0 else None, weight)
            if c >= 0:
                self.card.count(c, weight, self.bins.layout.weighting.unit)
                self.unqueued, self.unqueued_weight = c, weight
        self.owed = None

    def _bounded(self, label: int, weight: float) -> float:
        """Return what a row weighs on the card, where no row may weigh very much more than the others.

        The very first row had no other to be compared with, so it is scaled down when the second comes.
        """
        card = self.card
        if card.shares.seen == 1 and card.shares.mean_weight() > MOST_WEIGHT * weight:
            self._forget_words()
            card.scale_weights(MOST_WEIGHT * weight / card.shares.mean_weight())
        return card.shares.bounded(label, weight)

    def _queue_and_step(self) -> None:
        """Put the row that was last counted in the backlog, and step on the rows whose turn it is."""
        card, arrived, self.unqueued = self.card, self.unqueued, -1
        backlog, shares = card.backlog, card.shares
        for f in range(1, card.size):
            if not self.homes[f] and card.values[f] < ABSENT:
                card.values[f] = blurred(self.bins, self.home_slots[f], card.values[f])
        backlog.add(arrived, card.values, card.size, self.unqueued_weight, shares)
        for _ in range(MOST_STEPS):
            label = backlog.next_class(shares)
            if label < 0:
                break
            r = backlog.take(label, card.size, shares)
            for f in range(1, card.size):
                card.row[f], value = -1, backlog.values[label, r, f]
                if value != ABSENT:
                    state = self.words if self.homes[f] else self.bins
                    self._place(f, state, self.home_slots[f], value)
                    if card.priors[f]:
                        hold_out(card, f, state, self.home_slots[f], label, backlog.weights[label, r])
            card.step(label, r)
            if not backlog.is_behind(arrived, shares):
                break

    def become(self, other: "Scorer") -> None:
        """Take over the card and the bins of a settled copy, in one step that no interrupt can split."""
        self.bins.become(other.bins)
        self.words.become(other.words)
        self.card, self.card_slots = other.card, other.card_slots
        self.homes, self.home_slots = other.homes, other.home_slots
        self.undecided = _undecided(self.bins) + _undecided(self.words)
        self.bins_inbox.news = self.words_inbox.news = 0  # that card has followed them already

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.card.__sizeof__() + self.words.__sizeof__()


def _teach(state: State, x: Any, y: Any, weight: Any) -> None:
    if state.sturdy:  # the usual case, which stays in compiled code
        learn_row(state, x, y, weight)
    else:
        learn_whole_row(state, x, y, weight)


def _undecided(state: State) -> list[tuple[State, int]]:
    """Return the features that may be categorical or identifiers, and have had no value to tell by."""
    naming = state.bins.categories.naming
    return [(state, g) for g in state.slots.values() if naming[g] == WHEN_REPEATED and not state.seen[g]]
