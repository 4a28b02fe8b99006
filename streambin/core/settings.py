"""A model's settings, and the checks of a number that is one."""

import dataclasses
import datetime
import functools
import math
import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

from streambin.core.blocks import TARGET, Block
from streambin.core.limits import USUAL_CATEGORIES
from streambin.core.method import Grouper, Method
from streambin.core.values import Name
from streambin.errors import SETTINGS

OUTPUTS = ("id", "ordinal", "onehot", "interval", "centroid", "woe", "centroid-filled", "mean")


class FeatureSettings(NamedTuple):
    """What the model's arguments and its rules come to for one feature."""

    method: Method
    max_bins: int
    special: tuple[Any, ...] = ()
    """Values that each have a bin of their own, and move no centroid."""
    cuts: tuple[float, ...] | None = None
    """Cut points that never move."""
    categorical: bool | str = False
    grouping: Grouper | None = None
    """If it may be categorical, what joins its categories into groups."""
    trend: str = "none"
    ruled: bool = False
    """Whether `method` must be given `Evidence`."""
    max_categories: int = USUAL_CATEGORIES
    quantiles: tuple[float, ...] = ()
    """The shares of the weight at which `method` cuts, if a rule gives them."""
    names: tuple[str, ...] = ()
    """What the intervals of `cuts` or `quantiles` are called, in order."""
    groups: tuple[tuple[Name, ...], ...] = ()
    """Groups of categories that never change."""
    join: tuple[tuple[Any, Any], ...] = ()
    """Pairs of a special value or an `Apart`, and the value or `Apart.MISSING` whose bin it shares."""
    neutral: tuple[Any, ...] = ()
    """Each special value or `Apart` whose bin is evidence of nothing."""
    min_events: int = 0


@dataclasses.dataclass(frozen=True)
class Settings:
    """The one home of a model's settings, as built-in types."""

    method: Method
    max_bins: int
    n_centroids: int
    refresh_every: int | None
    halflife: float | datetime.timedelta | str | None
    output: str
    features: frozenset[Name] | None
    classes: tuple[Name, ...] | None
    event: Name | None
    rules: tuple[Any, ...] | None
    time: Name | None
    keep_raw: bool
    by: tuple[Name, ...] | None
    max_groups: int
    given: Mapping[str, Any] = dataclasses.field(compare=False)
    """The arguments as the user wrote them."""
    usual: FeatureSettings
    by_feature: Mapping[Name, FeatureSettings]
    blocks: tuple[Block, ...]
    for_fit: bool = False
    """Whether the model only checks the rows of a fit, for which no event makes room for a third class."""

    def of(self, feature: Name) -> FeatureSettings:
        return self.by_feature.get(feature) or self.usual

    @functools.cached_property
    def reserved(self) -> frozenset[Name]:
        """The fields that hold the time or name the group. They are no features, and pass through."""
        return frozenset(name for name in (self.time, *(self.by or ())) if name is not None)

    @functools.cached_property
    def each(self) -> list[FeatureSettings]:
        return [self.usual, *self.by_feature.values()]

    @functools.cached_property
    def room(self) -> tuple[int, int]:
        """The most intervals, and further bins besides that of missing values, of any feature."""
        # A categorical feature also has the bin of its rare values.
        others = max(len(one.special) + (1 if one.categorical else 0) for one in self.each)
        return max(one.max_bins for one in self.each), others

    @functools.cached_property
    def most_quantiles(self) -> int:
        return max(len(one.quantiles) for one in self.each)

    @functools.cached_property
    def has_links(self) -> bool:
        """Whether a bin of missing, rare or special values may be joined to another, or be neutral."""
        return any(one.join or one.neutral or one.min_events for one in self.each)

    @functools.cached_property
    def has_categories(self) -> bool:
        """Whether any feature may be categorical."""
        return any(one.categorical for one in self.each)

    @functools.cached_property
    def supervised(self) -> bool:
        return self.numeric_target or any(one.method.supervised or one.categorical for one in self.each)

    @property
    def auto(self) -> bool:
        return self.halflife == "auto"

    @property
    def timed(self) -> bool:
        return isinstance(self.halflife, datetime.timedelta)

    @property
    def ageing(self) -> tuple[float | None, bool, bool, bool]:
        """The arguments of `Clock.tune`."""
        return self.span, self.timed, self.supervised and bool(self.halflife), self.auto

    @property
    def span(self) -> float | None:
        """The half-life, if it is fixed: in rows, or in seconds if it is `timed`."""
        if isinstance(self.halflife, datetime.timedelta):
            return self.halflife.total_seconds()
        return None if isinstance(self.halflife, str) else self.halflife

    @property
    def numeric_target(self) -> bool:
        return TARGET in self.blocks

    @functools.cached_property
    def binary(self) -> str | None:
        """What in these settings would have no meaning with a third class."""
        if self.event is not None:
            return None
        if self.output in ("woe", "mean"):
            return f"output {self.output!r}"
        if any(one.min_events for one in self.each):
            return "counting the events in a bin"
        return "a trend" if any(one.trend != "none" for one in self.each) else None

    @functools.cached_property
    def named(self) -> frozenset[Name]:
        """The features that the user expects to come."""
        return frozenset(self.by_feature if self.features is None else self.features)

    def differences(self, other: "Settings") -> list[str]:
        return [name for name in (*SETTINGS, "blocks") if getattr(self, name) != getattr(other, name)]


def whole(name: str, value: Any, least: int, most: int = 10**15) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def positive(name: str, value: Any, below: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) < below:
        raise ValueError(f"{name} must be a number above 0 and below {below:g}, not {value!r}")
    return float(value)
