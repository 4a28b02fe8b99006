"""What a scorecard learns."""

import datetime
import hashlib
import itertools
import random

import msgpack
import numpy as np
import pandas as pd
import pytest
from card_streams import crossed, hits, made
from river import datasets, evaluate, metrics
from sklearn.isotonic import IsotonicRegression
from support import as_batch, fed

import streambin
from streambin import Discretizer, NaiveBayes, RecordError, Rule, Scorecard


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
    for model in (Scorecard(), NaiveBayes()):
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
    assert hits(Scorecard(), in_runs(6000), 200)[2000:].mean() > alone - 0.035


def test_without_a_delay_late_labels_cannot_mislead_it():
    trusting, steady = (hits(Scorecard(delay=d), in_turn(6000), 200)[2000:].mean() for d in (0, None))
    assert trusting < 0.1 < 0.7 < steady


def test_short_memories_are_in_predictions_and_their_explanations_but_in_no_table():
    quick, steady = (fed(Scorecard(delay=delay), in_runs(3000)) for delay in (0, None))
    assert quick.table() == steady.table()
    assert quick.to_sql("sqlite") == steady.to_sql("sqlite")
    chance, usual = (card.predict_proba_one({"x": 0.8})[True] for card in (quick, steady))
    assert abs(chance - usual) > 0.2
    assert sum(quick.explain_one({"x": 0.8}, True).values()) == pytest.approx(np.log(chance / (1 - chance)))


def test_a_frozen_run_leaves_the_short_memories_out(tmp_path):
    quick, steady = (fed(Scorecard(delay=delay), in_runs(3000)) for delay in (0, None))
    quick.save(tmp_path / "card.bin")
    rows, outputs = [{"x": x / 4} for x in range(8)], []
    streambin.run(rows, outputs.append, state=tmp_path / "card.bin", frozen=True)
    assert [output["prediction"] for output in outputs] == list(map(steady.predict_one, rows))
    assert list(map(quick.predict_one, rows)) != list(map(steady.predict_one, rows))


def test_a_delay_is_counted_as_river_counts_it():
    stream = [row[:2] for row in in_turn(4000)]
    early, right, late = (
        evaluate.progressive_val_score(stream, Scorecard(delay=d), metrics.Accuracy(), delay=49).get()
        for d in (48, 49, 50)
    )
    assert right > max(early, late, 0.8) + 0.1


def test_a_split_bin_shares_its_counts_out_and_a_joined_one_adds_them():
    stream = [({"x": float(n % 4)}, n % 4 >= 2 + (n % 8 == 2) - (n % 24 == 1), 1) for n in range(960)]
    model = fed(Scorecard(Discretizer(max_bins=2), delay=0), stream)
    for most, size in [(4, 4), (2, 2), (30, 4)]:
        model.discretizer.max_bins = most
        card = msgpack.unpackb(msgpack.unpackb(model.to_bytes())["body"])["card"]
        counts = np.frombuffer(card["counts"]).reshape(-1, 3)[:, :2]
        expected = [list(one.class_counts.values()) for one in model.discretizer.bins("x")]
        assert len(expected) == size
        assert counts[1:-1] == pytest.approx(np.array(expected), abs=1e-3)
        recent = np.frombuffer(card["short"]["counts"]).reshape(-1, 3, 3)[:, 0, :2]
        assert recent[1:].sum(axis=0) == pytest.approx(recent[0], rel=0.05)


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
    envelope = msgpack.unpackb(model.to_bytes())
    body, n = msgpack.unpackb(envelope["body"]), len(model.discretizer.bins("x0"))
    card = body["card"]
    # The base has one bin, and those of x0 follow it. Noise in their points breaks the trend.
    noisy = np.frombuffer(card["points"]).reshape(-1, 2, 2).copy()
    noisy[1 : 1 + n, 0, 0] = np.random.default_rng(0).normal(size=n) * 3
    weight = np.frombuffer(card["counts"]).reshape(-1, 3)[1 : 1 + n, -1] + 1

    def points(signs):
        packed = msgpack.packb(body | {"card": card | {"points": noisy.tobytes(), "signs": signs}})
        data = msgpack.packb(envelope | {"checksum": hashlib.sha256(packed).digest(), "body": packed})
        return [row["points"] for row in streambin.from_bytes(data).table() if row["feature"] == "x0"][:n]

    ruled, free = points(card["signs"]), points(bytes(len(card["signs"])))
    assert ruled != pytest.approx(free)
    assert ruled == pytest.approx(IsotonicRegression().fit_transform(range(n), free, sample_weight=weight))
