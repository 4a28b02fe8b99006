"""Good rows, bad rows, kills and restarts: rows in = rows out + rejects, and the model is an unbroken run's.

STREAMBIN_KILLS is the number of kills, shared among the sources. STREAMBIN_SEED chooses other rows and kills.
"""

import collections
import csv
import itertools
import json
import os
import random

import late
import mortal
import pytest
from connectors.brokers.servers import RedisServer

import streambin
from streambin.pipeline.checkpoint import Checkpoint

KILLS = mortal.KILLS
SEED = os.environ.get("STREAMBIN_SEED", "0")
ROWS = 1500
FLAGS = ["--target", "label", "--classes", "low,high", "--ignore", "n", "--max-new-fields", "5"]
COLUMNS = ["n", "x", "y", "status", "late", "label"]


def good_row(n, rng):
    """Apart from x and y, each field starts with values that are not of its kind."""
    x = round(rng.random(), 4)
    label = rng.choice(["high" if x + rng.gauss(0, 0.1) > 0.6 else "low"] * 9 + [None])
    y = rng.choice([round(rng.gauss(0, 1), 4)] * 9 + [None])
    status = 5 if n == 0 or (n > 100 and rng.random() < 0.01) else rng.choice(["ok", "läuft", 'a "b",\nc'])
    late = ["oops", "what"][n] if n < 2 else round(rng.random() * 50, 2)
    return dict(zip(COLUMNS, [n, x, y, status, late, label], strict=True))


def as_json(row):
    return json.dumps(row, ensure_ascii=False).encode()


def as_csv(row):
    cells = ("" if value is None else str(value) for value in row.values())
    return ",".join('"' + c.replace('"', '""') + '"' if "\n" in c else c for c in cells).encode()


BAD_VALUES = [{"x": "oops"}, {"x": "007"}, {"label": "hgih"}, {"label": "l" * 2000}, {"x": "1,5", "y": "-"}]
BAD_JSON = [
    *(lambda row, bad=bad: as_json(row | bad) for bad in BAD_VALUES),
    lambda row: as_json(row | {"x": [1]}),
    lambda row: as_json(row | {"y": True}),
    lambda row: as_json(row | {"label": {"a": 1}}),
    lambda row: as_json(row | {f"new{row['n']}_{k}": k for k in range(6)}),
    lambda row: as_json(row | {"f" * 2000: []}),
    lambda row: as_json(row)[:-9],
    lambda row: as_json([row]),
    lambda row: as_json(row)[:-1] + b', "deep": ' + b"[" * 40 + b"]" * 40 + b"}",
    lambda row: as_json(row).replace(b"label", b"lab\xffel"),
]
BAD_CSV = [
    *(lambda row, bad=bad: as_csv(row | bad) for bad in BAD_VALUES),
    lambda row: as_csv(row | {"more": 1}),
    lambda row: as_csv({"n": row["n"], "x": 1}),
    lambda row: as_csv(row).replace(b"ok", b"o\xffk"),
    lambda row: as_csv(row).replace(b"ok", b'"ok'),
]


class Files:
    def __init__(self, folder, kind):
        self.folder, self.kind = folder, kind
        self.encode, self.spoilers = (as_csv, BAD_CSV) if kind == "csv" else (as_json, BAD_JSON)

    def job(self, name, bodies):
        (self.folder / name).mkdir()
        source, sink, rejects, state = (
            self.folder / name / file
            for file in (f"in.{self.kind}", f"out.{self.kind}", "bad.jsonl", "state")
        )
        header = [",".join(COLUMNS).encode()] * (self.kind == "csv")
        source.write_bytes(b"\n".join([*header, *bodies, b""]))
        starts = itertools.accumulate((body.count(b"\n") + 1 for body in bodies), initial=1 + len(header))
        self.numbers = {line: n for n, line in enumerate(starts)}
        return [source, "--to", sink, "--rejects", rejects, "--state", state]

    def results(self, job):
        with open(job[2], encoding="utf-8", newline="") as file:
            outputs = list(csv.DictReader(file) if self.kind == "csv" else map(json.loads, file))
        rejects = [self.numbers[json.loads(line)["position"]] for line in job[4].read_bytes().splitlines()]
        return outputs, rejects


class Redis:
    encode, spoilers = staticmethod(as_json), BAD_JSON

    def __init__(self, folder, server):
        import redis

        self.folder, self.port = folder, server.port
        self.client = redis.Redis("127.0.0.1", server.port)

    def job(self, name, bodies):
        pipeline = self.client.pipeline(transaction=False)
        for n, body in enumerate(bodies):
            pipeline.xadd(name, {"data": body}, f"1-{n}")
        pipeline.execute()
        url = f"redis://127.0.0.1:{self.port}/0?stream={name}"
        return [url, "--to", f"{url}.out", "--stop-at-end", "--state", self.folder / name]

    def results(self, job):
        name = job[-1].name
        outputs = [json.loads(entry[b"data"]) for _, entry in self.client.xrange(f"{name}.out")]
        letters = [entry[b"streambin_position"] for _, entry in self.client.xrange(f"{name}.rejects")]
        return outputs, [int(position.rpartition(b"-")[2]) for position in letters]


@pytest.fixture(params=["csv", "jsonl", pytest.param("redis", marks=pytest.mark.broker)])
def place(request, tmp_path):
    if request.param != "redis":
        yield Files(tmp_path, request.param)
        return
    if RedisServer.missing() and os.environ.get("CI", "").lower() not in ("true", "1"):
        pytest.skip("redis-server is missing")
    with RedisServer(tmp_path) as server:
        redis = Redis(tmp_path, server)
        with redis.client:
            yield redis


def make_input(place, rng):
    """Return the bodies, and the rows that must come out."""
    bodies, good = [], []
    # A file's first rows settle the types, so there the first two are the odd ones. A queue takes the
    # first, and cannot tell before the third that the second was right.
    odd = {1} if isinstance(place, Redis) else {0, 1}
    for n in range(ROWS):
        row = good_row(n, rng)
        if n > 10 and rng.random() < 0.05:
            bodies.append(rng.choice(place.spoilers)(row | {"status": "ok"}))
        else:
            bodies.append(place.encode(row))
            good += [row] * (n not in odd)
    return bodies, good


def test_rows_in_are_rows_out_and_rejects(place, tmp_path, request):
    kills, rounds, log = collections.Counter(), 0, tmp_path / "log"
    while kills.total() < KILLS / 3:
        rng, rounds = random.Random(f"{SEED} {rounds}"), rounds + 1
        bodies, good = make_input(place, rng)
        unbroken, broken = (place.job(f"{name}{rounds}", bodies) for name in ("unbroken", "broken"))
        assert not mortal.run([*unbroken, *FLAGS], log)
        while mortal.run(
            [*broken, *FLAGS], log, fate := mortal.draw(rng) if kills.total() < KILLS / 3 else None
        ):
            kills[fate.stage] += 1

        outputs, rejects = place.results(broken)
        assert sorted([int(row["n"]) for row in outputs] + rejects) == list(range(ROWS))
        assert [int(row["n"]) for row in outputs] == [row["n"] for row in good]
        assert (outputs, rejects) == place.results(unbroken)
        model = streambin.load(broken[-1])
        assert model.to_bytes() == streambin.load(unbroken[-1]).to_bytes()

        assert list(model.cut_points) == ["late", "x", "y"]
        library = streambin.Discretizer(classes=["low", "high"])
        for row, output in zip(good, outputs, strict=True):
            x = {"x": row["x"], "y": row["y"]}
            assert library.transform_one(x) == {name: int(output[name]) for name in x}
            library.learn_one(x, row["label"])
        assert all(model.bins(name) == library.bins(name) for name in "xy")
    print(
        f"\n{request.node.callspec.id}: {kills.total()} kills in {rounds} jobs of {ROWS} rows: {dict(kills)}"
    )


@pytest.mark.broker
@pytest.mark.parametrize("place", ["redis"], indirect=True)
def test_late_labels_among_bad_messages(place, tmp_path):
    rng, kills, rounds, log = random.Random(SEED), 0, itertools.count(), tmp_path / "log"
    flags = [*late.FLAGS, "--time", "ts", "--wait", "40m", "--classes", "low,high", "--model", "scorecard"]
    spoilt = [{"id": [1]}, {"label": "hgih"}, {"ts": "noon"}, {"x": "oops"}, *[{}] * 96]
    bodies = [
        as_json(one | rng.choice(spoilt) if n > 50 else one) for n, one in enumerate(late.make_messages(800))
    ]

    def left(job):
        state = Checkpoint.from_bytes(job[-1].read_bytes())
        return place.results(job), state.model.to_bytes(), state.pipeline().pack()

    unbroken = place.job("unbroken", bodies)
    assert not mortal.run([*unbroken, *flags], log)
    assert all(place.results(unbroken))
    while kills < KILLS / 4:
        broken = place.job(f"broken{next(rounds)}", bodies)
        while mortal.run([*broken, *flags], log, mortal.draw(rng) if kills < KILLS / 4 else None):
            kills += 1
        assert left(broken) == left(unbroken)
