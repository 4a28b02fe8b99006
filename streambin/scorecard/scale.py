"""How a card's log odds become the points that lenders use."""

import dataclasses
import math
import numbers
from collections.abc import Mapping
from typing import Any

from streambin.core.settings import positive

MAX_SETTING = 1e15
# Whole points are added up as 32-bit integers in SQL.
MAX_WHOLE_BASE, MAX_WHOLE_PDO = 1_000_000, 10_000


@dataclasses.dataclass(frozen=True)
class Scale:
    """`base_points` at odds of `base_odds` to 1 against the event, and `pdo` more points to double those.

    With `whole_points`, the base and each bin's points are rounded, and a score is the sum of those.
    """

    base_points: float = 600.0
    base_odds: float = 50.0
    pdo: float = 20.0
    whole_points: bool = False

    def __post_init__(self) -> None:
        base: Any = self.base_points
        if isinstance(base, bool) or not isinstance(base, numbers.Real) or not abs(float(base)) < MAX_SETTING:
            raise ValueError(f"base_points must be a number within ±{MAX_SETTING:g}, not {base!r}")
        object.__setattr__(self, "base_points", float(base))
        for name in ("base_odds", "pdo"):
            object.__setattr__(self, name, positive(name, getattr(self, name), MAX_SETTING))
        if not isinstance(self.whole_points, bool):
            raise ValueError(f"whole_points must be True or False, not {self.whole_points!r}")
        if self.whole_points and (abs(self.base_points) > MAX_WHOLE_BASE or self.pdo > MAX_WHOLE_PDO):
            limits = f"base_points within ±{MAX_WHOLE_BASE:,} and a pdo of at most {MAX_WHOLE_PDO:,}"
            raise ValueError(f"whole points need {limits}")

    @property
    def factor(self) -> float:
        """The points for each unit of the event's log odds."""
        return -self.pdo / math.log(2)

    @property
    def offset(self) -> float:
        """The score at even odds."""
        return self.base_points + self.factor * math.log(self.base_odds)

    def __str__(self) -> str:
        whole = ", in whole points" if self.whole_points else ""
        return f"{self.base_points:g} points at {self.base_odds:g} to 1 and {self.pdo:g} to double{whole}"


SETTINGS = tuple(field.name for field in dataclasses.fields(Scale))


def changed(held: Scale | None, settings: Mapping[str, Any]) -> Scale | None:
    """Return the `held` scale, or else the usual one, with those `settings` that are not None.

    If nothing is held and the settings ask for no scale, there is none: the points are log odds.
    """
    given = {name: settings[name] for name in SETTINGS if settings.get(name) is not None}
    if not given or (held is None and given == {"whole_points": False}):
        return held
    return dataclasses.replace(held or Scale(), **given)
