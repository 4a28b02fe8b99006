"""A state as plain data, and back. The loops do not check bounds, so nothing read here is trusted."""

from typing import Any

import numpy as np

from streambin.core.limits import MAX_SCALE, NEGLIGIBLE
from streambin.core.method import Floats
from streambin.core.settings import Settings, positive, whole
from streambin.core.state import State
from streambin.core.values import name_order

MAX_COUNT = 1e150
MAX_ROWS = 1 << 62


def pack(state: State) -> dict[str, Any]:
    width = state.bins.width
    return {
        "rows": state.rows,
        "scale": state.scale,
        "classes": list(state.columns),
        "totals": to_bytes(np.asarray(state.totals)[:width]),
        "text": sorted(state.text, key=name_order),
        "features": [_pack_feature(state, state.slots[name]) for name in state.features()],
    }


def _pack_feature(state: State, f: int) -> dict[str, Any]:
    centroids, bins = state.centroids, state.bins
    n, m, width = centroids.size[f], bins.size[f], bins.width
    return {
        "name": state.names[f],
        "seen": state.seen[f],
        "due": state.due[f],
        "weight": centroids.total[f],
        "range": to_bytes([centroids.low[f] + 0.0, centroids.high[f] + 0.0] if n else []),
        "means": to_bytes(np.asarray(centroids.means)[f, :n]),
        "counts": to_bytes(np.asarray(centroids.counts)[f, :n, :width]),
        "cuts": to_bytes(np.asarray(bins.cuts)[f, : m - 1]),
        "ids": np.asarray(bins.ids)[f].tolist(),
        "bin_means": to_bytes(np.asarray(bins.centers)[f, :m]),
        "bin_counts": to_bytes(np.asarray(bins.counts)[f, :m, :width]),
        "nonfinite_counts": to_bytes(np.asarray(bins.counts)[f, bins.missing :, :width]),
    }


def to_bytes(values: Any) -> bytes:
    return np.asarray(values, dtype="<f8").tobytes()


def unpack(settings: Settings, data: dict[str, Any]) -> State:
    """Rebuild a state, or raise ValueError, TypeError or KeyError."""
    state = State(settings)
    classes, text, features = (_list(data, key) for key in ("classes", "text", "features"))
    names = [feature["name"] for feature in features]
    require(len({*names, *text}) == len(names) + len(text), "a feature is there twice")
    require(settings.features is None or (settings.features >= {*names} and not text), "an unlisted feature")
    state.admit(names, text, classes)
    require(len(state.columns) == len(classes), "a class is missing or there twice")
    state.rows = whole("rows", data["rows"], 0, MAX_ROWS)
    state.scale = positive("scale", data["scale"], MAX_SCALE)
    require(state.scale == 1 or (state.scale > 1 and settings.halflife is not None), "scale is out of range")
    np.asarray(state.totals)[: state.bins.width] = read_counts(data, "totals", 1, state.bins.width)[0]
    for f, feature in enumerate(features):
        _unpack_feature(state, f, feature)
    return state


def _unpack_feature(state: State, f: int, data: dict[str, Any]) -> None:
    centroids, bins, width = state.centroids, state.bins, state.bins.width
    means = _increasing(data, "means", centroids.capacity)
    cuts = _increasing(data, "cuts", bins.capacity - 1)
    n, m = len(means), len(cuts) + 1
    counts = read_counts(data, "counts", n, width)
    require((counts[:, 0] >= NEGLIGIBLE / MAX_SCALE).all(), "a centroid has no weight")
    weight, held = data["weight"], counts[:, 0].sum()
    require(type(weight) is float and abs(weight - held) <= 1e-3 * held + 1e-140, "the weights do not add up")
    extremes, centers = _floats(data, "range"), _floats(data, "bin_means")
    require(
        len(extremes) == (2 if n else 0) and not (np.diff(extremes / 2) < 0).any(), "range is not a range"
    )
    require(len(centers) == m, "bin_means has the wrong size")
    require(sorted(_list(data, "ids")) == list(range(bins.pool)), "ids are not those of the pool")

    state.seen[f] = whole("seen", data["seen"], min(n, 1), MAX_ROWS)
    state.due[f] = whole("due", data["due"], 1, MAX_ROWS)
    centroids.size[f], centroids.total[f], bins.size[f] = n, weight, m
    if n:
        centroids.low[f], centroids.high[f] = extremes.tolist()
    np.asarray(centroids.means)[f, :n] = means
    np.asarray(centroids.counts)[f, :n, :width] = counts
    np.asarray(bins.cuts)[f, : m - 1] = cuts
    np.asarray(bins.ids)[f] = data["ids"]
    np.asarray(bins.centers)[f, :m] = centers
    np.asarray(bins.counts)[f, :m, :width] = read_counts(data, "bin_counts", m, width)
    np.asarray(bins.counts)[f, bins.missing :, :width] = read_counts(data, "nonfinite_counts", 3, width)


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _list(data: dict[str, Any], key: str) -> list[Any]:
    require(isinstance(data[key], list), f"{key} is not a list")
    return list(data[key])


def _floats(data: dict[str, Any], key: str) -> Floats:
    values = np.frombuffer(data[key], dtype="<f8")
    require(np.isfinite(values).all(), f"{key} holds a number that is not finite")
    return values


def _increasing(data: dict[str, Any], key: str, most: int) -> Floats:
    values = _floats(data, key)
    require(len(values) <= most, f"too many {key}")
    require((values[:-1] < values[1:]).all(), f"{key} are out of order")
    return values


def read_counts(data: dict[str, Any], key: str, rows: int, width: int) -> Floats:
    values = _floats(data, key)
    require(len(values) == rows * width, f"{key} has the wrong size")
    require(((values == 0) | (values > 1e-160) & (values <= MAX_COUNT)).all(), f"{key} are out of range")
    return values.reshape(rows, width)
