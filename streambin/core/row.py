"""The row being learned, in the form the tables read."""

from streambin.core.arrays import View, filled

try:
    import cython
except ImportError:
    from streambin.core import uncompiled as cython

if not cython.compiled:
    from streambin.core.uncompiled import prefetch

WIDE = 128  # features, beyond which their counts no longer stay in the processor's nearer caches


class Row:
    """One row as numbers. A model has only one and fills it anew each time, so learning allocates nothing.

    The first `size` of `slots` and `values`, of shape (capacity,), are the row's features and their values.
    `label` is the place of its class, 0 if it has a numeric `target`, or -1 if it has no label.

    `Layout.describe` fills in `columns` and `amounts`, of shape (sums,): the row adds `amounts[k]` to the
    column `columns[k]` of every centroid, bin or category that it falls in. The tables need know no more.

    `found` and `left`, of shape (capacity,), are the tables' working memory.
    """

    def __init__(self, capacity: int, sums: int) -> None:
        self.size = 0
        self.slots, self.values = filled((capacity,), 0), filled((capacity,), 0.0)
        self.label, self.target = -1, 0.0
        self.columns, self.amounts = filled((sums,), 0), filled((sums,), 0.0)
        self.found, self.left = filled((capacity,), 0), filled((capacity,), 0)

    def search(self, table: View, length: int) -> None:
        """Put in `found` for each value the first place in its line that is not below it, or else the last.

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

    def fetch(self, counts: View, width: int) -> None:
        """Ask early for the `width` counts of each place that was `found`, and of the place before it."""
        if cython.compiled and self.size > WIDE:
            for i in range(self.size):
                prefetch(cython.address(counts[max(self.found[i] - 1, 0) * width]))
                prefetch(cython.address(counts[self.found[i] * width + width - 1]))


def place(table: View, j: int, n: int, steps: int, x: float) -> int:
    """Search the `n` places from `j` on for one value, as `Row.search` does, in so many `steps`."""
    for _ in range(steps):
        half = n >> 1
        j += half * (not table[j + half - 1] >= x)  # an instruction less than `<`; NaN goes last
        n -= half
    return j


def search(table: View, f: int, x: float) -> int:
    """Return the first place in the line `f` of a table that is not below `x`, or else the last."""
    j = 0
    n = table.shape[1]
    while n > 1:
        half = n >> 1
        j += half * (table[f, j + half - 1] < x)
        n -= half
    return j
