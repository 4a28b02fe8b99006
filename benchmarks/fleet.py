"""A job with `by` at 1,000 and at 10,000 groups: the cost of a row and of a commit, on files and queues.

    PATH="$PATH:$(.ci/brokers)" python benchmarks/fleet.py [--places file followed redis kafka] [--rows N]

A row has a device and three numbers. Each job starts from a state with 300 rows a device on average, and bins
and learns more rows of random devices. A row's cost is the worker's processor time from its first batch to
its last, with the commits between. The snapshot that ends a run, and restoring it, are timed apart. The
restored model must be the one that the run ended with.
"""

import argparse
import contextlib
import logging
import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import streambin
from streambin.pipeline.checkpoint import Checkpoint
from streambin.worker.checkpointer import Checkpointer
from streambin.worker.loop import Worker

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "connectors" / "brokers"))
import clients
import servers

GROUPS, ROWS_A_GROUP = (1_000, 10_000), 300
PLACES = "file", "followed", "redis", "kafka"


def readings(groups, rows, seed):
    rng = np.random.default_rng(seed)
    devices = rng.integers(groups, size=rows)
    names = np.array([f"device-{n:05}" for n in range(groups)], dtype=object)
    values = {name: rng.normal(devices % 100, 1).round(4) for name in ("load", "heat", "flow")}
    return pd.DataFrame({"device": names[devices], **values})


def first_state(groups):
    rule = streambin.Rule(quantiles=[0.05, 0.95], names=["low", "normal", "high"])
    model = streambin.Discretizer(by="device", output="interval", rules=[rule])
    model.learn_many(readings(groups, ROWS_A_GROUP * groups, 0))
    return model.to_bytes()


@contextlib.contextmanager
def calls_of(owner, name):
    """Yield a list of the processor's clock at the start and at the end of each call of a method."""
    calls, method = [], getattr(owner, name)

    def timed(*args, **more):
        start = time.process_time()
        result = method(*args, **more)
        calls.append((start, time.process_time()))
        return result

    with mock.patch.object(owner, name, timed):
        yield calls


@contextlib.contextmanager
def broker(place, folder):
    if place == "redis":
        with servers.RedisServer(folder) as server, contextlib.closing(clients.RedisClient(server)) as client:
            yield client
    elif place == "kafka":
        with (
            servers.KafkaServer(folder) as server,
            contextlib.closing(clients.KafkaClient(server.hosts)) as client,
        ):
            yield client
    else:
        yield None


def job(place, client, folder, frame, name):
    """Put the rows in place, and return the options of a run that reads them."""
    if client is None:
        frame.to_csv(folder / f"{name}.csv", index=False)
        ends = {"source": folder / f"{name}.csv", "to": folder / f"{name}-out.csv"}
        return ends | ({"follow": True, "stop_at_end": True} if place == "followed" else {})
    client.create(name)
    for start in range(0, len(frame), 50_000):
        client.put(name, frame[start : start + 50_000].to_dict("records"))
    return {"source": client.url(name), "to": client.url(f"{name}-out"), "stop_at_end": True}


def measure(options, state, rows):
    with (
        calls_of(Worker, "process") as batches,
        calls_of(Checkpointer, "commit") as commits,
        calls_of(Checkpoint, "to_bytes") as snapshots,
    ):
        result = streambin.run(**options, state=state)
    assert result.rows == rows
    first, last = batches[0][0], batches[-1][1]
    between = [end - start for start, end in commits if first < start < last]
    megabytes = state.stat().st_size / 1e6
    if "://" in str(options["source"]):
        state.unlink()  # so that the model can only come from the broker
    with calls_of(Checkpointer, "open_store") as opened, calls_of(Checkpointer, "restore") as restored:
        again = streambin.run(**options, state=state)
    assert again.model.to_bytes() == result.model.to_bytes()
    return {
        "us a row": 1e6 * (last - first) / rows,
        "commits": len(between),
        "median ms": 1e3 * statistics.median(between) if between else np.nan,
        "snapshots": sum(first < start < last for start, _ in snapshots),
        "snapshot MB": megabytes,
        "last commit s": commits[-1][1] - commits[-1][0],
        "restore s": restored[0][1] - opened[0][0],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--places", nargs="+", choices=PLACES, default=PLACES)
    parser.add_argument("--rows", type=int, default=1_000_000)
    args = parser.parse_args()
    logging.getLogger("streambin").setLevel(logging.ERROR)
    states = {groups: first_state(groups) for groups in GROUPS}
    for place in args.places:
        found = {}
        with tempfile.TemporaryDirectory() as temporary, broker(place, folder := Path(temporary)) as client:
            for groups in GROUPS:
                (state := folder / f"{groups}.bin").write_bytes(states[groups])
                options = job(place, client, folder, readings(groups, args.rows, 1), f"fleet{groups}")
                found[f"{groups:,} groups"] = measure(options, state, args.rows)
        table = pd.DataFrame(found).T
        table.loc["ratio"] = table.iloc[1] / table.iloc[0]
        print(f"{place}\n{table.round(2).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
