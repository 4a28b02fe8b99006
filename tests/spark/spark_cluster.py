"""A real cluster on this machine: a driver and executor processes, all on loopback."""

import os
import pathlib
import sys
import time

import pyspark
from pyspark.sql import SparkSession

import streambin


def environment(folder):
    """Return the variables that a cluster needs. Its workers write into SPARK_HOME, so that is a stand-in."""
    home = pathlib.Path(folder, "home")
    home.mkdir()
    for part in "bin", "jars", "python":
        (home / part).symlink_to(pathlib.Path(pyspark.__file__).parent / part)
    importable = [pathlib.Path(streambin.__file__).parent.parent, pathlib.Path(__file__).parent]
    return {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": os.pathsep.join(map(str, importable)),
    }


def start(folder, settings=(), executors=2):
    quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # these JVMs do not live long enough to repay more
    session = SparkSession.builder.config(
        map={
            "spark.master": f"local-cluster[{executors},1,1024]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.extraJavaOptions": quick,
            "spark.executor.extraJavaOptions": quick,
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.locality.wait": "0",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.warehouse.dir": str(pathlib.Path(folder, "warehouse")),
            "spark.sql.codegen.fallback": "false",  # code that does not compile must fail a test
            **dict(settings),
        }
    ).getOrCreate()
    deadline = time.monotonic() + 300
    while session.sparkContext._jsc.sc().getExecutorMemoryStatus().size() <= executors:  # the driver is one
        assert time.monotonic() < deadline, "the executors did not start"
        time.sleep(0.1)
    return session
