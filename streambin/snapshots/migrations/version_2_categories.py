"""The categories of version 2, as version 3 has them."""

import hashlib
from typing import Any

import numpy as np

from streambin.core import text_forms
from streambin.core.category_flags import ALWAYS, MOST_TIMES, NEVER, UNLISTED, UNNAMED, WHEN_REPEATED
from streambin.core.keys import SPELLINGS, UNTRACKED, canonical, is_barred, keys_of, spelt_keys_of
from streambin.core.limits import USUAL_CATEGORIES

ALL_DIFFERENT = 20  # so many values without a repeat are identifiers, though version 2 waited for 100


def migrate(body: dict[str, Any]) -> None:
    for feature in body["features"]:
        if "categories" in feature:
            _migrate_feature(feature, _is_auto(body["settings"]["rules"], feature["name"]))
    for feature in body.get("words", {}).get("features", ()):
        if "categories" in feature:
            _migrate_feature(feature, auto=True)
    for table in body.get("categories", ()):
        _migrate_table(table, len(body["classes"]))


def _migrate_table(table: dict[str, Any], n_classes: int) -> None:
    """Keep the categories of naive Bayes as hashes, with the spellings of one category joined."""
    values = list(table["values"])
    del table["values"]
    totals, *rows = np.frombuffer(table["counts"], "<f8").reshape(len(values) + 1, n_classes)
    sums: dict[float, Any] = {}
    for key, row in zip(keys_of(table["name"], values), rows, strict=True):
        if not is_barred(key):
            sums[key] = sums.get(key, 0.0) + row
    table["has_text"] = any(isinstance(value, str) for value in values)
    table["takes_numbers"] = sum(isinstance(value, str | bool) for value in values) > 1
    table["judged"] = table["repeats"] = 0
    table["hashes"] = np.array(sorted(sums), "<f8").tobytes()
    table["counts"] = np.array([totals, *(sums[key] for key in sorted(sums))], "<f8").tobytes()


def _is_auto(rules: Any, name: Any) -> bool:
    wishes = [
        rule["categorical"]
        for rule in rules or ()
        if "categorical" in rule and name in dict(rule).get("features", [name])
    ]
    return wishes[-1:] == ["auto"]


def _migrate_feature(feature: dict[str, Any], auto: bool) -> None:
    """Move the categories out of the centroids. A category's spellings join in the heaviest one's group.

    A feature keeps its kind and its bins, even those that dropped identifiers leave empty, because a
    scorecard has points for each. Its next refresh judges it anew.
    """
    means, width = np.frombuffer(feature["means"], "<f8").tolist(), len(feature["infinite_counts"]) // 16
    counts = dict(zip(means, np.frombuffer(feature["counts"], "<f8").reshape(len(means), width), strict=True))
    passes, repeats = feature.pop("identifier"), feature.pop("repeats")
    nameless = passes or (auto and not repeats and feature["seen"] >= ALL_DIFFERENT)
    found = [
        (value, group, counts.pop(_old_key(value), np.zeros(width)))
        for value, group in zip(feature["categories"], feature.pop("groups"), strict=True)
    ]
    sums = {UNTRACKED: sum(counts.values(), np.zeros(width))} if means or found else {}
    marks, names = {UNTRACKED: [UNLISTED, 0, UNNAMED]}, {}
    for value, group, row in sorted(found, key=lambda one: (one[1] is None, -one[2][:1].sum())):
        key, fraction = divmod(spelt_keys_of(feature["name"], [value])[0], 1)
        sums[key] = sums.get(key, 0.0) + row
        if key in marks:
            continue
        if auto and text_forms.is_identifier(str(value)):
            marks[key] = [UNLISTED, 1, UNNAMED]
            if group is not None:  # its rows are still counted in the group
                feature["exact"] = False
        elif nameless or (auto and group is None):  # it is named again if it repeats
            marks[key] = [UNLISTED, 1, UNNAMED]
        else:
            marks[key] = [UNLISTED if group is None else group, MOST_TIMES, int(fraction * SPELLINGS)]
            names[key] = canonical(value)
    keys, young = sorted(sums), feature["seen"] < 100
    feature["categories"] = {
        "names": [names[key] for key in keys if key in names],
        "hashes": np.array([key for key in keys if key not in names], "<f8").tobytes(),
        "marks": _marks([marks[key] for key in keys]),
        "counts": np.array([sums[key] for key in keys], "<f8").tobytes(),
        "limit": USUAL_CATEGORIES,
        "naming": NEVER if passes else WHEN_REPEATED if auto else ALWAYS,
        # Repeats among the few categories that version 2 tracked say too little, so judging starts afresh.
        "judged": feature["seen"] if young else 0,
        "repeats": min(repeats, feature["seen"]) if young else 0,
    }
    feature.update(means=b"", counts=b"", range=b"", weight=0.0)


def _marks(rows: list[list[int]]) -> bytes:
    if any(type(mark) is not int or abs(mark) >= 2**15 for row in rows for mark in row):
        raise ValueError("a category's group is out of range")
    return np.array(rows, "<i2").tobytes()


def _old_key(category: Any) -> float:
    return float(int.from_bytes(hashlib.blake2b(ascii(category).encode(), digest_size=7).digest()) >> 3)
