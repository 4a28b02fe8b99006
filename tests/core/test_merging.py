import numpy as np
import pandas as pd
import pytest
from support import METHODS, miss, trained, two_classes

from streambin import Discretizer, methods


@pytest.mark.parametrize("method", METHODS)
def test_small_shards_merge_into_exactly_one_pass(method):
    rng = np.random.default_rng(1)
    x = rng.integers(40, size=900)
    y = (x + rng.integers(12, size=900)) // 18
    merged = Discretizer(method)
    for shard in range(3):
        merged.merge(trained(x[shard::3], y[shard::3], method=method))
    whole = trained(x, y, method=method)
    assert merged.centroids("x") == whole.centroids("x")
    assert merged.cut_points == whole.cut_points
    assert merged.n_rows == 900


def test_shards_of_one_class_and_one_range_each_find_the_boundary():
    x = np.sort(np.random.default_rng(0).random(16_000))
    merged = Discretizer()
    for shard in np.split(x, 8):
        merged.merge(trained(shard, shard > x[6000 - 1]))
    assert miss(merged.cut_points["x"], 3 / 8) < 0.02
    assert len(merged.centroids("x")) == 64


@pytest.mark.parametrize("method", METHODS)
def test_an_empty_model_on_either_side_changes_nothing_and_shares_nothing(method):
    full, empty = Discretizer(method, halflife=70), Discretizer(method, halflife=70)
    full.learn_many(*two_classes(500))
    before = full.to_bytes()
    full.merge(empty)
    empty.merge(full)
    assert empty.to_bytes() == before
    empty.learn_many(*two_classes(50))
    assert full.to_bytes() == before


def test_classes_and_features_may_differ():
    a, b = Discretizer(), Discretizer()
    a.learn_one({"x": 1, "only a": 1, "city": None}, "p")
    b.learn_one({"x": 1, "only b": None, "city": "Oslo"}, "q")
    b.learn_one({"x": 1}, "p", 2)
    a.merge(b)
    assert list(a.cut_points) == ["only a", "only b", "x"]
    assert a.bins("x")[0].class_counts == {"p": 3, "q": 1}
    assert a.missing_bin("only b").class_counts == {"p": 0, "q": 1}


def test_the_receivers_ids_carry_on():
    a = trained([0.0, 1.0, 2.0, 3.0] * 20, [0, 1, 1, 1] * 20, refresh_every=1000)
    b = trained([-2.0, -1.0, 0.0, 1.0] * 20, [0, 1, 0, 1] * 20, refresh_every=1000)
    ours, theirs = (d.transform_one({"x": 1.0}) for d in (a, b))
    a.merge(b)
    assert a.transform_one({"x": 1.0}) == ours != theirs


def test_a_model_merged_into_itself_counts_double():
    d = trained([1.0, 2.0])
    d.merge(d)
    assert [c.weight for c in d.centroids("x")] == [2, 2]


@pytest.mark.parametrize(
    "setting",
    [
        {"method": methods.KMeans(3)},
        {"max_bins": 8},
        {"n_centroids": 32},
        {"halflife": 9},
        {"features": ["x"]},
    ],
)
def test_other_settings_are_refused(setting):
    d = trained([1.0], method="kmeans")
    before = d.to_bytes()
    with pytest.raises(ValueError, match=f"different {next(iter(setting))}"):
        d.merge(trained([2.0], **{"method": "kmeans"} | setting))
    assert d.to_bytes() == before


def test_a_feature_cannot_be_text_on_one_side():
    with pytest.raises(ValueError, match="'x' is text in one model"):
        trained([1.0]).merge(trained(pd.Series(["red"])))


def test_a_numeric_target_that_no_method_needs_does_not_pile_up_as_classes():
    total = Discretizer("quantile")
    for part in range(40):
        model = Discretizer("quantile")
        for i in range(1, 41):
            model.learn_one({"x": i}, part + i / 41)
        total.merge(model)
    assert total.classes == tuple(i / 41 for i in range(1, 33))
    assert sum(one.weight for one in total.bins("x")) == 1600
