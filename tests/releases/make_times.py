"""Writes killed jobs that go by time: `python make_times.py v2/times`, with version 2."""

import json
import multiprocessing
import sys
import time
from pathlib import Path

import streambin

JOBS = {
    "both": {"wait": "40m", "halflife": "1h"},
    "wait": {"wait": "40m", "halflife": None},
    "halflife": {"wait": 40, "halflife": "1h"},
}
SNAPSHOT, KILLED = 200, 210  # the rows that have come by then
DELAY = 30


def write_messages(folder, rows):
    """Make the input as long as so many rows need. They come each minute, and two in five get a label."""
    messages = []
    for n in range(rows):
        messages.append({"id": n, "ts": 1.7e9 + 60 * n, "x": n % 7 + 0.5})
        if n >= DELAY and n % 5 < 2:
            messages.append({"id": n - DELAY, "label": n % 7 > 3})
    with (folder / "in.jsonl").open("a") as file:
        file.write("".join(json.dumps(message) + "\n" for message in messages)[file.tell() :])


def run(folder, **settings):
    state = folder / "state.msgpack"
    return streambin.run(folder / "in.jsonl", state=state, key="id", target="label", **settings)


def weights(model):
    bins = model.bins("x")
    labelled = sum(sum(one.class_counts.values()) for one in bins)
    return [model.n_rows, sum(one.weight for one in bins), labelled]


def make(folder, wait, halflife):
    state = folder / "state.msgpack"
    write_messages(folder, SNAPSHOT - 10)
    model = streambin.Discretizer(time="ts", halflife=halflife)
    settings = {"discretizer": model, "wait": wait, "follow": True}
    (worker := multiprocessing.Process(target=run, args=[folder], kwargs=settings)).start()
    for rows in SNAPSHOT - 10, SNAPSHOT, KILLED:
        before = state.read_bytes() if state.exists() else None
        write_messages(folder, rows)
        time.sleep(5)  # for the worker to commit
        assert state.read_bytes() != before
    worker.kill()
    worker.join()
    stored, expected = state.read_bytes(), {"killed": weights(streambin.load(state))}
    for rows in KILLED + 20, KILLED + 100:
        write_messages(folder, rows)
        result = run(folder)
        expected[rows] = [*weights(result.model), result.labels.waiting, result.labels.matched]
    for path in folder.iterdir():
        path.unlink()
    state.write_bytes(stored)
    (folder / "state.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    for name, job in JOBS.items():
        (place := Path(sys.argv[1], name)).mkdir(parents=True)  # refuses to change a sample that exists
        make(place, **job)
