"""Scorecards, and bins for regressions, beside optbinning's on the same five folds.

Usage: python benchmarks/modelling.py credit|shuffled|regress|memory FILE ...

A credit file is CSV with the event as 1 in the column `label`. It is scored by the AUC of our fitted card,
and of a logistic regression on optbinning's weights of evidence. A regression file has a numeric `target`,
and is scored by the R² of a linear regression on the bins' mean targets. A row's fold is its number modulo
five, and `shuffled` gives the mean of `credit` over ten other orders of the rows. The seconds are those of a
whole fit, on one thread. `memory` gives the peak memory of `streambin fit` on a credit file as it is, and at
ten and a hundred times its rows.

For credit, optbinning gets an automatic trend and a least share of 5%. For regression it gets the better of
its automatic trend and none.
"""

import contextlib
import io
import itertools
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from streams import print_table
from threadpoolctl import threadpool_limits

from streambin import Discretizer
from streambin.sklearn import Scorecard

SHUFFLES = 10


def our_card(X, y):
    card = Scorecard().fit(X, y)
    d = card.model_.discretizer
    return card.decision_function, (sum(b.id >= 0 for b in d.bins(name)) for name in d.features)


def our_means(X, y):
    d = Discretizer("variance", output="mean")
    d.learn_many(X, y)
    d.refresh()
    model = LinearRegression().fit(d.transform_many(X), y)
    return lambda X: model.predict(d.transform_many(X)), (sum(b.id >= 0 for b in d.bins(name)) for name in X)


def theirs(kind, metric, **settings):
    def fit(X, y):
        def one(name):
            dtype = "numerical" if pd.api.types.is_numeric_dtype(X[name]) else "categorical"
            return getattr(optbinning, kind)(dtype=dtype, **settings).fit(X[name].to_numpy(), y.to_numpy())

        found = {name: one(name) for name in X}

        def transform(X):
            options = {"metric": metric, "metric_missing": "empirical"}
            return pd.DataFrame({name: found[name].transform(X[name].to_numpy(), **options) for name in X})

        model = (LogisticRegression() if metric == "woe" else LinearRegression()).fit(transform(X), y)
        predict = model.decision_function if metric == "woe" else model.predict
        bins = [len(one.splits) + (one.dtype == "numerical") for one in found.values()]
        return lambda X: predict(transform(X)), bins

    with contextlib.redirect_stdout(io.StringIO()):
        import optbinning
    return fit


def cross_validate(fit, X, y, task):
    """Return the mean score, the mean number of bins a feature, and the seconds for a fold."""
    folds, score, orders = [], r2_score if task == "regress" else roc_auc_score, [np.arange(len(X))]
    if task == "shuffled":
        orders = [np.random.default_rng(seed).permutation(len(X)) for seed in range(SHUFFLES)]
    for order, fold in itertools.product(orders, range(5)):
        test = order % 5 == fold
        train, labels = X[~test], y[~test]
        start = time.process_time()
        predict, bins = fit(train, labels)
        seconds = time.process_time() - start
        folds.append([score(y[test], predict(X[test])), np.mean(list(bins)), seconds])
    return np.mean(folds, axis=0)


def memory(path):
    header, rows = pd.read_csv(path).to_csv(index=False).split("\n", 1)
    # The peak of a child's own memory. What the system gives its parent includes the parent's.
    script = "import sys, streambin.cli as c; c.main(sys.argv[1:]); print(open('/proc/self/status').read())"
    table = []
    for times in (1, 10, 100):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "rows.csv").write_text(f"{header}\n{rows * times}")
            command = [
                sys.executable,
                "-c",
                script,
                "fit",
                "rows.csv",
                "--target",
                "label",
                "--state",
                "card",
            ]
            status = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
        n, peak = rows.count("\n") * times, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024
        table.append([f"{n:,}", f"{n * (header.count(',') + 1):,}", f"{peak / 1e6:.0f}"])
    print_table(["Rows", "Values", "Peak MB"], table)


def main(task, paths):
    credit = task != "regress"
    if credit:
        peers = [theirs("OptimalBinning", "woe", monotonic_trend="auto", min_bin_size=0.05)]
    else:  # optbinning is given whichever of the two scores better on each file
        peers = [
            theirs("ContinuousOptimalBinning", "mean", monotonic_trend=trend) for trend in ("auto", None)
        ]
    rows = {}
    for path in paths:
        X = pd.read_csv(path)
        y = X.pop("label" if credit else "target")
        best = max((cross_validate(peer, X, y, task) for peer in peers), key=lambda found: found[0])
        rows[Path(path).name.split(".")[0]] = [
            *cross_validate(our_card if credit else our_means, X, y, task),
            *best,
        ]
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    score = "AUC" if credit else "R²"
    print_table(
        ["Data", score, "Bins", f"optbinning's {score}", "Its bins", "Our time over its"],
        [
            [name, f"{a:.4f}", f"{b:.2f}", f"{d:.4f}", f"{e:.2f}", f"{c / f:.3f}"]
            for name, (a, b, c, d, e, f) in rows.items()
        ],
    )


if __name__ == "__main__":
    if sys.argv[1:2] not in (["credit"], ["shuffled"], ["regress"], ["memory"]) or len(sys.argv) < 3:
        sys.exit(__doc__)
    with threadpool_limits(1):
        if sys.argv[1] == "memory":
            memory(sys.argv[2])
        else:
            main(sys.argv[1], sys.argv[2:])
