import json

import streambin
from streambin import formats
from streambin.formats import writers


def test_a_format_that_is_not_lines_needs_only_its_entry(tmp_path, monkeypatch):
    def rows(path, reading):
        with open(path) as file:
            return json.load(file)

    monkeypatch.setitem(formats.FORMATS, "array", formats.Format((".array",), writers.Writer, rows=rows))
    source, sink, state = tmp_path / "in.array", tmp_path / "out.csv", tmp_path / "state"
    for count, new in (2, 2), (3, 1):
        source.write_text(json.dumps([{"x": 1.5, "note": f"n{n}"} for n in range(count)], indent=1))
        assert streambin.run(source, sink, state=state).rows == new
    assert sink.read_text() == "x,note\n0,n0\n0,n1\n0,n2\n"
