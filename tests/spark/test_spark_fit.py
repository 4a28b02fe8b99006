import copy
import datetime
import math
import os
import pathlib
import runpy
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from spark_frames import class_counts, sample

import streambin
from streambin import Discretizer, NaiveBayes, RecordError
from streambin.spark import fit, partitions


def one_pass(table, w=None, **settings):
    model = Discretizer(**settings)
    model.learn_many(table.drop_columns(["id", "label"]), table["label"], w)
    model.refresh()
    return model


def accuracy(model, table):
    predicted = NaiveBayes(model).predict_many(table.select(["x", "k"]))
    return np.mean(predicted.to_numpy() == table["label"].to_numpy())


@pytest.fixture(scope="module")
def table():
    return sample(20_000)


@pytest.fixture
def df(spark, table):
    return spark.createDataFrame(table)


def test_the_cluster_has_two_executor_processes(spark):
    def executor(batches):
        import psutil

        java = next(parent for parent in psutil.Process().parents() if parent.name() == "java")
        yield pa.record_batch({"pid": [java.pid], "compiled": [streambin.core.COMPILED]})

    rows = spark.range(2, numPartitions=2).mapInArrow(executor, "pid long, compiled boolean", barrier=True)
    pids, compiled = zip(*rows.collect(), strict=True)
    assert len({*pids, os.getpid(), spark.sparkContext._gateway.proc.pid}) == 4
    assert set(compiled) == {streambin.core.COMPILED}


def test_partitions_add_up_to_one_pass(df, table, tmp_path):
    model, single = fit(df.repartition(4), target="label", ignore=["id"]), one_pass(table)
    assert type(model) is Discretizer
    assert model.n_rows == len(table)
    assert set(model.cut_points) == {"k", "x"}
    assert class_counts(model, "x") == class_counts(single, "x")
    assert model.missing_bin("x").weight == table["x"].null_count
    assert model.centroids("k") == single.centroids("k")
    assert model.cut_points["k"] == single.cut_points["k"]
    held_out = sample(5000, seed=1)
    assert accuracy(model, held_out) > accuracy(single, held_out) - 0.01

    model.save(tmp_path / "model.bin")
    restored = streambin.load(tmp_path / "model.bin")
    restored.learn_one({"x": 0.5, "k": 2, "city": None}, "yes")
    assert restored.n_rows == len(table) + 1
    assert restored.transform_one({"city": None}) == {"city": None}


def test_one_partition_gives_the_cut_points_of_one_pass(df, table):
    model = fit(df.coalesce(1), target="label", ignore="id", discretizer=Discretizer("mdlp", max_bins=5))
    single = one_pass(table, method="mdlp", max_bins=5)
    assert model.cut_points == single.cut_points
    assert model.centroids("x") == single.centroids("x")


def test_the_tree_is_in_a_fixed_order_and_the_driver_gets_few_snapshots(spark, monkeypatch):
    # One class to a partition, some of them empty.
    df = spark.range(10_000, numPartitions=10).where("id < 2000 OR id >= 4000")
    df = df.selectExpr("sin(id) + id / 1000 AS x", "9 - id DIV 1000 AS label")
    monkeypatch.setattr(partitions, "FAN_IN", 3)
    fetched, collect = [], type(df).collect
    monkeypatch.setattr(type(df), "collect", lambda self: fetched.append(collect(self)) or fetched[-1])
    cached = set(spark.sparkContext._jsc.getPersistentRDDs())  # by other tests
    first, second = (fit(df, target="label") for _ in range(2))
    assert first.to_bytes() == second.to_bytes()
    assert first.classes == (9, 8, 5, 4, 3, 2, 1, 0)
    assert class_counts(first, "x") == dict.fromkeys(first.classes, 1000)
    assert max(map(len, fetched)) == 2
    assert set(spark.sparkContext._jsc.getPersistentRDDs()) <= cached


def test_what_was_learned_is_counted_once_and_left_alone(df, table):
    earlier = sample(3000, seed=2)
    given = one_pass(earlier)
    before = given.to_bytes()
    model = fit(df.repartition(3), target="label", ignore=["id"], discretizer=given)
    assert given.to_bytes() == before
    assert class_counts(model, "x") == class_counts(one_pass(pa.concat_tables([earlier, table])), "x")
    assert model.transform_one({"k": 0}) == given.transform_one({"k": 0})


def test_weights_and_listed_features(df, table):
    weighted = df.selectExpr("*", "CAST(id % 3 / 2 AS decimal(3, 1)) AS w")
    model = fit(weighted, target="LABEL", weight="w", discretizer=Discretizer(features=["k"]))
    single = one_pass(table, table["id"].to_numpy() % 3 / 2, features=["k"])
    assert model.n_rows == single.n_rows
    assert model.cut_points == single.cut_points
    assert model.centroids("k") == single.centroids("k")


def test_every_numeric_type_with_nulls_and_awkward_names(spark):
    table = pa.table(
        {
            "a.b": pa.array([Decimal("0.10"), None, Decimal("-7.25"), Decimal("0.10")], pa.decimal128(9, 2)),
            "c `d`": pa.array([0.1, math.nan, math.inf, -0.0], pa.float32()),
            "${e}": [2**53 + 1, None, -(2**63), 5],
            "y": pa.array([1, 2, 3, None], pa.int8()),
            "Y": pa.array([None] * 4, pa.float64()),
            "flag": [True, False, None, True],
            "day": [datetime.date(2020, 1, 1)] * 4,
            "w": pa.array([Decimal(1), None, Decimal(2), Decimal(2)], pa.decimal128(3, 0)),
        }
    )
    df = spark.createDataFrame(table.rename_columns(list("abcdefgh"))).toDF(*table.column_names)
    model, single = fit(df, target="w", discretizer=Discretizer("quantile")), Discretizer("quantile")
    single.learn_many(table.drop_columns("w"), [1, None, 2, 2])
    single.refresh()
    assert model.cut_points == single.cut_points
    assert [type(label) for label in model.classes] == [int, int]
    for name in single.cut_points:
        assert model.centroids(name) == single.centroids(name)
        assert class_counts(model, name) == class_counts(single, name)


def test_an_empty_frame(df):
    model = fit(df.where("false"), target="label", ignore=["id"])
    assert (model.n_rows, model.cut_points) == (0, {"k": (), "x": ()})


def test_a_method_of_ones_own_without_labels(df):
    class Middle:
        supervised = False

        def cut_points(self, centroids, max_bins):
            return [(centroids.low + centroids.high) / 2]

    assert fit(df.select("k"), discretizer=Discretizer(Middle())).cut_points == {"k": (4.0,)}


@pytest.mark.parametrize("rows", [700, 20_000])
def test_halflife_weighs_a_frame_as_one_worker_would(spark, rows):
    old, new = sample(5000, seed=1), sample(rows, seed=2, boundary=0.7)
    given = one_pass(old, halflife=1000)
    model = fit(spark.createDataFrame(new), target="label", ignore=["id"], discretizer=given)
    single = copy.deepcopy(given)
    single.learn_many(new.drop_columns(["id", "label"]), new["label"])
    total = sum(class_counts(single, "k").values())
    assert sum(class_counts(model, "k").values()) == pytest.approx(total)
    kept = {label: count * 2 ** (-rows / 1000) for label, count in class_counts(given, "k").items()}
    share = new["label"].to_pylist().count("yes") / rows
    assert class_counts(model, "k")["yes"] == pytest.approx(
        kept["yes"] + share * (total - sum(kept.values()))
    )
    assert min(abs(cut - 0.7) for cut in model.cut_points["x"]) < 0.03
    assert streambin.from_bytes(model.to_bytes()).cut_points == model.cut_points


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "id"}, "more than 1,024 classes: the target looks continuous"),
        ({"target": "label", "weight": "x"}, "a weight must be a number from 0 to 1e+100, not None"),
        ({"target": "k", "discretizer": Discretizer(output="woe")}, "output 'woe' needs two classes"),
    ],
)
def test_a_bad_row_on_an_executor_is_one_line(df, arguments, message):
    with pytest.raises(RecordError) as caught:
        fit(df, **arguments)
    assert str(caught.value).startswith(message)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("label", "settings", "cause"),
    [
        ("id / 7", {}, "continuous"),
        ("IF(id < 50, 'bad', 'good')", {"event": "Bad"}, "did you mean 'bad'"),
        ("IF(id < 50, 'bad', 'good')", {"rules": [streambin.Rule(trend="up")]}, "event must be known"),
    ],
)
def test_labels_are_judged_once_all_partitions_are_counted(spark, label, settings, cause):
    df = spark.range(100, numPartitions=4).selectExpr("id AS x", f"{label} AS y")
    with pytest.raises(streambin.TargetError, match=cause):
        fit(df, target="y", discretizer=Discretizer(**settings))


def test_typed_numbers_match_in_a_column_of_floats(spark):
    table = pa.table({"x": np.float32([0.1, 0.2, -999.9]), "step": np.float32([0.1, 0.2, 0.3])})
    rules = [streambin.Rule("x", cuts=[0.1], special=[-999.9]), streambin.Rule("step", round_to=0.1)]
    model = fit(spark.createDataFrame(table), discretizer=Discretizer("quantile", rules=rules))
    assert [one.weight for one in model.bins("x")] == [1, 1, 1]
    assert [one.mean for one in model.centroids("step")] == [0.1, 0.2, 0.3]


def test_too_many_classes_only_when_merged(spark, monkeypatch):
    monkeypatch.setattr(partitions, "FAN_IN", 2)
    with pytest.raises(RecordError, match=r"^more than 1,024 classes"):
        fit(spark.range(1800, numPartitions=3).selectExpr("id", "1 AS x"), target="id")


@pytest.mark.parametrize(
    ("columns", "arguments", "message"),
    [
        (["*"], {"target": "lable"}, "target: there is no column 'lable'; did you mean 'label'"),
        (["*"], {"target": "label", "ignore": ["idd"]}, "ignore: there is no column 'idd'"),
        (["*"], {"target": "label", "discretizer": Discretizer(features=["z"])}, "features: there is no"),
        (["*"], {"target": "label", "discretizer": Discretizer(features=["city"])}, "'city' is numeric, but"),
        (["*"], {"target": "label", "weight": "city"}, "the weight 'city' is string"),
        (["*"], {}, "needs labels"),
        (["string(x)", "label"], {"target": "label"}, "no numeric column"),
        (["x", "x", "label"], {"target": "label"}, "more than one column is named 'x'"),
        (["x", "label", "label"], {"target": "label"}, "more than one column is named 'label'"),
        (["x", "array(1) AS label"], {"target": "label"}, "the target 'label' is array<int>"),
    ],
)
def test_wrong_columns_are_refused(df, columns, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(df.selectExpr(*columns), **arguments)


def test_a_stream_or_another_kind_of_model_is_refused(spark, df):
    with pytest.raises(ValueError, match="batch_handler"):
        fit(spark.readStream.format("rate").load())
    with pytest.raises(TypeError, match="must be a streambin"):
        fit(df, target="label", discretizer=NaiveBayes())


def test_pyspark_is_optional():
    code = "import sys; sys.modules['pyspark'] = None; import streambin; print('ok'); import streambin.spark"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "ok\n"
    assert "pip install '.[spark]'" in done.stderr


@pytest.mark.usefixtures("spark")
def test_the_example(capsys):
    runpy.run_path(str(pathlib.Path(__file__).parents[2] / "examples" / "spark_bins.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "fit learned 1,250 rows" in printed
    assert "the stream learned 1,250 rows" in printed
