"""Three workers share six partitions, and are killed, paused and replaced while a learner publishes models.

STREAMBIN_SHARING_KILLS=50 sets how often, and takes several minutes.
"""

import concurrent.futures
import contextlib
import itertools
import os
import random
import re
import signal
import threading

import pytest
from servers import wait_until
from workers import FLAGS, make_rows

import streambin

KILLS = int(os.environ.get("STREAMBIN_SHARING_KILLS", "0"))
WAYS = ["before commit", "leave", "after commit", "kill", "pause"]


@contextlib.contextmanager
def feeding(kafka, topic):
    """Yield the list of what has been sent, which keeps growing."""
    sent, done = [], threading.Event()

    def feed():
        while not done.wait(0.05):
            batch = make_rows(24, seed=len(sent))
            for row in batch:
                row["n"] += len(sent)
            batch[0] = b"junk %d" % len(sent)
            for number in range(6):
                kafka.put(topic, batch[number::6], partition=number)
            sent.extend(batch)

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        fed = pool.submit(feed)
        try:
            yield sent
        finally:
            done.set()
        fed.result()


def wait_for_work(worker):
    """Wait until the worker has binned more rows, so that what comes next finds it busy."""

    def rows():
        assert worker.running, worker.log
        return int([0, *re.findall(r"rows=(\d+)", worker.log)][-1])

    before = rows()
    wait_until(lambda: rows() > before, 180)


def owners(kafka, group):
    found = kafka.admin.describe_consumer_groups([group])[group].result()
    return {member.client_id for member in found.members if member.assignment.topic_partitions}


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_each_input_has_one_output_by_the_model_of_its_version(kafka, names, start, protocol):
    source, models, job = kafka.url(names.source), f"{names.source}-models", names.sink
    generator, clients = random.Random(0), (f"worker{n}" for n in itertools.count())
    kafka.create(names.source, 6)
    kafka.create(names.sink, 2)
    options = {"group.protocol": protocol}
    if not KILLS:  # The short form cannot wait for the usual timeouts.
        options |= {"session.timeout.ms": 6000} if protocol == "classic" else {}

    def join(*flags, die=None):
        name = next(clients)
        for option, value in (options | {"client.id": name}).items():
            flags += ("--source-option", f"{option}={value}")
        flags += () if KILLS else ("--sink-option", "transaction.timeout.ms=5000")
        ends = [source, "--to", kafka.url(names.sink), "--job", job]
        worker = start(*ends, "--subscribe", kafka.url(models), *FLAGS, *flags, die=die)
        worker.name = name
        return worker

    learner = start(source, "--publish", kafka.url(models), "--publish-every", "0.5s", *FLAGS)
    with feeding(kafka, names.source) as sent:
        workers = [join() for _ in range(3)]
        for way in itertools.islice(itertools.cycle(WAYS), KILLS or 2):
            victim = workers.pop(generator.randrange(3))
            wait_for_work(victim)
            if way == "pause":
                victim.send(signal.SIGSTOP)
                wait_until(lambda name=victim.name: name not in owners(kafka, f"streambin-workers.{job}"))
                wait_for_work(workers[0])
                victim.send(signal.SIGCONT)
                workers.append(victim)
                continue
            if way == "kill":
                victim.kill()
            else:
                victim.terminate()
            if way.endswith("commit"):
                assert join(die=way).wait() == -signal.SIGKILL
            workers.append(join())
    # This one ends only when the whole group has caught up.
    assert join("--stop-at-end").wait() == 0
    for worker in [*workers, learner]:
        worker.terminate()

    rows = [row for row in sent if isinstance(row, dict)]
    outputs = sorted((item.record for item in kafka.read(names.sink)), key=lambda output: output["n"])
    assert [output["n"] for output in outputs] == [row["n"] for row in rows]
    published = {int(item.headers["streambin_version"]): item.body for item in kafka.read(models)}
    used = {version: streambin.from_bytes(published[version]) for version in versions_of(outputs)}
    for row, output in zip(rows, outputs, strict=True):
        version = output["streambin_version"]
        bins = used[version].transform_one({"x": row["x"], "y": row["y"]})
        assert output == row | bins | {"streambin_version": version}
    assert len({model.cut_points.get("x") for model in used.values()}) > 1
    junk = sorted(row for row in sent if isinstance(row, bytes))
    assert sorted(item.body for item in kafka.read(names.rejects)) == junk
    aborted = len(kafka.read(names.sink, "read_uncommitted")) - len(outputs)
    assert aborted > 0
    print(f"{len(outputs):,} outputs, {len(junk):,} dead letters, {len(used)} versions, {aborted:,} aborted")


def versions_of(outputs):
    return {output["streambin_version"] for output in outputs}
