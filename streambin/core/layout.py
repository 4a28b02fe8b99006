"""Where each block lies in a row of statistics, and what one row adds there. No other loop knows."""

import math
import operator
from typing import Any

import numpy as np

from streambin.core.arrays import View, filled
from streambin.core.blocks import Block
from streambin.core.effective_rows import Weighting
from streambin.core.limits import MAX_SCALE, MAX_STEP
from streambin.core.row import Row

LABELLED, POWER = 0, 1  # the columns of `Layout.recipes`
MOST_DOUBLINGS = math.log2(MAX_STEP)


def _growth(step: float, life: float) -> float:
    """Return by how much a scale grows in so many rows or seconds, at this half-life."""
    return math.pow(2.0, min(step / life, MOST_DOUBLINGS))


class Layout:
    """The meaning of the columns that every centroid, bin and category has, and how they forget.

    A row of statistics holds the `fixed` sums, the weight first, and then `stride` sums for each class, its
    count first. So a new class only adds columns, and two rows join by plain addition. For example:

        classes           weight | class 0 | class 1 | ...          fixed = 1, stride = 1
        numeric target    weight, labelled weight, sum, squares     fixed = 4, stride = 0

    A `stride` of 0 is thus how the loops know a numeric target. Whatever its class, a row of data adds to
    `size` sums: the fixed ones, and those of its own class.

    To forget by shrinking every count would cost each row a pass over the whole model. Instead new rows count
    for more: a sum's scale doubles each half-life, and a count means its value over the present scale. The
    price is that scales grow without end, so when one reaches its limit the layout is `full`, and
    `refreshing.rescale` divides them all out.

    `scales`, `lives` (the half-lives), `growths` (of a scale in one row) and `limits` have shape (size,).
    `recipes`, of shape (size, 2), says whether each sum needs a label, and which power of the target it adds.
    """

    def __init__(self, blocks: tuple[Block, ...], span: float | None, timed: bool = False) -> None:
        """`span` is the model's half-life: in rows, or in seconds if it is `timed`."""
        ordered = sorted(blocks, key=operator.attrgetter("by_class"))
        self.sums = [block for block in ordered for _ in block.powers]
        self.size = len(self.sums)
        self.stride = len([block for block in self.sums if block.by_class])
        self.fixed = self.size - self.stride
        recipes = [(block.labelled, power) for block in ordered for power in block.powers]
        self.recipes: View = np.array(recipes, dtype=np.intp).data
        self.scales = filled((self.size,), 1.0)
        self.lives: View = np.array([block.halflife or span or math.inf for block in self.sums]).data
        self.growths: View = np.array([_growth(1.0, life) for life in self.lives]).data
        self.forgets = min(self.lives) < math.inf
        # Rows may come at any pace, so a model that goes by time takes stock every half-life.
        usual_limit = 2.0 if timed else MAX_SCALE
        limits = [MAX_STEP if block.halflife else usual_limit for block in self.sums]
        self.limits: View = np.array(limits).data
        self.origin = float("nan")  # from which a numeric target is measured: see `target_origin`
        self.weighting = Weighting()
        self.full = False  # whether a scale has reached its limit

    def age(self, step: float) -> None:
        """Make the sums older by so many rows or seconds."""
        if not (self.forgets and step):
            return
        for k in range(self.size):
            self.scales[k] *= self.growths[k] if step == 1 else _growth(step, self.lives[k])
            if self.scales[k] >= self.limits[k]:
                self.full = True

    def describe(self, row: Row, weight: float) -> None:
        """Fill in what a row adds to each sum."""
        for k in range(self.size):
            if row.label < 0 and self.recipes[k, LABELLED]:
                row.columns[k], row.amounts[k] = 0, 0.0  # adding nothing spares the tables' loops a branch
                continue
            row.columns[k] = k if k < self.fixed else k + self.stride * row.label
            row.amounts[k] = weight * self.scales[k]
            for _ in range(self.recipes[k, POWER]):
                row.amounts[k] *= row.target - self.origin

    def one_row(self, k: int) -> float:
        """Return how much of the sum `k` is as much evidence as one row that comes now."""
        amount: float = self.scales[k] * self.weighting.unit
        return amount

    def sources(self, other: "Layout") -> list[int]:
        """Return which of the other's sums each is copied from: its like, or the first of its kind."""
        found = []
        for k, block in enumerate(self.sums):
            if block in other.sums:
                first = other.sums.index(block)
            elif block.by_class:
                first = other.fixed
            else:
                first = 0
            found.append(first + k - self.sums.index(block))
        return found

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
