"""Labels that come in runs put a memory of a few rows in force, which must decide nothing that needs many."""

import json

import numpy as np
import pandas as pd
import pytest

import streambin
from streambin.estimators.discretizer import view_of
from streambin.worker import drift


@pytest.fixture(scope="module")
def rows():
    rng, y = np.random.default_rng(0), np.arange(4000) // 40 % 2
    return pd.DataFrame({"a": (rng.normal(size=4000) + y / 2).round(1), "y": y})


def fitted(rows):
    model = streambin.Discretizer(halflife="auto", rules=[streambin.Rule(trend="monotonic", min_share=0.1)])
    model.learn_many(rows[["a"]], rows.y)
    assert model.memory == 8
    return model


def test_the_rows_that_were_learned_have_not_shifted(command, rows):
    model = fitted(rows)
    model.save("model.bin")
    rows.to_csv("rows.csv", index=False)
    found = json.loads(command("check", "model.bin", "rows.csv", "--target", "y", "--json").out)
    assert found["features"][0]["psi"] < 0.01
    assert found["features"][0]["trend_holds"]
    assert model.table(against=fitted(rows[:3020]))[0]["psi"] < 0.01
    assert next(drift.drifts(view_of(model), rows[["a"]].to_dict("records"))).psi < 0.01
    assert "chosen on the longest memory" in command("show", "model.bin").out
    assert not command("export", "model.bin", "--sql", "sqlite", "--table", "t", "--output", "woe").err


def test_a_scorecard_takes_its_counts_and_its_trend_from_the_longest_memory(rows):
    for stop in range(3000, 3400, 50):
        card = streambin.Scorecard(fitted(rows[:stop]))
        points = [row["points"] for row in card.table() if row["feature"] and row["id"] >= 0]
        assert points == sorted(points)
        assert points[-1] - points[0] > 0.3
