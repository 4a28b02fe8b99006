"""What a card keeps of its fit to a fixed set of rows, for whoever must sign it off."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import NamedTuple, Self

from streambin.core.values import Name


class Term(NamedTuple):
    """A feature's part in the regression. Its coefficient is never negative."""

    feature: Name
    coefficient: float
    standard_error: float
    information_value: float


@dataclasses.dataclass(frozen=True)
class Fitted:
    """The log odds against the event are `intercept`, plus each coefficient times a weight of evidence.

    It describes the card as the fit left it, when it had learned `rows`. One with more has moved on since.
    """

    rows: int
    intercept: float
    intercept_error: float
    terms: tuple[Term, ...]
    """By falling information value."""
    left_out: Mapping[Name, str]
    """Each column that has no points, with the reason as words that follow its name."""

    def without(self, features: Collection[Name], reason: str) -> Self:
        gone = {term.feature: reason for term in self.terms if term.feature in features}
        terms = tuple(term for term in self.terms if term.feature not in gone)
        return dataclasses.replace(self, terms=terms, left_out={**self.left_out, **gone})
