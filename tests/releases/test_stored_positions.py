"""The places that releases kept in Parquet, Excel, packed, half-written and followed files."""

import shutil

import pandas as pd
import pytest
from releases import recipes, recipes_3, recipes_files

import streambin

SAMPLES = sorted(recipes.HERE.glob("v*/positions/*"))
RECORDS = recipes.records(100)


def name_of(sample):
    return f"{sample.parts[-3]}-{sample.name}"


@pytest.mark.parametrize("sample", SAMPLES, ids=name_of)
def test_a_job_goes_on_with_no_row_lost_or_doubled(sample, tmp_path):
    job, name = shutil.copytree(sample, tmp_path / "job"), sample.name
    recipes_files.write(job, name, len(RECORDS))
    d = recipes_files.run(job, name).discretizer
    rejected = [39, 79] if name == "gzip" else []
    good = [record for record in RECORDS if record["n"] not in rejected]
    outputs = pd.read_parquet(job / "out.parquet") if name == "parquet" else pd.read_csv(job / "out.csv")
    assert list(outputs["n"]) == [record["n"] for record in good]
    recipes.assert_learned_once(d, good[: recipes_files.STORED] if name == "frozen" else good)
    if rejected:
        assert [int(row.split(",")[0]) for row in pd.read_csv(job / "rejects.csv")["message"]] == rejected


@pytest.mark.parametrize("release", recipes_3.RELEASES, ids=lambda path: path.name)
def test_an_edit_of_a_learned_file_is_known_by_its_rows(release, tmp_path):
    job = shutil.copytree(release / "positions" / "parquet", tmp_path / "job")
    pd.DataFrame(RECORDS[1:]).to_parquet(job / "edited.parquet")
    with pytest.raises(streambin.StreambinError, match="relearn"):
        recipes_files.run(job, "parquet", "edited.parquet")


@pytest.mark.parametrize("sample", sorted(recipes.HERE.glob("v*/positions/half-row")), ids=name_of)
def test_a_half_written_row_is_not_taken_back_from_a_model_that_has_learned_since(sample, tmp_path):
    job = shutil.copytree(sample, tmp_path / "job")
    model = streambin.load(job / "state.msgpack")
    model.learn_one({"x": 0.5, "gaps": 0.5}, "low")
    model.save(job / "state.msgpack")
    recipes_files.write(job, "half-row", len(RECORDS))
    with pytest.raises(streambin.RecordError, match="half written"):
        recipes_files.run(job, "half-row")
    assert streambin.load(job / "state.msgpack").n_rows == recipes_files.STORED + 1
