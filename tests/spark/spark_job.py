"""A streaming job from Parquet files to Parquet files. As a script, it dies at a chosen moment."""

import os
import pathlib
import signal
import sys
import tempfile

import spark_cluster

from streambin.spark import batch_handler

SCHEMA = "id long, x double, k long, city string, label string"


def handler(folder):
    def sink(df, batch_id):
        # Each attempt has its own folder, so that a test can compare a replay with the first try.
        attempts = pathlib.Path(folder, "out", str(batch_id))
        df.write.parquet(str(attempts / str(len(list(attempts.glob("*"))))))

    return batch_handler(sink, state=pathlib.Path(folder, "state.bin"), target="label", ignore=["id"])


def run(spark, source, checkpoint, handle):
    stream = spark.readStream.schema(SCHEMA).option("maxFilesPerTrigger", 2).parquet(str(source))
    writer = stream.writeStream.foreachBatch(handle).option("checkpointLocation", str(checkpoint))
    assert writer.trigger(availableNow=True).start().awaitTermination(600)


def main(source, folder, fatal_batch, moment):
    def die(*args):
        os.killpg(os.getpid(), signal.SIGKILL)  # this process leads a group: the driver and its executors

    def handle(df, batch_id):
        fatal = batch_id == int(fatal_batch)
        if fatal and moment == "before the state is saved":
            os.replace = die
        handler(folder)(df, batch_id)
        if fatal:
            die()

    scratch = tempfile.mkdtemp(dir=folder)
    os.environ.update(spark_cluster.environment(scratch))
    run(spark_cluster.start(scratch), source, pathlib.Path(folder, "checkpoint"), handle)


if __name__ == "__main__":
    main(*sys.argv[1:])
