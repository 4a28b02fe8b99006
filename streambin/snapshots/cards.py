"""A scorecard's tables as plain data, and back. As in `packing`, nothing read here is trusted."""

from typing import Any

import numpy as np

from streambin.core.card.following import Follower
from streambin.core.card.weights import Card
from streambin.core.limits import MAX_COUNT, MAX_ROWS, MAX_SUM, MAX_WEIGHT
from streambin.core.settings import whole
from streambin.snapshots.packing import require, to_bytes

MAX_POINTS = 1e30  # a step moves a weight by less than 1


def pack(card: Card) -> dict[str, Any]:
    used, recent, pairs = _used(card), card.recent, card.pairs
    latest = np.arange(recent.first, card.fresh.clock) % recent.length
    return {
        "features": card.names[1:],
        "clock": card.fresh.clock,
        "late_clock": card.stale.clock,
        "counts": to_bytes(np.asarray(card.fresh.table)[used]),
        "late_counts": to_bytes(np.asarray(card.stale.table)[used][:, 1:]),
        "points": to_bytes(np.asarray(card.points)[used]),
        "trust": to_bytes([np.asarray(card.shared), *np.asarray(card.trust)[: card.size]]),
        "mean_misses": to_bytes(card.mean_misses),
        "signs": _whole_bytes(np.asarray(card.signs)[: card.size]),
        "turns": _whole_bytes(np.asarray(card.turns)[: card.size]),
        "recent": len(latest),
        "rows": _whole_bytes(np.asarray(recent.rows)[latest, 1 : card.size]),
        "labels": _whole_bytes(np.asarray(recent.labels)[latest]),
        "rivals": _whole_bytes(np.asarray(recent.rivals)[latest]),
        "weights": to_bytes(np.asarray(recent.weights)[latest]),
        "misses": to_bytes(np.asarray(recent.misses)[latest]),
        "pairs": [
            {
                "slots": [f, g],
                "born": pairs.born[k],
                "merit": to_bytes(pairs.merits[k]),
                "points": to_bytes(np.asarray(pairs.table)[k, : card.widths[f], : card.widths[g]]),
            }
            for k, (f, g) in enumerate(np.asarray(pairs.slots)[: pairs.size].tolist())
        ],
    }


def unpack(follower: Follower, data: dict[str, Any]) -> Card:
    """Rebuild a card for the follower's bins, or raise ValueError, TypeError or KeyError."""
    homes, names = follower.homes(), data["features"]
    require(isinstance(names, list) and len(names) == len(homes), "the card has other features than the bins")
    require({*names} == {*homes}, "the card has other features than the bins")
    follower.check(follower.empty(), len(names), len(follower.views[0].classes))
    card = follower.empty(len(names))
    for name in names:
        follower.enter(card, name, homes[name])
    used, lives = _used(card), card.trust.shape[2]
    card.fresh.clock = whole("clock", data["clock"], 0, MAX_ROWS)
    card.stale.clock = whole("late_clock", data["late_clock"], 0, card.fresh.clock)
    bins = len(used[0])
    for counts, prefix, first in ((card.fresh, "", 0), (card.stale, "late_", 1)):
        found = _read(data, f"{prefix}counts", (bins, lives - first, card.n + 1), 0, MAX_COUNT)
        np.asarray(counts.table)[:, :, first:][used] = found
    np.asarray(card.points)[used] = _weights(data, "points", (bins, 2, card.n))
    trust = _weights(data, "trust", (card.size + 1, 2, lives))
    np.asarray(card.shared)[:], np.asarray(card.trust)[:] = trust[0], trust[1:]
    np.asarray(card.mean_misses)[:] = _read(data, "mean_misses", (2,), 0, 1)
    np.asarray(card.signs)[:] = _read(data, "signs", (card.size,), -1, 1, "<i2")
    np.asarray(card.turns)[:] = _read(data, "turns", (card.size,), 0, np.asarray(card.intervals) - 1, "<i2")
    _unpack_recent(card, data)
    require(isinstance(data["pairs"], list), "pairs is not a list")
    for pair in data["pairs"][: card.pairs.most]:
        _unpack_pair(card, pair)
    return card


def _unpack_recent(card: Card, data: dict[str, Any]) -> None:
    recent, clock = card.recent, card.fresh.clock
    n = whole("recent", data["recent"], 0, clock)
    columns = {
        "rows": _read(data, "rows", (n, card.size - 1), -1, np.asarray(card.widths)[1:] - 1, "<i2"),
        "labels": _read(data, "labels", (n,), 0, card.n - 1, "<i2"),
        "rivals": _read(data, "rivals", (n,), 0, card.n - 1, "<i2"),
        "weights": _read(data, "weights", (n,), 0, MAX_WEIGHT),
        "misses": _read(data, "misses", (n,), 0, 1),
    }
    columns["rows"] = np.column_stack([np.zeros(n, np.intp), columns["rows"]])
    recent.first = clock - min(n, recent.length)  # a clone may have a shorter delay
    latest = np.arange(recent.first, clock) % recent.length
    for key, values in columns.items():
        np.asarray(getattr(recent, key))[latest] = values[n - len(latest) :]


def _unpack_pair(card: Card, data: dict[str, Any]) -> None:
    pairs, k = card.pairs, card.pairs.size
    f, g = (whole("a pair's slot", slot, 1, card.size - 1) for slot in data["slots"])
    require(f < g and card.may_pair(f) and card.may_pair(g), "two features cannot be a pair")
    require([f, g] not in np.asarray(pairs.slots)[:k].tolist(), "a pair is there twice")
    shape = card.widths[f], card.widths[g], 2, card.n
    np.asarray(pairs.table)[k, : shape[0], : shape[1]] = _weights(data, "points", shape)
    pairs.slots[k, 0], pairs.slots[k, 1], pairs.size = f, g, k + 1
    pairs.born[k] = whole("born", data["born"], 0, card.fresh.clock)
    pairs.merits[k] = _read(data, "merit", (1,), -MAX_SUM, MAX_SUM).item()


def _used(card: Card) -> Any:
    """Return the slot and the place of every bin."""
    return np.nonzero(np.arange(card.points.shape[1]) < np.asarray(card.widths)[: card.size, None])


def _whole_bytes(values: Any) -> bytes:
    return np.asarray(values, dtype="<i2").tobytes()


def _weights(data: dict[str, Any], key: str, shape: tuple[int, ...]) -> Any:
    """Read values, each line of which is followed by its squared gradients."""
    return _read(data, key, shape, np.array([[-MAX_POINTS], [0]]), np.array([[MAX_POINTS], [MAX_SUM]]))


def _read(data: dict[str, Any], key: str, shape: Any, low: Any, high: Any, dtype: str = "<f8") -> Any:
    values = np.frombuffer(data[key], dtype=dtype)
    require(len(values) == np.prod(shape, dtype=object), f"the card's {key} have the wrong size")
    values = values.reshape(shape)
    require(((values >= low) & (values <= high)).all(), f"the card's {key} are out of range")
    return values
