"""The commands on a state that holds a scorecard."""

import contextlib
import json
import math
import sqlite3

import numpy as np
import pandas as pd
import pytest

import streambin


@pytest.fixture
def card(command, folder, table):
    (folder / "a.csv").write_text("".join(table(600)))
    flags = "--target", "label", "--event", "hi", "--ignore", "note", "--model", "scorecard"
    command("run", "a.csv", *flags, "--state", "card.bin", "--to", "/dev/null")
    return streambin.load("card.bin")


def test_the_exported_score_is_what_a_frozen_run_predicts(command, card):
    command("run", "a.csv", "--state", "card.bin", "--frozen", "--to", "out.csv")
    query = command("export", "card.bin", "--sql", "sqlite", "--table", "t", "--keep", "note").out
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        pd.read_csv("a.csv").to_sql("t", database)
        found = pd.read_sql(query, database)
    assert list(found) == ["note", "score"]
    chances = [1 / (1 + math.exp(-score)) for score in found["score"]]
    assert chances == pytest.approx(pd.read_csv("out.csv")["probability"].tolist())


def test_show_gives_the_table_in_each_form(command, card):
    table, shown = card.table(pdo=30), command("show", "card.bin", "--pdo", "30", "--to", "card.csv").out
    assert shown.strip() == str(table).strip()
    assert pd.read_csv("card.csv")["points"].tolist() == pytest.approx([row["points"] for row in table])
    assert json.loads(command("show", "card.bin", "--pdo", "30", "--json").out)["card"] == table
    assert "WoE" in command("show", "card.bin", "--bins").out


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("show card.bin --bins --pdo 20", "not bins"),
        ("show card.bin --log-odds --pdo 20", "pass one of them"),
        ("show card.bin --log-odds --bins", "--log-odds is for a scorecard's points"),
        ("export card.bin --sql sqlite --table t --features a", "needs all its features"),
        ("merge card.bin copy.bin --to both.bin", "cannot be joined"),
    ],
)
def test_a_refusal_names_its_cause(command, card, args, cause):
    card.clone().save("copy.bin")
    assert cause in command(*args.split(), status=1).err


@pytest.mark.parametrize("args", ["show card.bin", "export card.bin --sql sqlite --table t"])
def test_a_remembered_scale_can_be_switched_off(command, card, args):
    log_odds = command(*args.split()).out
    card.set_scale(whole_points=True)
    card.save("card.bin")
    assert command(*args.split()).out != log_odds
    assert command(*args.split(), "--log-odds").out == log_odds


def test_another_event_changes_no_score_of_three_classes_with_trends(command, folder):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=1500)})
    rows["y"] = np.array(list("abc"))[np.digitize(rows.x + rng.normal(size=1500), [0, 1])]
    rows.to_csv("a.csv", index=False)
    flags = "--target", "y", "--event", "a", "--trend", "auto", "--model", "scorecard"
    command("run", "a.csv", *flags, "--state", "card.bin", "--to", "/dev/null")
    assert len({command("show", "card.bin", "--event", event).out for event in "abc"}) == 1
    saved = streambin.load("card.bin")
    expected = pd.DataFrame([saved.predict_proba_one({"x": x}) for x in rows.x])
    for event in "abc":
        command("run", "a.csv", "--state", "card.bin", "--frozen", "--event", event, "--to", f"{event}2.csv")
        assert pd.read_csv(f"{event}2.csv").probability.tolist() == pytest.approx(expected[event].tolist())


def test_a_scale_that_cannot_be_is_a_wrong_flag(command):
    assert "--base-odds: must be above 0" in command("show", "card.bin", "--base-odds", "0", status=2).err


def test_a_file_sorted_by_its_label_gives_a_frozen_card_with_the_right_rate(command, folder, card):
    rows = pd.read_csv("a.csv").sort_values("label")
    rows.to_csv("sorted.csv", index=False)
    flags = "--target", "label", "--event", "hi", "--ignore", "note", "--model", "scorecard"
    command("run", "sorted.csv", *flags, "--state", "sorted.bin", "--to", "/dev/null")
    command("run", "a.csv", "--state", "sorted.bin", "--frozen", "--to", "out.csv")
    scored = pd.read_csv("out.csv")
    assert scored["probability"].mean() == pytest.approx((rows["label"] == "hi").mean(), abs=0.05)
    assert (scored["prediction"] == scored["label"]).mean() > 0.7  # the labels are noisy: 0.75 is the best
    assert not command("show", "sorted.bin").err
