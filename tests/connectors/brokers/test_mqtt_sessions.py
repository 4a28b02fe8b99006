"""A job's session in an MQTT broker: whose it is, how long it lasts, and what its packet ids say."""

import contextlib
import shutil
import signal
import socket
import socketserver
import threading
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from required import require
from servers import SEARCH, MqttServer, RabbitServer, free_port, listening, wait_until

import streambin
from streambin.connectors.brokers import address
from streambin.errors import StreambinError

pytest.importorskip("paho.mqtt.client")

from streambin.connectors.brokers.mqtt import Source
from streambin.connectors.brokers.mqtt.redelivery import Numbering, Packet

IDS = 65_535


@contextlib.contextmanager
def reading(url, position=None, job="job"):
    source = Source(address.parse(url), job, stop_at_end=True, accept_gap=False)
    with contextlib.closing(source):
        source.open(position)
        yield source


def acknowledge(source):
    """Acknowledge all that was read, and wait until the broker has no more."""
    wait_until(lambda: source.committed() or source.read() is None)


def take(source, count):
    """Read so many messages without acknowledging them."""
    records = []
    wait_until(lambda: records.extend(one.record for one in source.read() or ()) or len(records) >= count)
    return records


# Client ids.


def with_pattern_acl(mosquitto, tmp_path):
    (tmp_path / "acl").write_text("pattern readwrite sensors/#\n")
    return mosquitto("acl_file acl")


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_wildcards_are_read_under_a_pattern_acl(mosquitto, tmp_path, state, protocol):
    client = with_pattern_acl(mosquitto, tmp_path)
    url = client.url(f"sensors/+/#?protocol={protocol}")
    streambin.run(url, state=state, stop_at_end=True)
    client.put("sensors/a", [b"1", b"2"])
    assert streambin.run(url, state=state, stop_at_end=True).rows == 2


def as_the_release_left_it(client, count):
    """Make the session that version 0.2 had for `sensors/#`, and return the position that it stored."""
    with reading(client.url("sensors/#?client_id=streambin.sensors/%23")) as source:
        client.put("sensors/a", [b"0"] * count)
        take(source, count)
        acknowledge(source)
    return [count, ["sensors/#"], [count, b"", 30_000]]


@pytest.mark.parametrize("had", ["messages", "no message", "no state"])
@pytest.mark.parametrize("queued", [0, 3])
def test_a_job_of_the_last_release_keeps_its_messages(mosquitto, had, queued, caplog):
    client = mosquitto()
    position = as_the_release_left_it(client, 2 if had == "messages" else 0)
    position, records = None if had == "no state" else position, []
    client.put("sensors/a", [{"n": n} for n in range(queued)])
    for n in queued, queued + 1:
        with reading(client.url("sensors/#"), position, "sensors/#") as source:
            client.put("sensors/a", [{"n": n}])
            records += take(source, n + 1 - len(records))
            position = None if had == "no state" else source.position()
            acknowledge(source)
    assert records == [{"n": n} for n in range(queued + 2)]
    assert "gap" not in caplog.text


def test_a_job_that_the_last_release_got_denied_starts_to_receive(mosquitto, tmp_path):
    client = with_pattern_acl(mosquitto, tmp_path)
    with reading(client.url("sensors/#"), as_the_release_left_it(client, 0), "sensors/#") as source:
        client.put("sensors/a", [{"n": 1}])
        assert take(source, 1) == [{"n": 1}]


@pytest.mark.broker
def test_a_broker_that_gives_a_user_one_client_id_still_shows_a_lost_session(tmp_path, state):
    require(MqttServer, "paho")

    class OneId(MqttServer):
        settings = ()

        def commands(self):
            commands = super().commands()
            with open(self.folder / "mosquitto.conf", "a") as file:
                print("use_username_as_clientid true", file=file)
            return commands

    with OneId(tmp_path) as server:
        url = f"mqtt://worker@127.0.0.1:{server.port}/a"
        for _ in range(2):
            streambin.run(url, state=state, stop_at_end=True)
        server.kill()
        server.start()
        with pytest.raises(StreambinError, match="lost the job's session"):
            streambin.run(url, state=state, stop_at_end=True)


# Fencing.


class Link(socketserver.ThreadingTCPServer):
    """The network between one worker and its broker, which can be cut."""

    def __init__(self, port):
        super().__init__(("127.0.0.1", free_port()), None)
        self._port, self._ends, self.is_cut = port, [], False
        threading.Thread(target=self.serve_forever, args=(0.05,)).start()

    def finish_request(self, near, _):
        with socket.create_connection(("127.0.0.1", self._port)) as far:
            self._ends.append(near)
            if not self.is_cut:
                back = threading.Thread(target=self._copy, args=(far, near))
                back.start()
                self._copy(near, far)
                back.join()

    def _copy(self, source, to):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                to.sendall(data)
        with contextlib.suppress(OSError):
            to.shutdown(socket.SHUT_RDWR)

    def cut(self):
        self.is_cut = True
        for end in self._ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.shutdown()
        self.cut()
        self.server_close()


@pytest.mark.parametrize("broker_forgets", [False, True])
def test_a_worker_that_was_cut_off_leaves_the_job_to_its_successor(mosquitto, start, broker_forgets):
    client = mosquitto()
    with contextlib.closing(Link(client.server.port)) as link:
        first = start(f"mqtt://127.0.0.1:{link.server_address[1]}/a")
        first.wait_for("rows=0")
        link.cut()
        first.wait_for("retrying in")
        if broker_forgets:
            client.server.kill()
            client.server.start()
        second = start(client.url("a"))
        second.wait_for("rows=0")
        link.is_cut = False
        assert first.wait() == 1
    assert "another worker has taken over the job a," in first.log
    client.put("a", [b"1"])
    second.wait_for("rows=1")
    assert "retrying" not in second.log


def test_a_broker_that_goes_back_to_an_earlier_workers_time_fences_nobody(mosquitto, start):
    client = mosquitto("persistence true")
    streambin.run(client.url("a"), stop_at_end=True)
    client.server.kill(signal.SIGTERM)  # which saves
    client.server.start()
    process = start(client.url("a"))
    process.wait_for("rows=0")
    client.server.kill()
    client.server.start()
    process.wait_for("the broker is back")


def test_a_running_worker_names_a_broker_that_has_gone_back_and_carries_on(mosquitto, state, start):
    client = mosquitto("persistence true")
    client.create("a", job="a")
    client.put("a", [b"1"])
    streambin.run(client.url("a"), state=state, stop_at_end=True)
    client.server.kill(signal.SIGTERM)  # which saves
    client.server.start()
    process = start(client.url("a"), "--state", state)
    process.wait_for("rows=0")
    client.put("a", [b"2"] * 5)
    process.wait_for("rows=5")
    client.server.kill()
    client.server.start()
    process.wait_for("the broker is back")
    client.put("a", [b"3"])
    process.wait_for("an older copy")
    process.terminate()


# A broker that restarts its packet ids, and limits its sessions.


class RabbitWithMqtt(RabbitServer):
    """It goes back to the first id on each connection, and keeps a session for at most `expiry` seconds."""

    expiry = 3600

    def commands(self):
        home = Path(shutil.which("rabbitmq-server", path=SEARCH)).resolve().parents[1]
        if any(home.glob("plugins/rabbitmq_mqtt-3.*")):
            pytest.skip("this RabbitMQ is too old for MQTT 5")
        commands, self.mqtt_port = super().commands(), free_port()
        (self.folder / "plugins").write_text("[rabbitmq_mqtt].\n")
        with open(self.folder / "rabbitmq.conf", "a") as file:
            print(f"mqtt.listeners.tcp.1 = 127.0.0.1:{self.mqtt_port}", file=file)
            print(f"mqtt.max_session_expiry_interval_seconds = {self.expiry}", file=file)
        return commands


@contextlib.contextmanager
def serving(server):
    require(type(server), "paho")
    with server:
        wait_until(lambda: listening(server.mqtt_port))
        yield f"mqtt://127.0.0.1:{server.mqtt_port}/a"


@pytest.fixture(scope="module")
def rabbit_url(tmp_path_factory):
    with serving(RabbitWithMqtt(tmp_path_factory.mktemp("rabbitmq"))) as url:
        yield url


@pytest.mark.broker
def test_equal_payloads_are_not_taken_for_repeats_where_ids_restart(rabbit_url):
    from paho.mqtt import publish

    url = rabbit_url
    port = int(address.parse(url).hosts.rpartition(":")[2])
    with reading(url) as source:
        publish.multiple([("a", b"7", 1)] * 5, "127.0.0.1", port)
        take(source, 5)
        position = source.position()
        acknowledge(source)
    with reading(url, position) as source:  # This worker is killed before its commit.
        publish.multiple([("a", b"7", 1)] * 5, "127.0.0.1", port)
        take(source, 5)
    with reading(url, position) as source:
        assert take(source, 5) == [{"a": 7}] * 5


@pytest.mark.broker
def test_a_shorter_session_than_was_asked_for_is_named(rabbit_url, caplog):
    with reading(rabbit_url + "?session_expiry=3600", job="short"):
        assert not caplog.text
    with reading(rabbit_url, job="short"):
        assert "for only 3,600 seconds after a worker has left, not 604,800" in caplog.text


@pytest.mark.broker
def test_a_broker_that_keeps_no_session_is_refused_unless_that_is_meant(tmp_path):
    server = RabbitWithMqtt(tmp_path)
    server.expiry = 0
    with serving(server) as url:
        with pytest.raises(StreambinError, match=r"keeps no session .* session_expiry=0"):
            streambin.run(url, stop_at_end=True)
        assert streambin.run(url + "?session_expiry=0", stop_at_end=True).rows == 0


# Packet ids.


def packets(first, count, *, dup=False, payload=b"7"):
    return [Packet("a", payload, 1, (first + n - 1) % IDS + 1, dup, False) for n in range(count)]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(2, IDS), st.integers(0, IDS - 100), st.integers(0, 10), st.integers(0, 5))
def test_a_drop_of_any_size_is_counted_and_repeats_are_still_known(first, dropped, acknowledged, new):
    learned = packets(first, 5) + packets(first + 5 + dropped, 5)
    if dropped and learned[5].mid == 1:
        return  # This one cannot be told from a restart.
    numbering = Numbering()
    assert numbering.advance(learned) == dropped
    again = [packet._replace(dup=True) for packet in learned[acknowledged:]]
    later = packets(first + 10 + dropped, new, dup=True)
    restored = Numbering(numbering.state(), first_is_owed=True)
    assert restored.sort(again + later) == (again, later)
    assert restored.advance(later) == 0


def test_ids_that_are_used_again_never_hide_a_message():
    numbering = Numbering()
    numbering.advance(packets(1, 3))
    same, others = packets(1, 3, dup=True), packets(2, 2, dup=True, payload=b"8")
    assert Numbering(numbering.state(), first_is_owed=True).sort(same) == (same, [])
    assert Numbering(numbering.state()).sort(same) == ([], same)
    assert Numbering(numbering.state()).sort(others) == ([], others)
    assert numbering.advance(packets(1, 3)) == 0
    assert Numbering(numbering.state(), first_is_owed=True).sort(same) == ([], same)
