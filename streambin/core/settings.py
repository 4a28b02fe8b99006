"""A model's settings, checked once."""

import math
import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

from streambin.core.limits import MAX_BINS, MAX_CENTROIDS, MAX_FEATURES
from streambin.core.method import Method
from streambin.core.values import Name, as_name

OUTPUTS = ("id", "ordinal", "onehot", "interval", "centroid", "woe")


class Settings(NamedTuple):
    method: Method
    max_bins: int
    n_centroids: int
    refresh_every: int | None
    halflife: float | None
    output: str
    features: frozenset[Name] | None

    def checked(self) -> "Settings":
        """Return the settings as built-in types, or raise ValueError."""
        if self.output not in OUTPUTS:
            raise ValueError(f"output must be one of {', '.join(OUTPUTS)}, not {self.output!r}")
        return Settings(
            self.method,
            whole("max_bins", self.max_bins, 2, MAX_BINS),
            whole("n_centroids", self.n_centroids, 2, MAX_CENTROIDS),
            None if self.refresh_every is None else whole("refresh_every", self.refresh_every, 1),
            None if self.halflife is None else positive("halflife", self.halflife),
            str(self.output),
            None if self.features is None else _names(self.features),
        )


def whole(name: str, value: Any, least: int, most: int = 10**15) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def positive(name: str, value: Any, below: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) < below:
        raise ValueError(f"{name} must be a number above 0 and below {below:g}, not {value!r}")
    return float(value)


def _names(features: Any) -> frozenset[Name]:
    if isinstance(features, str) or not isinstance(features, Iterable):
        raise ValueError(f"features must be a list of names, such as [{features!r}]")
    names = frozenset(as_name(name, "a feature name") for name in features)
    if not 0 < len(names) <= MAX_FEATURES:
        raise ValueError(
            f"features must name 1 to {MAX_FEATURES:,} features, or be None for all numeric ones"
        )
    return names
