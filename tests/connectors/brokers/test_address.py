import string
import urllib.parse

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streambin
from streambin import cli
from streambin.connectors.brokers.address import parse
from streambin.errors import StreambinError


@pytest.mark.parametrize(
    ("url", "name", "hosts"),
    [
        ("kafka://B:1,a/readings", "kafka:readings", "a:9092,b:1"),
        ("redis://[::1]?stream=a%20b", "redis:0/a b", "[::1]:6379"),
        ("REDISS://me:pw@host:7/3?stream=s", "redis:3/s", "host:7"),
        ("amqp://host/%2F?queue=q", "amqp:q", "host:5672"),
        ("amqps://host/shop?queue=q&heartbeat=5", "amqp:shop/q", "host:5671"),
    ],
)
def test_names_and_hosts(url, name, hosts):
    assert (parse(url).name, parse(url).hosts) == (name, hosts)


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("kafka://host:9092", "must name a topic"),
        ("redis://host/0", "must name a stream"),
        ("redis://host/readings?stream=s", "must name a stream"),
        ("amqp://host/queue", "must name a queue"),
        ("amqp://host:99999/?queue=q", "host and port"),
        ("kafka:///topic", "host and port"),
        ("redis://host?stream=a&stream=b", "gives stream more than once: name several with commas"),
        ("amqp://host?queue=a&queue=b", "gives queue more than once"),
        ("kafka://host/t?acks=1&acks=all", "gives acks more than once"),
        ("pulsar://host/subject", "not a known scheme"),
        ("mqtt://host/a/#/b", "no valid topic"),
        ("mqtt://host/a+", "no valid topic"),
        ("nats://host/a..b", "no valid subject"),
        ("nats://host/a?stream=b.c", "one stream"),
        ("kafka://host/t?format=flat", "json, msgpack"),
        ("redis://host?stream=s&maxlen=many", "maxlen"),
        ("redis://host?stream=s&password=env:STREAMBIN_UNSET", "STREAMBIN_UNSET"),
    ],
)
def test_a_bad_url_says_what_is_wrong(url, complaint):
    with pytest.raises(StreambinError, match=complaint):
        parse(url)


@settings(derandomize=True)
@given(st.text(string.printable, max_size=8), st.text(string.printable, max_size=8))
def test_no_password_is_shown_even_when_it_is_not_escaped(before, after):
    password = f"{before}hunter2{after}"
    assert parse(f"redis://:{urllib.parse.quote(password, safe='')}@host?stream=s").password == password
    try:
        address = parse(f"redis://me:{password}@host/0?stream=s")
    except StreambinError as error:
        shown = str(error)
    else:
        shown = f"{address} {address.url()} {address.describe(f'bad {address.password}')}"
    assert "hunter2" not in shown


def test_secrets_come_from_the_environment_and_are_hidden(monkeypatch):
    monkeypatch.setenv("KEY_PASSWORD", "hunter2")
    monkeypatch.setenv("STREAMBIN_KAFKA_PASSWORD", "swordfish")
    address = parse("kafka://me@host/t", {"ssl.key.password": "env:KEY_PASSWORD"})
    assert address.options == {"ssl.key.password": "hunter2"}
    assert address.login() == ("me", "swordfish")
    assert address.describe("hunter2 or\nswordfish") == "kafka:t at host:9092: *** or ***"


def test_credentials_are_inherited_only_on_the_same_broker():
    source = parse("redis://me:pw@host/0?stream=in&socket_timeout=3")
    near, far = (parse(f"redis://{host}/1?stream=out").inherit(source) for host in ("host", "other"))
    assert (near.password, near.options) == ("pw", {"socket_timeout": "3"})
    assert (far.password, far.options) == (None, {})


@pytest.mark.parametrize("argument", ["source", "to", "rejects", "history", "state"])
@pytest.mark.parametrize("start", ["redis:/", "redis//", ""])
def test_a_mistyped_address_is_not_quoted_as_a_path(argument, start):
    with pytest.raises(StreambinError, match="must start with its scheme") as caught:
        streambin.run(**{"source": [{"x": 1}], argument: f"{start}me:hunter2@127.0.0.1:1/0?stream=a"})
    assert "hunter2" not in str(caught.value)


def test_a_state_is_no_queue():
    with pytest.raises(StreambinError, match="must be a file"):
        streambin.run([{"x": 1}], state="redis://me:hunter2@127.0.0.1:1/0?stream=a")


def test_padding_is_no_part_of_an_address():
    assert parse(" redis://host/0?stream=raw\n").queue == "raw"


def test_a_password_after_an_unknown_flag_is_hidden(capsys):
    with pytest.raises(SystemExit):
        cli.main(["run", "in.csv", "--password", "hunter2"])
    assert "--password ***" in capsys.readouterr().err
