"""Rules, categories and numeric targets on the executors, beside one pass in Python."""

import copy

import numpy as np
import pyarrow as pa
import pytest

import streambin
from streambin import Discretizer, RecordError, Rule
from streambin.spark import batch_handler, fit

RULES = [
    Rule(trend="auto", min_share=0.05, categorical="auto"),
    Rule("age", round_to=5, special=[-1, 999]),
    Rule("score", cuts=np.linspace(-2, 2, 21), special=0),
    Rule("code", categorical=True, special=9),
]
FEATURES = ["age", "score", "job", "owner", "code"]


def loans(rows, seed=0):
    """Only `score` and `key` have more values than a feature has centroids."""
    rng = np.random.default_rng(seed)
    age, job, code = (
        rng.choice([*range(20, 60), -1, 999], rows),
        rng.integers(0, 6, rows),
        rng.integers(0, 10, rows),
    )
    risk = (age < 35) + job % 3 + (code > 4) + rng.normal(size=rows)
    return pa.table(
        {
            "key": [f"{seed}-{i}" for i in range(rows)],
            "age": pa.array(age, mask=rng.random(rows) < 0.05),
            "score": rng.normal(size=rows).round(2),
            "job": pa.array(np.array([*"abcde", "it's"])[job], mask=np.arange(rows) < rows / 3),
            "owner": risk + rng.normal(size=rows) > 2,
            "code": code,
            "amount": 1e6 + risk,
            "grade": np.array(["low", "mid", "high"])[np.digitize(risk, [1, 3])],
        }
    )


def one_pass(model, table, target):
    model = copy.deepcopy(model)
    model.learn_many(table.drop_columns(target), table[target])
    model.refresh()
    return model


def assert_same_bins(model, single):
    for name in FEATURES:
        ours, theirs = ([*one.bins(name), one.missing_bin(name)] for one in (model, single))
        for a, b in zip(ours, theirs, strict=True):
            assert (a.interval, a.weight, a.class_counts) == (b.interval, b.weight, b.class_counts)
            assert a.mean_target == pytest.approx(b.mean_target, abs=1e-6)


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        ("grade", {"event": "high", "classes": ["mid", "high", "low", "unseen"], "output": "woe"}),
        ("amount", {"method": "variance", "output": "mean"}),
    ],
)
def test_rules_give_the_bins_and_counts_of_one_pass(spark, target, settings):
    table, given = loans(6000).select(["key", *FEATURES, target]), Discretizer(rules=RULES, **settings)
    model = fit(spark.createDataFrame(table), target=target, discretizer=given)
    assert_same_bins(streambin.from_bytes(model.to_bytes()), one_pass(given, table, target))
    assert all(len(model.bins(name)) > 2 for name in FEATURES)
    assert model.transform_one({"key": "0-1"}) == {"key": "0-1"}
    assert model.bins("score")[-1].weight == table["score"].to_pylist().count(0)


def test_a_stream_under_rules(spark, tmp_path):
    given, out = Discretizer(rules=RULES, event="high", output="woe"), []
    handle = batch_handler(
        lambda df, _: out.append(df.toArrow()), state=tmp_path / "state", target="grade", discretizer=given
    )
    tables = [loans(1500, seed).select([*FEATURES, "grade"]) for seed in range(2)]
    models = [given]
    for batch_id, table in enumerate(tables):
        handle(spark.createDataFrame(table), batch_id)
        models.append(streambin.load(tmp_path / "state"))
    handle(spark.createDataFrame(tables[1]), 1)
    assert_same_bins(models[-1], one_pass(given, pa.concat_tables(tables), "grade"))
    for found, i in zip(out, [0, 1, 1], strict=True):
        assert (
            found.select(FEATURES).to_pydict()
            == models[i].transform_many(tables[i].select(FEATURES)).to_pydict()
        )


def test_a_category_that_comes_late_and_a_rare_class_are_found(spark):
    df = spark.range(100_000, numPartitions=4).selectExpr(
        "IF(id % 25000 > 12000 AND id % 3 = 0, 'late', string(id)) AS shop", "rand(1) AS x"
    )
    df = df.selectExpr("*", "x > 0.998 AS y")
    model = fit(df, target="y", discretizer=Discretizer(rules=[Rule("shop", categorical=True)]))
    assert min(abs(cut - 0.998) for cut in model.cut_points["x"]) < 0.001
    assert len(model.centroids("shop")) <= 4097
    late, other = model.bins("shop")
    assert late.values == ("late",)
    assert late.weight > 0.7 * df.where("shop = 'late'").count()
    assert late.weight + other.weight == 100_000


@pytest.mark.parametrize(
    ("column", "settings", "message"),
    [
        ("id", {"classes": ["0"]}, "the label '1' is not one of the classes"),
        ("id", {"method": "variance"}, "a target must be a number"),
        ("array(id)", {"rules": [Rule(categorical=True)]}, "'x' is categorical, but its column is array"),
    ],
)
def test_what_the_settings_forbid_is_refused(spark, column, settings, message):
    df = spark.range(2).selectExpr(f"{column} AS x", "string(id) AS y")
    with pytest.raises(RecordError, match=message):
        fit(df, target="y", discretizer=Discretizer(**settings))
