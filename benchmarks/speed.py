"""Our time over a peer's on the same data: defaults, 10 features, two classes, one thread.

Each pair runs in turn, and the best processor time of each counts.
"""

import argparse
import contextlib
import gc
import io
import pickle
import subprocess
import sys
import time
from pathlib import Path

import datasketches
import numpy as np
import pandas as pd
from river import naive_bayes, preprocessing
from sklearn.preprocessing import KBinsDiscretizer
from streams import print_table
from threadpoolctl import threadpool_limits

from streambin import Discretizer, NaiveBayes


def data(n, features=10, classes=2):
    """Normal features whose mean shifts with the class."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=n)
    columns = {f"x{i}": rng.normal(size=n) + y / (classes - 1) * (i % 10 + 1) / 10 for i in range(features)}
    return pd.DataFrame(columns), pd.Series(y)


def best_times(*jobs, repeats=3):
    def seconds(job):
        start = time.process_time()
        job()
        return time.process_time() - start

    return np.min([[seconds(job) for job in jobs] for _ in range(repeats)], axis=0)


def by_row(make, use, rows, labels=None):
    def job():
        model = make()
        apply, learn = getattr(model, use), model.learn_one
        if labels is None:
            for x in rows:
                apply(x)
                learn(x)
        else:
            for x, y in zip(rows, labels, strict=True):
                apply(x)
                learn(x, y)

    return job


def by_batch(X, y, **settings):
    return lambda: Discretizer(**settings).learn_many(X, y)


def kll(X):
    columns = [X[name].to_numpy(copy=True) for name in X]
    return lambda: [datasketches.kll_doubles_sketch(200).update(column) for column in columns]


def against_peers():
    X, y = data(1_000_000)
    rows, labels = X[:200_000].to_dict("records"), y[:200_000].tolist()
    gc.freeze()  # the rows would otherwise make each collection slow
    scaler = by_row(preprocessing.StandardScaler, "transform_one", rows)
    trained = Discretizer()
    trained.learn_many(X, y)
    kbins = KBinsDiscretizer(16, encode="ordinal", strategy="uniform").fit(X)
    ascending = pd.DataFrame({name: np.sort(X[name]) for name in X})
    row_work, n = "`transform_one` + `learn_one`", len(rows) * 10
    pairs = [
        (row_work, "river `StandardScaler`", n, by_row(Discretizer, "transform_one", rows, labels), scaler),
        ("`learn_many`", "DataSketches KLL", X.size, by_batch(X, y), kll(X)),
        (
            "`transform_many`",
            "scikit-learn `KBinsDiscretizer`",
            X.size,
            lambda: trained.transform_many(X),
            lambda: kbins.transform(X),
        ),
        (
            "`NaiveBayes`, predict + learn",
            "river `GaussianNB`",
            n,
            by_row(NaiveBayes, "predict_one", rows, labels),
            by_row(naive_bayes.GaussianNB, "predict_one", rows, labels),
        ),
        (
            f"{row_work}, `halflife=1000`",
            "river `StandardScaler`",
            n,
            by_row(lambda: Discretizer(halflife=1000), "transform_one", rows, labels),
            scaler,
        ),
        ("`learn_many`, `halflife=1000`", "DataSketches KLL", X.size, by_batch(X, y, halflife=1000), kll(X)),
        ("`learn_many`, sorted input", "DataSketches KLL", X.size, by_batch(ascending, y), kll(ascending)),
    ]
    table = []
    for work, peer, values, *jobs in pairs:
        ours, theirs = best_times(*jobs, repeats=1 if "Gaussian" in peer else 3)  # that peer takes long
        table.append([work, peer, ours / values * 1e9, theirs / values * 1e9, f"**{ours / theirs:.3f}**"])
    print_table(["Work", "Peer", "Ours, ns a value", "Theirs", "Ratio"], table)


def against_optbinning():
    with contextlib.redirect_stdout(io.StringIO()):
        from optbinning import OptimalBinningSketch

    X, y = data(100_000)
    ours, theirs = Discretizer(), [OptimalBinningSketch() for _ in X]

    def sketch_and_solve():
        for sketch, name in zip(theirs, X, strict=True):
            sketch.add(X[name].to_numpy(), y.to_numpy())
            sketch.solve()

    times = best_times(lambda: ours.learn_many(X, y), sketch_and_solve, repeats=1) / X.size * 1e9
    sizes = [len(ours.to_bytes()) // 10, len(pickle.dumps(theirs)) // 10]
    print_table(
        ["100,000 rows", "Ours", "optbinning `OptimalBinningSketch`", "Ratio"],
        [
            ["learn and find the bins, ns a value", *times, f"{times[0] / times[1]:.4f}"],
            ["state, bytes a feature", *sizes, f"{sizes[0] / sizes[1]:.3f}"],
        ],
    )


def latency():
    table = []
    for features, n in ((10, 200_000), (1000, 5000)):
        X, y = data(n, features)
        rows = X.to_dict("records")
        gc.freeze()
        for make, labels in ((Discretizer, y.tolist()), (preprocessing.StandardScaler, None)):
            # Each row's best of three runs, so that the worst row is the model's doing and not the machine's.
            times = np.empty((3, n))
            for run in times:
                model = make()
                for i, x in enumerate(rows):
                    start = time.perf_counter()
                    model.transform_one(x)
                    model.learn_one(x, labels[i]) if labels else model.learn_one(x)
                    run[i] = time.perf_counter() - start
            micros = times.min(axis=0) * 1e6
            table.append(
                [features, f"`{make.__name__}`", *np.percentile(micros[1:], [50, 99.9, 100]), micros[0]]
            )
    print_table(["Features", "µs a row", "Median", "99.9th percentile", "Worst", "First row"], table)


def scaling():
    usual = {"n": 200_000, "features": 10, "classes": 2}
    table = []
    for name, size in usual.items():
        small, large = best_times(by_batch(*data(**usual)), by_batch(*data(**usual | {name: size * 10})))
        table.append([f"{'rows' if name == 'n' else name}, {size:,} to {size * 10:,}", large / small])
    print_table(["`learn_many` at ten times the", "Time grows by"], table)

    X, y = data(100_000)
    model, table = Discretizer(), []
    for batch in range(1, 101):
        model.learn_many(X, y)
        if batch in (1, 100):
            table.append([f"{model.n_rows:,}", model._raw_memory_usage // 10, len(model.to_bytes()) // 10])
    print_table(["Rows", "Memory, bytes a feature", "Snapshot, bytes a feature"], table)


def command():
    subprocess.run([sys.executable, Path(__file__).with_name("command.py")], check=True)


if __name__ == "__main__":
    parts = {f.__name__: f for f in (against_peers, command, against_optbinning, latency, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    with threadpool_limits(1):
        for part in parser.parse_args().only:
            parts[part]()
