"""A late change of the rate puts a short memory in force, which must decide nothing that needs every row."""

import json

import numpy as np
import pandas as pd
import pytest

import streambin
from streambin.worker import drift


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    y = (rng.random(8000) < np.where(np.arange(8000) < 6000, 0.7, 0.2)).astype(int)
    return pd.DataFrame({"a": (rng.normal(size=8000) + y).round(1), "y": y})


def fitted(rows):
    model = streambin.Discretizer(halflife="auto", rules=[streambin.Rule(trend="monotonic", min_share=0.1)])
    model.learn_many(rows[["a"]], rows.y)
    assert model.memory == 512
    return model


def test_the_rows_that_were_learned_have_not_shifted(command, rows):
    model = fitted(rows)
    model.save("model.bin")
    rows.to_csv("rows.csv", index=False)
    found = json.loads(command("check", "model.bin", "rows.csv", "--target", "y", "--json").out)
    assert found["features"][0]["psi"] < 0.01
    assert found["features"][0]["trend_holds"]
    assert model.table(against=fitted(rows[:7700]))[0]["psi"] < 0.01
    mixed = rows[["a"]].sample(frac=1, random_state=0).to_dict("records")
    assert next(drift.drifts(model, mixed, lambda name: True)).psi < 0.03
    assert "from the longest memory" in command("show", "model.bin").out
    assert not command("export", "model.bin", "--sql", "sqlite", "--table", "t", "--output", "woe").err


def test_a_scorecard_takes_its_counts_and_its_trend_from_the_longest_memory(rows):
    for stop in (7700, 8000):
        card = streambin.Scorecard(fitted(rows[:stop]))
        points = [row["points"] for row in card.table() if row["feature"] and row["id"] >= 0]
        assert points == sorted(points)
        assert points[-1] - points[0] > 0.3
