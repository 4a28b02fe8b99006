"""Bins by group against river's `Grouper(StandardScaler())`: time, snapshot and memory.

Rows come from their groups at random, and each group has its own level. Times are of the processor, the best
of three runs from an empty model, so they include making the groups and their early, frequent refreshes.
"""

import argparse
import gc
import tracemalloc

import numpy as np
import pandas as pd
from river import compose, preprocessing
from speed import best_times, by_row
from streams import print_table

import streambin
from streambin import Discretizer, Rule

TAILS = [Rule(quantiles=[0.05, 0.95], names=["low", "normal", "high"])]
SETTINGS = {
    "default": {},
    "tails": {"method": "quantile", "output": "interval", "rules": TAILS},
    "quantile": {"method": "quantile"},
    "halflife": {"halflife": 1000},
}


def fleet(groups, rows_a_group, features):
    """Return a frame, and labels of two classes that shift its values."""
    rng = np.random.default_rng(0)
    device, y = (rng.integers(most, size=groups * rows_a_group) for most in (groups, 2))
    level = rng.normal(0, 10, groups)[device]
    columns = {f"x{i}": level + rng.lognormal(y * (i % 10 + 1) / 10) for i in range(features)}
    names = np.array([f"sensor-{g}" for g in range(groups)], dtype=object)
    return pd.DataFrame({"device": names[device], **columns}), y


def model(name):
    return Discretizer(**SETTINGS[name], by="device")


def scaler():
    return compose.Grouper(preprocessing.StandardScaler(), by="device")


def times(groups, rows_a_group, features, names):
    X, y = fleet(groups, rows_a_group, features)
    rows = X.to_dict("records")
    # The peer scales the key too, and so needs a number there.
    numbered = X.assign(device=X["device"].factorize()[0]).to_dict("records")
    gc.freeze()
    jobs = [by_row(scaler, "transform_one", numbered)]
    for name in names:
        labels = [None] * len(y) if "method" in SETTINGS[name] else y.tolist()
        jobs.append(by_row(lambda name=name: model(name), "transform_one", rows, labels))
        jobs.append(lambda name=name, labels=labels: model(name).transform_learn_many(X, labels))
    theirs, *ours = best_times(*jobs, repeats=3, least_seconds=0) / len(X) * 1e6
    for name, row, frame in zip(names, ours[::2], ours[1::2], strict=True):
        yield [f"{groups:,}", rows_a_group, features, name, row, theirs, f"**{row / theirs:.2f}**", frame]


def sizes(groups, rows_a_group, features, names):
    X, y = fleet(groups, rows_a_group, features)
    for name in names:
        tracemalloc.start()
        learned = model(name)
        learned.learn_many(X, None if "method" in SETTINGS[name] else y)
        data = learned.to_bytes()
        memory = tracemalloc.get_traced_memory()[0] - len(data)
        tracemalloc.stop()
        jobs = learned.to_bytes, lambda data=data: streambin.from_bytes(data)
        save, load = best_times(*jobs, repeats=3, least_seconds=0) * 1e3
        each = groups * features
        yield [f"{groups:,}", features, name, len(data) // each, memory // each, save, load]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["times", "sizes"])
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--groups", nargs="+", type=int, default=[1000, 10_000])
    parser.add_argument("--features", nargs="+", type=int, default=[1, 10])
    parser.add_argument("--rows", type=int, default=300, help="of each group")
    given = parser.parse_args()
    cases = [(n, given.rows, features, given.settings) for n in given.groups for features in given.features]
    if given.only != "sizes":
        heads = ["Groups", "Rows of each", "Features", "Settings", "Ours, µs a row", "Theirs", "Ratio"]
        print_table([*heads, "Ours in a frame"], [line for case in cases for line in times(*case)])
    if given.only != "times":
        heads = ["Groups", "Features", "Settings", "Snapshot, bytes a group's feature", "Memory"]
        print_table(
            [*heads, "`to_bytes`, ms", "`from_bytes`"], [line for case in cases for line in sizes(*case)]
        )
