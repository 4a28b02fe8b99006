"""A pipeline's next step must not overrate thin categories."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

from streambin import Rule
from streambin.sklearn import Discretizer

RULES = [Rule("shop", categorical=True)]


def shops(categories, n, spread=0.6):
    rng = np.random.default_rng(0)
    codes, z = rng.integers(categories, size=n), rng.normal(size=n)
    X = pd.DataFrame({"shop": [f"s{code}" for code in codes], "z": z})
    return X, spread * rng.normal(size=categories)[codes] + z + rng.logistic(size=n)


def after(encoder, model):
    return make_pipeline(make_column_transformer((encoder, ["shop"]), remainder="passthrough"), model)


@pytest.mark.parametrize(("n", "spread"), [(4000, 1.0), pytest.param(30_000, 0.4, marks=pytest.mark.long)])
def test_a_pipeline_does_as_well_as_with_a_target_encoder(n, spread):
    X, risk = shops(1000, n + 10_000, spread)
    y = risk > 1
    pipelines = [
        after(encoder, LogisticRegression()).fit(X[:n], y[:n])
        for encoder in (Discretizer(output="woe", rules=RULES), TargetEncoder())
    ]
    ours, theirs = (roc_auc_score(y[n:], one.predict_proba(X[n:])[:, 1]) for one in pipelines)
    assert ours > theirs - 0.01


def test_so_it_does_for_a_number():
    X, y = shops(1000, 15_000, 1.0)
    ours, theirs = (
        after(encoder, LinearRegression()).fit(X[:5000], y[:5000]).score(X[5000:], y[5000:])
        for encoder in (Discretizer("variance", output="mean", rules=RULES), TargetEncoder())
    )
    assert ours > theirs - 0.015


@pytest.mark.parametrize("output", ["id", "onehot", "interval"])
def test_only_the_groups_of_thin_categories_differ_from_a_transform(output):
    X, risk = shops(300, 3000, 1.5)
    X.loc[::50, "shop"], X["kind"] = None, np.where(risk > 0.5, "a", "b")
    bins = Discretizer(output=output, keep_raw=True, rules=[Rule(categorical="auto")]).set_output(
        transform="pandas"
    )
    crossed = bins.fit_transform(X, np.digitize(risk, [0, 2]), np.arange(3000) % 3)
    plain = bins.transform(X)
    differing = (crossed != plain) & plain.notna()
    assert list(crossed) == list(plain)
    assert {name[:5] for name in plain.columns[differing.any()]} in ({"shop_"}, {"shop="})
    assert not differing[::50].any(axis=None)
