"""A model's settings, checked once."""

import dataclasses
import functools
import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from streambin.core.blocks import CLASSES, WEIGHT, Block
from streambin.core.limits import MAX_BINS, MAX_CENTROIDS, MAX_CLASSES, MAX_FEATURES
from streambin.core.method import Method
from streambin.core.values import Name, as_name
from streambin.errors import SETTINGS

OUTPUTS = ("id", "ordinal", "onehot", "interval", "centroid", "woe", "centroid-filled")


class FeatureSettings(NamedTuple):
    method: Method
    max_bins: int
    special: tuple[float, ...] = ()
    """Finite values that each have a bin of their own, and move no centroid."""


@dataclasses.dataclass(frozen=True)
class Settings:
    """The one home of a model's settings. It holds them as built-in types, or raises ValueError."""

    method: Method
    max_bins: int
    n_centroids: int
    refresh_every: int | None
    halflife: float | None
    output: str
    features: frozenset[Name] | None
    classes: tuple[Name, ...] | None
    given: Mapping[str, Any] = dataclasses.field(compare=False)
    """The arguments as the user wrote them."""
    by_feature: Mapping[Name, FeatureSettings] = dataclasses.field(default_factory=dict)
    blocks: tuple[Block, ...] = (WEIGHT, CLASSES)

    @classmethod
    def checked(cls, given: Mapping[str, Any], method: Method) -> "Settings":
        _, max_bins, n_centroids, refresh_every, halflife, output, features, classes = map(
            given.get, SETTINGS
        )
        if output not in OUTPUTS:
            raise ValueError(f"output must be one of {', '.join(OUTPUTS)}, not {output!r}")
        return cls(
            method,
            whole("max_bins", max_bins, 2, MAX_BINS),
            whole("n_centroids", n_centroids, 2, MAX_CENTROIDS),
            None if refresh_every is None else whole("refresh_every", refresh_every, 1),
            None if halflife is None else positive("halflife", halflife),
            str(output),
            None
            if features is None
            else frozenset(_names("features", "a feature name", features, MAX_FEATURES)),
            None if classes is None else _names("classes", "a label", classes, MAX_CLASSES),
            given,
        )

    def of(self, feature: Name) -> FeatureSettings:
        return self.by_feature.get(feature) or self.usual

    @functools.cached_property
    def usual(self) -> FeatureSettings:
        return FeatureSettings(self.method, self.max_bins)

    @functools.cached_property
    def room(self) -> tuple[int, int]:
        """The most intervals, and the most special values, that any feature may have."""
        each = [self.usual, *self.by_feature.values()]
        return max(one.max_bins for one in each), max(len(one.special) for one in each)

    def differences(self, other: "Settings") -> list[str]:
        names = (*SETTINGS, "by_feature", "blocks")
        return [name for name in names if getattr(self, name) != getattr(other, name)]


def whole(name: str, value: Any, least: int, most: int = 10**15) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def positive(name: str, value: Any, below: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) < below:
        raise ValueError(f"{name} must be a number above 0 and below {below:g}, not {value!r}")
    return float(value)


def _names(setting: str, what: str, given: Any, most: int) -> tuple[Name, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise ValueError(f"{setting} must be a list of names, such as [{given!r}]")
    names = tuple(dict.fromkeys(as_name(name, what) for name in given))
    if not 0 < len(names) <= most:
        raise ValueError(f"{setting} must name 1 to {most:,} {setting}, or be None for all")
    return names
