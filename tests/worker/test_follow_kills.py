"""A followed file, with its worker killed at any point and its writer never waiting."""

import json
import logging.handlers
import os
import random
import subprocess
import sys
import time

import mortal
import pytest

import streambin


def row(n):
    return {"n": n, "x": n * 37 % 101 / 4, "y": n * 37 % 101 > 60}


def check(folder, count):
    outputs = []
    whole = streambin.run(map(row, range(count)), outputs.append, target="y", ignore=["n"])
    assert list(map(json.loads, (folder / "out.jsonl").read_text().splitlines())) == outputs
    assert streambin.load(folder / "model.bin").to_bytes() == whole.model.to_bytes()


def flags(folder):
    files = [folder / "app.jsonl", "--to", folder / "out.jsonl", "--state", folder / "model.bin"]
    return [*files, "--follow", "--target", "y", "--ignore", "n"]


@pytest.fixture
def write(tmp_path):
    """Writes numbered rows through Python's own rotating handler, and returns how many there are."""
    handler = logging.handlers.RotatingFileHandler(tmp_path / "app.jsonl", maxBytes=9000, backupCount=999)
    rows = []

    def write(count):
        for _ in range(count):
            rows.append(row(len(rows)))
            handler.emit(logging.makeLogRecord({"msg": json.dumps(rows[-1])}))
        return len(rows)

    yield write
    handler.close()


@pytest.mark.long
def test_kills_among_rotations_leave_an_unbroken_runs_outputs_and_model(tmp_path, write):
    rng, kills, arguments = random.Random(0), 0, [*flags(tmp_path), "--stop-at-end"]
    write(5)
    mortal.run(arguments, tmp_path / "log")
    while kills < int(os.environ.get("STREAMBIN_KILLS", "20")):
        count = write(rng.choice([1, 40, 300]))
        kills += mortal.run(arguments, tmp_path / "log", mortal.draw(rng))
    mortal.run(arguments, tmp_path / "log")
    assert (tmp_path / "app.jsonl.3").exists()
    check(tmp_path, count)


@pytest.mark.long
def test_a_live_worker_keeps_up_with_rotations_across_a_kill(tmp_path, write):
    def wait_for(count):
        deadline, out = time.monotonic() + 60, tmp_path / "out.jsonl"
        while not out.exists() or out.read_text().count("\n") < count:
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.02)

    for end in ("kill", "terminate"):
        with subprocess.Popen([sys.executable, "-m", "streambin", "run", *flags(tmp_path)]) as process:
            try:
                wait_for(write(5))
                for _ in range(100):
                    count = write(10)
                    time.sleep(0.003)
                wait_for(count)
            finally:
                getattr(process, end)()
    assert process.returncode == 0
    check(tmp_path, count)
