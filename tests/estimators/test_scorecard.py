"""What a scorecard learns, and the invariants that it shares with every model."""

import collections
import copy
import datetime
import itertools
import math
import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from releases.recipes import rows
from river import datasets, evaluate, metrics
from sklearn.isotonic import IsotonicRegression
from support import as_batch, fed, labels, small_settings, values, weights

import streambin
from streambin import Discretizer, NaiveBayes, RecordError, Rule, Scorecard

words = st.sampled_from(["a", "b", "c", True, None])
mixed = st.lists(
    st.tuples(st.fixed_dictionaries({"u": values, 7: values, "word": words}), labels, weights), max_size=60
)
delays = st.sampled_from([None, 0, 3, 10**6])


def made(rule, n, features=3, seed=0, noise=0.0):
    rng = random.Random(seed)
    for t in range(n):
        x = {f"x{i}": rng.random() for i in range(features)}
        yield x, rule(t, *x.values()) ^ (rng.random() < noise), 1.0


def hits(model, stream, delay=1, notes=False):
    waiting, found = collections.deque(), []
    for x, y, _ in stream:
        found.append(model.predict_one(x) == y)
        waiting.append((x, y, {"note": model.note_one(x)} if notes else {}))
        if len(waiting) == delay:
            x, y, more = waiting.popleft()
            model.learn_one(x, y, **more)
    return np.array(found)


def crossed(n, seed=0):
    return made(lambda _, a, b, c: (a > 0.3) ^ (b > 0.35), n, seed=seed)


def in_runs(n):
    """The label keeps its value for some twenty rows, and a feature tells it four times in five."""
    rng, y = random.Random(1), False
    for _ in range(n):
        y ^= rng.random() < 0.05
        yield {"x": rng.gauss(1.7 * y, 1)}, y, 1.0


def in_turn(n):
    rng = random.Random(2)
    return [({"x": rng.gauss(t % 4, 0.5)}, t % 4, 1.0) for t in range(n)]


def test_it_nears_the_true_probabilities_though_features_repeat_each_other():
    rng = np.random.default_rng(0)
    a, b = rng.integers(3, size=(2, 20_000))
    truth = 1 / (1 + np.exp(1.5 - a - 0.5 * b))
    X, y = (
        pd.DataFrame({"a": a, "copy": a, "again": a, "b": np.array([*"xyz"])[b]}),
        rng.random(len(a)) < truth,
    )
    errors = []
    for model in (Scorecard(delay=10**6), NaiveBayes()):
        model.learn_many(X, y)
        errors.append(np.abs(model.predict_proba_many(X[:500])[True] - truth[:500]).mean())
    assert errors[0] < 0.03 < 0.1 < errors[1]


def test_it_beats_naive_bayes_on_many_classes():
    card, bayes = (
        evaluate.progressive_val_score(datasets.ImageSegments(), model, metrics.Accuracy()).get()
        for model in (Scorecard(), NaiveBayes())
    )
    assert card > bayes + 0.03


def test_pairs_find_an_interaction_and_stay_few():
    paired, plain = Scorecard(pairs=1), Scorecard(pairs=0)
    assert hits(paired, crossed(4000))[-1000:].mean() > 0.97
    assert hits(plain, crossed(4000))[-1000:].mean() < 0.8
    assert [
        key for key in paired.explain_one(dict.fromkeys(["x0", "x1", "x2"], 0.5)) if type(key) is tuple
    ] == [("x0", "x1")]


def test_it_follows_a_concept_that_flips():
    stream = made(lambda t, a, b, c: (a > 0.5) ^ (t >= 20_000), 21_000, noise=0.05)
    assert hits(Scorecard(), stream)[-700:].mean() > 0.9


def test_rows_without_labels_erase_nothing():
    model = fed(Scorecard(Discretizer(rules=[Rule(cuts=[0.3, 0.35])])), crossed(1500))
    before = model.table()
    assert fed(model, [(x, None, 1) for x, _, _ in crossed(3000)]).table() == before


def test_it_leans_on_the_last_labels_only_as_far_as_they_deserve():
    assert hits(Scorecard(delay=0), in_runs(6000))[2000:].mean() > 0.92
    alone = hits(NaiveBayes(), in_runs(6000), 200)[2000:].mean()
    assert hits(Scorecard(delay=0), in_runs(6000), 200)[2000:].mean() < alone - 0.15
    assert hits(Scorecard(delay=200), in_runs(6000), 200)[2000:].mean() > alone - 0.035
    assert hits(Scorecard(), in_runs(6000), 200, notes=True)[2000:].mean() > alone - 0.035


def test_without_a_hint_it_hedges():
    trusting, hedged = (hits(Scorecard(delay=d), in_turn(6000), 200)[2000:].mean() for d in (0, None))
    assert trusting < 0.1 < 0.2 < hedged
    assert hits(Scorecard(), in_turn(6000))[2000:].mean() > 0.93


def test_a_delay_is_counted_as_river_counts_it():
    stream = [row[:2] for row in in_turn(4000)]
    early, right, late = (
        evaluate.progressive_val_score(stream, Scorecard(delay=d), metrics.Accuracy(), delay=49).get()
        for d in (48, 49, 50)
    )
    assert right > max(early, late, 0.8) + 0.1


def test_a_split_bin_shares_its_counts_out_and_a_joined_one_adds_them():
    stream = [({"x": float(n % 4)}, n % 4 >= 2 + (n % 8 == 2) - (n % 24 == 1), 1) for n in range(960)]
    model = fed(Scorecard(Discretizer(max_bins=2)), stream)
    for most, size in [(4, 4), (2, 2), (30, 4)]:
        model.discretizer.max_bins = most
        counts = np.frombuffer(model._pack()[0]["card"]["counts"]).reshape(-1, 4, 3)[..., :2]
        expected = [list(one.class_counts.values()) for one in model.discretizer.bins("x")]
        assert len(expected) == size
        assert counts[1:-1, 0] == pytest.approx(np.array(expected), abs=1e-3)
        assert counts[1:, 1:].sum(axis=0)[0] == pytest.approx(counts[0, 1], rel=0.05)


def test_a_discretizer_that_has_learned_predicts_at_once():
    bins = fed(Discretizer(), made(lambda _, a, b, c: a > 0.6, 500))
    assert [Scorecard(bins).predict_one({"x0": a}) for a in (0.5, 0.7)] == [False, True]


def test_text_missing_and_special_values_each_get_points():
    kinds = [("a", 1.0), ("b", 1.0), ("b", None), ("b", -1.0), (None, 1.0)]
    stream = [({"word": word, "x": x}, y, 1) for y, (word, x) in enumerate(kinds)] * 200
    random.Random(0).shuffle(stream)
    model = fed(Scorecard(Discretizer(rules=[Rule("x", special=[-1])])), stream)
    assert [model.predict_one({"word": word, "x": x}) for word, x in kinds] == list(range(5))


def test_identifiers_times_and_unchosen_features_are_left_out():
    start = datetime.datetime(2024, 1, 1)
    stream = [
        (x | {"id": f"n{t}", "ts": str(start + datetime.timedelta(hours=t // 50)), "word": "ab"[y]}, y, w)
        for t, (x, y, w) in enumerate(crossed(400))
    ]
    timed = fed(Scorecard(Discretizer(halflife="1d", time="ts"), pairs=0), stream)
    assert set(timed.explain_one(stream[0][0])) == {None, "word", "x0", "x1", "x2"}
    assert list(fed(Scorecard(Discretizer(features=["x1"])), stream).explain_one(stream[0][0])) == [
        None,
        "x1",
    ]
    X, y, _ = as_batch(stream)
    batched = timed.clone()
    with pytest.raises(RecordError, match="the time 'ts'"):
        batched.learn_many(X.assign(ts=[*X["ts"][:-1], "soon"]), y)
    batched.learn_many(X, y)
    assert batched.to_bytes() == timed.to_bytes()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("trend", ["up", "down", "monotonic", "peak", "valley", "auto"])
def test_points_follow_a_trend_at_every_moment(trend, classes):
    # Given the second feature, the first one works against its own event rates.
    rng, sign = random.Random(3), -1 if trend in ("down", "valley") else 1
    model = Scorecard(Discretizer(event=1, rules=[Rule("x", trend=trend)]))
    turns = trend in ("peak", "valley", "auto")
    for t in range(3000):
        x = rng.random()
        level = sign * (1 - 4 * abs(x - 0.5) if turns else 2 * x - 1)
        z = level + rng.gauss(0, 0.5)
        y = 1 if 3 * z - level * (x > 0.7) + rng.gauss(0, 1) > 0 else rng.choice([0, 2][: classes - 1])
        model.learn_one({"x": x, "z": z}, y)
        if t % 250 == 249:
            edges = [*model.discretizer.cut_points["x"], 2.0]
            chances = np.array([model.predict_proba_one({"x": x, "z": 0.1})[1] for x in edges]) * sign
            steps = [
                up for up, _ in itertools.groupby(step > 0 for step in np.diff(chances) if abs(step) > 1e-12)
            ]
            assert steps in ([[], [True], [False], [True, False]] if turns else [[], [True]])
    assert len(edges) > 3


def test_a_trend_is_met_by_isotonic_regression():
    model = fed(
        Scorecard(Discretizer(rules=[Rule("x0", trend="up")])), made(lambda t, a, b, c: a + b > 1, 3000)
    )
    card, n = model._scorer.card, len(model.discretizer.bins("x0"))
    np.asarray(card.points)[1, :n, 0, 0] = np.random.default_rng(0).normal(size=n) * 3

    def points():
        return [row["points"] for row in model.table() if row["feature"] == "x0"][:n]

    ruled, card.signs[1] = points(), 0
    weight = np.asarray(card.fresh.table)[1, :n, 0, -1] + 1
    assert ruled != pytest.approx(points())
    assert ruled == pytest.approx(
        IsotonicRegression().fit_transform(range(n), points(), sample_weight=weight)
    )


@settings(max_examples=40)
@given(mixed, small_settings, delays, st.integers(0, 60))
def test_rows_batches_and_restores_give_the_same_bytes(stream, small, delay, stop):
    whole, parts = (Scorecard(Discretizer(**small), delay) for _ in range(2))
    for x, y, w in stream:
        before = whole.to_bytes()
        chances, _ = whole.predict_proba_one(x), (whole.note_one(x), whole.explain_one(x))
        assert whole.to_bytes() == before
        assert sum(chances.values()) == pytest.approx(float(bool(chances)))
        whole.learn_one(dict(reversed(x.items())), y, w)
    for part in filter(None, (stream[:stop], stream[stop:])):
        parts.learn_many(*as_batch(part))
        parts = streambin.from_bytes(parts.to_bytes())
    assert parts.to_bytes() == whole.to_bytes()


@pytest.mark.parametrize("delay", [None, 40, 700])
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
        ({"x": 0.5}, {"note": "text"}, "a note must be"),
        ({"x": 0.5}, {"note": b"\1" * 30}, "a note must be"),
        (dict.fromkeys(range(8000), 1.0), {}, "8,388,608 numbers"),
    ],
)
def test_a_bad_row_is_refused_and_changes_nothing(x, more, cause):
    model = fed(Scorecard(Discretizer(classes=["low", 1, False])), rows(0, 100))
    before, more = model.to_bytes(), {"y": 1} | more
    with pytest.raises(RecordError, match=cause):
        model.learn_one(x, **more)
    if "note" not in more:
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


def test_a_note_is_small_and_outlives_restores_new_names_and_drops():
    model, x = fed(Scorecard(), crossed(300)), {"x0": 0.1, "x1": 0.9, "x2": 0.5}
    note, first = model.note_one(x), Scorecard().note_one(x)
    assert len(note) < 50
    fed(model, [(x | {"new": 1.0}, "third", 1)])

    def after(start, **more):
        twin = copy.deepcopy(start)
        twin.learn_one(x | {"new": 1.0}, True, **more)
        return twin.to_bytes()

    assert len({after(model), after(model, note=note), after(model, note=first)}) == 3
    model.drop("x1")
    assert after(model, note=note) == after(model)


@settings(max_examples=100)
@given(st.data())
def test_a_forged_note_is_refused_or_safe(data):
    model, x = fed(Scorecard(), crossed(20)), {"x0": 0.1, "x1": 0.9}
    note = bytearray(model.note_one(x))
    note[data.draw(st.integers(0, len(note) - 1))] = data.draw(st.integers(0, 255))
    try:
        model.learn_one(x, True, note=bytes(note[: data.draw(st.sampled_from([None, None, 10, -1]))]))
    except RecordError:
        assert model.discretizer.n_rows == 20
    assert sum(model.predict_proba_one(x).values()) == pytest.approx(1)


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
            ({"x": rng.random(), "word": f"w{int(math.exp(9 * rng.random()))}"}, n % 2, 1)
            for n in range(3000)
        ]
        sizes.append((len(fed(model, stream).to_bytes()), model._raw_memory_usage))
    assert (np.array(sizes[-1]) < 1.15 * np.array(sizes[0])).all()
    assert sizes[0][1] > sizes[0][0]
