"""A job whose position in Parquet is a hash of lines of JSON, as the releases up to version 2 took it."""

import pathlib
import shutil

import pyarrow.parquet as pq
import pytest
from releases import make_parquet

import streambin

SAMPLE = pathlib.Path(__file__).parent / "v2" / "parquet"


@pytest.fixture
def job(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "job")


def keys(job):
    return [int(key[1:]) for key in pq.read_table(job / "out.parquet")["key"].to_pylist()]


@pytest.mark.parametrize("name", ["in.parquet", "renamed.parquet"])
@pytest.mark.parametrize("rows", [200, 260])
def test_it_goes_on_with_no_row_lost_or_doubled(job, name, rows):
    make_parquet.write(job / name, 0, rows)
    if rows == 200:
        assert make_parquet.run(job, name).rows == 0
        make_parquet.write(job / name, 0, 260)
    # The release wrote the year 9999 wrapped round, in nanoseconds, and what is written never changes.
    with pytest.raises(streambin.StreambinError, match=r"'until' .* write to another file"):
        make_parquet.run(job, name)
    assert keys(job) == list(range(200))
    (job / "out.parquet").rename(job / "earlier.parquet")
    assert make_parquet.run(job, name).rows == 60
    make_parquet.write(job / name, 0, 300)
    model = make_parquet.run(job, name).model
    assert keys(job) == list(range(200, 300))
    assert sum(one.weight for one in model.bins("price")) == 300
    assert str(pq.read_table(job / "out.parquet")["until"][-1]) == "9999-12-31 00:00:00"


def test_other_rows_under_the_same_name_are_learned_when_they_are_said_to_be_new(job):
    make_parquet.write(job / "in.parquet", 200, 500)
    with pytest.raises(streambin.StreambinError, match="if its rows are all new, pass relearn=True"):
        make_parquet.run(job)
    assert streambin.run(job / "in.parquet", state=job / "state.msgpack", relearn=True).model.n_rows == 500
