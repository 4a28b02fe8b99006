"""Late labels on a pipe, which shows its fields only as its lines come."""

import csv
import json
import subprocess
import sys
import time

import late
import pytest

import streambin
from streambin.errors import StreambinError
from streambin.pipeline.checkpoint import Checkpoint


def send(process, state, messages, **counts):
    """Write the messages, and wait for the commit that has these counts."""
    process.stdin.write("".join(json.dumps(message) + "\n" for message in messages))
    process.stdin.flush()
    deadline = time.monotonic() + 60
    while not (
        state.exists() and late.counted(Checkpoint.from_bytes(state.read_bytes()).waiting.counts) == counts
    ):
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.long
def test_rows_wait_through_a_kill_and_a_table_has_their_columns_though_labels_come_first(tmp_path):
    state, to = tmp_path / "state.bin", tmp_path / "out.csv"
    command = [sys.executable, "-m", "streambin", "run", "-", *late.FLAGS, "--state", state, "--to", to]
    labels = [{"id": str(n), "label": n % 7 > 3, "by": "someone"} for n in range(40)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as process:
        send(process, state, labels[:1], held=1)
        send(process, state, late.events(30), waiting=29, matched=1, early=1)
        process.kill()
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as process:
        send(process, state, [*labels[1:30], *late.events(10, 30), *labels[30:]], matched=40, early=1)
    assert (process.returncode, streambin.load(state).cut_points) == (0, {"x": (4.0,)})
    header, *rows = csv.reader(to.read_text().splitlines())
    assert (header, [row[0] for row in rows]) == (["id", "x", "label"], list(map(str, range(40))))


@pytest.mark.parametrize(("target", "other"), [("fraud", "n_fraud"), ("transaction.bad", "transaction.sum")])
def test_a_target_that_is_yet_to_come_is_no_misspelt_feature(tmp_path, target, other):
    rows = late.events(5, **{other: 1})
    source = late.write(tmp_path / "rows.jsonl", rows)
    assert streambin.run(source, key="id", target=target).labels.waiting == 5
    source = late.write(tmp_path / "both.jsonl", [*rows, {"id": 0, f"{target}d": 1}])
    with pytest.raises(StreambinError, match=f"did you mean '{target}d'"):
        streambin.run(source, key="id", target=target)
