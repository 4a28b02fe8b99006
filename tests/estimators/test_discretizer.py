"""Rows and frames in, encodings out."""

import math
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import OUTPUTS, trained

import streambin
from streambin import Discretizer, RecordError

FRAMES = [pd.DataFrame, lambda data: pd.DataFrame(data).convert_dtypes(), pl.DataFrame, pa.table]


def two_bins(output):
    return trained([1.0] * 30 + [3.0] * 10, [0] * 30 + [1] * 10, output=output, refresh_every=1000)


@pytest.mark.parametrize(
    ("output", "untrained", "low", "high", "missing"),
    [
        ("id", 0, 0, 48, -1),
        ("ordinal", 0, 0, 1, -1),
        ("interval", "(-inf, inf)", "(-inf, 2.0]", "(2.0, inf)", "missing"),
        ("centroid", 0.0, 1.0, 3.0, math.nan),
        ("woe", 0.0, math.log(30.75 / 30 / (0.25 / 10)), math.log(0.75 / 30 / (10.25 / 10)), 0.0),
    ],
)
def test_outputs(output, untrained, low, high, missing):
    assert Discretizer(output=output).transform_one({"x": 5}) == {"x": untrained}
    got = [two_bins(output).transform_one({"x": x})["x"] for x in (2, 2.1, None, math.nan, pd.NA)]
    assert got == pytest.approx([low, high, missing, missing, missing], nan_ok=True)
    assert {type(value) for value in got} == {type(untrained)}


def test_onehot_is_sparse_for_rows_and_has_every_bin_for_frames():
    d = two_bins("onehot")
    assert d.transform_one({"x": 3, "t": "red", "z": None}) == {"x=48": 1, "t": "red", "z=-1": 1}
    out = d.transform_many(pd.DataFrame({"x": [3.0], "t": ["red"]}))
    assert out.to_dict("records") == [{"x=0": 0, "x=48": 1, "x=-1": 0, "t": "red"}]


def test_woe_refuses_a_third_class():
    with pytest.raises(RecordError, match="two classes"):
        two_bins("woe").learn_one({"x": 1}, 2)


@pytest.mark.parametrize("value", [3, np.int8(3), np.float32(3), Decimal(3), Fraction(3), 10**400])
def test_any_real_number_is_binned(value):
    assert two_bins("id").transform_one({"x": value}) == {"x": 48}


def test_negative_zero_is_zero():
    assert trained([-0.0, 0.0]).to_bytes() == trained([0.0, 0.0]).to_bytes()


def test_text_and_booleans_pass_through_and_absent_keys_stay_absent():
    row = {"t": "red", "b": True, "n": np.True_, "list": [1]}
    d = two_bins("id")
    d.learn_one(row, 0)
    assert d.transform_one(row) == row
    assert list(d.cut_points) == ["x"]


def test_a_missing_value_does_not_decide_whether_a_feature_is_numeric():
    d = Discretizer()
    for row in ({"a": None, "b": None, "c": "?"}, {"a": "red", "b": 1, "c": 2}):
        d.learn_one(row)
    assert d.transform_one({"a": None, "b": None, "c": None}) == {"a": None, "b": -1, "c": -1}


def test_text_that_looks_like_a_number_warns_once():
    d = Discretizer()
    with pytest.warns(streambin.NumericTextWarning, match="'a'") as caught:
        outputs = [d.transform_one({"a": "1.5", "b": "2"}) for _ in range(3)]
    assert len(caught) == 1
    assert outputs[0] == {"a": "1.5", "b": "2"}


def test_features_chooses_what_is_binned():
    d = Discretizer(features=["a"])
    d.learn_one({"a": 1.5, "b": 2.5})
    assert d.transform_one({"a": 1.5, "b": 2.5, "c": None}) == {"a": 0, "b": 2.5, "c": None}
    with pytest.raises(RecordError, match="'a' is numeric"):
        d.clone().transform_one({"a": "text"})


@pytest.mark.parametrize("name", ["a", 3, True, np.str_("a"), np.int16(3), np.True_, "温度"])
def test_names_and_labels_keep_their_type(name):
    d = Discretizer()
    d.learn_one({name: 1.0}, name)
    d = streambin.from_bytes(d.to_bytes())
    plain = name.item() if isinstance(name, np.generic) else name
    assert [(type(v), v) for v in (*d.cut_points, *d.classes)] == [(type(plain), plain)] * 2


@pytest.mark.parametrize(
    ("row", "y", "w", "message"),
    [
        ({"x": "oops"}, 5, 1, "'x' is numeric, but holds 'oops'"),
        ({"x": 1, ("a", 1): 2}, 5, 1, "feature name"),
        ({"x": 1, "n" * 2000: 2}, 5, 1, "feature name"),
        ({"x": 1}, ("a", 1), 1, "label"),
        ({"x": 1}, "\ud800", 1, "label"),
        ({"x": 1}, 2**70, 1, "label"),
        *(({"x": 1}, 5, w, "weight") for w in (-1, math.nan, math.inf, "1")),
    ],
)
def test_a_bad_row_is_named_and_changes_nothing(row, y, w, message):
    d = two_bins("id")
    before, row = d.to_bytes(), {"new": 1.0} | row
    with pytest.raises(RecordError, match=message):
        d.learn_one(row, y, w)
    with pytest.raises(RecordError, match=message):
        d.learn_many(pd.DataFrame([dict.fromkeys(row, 1.0), row]), [4, y], [1, w])
    assert d.to_bytes() == before


def test_limits_are_refused_with_their_cause():
    d = Discretizer()
    with pytest.raises(RecordError, match="1,024 classes: the target looks continuous"):
        d.learn_many(pd.DataFrame({"x": np.zeros(10**6)}), np.arange(10**6) / 7)
    with pytest.raises(RecordError, match="32,768 features"):
        d.learn_one(dict.fromkeys(range(40_000), 1.0))
    assert d.to_bytes() == Discretizer().to_bytes()
    with pytest.raises(RecordError, match="lower n_centroids"):
        Discretizer(n_centroids=4096).learn_one(dict.fromkeys(range(2000), 1.0))


@pytest.mark.parametrize(
    "setting",
    [
        *({"method": "nope"}, {"method": streambin.methods.CAIM}, {"output": "ids"}, {"max_bins": 1}),
        *({"max_bins": 2.5}, {"n_centroids": 10**6}, {"refresh_every": 0}, {"halflife": 0}),
        *({"halflife": math.nan}, {"features": "x"}, {"features": ()}),
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must"):
        Discretizer(**setting)


@pytest.mark.parametrize("make", FRAMES)
@pytest.mark.parametrize("output", OUTPUTS)
def test_every_kind_of_frame_means_what_its_rows_mean(make, output):
    data = {
        "float": [0.5, None, 2.5, 3.5] * 10,
        "int": [1, 2, None, 2**53] * 10,
        "text": [None, "a", "b", "a"] * 10,
        "flag": [True, False] * 20,
        "decimal": [Decimal("0.1"), None, Decimal("0.3"), Decimal("0.7")] * 10,
        "empty": [None] * 40,
    }
    labels = ["no", None, "yes", "yes"] * 10
    rows = [dict(zip(data, values, strict=True)) for values in zip(*data.values(), strict=True)]
    one, many, X = Discretizer(output=output), Discretizer(output=output), make(data)
    for row, label in zip(rows, labels, strict=True):
        one.learn_one(row, label)
    many.learn_many(X, make({"y": labels})["y"])
    assert many.to_bytes() == one.to_bytes()

    out = many.transform_many(X)
    assert type(out) is type(X)
    for got, row in zip(pa.table(out).to_pylist(), rows, strict=True):
        expected = one.transform_one(row)
        assert {key: got[key] for key in expected if got[key] is not None} == pytest.approx(
            {key: value for key, value in expected.items() if got[key] is not None}, nan_ok=True
        )


def test_a_text_feature_that_turns_numeric_within_a_batch():
    one, many = Discretizer(), Discretizer()
    for value in ("?", None, 1.0, None):
        one.learn_one({"x": value})
    many.learn_one({"x": "?"})
    many.learn_many(pd.DataFrame({"x": [None, 1.0, None]}))
    assert many.to_bytes() == one.to_bytes()


def test_pandas_keeps_its_index_and_names_and_the_input_is_untouched():
    X = pd.DataFrame({1: [1.0, 3.0, 3.0], "t": list("abc"), "x": [1.0, 3.0, 1.0]}, index=[7, 7, 2])
    before = X.copy()
    with pytest.warns(UserWarning, match="feature 1 has never been learned"):
        out = two_bins("id").transform_many(X)
    assert out.to_dict("split") == {
        "index": [7, 7, 2],
        "columns": [1, "t", "x"],
        "data": [[0, "a", 0], [0, "b", 48], [0, "c", 0]],
    }
    out.iloc[0, 1] = "changed"
    assert X.equals(before)


@pytest.mark.parametrize("make", FRAMES)
def test_an_empty_frame(make):
    d, X = two_bins("interval"), make({"x": [1.5]})[:0]
    before = d.to_bytes()
    d.learn_many(X, [])
    assert len(d.transform_many(X)) == 0
    assert d.to_bytes() == before


def test_labels_must_match_the_rows():
    with pytest.raises(RecordError, match="each of the 2 rows"):
        Discretizer().learn_many(pd.DataFrame({"x": [1, 2]}), [0])


class Median:
    supervised = False

    def cut_points(self, centroids, max_bins):
        return [centroids.means[np.searchsorted(centroids.weights.cumsum(), centroids.weights.sum() / 2)]]


def test_a_method_of_ones_own_works_and_pickles_but_cannot_be_saved():
    d = trained(range(1, 10), method=Median())
    assert pickle.loads(pickle.dumps(d)).cut_points == {"x": (5,)}
    with pytest.raises(streambin.SnapshotError, match="method is a Median"):
        d.to_bytes()


@pytest.mark.parametrize("kind", [lambda frame: frame, pa.Table.from_pandas])
def test_a_categorical_column_of_numbers_is_binned_as_its_rows_are(kind):
    values = [*range(10), None] * 3
    by_batch, by_row = streambin.Discretizer("quantile"), streambin.Discretizer("quantile")
    by_batch.learn_many(kind(pd.DataFrame({"a": pd.Categorical(values)})))
    for value in values:
        by_row.learn_one({"a": value})
    assert by_row.cut_points["a"]
    assert by_batch.to_bytes() == by_row.to_bytes()
