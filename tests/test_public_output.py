"""The names in what streambin writes, which programs rely on as they do on those of public.txt.

Each line of public_output.txt has a kind of object, and the keys that the manual shows for it. Keys may be
added, but none that was released may go.
"""

import collections
import contextlib
import csv
import io
import json
import logging
import re
import threading
from pathlib import Path

import pytest
from releases import recipes_3
from scraping import Scraper

import streambin
from streambin import Rule, cli
from streambin.worker import progress_log, running

LINES = Path(__file__).with_name("public_output.txt").read_text().replace("\n  ", " ").splitlines()
PINNED = {kind: set(keys.split()) for kind, _, keys in (line.partition(":") for line in LINES if line)}
ANY_PORT = "127.0.0.1:0"
BINS = {"target": "failed", "n_centroids": 16, "ignore": ["id", "ts"]}
FLEET = BINS | {"by": "device", "method": "quantile", "max_bins": 4}
RULES = [Rule("mode", categorical=True), Rule("load", special=[-1], cuts=[1], names=["light", "heavy"])]


class Keys(collections.defaultdict):
    """The keys that were seen, by the path of their object, such as `show.features.bins`."""

    def note(self, kind, value):
        if isinstance(value, list):
            for item in value:
                self.note(kind, item)
        elif isinstance(value, dict):
            for key, item in value.items():
                self[kind].add(key)
                self.note(f"{kind}.{key}", item)

    def assert_holds(self, *families):
        pinned = {kind: keys for kind, keys in PINNED.items() if kind.split(".")[0] in families}
        assert {kind.split(".")[0] for kind in pinned} == set(families)
        assert {kind: keys - self[kind] for kind, keys in pinned.items() if keys - self[kind]} == {}


@pytest.fixture
def keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Keys(set)


def rows(n, start=0):
    return [{"id": i, **x, "failed": y} for i, (x, y, _) in enumerate(recipes_3.readings(1, n))][start:]


def write(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def command(words, status=0):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert cli.main(words.split()) == status
    return out.getvalue()


def test_reports_and_tables(keys):
    write("new.jsonl", rows(1200, 600))
    write("old.jsonl", rows(600))
    for name, n in ("older", 600), ("newer", 1200):
        streambin.run(rows(n), state=name, rules=RULES, **BINS | {"ignore": ["id", "ts", "device"]})
        streambin.run(rows(n), state=f"{name}-groups", **FLEET)
    command("fit old.jsonl --target failed --ignore id,ts,device --pdo 20 --state card")
    for kind, words in [
        ("show", "show newer"),
        ("show", "show newer-groups"),
        ("against", "show newer --against older"),
        ("against", "show newer-groups --against older-groups"),
        ("against", "show card --against card"),
        ("check", "check card new.jsonl --time ts"),
        ("check", "check newer-groups new.jsonl"),
        ("compare", "compare new.jsonl --target failed --features heat --methods kmeans"),
    ]:
        keys.note(kind, json.loads(command(f"{words} --json")))
    d = streambin.load("newer")
    keys.note("table", d.table())
    keys.note("table_against", d.table(against=streambin.load("older")))
    keys.note("card_table", streambin.load("card").table())
    command("show newer --to table.csv")
    assert set(next(csv.reader(Path("table.csv").read_text("utf-8-sig").splitlines()))) >= PINNED["table"]
    keys.assert_holds("show", "against", "check", "compare", "table", "table_against", "card_table")


def test_outputs_histories_and_rejects(keys):
    records = []
    scoring = {"model": "scorecard", "pdo": 20, "threshold": 0.5, "reasons": 2, "keep_raw": True}
    files = {"state": "card", "rejects": "rejects.jsonl"}
    source = [*rows(300), {"heat": "oops"}]
    streambin.run(source, records.append, history="history.jsonl", rules=RULES, **scoring, **files, **BINS)
    keys.note("output", records)
    streambin.run(rows(1), state="card", frozen=True, history="history.jsonl", to=records.append)
    for _ in range(2):
        streambin.run(rows(300), records.append, history="groups.jsonl", **FLEET)
    for kind, name in ("history", "history"), ("history", "groups"), ("reject", "rejects"):
        keys.note(kind, [json.loads(line) for line in Path(f"{name}.jsonl").read_text().splitlines()])
    keys.assert_holds("output", "history", "reject")


def test_metrics(keys, caplog):
    pytest.importorskip("prometheus_client")
    caplog.set_level(logging.INFO, "streambin")

    def then_a_scrape(records):
        yield from records
        for line in Scraper(caplog.text).get("/metrics")[1].splitlines():
            if sample := re.match(r"streambin_(\w+)(?:{(.*)})? ", line):
                name, labels = sample[1], re.findall(r'(\w+)="(\w*)', sample[2] or "")
                keys["metric"].add(name.removesuffix("_bucket"))
                keys[f"metric.{name}"].update(part for label in labels for part in label)

    streambin.run(then_a_scrape(rows(3000)), metrics=ANY_PORT, model="naive-bayes", key="id", **BINS)
    streambin.run(rows(600), state="state", **FLEET)  # A restored model is published at once.
    streambin.run(then_a_scrape(rows(3000)), metrics=ANY_PORT, state="state", publish="model")
    keys.assert_holds("metric")


def test_the_log(keys, capfd, monkeypatch):
    pytest.importorskip("prometheus_client")
    monkeypatch.setattr(progress_log, "SECONDS", 0)
    write("old.jsonl", rows(300))
    write("new.jsonl", [row | {"noise": 1.5} for row in rows(400, 300)])
    run = "run --target failed --ignore ts --to /dev/null --log-format json"
    command(f"{run} old.jsonl --key id --model naive-bayes --state state --metrics {ANY_PORT}")
    command(f"{run} new.jsonl --state state --publish model")
    command(f"{run} new.jsonl --subscribe model")
    command(f"{run} old.jsonl --by device --max-groups 2")
    (reload := threading.Event()).set()
    streambin.run(rows(1), state="state", frozen=True, reload=reload, log_format="json")
    monkeypatch.setattr(running, "execute", lambda job, **_: 1 / 0)
    command(f"{run} old.jsonl", status=1)
    for line in map(json.loads, capfd.readouterr().err.splitlines()):
        keys["log"].update(line)
        keys.note(f"log.{line.get('event')}", line)
    keys.assert_holds("log")
