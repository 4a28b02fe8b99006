import importlib.util
import os
import shutil
import socket

import pytest


def unavailable(advice):
    if os.environ.get("CI") == "true":
        pytest.fail(advice, pytrace=False)
    pytest.skip(advice)


class WithoutPyspark(pytest.Module):
    """Stands for a test module that cannot be imported here."""

    def collect(self):
        unavailable("pyspark is not installed: pip install '.[spark]'")


def pytest_ignore_collect(config):
    # Importing pyspark only to leave its tests out would cost every process of pytest-xdist a second.
    if config.option.markexpr in config.getini("addopts"):
        return True
    return None


def pytest_pycollect_makemodule(module_path, parent):
    if importlib.util.find_spec("pyspark") is None:
        return WithoutPyspark.from_parent(parent, path=module_path)
    return None


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.spark)
    item.add_marker(pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"))


@pytest.fixture(scope="session")
def connect_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def spark(tmp_path_factory, connect_port):
    """One session on two executor processes, which also serves Spark Connect."""
    import spark_cluster

    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        unavailable("Java is not installed: apt-get install openjdk-17-jre-headless")
    folder = tmp_path_factory.mktemp("spark")
    serving = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": connect_port,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in spark_cluster.environment(folder).items():
            patch.setenv(name, value)
        session = spark_cluster.start(folder, serving)
    yield session
    session.stop()
