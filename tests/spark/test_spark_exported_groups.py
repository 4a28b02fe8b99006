"""The exported SQL of bins by group, on Spark."""

import pytest
from sql_cases import BY_GROUP, assert_agrees

from streambin.estimators.discretizer import view_of
from streambin.reports import dialects, sql


@pytest.mark.parametrize(("case", "output"), BY_GROUP)
def test_each_row_gets_its_groups_bins(spark, case, output):
    model, table = case(output)
    df = spark.createDataFrame(table).coalesce(1).localCheckpoint()
    df.createOrReplaceGlobalTempView("t")
    view, each = view_of(model), model.to_sql("spark")
    found = spark.sql(
        sql.select(view, dialects.named("spark"), ["global_temp", "t"], view.features(), ["row"])
    )
    assert_agrees(model, table, found.columns, found.collect())
    rows = df.selectExpr("row", *each.values()).collect()
    assert_agrees(model, table, ["row", *each], rows, one_column=True)
