"""The order in which the partitions of a Kafka topic are read."""

import contextlib
import time

import pytest
from clients import as_body
from servers import wait_until

import streambin
from streambin.connectors.brokers import address, base, merged

EPOCH = int(time.time() - 50_000) * 1000
# The client then takes a few hundred records of a partition at a time, as it takes thousands by default.
SMALL_FETCHES = {"max.partition.fetch.bytes": 4000}


def fill(kafka, name, timed, partitions=4):
    """Give half of the messages to the first partition, and leave the last one empty."""
    kafka.create(name, partitions)
    producer = kafka.new_producer(**{"batch.num.messages": 50})
    for count, (moment, message) in enumerate(timed):
        partition = (0, 1, 0, 2)[count % 4]
        producer.produce(name, as_body(message), partition=partition, timestamp=EPOCH + moment)
    assert producer.flush(60) == 0


@pytest.fixture
def time_order(kafka, monkeypatch):
    from streambin.connectors.brokers.kafka import time_order

    # On a loaded machine, a partition that is only slow must not be given up.
    monkeypatch.setattr(time_order, "_SECONDS_OF_SILENCE", 60)
    monkeypatch.setattr(merged, "_SECONDS_OF_SILENCE", 60)
    return time_order


def opened(kafka, name, position=None):
    parts = address.parse(kafka.url(name), SMALL_FETCHES).parts()
    source = merged.source(parts, None, stop_at_end=True, accept_gap=False)
    source.open(position)
    return contextlib.closing(source)


def read_all(kafka, name):
    seen = []
    with opened(kafka, name) as source:
        while (batch := source.read()) is not None:
            seen += [message.record["n"] for message in batch]
    return seen


@pytest.mark.parametrize("most_bytes", [64 << 20, 100_000])
def test_a_backlog_comes_in_order_of_time_from_any_position(
    kafka, names, time_order, monkeypatch, most_bytes
):
    monkeypatch.setattr(base, "BATCH", 40)
    monkeypatch.setattr(time_order, "MOST_BYTES", most_bytes)
    fill(kafka, names.source, [(n, {"n": n}) for n in range(4000)])
    seen, position, batch = [], None, []
    while batch is not None:
        with opened(kafka, names.source, position) as source:
            goal = len(seen) + 1500
            while len(seen) < goal and (batch := source.read()) is not None:
                seen += [message.record["n"] for message in batch]
            position = source.position()
    assert seen == list(range(4000))


@pytest.mark.usefixtures("time_order")
def test_wrong_clocks_change_no_partitions_own_order(kafka, names):
    wrong = {100: 50_500_000, 1001: -(10**9), 1999: 50_500_000}
    fill(kafka, names.source, [(wrong.get(n, n), {"n": n}) for n in range(2000)])
    seen = read_all(kafka, names.source)
    for remainders in {0, 2}, {1}, {3}:
        assert [n for n in seen if n % 4 in remainders] == [n for n in range(2000) if n % 4 in remainders]


@pytest.mark.usefixtures("time_order")
def test_the_labels_of_a_backlog_meet_their_rows(kafka, names):
    labels = f"{names.source}labels"
    fill(kafka, names.source, [(n, {"id": n, "x": n % 10}) for n in range(4000)])
    fill(kafka, labels, [(n + 20, {"id": n, "y": n % 10 > 6}) for n in range(4000)])
    job = {"key": "id", "target": "y", "wait": 30, "source_options": SMALL_FETCHES}
    result = streambin.run(kafka.url(f"{names.source},{labels}"), stop_at_end=True, **job)
    assert result.labels.matched == 4000


@pytest.mark.usefixtures("time_order")
def test_an_open_transaction_holds_up_no_other_partition(kafka, names):
    fill(kafka, names.source, [(n, {"n": n}) for n in range(400)])
    producer = kafka.new_producer(**{"transactional.id": names.source})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(names.source, as_body({"n": -1}), partition=1)
    assert producer.flush(60) == 0
    kafka.put(names.source, [{"n": 400}], partition=0)
    seen = read_all(kafka, names.source)
    producer.abort_transaction(60)
    assert seen == list(range(401))


@pytest.mark.parametrize("most_bytes", [64 << 20, 100_000])
@pytest.mark.parametrize("error", [-EPOCH + 1, 50_400_000], ids=["in 1970", "ahead"])
def test_a_few_wrong_clocks_leave_the_other_records_near_their_places(
    kafka, names, time_order, monkeypatch, most_bytes, error
):
    monkeypatch.setattr(base, "BATCH", 40)
    monkeypatch.setattr(time_order, "MOST_BYTES", most_bytes)
    fill(kafka, names.source, [(error if n % 97 == 50 else n, {"n": n}) for n in range(8000)])
    seen = read_all(kafka, names.source)
    assert sorted(seen) == list(range(8000))
    assert max(abs(place - n) for place, n in enumerate(seen)) < 60


def test_a_partition_whose_times_fall_is_read_within_its_share_of_memory(
    kafka, names, time_order, monkeypatch
):
    monkeypatch.setattr(time_order, "MOST_BYTES", 10_000)
    fill(kafka, names.source, [(n if n % 2 else 1000 - n, {"n": n}) for n in range(1000)])
    seen = read_all(kafka, names.source)
    assert sorted(seen) == list(range(1000))
    assert [n for n in seen if n % 2 == 0] == list(range(0, 1000, 2))


def test_transactions_come_once_from_partitions_that_are_paused(kafka, names, time_order, monkeypatch):
    monkeypatch.setattr(base, "BATCH", 10)
    monkeypatch.setattr(time_order, "MOST_BYTES", 30_000)
    kafka.create(names.source, 3)
    producer = kafka.new_producer(**{"transactional.id": names.source})
    producer.init_transactions(60)
    for start in range(0, 1200, 100):
        producer.begin_transaction()
        for n in range(start, start + 100):
            producer.produce(names.source, as_body({"n": n}), partition=min(n % 10, 2), timestamp=EPOCH + n)
        assert producer.flush(60) == 0
        (producer.abort_transaction if start % 300 == 100 else producer.commit_transaction)(60)
    committed = [n for n in range(1200) if n // 100 % 3 != 1]
    wait_until(lambda: len(kafka.read(names.source)) == len(committed))  # The last marker comes late.
    assert read_all(kafka, names.source) == committed
