"""A scorecard's tables as plain data, and back. As in `packing`, nothing read here is trusted.

The body of a `Scorecard` also has the arguments `delay` and `pairs`, `words` and `card`. `words` holds the
groups of its text features, with the body's keys from `rows` to `features`. `card` has the keys below, whose
arrays are little-endian binaries. They run over *slots*: slot 0 is the base, and the features follow. A card
that remembers a `scale` has a map of its four settings. One that was fitted has `fitted`: its `rows`, the
`intercept` with its error, its `features`, three `terms` for each (coefficient, standard error, information
value), and `left_out`, as pairs of a name and a reason.

- `features`: the names of the slots from 1.
- `counts`: floats for each bin: each class's count, and then their sum.
- `unit`: a float: the weight that is as much evidence as one row.
- `points`: floats for each bin: its corrections by class, and then their squared slopes.
- `trust`: two floats for each slot, a value and its squared slopes. Slot 0 has the trust that all features
  share.
- `priors`: a float for each slot: for thin categories the rows of their prior, and otherwise 0.
- `signs`, `turns`: 16-bit integers: the direction of each slot's trend, and the bin at which it turns.
- `pace`: the number of `steps`, and by how much their predictions have been `misses`, lately and usually; and
  the `wear` of their rows by replays.
- `shares`: the class shares: the `labels` learned, their `age` since a change and how long a quicker mean has
  `strayed`; the `last` class and its `run`; the `spans` of the reach and the memory; and four lines of
  `means`, each with shares by rows and then by weight.
- `backlog`: the rows that it keeps. By class: how many are `waiting` and `sampled`, the sample's `wear`, and
  the `turns`, `luck` and `debts` that choose the next. `rows` has them class by class, each as its weight and
  its values, with infinity for an absent feature.
- `recent`: the `clock` of steps, and for the latest that are `kept` the bins of their `rows`, their `labels`,
  `rivals`, `weights` and `misses`.
- `pairs`: a map for each pair of features: its `slots`, the clock when it was `born`, its `merit`, and the
  `points` of each pair of bins.
- `short`: nil, or the short memories: their `lag`, `clock`, `trust` and `pace`; their `counts` and
  `late_counts`, by bin and half-life; and the `rows`, `labels` and `weights` between the two. Divide a count
  by 2 to the power of (its clock modulo 256) / half-life for its present value.
"""

from typing import Any

import numpy as np

from streambin.core.limits import MAX_COUNT, MAX_ROWS, MAX_SUM, MAX_WEIGHT, MIN_WEIGHT
from streambin.core.settings import whole
from streambin.core.values import as_name
from streambin.scorecard.builder import CardBuilder
from streambin.scorecard.card import Card
from streambin.scorecard.fitted import Fitted, Term
from streambin.scorecard.pairs import SEARCH_ROWS
from streambin.snapshots.packing import require, to_bytes

MAX_POINTS = 1e30  # a step moves a weight by less than 1
Data = dict[str, Any]


def pack(card: Card) -> Data:
    used = _used(card)
    return {
        "features": card.names[1:],
        "unit": to_bytes(card.unit),
        "counts": to_bytes(np.asarray(card.counts)[used]),
        "points": to_bytes(np.asarray(card.points)[used]),
        "trust": to_bytes(np.asarray(card.trust)[: card.size]),
        "priors": to_bytes(np.asarray(card.priors)[: card.size]),
        "signs": _whole_bytes(np.asarray(card.signs)[: card.size]),
        "turns": _whole_bytes(np.asarray(card.turns)[: card.size]),
        "pace": _pack_pace(card.pace),
        "shares": _pack_shares(card),
        "backlog": _pack_backlog(card),
        "recent": _pack_recent(card),
        "pairs": [_pack_pair(card, k) for k in range(card.pairs.size)],
        "short": None if card.short is None else _pack_short(card),
    }


def unpack(builder: CardBuilder, data: Data) -> Card:
    """Rebuild a card for the builder's bins, or raise ValueError, TypeError or KeyError."""
    homes, names = builder.homes(), data["features"]
    require(isinstance(names, list) and len(names) == len(homes), "the card has other features than the bins")
    require({*names} == {*homes}, "the card has other features than the bins")
    builder.check(len(names), len(builder.views[0].classes))
    card = builder.empty(len(names))
    for name in names:
        builder.enter(card, name, homes[name])
    used, size = _used(card), card.size
    card.unit = _read(data, "unit", (1,), MIN_WEIGHT, MAX_WEIGHT).item()
    np.asarray(card.counts)[used] = _read(data, "counts", (len(used[0]), card.n + 1), 0, MAX_COUNT)
    np.asarray(card.points)[used] = _learned(data, "points", (len(used[0]), 2, card.n))
    np.asarray(card.trust)[:size] = _learned(data, "trust", (size, 2, 1))[..., 0]
    np.asarray(card.signs)[:size] = _read(data, "signs", (size,), -1, 1, "<i2")
    np.asarray(card.turns)[:size] = _read(
        data, "turns", (size,), 0, np.asarray(card.intervals)[:size] - 1, "<i2"
    )
    np.asarray(card.priors)[:size] = _read(data, "priors", (size,), 0, MAX_COUNT)
    require(not card.signs[0], "the base has a trend")
    grouped = all(card.shapes[f].groups is not None for f in range(1, size) if card.priors[f])
    require(grouped, "a numeric feature has a prior")
    _unpack_pace(card.pace, data["pace"])
    _unpack_shares(card, data["shares"])
    _unpack_backlog(card, data["backlog"])
    _unpack_recent(card, data["recent"])
    require(isinstance(data["pairs"], list), "pairs is not a list")
    for pair in data["pairs"][: card.pairs.most]:
        _unpack_pair(card, pair)
    # A clone may have another delay, for which the memories' trust would be wrong.
    if card.short is not None and data["short"] is not None and data["short"]["lag"] == card.short.lag:
        _unpack_short(card, data["short"])
    card.weigh_classes()
    return card


def pack_fitted(fitted: Fitted) -> Data:
    return {
        "rows": fitted.rows,
        "intercept": to_bytes([fitted.intercept, fitted.intercept_error]),
        "features": [term.feature for term in fitted.terms],
        "terms": to_bytes([term[1:] for term in fitted.terms]),
        "left_out": [list(pair) for pair in fitted.left_out.items()],
    }


def unpack_fitted(data: Data) -> Fitted:
    names = [as_name(name, "a feature name") for name in data["features"]]
    figures = _read(data, "terms", (len(names), 3), 0, MAX_SUM).tolist()
    intercept, error = _read(data, "intercept", (2,), np.array([-MAX_POINTS, 0]), MAX_SUM).tolist()
    left_out = {as_name(name, "a feature name"): reason for name, reason in data["left_out"]}
    require(all(isinstance(reason, str) for reason in left_out.values()), "a reason is not text")
    terms = tuple(Term(name, *line) for name, line in zip(names, figures, strict=True))
    return Fitted(whole("rows", data["rows"], 0, MAX_ROWS), intercept, error, terms, left_out)


def _pack_pace(pace: Any) -> Data:
    return {"misses": to_bytes([pace.lately, pace.usually]), "wear": to_bytes(pace.wear), "steps": pace.steps}


def _unpack_pace(pace: Any, data: Data) -> None:
    pace.lately, pace.usually = _read(data, "misses", (2,), 0, 1).tolist()
    pace.wear = _read(data, "wear", (1,), 0, MAX_COUNT).item()
    pace.steps = whole("steps", data["steps"], 0, MAX_ROWS)


def _pack_shares(card: Card) -> Data:
    shares = card.shares
    return {
        "labels": shares.seen,
        "age": shares.age,
        "strayed": shares.strayed,
        "last": shares.last,
        "run": shares.run,
        "spans": to_bytes([shares.reach, shares.memory]),
        "means": to_bytes(shares.means),
    }


def _unpack_shares(card: Card, data: Data) -> None:
    shares = card.shares
    shares.seen = whole("labels", data["labels"], 0, MAX_ROWS)
    shares.run = whole("run", data["run"], 0, shares.seen)
    shares.age = whole("age", data["age"], 0, MAX_ROWS)
    shares.strayed = whole("strayed", data["strayed"], 0, MAX_ROWS)
    shares.last = whole("last", data["last"], -1, card.n - 1)
    shares.reach, shares.memory = _read(data, "spans", (2,), np.array([0, 1]), MAX_COUNT).tolist()
    most = np.array([[1 + 1e-9], [MAX_COUNT]])  # a share may pass 1 by rounding
    np.asarray(shares.means)[:] = _read(data, "means", (4, 2, card.n), 0, most)


def _pack_backlog(card: Card) -> Data:
    backlog, slots = card.backlog, list(range(1, card.size))
    return {
        "waiting": _whole_bytes(backlog.waiting),
        "sampled": _whole_bytes(backlog.sampled),
        "rows": b"".join(to_bytes(rows) for c in range(card.n) for rows in backlog.rows(c, slots)),
        "turns": _whole_bytes(backlog.turns),
        "wear": to_bytes(backlog.wear),
        "luck": to_bytes(backlog.luck),
        "debts": to_bytes(backlog.debts),
    }


def _unpack_backlog(card: Card, data: Data) -> None:
    backlog, shape = card.backlog, (card.n,)
    waiting = _read(data, "waiting", shape, 0, backlog.queue_room, "<i2")
    sampled = _read(data, "sampled", shape, 0, backlog.sample_room, "<i2")
    lengths = np.column_stack([waiting, sampled]).astype(np.intp).ravel()
    rows = np.frombuffer(data["rows"], "<f8")
    require(len(rows) == lengths.sum() * card.size, "the card's rows have the wrong size")
    rows = rows.reshape(-1, card.size)
    require(((rows[:, 0] > 0) & (rows[:, 0] <= MAX_WEIGHT)).all(), "the card's rows have wrong weights")
    parts = np.split(rows, lengths.cumsum())
    for c in range(card.n):
        backlog.fill(c, parts[2 * c], parts[2 * c + 1])
    np.asarray(backlog.turns)[:] = _read(data, "turns", shape, 0, np.iinfo("<i2").max, "<i2")
    np.asarray(backlog.wear)[:] = _read(data, "wear", shape, 0, MAX_COUNT)
    np.asarray(backlog.luck)[:] = _read(data, "luck", shape, 0, 1)
    np.asarray(backlog.debts)[:] = _read(data, "debts", shape, -MAX_ROWS, MAX_ROWS)


def _pack_recent(card: Card) -> Data:
    pairs = card.pairs
    latest = np.arange(pairs.first, pairs.clock) % SEARCH_ROWS
    return {
        "clock": pairs.clock,
        "kept": len(latest),
        "rows": _whole_bytes(np.asarray(pairs.rows)[latest, 1 : card.size]),
        "labels": _whole_bytes(np.asarray(pairs.labels)[latest]),
        "rivals": _whole_bytes(np.asarray(pairs.rivals)[latest]),
        "weights": to_bytes(np.asarray(pairs.weights)[latest]),
        "misses": to_bytes(np.asarray(pairs.misses)[latest]),
    }


def _unpack_recent(card: Card, data: Data) -> None:
    pairs = card.pairs
    pairs.clock = whole("clock", data["clock"], 0, MAX_ROWS)
    n = whole("kept", data["kept"], 0, min(pairs.clock, SEARCH_ROWS))
    pairs.first = pairs.clock - n
    latest = np.arange(pairs.first, pairs.clock) % SEARCH_ROWS
    np.asarray(pairs.rows)[latest, 1 : card.size] = _places(card, data, n, 1)
    np.asarray(pairs.labels)[latest] = _read(data, "labels", (n,), 0, card.n - 1, "<i2")
    np.asarray(pairs.rivals)[latest] = _read(data, "rivals", (n,), 0, card.n - 1, "<i2")
    np.asarray(pairs.weights)[latest] = _read(data, "weights", (n,), 0, MAX_SUM)
    np.asarray(pairs.misses)[latest] = _read(data, "misses", (n,), 0, 1)


def _pack_pair(card: Card, k: int) -> Data:
    pairs = card.pairs
    f, g = pairs.slots[k, 0], pairs.slots[k, 1]
    return {
        "slots": [f, g],
        "born": pairs.born[k],
        "merit": to_bytes(pairs.merits[k]),
        "points": to_bytes(np.asarray(pairs.table)[k, : card.widths[f], : card.widths[g]]),
    }


def _unpack_pair(card: Card, data: Data) -> None:
    pairs, k = card.pairs, card.pairs.size
    f, g = (whole("a pair's slot", slot, 1, card.size - 1) for slot in data["slots"])
    require(f < g and card.may_pair(f) and card.may_pair(g), "two features cannot be a pair")
    require([f, g] not in np.asarray(pairs.slots)[:k].tolist(), "a pair is there twice")
    shape = card.widths[f], card.widths[g], 2, card.n
    np.asarray(pairs.table)[k, : shape[0], : shape[1]] = _learned(data, "points", shape)
    pairs.slots[k, 0], pairs.slots[k, 1], pairs.size = f, g, k + 1
    pairs.born[k] = whole("born", data["born"], 0, pairs.clock)
    pairs.merits[k] = _read(data, "merit", (1,), -MAX_SUM, MAX_SUM).item()


def _pack_short(card: Card) -> Data:
    short, used = card.short, _used(card)
    between = np.arange(short.stale.clock, short.fresh.clock) % (short.lag + 1)
    return {
        "lag": short.lag,
        "clock": short.fresh.clock,
        "counts": to_bytes(np.asarray(short.fresh.table)[used]),
        "late_counts": to_bytes(np.asarray(short.stale.table)[used] if short.lag else []),
        "rows": _whole_bytes(np.asarray(short.rows)[between, : card.size]),
        "labels": _whole_bytes(np.asarray(short.labels)[between]),
        "weights": to_bytes(np.asarray(short.weights)[between]),
        "trust": to_bytes(np.asarray(short.trust)[[*range(card.size), short.shared]]),
        "pace": _pack_pace(short.pace),
    }


def _unpack_short(card: Card, data: Data) -> None:
    short, used = card.short, _used(card)
    shape = len(used[0]), *short.fresh.table.shape[2:4]
    short.fresh.clock = whole("clock", data["clock"], 0, MAX_ROWS)
    np.asarray(short.fresh.table)[used] = _read(data, "counts", shape, 0, MAX_SUM)
    if short.lag:
        short.stale.clock = max(short.fresh.clock - short.lag, 0)
        np.asarray(short.stale.table)[used] = _read(data, "late_counts", shape, 0, MAX_SUM)
    between = np.arange(short.stale.clock, short.fresh.clock) % (short.lag + 1)
    np.asarray(short.rows)[between, : card.size] = _places(card, data, len(between), 0)
    np.asarray(short.labels)[between] = _read(data, "labels", between.shape, 0, card.n - 1, "<i2")
    np.asarray(short.weights)[between] = _read(data, "weights", between.shape, 0, MAX_SUM)
    trust = _learned(data, "trust", (card.size + 1, 2, short.trust.shape[2]))
    np.asarray(short.trust)[[*range(card.size), short.shared]] = trust
    _unpack_pace(short.pace, data["pace"])


def _used(card: Card) -> Any:
    """Return the slot and the place of every bin."""
    return np.nonzero(np.arange(card.points.shape[1]) < np.asarray(card.widths)[: card.size, None])


def _whole_bytes(values: Any) -> bytes:
    return np.asarray(values, dtype="<i2").tobytes()


def _places(card: Card, data: Data, rows: int, first_slot: int) -> Any:
    widths = np.asarray(card.widths)[first_slot : card.size]
    return _read(data, "rows", (rows, len(widths)), -1, widths - 1, "<i2")


def _learned(data: Data, key: str, shape: tuple[int, ...]) -> Any:
    """Read values, each line of which is followed by its squared slopes."""
    return _read(data, key, shape, np.array([[-MAX_POINTS], [0]]), np.array([[MAX_POINTS], [MAX_SUM]]))


def _read(data: Data, key: str, shape: Any, low: Any, high: Any, dtype: str = "<f8") -> Any:
    values = np.frombuffer(data[key], dtype=dtype)
    require(len(values) == np.prod(shape, dtype=object), f"the card's {key} have the wrong size")
    values = values.reshape(shape)
    require(((values >= low) & (values <= high)).all(), f"the card's {key} are out of range")
    return values
