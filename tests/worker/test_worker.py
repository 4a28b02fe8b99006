import json
import random
import subprocess
import sys
from unittest import mock

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streambin
from streambin.connectors import Message, records
from streambin.errors import RecordError, StreambinError
from streambin.formats import codec
from streambin.pipeline import checkpoint
from streambin.schema.columns import Columns


def make_rows(count, seed=0):
    generator = random.Random(seed)
    return [{"x": (x := generator.random()), "label": x > 0.5} for _ in range(count)]


def unbroken(rows):
    model, outputs = streambin.Discretizer(), []
    for row in rows:
        outputs.append(row | model.transform_one({"x": row["x"]}))
        model.learn_one({"x": row["x"]}, row["label"])
    return outputs, model


def save(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


class ListSource:
    """A source as a user would write one."""

    name = "list"
    replays = True

    def __init__(self, rows, batch):
        self.rows, self.batch = rows, batch

    def open(self, position):
        self.next = position or 0

    def read(self):
        start, self.next = self.next, min(self.next + self.batch, len(self.rows))
        return [Message(dict(self.rows[n]), n + 1) for n in range(start, self.next)] or None

    def position(self, unused=0):
        return self.next - unused

    def committed(self):
        pass

    def lag(self):
        return len(self.rows) - self.next

    def close(self):
        pass


class Crash(Exception):
    pass


class ListSink:
    """It goes back to its position on opening, and crashes once it holds more than `limit` records."""

    name = "list"

    def __init__(self):
        self.records, self.limit = [], None

    def open(self, position):
        if position is not None:
            del self.records[position:]

    def write(self, messages):
        self.records += [message.record for message in messages]
        if self.limit is not None and len(self.records) > self.limit:
            raise Crash

    def flush(self):
        return len(self.records)

    def close(self):
        pass


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.tuples(st.integers(1, 200), st.integers(0, 299)), max_size=5))
def test_no_batch_size_or_crash_changes_the_result(tmp_path_factory, runs):
    rows, sink, state = make_rows(300), ListSink(), tmp_path_factory.mktemp("state") / "model.bin"
    for batch, sink.limit in [*runs, (7, None)]:
        try:
            result = streambin.run(ListSource(rows, batch), sink, target="label", state=state)
        except Crash:
            continue
    outputs, model = unbroken(rows)
    assert sink.records == outputs
    assert result.model.to_bytes() == streambin.load(state).to_bytes() == model.to_bytes()


def test_an_iterable_is_learned_in_place_and_left_unchanged():
    rows, outputs, model = make_rows(500), [], streambin.Discretizer()
    result = streambin.run(rows, outputs.append, discretizer=model, target="label")
    assert result.model is model
    assert (outputs, model.to_bytes()) == (unbroken(rows)[0], unbroken(rows)[1].to_bytes())
    assert rows == make_rows(500)


def test_a_generators_row_comes_out_before_the_next_is_asked_for():
    outputs = []

    def rows():
        for number in range(3):
            assert len(outputs) == number
            yield {"x": number}

    assert streambin.run(rows(), outputs.append).rows == 3


def test_a_generator_that_fails_loses_no_row(tmp_path):
    def rows():
        yield from make_rows(50)
        raise Crash

    with pytest.raises(Crash):
        streambin.run(rows(), target="label", state=tmp_path / "model.bin")
    assert streambin.load(tmp_path / "model.bin").n_rows == 50


def test_a_bad_row_stops_the_run_with_the_rows_before_it_committed(tmp_path):
    rows, sink, state = make_rows(100), ListSink(), tmp_path / "model.bin"
    damaged = [*rows[:40], {"x": "oops"}, *rows[41:]]
    with pytest.raises(RecordError, match=r"row 41: .*'x'"):
        streambin.run(ListSource(damaged, 64), sink, target="label", state=state)
    assert len(sink.records) == streambin.load(state).n_rows == 40
    streambin.run(ListSource(rows, 64), sink, state=state)
    assert sink.records == unbroken(rows)[0]


def test_rejects_carry_on():
    letters = []
    result = streambin.run([{"x": 1}, (1, 2), {"x": "oops"}, {"x": 2}], rejects=letters.append)
    assert (result.rows, result.rejected) == (2, 2)
    assert [(letter["position"], letter["message"]) for letter in letters] == [
        (2, "(1, 2)"),
        (3, '{"x":"oops"}'),
    ]


def test_earlier_sources_are_remembered_up_to_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "MAX_POSITIONS", 2)
    a, b, c = (save(tmp_path / f"{name}.jsonl", make_rows(10, name)) for name in "abc")
    counts = [streambin.run(path, state=tmp_path / "model.bin").rows for path in (a, b, a, c, a, b)]
    assert counts == [10, 10, 0, 10, 0, 10]


def test_a_frozen_run_reads_from_the_first_row_and_writes_nothing(tmp_path):
    rows, outputs, state = make_rows(200), [], tmp_path / "model.bin"
    model = streambin.run(save(tmp_path / "a.jsonl", rows), target="label", state=state).model
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    streambin.run(tmp_path / "a.jsonl", outputs.append, state=state, frozen=True)
    assert outputs == [row | model.transform_one({"x": row["x"]}) for row in rows]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    with pytest.raises(StreambinError, match="frozen run needs"):
        streambin.run(rows, frozen=True)


def test_settings_that_contradict_the_state_are_an_error(tmp_path):
    state = tmp_path / "model.bin"
    for _ in range(2):
        streambin.run([{"x": 1}], discretizer=streambin.Discretizer(max_bins=4), state=state)
    with pytest.raises(StreambinError, match="contradict"):
        streambin.run([{"x": 1}], discretizer=streambin.Discretizer(max_bins=5), state=state)
    assert streambin.load(state).n_rows == 2


def test_records_reads_cells_as_numbers(tmp_path):
    (tmp_path / "a.csv").write_text("x,name\n1.5,a\n,b\n")
    assert list(records(tmp_path / "a.csv")) == [{"x": 1.5, "name": "a"}, {"x": None, "name": "b"}]


def test_a_queue_cannot_feed_itself():
    with pytest.raises(StreambinError, match="different queues"):
        streambin.run("redis://127.0.0.1:1?stream=s", "redis://127.0.0.1:1/0?stream=s")


def test_files_need_no_extra_and_a_missing_one_says_how_to_install_it():
    script = """
import sys
sys.modules.update(dict.fromkeys(["redis", "pika", "confluent_kafka", "tenacity"]))
import streambin
print(streambin.run([{"x": 1}]).rows)
streambin.run("redis://127.0.0.1:1?stream=s")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "1\n"
    assert "pip install '.[redis]'" in done.stderr


ODD = st.none() | st.booleans() | st.floats() | st.integers() | st.binary(max_size=3) | st.text(max_size=3)
ODD |= st.sampled_from([10**400, 2**64, "1.5", "007", [], {}, msgpack.Timestamp(1), msgpack.ExtType(1, b"")])
NAMES = st.sampled_from(["x", "y", "label", "", 1, True, None, 0.5, b"x", 2**63, msgpack.Timestamp(1)])


@pytest.mark.long
@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.tuples(st.dictionaries(NAMES, ODD, max_size=3), st.sampled_from(["json", "msgpack"]))))
def test_whatever_decodes_is_learned_or_rejected_without_a_trace(tmp_path_factory, items):
    def run(rows):
        state, letters = tmp_path_factory.mktemp("state") / "model.bin", []
        # The one trace that is meant: text in a numeric field counts against its type.
        with mock.patch.object(Columns, "note_refusal"):
            streambin.run([*rows, {"to bin": 1}], target="label", state=state, rejects=letters.append)
        streambin.run([], state=state)
        return state.read_bytes(), {letter["position"] for letter in letters}

    rows = [codec.decode(codec.encode(*item), "", codec.Envelope()).record for item in items]
    state, rejected = run(rows)
    assert run([row for number, row in enumerate(rows, 1) if number not in rejected]) == (state, set())
