"""Frames and labels that would give a confident wrong answer. A refusal changes nothing."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import streambin
from streambin import Discretizer, NaiveBayes, RecordError, Rule, Scorecard, TargetError
from streambin.core import target_checks
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.journal import Journal

RNG = np.random.default_rng(0)
X = pd.DataFrame({"Loan Amount": RNG.normal(size=600), "Age": RNG.normal(size=600)})
BAD = X["Loan Amount"] + RNG.normal(size=600) > 1
WORDS = BAD.map({True: "bad", False: "good"})
MAKERS = [lambda bins: bins, NaiveBayes, Scorecard]
CONTINUOUS = {
    "fractions": RNG.normal(size=600).round(2),
    "prices": RNG.integers(500, 5000, 600) * 100,
    "counts": RNG.geometric(1 / 200, 600),
    "text": RNG.normal(size=600).round(2).astype(str),
}


def fitted(model, y=BAD, rows=X):
    model.learn_many(rows, y)
    return model


def refused(model, error, match, call):
    before = model.to_bytes()
    with pytest.raises(error, match=match):
        call(model)
    assert model.to_bytes() == before


@pytest.mark.parametrize("make", [NaiveBayes, Scorecard])
@pytest.mark.parametrize("method", ["predict_many", "predict_proba_many"])
def test_a_frame_to_predict_needs_every_learned_column(make, method):
    rows = X.assign(job=np.where(BAD, "none", "cook"))
    model = fitted(make(), rows=rows)
    predict = getattr(model, method)
    for frame, cause in [
        (rows.rename(columns=str.lower), "if 'age' is 'Age', rename it"),
        (rows.rename(columns={"Loan Amount": "Loan Amuont"}), "if 'Loan Amuont' is 'Loan Amount'"),
        (pl.from_pandas(X), "no column 'job'.*add it"),
        (X.to_numpy(), "no column 'Age', 'Loan Amount', 'job'"),
    ]:
        with pytest.raises(RecordError, match=cause):
            predict(frame)
    assert len(predict(rows.assign(Age=np.nan, extra=1))) == len(rows)
    assert model.predict_one({"Loan Amount": 3.0})


def test_some_features_may_be_binned_alone_but_not_under_other_names():
    model = fitted(Discretizer())
    assert model.transform_many(X[["Age"]]).equals(model.transform_many(X)[["Age"]])
    for frame in (X.rename(columns={"Loan Amount": "loan_amount"}), X.to_numpy()):
        with pytest.raises(RecordError, match=r"no column .*'Loan Amount'"):
            model.transform_many(frame)


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize(
    ("event", "y", "cause"),
    [
        ("Bad", WORDS, "did you mean 'bad'"),
        ("1", BAD.astype(int), "did you mean 1"),
        ("default", WORDS, "list it"),
    ],
)
def test_an_event_must_be_one_of_a_frames_classes(make, event, y, cause):
    refused(make(Discretizer(event=event)), TargetError, cause, lambda model: fitted(model, y))


def test_mini_batches_may_come_before_a_rare_event():
    model = Discretizer(event="bad", output="woe")
    fitted(model, WORDS[~BAD], X[~BAD])
    with pytest.raises(TargetError, match="no row has the event 'bad'"):
        model.to_sql("sqlite")
    assert fitted(model, WORDS[BAD], X[BAD]).transform_one({"Loan Amount": 3.0})["Loan Amount"] < 0
    assert fitted(Discretizer(event="fraud", classes=["good", "bad", "fraud"]), WORDS).n_rows == len(X)


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("trend", ["up", "down", "peak", "valley"])
def test_a_trend_with_a_direction_needs_an_event_for_words(make, trend):
    model = make(Discretizer(rules=[Rule("Age", trend=trend)]))
    refused(model, TargetError, r"Discretizer\(event='bad'\)", lambda model: fitted(model, WORDS))
    model.learn_one({"Age": 1.0}, "good")
    refused(model, TargetError, "event must be known", lambda model: model.learn_one({"Age": 2.0}, "bad"))


@pytest.mark.parametrize("labels", [(0, 1), (False, True), ("0", "1"), ("False", "True"), (-1, 1)])
def test_numbers_and_booleans_keep_their_default_event(labels):
    card = fitted(Scorecard(Discretizer(rules=[Rule(trend="up")])), [labels[bad] for bad in BAD])
    low, high = (sum(card.explain_one({"Loan Amount": x}, pdo=20).values()) for x in (-2.0, 2.0))
    assert low > high


def test_scaled_points_need_an_event_for_words():
    card = streambin.from_bytes(fitted(Scorecard(Discretizer(rules=[Rule(trend="auto")])), WORDS).to_bytes())
    for call in (
        card.table,
        lambda pdo: card.to_sql("sqlite", pdo=pdo),
        lambda pdo: card.explain_one({}, pdo=pdo),
    ):
        with pytest.raises(TargetError, match="scaled points, and either of 'bad' and 'good'"):
            call(pdo=20)
    assert card.table()
    card.discretizer.event = "bad"
    low, high = (sum(card.explain_one({"Loan Amount": x}, pdo=20).values()) for x in (-2.0, 2.0))
    assert low > high


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("y", CONTINUOUS.values(), ids=CONTINUOUS)
def test_a_frame_with_a_continuous_target_is_refused_whole(make, y):
    refused(make(Discretizer()), TargetError, "method='variance'", lambda model: fitted(model, y))


@pytest.mark.parametrize("make", [Discretizer, NaiveBayes, Scorecard])
def test_the_row_that_shows_a_target_to_be_continuous_changes_nothing(make):
    model = make()
    for n in range(32):
        model.learn_one({"x": n}, n + 0.5)
    refused(model, TargetError, "continuous", lambda model: model.learn_one({"x": 1, "new": "a"}, 0.25))


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (np.append(RNG.integers(200, size=598), [99999, 0.5]), None),
        (RNG.integers(100, size=600) * 37 + 5000, None),
        ([f"product {n}" for n in range(600)], None),
        (CONTINUOUS["prices"], np.unique(CONTINUOUS["prices"])),
    ],
    ids=["numbered, with two strays", "codes", "names", "listed"],
)
def test_many_true_classes_are_learned(y, classes):
    assert set(fitted(Discretizer(classes=classes), y, X[["Age"]]).classes) == set(y)


@pytest.mark.parametrize("make", [Discretizer, NaiveBayes, Scorecard])
@pytest.mark.parametrize("name", ["y", "w"])
def test_labels_and_weights_with_the_index_in_another_order_are_refused(make, name):
    given = {"y": BAD, "w": X["Age"].abs()}
    for column in (given[name], given[name].to_frame()):
        mixed = given | {name: column.sample(frac=1, random_state=0)}
        refused(make(), RecordError, rf"{name}.loc\[X.index\]", lambda model: model.learn_many(X, **mixed))  # noqa: B023
    if make is not NaiveBayes:
        refused(fitted(make()), RecordError, "another order", lambda model: model.recount(X, **mixed))


def test_a_short_frame_whose_labels_never_repeat_is_continuous():
    refused(
        Discretizer(), TargetError, "continuous", lambda model: fitted(model, np.arange(50) * 1000, X[:50])
    )


@pytest.mark.parametrize("make", [lambda bins: bins, Scorecard])
def test_a_recount_refuses_labels_that_would_spoil_the_bins(make):
    model = fitted(make(Discretizer(event="bad")), WORDS)
    refused(model, TargetError, "did you mean 'BAD'", lambda model: model.recount(X, WORDS.str.upper()))
    refused(model, TargetError, "continuous", lambda model: model.recount(X, X["Age"]))


def test_listed_words_need_an_event_for_a_trend():
    with pytest.raises(TargetError, match="event must be known"):
        Discretizer(classes=["good", "bad"], rules=[Rule(trend="up")])


@pytest.mark.parametrize("make", [NaiveBayes, Scorecard])
def test_a_frame_to_predict_needs_no_identifier_and_no_date(make):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(X.index % 20, "D")
    model = fitted(
        make(), rows=X.assign(mail=[f"n{n}@example.org" for n in X.index], day=days, text=days.astype(str))
    )
    assert len(model.predict_many(X)) == len(X)


def test_a_journal_is_replayed_whatever_labels_it_holds():
    checkpoint = Checkpoint(fitted(NaiveBayes()))
    pipeline = checkpoint.pipeline()
    journal = Journal(checkpoint.to_bytes(), pipeline, checkpoint.notes())
    with target_checks.suspended():
        for n in range(40):
            pipeline.take_row({"Age": 1.0}, n + 0.5, None)
    restored = streambin.from_bytes(bytes(journal.extend(checkpoint.notes())))
    assert restored.to_bytes() == checkpoint.model.to_bytes()
    refused(restored, TargetError, "continuous", lambda model: model.learn_one({"Age": 1.0}, 0.25))


@pytest.mark.parametrize("kind", [NaiveBayes, Scorecard])
def test_a_classifier_refuses_a_continuous_target_though_its_method_needs_no_labels(kind):
    model, prices = kind(Discretizer("quantile")), [n + 0.5 for n in range(100)]
    before = model.to_bytes()
    with pytest.raises(TargetError, match="looks continuous"):
        model.learn_many(pd.DataFrame({"x": prices}), prices)
    assert model.to_bytes() == before
    with pytest.raises(TargetError, match="looks continuous"):
        [model.learn_one({"x": price}, price) for price in prices]
