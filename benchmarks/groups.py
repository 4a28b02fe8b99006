"""Bins by group against river's `Grouper(StandardScaler())`: time, snapshot and memory.

Rows come from their groups at random, and each group has its own level. A group is refreshed often at first
and then seldom, so a row is timed both in a new fleet and in a settled one.

The peer scales every field, the key too. So that it scales no more fields than we bin, its key is a number
that stands in for one of the features. It is also timed on whole rows, as its users would run it.
"""

import argparse
import functools
import gc
import itertools
import tracemalloc

import numpy as np
import pandas as pd
from river import compose, preprocessing
from speed import best_times, by_row
from streams import print_table

import streambin
from streambin import Discretizer, Rule

TAILS = [Rule(quantiles=[0.05, 0.95], names=["low", "normal", "high"])]
AGES, DOUBLINGS, ROUNDS = ("new", "settled"), 5, 3
SETTINGS = {
    "default": {},
    "tails": {"method": "quantile", "output": "interval", "rules": TAILS},
    "quantile": {"method": "quantile"},
    "halflife": {"halflife": 1000},
    "fullest": {"method": "quantile", "halflife": 1000},  # all 16 bins, and counts that are not whole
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


def settled(name, X, y):
    """Return a model that has learned the rows many times over, and refreshes as it would by then."""
    learned = model(name)
    learned.refresh_every = len(X)  # only to get there sooner, as are the merges
    learned.learn_many(X, y)
    for _ in range(DOUBLINGS):
        learned.merge(learned)
    learned.refresh_every = None
    return learned


def mean_times(*jobs):
    """The best round would be the one with the fewest refreshes."""
    return np.mean([best_times(*jobs, repeats=1, least_seconds=0) for _ in range(ROUNDS)], axis=0)


def times(groups, rows_a_group, features, names, ages):
    X, y = fleet(groups, rows_a_group, features)
    numbered = X.assign(device=X["device"].factorize()[0])
    rows, *theirs = (one.to_dict("records") for one in (X, numbered.drop(columns="x0"), numbered))
    gc.freeze()
    for age in ages:
        jobs = []
        for name in names:
            labels = np.full(len(y), None) if "method" in SETTINGS[name] else y
            make = functools.partial(model, name)
            if age == "settled":
                make = itertools.repeat(settled(name, X, labels)).__next__
            jobs.append(by_row(make, "transform_one", rows, labels.tolist()))
            jobs.append(lambda m=make, y=labels: m().transform_learn_many(X, y))
        for fed in theirs:
            jobs.append(by_row(functools.cache(scaler) if age == "settled" else scaler, "transform_one", fed))
            if age == "settled":
                jobs[-1]()  # so that the peer has its groups too
        *ours, peer, whole = mean_times(*jobs) / len(X) * 1e6
        before = f"{rows_a_group << DOUBLINGS:,}" if age == "settled" else 0
        for name, row, frame in zip(names, ours[::2], ours[1::2], strict=True):
            ratios = f"**{row / peer:.2f}**", f"{row / whole:.2f}"
            yield [f"{groups:,}", before, features, name, row, peer, *ratios, frame]


def sizes(groups, rows_a_group, features, names):
    X, y = fleet(groups, rows_a_group, features)
    for name in names:
        learned = model(name)
        learned.learn_many(X, None if name == "tails" else y)
        data = learned.to_bytes()
        jobs = learned.to_bytes, functools.partial(streambin.from_bytes, data)
        save, load = best_times(*jobs, repeats=2, least_seconds=0) * 1e3
        tracemalloc.start()
        twin = learned.clone(include_attributes=True)  # whose tables have no room to spare
        memory = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        each = len(twin.groups) * features
        yield [f"{groups:,}", features, name, len(data) // each, memory // each, save, load]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*AGES, "sizes"], default=[*AGES, "sizes"])
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=["default", "tails", "quantile"])
    parser.add_argument("--groups", nargs="+", type=int, default=[1000])
    parser.add_argument("--features", nargs="+", type=int, default=[1, 5])
    parser.add_argument("--rows", type=int, default=200, help="of each group, in a pass")
    given = parser.parse_args()
    cases = [(n, given.rows, features, given.settings) for n in given.groups for features in given.features]
    if ages := [age for age in AGES if age in given.only]:
        heads = [
            "Groups",
            "Earlier rows of each",
            "Features",
            "Settings",
            "Ours, µs a row",
            "Theirs",
            "Ratio",
            "On whole rows",
        ]
        print_table([*heads, "Ours in a frame"], [line for case in cases for line in times(*case, ages)])
    if "sizes" in given.only:
        heads = ["Groups", "Features", "Settings", "Snapshot, bytes a group's feature", "Memory"]
        lines = [line for case in cases for line in sizes(*case)]
        print_table([*heads, "`to_bytes`, ms", "`from_bytes`"], lines)
