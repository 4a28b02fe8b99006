import datetime
import json
import logging

import pytest

import streambin
from streambin import cli
from streambin.worker import progress_log, running


@pytest.fixture
def logged(folder, capfd):
    def logged(*flags, status=0):
        try:
            code = cli.main(["run", *flags])
        except SystemExit as exit:
            code = exit.code
        lines = [json.loads(line, parse_constant=pytest.fail) for line in capfd.readouterr().err.splitlines()]
        assert code == status
        for line in lines:
            assert datetime.datetime.fromisoformat(line["time"]).utcoffset() == datetime.timedelta(0)
            assert line["level"] in ("info", "warning", "error", "critical")
            assert line["message"]
        return lines

    return logged


def test_notes_progress_and_the_summary_are_objects(folder, logged, monkeypatch):
    monkeypatch.setattr(progress_log, "SECONDS", 0)
    rows = "".join(f"{n % 10},00{n},{n % 10 > 4}\n" for n in range(200))
    (folder / "data.csv").write_text(f'"two\nlines \x1b",code,y\n{rows}oops,001,True\n')
    lines = logged("data.csv", "--target", "y", "--rejects", "bad.jsonl", "--log-format", "JSON")
    events = {line.get("event"): line for line in lines}
    assert "leading zeros" in events[None]["message"]
    assert events["progress"]["rows"] == events["summary"]["rows"] == 200
    assert events["summary"]["rejects"] == 1
    assert (events["bins"]["feature"], events["bins"]["cut_points"]) == ("two\nlines \x1b", [4.5])


@pytest.mark.parametrize(
    ("flags", "status"),
    [(["absent.csv"], 1), (["a.csv", "--max-bins", "many"], 2), (["redis://:hunter2@127.0.0.1:x/0"], 1)],
)
def test_an_error_is_one_object(logged, flags, status):
    [line] = logged(*flags, "--log-format=json", status=status)
    assert line["level"] == "error"
    assert "hunter2" not in line["message"]


def test_a_crash_is_one_object_and_a_jobs_file_can_ask_for_it(folder, logged, monkeypatch):
    monkeypatch.setattr(running, "execute", lambda job, **_: 1 / 0)
    (folder / "job.toml").write_text('source = "river:Phishing"\nlog-format = "json"\n')
    [line] = logged("--config", "job.toml", status=1)
    assert "ZeroDivisionError" in line["message"]
    assert "1 / 0" in line["trace"][-1]


def test_in_python_the_programs_logging_is_as_before_afterwards(capfd):
    log = logging.getLogger("streambin")
    before = list(log.handlers), log.level, log.propagate
    streambin.run([{"x": "007", "z": 1}], log_format="json")
    assert {json.loads(line)["level"] for line in capfd.readouterr().err.splitlines()} == {"warning"}
    assert (log.handlers, log.level, log.propagate) == before
    with pytest.raises(ValueError, match="'text' or 'json'"):
        streambin.run([], log_format="xml")
