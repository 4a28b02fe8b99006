"""The figures and options of `streambin compare` that choose between methods and half-lives."""

import json

import numpy as np
import pandas as pd
import pytest
from river import evaluate, metrics, naive_bayes

import streambin
from streambin.reports import trials

sklearn = pytest.importorskip("sklearn.metrics")


@pytest.fixture
def compare(folder, command):
    def compare(frame, *flags, text=False, status=0):
        frame.to_csv("data.csv", index=False)
        if not text:
            flags = *flags, "--json"
        result = command("compare", "data.csv", "--target", "y", *flags, status=status)
        if status:
            return result.err
        return result.out if text else json.loads(result.out)

    return compare


def data(classes, rows=150):
    rng = np.random.default_rng(0)
    y = np.r_[range(classes), rng.integers(classes, size=rows - classes)]
    return pd.DataFrame(
        {"a": (y + rng.normal(size=rows)).round(1), "b": rng.integers(9, size=rows) / 2, "y": y}
    )


def pairs(frame):
    return list(zip(frame[["a", "b"]].to_dict("records"), frame.y.tolist(), strict=True))


@pytest.mark.parametrize("classes", [2, 4])
def test_log_loss_and_auc_are_scikit_learns(compare, classes):
    frame = data(classes)
    found = compare(frame, "--method", "quantile")
    models = streambin.NaiveBayes(streambin.Discretizer("quantile")), naive_bayes.GaussianNB()
    for score, model in zip((found["methods"][0], found["baselines"][0]), models, strict=True):
        chances = []
        for x, y in pairs(frame):
            chances.append([model.predict_proba_one(x).get(c, 0.0) for c in range(classes)])
            model.learn_one(x, y)
        p, y = np.array(chances[1:]), frame.y[1:]
        assert score["auc"] == pytest.approx(
            sklearn.roc_auc_score(y, p if classes > 2 else p[:, 1], multi_class="ovr")
        )
        # scikit-learn's own floor is the float's epsilon.
        assert score["log_loss"] == pytest.approx(sklearn.log_loss(y, p.clip(1e-15, 1)))


def test_the_auc_of_many_classes_is_that_of_the_commonest(compare, monkeypatch):
    monkeypatch.setattr(trials, "MAX_RANKED", 1)
    frame = pd.DataFrame({"a": [0.0, 0, 1, 1] * 100, "y": list("xxyz") * 100})
    assert compare(frame, "--method", "uniform")["methods"][0]["auc"] > 0.98


def test_the_information_value_of_two_classes_is_that_of_a_recounted_table(compare):
    frame = data(2)
    frame.loc[(frame.y == 1) & (frame.index % 3 == 0), "b"] = np.nan
    model = streambin.Discretizer()
    model.learn_many(frame[["a", "b"]], frame.y)
    model.recount(frame[["a", "b"]], frame.y)
    wanted = sum(row["iv"] for row in model.table()) / 2
    assert compare(frame, "--method", "camna")["methods"][0]["iv"] == pytest.approx(wanted)


def test_the_information_value_of_three_classes_by_hand(compare):
    counts = {(0, "x"): 600, (1, "x"): 200, (0, "y"): 400, (1, "y"): 400, (0, "z"): 200, (1, "z"): 600}
    frame = pd.DataFrame([key for key, n in counts.items() for _ in range(n)], columns=["a", "y"])
    [score] = compare(frame.sample(frac=1, random_state=0), "--method", "uniform")["methods"]
    of_x = (0.75 - 0.375) * np.log(0.75 / 0.375) + (0.25 - 0.625) * np.log(0.25 / 0.625)
    assert score["iv"] == pytest.approx((of_x + 0 + of_x) / 3, rel=0.005)


@pytest.mark.parametrize("delay", [1, 2, 50])
def test_a_delay_is_rivers(compare, delay):
    frame = data(3)
    found = compare(frame, "--method", "camna", "--delay", delay)
    for score, model in (
        (found["methods"][0], streambin.NaiveBayes()),
        (found["baselines"][0], naive_bayes.GaussianNB()),
    ):
        wanted = evaluate.progressive_val_score(pairs(frame), model, metrics.Accuracy(), delay=delay)
        assert score["accuracy"] == pytest.approx(wanted.get())
    assert found["baselines"][1]["accuracy"] == pytest.approx(
        (frame.y == frame.y.shift(delay))[delay:].mean()
    )
    assert found["methods"][0]["bins"] == compare(frame, "--method", "camna")["methods"][0]["bins"]


@pytest.mark.parametrize(
    ("by", "key", "sign"), [("Log_Loss", "log_loss", 1), ("AUC", "auc", -1), ("iv", "iv", -1)]
)
def test_the_best_comes_first(compare, by, key, sign):
    figures = [sign * one[key] for one in compare(data(2, 80), "--by", by)["methods"]]
    assert figures == sorted(figures)
    assert figures[0] < figures[-1]


def test_a_winner_that_only_guesses_the_majority_is_pointed_out(compare):
    rng = np.random.default_rng(0)
    a = rng.normal(size=1000)
    weak = pd.DataFrame({"a": a, "y": rng.random(1000) < 0.02 * np.exp(a / 2)})
    text = compare(weak, "--method", "mdlp,quantile", text=True)
    assert "only guesses the majority class" in text
    assert "--by log-loss" in text
    found = compare(weak, "--method", "mdlp")
    assert found["methods"][0]["guesses_majority"]
    assert found["majority"] == pytest.approx(1 - weak.y[1:].mean())
    assert "guesses the majority" not in compare(weak.assign(y=a > 2), "--method", "camna", text=True)


def test_a_winner_among_many_classes_may_be_seldom_right_and_still_beat_the_majority(compare):
    y = [1 if n % 25 == 24 else 0 if n % 10 == 0 else 2 + n % 47 for n in range(800)]
    found = compare(pd.DataFrame({"a": [int(label == 1) for label in y], "y": y}), "--method", "uniform")
    assert found["methods"][0]["accuracy"] > found["majority"] + 0.03
    assert not found["methods"][0]["guesses_majority"]


def test_half_lives_are_compared_on_one_method(compare):
    frame = data(2, 800)
    frame.loc[400:, "y"] = 1 - frame.y
    found = compare(frame, "--halflives", "none, 100,100000")["methods"]
    assert (found[0]["method"], found[0]["halflife"]) == ("camna", 100)
    assert {one["halflife"] for one in found} == {None, 100, 100000}
    alone = compare(frame, "--halflife", 100, "--method", "camna")["methods"][0]
    assert found[0] | {"seconds": 0} == alone | {"seconds": 0}
    lines = compare(frame[:100], "--halflives", "none,100", "--method", "caim,mdlp", text=True).splitlines()
    assert {tuple(line.split()[:2]) for line in lines[2:6]} == {
        (a, b) for a in ("caim", "mdlp") for b in ("none", "100")
    }


def test_half_lives_in_time_and_the_automatic_one(compare, command):
    frame = data(2, 700)
    frame.loc[350:, "y"] = 1 - frame.y
    frame["When"] = pd.date_range("2025-01-01", periods=len(frame), freq="h")
    found = compare(frame, "--halflives", "none,AUTO,48,2 days", "--time", "when", "--by", "log-loss")
    losses = {one["halflife"]: one["log_loss"] for one in found["methods"]}
    assert found["features"] == ["a", "b"]
    assert losses["2d"] == pytest.approx(losses[48], rel=0.05)
    assert max(losses["auto"], losses["2d"]) < losses[None]
    assert "--time" in compare(frame, "--halflives", "2d", status=1)
    assert not command("compare", "data.csv", "--target", "y", "--time", "When", "--method", "camna").err


@pytest.mark.parametrize("delay", [0, 30])
def test_a_scorecard_is_told_the_delay(compare, delay):
    frame, model, guesses = data(3), streambin.Scorecard(delay=delay), []
    rows = pairs(frame)
    for n, (x, y) in enumerate(rows):
        if delay and n >= delay:
            model.learn_one(*rows[n - delay])
        guesses.append(model.predict_proba_one(x))
        if not delay:
            model.learn_one(x, y)
    chances = [max(p.get(y, 0), 1e-15) for p, y in zip(guesses, frame.y, strict=True) if p]
    [score] = compare(frame, "--model", "scorecard", "--method", "camna-fine", "--delay", delay)["methods"]
    assert score["log_loss"] == pytest.approx(-np.log(chances).mean())


def test_the_first_five_columns_are_the_releases(compare):
    header = compare(data(2, 50), text=True).splitlines()[1]
    assert header.split()[:5] == ["method", "bins", "inconsistency", "accuracy", "seconds"]


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--delay", 50], 1, "no label comes in time"),
        (["--delay", "1h"], 2, "whole number"),
        (["--halflives", "none,soon"], 2, "--halflives"),
        (["--halflives", "0"], 2, "--halflives"),
        (["--halflives", "5", "--halflife", "6"], 1, "cannot both"),
        (["--method", "camna,best"], 2, "must be some of"),
        (["--by", "f1"], 2, "log-loss"),
        (["--event", "bad"], 1, "no row has the event"),
        (["--categorical", "c"], 1, "a rule"),
    ],
)
def test_wrong_choices_are_named(compare, flags, status, words):
    assert words in compare(data(2, 50), *flags, status=status)


@pytest.mark.parametrize("model", ["naive-bayes", "scorecard"])
def test_rules_and_text_columns_are_those_of_a_model_in_python(folder, compare, model):
    frame = data(3)
    frame["job"] = np.where(frame.index % 5, frame.y.map({0: "cook", 1: "nurse", 2: "cook"}), "pilot")
    frame.loc[::7, "job"], frame.loc[::9, "b"] = None, -1
    (folder / "rules.toml").write_text('[[rule]]\nfeatures = "b"\nspecial = [-1]\n')
    flags = "--rules rules.toml --trend auto --categorical auto --event 1 --method camna --model"
    found = compare(frame.assign(id=[f"k{n}" for n in frame.index]), *flags.split(), model)
    rules = [streambin.Rule(trend="auto", categorical="auto"), streambin.Rule("b", special=[-1])]
    bins, X, chances = streambin.Discretizer(event=1, rules=rules), frame[["a", "b", "job"]], []
    classifier = (streambin.Scorecard if model == "scorecard" else streambin.NaiveBayes)(bins)
    for x, y in zip(X.to_dict("records"), frame.y.tolist(), strict=True):
        chances.append(classifier.predict_proba_one(x).get(1, 0.0))
        classifier.learn_one(x, y)
    bins.recount(X, frame.y)
    [score] = found["methods"]
    assert found["features"] == ["a", "b", "job"]
    assert score["auc"] == pytest.approx(sklearn.roc_auc_score(frame.y[1:] == 1, chances[1:]))
    assert score["iv"] == pytest.approx(sum(row["iv"] for row in bins.table()) / 3)
    assert score["bins"] == pytest.approx(sum(row["id"] >= 0 for row in bins.table()) / 3)
