"""The estimators for scikit-learn, which users store as pickles. As with recipes.py, only add to this."""

import pandas as pd
from releases import recipes, recipes_cards

import streambin.sklearn
from streambin import Rule, methods


def frame(seed, n):
    rows, labels, _ = zip(*recipes_cards.loans(seed, n), strict=True)
    return pd.DataFrame(rows), list(labels)


def estimators():
    rules = [Rule("branch", categorical=True), Rule("x", trend="up")]
    made = {
        "transformer": streambin.sklearn.Discretizer(n_centroids=16, output="woe", rules=rules),
        "one-hot": streambin.sklearn.Discretizer(methods.ChiMerge(0.01), output="onehot", rules=rules[:1]),
    }
    if hasattr(streambin.sklearn, "Scorecard"):
        made["classifier"] = streambin.sklearn.Scorecard()
    return made


def behaviour(estimator):
    X, _ = frame(2, 30)
    outputs = estimator.transform(X) if hasattr(estimator, "transform") else estimator.predict_proba(X)
    return [[recipes.rounded(value) for value in row] for row in outputs.tolist()]
