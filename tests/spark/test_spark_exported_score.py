"""A scorecard's exported score, on Spark."""

import random

import pyarrow as pa

from streambin import Scorecard
from streambin.estimators.scorecard import points_of
from streambin.reports import dialects, points_sql


def test_whole_points_add_up_to_the_score_of_python(spark):
    rng, card = random.Random(0), Scorecard()
    rows = [
        {"a": rng.random(), "b": rng.choice([1.5, 2.5, None]), "c": rng.choice("xy")} for _ in range(1500)
    ]
    for x in rows:
        card.learn_one(x, int(rng.random() < 0.1 + 0.6 * ((x["a"] > 0.3) ^ (x["c"] == "x"))))
    card.set_scale(whole_points=True)
    table = pa.Table.from_pylist(rows[:200])
    spark.createDataFrame(table).coalesce(1).localCheckpoint().createOrReplaceGlobalTempView("t")
    found = spark.sql(points_sql.select(points_of(card), dialects.named("spark"), ["global_temp", "t"], []))
    assert found.dtypes == [("score", "int")]
    assert [row.score for row in found.collect()] == [sum(card.explain_one(x).values()) for x in rows[:200]]
