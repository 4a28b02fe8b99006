"""Bins by group against river's `Grouper(StandardScaler())`: time, snapshot and memory.

Rows come from their groups at random, and each group has its own level. A group is refreshed often at first
and then seldom, so a row is timed both in a new fleet and in a settled one.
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
AGES, DOUBLINGS = ("new", "settled"), 5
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


def settled(name, X, y):
    """Return a model that has learned the rows many times over, and refreshes as it would by then."""
    learned = model(name)
    learned.refresh_every = len(X)  # only to get there sooner, as are the merges
    learned.learn_many(X, y)
    for _ in range(DOUBLINGS):
        learned.merge(learned)
    learned.refresh_every = None
    return learned


def mean_times(*jobs, rounds):
    """The best round would be the one with the fewest refreshes."""
    return np.mean([best_times(*jobs, repeats=1, least_seconds=0) for _ in range(rounds)], axis=0)


def times(groups, rows_a_group, features, names, ages):
    X, y = fleet(groups, rows_a_group, features)
    rows = X.to_dict("records")
    # The peer scales the key too, and so needs a number there.
    numbered = X.assign(device=X["device"].factorize()[0]).to_dict("records")
    for age, name in itertools.product(ages, names):
        labels = np.full(len(y), None) if "method" in SETTINGS[name] else y
        make, make_peer = functools.partial(model, name), scaler
        if age == "settled":
            make, make_peer = itertools.repeat(settled(name, X, labels)).__next__, functools.cache(scaler)
        gc.freeze()
        jobs = (
            by_row(make, "transform_one", rows, labels.tolist()),
            by_row(make_peer, "transform_one", numbered),
        )
        rounds = 1
        if age == "settled":
            rounds = 4
            jobs[1]()  # the peer has its groups too
        ours, theirs = mean_times(*jobs, rounds=rounds) / len(X) * 1e6
        [frame] = (
            mean_times(lambda m=make, y=labels: m().transform_learn_many(X, y), rounds=rounds) / len(X) * 1e6
        )
        before = f"{rows_a_group << DOUBLINGS:,}" if age == "settled" else 0
        yield [f"{groups:,}", before, features, name, ours, theirs, f"**{ours / theirs:.2f}**", frame]


def sizes(groups, rows_a_group, features, names):
    X, y = fleet(groups, rows_a_group, features)
    for name in names:
        learned = model(name)
        learned.learn_many(X, None if "method" in SETTINGS[name] else y)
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
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--groups", nargs="+", type=int, default=[1000, 10_000])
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
        ]
        print_table([*heads, "Ours in a frame"], [line for case in cases for line in times(*case, ages)])
    if "sizes" in given.only:
        heads = ["Groups", "Features", "Settings", "Snapshot, bytes a group's feature", "Memory"]
        lines = [line for case in cases for line in sizes(*case)]
        print_table([*heads, "`to_bytes`, ms", "`from_bytes`"], lines)
