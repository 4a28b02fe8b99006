"""Models with many categories, codes and identifiers, as version 2 stored them."""

import json
from pathlib import Path

import pytest
from releases import make_categories

import streambin

SAMPLES = Path(__file__).parent / "v2" / "categories"
pytestmark = [
    pytest.mark.parametrize("name", make_categories.models()),
    pytest.mark.filterwarnings("ignore:'absent' is listed"),
]


def test_it_gives_what_it_gave_and_has_dropped_its_identifiers(name):
    stored = (SAMPLES / f"{name}.msgpack").read_bytes()
    migrated = streambin.from_bytes(stored).to_bytes()
    expected = json.loads((SAMPLES / f"{name}.json").read_text())
    assert make_categories.behaviour(streambin.from_bytes(migrated)) == expected
    assert b"@example" in stored
    assert b"@example" not in migrated


def test_it_goes_on_to_learn_every_category(name):
    model = streambin.load(SAMPLES / f"{name}.msgpack")
    for x, y in make_categories.rows(2000, 8000):
        model.learn_one(x, y)
    assert b"@example" not in model.to_bytes()
    if isinstance(model, streambin.NaiveBayes):
        assert model.predict_proba_one({"code": 2}) == model.predict_proba_one({"code": "2.0"})
    else:
        assert sum(len(one.values) for one in model.bins("shop")) > 80
        assert model.transform_one({"mail": "new"}) == {"mail": "new"}
