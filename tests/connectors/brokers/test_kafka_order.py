"""The order in which the partitions of a Kafka topic are read."""

import contextlib
import time

import pytest
from clients import as_body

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
    seen = []
    with opened(kafka, names.source) as source:
        while (batch := source.read()) is not None:
            seen += [message.record["n"] for message in batch]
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
    seen = []
    with opened(kafka, names.source) as source:
        while (batch := source.read()) is not None:
            seen += [message.record["n"] for message in batch]
    producer.abort_transaction(60)
    assert seen == list(range(401))
