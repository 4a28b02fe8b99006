"""A Kafka node that stops under a running worker."""

import signal

import pytest
from servers import wait_until
from workers import FLAGS, make_rows, unbroken

import streambin


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_broker_lost_in_mid_stream(other_kafka_server, other_kafka, names, state, start, how):
    kafka, rows = other_kafka, make_rows(21_000)
    kafka.create(names.source)
    kafka.put(names.source, rows[:20_000])
    process = start(kafka.url(names.source), "--to", kafka.url(names.sink), "--state", state, *FLAGS)
    process.wait_for("writing")
    other_kafka_server.kill(how)
    try:
        process.wait_for("retrying in")
    finally:
        other_kafka_server.start()
    kafka.ends(names.source)
    kafka.put(names.source, rows[20_000:])
    wait_until(lambda: streambin.load(state).n_rows >= len(rows) or not process.running, 180)
    process.terminate()

    outputs, model = unbroken(rows)
    assert [item.record for item in kafka.read(names.sink)] == outputs
    assert streambin.load(state).to_bytes() == model.to_bytes()
    assert "21,000 rows" in process.log.splitlines()[-1].partition(";")[0]
