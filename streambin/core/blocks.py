"""What a centroid or a bin counts: named blocks of statistics, which add when two of them join."""

import math
from typing import NamedTuple


class Block(NamedTuple):
    """One sum for each of `powers`: that of the rows' weight times their target raised to it."""

    name: str
    by_class: bool = False
    """Whether each class has sums of its own. In a model with no such block, the target is a number."""
    labelled: bool = True
    """Whether it leaves out the rows that have no label."""
    powers: tuple[int, ...] = (0,)
    halflife: float | None = None
    """None: the model's."""


WEIGHT = Block("weight", labelled=False)
CLASSES = Block("classes", by_class=True)
TARGET = Block("target", powers=(0, 1, 2))
# Where the sums of TARGET lie in a row of statistics, after the weight.
TARGET_WEIGHT, TARGET_SUM, TARGET_SQUARES = 1, 2, 3

HALFLIVES = math.inf, 4096.0, 512.0, 64.0, 8.0
"""The memories of `halflife="auto"`, in rows."""
MEMORIES = tuple(
    block._replace(name=f"{block.name} {life:.0f}", halflife=life)
    for block in (WEIGHT, CLASSES)
    for life in HALFLIVES[1:]
)
