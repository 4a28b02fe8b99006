"""Parquet's source and sink, as the worker uses them."""

import contextlib
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streambin.connectors import files
from streambin.formats import arrow_tables, parquet_reader
from streambin.formats.layout import Reading
from streambin.schema.batch import UNREAD, BinnedColumns, ColumnBatch
from streambin.schema.preview import Heading

ROWS = 300
TABLE = pa.table(
    {
        "x": np.arange(ROWS) / 2,
        "word": pa.array([None if n % 7 == 0 else f"w{n % 3}" for n in range(ROWS)], pa.string_view()),
        "at": pa.array(range(ROWS), pa.timestamp("ns", "UTC")),
    }
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(parquet_reader, "BATCH_ROWS", 100)
    pq.write_table(TABLE, "in.parquet")
    (tmp_path / "in.csv").write_text("x,word,at\n" + "".join(f"{n},w{n % 3},00{n}\n" for n in range(ROWS)))


@contextlib.contextmanager
def opened(path, position=None):
    with contextlib.closing(files.file_source(path, Reading())) as source:
        source.open(position)
        yield source


def output(path, to, write):
    """Return the file that `write` makes of short runs of the source's rows."""
    heading = Heading(dict.fromkeys(["x", "word", "at", "mean", "name"]) | {"x=1": 0}, binned=frozenset("x"))
    with (
        opened(path) as source,
        contextlib.closing(files.file_sink(to, source, describe=lambda: heading)) as sink,
    ):
        sink.open(None)
        for batch in iter(source.read, None):
            assert isinstance(batch, ColumnBatch)
            for start in range(0, len(batch), 7):
                part = batch[start : start + 7]
                ids = np.arange(start, start + len(part), dtype=np.int32) - 1
                names = np.array([f"({n}]" if n % 2 else None for n in ids], object)
                write(sink, BinnedColumns(part, {"x": ids, "mean": ids / 3, "name": names}), start)
        sink.flush()
    return pq.read_table(to)


@pytest.mark.parametrize("path", ["in.parquet", "in.csv"])
def test_columns_and_rows_give_the_same_file(path):
    def by_turns(sink, rows, start):
        if start % 3:
            sink.write_columns(rows)
        else:
            sink.write(rows.messages())

    by_rows = output(path, "rows.parquet", lambda sink, rows, _: sink.write(rows.messages()))
    assert len(by_rows) == ROWS
    assert by_rows.schema.field("x").type == pa.int64()
    assert output(path, "columns.parquet", lambda sink, rows, _: sink.write_columns(rows)).equals(by_rows)
    assert output(path, "both.parquet", by_turns).equals(by_rows)


def test_unread_values_are_taken_from_the_source():
    def without_every_other(sink, rows, start):
        assert sink.keeps_unread(rows.source)
        messages = rows.source.messages(rows.source.opaque)
        assert messages[0].record["at"] is UNREAD
        sink.write([message for message in messages if message.origin % 2])

    made = output("in.parquet", "out.parquet", without_every_other)
    assert made["at"].equals(TABLE["at"].take(list(range(0, ROWS, 2))))
    assert made.schema.field("word").type == pa.string_view()


def test_a_position_inside_a_batch():
    with opened("in.parquet") as source:
        read = len(source.read()) + len(source.read())
        assert (source.lag(), source.share_read()) == (ROWS - read, read / ROWS)
        positions = {read - unused: source.position(unused) for unused in (0, 1, 40)}
    pq.write_table(TABLE, "in.parquet", row_group_size=11)
    for count, position in positions.items():
        with opened("in.parquet", position) as source:
            assert source.position() == position
            rows = [
                (message.origin, message.record["x"])
                for batch in iter(source.read, None)
                for message in batch
            ]
        assert rows == [(n + 1, n / 2) for n in range(count, ROWS)]


FAR = datetime(9999, 12, 31)


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (pa.array([1], pa.int8()), pa.array([0.5]), [1.0, 0.5]),
        (pa.array([2**53 + 1]), pa.array([0.5]), [str(2**53 + 1), "0.5"]),
        (pa.array([1]), pa.array([2**63], pa.uint64()), [1, 2**63]),
        (pa.array([-1]), pa.array([2**63], pa.uint64()), ["-1", str(2**63)]),
        (pa.array([0], pa.timestamp("ns")), pa.array([FAR]), [datetime(1970, 1, 1), FAR]),
        (pa.array([1], pa.timestamp("ns")), pa.array([FAR]), ["1970-01-01 00:00:00.000000001", str(FAR)]),
        (pa.array([b"a"], pa.binary_view()), pa.array([b"\xff"]), [b"a", b"\xff"]),
        (pa.array(["a"]).dictionary_encode(), pa.array(["b"], pa.string_view()), ["a", "b"]),
        (pa.nulls(1), pa.array([[1]]), [None, [1]]),
    ],
)
def test_a_column_of_two_types_loses_no_value(one, other, expected):
    tables = [pa.table({"c": array}) for array in (one, other)]
    schema = arrow_tables.common_schema([table.schema for table in tables], lambda: tables)
    assert [arrow_tables.conformed(table, schema)["c"][0].as_py() for table in tables] == expected
