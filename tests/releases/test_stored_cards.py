"""Scorecards that releases wrote, and jobs that they left with waiting rows in a journal."""

import json
import shutil

import pytest
from releases import recipes_cards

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
