"""Workers and brokers are killed, and the result must be an unbroken run's."""

import json
import os
import random
import signal
import time

import pytest
from servers import wait_until
from workers import FLAGS, first_of_each, make_rows, unbroken

import streambin

KILLS = 18
ROWS_A_ROUND = 400


def kill_repeatedly(start, arguments, feed):
    """Kill between output and commit, between commit and acknowledgement, and at random, then finish."""
    generator = random.Random(0)
    for number in range(KILLS):
        feed(slice(number * ROWS_A_ROUND, (number + 1) * ROWS_A_ROUND))
        die = ["before commit", "after commit", None][number % 3]
        process = start(*arguments, die=die)
        if die is None:
            process.wait_for("writing")
            time.sleep(generator.random() * 0.02)
            process.kill()
        assert process.wait() == -signal.SIGKILL, process.log
    last = start(*arguments, "--stop-at-end")
    assert last.wait() == 0, last.log


def by_number(records):
    return sorted(records, key=lambda record: record["n"])


@pytest.mark.parametrize(
    "broker", ["kafka", "redis", "rabbit", "rabbit_quorum", "rabbit_stream", "mqtt", "nats"], indirect=True
)
def test_kills(broker, names, state, start):
    rows = make_rows(KILLS * ROWS_A_ROUND)
    broker.create(names.source)
    arguments = [broker.url(names.source), "--to", broker.url(names.sink), "--state", state, *FLAGS]
    arguments += ["--rejects", broker.url(names.rejects)]
    kill_repeatedly(start, arguments, lambda part: broker.put(names.source, [*rows[part], b"not json"]))

    outputs, model = unbroken(rows)
    received, dead = broker.read(names.sink), broker.read(names.rejects)
    assert streambin.load(state).to_bytes() == model.to_bytes()
    if broker.exactly_once:
        assert [item.record for item in received] == outputs
        assert len(dead) == KILLS
    else:
        assert len(received) > len(outputs), "no kill fell between output and commit"
        assert all(item.record == outputs[item.record["n"]] for item in received)
        assert (
            list({item.headers["streambin_position"]: item.record for item in received}.values()) == outputs
        )
        assert len({item.headers["streambin_position"] for item in dead}) == KILLS


def test_kills_with_several_kafka_partitions(kafka, names, state, start):
    rows = make_rows(KILLS * ROWS_A_ROUND)
    kafka.create(names.source, 4)
    kafka.create(names.sink, 1)

    def feed(part):
        for number in range(4):
            kafka.put(names.source, rows[part][number::4], partition=number)

    kill_repeatedly(
        start, [kafka.url(names.source), "--to", kafka.url(names.sink), "--state", state, *FLAGS], feed
    )

    # The order across partitions is the run's own, and the output shows what it was.
    received = [item.record for item in kafka.read(names.sink)]
    assert sorted(record["n"] for record in received) == list(range(len(rows)))
    outputs, model = unbroken([rows[record["n"]] for record in received])
    assert received == outputs
    assert streambin.load(state).to_bytes() == model.to_bytes()
    assert len(kafka.read(names.sink, "read_uncommitted")) > len(rows), "no transaction was cut short"


@pytest.mark.parametrize(("source", "sink"), [("kafka", "redis"), ("redis", "kafka"), ("redis", "file")])
def test_kills_between_different_connectors(request, source, sink, names, state, start, tmp_path):
    rows, source = make_rows(KILLS * ROWS_A_ROUND), request.getfixturevalue(source)
    sink = None if sink == "file" else request.getfixturevalue(sink)
    source.create(names.source)
    to = sink.url(names.sink) if sink else tmp_path / "out.jsonl"
    arguments = [source.url(names.source), "--to", to, "--state", state, *FLAGS]
    kill_repeatedly(start, arguments, lambda part: source.put(names.source, rows[part]))

    if sink:
        unique = {item.headers["streambin_position"]: item.record for item in sink.read(names.sink)}
    else:
        # A kill in the middle of a write leaves a torn line.
        records = [json.loads(line) for line in to.read_text().splitlines() if line.endswith("}")]
        unique = {record.pop("streambin_position"): record for record in records}
    outputs, model = unbroken(rows)
    assert by_number(unique.values()) == outputs
    assert streambin.load(state).to_bytes() == model.to_bytes()


def test_kills_without_message_ids_lose_nothing(rabbit, names, state, start):
    rows = make_rows(KILLS * ROWS_A_ROUND)
    rabbit.create(names.source)
    arguments = [rabbit.url(names.source), "--to", rabbit.url(names.sink), "--state", state, *FLAGS]
    kill_repeatedly(start, arguments, lambda part: rabbit.put(names.source, rows[part], ids=False))
    assert {item.record["n"] for item in rabbit.read(names.sink)} == set(range(len(rows)))
    assert streambin.load(state).n_rows >= len(rows)


def learned(state):
    return streambin.load(state).n_rows if state.exists() else 0


@pytest.mark.parametrize("broker", ["redis", "rabbit", "rabbit_stream", "nats"], indirect=True)
def test_a_broker_killed_in_mid_stream(broker, names, state, start):
    rows = make_rows(21_000)
    broker.create(names.source)
    broker.put(names.source, rows[:20_000])
    process = start(broker.url(names.source), "--to", broker.url(names.sink), "--state", state, *FLAGS)
    process.wait_for("writing")
    time.sleep(0.15)
    broker.server.kill()
    try:
        process.wait_for("retrying in")
    finally:
        broker.server.start()
    wait_until(lambda: learned(state) >= 20_000 or not process.running, 180)
    assert process.running, process.log
    broker.put(names.source, rows[20_000:])
    wait_until(lambda: learned(state) >= len(rows) or not process.running)
    process.terminate()

    outputs, model = unbroken(rows)
    received = [item.record for item in broker.read(names.sink)]
    assert (received if broker.exactly_once else by_number(first_of_each(received))) == outputs
    assert streambin.load(state).to_bytes() == model.to_bytes()
    assert "21,000 rows" in process.log


def test_a_pipe_loses_no_row_when_its_sink_goes_away(redis, names, state, start, tmp_path):
    rows, pipe = make_rows(300), tmp_path / "pipe"
    os.mkfifo(pipe)
    process = start("-", "--to", redis.url(names.sink), "--state", state, *FLAGS, stdin=pipe)
    with open(pipe, "w") as writer:
        print(*map(json.dumps, rows[:100]), sep="\n", file=writer, flush=True)
        wait_until(lambda: len(redis.read(names.sink)) == 100)
        redis.server.kill()
        try:
            print(*map(json.dumps, rows[100:]), sep="\n", file=writer, flush=True)
            process.wait_for("retrying in")
        finally:
            redis.server.start()
    assert process.wait() == 0, process.log
    outputs, model = unbroken(rows)
    assert by_number(first_of_each([item.record for item in redis.read(names.sink)])) == outputs
    assert streambin.load(state).to_bytes() == model.to_bytes()


def test_sigterm_while_the_broker_is_away_exits_cleanly(redis, names, state, start):
    redis.put(names.source, make_rows(100))
    process = start(redis.url(names.source), "--to", redis.url(names.sink), "--state", state, *FLAGS)
    wait_until(lambda: learned(state) == 100)
    redis.server.kill()
    try:
        process.wait_for("retrying in")
        process.terminate()
    finally:
        redis.server.start()
    assert learned(state) == 100


def test_sigterm_commits_and_exits_0(broker, names, state, start):
    rows = make_rows(10_000)
    broker.create(names.source)
    broker.put(names.source, rows)
    arguments = [broker.url(names.source), "--to", broker.url(names.sink), "--state", state, *FLAGS]
    process = start(*arguments)
    process.wait_for("writing")
    process.terminate()
    assert 0 < len(broker.read(names.sink)) == learned(state)
    assert start(*arguments, "--stop-at-end").wait() == 0
    assert [item.record for item in broker.read(names.sink)] == unbroken(rows)[0]


def test_a_full_disk_leaves_the_last_checkpoint_good(redis, names, state, start, tmp_path):
    rows, output = make_rows(5000), tmp_path / "out.jsonl"
    arguments = [redis.url(names.source), "--to", output, "--state", state, "--stop-at-end", *FLAGS]
    redis.put(names.source, rows[:100])
    assert start(*arguments).wait() == 0
    redis.put(names.source, rows[100:])
    full = start(*arguments, file_size_limit=output.stat().st_size + 30_000)
    assert full.wait() == 1
    assert "cannot write" in full.log
    assert streambin.load(state).to_bytes() == unbroken(rows[:100])[1].to_bytes()
    assert start(*arguments).wait() == 0
    assert streambin.load(state).to_bytes() == unbroken(rows)[1].to_bytes()
