"""Keeping stray labels out, taking features and classes out again, and warnings about likely mistakes."""

import math
import pickle
import warnings

import msgpack
import pandas as pd
import pytest
from hypothesis import given
from river import linear_model
from support import fed, small_settings, streams, trained

import streambin
from streambin import Discretizer, NaiveBayes, RecordError
from streambin.estimators.discretizer import choose_features

MODELS = [Discretizer, lambda **settings: NaiveBayes(Discretizer(**settings))]


def body(model):
    return msgpack.unpackb(msgpack.unpackb(model.to_bytes())["body"])


@pytest.mark.parametrize("make", MODELS)
def test_a_label_outside_the_classes_is_a_bad_row(make):
    model = streambin.from_bytes(fed(make(classes=["b", "a"]), [({"x": 1, "t": "u"}, "a", 1)]).to_bytes())
    before = model.to_bytes()
    with pytest.raises(RecordError, match=r"'A' is not one of the classes \['b', 'a'\]"):
        model.learn_one({"x": 1, "t": "v"}, "A")
    with pytest.raises(RecordError, match="'A' is not one"):
        model.learn_many(pd.DataFrame({"x": [1, 2], "t": "v"}), ["b", "A"])
    assert model.to_bytes() == before
    model.learn_one({"x": 1}, None)


def test_the_attribute_gives_the_known_classes_and_a_clone_gets_only_the_listed_ones():
    free, listed = trained([1, 2], ["a", "b"]), Discretizer(classes=["b", "a"])
    assert (free.classes, free.clone().classes) == (("a", "b"), ())
    assert (listed.classes, listed.clone().classes) == (("b", "a"), ("b", "a"))
    assert "classes=None" in repr(free)
    assert "classes=['b', 'a']" in repr(listed)


def test_classes_can_be_listed_later_once_the_strays_are_dropped():
    d = trained([1, 2, 3], ["a", "oops", "b"])
    with pytest.raises(ValueError, match=r"'oops'.*drop it first"):
        d.classes = ["a", "b"]
    d.drop(classes="oops")
    d.classes, d.output = ["b", "a"], "woe"
    with pytest.raises(RecordError, match="'oops' is not one"):
        streambin.from_bytes(d.to_bytes()).learn_one({"x": 1}, "oops")
    assert streambin.from_bytes(d.to_bytes()).classes == d.classes == ("a", "b")


@given(small_settings, streams)
def test_a_dropped_feature_was_never_there(settings, stream):
    stream = [
        (x | {"word": f"w{w}", "kept": "k"}, y, w) for x, y, w in [({"u": 1.0, 7: 1.0}, "a", 1.0), *stream]
    ]
    model = fed(NaiveBayes(Discretizer(**settings)), stream)
    model.drop(["u", "word"])
    rest = [({7: x[7], "kept": "k"}, y, w) for x, y, w in stream]
    expected = fed(NaiveBayes(Discretizer(**settings)), rest)
    # The marks record the past, in which the feature was there.
    assert body(model.discretizer) | {"marks": None} == body(expected.discretizer) | {"marks": None}
    asked = {7: 0.5, "kept": "k", "word": "w1.0"}
    assert model.predict_proba_one(asked) == pytest.approx(expected.predict_proba_one(asked))


@given(small_settings, streams)
def test_the_rows_of_a_dropped_class_had_no_label(settings, stream):
    stream = [({"u": 0.0, 7: 0.0}, "b", 1.0), *stream]
    d = fed(Discretizer(**settings), stream)
    d.drop(classes=["b"])
    expected = fed(Discretizer(**settings), [(x, None if y == "b" else y, w) for x, y, w in stream])
    expected.refresh()
    assert (d.classes, d.cut_points) == (expected.classes, expected.cut_points)
    assert all(d.centroids(name) == expected.centroids(name) for name in d.cut_points)


def test_dropping_a_class_from_naive_bayes_takes_its_categories_too():
    rows = [({"city": city}, y, 1) for city, y in ["px", "qy", "rz", "pz", "qy"]]
    model = fed(NaiveBayes(), rows)
    model.drop(classes=["x"])
    expected = fed(NaiveBayes(), [(x, None if y == "x" else y, w) for x, y, w in rows])
    for city in "pqr":
        assert model.predict_proba_one({"city": city}) == expected.predict_proba_one({"city": city})


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("what", [{"features": ["x", "y"]}, {"features": "x", "classes": [5]}])
def test_an_unknown_name_drops_nothing(make, what):
    model = fed(make(), [({"x": 1}, 0, 1)])
    before = model.to_bytes()
    with pytest.raises(KeyError, match="has been learned"):
        model.drop(**what)
    assert model.to_bytes() == before


def test_a_run_may_choose_other_features():
    d = fed(Discretizer(), [({"x": 1, "y": 2, "t": "a"}, 0, 1)])
    choose_features(d, ["x", "t"])
    d.learn_one({"x": 1, "y": "text", "t": 3}, 0)
    assert list(streambin.from_bytes(d.to_bytes()).cut_points) == ["t", "x"]


@pytest.mark.parametrize("batch", [False, True])
def test_naive_bayes_leaves_out_numeric_ids_and_keeps_numeric_codes(batch):
    X, y = (
        pd.DataFrame({"x": 0.0, "day": [n % 7 for n in range(2000)], "id": range(2000)}),
        [n % 7 > 4 for n in range(2000)],
    )
    model, plain = (NaiveBayes(Discretizer(features=["x"])) for _ in "ab")
    plain.learn_many(X.drop(columns="id"), y)
    with pytest.warns(UserWarning, match="'id' is not binned and has over 256") as said:
        model.learn_many(X, y) if batch else fed(model, zip(X.to_dict("records"), y, [1] * 2000, strict=True))
    model = streambin.from_bytes(model.to_bytes())
    model.learn_one({"id": 5}, None)
    assert len(said) == 1
    assert model.predict_proba_one({"day": 6, "id": 5}) == plain.predict_proba_one({"day": 6})
    assert len(model.to_bytes()) < len(plain.to_bytes()) + 200


@pytest.mark.parametrize("label", [lambda n: n, lambda n: n / 7 + 0.01, lambda n: f"{n}.5"])
def test_a_continuous_target_is_refused(label):
    with pytest.raises(streambin.errors.TargetError, match="looks continuous"):
        fed(Discretizer(), [({}, label(n), 1) for n in range(897)])


@pytest.mark.parametrize("label", [lambda n: n, lambda n: n / 7])
def test_a_method_that_needs_no_labels_takes_a_regression_target(label):
    x, y = [float(n % 50) for n in range(1500)], list(map(label, range(1500)))
    d = trained(x, y, method="quantile", max_bins=4)
    by_row = fed(Discretizer("quantile", 4), [({"x": a}, b, 1) for a, b in zip(x, y, strict=True)])
    by_row.refresh()
    assert d.to_bytes() == by_row.to_bytes()
    assert d.cut_points == trained(x, method="quantile", max_bins=4).cut_points


def test_a_listed_feature_that_never_comes_is_named_once():
    for learn in (
        lambda d: fed(d, [({"age": 1, "income": 2}, 0, 1)] * 300),
        lambda d: d.learn_many(pd.DataFrame({"age": [1], "income": 2})),
    ):
        with pytest.warns(UserWarning, match="'incom' is listed in features.*did you mean 'income'") as said:
            learn(Discretizer(features=["age", "incom"]))
        assert len(said) == 1


def test_a_model_that_has_stopped_learning_names_a_feature_that_it_never_learned():
    d = trained([1, 2], [0, 1])
    for model, calls in ((pickle.loads(pickle.dumps(d)), 1), (d, 5)):
        with pytest.warns(UserWarning, match="'new' has never been learned") as said:
            assert [model.transform_one({"new": 5}) for _ in range(calls)] == [{"new": 0}] * calls
        assert len(said) == 1


def test_a_feature_that_joins_a_pipeline_late_draws_no_warning():
    model = Discretizer(output="centroid") | linear_model.LogisticRegression()
    with warnings.catch_warnings(record=True, action="always") as said:
        for n in range(20):
            model.predict_one({f"x{n // 5}": n})
            model.learn_one({f"x{n // 5}": n}, n % 2)
    assert not said


def test_a_missing_value_can_be_given_the_features_mean():
    d = trained([1, 1, 4, math.inf, None], [0, 0, 1, 1, 1], output="centroid-filled")
    assert d.transform_one({"x": None}) == {"x": 2.0}
    d.learn_one({"x": 6})
    assert d.transform_one({"x": math.nan}) == {"x": 3.0}
    assert d.transform_many(pd.DataFrame({"x": [math.nan]}))["x"].tolist() == [3.0]
    assert Discretizer(output="centroid-filled").transform_one({"x": None}) == {"x": 0.0}


@pytest.mark.parametrize("row", [{"a": 1.0, "a=0": "mine"}, {"a=0": "mine", "a": 1.0}, {1: 1.0, "1": 1.0}])
def test_one_hot_output_overwrites_no_field(row):
    d = Discretizer(output="onehot")
    for transform in (lambda: d.transform_one(row), lambda: d.transform_many(pd.DataFrame([row]))):
        with pytest.raises(RecordError, match="has the name of another field"):
            transform()
