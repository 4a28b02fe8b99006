"""The ids of releases that gave them in no order."""

import json

import pytest
from releases import recipes, recipes_cards

import streambin

UNORDERED = sorted(recipes.HERE.glob("v[12]/models/method-*.msgpack"))


def ids_of(model, name):
    return [one.id for one in model.bins(name) if one.id >= 0]


@pytest.mark.parametrize("path", UNORDERED, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_the_first_refresh_orders_them_and_passes_none_to_other_values(path):
    model = streambin.load(path)
    before = {name: {one.id: one for one in model.bins(name)} for name in model.cut_points}
    model.refresh()
    for name, old in before.items():
        assert ids_of(model, name) == sorted(ids_of(model, name))
        for one in model.bins(name):
            if one.id in old:
                inside = [c for c in model.centroids(name) if one.low < c.mean <= one.high]
                shared = {
                    i: sum(c.weight for c in inside if was.low < c.mean <= was.high) for i, was in old.items()
                }
                assert shared[one.id] == max(shared.values())


@pytest.mark.parametrize("name", recipes_cards.JOBS)
def test_a_replayed_journal_gives_the_ids_that_its_release_gave(name):
    job = recipes.HERE / "v2" / "killed" / name
    model = recipes.discretizer_of(streambin.load(job / "state.msgpack"))
    expected = json.loads((job / "state.json").read_text())
    assert model.n_rows == expected["rows"]
    assert [model.transform_one(x) for x, _, _ in recipes_cards.loans(2, 40)] == expected["outputs"]
    assert any(ids_of(model, name) != sorted(ids_of(model, name)) for name in model.cut_points)
    model.refresh()
    assert all(ids_of(model, name) == sorted(ids_of(model, name)) for name in model.cut_points)
