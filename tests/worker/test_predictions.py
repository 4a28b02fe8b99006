"""A run whose model predicts."""

import csv

import pyarrow.parquet as pq
import pytest
from river import datasets, linear_model

import streambin
from streambin import Discretizer, NaiveBayes, Scorecard, cli
from streambin.errors import RecordError, StreambinError

ROWS = [x | {"label": y} for x, y in datasets.Phishing().take(150)]
ONE_CLASS = 5  # rows that are predicted before the second class is learned
KINDS = {"scorecard": Scorecard, "naive-bayes": NaiveBayes}


def features(row):
    return {name: value for name, value in row.items() if name != "label"}


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("event", [None, False])
def test_a_row_is_predicted_before_it_is_learned(name, event, tmp_path):
    outputs, model, state = [], KINDS[name](Discretizer(event=event)), tmp_path / "state"
    streambin.run(
        ROWS[:70],
        outputs.append,
        discretizer=Discretizer(event=event),
        model=name,
        target="label",
        state=state,
    )
    streambin.run(ROWS[70:], outputs.append, state=state)
    for row, output in zip(ROWS, outputs, strict=True):
        guess, best = model.predict_proba_one(x := features(row)), model.predict_one(x)
        if len(guess) < 2:
            guess, best = {}, None
        probability = guess.get(best if event is None else event, 0.0) if guess else None
        assert output == row | model.discretizer.transform_one(x) | {
            "prediction": best,
            "probability": probability,
        }
        model.learn_one(x, row["label"])
    assert streambin.load(state).to_bytes() == model.to_bytes()


@pytest.mark.parametrize("argument", ["model", "discretizer"])
def test_run_takes_a_classifier_which_learns_in_place(argument):
    result = streambin.run(ROWS, target="label", **{argument: (model := Scorecard(pairs=0))})
    assert (result.model, result.discretizer.n_rows, result.scores.count) == (model, 150, 150 - ONE_CLASS)


@pytest.mark.parametrize("name", KINDS)
def test_a_frozen_run_only_scores(name, tmp_path):
    state, outputs = tmp_path / "state", []
    model = streambin.run(ROWS[:50], model=name, target="label", state=state).model
    stored, predictions = state.read_bytes(), [model.predict_one(features(row)) for row in ROWS]
    result = streambin.run(
        [*ROWS[:100], *map(features, ROWS[100:])], outputs.append, state=state, frozen=True
    )
    assert ([output["prediction"] for output in outputs], state.read_bytes()) == (predictions, stored)
    assert result.scores.hits == sum(
        row["label"] == best for row, best in zip(ROWS[:100], predictions, strict=False)
    )


@pytest.mark.parametrize("name", KINDS)
def test_plain_bins_get_a_classifier_around_them(name, tmp_path):
    streambin.run(ROWS[:100], target="label", state=tmp_path / "state")
    result = streambin.run(ROWS[100:], model=name, state=tmp_path / "state")
    assert (type(streambin.load(tmp_path / "state")), result.discretizer.n_rows) == (KINDS[name], 150)
    assert result.scores.accuracy > 0.75


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"model": "scorecard"}, "contradicts the state, which has naive-bayes"),
        ({"model": NaiveBayes(alpha=2)}, "which has alpha=1.0"),
        ({"model": "forest"}, "must be 'scorecard' or 'naive-bayes'"),
        ({"model": linear_model.LogisticRegression()}, "not a LogisticRegression"),
        ({"model": NaiveBayes(), "discretizer": Discretizer()}, "holds its own discretizer"),
        ({"model": "scorecard", "state": None}, "`model` needs `target`"),
        ({"model": "scorecard", "state": None, "discretizer": Discretizer("variance")}, "needs classes"),
    ],
)
def test_a_model_that_cannot_be_used(arguments, problem, tmp_path):
    streambin.run(ROWS[:5], model="naive-bayes", target="label", state=tmp_path / "state")
    with pytest.raises((StreambinError, ValueError, TypeError), match=problem):
        streambin.run(ROWS, **{"state": tmp_path / "state"} | arguments)


def test_a_prediction_in_the_input_is_not_overwritten():
    with pytest.raises(RecordError, match="'probability' has the name of a field that `model` adds"):
        streambin.run([{"x": 1, "probability": 0.5}], model="scorecard", target="y")


def test_tables_get_two_columns_and_other_commands_read_the_state(tmp_path, capfd):
    source, state = tmp_path / "in.arff", str(tmp_path / "state")
    rows = "".join(f"{n % 10},{str(n % 10 > 4).lower()}\n" for n in range(60))
    source.write_text("@relation r\n@attribute x numeric\n@attribute y {false,true}\n@data\n" + rows)
    for name in ("out.arff", "out.csv", "out.parquet"):
        streambin.run(
            source, tmp_path / name, model="scorecard", target="y", state=state if name == "out.csv" else None
        )
    assert "prediction {false,true}\n@attribute probability numeric" in (tmp_path / "out.arff").read_text()
    with open(tmp_path / "out.csv") as file:
        first, *_, last = csv.DictReader(file)
    assert (first["prediction"], first["probability"], last["prediction"]) == ("", "", "true")
    assert pq.read_table(tmp_path / "out.parquet").to_pylist()[-1]["probability"] == float(
        last["probability"]
    )
    for command in (["show", state], ["check", state, str(source)], ["edit", state, "--drop-class", "false"]):
        assert cli.main(command) == 0
    assert streambin.run(source, state=state).rows == 0
