"""Learn bins on Spark, first from a frame and then from a stream. Needs the `spark` extra and Java 17."""

import tempfile

from pyspark.sql import SparkSession
from river import datasets

import streambin
import streambin.spark

spark = (
    SparkSession.builder.master("local[2]")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.ui.enabled", "false")
    .getOrCreate()
)
pages = spark.createDataFrame([{**x, "phishing": y} for x, y in datasets.Phishing()])

# Each partition learns on its own, and the merged result is an ordinary Discretizer.
model = streambin.spark.fit(pages, target="phishing", discretizer=streambin.Discretizer(output="interval"))
print(f"fit learned {model.n_rows:,} rows")
streambin.spark.transform(pages, model).select("https", "long_url", "phishing").show(5)

with tempfile.TemporaryDirectory() as folder:
    pages.repartition(3).write.parquet(f"{folder}/in")

    def sink(binned, batch_id):
        # After a failure Spark may send a batch again. It has the same bins, so overwriting is safe.
        binned.write.mode("overwrite").parquet(f"{folder}/out/batch={batch_id}")

    (
        spark.readStream.schema(pages.schema)
        .option("maxFilesPerTrigger", 1)
        .parquet(f"{folder}/in")
        .writeStream.foreachBatch(
            streambin.spark.batch_handler(sink, state=f"{folder}/bins.bin", target="phishing")
        )
        .option("checkpointLocation", f"{folder}/checkpoint")
        .trigger(availableNow=True)
        .start()
        .awaitTermination()
    )
    print(f"the stream learned {streambin.load(f'{folder}/bins.bin').n_rows:,} rows")
