import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.utils import estimator_checks

import streambin
from streambin import Rule
from streambin.sklearn import Discretizer, Scorecard


def applications(n, seed=0, base=-1.2):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n).astype(float),
            "debt": rng.lognormal(size=n),
            "job": rng.choice(["clerk", "cook", "driver", "nurse"], n),
            "owner": rng.random(n) < 0.4,
        }
    )
    risk = base + np.log(X.debt) * 0.7 - (X.age - 45) / 25 + (X.job == "cook") - X.owner * 0.8
    y = (rng.logistic(size=n) < risk).astype(int)
    X.loc[rng.random(n) < 0.1, "debt"], X.loc[rng.random(n) < 0.05, "job"] = np.nan, None
    return X, y


@pytest.fixture(scope="module")
def loans():
    return applications(3000)


@pytest.fixture(scope="module")
def card(loans):
    return Scorecard().fit(*loans)


def evidence(card, X):
    bins = card.model_.discretizer.clone({"output": "woe"}, include_attributes=True)
    return bins.transform_many(X[[term.feature for term in card.model_.fitted.terms]])


@estimator_checks.parametrize_with_checks([Scorecard()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


EDITS = [Rule("debt", neutral="missing"), Rule("age", trend="none"), Rule("job", join={"missing": "cook"})]


@pytest.mark.parametrize("rules", [None, EDITS])
def test_it_is_scikit_learns_regression_on_the_weights_of_evidence(loans, rules):
    X, y = loans
    card = Scorecard(rules).fit(X, y)
    fitted, woe = card.model_.fitted, evidence(card, X)
    coefficients = [term.coefficient for term in fitted.terms]
    np.testing.assert_allclose(-card.decision_function(X), fitted.intercept + woe @ coefficients, atol=1e-9)
    oracle = LogisticRegression(tol=1e-10).fit(woe, 1 - y)
    np.testing.assert_allclose(coefficients, oracle.coef_[0], atol=5e-3)
    np.testing.assert_allclose(card.predict_proba(X), card.model_.predict_proba_many(X), atol=1e-12)


@pytest.mark.long
def test_the_standard_errors_are_the_spread_over_new_labels(loans, card):
    woe, chances = evidence(card, loans[0]).to_numpy(), card.predict_proba(loans[0])[:, 0]
    rng = np.random.default_rng(0)
    found = [LogisticRegression().fit(woe, rng.random(len(woe)) < chances).coef_[0] for _ in range(100)]
    errors = [term.standard_error for term in card.model_.fitted.terms]
    np.testing.assert_allclose(errors, np.std(found, axis=0), rtol=0.2)


@pytest.mark.parametrize(
    "model", [Scorecard(), Discretizer(rules=[Rule(categorical="auto")]), Discretizer("quantile", by="owner")]
)
def test_any_order_gives_the_same_bytes(loans, model):
    X, y = loans
    w = np.random.default_rng(0).random(len(X))
    expected = model.fit(X, y, w).model_.to_bytes()
    for order in (np.argsort(y.to_numpy()), np.argsort(X.debt.to_numpy())):
        assert model.fit(X.iloc[order], y.iloc[order], w[order]).model_.to_bytes() == expected


def test_polars_and_other_column_orders_give_the_same_card(loans, card):
    X, y = loans
    assert Scorecard().fit(pl.from_pandas(X[X.columns[::-1]]), y).model_.to_bytes() == card.model_.to_bytes()


def test_whole_weights_are_repeats(loans):
    X, y = loans
    w = np.random.default_rng(0).integers(0, 3, len(X))
    repeated = Scorecard().fit(X.loc[X.index.repeat(w)], y.repeat(w))
    np.testing.assert_allclose(Scorecard().fit(X, y, w).points(X), repeated.points(X), atol=1e-6)


def test_pinning_the_cards_own_bins_changes_nothing(loans, card):
    X, y = loans
    bins = card.model_.discretizer
    rules = [Rule(name, cuts=cuts) for name, cuts in bins.cut_points.items()]
    rules.append(Rule("job", groups=[one.values for one in bins.bins("job") if one.id >= 0]))
    np.testing.assert_allclose(
        Scorecard(rules).fit(X, y).points(X, pdo=20), card.points(X, pdo=20), atol=1e-9
    )


def test_points_follow_the_event_rates_and_no_bin_lacks_events():
    X, y = applications(4000, base=-5)
    model = Scorecard(max_p_value=1).fit(X, y).model_
    points = {(row["feature"], row["id"]): row["points"] for row in model.table()}
    for term in model.fitted.terms:
        bins = [one for one in model.discretizer.bins(term.feature) if one.id >= 0]
        assert all(one.class_counts[1] >= 1 for one in bins)
        bins.sort(key=lambda one: one.class_counts[1] / one.weight)
        assert np.all(np.diff([points[term.feature, one.id] for one in bins]) > 0)


def test_what_adds_nothing_is_left_out_with_its_reason(loans, card):
    X, y = loans
    rng, n = np.random.default_rng(1), len(X)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, n), "D")
    extra = {
        "months": (X.age * 12, "repeats age"),
        "noise": (rng.integers(0, 3, n), "adds"),
        "same": (1.0, "adds nothing"),
        "blank": (None, "is empty"),
        "opened": (days, "holds dates"),
        "day": (days.date, "holds dates"),
        "signed": (days.strftime("%Y-%m-%d"), "holds dates"),
        "file": ([f"A{r}" for r in range(n)], "holds identifiers"),
        "Unnamed: 0": (y.argsort().argsort(), "holds identifiers"),
        "branch_id": (y * 3, "is named as an id"),
    }
    wide = X.assign(**{name: column for name, (column, _) in extra.items()})
    found = Scorecard([Rule("noise", max_bins=3)]).fit(wide, y)
    reasons = streambin.from_bytes(found.model_.to_bytes()).fitted.left_out
    assert reasons.keys() == extra.keys()
    for name, (_, reason) in extra.items():
        assert reasons[name].startswith(reason), name
    np.testing.assert_allclose(found.points(wide), card.points(X), atol=1e-9)
    found.model_.learn_many(wide[:50], y[:50])
    assert sorted(found.model_.discretizer.features) == sorted(X)
    assert "months" not in Scorecard(max_correlation=1).fit(wide, y).model_.fitted.left_out


def test_a_coefficient_of_the_wrong_sign_leaves_its_feature_out():
    rng = np.random.default_rng(0)
    a = rng.integers(0, 2, 4000)
    b = np.where(rng.random(4000) < 0.85, a, 1 - a)
    y = rng.logistic(size=4000) < 3 * a - b - 1
    for rules in (None, [Rule("b", max_bins=2)]):
        fitted = Scorecard(rules).fit(pd.DataFrame({"a": a, "b": b}), y).model_.fitted
        assert [term.feature for term in fitted.terms] == ["a"]
        assert "wrong sign" in fitted.left_out["b"]


@pytest.mark.long
def test_most_noise_is_left_out_when_events_are_few():
    X, y = applications(3000, base=-4.5)
    X = X.join(pd.DataFrame(np.random.default_rng(1).random((3000, 20))).add_prefix("noise"))
    kept = [len(Scorecard(max_p_value=p).fit(X, y).model_.fitted.terms) for p in (0.05, 1)]
    assert kept[0] <= 7
    assert kept[1] > 14


def test_it_goes_on_learning_without_a_jump(loans, card):
    model, (later, labels) = streambin.from_bytes(card.model_.to_bytes()), applications(4000, seed=1)
    X, y = applications(1000, seed=2)
    before = card.predict_proba(X)[:, 1]
    for start, stop, most in [(0, 1, 0.002), (1, 100, 0.01), (100, 4000, 0.04)]:
        model.learn_many(later[start:stop], labels[start:stop])
        after = model.predict_proba_many(X)[1]
        assert 0 < np.abs(after - before).mean() < most
    assert log_loss(y, after) < log_loss(y, before) + 0.003


def test_a_recount_of_the_same_rows_keeps_the_card(loans, card):
    model = streambin.from_bytes(card.model_.to_bytes())
    model.recount(*loans)
    np.testing.assert_allclose([t[1:] for t in model.fitted.terms], [t[1:] for t in card.model_.fitted.terms])
    model.drop("age")
    assert "age" in model.fitted.left_out


def test_the_event_and_the_scale_leave_the_probabilities_alone(loans, card):
    X, y = loans
    named = Scorecard(event="bad").fit(X, np.where(y, "bad", "good"))
    named.model_.set_scale(whole_points=True)
    np.testing.assert_allclose(named.predict_proba(X)[:, ::-1], card.predict_proba(X), atol=1e-6)
    np.testing.assert_array_equal(named.points(X), card.points(X, whole_points=True))


@pytest.mark.parametrize("rule", [Rule(quantiles=0.5), Rule(cuts=[1, 40]), Rule(categorical=True)])
def test_a_rule_for_all_features_overrides_the_usual_one(loans, rule):
    X, y = loans
    assert Scorecard([rule]).fit(X[["age"]], y).score(X[["age"]], y) > 0.6


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({}, lambda X: X.assign(age=X.age.astype(object).mask(X.index == 9, "?")), "both numbers and text"),
        (
            {},
            lambda X: X[["age"]].assign(age=pd.Timestamp("2024-01-01")),
            "no feature to fit: 'age' holds dates",
        ),
        ({"event": 2}, lambda X: X, "no row has the event 2"),
        ({"min_iv": -1}, lambda X: X, "must be a number from 0"),
        ({"rules": [Rule("Age", trend="up")]}, lambda X: X, "X has no column 'Age'"),
    ],
)
def test_refusals(loans, settings, change, message):
    with pytest.raises(ValueError, match=message):
        Scorecard(**settings).fit(change(loans[0]), loans[1])


def payments(n, seed):
    """One shop in ten is risky, and a till says nothing. Most have only a few rows."""
    rng = np.random.default_rng(seed)
    amount, shop, till = rng.normal(size=n), rng.integers(0, 1500, n), rng.integers(0, 2000, n)
    y = rng.logistic(size=n) < amount + 2.5 * (shop % 10 == 0) - 3.5
    X = pd.DataFrame({"amount": amount, "shop": np.char.mod("s%d", shop), "till": np.char.mod("t%d", till)})
    return X, y.astype(int)


@pytest.mark.long
@pytest.mark.parametrize(("event", "sampled"), [(1, 1), (0, 1), (1, 4)])
def test_thin_categories_are_judged_by_rows_that_did_not_group_them(event, sampled):
    (X, y), (new, outcomes) = payments(12_000 * sampled, 0), payments(30_000, 1)
    kept = (y == 1) | (np.arange(len(y)) % sampled == 0)
    X, y, w = X[kept], y[kept], np.where(y[kept], 1, sampled)
    card = Scorecard(event=event).fit(X, y, w)
    assert list(card.model_.fitted.left_out) == ["till"]
    assert Scorecard(event=event).fit(X[::-1], y[::-1], w[::-1]).model_.to_bytes() == card.model_.to_bytes()

    chances = card.predict_proba(new)[:, 1]
    without = Scorecard(features=["amount"]).fit(X, y, w).predict_proba(new)[:, 1]
    assert log_loss(outcomes, chances) < 0.97 * log_loss(outcomes, without)
    for band in np.array_split(chances.argsort(), 3):
        assert chances[band].mean() == pytest.approx(outcomes[band].mean(), rel=0.25)
    score = card.check(new, outcomes)["score"]
    assert score["then"]["gini"] == pytest.approx(score["now"]["gini"], abs=0.05)
    [shop] = [term for term in card.model_.fitted.terms if term.feature == "shop"]
    bins = card.model_.discretizer.transform_many(new[["amount", "shop"]]).shop
    first, second = (pd.crosstab(bins, outcomes, normalize="columns") + 1e-4).to_numpy().T
    assert shop.information_value == pytest.approx((first - second) @ np.log(first / second), rel=0.3)


@pytest.mark.parametrize(("shops", "each"), [(40, 300), (300, 40)])
def test_a_table_of_totals_gives_the_card_of_its_rows(shops, each):
    rng = np.random.default_rng(0)
    rates = rng.uniform(0.03, 0.4, shops)
    events = rng.binomial(each, rates)
    X = pd.DataFrame({"shop": np.repeat([f"shop {n}" for n in range(shops)], 2)})
    y, w = np.tile([1, 0], shops), np.column_stack([events, each - events]).ravel()
    of_totals = Scorecard().fit(X, y, w)
    of_rows = Scorecard().fit(X.loc[X.index.repeat(w)], y.repeat(w))
    for card in of_totals, of_rows:
        assert np.std(card.predict_proba(X[::2])[:, 1] - rates) < 0.6 * rates.std()
    [ours], [theirs] = of_totals.model_.fitted.terms, of_rows.model_.fitted.terms
    assert ours.information_value == pytest.approx(theirs.information_value, rel=0.25)
    assert Scorecard().fit(X[::-1], y[::-1], w[::-1]).model_.to_bytes() == of_totals.model_.to_bytes()
