"""State files that a release's `batch_handler` wrote."""

import json
import shutil
from pathlib import Path

import pytest
from releases import recipes

import streambin
from streambin.spark import batch_handler

SAMPLES = sorted(recipes.HERE.glob("v*/spark/*.msgpack"))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_the_last_batch_replays_as_before_and_the_next_is_learned(spark, tmp_path, request, sample):
    state, outputs = Path(shutil.copy(sample, tmp_path)), {}
    d, expected = streambin.load(state), json.loads(sample.with_suffix(".json").read_text())
    assert recipes.behaviour(d) == expected["behaviour"]
    spark.sparkContext.setLocalProperty("sql.streaming.queryId", expected["query"])
    request.addfinalizer(lambda: spark.sparkContext.setLocalProperty("sql.streaming.queryId", None))

    def sink(df, number):
        outputs[number] = sorted(map(list, df.collect()))

    handle = batch_handler(sink, state=state, target="label", ignore=["n"])
    handle(recipes.spark_batch(spark, 1), 1)
    assert outputs[1] == expected["last_batch"]
    recipes.assert_learned_once(streambin.load(state), recipes.records(200))

    handle(recipes.spark_batch(spark, 2), 2)
    assert outputs[2] == [
        list((row | d.transform_one({"x": row["x"], "gaps": row["gaps"]})).values())
        for row in recipes.records(300)[200:]
    ]
    recipes.assert_learned_once(streambin.load(state), recipes.records(300))
