"""Real brokers on loopback, for the tests and the benchmark."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

# Debian's rabbitmq-server on PATH is a wrapper that switches to the system's user and data, so the real one
# comes first. pip puts the Kafka emulator beside Python, which is on PATH only in an activated environment.
SEARCH = os.pathsep.join(
    ["/usr/lib/rabbitmq/bin", os.environ.get("PATH", ""), str(Path(sys.executable).parent)]
)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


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
    programs = ("noida-db",)

    def commands(self):
        command = ["noida-db", "start", "--only", "kafka", "--host", "127.0.0.1"]
        return [([*command, "--kafka-port", self.port, "--data-dir", self.folder / "data"], self.port)]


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
