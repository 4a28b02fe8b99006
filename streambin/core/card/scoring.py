"""A card with its discretizers: reading a row, predicting it, noting it and learning it."""

import reprlib
import struct
import zlib
from typing import Any

import numpy as np

from streambin.core.arrays import filled
from streambin.core.card.counts import HALFLIVES
from streambin.core.card.following import Follower
from streambin.core.card.moving import Mover
from streambin.core.card.weights import Card
from streambin.core.learning import checked_weight
from streambin.core.limits import MIN_WEIGHT
from streambin.core.refreshing import settle
from streambin.core.state import WORDS, State
from streambin.core.values import as_label
from streambin.errors import RecordError

# A note has the numbers of slots, of classes and of slots in the row, and a checksum of the names. Then comes
# the short memories' evidence for each slot in the row, a byte each, in steps of one part in this many.
HEAD = struct.Struct("<HHHI")
STEPS = 8.0
LIGHTEST = MIN_WEIGHT  # a copy that compiled code reads faster
BYTES = bytes, bytearray


class Scorer:
    """`teach` has the two discretizers' `learn_one`. Only `card` is its own, and needs saving."""

    def __init__(self, follower: Follower, teach: Any, restored: Card | None) -> None:
        self.follower, self.card = follower, restored or follower.start()
        self.teach_bins, self.teach_words = teach
        self.bins, self.words = follower.states
        self.passing: dict[Any, Any] = {}  # the text of the row that was last read
        self.strangers = 0  # and how many of its features have not been learned
        self.owed: Any = None
        self.checksum: Any = None, 0
        self.mover: Any = None
        self.own = filled((0,), 0)  # the card's slot for each of the discretizer's, or 0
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

    def _follow(self, renamed: bool) -> None:
        """Each step is whole or not begun, so a failed call can be repeated."""
        if renamed:
            self.card = self.follower.with_room(self.card)
            self.follower.admit(self.card)
        card, card.known = self.card, False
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

    def read(self, x: Any) -> None:
        """Put the row's places in the card, or raise RecordError."""
        card, bins, guess = self.card, self.bins, 0
        names, numbers_only = bins.in_order(), not bins.bins.has_categories
        for f in range(1, card.size):
            card.row[f] = -1
        self.passing, self.strangers = {} if self.passing else self.passing, 0
        for name, value in x.items():
            g = guess if guess < len(names) and names[guess] is name else bins.slots.get(name, -1)
            guess = g + 1 if g >= 0 else guess
            plain = g >= 0 and type(value) is float and numbers_only
            number: Any = value if plain else bins.read(name, value)
            if number is not None:
                self.strangers += g < 0
                if g >= 0 and self.own[g]:
                    self._place(self.own[g], bins, g, number)
            elif self.is_word(name, value):
                number, self.passing[name] = self.words.read(name, value), value
                self.strangers += name not in self.words.slots
                if name in card.slots and name in bins.text:
                    self._place(card.slots[name], self.words, self.words.slots[name], number)

    def _place(self, f: int, state: State, g: int, number: float) -> None:
        b = state.bins.row_of(g, number)
        self.card.row[f] = b if b < state.bins.missing else b - state.bins.missing + state.bins.size[g]

    def is_word(self, name: Any, value: Any) -> bool:
        """Tell whether a value that passes through the user's discretizer is a category."""
        if self.bins.chosen is not None or self.bins.is_time(name):
            return False
        return isinstance(value, WORDS) or name in self.words.slots

    def predict(self, x: Any) -> dict[Any, float]:
        self.bins.lock.acquire()
        try:
            self.settle()
            self.read(x)
            card = self.card
            line, chances = card.predict(), {}
            for c in range(card.n):
                chances[card.labels[c]] = card.scores[line, c]
            return chances
        finally:
            self.bins.lock.release()

    def note(self, x: Any) -> bytes:
        with self.bins.lock:
            self.settle()
            self.read(x)
            card, at = self.card, 0
            card.weigh()
            steps = filled((card.size * card.lives * card.n,), 0)
            for f in range(card.size):
                for h in range(1, card.lives if card.row[f] >= 0 else 0):
                    for c in range(card.n):
                        steps[at] = int(max(-127.0, min(card.fresh.evidence[f, h, c] * STEPS, 127.0)) + 128.5)
                        at += 1
            head = HEAD.pack(card.size, card.n, self._present(card.size), self._checksum(card.size, card.n))
            return head + np.asarray(steps)[:at].astype(np.uint8).tobytes()

    def _checksum(self, size: int, n: int) -> Any:
        named = self.card.names[:size], self.card.labels[:n]
        if named != self.checksum[0]:
            self.checksum = named, zlib.crc32(ascii(named).encode())
        return self.checksum[1]

    def _present(self, size: int) -> int:
        present = 0
        for f in range(size):
            present += self.card.row[f] >= 0
        return present

    def _fits(self, note: Any) -> bool:
        """Tell whether a note of the row just read still has a meaning: a drop may have come since."""
        whole = isinstance(note, BYTES) and len(note) >= HEAD.size
        size, n, present, checksum = HEAD.unpack_from(note) if whole else (0, 0, 0, 0)
        if not size or len(note) - HEAD.size not in (0, present * (len(HALFLIVES) - 1) * n):
            raise RecordError(f"a note must be the bytes that note_one gave, not {reprlib.repr(note)}")
        card = self.card
        if size > card.size or n > card.n or len(note) != HEAD.size + present * (card.lives - 1) * n:
            return False
        return bool(checksum == self._checksum(size, n) and present == self._present(size))

    def _recall(self, note: bytes) -> None:
        """Put a note's evidence in the card. Features and classes that have come since had none."""
        card, at = self.card, HEAD.size
        size, n, _, _ = HEAD.unpack_from(note)
        for f in range(card.size):
            for h in range(1, card.lives if card.row[f] >= 0 else 0):
                for c in range(card.n):
                    card.stale.evidence[f, h, c] = 0.0
                    if f < size and c < n:
                        card.stale.evidence[f, h, c] = (note[at] - 128) / STEPS
                        at += 1

    def learn(self, x: Any, y: Any, w: Any, note: Any) -> None:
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
            note = bytes(note) if note is not None and self._fits(note) else None
            new = label is not None and label not in self.bins.classes
            if self.strangers or new:
                self.check(self.strangers, len(self.bins.classes) + new)
            # The discretizer may refuse the row, or be cut short. The card learns it if that has counted it.
            self.owed = self.bins.rows, self.words.rows, label, weight, note
            self.teach_bins(x, y, weight)
            self.settle()
        finally:
            self.bins.lock.release()

    def check(self, strangers: int, classes: int) -> None:
        self.follower.check(self.card, len(self.bins.slots) + len(self.words.slots) + strangers, classes)

    def _finish(self) -> None:
        rows, word_rows, label, weight, note = self.owed
        if self.bins.rows > rows:
            c = self.bins.classes.get(label, -1)
            if self.passing and self.words.rows == word_rows:
                self.teach_words(self.passing, label if c >= 0 else None, weight)
            if c >= self.card.n:
                self.card = self.follower.with_classes(self.card)
            if note is not None:
                self._recall(note)
            if c >= 0:
                self.card.learn(c, weight, note is not None)
        self.owed = None

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.card.__sizeof__()


def _kinds(state: State) -> int:
    """Return a checksum of which features are categorical, and which are identifiers."""
    checksum = 0
    for g in range(len(state.names) if state.bins.has_categories else 0):
        checksum = (checksum * 31 + state.bins.kinds[g]) & 0xFFFFFF
    return checksum
