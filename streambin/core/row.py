"""The row being learned, in the form the tables read."""

from streambin.core.arrays import View, filled


class Row:
    """Up to `capacity` values, and the label, for a layout of `sums` sums."""

    def __init__(self, capacity: int, sums: int) -> None:
        self.size = 0
        self.slots, self.values = filled((capacity,), 0), filled((capacity,), 0.0)
        self.label, self.target = -1, 0.0  # the class's place, -1 for no label; and a numeric label
        self.columns, self.amounts = filled((sums,), 0), filled((sums,), 0.0)
        self.found, self.left = filled((capacity,), 0), filled((capacity,), 0)  # the tables' working memory

    def search(self, table: View, length: int) -> None:
        """Find for each value the first place in its feature's line that is not below it, or the last.

        `table` is flat, with a sorted line of `length` for each slot, and places count from its start.
        No branch depends on a value, so the processor overlaps the searches. The default lengths are
        spelt out for the compiler, which unrolls them.
        """
        size = self.size
        if length == 64:
            for i in range(size):  # in two halves, since more short searches than long ones can overlap
                self.found[i] = place(table, self.slots[i] * 64, 64, 3, self.values[i])
            for i in range(size):
                self.found[i] = place(table, self.found[i], 8, 3, self.values[i])
        elif length == 16:
            for i in range(size):
                self.found[i] = place(table, self.slots[i] * 16, 16, 4, self.values[i])
        else:
            steps = 0
            while (length - 1) >> steps:
                steps += 1
            for i in range(size):
                self.found[i] = place(table, self.slots[i] * length, length, steps, self.values[i])


def place(table: View, j: int, n: int, steps: int, x: float) -> int:
    """Do that for one value, among the `n` places from `j` on, which take so many `steps`."""
    for _ in range(steps):
        half = n >> 1
        j += half * (not table[j + half - 1] >= x)  # an instruction less than `<`; NaN goes last
        n -= half
    return j


def search(table: View, f: int, x: float) -> int:
    """Do the same in a table of lines."""
    j = 0
    n = table.shape[1]
    while n > 1:
        half = n >> 1
        j += half * (table[f, j + half - 1] < x)
        n -= half
    return j
