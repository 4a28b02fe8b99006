import contextlib
import io
import itertools
import json
import os
import pty
import random
import re

import pandas as pd
import pytest
from river import evaluate, metrics, naive_bayes
from support import METHODS

import streambin
from streambin.cli import compare


def scores(out):
    data = json.loads(out, parse_constant=pytest.fail)
    return {one["method"]: one for one in data["methods"] + data["baselines"]}


def inconsistency(frame, labels):
    return 1 - labels.groupby([frame.a, frame.b]).agg(lambda y: y.value_counts().max()).sum() / len(frame)


def test_every_figure_is_what_river_and_pandas_give(folder, command, table):
    frame = pd.read_csv(io.StringIO("".join(table(300)))).round(1)
    frame.to_csv("data.csv", index=False)
    result = command("compare", "data.csv", "--target", "label", "--max-bins", 5, "--json")
    found = scores(result.out)
    X, y = frame[["a", "b"]], frame.label

    def accuracy(model, columns):
        rows = zip(frame[columns].to_dict("records"), y, strict=True)
        return evaluate.progressive_val_score(rows, model, metrics.Accuracy()).get()

    for name in METHODS:
        model = streambin.Discretizer(name, max_bins=5)
        assert found[name]["accuracy"] == pytest.approx(
            accuracy(streambin.NaiveBayes(model), ["a", "b", "note"])
        )
        assert found[name]["bins"] == (len(model.bins("a")) + len(model.bins("b"))) / 2
        assert found[name]["inconsistency"] == pytest.approx(inconsistency(model.transform_many(X), y))
        assert found[name]["seconds"] > 0
    assert found["no binning"]["accuracy"] == pytest.approx(accuracy(naive_bayes.GaussianNB(), ["a", "b"]))
    assert found["no binning"]["inconsistency"] == pytest.approx(inconsistency(X, y))
    assert found["no binning"]["bins"] == X.nunique().mean()
    assert found["last label"]["accuracy"] == sum(a == b for a, b in itertools.pairwise(y)) / 299


@pytest.mark.parametrize("flags", [[], ["--categorical", "auto"]])
def test_the_bins_get_no_credit_for_what_text_tells(folder, command, flags):
    rng = random.Random(0)
    rows = [
        (rng.gauss(0, 1), shop := rng.choice("AB"), int(rng.random() < 0.1 + 0.6 * (shop == "A")))
        for _ in range(500)
    ]
    pd.DataFrame(rows, columns=["noise", "shop", "y"]).to_csv("data.csv", index=False)
    typed = "compare", "data.csv", "--target", "y", "--method", "camna", *flags
    found = scores(command(*typed, "--json").out)
    assert found["camna"]["auc"] > 0.75
    assert found["no binning"]["auc"] == pytest.approx(found["camna"]["auc"], abs=0.03)
    assert re.search(r"commonest label has an accuracy of [56]\d\.", command(*typed).out)


def test_the_table_of_a_dataset_that_ships_with_river(command):
    result = command("compare", "river:Phishing", "--max-rows", 100)
    lines = result.out.splitlines()
    accuracies = [float(line.split()[3].rstrip("%")) for line in lines[2:11]]
    assert lines[0] == "the first 100 rows, 9 features, 2 classes"
    assert accuracies == sorted(accuracies, reverse=True)
    assert "--max-rows" in result.err


def test_missing_extreme_and_unlabelled_values(folder, command):
    rows = ["1,NA,x", "1e308,inf,y", ",3,", "-1e308,4,x", "5,-inf,y"] * 20
    (folder / "data.csv").write_text("\n".join(["a,b,label", *rows]))
    found = scores(command("compare", "data.csv", "--target", "label", "--json").out)
    assert found["camna"]["accuracy"] > 0.8
    assert found["last label"]["accuracy"] == found["no binning"]["inconsistency"] == 0


def test_sorted_rows_are_pointed_out(folder, command):
    (folder / "data.csv").write_text("a,label\n" + "".join(f"{i % 3},{i // 30}\n" for i in range(60)))
    assert "may be sorted" in command("compare", "data.csv", "--target", "label").out


def test_wide_rows_meet_the_limit_on_values(folder, command, table, monkeypatch):
    monkeypatch.setattr(compare, "MAX_VALUES", 60)
    (folder / "data.csv").write_text("".join(table(30)))
    for flags, expected in [([], (20, False)), (["--max-rows", 30], (30, True))]:
        data = json.loads(command("compare", "data.csv", "--target", "label", "--json", *flags).out)
        assert (data["n_rows"], data["complete"]) == expected


@pytest.mark.long
def test_a_pipe_that_stays_open_and_a_progress_bar(spawn, table, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    process = spawn("compare", "-", "--target", "label", "--max-rows", "50", "--json", stderr=terminal)
    os.close(terminal)
    process.stdin.write("".join(table(50)).encode())
    process.stdin.flush()
    shown = b""
    with open(screen, "rb", buffering=0) as reader, contextlib.suppress(OSError):
        while chunk := reader.read(4096):
            shown += chunk
    assert json.load(process.stdout)["n_rows"] == 50
    assert process.wait() == 0
    assert b"100%" in shown


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("a,label\n1,x\n", [], "--target is needed"),
        ("a,label\n1,x\n", ["--target", "lable"], "did you mean 'label'"),
        ("a,label\n", ["--target", "label"], "no rows"),
        ("a,label\n1,x\n2,x\n", ["--target", "label"], "holds only 'x'"),
        ("a,label\n1,x\n2,y\n", ["--target", "label", "--ignore", "a"], "no column of numbers or text"),
        ("a,label\n" + "1,x\n" * 9 + "oops,y\n", ["--target", "label"], "row 11"),
        ("a,label\n" + "".join(f"1,{i}.5\n" for i in range(1100)), ["--target", "label"], "continuous"),
    ],
    ids=["no target", "misspelt", "empty", "one class", "text", "bad row", "continuous"],
)
def test_errors_name_the_cause(folder, command, text, flags, words):
    (folder / "data.csv").write_text(text)
    assert words in command("compare", "data.csv", *flags, status=1).err


def test_a_queue_is_refused_without_showing_its_password(command):
    assert "secret" not in command("compare", "redis://:secret@127.0.0.1/0", "--target", "y", status=1).err
