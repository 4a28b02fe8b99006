"""From a feature's outputs back to a value for each."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streambin.core.values import Name, is_missing
from streambin.core.views import Bin, View


def decode(view: View, name: Name, outputs: list[Any]) -> NDArray[Any]:
    """Return a value of each output's bin. Of bins with the same output, the heaviest is taken."""
    weights = {one.category: one.weight for one in view.centroids(name)}
    bins = sorted(zip(view.codes(name), view.bins(name), strict=True), key=lambda pair: pair[1].weight)
    values = {None if is_missing(code) else code: _typical(one, weights) for code, one in bins}
    try:
        found = [values[None if is_missing(output) else output] for output in outputs]
    except KeyError as error:
        raise ValueError(f"{error} is not the output of any bin of feature {name!r}") from None
    return np.array(found, dtype=object if view.is_categorical(name) else np.float64)


def _typical(one: Bin, weights: dict[Any, float]) -> Any:
    if one.values:
        return max(one.values, key=lambda value: weights.get(value, 0.0))
    if math.isnan(one.low):
        return math.nan
    # An empty bin between fixed cut points has no mean of its own.
    return min(max(one.centroid, math.nextafter(one.low, math.inf)), one.high)
