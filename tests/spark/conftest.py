import contextlib
import importlib.metadata
import importlib.util
import os
import shutil
import socket
import sys
from pathlib import Path

import pytest
from downloads import CACHE, downloaded

sys.path.append(str(Path(__file__).parents[1] / "connectors" / "brokers"))  # for Kafka's server and client


def kafka_jars():
    return CACHE / "spark-kafka" / importlib.metadata.version("pyspark")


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
    settings = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": connect_port,
        "spark.driver.extraClassPath": f"{kafka_jars()}/*",
        "spark.executor.extraClassPath": f"{kafka_jars()}/*",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in spark_cluster.environment(folder).items():
            patch.setenv(name, value)
        session = spark_cluster.start(folder, settings)
    yield session
    session.stop()


@pytest.fixture(scope="session")
def kafka_server(tmp_path_factory):
    """A broker of our own, if Spark has its connector."""
    from required import require
    from servers import KafkaServer

    require(KafkaServer, "confluent_kafka")
    downloaded(kafka_jars(), ".ci/spark-kafka")
    with KafkaServer(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture
def kafka(kafka_server):
    from clients import KafkaClient

    with contextlib.closing(KafkaClient(kafka_server.hosts)) as client:
        yield client
