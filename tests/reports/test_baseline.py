"""The stability index stays low by chance alone, and sees what the bins hide."""

import numpy as np
import pandas as pd
import pytest

import streambin
from streambin.estimators.discretizer import view_of
from streambin.estimators.model import scored_text
from streambin.reports.baseline import Baselines

SHAPES = {
    "bell": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n),
    "mostly zero": lambda rng, n: (rng.random(n) < 0.08) * rng.lognormal(9, 2, n),
    "counts": lambda rng, n: rng.zipf(1.5, n).astype(float),
    "rare flag": lambda rng, n: (rng.random(n) < 0.02).astype(float),
    "constant": lambda rng, n: np.full(n, 0.1),
    "words": lambda rng, n: np.array([f"w{k}" for k in rng.zipf(1.2, n) % 3000], dtype=object),
}


def baseline(values, **settings):
    model = streambin.NaiveBayes(streambin.Discretizer(**settings))
    model.learn_many(pd.DataFrame({"x": values}), pd.Series(np.arange(len(values)) % 2))
    return Baselines(view_of(model.discretizer), scored_text(model)).of("x")


def psi(learned, values, records=None):
    return learned.of_records(learned.count(learned.read(list(values))), records or len(values)).psi


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rows", [300, 3000])
def test_chance_alone_is_no_large_shift(shape, rows):
    rng = np.random.default_rng(0)
    learned = baseline(SHAPES[shape](rng, rows))
    assert max(psi(learned, SHAPES[shape](rng, 100)) for _ in range(30)) < 0.25
    assert psi(learned, SHAPES[shape](rng, 3000)) < 0.1


@pytest.mark.parametrize("shape", [name for name in SHAPES if name != "words"])
def test_a_move_is_seen_in_either_direction_and_rounding_is_not(shape):
    values = SHAPES[shape](np.random.default_rng(0), 3000)
    learned = baseline(values)
    assert min(psi(learned, values[:100] + move) for move in (-100, 100)) > 1
    assert psi(learned, values.astype(np.float32)) < 0.01


def test_a_shift_between_categories_of_one_group_is_seen():
    learned = baseline(list("aabb") * 250, rules=[streambin.Rule(categorical=True)])
    assert psi(learned, list("a" * 900 + "b" * 100)) == pytest.approx(0.4 * np.log(9))


@pytest.mark.parametrize("halflife", [None, 200, "auto"])
def test_the_learned_missing_rate_counts_empty_and_absent_fields_but_no_special_value(halflife):
    model = streambin.Discretizer(halflife=halflife, rules=[streambin.Rule("x", special=[-1])])
    for n in range(3000):
        rows = [{}, {"x": None}, {"x": -1}, *[{"x": n % 97 + (500 if n > 2000 else 0)}] * 7]
        model.learn_one(rows[n % 10] | {"z": 1}, n % 3 == 0)
    assert Baselines(view_of(model)).of("x").learned.missing == pytest.approx(0.2, abs=0.02)


def test_records_that_lack_a_usual_field_count_as_missing_it():
    values = np.arange(1000.0) % 10
    learned = baseline(values)
    assert psi(learned, values[:500], records=1000) == pytest.approx(
        psi(learned, [*values[:500], *[None] * 500])
    )
