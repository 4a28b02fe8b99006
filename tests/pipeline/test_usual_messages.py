"""The short cut for a job with a key gives what taking each message by itself gives."""

import collections
import contextlib
import random

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streambin import Discretizer
from streambin.errors import RecordError
from streambin.pipeline import waiting
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.feed import Destination, Feed
from streambin.schema.message import Message
from streambin.schema.options import FieldOptions

ODD_KEYS = [None, "", " k3 ", 7, "7.0", "7,0", 7.0, "é", "k" * 41, "a b", "none", True, ["k"], "NA"]
ODD_LABELS = [True, "1", " 1 ", 1.0, 0.5, "NA", "", "?", None, "yes", "Yes", 2**70, [1]]
ODD_VALUES = [None, float("nan"), float("inf"), 3, 2**63, -(2**70), True, "word", "1.5", {"a": 1}]
ODD_FIELDS = [{"label": None}, {"label": 1}, {"c": 2.5}, {"note": "hello"}, {"skip": 1.5}, {"user_id": 4}]


def untidy(seed, count):
    generator, keys = random.Random(seed), []

    def now_and_then(odd, usual):
        return generator.choice(odd) if generator.random() < 0.04 else usual

    for n in range(count):
        keys.append(now_and_then([*ODD_KEYS, *keys[-60:]], f"k{n}"))
        row = {"id": keys[-1], "a": generator.random(), "b": now_and_then(ODD_VALUES, generator.random())}
        row |= now_and_then(ODD_FIELDS, {})
        yield now_and_then([dict(reversed(row.items())), {"id": keys[-1]}, row | {"a": None}], row)
        key = now_and_then([f"k{n + 3}"], generator.choice(keys[-30:]))
        yield {"id": key, "label": now_and_then(ODD_LABELS, n % 2)} | now_and_then([{"a": 0.5}], {})


def opened(options, **more):
    kept = Checkpoint(Discretizer())
    feed = Feed(FieldOptions(target="label", key="id", ignore=("skip",), sets_aside=True, **options), **more)
    feed.open(kept.model, None, kept)
    feed.pipeline.steps, feed.recent = [], collections.deque()
    return feed, kept


@pytest.mark.parametrize(
    ("options", "more"),
    [({}, {"wait": 20}), ({"missing": ("none",)}, {"wait": 500}), ({}, {"wait": 25, "unlabelled": 0})],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_batch_gives_what_its_messages_give_one_by_one(seed, options, more, caplog):
    records = list(untidy(seed, 1200))
    (one, kept_one), (many, kept_many) = opened(options, **more), opened(options, **more)
    expected, outputs, labels = [], [], 0
    for n, record in enumerate(records):
        with contextlib.suppress(RecordError):
            message = Message(record, n)
            expected.append(one.take(message, Destination()) and message)
    notes = caplog.messages.copy()
    caplog.clear()
    for start in range(0, len(records), 50):
        batch = [Message(record, n) for n, record in enumerate(records[start : start + 50], start)]
        outcome = many.process(batch, Destination())
        outputs += [message for part in outcome.outputs for message in part]
        labels += outcome.labels

    assert many.reader.reads_plainly
    assert (repr(outputs), labels) == (repr(list(filter(None, expected))), expected.count(None))
    assert kept_many.to_bytes() == kept_one.to_bytes()
    assert repr((many.pipeline.steps, many.recent)) == repr((one.pipeline.steps, one.recent))
    assert many.reader.state() == one.reader.state()
    assert caplog.messages == notes


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.floats() | st.integers(-(2**65), 2**65), min_size=1, max_size=20))
def test_a_waiting_row_has_the_bytes_that_msgpack_gives(values):
    feed, _ = opened({})
    for key in "ab":
        feed.pipeline.take_row(dict(enumerate(values)), None, key)
    assert feed.pipeline.steps[-1] == msgpack.packb((0, values, None, None), default=waiting.plain)


@pytest.mark.parametrize("answered", [0.3, 0.9])
def test_waits_end_in_order_however_the_others_leave(answered):
    """Thousands wait, and keys leave out of turn and come again. An OrderedDict is the oracle."""
    generator, wait = random.Random(0), 9000
    feed, kept = opened({}, wait=wait)
    pipeline, expected = feed.pipeline, collections.OrderedDict()
    pipeline.steps, pipeline.quiet = None, True
    for n in range(30_000):
        key = str(generator.randrange(12_000))
        pipeline.take_row({"a": 1.0}, None, key)
        expected.pop(key, None)
        expected[key] = n
        while expected[oldest := next(iter(expected))] <= n - wait:
            del expected[oldest]
        if (other := str(generator.randrange(12_000))) in expected and generator.random() < answered:
            pipeline.take_label(other, 1)
            del expected[other]
        assert kept.waiting.n_rows == len(expected)
    assert list(kept.waiting.rows.entries) == list(expected)
    assert kept.waiting.counts.never > kept.waiting.counts.repeated
