"""A source whose fields change under a job that goes on."""

import json

import pytest
from fleets import readings

import streambin
from streambin.errors import RecordError
from streambin.pipeline.feed import Destination, Feed
from streambin.schema.message import Message
from streambin.schema.options import FieldOptions

JOB = {"by": "device", "method": "quantile", "ignore": ["n"]}


def with_device(count):
    return [row | {"device": n % 3} for n, row in enumerate(readings(count))]


def without_device(count):
    return [{name: row[name] for name in row if name != "device"} for row in readings(count)]


@pytest.mark.parametrize("run_length", [1000, 70])
def test_rows_are_set_aside_while_the_field_of_by_is_gone(tmp_path, run_length):
    rows, rejects = with_device(280) + without_device(250) + with_device(50) + without_device(3), []
    for start in range(0, len(rows), run_length):
        part = iter(rows[start : start + run_length])
        model = streambin.run(part, state=tmp_path / "state", rejects=rejects.append, **JOB).model
    assert (model.n_rows, len(rejects)) == (280 + 100 + 50 + 3, 150)
    assert rejects[0]["reason"].startswith("it lacks the field 'device' of `by`, as the last 100 rows did")


def test_with_no_rejects_the_run_stops_and_names_the_field():
    renamed = [row | {"device_name": "a"} for row in without_device(200)]
    with pytest.raises(RecordError, match=r"lacks the field 'device'.*did you mean 'device_name'"):
        streambin.run(iter(with_device(200) + renamed), **JOB)


def test_a_frozen_run_does_not_give_such_rows_the_pooled_bins_for_good():
    model, rejects = streambin.run(iter(with_device(300)), **JOB).model, []
    rows = iter(with_device(5) + without_device(130))
    result = streambin.run(rows, model=model, frozen=True, ignore=["n"], rejects=rejects.append)
    assert (result.rows, len(rejects)) == (105, 30)


def test_nulls_and_a_source_with_few_groups_stop_nothing():
    nulls = [row | {"device": None} for row in readings(300)]
    assert streambin.run(iter(with_device(300) + nulls), **JOB).rows == 600
    assert streambin.run(iter((with_device(2) + without_device(150)) * 4), **JOB).rows == 608


def as_file(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize("place", [0, 300, 600])
def test_a_sorted_file_may_have_all_its_rows_of_no_group_together(tmp_path, place):
    rows = sorted(with_device(600), key=lambda row: row["device"])
    rows[place:place] = without_device(250)
    rows = [row | {"device_type": "pump"} for row in rows]
    omitted = streambin.run(as_file(tmp_path / "omitted.jsonl", rows), **JOB)
    nulls = streambin.run(as_file(tmp_path / "nulls.jsonl", [{"device": None} | row for row in rows]), **JOB)
    assert omitted.rows == 850
    assert omitted.model.to_bytes() == nulls.model.to_bytes()


def test_a_file_in_which_the_field_is_renamed_is_stopped(tmp_path):
    rows = with_device(200) + [row | {"device_name": "a"} for row in without_device(200)]
    with pytest.raises(RecordError, match="did you mean 'device_name'"):
        streambin.run(as_file(tmp_path / "in.jsonl", rows), **JOB)


def test_a_subscriber_bins_a_field_that_only_the_learner_s_waiting_rows_have(tmp_path):
    rows = [{"id": n, "x": n % 7, "y": n % 2} for n in range(200)] + [{"id": 200, "x": 1, "fee": 2.5}]
    own, served = [], []
    streambin.run(iter(rows), own.append, key="id", target="y", publish=tmp_path / "model")
    streambin.run([rows[-1] | {"other": 3}], served.append, subscribe=tmp_path / "model")
    assert served[0]["fee"] == own[-1]["fee"] == 0
    assert served[0]["other"] == 3


def test_a_new_model_does_not_make_a_subscriber_forget_that_a_field_holds_text():
    model = streambin.run([{"x": n} for n in range(50)]).model
    feed = Feed(FieldOptions(frozen=True, only_bins=True, subscribes=True, endless=True))
    for note in ("hello", None):
        feed.open(model)
        feed.take(message := Message({"x": 1, "note": note}, 1), Destination())
        assert message.record["note"] == note


@pytest.mark.parametrize("model", [None, "scorecard", "naive-bayes"])
@pytest.mark.parametrize("output", ["id", "interval"])
def test_on_a_live_source_a_subscriber_gives_a_new_field_what_its_learner_would(
    tmp_path, caplog, model, output
):
    old = [{"x": n % 7, "y": n % 2} for n in range(200)]
    new = [{"x": 1, "fee": 2.5, "tip": None, "note": "hi", "user_id": 7, "kept": 3}, {"x": 1, "fee": None}]
    job, own = {"target": "y", "model": model, "output": output, "ignore": ["kept"]}, []
    streambin.run(iter(old), publish=tmp_path / "model", **job)
    streambin.run(iter(old + new), own.append, **job)
    source, sink = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    for records in ([{"x": 1}], new):
        with open(source, "a") as file:
            file.writelines(json.dumps(record) + "\n" for record in records)
        streambin.run(source, sink, subscribe=tmp_path / "model", follow=True, stop_at_end=True)
    served = list(map(json.loads, sink.read_text().splitlines()))
    for record, ours, theirs in zip(new, served[1:], own[-2:], strict=True):
        assert {name: ours[name] for name in record} == {name: theirs[name] for name in record}
    assert served[1]["fee"] != 2.5
    assert "'fee' has a single bin until a published model has learned it" in caplog.text
