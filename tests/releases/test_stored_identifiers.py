"""Version 2 kept the names of identifiers that repeated."""

from pathlib import Path

import pytest
from releases import make_identifiers

import streambin

SAMPLES = Path(__file__).parent / "v2" / "identifiers"


@pytest.mark.parametrize("name", make_identifiers.models())
def test_it_drops_them_as_it_loads_and_keeps_its_categories(name):
    stored = (SAMPLES / f"{name}.msgpack").read_bytes()
    assert b"@example" in stored
    migrated = streambin.from_bytes(stored).to_bytes()
    assert b"@example" not in migrated
    model, vet, cook = (
        streambin.from_bytes(migrated),
        *({"mail": "p9@example.org", "job": job} for job in ("vet", "cook")),
    )
    if name == "bins":
        assert model.transform_one(vet)["job"] != model.transform_one(cook)["job"]
    else:
        assert model.predict_proba_one(vet)[True] > model.predict_proba_one(cook)[True] + 0.3
    if name.startswith("scorecard"):
        assert "vet" in str(model.table())
        assert "vet" in model.to_sql("sqlite")
    for x, y in make_identifiers.rows(600, 3000):
        model.learn_one(x, y)
    assert b"@example" not in streambin.from_bytes(model.to_bytes()).to_bytes()
    if name == "bins":
        assert model.transform_one(vet)["mail"] == vet["mail"]
    else:
        assert model.predict_one(vet)
