"""Rules, memories, scorecards, waiting rows and journals that releases wrote."""

import json
import pickle
import shutil

import pytest
from releases import recipes_2
from support import fed

import streambin

pytestmark = pytest.mark.parametrize("release", recipes_2.RELEASES, ids=lambda path: path.name)


def expected(path):
    return json.loads(path.with_suffix(".json").read_text())


@pytest.mark.parametrize("name", recipes_2.models())
def test_a_model_behaves_as_before_and_carries_on(release, name):
    path = release / "since_2" / f"{name}.msgpack"
    model, twin = streambin.load(path), pickle.loads(path.with_suffix(".pickle").read_bytes())
    assert recipes_2.behaviour(model) == recipes_2.behaviour(twin) == expected(path)
    for one in model, twin:
        fed(one, recipes_2.lessons(name, 3, 300))
    assert model.to_bytes() == twin.to_bytes()
    assert recipes_2.behaviour(model)["rows"] == 2300


def test_rows_that_were_waiting_get_their_labels(release, tmp_path):
    job = shutil.copytree(release / "since_2" / "late", tmp_path / "job")
    result = recipes_2.run_late_job(job, 200)
    assert (result.rows, result.labels.matched, result.labels.waiting) == (100, 170, 30)
    assert result.model.discretizer.n_rows == 170
    outputs = [json.loads(line) for line in (job / "out.jsonl").read_text().splitlines()]
    assert [output["id"] for output in outputs] == list(range(200))
    versions = [output["streambin_version"] for output in outputs]
    assert versions == sorted(versions)


def test_a_killed_workers_journal_is_replayed(release):
    path = release / "since_2" / "journal.msgpack"
    assert streambin.load(path).discretizer.n_rows == expected(path)["rows"] == 70
