"""The guide's program, on the real Quix Streams and the real broker."""

import contextlib
import os
import random
import shutil
import subprocess
import sys

import pytest
from downloads import CACHE, downloaded
from manual import ROOT, on_ports, snippets
from servers import wait_until

import streambin

DEVICES = [b"pump", b"fan", b"oven", None]


def readings(count):
    """Return each row's key and partition, and the row."""
    generator = random.Random(0)
    for n in range(count):
        device = n % len(DEVICES)
        row = {"n": n, "amount": generator.gauss(20 * device, 3), "km": generator.random(), "site": "Oslo"}
        if n % 11 == 0:
            row["km"] = None
        yield DEVICES[device], device % 2, row


def unbroken(messages):
    models = {
        key: streambin.Discretizer("quantile", max_bins=4, features=["amount", "km"]) for key in DEVICES
    }
    for key, _, row in messages:
        yield models[key].transform_one(row)
        models[key].learn_one(row)


@pytest.mark.broker
def test_the_guides_program_bins_each_row_once_through_kills_and_a_lost_disk(
    other_kafka_server, other_kafka, names, tmp_path
):
    kafka = other_kafka
    quix = downloaded(CACHE / "quix" / sys.implementation.cache_tag, ".ci/quix")
    [(file, _, program)] = snippets(ROOT / "docs" / "guides" / "quix.md")
    # Quix would take another broker from its own variables.
    environment = {name: value for name, value in os.environ.items() if not name.lower().startswith("quix")}
    environment["PYTHONPATH"] = str(quix)
    messages, log = list(readings(1200)), tmp_path / "log"

    @contextlib.contextmanager
    def running():
        with log.open("wb") as output:
            command = [sys.executable, file, "one"]
            process = subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=output, stderr=output)
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    def put(some):
        for key, partition, row in some:
            kafka.put(names.source, [row], key=key, partition=partition)

    def wait_for(process, condition):
        wait_until(lambda: process.poll() is not None or condition(), 180)
        assert process.poll() is None, log.read_text()

    def written():
        return sum(kafka.ends(names.sink).values())

    program = program.replace('"payments"', repr(names.source)).replace('"binned"', repr(names.sink))
    (tmp_path / file).write_text(on_ports(program, {9092: other_kafka_server.port}))
    kafka.create(names.source, partitions=2)
    kafka.create(names.sink)
    for start in 0, 400:
        put(messages[start : start + 200])
        with running() as process:
            wait_for(process, lambda start=start: len(kafka.read(names.sink)) >= start + 200)
            before = written()
            put(messages[start + 200 : start + 400])
            wait_for(process, lambda before=before: written() > before + 1)  # before their commit, mostly
    shutil.rmtree(tmp_path / "state")
    put(messages[800:])
    with running() as process:
        wait_for(process, lambda: len(kafka.read(names.sink)) >= len(messages))
    outputs = [message.record for message in kafka.read(names.sink)]

    assert sorted(outputs, key=lambda row: row["n"]) == list(unbroken(messages))
    assert len({row["amount"] for row in outputs}) >= 4
