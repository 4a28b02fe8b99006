"""The settings of addresses that the manual shows, and that no test of a behaviour holds."""

import pytest
from clients import NatsClient
from required import require
from servers import NatsServer

import streambin


def test_a_jetstream_domain_an_inbox_prefix_and_an_expected_host(tmp_path, tls, state):
    require(NatsServer, "nats")
    server = NatsServer(tmp_path, certificate=tls.pair)
    server.settings = {"jetstream": {"store_dir": str(tmp_path), "domain": "edge"}}
    with server:
        client = NatsClient(server)
        client.create("raw")
        client.put("raw", [{"x": 1}, {"x": 2}])
        url = f"tls://127.0.0.1:{server.port}/raw?cafile={tls.ca}"
        settings = {"domain": "edge", "inbox_prefix": "_JOB", "tls_hostname": "127.0.0.1"}
        assert streambin.run(url, state=state, source_options=settings, stop_at_end=True).rows == 2
        # The name is only compared with the certificate's.
        with pytest.raises(streambin.StreambinError, match="certificate"):
            streambin.run(
                url, state=state, source_options={"tls_hostname": "other.invalid"}, stop_at_end=True
            )


def test_the_seconds_between_pings_on_mqtt(mosquitto, state):
    client = mosquitto()
    streambin.run(client.url("raw?keepalive=47"), state=state, stop_at_end=True)
    assert "k47" in (client.server.folder / "server.log").read_text()
