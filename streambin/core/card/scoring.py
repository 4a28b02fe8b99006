"""A card with its discretizers: reading a row, predicting it, noting it and learning it."""

import reprlib
import struct
import zlib
from typing import Any

import numpy as np

from streambin.core.arrays import filled
from streambin.core.card.counts import LIVES
from streambin.core.card.following import Follower
from streambin.core.card.weights import Card
from streambin.core.learning import checked_weight
from streambin.core.limits import MIN_WEIGHT
from streambin.core.refreshing import settle
from streambin.core.state import WORDS
from streambin.core.values import as_label
from streambin.errors import RecordError

# A note has the numbers of slots, of classes and of slots in the row, and a checksum of the names. Then comes
# the short memories' evidence for each slot in the row, a byte each, in steps of one part in this many.
HEAD = struct.Struct("<HHHI")
STEPS = 8.0
BYTES = bytes, bytearray


class Scorer:
    """`teach` has the two discretizers' `learn_one`. Only `card` is its own, and needs saving."""

    def __init__(self, follower: Follower, teach: Any, restored: Card | None) -> None:
        self.follower, self.card = follower, restored or follower.start()
        self.teach_bins, self.teach_words = teach
        self.bins, self.words = follower.views[0]._live, follower.views[1]._live  # noqa: SLF001
        self.passing: dict[Any, Any] = {}  # the text of the row that was last read
        self.strangers = 0  # and how many of its features have not been learned
        self.owed: Any = None
        self.checksum: Any = None, 0
        self._follow(True, not restored)

    def settle(self) -> None:
        """Finish the last row, and follow whatever has happened to the bins. Hold the lock."""
        if self.owed is not None:
            self._finish()
        if self.bins.unsettled or self.words.unsettled:
            settle(self.bins)
            settle(self.words)
        resized = self._sizes() != self.sizes
        changed = resized or self.refreshes != self.bins.refreshes + self.words.refreshes
        # A change of settings replaces the tables. With categories, a refresh may find an identifier.
        replaced = self.tables[0] is not self.bins.bins or self.tables[1] is not self.words.bins
        if changed or replaced:
            grouping = self.bins.bins.keys.shape[1] > 0 or len(self.words.names) > 0
            self._follow(resized or replaced or grouping, changed)

    def _sizes(self) -> Any:
        bins = self.bins
        return len(bins.names), len(bins.text), len(bins.classes), bins.event, len(self.words.names)

    def _follow(self, renamed: bool, trends: bool) -> None:
        if renamed:
            self.card = self.follower.with_room(self.card)
        self.card = self.follower.follow(self.card, renamed)
        if trends:
            self.follower.set_trends(self.card)
        self.sizes, self.tables = self._sizes(), (self.bins.bins, self.words.bins)
        self.refreshes = self.bins.refreshes + self.words.refreshes

    def read(self, x: Any) -> None:
        """Put the row's places in the card, or raise RecordError."""
        card, numbers_only = self.card, self.bins.bins.keys.shape[1] == 0
        for f in range(1, card.size):
            card.row[f] = -1
        self.passing, self.strangers = {}, 0
        for name, value in x.items():
            state, slot = self.bins, self.bins.slots.get(name)
            number: Any = (
                value
                if slot is not None and type(value) is float and numbers_only
                else state.read(name, value)
            )
            if number is None:
                state, slot = self.words, self.words.slots.get(name)
                if not self.is_word(name, value):
                    continue
                number, self.passing[name] = state.read(name, value), value
            own = card.slots.get(name)
            self.strangers += slot is None
            if own is not None and slot is not None and (state is self.bins or name in self.bins.text):
                f, g = own, slot
                b = state.bins.row_of(g, number)
                card.row[f] = b if b < state.bins.missing else b - state.bins.missing + state.bins.size[g]
                card.row[f] = card.row[f] if card.row[f] < card.widths[f] else -1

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
            card.predict()
            return {card.labels[c]: card.scores[c] for c in range(card.n)}
        finally:
            self.bins.lock.release()

    def note(self, x: Any) -> bytes:
        with self.bins.lock:
            self.settle()
            self.read(x)
            card, at = self.card, 0
            card.fresh.weigh(card.row, card.size, 1, card.lives, card.evidence)
            steps = filled((card.size * card.lives * card.n,), 0)
            for f in range(card.size):
                for h in range(1, card.lives if card.row[f] >= 0 else 0):
                    for c in range(card.n):
                        steps[at] = int(max(-127.0, min(card.evidence[f, h, c] * STEPS, 127.0)) + 128.5)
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
        if not size or len(note) - HEAD.size not in (0, present * (LIVES - 1) * n):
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
                    card.earlier[f, h, c] = 0.0
                    if f < size and c < n:
                        card.earlier[f, h, c] = (note[at] - 128) / STEPS
                        at += 1

    def learn(self, x: Any, y: Any, w: Any, note: Any) -> None:
        weight = checked_weight(w)
        if weight < MIN_WEIGHT:
            return
        self.bins.lock.acquire()
        try:
            self.settle()
            self.read(x)
            label = y if type(y) is int or type(y) is bool else as_label(y)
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
