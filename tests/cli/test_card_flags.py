"""`--delay` and `--pairs`, which are the arguments of a scorecard."""

import json
import math

import pandas as pd
import pytest

import streambin
from streambin import Scorecard

RUN = "run", "a.csv", "--target", "label", "--ignore", "note", "--to", "/dev/null"


@pytest.fixture
def rows(folder, table):
    (folder / "a.csv").write_text("".join(table(300)))
    (folder / "b.csv").write_text("".join(table(200, seed=1)))
    return pd.read_csv("a.csv")


def test_flags_a_file_and_arguments_all_give_the_card_that_python_does(command, folder, rows):
    wanted = Scorecard(delay=0, pairs=1)
    wanted.learn_many(rows[["a", "b"]], rows["label"])
    (folder / "job.toml").write_text('model = "scorecard"\ndelay = 0\npairs = 1\n')
    command(*RUN, "--state", "flags.bin", "--model", "scorecard", "--delay", 0, "--pairs", 1)
    command(*RUN, "--state", "file.bin", "--config", "job.toml")
    cards = [streambin.load("flags.bin"), streambin.load("file.bin")]
    for given in ({"model": "scorecard", "delay": 0, "pairs": 1}, {"config": "job.toml"}):
        cards.append(streambin.run("a.csv", target="label", ignore=["note"], **given).model)
    assert {card.to_bytes() for card in cards} == {wanted.to_bytes()}


@pytest.mark.parametrize("model", [[], ["--model", "naive-bayes"]])
@pytest.mark.parametrize("flag", ["--delay", "--pairs"])
def test_they_need_a_scorecard(command, folder, rows, model, flag):
    assert "pass --model scorecard" in command(*RUN, *model, flag, 0, "--state", "s", status=1).err
    assert not (folder / "s").exists()


def test_a_restored_card_takes_a_new_delay_and_keeps_its_pairs(command, folder, rows):
    command(*RUN, "--state", "s", "--model", "scorecard", "--pairs", 2)
    more, saved = ("run", "b.csv", "--state", "s"), (folder / "s").read_bytes()
    assert "--pairs 0 contradicts the state, which has 2" in command(*more, "--pairs", 0, status=1).err
    assert command(*more, "--frozen", "--delay", 0).out == command(*more, "--frozen").out
    assert (folder / "s").read_bytes() == saved
    assert "delay is 5 from here on" in command(*more, "--delay", 5).err
    command(*RUN, "--state", "s")
    card = streambin.load("s")
    assert (card.delay, card.pairs, card.discretizer.n_rows) == (5, 2, 500)


def test_they_cannot_contradict_a_card_that_is_passed(rows):
    with pytest.raises(streambin.StreambinError, match="delay=0 contradicts the model, which has None"):
        streambin.run("a.csv", target="label", model=Scorecard(), delay=0)


@pytest.mark.parametrize("given", [{}, {"delay": 0}, {"pairs": 0}])
def test_compare_scores_the_card_that_its_flags_describe(command, rows, given):
    flags = [word for name, value in given.items() for word in (f"--{name}", value)]
    base = "compare", "a.csv", "--target", "label", "--ignore", "note", "--method", "camna-fine", "--json"
    [found] = json.loads(command(*base, "--model", "scorecard", *flags).out)["methods"]
    scores = streambin.run("a.csv", target="label", ignore=["note"], model="scorecard", **given).scores
    # As river does, `compare` also scores the guesses from one class, the last of which is sure and wrong.
    assert found["log_loss"] == pytest.approx((scores.loss - math.log(1e-15)) / 299, rel=0.01)
    assert "pass --model scorecard" in command(*base, "--pairs", 0, status=1).err
