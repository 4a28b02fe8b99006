"""A job whose position in Parquet is a hash of lines of JSON, as the releases up to version 2 took it."""

import pathlib
import shutil

import pyarrow.parquet as pq
import pytest
from releases import make_parquet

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
    assert make_parquet.run(job, name).rows == rows - 200
    assert keys(job) == list(range(rows))
    make_parquet.write(job / name, 0, 300)
    model = make_parquet.run(job, name).model
    assert keys(job) == list(range(300))
    assert sum(one.weight for one in model.bins("price")) == 300
    assert str(pq.read_table(job / "out.parquet")["until"][-1]) == "9999-12-31 00:00:00"


def test_other_rows_under_the_same_name_are_new(job):
    make_parquet.write(job / "in.parquet", 200, 500)
    make_parquet.run(job)
    assert keys(job) == list(range(500))
