"""A classifier in a run reads text columns as it does in Python."""

import json
import pathlib

import numpy as np
import pandas as pd
import pytest

import streambin

KINDS = {"scorecard": streambin.Scorecard, "naive-bayes": streambin.NaiveBayes}


@pytest.fixture
def rows(folder):
    rng = np.random.default_rng(0)
    school = np.r_[0, rng.integers(5, size=599)]
    frame = pd.DataFrame({"age": rng.integers(20, 60, 600), "y": (rng.random(600) < school / 5).astype(int)})
    frame.insert(1, "school", [["college", "none", "11th", "12", None][n] for n in school])
    frame["owner"], frame["asked"] = school > 2, [["true", "maybe"][n % 2] for n in school]
    frame.to_csv("rows.csv", index=False)
    frame.to_json("rows.jsonl", orient="records", lines=True)
    return frame


def test_a_card_forgets_text_that_is_ignored(command, rows):
    flags = ["--target", "y", "--model", "scorecard", "--state", "card.bin", "--to", "/dev/null"]
    rows[rows.school != "12"].to_csv("rows.csv", index=False)
    assert "--categorical school" in command("run", "rows.csv", *flags).err
    assert "card groups 'asked', 'owner', 'school'" in command("show", "card.bin", "--bins").err
    assert "school" in command("check", "card.bin", "rows.csv").out
    rows.drop(columns="school").to_csv("few.csv", index=False)
    assert "no column 'school'" in command("run", "few.csv", "--frozen", *flags, status=1).err
    assert "school" in command("export", "card.bin", "--sql", "sqlite", "--table", "t").out
    command("run", "rows.jsonl", "--ignore", "school", *flags)
    assert "school" not in command("export", "card.bin", "--sql", "sqlite", "--table", "t").out


@pytest.mark.parametrize("kind", KINDS)
def test_text_from_a_file_is_the_same_category_when_json_gives_a_number(command, rows, kind):
    command("run", "rows.csv", "--target", "y", "--model", kind, "--state", "s.bin", "--to", "/dev/null")
    asked = [{"age": 30, "school": 12}, {"age": 30, "school": "12"}, {"age": 30, "school": "college"}]
    pathlib.Path("new.jsonl").write_text("".join(json.dumps(row) + "\n" for row in asked))
    out = command("run", "new.jsonl", "--state", "s.bin", "--frozen", "--ignore", "asked,owner").out
    number, text, other = (json.loads(line)["probability"] for line in out.splitlines())
    assert number == text != other


def chances(path):
    return pd.read_csv(path).probability.to_numpy()


@pytest.mark.filterwarnings("ignore::streambin.errors.NumericTextWarning")
@pytest.mark.parametrize("source", ["rows.csv", "rows.jsonl"])
@pytest.mark.parametrize("kind", KINDS)
def test_learning_and_frozen_runs_predict_as_python_does(command, rows, kind, source):
    model, X = KINDS[kind](streambin.Discretizer(event=1)), rows.drop(columns="y")
    model.learn_many(X, rows.y)
    model.save("python.bin")
    wanted = model.predict_proba_many(X)[1].to_numpy()
    flags = f"--target y --event 1 --method camna --model {kind} --state run.bin --to /dev/null"
    command("run", source, *flags.split())
    for state in ("python.bin", "run.bin"):
        command("run", source, "--state", state, "--frozen", "--to", f"{state}.csv")
        assert chances(f"{state}.csv") == pytest.approx(wanted)
        assert pd.read_csv(f"{state}.csv").school.fillna("").tolist() == rows.school.fillna("").tolist()


@pytest.mark.filterwarnings("ignore::streambin.errors.NumericTextWarning")
@pytest.mark.parametrize("source", ["rows.csv", "rows.jsonl"])
def test_a_recount_fits_text_and_its_gaps_as_python_does(command, rows, source):
    model, X = streambin.Scorecard(), rows.drop(columns="y")
    model.learn_many(X, rows.y)
    model.recount(X, rows.y)
    command("run", source, "--target", "y", "--model", "scorecard", "--state", "run.bin", "--to", "/dev/null")
    command("recount", "run.bin", source)
    found = streambin.load("run.bin").predict_proba_many(X)[1].to_numpy()
    assert found == pytest.approx(model.predict_proba_many(X)[1].to_numpy(), abs=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("columns", [["noise", "note", "y"], ["note", "y"]])
def test_run_and_compare_both_see_an_empty_cell_that_gives_the_label_away(command, folder, kind, columns):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    note = np.where(y, "", rng.choice(["called", "wrote"], 600))
    pd.DataFrame({"noise": rng.random(600), "note": note, "y": y})[columns].to_csv("gaps.csv", index=False)
    ran = streambin.run("gaps.csv", target="y", model=kind, method="camna").scores.accuracy
    out = command("compare", "gaps.csv", "--target", "y", "--model", kind, "--method", "camna", "--json").out
    assert ran > 0.97
    # Only `compare` scores the one miss that comes while a single class is known.
    assert json.loads(out)["methods"][0]["accuracy"] == pytest.approx(ran, abs=0.002)
