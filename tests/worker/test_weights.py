"""A column of weights: the run must learn what `learn_one` does when it is given them."""

import csv
import json
import random

import pytest
from sklearn import metrics

import streambin
from streambin import Discretizer, Scorecard
from streambin.errors import RecordError, StreambinError


def made(n=600, weights=(1.0, 2.5, 0.125, 40.0), zeros=()):
    rng, rows = random.Random(1), []
    for i in range(n):
        a, b = round(rng.gauss(0, 1), 4), round(rng.random(), 4)
        w = 0.0 if i in zeros else rng.choice(weights)
        rows.append({"a": a, "w": w, "b": b, "y": int(a + rng.gauss(0, 1) > 0)})
    return rows


def taught(model, rows):
    for row in rows:
        model.learn_one({"a": row["a"], "b": row["b"]}, row["y"], row.get("w", 1.0))
    return model


def write(path, rows, **dialect):
    with open(path, "w", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            writer = csv.DictWriter(file, list(rows[0]), **dialect)
            writer.writeheader()
            writer.writerows(rows)
    return path


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_rows_and_columns_learn_the_weights_and_pass_them_through(tmp_path, kind):
    rows, path = made(zeros={0, 300}), tmp_path / f"in.{kind}"
    rows[300]["y"] = 7  # a class that only a row of no weight has
    if kind == "parquet":
        pytest.importorskip("polars").DataFrame(rows).write_parquet(path)
    else:
        write(path, rows)
    result = streambin.run(path, tmp_path / "out.csv", target="y", weight="W")
    assert result.model.to_bytes() == taught(Discretizer(), rows).to_bytes()
    outputs = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [(float(one["w"]), int(one["y"])) for one in outputs] == [(row["w"], row["y"]) for row in rows]


def test_weights_may_be_the_only_numbers_with_a_decimal_comma(tmp_path):
    rows = [row | {"a": n % 7, "b": n % 5} for n, row in enumerate(made(weights=(2.5, 0.125)))]
    rows[0]["w"] = 2.5
    path = write(tmp_path / "in.csv", [r | {"w": str(r["w"]).replace(".", ",")} for r in rows], delimiter=";")
    assert streambin.run(path, target="y", weight="w").model.table() == taught(Discretizer(), rows).table()


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@pytest.mark.parametrize("bad", [-1, None, "", "NA", "heavy", 1e300, True, -9, 99])
def test_a_bad_weight_is_a_bad_row(tmp_path, kind, bad):
    rows, rejects = made(200), []
    rows[150]["w"] = bad
    path, job = write(tmp_path / f"in.{kind}", rows), {"target": "y", "weight": "w", "missing": [99]}
    result = streambin.run(path, rejects=rejects.append, **job)
    assert len(rejects) == 1
    assert result.model.to_bytes() == taught(Discretizer(), rows[:150] + rows[151:]).to_bytes()
    with pytest.raises(RecordError, match="the weight 'w'"):
        streambin.run(path, **job)


def test_scores_are_weighted():
    rows, outputs = made(zeros={400}), []
    scores = streambin.run(rows, outputs.append, target="y", event=1, weight="w", model="scorecard").scores
    scored = [one for one in outputs if one["probability"] is not None and one["w"]]
    y, w, p, best = ([one[name] for one in scored] for name in ("y", "w", "probability", "prediction"))
    assert scores.count == len(scored)
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(y, best, sample_weight=w))
    assert scores.log_loss == pytest.approx(metrics.log_loss(y, p, sample_weight=w))


def test_a_row_keeps_its_weight_while_it_waits_through_restarts(tmp_path):
    rows = made(300, zeros={20})
    messages = [{"id": n, "a": r["a"], "w": r["w"], "b": r["b"]} for n, r in enumerate(rows)]
    messages += [{"id": n, "y": row["y"]} for n, row in enumerate(rows)]
    state = tmp_path / "state"
    streambin.run(messages[:200], target="y", key="id", weight="w", model="scorecard", state=state)
    streambin.run(messages[200:450], state=state)
    result = streambin.run(messages[450:], state=state)
    assert result.model.table() == taught(Scorecard(), rows).table()


def test_the_job_is_held_against_its_state(tmp_path):
    rows, state = made(), tmp_path / "state"
    bare = [{name: row[name] for name in "aby"} for row in rows[400:]]
    streambin.run(write(tmp_path / "1.csv", rows[:200]), target="y", weight="w", state=state)
    streambin.run(write(tmp_path / "2.csv", rows[200:400]), state=state)
    last = write(tmp_path / "3.csv", bare)
    with pytest.raises(StreambinError, match="contradicts the state, which has w"):
        streambin.run(last, weight="other", state=state)
    with pytest.raises(StreambinError, match=r"no column 'w', the state's weight.*ignore"):
        streambin.run(last, state=state)
    assert streambin.run(last, state=state, frozen=True).rows == 200
    assert streambin.run([rows[0] | {"w": None}], state=state, frozen=True).rows == 1
    result = streambin.run(last, state=state, ignore="w")
    assert result.model.to_bytes() == taught(Discretizer(), rows[:400] + bare).to_bytes()


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ({"weight": "y"}, "both the weight and the target"),
        ({"weight": "w", "features": ["a", "w"]}, "is the weight, so it cannot be a feature"),
        ({"weight": "wgt"}, "wgt"),
    ],
)
def test_a_weight_that_cannot_be_is_refused(tmp_path, job, words):
    with pytest.raises(StreambinError, match=words):
        streambin.run(write(tmp_path / "in.csv", made(20)), target="y", **job)


def test_a_column_that_the_state_bins_cannot_become_its_weight(tmp_path):
    streambin.run(made(50), target="y", state=tmp_path / "state")
    with pytest.raises(StreambinError, match="a column that the state bins"):
        streambin.run(made(50), weight="w", state=tmp_path / "state")
