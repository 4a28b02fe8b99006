import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streambin
from streambin.errors import RecordError
from streambin.pipeline.feed import Destination, Feed
from streambin.schema.cells import short_decimal
from streambin.schema.message import Message
from streambin.schema.options import FieldOptions

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)
cell = st.sampled_from(["1", "2.5", "2,5", "1,234", "1,234.5", "007", "", "NA", "oops", "-9", "1e3", "inf"])
records = st.lists(st.dictionaries(st.sampled_from(["a", "b", "y"]), cell), max_size=8)


def opened(model, saved=None, **options):
    feed = Feed(FieldOptions(target="y", **options))
    feed.open(model, saved)
    return feed


def read(record):
    return opened(streambin.Discretizer()).reader.read(Message(record, 1, cells=True))


def apply(feed, model, record):
    message = Message(dict(record), 1, cells=True)
    before = feed.reader.state(), model.to_bytes()
    try:
        feed.take(message, Destination())
    except RecordError:
        assert (feed.reader.state(), model.to_bytes()) == before
        assert message.record == record
        return None
    return message.record


@quick
@given(records)
def test_a_bad_record_leaves_no_trace_and_a_restart_changes_nothing(records):
    model, other = streambin.Discretizer(), streambin.Discretizer()
    feed, saved = opened(model, missing=["-9"]), opened(other, missing=["-9"]).reader.state()
    for record in records:
        restarted = opened(other, saved)
        assert apply(feed, model, record) == apply(restarted, other, record)
        saved, other = restarted.reader.state(), streambin.from_bytes(other.to_bytes())
    assert model.to_bytes() == other.to_bytes()


@quick
@given(st.floats(-1e12, 1e12), st.sampled_from(["", ",", " ", "'"]), st.booleans())
def test_numbers_are_read_back_however_they_are_written(value, separator, comma):
    text = f"{value:,.2f}".replace(",", separator)
    if comma:
        text = text.translate(str.maketrans(".,", ",."))
    assert read({"x": text}).values == {"x": float(f"{value:.2f}")}


@pytest.mark.parametrize(
    ("text", "label"),
    [("1", 1), ("-1.0", -1), ("01", "01"), ("TRUE", True), (" a ", "a"), ("?", None), ("none", "none")],
)
def test_labels_in_cells(text, label):
    y = read({"y": text}).label
    assert (y, type(y)) == (label, type(label))


def test_a_label_stays_text_when_the_model_has_it_as_text():
    model = streambin.Discretizer()
    model.learn_one({"a": 1.0}, "1")
    apply(opened(model), model, {"a": "2", "y": "1"})
    assert model.classes == ("1",)


@settings(quick, max_examples=500)
@given(st.from_regex(r"-?[0-9]{0,9}\.?[0-9]{0,9}", fullmatch=True) | st.text("-.,1e ", max_size=5))
def test_the_short_way_to_read_a_decimal_agrees_with_float(cell):
    number = short_decimal(cell, ".")
    if re.fullmatch(r"-?\d*\.?\d*", cell) and 0 < sum(map(str.isdigit, cell)) <= 15:
        assert repr(number) == repr(float(cell))
    else:
        assert number is None


@pytest.mark.parametrize(("cells", "number"), [(True, "7"), (False, 7)])
def test_one_odd_message_does_not_decide_a_column_for_good(cells, number):
    model = streambin.Discretizer()
    feed = opened(model)
    out = []
    for a, b in [("oops", "red"), (number, "blue"), (number, number), (number, "red")]:
        message = Message({"a": a, "b": b}, 1, cells=cells)
        feed.take(message, Destination())
        out.append(tuple(message.record.values()))
    assert out == [("oops", "red"), (0, "blue"), (0, number), (0, "red")]
