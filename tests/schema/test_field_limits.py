"""No record, and no run of records, makes a checkpoint that cannot be loaded."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import streambin
from streambin.core.limits import MAX_NAME_BYTES
from streambin.pipeline.checkpoint import Checkpoint
from streambin.schema.columns import MAX_COLUMNS


def sources(folder, rows):
    path = folder / "in.jsonl"
    path.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
    return {"file": path, "queue": rows}


@pytest.mark.long
@pytest.mark.parametrize("kind", ["file", "queue"])
@pytest.mark.parametrize("place", [0, 1])
def test_a_record_with_66000_fields_is_refused(tmp_path, kind, place):
    rows, letters = [{"x": 1}, {"x": 2}], []
    rows.insert(place, {f"f{n}": [] for n in range(66_000)})
    streambin.run(
        sources(tmp_path, rows)[kind], tmp_path / "o.csv", state=tmp_path / "s", rejects=letters.append
    )
    assert [letter["position"] for letter in letters] == [place + 1]
    assert "past the limit of 32,768" in letters[0]["reason"]
    assert streambin.load(tmp_path / "s").n_rows == 2
    assert (tmp_path / "s").stat().st_size < 5000
    assert (tmp_path / "o.csv").read_text() == "x\n0\n0\n"


@pytest.mark.parametrize("kind", ["file", "queue"])
@pytest.mark.parametrize("value", [1.5, None, "a", []])
def test_a_later_record_may_bring_only_so_many_new_fields(tmp_path, kind, value):
    def wide(prefix, count):
        return {f"{prefix}{n}": value for n in range(count)}

    rows, letters = [wide("a", 1001) | {"x": None}, wide("b", 1001), wide("a", 1001) | wide("c", 1000)], []
    source = sources(tmp_path, rows)[kind]
    streambin.run(source, rejects=letters.append)
    assert [letter["position"] for letter in letters] == [2]
    assert "max_new_fields=1001" in letters[0]["reason"]
    assert streambin.run(source, max_new_fields=1001).rows == 3


def test_the_state_remembers_the_limit_and_a_header_is_exempt(tmp_path):
    streambin.run([{"x": 1}], state=tmp_path / "s", max_new_fields=0)
    assert streambin.run([{"x": 1}, {"y": 1}], state=tmp_path / "s", rejects=[].append).rejected == 1
    (tmp_path / "in.csv").write_text("x,y,z\n1,2,\n")
    assert streambin.run(tmp_path / "in.csv", state=tmp_path / "s").rows == 1


COUNTS = st.sampled_from([1, MAX_COLUMNS // 2, MAX_COLUMNS - 1, MAX_COLUMNS, MAX_COLUMNS + 1])
NAMES = st.sampled_from([8, MAX_NAME_BYTES, MAX_NAME_BYTES + 1])
VALUES = st.sampled_from([[], "007", "text"])


@pytest.mark.long
@settings(max_examples=3)
@given(st.lists(st.tuples(COUNTS, NAMES, VALUES), max_size=3))
@example([(MAX_COLUMNS - 1, MAX_NAME_BYTES, "text"), (1, 8, [])])
@example([(MAX_COLUMNS - 2, 8, []), (1, MAX_NAME_BYTES + 1, []), (1, 8, "007"), (1, 8, None)])
def test_what_is_committed_at_the_limits_loads(tmp_path_factory, shapes):
    state, known, rows = tmp_path_factory.mktemp("limits") / "s", 1, []
    expected = []
    for r, (count, length, value) in enumerate(shapes):
        rows.append({f"{r}_{n}_".ljust(length, "n"): value for n in range(count)})
        if length > MAX_NAME_BYTES or known + count > MAX_COLUMNS:
            expected.append(r + 1)
        else:
            known += count
    letters = []
    streambin.run([{"x": 1}], state=state)  # A job must have something to bin.
    streambin.run(rows, state=state, rejects=letters.append, max_new_fields=10**6)
    assert [letter["position"] for letter in letters] == expected
    assert len(Checkpoint.from_bytes(state.read_bytes()).fields["kinds"]) == known
    state.unlink()


@pytest.mark.parametrize("name", [None, b"x", (1, 2), 2**70, "\ud800", float("nan")])
def test_a_name_that_a_checkpoint_cannot_hold_is_refused(tmp_path, name):
    result = streambin.run([{"x": 1}, {name: []}], state=tmp_path / "s", rejects=[].append)
    assert (result.rejected, streambin.load(tmp_path / "s").n_rows) == (1, 1)
