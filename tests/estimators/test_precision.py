"""A number that the user typed means what it means in the precision of the column."""

import msgpack
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streambin
from streambin import Discretizer, NaiveBayes, Rule, Scorecard
from streambin.formats import codec

RULES = [Rule("x", cuts=[0.1, 0.7], special=[-999.9, -999999999])]
TYPED = [0.1, 0.7, 0.8, -999.9, -999999999, np.nan]
BINS = [0, 1, 2, -2, -3, -1]
FRAMES = {
    "structured": lambda x: np.array(x, dtype=[("x", x.dtype)]),
    "pandas": lambda x: pd.DataFrame({"x": x}),
    "nullable": lambda x: pd.DataFrame({"x": x}, dtype="Float32"),
    "backed by Arrow": lambda x: pd.DataFrame({"x": x}, dtype="float[pyarrow]"),
    "pandas categories": lambda x: pd.DataFrame({"x": pd.Categorical(x)}),
    "objects": lambda x: pd.DataFrame({"x": pd.Series(list(x), dtype=object)}),
    "polars": lambda x: pl.DataFrame({"x": x}).fill_nan(None),
    "Arrow": lambda x: pa.table({"x": pa.array(x, from_pandas=True)}),
}


def learned(model, frame, y=None):
    model.learn_many(frame, y)
    return model


@pytest.mark.parametrize("wrap", FRAMES.values(), ids=FRAMES)
def test_every_container_of_float32_gives_the_bins_of_the_typed_numbers(wrap):
    frame = wrap(np.float32(TYPED))
    model = learned(Discretizer(output="ordinal", rules=RULES), frame)
    assert np.asarray(model.transform_many(frame)["x"]).tolist() == BINS
    assert [model.transform_one({"x": x})["x"] for x in np.float32(TYPED)] == BINS
    assert [one.weight for one in model.bins("x")] == [1] * 5


def test_a_double_is_taken_as_it_is():
    model, doubles = Discretizer(output="ordinal", rules=RULES), np.float32([0.1, -999.9]).astype(float)
    assert model.transform_many(pd.DataFrame({"x": doubles}))["x"].tolist() == [1, 0]


@given(
    st.sets(st.floats(0.001, 6e4) | st.decimals(-9, 9, places=3).map(float), min_size=1, max_size=8).map(
        sorted
    ),
    st.sampled_from([np.float32, np.float16]),
)
def test_bins_are_those_of_a_search_in_the_columns_own_precision(cuts, kind):
    edges = np.array(cuts, dtype=kind)
    values = np.concatenate([edges, np.nextafter(edges, kind(np.inf)), np.nextafter(edges, kind(-np.inf))])
    model, wanted = (
        Discretizer(output="ordinal", rules=[Rule(cuts=cuts)]),
        edges.searchsorted(values).tolist(),
    )
    assert model.transform_many(values).tolist() == wanted
    assert model.transform_many(pa.array(values)).to_pylist() == wanted
    assert [model.transform_one({0: value})[0] for value in values] == wanted


@pytest.mark.parametrize("step", [0.1, "auto"])
def test_rounded_cut_points_are_those_of_the_same_numbers_as_doubles(step):
    tenths = np.arange(600) % 12
    x, y = tenths / 10, tenths // 2 % 2
    single, double = (
        learned(Discretizer(output="ordinal", rules=[Rule(round_to=step)]), one, y)
        for one in (np.float32(x), x)
    )
    assert single.cut_points == double.cut_points == {0: (0.1, 0.3, 0.5, 0.7, 0.9)}
    assert double.transform_many(np.float32(x)).tolist() == (tenths // 2).tolist()


@pytest.mark.parametrize("wrap", FRAMES.values(), ids=FRAMES)
def test_a_float32_is_the_category_that_it_prints_as(wrap):
    doubles, y = np.array([0.1, 0.7, 123456792, -999999999] * 30), [0, 1, 0, 1] * 30
    rules = [Rule(categorical=True, special=[-999999999])]
    wanted = learned(Discretizer(rules=rules), pd.DataFrame({"x": doubles}), y)
    assert learned(Discretizer(rules=rules), wrap(np.float32(doubles)), y).to_bytes() == wanted.to_bytes()


@pytest.mark.parametrize("categorical", [True, "auto"])
def test_rows_of_float32_are_the_categories_that_they_print_as(categorical):
    single, double = (Discretizer(rules=[Rule(categorical=categorical)]) for _ in range(2))
    for x, y in [("0.1", 0), (0.1, 0), (0.7, 1)] * 30:
        single.learn_one({"x": x if isinstance(x, str) else np.float32(x)}, y)
        double.learn_one({"x": x}, y)
    assert single.to_bytes() == double.to_bytes()
    assert single.transform_one({"x": np.float32(0.7)}) == double.transform_one({"x": 0.7})


@pytest.mark.parametrize("make", [NaiveBayes, Scorecard])
def test_a_classifier_reads_frames_as_it_reads_the_typed_numbers(make):
    doubles, y = pd.DataFrame({"x": [0.1, 0.7, -999.9] * 50}), [0, 1, 2] * 50
    singles = doubles.astype("float32")
    model = learned(make(Discretizer(rules=RULES)), singles, y)
    assert model.to_bytes() == learned(make(Discretizer(rules=RULES)), doubles, y).to_bytes()
    assert model.predict_proba_many(singles).equals(model.predict_proba_many(doubles))


class Packed(streambin.connectors.Source):
    name, replays = "msgpack", False

    def __init__(self, rows, single):
        self.bodies = [msgpack.packb(row, use_single_float=single) for row in rows]

    def read(self):
        bodies, self.bodies = self.bodies, []
        return [codec.decode(body, str(n), codec.Envelope()) for n, body in enumerate(bodies)] or None


def bins_of_run(source, name="x", **given):
    outputs, model = [], Discretizer(output="ordinal", rules=[Rule(cuts=[0.1, 0.7], special=[-999.9])])
    streambin.run(source, outputs.append, discretizer=model, missing=[-999999999], **given)
    return [output[name] for output in outputs]


def test_a_run_reads_float32_from_parquet_msgpack_and_numpy(tmp_path):
    singles, wanted = np.float32(TYPED), [0, 1, 2, -2, -1, -1]
    inner = pa.StructArray.from_arrays([pa.array(singles)], ["x"])
    pq.write_table(pa.table({"x": singles, "in": inner}), path := tmp_path / "rows.parquet")
    assert bins_of_run(path) == wanted
    assert [one["x"] for one in bins_of_run(path, "in", nested=True)] == wanted
    assert bins_of_run([{"x": x} for x in singles]) == wanted
    assert bins_of_run(Packed([{"x": x} for x in TYPED], single=True)) == wanted
    assert bins_of_run(Packed([{"x": x} for x in singles.tolist()], single=False)) == [1, 1, 2, 0, 0, -1]


def test_a_float32_target_may_be_missing_and_kept_values_are_untouched(tmp_path):
    table = pa.table({"x": np.float32([0.1, 0.1]), "y": np.float32([2.0, -999.9])})
    pq.write_table(table, path := tmp_path / "rows.parquet")
    model = Discretizer("variance", rules=RULES, keep_raw=True)
    streambin.run(path, tmp_path / "out.parquet", discretizer=model, target="y", missing=[-999.9])
    assert model.bins("x")[0].mean_target == 2.0
    assert pq.read_table(tmp_path / "out.parquet").select(["x", "y"]) == table
