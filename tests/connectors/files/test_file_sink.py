import contextlib
import json

import pytest

import streambin
from streambin.connectors import files
from streambin.connectors.objects import IterableSource
from streambin.errors import StreambinError
from streambin.schema.message import Message


def write(path, position, *values):
    """Write records from a source that does not repeat itself, and return the position after them."""
    with contextlib.closing(files.file_sink(str(path), IterableSource([]))) as sink:
        sink.open(position)
        if values:
            sink.write([Message({"x": value, "y": "a"}, 1) for value in values])
        return sink.flush()


@pytest.mark.parametrize("committed", [(), (1,)])
def test_rows_that_will_not_come_again_go_after_a_torn_line(tmp_path, committed):
    path = tmp_path / "out.csv"
    position = write(path, None, *committed)
    write(path, position, 2, 3)
    path.write_bytes(path.read_bytes()[:-2])
    write(path, position, 4)
    assert path.read_text().splitlines() == ["x,y", *["1,a"] * len(committed), "2,a", "3,", "4,a"]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_they_are_not_appended_to_a_file_of_another_kind(tmp_path, name):
    (tmp_path / name).write_text("my notes\n")
    with pytest.raises(StreambinError, match="never overwrites"):
        write(tmp_path / name, None, 1)
    assert (tmp_path / name).read_text() == "my notes\n"


def test_an_output_that_was_moved_away_starts_again_with_its_header(tmp_path):
    path = tmp_path / "out.csv"
    position = write(path, None, 1)
    path.unlink()
    write(path, position, 2)
    assert path.read_text() == "x,y\n2,a\n"


@pytest.mark.parametrize(("rows", "rejected"), [("1\n2\n", []), ("1\n2\nno\n", [4])])
def test_a_rejects_file_holds_only_dead_letters_when_the_rows_go_elsewhere(tmp_path, rows, rejected):
    (tmp_path / "in.csv").write_text("x\n" + rows)
    streambin.run(tmp_path / "in.csv", rejects=tmp_path / "bad")
    assert [json.loads(line)["position"] for line in (tmp_path / "bad").read_text().splitlines()] == rejected
