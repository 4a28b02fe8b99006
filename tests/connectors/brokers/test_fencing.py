"""A job never has two writers."""

import signal

import pytest
from servers import wait_until
from workers import FLAGS, make_rows, unbroken

from streambin.connectors.brokers import address
from streambin.errors import StreambinError

transactional = pytest.mark.parametrize("broker", ["kafka", "redis"], indirect=True)


@transactional
@pytest.mark.parametrize("first_is", ["idle", "busy", "paused"])
def test_a_second_worker_fences_the_first(broker, first_is, names, start):
    rows = make_rows(12_000)
    ready = len(rows) - 100 if first_is != "idle" else 100
    broker.create(names.source)
    broker.put(names.source, rows[:ready])
    arguments = [broker.url(names.source), "--to", broker.url(names.sink), *FLAGS]
    first = start(*arguments)
    first.wait_for("rows=100" if first_is == "idle" else "writing")
    if first_is == "paused":
        first.send(signal.SIGSTOP)
    second = start(*arguments)
    second.wait_for("lag=0")
    if first_is != "idle":
        broker.put(names.source, rows[ready:])
    first.send(signal.SIGCONT)
    assert first.wait() == 1
    assert "another worker has taken over" in first.log

    if first_is == "idle":
        broker.put(names.source, rows[ready:])
    wait_until(lambda: len(broker.read(names.sink)) >= len(rows))
    second.terminate()
    assert [item.record for item in broker.read(names.sink)] == unbroken(rows)[0]


@transactional
def test_a_fenced_worker_does_not_take_the_job_back_on_reconnecting(broker, names):
    place = address.parse(broker.url(names.sink))
    module = pytest.importorskip(f"streambin.connectors.brokers.{place.kind}")
    old, new = module.Transaction(place, names.source), module.Transaction(place, names.source)
    try:
        assert old.open() is None
        old.commit(b"first")
        old.close()
        assert old.open() == b"first"
        assert new.open() == b"first"
        with pytest.raises(StreambinError):
            old.commit(b"stale")
        old.close()
        with pytest.raises(StreambinError, match="taken over"):
            old.open()
        new.commit(b"second")
        new.close()
        assert new.open() == b"second"
    finally:
        old.close()
        new.close()


def test_a_second_worker_on_the_state_file_is_refused(broker, names, state, start):
    broker.create(names.source)
    arguments = [broker.url(names.source), "--to", broker.url(names.sink), "--state", state, *FLAGS]
    first = start(*arguments)
    first.wait_for("rows=0")
    second = start(*arguments)
    assert second.wait() == 1
    assert "in use" in second.log
    broker.put(names.source, make_rows(10))
    first.wait_for("rows=10")
    first.terminate()


@pytest.mark.parametrize("broker", ["rabbit", "rabbit_quorum"], indirect=True)
def test_a_second_consumer_of_an_ordinary_queue_is_refused(broker, names, start, tmp_path):
    broker.create(names.source)
    arguments = [broker.url(names.source), "--to", broker.url(names.sink), *FLAGS, "--state"]
    first = start(*arguments, tmp_path / "one")
    first.wait_for("rows=0")
    second = start(*arguments, tmp_path / "two")
    assert second.wait() == 1
    assert "in use by another consumer" in second.log
    first.terminate()
