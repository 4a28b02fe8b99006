"""What a run says when it ends: the ranking, the best feature's bins, and the commands to try next."""

import math
import os
import pathlib
import random
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score

import streambin
from streambin.cli import next_steps
from streambin.estimators.discretizer import view_of
from streambin.reports.findings import Findings


def write(name, label, n=600, separator=","):
    rng, rows = random.Random(0), [("air", "heat", "y")]
    rows += [(rng.randrange(50), heat := 40 + i * 7 % 60, label(heat)) for i in range(n)]
    pathlib.Path(name).write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))


def fault(heat):
    return "fault" if heat > 84 else "ok"


def squeezed(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def suggested(err, purpose):
    return re.search(rf"^{purpose}.*?: (.*)", err, re.MULTILINE)[1]


def test_two_classes_give_the_rate_of_the_rarer(command):
    write("a.csv", fault)
    lines = squeezed(command("run", "a.csv", "--target", "y").err)
    assert lines[:3] == ["feature bins explains cut points", "heat 2 100.0% 84.5", "air 1 0.0%"]
    at = lines.index("heat tells most about y:")
    assert lines[at + 1 : at + 4] == [
        "up to 84.5 y is fault in 0.0% of 450 rows",
        "above 84.5 y is fault in 100.0% of 150 rows",
        "all rows y is fault in 25.0% of 600 rows",
    ]
    assert lines[-1] == "binned 600 rows"


def test_many_classes_and_a_numeric_target(command):
    write("a.csv", lambda heat: "abc"[(heat - 40) // 20])
    lines = squeezed(command("run", "a.csv", "--target", "y").err)
    assert "above 59.5, up to 79.5 y is b in 100.0% of 200 rows" in lines
    write("b.csv", lambda heat: 2.5 if heat < 70 else 12.5)
    lines = squeezed(command("run", "b.csv", "--target", "y", "--method", "variance").err)
    assert "above 69.5 y averages 12.50 over 300 rows" in lines
    assert "all rows y averages 7.50 over 600 rows" in lines


def test_the_share_explained_is_mutual_information_over_entropy():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"x": rng.integers(0, 20, 900)})
    y = pd.Series((x.x + rng.integers(0, 12, 900)) // 8)
    model = streambin.Discretizer()
    model.learn_many(x, y)
    summary = Findings(view_of(model)).summary
    right = mutual_info_score(model.transform_many(x).x, y) / mutual_info_score(y, y)
    assert math.isclose(summary.explained(summary.features[0]), right)


@pytest.mark.parametrize("method", ["camna", "quantile", "variance"])
def test_noise_is_called_noise_and_a_wide_model_stays_short(method):
    rng, model = np.random.default_rng(0), streambin.Discretizer(method)
    x, y = pd.DataFrame(rng.normal(size=(400, 200))), pd.Series(rng.integers(0, 2, 400))
    model.learn_many(x, y)
    found = Findings(view_of(model), "y")
    assert found.best() == ["no feature tells more about y than chance would"]
    assert found.ranking()[11] == "and 190 more features"
    model = streambin.Discretizer(method)
    model.learn_many(x.assign(real=x[0] + 1.5 * y), y)
    assert Findings(view_of(model), "y").best()[0].startswith("real tells most about y")


def test_without_labels_nothing_is_ranked(command):
    write("a.csv", fault)
    err = command("run", "a.csv").err
    assert "explains" not in err
    assert "not ranked, because no row has had a label; --target COLUMN" in err


def test_the_suggested_commands_work_as_pasted(command, folder):
    def paste(line):
        for part in line.split(" && "):
            split = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {part}"], text=True)
            out = command(*split.splitlines()[1:]).out
        return out

    write(source := "it's $HOME.csv", fault, separator="|")
    (folder / "model.bin").write_text("someone's file")
    flags = "--delimiter", "|", "--target=y", "--max-bins", "3", "--rejects", "bad.jsonl"
    err = command("run", *flags, source, "--to", "first.csv").err
    assert "(84.5, inf)" in paste(suggested(err, "to save the bins"))
    assert (folder / "model.bin").read_text() == "someone's file"

    err = command("run", source, *flags, "--state=-a b.bin", "--to", "out.csv").err
    assert "out.csv starts with rows that were binned on arrival" in err
    assert "(84.5, inf)" in paste(suggested(err, "to see every bin"))
    paste(suggested(err, "to bin every row"))
    final = pd.read_csv("out-final.csv")
    assert len(final) == 600
    assert final.groupby("y").heat.nunique().tolist() == [1, 1]


def test_a_pipe_gets_no_command_and_the_program_is_named_as_it_was_started(spawn, folder):
    write("a.csv", fault)
    _, err = spawn("run", "-", "--target", "y").communicate((folder / "a.csv").read_bytes())
    assert b"to save the bins for streambin show, add --state FILE" in err
    _, err = spawn("run", "a.csv", "--target", "y", "--state", "m.bin", "--to", os.devnull).communicate()
    assert suggested(err.decode(), "to see every bin").endswith(
        f"{os.path.basename(sys.executable)} -m streambin show m.bin"
    )


def test_no_suggestion_holds_an_address():
    assert next_steps.command(["streambin"], "show", "kafka://me:secret@127.0.0.1/model") is None
