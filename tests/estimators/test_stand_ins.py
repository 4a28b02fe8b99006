"""A checkpoint's waiting rows and journal hold no identifier, and teach what the rows themselves would."""

import pytest

from streambin import Discretizer, NaiveBayes, Rule, Scorecard
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.journal import Journal
from streambin.pipeline.waiting import Waiting

AUTO = Rule(categorical="auto")
MODELS = {"bins": lambda: Discretizer(rules=[AUTO]), "naive-bayes": NaiveBayes, "scorecard": Scorecard}
ROWS = [
    (
        {
            "mail": f"p{n // 2}@example.org",
            "job": "ann@example.org" if n % 9 == 4 else "ab"[n % 2],
            "x": n / 7,
        },
        n % 2,
    )
    for n in range(320)
]


def taught(model):
    for x, y in ROWS:
        model.learn_one(x, y)
    return model


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("key", [None, "k"])
def test_a_journal_holds_no_identifier_and_replays_to_the_same_bytes(name, key):
    checkpoint = Checkpoint(MODELS[name](), waiting=Waiting() if key else None)
    pipeline = checkpoint.pipeline()
    checkpoint.scores = pipeline.scores
    for x, y in ROWS[:300]:
        pipeline.take_row(x, y, None)
    log = Journal(checkpoint.to_bytes(), pipeline, checkpoint.notes())
    for n, (x, y) in enumerate(ROWS[300:]):
        pipeline.take_row(x, None if key and n % 2 else y, key and f"{key}{n}")
    data = bytes(log.extend(checkpoint.notes()))
    assert b"@example" not in data
    assert Checkpoint.from_bytes(data).to_bytes() == checkpoint.to_bytes()


def after_waiting(model):
    """Return a checkpoint in which every row waits, and the model once their labels have come."""
    checkpoint = Checkpoint(model, waiting=Waiting())
    pipeline = checkpoint.pipeline()
    for n, (x, _) in enumerate(ROWS):
        pipeline.take_row(x, None, str(n))
    data = checkpoint.to_bytes()
    pipeline = Checkpoint.from_bytes(data).pipeline()
    for n, (_, y) in enumerate(ROWS):
        pipeline.take_label(str(n), y)
    return data, pipeline.model


@pytest.mark.parametrize("name", MODELS)
def test_waiting_rows_hold_no_identifier_and_teach_the_same(name):
    data, model = after_waiting(MODELS[name]())
    assert b"@example" not in data
    assert Checkpoint(model).to_bytes() == Checkpoint(taught(MODELS[name]())).to_bytes()


def test_a_feature_that_a_rule_makes_categorical_keeps_a_name_that_another_hides():
    checkpoint = Checkpoint(Discretizer(rules=[AUTO, Rule("to", categorical=True)]), waiting=Waiting())
    pipeline = checkpoint.pipeline()
    for n in range(40):
        pipeline.take_row({"from": "ann@example.org", "to": "ann@example.org"}, None, str(n))
        pipeline.take_label(str(n), n % 2)
    assert checkpoint.model.bins("to")[0].values == ("ann@example.org",)
