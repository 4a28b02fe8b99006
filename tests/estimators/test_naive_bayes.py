import math
import os
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.naive_bayes import CategoricalNB
from support import as_batch, fed, labels, small_settings, two_classes, values, weights

import streambin
from streambin import Discretizer, NaiveBayes

rows = st.fixed_dictionaries({"u": values, "t": st.sampled_from(["red", "blue", None]), "b": st.booleans()})
streams = st.lists(st.tuples(rows, labels, weights), min_size=1, max_size=40)


def iris():
    X, y = load_iris(return_X_y=True, as_frame=True)
    return X.assign(shade=np.where((y + X.index % 2) % 3, "dark", "light")), y


def test_it_equals_scikit_learn_on_its_final_bins():
    X, y = iris()
    w = 1.0 + X.index.to_numpy() % 3
    model = NaiveBayes(Discretizer(output="ordinal"), alpha=0.5)
    model.learn_many(X, y, w)
    model.discretizer.refresh()
    binned = model.discretizer.transform_many(X).assign(shade=X["shade"] == "dark")
    expected = CategoricalNB(alpha=0.5).fit(binned, y, sample_weight=w).predict_proba(binned)
    assert model.predict_proba_many(X).to_numpy() == pytest.approx(expected)
    assert list(model.predict_proba_one(X.iloc[77].to_dict()).values()) == pytest.approx(expected[77])


def test_with_a_halflife_it_equals_scikit_learn_on_faded_weights():
    X, y = iris()
    model = NaiveBayes(Discretizer(output="ordinal", halflife=40), alpha=0.5)
    model.learn_many(X, y)
    model.discretizer.refresh()
    binned = model.discretizer.transform_many(X).assign(shade=X["shade"] == "dark")
    w = 0.5 ** (np.arange(len(X))[::-1] / 40)
    expected = CategoricalNB(alpha=0.5).fit(binned, y, sample_weight=w).predict_proba(binned)
    assert model.predict_proba_many(X).to_numpy() == pytest.approx(expected)
    assert list(model.predict_proba_one(X.iloc[77].to_dict()).values()) == pytest.approx(expected[77])


@settings(max_examples=100 if os.environ.get("CI") else 40)
@given(small_settings, streams, st.integers(0, 40))
def test_rows_batches_and_restores_agree(settings, stream, k):
    model = fed(NaiveBayes(Discretizer(**settings)), stream)
    resumed = streambin.from_bytes(fed(model.clone(), stream[:k]).to_bytes())
    if stream[k:]:
        resumed.learn_many(*as_batch(stream[k:]))
    assert resumed.to_bytes() == model.to_bytes()
    many = resumed.predict_proba_many(as_batch(stream)[0])
    for i, (x, _, _) in enumerate(stream):
        one = model.predict_proba_one(x)
        assert many.iloc[i].to_dict() == pytest.approx(one)
        assert sum(one.values()) == pytest.approx(1 if model.discretizer.classes else 0)


def test_before_any_label_it_predicts_nothing():
    model = NaiveBayes()
    assert (model.predict_one({"x": 1}), model.predict_proba_one({"x": 1})) == (None, {})
    assert model.predict_many(pd.DataFrame({"x": [1]})).tolist() == [None]


def test_missing_is_evidence_only_where_it_has_been_seen():
    model = fed(NaiveBayes(), [({"a": None, "b": 1.0}, "p", 5.0), ({"a": 1.0, "b": 1.0}, "q", 15.0)])
    assert model.predict_one({"a": math.nan}) == "p"
    assert model.predict_proba_one({"b": None, "new": 1, "shade": "new"}) == pytest.approx(
        {"p": 0.25, "q": 0.75}
    )


@pytest.mark.parametrize("value", [lambda flag: float(flag), str])
def test_it_forgets(value):
    def flipped(halflife):
        stream = [({"x": value(i % 2 == 0)}, (i + (i > 3000)) % 2, 1.0) for i in range(3500)]
        return fed(NaiveBayes(Discretizer(halflife=halflife)), stream).predict_one({"x": value(True)})

    assert (flipped(None), flipped(100)) == (0, 1)


def test_forgetting_frees_old_categories():
    model = fed(NaiveBayes(Discretizer(halflife=1)), [({"id": f"n{i}"}, i % 2, 1.0) for i in range(3000)])
    assert len(model.to_bytes()) < 2000


@pytest.mark.long
def test_a_column_of_ids_is_bounded_and_changes_no_prediction():
    X, y = pd.DataFrame({"job": ["a", "b"] * 20_000, "id": [f"n{i}" for i in range(40_000)]}), [0, 1] * 20_000
    model, plain = NaiveBayes(), NaiveBayes()
    model.learn_many(X, y)
    plain.learn_many(X[["job"]], y)
    assert model.predict_proba_one({"job": "a", "id": "n7"}) == plain.predict_proba_one({"job": "a"})
    assert len(model.to_bytes()) < 100_000


def test_past_its_limit_a_feature_keeps_its_commonest_categories_however_the_rows_come():
    stream = [({"x": f"r{n}" if n % 2 else "ab"[n % 4 // 2]}, n % 4 == 0, 1.0) for n in range(900)]
    model = fed(NaiveBayes(Discretizer(rules=[streambin.Rule(max_categories=20)])), stream)
    resumed = streambin.from_bytes(fed(model.clone(), stream[:333]).to_bytes())
    resumed.learn_many(*as_batch(stream[333:]))
    assert resumed.to_bytes() == model.to_bytes()
    assert len(model.to_bytes()) < 1500
    assert model.predict_proba_one({"x": "a"})[True] > 0.95


def test_the_scale_of_fractional_weights_does_not_change_the_smoothing_of_categories():
    X, y = iris()
    w = np.random.default_rng(0).uniform(0.5, 1.5, len(X))
    usual, tiny = NaiveBayes(), NaiveBayes()
    usual.learn_many(X[["shade"]], y, w)
    tiny.learn_many(X[["shade"]], y, w / 1e4)
    assert tiny.predict_proba_one({"shade": "dark"}) == pytest.approx(
        usual.predict_proba_one({"shade": "dark"})
    )


@pytest.mark.parametrize("make", [pl.from_pandas, pa.table])
def test_other_frames(make):
    X, y = iris()
    model, expected = NaiveBayes(), NaiveBayes()
    model.learn_many(make(X), y)
    expected.learn_many(X, y)
    assert np.asarray(model.predict_many(make(X))).tolist() == expected.predict_many(X).tolist()
    assert pa.table(model.predict_proba_many(make(X))).column_names == ["0", "1", "2"]


def test_merged_shards_predict_as_one_pass():
    X, y = iris()
    merged, whole = NaiveBayes(), NaiveBayes()
    for start in (100, 0, 50):
        shard = NaiveBayes()
        shard.learn_many(X[start : start + 50], y[start : start + 50])
        merged.merge(shard)
        whole.learn_many(X[start : start + 50], y[start : start + 50])
    whole.discretizer.refresh()
    assert merged.predict_proba_many(X).to_numpy() == pytest.approx(whole.predict_proba_many(X).to_numpy())


def test_it_reads_a_discretizer_that_has_learned_and_copies_carry_it():
    X, y = two_classes(1000)
    d = Discretizer()
    d.learn_many(X, y)
    model = NaiveBayes(d)
    for twin in (model, model.clone(include_attributes=True), pickle.loads(pickle.dumps(model))):
        assert (twin.predict_many(X) == y).mean() > 0.8
    assert model.clone().predict_one({"x0": 1}) is None


@pytest.mark.parametrize("gap", [None, float("nan")])
def test_a_gap_in_text_is_a_category(gap):
    notes, labels = ["called"] * 6 + [gap] * 3 + ["called", gap], [0] * 6 + [1] * 4 + [0]
    by_rows, by_frame = streambin.NaiveBayes(), streambin.NaiveBayes()
    for note, label in zip(notes, labels, strict=True):
        by_rows.learn_one({"note": note}, label)
    by_frame.learn_many(pd.DataFrame({"note": notes}), labels)
    coded = [[note != "called"] for note in notes]
    oracle = CategoricalNB().fit(coded, labels).predict_proba([[1]])[0]
    assert by_rows.to_bytes() == by_frame.to_bytes()
    assert list(by_rows.predict_proba_one({"note": gap}).values()) == pytest.approx(oracle, abs=0.02)
