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
    assert found.best() == ["no feature clearly tells more about y than chance would"]
    assert found.ranking()[11] == "and 190 more features"
    model = streambin.Discretizer(method)
    model.learn_many(x.assign(real=x[0] + 1.5 * y), y)
    assert Findings(view_of(model), "y").best()[0].startswith("real tells most about y")


def test_many_classes_in_few_rows_seldom_pass_for_a_finding():
    alarms = 0
    for seed in range(25):
        rng, model = np.random.default_rng(seed), streambin.Discretizer("quantile")
        model.learn_many(pd.DataFrame(rng.normal(size=(600, 1))), pd.Series(rng.integers(0, 26, 600)))
        alarms += "tells most" in Findings(view_of(model)).best()[0]
    assert alarms <= 1


def test_a_plain_trend_is_found_among_a_scorecards_fine_bins():
    for seed in range(5):
        rng, model = np.random.default_rng(seed), streambin.Discretizer("camna-fine")
        y = pd.Series(rng.integers(0, 2, 1000))
        model.learn_many(pd.DataFrame({"x": rng.normal(size=1000) + y / 2}), y)
        assert Findings(view_of(model)).best()[0].startswith("x tells most")


def test_text_that_a_scorecard_has_sorted_by_its_noise_is_no_finding(command):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        rows = {"x": rng.random(900), "shop": [f"s{n}" for n in rng.integers(0, 60, 900)]}
        pd.DataFrame(rows | {"y": (rng.random(900) < 0.1).astype(int)}).to_csv("a.csv", index=False)
        assert "no feature clearly" in command("run", "a.csv", "--target", "y", "--model", "scorecard").err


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


def shops(n=900):
    """The shop tells more than the heat, and is text."""
    rng = np.random.default_rng(3)
    rows = pd.DataFrame({"row_id": range(n), "heat": rng.integers(0, 50, n), "shop": rng.choice([*"ABC"], n)})
    rows["zip"] = [f"{code:05}" for code in rng.integers(0, 9, n)]
    return rows.assign(y=(rng.random(n) < 0.7 * (rows.shop == "A") + 0.25 * (rows.heat > 30)).astype(int))


def test_the_target_is_named_as_the_file_spells_it_even_by_a_resumed_run(command):
    write("a.csv", fault)
    write("b.csv", fault, n=70)
    assert "heat tells most about y:" in command("run", "a.csv", "--target", "Y", "--state", "m.bin").err
    assert "heat tells most about y:" in command("run", "b.csv", "--state", "m.bin", "--relearn").err
    shops().rename(columns={"y": "label"}).to_csv("c.csv", index=False)
    assert "tells most about the label" in command("run", "c.csv", "--target", "label").err


def test_a_verdict_says_what_it_has_not_looked_at(command):
    shops().to_csv("a.csv", index=False)
    lines = command("run", "a.csv", "--target", "y").err.splitlines()
    assert "not binned: row_id, shop, zip (in a new model, --categorical auto bins text)" in lines
    assert "leaving text aside, heat tells most about y:" in lines
    lines = command("run", "a.csv", "--target", "y", "--categorical", "auto").err.splitlines()
    assert {"not binned: row_id", "shop tells most about y:"} <= set(lines)
    lines = command("run", "a.csv", "--target", "y", "--ignore", "row_id,shop,zip").err.splitlines()
    assert "heat tells most about y:" in lines
    assert not any(line.startswith("not binned") for line in lines)


@pytest.mark.parametrize("share_with_shop", [1, 0.5])
def test_the_text_that_a_scorecard_groups_is_ranked_too(command, share_with_shop):
    rows = shops()[["heat", "shop", "y"]]
    with_shop = rows[: int(share_with_shop * len(rows))]
    parts = with_shop, rows[len(with_shop) :].drop(columns="shop")
    text = "".join(part.to_json(orient="records", lines=True) for part in parts if len(part))
    pathlib.Path("a.jsonl").write_text(text)
    err = command("run", "a.jsonl", "--target", "y", "--model", "scorecard").err
    name, _, explains, groups = squeezed(err)[1].split(" ", 3)
    right = (
        share_with_shop * mutual_info_score(with_shop.shop, with_shop.y) / mutual_info_score(rows.y, rows.y)
    )
    assert (name, groups) == ("shop", "{B, C} {A}")
    assert float(explains.rstrip("%")) == pytest.approx(100 * right, abs=0.3)
    assert "\nshop tells most about y" in err


def test_long_lists_of_groups_are_cut_between_groups():
    model = streambin.Discretizer(rules=[streambin.Rule(categorical="auto")])
    for i in range(2000):
        model.learn_one({"job": f"occupation number {i % 5}"}, i % 5)
    line = Findings(view_of(model)).ranking()[1]
    assert re.search(r"%  (\{occupation number \d\} ){2}\.\.\.$", line)


def test_whole_weights_that_may_come_from_sampling_do_not_vouch_for_noise():
    rng, doubt = (
        np.random.default_rng(0),
        "this may be chance, unless each weight is a count of identical rows",
    )
    y, w = pd.Series(rng.integers(0, 2, 1000)), pd.Series(rng.choice([1, 5, 20], 1000))
    for effect in 0, 1:
        model = streambin.Discretizer()
        model.learn_many(pd.DataFrame({"x": rng.normal(size=1000) + effect * y}), y, w)
        lines = Findings(view_of(model)).best()
        assert "rows count by their weights" in lines[0]
        assert (doubt in lines) == (effect == 0)


def test_a_feature_that_gives_the_label_away_is_called_a_possible_leak(command):
    write("a.csv", fault)
    assert "check for a leak: heat predicts y almost" in command("run", "a.csv", "--target", "y").err
    shops().to_csv("b.csv", index=False)
    assert "leak" not in command("run", "b.csv", "--target", "y", "--categorical", "auto").err


def test_a_frozen_run_says_whose_figures_it_gives(command):
    write("a.csv", fault)
    write("b.csv", lambda heat: "ok")
    command("run", "a.csv", "--target", "y", "--state", "m.bin")
    lines = squeezed(command("run", "b.csv", "--state", "m.bin", "--frozen").err)
    assert lines[1] == "heat 2 100.0% 84.5"
    assert lines[-2] == "the table describes the rows that the model has learned, and not those of this run"


def test_a_publisher_does_not_claim_to_have_learned_rows_that_wait(command, folder):
    rows = [f'{{"id": {i}, "x": {i}}}\n' for i in range(30)]
    labels = [f'{{"id": {i}, "y": {i % 2}}}\n' for i in range(30)]
    for n_labels, verb in (20, "read"), (30, "learned"):
        (folder / "a.jsonl").write_text("".join(rows + labels[:n_labels]))
        err = command("run", "a.jsonl", "--target", "y", "--key", "id", "--publish", f"{verb}.bin").err
        assert err.splitlines()[-1].startswith(f"{verb} 30 rows; published version")
        assert streambin.load(f"{verb}.bin").n_rows == n_labels


def test_a_wrong_target_lists_the_last_columns_of_a_wide_file(command, folder):
    (folder / "a.csv").write_text(
        ",".join([*(f"x{i}" for i in range(20)), "outcome"]) + "\n" + "1," * 20 + "a\n"
    )
    assert "'x9', ..., 'x19', 'outcome'" in command("run", "a.csv", "--target", "bad", status=1).err
