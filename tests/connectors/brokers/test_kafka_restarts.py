"""A Kafka node that stops under a running worker."""

import os
import signal

import pytest
from servers import wait_until
from workers import FLAGS, make_rows, unbroken

import streambin
from streambin.errors import StreambinError


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_broker_lost_in_mid_stream(other_kafka_server, other_kafka, names, state, start, how):
    kafka, rows = other_kafka, make_rows(3000)
    kafka.create(names.source)
    kafka.put(names.source, rows[:2000])
    # The transaction is open while the node is away, and does not time out. Kafka 4.4.0 can lose the
    # markers of one that is ending as its only node stops or starts.
    flags = ["--sink-option", "transaction.timeout.ms=600000", "--state", state, *FLAGS]
    process = start(kafka.url(names.source), "--to", kafka.url(names.sink), *flags, die="pause before commit")
    process.wait_for("pausing")
    other_kafka_server.kill(how)
    try:
        process.resume()
        process.wait_for("retrying in")
    finally:
        other_kafka_server.start()
    kafka.ends(names.source)
    kafka.put(names.source, rows[2000:])
    wait_until(lambda: streambin.load(state).n_rows >= len(rows) or not process.running, 180)
    process.terminate()

    outputs, model = unbroken(rows)
    assert [item.record for item in kafka.read(names.sink)] == outputs
    assert streambin.load(state).to_bytes() == model.to_bytes()
    assert "3,000 rows" in process.log.splitlines()[-1].partition(";")[0]


def test_a_job_does_not_go_on_past_a_checkpoint_that_hangs(kafka, names):
    ends, job = (kafka.url(names.source), kafka.url(names.sink)), names.sink
    kafka.create(names.source)
    streambin.run(*ends, job=job, stop_at_end=True)
    kafka.put(names.source, make_rows(10))
    # Like a transaction whose marker is lost, this one stays open when the job's own id is claimed.
    hanging = kafka.new_producer(**{"transactional.id": job, "transaction.timeout.ms": 600_000})
    hanging.init_transactions(60)
    hanging.begin_transaction()
    hanging.produce(f"streambin.{job}.checkpoint", b"half", b"0", partition=0)
    assert hanging.flush(60) == 0
    with pytest.raises(StreambinError, match="left a transaction hanging"):
        streambin.run(*ends, job=job, stop_at_end=True)
    hanging.abort_transaction(60)
    kafka.read(f"streambin.{job}.checkpoint")  # This waits for the marker.
    assert streambin.run(*ends, job=job, stop_at_end=True).rows == len(kafka.read(names.sink)) == 10


def test_a_log_that_was_cut_short_and_has_grown_back_is_a_gap(
    other_kafka_server, other_kafka, tmp_path, start
):
    kafka, rows, others = other_kafka, make_rows(40), make_rows(40, seed=1)
    topics = running, stopped, marker, short = "cut-running", "cut-stopped", "cut-marker", "cut-short"
    logs = [other_kafka_server.folder / "data" / f"{topic}-0" / f"{0:020}.log" for topic in topics]

    def drain(topic, **settings):
        settings |= {"target": "label", "ignore": ["n"], "stop_at_end": True}
        return streambin.run(kafka.url(topic), state=tmp_path / topic, **settings)

    for topic in topics:
        kafka.create(topic)
        kafka.put(topic, rows[:20])
    sizes = [log.stat().st_size for log in logs]
    for topic in topics:
        kafka.put(topic, rows[20:])
    assert drain(stopped).rows == drain(marker).rows == drain(short).rows == 40
    process = start(kafka.url(running), "--to", os.devnull, "--state", tmp_path / running, *FLAGS)
    process.wait_for("rows=40")
    process.send(signal.SIGSTOP)

    # A power cut takes the end of each log.
    other_kafka_server.kill()
    for log, size in zip(logs, sizes, strict=True):
        os.truncate(log, size)
    other_kafka_server.start()
    assert [kafka.ends(topic) for topic in topics] == [{0: 20}] * 4
    # Where the last record read once was, this topic gets a transaction's marker, and so no record at all.
    producer = kafka.new_producer(**{"transactional.id": marker})
    producer.init_transactions(60)
    producer.begin_transaction()
    for _ in range(19):
        producer.produce(marker, b'{"x": 1}')
    producer.commit_transaction(60)
    kafka.read(marker)
    for topic in (running, stopped, marker):
        kafka.put(topic, others)

    process.send(signal.SIGCONT)
    assert process.wait() == 1
    assert "rolled back" in process.log
    assert streambin.load(tmp_path / running).n_rows == 40
    for topic in (stopped, marker, short):
        with pytest.raises(StreambinError, match="rolled back"):
            drain(topic)
    # The twenty records that outlasted the cut are not learned again, and none of the new ones is left out.
    written_since = {stopped: others, marker: [{"x": 1}] * 19 + others}
    for topic, since in written_since.items():
        expected = streambin.run(rows + since, target="label", ignore=["n"]).model
        assert drain(topic, accept_gap=True).model.to_bytes() == expected.to_bytes()
    assert drain(short, accept_gap=True).rows == 0
    kafka.put(short, others)
    assert drain(short).rows == 40
