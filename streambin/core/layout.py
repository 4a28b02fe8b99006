"""Where each block lies in a row of statistics, and what one row adds there. No other loop knows."""

import math
from typing import Any

import numpy as np

from streambin.core.arrays import View, filled
from streambin.core.blocks import Block
from streambin.core.effective_rows import Weighting
from streambin.core.limits import MAX_SCALE, MAX_STEP
from streambin.core.row import Row


def _growth(step: float, life: float) -> float:
    return math.pow(2.0, min(step / life, 64.0))


class Layout:
    """A row holds the `fixed` sums, the weight first, and then `stride` sums for each class, its count first.

    So a new class only adds columns. To forget, a sum's new rows count `scales` times as much, instead of
    its old ones counting less.
    """

    def __init__(self, blocks: tuple[Block, ...], span: float | None, timed: bool = False) -> None:
        """`span` is the model's half-life: in rows, or in seconds if it is `timed`."""
        ordered = [block for kind in (False, True) for block in blocks if block.by_class == kind]
        self.sums = [block for block in ordered for _ in block.powers]
        self.size = len(self.sums)
        self.stride = sum([block.by_class for block in self.sums])
        self.fixed = self.size - self.stride
        recipes = [(block.labelled, power) for block in ordered for power in block.powers]
        self.recipes: View = np.array(recipes, dtype=np.intp).data
        self.scales = filled((self.size,), 1.0)
        self.lives: View = np.array([block.halflife or span or math.inf for block in self.sums]).data
        self.growths: View = np.array([_growth(1.0, life) for life in self.lives]).data
        self.forgets = min(self.lives) < math.inf
        # Rows may come at any pace, so a model that goes by time takes stock every half-life.
        limits = [MAX_STEP if block.halflife else 2.0 if timed else MAX_SCALE for block in self.sums]
        self.limits: View = np.array(limits).data
        self.origin = float("nan")  # from which a numeric target is measured: see `core.origin`
        self.weighting = Weighting()
        self.full = False  # whether a scale has reached its limit

    def age(self, step: float) -> None:
        """Make the sums older by so many rows or seconds."""
        for k in range(self.size if self.forgets and step else 0):
            self.scales[k] *= self.growths[k] if step == 1 else _growth(step, self.lives[k])
            self.full |= self.scales[k] >= self.limits[k]

    def describe(self, row: Row, weight: float) -> None:
        """Fill in what a row adds to each sum."""
        for k in range(self.size):
            counts = row.label >= 0 or not self.recipes[k, 0]
            row.columns[k] = counts * (k + (k >= self.fixed) * self.stride * row.label)
            row.amounts[k] = counts * weight * self.scales[k]
            for _ in range(counts * self.recipes[k, 1]):
                row.amounts[k] *= row.target - self.origin

    def one_row(self, k: int) -> float:
        """Return how much of the sum `k` is as much evidence as one row that comes now."""
        amount: float = self.scales[k] * self.weighting.unit
        return amount

    def sources(self, other: "Layout") -> list[int]:
        """Return which of the other's sums each is copied from: its like, or the first of its kind."""
        places = {block: other.sums.index(block) for block in other.sums}
        return [
            places.get(block, other.fixed * block.by_class) + k - self.sums.index(block)
            for k, block in enumerate(self.sums)
        ]

    def column(self, c: int) -> int:
        """Return the column of a class's count. That of the class after the last is the row's width."""
        return self.fixed + c * self.stride

    def columns(self, classes: Any, like: "Layout | None" = None) -> list[int]:
        """Return the columns that belong to no class, then those of the classes at these places.

        They are those that fill the rows of the layout `like`.
        """
        sums, fixed = (like or self).sources(self), (like or self).fixed
        return [*sums[:fixed], *[self.column(c) + k - self.fixed for c in classes for k in sums[fixed:]]]

    def by_column(self, values: Any, n_classes: int) -> Any:
        """Spread a value for each sum, such as its scale, over the columns of a row."""
        return np.concatenate([values[: self.fixed], np.tile(values[self.fixed :], n_classes)])
