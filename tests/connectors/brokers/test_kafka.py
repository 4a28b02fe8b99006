import random
import signal
import time
from unittest import mock

import pytest
from servers import wait_until
from workers import FLAGS, make_rows, unbroken

import streambin
from streambin.connectors.brokers import address
from streambin.errors import StreambinError

HOUR = 3_600_000
DAY = 24 * HOUR


@pytest.fixture
def drain(kafka, names):
    def drain(**settings):
        source, sink = kafka.url(names.source), kafka.url(names.sink)
        return streambin.run(source, sink, target="label", ignore=["n"], stop_at_end=True, **settings)

    return drain


def test_keys_and_headers_are_kept(kafka, names, drain):
    headers = [("trace", b"\x00\xff"), ("trace", b"again"), ("empty", None)]
    kafka.create(names.source)
    kafka.put(names.source, [{"x": 1.5}, None], key=b"\xfe", headers=headers)
    drain()
    (output,), (letter,) = kafka.read(names.sink), kafka.read(names.rejects)
    assert (output.native.key(), output.native.headers()) == (b"\xfe", headers)
    assert (letter.native.key(), letter.native.headers()[:3]) == (b"\xfe", headers)
    assert "tombstone" in letter.headers["streambin_reason"]


@pytest.mark.parametrize(
    ("sink", "age", "age_of_output"),
    [
        ({}, DAY, DAY),
        ({}, -60_000, -60_000),
        ({}, 30 * DAY, 3.5 * DAY),
        ({}, -DAY, 0),  # More than an hour ahead is refused by default.
        ({"retention.ms": "-1"}, 3000 * DAY, 3000 * DAY),
        ({"cleanup.policy": "compact"}, 30 * DAY, 30 * DAY),
        ({"message.timestamp.before.max.ms": str(2 * HOUR)}, DAY, HOUR),
        ({"message.timestamp.type": "LogAppendTime"}, DAY, 0),
    ],
)
def test_a_timestamp_is_kept_unless_that_would_lose_the_output(kafka, names, drain, sink, age, age_of_output):
    kafka.create(names.source, **{"message.timestamp.after.max.ms": str(2 * DAY)})
    kafka.create(names.sink, **{"retention.ms": str(7 * DAY)} | sink)
    began = int(time.time() * 1000)
    kafka.put(names.source, [{"x": 1}, b"junk"], key=b"k", timestamp=began - age)
    drain()
    (output,), (letter,) = kafka.read(names.sink), kafka.read(names.rejects)
    if age_of_output == age:
        assert (output.native.timestamp()[1], output.headers) == (began - age, {})
    else:
        assert began <= output.native.timestamp()[1] + age_of_output <= time.time() * 1000
        assert output.headers == {"streambin_timestamp": str(began - age)}
    assert letter.native.timestamp()[1] >= began
    assert letter.headers["streambin_timestamp"] == str(began - age)


def test_a_header_that_the_client_cannot_read_makes_a_dead_letter(kafka):
    from streambin.connectors.brokers.kafka.source import message_of

    # Python's producer cannot send such a header, though others can.
    item = mock.Mock(value=lambda: b"{}", headers=b"\xff".decode)
    message = message_of(item, "0:0")
    assert message.raw == b"{}"
    assert "header" in message.error


def test_partitions_added_later_are_read(kafka, names, start):
    rows = make_rows(30)
    kafka.create(names.source)
    kafka.put(names.source, rows[:10])
    process = start(kafka.url(names.source), "--to", kafka.url(names.sink), *FLAGS)
    process.wait_for("rows=10")
    kafka.admin.create_partitions([kafka.kafka.admin.NewPartitions(names.source, 3)])[names.source].result()
    wait_until(lambda: len(kafka.partitions(names.source)) == 3)
    kafka.producer = kafka.new_producer()
    kafka.put(names.source, rows[10:20], partition=1)
    kafka.put(names.source, rows[20:], partition=2)
    process.wait_for("rows=30")
    process.terminate()
    assert sorted(item.record["n"] for item in kafka.read(names.sink)) == list(range(30))
    assert "retrying" not in process.log


def test_aborted_input_is_not_read_and_its_offsets_are_no_gap(kafka, names, drain):
    kafka.create(names.source)
    producer = kafka.new_producer(**{"transactional.id": names.source})
    producer.init_transactions(60)
    for number in range(4):
        producer.begin_transaction()
        producer.produce(names.source, b'{"x": 1}')
        producer.flush(30)
        (producer.abort_transaction if number % 2 else producer.commit_transaction)(30)
        kafka.read(names.source)  # This waits for the transaction's marker.
        result = drain()
    assert result.model.n_rows == 2


@pytest.mark.parametrize("options", [{}, {"group.protocol": "consumer"}], ids=["classic", "consumer"])
def test_the_group_shows_how_far_the_job_has_read(kafka, names, drain, options):
    kafka.create(names.source)
    kafka.put(names.source, make_rows(25))
    drain(job=names.sink, source_options=options)
    with kafka.consumer(**{"group.id": f"streambin.{names.sink}"}) as consumer:
        assert consumer.committed([kafka.kafka.TopicPartition(names.source, 0)], 30)[0].offset == 25


def test_retention_is_a_gap(kafka, names, drain):
    kafka.create(names.source)
    kafka.put(names.source, make_rows(10))
    drain()
    kafka.put(names.source, make_rows(30))
    for deletion in kafka.admin.delete_records([kafka.kafka.TopicPartition(names.source, 0, 25)]).values():
        deletion.result()
    with pytest.raises(StreambinError, match=r"gap: offsets 10 to 24 of partition 0 .*accept_gap=True"):
        drain()
    assert drain(accept_gap=True).rows == 15
    assert drain().rows == 0


def test_a_topic_made_again_is_a_gap(kafka, names, drain):
    kafka.create(names.source)
    kafka.put(names.source, make_rows(30))
    drain()
    kafka.delete(names.source)
    kafka.create(names.source)
    kafka.put(names.source, [{"x": 1}])
    with pytest.raises(StreambinError, match="deleted, replaced"):
        drain()
    assert drain(accept_gap=True).model.n_rows == 31


@pytest.mark.parametrize("count", [50, 100, 150])
def test_a_topic_made_again_under_a_running_worker_is_a_gap(kafka, names, start, count):
    old, new = make_rows(100), make_rows(count, seed=1)
    kafka.create(names.source)
    kafka.put(names.source, old)
    arguments = [kafka.url(names.source), "--to", kafka.url(names.sink), *FLAGS]
    process = start(*arguments)
    wait_until(lambda: len(kafka.read(names.sink)) == 100)
    process.send(signal.SIGSTOP)  # so that it never sees the topic missing or empty
    kafka.delete(names.source)
    kafka.create(names.source)
    kafka.put(names.source, new)
    process.send(signal.SIGCONT)
    assert process.wait() == 1
    assert "deleted, replaced" in process.log
    assert start(*arguments, "--accept-gap", "--stop-at-end").wait() == 0
    assert [item.record for item in kafka.read(names.sink)] == unbroken(old + new)[0]


@pytest.mark.parametrize("replaced", ["sink", "checkpoint"])
def test_a_running_worker_carries_on_in_a_topic_of_its_own_that_was_made_again(kafka, names, start, replaced):
    rows = make_rows(30)
    kafka.create(names.source)
    kafka.put(names.source, rows[:10])
    arguments = [kafka.url(names.source), "--to", kafka.url(names.sink), "--job", names.sink, *FLAGS]
    process = start(*arguments)
    wait_until(lambda: len(kafka.read(names.sink)) == 10)
    process.send(signal.SIGSTOP)
    topic = names.sink if replaced == "sink" else f"streambin.{names.sink}.checkpoint"
    kafka.delete(topic)
    kafka.create(topic, 1 if replaced == "sink" else 2)
    process.send(signal.SIGCONT)
    if replaced == "checkpoint":
        process.wait_for("is back")
    kafka.put(names.source, rows[10:20])
    wait_until(lambda: any(item.record["n"] == 19 for item in kafka.read(names.sink)))
    process.kill()
    kafka.put(names.source, rows[20:])
    assert start(*arguments, "--stop-at-end").wait() == 0
    gone = 10 if replaced == "sink" else 0
    assert [item.record for item in kafka.read(names.sink)] == unbroken(rows)[0][gone:]


def test_a_job_goes_on_after_its_source_and_checkpoints_are_compacted(other_kafka, names):
    kafka, rows, checkpoints = other_kafka, make_rows(60), f"streambin.{names.sink}.checkpoint"
    eager = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    kafka.create(names.source, **eager)
    kafka.create(checkpoints, 2, **eager)

    def drain():
        settings = {"target": "label", "ignore": ["n"], "stop_at_end": True, "job": names.sink}
        return streambin.run(kafka.url(names.source), kafka.url(names.sink), **settings)

    def first_offset(topic):
        return min(item.native.offset() for item in kafka.read(topic) if item.native.partition() == 0)

    for row in rows[:3]:
        kafka.put(names.source, [row], key=b"same")
        drain()
    # The last record that was read goes too. Only closed segments are compacted, so others must follow.
    kafka.put(names.source, rows[3:4], key=b"same")
    for row in rows[4:]:
        kafka.put(names.source, [row], key=b"%d" % row["n"])
    wait_until(lambda: first_offset(names.source) == 3 and first_offset(checkpoints) > 0)
    outputs, model = unbroken(rows)
    assert drain().model.to_bytes() == model.to_bytes()
    assert [item.record for item in kafka.read(names.sink)] == outputs


def test_a_checkpoint_may_be_larger_than_a_message(kafka, names):
    from streambin.connectors.brokers.kafka import Transaction

    transaction = Transaction(address.parse(kafka.url(names.sink)), names.sink)
    try:
        transaction.open()
        for size in (11_000_000, 10, 2_500_000):
            checkpoint = random.Random(size).randbytes(size)
            transaction.commit(checkpoint)
            transaction.close()
            assert transaction.open() == checkpoint
    finally:
        transaction.close()


def test_an_output_too_large_for_the_sink_is_rejected_before_it_is_learned(kafka, names, drain):
    kafka.create(names.source)
    kafka.put(names.source, [{"x": 1, "text": "a" * 900_000}, {"y": 2, "text": "a" * 1_010_000}, {"x": 3}])
    result = drain()
    assert (result.model.n_rows, result.rejected, list(result.model.cut_points)) == (2, 1, ["x"])
    assert "size limit" in kafka.read(names.rejects)[0].headers["streambin_reason"]


def test_settings_that_the_guarantees_rest_on_cannot_be_changed(drain):
    with pytest.raises(StreambinError, match=r"enable\.auto\.commit"):
        drain(source_options={"enable.auto.commit": "true"})
