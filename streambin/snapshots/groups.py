"""A state with its groups as plain data, and back. As in `packing`, nothing read here is trusted.

There may be a hundred thousand features of groups, so each of their tables is one column for all of them.

A *column* is a binary whose first byte gives the type of the little-endian numbers after it: 0 to 3 for
unsigned integers of 1, 2, 4 and 8 bytes, and 4 for floats. *Items* are a binary of msgpack binaries, each of
which holds a map. Every column after `n_features` runs over all the groups' features, group by group.

- `rows_without_key`, `rows_past_limit`: the rows that taught only the pooled bins.
- `heads`: an item for each group. Under the key 0 it lists the group's key, the model's `rows` after its last
  row, and its own `rows`, `scales` (as a list), `first_targets`, `row_weights`, `clock`, `present`,
  `memories` and `totals`.
- `n_features`, `features`: columns, how many features each group has, and the place of each among the sorted
  names of the body's `features` and `text`.
- `mature`, `categorical`, `n_centroids`, `n_bins`: columns with a number for each feature. One that is not
  `mature` is binned by the pooled bins.
- `low`, `high`: columns, the range of each feature that has centroids.
- `categories`: an item for each categorical feature, as in `packing`.
- The other keys of a feature, as in `packing`: columns. `ids` lacks the free ones, and `other_counts` has
  -inf, +inf, missing values and as many more rows as any feature needs.
- `counts_gaps`, `bin_counts_gaps`: with a half-life and classes, these columns stand for the weights, which
  `counts` and `bin_counts` then lack. Each is the weight's bits less those of the sum of its class counts, as
  integers, with 0, -1, 1, -2 stored as 0, 1, 2, 3.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import msgpack
import numpy as np
from numpy.typing import NDArray

from streambin.core import group_keys
from streambin.core.groups import Group, Groups
from streambin.core.limits import MAX_ROWS, MAX_SCALE, MAX_SNAPSHOT_BYTES, NEGLIGIBLE
from streambin.core.settings import Settings, whole
from streambin.core.state import State
from streambin.core.values import Name, name_order
from streambin.snapshots import envelope, packing
from streambin.snapshots.packing import require

TYPES = "<u1", "<u2", "<u4", "<u8", "<f8"
"""A column's first byte is the place of its type here: the first that holds all its numbers exactly."""
HEAD = "rows", "scales", "first_targets", "row_weights", "clock", "present", "memories", "totals"
"""What a group's head has of `packing.pack_totals`, in order."""
BLOCK = 2048  # slots that are packed at a time, so that they stay in the cache


def pack(state: State) -> dict[str, Any]:
    """Do as `packing.pack` does, and add any groups."""
    packed = packing.pack(state)
    if state.groups is None:
        return packed
    groups, shared = state.groups, state.groups.shared
    places = {name: place for place, name in enumerate(_names(state))}
    groups.follow(state)
    heads = b"".join([_head(state, group) for group in groups.by_key.values()])
    groups.put_down()
    slots = np.array([f for group in groups.by_key.values() for f in group.slots.values()], dtype=np.intp)
    sizes = np.array([len(group.slots) for group in groups.by_key.values()], dtype=np.intp)
    features = np.array([places[name] for name in shared.names], dtype=np.intp)[slots]
    order = np.lexsort((features, np.repeat(np.arange(len(sizes)), sizes)))
    slots = slots[order]
    blocks = [_columns(shared, slots[at : at + BLOCK]) for at in range(0, len(slots) or 1, BLOCK)]
    categorical = slots[np.asarray(shared.bins.kinds)[slots] > 0].tolist()
    packed["groups"] = {
        "rows_without_key": groups.rows_without_key,
        "rows_past_limit": groups.rows_past_limit,
        "heads": heads,
        "n_features": _joined([_narrowed(sizes)]),
        "features": _joined([_narrowed(features[order])]),
        **{key: _joined([block[key] for block in blocks]) for key in blocks[0]},
        "categories": b"".join([_item(packing.pack_categories(shared, f)) for f in categorical]),
    }
    return packed


def _names(state: State) -> list[Name]:
    """Return the names that a group's feature may have. One that was only missing may be text by now."""
    return sorted([*state.slots, *state.text], key=name_order)


def _head(state: State, group: Group) -> bytes:
    """Return a group's key and totals. They are packed again only if it has learned, or classes have come."""
    stamp = group.rows, state.bins.width
    if group.packed is None or group.packed[0] != stamp:
        totals = packing.pack_totals(state.groups.select(state, group))
        totals["scales"] = list(totals["scales"].values())
        head = [group.key, group.last_row, *map(totals.get, HEAD)]
        group.packed = stamp, _item({0: head})
    return bytes(group.packed[1])


def _item(content: dict[Any, Any]) -> bytes:
    return bytes(msgpack.packb(msgpack.packb(content)))


def _items(data: bytes) -> Iterator[dict[Any, Any]]:
    """Yield what `_item` packed. Each is parsed alone, so a long run of them needs little memory."""
    reader = msgpack.Unpacker(max_buffer_size=MAX_SNAPSHOT_BYTES, max_array_len=0, max_map_len=0)
    reader.feed(data)
    while reader.tell() < len(data):
        item: Any = None
        with contextlib.suppress(msgpack.OutOfData):
            item = reader.unpack()
        require(isinstance(item, bytes), "an item of the groups is damaged")
        yield envelope.parse(item)


def _columns(shared: State, slots: NDArray[np.intp]) -> dict[str, NDArray[Any]]:
    """Return what is in use of these slots, each table as one line."""
    centroids, bins = shared.centroids, shared.bins
    by_slot = {key: np.asarray(table)[slots] for key, table in _by_slot(shared).items()}
    in_use = _in_use(shared, by_slot["n_centroids"], by_slot["n_bins"], np.asarray(bins.kinds)[slots] > 0)
    columns = by_slot | {"categorical": np.asarray(bins.kinds)[slots] > 0}
    held = slots[by_slot["n_centroids"] > 0]
    columns["low"], columns["high"] = (np.asarray(end)[held] + 0.0 for end in (centroids.low, centroids.high))
    for key, (table, used) in in_use.items():
        columns[key] = table[slots][used]
    for key in _with_gaps(shared):
        counts = columns[key]
        columns[key], columns[f"{key}_gaps"] = counts[:, 1:], _gaps(shared, counts)
    return {key: _narrowed(column) for key, column in columns.items()}


def _with_gaps(shared: State) -> tuple[str, ...]:
    """Return the tables whose weights are stored as gaps from the sum of the class counts.

    Faded counts are not whole, and take eight bytes each. But while all rows have labels, only rounding parts
    a weight from that sum, and the gap takes one byte or two.
    """
    return ("counts", "bin_counts") if shared.layout.forgets and shared.classes else ()


def _class_sums(shared: State, counts: NDArray[np.float64]) -> NDArray[np.int64]:
    """Return the bits of each row's sum over the classes, added in their order."""
    total = np.zeros(len(counts))
    for c in range(len(shared.classes)):
        total += counts[:, shared.layout.column(c)]
    return total.view(np.int64)


def _gaps(shared: State, counts: NDArray[Any]) -> NDArray[np.uint64]:
    """Return by how many floats each weight is above its class sum, with 0, -1, 1, ... as 0, 1, 2, ..."""
    gaps = counts[:, 0].view(np.int64) - _class_sums(shared, counts)
    return ((gaps << 1) ^ (gaps >> 63)).view(np.uint64)


def _from_gaps(shared: State, data: dict[str, Any], key: str, n: int) -> NDArray[Any]:
    """Return `n` rows of counts, with their weights restored."""
    counts = np.zeros((n, shared.bins.width))
    counts[:, 1:] = _column(data, key, counts[:, 1:].size).reshape(n, counts.shape[1] - 1)
    packing.check_counts(counts, key, False)  # so that their sum is finite
    stored = _column(data, f"{key}_gaps", n)
    require(stored.dtype.kind == "u", f"the gaps of {key} are not whole")
    gaps = (stored >> 1).astype(np.int64) ^ -(stored & 1).astype(np.int64)
    counts[:, 0] = (_class_sums(shared, counts) + gaps).view(np.float64)
    require(np.isfinite(counts[:, 0]).all(), f"{key} holds a number that is not finite")
    return counts


def _by_slot(shared: State) -> dict[str, Any]:
    """Return the tables that have one number for each slot."""
    return {
        "seen": shared.seen,
        "due": shared.due,
        "moving": shared.moving,
        "mature": shared.mature,
        "exact": shared.bins.exact,
        "weight": shared.centroids.total,
        "n_centroids": shared.centroids.size,
        "n_bins": shared.bins.size,
    }


def _in_use(shared: State, n_centroids: Any, n_bins: Any, categorical: Any) -> dict[str, tuple[Any, Any]]:
    """Return the tables that have a line for each slot, and for some slots which places of it are in use."""
    centroids, bins, width = shared.centroids, shared.bins, shared.bins.width

    def first(counts: Any, room: int) -> Any:
        return np.arange(room) < counts[:, None]

    is_centroid, is_bin = first(n_centroids, centroids.capacity), first(n_bins, bins.capacity)
    counts = np.asarray(bins.counts)[..., :width]
    return {
        "means": (np.asarray(centroids.means), is_centroid),
        "counts": (np.asarray(centroids.counts)[..., :width], is_centroid),
        "cuts": (np.asarray(bins.cuts), first(np.where(categorical, 0, n_bins - 1), bins.capacity)),
        "ids": (np.asarray(bins.ids)[:, : bins.capacity], is_bin),
        "bin_means": (np.asarray(bins.centers), is_bin),
        "bin_counts": (counts[:, : bins.capacity], is_bin),
        "other_counts": (
            counts[:, bins.capacity :],
            np.ones((len(n_bins), counts.shape[1] - bins.capacity), bool),
        ),
    }


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Return numbers as one line of the first of `TYPES` that holds them."""
    values = values.reshape(-1)
    if not len(values):
        return values.astype(TYPES[0])
    is_float = values.dtype.kind == "f"
    if is_float and (values[0] % 1 or np.signbit(values).any() or values.max() >= 2**32):
        return values
    narrow = values.astype(np.min_scalar_type(int(values.max())))
    return values if is_float and (narrow != values).any() else narrow


def _joined(parts: list[NDArray[Any]]) -> bytes:
    kind = np.result_type(*parts).newbyteorder("<")
    place = list(map(np.dtype, TYPES)).index(kind)
    return b"".join([bytes([place]), *[np.ascontiguousarray(part, kind).data for part in parts]])


def _column(data: dict[str, Any], key: str, size: int) -> NDArray[Any]:
    packed = data[key]
    require(isinstance(packed, bytes) and packed[:1] and packed[0] < len(TYPES), f"{key} has no type")
    values = np.frombuffer(packed, dtype=TYPES[packed[0]], offset=1)
    require(len(values) == size, f"the groups' {key} has the wrong size")
    require(np.isfinite(values).all(), f"{key} holds a number that is not finite")
    return values


def _whole(data: dict[str, Any], key: str, size: int, least: Any, most: Any) -> NDArray[np.intp]:
    values = _column(data, key, size)
    require(values.dtype.kind == "u" and (values <= MAX_ROWS).all(), f"the groups' {key} are not whole")
    numbers = values.astype(np.intp)
    require(((least <= numbers) & (numbers <= most)).all(), f"the groups' {key} are out of range")
    return numbers


def unpack(settings: Settings, data: dict[str, Any]) -> State:
    """Rebuild a state with any groups, or raise ValueError, TypeError or KeyError."""
    state = packing.unpack(settings, data)
    require(("groups" in data) == (settings.by is not None), "it must have both by and groups, or neither")
    if settings.by is None:
        return state
    data = dict(data["groups"])
    groups = state.groups = Groups(settings)
    groups.rows_without_key = whole("rows_without_key", data["rows_without_key"], 0, MAX_ROWS)
    groups.rows_past_limit = whole("rows_past_limit", data["rows_past_limit"], 0, MAX_ROWS)
    groups.follow(state)
    for item in _items(data["heads"]):
        _unpack_head(state, item[0])
    _unpack_tables(state, data, _unpack_features(state, data))
    groups.put_down()
    return state


def _unpack_head(state: State, head: Any) -> None:
    given, last_row, *values = head
    groups, key = state.groups, group_keys.named(state.by or (), given)
    is_plain = msgpack.packb(key) == msgpack.packb(given)
    require(key is not None and is_plain and key not in groups.by_key, "a group's key is wrong")
    require(groups.has_room(state, [key], 0), "too many groups")
    group = groups.add(state, key)
    group.last_row = whole("last_row", last_row, 0, MAX_ROWS)
    groups.note_change(group)
    totals = dict(zip(HEAD, values, strict=True))
    blocks = dict.fromkeys(block.name for block in state.layout.sums)
    totals["scales"] = dict(zip(blocks, totals["scales"], strict=True))
    packing.unpack_totals(groups.select(state, group), totals)


def _unpack_features(state: State, data: dict[str, Any]) -> NDArray[np.bool_]:
    """Give each group its features, which get the slots in order. Return which are categorical."""
    groups, names = state.groups, _names(state)
    sizes = _whole(data, "n_features", len(groups.by_key), 0, len(names))
    n = int(sizes.sum())
    require(groups.has_room(state, [], n), "the groups have too many features")
    places = _whole(data, "features", n, 0, len(names) - 1)
    may_be = np.array(
        [name in state.slots and state.bins.kinds[state.slots[name]] > 0 for name in names], bool
    )
    categorical = _whole(data, "categorical", n, 0, may_be[places]) > 0
    require(not _column(data, "seen", n)[may_be[places] & ~categorical].any(), "a feature is of two kinds")
    groups.shared.reserve(n, state.bins.width)
    features, start = [names[place] for place in places.tolist()], 0
    for group, stop in zip(groups.by_key.values(), sizes.cumsum().tolist(), strict=True):
        own = features[start:stop]
        require(len(set(own)) == len(own), "a group has a feature twice")
        groups.admit(state, group, own, [own[k] for k in np.flatnonzero(categorical[start:stop]).tolist()])
        start = stop
    return categorical


def _unpack_tables(state: State, data: dict[str, Any], categorical: NDArray[np.bool_]) -> None:
    shared, n = state.groups.shared, len(categorical)
    centroids, bins = shared.centroids, shared.bins
    own = [state.settings.of(name) for name in shared.names]
    is_fixed = np.array([one.cuts is not None for one in own], dtype=bool)
    fixed_cuts = np.asarray(bins.cuts)[:n][is_fixed]  # a copy of those that the rules gave
    n_centroids = _whole(data, "n_centroids", n, 0, np.where(categorical, 0, centroids.capacity))
    n_bins = _whole(data, "n_bins", n, 1, np.array([one.max_bins for one in own], dtype=np.intp))
    by_slot = {
        "seen": _whole(data, "seen", n, np.minimum(n_centroids, 1), MAX_ROWS),
        "due": _whole(data, "due", n, 1, MAX_ROWS),
        "moving": _whole(data, "moving", n, 0, MAX_ROWS),
        "mature": _whole(data, "mature", n, 0, 1),
        "exact": _whole(data, "exact", n, is_fixed, 1),
        "weight": _column(data, "weight", n),
        "n_centroids": n_centroids,
        "n_bins": n_bins,
    }
    for key, table in _by_slot(shared).items():
        np.asarray(table)[:n] = by_slot[key]
    held = np.flatnonzero(n_centroids)
    low, high = _column(data, "low", len(held)), _column(data, "high", len(held))
    require((low <= high).all(), "range is not a range")
    np.asarray(centroids.low)[held], np.asarray(centroids.high)[held] = low, high
    signed = packing.signed_columns(shared)
    for key, (table, used) in _in_use(shared, n_centroids, n_bins, categorical).items():
        count = int(used.sum())
        if key == "ids":
            values = _whole(data, key, count, 0, bins.pool - 1)
        elif key in _with_gaps(shared):
            values = _from_gaps(shared, data, key, count)
            packing.check_counts(values.astype(np.float64), key, signed)
        elif table.ndim == 3:
            values = _column(data, key, count * len(signed)).reshape(count, len(signed))
            packing.check_counts(values.astype(np.float64), key, signed)
        else:
            values = _column(data, key, count)
        table[:n][used] = values
        if key in ("means", "cuts"):
            require((table[:n, :-1] < table[:n, 1:])[used[:, 1:]].all(), f"{key} are out of order")
        if key == "counts":
            require((values[:, 0] >= NEGLIGIBLE / MAX_SCALE).all(), "a centroid has no weight")
    packing.check_weight(by_slot["weight"], np.asarray(centroids.counts)[:n, :, 0].sum(axis=1))
    same_cuts = np.array_equal(np.asarray(bins.cuts)[:n][is_fixed], fixed_cuts)
    require(
        same_cuts and (n_bins[is_fixed] == np.isfinite(fixed_cuts).sum(axis=1) + 1).all(),
        "the cuts are not the rule's",
    )
    _add_free_ids(np.asarray(bins.ids)[:n], n_bins)
    for f, item in zip(np.flatnonzero(categorical).tolist(), _items(data["categories"]), strict=True):
        packing.unpack_categories(shared, f, item, int(n_bins[f]), signed)


def _add_free_ids(ids: NDArray[np.intp], n_bins: NDArray[np.intp]) -> None:
    """Follow the ids of each slot's bins with the rest of the pool, in order."""
    is_bin = np.arange(ids.shape[1]) < n_bins[:, None]
    is_free = np.ones(ids.shape, dtype=bool)
    is_free[np.nonzero(is_bin)[0], ids[is_bin]] = False
    require((is_free.sum(axis=1) == ids.shape[1] - n_bins).all(), "two bins have the same id")
    ids[~is_bin] = np.nonzero(is_free)[1]
