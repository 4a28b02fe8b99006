"""Scorecards that releases wrote, and jobs that they left with waiting rows in a journal."""

import json
import math
import shutil

import numpy as np
import pytest
from releases import recipes_cards
from support import fed

import streambin

pytestmark = pytest.mark.parametrize("release", recipes_cards.RELEASES, ids=lambda path: path.name)


@pytest.mark.parametrize("name", recipes_cards.cards())
def test_a_card_predicts_as_it_did_and_so_does_a_copy(release, name):
    path = release / "cards" / f"{name}.msgpack"
    card, expected = streambin.load(path), json.loads(path.with_suffix(".json").read_text())
    for one in card, streambin.from_bytes(card.to_bytes()):
        found = recipes_cards.behaviour(one)
        assert (found["delay"], found["bins"]) == (expected["delay"], expected["bins"])
        assert found["chances"] == pytest.approx(expected["chances"], rel=1e-9)
        assert found["points"] == pytest.approx(expected["points"], abs=1e-9)


@pytest.mark.parametrize("name", recipes_cards.cards())
def test_a_card_learns_on_as_well_as_a_new_one_and_is_steady_unless_it_had_a_short_delay(release, name):
    card, rows = streambin.load(release / "cards" / f"{name}.msgpack"), list(recipes_cards.loans(4, 3000))
    new = fed(recipes_cards.cards()[name], recipes_cards.loans(1, 1500))
    losses = [np.mean([-math.log(chances[y]) for chances, y in predicted(one, rows)]) for one in (card, new)]
    assert losses[0] < losses[1] + 0.02
    asked = [x for x, _, _ in rows[:200]]
    means = []
    for label in 0, 1:
        fed(card, [(x, label, 1) for x in asked[:30]])
        means.append(np.mean([card.predict_proba_one(x)[1] for x in asked]))
    if name != "late":
        assert (means[1] - means[0] > 0.15) == (name == "at-once")


def predicted(card, rows):
    for x, y, _ in rows:
        yield card.predict_proba_one(x), y
        card.learn_one(x, y)


@pytest.mark.parametrize("name", recipes_cards.JOBS)
def test_a_killed_job_learns_each_waiting_row_once(release, name, tmp_path):
    job = shutil.copytree(release / "killed" / name, tmp_path / "job")
    written = (job / "out.jsonl").read_bytes()
    recipes_cards.write_messages(job, 700)
    result = recipes_cards.run_job(job, follow=True, stop_at_end=True)
    assert (result.rows, result.labels.matched, result.labels.waiting) == (60, 670, 30)
    events = sum(y for _, y, _ in recipes_cards.loans(3, 670))
    assert sum(one.class_counts[1] for one in result.discretizer.bins("x")) == events
    assert (job / "out.jsonl").read_bytes().startswith(written)
    outputs = [json.loads(line) for line in (job / "out.jsonl").read_text().splitlines()]
    assert [output["id"] for output in outputs] == [f"n{i}" for i in range(700)]
