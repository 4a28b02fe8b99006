import pytest

import streambin
from streambin.errors import RecordError
from streambin.job.job import Job
from streambin.pipeline.checkpoint import Checkpoint
from streambin.worker.stored_rows import StoredRows


@pytest.fixture
def state(tmp_path):
    (tmp_path / "old.csv").write_text("id,x,y\n" + "".join(f"{n},{n % 7},{n % 2}\n" for n in range(50)))
    streambin.run(tmp_path / "old.csv", state=tmp_path / "s.bin", target="y", ignore=["id"], missing=[-9])
    return Checkpoint.from_bytes((tmp_path / "s.bin").read_bytes())


def test_rows_are_read_as_the_state_remembers_and_as_often_as_asked(tmp_path, state):
    (tmp_path / "new.csv").write_text("id;x;other;Y\n1;2,5;3;1\n2;-9;4;\n")
    before, rows = state.to_bytes(), StoredRows(Job(tmp_path / "new.csv"), state)
    assert list(rows.weighted()) == list(rows.weighted()) == [([{"x": 2.5}, {"x": None}], [1, None], [1, 1])]
    assert (rows.count, rows.labelled, state.to_bytes()) == (2, 1, before)


def test_a_bad_row_is_named(tmp_path, state):
    (tmp_path / "new.csv").write_text("x,y\n1,1\n2,0\noops,1\n")
    with pytest.raises(RecordError, match=r"new\.csv, row 4: column 'x' holds 'oops'"):
        list(StoredRows(Job(tmp_path / "new.csv"), state).weighted())
