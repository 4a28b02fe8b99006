"""A state as plain data, and back. The loops do not check bounds, so nothing read here is trusted.

Floats and counts
-----------------
*Floats* are a binary of little-endian 64-bit floats. *Counts* are floats in rows. A row starts with a weight,
and has one count for each of `classes` after it. A value without a label adds to the weight alone. There are
two variations:

- With a numeric target, three sums take the place of the classes: the weight that has a target, that weight
  times the target, and that weight times the target's square. The target is measured from the median of
  `first_targets`; of two in the middle, from the one nearer zero.
- With `halflife="auto"`, the weight and each class's count are five floats, one for each memory from the
  longest down.

Forgetting raises a scale instead of lowering old counts. So divide each number by its entry in `scales` to
get its present value.

The body
--------
- `model`: `"Discretizer"`, `"NaiveBayes"` or `"Scorecard"`.
- `settings`: a map of the `Discretizer`'s arguments. `method` is a name, and `method_settings` a map of its
  own arguments. Each of `rules` is a map of what it sets. A `halflife` in time is a map of `seconds`.
- `rows`: the number of rows learned.
- `scales`: a map of what the last row was multiplied by: for `weight`, and then for `classes` or `target`.
  Shorter memories have keys such as `weight 512`.
- `clock`: a list, for forgetting. It starts with floats: all the age that has passed, the age since the last
  label, the rows held, and how far the newest row is behind the present. The rows since the last label
  follow.
- `present`: an empty list, or for the present floats that start with its time, and then integers. The rest is
  the evidence for and against it, as `Present.reading` in `core/present.py` lists it.
- `memories`: only with `halflife="auto"`. Floats: the recent sums of weights and of their squares, the place
  of the memory in force, and each memory's loss over a hundred rows, then over a thousand; each memory's
  weight of the present run of one label, then the greatest share of its class that a run has had; and one
  more than the place of the last label.
- `first_targets`: the first five distinct numeric targets.
- `row_weights`: four floats for each class, or one set for a numeric target: the labelled rows, those with a
  fractional weight, and the sums of their weights and of the squares. They tell how much weight is worth one
  row.
- `classes`: the labels, in the order first seen.
- `marks`: up to 48 pairs of a number of rows and a checksum of the first 16 features' centroids at that time.
  They show that a state continued from another.
- `totals`: one row of counts, for all that was learned.
- `text`: the names of the features that pass through.
- `features`: a map for each binned feature, sorted by name.
- `groups`: only with `by`: see the module `groups`. The rest of the body then holds the pooled bins.
- `checkpoint`: only from a run: see `pipeline.checkpoint`. A reader of bins can skip it.
- `published`: only in a published model: its version, and a SHA-256 of the rest of the body.
- `kept_by`: only in a checkpoint in a broker, and its copy: the job's name.

A feature
---------
- `name`: its name.
- `seen`, `due`: how many values it has learned, and the number at which it is next refreshed.
- `moving`: only with `halflife="auto"`: the number of values until which its centroids fade.
- `means`, `counts`: the centroids, as strictly increasing floats and as counts.
- `weight`: the centroids' total weight.
- `range`: floats, the least and the greatest finite value, or nothing.
- `cuts`: the cut points, as strictly increasing floats.
- `ids`: the whole pool of ids: the bins' in value order, then the free ones.
- `bin_means`, `bin_counts`: floats and counts, with one of each for a bin.
- `infinite_counts`: counts of -inf and +inf, which are in the outer bins' counts too.
- `other_counts`: counts of the bins that are not intervals: missing values first, then rare and special ones.
- `exact`: whether the bins were recounted, or have fixed cuts.
- `categories`: only if it is categorical, when it has no centroids or cuts: the map below.

A feature's categories
----------------------
The *entries* are the categories that are counted one by one, in the order of their keys. The first has the
key -1, and stands for all the others.

- `marks`: three little-endian 16-bit integers for each entry: its group, or -1 for `other`; its rows, up to
  3; and its spelling, or -1 if it has no name.
- `names`: the category of each entry that has a name. Text that spells a number or a boolean is stored as
  that.
- `hashes`: floats, the key of each entry that has none.
- `counts`: a row of counts for each entry.
- `limit`: how many categories it tracks at present.
- `naming`: when a name is kept: 0 never, since the feature passes through; 1 once the value repeats; 2 at
  once; 3 at once, even in the form of a date or an identifier.
- `judged`, `repeats`: a number of recent values, and how many of them had an entry already.

A category's key is twice the first 50 bits of a 7-byte BLAKE2b hash of Python's `ascii(name)`, plus 1 for a
date, a time or an identifier. Spelling 0 is the name itself. For a number, 1 is its text and 2 has `.0`
added. For a boolean, 1 to 3 are its text in lower, title and upper case.
"""

import math
from typing import Any

import numpy as np

from streambin.core import lineage, target_origin
from streambin.core.bins import CATEGORIES, IDENTIFIER
from streambin.core.category_flags import ALWAYS, GROUP, MARKS, MOST_TIMES, NEVER, SPELLING, UNLISTED, UNNAMED
from streambin.core.category_refresh import names_in_use
from streambin.core.keys import UNTRACKED, canonical, keys_of, spellings
from streambin.core.limits import MAX_COUNT, MAX_ROWS, MAX_SCALE, MAX_SUM, MAX_TARGET, NEGLIGIBLE
from streambin.core.method import Floats
from streambin.core.present import Present
from streambin.core.refreshing import settle
from streambin.core.settings import Settings, positive, whole
from streambin.core.state import State
from streambin.core.values import as_name, name_order

ORDER = (
    "rows",
    "scales",
    "first_targets",
    "row_weights",
    "marks",
    "clock",
    "present",
    "memories",
    "classes",
    "totals",
    "text",
    "features",
)


def pack(state: State) -> dict[str, Any]:
    """Return a state without its groups, which `groups.pack` adds."""
    settle(state)
    parts = pack_totals(state) | {
        "marks": list(map(list, state.marks)),
        "classes": list(state.classes),
        "text": sorted(state.text, key=name_order),
        "features": [_pack_feature(state, state.slots[name]) for name in state.features()],
    }
    return {key: parts[key] for key in ORDER if key in parts}


def pack_totals(state: State) -> dict[str, Any]:
    """Return what a model or a group has counted of all its rows, whatever their features."""
    ages, unlabelled = state.clock.reading()
    return {
        "rows": state.rows,
        "scales": {block.name: state.layout.scales[k] for k, block in enumerate(state.layout.sums)},
        "first_targets": list(state.first_targets),
        "row_weights": to_bytes(state.layout.weighting.sums),
        "clock": [to_bytes(ages), unlabelled],
        "present": pack_present(state.clock.present),
        **({"memories": to_bytes(state.memories.reading())} if state.settings.auto else {}),
        "totals": to_bytes(np.asarray(state.totals)[: state.bins.width]),
    }


def _pack_feature(state: State, f: int) -> dict[str, Any]:
    centroids, bins = state.centroids, state.bins
    n, m, width = centroids.size[f], bins.size[f], bins.width
    counts = np.asarray(bins.counts)[f, :, :width]
    packed: dict[str, Any] = {}
    if bins.kinds[f]:
        packed["categories"] = pack_categories(state, f)
    if state.settings.auto:
        packed["moving"] = state.moving[f]
    n_cuts = 0 if bins.kinds[f] else m - 1
    return packed | {
        "name": state.names[f],
        "exact": bool(bins.exact[f]),
        "seen": state.seen[f],
        "due": state.due[f],
        "weight": centroids.total[f],
        "range": to_bytes([centroids.low[f] + 0.0, centroids.high[f] + 0.0] if n else []),
        "means": to_bytes(np.asarray(centroids.means)[f, :n]),
        "counts": to_bytes(np.asarray(centroids.counts)[f, :n, :width]),
        "cuts": to_bytes(np.asarray(bins.cuts)[f, :n_cuts]),
        "ids": np.asarray(bins.ids)[f].tolist(),
        "bin_means": to_bytes(np.asarray(bins.centers)[f, :m]),
        "bin_counts": to_bytes(counts[:m]),
        "infinite_counts": to_bytes(counts[bins.capacity : bins.missing]),
        "other_counts": to_bytes(counts[bins.missing : bins.rows(f)[-1] + 1]),
    }


def pack_categories(state: State, f: int) -> dict[str, Any]:
    table = state.bins.categories
    keys, marks, counts = table.entries(f)
    return {
        "names": list(names_in_use(state, f).values()),
        "hashes": to_bytes(keys[marks[:, SPELLING] == UNNAMED]),
        "marks": marks.astype("<i2").tobytes(),
        "counts": to_bytes(counts),
        "limit": table.limit[f],
        "naming": table.naming[f],
        "judged": table.judged[f],
        "repeats": table.repeats[f],
    }


def unpack_categories(state: State, f: int, data: dict[str, Any], n_groups: int, signed: Any) -> None:
    name, table = state.names[f], state.bins.categories
    own, names = state.settings.of(name), [canonical(value) for value in _list(data, "names")]
    marks = np.frombuffer(data["marks"], dtype="<i2").reshape(-1, MARKS)
    named, hashes = marks[:, SPELLING] != UNNAMED, _floats(data, "hashes")
    require(len(marks) <= own.max_categories + 2, "too many categories")
    require((len(names), len(hashes)) == (named.sum(), (~named).sum()), "a category has no key")
    keys = np.empty(len(marks))
    keys[named], keys[~named] = keys_of(name, names), hashes
    in_order = (keys[:1] == UNTRACKED).all() and (keys[:-1] < keys[1:]).all() and (keys[1:] >= 0).all()
    require(in_order and (keys < 2**51).all() and not (keys % 1).any(), "categories are out of order")
    highest = np.tile([UNLISTED, MOST_TIMES, UNNAMED], (len(marks), 1))
    highest[named, GROUP] = n_groups - 1
    highest[named, SPELLING] = [len(spellings(category)) - 1 for category in names]
    require(((marks >= [UNLISTED, 0, UNNAMED]) & (marks <= highest)).all(), "a category's marks are wrong")
    table.replace(f, keys, marks, read_counts(data, "counts", len(keys), signed))
    state.category_names.update(zip(keys[named].tolist(), names, strict=True))
    table.limit[f] = whole("limit", data["limit"], 1, own.max_categories)
    table.naming[f] = whole("naming", data["naming"], NEVER, ALWAYS)
    table.judged[f] = whole("judged", data["judged"], 0, MAX_ROWS)
    table.repeats[f] = whole("repeats", data["repeats"], 0, table.judged[f])
    state.bins.kinds[f] = IDENTIFIER if table.naming[f] == NEVER else CATEGORIES


def pack_present(present: Present) -> list[Any]:
    numbers, counts = present.reading()
    return [to_bytes(numbers), *counts] if not math.isnan(present.time) else []


def unpack_present(present: Present, data: dict[str, Any]) -> None:
    """Give a new `present` what `data` holds under that key."""
    if not _list(data, "present"):
        return
    packed, *counts = data["present"]
    numbers = np.frombuffer(packed, dtype="<f8")
    require((abs(numbers) < MAX_COUNT).all() and (numbers[1:4] >= 0).all(), "the present is wrong")
    present.set(numbers.tolist(), [whole("the present", count, 0, MAX_ROWS) for count in counts])


def to_bytes(values: Any) -> bytes:
    return np.asarray(values, dtype="<f8").tobytes()


def unpack(settings: Settings, data: dict[str, Any]) -> State:
    """Rebuild a state, or raise ValueError, TypeError or KeyError."""
    state = State(settings)
    classes, text, features = (_list(data, key) for key in ("classes", "text", "features"))
    classes = [as_name(label, "a label") for label in classes]
    names = [feature["name"] for feature in features]
    require(len({*names, *text}) == len(names) + len(text), "a feature is there twice")
    require(settings.features is None or (settings.features >= {*names} and not text), "an unlisted feature")
    grouped = [feature["name"] for feature in features if "categories" in feature]
    require(all(settings.of(name).categorical for name in grouped), "no rule makes a feature categorical")
    require(not (classes and settings.numeric_target), "a numeric target has no classes")
    state.admit(names, text, classes, grouped)
    require(len(state.classes) == len(classes), "a class is missing or there twice")
    unpack_totals(state, data)
    state.restored_at, signed = state.rows, signed_columns(state)
    for f, feature in enumerate(features):
        _unpack_feature(state, f, feature, signed)
    if data["marks"] is None:  # left so by the migration from version 1
        lineage.restart(state)
    else:
        state.marks = tuple(
            (whole("a mark", rows, 1, MAX_ROWS), whole("a checksum", checksum, 0, 2**32 - 1))
            for rows, checksum in _list(data, "marks")[-lineage.MAX_MARKS :]
        )
    return state


def unpack_totals(state: State, data: dict[str, Any]) -> None:
    """Give a state that has its classes what `pack_totals` returned."""
    state.rows = whole("rows", data["rows"], 0, MAX_ROWS)
    sums = state.layout.sums
    require(list(data["scales"]) == [*{block.name: 0 for block in sums}], "its blocks are not the model's")
    for k, block in enumerate(sums):
        state.layout.scales[k] = read_scale(data["scales"][block.name], state.layout.limits[k])
    _unpack_ages(state, data)
    _unpack_measures(state, data)
    signed = signed_columns(state)
    np.asarray(state.totals)[: len(signed)] = read_counts(data, "totals", 1, signed)[0]


def signed_columns(state: State) -> Any:
    """Tell for each column whether it sums targets, which may be negative or tiny."""
    return state.layout.by_column([any(block.powers) for block in state.layout.sums], len(state.classes)) > 0


def _unpack_measures(state: State, data: dict[str, Any]) -> None:
    """Restore what targets are measured from, and what weights are measured in."""
    first = _list(data, "first_targets")
    most = target_origin.FIRST_TARGETS if state.settings.numeric_target else 0
    fit = len(first) <= most and all(type(y) is float and abs(y) <= MAX_TARGET for y in first)
    require(fit, "first_targets are out of range")
    state.first_targets, state.layout.origin = first, target_origin.median(first)
    sums, kept = _floats(data, "row_weights"), np.asarray(state.layout.weighting.sums).reshape(-1)
    require(len(sums) == len(kept) and ((sums >= 0) & (sums <= MAX_SUM)).all(), "row_weights are wrong")
    kept[:] = sums
    state.layout.weighting.update()


def _unpack_ages(state: State, data: dict[str, Any]) -> None:
    if data["clock"] is None:  # left so by the migration from version 1
        state.clock.set([state.rows, 0.0, 0.0, 0.0], 0 if state.classes else -1)
    else:
        packed, unlabelled = _list(data, "clock")
        ages = np.frombuffer(packed, dtype="<f8")
        require(((ages >= 0) & (ages < MAX_COUNT)).all(), "the clock is wrong")
        state.clock.set(ages.tolist(), whole("the clock", unlabelled, -1, MAX_ROWS))
    unpack_present(state.clock.present, data)
    if state.settings.auto:
        numbers = _floats(data, "memories")
        fits = len(numbers) == len(state.memories.reading()) and ((numbers >= 0) & (numbers <= MAX_SUM)).all()
        require(fits and numbers[2] < state.memories.n, "the memories are wrong")
        state.memories.set(numbers.tolist())


def _unpack_feature(state: State, f: int, data: dict[str, Any], signed: Any) -> None:
    centroids, bins, width = state.centroids, state.bins, state.bins.width
    means = _increasing(data, "means", centroids.capacity)
    cuts = _increasing(data, "cuts", state.settings.of(state.names[f]).max_bins - 1)
    n, m = len(means), len(cuts) + 1
    if bins.kinds[f]:
        m = whole(
            "the groups", len(_floats(data, "bin_means")), 1, state.settings.of(state.names[f]).max_bins
        )
        require(not n and not len(cuts), "a categorical feature has centroids or cuts")
        unpack_categories(state, f, dict(data["categories"]), m, signed)
    fixed = state.settings.of(state.names[f]).cuts
    require(fixed is None or (tuple(cuts.tolist()) == fixed and data["exact"]), "the cuts are not the rule's")
    bins.exact[f] = bool(data["exact"])
    counts = read_counts(data, "counts", n, signed)
    require((counts[:, 0] >= NEGLIGIBLE / MAX_SCALE).all(), "a centroid has no weight")
    weight = data["weight"]
    require(type(weight) is float, "the weights do not add up")
    check_weight(weight, counts[:, 0].sum())
    extremes, centers = _floats(data, "range"), _floats(data, "bin_means")
    require(
        len(extremes) == (2 if n else 0) and not (np.diff(extremes / 2) < 0).any(), "range is not a range"
    )
    require(len(centers) == m, "bin_means has the wrong size")
    require(sorted(_list(data, "ids")) == list(range(bins.pool)), "ids are not those of the pool")

    state.seen[f] = whole("seen", data["seen"], min(n, 1), MAX_ROWS)
    state.due[f] = whole("due", data["due"], 1, MAX_ROWS)
    state.moving[f] = whole("moving", data.get("moving", 0), 0, MAX_ROWS)
    centroids.size[f], centroids.total[f], bins.size[f] = n, weight, m
    if n:
        centroids.low[f], centroids.high[f] = extremes.tolist()
    np.asarray(centroids.means)[f, :n] = means
    np.asarray(centroids.counts)[f, :n, :width] = counts
    np.asarray(bins.cuts)[f, : len(cuts)] = cuts
    np.asarray(bins.ids)[f] = data["ids"]
    np.asarray(bins.centers)[f, :m] = centers
    rows = bins.rows(f)
    parts = {"bin": rows[:m], "infinite": [bins.capacity, bins.capacity + 1], "other": rows[m:]}
    for key, part in parts.items():
        np.asarray(bins.counts)[f, part, :width] = read_counts(data, f"{key}_counts", len(part), signed)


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


def read_scale(value: Any, limit: float = MAX_SCALE) -> float:
    require(positive("scale", value, limit) >= 1, "scale is out of range")
    return float(value)


def read_counts(data: dict[str, Any], key: str, rows: int, signed: Any) -> Floats:
    """`signed` is what `signed_columns` gives."""
    values = _floats(data, key)
    require(len(values) == rows * len(signed), f"{key} has the wrong size")
    values = values.reshape(rows, len(signed))
    check_counts(values, key, signed)
    return values


def check_weight(weight: Any, in_centroids: Any) -> None:
    require(np.all(abs(weight - in_centroids) <= 1e-3 * in_centroids + 1e-140), "the weights do not add up")


def check_counts(values: Floats, key: str, signed: Any) -> None:
    in_range = ((values == 0) | (values > 1e-160) | signed) & (
        abs(values) <= np.where(signed, MAX_SUM, MAX_COUNT)
    )
    require(in_range.all(), f"{key} are out of range")
