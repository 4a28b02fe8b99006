"""The metrics and /healthz, read over HTTP while a run lasts."""

import concurrent.futures
import json
import logging
import math
import pathlib
import random
import re
import socket
import sys
import threading
import time

import numpy as np
import pytest
from scraping import Scraper, promtool

import streambin
from streambin.connectors import Message, Source
from streambin.job.parsers import host_and_port
from streambin.worker import health

pytest.importorskip("prometheus_client")


class Batches(Source):
    """Gives its batches, and calls the functions among them."""

    name, replays = "batches", False

    def __init__(self, *steps):
        self.steps = list(steps)

    def read(self):
        if not self.steps:
            return None
        if callable(step := self.steps.pop(0)):
            step()
            return []
        return [one if isinstance(one, Message) else Message(dict(one), n) for n, one in enumerate(step)]

    def lag(self):
        return sum(len(step) for step in self.steps if not callable(step))


@pytest.fixture
def scraper(caplog, monkeypatch):
    caplog.set_level(logging.INFO, "streambin")
    monkeypatch.setattr(health, "LAG_SECONDS", 0)
    return lambda: Scraper(caplog.text)


@pytest.fixture
def watch(scraper):
    """Run on some batches, and return the result with the values and the text of a scrape after them."""

    def watch(*batches, **more):
        seen = []
        source = Batches(*batches, lambda: seen.extend([scraper().values(), scraper().get("/metrics")[1]]))
        return streambin.run(source, metrics=0, **more), *seen

    return watch


def rows(count, shift=0.0, seed=0):
    rng = random.Random(seed)
    values = [rng.gauss(shift, 1) for _ in range(count)]
    return [{"x": x, "z": rng.random(), "y": x + rng.gauss(0, 1) > 0} for x in values]


def test_rows_lag_commits_and_the_version(scraper, tmp_path):
    seen = []

    def look():
        seen.append(scraper().values())

    source = Batches(look, rows(300), look, rows(200), look, lambda: time.sleep(1), look)
    result = streambin.run(source, target="y", metrics="127.0.0.1:0", state=tmp_path / "state")
    assert [(one["rows_total"], one["lag_messages"]) for one in seen] == [
        (0, 500),
        (300, 200),
        (500, 0),
        (500, 0),
    ]
    assert seen[-1]["learned_rows"] == 500
    assert seen[-1]["bin_version"] == result.version > 0
    assert seen[-1]["uncommitted_rows"] == 0
    assert seen[-1]["commit_duration_seconds_count"] >= 1
    assert seen[-1]["commit_duration_seconds_sum"] > 0
    assert 0 < seen[-1]["commit_age_seconds"] < time.time() - seen[-1]["commit_duration_seconds_created"]


@pytest.mark.parametrize(
    ("reason", "bad", "more"),
    [
        ("malformed", Message({}, 0, raw=b"{", error="the label is no JSON"), {}),
        ("bad_value", {"x": "the label"}, {}),
        ("bad_value", {"x": [1]}, {}),
        ("bad_label", {"x": 1, "y": "maybe"}, {"classes": [True, False]}),
        ("bad_label", {"x": 1, "y": [1]}, {}),
        ("bad_label", {"x": 1, "y": "maybe"}, {"discretizer": streambin.Discretizer(output="woe")}),
        ("bad_key", {"x": 1, "id": [1]}, {"key": "id"}),
        ("bad_time", {"x": 1, "t": "soon"}, {"discretizer": streambin.Discretizer(halflife="1h", time="t")}),
        ("bad_time", {"x": 1}, {"discretizer": streambin.Discretizer(halflife="1h", time="t")}),
        ("too_many_fields", {"a": 1, "b": 2, "c": 3}, {"max_new_fields": 2}),
        ("unwritable", {"x": 1, "streambin_version": 3}, {"history": lambda record: None}),
    ],
)
def test_a_reject_is_counted_under_its_reason(watch, reason, bad, more):
    result, values, _ = watch(
        [row | {"t": 1e9} for row in rows(30)], [bad], target="y", rejects=lambda record: None, **more
    )
    assert result.rejected == 1
    assert [key[1] for key, value in values.items() if key[0] == "rejects_total" and value] == [reason]


def test_the_missing_rate_and_psi_of_recent_rows_are_those_of_a_hand_count(watch):
    model = streambin.run(rows(3000), target="y").model
    recent = rows(health.RECENT_ROWS, shift=1, seed=1)
    for row in recent[:250]:
        row["z"] = None
    for row in recent[250:300]:
        del row["z"]
    _, values, _ = watch(rows(700, shift=-9), recent, target="y", discretizer=model, frozen=True)
    learned = [row["x"] for row in rows(3000)]
    edges = [-math.inf, *np.quantile(learned, np.arange(1, 10) / 10), math.inf]
    now = np.histogram([row["x"] for row in recent], edges)[0] / len(recent)
    assert values["feature_psi", "x"] == pytest.approx(((now - 0.1) * np.log(now / 0.1)).sum(), rel=0.1)
    assert values["feature_psi", "x"] > 0.5
    assert (values["feature_missing_ratio", "x"], values["feature_missing_ratio", "z"]) == (0, 0.3)


def test_each_of_many_sensors_has_an_index(watch):
    def readings(count, stuck=None):
        return [{f"s{n % 40}": 0 if n % 40 == stuck else n % 7} for n in range(count)]

    model = streambin.run(readings(8000), discretizer=streambin.Discretizer("quantile")).model
    values = watch(readings(400, 3), readings(8000, 3), discretizer=model, frozen=True)[1]
    assert [n for n in range(40) if values["feature_psi", f"s{n}"] > 0.1] == [3]


def test_late_labels_and_the_scores_of_the_predictions_that_were_written(watch):
    data, outputs = rows(300), []
    events = [{"id": n, "x": row["x"]} for n, row in enumerate(data)]
    labels = [{"id": n, "y": row["y"]} for n, row in enumerate(data)]
    strays = [{"id": -1, "y": True}, {"id": -2, "y": True}]
    batches = (
        strays[:1],
        events[:100],
        labels[:100],
        events[100:],
        labels[100:270],
        labels[269:270],
        strays[1:],
    )
    more = {"to": outputs.append, "target": "y", "key": "id", "wait": 250, "model": "naive-bayes"}
    _, values, _ = watch(*batches, **more)
    assert (values["rows_total"], values["rows_waiting"], values["labels_waiting"]) == (300, 30, 1)
    assert [values[f"labels_{name}_total"] for name in ("matched", "twice", "unmatched")] == [270, 1, 1]
    scored = [(outputs[n], data[n]["y"]) for n in range(100, 270)]
    chances = [row["probability"] if row["prediction"] == y else 1 - row["probability"] for row, y in scored]
    assert values["predictions_scored_total"] == 170
    assert values["accuracy"] == pytest.approx(np.mean([row["prediction"] == y for row, y in scored]))
    assert values["log_loss"] == pytest.approx(-np.log(chances).mean())
    assert [key[1] for key in values if key[0] == "feature_psi"] == ["x"]


def test_categories_have_an_index_too(watch):
    def colours(red):
        return [{"c": "red" if n % 10 < red else "blue", "y": n % 10 < red} for n in range(1000)]

    model = streambin.Discretizer(rules=[streambin.Rule("c", categorical=True)])
    streambin.run(colours(5), target="y", discretizer=model)
    values = watch(colours(8), target="y", discretizer=model, frozen=True)[1]
    assert values["feature_psi", "c"] == pytest.approx(0.3 * math.log(0.8 / 0.5) - 0.3 * math.log(0.2 / 0.5))


@pytest.mark.long
def test_the_worst_features_are_named_and_all_are_counted(watch):
    learned = [{f"x{k:03}": n % 9 for k in range(150)} for n in range(120)]
    moved = {f"x{k:03}": 1000 for k in range(80, 140)}
    recent = [row | moved | {"x149": None} for row in learned]
    values = watch(recent, discretizer=streambin.run(learned).model, frozen=True)[1]
    assert (values["features"], values["features_shifted"], values["features_silent"]) == (150, 61, 1)
    named = [key[1] for key in values if key[0] == "feature_psi"]
    assert len(named) == 50
    assert set(named) <= {*moved, "x149"}
    assert values["feature_missing_ratio", "x149"] == 1


@pytest.mark.parametrize("model", ["naive-bayes", "scorecard"])
def test_text_that_is_scored_is_watched_and_a_new_name_is_logged(watch, tmp_path, caplog, model):
    data = [row | {"town": "abc"[n % 3], "mail": f"u{n}@example.org"} for n, row in enumerate(rows(300))]
    renamed = [{"city" if name == "town" else name: value for name, value in row.items()} for row in data]
    job = {"target": "y", "state": tmp_path / "state", "model": model}
    streambin.run(data, **job)
    values = watch(data, frozen=True, **job)[1]
    assert (values["features"], values["features_shifted"]) == (3, 0)
    assert values["feature_psi", "town"] < 0.01
    assert watch(data, frozen=True, ignore=["town"], **job)[1]["features"] == 2
    values = watch(renamed, frozen=True, **job)[1]
    assert (values["feature_missing_ratio", "town"], values["features_shifted"]) == (1, 1)
    assert "begins" not in caplog.text
    streambin.run([row | {"w": 1.5} for row in renamed], **job)
    assert re.findall("begins to (.*)", caplog.text) == ["bin 'w'", "score 'city'"]


def test_promtool_accepts_a_wide_stream_with_awkward_names_and_the_series_are_bounded(watch):
    names = [
        '"quoted"',
        "back\\slash",
        "two\nlines",
        "größe",
        "a" * 500,
        7,
        "7",
        *(f"ö{n}" for n in range(200)),
    ]
    learned = [dict.fromkeys(names, n % 9) for n in range(150)]
    moved = [row | dict.fromkeys(names[:7], -50) for row in learned]
    _, values, text = watch(moved, discretizer=streambin.run(learned).model, frozen=True)
    features = [key[1] for key in values if key[0] == "feature_psi"]
    assert {'"quoted"', "back\\slash", "größe", "7"} <= set(features)
    assert len(features) <= 50
    promtool("check", "metrics", text=text)


def test_healthz_fails_while_the_loop_is_stuck_and_not_while_it_is_idle(scraper, monkeypatch):
    monkeypatch.setattr(health, "STUCK_SECONDS", 0.5)
    seen = []

    def look():
        seen.append((*scraper().health(), scraper().values()["healthy"]))

    def hang(record):
        time.sleep(0.6)
        look()

    streambin.run(Batches(*[lambda: time.sleep(0.05)] * 12, look, rows(1), look), hang, metrics=0)
    assert [(status, healthy) for status, _, healthy in seen] == [(200, 1), (503, 0), (200, 1)]
    assert "stuck" in seen[1][1]


def test_scrapes_from_other_threads_change_no_result(scraper):
    done, data = threading.Event(), rows(6000)

    def scrape():
        totals = []
        while not done.is_set() or not totals:
            totals.append(scraper().values()["rows_total"])
        return totals

    with concurrent.futures.ThreadPoolExecutor() as pool:
        jobs, outputs, plain = [], [], []
        batches = [data[n : n + 20] for n in range(0, len(data), 20)]
        source = Batches(lambda: jobs.extend(pool.submit(scrape) for _ in range(2)), *batches, done.set)
        source.steps.append(lambda: concurrent.futures.wait(jobs))
        try:
            model = streambin.run(source, outputs.append, target="y", metrics=0).model
        finally:
            done.set()
    assert all(job.result() == sorted(job.result()) for job in jobs)
    assert model.to_bytes() == streambin.run(data, plain.append, target="y").model.to_bytes()
    assert outputs == plain


def test_a_files_lag_is_about_its_unread_rows(scraper, tmp_path):
    (path := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows(5000)))
    outputs, seen = [], []

    def sink(record):
        outputs.append(record)
        if len(outputs) == 3000:
            seen.append(scraper().values())

    streambin.run(path, sink, target="y", metrics=0)
    assert seen[0]["rows_total"] + seen[0]["lag_messages"] == pytest.approx(5000, rel=0.05)


def test_a_bare_port_is_local_and_is_free_again_after_the_run(scraper):
    seen = []
    streambin.run(Batches(lambda: seen.append(scraper().get("/other")[0])), metrics=0)
    host, port = scraper().url.removeprefix("http://").split(":")
    assert (host, seen) == ("127.0.0.1", [404])
    assert streambin.run(rows(3), metrics=int(port)).rows == 3


def test_a_port_in_use_stops_the_run_before_it_writes(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(streambin.StreambinError, match="in use"),
    ):
        streambin.run(rows(3), tmp_path / "out.csv", state=tmp_path / "state", metrics=taken.getsockname()[1])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (9100, ("127.0.0.1", 9100)),
        (":9100", ("127.0.0.1", 9100)),
        ("0.0.0.0:9100", ("0.0.0.0", 9100)),
        ("[::1]:9100", ("::1", 9100)),
        ("http://localhost:9100/metrics", ("localhost", 9100)),
    ],
)
def test_addresses_as_they_are_typed(given, meant):
    assert host_and_port(given) == meant


@pytest.mark.parametrize("given", ["localhost", 65536, -1, True, "", "a b:1"])
def test_what_is_no_address_is_refused(given):
    with pytest.raises(ValueError, match="HOST:PORT"):
        streambin.run([], metrics=given)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    monkeypatch.delitem(sys.modules, "streambin.worker.metrics", raising=False)
    with pytest.raises(ModuleNotFoundError, match=r"\[metrics\]"):
        streambin.run([], metrics=0)


def test_the_manual_lists_the_metrics_and_its_alerts_are_valid(watch, tmp_path):
    page = (pathlib.Path(__file__).parents[2] / "docs/reference/operating.md").read_text("utf-8")
    text = watch(rows(1100), target="y", key="id", model="naive-bayes")[2]
    assert "streambin_recent_auc" in text
    promtool("check", "metrics", text=text)
    served = {name for name in re.findall(r"# TYPE streambin_(\w+)", text) if not name.endswith("_created")}
    assert served <= set(re.findall(r"`(\w+)`", page))
    (tmp_path / "alerts.yml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    promtool("check", "rules", tmp_path / "alerts.yml")


def frauds(n, seed, slope=1.5, base=-6.9):
    """By default, 0.3% of the rows."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    y = rng.logistic(size=n) < base + slope * x
    return [{"x": value, "y": label} for value, label in zip(x.tolist(), y.tolist(), strict=True)]


@pytest.mark.long
def test_the_suggested_alerts_fire_for_each_fault_and_not_for_a_sound_worker(watch, tmp_path):
    page = (pathlib.Path(__file__).parents[2] / "docs/reference/operating.md").read_text("utf-8")
    (tmp_path / "alerts.yml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    bins, cases = {"discretizer": streambin.run(rows(500), target="y").model}, []
    card = {"model": streambin.run(frauds(60_000, 0), target="y", model="scorecard").model}
    for model, recent, firing in (
        (bins, rows(300, seed=1), []),
        (bins, [{"x": row["x"]} for row in rows(300)], ["FeatureShifted"]),
        (card, frauds(50_000, 1), []),
        (card, frauds(50_000, 1, slope=0, base=-5.8), ["AucFell"]),
        (card, frauds(50_000, 1, base=-5.9), ["Miscalibrated"]),
    ):
        text = watch(recent, target="y", frozen=True, **model)[2]
        samples = re.findall(r"(?m)^(streambin_\S+) (\S+)$", text)
        alerts = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        cases.append(
            {
                "interval": "1m",
                "input_series": [
                    {"series": name, "values": f"{float(value):f}x40"} for name, value in samples
                ],
                "promql_expr_test": [{"expr": query, "eval_time": "35m", "exp_samples": alerts}],
            }
        )
    (tmp_path / "cases.yml").write_text(json.dumps({"rule_files": ["alerts.yml"], "tests": cases}))
    promtool("test", "rules", tmp_path / "cases.yml")


def fleet(rounds, devices, shifted=(), seed=0):
    rng = random.Random(seed)
    return [
        {"device": device, "x": rng.gauss(10 * n + 3 * (device in shifted), 1), "z": rng.random()}
        for _ in range(rounds)
        for n, device in devices.items()
    ]


@pytest.mark.parametrize("frozen", [False, True])
def test_groups_that_drift_go_silent_or_find_no_room(watch, tmp_path, frozen, monkeypatch):
    monkeypatch.setattr("streambin.worker.metrics.NAMED_GROUPS", 3)
    odd = 'a"} 1\n# b\\'
    devices = dict(enumerate([odd, *"bcdef"]))
    job = {"by": "device", "max_groups": 6, "method": "quantile", "state": tmp_path / "state"}
    streambin.run(fleet(600, devices), **job)
    later = {n: device for n, device in devices.items() if device != "f"} | {9: "new", 10: None}
    _, values, text = watch(fleet(150, later, shifted=[odd], seed=1), frozen=frozen, **job)
    counts = [values[name] for name in ("groups", "groups_silent", "groups_measured", "groups_shifted")]
    assert counts == [6, 1, 5, 1]
    assert values["rows_of_unknown_groups_total"] == 150
    assert (
        values["rows_past_max_groups_total"] == values["rows_without_group_total"] == (0 if frozen else 150)
    )
    indexes = {key[1:]: value for key, value in values.items() if key[0] == "group_psi"}
    assert len(indexes) == 3
    assert set(max(indexes, key=indexes.get)) == {"x", 'a"} 1\\n# b\\'}
    assert sorted(indexes.values())[1] < 0.15 < 1 < max(indexes.values())
    promtool("check", "metrics", text=text)


def test_a_group_that_sends_seldom_or_in_bursts_is_not_silent(watch):
    turn = fleet(300, {0: "bursts"}) + fleet(300, {1: "a", 2: "b"})
    _, values, _ = watch(([*fleet(1, {3: "seldom"}), *turn]) * 3, by="device", method="quantile")
    assert (values["groups"], values["groups_silent"]) == (4, 0)
