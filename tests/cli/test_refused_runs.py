"""Files and streams that would give a confident wrong answer. A refusal leaves no output and no state."""

import json

import numpy as np
import pandas as pd
import pytest

import streambin
from streambin.errors import TargetError

OUT = "--state", "s.bin", "--to", "out.jsonl"
# More rows than a run looks at before it starts, for the faults that only a look at the whole file finds.
large = pytest.mark.parametrize("loans", [2500], indirect=True)


@pytest.fixture
def loans(folder, request):
    n, rng = getattr(request, "param", 300), np.random.default_rng(0)
    rows = pd.DataFrame({"Debt": rng.normal(size=n).round(2), "Age": rng.integers(18, 80, n)})
    rows["y"] = np.where(rows.Debt + rng.normal(size=n) > 1, "bad", "good")
    rows.to_csv("loans.csv", index=False)
    return rows


@pytest.fixture
def refuse(command, folder):
    def run(*args):
        before = {path: path.read_bytes() for path in folder.iterdir() if path.suffix != ".lock"}
        result = command(*args, status=1)
        assert not result.out
        assert {path: path.read_bytes() for path in folder.iterdir() if path.suffix != ".lock"} == before
        return result.err

    return run


def write(rows, path):
    if path.endswith(".jsonl"):
        rows.to_json(path, orient="records", lines=True)
    else:
        (rows.to_csv if path.endswith(".csv") else rows.to_parquet)(path, index=False)
    return path


def learn(command, *flags):
    command("run", "loans.csv", "--target", "y", "--state", "s.bin", "--to", "/dev/null", *flags)


@pytest.mark.parametrize("path", ["new.csv", "new.parquet", "new.jsonl"])
@pytest.mark.parametrize("model", ["scorecard", "naive-bayes"])
def test_a_file_to_predict_needs_every_learned_column(command, refuse, loans, path, model):
    learn(command, "--model", model)
    write(loans.drop(columns="Age"), path)
    for args in (["run", path, *OUT], ["run", path, *OUT, "--frozen"], ["check", "s.bin", path]):
        assert "no column 'Age'" in refuse(*args)
    assert "'Age'" in refuse("recount", "s.bin", path)
    for frozen in (["--frozen"], []):
        assert command("run", path, "--state", "s.bin", "--ignore", "Age", *frozen).out.count("\n") >= len(
            loans
        )


@pytest.mark.parametrize("path", ["new.csv", "new.jsonl"])
def test_plain_bins_take_some_of_their_columns_but_not_under_other_names(command, refuse, loans, path):
    learn(command)
    write(loans[:5].rename(columns=str.lower), path)
    for args in (["run", path, *OUT, "--relearn"], ["run", path, *OUT, "--frozen"], ["check", "s.bin", path]):
        assert "if 'age' is 'Age', rename it" in refuse(*args)
    assert command("run", write(loans[["Age"]], path), "--state", "s.bin", "--frozen").out


def test_messages_may_be_sparse(command, loans):
    learn(command, "--model", "scorecard")
    outputs = []
    streambin.run([{"Debt": 3.0}] * 200, outputs.append, state="s.bin", frozen=True)
    run = "run", write(pd.DataFrame({"Debt": [3.0]}), "one.jsonl"), "--state", "s.bin", "--frozen"
    assert "no column 'Age'" in command(*run, status=1).err  # However short a file is, every row had that.
    one = command(*run, "--ignore", "Age")
    assert {output["prediction"] for output in [*outputs, json.loads(one.out)]} == {"bad"}


@pytest.mark.parametrize("path", ["new.csv", "new.parquet", "new.jsonl"])
@large
def test_the_event_is_looked_for_to_the_end_of_a_file(command, refuse, loans, path):
    run = "run", write(loans, path), "--target", "y", "--event"
    assert "did you mean 'bad'" in refuse(*run, "BaD", *OUT)
    assert "list it with them in --classes" in refuse(*run, "fraud", *OUT)
    assert "no row has the event 'fraud'" in refuse("compare", *run[1:], "fraud")
    loans.loc[len(loans) - 1, "y"] = "fraud"
    write(loans, path)
    assert "event" not in command(*run, "fraud", *OUT).err


def test_a_file_with_one_class_may_precede_a_rare_event(command, refuse, loans):
    write(loans[loans.y == "good"], "quiet.csv")
    command("run", "quiet.csv", "--target", "y", "--event", "bad", *OUT)
    learn(command, "--relearn")
    assert command("check", "s.bin", "quiet.csv").out
    assert "no row has the event 'bad'" in refuse("recount", "s.bin", "quiet.csv")
    write(loans.assign(y=loans.y.str.upper()), "loud.csv")
    command("recount", "s.bin", "loud.csv")
    assert sum(one.class_counts["bad"] for one in streambin.load("s.bin").bins("Age")) == sum(
        loans.y == "bad"
    )


def test_a_stream_that_ends_without_its_event_fails_and_so_does_its_state(command, refuse, loans):
    with pytest.raises(TargetError, match="no row has the event 'default'"):
        streambin.run(
            loans[:90].to_dict("records"),
            target="y",
            discretizer=streambin.Discretizer(event="default"),
            state="s.bin",
        )
    frozen = "run", "loans.csv", "--state", "s.bin", "--frozen", "--output", "woe"
    export = "export", "s.bin", "--sql", "sqlite", "--table", "t", "--output", "woe"
    for args in (frozen, export):
        assert "name one of them in --event" in refuse(*args)
        assert command(*args, "--event", "bad").out
    learn(command, "--event", "bad")
    assert streambin.load("s.bin").event == "bad"


def test_a_trend_needs_an_event_for_words(command, refuse, loans):
    run = (
        "run",
        write(loans.sort_values("y", ascending=False), "new.csv"),
        "--target",
        "y",
        *OUT,
        "--trend",
        "up",
    )
    for flags in ([], ["--classes", "good,bad"]):
        assert "as in --event bad" in refuse(*run, *flags)
    assert "as in --event bad" in refuse("compare", "loans.csv", "--target", "y", "--trend", "up")
    write(loans.assign(y=loans.y == "bad"), "new.csv")
    command(*run)
    assert streambin.load("s.bin").cut_points["Debt"]


def test_scaled_points_need_an_event_for_words(command, refuse, loans):
    learn(command, "--model", "scorecard")
    for args in (["show", "s.bin"], ["export", "s.bin", "--sql", "sqlite", "--table", "t"]):
        assert "as in --event bad" in refuse(*args, "--pdo", 20)
    card = json.loads(command("show", "s.bin", "--pdo", 20, "--event", "bad", "--json").out)["card"]
    points = [row["points"] for row in card if row["feature"] == "Debt" and row["id"] >= 0]
    assert points[0] > points[-1]


@pytest.mark.parametrize(
    "flags", [[], ["--rejects", "bad.jsonl"], ["--method", "quantile", "--model", "naive-bayes"]]
)
@pytest.mark.parametrize("target", [lambda n: n % 77 + 0.5, lambda n: n * 100, lambda n: n // 5])
@large
def test_a_file_with_a_continuous_target_is_refused_before_its_first_row(refuse, loans, flags, target):
    write(loans.assign(y=target(loans.index)), "new.csv")
    assert "--method variance" in refuse("run", "new.csv", "--target", "y", *OUT, *flags)


def test_the_other_commands_refuse_a_continuous_target(command, refuse, loans):
    learn(command)
    write(loans[:200].assign(y=loans.Debt), "new.csv")
    for args in (
        ["check", "s.bin", "new.csv"],
        ["recount", "s.bin", "new.csv"],
        ["compare", "new.csv", "--target", "y"],
    ):
        assert "continuous" in refuse(*args)


def test_listed_classes_are_never_continuous(command, loans):
    rows = loans[:200].assign(y=loans.index[:200] % 40 + 0.5)
    flags = write(rows, "new.csv"), "--target", "y", "--classes", ",".join(map(str, set(rows.y)))
    command("run", *flags, *OUT)
    assert len(streambin.load("s.bin").classes) == 40
    assert "40 classes" in command("compare", *flags, "--method", "camna").out


@pytest.mark.parametrize(
    "given", [{}, {"key": "id"}, {"model": "naive-bayes", "discretizer": streambin.Discretizer("quantile")}]
)
def test_a_continuous_target_stops_a_stream_and_fills_no_dead_letters(given):
    dead, rows = [], []
    for n in range(500):
        rows += [{"id": n, "x": n}, {"id": n, "y": n / 7}] if "key" in given else [{"x": n, "y": n / 7}]
    with pytest.raises(TargetError, match="continuous"):
        streambin.run(iter(rows), target="y", rejects=dead.append, **given)
    assert not dead


@pytest.fixture
def graded(loans):
    rows = loans.assign(
        Grade=np.where(loans.Debt > 0, "C", "A"),
        Remark=[["late", "moved"][n % 2] if n % 251 == 0 else None for n in loans.index],
        Mail=[f"p{n // 2}@example.org" for n in loans.index],
    )
    rows.to_csv("loans.csv", index=False)
    return rows


@pytest.mark.parametrize("model", ["scorecard", "naive-bayes"])
@large
def test_a_file_of_records_needs_a_text_field_unless_it_was_always_sparse(command, refuse, graded, model):
    learn(command, "--model", model)
    frozen = "--state", "s.bin", "--frozen"
    assert "no column 'Grade'" in refuse("run", write(graded.drop(columns="Grade"), "new.jsonl"), *frozen)
    assert command("run", write(graded[:500].drop(columns=["Remark", "Mail"]), "new.jsonl"), *frozen).out


@pytest.mark.parametrize(
    "flags", [["--model", "scorecard"], ["--model", "naive-bayes"], ["--categorical", "auto"]]
)
@pytest.mark.long
@large
def test_a_column_of_identifiers_may_have_another_name(command, refuse, graded, flags):
    learn(command, *flags)
    frozen = "--state", "s.bin", "--frozen"
    error = refuse("run", write(graded.rename(columns=str.lower), "new.csv"), *frozen)
    assert "'Grade'" in error
    assert "'Mail'" not in error
    assert command("run", write(graded.rename(columns={"Mail": "mail"}), "new.csv"), *frozen).out


@pytest.mark.parametrize("path", ["new.csv", "new.parquet", "new.jsonl"])
def test_a_state_does_not_learn_a_file_that_has_none_of_its_features(command, refuse, loans, path):
    learn(command)
    other = pd.DataFrame({"heat": loans.Age + 100, "load": loans.Debt + 100, "y": loans.y})
    run = "run", write(other, path), *OUT
    assert "none of the state's features, which are 'Age', 'Debt'" in refuse(*run)
    command(*run, "--features", "heat,load")
    assert set(streambin.load("s.bin").cut_points) == {"Age", "Debt", "heat", "load"}
