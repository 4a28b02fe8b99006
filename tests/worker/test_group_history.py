"""Every output of a job with `by` can be decoded from its history, which grows only with what changes."""

import collections
import json
import shutil

import decoder
import pytest
from fleets import LEVELS, check_history, readings

import streambin
from streambin import cli

JOB = {"by": "device", "method": "quantile", "max_bins": 4, "ignore": ["n"]}


class Runs:
    """Runs that share a state and a history, which is a file or a function."""

    def __init__(self, folder, in_file):
        self.state, self.file = folder / "state", folder / "history.jsonl" if in_file else None
        self.sent, self.pairs = [], []

    @property
    def history(self):
        return decoder.read(self.file) if self.file else self.sent

    def run(self, rows, **more):
        """Return the records that the run has added."""
        outputs, before = [], len(self.history) if self.pairs else 0
        given = JOB | {"state": self.state, "history": self.file or self.sent.append} | more
        streambin.run([dict(row) for row in rows], outputs.append, **given)
        self.own = check_history(self.history, pairs := list(zip(rows, outputs, strict=True)))
        self.pairs += pairs
        return self.history[before:]


@pytest.fixture(params=["file", "function"])
def runs(request, tmp_path):
    return Runs(tmp_path, request.param == "file")


def test_young_and_grown_groups_are_decoded_and_only_changes_are_written(runs):
    runs.run(readings(3000, devices=range(30)), halflife=300)
    assert 2000 < runs.own < 5000
    last, repeats = {}, 0
    for record in runs.history:
        whose, bins = (record["feature"], str(record.get("by"))), (record["cut_points"], record["ids"])
        repeats += last.get(whose) == bins
        last[whose] = bins
    assert len(last) == 2 * 31
    assert repeats <= (0 if runs.file else 3 * len(last))  # Each range of versions lists every group.
    sizes = collections.Counter(record["version"] for record in runs.history)
    assert sum(size > 4 for size in sizes.values()) <= (0 if runs.file else 3)


def test_a_restart_and_a_frozen_run_write_no_group_again(tmp_path):
    runs = Runs(tmp_path, in_file=True)
    rows = readings(1500)
    runs.run(rows[:1000])
    assert runs.run(rows[:300], frozen=True) == []
    runs.run(rows[1000:])
    (tmp_path / "unbroken").mkdir()
    unbroken = Runs(tmp_path / "unbroken", in_file=True)
    unbroken.run(rows)
    assert runs.history == unbroken.history


@pytest.mark.parametrize("change", ["group", "feature", "lost", "older"])
def test_no_record_outlives_the_bins_that_it_describes(runs, change, tmp_path):
    runs.run(readings(100))
    shutil.copy(runs.state, tmp_path / "older")
    runs.run(readings(700, seed=1))
    if change == "lost":
        runs.state.unlink()
    elif change == "older":
        shutil.copy(tmp_path / "older", runs.state)
    else:
        dropped = "007" if change == "group" else "load"
        assert cli.main(["edit", str(runs.state), f"--drop-{change}", dropped]) == 0
    runs.run(readings(700, seed=2))
    assert runs.own < 1340
    check_history(runs.history, runs.pairs)


def test_groups_past_the_limit_have_no_records(runs):
    runs.run(readings(2000, devices=range(10)), max_groups=3)
    assert len({record["by"]["device"] for record in runs.history if "by" in record}) == 3


def test_groups_that_learn_from_late_labels(tmp_path):
    rows = [row | {"id": row["n"]} for row in readings(1500, devices=["a", "b"])]
    messages = []
    for row in rows:
        messages += [dict(row), {"id": row["n"] - 20, "bad": (rows[row["n"] - 20]["heat"] % 1) > 0.5}]
    outputs, history = [], []
    job = {"by": "device", "ignore": ["n"], "key": "id", "target": "bad"}
    model = streambin.run(messages, outputs.append, history=history.append, **job).model
    assert check_history(history, list(zip(rows, outputs, strict=True))) > 1500
    assert min(abs(cut - 1.5) for cut in model.group("b").cut_points["heat"]) < 0.05


def test_a_record_has_every_field_of_its_group_and_the_names_of_its_bins(tmp_path):
    rows = [{"site": "oslo", "unit": "3", "load": float(n % 97)} for n in range(300)]
    streambin.run(rows, by="site,unit", history=tmp_path / "history.jsonl", **LEVELS)
    records = list(map(json.loads, (tmp_path / "history.jsonl").read_text().splitlines()))
    assert records[0]["names"] == ["unknown"]
    last = [record for record in records if "by" in record][-1]
    assert (last["by"], last["names"]) == ({"site": "oslo", "unit": 3}, LEVELS["names"])
