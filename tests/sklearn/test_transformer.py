import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import streambin
from streambin import Rule
from streambin.sklearn import Discretizer

RULES = [Rule(trend="auto", min_share=0.05, categorical="auto"), Rule("age", special=[-1])]
CHECKED = [Discretizer(), Discretizer("quantile"), Discretizer("variance")]


@pytest.fixture(scope="module")
def loans():
    rng, n = np.random.default_rng(0), 2000
    X = pd.DataFrame(
        {"age": rng.uniform(18, 80, n), "job": rng.choice(list("abcd"), n), "debt": rng.normal(size=n)},
        index=rng.permutation(n),
    )
    y = (X.debt + (X.job == "a") - X.age / 40 + rng.normal(size=n) > 0).astype(int)
    X.iloc[::13, 0], X.iloc[::11, 1], X.iloc[::7, 2] = -1, None, np.nan
    return X, y


@estimator_checks.parametrize_with_checks(CHECKED)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("output", ["id", "onehot"])
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
def test_the_checks_that_scikit_learn_keeps_for_its_own_transformers(check, output):
    getattr(estimator_checks, check)("Discretizer", Discretizer(output=output))


def test_it_has_the_models_arguments():
    assert inspect.signature(Discretizer).parameters == inspect.signature(streambin.Discretizer).parameters


def test_the_rules_hold_for_exact_weighted_counts(loans):
    X, y = loans
    w = np.random.default_rng(1).integers(0, 4, len(X))
    fitted = Discretizer(rules=[*RULES, Rule("debt", trend="up")]).fit(X, y, sample_weight=w)
    ids = fitted.transform(X)
    for j, name in enumerate(X):
        bins = [one for one in fitted.model_.bins(name) if one.id >= 0]
        assert len(bins) > 1
        for one in bins:
            assert one.class_counts == {c: w[(ids[:, j] == one.id) & (y == c)].sum() for c in (0, 1)}
            assert one.weight >= 0.05 * sum(other.weight for other in bins)
    rates = [one.class_counts[1] / one.weight for one in bins]
    assert rates == sorted(rates)


def test_an_array_and_any_frame_give_the_same_bins(loans):
    X, y = loans
    expected = Discretizer(output="woe", rules=RULES).fit_transform(X, y)
    assert expected.dtype == np.float64
    by_position = Discretizer(output="woe", rules=[RULES[0], Rule(0, special=[-1])])
    np.testing.assert_array_equal(by_position.fit_transform(X.to_numpy(), y), expected)
    np.testing.assert_array_equal(by_position.fit_transform(X.to_numpy().tolist(), list(y)), expected)
    made = Discretizer(output="woe", rules=RULES).fit_transform(pl.from_pandas(X), y)
    np.testing.assert_array_equal(made, expected)


def test_set_output_keeps_the_index_and_each_columns_type(loans):
    X, y = loans
    fitted = Discretizer().set_output(transform="pandas").fit(X, y)
    pd.testing.assert_frame_equal(fitted.transform(X), fitted.model_.transform_many(X))


@pytest.mark.parametrize(
    "output", ["id", "ordinal", "onehot", "interval", "centroid", "centroid-filled", "woe", "mean"]
)
def test_the_inverse_is_in_the_same_bin(loans, output):
    X, y = loans
    fitted = Discretizer(output=output, rules=[*RULES, Rule("debt", cuts=[0, 50, 60])]).fit(X, y)
    made = fitted.transform(X)
    back = pd.DataFrame(fitted.inverse_transform(made), columns=X.columns)
    np.testing.assert_array_equal(fitted.transform(back), made)
    if output == "id":
        np.testing.assert_array_equal(back.isna(), X.isna())
        with pytest.raises(ValueError, match="99 is not the output of any bin of feature 'age'"):
            fitted.inverse_transform([[99, 0, 0]])


def test_one_hot_output_has_a_fixed_width(loans):
    X, y = loans
    fitted = Discretizer(output="onehot", rules=RULES).fit(X, y)
    strange = pd.DataFrame({"age": [1e9, None], "job": ["new", None], "debt": [None, None]})
    assert fitted.transform(strange).shape == (2, len(fitted.get_feature_names_out()))
    assert fitted.transform(strange).sum(axis=1).tolist() == [3, 3]
    online, model, names = clone(fitted), streambin.Discretizer(output="onehot", rules=RULES), set()
    for start in range(0, len(X), 200):
        rows = X[start : start + 200], y[start : start + 200]
        online.partial_fit(*rows)
        model.learn_many(*rows)
        names.add(tuple(online.get_feature_names_out()))
        assert (online.transform(X).sum(axis=1) == 3).all()
    assert len(names) == 1
    assert online.model_.to_bytes() == model.to_bytes()


@pytest.mark.long
def test_a_parallel_search_over_rules(loans):
    X, y = loans
    columns = ColumnTransformer(
        [
            ("bins", Discretizer(output="woe"), ["age", "job"]),
            ("rest", Discretizer(output="onehot"), ["debt"]),
        ]
    )
    grid = {"columntransformer__bins__rules": [[RULES[0], Rule("age", cuts=[])], RULES]}
    pipeline = make_pipeline(columns, LogisticRegression())
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=3, n_jobs=2, error_score="raise").fit(X, y)
    assert search.best_index_ == 1
    assert search.best_score_ > 0.8
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(search)).predict_proba(X), search.predict_proba(X)
    )


def test_mistakes_are_named(loans):
    X, y = loans
    with pytest.raises(ValueError, match=r"no column 'age'.*set_output"):
        make_pipeline(StandardScaler(), Discretizer(rules=RULES)).fit(X[["age", "debt"]], y)
    with pytest.raises(ValueError, match="requires y"):
        Discretizer(output="woe").fit(X)


def test_it_is_loaded_on_first_use_and_says_what_to_install():
    script = """
import sys, streambin
assert "streambin.sklearn" not in sys.modules
sys.modules["sklearn"] = None
streambin.sklearn
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install '.[sklearn]'" in done.stderr


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_labels_and_weights_go_by_position_whatever_their_index(loans, method):
    X, y = loans
    y, w = y.reset_index(drop=True), pd.Series(np.arange(len(y)) % 3, dtype="Int64")
    found = getattr(Discretizer(), method)(X, y.to_frame(), w).model_
    wanted = getattr(Discretizer(), method)(X, y.to_numpy(), w.to_numpy(int)).model_
    assert found.to_bytes() == wanted.to_bytes()


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (Discretizer(), np.arange(30) / 7, "continuous"),
        (Discretizer(), np.arange(60) * 1000, "continuous"),
        (Discretizer(event="bad"), ["good"] * 30, "no row has the event"),
        (Discretizer(rules=[Rule(trend="up")]), ["good", "bad"] * 15, "event must be known"),
    ],
)
def test_fit_refuses_a_target_that_would_give_useless_bins(model, y, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(np.arange(len(y))[:, None], y)
    assert not hasattr(model, "model_")
