"""A trickle commits the rows that it learned, and seldom a snapshot."""

import contextlib
import os

import pytest
from servers import wait_until
from workers import FLAGS, make_rows, unbroken

import streambin
from streambin.connectors.brokers import address
from streambin.pipeline.checkpoint import Checkpoint
from streambin.snapshots import journal


def entries(data):
    return len(journal.split(data)[1])


def stored(broker, names, state):
    """Return the job's checkpoint, from wherever it is kept."""
    if not broker.exactly_once:
        return state.read_bytes()
    sink = address.parse(broker.url(names.sink))
    with contextlib.closing(sink.connectors().Transaction(sink, f"{names.source}-to-{names.sink}")) as store:
        return store.open()


@pytest.mark.parametrize("broker", ["kafka", "redis", "rabbit", "rabbit_stream"], indirect=True)
def test_a_killed_trickle_goes_on_from_its_journal(broker, names, state, start):
    rows = make_rows(330)
    broker.create(names.source)
    broker.put(names.source, rows[:300])
    arguments = [broker.url(names.source), "--to", broker.url(names.sink), "--state", state, *FLAGS]
    process = start(*arguments)
    process.wait_for("writing")
    for count in range(300, 312, 4):
        wait_until(lambda count=count: len(broker.read(names.sink)) == count)
        broker.put(names.source, rows[count : count + 4])
    wait_until(lambda: streambin.load(state).n_rows == 312)
    process.kill()
    for data in (state.read_bytes(), stored(broker, names, state)):
        assert entries(data)
        assert Checkpoint.from_bytes(data).model.to_bytes() == unbroken(rows[:312])[1].to_bytes()

    broker.put(names.source, rows[312:])
    assert start(*arguments, "--stop-at-end").wait() == 0
    outputs, model = unbroken(rows)
    assert [item.record for item in broker.read(names.sink)] == outputs
    for data in (state.read_bytes(), stored(broker, names, state)):
        assert not entries(data)
        assert Checkpoint.from_bytes(data).model.to_bytes() == model.to_bytes()


def test_a_replay_needs_neither_the_source_nor_the_flags(redis, names, state, start):
    rows = make_rows(302)
    redis.put(names.source, rows[:300])
    arguments = [redis.url(names.source), "--to", os.devnull, "--state", state]
    process = start(*arguments, *FLAGS)
    process.wait_for("rows=300")
    redis.put(names.source, rows[300:])
    wait_until(lambda: streambin.load(state).n_rows == 302)
    process.kill()
    assert entries(state.read_bytes())
    redis.redis.xtrim(names.source, 0, approximate=False)
    assert start(*arguments, "--stop-at-end", f"--missing={rows[-1]['x']}").wait() == 0
    assert streambin.load(state).to_bytes() == unbroken(rows)[1].to_bytes()


@pytest.mark.parametrize("broker", ["kafka", "redis"], indirect=True)
def test_a_store_forgets_the_entries_of_an_earlier_snapshot(broker, names):
    sink = address.parse(broker.url(names.sink))
    with contextlib.closing(sink.connectors().Transaction(sink, names.source)) as store:
        store.open()
        for snapshot, *more in ([b"a"] * 29, [b"b", b"", b"c"], [b"d"]):
            store.commit(checkpoint := journal.Chain([snapshot]))
            for entry in more:
                store.commit(checkpoint := checkpoint.plus(entry) if entry else checkpoint)
            store.close()
            assert store.open() == b"".join([snapshot, *more])
