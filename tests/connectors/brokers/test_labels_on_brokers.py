"""Late labels on each broker, under kills."""

import collections
import dataclasses
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import late
import pytest
from servers import SEARCH, wait_until

import streambin
from streambin.errors import StreambinError
from streambin.pipeline.checkpoint import Checkpoint
from streambin.snapshots import journal

FLAGS = [*late.FLAGS, "--ignore", "ts", "--model", "scorecard"]
DEATHS = "after commit", "before commit", "after commit"


def counts_of(state):
    return +collections.Counter(dataclasses.asdict(Checkpoint.from_bytes(state.read_bytes()).waiting.counts))


def test_kills_leave_what_a_slow_join_gives(broker, names, state, start):
    messages = late.make_messages(1200)
    broker.create(names.source)
    broker.put(names.source, messages)
    arguments = [broker.url(names.source), "--to", broker.url(names.sink), "--state", state, *FLAGS]
    broker.create(names.sink)
    for die in DEATHS:
        start(*arguments, "--wait", 40, "--stop-at-end", die=die).wait()
    assert start(*arguments, "--stop-at-end").wait() == 0
    expected, counts, _ = late.join(messages, model := streambin.Scorecard(), 40)
    outputs = [output.record for output in broker.read(names.sink)]
    assert (
        outputs if broker.exactly_once else list({row["id"]: row for row in outputs}.values())
    ) == expected
    assert (counts_of(state), streambin.load(state).to_bytes()) == (counts, model.to_bytes())


def test_labels_may_have_a_queue_of_their_own(broker, names, state, start):
    queues, epoch = (names.source, f"{names.source}labels"), int(time.time()) - 10_000
    events = [(epoch + n, {"id": n, "x": n % 10}) for n in range(1500)]
    labels = [(epoch + n + 100, {"id": n, "label": n % 10 > 4}) for n in range(1500)]
    for queue in (*queues, names.sink):
        broker.create(queue)
    arguments = [broker.url(",".join(queues)), "--to", broker.url(names.sink), "--state", state, *late.FLAGS]
    assert start(*arguments, "--stop-at-end").wait() == 0  # MQTT keeps nothing for a job that has never run
    for queue, timed in zip(queues, (events, labels), strict=True):
        if hasattr(broker, "put_at"):
            broker.put_at(queue, timed)
        else:
            broker.put(queue, [row for _, row in timed])
    for die in (*DEATHS, None):
        start(*arguments, "--stop-at-end", die=die).wait()
    assert counts_of(state).keys() <= {"matched", "early"}
    model = streambin.load(state)
    assert (counts_of(state)["matched"], model.n_rows, model.cut_points) == (1500, 1500, {"x": (4.5,)})
    assert {output.record["id"] for output in broker.read(names.sink)} == set(range(1500))


@pytest.mark.parametrize("broker", ["mqtt", "nats"], indirect=True)
def test_labels_may_have_a_topic_of_their_own(broker, names, state, start):
    topics = names.source, f"{names.source}labels"
    for topic in topics:
        broker.create(topic)
    arguments = [broker.url(",".join(topics)), "--to", broker.url(names.sink), "--state", state, *late.FLAGS]
    assert (
        start(*arguments, "--stop-at-end").wait() == 0
    )  # An MQTT job hears only what comes after its first run.
    for first in range(0, 600, 200):
        broker.put(topics[0], [{"id": n, "x": n % 10} for n in range(first, first + 200)])
        broker.put(topics[1], [{"id": str(n), "label": n % 10 > 4} for n in range(first, first + 200)])
        start(*arguments, "--stop-at-end", die="before commit" if first == 200 else "after commit").wait()
    assert start(*arguments, "--stop-at-end").wait() == 0
    model = streambin.load(state)
    assert (counts_of(state), model.n_rows, model.cut_points) == ({"matched": 600}, 600, {"x": (4.5,)})
    assert {output.record["id"] for output in broker.read(names.sink)} == set(range(600))


def test_a_misspelt_stream_and_time_show_in_the_log(redis, names, caplog):
    redis.put(names.source, [{"id": n, "x": 1, "time": n} for n in range(5)])
    job = late.JOB | {"wait": "1h", "time": "tim", "stop_at_end": True}
    assert streambin.run(redis.url(f"{names.source},verdits"), redis.url(names.sink), **job).rejected == 5
    assert re.search("verdits at .* does not exist yet", caplog.text)
    assert len(re.findall(f"set aside in .*{names.rejects}: .* did you mean 'time'", caplog.text)) == 1


def test_a_flag_that_contradicts_a_brokers_checkpoint_says_how_to_start_anew(redis, names):
    redis.put(names.source, [{"id": 1, "x": 1}])
    ends, job = (redis.url(names.source), redis.url(names.sink)), {"target": "label", "stop_at_end": True}
    streambin.run(*ends, key="ident", **job)
    with pytest.raises(StreambinError, match=r"is in the hash .* needs a new `job`"):
        streambin.run(*ends, key="id", **job)
    assert streambin.run(*ends, key="id", job=names.sink, **job).labels.waiting == 1


def test_a_label_alone_is_committed_in_a_small_entry(redis, names, state, start):
    redis.put(names.source, [{"id": n, "x": n % 10} for n in range(3000)])
    process = start(redis.url(names.source), "--to", redis.url(names.sink), "--state", state, *late.FLAGS)
    wait_until(lambda: state.exists() and counts_of(state)["waiting"] == 3000)
    redis.put(names.source, [{"id": 7, "label": 1}])
    wait_until(lambda: counts_of(state)["matched"])
    process.kill()
    snapshot, entries = journal.split(state.read_bytes())
    assert len(entries[-1]) < 300 < len(snapshot) / 50


def test_a_scoring_service_keeps_its_scores_through_kills(redis, names, state, start):
    messages = late.make_messages(1200, seed=1)
    streambin.run(
        late.make_messages(300), key="id", target="label", ignore=["ts"], model="naive-bayes", state=state
    )
    stored, expected = state.read_bytes(), []
    unbroken = streambin.run(messages, expected.append, state=state, frozen=True, wait=40)
    redis.put(names.source, messages)
    places = redis.url(names.source), redis.url(names.sink)
    for die in DEATHS:
        start(
            places[0], "--to", places[1], "--state", state, "--frozen", "--wait", 40, "--stop-at-end", die=die
        ).wait()
    result = streambin.run(*places, state=state, frozen=True, stop_at_end=True)
    assert [output.record for output in redis.read(names.sink)] == expected
    assert (result.labels, result.scores, state.read_bytes()) == (unbroken.labels, unbroken.scores, stored)
    assert result.scores.accuracy > 0.8


@pytest.mark.usefixtures("redis")
def test_the_late_labels_example():
    example = Path(__file__).parents[3] / "examples" / "queues" / "late_labels.py"
    settings = {"capture_output": True, "text": True, "env": os.environ | {"PATH": SEARCH}, "timeout": 120}
    done = subprocess.run([sys.executable, example], check=True, **settings)
    assert 0 < int(re.search(r"killed after ([\d,]+)", done.stdout)[1].replace(",", "")) < 6000
    assert "6,000 outputs for 6,000 payments.\nIn 6,000 of them" in done.stdout
    assert float(re.search(r"AUC (0\.\d+)", done.stderr)[1]) > 0.8
