"""`streambin edit` on a checkpoint that a broker keeps."""

import pytest
from servers import wait_until
from workers import FLAGS, make_rows

import streambin
from streambin import cli


@pytest.mark.parametrize("kind", ["redis", "kafka"])
def test_an_edit_after_a_kill_loses_and_repeats_no_row(request, kind, names, start, state, capfd):
    broker, rows = request.getfixturevalue(kind), make_rows(330)
    rows[5]["label"] = "stray"
    job = [broker.url(names.source), "--to", broker.url(names.sink)]
    broker.create(names.source)
    broker.create(names.sink)
    worker = start(*job, *FLAGS)
    # The trickle is committed as a journal after the snapshot.
    for begin, end in [(0, 300), (300, 302), (302, 304)]:
        broker.put(names.source, rows[begin:end])
        wait_until(lambda end=end: len(broker.read(names.sink)) == end or not worker.running)
    worker.kill()

    assert cli.main(["edit", *job, "--job", "other", "--drop-feature", "y"]) == 1
    assert "no checkpoint in the job other" in capfd.readouterr().err
    assert cli.main(["edit", *job, "--drop-feature", "y", "--drop-class", "stray"]) == 0
    broker.put(names.source, [row | {"y": "text"} for row in rows[304:]])
    assert start(*job, "--stop-at-end", "--state", state).wait() == 0

    expected = streambin.Discretizer()
    for row in rows:
        if row["n"] == 304:
            expected.drop(["y"], ["stray"])
        expected.learn_one({"x": row["x"], "y": row["y"] if row["n"] < 304 else "text"}, row.get("label"))
    assert streambin.load(state).to_bytes() == expected.to_bytes()
    assert [message.record["n"] for message in broker.read(names.sink)] == list(range(330))

    assert cli.main(["edit", str(state), "--drop-feature", "x"]) == 0
    assert "may be only a copy" in capfd.readouterr().err
