"""Pickles of what a release's public calls return or raise."""

import json
import pickle

import pytest
from releases import recipes

import streambin
from streambin import methods
from streambin.connectors import Message


@pytest.fixture(params=recipes.RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def stored(release):
    return lambda name: pickle.loads((release / "objects" / f"{name}.pickle").read_bytes())


@pytest.fixture
def expected(release):
    return json.loads((release / "objects" / "expected.json").read_text())


def test_the_result_of_a_run(stored, expected):
    result = stored("result")
    assert (result.rows, result.rejected) == (200, 0)
    assert type(result) is type(streambin.run([]))
    assert "rows=200" in repr(result)
    assert recipes.behaviour(result.model) == expected["behaviour"]


def test_bins_and_centroids(stored):
    d, bins = stored("result").model, stored("bins")
    assert bins[:-1] == d.bins("gaps")
    assert repr(bins[-1]) == repr(d.missing_bin("gaps"))  # its bounds are NaN
    assert [b.interval for b in bins[:-1]] == [b.interval for b in d.bins("gaps")]
    assert stored("centroids") == d.centroids("gaps")
    assert (type(bins[0]), type(stored("centroids")[0])) == (streambin.Bin, streambin.Centroid)


@pytest.mark.parametrize("name", ["table", "stability"])
def test_a_table_keeps_its_rows_and_prints(stored, expected, name):
    table = stored(name)
    assert repr(list(table)) == expected[name]
    for shown in repr(table), table._repr_html_():
        assert "gaps" in shown
        assert "'feature':" not in shown
        assert name == "stability" or all(f"{row['share']:.1%}" in shown for row in table)


def test_methods_and_their_input(stored):
    settings = {"kmeans": (3, True), "chimerge": (0.01,), "entropy": (0.02,), "camna-classic": (8, 1)}
    centroids = stored("method-input")
    assert type(centroids) is methods.Centroids
    assert len(stored("methods")) >= 9
    for name, method in stored("methods").items():
        assert method == methods.BY_NAME[name](*settings.get(name, ()))
        assert list(method.cut_points(centroids, 2)) == [2.0]


def test_messages(stored, release):
    assert stored("message") == Message({"x": "1"}, 7, cells=True, raw="1\n", error="why")
    from_a_queue = pickle.loads((release / "redis" / "message.pickle").read_bytes())
    assert json.loads(from_a_queue.raw) == recipes.records(80)[-1]
    assert from_a_queue.envelope is not None


def test_errors(stored, expected):
    assert [(type(error), str(error)) for error in stored("errors")] == [
        (streambin.RecordError, expected["refusal"]),
        (streambin.SnapshotError, "a"),
        (streambin.StreambinError, "b"),
        (streambin.NumericTextWarning, "c"),
    ]
