"""Good rows, bad rows, kills and restarts: rows in = rows out + rejects, and the model is an unbroken run's.

STREAMBIN_KILLS is the number of kills, shared among the sources. STREAMBIN_SEED chooses other rows and kills.
"""

import collections
import contextlib
import csv
import datetime
import itertools
import json
import os
import random
import re

import decoder
import fleets
import late
import mortal
import pytest
from connectors.brokers.required import require
from connectors.brokers.servers import KafkaServer, RedisServer, wait_until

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
    def __init__(self, folder, kind, to=None):
        self.folder, self.kind, self.to = folder, kind, to or kind
        self.encode, self.spoilers = (as_csv, BAD_CSV) if kind == "csv" else (as_json, BAD_JSON)

    def job(self, name, bodies, columns=COLUMNS):
        (self.folder / name).mkdir()
        source, sink, rejects, state = (
            self.folder / name / file for file in (f"in.{self.kind}", f"out.{self.to}", "bad.jsonl", "state")
        )
        header = [",".join(columns).encode()] if self.kind == "csv" else []
        source.write_bytes(b"\n".join([*header, *bodies, b""]))
        starts = itertools.accumulate((body.count(b"\n") + 1 for body in bodies), initial=1 + len(header))
        self.numbers = {line: n for n, line in enumerate(starts)}
        return [source, "--to", sink, "--rejects", rejects, "--state", state]

    def results(self, job):
        with open(job[2], encoding="utf-8", newline="") as file:
            outputs = list(csv.DictReader(file) if self.to == "csv" else map(json.loads, file))
        rejects = [self.numbers[json.loads(line)["position"]] for line in job[4].read_bytes().splitlines()]
        return outputs, rejects


class Redis:
    encode, spoilers = staticmethod(as_json), BAD_JSON

    def __init__(self, folder, server):
        import redis

        self.folder, self.port = folder, server.port
        self.client = redis.Redis("127.0.0.1", server.port)

    def job(self, name, bodies, columns=None):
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


class Kafka:
    encode, spoilers = staticmethod(as_json), BAD_JSON

    def __init__(self, folder, hosts):
        import confluent_kafka

        self.folder, self.hosts, self.kafka = folder, hosts, confluent_kafka
        self.settings = {"bootstrap.servers": hosts, "log_level": 0}

    def job(self, name, bodies, columns=None):
        name = f"{self.folder.name}.{name}"  # The tests share a server, which makes a topic as it is written.
        producer = self.kafka.Producer(self.settings | {"enable.idempotence": True})
        for body in bodies:
            producer.produce(name, body)
        assert producer.flush(90) == 0
        url = f"kafka://{self.hosts}/{name}"
        return [url, "--to", f"{url}.out", "--stop-at-end", "--state", self.folder / name]

    def results(self, job):
        name = job[-1].name
        outputs = [json.loads(record.value()) for record in self.read(f"{name}.out")]
        letters = [dict(record.headers())["streambin_position"] for record in self.read(f"{name}.rejects")]
        return outputs, [int(re.search(rb"\d+$", position)[0]) for position in letters]

    def read(self, topic):
        """Return the committed records, once every transaction in the topic has its marker."""
        settings = self.settings | {"group.id": "tests", "enable.partition.eof": True}
        first = self.kafka.TopicPartition(topic, 0, self.kafka.OFFSET_BEGINNING)
        with (
            contextlib.closing(self.kafka.Consumer(settings)) as committed,
            contextlib.closing(
                self.kafka.Consumer(settings | {"isolation.level": "read_uncommitted"})
            ) as raw,
        ):
            wait_until(lambda: committed.get_watermark_offsets(first) == raw.get_watermark_offsets(first))
            committed.assign([first])
            records = []
            while not (record := committed.poll(90)).error():
                records.append(record)
        return records


@pytest.fixture(scope="module")
def kafka_server(tmp_path_factory):
    require(KafkaServer, "confluent_kafka")
    with KafkaServer(tmp_path_factory.mktemp("kafka")) as server:
        yield server


QUEUES = [pytest.param(name, marks=pytest.mark.broker) for name in ("redis", "kafka")]


@pytest.fixture(params=["csv", "jsonl", *QUEUES])
def place(request, tmp_path):
    if request.param == "kafka":
        yield Kafka(tmp_path, request.getfixturevalue("kafka_server").hosts)
    elif request.param == "redis":
        require(RedisServer, "redis")
        with RedisServer(tmp_path) as server:
            redis = Redis(tmp_path, server)
            with redis.client:
                yield redis
    else:
        yield Files(tmp_path, *request.param.split("-to-"))


def make_input(place, rng):
    """Return the bodies, and the rows that must come out."""
    bodies, good = [], []
    # A file's first rows settle the types, so there the first two are the odd ones. A queue takes the
    # first, and cannot tell before the third that the second was right.
    odd = {0, 1} if isinstance(place, Files) else {1}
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


def history_of(state):
    return state.with_name(f"{state.name}.history.jsonl")


def survive(place, bodies, flags, columns=COLUMNS, history=False):
    """Check that killed jobs leave what an unbroken one does. Return its outputs, rejects and state.

    With `history`, each job writes one, beside its state.
    """
    rng, kills, rounds, log = random.Random(SEED), 0, itertools.count(), place.folder / "log"

    def left(job):
        state = Checkpoint.from_bytes(job[-1].read_bytes())
        records = decoder.read(history_of(job[-1])) if history else None
        return place.results(job), state.model.to_bytes(), state.pipeline().pack(), records

    def arguments(job):
        return [*job, *flags, *(["--history", history_of(job[-1])] if history else [])]

    unbroken = place.job("unbroken", bodies, columns)
    assert not mortal.run(arguments(unbroken), log)
    expected = left(unbroken)
    while kills < KILLS / 4:
        broken = place.job(f"broken{next(rounds)}", bodies, columns)
        while mortal.run(arguments(broken), log, mortal.draw(rng) if kills < KILLS / 4 else None):
            kills += 1
        assert left(broken) == expected
    return *expected[0], Checkpoint.from_bytes(unbroken[-1].read_bytes())


@pytest.mark.parametrize("place", QUEUES[:1], indirect=True)
def test_late_labels_among_bad_messages(place):
    rng = random.Random(SEED)
    flags = [*late.FLAGS, "--time", "ts", "--wait", "40m", "--classes", "low,high", "--model", "scorecard"]
    spoilt = [{"id": [1]}, {"label": "hgih"}, {"ts": "noon"}, {"x": "oops"}, *[{}] * 96]
    bodies = [
        as_json(one | rng.choice(spoilt) if n > 50 else one) for n, one in enumerate(late.make_messages(800))
    ]
    outputs, rejects, _ = survive(place, bodies, flags)
    assert outputs
    assert rejects


@pytest.mark.long
@pytest.mark.parametrize("place", ["csv", "jsonl", QUEUES[0]], indirect=True)
def test_weights(place):
    rng = random.Random(SEED)
    weights = [1, 1, 2.5, 0.125, 30] * 20 + [0, -1, None]
    rows = [{"x": round(rng.random(), 4), "w": rng.choice(weights), "label": n % 2} for n in range(ROWS)]
    flags = ["--target", "label", "--weight", "w"]
    _, rejects, state = survive(place, list(map(place.encode, rows)), flags, list(rows[0]))
    assert rejects == [n for n, row in enumerate(rows) if row["w"] in (-1, None)]
    library = streambin.Discretizer()
    for row in rows:
        if row["w"] not in (-1, None):
            library.learn_one({"x": row["x"]}, row["label"], row["w"])
    assert state.model.to_bytes() == library.to_bytes()


@pytest.mark.long
@pytest.mark.parametrize("place", ["jsonl", QUEUES[0]], indirect=True)
def test_a_served_card_with_weights_and_late_labels(place):
    rng = random.Random(SEED)
    flags = [*late.FLAGS, "--model", "scorecard", "--event", "high", "--weight", "w"]
    flags += ["--whole-points", "--reasons", "2", "--threshold", "0.3"]
    messages = late.make_messages(800)
    bodies = [as_json(one | {"w": rng.choice([0, 1, 2.5, 9])} if "x" in one else one) for one in messages]
    outputs, _, state = survive(place, bodies, flags)
    assert type(outputs[-1]["score"]) is int
    assert state.scores.weight > 2 * state.scores.count
    assert state.scores.auc > 0.7


PAYMENT = ["key", "order_id", "when", "schema_version", "amount", "fraud"]
PAYMENTS, SECONDS_APART = 2400, 10


def payments_and_chargebacks(rng):
    """Only frauds are reported, by messages that repeat the amount. One clock in ten is a day fast."""
    start, timed = datetime.datetime(2024, 1, 31), []
    for n in range(PAYMENTS):
        when = start + datetime.timedelta(seconds=SECONDS_APART * n, days=1 if n % 10 == 7 else 0)
        amount = round(100 * rng.random(), 2)
        shared = {"key": f"p{n}", "schema_version": 2, "amount": amount}
        timed.append((n, shared | {"order_id": 7000 + n, "when": f"{when:%d.%m.%Y %H:%M:%S}"}))
        if amount > 80:
            timed.append((n + rng.uniform(1, 100), shared | {"fraud": "yes"}))
    return [message for _, message in sorted(timed, key=lambda pair: pair[0])]


@pytest.mark.long
@pytest.mark.parametrize("place", ["csv", "jsonl", "jsonl-to-csv", *QUEUES], indirect=True)
def test_chargebacks_with_wrong_clocks(place):
    messages = payments_and_chargebacks(random.Random(SEED))
    events = [message for message in messages if "fraud" not in message]
    if place.encode is as_csv:
        messages = [dict.fromkeys(PAYMENT) | message for message in messages]
    elif getattr(place, "to", None) == "csv":
        events[1300]["coupon"] = "new"  # The table of a finished file has room for a late field.
    flags = ["--key", "key", "--target", "fraud", "--unlabelled", "no", "--event", "yes"]
    flags += ["--time", "when", "--wait", "30m", "--halflife", "2h", "--model", "naive-bayes"]
    outputs, rejects, state = survive(place, list(map(place.encode, messages)), flags, PAYMENT)

    assert [int(output["order_id"]) for output in outputs] == [event["order_id"] for event in events]
    assert rejects == []
    assert outputs[1300].get("coupon") == events[1300].get("coupon")
    counts = state.waiting.counts
    assert counts.late == counts.unmatched == counts.twice == 0
    assert counts.matched == sum(event["amount"] > 80 for event in events)
    # The rows of the last half hour still wait, and the others have faded since the newest of them.
    ages = range(0, SECONDS_APART * PAYMENTS - 1800, SECONDS_APART)
    weight = sum(one.weight for one in state.discretizer.bins("amount"))
    assert weight == pytest.approx(sum(0.5 ** (age / 7200) for age in ages), rel=0.02)
    last = zip(events[-300:], outputs[-300:], strict=True)
    assert sum((event["amount"] > 80) == (output["prediction"] == "yes") for event, output in last) > 285


@pytest.mark.long
def test_a_stray_first_label_under_a_trend(place):
    rng = random.Random(SEED)
    rows = [{"n": n, "x": round(rng.random(), 4), "label": ["low", "high"][n % 2]} for n in range(600)]
    rows[0]["label"] = "unknown"
    flags = ["--target", "label", "--ignore", "n", "--trend", "auto"]
    outputs, rejects, state = survive(place, list(map(place.encode, rows)), flags, list(rows[0]))
    assert sorted([int(output["n"]) for output in outputs] + rejects) == list(range(600))
    assert len(rejects) <= 3
    assert set(state.discretizer.classes) == {"low", "high"}


@pytest.mark.long
@pytest.mark.parametrize("place", ["csv", *QUEUES], indirect=True)
def test_a_fleet_with_its_history(place):
    rows = fleets.readings(2500, devices=[f"d{n}" for n in range(14)], seed=SEED)
    for row in rows[100::97]:
        row["load"] = "oops"
    flags = [
        "--by",
        "device",
        "--max-groups",
        "12",
        "--ignore",
        "n",
        "--method",
        "quantile",
        "--halflife",
        "80",
    ]
    outputs, rejects, state = survive(
        place, list(map(place.encode, rows)), flags, list(rows[0]), history=True
    )
    assert rejects == list(range(100, len(rows), 97))
    assert len(state.model.groups) == 12
    good = [row for row in rows if row["load"] != "oops"]
    outputs = [
        {name: int(output[name]) for name in ("load", "heat", "streambin_version")} for output in outputs
    ]
    [history] = [path for path in place.folder.rglob("*.history.jsonl") if "unbroken" in str(path)]
    assert fleets.check_history(decoder.read(history), list(zip(good, outputs, strict=True))) > 2000


@pytest.mark.long
@pytest.mark.parametrize("place", ["jsonl"], indirect=True)
def test_a_fleet_with_late_labels(place):
    rows, messages = fleets.readings(1500, devices=["a", "b@example.com", 7], seed=SEED), []
    for row in rows:
        messages.append(row | {"bad": None})
        if (n := row["n"] - 40) >= 0:
            messages.append(dict.fromkeys(row) | {"n": n, "bad": int(rows[n]["heat"] % 1 > 0.5)})
    flags = ["--by", "device", "--key", "n", "--target", "bad"]
    outputs, rejects, state = survive(place, list(map(place.encode, messages)), flags, list(messages[0]))
    assert (len(outputs), rejects, state.waiting.counts.matched) == (1500, [], 1460)
    assert min(abs(cut - 1.5) for cut in state.model.group("b@example.com").cut_points["heat"]) < 0.05
