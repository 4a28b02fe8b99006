import importlib.util
import os
import shutil
import socket

import pytest

MISSING = None
if importlib.util.find_spec("pyspark") is None:
    MISSING = "pyspark is not installed: pip install '.[spark]'"
elif not (shutil.which("java") or os.environ.get("JAVA_HOME")):
    MISSING = "Java is not installed: apt-get install openjdk-17-jre-headless"


class Unavailable(pytest.Module):
    """Stands for a test module that cannot be imported or run here."""

    def collect(self):
        if os.environ.get("CI") == "true":
            raise self.CollectError(MISSING)
        pytest.skip(MISSING)


def pytest_pycollect_makemodule(module_path, parent):
    return Unavailable.from_parent(parent, path=module_path) if MISSING else None


def pytest_itemcollected(item):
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
