"""What a feature's bins are called, and which values they hold."""

import itertools
import math
from typing import Any

import numpy as np

from streambin.core.category_flags import GROUP, UNLISTED
from streambin.core.category_refresh import names_of
from streambin.core.measures import filling
from streambin.core.settings import FeatureSettings
from streambin.core.state import WORDS, State
from streambin.core.values import Name, name_order

MISSING_ID = -1
MISSING_LABEL, RARE_LABEL = "missing", "other"
UNKNOWN_LABEL = "unknown"  # the one interval of named quantiles, until there are enough values to cut


def blank(state: State, name: Any, categorical: bool) -> State:
    """Return a state in which a feature that was never learned has the bins that its rules give it."""
    twin = State(state.settings)
    twin.admit([name], (), state.classes, [name] if categorical else [])
    np.asarray(twin.totals)[: twin.bins.width] = state.totals[: twin.bins.width]
    twin.layout.origin, twin.memories.chosen = state.layout.origin, state.memories.chosen
    return twin


def cut_points(state: State, name: Any) -> list[float]:
    f = state.slots.get(name)
    n = 0 if f is None or state.bins.kinds[f] else state.bins.size[f] - 1
    return [state.bins.cuts[f, b] for b in range(n)]


def listed_values(state: State, name: Any) -> list[tuple[Name, ...]]:
    """Return the values that each bin lists. An interval lists none, nor do missing and rare values."""
    f, special = state.slots[name], state.settings.of(name).special
    groups: list[list[Name]] = [[] for _ in range(state.bins.size[f])]
    if not state.bins.kinds[f]:
        return [*map(tuple, groups), (), *((float(x),) for x in special if not isinstance(x, WORDS))]
    marks = state.bins.categories.entries(f)[1]
    for category, group in zip(names_of(state, f), marks[:, GROUP].tolist(), strict=True):
        if group != UNLISTED and category is not None:
            groups[group].append(category)
    return [*(tuple(sorted(group, key=name_order)) for group in groups), (), (), *((x,) for x in special)]


def label(id: int, low: float, high: float, values: tuple[Name, ...]) -> str:
    """Name a bin, with every digit of its edges so that the name never contradicts the assignment."""
    if id < 0 and values:
        return repr(values[0])
    if id < 0:
        return MISSING_LABEL if id == MISSING_ID else RARE_LABEL
    if math.isnan(low):
        return f"{{{', '.join(map(repr, values))}}}"
    return f"({low!r}, {high!r}{']' if math.isfinite(high) else ')'}"


def names(state: State, name: Any) -> tuple[str, ...]:
    """Return what a rule calls each of a feature's intervals, or nothing if none does."""
    f, given = state.slots.get(name), state.settings.of(name).names
    if not given or (f is not None and state.bins.kinds[f]):
        return ()
    return given if f is not None and state.bins.size[f] == len(given) else (UNKNOWN_LABEL,)


def is_unknown(state: State, name: Any) -> bool:
    """Tell whether a feature's bins are to have names, but it has had too few values to cut."""
    return len(names(state, name)) == 1 < len(state.settings.of(name).names)


def every_name(own: FeatureSettings) -> list[str]:
    """Return all that `output="interval"` can ever give for a feature with named bins, in order."""
    special = [repr(float(x)) for x in own.special if not isinstance(x, WORDS)]
    return [*own.names, *dict.fromkeys(special), MISSING_LABEL, *([UNKNOWN_LABEL] if own.quantiles else [])]


def places(state: State, name: Any) -> list[tuple[int, float, float, float, tuple[Name, ...]]]:
    """Return each bin's id, edges, centre and values. A group has no edges, and its place as its centre."""
    f, bins, values = state.slots[name], state.bins, listed_values(state, name)
    size = bins.size[f]
    ids = [bins.ids[f, b] for b in range(size)] + [MISSING_ID - k for k in range(len(values) - size)]
    if bins.kinds[f]:
        centres = [*map(float, range(size)), math.nan, *map(float, ids[size + 1 :])]
        return [(id, math.nan, math.nan, x, held) for id, x, held in zip(ids, centres, values, strict=True)]
    edges = itertools.pairwise([-math.inf, *cut_points(state, name), math.inf])
    spans = [(low, high, bins.centers[f, b]) for b, (low, high) in enumerate(edges)]
    spans.append((math.nan, math.nan, math.nan))
    spans += [(float(x), float(x), float(x)) for (x,) in values[size + 1 :]]
    return [(id, *span, held) for id, span, held in zip(ids, spans, values, strict=True)]


def codes(state: State, name: Any) -> list[Any]:
    """Return each bin's output, of the kinds that do not depend on the target."""
    f, output = state.slots.get(name), state.settings.output
    called = names(state, name)
    if output == "interval" and called and not state.bins.n_special:  # as below, but with no need of edges
        return [*called, MISSING_LABEL]
    bins = _UNLEARNED if f is None else places(state, name)
    if output == "interval":
        return [*called, *(label(id, low, high, values) for id, low, high, _, values in bins[len(called) :])]
    if output == "centroid-filled":
        fill = 0.0 if f is None else filling(state, f)
        return [fill if id == MISSING_ID else centre for id, _, _, centre, _ in bins]
    if output == "centroid":
        return [centre for _, _, _, centre, _ in bins]
    ids = [id for id, *_ in bins]
    if output == "ordinal" and is_unknown(state, name):  # 0 would be the place of the first name
        return [MISSING_ID, *ids[1:]]
    if output == "ordinal":
        return [id if id < 0 else b for b, id in enumerate(ids)]
    if output == "onehot":
        return [f"{name}={id}" for id in ids]
    return ids


# The `places` of a feature that was never learned: one interval, and the missing bin.
_UNLEARNED: Any = [(0, -math.inf, math.inf, 0.0, ()), (-1, math.nan, math.nan, math.nan, ())]
