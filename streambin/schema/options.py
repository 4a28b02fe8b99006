"""What the user has said about the fields of the records."""

import dataclasses
from collections.abc import Iterable
from typing import Any, Self

MAX_NEW_FIELDS = 1000


@dataclasses.dataclass(frozen=True)
class FieldOptions:
    """The options of a run that bear on reading. A state adds those that it remembers from earlier runs."""

    target: Any = None
    key: Any = None
    weight: Any = None
    ignore: tuple[Any, ...] = ()
    features: tuple[Any, ...] = ()
    """Those that were named for this run. A state may name others."""
    missing: tuple[str, ...] = ()
    """More spellings of a missing value."""
    decimal: str | None = None
    time_format: str | None = None
    max_new_fields: int | None = None
    nested: bool = False
    frozen: bool = False
    """Whether the model learns nothing, so that the columns which it never learned pass through."""
    subscribes: bool = False
    """Whether a learner's next model may bin a column that this one has never learned."""
    only_bins: bool = False
    """Whether nothing is done with the labels, so that a bad numeric target does not make a bad row."""
    sets_aside: bool = False
    """Whether reading goes on past a bad record. If not, that record will come again, and must count once."""
    endless: bool = False
    """Whether the source is a queue or a followed file, which has no end at which to judge its labels."""
    lists_left_out: bool = False
    """Whether the caller lists the ids and dates that it does without, so that the reader need not."""
    settles_kinds: bool = False
    """Whether the caller reads the rows again if a column turns between numbers and text."""

    def with_outcomes(self, target: Any, outcomes: Iterable[Any]) -> Self:
        """Take a source's own target, unless the user has one. Otherwise its `outcomes` pass through."""
        if self.target is None and target is not None:
            return dataclasses.replace(self, target=target)
        return dataclasses.replace(self, ignore=(*self.ignore, *outcomes))
