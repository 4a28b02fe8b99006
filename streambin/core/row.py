"""The row being learned, in the form the tables read."""

from streambin.core.arrays import View, filled


class Row:
    """Up to `capacity` values, and the label, for a layout of `sums` sums."""

    def __init__(self, capacity: int, sums: int) -> None:
        self.size = 0
        self.slots, self.values = filled((capacity,), 0), filled((capacity,), 0.0)
        self.label, self.target = -1, 0.0  # the class's place, -1 for no label; and a numeric label
        self.columns, self.amounts = filled((sums,), 0), filled((sums,), 0.0)
        self.found = filled((capacity,), 0)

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
