import contextlib
import itertools
import os
import types
import uuid

import pytest
from clients import PASSWORD, KafkaClient, MqttClient, NatsClient, RabbitClient, RedisClient
from required import require
from servers import KafkaServer, MqttServer, NatsServer, RabbitServer, RedisServer, Server
from workers import Process

# Every server but the usual Kafka takes `tls`, and `start` is of no use without a server.
NEED_A_SERVER = {"tls", "kafka_hosts", "broker", "start", "mock", "mosquitto", "nats_with"}


def pytest_itemcollected(item):
    if NEED_A_SERVER.intersection(item.fixturenames):
        item.add_marker(pytest.mark.broker)


@pytest.fixture(autouse=True)
def no_server_without_the_mark(request, monkeypatch):
    if request.node.get_closest_marker("broker") is None:
        monkeypatch.setattr(Server, "start", lambda _: pytest.fail("mark this test with pytest.mark.broker"))


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    require(None, "trustme")
    import trustme

    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued.cert_chain_pems[0].write_to_path(folder / "server.pem")
    issued.private_key_pem.write_to_path(folder / "server.key")
    return types.SimpleNamespace(ca=folder / "ca.pem", pair=(folder / "server.pem", folder / "server.key"))


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory, tls):
    require(RedisServer, "redis")
    with RedisServer(tmp_path_factory.mktemp("redis"), password=PASSWORD, certificate=tls.pair) as server:
        yield server


@pytest.fixture(scope="session")
def rabbit_server(tmp_path_factory, tls):
    require(RabbitServer, "pika")
    with RabbitServer(tmp_path_factory.mktemp("rabbitmq"), password=PASSWORD, certificate=tls.pair) as server:
        yield server


@pytest.fixture(scope="session")
def kafka_hosts(tmp_path_factory):
    """A server of ours, or the plaintext cluster that STREAMBIN_TEST_KAFKA names."""
    if hosts := os.environ.get("STREAMBIN_TEST_KAFKA"):
        require(None, "confluent_kafka")
        yield hosts
        return
    require(KafkaServer, "confluent_kafka")
    with KafkaServer(tmp_path_factory.mktemp("kafka")) as server:
        yield server.hosts


@pytest.fixture(scope="session")
def other_kafka_server(tmp_path_factory, tls):
    """A second cluster, which has logins and is always ours. It holds little, so it restarts quickly."""
    require(KafkaServer, "confluent_kafka")
    with KafkaServer(tmp_path_factory.mktemp("kafka"), password=PASSWORD, certificate=tls.pair) as server:
        yield server


@pytest.fixture(scope="session")
def mqtt_server(tmp_path_factory, tls):
    require(MqttServer, "paho")
    with MqttServer(tmp_path_factory.mktemp("mqtt"), password=PASSWORD, certificate=tls.pair) as server:
        yield server


@pytest.fixture(scope="session")
def nats_server(tmp_path_factory, tls):
    require(NatsServer, "nats")
    with NatsServer(tmp_path_factory.mktemp("nats"), password=PASSWORD, certificate=tls.pair) as server:
        yield server


@pytest.fixture
def mqtt(mqtt_server):
    with contextlib.closing(MqttClient(mqtt_server)) as client:
        yield client


@pytest.fixture
def mosquitto(tmp_path):
    """Starts a Mosquitto with only the given settings, and returns a client."""
    require(MqttServer, "paho")
    with contextlib.ExitStack() as stack:

        def mosquitto(*settings, hears=("nothing",)):
            server = MqttServer(tmp_path)
            server.settings = settings
            stack.enter_context(server)
            return stack.enter_context(contextlib.closing(MqttClient(server, hears)))

        yield mosquitto


@pytest.fixture
def nats(nats_server):
    return NatsClient(nats_server)


@pytest.fixture
def redis(redis_server):
    with contextlib.closing(RedisClient(redis_server)) as client:
        yield client


@pytest.fixture
def kafka(kafka_hosts):
    with contextlib.closing(KafkaClient(kafka_hosts)) as client:
        yield client


@pytest.fixture
def other_kafka(other_kafka_server):
    with contextlib.closing(KafkaClient(other_kafka_server.hosts)) as client:
        yield client


@pytest.fixture
def rabbit(rabbit_server):
    return RabbitClient(rabbit_server)


@pytest.fixture
def rabbit_quorum(rabbit_server):
    return RabbitClient(rabbit_server, "quorum")


@pytest.fixture
def rabbit_stream(rabbit_server):
    return RabbitClient(rabbit_server, "stream")


@pytest.fixture(params=["kafka", "redis", "rabbit", "mqtt", "nats"])
def broker(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def names():
    """Names of queues that no other test uses."""
    tag = uuid.uuid4().hex[:8]
    return types.SimpleNamespace(source=f"in{tag}", sink=f"out{tag}", rejects=f"in{tag}.rejects")


@pytest.fixture
def state(tmp_path):
    return tmp_path / "model.bin"


@pytest.fixture
def start(tmp_path):
    """Starts `streambin run` with the given arguments."""
    processes, numbers = [], itertools.count()

    def start(*arguments, **settings):
        processes.append(Process(tmp_path / f"{next(numbers)}.log", arguments, **settings))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        print(f"The end of a worker's log:\n{process.log[-4000:]}")  # pytest shows it if the test failed.
