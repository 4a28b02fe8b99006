"""Our time over a peer's on the same data: defaults, 10 features, two classes, one thread.

Each pair runs in turn, at least five times and for five seconds, and the best processor time of each counts.
Only the table of threads goes by the time on the clock.
"""

import argparse
import contextlib
import gc
import io
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import datasketches
import numpy as np
import pandas as pd
from river import naive_bayes, preprocessing
from sklearn.preprocessing import KBinsDiscretizer
from streams import print_table
from threadpoolctl import threadpool_limits

from streambin import Discretizer, NaiveBayes, Rule
from streambin.core.threads import USUAL_MOST


def data(n, features=10, classes=2):
    """Lognormal features whose median shifts with the class."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=n)
    columns = {f"x{i}": rng.lognormal(y / (classes - 1) * (i % 10 + 1) / 10) for i in range(features)}
    return pd.DataFrame(columns), pd.Series(y)


def best_times(*jobs, repeats=5, least_seconds=5, clock=time.process_time):
    """Short jobs get more rounds, so that each has a quiet moment on a shared machine."""

    def seconds(job):
        start = clock()
        job()
        return clock() - start

    rounds = []
    while len(rounds) < repeats or np.sum(rounds) < least_seconds:
        rounds.append([seconds(job) for job in jobs])
    return np.min(rounds, axis=0)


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


def rows_against_scaler(n, features=10, **settings):
    X, y = data(n, features)
    rows = X.to_dict("records")
    ours = by_row(lambda: Discretizer(**settings), "transform_one", rows, y.tolist())
    return "river `StandardScaler`", X.size, ours, by_row(preprocessing.StandardScaler, "transform_one", rows)


def batch_against_kll(n, features=10, ascending=False, **settings):
    X, y = data(n, features)
    X = pd.DataFrame({name: np.sort(X[name]) for name in X}) if ascending else X
    return "DataSketches KLL", X.size, by_batch(X, y, **settings), kll(X)


def transform_against_kbins(n, strategy):
    """Equal widths put most of these values in one bin, which makes the peer's search much quicker."""
    X, y = data(n)
    ours = Discretizer()
    theirs = KBinsDiscretizer(16, encode="ordinal", strategy=strategy, quantile_method="linear").fit(X)
    ours.learn_many(X, y)
    return (
        f"scikit-learn `KBinsDiscretizer`, {strategy}",
        X.size,
        lambda: ours.transform_many(X),
        lambda: theirs.transform(X),
    )


def one_call_against_two(n, **settings):
    """The two calls are less work: they bin every row by the last bins, which have seen its label."""
    X, y = data(n)

    def two_calls():
        model = Discretizer(**settings)
        model.learn_many(X, y)
        model.transform_many(X)

    peer = "our `learn_many`, then `transform_many`"
    return peer, X.size, lambda: Discretizer(**settings).transform_learn_many(X, y), two_calls


def bayes_against_gaussian(n):
    X, y = data(n)
    rows, models = X.to_dict("records"), (NaiveBayes, naive_bayes.GaussianNB)
    return "river `GaussianNB`", X.size, *(by_row(make, "predict_one", rows, y.tolist()) for make in models)


ROW, BATCH, TRANSFORM = "`transform_one` + `learn_one`", "`learn_many`", "`transform_many`, 1,000,000 rows"
BOTH = "`transform_learn_many`, 1,000,000 rows"
WORK = {
    "row": (f"{ROW}, 200,000 rows", lambda: rows_against_scaler(200_000)),
    "row-halflife": (
        f"{ROW}, 100,000 rows, `halflife=1000`",
        lambda: rows_against_scaler(100_000, halflife=1000),
    ),
    "row-wide": (f"{ROW}, 3,000 rows of 1,000 features", lambda: rows_against_scaler(3000, 1000)),
    "row-auto": (
        f'{ROW}, 100,000 rows, `halflife="auto"`',
        lambda: rows_against_scaler(100_000, halflife="auto"),
    ),
    "row-trend": (
        f"{ROW}, 100,000 rows, a trend rule",
        lambda: rows_against_scaler(100_000, rules=[Rule(trend="auto")]),
    ),
    "batch": (f"{BATCH}, 1,000,000 rows", lambda: batch_against_kll(1_000_000)),
    "batch-short": (f"{BATCH}, 100,000 rows", lambda: batch_against_kll(100_000)),
    "batch-halflife": (
        f"{BATCH}, 100,000 rows, `halflife=1000`",
        lambda: batch_against_kll(100_000, halflife=1000),
    ),
    "batch-wide": (f"{BATCH}, 3,000 rows of 1,000 features", lambda: batch_against_kll(3000, 1000)),
    "batch-large": (f"{BATCH}, 200,000 rows of 100 features", lambda: batch_against_kll(200_000, 100)),
    "batch-sorted": (f"{BATCH}, 1,000,000 sorted rows", lambda: batch_against_kll(1_000_000, ascending=True)),
    "transform": (TRANSFORM, lambda: transform_against_kbins(1_000_000, "quantile")),
    "transform-uniform": (TRANSFORM, lambda: transform_against_kbins(1_000_000, "uniform")),
    "both": (BOTH, lambda: one_call_against_two(1_000_000)),
    "both-woe": (f'{BOTH}, `output="woe"`', lambda: one_call_against_two(1_000_000, output="woe")),
    "bayes": ("`NaiveBayes`, predict + learn, 50,000 rows", lambda: bayes_against_gaussian(50_000)),
}


def against_peers(names=WORK):
    table = []
    for name in names:
        work, prepare = WORK[name]
        peer, values, *jobs = prepare()
        gc.freeze()  # the rows would otherwise make each collection slow
        ours, theirs = best_times(*jobs)
        table.append([work, peer, ours / values * 1e9, theirs / values * 1e9, f"**{ours / theirs:.3f}**"])
    print_table(["Work", "Peer", "Ours, ns a value", "Theirs", "Ratio"], table)


def threads():
    """KLL keeps its one thread. Ours share only 32 features or more, between refreshes that are far apart."""

    def on(n, job):
        def run():
            with mock.patch.dict(os.environ, OMP_NUM_THREADS=n):
                job()

        return run

    table, most = [], min(os.cpu_count(), USUAL_MOST)
    for name in ("batch", "batch-short", "batch-halflife", "batch-wide", "batch-large"):
        work, prepare = WORK[name]
        _, _, ours, theirs = prepare()
        one, several, peer = best_times(on("1", ours), on(str(most), ours), theirs, clock=time.perf_counter)
        table.append([work, f"{one / peer:.3f}", f"**{several / peer:.3f}**"])
    print_table(["Against DataSketches KLL", "One thread", f"{most} threads"], table)


def against_optbinning():
    with contextlib.redirect_stdout(io.StringIO()):
        from optbinning import OptimalBinningSketch

    X, y = data(100_000)
    ours, theirs = Discretizer(), [OptimalBinningSketch() for _ in X]

    def sketch_and_solve():
        for sketch, name in zip(theirs, X, strict=True):
            sketch.add(X[name].to_numpy(), y.to_numpy())
            sketch.solve()

    once = best_times(lambda: ours.learn_many(X, y), sketch_and_solve, repeats=1, least_seconds=0)
    times = once / X.size * 1e9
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
    parts = {f.__name__: f for f in (against_peers, threads, command, against_optbinning, latency, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=[*parts, *WORK], default=parts, help="tables, or rows of the first"
    )
    chosen = parser.parse_args().only
    os.environ["OMP_NUM_THREADS"] = "1"
    with threadpool_limits(1):
        if rows := [name for name in chosen if name in WORK]:
            against_peers(rows)
        for name in chosen:
            if name in parts:
                parts[name]()
