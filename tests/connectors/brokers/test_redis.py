import contextlib
import re
import signal
import socket
import subprocess
import sys
import urllib.parse
from pathlib import Path

import pytest
from clients import PASSWORD, RedisClient
from servers import RedisServer, wait_until
from workers import FLAGS, make_rows, unbroken

import streambin
from streambin.connectors import records
from streambin.errors import StreambinError


@pytest.fixture
def drain(redis, names):
    def drain(query="", **settings):
        source, sink = redis.url(names.source) + query, redis.url(names.sink)
        return streambin.run(source, sink, target="label", ignore=["n"], stop_at_end=True, **settings)

    return drain


def test_flat_entries_come_out_flat(redis, names, drain):
    rows = make_rows(500)
    redis.put_entries(names.source, rows)
    outputs, model = unbroken(rows)
    assert drain().model.to_bytes() == model.to_bytes()
    expected = [{name: str(value) for name, value in row.items()} for row in outputs]
    assert [item.headers for item in redis.read(names.sink)] == expected
    assert next(records(redis.url(names.source), stop_at_end=True)) == rows[0]


@pytest.mark.parametrize(
    ("query", "entry", "output"),
    [
        ("", {"event": '{"x": 1.5}'}, {"event": '{"x":0}'}),
        ("", {"value": "1.5"}, {"value": "0"}),
        ("", {"payload": '{"x": 1.5}', "trace": "7"}, {"payload": '{"x":0}', "trace": "7"}),
        ("", {"x": "1.5", "message": "hello", "y": ""}, {"x": "0", "message": "hello", "y": "-1"}),
        ("&field=e", {"e": '{"x": 1.5}', "trace": "7"}, {"e": '{"x":0}', "trace": "7"}),
        ("&field=", {"data": "1.5"}, {"data": "0"}),
    ],
)
def test_the_output_takes_the_inputs_shape(redis, names, drain, query, entry, output):
    redis.put_entries(names.source, [entry])
    drain(query)
    assert [item.headers for item in redis.read(names.sink)] == [output]


def test_a_bad_flat_entry_is_kept_whole(redis, names, drain):
    redis.put_entries(names.source, [{"x": "1"}, {"x": "high", "y": "2"}, {"x": b"\xff", "y": "2"}])
    assert drain().rejected == 2
    text, binary = (entry for _, entry in redis.redis.xrange(names.rejects))
    assert (text[b"x"], text[b"y"], binary[b"x"]) == (b"high", b"2", b"\xff")
    assert b"UTF-8" in binary[b"streambin_reason"]


def test_a_wide_flat_entry(redis, names, drain):
    redis.put_entries(names.source, [{f"f{n}": "text" if n else 1.5 for n in range(4500)}])
    drain()
    assert len(redis.read(names.sink)[0].headers) == 4500


@pytest.mark.parametrize("left", [20, 0])
def test_trimming_unread_entries_is_a_gap(redis, names, drain, left):
    rows = make_rows(100)
    redis.put(names.source, rows[:50])
    drain()
    redis.put(names.source, rows[50:])
    redis.redis.xtrim(names.source, left, approximate=False)
    with pytest.raises(StreambinError, match=rf"gap: {50 - left} entries .*accept_gap=True"):
        drain()
    assert drain(accept_gap=True).model.n_rows == 50 + left
    assert drain().rows == 0


def test_trimming_what_was_read_is_no_gap(redis, names, drain):
    rows = make_rows(3000)
    redis.put(names.source, rows[:1500])
    redis.redis.xtrim(names.source, 1400, approximate=False)
    redis.redis.xdel(names.source, redis.redis.xrange(names.source)[700][0])
    assert drain().rows == 1399
    redis.put(names.source, rows[1500:])
    redis.redis.xtrim(names.source, 1500, approximate=False)
    assert drain().rows == 1500


@pytest.mark.parametrize("size", [0, 10, 80])
def test_a_stream_made_again_is_a_gap(redis, names, drain, size):
    redis.put(names.source, make_rows(50))
    drain()
    redis.redis.delete(names.source)
    redis.put(names.source, make_rows(size))
    with pytest.raises(StreambinError, match="deleted, replaced"):
        drain()
    assert drain(accept_gap=True).model.n_rows == 50 + size


def test_a_sink_of_the_wrong_type_loses_nothing(redis, names, drain, start):
    rows = make_rows(20)
    process = start(redis.url(names.source), "--to", redis.url(names.sink), *FLAGS)
    process.wait_for("rows=0")
    redis.redis.set(names.sink, "text")
    redis.put(names.source, rows)
    assert process.wait() == 1
    assert "not a stream" in process.log
    redis.redis.delete(names.sink)
    drain()
    assert [item.record for item in redis.read(names.sink)] == unbroken(rows)[0]


def test_a_server_out_of_memory_is_waited_for(redis, names, start):
    rows = make_rows(3000)
    process = start(redis.url(names.source), "--to", redis.url(names.sink), *FLAGS)
    process.wait_for("rows=0")
    fill = redis.redis.pipeline()
    for row in rows:
        fill.xadd(names.source, row)
    fill.config_set("maxmemory", 1).execute()
    try:
        process.wait_for("retrying in")
    finally:
        redis.redis.config_set("maxmemory", 0)
    process.wait_for("rows=3000")
    process.terminate()
    assert [int(item.headers["x"]) for item in redis.read(names.sink)] == [
        row["x"] for row in unbroken(rows)[0]
    ]


def test_two_servers_are_still_exactly_once(redis, names, tmp_path, start):
    rows = make_rows(2000)
    redis.put(names.source, rows)
    with RedisServer(tmp_path) as server, contextlib.closing(RedisClient(server)) as other:
        arguments = [redis.url(names.source), "--to", other.url(names.sink), *FLAGS]
        for die in ("after commit", "before commit"):
            start(*arguments, die=die).wait()
        process = start(*arguments)
        wait_until(lambda: len(other.read(names.sink)) >= len(rows))
        process.terminate()
        assert [item.record for item in other.read(names.sink)] == unbroken(rows)[0]


def test_a_server_that_comes_back_with_an_older_dump_is_caught_up(redis_server, names, tmp_path, start):
    rows, server = make_rows(300), RedisServer(tmp_path)
    server.appendonly = "no"
    with server, contextlib.closing(RedisClient(server)) as redis:
        process = start(redis.url(names.source), "--to", redis.url(names.sink), *FLAGS)
        redis.put(names.source, rows[:100])
        process.wait_for("rows=100")
        process.send(signal.SIGSTOP)
        redis.put(names.source, rows[100:])
        redis.redis.save()
        process.send(signal.SIGCONT)
        wait_until(lambda: len(redis.read(names.sink)) == 300)
        server.kill()
        server.start()
        wait_until(lambda: len(redis.read(names.sink)) >= 300)
        process.terminate()
        assert [item.record for item in redis.read(names.sink)] == unbroken(rows)[0]


def test_maxlen_bounds_the_sink(redis, names):
    streambin.run(make_rows(1000), redis.url(names.sink) + "&maxlen=100&format=flat")
    received = redis.read(names.sink)
    assert 100 <= len(received) < 300
    assert received[-1].headers.keys() >= {"x", "y", "streambin_position"}


def test_the_example(redis):
    example = Path(__file__).parents[3] / "examples" / "queues" / "redis_stream.py"
    server = redis.url("").partition("?")[0]
    done = subprocess.run([sys.executable, example, server], capture_output=True, text=True, check=True)
    assert "binned 1310, rejected 1, learned 2310 in all" in done.stdout
    assert float(re.search(r"Accuracy: ([\d.]+)%", done.stdout)[1]) > 75


@pytest.mark.parametrize("query", ["&protocol=3", "&decode_responses=True", "&legacy_responses=false"])
def test_options_that_shape_replies_change_nothing(redis, names, drain, query):
    rows = make_rows(20)
    redis.put(names.source, rows)
    assert (drain(query).rows, drain(query).rows) == (20, 0)
    assert [item.record for item in redis.read(names.sink)] == unbroken(rows)[0]


@pytest.mark.parametrize("name", ["retry", "parser_class", "credential_provider", "encoding"])
def test_an_option_that_text_cannot_give_is_refused(drain, name):
    with pytest.raises(StreambinError, match="bad option"):
        drain(f"&{name}=3")


@pytest.mark.parametrize("stale", ["no", "yes"], ids=["MASTERDOWN", "READONLY"])
def test_a_server_demoted_to_a_replica_is_waited_for(redis, names, start, stale):
    rows = make_rows(20)
    process = start(redis.url(names.source), "--to", redis.url(names.sink), *FLAGS)
    process.wait_for("rows=0")
    with socket.create_server(("127.0.0.1", 0)) as silent_master:
        demote = redis.redis.pipeline(transaction=False).config_set("replica-serve-stale-data", stale)
        process.send(signal.SIGSTOP)
        redis.put(names.source, rows)
        demote.execute_command("REPLICAOF", *silent_master.getsockname()).execute()
        try:
            process.send(signal.SIGCONT)
            process.wait_for("retrying in")
        finally:
            redis.redis.replicaof("NO", "ONE")
    process.wait_for("rows=20")
    process.terminate()
    assert [item.record for item in redis.read(names.sink)] == unbroken(rows)[0]


def test_a_sinks_password_is_in_no_files_name(redis_server, names, state, tmp_path):
    streambin.run([{"x": 1}], state=state)
    (tmp_path / "log.jsonl").write_text('{"x": 1}\n')
    password = urllib.parse.quote(PASSWORD, safe="")
    sink = f"redis://127.0.0.1:{redis_server.port}/0?stream={names.sink}&password={password}"
    job = {"state": state, "frozen": True, "follow": True, "stop_at_end": True}
    assert [streambin.run(tmp_path / "log.jsonl", sink, **job).rows for _ in range(2)] == [1, 0]
    assert not list(tmp_path.glob("*s3cret*"))
    # Version 0.2.0 kept the place under a name with the password.
    [place] = tmp_path.glob("*.frozen")
    old = f"{state}.{urllib.parse.quote('log.jsonl-to-' + sink.rpartition('/')[2], safe='')}.frozen"
    place.rename(old)
    Path(f"{old}.lock").touch()
    assert streambin.run(tmp_path / "log.jsonl", sink, **job).rows == 0
    assert not list(tmp_path.glob("*s3cret*"))


def test_the_advice_on_a_framed_message_names_the_callers_own_argument(redis, names):
    redis.put(names.source, [b"\0\0\0\0\1 framed"])
    with pytest.raises(StreambinError, match=r"no schema registry is given: pass \W?options"):
        list(records(redis.url(names.source), stop_at_end=True))
