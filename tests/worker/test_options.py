"""A message's advice, pasted into the call, settles the matter."""

import re

import pytest

import streambin
from streambin.connectors import Message, Sink, Source, records


def run(path, **arguments):
    outputs = []
    streambin.run(path, outputs.append, **arguments)
    return outputs


def read(path, **arguments):
    return list(records(path, **arguments))


both = pytest.mark.parametrize("call", [run, read])


@both
@pytest.mark.parametrize(
    ("content", "advice", "arguments"),
    [
        (b"1.5,7\n2.5,3\n", "header_row=0", {"header_row": 0}),
        (b"x\n1\n2\noops\n", "missing=['oops']", {"missing": ["oops"]}),
        (b"x\n1\n2\noops\n", "ignore=['x']", {"ignore": ["x"]}),
        (b"x;y\n1.234;a\n", "decimal='comma'", {"decimal": "comma"}),
        (b"x,x\n1,2\n", "`columns`", {"columns": ["a", "b"]}),
        (b"x:y\n1:a,b\n2:c\n3:d\n", "`delimiter`", {"delimiter": ":"}),
        ("x,\xe9\n1,a\n".encode() + b"2,\xff\n", "`encoding`", {"encoding": "latin-1"}),
    ],
)
def test_advice_is_an_argument(tmp_path, call, content, advice, arguments):
    path = tmp_path / "in.csv"
    path.write_bytes(content)
    with pytest.raises(streambin.StreambinError, match=re.escape(advice)):
        call(path)
    assert len(call(path, **arguments)) == content.count(b"\n") - ("header_row" not in arguments)


def test_records_reads_as_it_is_told(tmp_path, caplog):
    path = tmp_path / "in.json"
    path.write_text("007\t-9\n008\t1,5\n")
    given = {"format": "tsv", "header_row": 0, "columns": ["a", "b"], "decimal": "comma", "missing": [-9]}
    assert read(path, **given) == [{"a": "007", "b": None}, {"a": "008", "b": 1.5}]
    assert "list a in Discretizer(features=...)" in caplog.text
    chosen = streambin.Discretizer(features=["a", "b"])
    assert read(path, **given, discretizer=chosen) == [{"a": 7, "b": None}, {"a": 8, "b": 1.5}]


@both
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("format", "xml"),
        ("encoding", [8]),
        ("delimiter", ";;"),
        ("decimal", "dot"),
        ("header_row", -1),
        ("header_row", True),
        ("columns", [None]),
        ("missing", [None]),
    ],
)
def test_a_wrong_option_is_refused(call, name, value):
    with pytest.raises(ValueError, match=f"`{name}` must be"):
        call([{"x": 1}], **{name: value})


def test_a_contradiction_names_the_setting(tmp_path):
    run([{"x": 1}], state=tmp_path / "s")
    problem = "Discretizer(max_bins=4) contradicts the state, which has 16: leave the argument out"
    with pytest.raises(streambin.StreambinError, match=re.escape(problem)):
        run([], state=tmp_path / "s", discretizer=streambin.Discretizer(max_bins=4))
    with pytest.raises(streambin.StreambinError, match=r"^max_bins=4 contradicts the state"):
        run([], state=tmp_path / "s", max_bins=4)


@pytest.mark.parametrize(("name", "value"), [("to", []), ("rules", [3])])
def test_an_object_of_the_wrong_kind_is_refused(name, value):
    with pytest.raises(ValueError, match=f"`{name}` must be"):
        streambin.run([{"x": 1}], **{name: value})


def test_a_subclass_needs_only_read_or_write():
    batches, written = [None, [Message({"x": 1}, 1)]], []
    source = type("Mine", (Source,), {"name": "in", "replays": False, "read": lambda _: batches.pop()})
    sink = type("Mine", (Sink,), {"name": "out", "write": lambda _, messages: written.extend(messages)})
    streambin.run(source(), sink())
    assert [message.record for message in written] == [{"x": 0}]
