"""Decoding a file's lines in one go gives what decoding each as a message gives."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import streambin
from streambin.formats import FORMATS, codec
from streambin.formats.layout import Reading

NUMBERS = st.from_regex(r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?([eE][-+]?[0-9]{1,3})?", fullmatch=True)
ODD = ["NaN", "-Infinity", "-0", "01", "1.", '"\\ud800"', '"\\ud83d\\ude00"', '"\t"', "[1,]", "1}{", "null"]
NESTED = st.integers(28, 36).map(lambda depth: "[" * depth + "]" * depth)
VALUES = NUMBERS | st.text(max_size=5).map(json.dumps) | st.sampled_from(ODD) | NESTED
LINES = VALUES.map(lambda value: f'{{"a": 1, "b": 2, "a": {value}}}\n') | st.sampled_from(["\n", "[1]\n"])


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.lists(LINES, max_size=3))
@example(['{"a": [1\n', "2]}\n"])
@example(['{"a": ' + "9" * 5000 + "}\n"])
@example(['{"a": ' * 33 + "1" + "}" * 33 + "\n"])
@example(['{"a": "' + "é" * 600_000 + '"}\n'])
def test_lines_are_read_as_messages_are(lines):
    batches, used = FORMATS["jsonl"].decoder(["{}\n"], Reading()).decode(lines, 10, False)
    expected = [
        (row, line, codec.decode(line.strip().encode(), "", codec.Envelope(), codec.JSON))
        for row, line in enumerate(lines, 11)
        if line.strip()
    ]
    found = [(one.origin, one.raw, repr(one.record), one.error) for batch in batches for one in batch]
    assert found == [(row, line, repr(one.record), one.error) for row, line, one in expected]
    assert used == len(lines)


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_lines_may_end_as_on_other_systems(tmp_path, end):
    source, outputs = tmp_path / "in.jsonl", []
    source.write_bytes("".join(f'{{"x": 1, "note": "row {n}"}}{end}' for n in range(3)).encode())
    streambin.run(source, outputs.append)
    assert [output["note"] for output in outputs] == ["row 0", "row 1", "row 2"]
