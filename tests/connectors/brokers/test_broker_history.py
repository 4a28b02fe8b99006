"""A history on a broker, or beside one, under kills."""

import json
import shutil

import decoder
import msgpack
import pytest
from workers import FLAGS, make_rows

import streambin
from streambin.errors import StreambinError

DEATHS = "before commit", "after commit", "before commit"


def explain(history, rows, outputs):
    return decoder.check(history, [(rows[output["n"]], output) for output in outputs], {"x", "y"})


def from_zero(history):
    return [record | {"version": record["version"] - history[0]["version"]} for record in history]


def read(broker, name):
    return [received.record for received in broker.read(name)]


def test_kills_leave_every_output_explained(broker, names, state, start, tmp_path):
    survive(broker, names, state, start, tmp_path, "broker")


@pytest.mark.parametrize("kind", ["redis", "nats"])
def test_a_file_beside_a_broker(request, kind, names, state, start, tmp_path):
    survive(request.getfixturevalue(kind), names, state, start, tmp_path, "file")


def survive(broker, names, state, start, tmp_path, place):
    rows, file, queue = make_rows(1500), tmp_path / "history.jsonl", f"{names.sink}bins"
    broker.create(names.source)
    broker.put(names.source, rows)
    arguments = [broker.url(names.source), "--to", broker.url(names.sink), "--state", state, *FLAGS]
    arguments += ["--stop-at-end", "--history", file if place == "file" else broker.url(queue)]
    for die in DEATHS:
        start(*arguments, die=die).wait()
    assert start(*arguments).wait() == 0
    history, outputs = (
        decoder.read(file) if place == "file" else read(broker, queue),
        read(broker, names.sink),
    )
    explain(history, rows, outputs)
    assert len({output["n"] for output in outputs}) == len(rows)
    if broker.url("").startswith(("kafka", "redis")):  # One transaction has it all.
        unbroken = []
        streambin.run(rows, target="label", ignore=["n"], history=unbroken.append)
        assert from_zero(history) == from_zero(unbroken)


@pytest.mark.parametrize("broker", ["kafka", "redis"], indirect=True)
def test_a_job_seeded_from_an_old_copy_leaves_the_rest_of_its_range_alone(broker, names, state, tmp_path):
    rows, queue = make_rows(900), f"{names.sink}bins"
    broker.create(names.source)

    def run(job, count, state, **more):
        broker.put(names.source, rows[count - 300 : count])
        settings = {"target": "label", "ignore": ["n"], "stop_at_end": True, "job": names.sink + job}
        streambin.run(broker.url(names.source), broker.url(names.sink + job), state=state, **settings, **more)

    run("a", 300, state, history=broker.url(queue))
    copy = shutil.copy(state, tmp_path / "copy")
    run("a", 600, state, history=broker.url(queue))
    highest = max(record["version"] for record in read(broker, queue))
    run("b", 300, copy)  # Its own checkpoint now holds what the copy knew of the history.
    run("b", 900, copy, history=broker.url(queue))
    later = [output for output in read(broker, names.sink + "b") if "streambin_version" in output]
    assert min(explain(read(broker, queue), rows, later)) > highest


@pytest.mark.parametrize("keeps_state", [False, True])
def test_a_job_under_a_new_name_repeats_no_version(broker, names, state, keeps_state):
    rows, queue = make_rows(600), f"{names.sink}bins"
    settings = {"target": "label", "ignore": ["n"], "stop_at_end": True, "history": broker.url(queue)}
    outputs = []
    for part in range(2):
        source, sink = f"{names.source}{part}", f"{names.sink}{part}"  # A job is named after these.
        broker.create(source)
        broker.put(source, rows[part * 300 : part * 300 + 300])
        streambin.run(broker.url(source), broker.url(sink), state=state if keeps_state else None, **settings)
        outputs += read(broker, sink)
    explain(read(broker, queue), rows, outputs)
    assert len(outputs) == len(rows)


def test_a_pipe_whose_rows_never_come_again(redis, names, state, start, tmp_path):
    broker = redis
    rows, queue, piped = make_rows(1200), f"{names.sink}bins", tmp_path / "piped"
    arguments = [
        "-",
        "--to",
        broker.url(names.sink),
        "--state",
        state,
        "--history",
        broker.url(queue),
        *FLAGS,
    ]
    for part, die in enumerate([None, *DEATHS[:2], None]):
        piped.write_text("".join(json.dumps(row) + "\n" for row in rows[part * 300 : part * 300 + 300]))
        start(*arguments, die=die, stdin=piped).wait()
    explain(read(broker, queue), rows, read(broker, names.sink))


def test_a_frozen_job_goes_on_rising_when_its_state_is_replaced(broker, names, state):
    rows, queue = make_rows(90), f"{names.sink}bins"
    broker.create(names.source)
    for part, learned in enumerate([300, 40, 100]):
        streambin.run(make_rows(learned, seed=part), target="label", ignore=["n"]).model.save(state)
        broker.put(names.source, rows[part * 30 : part * 30 + 30])
        places = broker.url(names.source), broker.url(names.sink)
        streambin.run(*places, state=state, frozen=True, stop_at_end=True, history=broker.url(queue))
    assert len(set(explain(read(broker, queue), rows, read(broker, names.sink)))) == 3


@pytest.mark.parametrize("queue", ["in", "out", "in.rejects"])
def test_a_history_needs_a_queue_of_its_own(redis, queue):
    with pytest.raises(StreambinError, match="a queue of its own"):
        streambin.run(redis.url("in"), redis.url("out"), history=redis.url(queue))


def test_nested_msgpack_keeps_its_shape_and_its_encoding(redis, names):
    rows = [{"s": {7: n % 5, "blob": b"\xff", "by": {b"k": 1}}} for n in range(40)]
    redis.put(names.source, list(map(msgpack.packb, rows)))
    places, history = (redis.url(names.source), redis.url(names.sink)), []
    streambin.run(*places, nested=True, keep_raw=True, stop_at_end=True, history=history.append)
    outputs = [msgpack.unpackb(one.body, strict_map_key=False) for one in redis.read(names.sink)]
    pairs = [({"s.7": out["s"][7]}, out | {"s.7": out["s"].pop("7_bin")}) for out in outputs]
    decoder.check(history, pairs, {"s.7"})
    assert [{"s": out["s"]} for out in outputs] == rows
