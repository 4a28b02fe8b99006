"""Every type that Parquet can hold passes through unchanged, to Parquet, CSV and JSON Lines."""

import base64
import csv
import json
import math
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streambin
from streambin.formats import parquet_reader
from streambin.formats.arrow_batch import ArrowBatch
from streambin.formats.arrow_digest import Digest

LONG = "longer than the twelve bytes of a view"
ID = uuid.UUID(int=7)
HUGE = "1" * 70 + ".25"
YEAR_10000 = 253_402_300_800
NOON = datetime(2024, 1, 2, 12)
NS = pa.timestamp("ns")
NS_TEXT = "1970-01-01 00:00:00.000000001"


def case(type, values, as_json=None):
    """Return two values with a null between them, and what JSON must show."""
    first, last = values if as_json is None else as_json
    if isinstance(type, pa.BaseExtensionType):
        array = pa.ExtensionArray.from_storage(
            type, pa.array([values[0], None, values[1]], type.storage_type)
        )
    else:
        array = pa.array([values[0], None, values[1]], type)
    return array, [first, None, last]


def extremes(type):
    limits = np.iinfo(type.to_pandas_dtype())
    return case(type, [int(limits.min), int(limits.max)])


BYTES, BASE64 = [b"\xff\x00", b"ab"], ["/wA=", "YWI="]
CASES = {
    **{
        f"{sign}int{bits}": extremes(getattr(pa, f"{sign}int{bits}")())
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
    "null": case(pa.null(), [None, None]),
    "bool": case(pa.bool_(), [True, False]),
    "float16": case(pa.float16(), [np.float16(0.1), np.float16(-2)], [0.0999755859375, -2.0]),
    "float32": case(pa.float32(), [0.1, 2], [0.10000000149011612, 2.0]),
    "float64": case(pa.float64(), [0.1, 5e-324]),
    "decimal32": case(pa.decimal32(5, 2), [Decimal("1.10"), Decimal("-0.01")], ["1.10", "-0.01"]),
    "decimal64": case(pa.decimal64(15, 2), [Decimal("1.10"), Decimal("-0.01")], ["1.10", "-0.01"]),
    "decimal128": case(pa.decimal128(38, 1), [Decimal("0.3"), Decimal(10**36)], ["0.3", f"{10**36}.0"]),
    "decimal256": case(pa.decimal256(76, 2), [Decimal(HUGE), Decimal("0.07")], [HUGE, "0.07"]),
    "string": case(pa.string(), ["é\n,", "007"]),
    "large_string": case(pa.large_string(), ["a", LONG]),
    "string_view": case(pa.string_view(), ["a", LONG]),
    "binary": case(pa.binary(), BYTES, BASE64),
    "large_binary": case(pa.large_binary(), BYTES, BASE64),
    "binary_view": case(pa.binary_view(), BYTES, BASE64),
    "fixed_binary": case(pa.binary(2), BYTES, BASE64),
    "dictionary": case(pa.dictionary(pa.int8(), pa.string(), ordered=True), ["b", "a"]),
    "dictionary_of_bytes": case(pa.dictionary(pa.int32(), pa.binary()), BYTES, BASE64),
    "date32": case(pa.date32(), [date(1, 1, 1), YEAR_10000 // 86_400], ["0001-01-01", "10000-01-01"]),
    "date_before_1": case(pa.date32(), [-719_163, -719_529], ["0000-12-31", "-0001-12-31"]),
    "date64": case(pa.date64(), [date(9999, 12, 31), 0], ["9999-12-31", "1970-01-01"]),
    "time32": case(pa.time32("ms"), [time(1, 2, 3), 86_400_000], ["01:02:03", "24:00:00.000"]),
    "time64": case(pa.time64("ns"), [1000, 1], ["00:00:00.000001", "00:00:00.000000001"]),
    "seconds": case(
        pa.timestamp("s"), [NOON, YEAR_10000], ["2024-01-02T12:00:00", "10000-01-01 00:00:00.000"]
    ),
    "nanoseconds": case(NS, [-1, -1000], ["1969-12-31 23:59:59.999999999", "1969-12-31T23:59:59.999999"]),
    "utc": case(pa.timestamp("ns", "UTC"), [1, 0], [f"{NS_TEXT}Z", "1970-01-01T00:00:00Z"]),
    "zone": case(
        pa.timestamp("us", "Asia/Kolkata"),
        [NOON.replace(tzinfo=UTC), (YEAR_10000 - 1) * 10**6],
        ["2024-01-02T17:30:00+05:30", "9999-12-31 23:59:59.000000Z"],
    ),
    "fine_zone": case(
        pa.timestamp("ns", "-03:30"),
        [1, -1],
        ["1969-12-31 20:30:00.000000001-0330", "1969-12-31 20:29:59.999999999-0330"],
    ),
    "odd_offset": case(
        pa.timestamp("ms", "Africa/Monrovia"), [0, 10**12], ["1970-01-01T00:00:00Z", "2001-09-09T01:46:40Z"]
    ),
    "duration": case(pa.duration("s"), [timedelta(seconds=5), 2**62], ["PT5S", f"PT{2**62}S"]),
    "fine_duration": case(pa.duration("ns"), [-1, 10**9], ["-PT0.000000001S", "PT1S"]),
    "list": case(pa.list_(pa.int8()), [[1, None], []]),
    "large_list": case(pa.large_list(pa.string_view()), [[LONG], ["a", None]]),
    "list_view": case(pa.list_view(pa.int32()), [[1], [2, 3]]),
    "large_list_view": case(pa.large_list_view(pa.int32()), [[1], [2, 3]]),
    "fixed_list": case(pa.list_(pa.float32(), 2), [[1, 2], [3, None]]),
    "lists_of_times": case(pa.list_(pa.list_(NS)), [[[1], None], [[]]], [[[NS_TEXT], None], [[]]]),
    "list_of_categories": case(pa.list_(pa.dictionary(pa.int32(), pa.string())), [["a", "b"], ["a"]]),
    "map": case(pa.map_(pa.int8(), NS), [[(1, 1), (1, None)], []], [[[1, NS_TEXT], [1, None]], []]),
    "struct": case(
        pa.struct({"at": NS, "in": pa.struct({"s": pa.string()})}),
        [{"at": 1, "in": {"s": LONG}}, {}],
        [{"at": NS_TEXT, "in": {"s": LONG}}, {"at": None, "in": None}],
    ),
    "uuid": case(pa.uuid(), [ID.bytes, ID.bytes], [str(ID), str(ID)]),
    "json": case(pa.json_(), ['{"a": 1}', "2"]),
    "bool8": case(pa.bool8(), [1, 0], [True, False]),
    "tensor": case(pa.fixed_shape_tensor(pa.int8(), [1, 2]), [[1, 2], [3, 4]]),
    "opaque": case(pa.opaque(pa.binary(), "shape", "maker"), BYTES, BASE64),
}
TABLE = pa.table({name: array for name, (array, _) in CASES.items()})


def run(folder, to):
    """Bin x, and pass the rest through."""
    bins = streambin.Discretizer(features=["x"])
    streambin.run(folder / "in.parquet", folder / to, discretizer=bins)
    if to.endswith(".parquet"):
        return pq.read_table(folder / to).drop_columns("x")
    with open(folder / to, newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file) if to.endswith(".csv") else map(json.loads, file))
    return {name: [row[name] for row in rows] for name in rows[0] if name != "x"}


def check(folder, as_json):
    for _ in range(2):  # The second run compares its rows with those that are there.
        made = run(folder, "out.parquet")
    source = pq.read_table(folder / "in.parquet").drop_columns("x")
    assert [name for name in source.schema.names if not made[name].equals(source[name])] == []
    assert run(folder, "out.jsonl") == as_json
    for name, cells in run(folder, "out.csv").items():
        assert all(map(says_the_same, cells, as_json[name])), (name, cells)


def says_the_same(cell, value):
    """A cell has Python's spelling of a time where JSON has that of ISO 8601."""
    if not isinstance(value, str):
        return value == json.loads(cell or "null")
    if value in ("PT5S", "PT1S"):
        return cell == f"0:00:0{value[2]}"
    return cell == value or datetime.fromisoformat(cell) == datetime.fromisoformat(value)


@pytest.mark.parametrize("row_group_size", [1, 3])
def test_what_pyarrow_writes(tmp_path, row_group_size):
    pq.write_table(TABLE.append_column("x", [[1, 2, 3]]), tmp_path / "in.parquet", row_group_size)
    check(tmp_path, {name: as_json for name, (_, as_json) in CASES.items()})


def test_what_polars_writes(tmp_path):
    columns = {
        "text": (pl.String, LONG, LONG),
        "category": (pl.Categorical, "a", "a"),
        "enum": (pl.Enum(["a", "b"]), "b", "b"),
        "bytes": (pl.Binary, BYTES[0], BASE64[0]),
        "at": (pl.Datetime("ns", "UTC"), 1, f"{NS_TEXT}Z"),
        "time": (pl.Time, time(1, 2, 3), "01:02:03"),
        "price": (pl.Decimal(10, 2), Decimal("1.10"), "1.10"),
        "array": (pl.Array(pl.Int8, 2), [1, 2], [1, 2]),
        "objects": (pl.List(pl.Struct({"s": pl.String})), [{"s": LONG}], [{"s": LONG}]),
    }
    series = [pl.Series(name, [value, None], type) for name, (type, value, _) in columns.items()]
    pl.DataFrame([*series, pl.Series("x", [1, 2])]).write_parquet(tmp_path / "in.parquet")
    check(tmp_path, {name: [as_json, None] for name, (_, _, as_json) in columns.items()})


def test_what_duckdb_writes(tmp_path):
    columns = {
        f"uuid '{ID}'": str(ID),
        "'b'::enum('a', 'b')": "b",
        "'[1]'::json": "[1]",
        "map {'a': [1]}": [["a", [1]]],
        "{'day': date '12345-06-07'}": {"day": "12345-06-07"},
        "timestamp '200000-02-29 01:02:03'": "200000-02-29 01:02:03.000000",
        f"timestamp_ns '{NS_TEXT}'": NS_TEXT,
        "timestamptz '2024-01-02 12:00:00+02'": "2024-01-02T10:00:00Z",
        "time '24:00:00'": "24:00:00.000000",
        "1.5::decimal(4, 1)": "1.5",
        f"{2**64 - 1}::ubigint": 2**64 - 1,
    }
    listed = ", ".join(f"{value} as c{n}" for n, value in enumerate(columns))
    duckdb.sql(f"copy (select {listed}, 1 as x) to '{tmp_path / 'in.parquet'}'")
    check(tmp_path, {f"c{n}": [as_json] for n, as_json in enumerate(columns.values())})


def test_the_int96_timestamps_of_spark(tmp_path):
    far = [datetime(9999, 12, 31, 23, 59, 59, 999_999), None, datetime(1, 1, 1)]
    table = pa.table({"far": far, "inside": [[one] for one in far], "fine": pa.array([1, None, 0], NS)})
    pq.write_table(
        table.append_column("x", [[1, 2, 3]]),
        tmp_path / "in.parquet",
        row_group_size=2,
        use_deprecated_int96_timestamps=True,
        store_schema=False,
    )
    assert run(tmp_path, "out.parquet").equals(table)
    texts = ["9999-12-31T23:59:59.999999", None, "0001-01-01T00:00:00"]
    fine = [NS_TEXT, None, "1970-01-01T00:00:00"]
    assert run(tmp_path, "out.jsonl") == {"far": texts, "inside": [[text] for text in texts], "fine": fine}


@pytest.mark.parametrize("nested", [False, True])
def test_an_int96_column_with_far_years_and_nanoseconds(tmp_path, nested):
    last = datetime(9999, 12, 31, 23, 59, 59, 999_999)
    path, table = tmp_path / "in.parquet", pa.table({"at": [[last] if nested else last, None], "x": [1, 2]})
    pq.write_table(table, path, compression="none", use_deprecated_int96_timestamps=True, store_schema=False)
    # No writer at hand can make Hive's last instant, so its nanoseconds of the day are put in.
    micro, nano = ((86_400 * 10**9 - short).to_bytes(8, "little") for short in (1000, 1))
    path.write_bytes(path.read_bytes().replace(micro, nano))
    if nested:
        with pytest.raises(streambin.StreambinError, match="inside 'at', and no type holds both"):
            run(tmp_path, "out.parquet")
    else:
        assert run(tmp_path, "out.parquet")["at"].to_pylist() == ["9999-12-31 23:59:59.999999999", None]


def test_an_extension_that_arrow_does_not_know_keeps_its_name(tmp_path):
    field = pa.field("shape", pa.binary(), metadata={"ARROW:extension:name": "maker.shape"})
    pq.write_table(pa.table([[b"a"], [1]], pa.schema([field, ("x", pa.int8())])), tmp_path / "in.parquet")
    assert run(tmp_path, "out.parquet").field("shape").metadata[b"ARROW:extension:name"] == b"maker.shape"


def test_the_values_inside_a_struct_keep_their_types(tmp_path):
    inner = pa.StructArray.from_arrays(TABLE.to_batches()[0].columns, TABLE.schema.names)
    pq.write_table(pa.table({"s": inner, "x": [1, 2, 3]}), tmp_path / "in.parquet")
    bins = streambin.Discretizer(features=["x"])
    streambin.run(tmp_path / "in.parquet", tmp_path / "out.parquet", discretizer=bins, nested=True)
    source = pq.read_table(tmp_path / "in.parquet").flatten().flatten().flatten()
    assert pq.read_table(tmp_path / "out.parquet").drop_columns("x").equals(source.drop_columns("x"))


@pytest.mark.parametrize("wrap", [pa.list_, pa.large_list, pa.list_view, lambda type: pa.list_(type, 1)])
def test_a_view_inside_a_struct(tmp_path, wrap):
    """Arrow reads such a column but cannot write it, so the file is only said to have one."""
    rows = [[{"s": LONG}], None, [{"s": None}]] * 100
    table = pa.table({"c": pa.array(rows, wrap(pa.struct({"s": pa.string()}))), "x": range(300)})
    said = table.schema.set(0, pa.field("c", wrap(pa.struct({"s": pa.string_view()}))))
    with pq.ParquetWriter(tmp_path / "in.parquet", table.schema, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"ARROW:schema": base64.b64encode(said.serialize())})
    assert "string_view" in str(pq.read_schema(tmp_path / "in.parquet"))
    assert run(tmp_path, "out.parquet")["c"].to_pylist() == rows


def test_a_dictionary_may_outgrow_its_indices(tmp_path):
    (tmp_path / "in.parquet").mkdir()
    words = [f"w{n}" for n in range(200)]
    for start in 0, 100:
        column = pa.array(words[start : start + 100], pa.dictionary(pa.int8(), pa.string()))
        pq.write_table(pa.table({"word": column, "x": range(100)}), tmp_path / f"in.parquet/{start}.parquet")
    assert run(tmp_path, "out.parquet")["word"].to_pylist() == words


def test_columns_say_what_rows_do():
    batch = ArrowBatch(pa.concat_tables([TABLE] * 4).combine_chunks().to_batches()[0], 0, "in")[2:11]
    records = [message.record for message in batch]
    assert [message.origin for message in batch] == list(range(3, 12))
    for name in batch.names:
        column = [record[name] for record in records]
        numbers = [float(one) if type(one) in (int, float, Decimal) else math.nan for one in column]
        np.testing.assert_array_equal(batch.numbers(name, ""), numbers, name)
        for rows in None, np.array([7, 1, 2]):
            values, places = batch.distinct(name, rows)
            assert [values[n] for n in places] == (column if rows is None else [column[n] for n in rows]), (
                name
            )
    assert {"date32", "utc", "binary", "list", "map", "struct", "uuid"} <= batch.opaque
    assert not {"int8", "bool", "decimal256", "string_view", "dictionary", "null", "json"} & batch.opaque


def test_a_decimal_gives_its_nearest_double():
    decimals = [Decimal(int(n)).scaleb(-9) for n in np.random.default_rng(0).integers(-(2**62), 2**62, 2000)]
    batch = ArrowBatch(pa.record_batch({"d": decimals}), 0, "in")
    assert batch.numbers("d", "").tolist() == list(map(float, decimals))


def hash_of(batches):
    digest = Digest()
    for batch in batches:
        digest.update(batch)
    return digest.value()


@pytest.mark.parametrize("name", CASES)
def test_a_hash_follows_the_values_and_not_the_batches(name):
    def rows(*places):
        return pa.record_batch({name: pa.concat_arrays([CASES[name][0][n : n + 1] for n in places])})

    whole = rows(0, 1, 2, 2, 1, 0, 0, 2, 1, 2)
    assert len({hash_of([whole[:cut], whole[cut:]]) for cut in (0, 1, 2, 5, 9)}) == 1
    assert hash_of([whole[3:6]]) == hash_of([rows(2, 1, 0)])
    different = {"null": 1, "uuid": 3}.get(name, 4)
    assert len({hash_of([rows(*places)]) for places in [(0, 1), (1, 0), (2, 1), (0, 2)]}) == different


def test_a_hash_ignores_what_lies_under_nulls_and_how_wide_a_type_is():
    hidden = pa.array([False, True])
    alike = [
        [
            pa.array(np.array([1, n], type), mask=np.array([False, True]))
            for n, type in [(2, "i1"), (3, "i8")]
        ],
        [pa.array([1.5, math.nan], pa.float32()), pa.array([1.5, None])],
        [pa.array(["a", None], type) for type in (pa.string_view(), pa.dictionary(pa.int8(), pa.string()))],
        [pa.array([NOON, None], pa.timestamp(unit)) for unit in ("ms", "ns")],
        [pa.StructArray.from_arrays([[1, n]], ["n"], mask=hidden) for n in (2, 3)],
        [pa.ListArray.from_arrays([0, 1, end], [1, 2], mask=hidden) for end in (1, 2)],
        [pa.nulls(2), pa.nulls(2, pa.string())],
    ]
    hashes = [{hash_of([pa.record_batch({"c": array})]) for array in pair} for pair in alike]
    assert list(map(len, hashes)) == [1] * len(alike)
    assert len(set.union(*hashes)) == len(alike)


def test_batches_are_bounded_in_rows_and_in_bytes(tmp_path):
    path = str(tmp_path / "in.parquet")
    pq.write_table(pa.table({"x": np.zeros(100_000)}), path)
    assert max(map(len, parquet_reader.batches(path))) == parquet_reader.BATCH_ROWS
    repeated = pa.DictionaryArray.from_arrays(np.zeros(3000, "i4"), ["a" * 10_000])
    pq.write_table(pa.table({"x": repeated}), path, store_schema=False)
    assert max(batch.nbytes for batch in parquet_reader.batches(path)) < 5 << 20


LIKELY_TO_MEET = ["int8", "int64", "uint64", "float32", "float64", "decimal32", "string", "binary", "seconds"]


@pytest.mark.parametrize("names", [LIKELY_TO_MEET[1::2], pytest.param(list(CASES), marks=pytest.mark.long)])
def test_what_was_written_never_changes_whatever_type_follows(tmp_path, monkeypatch, names):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    out, state = tmp_path / "out.parquet", tmp_path / "state"

    def append(name, xs):
        source = tmp_path / f"{xs[0]}.parquet"
        pq.write_table(pa.table({"v": CASES[name][0], "x": xs}), source)
        streambin.run(source, out, state=state, features=["x"], relearn=True)
        return pq.read_table(out)["v"]

    for first in names:
        out.unlink(missing_ok=True), state.unlink(missing_ok=True)
        before = append(first, [1, 2, 3])
        files = out.read_bytes(), state.read_bytes()
        for second in dict.fromkeys([first, *LIKELY_TO_MEET, "nanoseconds", "list", "bool", "null"]):
            out.write_bytes(files[0]), state.write_bytes(files[1])
            try:
                after = append(second, [4, 5, 6])
            except streambin.StreambinError:
                assert second not in (first, "null")
                assert out.read_bytes() == files[0]
                continue
            assert len(after) == 6
            assert after[:3].equals(before) or after[:3].to_pylist() == before.to_pylist(), (first, second)
            if pa.types.is_floating(after.type) or pa.types.is_integer(after.type):
                assert after[3:].to_pylist() == CASES[second][0].to_pylist(), (first, second)
