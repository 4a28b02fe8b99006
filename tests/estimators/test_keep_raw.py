"""With `keep_raw`, every way to bin gives the input beside what it gives without."""

import copy
import pickle
import sqlite3

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import linear_model

import streambin
from streambin import Discretizer, RecordError, Rule
from streambin.core.settings import OUTPUTS
from streambin.estimators.discretizer import view_of
from streambin.reports import dialects, sql

# Small integers and the text of an interval are what a bin may be written as.
ROWS = [
    {"n": n % 4, "x": n % 7 / 2 if n % 9 else None, "town": "abc"[n % 3], "note": "(-inf, inf)"}
    for n in range(99)
]
BINNED = ["n", "x", "town"]


def pair(output):
    model = Discretizer(output=output, rules=[Rule("town", categorical=True), Rule("n", special=[0])])
    for row in ROWS:
        model.learn_one(row, row["n"] > 1)
    kept = copy.deepcopy(model)
    kept.keep_raw = True
    return model, kept


def expected(model, row):
    out = {}
    for (name, value), (key, code) in zip(row.items(), model.transform_one(row).items(), strict=True):
        out |= {name: value} | ({f"{name}_bin" if key == name else key: code} if name in BINNED else {})
    return out


@pytest.mark.parametrize("output", OUTPUTS)
def test_rows_frames_and_sql_agree(output):
    model, kept = pair(output)
    rows = [expected(model, row) for row in ROWS]
    assert repr([kept.transform_one(row) for row in ROWS]) == repr(rows)
    wanted = pd.DataFrame(rows)
    wanted = wanted.fillna(dict.fromkeys([name for name in wanted if "=" in name], 0))
    db = sqlite3.connect(":memory:")
    pd.DataFrame(ROWS).to_sql("t", db)
    query = pd.read_sql(sql.select(view_of(kept), dialects.named("sqlite"), ["t"], BINNED, ["note"]), db)
    db.close()
    frames = [kept.transform_many(kind(ROWS)) for kind in (pd.DataFrame, pl.DataFrame, pa.Table.from_pylist)]
    for frame in (query, frames[0], frames[1].to_pandas(), frames[2].to_pandas()):
        pd.testing.assert_frame_equal(frame[list(wanted)], wanted, check_dtype=False)
        assert output == "onehot" or frame.shape == wanted.shape


def test_before_learning_and_with_arrays():
    model = Discretizer(keep_raw=True, features=["a", 0])
    assert model.transform_one({"a": 0, "b": 0, 0: None}) == {
        "a": 0,
        "a_bin": 0,
        "b": 0,
        0: None,
        "0_bin": -1,
    }
    assert model.transform_many(np.array([[2.5, 7]])).tolist() == [[2.5, 0, 7]]
    assert model.transform_many(np.array([2.5])).tolist() == [[2.5, 0]]
    assert model.transform_many(pd.Series([2.5], name="a")).to_dict("list") == {"a": [2.5], "a_bin": [0]}


def test_an_identifier_gets_no_bin():
    model = Discretizer(keep_raw=True, rules=[Rule(categorical="auto")])
    for n in range(300):
        model.learn_one({"key": f"k{n}"}, n % 2)
    assert model.transform_one({"key": "k1"}) == {"key": "k1"}
    assert list(model.transform_many(pd.DataFrame({"key": ["k1"]}))) == ["key"]


@pytest.mark.parametrize(
    ("output", "row"),
    [
        ("id", {"x": 1.0, "x_bin": "mine"}),
        ("id", {"x_bin": 2.0, "x": 1.0}),
        ("id", {1: 1.0, "1": 2.0}),
        ("onehot", {"x": 1.0, "x=0": 2.0}),
    ],
)
def test_no_field_is_overwritten(output, row):
    model = Discretizer(output=output, keep_raw=True)
    with pytest.raises(RecordError, match="rename that field"):
        model.transform_one(row)
    with pytest.raises(RecordError, match="rename that field"):
        model.transform_many(pd.DataFrame([row]))


def test_it_is_a_setting_that_changes_nothing_learned():
    model, kept = pair("id")
    for twin in (streambin.from_bytes(kept.to_bytes()), pickle.loads(pickle.dumps(kept)), kept.clone()):
        assert "x_bin" in twin.transform_one(ROWS[1])
    copy.deepcopy(kept).merge(model)
    kept.mutate({"keep_raw": False})
    assert (kept.to_bytes(), kept.transform_one(ROWS[1])) == (model.to_bytes(), model.transform_one(ROWS[1]))
    with pytest.raises(ValueError, match="keep_raw must be True or False"):
        Discretizer(keep_raw="no")


def test_a_linear_model_gets_a_slope_and_a_step():
    errors, rng = {}, np.random.default_rng(0)
    for keep in (False, True):
        bins = Discretizer("quantile", output="onehot", rules=[Rule("x", cuts=[0])], keep_raw=keep)
        pipeline = bins | linear_model.LinearRegression()
        for x in rng.uniform(-1, 1, 2000).tolist():
            pipeline.learn_one({"x": x}, 2 * x + (x > 0))
        errors[keep] = abs(pipeline.predict_one({"x": 0.95}) - 2.9)
    assert errors[True] < 0.1 < 0.5 < errors[False]


@pytest.mark.parametrize(("output", "names"), [("id", ["a_bin"]), ("onehot", ["a=0", "a=1", "a=-1"])])
def test_scikit_learn(output, names):
    pytest.importorskip("sklearn")
    from streambin.sklearn import Discretizer

    X = pd.DataFrame({"a": np.arange(60.0), "b": 1.5})  # few enough values for the one exact cut
    step = Discretizer(output=output, features=["a"], keep_raw=True).fit(X, X.a > 40)
    out = step.transform(X)
    assert step.get_feature_names_out().tolist() == ["a", *names, "b"]
    assert (out[:, 1:-1] == Discretizer(output=output).fit_transform(X[["a"]], X.a > 40)).all()
    assert (step.inverse_transform(out) == X.to_numpy()).all()
    plain = Discretizer(output=output, keep_raw=True).fit(X[["a"]].to_numpy(), X.a > 40)
    assert plain.get_feature_names_out(["a"]).tolist() == ["a", *names]
