"""The samples that only snapshot version 3 and later can hold. As with recipes.py, only add to this."""

import json
import random

from releases import recipes

import streambin
from streambin import Discretizer, Rule

RELEASES = [release for release in recipes.RELEASES if release.name not in ("v1", "v2")]
DEVICES = ["pump", 7, "007", "oven", "fan"]


def small(method="camna", **settings):
    return Discretizer(method, max_bins=5, n_centroids=16, **settings)


def readings(seed, n):
    """Each device runs at its own level and fails when it is hot. The last device is rare."""
    rng = random.Random(seed)
    for i in range(n):
        place, heat, luck = int(rng.random() * 4.03), rng.random(), rng.random()
        row = {
            "device": DEVICES[place],
            "ts": 1e9 + 5000 * seed + i,
            "heat": round(10 * place + heat, 3),
            "load": None if luck < 0.1 else -1 if luck < 0.2 else round(heat + luck, 3),
            "mode": ["idle", "run", "boost", "test"][int((heat + rng.random()) * 1.9)],
        }
        yield row, int(rng.random() < (0.7 if heat > 0.6 else 0.1)), 1 + i % 2


def models():
    bands = Rule("heat", quantiles=[0.05, 0.95], names=["low", "normal", "high"])
    by_hand = [
        Rule("load", cuts=[0.5, 1], join={"missing": 0.7}, neutral=[-1]),
        Rule("mode", groups=[["idle", "test"], ["run"]], join={"other": "run"}),
        Rule("heat", min_events=50),
    ]
    features = ["heat", "load", "mode"]
    text = [Rule("mode", categorical=True, max_categories=3)]
    return {
        "named-bands": small("quantile", by="device", rules=[bands], output="interval", features=["heat"]),
        "groups": small(by="device", rules=text, features=features),
        "groups-past-the-limit": small(by=["device", "mode"], max_groups=6, features=["heat"]),
        "groups-that-forget": small(by="device", halflife="10m", time="ts", features=["heat", "load"]),
        "groups-with-memories": small(by="device", halflife="auto", features=["heat"]),
        "groups-with-means": small("variance", by="device", output="mean", features=["heat"]),
        "hand-edits": small(rules=by_hand, output="woe", event=1, features=features),
    }


def asked(d):
    """Return rows with the fields that a model knows, some of a young group, a new one and none."""
    rows = [x for x, _, _ in readings(2, 25)]
    rows += [rows[0] | {"device": device, "mode": "new"} for device in ("fan", "new", None)]
    known = {"heat", "load", "mode", *(["device"] if d.by else [])}
    return [{name: value for name, value in x.items() if name in known} for x in rows]


def behaviour(model):
    d = recipes.discretizer_of(model)
    found = {
        "rows": d.n_rows,
        "groups": [[repr(key), *d.group(key).cut_points["heat"]] for key in (d.groups if d.by else ())],
        "outputs": [[recipes.rounded(value) for value in d.transform_one(x).values()] for x in asked(d)],
    }
    if d is not model:
        found["chances"] = [recipes.rounded(model.predict_proba_one(x)[1]) for x in asked(d)]
        found["points"] = [recipes.rounded(row["points"]) for row in model.table()]
        found["scale"] = repr(model.scale and model.scale.pdo)
    return found


def messages(name, n):
    """Return a job's input. Only failures are reported to the job with a key, twenty rows later."""
    rows, made = list(readings(3, n)), []
    for i, (x, y, w) in enumerate(rows):
        if name == "fleet":
            made.append({"id": i, **x, "w": w, "failed": y})
            continue
        made.append({"id": i, **x, "w": w})
        if i >= 20 and rows[i - 20][1]:
            made.append({"id": i - 20, "failed": 1})
    return made


def write_messages(folder, name, n):
    """Make the job's input as long as `n` rows need, by adding to it."""
    path = folder / "in.jsonl"
    written = path.stat().st_size if path.exists() else 0
    with path.open("a") as file:
        file.write("".join(json.dumps(message) + "\n" for message in messages(name, n))[written:])


JOBS = {
    "fleet": {"by": "device", "ignore": ["id", "ts"], "method": "quantile"},
    "unlabelled": {
        "key": "id",
        "time": "ts",
        "wait": "30s",
        "unlabelled": 0,
        "ignore": ["device"],
        "model": "scorecard",
        "pdo": 20,
        "whole_points": True,
    },
}


def run_job(folder, name, **settings):
    files = {"state": folder / "state.msgpack", "history": folder / "history.jsonl"}
    shared = {"target": "failed", "weight": "w", "n_centroids": 16, "follow": True}
    return streambin.run(
        folder / "in.jsonl", folder / "out.jsonl", **files, **shared, **JOBS[name], **settings
    )


def run_subscriber(folder, n):
    write_messages(folder, "fleet", n)
    settings = {"subscribe": folder / "model.msgpack", "follow": True, "stop_at_end": True}
    return streambin.run(folder / "in.jsonl", folder / "out.jsonl", **settings)


# What a reader remembers beside the model: each job's settings, and its messages before and after a restart.
REMEMBERING = {
    "case-of-a-waiting-label": (
        {"target": "bad", "key": "id", "wait": 5},
        [{"id": 0, "x": 0}, {"id": 1, "bad": "Yes"}],
        [{"id": 2, "bad": "YES"}, *({"id": n, "x": n} for n in range(1, 20))],
    ),
    "rows-without-a-group": (
        {"by": "device", "method": "quantile"},
        [*({"device": n % 2, "x": n} for n in range(200)), *({"x": n} for n in range(60))],
        [{"x": n} for n in range(60)],
    ),
}
