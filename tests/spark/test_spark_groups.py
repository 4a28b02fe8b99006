"""Bins by group, against the same model's own rows and a single pass."""

import datetime
import decimal
import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sql_cases import rows_of

import streambin
from streambin import Discretizer, RecordError, Rule
from streambin.estimators.discretizer import view_of
from streambin.reports.silence import silent_in
from streambin.spark import batch_handler, fit, transform

NAMED = [Rule(quantiles=[0.05, 0.95], names=["low", "normal", "high"])]


def fleet(devices, each, seed=0):
    """Return shuffled rows of devices that each have their own level and spread, and a long tail."""
    rng = np.random.default_rng(seed)
    device = rng.permutation(np.repeat(np.arange(devices), each))
    temp = 10.0 * device + (1 + device % 5) * rng.lognormal(0, 0.7, len(device))
    return pa.table({"device": device, "temp": temp})


def by_device(**options):
    return Discretizer("quantile", by="device", output="interval", rules=NAMED, **options)


def on_executors(spark, table, partitions=1):
    # Past a checkpoint the executors' generated code does the work, and not the optimizer on the driver.
    frame = spark.createDataFrame(table.append_column("at", pa.array(range(len(table)))))
    frame = frame.repartitionByRange(partitions, "at").sortWithinPartitions("at")
    return frame.drop("at").localCheckpoint()


def assert_binned_as_rows(binned, table, model):
    assert len(binned) == len(table)
    for row, ours in zip(rows_of(table), binned.to_pylist(), strict=True):
        expected = model.transform_one(row)
        if model.output == "onehot":  # A row names only its own bins.
            expected = dict.fromkeys(ours, 0) | expected
        assert ours.keys() == expected.keys()
        for name, value in expected.items():
            assert ours[name] == value or str(ours[name]) == str(value) == "nan", (name, row)


def every_feature(rows, seed):
    rng = np.random.default_rng(seed)
    group = rng.choice(5, rows, p=[0.33, 0.33, 0.3, 0.01, 0.03])  # The fourth stays young.
    x, town = rng.normal(group, 1), rng.integers(0, 5, rows)
    odd = rng.choice([np.nan, np.inf, -np.inf, -999.9, -0.0], rows)
    x = np.where(rng.random(rows) < 0.1, odd, x)
    table = {
        "site": pa.array(np.array(["a", "b's", "7", "young", None])[group], pa.string()),
        "x": pa.array(x, mask=rng.random(rows) < 0.02),
        "single": pa.array(np.round(x, 1).astype(np.float32)),
        "count": rng.poisson(3 + 4 * group),
        "town": pa.array(np.array(["Oslo", "Lima", "2", "true", None])[town], pa.string()),
        "code": (town * 0.1).astype(np.float32),
        "streambin_key0": pa.array(["passes through"] * rows),
    }
    event = rng.random(rows) < 0.1 + 0.4 * (x > group) + 0.4 * ((town + group) % 2)
    return pa.table(table), event


@pytest.mark.parametrize(
    ("output", "keep_raw"),
    [(output, False) for output in ("interval", "woe", "centroid", "onehot")] + [("id", True)],
)
def test_transform_gives_what_transform_one_gives(spark, output, keep_raw):
    rules = [
        Rule(["x", "single"], special=[-999.9, 0]),
        Rule("single", round_to=0.1),
        Rule(["town", "code"], categorical=True),
    ]
    model = Discretizer(by="site", output=output, keep_raw=keep_raw, rules=rules)
    model.learn_many(*every_feature(6000, seed=0))
    assert model.group("a").cut_points != model.group(7).cut_points != model.cut_points
    assert view_of(model).is_young("young", "x")
    table, _ = every_feature(600, seed=1)
    table = table.set_column(0, "site", pa.array([*table["site"].to_pylist()[3:], "new", "7.0", ""]))
    table = table.set_column(4, "town", pa.array(["Rome", "2.0", "True", *table["town"].to_pylist()[3:]]))
    binned = transform(on_executors(spark, table), model).toArrow()
    assert_binned_as_rows(binned, table, model)
    assert set(binned.schema.names) >= set(model.transform_many(table).schema.names)


KEYS = {
    "text": pa.array(["7", "7.0", "007", "A", "a", "true", "2.5", "2024-01-02", str(2**60 + 1), "", None]),
    "padded": pa.array([" 7", "7.0 ", "\tA\r\n", "a\xa0", " TRUE", " 1", "0", "  "]),
    "single": pa.array([7.0, 0.1, 2.5, 2.0**60, math.nan, None], pa.float32()),
    "whole": pa.array([7, 0, 1, 2**60, 2**60 + 1, None]),
    "double": pa.array([7.0, 2.5, 0.1, 1.0, -0.0, 0.0, 2.0**60, math.nan, None]),
    "flag": pa.array([True, False, None]),
    "decimal": pa.array([decimal.Decimal("7.00"), decimal.Decimal("2.50"), None]),
    "long": pa.array([decimal.Decimal(2**60), decimal.Decimal(2**60 + 1), decimal.Decimal(7)]),
    "date": pa.array([datetime.date(2024, 1, 2), datetime.date(2024, 1, 3), None]),
}


def keyed(keys, each=60):
    places = np.tile(np.arange(len(keys)), each)
    return pa.table({"key": keys.take(places), "x": 100.0 * places + np.arange(len(places)) % 13})


def test_a_key_is_the_same_group_whatever_its_columns_type(spark):
    ours, single = (Discretizer("quantile", max_bins=3, by="key", output="interval") for _ in range(2))
    frames = [(spark.createDataFrame(table).coalesce(1), table) for table in map(keyed, KEYS.values())]
    for frame, table in frames:
        ours = fit(frame, discretizer=ours)
        single.learn_many(table)
    counts = [{row.key: row.rows for row in view_of(model).group_rows()} for model in (ours, single)]
    assert counts[0] == counts[1]
    assert view_of(ours).rows_without_key == view_of(single).rows_without_key > 0
    for frame, table in frames:
        assert_binned_as_rows(transform(frame, ours).toArrow(), table, ours)


def test_several_fields_name_a_group_under_a_supervised_method(spark):
    rng = np.random.default_rng(0)
    site, line, x = rng.integers(0, 3, 6000), rng.integers(0, 2, 6000), rng.integers(0, 30, 6000)
    table = pa.table(
        {
            "the `site`": pa.array(np.array(["a", "b", "3"])[site], mask=rng.random(6000) < 0.05),
            "Line": line,
            "x": x,
            "bad": x > 5 + 6 * site + 3 * line,
        }
    )
    frame = spark.createDataFrame(table.rename_columns(list("abcd"))).toDF(*table.column_names)
    model = fit(frame, target="bad", discretizer=Discretizer(by=["the `site`", "Line"], output="interval"))
    assert {key: model.group(key).cut_points["x"] for key in model.groups} == {
        (name, n): (5.5 + 6 * s + 3 * n,) for s, name in enumerate(["a", "b", 3]) for n in range(2)
    }
    assert_binned_as_rows(transform(frame, model).toArrow(), table, model)


def large_fleet(spark, devices, each, partitions, seed):
    """Do as `fleet` does, on the executors."""
    rows = spark.range(0, devices * each, 1, partitions).selectExpr(f"id % {devices} AS device")
    return rows.selectExpr("device", f"10 * device + (1 + device % 5) * exp(0.7 * randn({seed})) AS temp")


def shares_of_normal(spark, model, devices, each):
    binned = transform(large_fleet(spark, devices, each, 2, seed=1000), model)
    shares = binned.selectExpr("device", "int(temp = 'normal') AS normal").groupBy("device").avg("normal")
    return shares.toArrow()[1].to_numpy()


@pytest.mark.parametrize(("devices", "each", "partitions"), [(20, 5000, 18), (10_000, 100, 4)])
def test_each_devices_normal_holds_nine_tenths(spark, devices, each, partitions):
    model = fit(large_fleet(spark, devices, each, partitions, seed=0), discretizer=by_device())
    assert {row.key: row.rows for row in view_of(model).group_rows()} == dict.fromkeys(range(devices), each)
    assert view_of(model).text == {"device"}
    assert silent_in(view_of(model)) == []
    shares = shares_of_normal(spark, model, devices, each)
    error = math.sqrt(2 * 0.9 * 0.1 / each)  # of the rows that were learned, and of those that are binned
    assert abs(shares.mean() - 0.9) < 0.003
    assert shares.std() < 1.5 * error
    assert np.abs(shares - 0.9).max() < 5.5 * error


def test_many_groups_get_the_centroids_of_a_single_pass_and_the_same_bytes_each_time(spark):
    table, single = fleet(100, 200), by_device()
    single.learn_many(table)
    frame = on_executors(spark, table, 3)
    model = fit(frame, discretizer=by_device())
    assert all(
        model.group(key).centroids("temp") == single.group(key).centroids("temp") for key in range(100)
    )
    assert fit(frame, discretizer=by_device()).to_bytes() == model.to_bytes()


@pytest.mark.parametrize("devices", [12, 150])
def test_past_max_groups_the_first_groups_keep_all_their_rows(spark, devices):
    tables = [
        fleet(3, 50),
        fleet(devices, 50, seed=1).sort_by([("device", "descending")]),
        fleet(devices, 20),
    ]
    ours, single = by_device(max_groups=devices // 2), by_device(max_groups=devices // 2)
    view_of(single).hush("groups")
    with pytest.warns(UserWarning, match="max_groups"):  # noqa: PT031
        for table in tables:
            ours = fit(on_executors(spark, table, 3), discretizer=ours)
            single.learn_many(table)
    counts = [{row.key: row.rows for row in view_of(model).group_rows()} for model in (ours, single)]
    assert counts[0] == counts[1]
    assert view_of(ours).rows_past_limit == view_of(single).rows_past_limit > 0


def test_the_handler_learns_each_group_once_and_a_silent_one_keeps_its_bins(spark, tmp_path):
    state, outputs = tmp_path / "state.bin", []
    handle = batch_handler(lambda df, _: outputs.append(df.toArrow()), state=state, discretizer=by_device())
    handle(on_executors(spark, fleet(100, 200)), 0)
    first, table = streambin.load(state), fleet(90, 200, seed=1)
    for _ in range(2):
        handle(on_executors(spark, table), 1)
        assert_binned_as_rows(outputs[-1], table, first)
    handle(on_executors(spark, fleet(0, 0)), 2)
    model = streambin.load(state)
    assert set(outputs[0]["temp"].to_pylist()) == {"unknown"}
    assert [model.group(key).n_rows for key in range(100)] == [400] * 90 + [200] * 10
    assert model.group(95).cut_points == first.group(95).cut_points
    assert abs(shares_of_normal(spark, model, 90, 1000).mean() - 0.9) < 0.006


def test_a_streaming_frame_is_binned_by_group(spark, tmp_path):
    table, model = fleet(5, 200), by_device()
    model.learn_many(table)
    spark.createDataFrame(table).coalesce(1).write.parquet(str(tmp_path / "in"))
    stream = spark.readStream.schema("device long, temp double").parquet(str(tmp_path / "in"))
    writer = transform(stream, model).writeStream.format("memory").queryName("by_group")
    query = writer.option("checkpointLocation", str(tmp_path / "checkpoint")).trigger(availableNow=True)
    assert query.start().awaitTermination(600)
    assert_binned_as_rows(spark.table("by_group").toArrow(), table, model)


def test_a_wide_frame_compiles(spark):
    rng = np.random.default_rng(0)
    device = np.arange(300) % 2
    table = pa.table({"device": device} | {f"x{n}": rng.normal(n * device) for n in range(60)})
    model = Discretizer("quantile", by="device")
    model.learn_many(table)
    assert_binned_as_rows(transform(on_executors(spark, table), model).toArrow(), table, model)


def test_spark_connect_learns_bins_and_publishes_by_group(spark, connect_port, tmp_path):
    from pyspark.sql.connect.session import SparkSession as RemoteSession  # warns about pandas

    table, source, place = fleet(70, 100), tmp_path / "in", tmp_path / "model.bin"
    source.mkdir()
    pq.write_table(table, source / "0.parquet")
    handle = batch_handler(state=tmp_path / "state.bin", discretizer=by_device(halflife=1000), publish=place)
    remote = RemoteSession(f"sc://127.0.0.1:{connect_port}")
    try:
        stream = remote.readStream.schema("device long, temp double").parquet(str(source))
        writer = stream.writeStream.foreachBatch(handle).option("checkpointLocation", str(tmp_path / "at"))
        assert writer.trigger(availableNow=True).start().awaitTermination(600)
        model = streambin.load(place)
        assert [row.rows for row in view_of(model).group_rows()] == [100] * 70
        assert_binned_as_rows(transform(remote.read.parquet(str(source)), model).toArrow(), table, model)
    finally:
        remote.stop()


def test_a_frame_that_cannot_name_its_groups_is_refused(spark):
    frame = spark.createDataFrame(fleet(2, 5))
    for task in (lambda df: fit(df, discretizer=by_device()), lambda df: transform(df, by_device())):
        with pytest.raises(ValueError, match=r"by.*device"):
            task(frame.drop("device"))
        with pytest.raises(RecordError, match="cast it to a string"):
            task(frame.selectExpr("array(device) AS device", "temp"))
    with pytest.raises(ValueError, match="both be the target and name the group"):
        fit(frame, target="device", discretizer=by_device())
