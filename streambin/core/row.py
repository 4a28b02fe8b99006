# cython: annotation_typing=False, infer_types=True, cdivision=True
# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""The row being learned, in the form the tables read."""

from streambin.core.arrays import View, filled


class Row:
    def __init__(self, capacity: int) -> None:
        self.size = 0
        self.slots = filled((capacity,), 0)
        self.values = filled((capacity,), 0.0)
        self.found = filled((capacity,), 0)
        self.column = 0  # of the label in a row of counts; 0 for no label
        self.weight = 1.0

    def search(self, table: View, length: int) -> None:
        """Find for each value the first place in its feature's line that is not below it, or the last.

        `table` is flat, with a sorted line of `length` for each slot, and places count from its start.
        Every search takes one step before any takes the next, and no branch depends on a value, so the
        processor overlaps them.
        """
        size = self.size
        half = length >> 1
        for i in range(size):
            j = self.slots[i] * length
            self.found[i] = j + half * (table[j + half - 1] < self.values[i])
        n = length - half
        while n > 1:
            half = n >> 1
            for i in range(size):
                j = self.found[i]
                self.found[i] = j + half * (table[j + half - 1] < self.values[i])
            n -= half


def search(table: View, f: int, x: float) -> int:
    """Do the same for one value, in a table of lines."""
    j = 0
    n = table.shape[1]
    while n > 1:
        half = n >> 1
        j += half * (table[f, j + half - 1] < x)
        n -= half
    return j
