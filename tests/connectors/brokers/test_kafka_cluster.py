"""Three Kafka nodes, which are killed in turn under load. It takes minutes, so it runs only when asked:

STREAMBIN_KAFKA_KILLS=12 pytest -n0 -s -m "" tests/connectors/brokers/test_kafka_cluster.py
"""

import concurrent.futures
import contextlib
import itertools
import os
import re
import threading
import time

import pytest
from clients import KafkaClient, as_body
from required import require
from servers import KafkaServer, wait_until
from workers import FLAGS, make_rows, unbroken

import streambin

KILLS = int(os.environ.get("STREAMBIN_KAFKA_KILLS", "0"))
ROWS_A_SECOND, MOST_ROWS = 1000, 1_000_000
CHECKPOINTS = "streambin.in-to-out.checkpoint"
# The transaction log has one partition here, and its leader is the coordinator.
LEADERS = {"coordinator": "__transaction_state", "source": "in", "sink": "out", "checkpoint": CHECKPOINTS}

pytestmark = [pytest.mark.broker, pytest.mark.skipif(not KILLS, reason="set STREAMBIN_KAFKA_KILLS")]


@pytest.fixture
def nodes(tmp_path_factory):
    require(KafkaServer, "confluent_kafka")
    servers = [KafkaServer(tmp_path_factory.mktemp("node")) for _ in range(3)]
    for number, server in enumerate(servers, 1):
        server.node, server.cluster_id, server.voters = number, servers[0].cluster_id, servers
    try:
        # None is ready until a second is up.
        with concurrent.futures.ThreadPoolExecutor() as pool:
            list(pool.map(KafkaServer.start, servers))
        yield {server.node: server for server in servers}
    finally:
        for server in servers:
            server.kill()


@contextlib.contextmanager
def load(kafka):
    """Send rows all the while, and yield the list of those sent."""
    producer = kafka.new_producer(**{"enable.idempotence": True, "message.timeout.ms": 0})
    rows, sent, stop = make_rows(MOST_ROWS), [], threading.Event()

    def send():
        while not stop.wait(0.02):
            for row in rows[len(sent) : len(sent) + ROWS_A_SECOND // 50]:
                producer.produce("in", as_body(row), partition=row["n"] % 3)
                sent.append(row)
            producer.poll(0)
        assert producer.flush(120) == 0

    with concurrent.futures.ThreadPoolExecutor() as pool:
        sending = pool.submit(send)
        try:
            yield sent
        finally:
            stop.set()
        sending.result()


class Service:
    """A worker that is started again when it is killed, or cannot start because a node is away."""

    def __init__(self, start, state):
        self._start, self._state = start, state
        self.process = start()

    def restart(self):
        self.process.kill()
        self.process = self._start()

    def wait_for(self, rows):
        def has_learned():
            time.sleep(0.3)
            if not self.process.running:
                log = self.process.log
                assert "writing" not in log, f"a worker that had started gave up: {log}"
                print("could not start:", log.splitlines()[-1])
                self.restart()
            return self._state.exists() and streambin.load(self._state).n_rows >= rows

        wait_until(has_learned, 240)


def all_in_sync(kafka, topics):
    time.sleep(0.3)
    return all(len(part.isrs) == 3 for name in topics for part in kafka.partitions(name).values())


def test_leaders_and_the_coordinator_are_killed_under_load(nodes, state, start):
    kafka = KafkaClient(",".join(server.hosts for server in nodes.values()))
    kafka.create("in", 3, 3, **{"min.insync.replicas": "2"})
    worker = Service(
        lambda: start(kafka.url("in"), "--to", kafka.url("out"), "--state", state, *FLAGS), state
    )

    with load(kafka) as sent:
        worker.wait_for(ROWS_A_SECOND)
        # The brokers' own default is one replica.
        for topic in ("out", "in.rejects", CHECKPOINTS):
            assert {len(part.replicas) for part in kafka.partitions(topic).values()} == {3}
            assert kafka.setting(topic, "min.insync.replicas") == "2"
        for number, role in zip(range(KILLS), itertools.cycle(LEADERS)):
            victim, began = nodes[kafka.partitions(LEADERS[role])[0].leader], time.monotonic()
            victim.kill()
            with_worker = number % 3 == 1
            if with_worker:
                worker.restart()
            worker.wait_for(len(sent) + ROWS_A_SECOND)
            seconds = time.monotonic() - began
            print(f"killed the {role}'s node{' and the worker' if with_worker else ''}: {seconds:.0f} s")
            victim.start()
            wait_until(lambda: all_in_sync(kafka, LEADERS.values()), 240)
    worker.wait_for(len(sent))
    worker.process.terminate()

    # The order across partitions is the run's own, and the sink's one partition shows what it was.
    received = [item.record for item in kafka.read("out")]
    assert sorted(record["n"] for record in received) == list(range(len(sent)))
    outputs, model = unbroken([sent[record["n"]] for record in received])
    assert received == outputs
    assert streambin.load(state).to_bytes() == model.to_bytes()
    aborted = len(kafka.read("out", "read_uncommitted")) - len(received)
    print(f"{len(sent):,} rows each came out once, and {aborted:,} outputs were aborted")


def test_nodes_are_killed_under_subscribing_workers(nodes, start, tmp_path):
    kafka, model = (
        KafkaClient(",".join(server.hosts for server in nodes.values())),
        tmp_path / "published.bin",
    )
    kafka.create("in", 3, 3, **{"min.insync.replicas": "2"})
    streambin.run(make_rows(100), publish=model, target="label", ignore=["n"])
    arguments = [kafka.url("in"), "--to", kafka.url("out"), "--subscribe", model, *FLAGS]
    workers = [start(*arguments), start(*arguments)]
    topics = ["__transaction_state", "__consumer_offsets", "in", "out", "streambin-workers.in-to-out.offsets"]

    def binned():
        assert all(worker.running for worker in workers)
        return sum(int([0, *re.findall(r"rows=(\d+)", worker.log)][-1]) for worker in workers)

    def wait_for(rows):
        wait_until(lambda: time.sleep(0.3) or binned() >= rows, 240)

    with load(kafka) as sent:
        wait_until(lambda: all("writing" in worker.log for worker in workers))
        for topic in itertools.islice(itertools.cycle(topics), KILLS):
            victim, began = nodes[kafka.partitions(topic)[0].leader], time.monotonic()
            victim.kill()
            wait_for(len(sent) + ROWS_A_SECOND)
            print(f"killed the leader of {topic}: {time.monotonic() - began:.0f} s")
            victim.start()
            wait_until(lambda: all_in_sync(kafka, topics), 240)
    wait_until(lambda: len(kafka.read("out")) >= len(sent), 240)
    wait_until(lambda: binned() == len(sent))
    for worker in workers:
        worker.terminate()
    assert sorted(item.record["n"] for item in kafka.read("out")) == list(range(len(sent)))
    aborted = len(kafka.read("out", "read_uncommitted")) - len(sent)
    print(f"{len(sent):,} rows each came out once, and {aborted:,} outputs were aborted")
