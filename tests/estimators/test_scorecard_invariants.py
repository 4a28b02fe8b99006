"""The invariants that a scorecard shares with every model."""

import math
import os
import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from card_streams import crossed, hits
from hypothesis import given, settings
from hypothesis import strategies as st
from releases.recipes import rows
from support import as_batch, fed, labels, small_settings, values, weights

import streambin
from streambin import Discretizer, RecordError, Rule, Scorecard

words = st.sampled_from(["a", "b", "c", True, None])
mixed = st.lists(
    st.tuples(st.fixed_dictionaries({"u": values, 7: values, "word": words}), labels, weights), max_size=60
)
delays = st.sampled_from([None, 0, 3, 10**6])


@settings(max_examples=40 if os.environ.get("CI") else 20)
@given(mixed, small_settings, delays, st.integers(0, 60))
def test_rows_batches_and_restores_give_the_same_bytes(stream, small, delay, stop):
    whole, parts = (Scorecard(Discretizer(**small), delay) for _ in range(2))
    for x, y, w in stream:
        before = whole.to_bytes()
        chances, _ = whole.predict_proba_one(x), whole.explain_one(x)
        assert whole.to_bytes() == before
        assert sum(chances.values()) == pytest.approx(float(bool(chances)))
        whole.learn_one(dict(reversed(x.items())), y, w)
    for part in filter(None, (stream[:stop], stream[stop:])):
        parts.learn_many(*as_batch(part))
        parts = streambin.from_bytes(parts.to_bytes())
    assert parts.to_bytes() == whole.to_bytes()


@pytest.mark.parametrize("delay", [None, 40, pytest.param(700, marks=pytest.mark.long)])
@pytest.mark.parametrize("halflife", [None, "auto"])
def test_restores_change_nothing_on_a_long_stream(delay, halflife):
    stream = [
        (x | {"word": "ab"[y] * (t % 3)}, 2 if t % 900 == 899 else y, w)
        for t, (x, y, w) in enumerate(crossed(2000))
    ]
    rules = [Rule("x2", trend="auto")]
    whole, broken = (
        Scorecard(Discretizer(halflife=halflife, event=True, rules=rules), delay) for _ in range(2)
    )
    for start in range(0, len(stream), 97):
        broken = pickle.loads(pickle.dumps(fed(broken, stream[start : start + 97])))
    assert broken.to_bytes() == fed(whole, stream).to_bytes()
    assert any(row["other_feature"] for row in whole.table())


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_is_predicted_as_its_rows_are(frame):
    stream = [({str(name): value for name, value in x.items()}, str(y), w) for x, y, w in rows(0, 700)]
    model, X = Scorecard(), frame([x for x, _, _ in stream])
    assert list(model.predict_many(X)) == [None] * 700
    model.learn_many(X, *as_batch(stream)[1:])
    assert model.to_bytes() == fed(Scorecard(), stream).to_bytes()
    expected = [list(model.predict_proba_one(x).values()) for x, _, _ in stream]
    assert model.predict_proba_many(X).to_numpy().tolist() == expected
    assert list(model.predict_many(X)) == [model.predict_one(x) for x, _, _ in stream]


def test_a_heavy_row_counts_for_more():
    light, heavy = (
        fed(Scorecard(), [({"x": 1.0}, n % 2, w if n % 2 else 1) for n in range(400)]) for w in (1, 9)
    )
    assert (
        np.mean([fed(heavy, [({"x": 1.0}, y, 9 if y else 1)]).predict_proba_one({})[1] for y in (0, 1)]) > 0.7
    )
    assert np.mean([fed(light, [({"x": 1.0}, y, 1)]).predict_proba_one({})[1] for y in (0, 1)]) < 0.6


@pytest.mark.parametrize(
    ("x", "more", "cause"),
    [
        ({"x": "text"}, {}, "is numeric"),
        ({"shade": ["a"]}, {}, "is categorical"),
        ({"new": 1.0}, {"y": ["list"]}, "a label"),
        ({"new": "a"}, {"y": "stranger"}, "not one of the classes"),
        ({"new": 1.0}, {"w": -1}, "a weight"),
        (dict.fromkeys(range(8000), 1.0), {}, "8,388,608 numbers"),
    ],
)
def test_a_bad_row_is_refused_and_changes_nothing(x, more, cause):
    model = fed(Scorecard(Discretizer(classes=["low", 1, False])), rows(0, 100))
    before, more = model.to_bytes(), {"y": 1} | more
    with pytest.raises(RecordError, match=cause):
        model.learn_one(x, **more)
    good = {"x": 0.5, "shade": "a"}
    with pytest.raises(RecordError, match=cause):
        model.learn_many(pd.DataFrame([good, good | x]), [1, more["y"]], [1, more.get("w", 1)])
    assert model.to_bytes() == before


def test_bad_arguments_are_refused():
    for given_, cause in [({"delay": -1}, "delay"), ({"delay": 1.5}, "delay"), ({"pairs": 257}, "pairs")]:
        with pytest.raises(ValueError, match=cause):
            Scorecard(**given_)
    with pytest.raises(ValueError, match="needs classes"):
        Scorecard(Discretizer("variance"))
    with pytest.raises(TypeError, match="cannot be joined"):
        Scorecard().merge(Scorecard())
    with pytest.raises(AttributeError, match="clone"):
        Scorecard().delay = 5


def test_a_drop_keeps_the_other_points():
    model = fed(Scorecard(), rows(0, 900))
    kept = [row for row in model.table() if not {row["feature"], row["other_feature"]} & {"gaps", "shade"}]
    model.drop(["gaps", "shade"])
    assert model.table() == kept
    model.drop(classes=["low"])
    assert [model.predict_one({"x": x}) for x in (0.5, 0.99)] == [1, False]
    restored = streambin.from_bytes(model.to_bytes())
    assert fed(restored, rows(1, 600)).to_bytes() == fed(model, rows(1, 600)).to_bytes()


def test_a_clone_is_empty_or_carries_on():
    model = fed(Scorecard(Discretizer(max_bins=5), delay=900, pairs=2), crossed(1500))
    assert model.clone().to_bytes() == Scorecard(Discretizer(max_bins=5), delay=900, pairs=2).to_bytes()
    assert model.clone(include_attributes=True).to_bytes() == model.to_bytes()
    changed = model.clone({"delay": 2, "discretizer": Discretizer(max_bins=2)}, include_attributes=True)
    assert (changed.delay, len(changed.discretizer.bins("x0")), model.discretizer.max_bins) == (2, 2, 5)
    assert hits(changed, crossed(500, 1)).mean() > 0.9


def test_memory_does_not_grow_with_rows():
    rng, sizes = random.Random(0), []
    model = Scorecard(Discretizer(rules=[Rule("x", cuts=[0.5])]))
    for _ in range(4):
        stream = [
            ({"x": rng.random(), "word": f"w{int(math.exp(5 * rng.random()))}"}, n % 2, 1)
            for n in range(3000)
        ]
        sizes.append((len(fed(model, stream).to_bytes()), model._raw_memory_usage))
    assert (np.array(sizes[-1]) < 1.15 * np.array(sizes[0])).all()
    assert sizes[0][1] > sizes[0][0]
