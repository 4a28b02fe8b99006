import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spark_frames import sample
from sql_cases import (
    CUTS,
    around,
    assert_agrees,
    awkward_names,
    edited_bins,
    every_type,
    many_bins,
    many_categories,
    named_bins,
    retyped,
    typed_numbers,
)

from streambin import Discretizer, RecordError, Rule
from streambin.core.settings import OUTPUTS
from streambin.estimators.discretizer import view_of
from streambin.reports import dialects, sql
from streambin.spark import fit, transform


class Fixed:
    supervised = False

    def __init__(self, cuts):
        self.cuts = cuts

    def cut_points(self, centroids, max_bins):
        return self.cuts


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
        if pa.types.is_dictionary(theirs.type):  # names, which Spark gives as text
            theirs = theirs.cast(pa.string())
        assert ours.type == theirs.type
        np.testing.assert_array_equal(ours.to_numpy(), theirs.to_numpy())


@pytest.mark.parametrize(
    ("case", "output"),
    [
        *((every_type, output) for output in OUTPUTS),
        (awkward_names, "id"),
        (awkward_names, "onehot"),
        (named_bins, "interval"),
        (edited_bins, "onehot"),
        (edited_bins, "woe"),
        (many_bins, "ordinal"),
        (many_categories, "id"),
        *((case, output) for case in (retyped, typed_numbers) for output in ("id", "onehot")),
    ],
)
def test_transform_and_the_exported_sql_agree_with_python(spark, case, output):
    model, table = case(output)
    # Past a checkpoint the executors' generated code does the work, and not the optimizer on the driver.
    df = to_spark(spark, table).coalesce(1).localCheckpoint()
    expected = model.transform_many(table.drop_columns("row")).add_column(0, "row", table["row"])
    assert_same(transform(df, model), expected)
    df.createOrReplaceGlobalTempView("t")
    view = view_of(model)
    query = sql.select(view, dialects.named("spark"), ["global_temp", "t"], table.column_names[1:], ["row"])
    assert_same(spark.sql(query), expected)
    if output == "onehot":
        each = model.to_sql("spark")
        rows = df.selectExpr("row", *each.values()).collect()
        assert_agrees(model, table, ["row", *each], rows, one_column=True)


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
    with pytest.raises(RecordError, match="if 'age' is 'Age'"):
        transform(strict.sql(query), model)
    assert tuple(transform(strict.sql(query.replace("age", "Age")), model).first()) == (1, 1, 1, 5, -1)


def test_a_feature_under_another_name_is_refused(spark):
    model = Discretizer()
    model.learn_one({"loan amount": 0, "age": 0})
    with pytest.raises(RecordError, match="if 'loan_amount' is 'loan amount'"):
        transform(spark.sql("SELECT 5 AS age, 5 AS loan_amount"), model)


def test_before_any_learning(spark):
    table = pa.table({"x": [1.5, None], "y": [4, 5], "text": ["a", "b"]})
    rules = [Rule(categorical="auto", special=["b", 5]), Rule("x", cuts=[1], special=[])]
    for model in Discretizer(), Discretizer(features=["x"]), Discretizer(rules=rules):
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


@pytest.mark.parametrize("output", ["id", "onehot"])
def test_values_may_be_kept(spark, output):
    table = pa.table({"x": np.linspace(-2, 2, 30), "word": ["a"] * 30})
    model = learned(table, [0.0], output=output, keep_raw=True)
    assert_same(transform(to_spark(spark, table), model), model.transform_many(table))
    taken = table.rename_columns(["x", "X_BIN" if output == "id" else "x=0"])
    with pytest.raises(RecordError, match="rename that field"):
        transform(to_spark(spark, taken), model)
