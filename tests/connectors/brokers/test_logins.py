"""The ways into MQTT and NATS other than a password, each on a server that demands it."""

import base64
import binascii

import pytest
from required import require
from servers import MqttServer, NatsServer

import streambin
from streambin.errors import StreambinError


def send(url, **options):
    return streambin.run([{"x": 1}], url, sink_options=options).rows


@pytest.fixture
def nats_with(tmp_path):
    require(NatsServer, "nats")

    def nats_with(**settings):
        server = NatsServer(tmp_path)
        server.settings = settings
        return server

    return nats_with


def test_a_client_certificate_on_mqtt(tmp_path, tls):
    require(MqttServer, "paho")
    server = MqttServer(tmp_path, certificate=tls.pair)
    server.tls_settings = f"cafile {tls.ca}", "require_certificate true"
    with server:
        url = f"mqtts://127.0.0.1:{server.tls_port}/a?cafile={tls.ca}&no_subscriber=drop"
        assert send(url, certfile=tls.pair[0], keyfile=tls.pair[1]) == 1
        with pytest.raises(StreambinError, match="mqtt:a at"):
            send(url)
        with pytest.raises(StreambinError, match=r"cannot load .*certfile=nowhere"):
            send(url, certfile="nowhere")
        with pytest.raises(StreambinError, match="needs mqtts://"):
            send(url.replace("mqtts", "mqtt"))


def test_a_client_certificate_on_nats(nats_with, tls):
    files = dict(zip(("ca_file", "cert_file", "key_file"), map(str, (tls.ca, *tls.pair)), strict=True))
    with nats_with(tls=files | {"verify": True}) as server:
        url = f"tls://127.0.0.1:{server.port}/a?cafile={tls.ca}&no_subscriber=drop"
        assert send(url, certfile=tls.pair[0], keyfile=tls.pair[1]) == 1
        with pytest.raises(StreambinError, match="nats:a at"):
            send(url)


def test_a_token_which_tls_never_sends_in_the_clear(nats_with, tls):
    with nats_with(authorization={"token": "s3cret"}) as server:
        assert send(f"nats://s3cret@127.0.0.1:{server.port}/a") == 1
        assert send(f"nats://127.0.0.1:{server.port}/a", token="s3cret") == 1
        with pytest.raises(StreambinError, match="authentication failed") as refusal:
            send(f"nats://hunter2@127.0.0.1:{server.port}/a")
        assert "hunter2" not in str(refusal.value)
        with pytest.raises(StreambinError, match=r"(?i)secure|TLS"):
            send(f"tls://s3cret@127.0.0.1:{server.port}/a", cafile=tls.ca)


def test_an_nkey(nats_with, tmp_path):
    import nkeys

    raw = b"\x95\x00" + bytes(range(32))  # The prefix of a user's seed.
    seed = base64.b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).rstrip(b"=")
    (tmp_path / "seed").write_bytes(seed + b"\n")
    user = {"nkey": nkeys.from_seed(bytearray(seed)).public_key.decode()}
    with nats_with(authorization={"users": [user]}) as server:
        url = f"nats://127.0.0.1:{server.port}/a"
        assert send(url, nkeys_seed=tmp_path / "seed") == 1
        with pytest.raises(StreambinError, match="authentication failed"):
            send(url)
        for name in ("nkeys_seed", "user_credentials"):
            for wrong in ("nowhere", "nats.conf"):
                with pytest.raises(StreambinError, match=f"{name} must name a file"):
                    send(url, **{name: tmp_path / wrong})
