"""Arrays and single series mean what a frame of the same values means."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from streambin import Discretizer, NaiveBayes, Rule

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 2))
Y = (X[:, 0] + RNG.normal(size=300) / 3 > 0).astype(int)
X[::17, 0] = np.nan
W = RNG.integers(0, 3, 300)
WORDS = np.where(Y ^ (RNG.random(300) < 0.2), "a", "b").astype(object)
WORDS[:10] = None
NAMED = {"x": X[:, 0], "word": WORDS}
ROWS = [{"x": x, "word": word} for x, word in zip(X[:, 0].tolist(), WORDS, strict=True)]
ONE = [{0: x} for x in X[:, 0].tolist()]
KINDS = {
    "2-D": (X, [dict(enumerate(row)) for row in X.tolist()]),
    "1-D": (X[:, 0], ONE),
    "objects": (np.column_stack([X[:, 0], WORDS]), [dict(enumerate(row.values())) for row in ROWS]),
    "structured": (np.array([tuple(row.values()) for row in ROWS], [("x", "f8"), ("word", "O")]), ROWS),
    "pandas": (pd.Series(X[:, 0], name="x", index=range(300, 0, -1)), [{"x": row[0]} for row in ONE]),
    "unnamed pandas": (pd.Series(X[:, 0]), ONE),
    "polars": (pl.Series("word", WORDS.tolist()), [{"word": word} for word in WORDS]),
    "unnamed polars": (pl.Series(X[:, 0]), ONE),
    "Arrow array": (pa.array(X[:, 0]), ONE),
    "chunked array": (pa.chunked_array([X[:100, 0], X[100:, 0]]), ONE),
    "record batch": (pa.record_batch(NAMED), ROWS),
}


def cells(made):
    if isinstance(made, pa.RecordBatch):
        return [list(row.values()) for row in made.to_pylist()]
    rows = np.asarray(made).tolist()
    return [list(row) if isinstance(row, list | tuple) else [row] for row in rows]


@pytest.mark.parametrize("rules", [None, [Rule(categorical="auto")]])
@pytest.mark.parametrize("output", ["id", "interval", "woe"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_container_is_its_rows(kind, output, rules):
    given, rows = KINDS[kind]
    many, one = (Discretizer(output=output, rules=rules) for _ in range(2))
    many.learn_many(given, Y, W)
    for row, y, w in zip(rows, Y.tolist(), W.tolist(), strict=True):
        one.learn_one(row, y, w)
    assert many.to_bytes() == one.to_bytes()
    made = many.transform_many(given)
    assert isinstance(made, pa.Array if isinstance(given, pa.Array) else type(given))
    assert cells(made) == [list(one.transform_one(row).values()) for row in rows]
    many.recount(given, Y, W)
    one.recount(pd.DataFrame(rows), Y, W)
    assert many.to_bytes() == one.to_bytes()


@pytest.mark.parametrize("kind", KINDS)
def test_naive_bayes_takes_them_too(kind):
    given, rows = KINDS[kind]
    model = NaiveBayes()
    model.learn_many(given, Y)
    assert np.asarray(model.predict_many(given)).tolist() == [model.predict_one(row) for row in rows]
    expected = [[model.predict_proba_one(row)[c] for c in model.discretizer.classes] for row in rows]
    made = model.predict_proba_many(given)
    np.testing.assert_allclose(np.asarray(made if hasattr(made, "num_columns") else cells(made)), expected)


def test_a_series_keeps_its_name_and_index_and_one_hot_makes_it_a_table():
    series, model = KINDS["pandas"][0], Discretizer()
    model.learn_many(series, Y)
    assert model.transform_many(series).name == "x"
    assert model.transform_many(series).index.equals(series.index)
    model.output = "onehot"
    assert (model.transform_many(series).sum(axis=1) == 1).all()
    unnamed = Discretizer()
    unnamed.learn_many(series.rename(None), Y)
    assert unnamed.transform_many(series.rename(None)).name is None


def test_masked_values_are_missing_and_dates_are_no_numbers():
    model = Discretizer()
    model.learn_many(np.ma.masked_equal([1, 2, -9, 4], -9))
    assert model.missing_bin(0).weight == 1
    dates, model = np.array(["2020-01-01", "2021-01-01"], "M8[ns]"), Discretizer()
    model.learn_many(dates)
    assert not model.cut_points
    np.testing.assert_array_equal(model.transform_many(dates), dates)


@pytest.mark.parametrize("call", ["learn_many", "transform_many", "recount"])
@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pl.LazyFrame({"x": [1]}), "not a LazyFrame: collect it"),
        (sparse.csr_matrix(X), "not a csr_matrix: call its toarray"),
        (np.zeros((2, 2, 2)), r"shape is \(2, 2, 2\)"),
        (3, "or a NumPy array, not a int"),
    ],
)
def test_anything_else_is_refused(call, given, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(Discretizer(), call)(given)


def test_arrays_need_no_frame_library():
    script = """
import sys
sys.modules.update(pandas=None, polars=None, pyarrow=None)
import numpy as np, streambin
d, X = streambin.Discretizer(output="ordinal"), np.arange(40.0).reshape(20, 2)
d.learn_many(X, X[:, 0] > 19)
d.recount(X, X[:, 0] > 19, refresh=True)
print(d.transform_many(X[[0, -1]]).tolist())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[[0, 0], [1, 1]]\n"
