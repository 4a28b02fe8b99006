"""Categorical features."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.preprocessing import TargetEncoder
from support import fed, long, memory_of, trained

import streambin
from streambin import Discretizer, NaiveBayes, RecordError, Rule

GROUPED, AUTO = {"rules": [Rule(categorical=True)]}, {"rules": [Rule(categorical="auto")]}


def groups(d):
    return [set(b.values) for b in d.bins("x") if b.id >= 0]


def sample(n=6000, seed=0):
    rng = np.random.default_rng(seed)
    k = rng.integers(12, size=n)
    return np.array(list("abcdefghijkl"))[k], k % 3, rng


@pytest.mark.parametrize("target", ["two classes", "three classes", "a number"])
def test_categories_are_grouped_by_their_outcomes(target):
    x, kind, rng = sample()
    y = {
        "two classes": rng.random(len(x)) < 0.1 + 0.4 * kind,
        "three classes": np.where(rng.random(len(x)) < 0.6, kind, rng.integers(3, size=len(x))),
        "a number": kind + rng.normal(size=len(x)),
    }[target]
    d = trained(x, y, method="variance" if target == "a number" else "camna", **GROUPED)
    assert sorted(groups(d), key=min) == [set("adgj"), set("behk"), set("cfil")]
    assert d.cut_points == {}


def branches(count, rows, zipf, effect, draw, seed=0):
    """Return rows to learn and rows to hold out. `draw` turns each row's effects into a target."""
    rng = np.random.default_rng(seed)
    sizes = 1 / np.arange(1, count + 1) ** zipf
    k = rng.choice(count, rows + 20_000, p=sizes / sizes.sum())
    X, y = pd.DataFrame({"x": [f"b{n}" for n in k]}), draw(rng.normal(0, effect, (count, 3))[k], rng)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def events(effects, rng):
    return effects[:, 0] + rng.logistic(size=len(effects)) > 1.5


def amounts(effects, rng):
    return 1e6 + effects[:, 0] + rng.normal(size=len(effects))


def kinds(effects, rng):
    return (effects + rng.gumbel(size=effects.shape)).argmax(axis=1)


SIZES = [(100, 30_000, 0), (200, 30_000, 0), (1000, 30_000, 0), (1000, 30_000, 1), (3000, 12_000, 0)]


@pytest.mark.parametrize("size", SIZES)
def test_weights_of_evidence_rank_new_rows_as_a_target_encoder_does(size):
    X, y, new, truth = branches(*size, 1, events)
    d = Discretizer(output="woe", **AUTO)
    d.learn_many(X, y)
    best = roc_auc_score(truth, TargetEncoder().fit(X, y).transform(new)[:, 0])
    assert roc_auc_score(truth, -d.transform_many(new).x) > best - 0.01
    d.refresh()
    rates = [b.class_counts[True] / b.weight for b in d.bins("x") if b.id >= 0]
    assert rates == sorted(set(rates))


@pytest.mark.parametrize("size", SIZES[1:4])
def test_mean_targets_explain_new_rows_as_a_target_encoder_does(size):
    X, y, new, truth = branches(*size, 0.7, amounts)
    d = Discretizer("variance", output="mean", **AUTO)
    d.learn_many(X, y)
    best = r2_score(truth, TargetEncoder(target_type="continuous").fit(X, y).transform(new)[:, 0])
    assert r2_score(truth, d.transform_many(new).x) > best - 0.01


@pytest.mark.parametrize("size", SIZES[1:4])
def test_groups_of_three_classes_rank_new_rows_as_a_target_encoder_does(size):
    X, y, new, truth = branches(*size, 0.6, kinds)
    model = NaiveBayes(Discretizer(**AUTO))
    model.learn_many(X, y)
    ours, theirs = model.predict_proba_many(new), TargetEncoder().fit(X, y).transform(new)
    gaps = [roc_auc_score(truth == c, theirs[:, c]) - roc_auc_score(truth == c, ours[c]) for c in range(3)]
    assert np.mean(gaps) < 0.01


def test_with_many_classes_most_categories_keep_their_id_through_a_refresh():
    X, y, new, truth = branches(200, 20_000, 0, 1, kinds)
    d = trained(X.x, y, **AUTO)
    before = d.transform_many(new).x
    d.learn_many(new[:2000], truth[:2000])
    d.refresh()
    assert (d.transform_many(new).x == before).mean() > 0.75


@pytest.mark.long
@pytest.mark.parametrize("draw", [events, amounts, kinds])
@pytest.mark.parametrize("halflife", [None, 2000])
def test_categories_of_pure_noise_are_one_group(draw, halflife):
    found = []
    for seed, (count, zipf) in enumerate(
        [(5, 0), (40, 0), (40, 1), (300, 0), (300, 1), (2000, 0), (2000, 1)]
    ):
        X, y, _, _ = branches(count, 6000, zipf, 0, draw, seed)
        method = "variance" if draw is amounts else "camna"
        found.append(len(groups(trained(X.x, y, method=method, halflife=halflife, **AUTO))))
    assert sum(found) <= len(found) + 1


def test_a_lone_risky_category_among_many_alike_is_soon_apart():
    rng = np.random.default_rng(0)
    x = np.char.add("m", rng.integers(1000, size=42_500).astype(str))
    y = rng.random(len(x)) < 0.005
    x[40_000:40_200:25], y[40_000:40_200:25] = "new", True
    d = Discretizer(**AUTO)
    d.learn_many(pd.DataFrame({"x": x}), y)
    assert groups(d)[1:] == [{"new"}]


@pytest.mark.parametrize("draw", [events, amounts, kinds])
def test_groups_keep_to_the_least_share_and_the_most_bins(draw):
    X, y, _, _ = branches(300, 10_000, 1, 2, draw)
    method = "variance" if draw is amounts else "camna"
    for rule, least, most in (Rule(min_share=0.2), 2000, 5), (Rule(max_bins=3), 1, 3):
        d = trained(X.x, y, method=method, rules=[Rule(categorical=True), rule])
        weights = [b.weight for b in d.bins("x") if b.id >= 0]
        assert 2 < len(weights) <= most
        assert min(weights) >= least


def test_ids_stay_with_their_groups():
    x, kind, rng = sample()
    y = rng.random(len(x)) < 0.1 + 0.4 * kind
    d, frame = trained(x[:2000], y[:2000], **GROUPED), pd.DataFrame({"x": list("abc")})
    before = d.transform_many(frame).x.tolist()
    d.learn_many(pd.DataFrame({"x": [*x[2000:], *"z" * 900]}), [*y[2000:], *[True] * 900])
    d.refresh()
    assert groups(d)[-1] == {"z"}
    assert d.transform_many(frame).x.tolist() == before


def test_rare_unseen_missing_and_special_values_have_bins_of_their_own():
    x, y = [*"ab" * 400, "odd", None, "?", "w" * 2000], [0, 1] * 400 + [1] * 4
    d = trained(x, y, output="interval", rules=[Rule(categorical=True, special=["?"])])
    asked = ["a", "b", "odd", "new", "w" * 2000, None, "?"]
    assert [d.transform_one({"x": v})["x"] for v in asked] == [
        "{'a'}",
        "{'b'}",
        *["other"] * 3,
        "missing",
        "'?'",
    ]
    assert [(b.id, b.weight) for b in d.bins("x")[2:]] == [(-2, 2), (-3, 1)]


def test_codes_are_the_same_whatever_their_type():
    d = fed(Discretizer(**GROUPED), [({"x": x}, x == 2, 9) for x in (1, 2.0, np.int8(2), "1", True)])
    d.refresh()
    assert {(type(c.category), c.category, c.weight) for c in d.centroids("x")} == {
        (int, 1, 18),
        (int, 2, 18),
        (bool, True, 9),
    }
    with pytest.raises(RecordError, match="must hold text, booleans or numbers"):
        d.learn_one({"x": [1]}, True)


@pytest.mark.parametrize("parts", [6, long(20)])
def test_endless_distinct_values_take_bounded_memory_and_hide_no_frequent_one(parts):
    rng, d, peaks = np.random.default_rng(0), Discretizer(**GROUPED), []
    for part in range(parts):
        frequent = rng.choice(["early", "both"] if part < parts / 2 else ["both", "late"], 10_000)
        x = np.where(
            rng.random(10_000) < 0.05, frequent, np.arange(part * 10_000, (part + 1) * 10_000).astype(str)
        )
        d.learn_many(pd.DataFrame({"x": x}), x == "late")
        if part in (1, parts - 1):
            peaks.append((memory_of(d), len(d.to_bytes())))
    d.refresh()
    assert groups(d) == [{"early", "both"}, {"late"}]
    assert np.all(np.array(peaks[1]) < 1.5 * np.array(peaks[0]))
    assert sum(b.weight for b in d.bins("x")) == parts * 10_000


@pytest.mark.long
def test_the_few_that_are_tracked_of_an_endless_tail_are_rare():
    d = trained(["common" if n % 3 == 0 else f"v{n}" for n in range(30_000)], **GROUPED)
    assert groups(d) == [{"common"}]


def test_row_by_row_the_names_of_categories_are_forgotten_too():
    d = fed(
        Discretizer(rules=[Rule(categorical=True, max_categories=100)]),
        [({"x": f"v{n}"}, n % 2, 1) for n in range(2000)],
    )
    before = memory_of(d)
    assert memory_of(fed(d, [({"x": f"w{n}"}, n % 2, 1) for n in range(20_000)])) < 3 * before


def test_auto_groups_text_and_booleans_but_no_identifier_or_number():
    X = pd.DataFrame(
        {
            "id": [f"c{n}" for n in range(400)],
            "job": list("abcd") * 100,
            "flag": [True, False] * 200,
            "n": [1, 2] * 200,
        }
    )
    X.loc[:9, "job"] = None
    d = Discretizer(output="interval", **AUTO)
    d.learn_many(X, [0, 1] * 200)
    d = streambin.from_bytes(d.to_bytes())
    expected = {"id": "c11", "job": "{'b', 'd'}", "flag": "{False}", "n": "(1.5, inf)"}
    assert d.transform_one(X.iloc[11].to_dict()) == d.transform_many(X).iloc[11].to_dict() == expected
    assert d.missing_bin("job").weight == 10


def test_naive_bayes_reads_the_groups():
    x, kind, _ = sample(900)
    model = NaiveBayes(Discretizer(**GROUPED))
    model.learn_many(frame := pd.DataFrame({"x": x}), kind)
    assert model.predict_many(frame).tolist() == [model.predict_one({"x": v}) for v in x] == kind.tolist()


def test_text_in_one_model_and_numbers_in_the_other_do_not_merge():
    with pytest.raises(ValueError, match="categorical in one model and numeric in the other"):
        trained(["a"], [0], **AUTO).merge(trained([1.0], [0], **AUTO))
