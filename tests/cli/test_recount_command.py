import json
import random

import pandas as pd
import pytest

import streambin
from streambin.snapshots.state_file import FileStore

LEARN = "--target", "y", "--state", "s.bin", "--to", "/dev/null"


@pytest.fixture
def frame(command):
    rng = random.Random(0)
    rows = [(rng.choice([rng.random(), rng.random(), -9]), rng.choice("abc")) for _ in range(6000)]
    made = pd.DataFrame([{"x": x, "c": c, "y": int(rng.random() < x / (1 + (c == "a")))} for x, c in rows])
    made.to_csv("a.csv", index=False)
    command("run", "a.csv", *LEARN, "--missing=-9", "--categorical", "c", "--min-share", "0.1")
    return made


@pytest.mark.parametrize("refresh", [(), ("--refresh",)])
def test_the_counts_equal_a_group_by_and_the_place_is_kept(command, frame, refresh):
    before = streambin.load("s.bin").cut_points
    assert "exact counts of 6,000 rows" in command("recount", "s.bin", "a.csv", *refresh).err
    command("run", "a.csv", "--state", "s.bin", "--frozen", "--to", "out.csv")
    model, out = streambin.load("s.bin"), pd.read_csv("out.csv")
    assert refresh or model.cut_points == before
    for name in "xc":
        bins = [*model.bins(name), model.missing_bin(name)]
        counts = {(one.id, y): n for one in bins for y, n in one.class_counts.items() if n}
        assert counts == out.groupby([name, "y"]).size().to_dict()
    assert "nothing new" in command("run", "a.csv", *LEARN).err


def test_sums_of_a_numeric_target_do_not_depend_on_the_batches(command):
    rng = random.Random(0)
    frame = pd.DataFrame({"x": n % 50, "y": round(rng.gauss(n % 50, 3), 2)} for n in range(20_000))
    frame.to_csv("a.csv", index=False)
    command("run", "a.csv", *LEARN, "--method", "variance")
    model = streambin.load("s.bin")
    model.recount(frame, "y")
    command("recount", "s.bin", "a.csv")
    assert streambin.load("s.bin").to_bytes() == model.to_bytes()


def test_an_absent_feature_counts_as_it_does_in_learning(command, folder):
    records = [{"x": 1, "z": 1, "y": 0}, {"x": None, "y": 1}, {"z": 2, "y": 1}] * 20
    (folder / "a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    command("run", "a.jsonl", *LEARN)
    before = streambin.load("s.bin")
    command("recount", "s.bin", "a.jsonl")
    after = streambin.load("s.bin")
    assert [after.missing_bin(name).weight for name in "xz"] == [20, 0]
    assert [after.bins(name) for name in "xz"] == [before.bins(name) for name in "xz"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("x,c,y\n1,a,0\noops,a,1\n", "b.csv, row 3: column 'x' holds 'oops'"),
        ("x,c\n1,a\n", "no row has 'y'"),
        ("x,y\n1,0\n", "no feature 'c'"),
        ("x,c,y\n", "no rows"),
    ],
)
def test_a_failure_leaves_the_state_alone(command, folder, frame, text, problem):
    (folder / "b.csv").write_text(text)
    before = (folder / "s.bin").read_bytes()
    assert problem in command("recount", "s.bin", "b.csv", status=1).err
    assert (folder / "s.bin").read_bytes() == before


def test_two_passes_set_a_bad_row_aside_once(command, folder, frame):
    (folder / "b.csv").write_text(frame.to_csv(index=False) + "oops,a,1\n")
    done = command("recount", "s.bin", "b.csv", "--refresh", "--rejects", "bad.jsonl")
    assert "6,000 rows; rejected 1" in done.err
    assert len((folder / "bad.jsonl").read_text().splitlines()) == 1


def test_a_pipe_is_counted_but_not_twice_and_a_state_in_use_is_refused(command, spawn, frame):
    assert b"6,000 rows" in spawn("recount", "s.bin", "-").communicate(frame.to_csv().encode())[1]
    assert "a pipe does not allow" in command("recount", "s.bin", "-", "--refresh", status=1).err
    store = FileStore("s.bin")
    store.open()
    assert "in use" in command("recount", "s.bin", "a.csv", status=1).err
    store.close()


@pytest.mark.long
@pytest.mark.parametrize("kind", ["scorecard", "naive-bayes"])
def test_a_classifiers_bins_are_recounted_as_bare_ones_are_and_it_carries_on(command, folder, frame, kind):
    flags = "--target", "y", "--missing=-9", "--min-share", "0.1", "--method", "camna", "--to", "/dev/null"
    (folder / "b.csv").write_text(frame.to_csv(index=False) + "0.5,a,2\n")
    for state, more in {"bare.bin": (), "model.bin": ("--model", kind)}.items():
        command("run", "a.csv", *flags, "--state", state, *more)
        command("recount", state, "b.csv", "--refresh")
    model = streambin.load("model.bin")
    assert model.discretizer.bins("x") == streambin.load("bare.bin").bins("x")
    high, middle, low = (
        model.predict_proba_one({"x": x, "c": c}) for x, c in [(0.9, "b"), (0.9, "a"), (0.1, "a")]
    )
    assert high[1] > middle[1] > low[1] > low[2]
    assert (
        "has learned 12,001 rows" in command("run", "b.csv", *flags, "--state", "model.bin", "--relearn").err
    )


def test_a_recount_fits_a_scorecards_points_to_the_rows(command, frame):
    command("run", "a.csv", *LEARN, "--model", "scorecard", "--state", "card.bin", "--trend", "up")
    command("recount", "card.bin", "a.csv")
    chances = streambin.load("card.bin").predict_proba_many(frame).mean().to_dict()
    assert chances == pytest.approx(frame["y"].value_counts(normalize=True).to_dict(), abs=1e-3)
    assert "exact" in command("show", "card.bin", "--bins").out
