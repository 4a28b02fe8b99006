"""The counts of each category, for every categorical feature of a model."""

import math

import numpy as np

from streambin.core.arrays import View, filled, flat, grown, room
from streambin.core.category_flags import (
    ALWAYS,
    AT_ONCE,
    FREED,
    GROUP,
    MARKS,
    MOST_TIMES,
    SPELLING,
    TIMES,
    UNLISTED,
    UNNAMED,
    WHEN_REPEATED,
)
from streambin.core.identifiers import CERTAIN
from streambin.core.keys import SPELLINGS, UNTRACKED
from streambin.core.row import Row

FIRST_ROOM = 8
CHECKSUM_PRIME = 1125899906842597  # just below 2**50, so that no step of a checksum overflows 64 bits


class CategoryTable:
    """Counts categories one by one, in memory that grows only as they occur.

    It is to a categorical feature what `CentroidTable` is to a numeric one: the summary that a refresh groups
    into bins. A category is known by its key, a hash, so the loop needs no Python object, and the table holds
    no text. Entries are kept sorted: a known category costs a binary search, and a new one moves those after
    it. Counts are exact up to a feature's `limit` of categories. Beyond it, the lightest lose their entries.

    All features share three arrays of entries, in which the slot `f` has the `size[f]` from `start[f]` on,
    in the order of their keys:

    - `keys`, of shape (entries,). A feature's first is UNTRACKED, for all that have no entry of their own.
    - `counts`, of shape (entries, columns), in the model's layout.
    - `marks`, of shape (entries, 3): the group that the last refresh gave, how many rows have had the
      category (up to MOST_TIMES), and which of its spellings names it.

    The other arrays have shape (slots,).
    A feature takes one category more than its `limit`, which tells the next refresh to free some. When it
    outgrows its `room` it moves to the end with twice as much, so the gaps never outweigh what is in use.
    Of its latest `judged` values, `repeats` had an entry already, which tells categories from identifiers.
    `naming` says when it may keep a category's name, as `category_flags` lists.
    """

    def __init__(self) -> None:
        self.used, self.width = 0, 1
        self.start = self.room = self.size = self.limit = filled((0,), 0)
        self.naming = self.judged = self.repeats = filled((0,), 0)
        self._take(filled((0,), 0.0), np.zeros((0, MARKS), np.short).data, filled((0, 1), 0.0))

    def arrays(self) -> list[View]:
        """Return the tables by slot that say nothing of where the entries are."""
        return [self.limit, self.naming, self.judged, self.repeats]

    def reserve(self, slots: int, columns: int) -> None:
        """Make room for `slots` features and `columns` counts an entry, or fail and change nothing."""
        if columns > self.counts.shape[1]:
            self._resize(self.keys.shape[0], room(self.counts.shape[1], columns))
        if slots > self.size.shape[0]:
            shape = (room(self.size.shape[0], slots),)
            tables = [grown(old, shape, 0) for old in [self.start, self.room, self.size, *self.arrays()]]
            self.start, self.room, self.size, self.limit, self.naming, self.judged, self.repeats = tables

    def make_room(self, f: int, entries: int) -> None:
        """Let a feature hold so many entries. What it holds stays the same, even if this fails."""
        if entries <= self.room[f]:
            return
        wanted, start = max(entries, 2 * self.room[f], FIRST_ROOM), self.used
        if start + wanted > self.keys.shape[0]:
            self._resize(room(self.keys.shape[0], start + wanted), self.counts.shape[1])
        for array in [np.asarray(self.keys), np.asarray(self.marks), np.asarray(self.counts)]:
            array[start : start + self.size[f]] = array[self.span(f)]
        self.start[f], self.room[f], self.used = start, wanted, start + wanted

    def _resize(self, entries: int, columns: int) -> None:
        marks = np.zeros((entries, MARKS), np.short)
        marks[: self.marks.shape[0]] = self.marks
        self._take(grown(self.keys, (entries,), 0.0), marks.data, grown(self.counts, (entries, columns), 0.0))

    def _take(self, keys: View, marks: View, counts: View) -> None:
        self.flat_marks, self.flat_counts = flat(marks), flat(counts)
        self.keys, self.marks, self.counts = keys, marks, counts

    def span(self, f: int) -> slice:
        return slice(self.start[f], self.start[f] + self.size[f])

    def entries(self, f: int) -> tuple[View, View, View]:
        """Return a feature's keys, marks and counts as arrays. They are not copies."""
        span = self.span(f)
        counts = np.asarray(self.counts)[span, : self.width]
        return np.asarray(self.keys)[span], np.asarray(self.marks)[span], counts

    def replace(self, f: int, keys: View, marks: View, counts: View) -> None:
        """Give a feature other entries, which must not be its own arrays."""
        self.make_room(f, len(keys))
        self.size[f] = len(keys)
        np.asarray(self.counts)[self.span(f)] = 0.0
        for ours, given in zip(self.entries(f), (keys, marks, counts), strict=True):
            ours[:] = given

    def _search(self, f: int, key: float) -> int:
        """Return the feature's last entry whose key is not above `key`. It must have one."""
        j: int = self.start[f]
        n = self.size[f]
        while n > 1:
            half = n >> 1
            j += half * (self.keys[j + half] <= key)  # no branch, which hashes would mispredict
            n -= half
        return j

    def entry_of(self, f: int, key: float) -> int:
        """Return where a tracked category is, however it was spelt."""
        return self._search(f, math.floor(key))

    def group_of(self, f: int, key: float) -> int:
        """Return the group of a category, or UNLISTED."""
        if not self.size[f]:
            return UNLISTED
        j = self._search(f, key)
        group: int = self.marks[j, GROUP] if self.keys[j] == key else UNLISTED
        return group

    def learn(self, f: int, spelt_key: float, row: Row) -> None:
        """Count a row in its category's entry if there is room for one, and else with the untracked."""
        key = math.floor(spelt_key)
        if not self.size[f]:
            self._insert(f, self.start[f], UNTRACKED)
        j = self._search(f, key)
        known = self.keys[j] == key
        self.judged[f] += 1
        if known and key != UNTRACKED:
            self.repeats[f] += 1
        elif not known and self.size[f] <= self.limit[f] + 1 and self.size[f] < self.room[f]:
            j += 1
            self._insert(f, j, key)
        else:  # it is untracked
            j = self.start[f]
        for k in range(row.columns.shape[0]):
            self.counts[j, row.columns[k]] += row.amounts[k]
        if j == self.start[f]:
            return
        if self.marks[j, TIMES] < MOST_TIMES:
            self.marks[j, TIMES] += 1
        if self.marks[j, SPELLING] == UNNAMED and self.naming[f] >= self._naming_needed(key, known):
            self.marks[j, SPELLING] = int((spelt_key - key) * SPELLINGS)

    def _naming_needed(self, key: float, has_repeated: bool) -> int:
        """Return the least `naming` under which a category keeps its name."""
        if math.fmod(key, 2) == 1:  # as in `keys.is_barred`
            return ALWAYS
        return WHEN_REPEATED if has_repeated else AT_ONCE

    def _insert(self, f: int, j: int, key: float) -> None:
        """Make an empty entry at `j`, and move the feature's later ones up. There must be room."""
        end, columns = self.start[f] + self.size[f], self.counts.shape[1]
        for k in range(end, j, -1):
            self.keys[k] = self.keys[k - 1]
        for k in range(end * 3 - 1, j * 3 - 1, -1):  # MARKS, spelt out so that this becomes one move
            self.flat_marks[k + 3] = self.flat_marks[k]
        for k in range(end * columns - 1, j * columns - 1, -1):
            self.flat_counts[k + columns] = self.flat_counts[k]
        self.keys[j] = key
        self.marks[j, GROUP], self.marks[j, TIMES], self.marks[j, SPELLING] = UNLISTED, 0, UNNAMED
        for k in range(columns):
            self.counts[j, k] = 0.0
        self.size[f] += 1

    def adopt(self, f: int, groups: View, naming: int, limit: int) -> None:
        """Give each entry its group, add the FREED to the untracked, and drop names that may not stay."""
        first = kept = self.start[f]
        for j in range(first, first + self.size[f]):
            if groups[j - first] == FREED:
                for k in range(self.width):
                    self.counts[first, k] += self.counts[j, k]
                continue
            self.keys[kept], self.marks[kept, GROUP] = self.keys[j], groups[j - first]
            self.marks[kept, TIMES] = self.marks[j, TIMES]
            self.marks[kept, SPELLING] = self.marks[j, SPELLING]
            if naming < self._naming_needed(self.keys[kept], self.marks[kept, TIMES] > 1):
                self.marks[kept, SPELLING] = UNNAMED
            for k in range(self.width):
                self.counts[kept, k] = self.counts[j, k]
            kept += 1
        self.size[f], self.naming[f], self.limit[f] = kept - first, naming, limit
        while self.judged[f] >= 2 * CERTAIN:  # so that the verdict can change if the feature does
            self.judged[f] >>= 1
            self.repeats[f] >>= 1

    def checksum(self, f: int) -> int:
        """Return a number that changes whenever a feature's groups do."""
        checksum = 0
        for j in range(self.start[f], self.start[f] + self.size[f]):
            if self.marks[j, GROUP] != UNLISTED:
                key = int(self.keys[j])
                checksum = (checksum * 1031 + key + self.marks[j, GROUP]) % CHECKSUM_PRIME
        return checksum

    def __sizeof__(self) -> int:
        tables = [self.start, self.room, self.size, *self.arrays(), self.keys, self.marks, self.counts]
        return object.__sizeof__(self) + sum([view.nbytes for view in tables])
