"""Real brokers on loopback, for the tests and the benchmark."""

import base64
import contextlib
import getpass
import hashlib
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import time
import uuid
from pathlib import Path

# Debian's rabbitmq-server on PATH is a wrapper that switches to the system's user and data, so the real one
# comes first.
SEARCH = os.pathsep.join(["/usr/lib/rabbitmq/bin", os.environ.get("PATH", ""), "/usr/sbin"])


def own_ports():
    """Yield ports that neither the system nor another process of pytest-xdist hands out.

    A port stays unbound while its server starts or restarts, so being free just now is not enough.
    """
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    ports = range(10_000 + worker, 32_768, workers)  # The system picks its own from 32,768 up.
    yield from random.SystemRandom().sample(ports, len(ports))


PORTS = own_ports()


def free_port():
    for port in PORTS:
        with socket.socket() as listener, contextlib.suppress(OSError):
            listener.bind(("127.0.0.1", port))
            return port
    raise OSError("no port is free")


def wait_until(condition, seconds=90):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.02)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """Subclasses give `programs` and `commands()`. A `certificate` is a (certificate, key) pair of paths."""

    def __init__(self, folder, *, password=None, certificate=None):
        self.folder = Path(folder)
        self.password = password
        self.certificate = certificate
        self.port = free_port()
        self.tls_port = free_port()
        self.environment = {"PATH": SEARCH}
        self._processes = []

    @classmethod
    def missing(cls):
        return [program for program in cls.programs if not shutil.which(program, path=SEARCH)]

    def start(self):
        for command, port in self.commands():
            with open(self.folder / "server.log", "ab") as log:
                process = subprocess.Popen(
                    [str(word) for word in command],
                    cwd=self.folder,
                    env=os.environ | self.environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            self._processes.append(process)
            wait_until(lambda process=process, port=port: listening(port) or process.poll() is not None, 180)
            assert process.poll() is None, (self.folder / "server.log").read_text()

    def kill(self, number=signal.SIGKILL):
        while self._processes:
            process = self._processes.pop()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, number)
            process.wait()
        wait_until(lambda: not listening(self.port))

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *error):
        self.kill()


class RedisServer(Server):
    programs = ("redis-server",)
    appendonly = "yes"

    def commands(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        command += ["--appendonly", self.appendonly]
        if self.password:
            command += ["--requirepass", self.password]
        if self.certificate:
            certificate, key = self.certificate
            command += ["--tls-port", self.tls_port, "--tls-auth-clients", "no"]
            command += ["--tls-cert-file", certificate, "--tls-key-file", key]
        return [(command, self.port)]


class KafkaServer(Server):
    """Apache Kafka as one node, which is also its own controller. Anyone may do anything at `port`.

    With a password and a certificate, the user "worker" can log in at `tls_port`, or without TLS at
    `login_port`, and may do only what ACLs allow.
    """

    programs = ("kafka-java", "java", "openssl")
    # The quick compiler and the simplest collector start soonest, and leave the cores to the tests.
    java_options = ("-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")
    settings = ()

    def __init__(self, folder, **login):
        super().__init__(folder, **login)
        self.hosts = f"127.0.0.1:{self.port}"
        self.login_port, self.controller_port = free_port(), free_port()
        self.node, self.cluster_id = 1, uuid.uuid4().hex[:21] + "A"  # 16 bytes in Base64
        self.voters = [self]
        """The nodes that elect the cluster's controller."""

    def commands(self):
        lines = [f"{name}={value}\n" for name, value in (self._settings() | dict(self.settings)).items()]
        (self.folder / "kafka.properties").write_text("".join(lines))
        # Without the first, Java would listen on the IPv6 form of 127.0.0.1.
        properties = ["-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        java = ["kafka-java", *self.java_options, *properties]
        if not (self.folder / "data").exists():
            tool = ["kafka.tools.StorageTool", "format", "-c", "kafka.properties", "-t", self.cluster_id]
            environment = os.environ | self.environment
            done = subprocess.run([*java, *tool], cwd=self.folder, env=environment, capture_output=True)
            assert done.returncode == 0, done
        return [([*java, "kafka.Kafka", "kafka.properties"], self.port)]

    def start(self):
        super().start()
        if self.password:  # Each listener opens in its own time.
            wait_until(lambda: listening(self.tls_port) and listening(self.login_port))

    def _settings(self):
        ports = {"PLAINTEXT": self.port}
        if self.password:
            ports |= {"SASL_SSL": self.tls_port, "SASL_PLAINTEXT": self.login_port}
        listeners = ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items())
        voters = [f"{voter.node}@127.0.0.1:{voter.controller_port}" for voter in self.voters]
        settings = {
            "process.roles": "broker,controller",
            "node.id": self.node,
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://127.0.0.1:{self.controller_port}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in ports)]
            ),
            "log.dirs": self.folder / "data",
            "offsets.topic.replication.factor": len(voters),
            "transaction.state.log.replication.factor": len(voters),
            "transaction.state.log.min.isr": len(voters) // 2 + 1,
            # The rest saves time and memory.
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.consumer.min.heartbeat.interval.ms": 500,
            "group.consumer.heartbeat.interval.ms": 500,
            "group.consumer.min.session.timeout.ms": 6000,
            "group.consumer.session.timeout.ms": 6000,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
            "log.cleaner.backoff.ms": 500,
            "log.index.size.max.bytes": 1 << 20,
        }
        return settings | self._login_settings() if self.password else settings

    def _login_settings(self):
        certificate, key = self.certificate
        # Java reads a key only as PKCS #8.
        key = subprocess.check_output(["openssl", "pkey", "-in", key])
        (self.folder / "keystore.pem").write_bytes(key + Path(certificate).read_bytes())
        module = "org.apache.kafka.common.security.plain.PlainLoginModule"
        users = f'{module} required user_worker="{self.password}";'
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "keystore.pem",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": users,
            "listener.name.sasl_plaintext.plain.sasl.jaas.config": users,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }


class RabbitServer(Server):
    programs = ("rabbitmq-server", "epmd")

    def commands(self):
        settings = [f"listeners.tcp.1 = 127.0.0.1:{self.port}"]
        if self.password:
            settings += ["default_user = worker", f"default_pass = {self.password}"]
        if self.certificate:
            certificate, key = self.certificate
            settings += [f"listeners.ssl.1 = 127.0.0.1:{self.tls_port}", "ssl_options.verify = verify_none"]
            settings += [f"ssl_options.certfile = {certificate}", f"ssl_options.keyfile = {key}"]
            settings += ["ssl_options.fail_if_no_peer_cert = false"]
        (self.folder / "rabbitmq.conf").write_text("\n".join(settings) + "\n")
        (self.folder / "plugins").write_text("[].\n")
        epmd_port = free_port()
        # A stream's writer opens a port only for a replica, and a single node has none.
        erlang = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
        self.environment |= {
            "HOME": str(self.folder),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(epmd_port),
            "RABBITMQ_NODENAME": f"test{self.port}@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONFIG_FILE": str(self.folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.folder / "data"),
            "RABBITMQ_LOG_BASE": str(self.folder / "log"),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": f"{erlang} +sbwt none +sbwtdcpu none +sbwtdio none",
        }
        epmd = ["epmd", "-address", "127.0.0.1", "-port", epmd_port]
        return [(epmd, epmd_port), (["rabbitmq-server"], self.port)]


class MqttServer(Server):
    programs = ("mosquitto",)
    settings = ("persistence true", "max_queued_messages 0")
    tls_settings = ()

    def commands(self):
        # As root it would become another user, who cannot read the folder.
        lines = [f"user {getpass.getuser()}", "set_tcp_nodelay true", *self.settings]
        lines += [f"allow_anonymous {str(not self.password).lower()}"]
        if self.password:
            salt = b"streambin123"
            hashed = hashlib.pbkdf2_hmac("sha512", self.password.encode(), salt, 101)
            parts = "$".join(base64.b64encode(part).decode() for part in (salt, hashed))
            (self.folder / "passwords").write_text(f"worker:$7$101${parts}\n")
            lines += ["password_file passwords"]
        if self.certificate:
            certificate, key = self.certificate
            lines += [f"listener {self.tls_port} 127.0.0.1", f"certfile {certificate}", f"keyfile {key}"]
            lines += self.tls_settings
        (self.folder / "mosquitto.conf").write_text("\n".join([*lines, f"listener {self.port} 127.0.0.1\n"]))
        return [(["mosquitto", "-c", "mosquitto.conf"], self.port)]


class NatsServer(Server):
    """It has one port, which takes TLS if the client wants it."""

    programs = ("nats-server",)
    settings = ()

    def commands(self):
        self.tls_port = self.port
        settings = {"listen": f"127.0.0.1:{self.port}", "max_payload": 2 << 20}
        settings["jetstream"] = {"store_dir": str(self.folder)}
        if self.password:
            settings["authorization"] = {"user": "worker", "password": self.password}
        if self.certificate:
            settings["tls"] = dict(zip(("cert_file", "key_file"), map(str, self.certificate), strict=True))
            settings["allow_non_tls"] = True
        lines = [
            f"{name}: {json.dumps(value, indent=1)}\n"
            for name, value in (settings | dict(self.settings)).items()
        ]
        (self.folder / "nats.conf").write_text("".join(lines))
        return [(["nats-server", "--config", "nats.conf"], self.port)]
