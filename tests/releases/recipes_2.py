"""The samples that only snapshot version 2 and later can hold. As with recipes.py, only add to this."""

import json

from releases import recipes

import streambin
from streambin import Discretizer, NaiveBayes, Rule, Scorecard

RELEASES = [release for release in recipes.RELEASES if release.name != "v1"]


def small(method="camna", **settings):
    return Discretizer(method, max_bins=5, n_centroids=16, **settings)


def models():
    rules = [
        Rule(trend="auto", min_share=0.05, categorical="auto"),
        Rule(7, special=[0], round_to=1),
    ]
    return {
        "auto": NaiveBayes(small(halflife="auto")),
        "timed": NaiveBayes(small(halflife="10m", time="ts")),
        "rules": small(rules=rules, event="low", classes=["low", 1, False], output="woe"),
        "cuts-and-raw": small(rules=[Rule("x", cuts=[0.25, 0.5])], keep_raw=True),
        "variance": small("variance", output="mean"),
        "scorecard": Scorecard(small(), delay=5),
        "scorecard-with-rules": Scorecard(small(rules=rules, event=True, halflife="auto")),
    }


def lessons(name, seed, n):
    """Halfway through, the values shift."""
    for i, (x, y, w) in enumerate(recipes.rows(seed, n)):
        x |= {"x": x["x"] + (i > n / 2)} | ({"ts": 1e9 + 5000 * seed + i} if name == "timed" else {})
        yield x, {"variance": x["x"] * 10 + w, "scorecard-with-rules": y == "low"}.get(name, y), w


def behaviour(model):
    d, asked = recipes.discretizer_of(model), [x for x, _, _ in lessons("", 2, 20)]

    def plain(mapping):
        return [[key, recipes.rounded(value)] for key, value in mapping.items()]

    return {
        "rows": d.n_rows,
        "settings": repr([d.halflife, d.memory, d.time, d.keep_raw, d.event, d.output, len(d.rules or ())]),
        "bins": [
            [b.id, b.interval, *map(recipes.rounded, [b.weight, b.mean_target, *b.class_counts.values()])]
            for name in d.cut_points
            for b in d.bins(name)
        ],
        "outputs": [plain(d.transform_one(x)) for x in asked],
        "chances": [] if d is model else [plain(model.predict_proba_one(x)) for x in asked],
    }


def messages(n):
    """Return nested events, each followed by the label of the event thirty before it."""
    made, events = [], [r for r in recipes.records(2 * n) if r["label"]][:n]
    for i, r in enumerate(events):
        made.append({"id": i, "reading": {"x": r["x"], "gaps": r["gaps"]}})
        made += [{"id": i - 30, "label": events[i - 30]["label"]}] * (i >= 30)
    return made


LATE = {"key": "id", "target": "label", "nested": True, "model": "scorecard"}


def run_late_job(folder, n):
    (folder / "in.jsonl").write_text("".join(json.dumps(message) + "\n" for message in messages(n)))
    files = {"state": folder / "state.msgpack", "history": folder / "history.jsonl"}
    return streambin.run(folder / "in.jsonl", folder / "out.jsonl", **files, **LATE)
