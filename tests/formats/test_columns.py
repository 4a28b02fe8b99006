"""Delimited text as columns means, and is written as, just what it is a row at a time."""

import contextlib
import csv
import gzip
import io
import math
import os
import random

import numpy as np
import pytest

from streambin.connectors import files
from streambin.errors import StreambinError
from streambin.formats import cell_batch, delimited_encoder
from streambin.formats.layout import Reading
from streambin.schema.batch import BinnedColumns, ColumnBatch
from streambin.schema.cells import numbers_of
from streambin.schema.preview import Heading, Preview

SEEDS = range(200 if os.environ.get("CI") else 10)
PLAIN = ["1", "-2.5", "0", "007", "1e-05", "", "NA", "a b", "é", '"q"', '"a,b;c"', '"x""y"', '""', " 3", "4 "]
ODD = [
    '"open',
    'close"',
    '5"',
    '"a"b',
    '"a" ',
    "\t",
    "\xa0x",
    "x\u3000",
    "Total",
    '" "',
    "\udcff",
    "\0",
    "=A1",
]


def batches_of(path, position=None, **reading):
    """Return each batch with the position after it."""
    with contextlib.closing(files.file_source(str(path), Reading(**reading))) as source:
        source.open(position)
        return [(batch, source.position()) for batch in iter(source.read, None) if batch]


def rows_of(path, position=None, **reading):
    return [message for batch, _ in batches_of(path, position, **reading) for message in batch]


def messy_file(path, rng, delimiter, odd):
    width = rng.choice([1, 2, 4])
    lines = [delimiter.join("abcd"[:width])]
    for _ in range(150):
        cells = [rng.choice(ODD if rng.random() < odd else PLAIN) for _ in range(width)]
        if rng.random() < odd:
            cells = rng.choice([[], cells[1:], [*cells, ""], [*cells, "9"]])
        lines.append(delimiter.join(cells))
    end = rng.choice(["\n", "\r\n"])
    path.write_bytes((end.join(lines) + rng.choice(["", end])).encode(errors="surrogateescape"))
    return {"delimiter": delimiter, "encoding": "utf-8", "header_row": 1, "data_row": 2}


@pytest.mark.parametrize("delimiter", ",;\t ")
def test_columns_hold_what_the_rows_do(tmp_path, monkeypatch, delimiter):
    path, in_columns = tmp_path / "in.csv", 0
    for seed in SEEDS:
        rng = random.Random(seed)
        reading = messy_file(path, rng, delimiter, odd=rng.choice([0, 0.02, 0.2]))
        monkeypatch.setattr(cell_batch, "MIN_ROWS", math.inf)
        expected, end = rows_of(path, **reading), batches_of(path, **reading)[-1][1]
        monkeypatch.setattr(cell_batch, "MIN_ROWS", 2)
        batches = batches_of(path, **reading)
        assert [message for batch, _ in batches for message in batch] == expected
        assert batches[-1][1] == end

        stop = rng.randrange(len(batches))
        done = sum(len(batch) for batch, _ in batches[: stop + 1])
        assert rows_of(path, batches[stop][1], **reading) == expected[done:]

        for batch, _ in batches:
            if isinstance(batch, ColumnBatch):
                in_columns += len(batch)
                name, mark = rng.choice(batch.names), rng.choice([".", ",", ""])
                cells = [message.record[name] for message in batch]
                values, places = batch.distinct(name)
                assert [values[place] for place in places] == cells
                assert len(values) == len(set(cells))
                np.testing.assert_array_equal(batch.numbers(name, mark), numbers_of(cells, mark))
    assert in_columns > 30 * len(SEEDS)


def test_numbers_are_those_of_float_to_the_last_bit(tmp_path):
    rng = random.Random(0)
    cells = ["-0", "-0.0", ".5", "5.", "1e5", "1e+22", "1e-400", "inf", "+1", "0." + "0" * 30 + "1", "9" * 20]
    for _ in range(40 * len(SEEDS)):
        value = rng.gauss(0, 1) * 10 ** rng.randint(-8, 19)
        digits = str(rng.randrange(1, 10 ** rng.randint(15, 21)))
        point = rng.randrange(len(digits))
        halfway = rng.randrange(1 << 52, 1 << 53)
        cells += [repr(value), f"{value:.18e}", f"{value:.6f}", f"{digits[:point]}.{digits[point:]}"]
        cells += [f"{halfway}.5", f"{halfway}.501", f"{halfway}.499", str(2 * halfway + 1)]
    path = tmp_path / "in.csv"
    path.write_text("x\n" + "\n".join(cells) + "\n")
    numbers = np.concatenate([batch.numbers("x", ".") for batch, _ in batches_of(path)])
    assert list(map(float.hex, numbers)) == [float(cell).hex() for cell in cells]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL])
def test_a_bad_row_costs_only_itself(tmp_path, quoting):
    rows = [["x", "town"], *([n / 7, 'St "A", B'] for n in range(9000))]
    rows[5000] = [1.5]
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows(rows)
    path = tmp_path / "in.csv"
    path.write_text(text.getvalue(), newline="")
    batches = [batch for batch, _ in batches_of(path)]
    assert [[one.origin for one in batch] for batch in batches if isinstance(batch, list)] == [[5001]]
    assert sum(map(len, batches)) == 9000
    assert max(map(len, batches)) > 3000


def test_a_pipe_hands_over_its_rows_as_soon_as_they_are_there(tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    with open(path, "r+b", buffering=0) as pipe:
        source = files.file_source(str(path), Reading())
        with contextlib.closing(source):
            source.open(None)
            pipe.write(b"x,y\n")
            for count in 100, 100, 1, 30:
                pipe.write(b"1.5,a\n" * count)
                assert len(source.read()) == count


def test_the_rows_before_damage_are_handed_over(tmp_path):
    path = tmp_path / "in.csv.gz"
    path.write_bytes(gzip.compress(b"x,y\n" + b"1.5,2.5\n" * 20_000)[:-4])
    count = 0
    with contextlib.closing(files.file_source(str(path), Reading())) as source:
        source.open(None)
        with pytest.raises(StreambinError, match="damaged gzip"):  # noqa: PT012
            while True:
                count += len(source.read())
    assert count == 20_000


def test_a_batch_of_short_rows_is_bounded_too(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("x,y\n" + "1,2\n" * 100_000)
    assert max(len(batch) for batch, _ in batches_of(path)) < 40_000


def test_a_followed_source_may_lose_a_column_between_runs_of_columns(tmp_path):
    path, out = tmp_path / "in.csv", tmp_path / "out.csv"
    source = files.followed(files.file_source(str(path), Reading()), Reading(), None, stop_at_end=True)
    headings = []
    with contextlib.closing(files.file_sink(str(out), source, describe=lambda: headings[-1])) as sink:
        sink.open(None)
        for header, row in ("x,a,b", "1,p,q"), ("b,a,x", "q,p,1"), ("x,b", "1,q"):
            path.write_text(f"{header}\n" + f"{row}\n" * 60)
            [(batch, _)] = batches_of(path)
            headings.append(Heading(dict.fromkeys(batch.names), Preview("csv", batch.names), output="id"))
            for _ in range(2):
                sink.write_columns(BinnedColumns(batch, {"x": np.full(60, 7)}))
    assert out.read_text() == "x,a,b\n" + "7,p,q\n" * 240 + "7,,q\n" * 120


def random_bins(rng, count):
    values, kind = rng.choice(
        [
            ([-1, 0, 7], np.int64),
            ([-128, 127], np.int8),
            ([3, 10**12], np.int64),
            ([0.0, -0.0, 1e-7, math.nan, 2.5], float),
            (["(-inf, -1.5]", 'a"b', "c\rd", "e\nf", "g\th", "", None, 1, True, 1.0, math.nan], object),
            (["=1+1", "x"], object),
        ]
    )
    return np.array(rng.choices(values, k=count), kind)


@pytest.mark.parametrize("extension", ["csv", "tsv", "jsonl"])
def test_columns_are_written_as_their_rows_are(tmp_path, monkeypatch, caplog, extension):
    monkeypatch.setattr(delimited_encoder, "MIN_ROWS", 4)
    path = tmp_path / "in.csv"
    for seed in SEEDS:
        rng = random.Random(seed)
        reading = messy_file(path, rng, rng.choice(",;"), odd=rng.choice([0, 0.01]))
        batches = [batch for batch, _ in batches_of(path, **reading) if isinstance(batch, ColumnBatch)]
        if not batches:
            continue
        names, binned = batches[0].names, rng.choice([["a"], ["a", "new"], []])
        runs = [part for batch in batches for part in (batch[:3], batch[3:40], batch[40:]) if part]
        runs = [BinnedColumns(run, {name: random_bins(rng, len(run)) for name in binned}) for run in runs]
        blank = dict.fromkeys([*names, *binned])
        heading = Heading(blank, Preview("csv", names), output=rng.choice(["id", "centroid"]))
        escape, written = rng.random() < 0.5, []
        for way in ("rows", "columns"):
            caplog.clear()
            out = tmp_path / f"{way}{seed}.{extension}"
            source = files.file_source(str(path), Reading())
            sink = files.file_sink(str(out), source, describe=lambda one=heading: one, escape=escape)
            with contextlib.closing(sink):
                sink.open(None)
                for run in runs:
                    if way == "rows":
                        sink.write(run.messages())
                    else:
                        sink.write_columns(run)
            written.append((out.read_bytes(), caplog.messages))
        assert written[0] == written[1]
