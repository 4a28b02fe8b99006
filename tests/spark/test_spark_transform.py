import math
import sys
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spark_frames import sample

from streambin import Discretizer, RecordError
from streambin.core.settings import OUTPUTS
from streambin.spark import fit, transform

HUGE = sys.float_info.max
CUTS = [-HUGE, -1e22, -2.5, 0.0, 5e-324, 1e-7, 0.1, 1 / 3, 2.0, 2.0**24, 2.0**53, 2.0**63, HUGE]


class Fixed:
    supervised = False

    def __init__(self, cuts):
        self.cuts = cuts

    def cut_points(self, centroids, max_bins):
        return self.cuts


def around(cuts):
    near = [math.nextafter(cut, side) for cut in cuts for side in (-math.inf, cut, math.inf)]
    return [*near, None, math.nan, math.inf, -math.inf, -0.0]


def learned(table, cuts=CUTS, **options):
    model = Discretizer(Fixed(cuts), **options)
    model.learn_many(table, np.arange(len(table)) % 3 == 0)
    model.refresh()
    return model


def to_spark(spark, table):
    plain = table.rename_columns([f"c{i}" for i in range(table.num_columns)])
    return spark.createDataFrame(plain).toDF(*table.column_names)


def assert_same(df, expected):
    actual = df.toArrow()
    assert actual.column_names == expected.column_names
    for ours, theirs in zip(actual.columns, expected.columns, strict=True):
        assert ours.type == theirs.type
        np.testing.assert_array_equal(ours.to_numpy(), theirs.to_numpy())


@pytest.fixture(scope="module")
def edge_cases():
    doubles = around(CUTS)
    decimals = ["0.1", "0.100000000000000005", "0.100000000000000013", "0.333333333333333315", "-2.5", "2"]
    columns = {
        "double": (doubles, pa.float64()),
        "float": ([0.1, 1 / 3, 1e-7, 2.0**24, -0.0, math.nan, math.inf, None], pa.float32()),
        "long": ([2**53, 2**53 + 1, 2**53 + 2, 2**63 - 1, -(2**63), 0, None], pa.int64()),
        "int": ([-3, -2, 0, 1, 2, 3, 2**24, 2**24 + 1, 2**31 - 1, None], pa.int32()),
        "byte": ([-128, 0, 2, 127, None], pa.int8()),
        "decimal": ([*map(Decimal, decimals), Decimal(2**53 + 1), None], pa.decimal128(38, 18)),
        "price": ([Decimal("0.10"), Decimal("0.11"), Decimal("-2.50"), None], pa.decimal128(9, 2)),
        "text": (["a", None], pa.string()),
        "flag": ([True, False], pa.bool_()),
    }
    return pa.table(
        {name: pa.array((values * 50)[: len(doubles)], kind) for name, (values, kind) in columns.items()}
    )


@pytest.mark.parametrize("output", OUTPUTS)
def test_every_output_equals_transform_many(spark, edge_cases, output):
    model = learned(edge_cases, output=output)
    # Past a checkpoint the executors' generated code does the work, and not the optimizer on the driver.
    df = to_spark(spark, edge_cases).coalesce(1).localCheckpoint()
    assert_same(transform(df, model), model.transform_many(edge_cases))


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_any_cut_points_in_either_sql_mode(spark, ansi):
    session = spark.newSession()
    session.conf.set("spark.sql.ansi.enabled", ansi)

    @settings(max_examples=6, deadline=None, derandomize=True, database=None)
    @given(st.sets(st.floats(allow_nan=False, allow_infinity=False), max_size=15).map(sorted))
    def check(cuts):
        table = pa.table({"x": around(cuts)})
        model = learned(pa.table({"x": [1.0]}), cuts, output="interval")
        assert_same(transform(session.createDataFrame(table), model), model.transform_many(table))

    check()


@pytest.mark.parametrize("output", ["id", "onehot"])
@pytest.mark.parametrize(
    "names",
    [
        ["a.b", "c d", "select", "é 中", "it's", "x\\n\n", "*"],
        ["a`b", "`c`", "${x}", "", "A", "a", "c1", "a.b"],
    ],
)
def test_names_stay_names(spark, names, output):
    table = pa.table({name: [i - 1.5, None] for i, name in enumerate(names)})
    model = learned(table, [0.0, 2.0], output=output)
    assert_same(transform(to_spark(spark, table), model), model.transform_many(table))


def test_only_the_models_features_are_binned_and_with_no_python(spark):
    table = sample(500)
    df = spark.createDataFrame(table)
    model = fit(df, target="label", ignore=["id"])
    binned = transform(df, model)
    expected = model.transform_many(table.drop_columns("id")).add_column(0, "id", table["id"])
    assert_same(binned, expected)
    assert binned.select(df.id).columns == ["id"]
    plan = transform(spark.range(9).selectExpr("id AS x"), model)._jdf.queryExecution().toString()
    assert "if (" in plan
    assert "python" not in plan.lower()
    assert transform(spark.readStream.format("rate").load().toDF("t", "x"), model).isStreaming


def test_names_match_as_spark_matches_them(spark):
    model = Discretizer(Fixed([1.0]), output="ordinal")
    model.learn_one({"Age": 0, 7: 0, "b": 0})
    model.refresh()
    query = "SELECT 5 AS age, 5 AS `7`, 5 AS b, 5 AS B, NULL AS b"
    assert tuple(transform(spark.sql(query), model).first()) == (1, 1, 1, 5, -1)
    strict = spark.newSession()
    strict.conf.set("spark.sql.caseSensitive", "true")
    assert tuple(transform(strict.sql(query), model).first()) == (5, 1, 1, 5, -1)


def test_before_any_learning(spark):
    table = pa.table({"x": [1.5, None], "y": [4, 5], "text": ["a", "b"]})
    for model in Discretizer(), Discretizer(features=["x"]):
        assert_same(transform(spark.createDataFrame(table), model), model.transform_many(table))


def test_text_in_a_numeric_feature_is_refused(spark):
    with pytest.raises(RecordError, match="feature 'x' is numeric, but its column is string"):
        transform(spark.sql("SELECT '1' AS x"), learned(pa.table({"x": [1.0]})))


# Spark compiles up to 100 columns into one method, and wider frames piece by piece.
@pytest.mark.parametrize(
    ("features", "bins", "output"),
    [(100, 16, "interval"), (5, 19, "onehot"), (1, 1024, "ordinal")],
)
def test_many_bins_compile(spark, features, bins, output):
    table = pa.table({f"x{i}": [None, *np.roll(np.arange(bins), i).tolist()] for i in range(features)})
    model = learned(table, [cut + 0.5 for cut in range(bins - 1)], max_bins=bins, output=output)
    assert_same(
        transform(to_spark(spark, table).coalesce(1).localCheckpoint(), model), model.transform_many(table)
    )


def test_a_thousand_features(spark):
    values = np.random.default_rng(0).normal(size=(1000, 100))
    table = pa.table({f"x{i}": column for i, column in enumerate(values)})
    df = spark.createDataFrame(table).coalesce(1)
    model = fit(df, discretizer=Discretizer("quantile"))
    assert {len(cuts) for cuts in model.cut_points.values()} == {15}
    assert_same(transform(df, model), model.transform_many(table))
