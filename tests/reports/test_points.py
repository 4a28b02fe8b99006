"""A scorecard's explanations, table and SQL, each held against its predictions."""

import math
import random

import engines
import numpy as np
import pyarrow as pa
import pytest
from scipy.special import logit, softmax

from streambin import Discretizer, Rule, Scorecard, from_bytes, run

SCALE = {"base_points": 500, "base_odds": 19, "pdo": 40}


def rows(n, classes, seed):
    rng = random.Random(seed)
    for _ in range(n):
        a, b, c, word = rng.random(), rng.random(), rng.random(), rng.choice(["it's", "b", "c", None])
        y = int((a > 0.3) ^ (b > 0.35) or (c > 0.9 and word == "b"))
        c = rng.choice([c, c, c, None, -1.0])
        yield {"a": a, "b": b, "c": c, "word": word}, 2 if classes > 2 and word == "c" and a > 0.5 else y


@pytest.fixture(scope="module")
def cards():
    found = {}
    for classes in (2, 3):
        rules = [Rule("c", trend="up", special=[-1])]
        found[classes] = Scorecard(Discretizer("camna-fine", event=1, rules=rules))
        for x, y in rows(1500, classes, 0):
            found[classes].learn_one(x, y)
        assert any(row["other_feature"] for row in found[classes].table())
    return found


def fresh(classes):
    return [x for x, _ in rows(40, classes, 1)] + [{"a": -math.inf, "b": None, "c": 9.0, "word": "unseen"}]


@pytest.mark.parametrize("classes", [2, 3])
def test_the_parts_add_up_to_the_prediction(cards, classes):
    card = cards[classes]
    for x in [*fresh(classes), {"a": 0.5}, {}]:
        chances = card.predict_proba_one(x)
        scores = np.array([sum(card.explain_one(x, label).values()) for label in chances])
        assert softmax(scores / 2 if classes == 2 else scores) == pytest.approx([*chances.values()])


def test_scaled_points_meet_the_base_odds_and_double_them(cards):
    for x in fresh(2):
        score = sum(cards[2].explain_one(x, **SCALE).values())
        against = -logit(cards[2].predict_proba_one(x)[1])
        assert 19 * 2 ** ((score - 500) / 40) == pytest.approx(math.exp(against))


def test_looking_a_row_up_in_the_table_gives_its_parts(cards):
    card, table = cards[2], cards[2].table(**SCALE)
    for x, _ in rows(40, 2, 1):
        del x["word"]  # which the discretizer passes through
        ids = card.discretizer.transform_one(x) | {None: None}
        found = [
            row["points"]
            for row in table
            if {(row["feature"], row["id"]), (row["other_feature"], row["other_id"])} <= ids.items()
        ]
        assert sum(found) == pytest.approx(sum(card.explain_one(x, **SCALE).values()))


@pytest.mark.parametrize("dialect", engines.ALL)
def test_sql_gives_the_same_scores(cards, dialect):
    with getattr(engines, dialect)() as connection:
        engine, table = engines.Engine(dialect, connection), fresh(3)
        engine.load(pa.Table.from_pylist(table))
        _, found = engine.query(f"SELECT {cards[2].to_sql(dialect, **SCALE)} FROM t")
        wanted = [sum(cards[2].explain_one(x, **SCALE).values()) for x in table]
        assert np.ravel(found) == pytest.approx(wanted)
        _, found = engine.query(f"SELECT {', '.join(cards[3].to_sql(dialect).values())} FROM t")
        wanted = [[*cards[3].predict_proba_one(x).values()] for x in table]
        assert softmax(found, axis=1) == pytest.approx(np.array(wanted))


@pytest.mark.parametrize("dialect", engines.ALL)
def test_whole_points_are_the_same_score_everywhere(cards, dialect):
    card, table = cards[2].clone(include_attributes=True), fresh(3)
    card.set_scale(**SCALE, whole_points=True)
    card = from_bytes(card.to_bytes())
    exact = [row["points"] for row in cards[2].table(**SCALE) if row["other_feature"] is None]
    assert [row["points"] for row in card.table() if row["other_feature"] is None] == list(map(round, exact))
    wanted, outputs = [sum(card.explain_one(x).values()) for x in table], []
    run(table, outputs.append, model=card, frozen=True)
    assert [output["score"] for output in outputs] == wanted
    with getattr(engines, dialect)() as connection:
        engine = engines.Engine(dialect, connection)
        engine.load(pa.Table.from_pylist(table))
        found = [score for (score,) in engine.query(f"SELECT {card.to_sql(dialect)} FROM t")[1]]
    assert found == wanted
    assert set(map(type, found + wanted)) == {int}


def test_a_card_keeps_its_scale_and_each_call_may_change_a_part(cards):
    card = cards[2].clone(include_attributes=True)
    card.set_scale(**SCALE)
    assert card.clone(include_attributes=True).table() == cards[2].table(**SCALE)
    assert card.table(pdo=10) == cards[2].table(**SCALE | {"pdo": 10})
    card.scale = None
    assert card.to_bytes() == cards[2].to_bytes()


def test_what_has_no_points_is_refused(cards):
    x = fresh(2)[0]
    for call, cause in [
        (lambda: cards[3].table(pdo=20), "need two classes"),
        (lambda: cards[2].table(pdo=0), "pdo"),
        (lambda: cards[2].table(base_points=math.nan), "base_points"),
        (lambda: cards[2].explain_one(x, 0, pdo=20), "refer to the event"),
        (lambda: Scorecard().to_sql("sqlite"), "no label has been learned"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    with pytest.raises(KeyError, match="no class 7"):
        cards[2].explain_one(x, 7)
    assert Scorecard().explain_one(x) == {}
