"""A Kafka that demands a login, and allows only what its ACLs name."""

import os

import pytest
from clients import PASSWORD
from servers import wait_until
from workers import FLAGS, make_rows, unbroken

import streambin
from streambin.connectors.brokers.base import BrokerLost
from streambin.errors import StreambinError

LOGIN = {"username": "worker", "password": PASSWORD}


def allow(kafka, rules, pattern="LITERAL"):
    """Let the user "worker" do each (kind of resource, name, operation)."""
    admin = kafka.kafka.admin
    bindings = [
        admin.AclBinding(kind, name, pattern, "User:worker", "*", operation, "ALLOW")
        for kind, name, operation in rules
    ]
    for creation in kafka.admin.create_acls(bindings).values():
        creation.result()
    anything = admin.AclBindingFilter("ANY", None, "ANY", None, None, "ANY", "ANY")
    wait_until(lambda: set(bindings) <= set(kafka.admin.describe_acls(anything).result()))


@pytest.fixture
def secure(other_kafka_server, tls):
    def url(topic, login=""):
        return f"kafka://{login}127.0.0.1:{other_kafka_server.tls_port}/{topic}?ssl.ca.location={tls.ca}"

    return url


def test_a_job_over_tls_needs_only_the_acls_of_the_manual(other_kafka, secure, names):
    rows, job = make_rows(20), f"streambin.{names.sink}"
    other_kafka.create(names.source)
    other_kafka.put(names.source, [b"junk", *rows])

    def run():
        settings = {"target": "label", "ignore": ["n"], "stop_at_end": True, "job": names.sink}
        settings |= {"source_options": LOGIN, "sink_options": LOGIN}
        return streambin.run(secure(names.source), secure(names.sink), **settings)

    with pytest.raises(StreambinError, match=r"(?i)authorization failed.*ACLs") as refusal:
        run()
    assert not isinstance(refusal.value, BrokerLost)

    written = [names.sink, names.rejects, f"{job}.checkpoint"]
    rules = [("TOPIC", topic, operation) for topic in written for operation in ("WRITE", "CREATE")]
    rules += [("TOPIC", names.source, "READ"), ("TOPIC", f"{job}.checkpoint", "READ")]
    allow(other_kafka, [*rules, ("GROUP", job, "READ"), ("TRANSACTIONAL_ID", job, "WRITE")])
    assert (run().rejected, run().rows) == (1, 0)
    assert [item.record for item in other_kafka.read(names.sink)] == unbroken(rows)[0]


def test_subscribing_workers_need_only_the_acls_of_the_manual(other_kafka, secure, names, tmp_path):
    rows, model, prefix = make_rows(20), tmp_path / "published.bin", f"streambin-workers.{names.sink}"
    other_kafka.create(names.source)
    other_kafka.put(names.source, rows)
    settings = {"target": "label", "ignore": ["n"]}
    streambin.run(rows, publish=model, **settings)
    rules = [("TOPIC", topic, how) for topic in (names.sink, names.rejects) for how in ("WRITE", "CREATE")]
    allow(other_kafka, [*rules, ("TOPIC", names.source, "READ")])
    rules = [("TOPIC", prefix, how) for how in ("READ", "WRITE", "CREATE")]
    allow(other_kafka, [*rules, ("GROUP", prefix, "READ"), ("TRANSACTIONAL_ID", prefix, "WRITE")], "PREFIXED")
    settings |= {"subscribe": model, "job": names.sink, "source_options": LOGIN, "stop_at_end": True}
    assert streambin.run(secure(names.source), secure(names.sink), **settings).rows == 20


def test_a_wrong_password_is_not_retried_or_shown(secure, start):
    process = start(secure("in", "worker:hunter2@"))
    assert process.wait() == 1
    assert "authentication failed" in process.log
    assert "hunter2" not in process.log
    assert "retrying" not in process.log


def test_an_unknown_certificate_is_refused(secure):
    with pytest.raises(StreambinError, match="certificate verify failed"):
        streambin.run(secure("in").partition("?")[0], source_options=LOGIN)


def test_a_password_is_sent_only_over_tls_unless_the_user_says_otherwise(
    other_kafka_server, other_kafka, names, start
):
    other_kafka.create(names.source)
    other_kafka.put(names.source, make_rows(5))
    allow(other_kafka, [("TOPIC", names.source, "READ"), ("GROUP", f"streambin.{names.source}", "READ")])
    arguments = [f"kafka://127.0.0.1:{other_kafka_server.login_port}/{names.source}", "--stop-at-end", *FLAGS]
    arguments += ["--rejects", os.devnull]
    login = {"STREAMBIN_KAFKA_USERNAME": "worker", "STREAMBIN_KAFKA_PASSWORD": PASSWORD}
    secure = start(*arguments, environment=login)
    assert secure.wait() == 1
    assert "SSL" in secure.log
    plain = start(*arguments, "--source-option", "security.protocol=SASL_PLAINTEXT", environment=login)
    assert plain.wait() == 0, plain.log
    assert "5 rows" in plain.log
    assert "s3cret" not in secure.log + plain.log
