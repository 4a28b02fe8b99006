"""A job that only publishes against the same job with outputs, and the cost of a large model.

    PATH="$PATH:$(.ci/brokers)" python benchmarks/publishing.py [--rows 200000] [--groups 10000]

A row has ten features and one of two labels. Times are the worker's processor time, the least of three runs.
"""

import argparse
import contextlib
import itertools
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import streambin
from streambin.connectors import published

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "connectors" / "brokers"))
import clients
import servers

NAMES = (f"t{number}" for number in itertools.count())


def seconds(action):
    began = time.process_time()
    action()
    return time.process_time() - began


def compare(kind, rows, source, place, **options):
    def run(has_outputs):
        to = place() if has_outputs else None
        streambin.run(source, to, target="label", publish=place(), **options)

    pairs = [(seconds(lambda: run(True)), seconds(lambda: run(False))) for _ in range(3)]
    with_outputs, without = (rows / min(times) for times in zip(*pairs, strict=True))
    print(
        f"{kind}: {with_outputs:,.0f} rows/s with outputs, {without:,.0f} without:"
        f" {without / with_outputs:.2f}x"
    )


def fleet(groups, place):
    generator, model = np.random.default_rng(0), streambin.Discretizer("quantile", by="device")
    for device in range(groups):
        for x, y in generator.random((70, 2)).tolist():
            model.learn_one({"device": device, "x": x, "y": y})
    with contextlib.closing(published.Publisher(place)) as publisher:
        publisher.open()
        publishing = seconds(lambda: publisher.publish(model))
    data = published.read(place)
    saving, loading = seconds(model.to_bytes), seconds(lambda: streambin.from_bytes(published.read(place)))
    print(
        f"{groups:,} groups, {len(data) / 1e6:.1f} MB: published in {publishing:.2f} s"
        f" ({publishing / saving:.1f}x a snapshot), fetched and loaded in {loading:.2f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--groups", type=int, default=10_000)
    args = parser.parse_args()
    names = [f"x{n}" for n in range(10)]
    values = np.random.default_rng(0).normal(size=(args.rows, 10)).round(4).tolist()
    rows = [dict(zip(names, row, strict=True), label="ab"[row[0] + row[1] > 0]) for row in values]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table = [rows[0].keys(), *(row.values() for row in rows)]
        (folder / "in.csv").write_text("".join(",".join(map(str, line)) + "\n" for line in table))
        (folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        for kind in ("csv", "jsonl"):
            compare(kind, args.rows, folder / f"in.{kind}", lambda: folder / next(NAMES))
        with (
            servers.KafkaServer(folder) as server,
            contextlib.closing(clients.KafkaClient(server.hosts)) as kafka,
        ):
            kafka.create("in")
            for start in range(0, args.rows, 50_000):
                kafka.put("in", rows[start : start + 50_000])
            compare("kafka", args.rows, kafka.url("in"), lambda: kafka.url(next(NAMES)), stop_at_end=True)
            fleet(args.groups, kafka.url("fleet"))


if __name__ == "__main__":
    main()
