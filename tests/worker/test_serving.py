"""The score, the reasons and the decision of a run, each held against the card's own table."""

import csv
import io
import json
import random
import threading

import pytest

import streambin
from streambin import Discretizer, Rule, Scorecard
from streambin.connectors import Message, Source
from streambin.errors import StreambinError

SERVED = {"whole_points": True, "reasons": 3, "threshold": 0.2}
REASONS = ["reason_1", "reason_2", "reason_3"]


def loans(n, seed=0, labels=(0, 1)):
    rng, rows = random.Random(seed), []
    for _ in range(n):
        age, debt, job = rng.randrange(5), rng.choice([0, 1, 2, 3, None]), rng.choice(["clerk", "none yet"])
        risk = 0.02 + 0.06 * (4 - age) + 0.1 * (debt or 0) + 0.2 * (job != "clerk")
        rows.append({"age": age, "debt": debt, "job": job, "bad": labels[rng.random() < risk]})
    return rows


def features(row):
    return {name: value for name, value in row.items() if name != "bad"}


def taught(card, rows):
    for row in rows:
        card.learn_one(features(row), row["bad"])
    return card


@pytest.fixture
def state(tmp_path):
    taught(Scorecard(pairs=0), loans(1500)).save(tmp_path / "card.bin")
    return tmp_path / "card.bin"


def served(rows, **job):
    outputs = []
    streambin.run(rows, outputs.append, **job)
    return outputs


def costliest(card, x, rows, **scale):
    """Try each feature at every value that some row has."""

    def score(x):
        return sum(card.explain_one(x, **scale).values())

    best = {name: max(score(x | {name: value}) for value in {row[name] for row in rows}) for name in x}
    costs = {name: round(best[name] - score(x), 6) for name in x}
    found = sorted((name for name in costs if costs[name] > 0), key=lambda name: (-costs[name], name))
    return [*found, None, None, None][:3]


def test_a_frozen_card_gives_its_points_and_what_cost_each_row_most(state):
    card, rows = streambin.load(state), loans(60, 1)
    outputs = served(rows, state=state, frozen=True, **SERVED)
    for row, output in zip(rows, outputs, strict=True):
        x = features(row)
        assert type(output["score"]) is int
        assert output["score"] == sum(card.explain_one(x, whole_points=True).values())
        assert output["probability"] == card.predict_proba_one(x)[1]
        assert output["decision"] == (output["score"] <= 527)  # 600 - 20 * log2(50 / 4) is 527.1
        assert [output[name] for name in REASONS] == costliest(card, x, rows, whole_points=True)
    assert {output["reason_3"] is None for output in outputs} == {True, False}
    assert any(output["decision"] != output["prediction"] for output in outputs)
    assert streambin.load(state).scale is None


@pytest.mark.parametrize("whole_points", [True, False])
@pytest.mark.parametrize("delay", [None, 5])
def test_the_decision_agrees_with_the_score_beside_it(whole_points, delay):
    """At 100 points the odds are 4 to 1, which is the very threshold. Rounding such few points is coarse."""
    scale = {"base_points": 100, "base_odds": 4, "pdo": 2, "whole_points": whole_points}
    outputs = served(loans(600), target="bad", model=Scorecard(delay=delay), threshold=0.2, **scale)[50:]
    assert [output["decision"] for output in outputs] == [output["score"] <= 100 for output in outputs]
    if whole_points:
        assert {output["probability"] < 0.2 for output in outputs if output["score"] == 100} == {True, False}


def test_reasons_count_the_pairs_and_need_no_scale():
    rng = random.Random(0)
    rows = [{"a": rng.randrange(3), "b": rng.randrange(3)} for _ in range(1500)]
    rows = [row | {"bad": int(rng.random() < 0.1 + 0.6 * ((row["a"] > 0) ^ (row["b"] > 0)))} for row in rows]
    card = taught(Scorecard(), rows)
    assert any(line["other_feature"] for line in card.table())
    outputs = served(rows[:40], model=card, frozen=True, reasons=3)
    assert "score" not in outputs[0]
    for row, output in zip(rows, outputs, strict=False):
        assert [output[name] for name in REASONS] == costliest(card, features(row), rows, pdo=20)


def test_equal_costs_come_by_name_and_a_feature_that_is_left_out_is_no_reason():
    rows = [{"z": row["age"], "a": row["age"], "m": row["debt"], "bad": row["bad"]} for row in loans(800)]
    card = taught(Scorecard(pairs=0), rows)
    output = served([rows[0] | {"z": 0, "a": 0}], model=card, frozen=True, ignore="m", **SERVED)[0]
    assert [output[name] for name in REASONS] == ["a", "z", None]


@pytest.mark.parametrize("delay", [None, 0])
def test_a_learning_job_scores_each_row_before_it_learns_it_and_remembers_its_scale(tmp_path, delay):
    rows, state, card = loans(400), tmp_path / "state", Scorecard(delay=delay)
    outputs = served(rows[:200], target="bad", model="scorecard", delay=delay, state=state, pdo=40, **SERVED)
    outputs += served(rows[200:], state=state)
    for row, output in zip(rows, outputs, strict=True):
        wanted = None
        if len(card.discretizer.classes) == 2:
            wanted = sum(card.explain_one(features(row), pdo=40, whole_points=True).values())
        assert output["score"] == wanted
        card.learn_one(features(row), row["bad"])
    assert [outputs[0][name] for name in ("score", "decision", "reason_1")] == [None] * 3
    assert "decision" not in outputs[-1]
    card.set_scale(pdo=40, whole_points=True)
    assert streambin.load(state).table() == card.table()


def test_a_subscriber_takes_the_published_scale_unless_it_has_its_own(tmp_path):
    path, rows = tmp_path / "model.pub", loans(20, 1)
    card = streambin.run(loans(500), target="bad", model="scorecard", pdo=40, publish=path).model
    for own in ({}, {"base_points": 100}):
        scores = [output["score"] for output in served(rows, subscribe=path, reasons=1, **own)]
        assert scores == pytest.approx([sum(card.explain_one(features(row), **own).values()) for row in rows])


def test_a_reload_takes_the_new_points_but_not_a_card_that_would_lose_the_score(state, caplog):
    old, new = streambin.load(state), taught(Scorecard(), loans(300, 5))
    old.set_scale(pdo=20)
    old.save(state)
    row, reload, outputs = loans(1)[0], threading.Event(), []

    class Steps(Source):
        name, replays, reads = "steps", False, 0

        def read(self):
            self.reads += 1
            if self.reads == 2:
                new.set_scale(pdo=40)
            new.save(state)
            reload.set()
            return [Message(dict(row), self.reads)] if self.reads <= 3 else None

    streambin.run(Steps(), outputs.append, state=state, frozen=True, reload=reload)
    wanted = [sum(card.explain_one(features(row)).values()) for card in (old, old, new)]
    assert [output["score"] for output in outputs] == pytest.approx(wanted)
    assert "only one of the two cards has a score" in caplog.text


def test_every_table_holds_the_fields_with_their_types(state, tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    rows, source = loans(30, 1), tmp_path / "in.jsonl"
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    job = {"state": state, "frozen": True, **SERVED, "reasons": 4}
    wanted = served(rows, **job)
    for kind in ("jsonl", "csv", "parquet"):
        streambin.run(source, tmp_path / f"out.{kind}", **job)
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == wanted
    texts = [{name: "" if value is None else str(value) for name, value in one.items()} for one in wanted]
    assert list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text()))) == texts
    table = parquet.read_table(tmp_path / "out.parquet")
    assert table.to_pylist() == wanted
    assert [str(table.schema.field(name).type) for name in ("score", "reason_4")] == ["int64", "string"]


def test_a_threshold_sets_an_event_against_many_classes():
    rows = [{"x": n % 9, "y": "abc"[n % 9 // 3]} for n in range(300)]
    outputs = served(rows, target="y", event="c", model="naive-bayes", threshold=0.5)
    assert [output["decision"] for output in outputs[-90:]] == [row["y"] for row in rows[-90:]]


THREE = [row | {"bad": n % 3} for n, row in enumerate(loans(90))]


@pytest.mark.parametrize(
    ("rows", "job", "words"),
    [
        (loans(9), {"pdo": 20}, "`pdo` is a setting of a scorecard"),
        (loans(9), {"model": "naive-bayes", "reasons": 2}, "`reasons` needs points"),
        (loans(9), {"threshold": 0.1}, "needs a probability"),
        (loans(9), {"model": "scorecard", "threshold": 5}, "between 0 and 1"),
        (loans(9), {"model": "scorecard", "pdo": 1e6, "whole_points": True}, "at most 10,000"),
        (loans(9), {"model": "scorecard", "score_prefix": "my_"}, "needs a score"),
        (loans(90, labels=("good", "bad")), {"model": "scorecard", "reasons": 1}, "event must be known"),
        (THREE, {"model": "scorecard", "pdo": 20}, "needs two classes"),
        (THREE, {"model": "scorecard", "threshold": 0.1}, "needs `event`"),
    ],
)
def test_what_has_no_meaning_is_refused_before_any_output(tmp_path, rows, job, words):
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with pytest.raises(StreambinError, match=words):
        streambin.run(tmp_path / "in.jsonl", tmp_path / "out.jsonl", target="bad", **job)
    assert not (tmp_path / "out.jsonl").exists()


@pytest.mark.parametrize("place", [0, 100])
def test_a_stray_label_does_not_end_the_scores(place):
    rows, rejects = loans(200), []
    rows[place]["bad"] = 7
    outputs = served(rows, target="bad", model="scorecard", rejects=rejects.append, **SERVED)
    assert 1 <= len(rejects) + (place == 0) <= 3
    assert type(outputs[-1]["score"]) is int


def test_a_column_called_score_needs_a_prefix(tmp_path):
    (tmp_path / "in.csv").write_text("score,bad\n" + "1,0\n2,1\n" * 20)
    job = {"target": "bad", "model": Scorecard(Discretizer(rules=[Rule(trend="up")])), "pdo": 20}
    with pytest.raises(StreambinError, match=r"column 'score'.*score_prefix"):
        served(tmp_path / "in.csv", **job)
    assert served(tmp_path / "in.csv", score_prefix="card_", **job)[-1]["card_score"] < 600
