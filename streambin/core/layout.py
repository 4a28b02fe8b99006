"""Where each block lies in a row of statistics, and what one row adds there. No other loop knows."""

import math
from typing import Any

import numpy as np

from streambin.core.arrays import View, filled
from streambin.core.blocks import Block
from streambin.core.limits import MAX_SCALE
from streambin.core.row import Row

RESCALE_AT = MAX_SCALE  # a copy that the compiled loop can read without the GIL


class Layout:
    """A row holds the `fixed` sums, the weight first, and then `stride` sums for each class, its count first.

    So a new class only adds columns. To forget, a sum's new rows count `scales` times as much, instead of
    its old ones counting less.
    """

    def __init__(self, blocks: tuple[Block, ...], halflife: float | None) -> None:
        ordered = [block for kind in (False, True) for block in blocks if block.by_class == kind]
        self.sums = [block for block in ordered for _ in block.powers]
        self.size = len(self.sums)
        self.stride = sum([block.by_class for block in self.sums])
        self.fixed = self.size - self.stride
        recipes = [(block.labelled, power) for block in ordered for power in block.powers]
        self.recipes: View = np.array(recipes, dtype=np.intp).data
        self.scales = filled((self.size,), 1.0)
        lives = [block.halflife or halflife or math.inf for block in self.sums]
        self.growths: View = np.array([math.pow(2.0, min(1 / life, 64.0)) for life in lives]).data
        self.origin = float("nan")  # the first target; sums are taken from it, or 1e9 + noise would be lost
        self.full = False  # whether the last row took a scale to its limit

    def describe(self, row: Row, weight: float) -> None:
        """Age the sums by one row, and fill in what that row adds to each."""
        self.full = False
        if not self.stride and row.label >= 0 and math.isnan(self.origin):
            self.origin = row.target
        for k in range(self.size):
            self.scales[k] *= self.growths[k]
            self.full |= self.scales[k] >= RESCALE_AT
            counts = row.label >= 0 or not self.recipes[k, 0]
            row.columns[k] = counts * (k + (k >= self.fixed) * self.stride * row.label)
            row.amounts[k] = counts * weight * self.scales[k]
            for _ in range(counts * self.recipes[k, 1]):
                row.amounts[k] *= row.target - self.origin

    def column(self, c: int) -> int:
        """Return the column of a class's count. That of the class after the last is the row's width."""
        return self.fixed + c * self.stride

    def columns(self, classes: Any) -> list[int]:
        """Return the columns that belong to no class, then those of the classes at these places."""
        return [*range(self.fixed), *[self.column(c) + k for c in classes for k in range(self.stride)]]

    def by_column(self, values: Any, n_classes: int) -> Any:
        """Spread a value for each sum, such as its scale, over the columns of a row."""
        return np.concatenate([values[: self.fixed], np.tile(values[self.fixed :], n_classes)])
