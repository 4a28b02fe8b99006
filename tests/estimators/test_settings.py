"""A setting takes effect by every route, or is refused."""

import copy
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import naive_bayes
from support import OUTPUTS, fed, small_settings, streams, trained, two_classes

import streambin
from streambin import Discretizer, NaiveBayes
from streambin.methods import ChiMerge


def assigned(d, changes):
    for name, value in changes.items():
        setattr(d, name, value)
    return d


def mutated(d, changes):
    d.mutate(changes)
    return d


def cloned(d, changes):
    return d.clone(changes, include_attributes=True)


def mutated_in_a_pipeline(d, changes):
    (d | naive_bayes.CategoricalNB()).mutate({"Discretizer": changes})
    return d


def mutated_in_a_classifier(d, changes):
    NaiveBayes(d).mutate({"discretizer": changes})
    return d


def cloned_in_a_classifier(d, changes):
    return NaiveBayes(d).clone({"discretizer": (Discretizer, changes)}, include_attributes=True).discretizer


ROUTES = [assigned, mutated, cloned, mutated_in_a_pipeline, mutated_in_a_classifier, cloned_in_a_classifier]
every_route = pytest.mark.parametrize("route", ROUTES)
STEPS = list(range(60)), [n // 10 % 2 for n in range(60)]


@every_route
def test_output(route):
    d = trained(*STEPS)
    assert d.transform_one({"x": 0.0}) == {"x": d.bins("x")[0].id}
    d = route(d, {"output": "interval"})
    assert d.output == "interval"
    assert "interval" in repr(d)
    for model in (d, streambin.from_bytes(d.to_bytes()), pickle.loads(pickle.dumps(d))):
        assert model.transform_one({"x": 0.0}) == {"x": "(-inf, 9.5]"}


@every_route
@pytest.mark.parametrize("changes", [{"max_bins": 3}, {"method": "caim"}, {"method": ChiMerge(1e-9)}])
def test_the_bins_follow_at_once(route, changes):
    before = trained(*STEPS).cut_points
    assert route(trained(*STEPS), changes).cut_points == trained(*STEPS, **changes).cut_points != before


@every_route
def test_a_halflife_starts_and_stops_forgetting(route):
    d = route(trained([1.0] * 80), {"halflife": 10})
    fed(d, [({"x": 2.0}, None, 1)] * 10)
    assert d.centroids("x")[0].weight == pytest.approx(40)
    d = streambin.from_bytes(route(d, {"halflife": None}).to_bytes())
    fed(d, [({"x": 3.0}, None, 1)] * 10)
    assert [c.weight for c in d.centroids("x")[::2]] == pytest.approx([40, 10])


@every_route
def test_refresh_every_counts_from_the_change(route):
    d = route(trained([0.0] * 1000, [0] * 1000), {"refresh_every": 30})
    fed(d, [({"x": 1.0}, 1, 1)] * 29)
    assert d.cut_points == {"x": ()}
    assert fed(d, [({"x": 1.0}, 1, 1)]).cut_points == {"x": (0.5,)}


def test_a_halflife_that_changes_at_every_row_still_refreshes():
    d = Discretizer()
    for n in range(100):
        d.halflife = 1000 + n
        d.learn_one({"x": n % 2}, n % 2)
    assert d.cut_points == {"x": (0.5,)}


def test_categories_keep_their_weight_when_forgetting_stops():
    model = NaiveBayes(Discretizer(halflife=10))
    fed(model, [({"city": "ab"[n % 2]}, n % 2, 1) for n in range(50)])
    before = model.predict_proba_one({"city": "a"})
    model.discretizer.halflife = None
    assert model.predict_proba_one({"city": "a"}) == before


@every_route
@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"n_centroids": 8}, r"n_centroids is fixed .* clone\(\{'n_centroids'"),
        ({"features": ["x"]}, "features is fixed"),
        ({"max_bins": 1}, "max_bins must be"),
        ({"output": "woe"}, "needs two classes"),
    ],
)
def test_any_other_change_is_refused_and_leaves_no_trace(route, changes, advice):
    d = trained([1, 2, 3], ["a", "b", "c"])
    before = d.to_bytes(), repr(d)
    with pytest.raises(ValueError, match=advice):
        route(d, changes)
    assert (d.to_bytes(), repr(d)) == before


@pytest.mark.parametrize("route", ROUTES[:4])
def test_the_kind_of_target_can_change_before_the_first_row(route):
    assert route(Discretizer(), {"method": "variance"}).to_bytes() == Discretizer("variance").to_bytes()


def test_mutate_changes_all_or_nothing():
    d = Discretizer()
    for bad in ({"n_centroids": 9}, {"bins": 3}, {"colour": 3}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            d.mutate({"max_bins": 4, **bad})
    assert d.max_bins == 16


def test_only_a_clone_may_change_whether_labels_are_needed():
    d = trained(*STEPS)
    with pytest.raises(ValueError, match="include_attributes=True"):
        d.method = "quantile"
    twin = cloned(d, {"method": "quantile"})
    assert twin.cut_points == trained(*STEPS, method="quantile").cut_points
    assert d.method == "camna"
    twin.method, d.method = "uniform", "mdlp"  # each may change among methods of its own kind
    assert (twin.method, d.method) == ("uniform", "mdlp")


def test_a_list_of_features_cannot_be_changed_behind_the_models_back():
    names = ["b", "a"]
    d = Discretizer(features=names)
    names.append("c")
    d.features.append("d")
    assert d.features == ["b", "a"]


def test_alpha_is_checked_and_mutable():
    model = NaiveBayes()
    model.mutate({"alpha": 2})
    with pytest.raises(ValueError, match="alpha"):
        model.alpha = -1
    assert streambin.from_bytes(model.to_bytes()).alpha == 2


def test_a_subclass_may_set_its_attributes_at_any_point():
    class Coarse(Discretizer):
        def __init__(self, max_bins=3, n_centroids=8):
            self.max_bins = max_bins
            super().__init__(max_bins=self.max_bins, n_centroids=n_centroids)
            self.n_centroids = n_centroids

    twin = cloned(Coarse(), {"max_bins": 5})
    assert (type(twin), twin.max_bins, twin.n_centroids) == (Coarse, 5, 8)


def test_ids_outlast_a_change_of_max_bins_that_moves_no_cut():
    X, y = two_classes(3000)
    d = Discretizer(max_bins=40)
    d.learn_many(X, y)
    d.refresh()
    before = d.bins("x2")
    assert assigned(copy.deepcopy(d), {"max_bins": 100}).bins("x2") == before
    d.max_bins = 16
    assert [b.high for b in d.bins("x2")] == [b.high for b in before]
    assert all(
        new.id == old.id or new.id < 64 <= old.id for new, old in zip(d.bins("x2"), before, strict=True)
    )


@given(small_settings, small_settings, streams)
def test_a_change_before_the_first_row_is_as_good_as_an_argument(first, second, stream):
    second["n_centroids"] = first["n_centroids"]
    assert (
        fed(cloned(Discretizer(**first), second), stream).to_bytes()
        == fed(Discretizer(**second), stream).to_bytes()
    )


@given(small_settings, small_settings, st.sampled_from([2, 17, 40]), st.sampled_from(OUTPUTS[:-1]), streams)
def test_a_changed_model_keeps_its_counts_and_restores_exactly(first, second, max_bins, output, stream):
    first["max_bins"], second["n_centroids"], second["output"] = max_bins, first["n_centroids"], output
    before = fed(Discretizer(**first), stream[:40])
    d = cloned(before, second)
    for name in d.cut_points:
        assert d.centroids(name) == before.centroids(name)
        assert d.missing_bin(name).class_counts == before.missing_bin(name).class_counts
        assert sum(b.weight for b in d.bins(name)) == pytest.approx(sum(b.weight for b in before.bins(name)))
        assert len(d.bins(name)) <= d.max_bins
    restored = streambin.from_bytes(d.to_bytes())
    assert fed(restored, stream[40:]).to_bytes() == fed(d, stream[40:]).to_bytes()
