"""`check` of a classifier's score, by the command and in Python."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score

import streambin
import streambin.sklearn
from streambin import cli

FEATURES = ["age", "job"]


def loans(seed, n=1500, older=0):
    rng = np.random.default_rng(seed)
    age, job = rng.integers(20, 70, n) + older, rng.choice(list("abcd"), n)
    bad = rng.random(n) < special.expit((30 - age) / 12 + (job == "a"))
    opened = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 91, n), "D")
    return pd.DataFrame({"age": age, "job": job, "bad": bad.astype(int), "opened": opened})


OLD, NEW = loans(0), loans(1, older=4)


@pytest.fixture(scope="module")
def fitted():
    return streambin.sklearn.Scorecard().fit(OLD[FEATURES], OLD.bad)


@pytest.fixture
def card(fitted):
    return streambin.from_bytes(fitted.model_.to_bytes())


@pytest.fixture
def check(card, command):
    card.save("card.bin")

    def run(rows, *flags, status=0):
        rows.to_csv("new.csv", index=False, date_format="%d/%m/%Y")
        return command("check", "card.bin", "new.csv", "--target", "bad", *flags, status=status)

    return run


def chances(model, rows, label=1):
    return model.predict_proba_many(rows[FEATURES])[label].to_numpy()


def assert_figures(found, p, y):
    assert found["n_rows"] == len(y)
    assert found["gini"] == pytest.approx(2 * roc_auc_score(y, p) - 1)
    assert found["ks"] == pytest.approx(stats.ks_2samp(p[y == 1], p[y == 0]).statistic)
    assert (found["predicted"], found["event_rate"]) == pytest.approx((p.mean(), y.mean()))


def test_figures_bands_and_months(card, check):
    score = json.loads(check(NEW, "--json", "--time", "Opened").out)["score"]
    edges, shares = [band["high"] for band in score["bands"]], []
    for side, rows in ("then", OLD), ("now", NEW):
        p = chances(card, rows)
        assert_figures(score[side], p, rows.bad)
        bands = rows.assign(p=p).groupby(np.searchsorted(edges, p))
        for key, wanted in (
            ("count", bands.size()),
            ("predicted", bands.p.mean()),
            ("event_rate", bands.bad.mean()),
        ):
            assert [band[f"{key}_{side}"] for band in score["bands"]] == pytest.approx(list(wanted))
        shares.append(bands.size() / len(rows))
    assert score["now"]["psi"] == pytest.approx(stats.entropy(*shares) + stats.entropy(*shares[::-1]))
    assert [one["month"] for one in score["months"]] == ["2024-01", "2024-02", "2024-03"]
    for found, (_, rows) in zip(score["months"], NEW.groupby(NEW.opened.dt.month), strict=True):
        assert_figures(found, chances(card, rows), rows.bad)


def test_python_finds_what_the_command_does(fitted, card, check):
    printed, as_json = (check(NEW, "--time", "opened", *more).out for more in ([], ["--json"]))
    for found in card.check(NEW, "bad", time="opened"), fitted.check(NEW[FEATURES], NEW.bad, time=NEW.opened):
        assert found == json.loads(as_json)
        assert f"{found}\n" == printed


def test_a_whole_weight_is_so_many_rows_and_the_scale_of_others_means_nothing(card, check):
    rows = NEW.assign(w=np.arange(len(NEW)) % 4)

    def figures(found):
        now = [value for key, value in found["score"]["now"].items() if key not in ("n_rows", "labelled")]
        each = [one[key] for one in found["features"] for key in ("psi", "iv_now")]
        return [*now, *each, found["labels"]["p_value"]]

    weighted = json.loads(check(rows, "--json", "--weight", "w").out)
    assert figures(weighted) == pytest.approx(figures(card.check(rows.loc[rows.index.repeat(rows.w)], "bad")))
    small, large = (card.check(rows, "bad", rows.w * factor) for factor in (0.001, 1000.1))
    assert figures(small) == pytest.approx(figures(large))
    gini = 2 * roc_auc_score(rows.bad, chances(card, rows), sample_weight=rows.w) - 1
    assert small["score"]["now"]["gini"] == pytest.approx(gini)


def test_shuffled_labels_are_plain_to_see_and_fail(check, capfd):
    healthy = check(loans(2), "--min-gini", "0.4").out
    assert "better than chance" in healthy
    assert not any(alarm in healthy for alarm in ("CHANCE", "GONE", "BROKEN", "TOO", "SHIFTED", "WORSE"))
    NEW.assign(bad=NEW.bad.to_numpy()[::-1]).to_csv("new.csv", index=False)
    assert cli.main(["check", "card.bin", "new.csv", "--target", "bad", "--min-gini", "0.4"]) == 3
    shuffled = capfd.readouterr()
    assert "NO BETTER THAN CHANCE" in shuffled.out
    assert "GONE" in shuffled.out
    assert "below 0.4" in shuffled.err


def test_other_failures_are_named(card):
    assert "THE WRONG WAY ROUND" in str(card.check(NEW, 1 - NEW.bad))
    assert "TOO LOW" in str(card.check(NEW, "bad", 1 + NEW.bad))
    assert "The scores have SHIFTED" in str(card.check(loans(3, older=20)))
    assert "too few" in str(card.check(NEW[:25], "bad"))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (NEW.drop(columns="bad"), "have no labels"),
        (NEW.assign(bad=None), "have no labels"),
        (NEW.assign(bad=0), "no labelled row has the label 1"),
        (NEW.assign(bad=1), "every labelled row has the label 1"),
        (NEW.assign(bad=NEW.bad.map({0: "no", 1: "yes"})), "as the state learned them, as 0, 1"),
        (NEW.assign(bad=NEW.bad.map({0: "no", 1: "1"})), "never learned the label"),
        (NEW.assign(bad=NEW.bad.where(NEW.index % 9 > 0, 2)), "never learned the label of 167 rows: 2"),
    ],
)
def test_a_gini_that_cannot_be_told_is_no_pass(check, rows, cause):
    assert cause in check(rows, "--min-gini", "-1", status=1).err


def test_flags_that_cannot_be_met(card, check, command):
    assert "did you mean 'opened'" in check(NEW, "--time", "opend", status=1).err.lower()
    assert "a feature" in check(NEW, "--time", "age", status=1).err
    assert "needs its year" in check(NEW.assign(opened=3), "--time", "opened", status=1).err
    assert "scored WITHOUT job" in check(NEW, "--ignore", "job").out
    card.discretizer.save("card.bin")
    assert "only bins" in check(NEW, "--min-gini", "0", status=1).err


@pytest.mark.parametrize("months", [NEW.opened.dt.to_period("M"), 202400 + NEW.opened.dt.month])
def test_a_column_of_months_with_gaps(card, check, months):
    rows = NEW[:200].assign(opened=months.where(NEW.index % 10 > 0))
    rows = rows.assign(opened=rows.opened.astype(object))
    for found in card.check(rows, time="opened"), json.loads(check(rows, "--time", "opened", "--json").out):
        assert [one["month"] for one in found["score"]["months"]] == ["2024-01", "2024-02", "2024-03", None]
        assert found["score"]["months"][-1]["n_rows"] == 20


def test_a_card_from_python_asks_for_the_target(command, check):
    assert "pass --target" not in check(NEW).err
    assert "pass --target" in command("check", "card.bin", "new.csv").err


def test_the_other_class_as_the_event(card, check):
    score = json.loads(check(OLD, "--json", "--event", "0").out)["score"]
    assert score["now"]["psi"] == pytest.approx(0)
    assert_figures(score["then"], chances(card, OLD, 0), 1 - OLD.bad)
    assert_figures(score["now"], chances(card, OLD, 0), 1 - OLD.bad)


@pytest.mark.parametrize(
    "change", [lambda card: card.learn_many(NEW[FEATURES][:3], NEW.bad[:3]), lambda card: card.drop(["job"])]
)
def test_a_card_that_has_changed_has_no_bands_from_then(card, change):
    gini = card.check(NEW)["score"]["then"]["gini"]
    change(card)
    found = card.check(NEW, "bad")
    score = found["score"]
    assert (score["changed_since"], score["then"]["gini"]) == (True, gini)
    assert score["now"]["psi"] is score["bands"][0]["share_then"] is None
    assert "its points have changed since" in str(found)
    assert_figures(score["now"], chances(card, NEW), NEW.bad)


def test_a_card_that_only_streamed_has_a_then_after_a_recount():
    card = streambin.Scorecard()
    card.learn_many(OLD[FEATURES], OLD.bad)
    assert card.check(OLD, "bad")["score"]["then"] is None
    card.recount(OLD[FEATURES], OLD.bad)
    score = streambin.from_bytes(card.to_bytes()).check(OLD, "bad")["score"]
    assert_figures(score["then"], chances(card, OLD), OLD.bad)
    assert (score["changed_since"], score["now"]["psi"]) == (False, pytest.approx(0))
