"""`streambin.spark` on one executor process and on two, beside Spark ML's QuantileDiscretizer.

Usage: python benchmarks/spark.py [FOLDER] [--rows ROWS] [--only {memory,speed,wide,accuracy}]

FOLDER holds streams as *.csv.gz, with numeric features and the class in `label`; each is learned on eight
partitions and in one pass. The other frames are generated, with two classes, and read from Parquet. An
executor is a process with one task slot and 1 GB, and a time in the table of speeds is the best of three.
"""

import argparse
import os
import pathlib
import resource
import sys
import tempfile
import time

import numpy as np
import pyarrow.csv
from pyspark.ml.feature import QuantileDiscretizer

import streambin
from streambin.spark import fit, transform

sys.path.append(str(pathlib.Path(__file__).parents[1] / "tests" / "spark"))
import spark_cluster
from spark_frames import class_counts

FULL_JIT = {"spark.driver.extraJavaOptions": "", "spark.executor.extraJavaOptions": ""}


def generate(spark, path, rows, features, files):
    columns = (f"randn({i}) + id % 2 * {i % 10 / 5} AS x{i}" for i in range(features))
    spark.range(rows, numPartitions=files).selectExpr(*columns, "id % 2 AS label").write.parquet(path)
    return spark.read.parquet(path)


def best(work, *args, rounds=3):
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        result = work(*args)
        times.append(time.perf_counter() - start)
    return min(times), result


def learn(df):
    return fit(df, target="label")


def drain(df):
    df.write.format("noop").mode("overwrite").save()


def apply(df, model):
    drain(transform(df, model))


def memory(spark, rows):
    print("\n| Rows | Partitions | Driver's Python, peak MB | Driver's JVM, live MB afterwards |")
    print("|---:|---:|---:|---:|")
    jvm = spark.sparkContext._jvm.java.lang
    for size, partitions in (rows // 10, 4), (rows, 40):
        df = spark.range(size, numPartitions=partitions)
        learn(df.selectExpr(*(f"randn({i}) + id % 2 AS x{i}" for i in range(10)), "id % 2 AS label"))
        jvm.System.gc()
        heap = jvm.Runtime.getRuntime().totalMemory() - jvm.Runtime.getRuntime().freeMemory()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
        print(f"| {size:,} | {partitions} | {peak} | {heap >> 20} |", flush=True)


def speed(spark, path, rows):
    """Return the cells of a table row for each step."""
    df = spark.read.parquet(path)
    inputs = df.columns[:-1]
    peer = QuantileDiscretizer(numBuckets=16, inputCols=inputs, outputCols=[f"{c}_bin" for c in inputs])
    (our_fit, model), (their_fit, buckets) = best(learn, df), best(peer.fit, df)
    ours, _ = best(apply, df, model)
    theirs, _ = best(lambda: drain(buckets.transform(df).drop(*inputs)))
    steps = {"fit": (our_fit, their_fit), "transform": (ours, theirs)}
    return [f"{step} | {rows / a:,.0f} | {rows / b:,.0f} | {a / b:.2f}" for step, (a, b) in steps.items()]


def wide(spark, folder, rows):
    """Split the time for 1,000 features into what each call costs and what each value adds."""
    sizes = rows // 1000, rows // 40
    # Parquet's writer runs out of an executor's 1 GB on larger files.
    frames = [generate(spark, f"{folder}/wide{size}", size, 1000, max(2, size // 5000)) for size in sizes]
    fits = [best(learn, df, rounds=2) for df in frames]
    model = fits[-1][1]
    print(f"\n| 1,000 features, {len(model.to_bytes()):,} bytes | Seconds a call | Core-ns a value |")
    print("|---|---:|---:|")
    for step, times in ("fit", fits), ("transform", [best(apply, df, model, rounds=2) for df in frames]):
        (small, _), (large, _) = times
        slope = (large - small) / (sizes[1] - sizes[0])
        print(f"| {step} | {small - slope * sizes[0]:.1f} | {2 * slope / 1000 * 1e9:.0f} |", flush=True)


def accuracy(spark, streams):
    print("\n| Stream | Class counts | Naive Bayes, one pass, % | Eight partitions, % | Difference |")
    print("|---|---|---:|---:|---:|")
    for path in sorted(streams.glob("*.csv.gz")):
        table = pyarrow.csv.read_csv(path)
        held_out = np.arange(len(table)) % 4 == 0
        train, test = table.filter(~held_out), table.filter(held_out)
        single = streambin.Discretizer()
        single.learn_many(train.drop_columns("label"), train["label"])
        single.refresh()
        merged = learn(spark.createDataFrame(train).repartition(8))
        equal = all(class_counts(merged, f) == class_counts(single, f) for f in single.cut_points)
        one, eight = (score(model, test) for model in (single, merged))
        figures = f"{'equal' if equal else 'DIFFERENT'} | {one:.2f} | {eight:.2f} | {eight - one:+.2f}"
        print(f"| {path.name.removesuffix('.csv.gz')} | {figures} |", flush=True)


def score(model, test):
    predicted = streambin.NaiveBayes(model).predict_many(test.drop_columns("label"))
    return 100 * np.mean(predicted.to_numpy() == test["label"].to_numpy())


def main(streams, rows, parts):
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(spark_cluster.environment(folder))
        with spark_cluster.start(folder, FULL_JIT) as spark:
            if "memory" in parts:  # first, since a peak never comes down
                memory(spark, rows)
            if "accuracy" in parts and streams:
                accuracy(spark, streams)
            if "wide" in parts:
                wide(spark, folder, rows)
            if "speed" not in parts:
                return
            generate(spark, f"{folder}/narrow", rows, 10, 2)
            two = speed(spark, f"{folder}/narrow", rows)
        with spark_cluster.start(folder, FULL_JIT, executors=1) as spark:
            one = speed(spark, f"{folder}/narrow", rows)
    print("\n| Executors | 10 features | streambin, rows/s | QuantileDiscretizer, rows/s | Time ratio |")
    print("|---:|---|---:|---:|---:|")
    for executors, lines in (1, one), (2, two):
        print(*(f"| {executors} | {line} |" for line in lines), sep="\n")


if __name__ == "__main__":
    PARTS = "memory", "speed", "wide", "accuracy"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=pathlib.Path)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    args = parser.parse_args()
    main(args.folder, args.rows, args.only)
