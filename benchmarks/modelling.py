"""Bins for scorecards and regressions, beside optbinning's on the same five folds.

Usage: python benchmarks/modelling.py credit|regress FILE ...

A credit file is CSV with the event as 1 in the column `label`, and is scored by the AUC of a logistic
regression on the weights of evidence. A regression file has a numeric `target`, and is scored by the R² of a
linear regression on the bins' mean targets. A row's fold is its number modulo five. The seconds are those of
finding the bins, on one thread.
"""

import contextlib
import io
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from streams import print_table
from threadpoolctl import threadpool_limits

from streambin import Discretizer, Rule

CREDIT = {"event": 1, "output": "woe", "rules": [Rule(trend="auto", min_share=0.05, categorical="auto")]}
REGRESS = {"method": "variance", "output": "mean"}


def ours(settings):
    def fit(X, y):
        d = Discretizer(**settings)
        d.learn_many(X, y)
        d.refresh()
        return d.transform_many, (sum(b.id >= 0 for b in d.bins(name)) for name in X)

    return fit


def theirs(kind, metric, **settings):
    def fit(X, y):
        def one(name):
            dtype = "numerical" if pd.api.types.is_numeric_dtype(X[name]) else "categorical"
            return getattr(optbinning, kind)(dtype=dtype, **settings).fit(X[name].to_numpy(), y.to_numpy())

        found = {name: one(name) for name in X}

        def transform(X):
            options = {"metric": metric, "metric_missing": "empirical"}
            return pd.DataFrame({name: found[name].transform(X[name].to_numpy(), **options) for name in X})

        return transform, [len(one.splits) + (one.dtype == "numerical") for one in found.values()]

    with contextlib.redirect_stdout(io.StringIO()):
        import optbinning
    return fit


def cross_validate(fit, X, y, credit):
    """Return the mean score, the mean number of bins a feature, and the seconds for a fold."""
    folds = []
    for fold in range(5):
        test = np.arange(len(X)) % 5 == fold
        train, labels = X[~test], y[~test]
        start = time.process_time()
        transform, bins = fit(train, labels)
        seconds = time.process_time() - start
        model = (LogisticRegression() if credit else LinearRegression()).fit(transform(train), labels)
        guesses = (model.decision_function if credit else model.predict)(transform(X[test]))
        folds.append(
            [(roc_auc_score if credit else r2_score)(y[test], guesses), np.mean(list(bins)), seconds]
        )
    return np.mean(folds, axis=0)


def main(task, paths):
    credit = task == "credit"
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
        best = max((cross_validate(peer, X, y, credit) for peer in peers), key=lambda found: found[0])
        rows[Path(path).name.split(".")[0]] = [
            *cross_validate(ours(CREDIT if credit else REGRESS), X, y, credit),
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
    if sys.argv[1:2] not in (["credit"], ["regress"]) or len(sys.argv) < 3:
        sys.exit(__doc__)
    with threadpool_limits(1):
        main(sys.argv[1], sys.argv[2:])
