"""Runs that a release left in the middle of a file. Those on brokers and Spark are tested beside them."""

import csv
import json
import shutil

import pytest
from releases import recipes

import streambin


@pytest.mark.parametrize("name", [pytest.param("stopped", marks=pytest.mark.long), "killed"])
@pytest.mark.parametrize("release", recipes.RELEASES, ids=lambda path: path.name)
def test_a_run_carries_on_in_the_middle_of_its_file(tmp_path, release, name):
    job, records = shutil.copytree(release / "files" / name, tmp_path / name), recipes.records(600)
    style, flags = recipes.FILE_JOBS[name]
    (job / "in.csv").write_text(recipes.as_csv(records, **style))
    d, written = streambin.load(job / "state.msgpack"), (job / "out.csv").read_bytes()
    assert recipes.behaviour(d) == json.loads((job / "state.json").read_text())["behaviour"]
    recipes.assert_learned_once(d, records[:310])

    run = recipes.run_file_job(job, *flags)
    assert run.returncode == 0, run.stderr
    assert (job / "out.csv").read_bytes().startswith(written)
    outputs = list(csv.DictReader((job / "out.csv").read_text().splitlines()))
    assert [int(row["n"]) for row in outputs] == list(range(600))
    assert outputs[310:] == [
        {column: "" if value is None else str(value) for column, value in row.items()}
        for row in recipes.carried_on(d, records[310:])
    ]
    after = streambin.load(job / "state.msgpack")
    recipes.assert_learned_once(after, records)
    assert after.to_bytes() == d.to_bytes()
