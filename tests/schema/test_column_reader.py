"""Rows that travel as columns give the outputs, rejects and checkpoint that they give one by one."""

import csv
import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streambin
from streambin import Rule
from streambin.pipeline.checkpoint import Checkpoint
from streambin.schema import column_reader
from streambin.schema.reader import Reader

ODD_CELLS = ["", "NA", "none", "oops", "007", "-999", "1,5", "1 234.5", "inf", "12", "3 kg", "TRUE", "1e400"]
OPTIONS = [
    {},
    {"missing": ["-999", "oops"]},
    {"output": "interval", "keep_raw": True},
    {"output": "woe", "event": 1},
    {"output": "centroid", "ignore": ["b"]},
    {"categorical": ["auto"]},
    {"categorical": ["auto"], "refresh_every": 50, "output": "interval"},
    {"categorical": ["count", "city"], "halflife": 100},
    {"halflife": "200s", "time": "at"},
    {"halflife": "auto", "categorical": ["city"], "ignore": ["late"]},
    {"method": "variance", "target": "b", "output": "mean"},
    {"rules": [Rule(["a"], special=[-999], cuts=[0.1])], "missing": ["-999"]},
    {"features": ["a", "count"], "classes": [0, 1]},
    {"by": ["count"], "method": "quantile", "max_bins": 4, "max_groups": 5, "keep_raw": True},
    {"by": ["City", "turning"], "categorical": ["count"], "halflife": "200s", "time": "at"},
]


def table(seed, odd_share, rows=700):
    """Return columns of text cells. `late` is empty at first, and `turning` goes from numbers to words."""
    rng = random.Random(seed)
    columns = {
        "a": [f"{rng.gauss(0, 1):.4f}" for _ in range(rows)],
        "b": [repr(rng.random() * 100) for _ in range(rows)],
        "count": [str(rng.randrange(6)) for _ in range(rows)],
        "city": [rng.choice(["Oslo", "Lima", "Pune", "true", ""]) for _ in range(rows)],
        "user": [f"u{rng.randrange(5 if n < 150 else 10**6)}x" for n in range(rows)],
        "zip": [f"{rng.randrange(30_000):05}" if n < 200 or seed % 3 else f"{n}.5" for n in range(rows)],
        "late": ["" if n < 300 else str(n % 7) for n in range(rows)],
        "turning": ["1" if n < 120 or seed % 2 else rng.choice("pq") for n in range(rows)],
        "at": [str(1_700_000_000 + n) for n in range(rows)],
        "y": [rng.choice(["0", "1", "1.0", ""]) for _ in range(rows)],
    }
    for cells in columns.values():
        for row in range(rows):
            if row > 20 and rng.random() < odd_share:
                cells[row] = rng.choice(ODD_CELLS)
    return columns


def write_csv(path, columns):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def write_parquet(path, columns):
    def typed(cells, kind):
        return [kind(float(cell)) if cell.lstrip("-").replace(".", "").isdigit() else None for cell in cells]

    kinds = {"a": (float, "float32"), "b": (float, "float64"), "count": (int, "int16"), "at": (int, "int64")}
    kinds |= {"late": (int, "int64"), "y": (int, "int64")}
    arrays = {name: pa.array(typed(columns[name], kind), type) for name, (kind, type) in kinds.items()}
    pq.write_table(pa.table(columns | arrays | {"day": pa.array(range(len(columns["a"])), "date32")}), path)


def results(source, folder, options):
    """Return all that a learning run and then a frozen one leave behind."""
    folder.mkdir()
    found = []
    for frozen in (False, True):
        out, rejects = folder / f"out-{frozen}.csv", []
        try:
            given = {"target": "y", "state": folder / "state", "frozen": frozen} | options
            streambin.run(source, out, rejects=rejects.append, **given)
        except streambin.StreambinError as error:
            return [*found, str(error).replace(folder.name, "")]
        state = Checkpoint.from_bytes((folder / "state").read_bytes())
        found += [out.read_text().splitlines(), rejects, state.fields, state.model.to_bytes()]
    return found


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("write", [write_csv, write_parquet])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@settings(max_examples=6 if os.environ.get("CI") else 1)
@given(seed=st.integers(0, 10**6), odd_share=st.sampled_from([0.001, 0.004]))
def test_columns_give_what_rows_give(tmp_path_factory, write, options, seed, odd_share):
    folder = tmp_path_factory.mktemp("runs")
    source = folder / ("in.csv" if write is write_csv else "in.parquet")
    write(source, table(seed, odd_share))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(column_reader, "MIN_RUN", 2)
        by_columns = results(source, folder / "columns", options)
        patch.setattr(column_reader, "MIN_RUN", 10**9)
        by_rows = results(source, folder / "by-rows", options)
    assert by_columns == by_rows


@pytest.mark.parametrize("write", [write_csv, write_parquet])
@pytest.mark.parametrize(
    "options", [{}, {"categorical": ["auto"]}, {"halflife": "200s", "time": "at"}], ids=str
)
def test_gaps_text_and_a_few_bad_rows_do_not_end_the_columns(tmp_path, monkeypatch, write, options):
    columns = table(1, 0, rows=5000)
    del columns["user"]
    if "categorical" in options:
        del columns["zip"]
    columns["b"][::3] = [""] * len(columns["b"][::3])
    columns["a"][1000::1000] = ["oops"] * 4
    write(source := tmp_path / ("in.csv" if write is write_csv else "in.parquet"), columns)
    single = []

    class Counting(Reader):
        def read(self, message):
            single.append(message)
            return super().read(message)

    monkeypatch.setattr("streambin.pipeline.feed.Reader", Counting)
    result = streambin.run(source, tmp_path / "out.csv", target="y", rejects=lambda letter: None, **options)
    assert result.rows + result.rejected == 5000
    assert 100 <= len(single) < 600


def test_a_parquet_file_whose_integers_became_doubles_as_it_grew_is_read_on(tmp_path):
    source, job = tmp_path / "in.parquet", {"state": tmp_path / "state", "method": "kmeans"}
    pq.write_table(pa.table({"x": range(400), "big": [2**60] * 400}), source)
    streambin.run(source, **job)
    pq.write_table(pa.table({"x": [*map(float, range(400)), None], "big": [2**60] * 401}), source)
    assert streambin.run(source, **job).rows == 1
    pq.write_table(pa.table({"x": [*range(400), None], "big": [2**60 + 1] * 401}), source)
    assert streambin.run(source, relearn=True, **job).rows == 401


def test_a_bad_row_among_columns_stops_the_run_just_before_it(tmp_path, caplog):
    columns = table(1, 0, rows=3000)
    columns["a"][2000], columns["city"][2010] = "oops", "3 kg"
    write_csv(source := tmp_path / "in.csv", columns)
    job = {"target": "y", "state": tmp_path / "state"}
    with pytest.raises(streambin.RecordError, match="row 2002: column 'a' holds 'oops'"):
        streambin.run(source, tmp_path / "out.csv", **job)
    assert streambin.load(tmp_path / "state").n_rows == 2000
    assert "3 kg" not in caplog.text
    assert streambin.run(source, tmp_path / "out.csv", missing=["oops"], **job).rows == 1000
    assert "3 kg" in caplog.text
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 3001


def test_a_time_that_comes_as_text_is_no_category_whatever_the_sink(tmp_path):
    seen = pa.array([1 + n % 2 for n in range(400)], pa.timestamp("ns"))  # too fine for Python's datetime
    pq.write_table(pa.table({"x": range(400), "seen": seen, "y": [0, 1] * 200}), tmp_path / "in.parquet")
    models = [
        streambin.run(tmp_path / "in.parquet", tmp_path / name, target="y", model="naive-bayes").model
        for name in ("out.csv", "out.parquet")
    ]
    plain = streambin.NaiveBayes()
    plain.learn_many(pa.table({"x": range(400)}), [0, 1] * 200)
    assert models[0].to_bytes() == models[1].to_bytes() == plain.to_bytes()
