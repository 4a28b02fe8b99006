"""Jobs of version 2 that were killed while rows waited, with a wait or a half-life in time."""

import json
import shutil
from pathlib import Path

import pytest
from releases import make_times

import streambin
from streambin.snapshots import journal


@pytest.mark.parametrize("name", make_times.JOBS)
def test_a_job_carries_on_as_its_release_would_have(name, tmp_path):
    job = shutil.copytree(Path(__file__).parent / "v2" / "times" / name, tmp_path / name)
    expected, state = json.loads((job / "state.json").read_text()), job / "state.msgpack"
    assert journal.split(state.read_bytes())[1]
    assert make_times.weights(streambin.load(state)) == pytest.approx(expected.pop("killed"))
    for rows, figures in expected.items():
        make_times.write_messages(job, int(rows))
        result = make_times.run(job)
        found = [*make_times.weights(result.model), result.labels.waiting, result.labels.matched]
        assert found == pytest.approx(figures)
